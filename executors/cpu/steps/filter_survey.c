// Weights are judged as a product of two scales, one for each input channel and one for each output
// channel, so that channels in very different units are no obstacle.
#include "executors/cpu/steps/filter_survey.h"

#include <limits.h>
#include <math.h>

// In powers of two: how far the weights of an exact filter may lie above their lowest bit, which
// trained weights stored as bf16 exceed; and how far below the usual a dead output channel lies.
enum { EXACT_SPAN = 12, DEAD_DEPTH = 14 };

// Times the largest input that the guard passes, and the transforms' gain, this is still finite.
static const float largest_sum = 1e12F;
static const float blindness = 1.0F / 256;  // Of the usual weight.

typedef float unaligned_float __attribute__((aligned(1), may_alias));

typedef struct GF_NAMED_FIELDS surveyor {
  const gf_packing *packing;
  int64_t taps, depth, columns;
  float *tap_sums;  // [tap][column]
  // For each column: one over the sum of its magnitudes, or 0 if it is dead; its share of that sum
  // in the input channel at hand; and how many input channels it is blind to.
  float *factors, *shares, *blind;
} surveyor;

static const unaligned_float *row_of(const surveyor *s, int64_t tap, int64_t channel) {
  return (const unaligned_float *)s->packing->source +
         (tap * s->depth + channel) * s->packing->row_stride;
}

// Adds `count` rows, `stride` apart. Taking three at once saves loading and storing the sums.
static void add_magnitudes(float *sums, const unaligned_float *row, int64_t count, int64_t stride,
                           int64_t columns) {
  for (; count >= 3; count -= 3, row += count ? 3 * stride : 0) {
#pragma omp simd
    for (int64_t k = 0; k < columns; k++) {
      sums[k] += fabsf(row[k]) + fabsf(row[stride + k]) + fabsf(row[2 * stride + k]);
    }
  }
  for (int64_t r = 0; r < count; r++) {
#pragma omp simd
    for (int64_t k = 0; k < columns; k++) {
      sums[k] += fabsf(row[r * stride + k]);
    }
  }
}

// For a column of finite weights that are not all zero. An ordinary one is known by its first few.
static bool is_exact(const surveyor *s, int64_t column) {
  int highest = INT_MIN;
  int lowest = INT_MAX;
  for (int64_t row = 0; row < s->taps * s->depth; row++) {
    int exponent;
    const float fraction = frexpf(fabsf(row_of(s, 0, row)[column]), &exponent);
    if (fraction != 0) {
      highest = GF_MAX(highest, exponent);
      lowest = GF_MIN(lowest, exponent - 24 + __builtin_ctz((unsigned)(fraction * 0x1p24F)));
      if (highest - lowest > EXACT_SPAN) {
        return false;
      }
    }
  }
  return true;
}

// Leaves each column's sum of magnitudes in `factors`.
static bool sum_columns(const surveyor *s) {
  for (int64_t tap = 0; tap < s->taps; tap++) {
    float *sums = s->tap_sums + tap * s->columns;
    add_magnitudes(sums, row_of(s, tap, 0), s->depth, s->packing->row_stride, s->columns);
  }
  add_magnitudes(s->factors, s->tap_sums, s->taps, s->columns, s->columns);
  for (int64_t k = 0; k < s->columns; k++) {
    const float scale = s->packing->scale ? fabsf(s->packing->scale[k]) : 1;
    if (!(s->factors[k] * scale <= largest_sum) || (s->factors[k] > 0 && is_exact(s, k))) {
      return false;
    }
  }
  return true;
}

// Training leaves some output channels with nothing but decayed noise, whose pattern is no matter.
// Gives how many others there are.
static int64_t weigh_columns(const surveyor *s) {
  int64_t exponents = 0;
  int64_t count = 0;
  for (int64_t k = 0; k < s->columns; k++) {
    if (isnormal(s->factors[k])) {
      exponents += ilogbf(s->factors[k]);
      count++;
    }
  }
  const float least = ldexpf(1, (int)(exponents / GF_MAX(count, 1)) - DEAD_DEPTH);
  int64_t alive = 0;
  for (int64_t k = 0; k < s->columns; k++) {
    s->factors[k] = isnormal(s->factors[k]) && s->factors[k] >= least ? 1 / s->factors[k] : 0;
    alive += s->factors[k] > 0;
  }
  return alive;
}

// Gives the live columns' mean share in an input channel, and notes those that are blind to it.
static float weigh_channel(const surveyor *s, int64_t channel, int64_t alive) {
  float *shares = s->shares;
  float *blind = s->blind;
  const float *factors = s->factors;
  memset(shares, 0, (size_t)s->columns * sizeof(float));
  add_magnitudes(shares, row_of(s, 0, channel), s->taps, s->depth * s->packing->row_stride,
                 s->columns);
  float total = 0;
#pragma omp simd reduction(+ : total)
  for (int64_t k = 0; k < s->columns; k++) {
    shares[k] *= factors[k];
    total += shares[k];
  }
  const float mean = total / (float)GF_MAX(alive, 1);
#pragma omp simd
  for (int64_t k = 0; k < s->columns; k++) {
    blind[k] += shares[k] < mean * blindness ? 1.0F : 0.0F;
  }
  return mean;
}

// Pruning blinds a column to a few channels here and there, which does no harm.
static bool is_even(const surveyor *s, int64_t column) {
  bool even = 3 * s->blind[column] < (float)s->depth;
  for (int64_t tap = 0; tap < s->taps; tap++) {
    even &=
        s->tap_sums[tap * s->columns + column] * s->factors[column] * (float)s->taps >= blindness;
  }
  return even;
}

static bool survey_filter(const surveyor *s, float *weights) {
  if (!sum_columns(s)) {
    return false;
  }
  const int64_t alive = weigh_columns(s);
  float strongest = 0;
  for (int64_t channel = 0; channel < s->depth; channel++) {
    weights[channel] = weigh_channel(s, channel, alive);
    strongest = GF_MAX(strongest, weights[channel]);
  }
  for (int64_t channel = 0; strongest > 0 && channel < s->depth; channel++) {
    weights[channel] = (weights[channel] / strongest) * (weights[channel] / strongest);
  }
  for (int64_t k = 0; k < s->columns; k++) {
    if (s->factors[k] > 0 && !is_even(s, k)) {
      return false;
    }
  }
  return true;
}

enum { TAPS, DEPTH, PHASES };  // A packing's variant.

static int64_t weight_floats(const gf_packing *packing) {
  return gf_round_up(packing->variant[DEPTH] * packing->variant[PHASES], GF_MAX_LANES);
}

// A packer has no scratch, so the surveyor's sums lie behind the result.
static void pack_survey(const gf_packing *packing,
                        __attribute__((unused)) const gf_microkernels *simd, void *to,
                        __attribute__((unused)) int64_t first_row,
                        __attribute__((unused)) int64_t end_row) {
  gf_filter_survey *survey = memset(to, 0, packing->bytes);
  float *sums = survey->energy_weights + weight_floats(packing);
  const surveyor s = {.packing = packing,
                      .taps = packing->variant[TAPS],
                      .depth = packing->variant[DEPTH],
                      .columns = packing->columns,
                      .factors = sums,
                      .shares = sums + packing->columns,
                      .blind = sums + 2 * packing->columns,
                      .tap_sums = sums + 3 * packing->columns};
  survey->suits_tiles = survey_filter(&s, survey->energy_weights);
  for (int64_t phase = 1; phase < packing->variant[PHASES]; phase++) {
    memcpy(survey->energy_weights + phase * s.depth, survey->energy_weights,
           (size_t)s.depth * sizeof(float));
  }
}

gf_packing gf_survey_packing(const gf_packing *panels, int64_t taps, int64_t phases) {
  gf_packing packing = *panels;
  packing.pack = pack_survey;
  packing.rows = 1;  // It cannot be shared out.
  packing.variant[TAPS] = taps;
  packing.variant[DEPTH] = panels->rows / taps;
  packing.variant[PHASES] = phases;
  packing.bytes = sizeof(gf_filter_survey) +
                  (size_t)(weight_floats(&packing) + (3 + taps) * packing.columns) * sizeof(float);
  return packing;
}
