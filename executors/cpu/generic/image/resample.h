// Separable resampling of images, behind every resize but the nearest-neighbour one: each output
// row, and then each output column, is a weighted sum of a few of the input's.
#pragma once

#include "core/ops/image/image_params.h"
#include "executors/cpu/generic/kernel.h"

// For each output position along one axis, `span` input positions and their weights.
typedef struct GF_NAMED_FIELDS gf_axis_weights {
  int64_t input, output, span;
  int32_t *positions;  // Each is inside the input, even where its weight is zero.
  float *weights;
} gf_axis_weights;

static inline int32_t gf_nearest_inside(int64_t position, int64_t size) {
  return (int32_t)GF_MIN(GF_MAX(position, 0), size - 1);
}

// Allocates the lists, zeroed, for the sizes that are set.
gf_status gf_axis_weights_allocate(const gf_kernel_call *call, int64_t span, gf_axis_weights *axis);

// Fills in the lists for the height (axis 0) or the width, given their sizes.
typedef gf_status gf_weigher(const gf_kernel_call *call, const void *params, int axis,
                             gf_axis_weights *weights);

// From an image of any real type to a float one.
gf_status gf_resample(const gf_kernel_call *call, gf_weigher *weigh, const void *params,
                      const gf_tensor *image, const gf_tensor *result);

gf_status gf_resize_bilinear(const gf_kernel_call *call, const gf_resize_params *params,
                             const gf_tensor *image, const gf_tensor *result);
