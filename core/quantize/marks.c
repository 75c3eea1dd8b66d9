// Writes the FakeQuant nodes into the graph.
#include <math.h>

#include "core/graph/editor.h"
#include "core/quantize/job.h"

// A tensor or channel narrower than this is as good as zero, and its scale might not be normal.
#define LEAST_RANGE 1e-20f

static gf_status add_node(gf_editor *editor, const gf_node *owner, const char *suffix,
                          const char *op, const gf_edge *inputs, int count, gf_node **node) {
  const char *name = gf_arena_printf(editor->arena, "%s/%s", owner->name, suffix);
  GF_TRY_ALLOC(name);
  GF_TRY(gf_editor_add(editor, name, op, inputs, count, node));
  (*node)->device = owner->device;
  return GF_OK;
}

static gf_status add_constant(gf_editor *editor, const gf_node *owner, const char *suffix,
                              gf_tensor value, gf_edge *edge) {
  gf_node *node;
  GF_TRY(add_node(editor, owner, suffix, "Const", NULL, 0, &node));
  *edge = (gf_edge){node->id, 0};
  return gf_editor_make_constant(editor, node, &value);
}

static gf_status mark_activation(gf_editor *editor, gf_mark *mark) {
  gf_graph *graph = editor->graph;
  gf_node *node;
  if (mark->max - mark->min < LEAST_RANGE) {
    mark->max = 1;
  }
  GF_TRY(add_node(editor, graph->nodes[mark->tensor.node], "quantized", "FakeQuantWithMinMaxArgs",
                  &mark->tensor, 1, &node));
  mark->rounded = (gf_edge){node->id, 0};
  if (mark->readers.count == 0) {
    gf_editor_redirect(editor, mark->tensor, mark->rounded);
  }
  for (size_t i = 0; i < mark->readers.count; i++) {
    gf_consumer reader = mark->readers.items[i];
    gf_node *consumer = graph->nodes[reader.node];
    const gf_node *bypassed = gf_node_producer(graph, consumer, reader.slot);
    if (bypassed->id != mark->tensor.node) {
      GF_TRY(gf_editor_add_controls(editor, consumer, &bypassed->id, 1));
    }
    gf_editor_set_input(editor, consumer, reader.slot, mark->rounded);
  }
  const gf_attr attrs[] = {GF_FLOAT_ATTR("min", mark->min), GF_FLOAT_ATTR("max", mark->max)};
  return gf_node_set_attrs(graph, node, attrs, GF_COUNT_OF(attrs));
}

// Applies a Reshape or a Transpose to `*weights`.
static gf_status rearrange(gf_editor *editor, const gf_node *owner, const char *op,
                           gf_shape operand, gf_edge *weights) {
  int32_t values[GF_MAX_RANK];
  for (int i = 0; i < operand.rank; i++) {
    values[i] = (int32_t)operand.dims[i];
  }
  gf_edge inputs[2] = {*weights};
  gf_node *node;
  GF_TRY(add_constant(
      editor, owner, "weights/layout",
      (gf_tensor){.dtype = GF_INT32, .shape = GF_SHAPE(operand.rank), .data = values}, &inputs[1]));
  GF_TRY(add_node(editor, owner, "weights/rearranged", op, inputs, 2, &node));
  *weights = (gf_edge){node->id, 0};
  return gf_node_set_attr(editor->graph, node, GF_TYPE_ATTR("T", GF_FLOAT));
}

// The ends of each channel's range, for weights that are [any, channels, inner].
static gf_status find_limits(const gf_context *context, const gf_constant *weights,
                             int64_t channels, int64_t inner, float *lows, float *highs) {
  GF_AUTO_TENSOR(dense);
  GF_TRY(gf_constant_tensor(context->budget, weights, &dense));
  const float *value = dense.data, *end = value + gf_tensor_elements(&dense);
  bool finite = true;
  while (value < end) {
    for (int64_t c = 0; c < channels; c++) {
      for (int64_t i = 0; i < inner; i++, value++) {
        highs[c] = GF_MAX(highs[c], fabsf(*value));
        finite &= isfinite(*value * 2);
      }
    }
  }
  GF_REQUIRE(finite, "its weights are not all finite, so they cannot be quantized");
  for (int64_t c = 0; c < channels; c++) {
    highs[c] = highs[c] < LEAST_RANGE ? 1 : highs[c];
    lows[c] = -highs[c];
  }
  return gf_context_poll(context);
}

static bool has_rounded_weights(const gf_view *view, const gf_node *product) {
  const gf_node *node = gf_view_producer(view, product->inputs[1]);
  if (gf_view_is(view, node, "Reshape|Transpose")) {
    node = gf_view_producer(view, node->inputs[0]);
  }
  return strstr(node->op, "uant");
}

// The op has one range for each place along the last axis, so the output channels must lie there.
static gf_status mark_weights(gf_quantizer *job, gf_editor *editor, gf_node *product) {
  const gf_constant *weights = gf_view_constant(job->view, product->inputs[1]);
  const gf_shape *shape = &weights->shape;
  bool depthwise = gf_node_is(product, "DepthwiseConv2dNative");
  bool transposed = gf_node_is(product, "MatMul") && gf_attr_bool(product, "transpose_b");
  int64_t channels =
      depthwise ? gf_shape_product(shape, 2, 4) : gf_shape_dim(shape, transposed ? 0 : -1);
  float *limits;
  GF_NEW(limits, job->arena, 2 * channels);
  GF_TRY(find_limits(job->context, weights, channels, transposed ? shape->dims[1] : 1, limits,
                     limits + channels));
  gf_edge inputs[3] = {product->inputs[1]};
  if (transposed) {
    GF_TRY(rearrange(editor, product, "Transpose", GF_SHAPE(1, 0), inputs));
    GF_TRY(gf_node_set_attr(editor->graph, product, GF_BOOL_ATTR("transpose_b", false)));
  }
  GF_TRY(depthwise ? rearrange(editor, product, "Reshape", GF_SHAPE(-1, channels), inputs) : GF_OK);
  for (int end = 0; end < 2; end++) {
    GF_TRY(add_constant(
        editor, product, end ? "weights/max" : "weights/min",
        (gf_tensor){
            .dtype = GF_FLOAT, .shape = GF_SHAPE(channels), .data = limits + end * channels},
        &inputs[1 + end]));
  }
  gf_node *node;
  GF_TRY(add_node(editor, product, "weights/quantized", "FakeQuantWithMinMaxVarsPerChannel", inputs,
                  3, &node));
  const gf_attr attrs[] = {GF_INT_ATTR("num_bits", job->options->weight_bits),
                           GF_BOOL_ATTR("narrow_range", true)};
  GF_TRY(gf_node_set_attrs(editor->graph, node, attrs, GF_COUNT_OF(attrs)));
  gf_edge rounded = {node->id, 0};
  GF_TRY(depthwise ? rearrange(editor, product, "Reshape", *shape, &rounded) : GF_OK);
  gf_editor_set_input(editor, product, 1, rounded);
  return GF_OK;
}

gf_status gf_quantizer_write_marks(gf_quantizer *job) {
  gf_graph *graph = job->module->graph;
  gf_editor editor;
  GF_TRY(gf_editor_open(job->context, job->arena, graph, &job->interface, &editor));
  for (size_t i = 0; i < job->products.count; i++) {
    gf_node *product = graph->nodes[job->products.items[i]];
    if (!has_rounded_weights(job->view, product)) {
      GF_TRY(gf_blame(mark_weights(job, &editor, product), product));
    }
  }
  for (size_t i = 0; i < job->marks.count; i++) {
    GF_TRY(mark_activation(&editor, &job->marks.items[i]));
  }
  return GF_OK;
}
