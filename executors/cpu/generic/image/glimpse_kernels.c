// Cuts a window out of each image, and fills with noise where that reaches outside.
#include <math.h>

#include "core/ops/image/image_params.h"
#include "executors/cpu/generic/kernel.h"
#include "executors/cpu/generic/move.h"

// The position of a glimpse's first pixel along an axis, rounded as in TensorFlow.
static int64_t glimpse_start(const gf_glimpse_params *params, float offset, int64_t side,
                             int64_t size) {
  offset *= params->normalized ? (float)side : 1;
  if (params->centered) {
    offset = (params->offsets_are_centres ? offset / 2 : offset) + (float)side / 2;
  }
  offset -= params->offsets_are_centres ? (float)size / 2 : 0;
  return fabsf(offset) < 0x1p40f ? (int64_t)offset : side;
}

// In (0, 1). TensorFlow's noise has no seed, so any will do: this is Knuth's generator.
static double next_uniform(uint64_t *state) {
  *state = *state * 6364136223846793005 + 1442695040888963407;
  return ((double)(*state >> 12) + 0.5) * 0x1p-52;
}

// Fills `count` elements, `step` apart, with noise like that of `known` elements of the image.
static gf_status fill_like(const gf_kernel_call *call, const float *image, int64_t known,
                           float *glimpse, int64_t count, int64_t step, uint64_t *state) {
  double least = known ? image[0] : 0, most = least, sum = 0, squares = 0;
  const double first = least;
  GF_POLLED_FOR(call->context, i, 0, known) {
    const double value = image[i * step];
    least = GF_MIN(least, value);
    most = GF_MAX(most, value);
    sum += value - first;
    squares += (value - first) * (value - first);
  }
  const double shift = sum / (double)known,
               deviation = sqrt(fmax(squares / (double)known - shift * shift, 0));
  const bool uniform = ((const gf_glimpse_params *)call->params)->noise == GF_UNIFORM_NOISE;
  GF_POLLED_FOR(call->context, i, 0, count) {
    const double draw = next_uniform(state);
    const double value =
        uniform ? least + draw * (most - least)
                : first + shift +
                      deviation * sqrt(-2 * log(draw)) * cos(2 * M_PI * next_uniform(state));
    glimpse[i * step] = (float)fmin(fmax(value, least), most);
  }
  return GF_OK;
}

// Uniform noise spans the whole image's range; Gaussian noise follows each channel.
static gf_status fill_noise(const gf_kernel_call *call, int64_t item, uint64_t *state) {
  const gf_noise noise = ((const gf_glimpse_params *)call->params)->noise;
  const int64_t known = gf_shape_product(&call->inputs->shape, 1, 4),
                count = gf_shape_product(&call->outputs->shape, 1, 4);
  const int64_t step = noise == GF_GAUSSIAN_NOISE ? call->inputs->shape.dims[3] : 1;
  float *glimpse = (float *)call->outputs->data + item * count;
  if (noise == GF_ZERO_NOISE || known == 0) {
    return gf_set_polled(call->context, glimpse, 0, count * sizeof *glimpse);
  }
  for (int64_t channel = 0; channel < step; channel++) {
    GF_TRY(fill_like(call, (const float *)call->inputs->data + item * known + channel, known / step,
                     glimpse + channel, count / step, step, state));
  }
  return GF_OK;
}

static gf_status extract_glimpses(const gf_kernel_call *call) {
  const int64_t *sides = call->inputs->shape.dims, *sizes = call->outputs->shape.dims;
  int64_t to[GF_MAX_RANK], from[GF_MAX_RANK];
  gf_shape_strides(&call->outputs->shape, to);
  gf_shape_strides(&call->inputs->shape, from);
  uint64_t state = 0;
  for (int64_t item = 0; item < sizes[0]; item++) {
    gf_move inside = gf_move_between(call->outputs, call->inputs);
    inside.to_offset = item * to[0];
    inside.from_offset = item * from[0];
    bool is_covered = true;
    for (int axis = 1; axis < 3; axis++) {
      const float offset = ((const float *)call->inputs[2].data)[2 * item + axis - 1];
      const int64_t start = glimpse_start(call->params, offset, sides[axis], sizes[axis]);
      const int64_t first = GF_MAX(start, 0),
                    count = GF_MIN(start + sizes[axis], sides[axis]) - first;
      inside.to_offset += (first - start) * to[axis];
      inside.from_offset += first * from[axis];
      gf_move_along(&inside, count, to[axis], from[axis]);
      is_covered &= count == sizes[axis];
    }
    gf_move_along(&inside, sizes[3], 1, 1);
    GF_TRY(is_covered ? GF_OK : fill_noise(call, item, &state));
    GF_TRY(gf_move_run(call->context, &inside));
  }
  return GF_OK;
}

static const gf_kernel rows[] = {{"ExtractGlimpse", extract_glimpses},
                                 {"ExtractGlimpseV2", extract_glimpses}};

GF_KERNEL_FAMILY(glimpse, rows);
