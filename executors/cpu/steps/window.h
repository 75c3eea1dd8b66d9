// Windows that slide over each channel alone.
#pragma once

#include "executors/cpu/steps/step.h"

// Whether the depthwise step takes a convolution of such groups: several must fit a vector.
static inline bool gf_groups_are_narrow(const gf_microkernels *simd, int64_t groups,
                                        int64_t in_channels, int64_t out_channels) {
  const int64_t outputs = out_channels / groups;
  return (groups > 1 || out_channels == 1) && in_channels <= out_channels &&
         (int64_t)simd->lanes % (2 * outputs) == 0;
}

// Its state starts as a gf_filter with narrow groups.
extern const gf_step_type gf_depthwise_step;

// The same with one input and one output a group, and no state. Its second input is the filter, as
// a matrix of taps by channels, and each tile packs its part of that.
extern const gf_step_type gf_fed_depthwise_step;

typedef struct GF_NAMED_FIELDS gf_pool {
  gf_window_op op;
  bool pads_with_zeros;
  // Powers of two that an average applies to each term, and to the result. They round nothing, and
  // keep a sum from overflowing.
  int term_exponent, result_exponent;
} gf_pool;

// Its state is a gf_pool.
extern const gf_step_type gf_pool_step;
