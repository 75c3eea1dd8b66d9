// The last step of a transposed convolution. Plain convolutions have computed each phase of the
// stride as further channels, on a grid with one pixel for each block of the output. This step
// puts the phases in their places, and applies the epilogue as it does so.
#pragma once

#include "executors/cpu/steps/step.h"

// Along one axis, output i is phase (i + cropped) % stride of grid position (i + cropped) / stride.
// The first `long_phases` have one tap more than the others, and so come from another convolution.
typedef struct GF_NAMED_FIELDS gf_phase_axis {
  int64_t outputs, grid, stride, cropped, long_phases;
} gf_phase_axis;

// A *group* is the phases that are long along the same axes. Bit i of its number is set if they are
// short along axis i.
enum { GF_PHASE_GROUPS = 1 << GF_WINDOW_AXES, GF_NO_TAPS = -1 };

static inline int64_t gf_group_phases(const gf_phase_axis *axes, int group, int axis) {
  return group >> axis & 1 ? axes[axis].stride - axes[axis].long_phases : axes[axis].long_phases;
}

typedef struct gf_interleaving {
  gf_phase_axis axes[GF_WINDOW_AXES];
  int inputs[GF_PHASE_GROUPS];  // The input with each group, as [phase][channel]; or GF_NO_TAPS.
} gf_interleaving;

// Its state starts as a gf_interleaving.
extern const gf_step_type gf_interleave_step;
