#include "core/integer/lowering/weights.h"

#include <math.h>

enum {
  BLOCK = 16,  // Channels gathered in one pass over a [depth, channels] matrix: a cache line.
  RUN = 16,    // Rows are padded with zeros to whole runs, so that their loops vectorise.
  MOST_LEVELS = 255,
  SEVEN_BITS = 63,
};

// Of a channel's largest magnitude: far above float rounding, and a fortieth of the finest step.
#define TOLERANCE 1e-4f

typedef struct GF_NAMED_FIELDS channel_grid {
  int32_t levels;  // Steps up to the largest magnitude.
  int32_t least, most;
  double step;
} channel_grid;

// Exact for magnitudes below 2^22; unlike nearbyintf it vectorises on every target.
static float nearest(float value) {
  return value + 0x1.8p23f - 0x1.8p23f;
}

static bool is_off(float steps, float tolerance) {
  return !(fabsf(steps - nearest(steps)) <= tolerance);
}

// Floats order as their bits do, and integer maxima vectorise. NaN comes out largest.
static float largest_magnitude(const float *values, int64_t runs) {
  int32_t most = 0;
  for (int64_t i = 0; i < runs * RUN; i++) {
    int32_t bits;
    memcpy(&bits, &values[i], sizeof bits);
    bits &= INT32_MAX;
    most = bits > most ? bits : most;
  }
  float largest;
  memcpy(&largest, &most, sizeof largest);
  return largest;
}

// Rounds the values to a grid, and says whether they were on it.
static bool round_row(const float *restrict values, int64_t runs, float inverse, channel_grid *grid,
                      uint8_t *restrict codes) {
  float tolerance = TOLERANCE * (float)grid->levels;
  int32_t off = 0;
  int16_t least = 0;
  int16_t most = 0;
  for (int64_t i = 0; i < runs * RUN; i++) {
    float steps = values[i] * inverse;
    int16_t code = (int16_t)(int32_t)nearest(steps);
    off |= is_off(steps, tolerance);
    least = code < least ? code : least;
    most = code > most ? code : most;
    codes[i] = (uint8_t)code;
  }
  grid->least = least;
  grid->most = most;
  return !off;
}

// The coarsest grid that holds the values. Wrong ones mostly fail at once, on the value that
// ruled out the last.
static bool find_grid(const float *values, int64_t runs, channel_grid *grid, uint8_t *codes) {
  float largest = largest_magnitude(values, runs);
  if (!isfinite(largest)) {
    return false;
  }
  largest = fmaxf(largest, 0x1p-100f);
  int64_t witness = 0;
  for (int32_t levels = 1; levels <= MOST_LEVELS; levels++) {
    float inverse = (float)levels / largest;
    float tolerance = TOLERANCE * (float)levels;
    if (is_off(values[witness] * inverse, tolerance) || is_off(values[1] * inverse, tolerance) ||
        is_off(values[2] * inverse, tolerance)) {
      continue;
    }
    *grid = (channel_grid){.levels = levels, .step = (double)largest / levels};
    if (round_row(values, runs, inverse, grid, codes)) {
      return true;
    }
    for (witness = 0; !is_off(values[witness] * inverse, tolerance); witness++) {
    }
  }
  return false;
}

static void gather(const uint8_t *matrix, const gf_integer_weights *weights, bool channels_first,
                   int64_t first, int64_t stride, float *block) {
  int64_t count = GF_MIN(BLOCK, weights->channels - first);
  int64_t depth = weights->depth;
  for (int64_t c = 0; channels_first && c < count; c++) {
    memcpy(block + c * stride, matrix + (first + c) * depth * sizeof(float), depth * sizeof(float));
  }
  for (int64_t i = 0; !channels_first && i < depth; i++) {
    const uint8_t *row = matrix + (i * weights->channels + first) * sizeof(float);
    __builtin_prefetch(i + 8 < depth ? row + 8 * weights->channels * sizeof(float) : row);
    for (int64_t c = 0; c < count; c++) {
      memcpy(&block[c * stride + i], row + c * sizeof(float), sizeof(float));
    }
  }
}

// Applies the zero point. Without one, channels of few levels are spread out, which makes their
// bias finer; only to seven bits, where AVX2 can multiply them without saturating.
static void finish(gf_integer_weights *weights, const channel_grid *grids) {
  for (int64_t c = 0; c < weights->channels; c++) {
    int32_t spread = weights->zero ? 1 : GF_MAX(SEVEN_BITS / grids[c].levels, 1);
    weights->steps[c] = grids[c].step / spread;
    uint8_t *codes = (uint8_t *)weights->codes + c * weights->depth;
    for (int64_t i = 0; (weights->zero || spread > 1) && i < weights->depth; i++) {
      codes[i] = (uint8_t)(codes[i] * spread + weights->zero);
    }
  }
}

gf_status gf_integer_weights_find(const gf_context *context, gf_arena *arena,
                                  const gf_constant *values, int64_t channels, bool channels_first,
                                  gf_integer_weights *weights) {
  GF_SCRATCH(scratch, context);
  int64_t depth = gf_shape_elements(&values->shape) / channels;
  *weights = (gf_integer_weights){.channels = channels, .depth = depth};
  gf_tensor dense = {.data = (void *)values->data};
  if (!gf_constant_is_dense(values)) {
    GF_TRY(gf_constant_in_arena(&scratch, values, &dense));
  }
  // An odd number of runs keeps the rows of a block out of each other's cache sets.
  int64_t runs = gf_ceil_div(depth, RUN);
  int64_t stride = (runs | 1) * RUN;
  float *block;
  GF_NEW(block, &scratch, GF_MIN(BLOCK, channels) * stride);
  uint8_t *codes = gf_arena_alloc(arena, (size_t)(channels * depth + RUN));
  channel_grid *grids;
  GF_TRY_ALLOC(codes);
  GF_NEW(grids, &scratch, channels);
  int32_t least = 0;
  int32_t most = 0;
  for (int64_t c = 0; c < channels; c++) {
    if (c % BLOCK == 0) {
      GF_TRY(gf_context_poll(context));
      gather(dense.data, weights, channels_first, c, stride, block);
    }
    if (!find_grid(block + c % BLOCK * stride, runs, &grids[c], codes + c * depth)) {
      return GF_OK;
    }
    least = GF_MIN(least, grids[c].least);
    most = GF_MAX(most, grids[c].most);
  }
  if (most - least <= MOST_LEVELS) {
    GF_NEW(weights->steps, arena, channels);
    weights->codes = (int8_t *)codes;
    weights->zero = most > INT8_MAX ? INT8_MAX - most : least < INT8_MIN ? INT8_MIN - least : 0;
    finish(weights, grids);
  }
  return GF_OK;
}

void gf_integer_weights_coarsen(gf_integer_weights *weights, int64_t channel, double ratio) {
  int8_t *codes = weights->codes + channel * weights->depth;
  for (int64_t i = 0; i < weights->depth; i++) {
    codes[i] = (int8_t)(lround((codes[i] - weights->zero) / ratio) + weights->zero);
  }
}
