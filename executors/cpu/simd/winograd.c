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

GF_INLINE void transform_input(int points, const input_factors *f, const float *const *from,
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
}

GF_INLINE void transform_inputs(int points, const gf_winograd_job *shared) {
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
    size_t c = 0;
    for (; c < job.channels - tail; c += GF_LANES) {
      transform_input(points, &f, from, c, GF_LANES, to, job.to_point_stride);
    }
    if (tail) {
      transform_input(points, &f, from, c, tail, to, job.to_point_stride);
    }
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
  int count;  // of the outputs that exist
  int last;   // the output that the point at infinity goes to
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
    gf_store_upto(to, clamps ? gf_clamp(sum, f->low, f->high) : sum, lanes);
    GF_ADVANCE(to, item.to_stride);
  }
}

// Filters of three taps are common enough for loops in which all but the data is constant.
GF_INLINE void transform_item(int points, bool clamps, const output_factors *f, output_item item,
                              size_t channels) {
  size_t c = 0;
  if (points > 3 && item.count == points - 2 && item.last == points - 3 && !item.residual) {
    for (; !clamps && !item.bias && c + GF_LANES <= channels; c += GF_LANES) {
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
    transform_item(points, epilogue->activation.op == GF_MAP_CLAMP, &f, item, job->channels);
  }
}

// clang-format off
#define POINT_COUNTS(X) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11) X(12)
#define DEFINE(N) \
  static void inputs_##N(const gf_winograd_job *job) { transform_inputs(N, job); } \
  static void outputs_##N(const gf_winograd_job *job) { transform_outputs(N, job); }
#define LIST(N) [N] = {inputs_##N, outputs_##N},
POINT_COUNTS(DEFINE)
static void (*const transforms[][2])(const gf_winograd_job *) = {POINT_COUNTS(LIST)};
// clang-format on

void GF_MICROKERNEL(winograd_input)(const gf_winograd_job *job) {
  transforms[job->axis->points][0](job);
}

void GF_MICROKERNEL(winograd_output)(const gf_winograd_job *job) {
  transforms[job->axis->points][1](job);
}

// ---- Filters ----

enum { FILTER_ROWS = 4 };  // at a time, to have independent sums and to write whole cache lines

typedef gf_vec filter_rows[FILTER_ROWS];

// out = the sum of factors[tap] * taps[tap * stride]
GF_INLINE void combine_taps(const float *factors, int count, filter_rows *taps, size_t stride,
                            filter_rows out) {
  filter_rows sums = {{0}};
  for (int tap = 0; tap < count; tap++) {
    GF_UNROLL
    for (int r = 0; r < FILTER_ROWS; r++) {
      sums[r] = gf_fma(gf_splat(factors[tap]), taps[tap * stride][r], sums[r]);
    }
  }
  GF_UNROLL
  for (int r = 0; r < FILTER_ROWS; r++) {
    out[r] = sums[r];
  }
}

static void pack_filter_vector(const gf_pack_job *job, const gf_winograd_axis *y,
                               const gf_winograd_axis *x, size_t point_stride, size_t row,
                               size_t column) {
  const size_t rows = gf_least(FILTER_ROWS, job->end_row - row);
  const size_t panel = column - column % job->panel_columns;
  const size_t width = gf_whole_vectors(gf_least(job->panel_columns, job->columns - panel));
  const gf_vec scale = job->scale ? gf_load(job->scale + column) : gf_splat(1);
  filter_rows taps[MAX_POINTS * MAX_POINTS];
  for (int tap = 0; tap < y->taps * x->taps; tap++) {
    GF_UNROLL
    for (size_t r = 0; r < FILTER_ROWS; r++) {
      size_t at = (tap * job->depth + row + gf_least(r, rows - 1)) * job->row_stride + column;
      taps[tap][r] =
          scale * gf_load_upto((const char *)job->from + at * sizeof(float), job->columns - column);
    }
  }
  float *to = job->to + panel * job->depth + row * width + (column - panel);
  for (int i = 0; i < y->points; i++) {
    filter_rows line[MAX_POINTS];
    for (int tap = 0; tap < x->taps; tap++) {
      combine_taps(y->filter[i], y->taps, taps + tap, x->taps, line[tap]);
    }
    for (int j = 0; j < x->points; j++, to += point_stride) {
      filter_rows point;
      combine_taps(x->filter[j], x->taps, line, 1, point);
      GF_UNROLL
      for (size_t r = 0; r < FILTER_ROWS; r++) {
        if (r < rows) {
          gf_store(to + r * width, point[r]);
        }
      }
    }
  }
}

void GF_MICROKERNEL(winograd_pack)(const gf_pack_job *job, const gf_winograd_axis *y,
                                   const gf_winograd_axis *x, size_t point_stride) {
  for (size_t panel = 0; panel < job->columns; panel += job->panel_columns) {
    const size_t end = gf_least(panel + job->panel_columns, job->columns);
    for (size_t row = job->first_row; row < job->end_row; row += FILTER_ROWS) {
      for (size_t column = panel; column < end; column += GF_LANES) {
        pack_filter_vector(job, y, x, point_stride, row, column);
      }
    }
  }
}
