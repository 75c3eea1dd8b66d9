// Replaces groups of nodes by fewer that do the same. It writes only ops that TensorFlow has on
// every device: fusing a convolution with its activation is for an executor to do.
#include <math.h>

#include "core/ops/nn/window.h"
#include "core/passes/rewriting/affine_folding.h"
#include "core/passes/rewriting/rewriter.h"
#include "core/patterns/activation.h"
#include "core/patterns/padding.h"

static gf_status fold_padding(gf_rewriter *rewriter, gf_node *node) {
  const gf_conv_params *params = rewriter->facts.nodes[node->id].params;
  const gf_node *pad = gf_view_producer(rewriter->view, node->inputs[0]);
  gf_zero_padding padding;
  if (!params || params->window.padding != GF_PADDING_VALID || params->window.channels_first ||
      (params->groups > 1 && gf_node_is(node, "Conv2D")) ||
      !gf_recognise_zero_padding(rewriter->view, pad, &padding) || padding.rank != 4 ||
      padding.before[0] || padding.after[0] || padding.before[3] || padding.after[3]) {
    return GF_OK;
  }
  GF_TRY(gf_rely_on_value(&rewriter->baking, pad->inputs[1]));
  const int64_t amounts[] = {
      0, 0, padding.before[1], padding.after[1], padding.before[2], padding.after[2], 0, 0};
  gf_attr attrs[] = {*gf_node_attr(node, "T"), *gf_node_attr(node, "strides"),
                     *gf_node_attr(node, "dilations"), GF_STRING_ATTR("padding", "EXPLICIT"),
                     GF_INTS_ATTR("explicit_paddings", amounts, GF_COUNT_OF(amounts))};
  gf_node_form form = {.op = node->op,
                       .input_count = 2,
                       .attr_count = GF_COUNT_OF(attrs),
                       .inputs = {padding.input, node->inputs[1]},
                       .attrs = attrs};
  return gf_rewriter_become(rewriter, node, form);
}

static gf_status name_activation(gf_rewriter *rewriter, gf_node *node) {
  gf_activation activation;
  gf_dtype dtype = gf_rewriter_fact(rewriter, node)->dtype;
  if (!gf_recognise_activation(rewriter->view, node, &activation)) {
    return GF_OK;
  }
  gf_node_form form = {.input_count = 1, .inputs = {activation.input}};
  gf_attr attrs[] = {GF_TYPE_ATTR("T", dtype), GF_FLOAT_ATTR("alpha", (float)activation.alpha)};
  if (activation.kind == GF_ACTIVATION_LEAKY && (float)activation.alpha == activation.alpha) {
    form = (gf_node_form){.op = "LeakyRelu",
                          .input_count = 1,
                          .attr_count = GF_COUNT_OF(attrs),
                          .inputs = {activation.input},
                          .attrs = attrs};
  } else if (activation.kind == GF_ACTIVATION_CLAMP && activation.low == 0) {
    form.op = activation.high == 6 ? "Relu6" : isinf(activation.high) ? "Relu" : NULL;
  }
  return form.op ? gf_rewriter_become(rewriter, node, form) : GF_OK;
}

static gf_status remap(gf_pass_call *call) {
  static const gf_rule rules[] = {
      {"Conv2D|DepthwiseConv2dNative", fold_padding},
      {"Maximum|Minimum|ClipByValue|Select|SelectV2|Add|AddV2|Sub", name_activation},
  };
  GF_TRY(gf_fold_affine_runs(call, GF_ALL_RUNS));
  return gf_apply_rules(call, rules, GF_COUNT_OF(rules));
}

GF_OPTIMIZERS(remap, {"remap",
                      "Folds batch norm and padding into convolutions, and spelled-out activations "
                      "into their ops.",
                      .run = remap, .enters_functions = true});
