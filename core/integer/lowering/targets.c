// The backward pass: counts each tensor's uses, and finds its target.
#include "core/integer/lowering/analysis.h"

// `grid` is what this use rounds the tensor to; null if it needs the exact values.
static void add_use(gf_quant_tensor *tensor, gf_node_id consumer, const gf_grid *grid) {
  tensor->uses++;
  tensor->consumer = consumer;
  tensor->has_target = grid && tensor->uses == 1;
  if (grid) {
    tensor->target = *grid;
  }
}

// The inputs [*first, *first + count) that may as well be rounded before the node as after it.
static int rounded_inputs(gf_quant_analysis *analysis, const gf_node *node, int *first) {
  gf_view *view = analysis->view;
  gf_quant_node *info = &analysis->nodes[node->id];
  const gf_quant_tensor *result = gf_quant_result(analysis, node);
  *first = 0;
  if (gf_view_is(view, node, GF_MARK_OPS)) {
    info->reason = gf_grid_of_mark(view, node, &info->input_grid);
    return !info->reason;
  }
  if (!result->has_target) {
    return 0;
  }
  info->input_grid = result->target;
  if (gf_view_is(view, node, GF_RESHAPING_OPS) || gf_quant_is_image_pool(view, node, "MaxPool")) {
    return 1;
  }
  float low;
  float high;
  *first = gf_quant_clamped_slot(view, node, &low, &high);
  if (*first >= 0) {
    info->input_grid = gf_grid_clamped(&result->target, low, high);
    return 1;
  }
  return gf_quant_concat_pieces(view, node, first);
}

// Batch norm's other outputs have no place in an integer program.
static bool uses_other_ports(const gf_quant_analysis *analysis, const gf_node *node) {
  for (int port = 1; port < analysis->view->facts->nodes[node->id].output_count; port++) {
    if (gf_quant_tensor_at(analysis, (gf_edge){node->id, port})->uses) {
      return true;
    }
  }
  return false;
}

static void find_affine(gf_quant_analysis *analysis, const gf_node *node) {
  gf_view *view = analysis->view;
  gf_quant_node *info = &analysis->nodes[node->id];
  info->is_affine = gf_recognise_channel_affine(view, node, &info->affine) &&
                    !uses_other_ports(analysis, node) &&
                    (info->affine.axis == GF_NO_AXIS ||
                     info->affine.axis == gf_quant_result_shape(view, node)->rank - 1);
}

static void visit(gf_quant_analysis *analysis, const gf_node *node) {
  gf_quant_node *info = &analysis->nodes[node->id];
  gf_quant_tensor *result = gf_quant_result(analysis, node);
  result->scales_to_target = result->has_target || (result->scales_to_target && result->uses == 1);
  int first;
  int count = rounded_inputs(analysis, node, &first);
  for (int slot = 0; slot < node->input_count; slot++) {
    bool is_rounded = slot >= first && slot < first + count;
    add_use(gf_quant_tensor_at(analysis, node->inputs[slot]), node->id,
            is_rounded ? &info->input_grid : NULL);
  }
  find_affine(analysis, node);
  if (info->is_affine && result->scales_to_target) {
    gf_quant_tensor_at(analysis, info->affine.input)->scales_to_target = true;
  }
}

gf_status gf_quant_find_targets(gf_quant_analysis *analysis) {
  gf_view *view = analysis->view;
  for (size_t i = 0; i < analysis->interface->outputs.count; i++) {
    add_use(gf_quant_tensor_at(analysis, analysis->interface->outputs.items[i].edge), GF_NO_NODE,
            NULL);
  }
  const gf_order *order = &view->facts->order;
  for (gf_node_id i = order->count - 1; i >= 0; i--) {
    GF_TRY(gf_context_poll_every(view->context, i));
    const gf_node *node = view->graph->nodes[order->ids[i]];
    bool is_constant = view->facts->nodes[node->id].output_count > 0 &&
                       gf_view_is_constant(view, (gf_edge){node->id, 0});
    if (is_constant) {
      analysis->nodes[node->id].role = GF_ROLE_CONSTANT;
    } else if (gf_quant_is_identity(view, node)) {
      analysis->nodes[node->id].role = GF_ROLE_IDENTITY;
      // An IdentityN needs its other inputs whole if it ends up in another cluster than they do.
      for (int slot = 1; slot < node->input_count; slot++) {
        add_use(gf_quant_tensor_at(analysis, node->inputs[slot]), GF_NO_NODE, NULL);
      }
    } else {
      visit(analysis, node);
    }
  }
  return GF_OK;
}
