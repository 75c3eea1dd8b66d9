#include "core/passes/rewriting/identities.h"

#include "core/patterns/affine.h"

// Whether the operand is all `value`, and would not enlarge the other one along `*axis`.
static bool is_uniform(gf_view *view, gf_edge operand, gf_edge other, double value, int *axis) {
  double scalar;
  gf_channel_values values = {.axis = GF_NO_AXIS};
  bool uniform = gf_view_shape(view, operand)->rank == 0
                     ? gf_view_scalar(view, operand, &scalar) && scalar == value
                     : gf_recognise_channel_values(view, operand, other, &values);
  for (int64_t i = 0; uniform && i < values.channels; i++) {
    uniform = values.values[i] == value;
  }
  *axis = values.axis;
  return uniform;
}

gf_status gf_drop_neutral_operand(gf_rewriter *rewriter, gf_node *node) {
  double neutral = gf_op_is_among(node->op, "Mul|RealDiv|Div|Pow") ? 1 : 0;
  for (int slot = 0; slot < (gf_op_is_among(node->op, "Mul|Add|AddV2") ? 2 : 1); slot++) {
    const gf_edge operand = node->inputs[1 - slot], other = node->inputs[slot];
    int axis;
    if (!is_uniform(rewriter->view, operand, other, neutral, &axis)) {
      continue;
    }
    if (gf_view_shape(rewriter->view, operand)->rank > 0 && !gf_node_is(node, "BiasAdd")) {
      GF_TRY(gf_rely_on_shape(&rewriter->baking, other, axis == GF_NO_AXIS ? 0 : 1U << axis));
    }
    return gf_rewriter_alias(rewriter, node, other);
  }
  return GF_OK;
}

// Whether element i of an integer constant is first + i * step.
static bool is_progression(gf_view *view, gf_edge edge, int64_t first, int64_t step) {
  const gf_constant *list = gf_view_constant(view, edge);
  int64_t count = list ? gf_shape_elements(&list->shape) : 0;
  bool matches = list && gf_dtype_in(list->dtype, GF_INDEX_TYPES) && count <= 2 * GF_MAX_RANK;
  for (int64_t i = 0; matches && i < count; i++) {
    matches = gf_constant_int(list, i) == first + i * step;
  }
  return matches;
}

// The others are judged by their operands and types.
#define OPS_JUDGED_BY_SHAPE "Reshape|Squeeze|BroadcastTo|Slice"

static bool changes_nothing(gf_rewriter *rewriter, const gf_node *node) {
  const gf_fact *from = gf_facts_at(&rewriter->facts, node->inputs[0]);
  const gf_fact *to = gf_rewriter_fact(rewriter, node);
  if (gf_op_is_among(node->op, "Cast|AddN")) {
    return node->input_count == 1 && from->dtype == to->dtype;
  }
  if (gf_op_is_among(node->op, "Pad|PadV2|MirrorPad")) {
    return is_progression(rewriter->view, node->inputs[1], 0, 0);
  }
  if (gf_op_is_among(node->op, "Tile|Transpose")) {
    bool tiles = gf_node_is(node, "Tile");
    return is_progression(rewriter->view, node->inputs[1], tiles, !tiles);
  }
  if (from->shape.rank == GF_UNKNOWN || !gf_shape_equal(&from->shape, &to->shape)) {
    return false;
  }
  // Reshaping keeps the number of elements, which settles one unknown size.
  int unknown = 0;
  bool empty = false;
  for (int i = 0; i < to->shape.rank; i++) {
    unknown += to->shape.dims[i] == GF_UNKNOWN;
    empty |= to->shape.dims[i] == 0;
  }
  return unknown == 0 || (unknown == 1 && !empty && gf_node_is(node, "Reshape"));
}

// A Reshape's -1 follows whatever size the input has there.
static uint32_t axes_that_must_stay(const gf_rewriter *rewriter, const gf_node *node) {
  const gf_tensor *target =
      gf_node_is(node, "Reshape") ? gf_facts_at(&rewriter->facts, node->inputs[1])->value : NULL;
  uint32_t axes = GF_ALL_AXES;
  for (int64_t i = 0; target && i < GF_MIN(gf_tensor_elements(target), GF_MAX_RANK); i++) {
    axes &= gf_tensor_int(target, i) == -1 ? ~(1U << i) : GF_ALL_AXES;
  }
  return axes;
}

gf_status gf_drop_idle_reshaping(gf_rewriter *rewriter, gf_node *node) {
  if (!changes_nothing(rewriter, node)) {
    return GF_OK;
  }
  if (gf_op_is_among(node->op, OPS_JUDGED_BY_SHAPE)) {
    const uint32_t axes = axes_that_must_stay(rewriter, node);
    GF_TRY(gf_rely_on_shape(&rewriter->baking, node->inputs[0], axes));
    GF_TRY(gf_rely_on_shape(&rewriter->baking, (gf_edge){node->id, 0}, axes));
  }
  return gf_rewriter_alias(rewriter, node, node->inputs[0]);
}
