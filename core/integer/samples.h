// Where the output pixels of a resize come from, as GF_Q_RESIZE takes it.
#pragma once

#include "core/integer/program/program.h"
#include "core/ops/image/image_params.h"

typedef enum gf_sampling {
  GF_SAMPLE_NEAREST,
  GF_SAMPLE_BILINEAR,
  GF_SAMPLE_COARSE,  // Bilinear with seven-bit weights, as QuantizedResizeBilinear is.
} gf_sampling;

// One sample for each of `count` positions along an axis of `size` input pixels.
void gf_fill_samples(const gf_resize_params *params, gf_sampling sampling, int32_t size,
                     int32_t count, gf_qsample *samples);
