// Chooses the tensors to round, so that the lowering (core/integer) gets the longest chains of
// integer work with the fewest roundings. A result stays unrounded while the next op can still be
// absorbed into the integer op that computes it.
#include "core/graph/regions.h"
#include "core/integer/lowering/analysis.h"
#include "core/ops/nn/window.h"
#include "core/patterns/padding.h"
#include "core/quantize/job.h"

typedef enum node_kind {
  OTHER,
  ROUNDING,  // A FakeQuant node that the graph has already.
  PRODUCT,
  AFFINE,
  CLAMP,
  ELEMENTWISE,
  AVERAGE,
  MOVEMENT,
  CONCATENATION,
} node_kind;

typedef enum tensor_form {
  REAL,      // Not computed by integer ops.
  ROUNDED,   // On a grid.
  SUMS,      // A product, which can absorb scales and shifts, a residual and a clamp.
  OPEN,      // Another integer result, which can absorb a clamp.
  FUNCTION,  // Of one rounded tensor, element by element.
} tensor_form;

typedef struct GF_NAMED_FIELDS tensor_state {
  tensor_form form;
  int uses;
  bool takes_residual;
  gf_edge root;  // Of a function.
  size_t mark;   // Counted from one.
} tensor_state;

typedef struct GF_NAMED_FIELDS node_state {
  node_kind kind;
  int first, count;  // The slots of the data.
  bool leads_to_product, is_excluded, scales_channels;
  tensor_state *outputs;
} node_state;

typedef struct GF_NAMED_FIELDS placement {
  gf_quantizer *job;
  gf_view *view;
  node_state *nodes;
  tensor_state missing;  // Stands for ports that do not exist.
} placement;

static tensor_state *state_of(placement *p, gf_edge edge) {
  edge = gf_view_source(p->view, edge);
  bool exists = edge.port >= 0 && edge.port < p->view->facts->nodes[edge.node].output_count;
  return exists ? &p->nodes[edge.node].outputs[edge.port] : &p->missing;
}

static bool is_quantizable_product(gf_view *view, const gf_node *node) {
  const gf_conv_params *conv = view->facts->nodes[node->id].params;
  bool fits = gf_node_is(node, "MatMul")
                  ? !gf_attr_bool(node, "transpose_a")
                  : conv && !conv->window.channels_first &&
                        (conv->groups == 1 || gf_node_is(node, "DepthwiseConv2dNative"));
  const gf_constant *weights = fits ? gf_view_constant(view, node->inputs[1]) : NULL;
  return weights && gf_shape_elements(&weights->shape) > 0;
}

static bool is_movement(gf_view *view, const gf_node *node) {
  gf_zero_padding padding;
  if (gf_recognise_zero_padding(view, node, &padding)) {
    return padding.rank == GF_Q_RANK && !padding.before[GF_Q_N] && !padding.after[GF_Q_N] &&
           !padding.before[GF_Q_C] && !padding.after[GF_Q_C];
  }
  return gf_quant_is_image_pool(view, node, "MaxPool") ||
         gf_view_is(view, node, GF_RESHAPING_OPS "|ResizeNearestNeighbor") ||
         (gf_view_is(view, node, "Transpose|Slice|StridedSlice|DepthToSpace|SpaceToDepth") &&
          gf_view_shape(view, node->inputs[0])->rank <= GF_Q_RANK);
}

// A mean over channels belongs to a normalization, which eight bits would spoil.
static bool is_average(gf_view *view, const gf_node *node) {
  int first, end;
  return gf_quant_is_image_pool(view, node, "AvgPool") ||
         gf_view_is(view, node, "ResizeBilinear") ||
         (gf_view_is(view, node, "Mean") && gf_quant_mean_axes(view, node, &first, &end) &&
          end < gf_view_shape(view, node->inputs[0])->rank);
}

static node_kind classify(gf_view *view, const gf_node *node, node_state *state) {
  gf_channel_affine affine;
  float low, high;
  state->count = 1;
  if (gf_view_is(view, node, GF_MARK_OPS)) {
    return ROUNDING;
  }
  if (gf_view_is(view, node, GF_WEIGHTED_OPS)) {
    return is_quantizable_product(view, node) ? PRODUCT : OTHER;
  }
  if (gf_recognise_channel_affine(view, node, &affine)) {
    state->first = !gf_edge_equal(affine.input, node->inputs[0]);
    state->scales_channels = affine.axis != GF_NO_AXIS;
    bool is_last = affine.axis == gf_quant_result_shape(view, node)->rank - 1;
    return is_last || !state->scales_channels ? AFFINE : OTHER;
  }
  if ((state->first = gf_quant_clamped_slot(view, node, &low, &high)) >= 0) {
    return CLAMP;
  }
  if ((state->count = gf_quant_concat_pieces(view, node, &state->first))) {
    return CONCATENATION;
  }
  state->first = 0;
  if (gf_node_has(node, GF_OP_ELEMENTWISE) && gf_view_is(view, node, node->op)) {
    state->count = node->input_count;
    return ELEMENTWISE;
  }
  state->count = 1;
  return is_average(view, node) ? AVERAGE : is_movement(view, node) ? MOVEMENT : OTHER;
}

static bool computes_floats(const gf_view *view, const gf_node *node) {
  gf_edge result = {node->id, 0};
  return node->input_count > 0 && gf_facts_at(view->facts, result)->dtype == GF_FLOAT &&
         !gf_view_is_constant(view, result);
}

// What follows the last product stays in float, where it costs little and loses nothing. Tensors
// in loops and branches cannot be fetched, so their ranges are not known.
static void survey(placement *p, const gf_regions *regions, const gf_node *node) {
  node_state *state = &p->nodes[node->id];
  if (gf_quant_is_identity(p->view, node)) {
    return;
  }
  for (int slot = 0; slot < node->input_count; slot++) {
    state_of(p, node->inputs[slot])->uses++;
  }
  if (state->is_excluded || !computes_floats(p->view, node) ||
      !gf_region_equal(regions->nodes[node->id],
                       (gf_region){.frame = GF_ROOT_FRAME, .predicate = GF_ALWAYS})) {
    return;
  }
  state->kind = classify(p->view, node, state);
  bool gives_floats = state->kind == PRODUCT && !gf_node_is(node, "DepthwiseConv2dNative");
  if (!state->leads_to_product && !gives_floats && state->kind != ROUNDING) {
    state->kind = OTHER;
  }
  for (int i = 0; state->kind != OTHER && i < state->count; i++) {
    gf_edge source = gf_view_source(p->view, node->inputs[state->first + i]);
    p->nodes[source.node].leads_to_product = true;
  }
}

static gf_status need_rounded(placement *p, const gf_node *node, int slot) {
  // Rounding before padding is the same, and lets the convolution do the padding.
  const gf_node *producer = gf_view_producer(p->view, node->inputs[slot]);
  tensor_state *tensor = state_of(p, node->inputs[slot]);
  if (tensor->form == REAL && tensor->uses == 1 && p->nodes[producer->id].kind == MOVEMENT &&
      gf_view_is(p->view, producer, "Pad|PadV2")) {
    node = producer;
    slot = 0;
    tensor = state_of(p, node->inputs[0]);
  }
  gf_quantizer *job = p->job;
  if (tensor->form != ROUNDED && !tensor->mark) {
    GF_PUSH(job->arena, job->marks,
            (gf_mark){.tensor = gf_view_source(p->view, node->inputs[slot])});
    tensor->mark = job->marks.count;
  }
  if (tensor->form == REAL) {
    GF_PUSH(job->arena, job->marks.items[tensor->mark - 1].readers, (gf_consumer){node->id, slot});
  } else {
    tensor->form = ROUNDED;
  }
  return GF_OK;
}

static bool is_absorbing(const tensor_state *tensor) {
  return tensor->uses == 1 && (tensor->form == SUMS || tensor->form == OPEN);
}

// The one tensor that all the node's operands but scalars are functions of, if there is one.
static gf_edge common_root(placement *p, const gf_node *node) {
  gf_edge root = GF_NO_EDGE;
  for (int slot = 0; slot < node->input_count; slot++) {
    const tensor_state *operand = state_of(p, node->inputs[slot]);
    gf_edge own =
        operand->form == FUNCTION ? operand->root : gf_view_source(p->view, node->inputs[slot]);
    double scalar;
    if (gf_view_scalar(p->view, node->inputs[slot], &scalar)) {
      continue;
    }
    if (operand->form == REAL || (root.node != GF_NO_NODE && !gf_edge_equal(root, own))) {
      return GF_NO_EDGE;
    }
    root = own;
  }
  return root;
}

static gf_status place_elementwise(placement *p, const gf_node *node, tensor_state *result) {
  gf_edge root = common_root(p, node);
  if (root.node != GF_NO_NODE) {
    for (int slot = 0; slot < node->input_count; slot++) {
      bool is_root = gf_edge_equal(gf_view_source(p->view, node->inputs[slot]), root);
      GF_TRY(is_root ? need_rounded(p, node, slot) : GF_OK);
    }
    result->form = FUNCTION;
    result->root = root;
    return GF_OK;
  }
  if (!gf_view_is(p->view, node, "Add|AddV2|Sub|Mul") ||
      state_of(p, node->inputs[0])->form == REAL || state_of(p, node->inputs[1])->form == REAL) {
    return GF_OK;
  }
  bool may_fuse = gf_view_is(p->view, node, "Add|AddV2") &&
                  gf_shape_equal(gf_view_shape(p->view, node->inputs[0]),
                                 gf_view_shape(p->view, node->inputs[1]));
  for (int slot = 1; slot >= 0; slot--) {
    const tensor_state *operand = state_of(p, node->inputs[slot]);
    bool fuses = may_fuse && operand->takes_residual && is_absorbing(operand);
    may_fuse &= !fuses;
    GF_TRY(fuses ? GF_OK : need_rounded(p, node, slot));
  }
  result->form = OPEN;
  return GF_OK;
}

// Pieces that nothing else reads are rounded straight to the grid of the whole.
static gf_status place_concatenation(placement *p, const gf_node *node, tensor_state *result) {
  const node_state *state = &p->nodes[node->id];
  for (int slot = state->first; slot < state->first + state->count; slot++) {
    result->form = state_of(p, node->inputs[slot])->form == REAL ? result->form : OPEN;
  }
  for (int slot = state->first; result->form && slot < state->first + state->count; slot++) {
    const tensor_state *piece = state_of(p, node->inputs[slot]);
    GF_TRY(piece->form != REAL && piece->uses == 1 ? GF_OK : need_rounded(p, node, slot));
  }
  return GF_OK;
}

static gf_status place_product(placement *p, const gf_node *node, tensor_state *result) {
  result->form = SUMS;
  result->takes_residual = !gf_node_is(node, "DepthwiseConv2dNative");
  GF_PUSH(p->job->arena, p->job->products, node->id);
  return need_rounded(p, node, 0);
}

static gf_status place(placement *p, const gf_node *node) {
  const node_state *state = &p->nodes[node->id];
  const tensor_state *input = state_of(p, node->inputs[state->first]);
  tensor_state *result = state->outputs;
  switch (state->kind) {
    case ROUNDING:
      result->form = ROUNDED;
      return GF_OK;
    case PRODUCT:
      return place_product(p, node, result);
    case CONCATENATION:
      return place_concatenation(p, node, result);
    case ELEMENTWISE:
      return place_elementwise(p, node, result);
    default:
      break;
  }
  if (input->form == REAL) {
    return GF_OK;
  }
  if (state->kind == AFFINE && input->form == SUMS && input->uses == 1) {
    result->form = SUMS;
    result->takes_residual = input->takes_residual;
    return GF_OK;
  }
  if (state->kind == CLAMP && is_absorbing(input)) {
    result->form = OPEN;
    return GF_OK;
  }
  bool keeps_grid =
      state->kind == MOVEMENT || (gf_node_is(node, "Relu") && input->form != FUNCTION);
  if (!keeps_grid && state->kind != AVERAGE && !state->scales_channels) {
    return place_elementwise(p, node, result);
  }
  result->form = keeps_grid ? ROUNDED : state->kind == AVERAGE ? OPEN : SUMS;
  return need_rounded(p, node, state->first);
}

gf_status gf_quantizer_place_marks(gf_quantizer *job) {
  const gf_graph *graph = job->module->graph;
  const gf_facts *facts = job->view->facts;
  placement p = {.job = job, .view = job->view};
  gf_regions regions;
  GF_TRY(gf_graph_regions(job->context, job->arena, graph, &job->interface, &regions));
  GF_NEW(p.nodes, job->arena, graph->node_count);
  GF_FOR_EACH_NODE(node, graph) {
    GF_NEW(p.nodes[node->id].outputs, job->arena, facts->nodes[node->id].output_count);
  }
  for (size_t i = 0; i < job->options->excluded_count; i++) {
    const gf_node *node = gf_graph_find(graph, job->options->excluded[i]);
    if (node) {
      p.nodes[node->id].is_excluded = true;
    }
  }
  for (size_t i = 0; i < job->interface.outputs.count; i++) {
    state_of(&p, job->interface.outputs.items[i].edge)->uses++;
  }
  for (gf_node_id i = facts->order.count - 1; i >= 0; i--) {
    GF_TRY(gf_context_poll_every(job->context, i));
    survey(&p, &regions, graph->nodes[facts->order.ids[i]]);
  }
  for (gf_node_id i = 0; i < facts->order.count; i++) {
    const gf_node *node = graph->nodes[facts->order.ids[i]];
    GF_TRY(p.nodes[node->id].kind == OTHER ? GF_OK : place(&p, node));
  }
  return gf_view_status(job->view);
}
