#include "executors/cpu/steps/step.h"

void gf_steps_reverse(gf_step **steps, size_t count) {
  for (size_t i = 0; i < count / 2; i++) {
    gf_step *swapped = steps[i];
    steps[i] = steps[count - 1 - i];
    steps[count - 1 - i] = swapped;
  }
}

gf_status gf_step_create(gf_arena *arena, const gf_step_type *type, const gf_node *node,
                         int input_count, int output_count, gf_step **step) {
  GF_NEW(*step, arena, 1);
  **step = (gf_step){
      .type = type, .node = node, .input_count = input_count, .output_count = output_count};
  GF_NEW((*step)->inputs, arena, input_count + 2);
  GF_NEW((*step)->outputs, arena, output_count);
  return GF_OK;
}

gf_status gf_value_create(gf_arena *arena, gf_dtype dtype, const gf_shape *shape,
                          gf_value **value) {
  size_t bytes;
  GF_TRY(gf_tensor_size_of(dtype, shape, &bytes));
  // No machine has this much, and below it the planner's sums and products cannot overflow.
  if (bytes > (size_t)1 << 44) {
    return gf_error(GF_RESOURCE_EXHAUSTED,
                    "a tensor of shape %s would take %zu bytes, past any limit on memory",
                    GF_SHAPE_TEXT(shape), bytes);
  }
  GF_NEW(*value, arena, 1);
  **value = (gf_value){
      .dtype = dtype, .element_bytes = gf_dtype_size(dtype), .bytes = bytes, .root = *value};
  return GF_OK;
}

float *gf_channel_vector(gf_arena *arena, int64_t count, float fill) {
  float *vector = gf_arena_zeroed(arena, (size_t)count + GF_MAX_LANES, sizeof(float));
  for (int64_t i = 0; vector && i < count; i++) {
    vector[i] = fill;
  }
  return vector;
}

gf_epilogue gf_tile_epilogue(const gf_step *step, const gf_tile *tile, int64_t pixel,
                             int64_t channel) {
  gf_epilogue epilogue = {.bias = step->epilogue.bias ? step->epilogue.bias + channel : NULL,
                          .activation = step->epilogue.activation};
  if (step->epilogue.has_residual) {
    const gf_matrix *residual = &tile->inputs[step->input_count - 1];
    epilogue.residual = gf_matrix_at(residual, pixel, channel);
    epilogue.residual_stride = residual->stride;
  }
  return epilogue;
}

double gf_map_cycles(gf_map_op op) {
  switch (op) {
    case GF_MAP_GELU:
    case GF_MAP_MISH:
    case GF_MAP_SOFTPLUS:
      return 16;
    case GF_MAP_ELU:
    case GF_MAP_SIGMOID:
    case GF_MAP_SWISH:
    case GF_MAP_TANH:
    case GF_MAP_GELU_TANH:
    case GF_MAP_ERF:
    case GF_MAP_EXP:
    case GF_MAP_RSQRT:
      return 8;
    case GF_MAP_SQRT:
    case GF_MAP_RECIPROCAL:
    case GF_MAP_DIVIDE:
    case GF_MAP_DIVIDE_INTO:
      return 4;
    default:
      return 1.5;
  }
}

double gf_activation_cycles(const gf_step *step, const gf_machine *machine, int64_t pixels,
                            int64_t channels) {
  const gf_map_op op = step->epilogue.activation.op;
  return op > GF_MAP_CLAMP
             ? gf_map_cycles(op) *
                   (double)(pixels * gf_ceil_div(channels, (int64_t)machine->simd->lanes))
             : 0;
}
