// Winograd's transforms along one axis, for any number of points. The points come in pairs +p and
// -p, so each transform splits into an even and an odd half that the pair shares.
#include "executors/cpu/simd/variant.h"

enum { MAX_POINTS = GF_WINOGRAD_MAX_POINTS, MAX_PAIRS = GF_WINOGRAD_MAX_PAIRS };

// The sum of coefficients[j] * d[2 j] over j <= degree, where the last coefficient is 1.
GF_INLINE gf_vec alternate_sum(const gf_vec *d, const gf_vec *coefficients, int degree) {
  gf_vec sum = d[2 * degree];
  GF_UNROLL
  for (int j = 0; j < degree; j++) {
    sum = gf_fma(coefficients[j], d[2 * j], sum);
  }
  return sum;
}

typedef struct GF_NAMED_FIELDS input_factors {
  gf_vec pair[MAX_PAIRS], others[MAX_PAIRS][MAX_PAIRS], all[MAX_PAIRS];
} input_factors;

// Gives the sum of the squares that it read.
GF_INLINE gf_vec transform_input(int points, const input_factors *f, const float *const *from,
                                 size_t channel, size_t lanes, float *to, size_t to_stride) {
  const int pairs = (points - 1) / 2;
  const int has_zero = points % 2 == 0;
  gf_vec d[MAX_POINTS];
  GF_UNROLL
  for (int j = 0; j < points; j++) {
    d[j] = gf_in_register(gf_load_upto(from[j] + channel, lanes));
  }
  to += channel;
  GF_UNROLL
  for (int k = 0; k < pairs; k++) {
    gf_vec upper = alternate_sum(d + has_zero + 1, f->others[k], pairs - 1);
    gf_vec lower = alternate_sum(d + has_zero, f->others[k], pairs - 1);
    gf_store(to, gf_fma(f->pair[k], lower, upper));
    GF_ADVANCE(to, to_stride);
    gf_store(to, gf_fma(-f->pair[k], lower, upper));
    GF_ADVANCE(to, to_stride);
  }
  if (has_zero) {
    gf_store(to, alternate_sum(d, f->all, pairs));
    to += to_stride;
  }
  gf_store(to, alternate_sum(d + has_zero, f->all, pairs));
  gf_vec squares = d[0] * d[0];
  GF_UNROLL
  for (int j = 1; j < points; j++) {
    squares = gf_fma(d[j], d[j], squares);
  }
  return squares;
}

GF_INLINE void transform_inputs(int points, bool measures, const gf_winograd_job *shared) {
  const gf_winograd_job job = *shared;
  const int pairs = (points - 1) / 2;
  input_factors f;
  GF_UNROLL
  for (int k = 0; k < pairs; k++) {
    f.pair[k] = gf_splat(job.axis->pair[k]);
    f.all[k] = gf_splat(job.axis->all[k]);
    GF_UNROLL
    for (int j = 0; j < pairs - 1; j++) {
      f.others[k][j] = gf_splat(job.axis->others[k][j]);
    }
  }
  const size_t tail = job.channels % GF_LANES;
  for (size_t item = 0; item < job.items; item++) {
    const float *from[MAX_POINTS];
    GF_UNROLL
    for (int j = 0; j < points; j++) {
      size_t coordinate = (size_t)(job.first + (ptrdiff_t)item * job.step + j);
      from[j] = coordinate < (size_t)job.limit
                    ? job.from + coordinate * job.from_point_stride + item * job.from_item_stride
                    : job.zeros;
    }
    float *to = job.to + item * job.to_item_stride;
    gf_vec energy = gf_splat(0);
    size_t c = 0;
    for (; c < job.channels - tail; c += GF_LANES) {
      const gf_vec squares =
          transform_input(points, &f, from, c, GF_LANES, to, job.to_point_stride);
      energy = measures ? gf_fma(squares, gf_load(job.energy_weights + c), energy) : energy;
    }
    if (tail) {
      const gf_vec squares = transform_input(points, &f, from, c, tail, to, job.to_point_stride);
      energy = measures ? gf_fma(squares, gf_load(job.energy_weights + c), energy) : energy;
    }
    if (measures) {
      job.energies[item] = gf_sum_lanes(energy)[0];
    }
  }
}

GF_INLINE void measure_pixels(int count, const float *const *pixels, const float *weights,
                              size_t channels, float *energies) {
  gf_vec sums[4] = {{0}};
  for (size_t c = 0; c < channels; c += GF_LANES) {
    const gf_vec weight = gf_load(weights + c);
    GF_UNROLL
    for (int i = 0; i < count; i++) {
      const gf_vec value = gf_load_upto(pixels[i] + c, channels - c);
      sums[i] = gf_fma(value * value, weight, sums[i]);
    }
  }
  GF_UNROLL
  for (int i = 0; i < count; i++) {
    energies[i] = gf_sum_lanes(sums[i])[0];
  }
}

void GF_MICROKERNEL(energies)(const float *const *pixels, size_t count, const float *weights,
                              size_t channels, float *energies) {
  size_t i = 0;
  for (; i + 4 <= count; i += 4) {
    measure_pixels(4, pixels + i, weights, channels, energies + i);
  }
  for (; i < count; i++) {
    measure_pixels(1, pixels + i, weights, channels, energies + i);
  }
}

typedef struct GF_NAMED_FIELDS output_factors {
  gf_vec powers[MAX_POINTS][MAX_PAIRS];
  gf_vec low, high;
} output_factors;

typedef struct GF_NAMED_FIELDS output_item {
  const float *from, *bias, *residual;
  float *to;
  size_t from_stride, residual_stride, to_stride;
  int count;         // of the outputs that exist
  int last;          // the output that the point at infinity goes to
  unsigned skipped;  // a bit for each output
} output_item;

GF_INLINE void transform_output(int points, bool clamps, const output_factors *f, output_item item,
                                size_t channel, size_t lanes) {
  const int pairs = (points - 1) / 2;
  const float *from = item.from + channel;
  float *to = item.to + channel;
  gf_vec halves[2][MAX_PAIRS];
  GF_UNROLL
  for (int k = 0; k < pairs; k++) {
    gf_vec plus = gf_in_register(gf_load(from));
    GF_ADVANCE(from, item.from_stride);
    gf_vec minus = gf_in_register(gf_load(from));
    GF_ADVANCE(from, item.from_stride);
    halves[0][k] = plus + minus;
    halves[1][k] = plus - minus;
  }
  const gf_vec bias = item.bias ? gf_load(item.bias + channel) : gf_splat(0);
  GF_UNROLL
  for (int i = 0; i < points - 1; i++) {
    if (i >= item.count) {
      break;
    }
    gf_vec sum = i == 0 && points % 2 == 0 ? bias + gf_load(from) : bias;
    if (i == item.last) {
      sum += gf_load(points % 2 == 0 ? from + item.from_stride : from);
    }
    if (item.residual) {
      sum += gf_load_upto(item.residual + i * item.residual_stride + channel, lanes);
    }
    GF_UNROLL
    for (int k = 0; k < pairs; k++) {
      sum = i == 0 ? sum + halves[0][k] : gf_fma(f->powers[i][k], halves[i % 2][k], sum);
    }
    if (!(item.skipped >> i & 1)) {
      gf_store_upto(to, clamps ? gf_clamp(sum, f->low, f->high) : sum, lanes);
    }
    GF_ADVANCE(to, item.to_stride);
  }
}

// Filters of three taps are common enough for loops in which all but the data is constant.
GF_INLINE void transform_item(int points, bool clamps, const output_factors *f, output_item item,
                              size_t channels) {
  size_t c = 0;
  if (points > 3 && item.count == points - 2 && item.last == points - 3 && !item.residual &&
      !item.skipped) {
    for (; !clamps && !item.bias && c + GF_LANES <= channels; c += GF_LANES) {
      transform_output(points, false, f, item, c, GF_LANES);
    }
    for (; !clamps && item.bias && c + GF_LANES <= channels; c += GF_LANES) {
      transform_output(points, false, f, item, c, GF_LANES);
    }
    for (; clamps && item.bias && c + GF_LANES <= channels; c += GF_LANES) {
      transform_output(points, true, f, item, c, GF_LANES);
    }
  }
  for (; c + GF_LANES <= channels; c += GF_LANES) {
    transform_output(points, clamps, f, item, c, GF_LANES);
  }
  if (c < channels) {
    transform_output(points, clamps, f, item, c, channels - c);
  }
}

GF_INLINE void transform_outputs(int points, const gf_winograd_job *job) {
  const gf_epilogue *epilogue = &job->epilogue;
  output_factors f;
  f.low = gf_splat(epilogue->activation.low);
  f.high = gf_splat(epilogue->activation.high);
  GF_UNROLL
  for (int k = 0; k < (points - 1) / 2; k++) {
    f.powers[1][k] = gf_splat(job->axis->pair[k]);
    GF_UNROLL
    for (int i = 2; i < points - 1; i++) {
      f.powers[i][k] = f.powers[i - 1][k] * f.powers[1][k];
    }
  }
  for (size_t i = 0; i < job->items; i++) {
    const size_t at = (size_t)(job->first + (ptrdiff_t)i * job->step);
    output_item item = {.from = job->from + i * job->from_item_stride,
                        .bias = epilogue->bias,
                        .to = job->to + at * job->to_point_stride + i * job->to_item_stride,
                        .from_stride = job->from_point_stride,
                        .residual_stride = epilogue->residual_stride,
                        .to_stride = job->to_point_stride,
                        .count = (int)gf_least(job->axis->outputs, (size_t)job->limit - at),
                        .last = job->axis->outputs - 1};
    if (epilogue->residual) {
      item.residual =
          epilogue->residual + at * item.residual_stride + i * job->residual_item_stride;
    }
    for (int j = 0; job->skipped && j < item.count; j++) {
      const size_t element = (at + j) * job->skipped_point_stride + i * job->skipped_item_stride;
      item.skipped |= (unsigned)job->skipped[element] << j;
    }
    transform_item(points, epilogue->activation.op == GF_MAP_CLAMP, &f, item, job->channels);
  }
}

enum { INPUTS, MEASURED_INPUTS, OUTPUTS };

// clang-format off
#define POINT_COUNTS(X) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11) X(12)
#define DEFINE(N) \
  static void inputs_##N(const gf_winograd_job *job) { transform_inputs(N, false, job); } \
  static void measured_inputs_##N(const gf_winograd_job *job) { transform_inputs(N, true, job); } \
  static void outputs_##N(const gf_winograd_job *job) { transform_outputs(N, job); }
#define LIST(N) [N] = {inputs_##N, measured_inputs_##N, outputs_##N},
POINT_COUNTS(DEFINE)
static void (*const transforms[][3])(const gf_winograd_job *) = {POINT_COUNTS(LIST)};
// clang-format on

void GF_MICROKERNEL(winograd_input)(const gf_winograd_job *job) {
  transforms[job->axis->points][job->energies ? MEASURED_INPUTS : INPUTS](job);
}

void GF_MICROKERNEL(winograd_output)(const gf_winograd_job *job) {
  transforms[job->axis->points][OUTPUTS](job);
}
