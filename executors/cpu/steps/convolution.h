// Convolution, which a dense layer is a case of.
#pragma once

#include "executors/cpu/steps/step.h"

// Constant weights: rows [tap y][tap x][input channel of the group] by output channels.
typedef struct GF_NAMED_FIELDS gf_filter {
  const void *data;  // At any alignment.
  bool lasting;      // It outlives the plan.
  int64_t row_stride, column_stride;
  int64_t groups;
  bool in_bf16_pairs;  // The input is; see bf16.h.
  bool is_rounded;     // To bf16, but multiplied as floats.
} gf_filter;

// Its state starts as a gf_filter. Its input's access is a window, unless it is pointwise.
extern const gf_step_type gf_convolution_step;

// The same, of one group, for a filter that is computed. It has no state. Its second input is the
// output of a packing step, whose own input is the filter, as a matrix like gf_filter's. The packed
// filter has as many rows, of whole vectors. The access to all three is anywhere.
extern const gf_step_type gf_fed_convolution_step, gf_filter_packing_step;

// Whether each output pixel reads just the input pixel of the same index.
static inline bool gf_step_is_pointwise(const gf_step *step) {
  return step->y.size * step->x.size == 1 && step->y.input == step->y.output &&
         step->x.input == step->x.output && step->y.stride * step->x.stride == 1 &&
         step->y.before + step->x.before == 0;
}

// The fewest cycles that Winograd's method could take for a convolution; infinite if it cannot.
double gf_winograd_cycles(const gf_step *step, const gf_preparation *preparation);

// Turns a convolution into a step that uses Winograd's minimal filtering, if some tile size takes
// fewer than `direct_cycles`.
gf_status gf_winograd_try(gf_step *step, const gf_preparation *preparation, double direct_cycles);
