// The last step of a transposed convolution. Plain convolutions have computed each phase of the
// stride as further channels, on a grid with one pixel for each block of the output. This step
// puts the phases in their places, and applies the epilogue as it does so.
#pragma once

#include "executors/cpu/steps/step.h"

// Along one axis, output i is phase (i + cropped) % stride of grid position (i + cropped) / stride.
// The phases come in *sets*: the first of `first_set` phases, and any others of `later_sets` each.
typedef struct GF_NAMED_FIELDS gf_phase_axis {
  int64_t outputs, grid, stride, cropped;
  int64_t first_set, later_sets;
} gf_phase_axis;

// One convolution computes a *group*: the phases that are in the same set along each axis.
enum { GF_MOST_SETS = 8, GF_NO_TAPS = -1 };

typedef struct GF_NAMED_FIELDS gf_interleaving {
  // Along x the one set may have more phases than the stride. They then reach into the next blocks,
  // and are added up there.
  gf_phase_axis axes[GF_WINDOW_AXES];
  // The input that has each group, as [phase][channel]; or GF_NO_TAPS.
  int inputs[GF_MOST_SETS][2][2];
} gf_interleaving;

// Where a phase is, as far as the axes so far say. It starts as zeros.
typedef struct gf_phase_place {
  int64_t sets[GF_WINDOW_AXES];
  int64_t phase;  // Within the group.
} gf_phase_place;

static inline void gf_place_phase(const gf_phase_axis *axes, int axis, int64_t phase,
                                  gf_phase_place *place) {
  const int64_t later = phase - axes[axis].first_set;
  const int64_t size = later < 0 ? axes[axis].first_set : axes[axis].later_sets;
  place->sets[axis] = later < 0 ? 0 : 1 + later / size;
  place->phase = place->phase * size + (later < 0 ? phase : later % size);
}

static inline int gf_input_at(const gf_interleaving *interleaving, const gf_phase_place *place) {
  return interleaving->inputs[place->sets[0]][place->sets[1]][place->sets[2]];
}

// Its state starts as a gf_interleaving.
extern const gf_step_type gf_interleave_step;
