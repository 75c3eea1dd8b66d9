// Concatenation and slicing, as copies of matrices that the planner can mostly do without.
#include "core/ops/array/array_params.h"
#include "executors/cpu/lower/rules.h"

static gf_status add_copy(gf_lowering *lowering, const gf_node *node, gf_operand from,
                          gf_operand to) {
  gf_step *step;
  return gf_lower_map(lowering, node, (gf_map_function){.op = GF_MAP_COPY}, from, to, &step);
}

// Copies between a whole tensor and the parts that lie side by side in it.
static gf_status copy_parts(gf_lowering *lowering, const gf_node *node, bool joins) {
  const gf_join_params *params = gf_lower_params(lowering, node);
  const gf_edge whole_edge = joins ? gf_output_of(node) : node->inputs[params->first_input];
  const gf_shape *shape = gf_lower_shape(lowering, whole_edge);
  gf_operand whole;
  GF_TRY(gf_lower_matrix(lowering, whole_edge, GF_ACCESS_SAME, true,
                         gf_shape_product(shape, params->axis, shape->rank), &whole));
  for (int i = 0; whole.offset < whole.pitch; i++, whole.offset += whole.channels) {
    const gf_edge edge = joins ? node->inputs[params->first_input + i] : (gf_edge){node->id, i};
    whole.channels = gf_shape_elements(gf_lower_shape(lowering, edge)) / whole.pixels;
    if (joins || i == 0 || gf_lower_readers(lowering, edge)) {
      gf_operand part;
      GF_TRY(gf_lower_matrix(lowering, edge, GF_ACCESS_SAME, true, whole.channels, &part));
      GF_TRY(add_copy(lowering, node, joins ? part : whole, joins ? whole : part));
    }
  }
  return GF_OK;
}

gf_status gf_join_rule(gf_lowering *lowering, const gf_node *node) {
  return copy_parts(lowering, node, true);
}

gf_status gf_split_rule(gf_lowering *lowering, const gf_node *node) {
  return copy_parts(lowering, node, false);
}

// Takes a slice that is a run of rows, cut alike along one axis.
gf_status gf_slice_rule(gf_lowering *lowering, const gf_node *node) {
  const gf_slice_params *params = gf_lower_params(lowering, node);
  const gf_shape *shape = gf_lower_shape(lowering, node->inputs[0]);
  gf_operand from = {
      .access = GF_ACCESS_SAME, .same_channels = true, .pixels = 1, .channels = 1, .pitch = 1};
  int cuts = 0;
  for (int64_t axis = params->rank - 1, stride = 1; axis >= 0; stride *= shape->dims[axis--]) {
    const int64_t size = params->size[axis];
    if (size > 1 && (params->step[axis] != 1 || cuts > 1)) {
      return GF_OK;
    }
    from.offset += params->begin[axis] * stride;
    *(cuts ? &from.pixels : &from.channels) *= size;
    from.pitch *= cuts ? 1 : shape->dims[axis];
    cuts += size < shape->dims[axis];
  }
  gf_operand to;
  GF_TRY(gf_lower_value(lowering, node->inputs[0], &from.value));
  GF_TRY(gf_lower_matrix(lowering, gf_output_of(node), GF_ACCESS_SAME, true, from.channels, &to));
  return add_copy(lowering, node, from, to);
}
