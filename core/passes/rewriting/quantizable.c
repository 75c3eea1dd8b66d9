#include "core/passes/rewriting/quantizable.h"

#include "core/integer/lowering/grid.h"
#include "core/ops/nn/window.h"

static const gf_eight_bit_op ops[] = {
    {"Conv2D", "QuantizedConv2D", 2, {"Tinput", "Tfilter"}, "out_type", {"strides", "padding"}},
    {"MatMul", "QuantizedMatMul", 2, {"T1", "T2"}, "Toutput", {"transpose_a", "transpose_b"}},
    {"BiasAdd", "QuantizedBiasAdd", 2, {"T1", "T2"}, "out_type"},
    {"Add|AddV2", "QuantizedAdd", 2, {"T1", "T2"}, "Toutput"},
    {"Mul", "QuantizedMul", 2, {"T1", "T2"}, "Toutput"},
    {"Relu", "QuantizedRelu", 1, {"Tinput"}},
    {"Relu6", "QuantizedRelu6", 1, {"Tinput"}},
    {"MaxPool", "QuantizedMaxPool", 1, {"T"}, NULL, {"ksize", "strides", "padding"}},
    {"AvgPool", "QuantizedAvgPool", 1, {"T"}, NULL, {"ksize", "strides", "padding"}},
    {"Reshape", "QuantizedReshape", 1, {"T"}, NULL, {"Tshape"}},
    {"ResizeBilinear",
     "QuantizedResizeBilinear",
     1,
     {"T"},
     NULL,
     {"align_corners", "half_pixel_centers"}},
    {"Concat|ConcatV2", "QuantizedConcat", 0, {"T"}, NULL, {"N"}},
};

// TensorFlow's kernels add or multiply by a scalar, or by a tensor that repeats whole.
static bool repeats_within(const gf_shape *part, const gf_shape *whole) {
  int axis = 0;
  while (axis < part->rank && part->dims[axis] == 1) {
    axis++;
  }
  for (; axis < part->rank; axis++) {
    int64_t size = part->dims[axis];
    if (part->rank - axis > whole->rank ||
        !gf_dim_merge(&size, gf_shape_dim(whole, axis - part->rank))) {
      return false;
    }
  }
  return true;
}

static bool has_plain_window(const gf_view *view, const gf_node *node) {
  const void *params = view->facts->nodes[node->id].params;
  if (!params) {
    return false;
  }
  const gf_conv_params *conv = params;
  const gf_pool_params *pool = params;
  bool convolves = gf_node_is(node, "Conv2D");
  const gf_window *window = convolves ? &conv->window : &pool->window;
  // The eight-bit convolution has one stride for both axes.
  return window->padding != GF_PADDING_EXPLICIT &&
         (convolves ? conv->groups <= 1 && window->height.stride == window->width.stride &&
                          window->height.dilation == 1 && window->width.dilation == 1 &&
                          gf_view_shape(view, node->inputs[0])->rank <= 4
                    : pool->channel_window <= 1);
}

static bool has_counterpart(const gf_view *view, const gf_node *node) {
  if (gf_attr_type(node, "T") != GF_FLOAT ||
      gf_streq(gf_attr_string(node, "data_format"), "NCHW")) {
    return false;
  }
  if (gf_view_is(view, node, "Conv2D|MaxPool|AvgPool")) {
    return has_plain_window(view, node);
  }
  if (gf_view_is(view, node, "Add|AddV2|Mul")) {
    const gf_shape *a = gf_view_shape(view, node->inputs[0]);
    const gf_shape *b = gf_view_shape(view, node->inputs[1]);
    return repeats_within(a, b) || repeats_within(b, a);
  }
  return !gf_node_is(node, "ConcatV2") || gf_attr_type(node, "Tidx") == GF_INT32;
}

static void describe(gf_rewriter *rewriter, const gf_node *node, gf_quantizable *info) {
  gf_view *view = rewriter->view;
  // What follows from constants alone is better folded than rounded.
  bool varies = !gf_view_is_constant(view, (gf_edge){node->id, 0});
  gf_grid grid;
  if (gf_view_is(view, node, "FakeQuantWithMinMaxArgs|FakeQuantWithMinMaxVars") &&
      !gf_grid_of_mark(view, node, &grid)) {
    info->has_range = true;
    info->range = (gf_qrange){gf_grid_value(&grid, 0), gf_grid_value(&grid, 255)};
    info->is_plain_mark = varies && grid.low == 0 && grid.high == 255;
  }
  for (size_t i = 0; varies && i < GF_COUNT_OF(ops); i++) {
    if (gf_view_is(view, node, ops[i].plain_ops) && has_counterpart(view, node)) {
      info->op = &ops[i];
    }
  }
}

// The nodes on the way to the mark commute with rounding, and keep the range that they are given.
static void take_trained_range(const gf_rewriter *rewriter, const gf_node *sum,
                               gf_quantizable *nodes) {
  const gf_node *next = gf_editor_sole_consumer(&rewriter->editor, sum->id);
  while (next && next->control_count == 0 &&
         (gf_view_is(rewriter->view, next, "Identity") ||
          (nodes[next->id].op && gf_view_is(rewriter->view, next, "Relu|Relu6|MaxPool|Reshape")))) {
    next = gf_editor_sole_consumer(&rewriter->editor, next->id);
  }
  if (next && nodes[next->id].is_plain_mark) {
    nodes[next->id].is_absorbed = true;
    nodes[sum->id].has_range = true;
    nodes[sum->id].range = nodes[next->id].range;
  }
}

gf_status gf_find_quantizable(gf_rewriter *rewriter, gf_quantizable **nodes) {
  gf_pass_call *call = rewriter->call;
  gf_strmap ignored;
  GF_TRY(gf_parameter_set(call->scratch, &call->parameters, "ignore_op", &ignored));
  GF_NEW(*nodes, call->scratch, call->graph->node_count);
  GF_FOR_EACH_NODE(node, call->graph) {
    GF_TRY(gf_context_poll_every(call->context, node->id));
    if (node->input_count && !gf_parameter_set_has(&ignored, node->op)) {
      describe(rewriter, node, &(*nodes)[node->id]);
    }
  }
  GF_FOR_EACH_NODE(node, call->graph) {
    if ((*nodes)[node->id].op && (*nodes)[node->id].op->sum_type) {
      take_trained_range(rewriter, node, *nodes);
    }
  }
  return gf_view_status(rewriter->view);
}
