#include "core/integer/lowering/analysis.h"

#include <math.h>

#include "core/executor/executor.h"
#include "core/ops/nn/window.h"

int64_t gf_quant_tensor_index(const gf_quant_analysis *analysis, gf_edge edge) {
  const gf_facts *facts = analysis->view->facts;
  if (edge.port < 0 || edge.port >= facts->nodes[edge.node].output_count) {
    return analysis->tensor_count;
  }
  edge = gf_view_source(analysis->view, edge);
  return edge.port < facts->nodes[edge.node].output_count
             ? analysis->nodes[edge.node].first_tensor + edge.port
             : analysis->tensor_count;
}

bool gf_quant_is_identity(const gf_view *view, const gf_node *node) {
  return view->facts->nodes[node->id].output_count > 0 &&
         gf_view_source(view, (gf_edge){node->id, 0}).node != node->id;
}

int gf_quant_clamped_slot(gf_view *view, const gf_node *node, float *low, float *high) {
  if (gf_view_is(view, node, "Relu|Relu6")) {
    *low = 0;
    *high = gf_node_is(node, "Relu6") ? 6 : INFINITY;
    return 0;
  }
  for (int slot = 0; slot < 2 && gf_view_is(view, node, "Maximum|Minimum"); slot++) {
    double bound;
    if (gf_view_scalar(view, node->inputs[1 - slot], &bound) && !isnan(bound)) {
      *low = gf_node_is(node, "Maximum") ? (float)bound : -INFINITY;
      *high = gf_node_is(node, "Minimum") ? (float)bound : INFINITY;
      return slot;
    }
  }
  return -1;
}

int gf_quant_concat_pieces(const gf_view *view, const gf_node *node, int *first) {
  *first = gf_node_is(node, "Concat");
  return gf_view_is(view, node, "Concat|ConcatV2") ? node->input_count - 1 : 0;
}

bool gf_quant_is_image_pool(const gf_view *view, const gf_node *node, const char *op) {
  const gf_pool_params *params = view->facts->nodes[node->id].params;
  return gf_view_is(view, node, op) && params && !params->window.channels_first &&
         params->channel_window <= 1;
}

bool gf_quant_mean_axes(gf_view *view, const gf_node *node, int *first, int *end) {
  int rank = gf_view_shape(view, node->inputs[0])->rank;
  const gf_constant *axes = gf_view_constant(view, node->inputs[1]);
  int64_t count = axes ? gf_shape_elements(&axes->shape) : 0;
  uint32_t reduced = 0;
  for (int64_t i = 0; i < count && count <= rank; i++) {
    int64_t axis = gf_constant_int(axes, i);
    if (axis < -rank || axis >= rank) {
      return false;
    }
    reduced |= 1u << (axis < 0 ? axis + rank : axis);
  }
  if (!reduced) {
    return false;
  }
  *first = __builtin_ctz(reduced);
  *end = 32 - __builtin_clz(reduced);
  return __builtin_popcount(reduced) == *end - *first;
}

// A border input remembers the grid that it had in the whole graph.
static void describe_feed(gf_quant_analysis *analysis, gf_edge edge) {
  gf_quant_tensor *tensor = gf_quant_tensor_at(analysis, edge);
  const gf_node *node = analysis->view->graph->nodes[edge.node];
  tensor->is_fed = true;
  if (gf_node_is_placeholder(node) && gf_facts_at(analysis->view->facts, edge)->dtype == GF_FLOAT &&
      gf_grid_parse_note(gf_attr_string(node, GF_BORDER_NOTE_ATTR), &tensor->grid)) {
    tensor->form = GF_FORM_CODES;
  }
}

gf_status gf_quant_analyse(const gf_context *context, gf_arena *arena, const gf_graph *graph,
                           const gf_interface *interface, const gf_facts *facts,
                           gf_quant_analysis *analysis) {
  static const gf_interface none;
  *analysis = (gf_quant_analysis){.interface = interface ? interface : &none};
  GF_TRY(gf_view_open(context, arena, graph, interface, facts, &analysis->view));
  GF_NEW(analysis->nodes, arena, facts->node_count);
  for (gf_node_id id = 0; id < facts->node_count; id++) {
    analysis->nodes[id].first_tensor = analysis->tensor_count;
    analysis->tensor_count += facts->nodes[id].output_count;
  }
  GF_NEW(analysis->tensors, arena, analysis->tensor_count + 1);
  for (size_t i = 0; i < analysis->interface->inputs.count; i++) {
    describe_feed(analysis, analysis->interface->inputs.items[i].edge);
  }
  GF_TRY(gf_quant_find_targets(analysis));
  GF_TRY(gf_quant_assign_roles(analysis));
  return gf_view_status(analysis->view);
}
