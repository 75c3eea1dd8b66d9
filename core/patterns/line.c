#include "core/patterns/line.h"

#include "core/patterns/affine.h"

enum {
  MAX_HOPS = 16,       // From a tensor back to its layer.
  MAX_SAMPLES = 1024,  // Of a layer's weights. Larger filters are not written by hand.
};

static bool has_only_simple_weights(const gf_constant *weights) {
  const int64_t count = GF_MIN(weights->stored, MAX_SAMPLES);
  // An odd stride does not keep to one channel.
  const int64_t stride = count > 0 ? (weights->stored / count) | 1 : 1;
  for (int64_t i = 0; i < weights->stored; i += stride) {
    if (!gf_is_simple_weight(gf_constant_real(weights, i))) {
      return false;
    }
  }
  return true;
}

bool gf_takes_exact_differences(const gf_constant *weights) {
  if (weights->stored > MAX_SAMPLES || !has_only_simple_weights(weights)) {
    return false;
  }
  bool adds = false, subtracts = false;
  for (int64_t i = 0; i < weights->stored; i++) {
    adds |= gf_constant_real(weights, i) > 0;
    subtracts |= gf_constant_real(weights, i) < 0;
  }
  return adds && subtracts;
}

static bool rounds_its_sums(gf_view *view, const gf_node *node) {
  const int slot = gf_weights_slot(view, node);
  const gf_constant *weights = slot < 0 ? NULL : gf_view_constant(view, node->inputs[slot]);
  return weights && gf_dtype_in(weights->dtype, GF_FLOAT_TYPES) &&
         !has_only_simple_weights(weights);
}

// The input whose elements the node only moves, scales or shifts; negative if there is none.
static int carried_slot(const gf_view *view, const gf_node *node) {
  if (gf_view_is(view, node, GF_AFFINE_ARITHMETIC_OPS)) {
    const bool first_is_constant = gf_view_is_constant(view, node->inputs[0]);
    if (node->input_count == 1 || gf_view_is_constant(view, node->inputs[1])) {
      return 0;
    }
    return first_is_constant ? 1 : -1;
  }
  if (gf_view_is(view, node, "Concat")) {
    return 1;
  }
  const bool carries = gf_view_is(view, node, GF_BATCH_NORM_OPS) ||
                       gf_view_is(view, node,
                                  "Reshape|Squeeze|ExpandDims|Transpose|BatchToSpace|"
                                  "BatchToSpaceND|ConcatV2");
  return carries ? 0 : -1;
}

int gf_weights_slot(const gf_view *view, const gf_node *node) {
  if (gf_view_is(view, node,
                 "Conv2D|Conv3D|DepthwiseConv2dNative|MatMul|BatchMatMul|BatchMatMulV2|"
                 "BatchMatMulV3|Conv2DBackpropInput|Conv3DBackpropInputV2")) {
    return 1;
  }
  if (gf_view_is(view, node, "FusedPadConv2D")) {
    return 2;
  }
  return gf_view_is(view, node, "FusedResizeAndPadConv2D") ? 3 : -1;
}

static const gf_node *origin_of(const gf_view *view, gf_edge tensor) {
  const gf_node *node = gf_view_producer(view, tensor);
  for (int hops = 0; hops < MAX_HOPS && carried_slot(view, node) >= 0; hops++) {
    node = gf_view_producer(view, node->inputs[carried_slot(view, node)]);
  }
  return node;
}

double gf_assumed_spread(gf_view *view, gf_edge tensor) {
  const gf_node *node = origin_of(view, tensor);
  bool is_rounded = rounds_its_sums(view, node);
  for (int slot = 0; slot < 2 && gf_view_is(view, node, "Add|AddV2"); slot++) {
    is_rounded = is_rounded || rounds_its_sums(view, origin_of(view, node->inputs[slot]));
  }
  return is_rounded ? gf_spread_in(gf_facts_at(view->facts, tensor)->dtype, 1) : 0;
}
