// The parameters of QuantizeV2 and Dequantize. TensorFlow 1's other eight-bit ops have those of
// their plain counterparts.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "core/base/fields.h"

typedef enum gf_quantize_mode {
  GF_QUANTIZE_MIN_COMBINED,
  GF_QUANTIZE_MIN_FIRST,
  GF_QUANTIZE_SCALED,
} gf_quantize_mode;

// The elements are [outer, channels, inner], with one range a channel.
typedef struct GF_NAMED_FIELDS gf_quantize_params {
  gf_quantize_mode mode;
  bool half_to_even, narrow_range;
  int64_t channels, inner;
} gf_quantize_params;
