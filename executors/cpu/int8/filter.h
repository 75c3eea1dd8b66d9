// A convolution's constant weights, and their packing into the panels that kernels read.
#pragma once

#include "executors/cpu/int8/step.h"

typedef struct GF_NAMED_FIELDS gf_i8_filter {
  const uint8_t *codes;  // [channels, depth]
  int flip, zero;        // A weight is (code ^ flip) - zero.
  int64_t channels, depth;
  int largest;          // Magnitude of a weight.
  int64_t largest_sum;  // Magnitude that any input can make a sum reach.
  int32_t *totals;      // Of each channel's weights.
} gf_i8_filter;

// Fills in the rest, given the first five fields and the input's zero point.
gf_status gf_i8_filter_survey(gf_arena *arena, int input_zero, gf_i8_filter *filter);

// Words in a panel's row.
int64_t gf_i8_words(gf_i8_format format, int64_t depth);

// Each gives one panel, or for Winograd one a point, for every block of channels.
gf_status gf_i8_pack(const gf_context *context, gf_arena *arena, const gf_i8_filter *filter,
                     gf_i8_format format, const int32_t **panels);
gf_status gf_i8_pack_winograd(const gf_context *context, gf_arena *arena,
                              const gf_i8_filter *filter, const gf_i8_line *line, int64_t inputs,
                              const int32_t **panels);

// One scaling a block, from one a channel (null for none), for a kernel that multiplies codes that
// are `excess` too large.
gf_status gf_i8_pack_scalings(gf_arena *arena, const gf_i8_filter *filter,
                              const gf_qscaling *scalings, int excess, gf_i8_output *output);
