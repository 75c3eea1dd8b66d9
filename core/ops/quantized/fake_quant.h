// The grid of values onto which the FakeQuantWithMinMax* ops round. The arithmetic follows
// TensorFlow's step by step, in float, since a last bit decides which way a tie goes.
#pragma once

#include <math.h>
#include <stdbool.h>
#include <stdint.h>

#include "core/base/fields.h"

// The parameters of those ops: the least and greatest integer, from num_bits and narrow_range.
typedef struct gf_fake_quant_params {
  int32_t lowest, highest;
} gf_fake_quant_params;

static inline gf_fake_quant_params gf_fake_quant_levels(int bits, bool narrow_range) {
  return (gf_fake_quant_params){narrow_range, (1 << bits) - 1};
}

// Integer q stands for (q - zero_point) * scale.
typedef struct GF_NAMED_FIELDS gf_fake_quant_grid {
  float min, max;  // Nudged so that zero is on the grid.
  float scale, inverse_scale;
  float zero_point;  // A whole number, unless the range is empty.
} gf_fake_quant_grid;

// An empty range has no grid: the ops give zeros for [0, 0].
static inline gf_fake_quant_grid gf_fake_quant_nudge(gf_fake_quant_params levels, float min,
                                                     float max) {
  float lowest = (float)levels.lowest, highest = (float)levels.highest;
  float scale = (max - min) / (highest - lowest);
  float zero = lowest - min / scale;
  zero = zero < lowest ? lowest : zero > highest ? highest : roundf(zero);
  return (gf_fake_quant_grid){.min = (lowest - zero) * scale,
                              .max = (highest - zero) * scale,
                              .scale = scale,
                              .inverse_scale = (highest - lowest) / (max - min),
                              .zero_point = zero};
}

// The parameters of the QuantizeAndDequantize* ops, on [outer, channels, inner].
typedef struct GF_NAMED_FIELDS gf_round_trip_params {
  int64_t channels, inner;
  int64_t lowest, highest;
  bool range_given, half_up;  // Otherwise the range is the data's, and ties go to even.
} gf_round_trip_params;
