// Recovers the integers behind fake-quantized weights from their values, so that it does not matter
// how a graph spells the marking, or whether it has been folded.
#pragma once

#include "core/base/context.h"
#include "core/tensor/constant.h"

// Weight i of output channel o is (codes[o * depth + i] - zero) * steps[o].
typedef struct GF_NAMED_FIELDS gf_integer_weights {
  int64_t channels, depth;
  int8_t *codes;
  double *steps;
  int32_t zero;
} gf_integer_weights;

// `values` is a float constant, [channels, depth] if `channels_first` and else [depth, channels].
// Leaves `codes` null unless eight bits, with one zero point for all channels, hold it exactly.
gf_status gf_integer_weights_find(const gf_context *context, gf_arena *arena,
                                  const gf_constant *values, int64_t channels, bool channels_first,
                                  gf_integer_weights *weights);

// Rounds one channel to a step `ratio` times as wide.
void gf_integer_weights_coarsen(gf_integer_weights *weights, int64_t channel, double ratio);
