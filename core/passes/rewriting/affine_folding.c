#include "core/passes/rewriting/affine_folding.h"

#include "core/passes/rewriting/weights.h"
#include "core/patterns/affine.h"
#include "core/tensor/convert.h"

// A node whose output can be scaled along `axis` by changing weights upstream.
typedef struct GF_NAMED_FIELDS absorber {
  int axis;
  int affine_count;  // Upstream, and the node itself.
  bool scales, has_batch_norm;
  bool settled;  // Folded, or found to be better left as it is.
  enum { LAYER, AFFINE, PASSAGE, JOIN_OF_CHANNELS, JOIN_OF_OTHERS } kind;
  gf_channel_affine affine;
  gf_layer_weights weights;
} absorber;

// Channels [first, first + its own count) of a run's result, on their way upstream.
typedef struct GF_NAMED_FIELDS segment {
  gf_node_id node;
  int64_t first;
  size_t reader;  // The segment that it was reached from.
} segment;

typedef struct GF_NAMED_FIELDS folding {
  gf_rewriter rewriter;
  gf_affine_runs runs;
  absorber **absorbers;
  GF_LIST(segment) run;
  GF_LIST(gf_weight_scaling) scalings;
} folding;

static const absorber *absorber_behind(const folding *f, gf_edge edge) {
  bool exclusive = edge.port == 0 && gf_editor_sole_consumer(&f->rewriter.editor, edge.node);
  return exclusive ? f->absorbers[edge.node] : NULL;
}

static void inherit(absorber *to, const absorber *from) {
  to->axis = from->axis;
  to->affine_count += from->affine_count;
  to->scales |= from->scales;
  to->has_batch_norm |= from->has_batch_norm;
}

// Where a node that only rearranges its first input puts that axis; GF_NO_AXIS if it mixes it up.
static int carry_axis(gf_view *view, const gf_node *node, int axis) {
  const gf_shape *from = gf_view_shape(view, node->inputs[0]);
  const gf_shape *to = gf_view_shape(view, (gf_edge){node->id, 0});
  if (gf_view_is(view, node, "Identity|Reshape|Squeeze|ExpandDims")) {
    int64_t inner = gf_shape_product(from, axis + 1, from->rank);
    for (int i = to->rank - 1; i >= 0 && inner > 0; i--) {
      if (to->dims[i] == from->dims[axis] && gf_shape_product(to, i + 1, to->rank) == inner) {
        return i;
      }
    }
    return gf_node_is(node, "Identity") ? axis : GF_NO_AXIS;
  }
  if (gf_view_is(view, node, "BatchToSpace")) {
    return axis == 3 ? axis : GF_NO_AXIS;
  }
  const gf_constant *list = gf_view_is(view, node, "Transpose|BatchToSpaceND")
                                ? gf_view_constant(view, node->inputs[1])
                                : NULL;
  if (!list || to->rank != from->rank || !gf_dtype_in(list->dtype, GF_INDEX_TYPES)) {
    return GF_NO_AXIS;
  }
  if (gf_node_is(node, "Transpose")) {
    int i = to->rank - 1;
    while (i >= 0 && gf_constant_int(list, i) != axis) {
      i--;
    }
    return i >= 0 ? i : GF_NO_AXIS;
  }
  bool untouched =
      axis > gf_shape_elements(&list->shape) || (axis > 0 && gf_constant_int(list, axis - 1) == 1);
  return untouched && to->dims[axis] == from->dims[axis] ? axis : GF_NO_AXIS;
}

static int first_joined(const gf_node *node) {
  return gf_node_is(node, "Concat");
}

static bool describe_join(folding *f, const gf_node *node, absorber *result) {
  gf_view *view = f->rewriter.view;
  int first = first_joined(node), count = node->input_count - 1;
  double axis;
  if (!gf_view_scalar(view, node->inputs[first ? 0 : count], &axis)) {
    return false;
  }
  for (int i = 0; i < count; i++) {
    const absorber *input = absorber_behind(f, node->inputs[first + i]);
    if (!input || (i > 0 && input->axis != result->axis)) {
      return false;
    }
    inherit(result, input);
  }
  axis += axis < 0 ? gf_rewriter_fact(&f->rewriter, node)->shape.rank : 0;
  result->kind = axis == result->axis ? JOIN_OF_CHANNELS : JOIN_OF_OTHERS;
  // Parts that share their channels cannot have shifts of their own.
  return count > 0 && (result->kind == JOIN_OF_CHANNELS || result->affine_count == 0);
}

static bool describe_affine(folding *f, const gf_node *node, absorber *result) {
  bool is_batch_norm = gf_op_is_among(node->op, GF_BATCH_NORM_OPS);
  if ((is_batch_norm && f->runs == GF_RUNS_OF_ARITHMETIC) ||
      !gf_recognise_channel_affine(f->rewriter.view, node, &result->affine)) {
    return false;
  }
  const absorber *input = absorber_behind(f, result->affine.input);
  if (!input || (result->affine.axis != GF_NO_AXIS && result->affine.axis != input->axis)) {
    return false;
  }
  result->kind = AFFINE;
  result->affine_count = 1;
  result->scales = result->affine.scales;
  result->has_batch_norm = is_batch_norm;
  inherit(result, input);
  return true;
}

static bool describe(folding *f, const gf_node *node, absorber *result) {
  gf_view *view = f->rewriter.view;
  if (gf_find_layer_weights(view, node, &result->weights)) {
    result->kind = LAYER;
    result->axis = result->weights.output_axis;
    return true;
  }
  if (gf_view_is(view, node, "ConcatV2|Concat")) {
    return describe_join(f, node, result);
  }
  const absorber *first = node->input_count > 0 ? absorber_behind(f, node->inputs[0]) : NULL;
  int carried = first ? carry_axis(view, node, first->axis) : GF_NO_AXIS;
  if (carried != GF_NO_AXIS) {
    inherit(result, first);
    result->kind = PASSAGE;
    result->axis = carried;
    return true;
  }
  return (first || (node->input_count == 2 && absorber_behind(f, node->inputs[1]))) &&
         describe_affine(f, node, result);
}

static int64_t channels_of(const folding *f, gf_node_id node, int axis) {
  const gf_shape *shape = gf_view_shape(f->rewriter.view, (gf_edge){node, 0});
  return axis < shape->rank ? shape->dims[axis] : GF_UNKNOWN;
}

static gf_status find_absorbers(folding *f) {
  gf_rewriter *rewriter = &f->rewriter;
  GF_NEW(f->absorbers, rewriter->call->scratch, rewriter->graph->node_count);
  for (gf_node_id i = 0; i < rewriter->facts.order.count; i++) {
    GF_TRY(gf_context_poll_every(rewriter->call->context, i));
    const gf_node *node = rewriter->graph->nodes[rewriter->facts.order.ids[i]];
    absorber found = {};
    if (rewriter->usage[node->id].last_port == 0 && describe(f, node, &found) &&
        channels_of(f, node->id, found.axis) > 0) {
      f->absorbers[node->id] = gf_arena_copy(rewriter->call->scratch, &found, sizeof found);
      GF_TRY_ALLOC(f->absorbers[node->id]);
    }
  }
  return GF_OK;
}

// Lists a run's nodes, each before those that it reads.
static gf_status list_run(folding *f, const gf_node *root) {
  gf_arena *arena = f->rewriter.call->scratch;
  f->run.count = 0;
  GF_PUSH(arena, f->run, (segment){.node = root->id});
  for (size_t i = 0; i < f->run.count; i++) {
    GF_TRY(gf_context_poll_every(f->rewriter.call->context, (int64_t)i));
    const gf_node *node = f->rewriter.graph->nodes[f->run.items[i].node];
    const absorber *own = f->absorbers[node->id];
    segment next = {.first = f->run.items[i].first, .reader = i};
    if (own->kind == PASSAGE || own->kind == AFFINE) {
      next.node = own->kind == AFFINE ? own->affine.input.node : node->inputs[0].node;
      GF_PUSH(arena, f->run, next);
    } else if (own->kind != LAYER) {
      for (int part = 0; part < node->input_count - 1; part++) {
        next.node = node->inputs[first_joined(node) + part].node;
        GF_PUSH(arena, f->run, next);
        next.first += own->kind == JOIN_OF_CHANNELS ? channels_of(f, next.node, own->axis) : 0;
      }
    }
  }
  return GF_OK;
}

// Composes the run's lines. If a node would add a cancellation, it and all after it are to stay.
static bool compose_run(folding *f, gf_line *lines) {
  for (size_t i = f->run.count; i-- > 0;) {
    const segment at = f->run.items[i];
    const absorber *own = f->absorbers[at.node];
    if (own->kind != AFFINE) {
      continue;
    }
    const double spread = gf_assumed_spread(f->rewriter.view, own->affine.input);
    const int64_t channels = channels_of(f, at.node, own->axis);
    bool harmless = true;
    for (int64_t c = 0; c < channels; c++) {
      harmless &= gf_affine_compose(&own->affine, c, spread, &lines[at.first + c]);
    }
    if (!harmless) {
      for (size_t later = i; later > 0; later = f->run.items[later].reader) {
        f->absorbers[f->run.items[later].node]->settled = true;
      }
      return false;
    }
  }
  return true;
}

static gf_status make_bias(folding *f, gf_node *root, const double *shift, int64_t channels) {
  gf_rewriter *rewriter = &f->rewriter;
  const absorber *own = f->absorbers[root->id];
  int64_t zeros = 0;
  while (zeros < channels && shift[zeros] == 0) {
    zeros++;
  }
  if (zeros == channels) {
    return gf_rewriter_alias(rewriter, root, own->affine.input);
  }
  const gf_fact *fact = gf_rewriter_fact(rewriter, root);
  GF_AUTO_TENSOR(bias);
  GF_TRY(
      gf_tensor_create(rewriter->call->context->budget, fact->dtype, &GF_SHAPE(channels), &bias));
  gf_convert(fact->dtype, bias.data, GF_DOUBLE, shift, channels);
  const gf_weight_scaling *layer = &f->scalings.items[f->scalings.count - 1];
  gf_attr attrs[] = {
      GF_TYPE_ATTR("T", fact->dtype),
      GF_STRING_ATTR("data_format", own->axis == fact->shape.rank - 1 ? "NHWC" : "NCHW"),
  };
  gf_node_form form = {.op = "BiasAdd",
                       .input_count = 2,
                       .attr_count = 2,
                       .inputs = {own->affine.input},
                       .attrs = attrs};
  GF_TRY(gf_rewriter_add_constant(rewriter, root, "bias", &bias,
                                  layer->node->inputs[layer->weights.slot], &form.inputs[1]));
  return gf_rewriter_become(rewriter, root, form);
}

// The node's channels must stay where they are, and a reshape must keep what follows them.
static gf_status rely_on_channels(folding *f, gf_node_id id) {
  gf_baking *baking = &f->rewriter.baking;
  const gf_node *node = f->rewriter.graph->nodes[id];
  const int axis = f->absorbers[id]->axis;
  if (!gf_op_is_among(node->op, "Reshape|Squeeze|ExpandDims")) {
    return gf_rely_on_shape(baking, (gf_edge){id, 0}, 1U << axis);
  }
  const int input_axis = f->absorbers[node->inputs[0].node]->axis;
  GF_TRY(gf_rely_on_shape(baking, node->inputs[0], GF_ALL_AXES << input_axis));
  return gf_rely_on_shape(baking, (gf_edge){id, 0}, GF_ALL_AXES << axis);
}

static gf_status fold_run(folding *f, gf_node *root) {
  gf_arena *arena = f->rewriter.call->scratch;
  int64_t channels = channels_of(f, root->id, f->absorbers[root->id]->axis);
  gf_line *lines;
  GF_NEW(lines, arena, channels);
  for (int64_t c = 0; c < channels; c++) {
    lines[c] = GF_IDENTITY_LINE;
  }
  GF_TRY(list_run(f, root));
  if (!compose_run(f, lines)) {
    return GF_OK;
  }
  double *scale, *shift;
  GF_NEW(scale, arena, channels);
  GF_NEW(shift, arena, channels);
  for (int64_t c = 0; c < channels; c++) {
    scale[c] = lines[c].scale;
    shift[c] = lines[c].shift;
  }
  for (size_t i = 0; i < f->run.count; i++) {
    const segment at = f->run.items[i];
    absorber *own = f->absorbers[at.node];
    own->settled = true;
    GF_TRY(rely_on_channels(f, at.node));
    if (own->kind == LAYER) {
      GF_PUSH(arena, f->scalings,
              (gf_weight_scaling){.node = f->rewriter.graph->nodes[at.node],
                                  .weights = own->weights,
                                  .scale = scale + at.first});
    }
  }
  GF_TRY(make_bias(f, root, shift, channels));
  for (size_t i = 1; i < f->run.count; i++) {
    gf_node *node = f->rewriter.graph->nodes[f->run.items[i].node];
    if (f->absorbers[node->id]->kind == AFFINE) {
      GF_TRY(gf_rewriter_alias(&f->rewriter, node, f->absorbers[node->id]->affine.input));
    }
  }
  return GF_OK;
}

static bool ends_a_run(const folding *f, const gf_node *node) {
  const absorber *own = f->absorbers[node->id];
  int rank = gf_rewriter_fact(&f->rewriter, node)->shape.rank;
  return own && own->kind == AFFINE && !own->settled && !node->removed &&
         (own->scales || own->affine_count > 1) &&
         (own->has_batch_norm || f->runs != GF_RUNS_WITH_BATCH_NORM) && rank >= 2 &&
         (own->axis == rank - 1 || (own->axis == 1 && rank <= 5));
}

gf_status gf_fold_affine_runs(gf_pass_call *call, gf_affine_runs runs) {
  if (!(runs != GF_RUNS_WITH_BATCH_NORM &&
        gf_graph_has_op(call->graph, GF_AFFINE_ARITHMETIC_OPS)) &&
      !(runs != GF_RUNS_OF_ARITHMETIC && gf_graph_has_op(call->graph, GF_BATCH_NORM_OPS))) {
    return GF_OK;
  }
  folding f = {.runs = runs};
  GF_TRY(gf_rewriter_open(call, &f.rewriter));
  GF_TRY(find_absorbers(&f));
  for (gf_node_id i = f.rewriter.facts.order.count; i-- > 0;) {
    gf_node *node = call->graph->nodes[f.rewriter.facts.order.ids[i]];
    if (ends_a_run(&f, node)) {
      GF_TRY(gf_context_poll(call->context));
      GF_TRY(fold_run(&f, node));
    }
  }
  GF_TRY(gf_scale_weights(&f.rewriter, f.scalings.items, f.scalings.count));
  return gf_rewriter_close(&f.rewriter);
}
