#include "core/passes/rewriting/weights.h"

#include "core/patterns/line.h"
#include "core/tensor/convert.h"

enum { MAX_EXPANDED_ELEMENTS = 1 << 18, MAX_REARRANGEMENTS = 4, BLOCK = 1024 };

// Whether the weights have their output channels on the last axis but one.
static bool is_transposed(const gf_node *node) {
  return gf_op_is_among(node->op, "Conv2DBackpropInput|Conv3DBackpropInputV2") ||
         gf_attr_bool(node, gf_node_is(node, "MatMul") ? "transpose_b" : "adj_y");
}

bool gf_constant_is_cheap_to_expand(const gf_constant *constant) {
  return gf_shape_elements(&constant->shape) / 2 <= GF_MAX(constant->stored, MAX_EXPANDED_ELEMENTS);
}

// Scaling such weights would take them off their grid, and write them out as wide floats.
static bool is_quantized(const gf_view *view, gf_edge weights) {
  const gf_node *node = gf_view_producer(view, weights);
  for (int i = 0; i < MAX_REARRANGEMENTS; i++) {
    if (gf_view_is(view, node, "Reshape|Transpose|ExpandDims|Squeeze")) {
      node = gf_view_producer(view, node->inputs[0]);
    }
  }
  if (gf_node_is(node, "Cast")) {
    return gf_dtype_size(gf_attr_type(node, "SrcT")) < gf_dtype_size(gf_attr_type(node, "DstT"));
  }
  return strstr(node->op, "Quant") || gf_node_is(node, "Dequantize");
}

bool gf_find_layer_weights(gf_view *view, const gf_node *node, gf_layer_weights *weights) {
  const int slot = gf_weights_slot(view, node);
  if (slot < 0 || is_quantized(view, node->inputs[slot])) {
    return false;
  }
  const gf_constant *value = gf_view_constant(view, node->inputs[slot]);
  const gf_shape *output = gf_view_shape(view, (gf_edge){node->id, 0});
  if (!value || !gf_dtype_in(value->dtype, GF_FLOAT_TYPES) || value->shape.rank < 2 ||
      output->rank < 2 || gf_shape_elements(&value->shape) == 0 ||
      !gf_constant_is_cheap_to_expand(value) || gf_takes_exact_differences(value) ||
      value->dtype != gf_facts_at(view->facts, (gf_edge){node->id, 0})->dtype) {
    return false;
  }
  int rank = value->shape.rank;
  int axis = is_transposed(node) ? rank - 2 : rank - 1;
  int first = gf_node_is(node, "DepthwiseConv2dNative") ? rank - 2 : axis;
  bool channels_first = strncmp(gf_attr_string(node, "data_format"), "NC", 2) == 0;
  *weights = (gf_layer_weights){
      .slot = slot,
      .value = value,
      .channels = gf_shape_product(&value->shape, first, axis + 1),
      .inner = gf_shape_product(&value->shape, axis + 1, rank),
      .output_axis = channels_first ? 1 : output->rank - 1,
  };
  return output->dims[weights->output_axis] == weights->channels;
}

typedef float unaligned_float __attribute__((aligned(1)));

// The common case, in one pass over the upload.
static void scale_float_rows(float *restrict to, const unaligned_float *restrict from,
                             const float *restrict scale, int64_t rows, int64_t channels) {
  for (int64_t row = 0; row < rows; row++, to += channels, from += channels) {
    for (int64_t c = 0; c < channels; c++) {
      to[c] = from[c] * scale[c];
    }
  }
}

static gf_status scale_one(gf_arena *arena, const gf_weight_scaling *scaling, gf_tensor *result) {
  const gf_layer_weights *weights = &scaling->weights;
  int64_t elements = gf_tensor_elements(result);
  if (result->dtype == GF_FLOAT && weights->inner == 1 && gf_constant_is_dense(weights->value)) {
    float *scale;
    GF_NEW(scale, arena, weights->channels);
    gf_convert(GF_FLOAT, scale, GF_DOUBLE, scaling->scale, weights->channels);
    scale_float_rows(result->data, weights->value->data, scale, elements / weights->channels,
                     weights->channels);
    return GF_OK;
  }
  GF_AUTO_TENSOR(source);
  GF_TRY(gf_constant_tensor(arena->budget, weights->value, &source));
  int64_t size = (int64_t)gf_dtype_size(result->dtype), channel = 0, within = 0;
  for (int64_t at = 0; at < elements; at += BLOCK) {
    double block[BLOCK];
    int64_t count = GF_MIN(elements - at, BLOCK);
    gf_convert(GF_DOUBLE, block, source.dtype, (const char *)source.data + at * size, count);
    for (int64_t i = 0; i < count; i++) {
      block[i] *= scaling->scale[channel];
      if (++within == weights->inner) {
        within = 0;
        channel = channel + 1 == weights->channels ? 0 : channel + 1;
      }
    }
    gf_convert(result->dtype, (char *)result->data + at * size, GF_DOUBLE, block, count);
  }
  return GF_OK;
}

static bool changes_anything(const gf_weight_scaling *scaling) {
  for (int64_t c = 0; c < scaling->weights.channels; c++) {
    if (scaling->scale[c] != 1) {
      return true;
    }
  }
  return false;
}

static int64_t room_for(const gf_weight_scaling *scaling) {
  const gf_constant *value = scaling->weights.value;
  int64_t bytes = gf_shape_elements(&value->shape) * (int64_t)gf_dtype_size(value->dtype);
  return changes_anything(scaling) ? gf_round_up(bytes, GF_ALIGNMENT) : 0;
}

// One block holds all the results: it gets huge pages, and page faults are most of the cost.
gf_status gf_scale_weights(gf_rewriter *rewriter, const gf_weight_scaling *scalings, size_t count) {
  const gf_context *context = rewriter->call->context;
  int64_t total = 0;
  for (size_t i = 0; i < count; i++) {
    total = gf_saturating_add(total, room_for(&scalings[i]));
  }
  GF_AUTO_BLOB(block);
  GF_TRY_ALLOC(block = gf_blob_create(context->budget, (size_t)total));
  uint8_t *next = block->data;
  for (size_t i = 0; i < count; i++) {
    GF_TRY(gf_context_poll(context));
    const gf_weight_scaling *scaling = &scalings[i];
    if (changes_anything(scaling)) {
      gf_tensor result = {.dtype = scaling->weights.value->dtype,
                          .shape = scaling->weights.value->shape,
                          .data = next,
                          .owner = block};
      next += room_for(scaling);
      GF_TRY(scale_one(rewriter->call->scratch, scaling, &result));
      GF_TRY(gf_rewriter_set_constant(rewriter, scaling->node, scaling->weights.slot, &result));
    }
  }
  return GF_OK;
}
