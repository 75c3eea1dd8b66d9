#include "core/integer/samples.h"

#include <math.h>

#include "core/integer/program/arithmetic.h"

void gf_fill_samples(const gf_resize_params *params, gf_sampling sampling, int32_t size,
                     int32_t count, gf_qsample *samples) {
  float scale = gf_resize_scale(params, size, count);
  float half = params->half_pixel_centers ? 0.5f : 0.0f;
  for (int32_t i = 0; i < count; i++) {
    float source = ((float)i + half) * scale;
    if (sampling == GF_SAMPLE_NEAREST) {
      source = params->align_corners ? roundf(source) : floorf(source);
    } else {
      source -= half;
    }
    float rest = source - floorf(source);
    int32_t weight =
        sampling == GF_SAMPLE_COARSE ? (int32_t)(rest * 128) * 256 : (int32_t)lroundf(rest * 32768);
    samples[i] = (gf_qsample){.first = gf_q_clamp((int32_t)floorf(source), 0, size - 1),
                              .second = gf_q_clamp((int32_t)ceilf(source), 0, size - 1),
                              .weight = gf_q_clamp(weight, 0, GF_Q_MAX_MULTIPLIER)};
  }
}
