// A filter at Winograd's points. Large layers do this as they run, so it has to be quick.
#include "executors/cpu/simd/variant.h"

enum { MOST_TAPS = GF_WINOGRAD_MAX_POINTS - 1, VECTORS = 2 };

typedef gf_vec tap_row[MOST_TAPS][VECTORS];

// Combines rows [first, end) of the taps at `from` into one.
GF_INLINE void combine_rows(int taps, int vectors, const gf_winograd_filter_job *job, int first,
                            int end, const float *from, tap_row row) {
  const float *factors = job->y->filter[job->line];
  from += (size_t)first * taps * job->tap_stride;
  gf_vec factor = gf_splat(factors[first]);
  GF_UNROLL
  for (int tap = 0; tap < taps; tap++) {
    GF_UNROLL
    for (int v = 0; v < vectors; v++) {
      row[tap][v] = factor * gf_load(from + v * GF_LANES);
    }
    GF_ADVANCE(from, job->tap_stride);
  }
  for (int y = first + 1; y < end; y++) {
    factor = gf_splat(factors[y]);
    GF_UNROLL
    for (int tap = 0; tap < taps; tap++) {
      GF_UNROLL
      for (int v = 0; v < vectors; v++) {
        row[tap][v] = gf_fma(factor, gf_load(from + v * GF_LANES), row[tap][v]);
      }
      GF_ADVANCE(from, job->tap_stride);
    }
  }
}

// The sum of every other tap from `first` on, times its factor.
GF_INLINE gf_vec alternate_taps(int taps, int first, const gf_vec *factors, tap_row row, int v) {
  gf_vec sum = factors[first] * row[first][v];
  GF_UNROLL
  for (int tap = first + 2; tap < taps; tap += 2) {
    sum = gf_fma(factors[tap], row[tap][v], sum);
  }
  return sum;
}

// The factors for -p are those for +p with the odd ones negated, or if `is_odd` the even ones.
GF_INLINE void spread_row(int taps, int vectors, bool is_odd, const gf_winograd_axis *x, int pairs,
                          tap_row row, float *to, size_t stride) {
  const float *factor = x->filter[0];
  for (int pair = 0; taps > 1 && pair < pairs; pair++, factor = x->filter[2 * pair]) {
    gf_vec factors[MOST_TAPS];
    GF_UNROLL
    for (int tap = 0; tap < taps; tap++) {
      factors[tap] = gf_splat(factor[tap]);
    }
    GF_UNROLL
    for (int v = 0; v < vectors; v++) {
      const gf_vec even = alternate_taps(taps, 0, factors, row, v);
      const gf_vec odd = alternate_taps(taps, 1, factors, row, v);
      gf_store(to + v * GF_LANES, even + odd);
      gf_store(to + stride + v * GF_LANES, is_odd ? odd - even : even - odd);
    }
    GF_ADVANCE(to, 2 * stride);
  }
  if (!is_odd) {
    GF_UNROLL
    for (int v = 0; v < vectors; v++) {
      gf_store(to + v * GF_LANES, gf_splat(*factor) * row[0][v]);
    }
    to += stride;
  }
  GF_UNROLL
  for (int v = 0; v < vectors; v++) {
    gf_store(to + v * GF_LANES, row[taps - 1][v]);
  }
}

GF_INLINE void transform_line(int taps, bool is_odd, const gf_winograd_filter_job *shared) {
  const gf_winograd_filter_job job = *shared;
  const int pairs = (job.x->points - 1) / 2;
  // The lines at infinity and at zero each read one row of taps.
  const int from_end = job.y->points - job.line;
  const int first = from_end == 1 ? job.y->taps - 1 : 0;
  const int end = from_end == 2 && job.y->points % 2 == 0 ? 1 : job.y->taps;
  tap_row row;
  size_t at = 0;
  for (; at + VECTORS * GF_LANES <= job.floats; at += VECTORS * GF_LANES) {
    combine_rows(taps, VECTORS, &job, first, end, job.from + at, row);
    spread_row(taps, VECTORS, is_odd, job.x, pairs, row, job.to + at, job.point_stride);
  }
  for (; at < job.floats; at += GF_LANES) {
    combine_rows(taps, 1, &job, first, end, job.from + at, row);
    spread_row(taps, 1, is_odd, job.x, pairs, row, job.to + at, job.point_stride);
  }
}

// clang-format off
#define TAP_COUNTS(X) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11)
#define DEFINE(N) \
  static void even_line_##N(const gf_winograd_filter_job *job) { transform_line(N, false, job); } \
  static void odd_line_##N(const gf_winograd_filter_job *job) { transform_line(N, true, job); }
#define LIST(N) [N] = {even_line_##N, odd_line_##N},
TAP_COUNTS(DEFINE)
static void (*const lines[][2])(const gf_winograd_filter_job *) = {TAP_COUNTS(LIST)};
// clang-format on

void GF_MICROKERNEL(winograd_filter)(const gf_winograd_filter_job *job) {
  lines[job->x->taps][job->x->points % 2](job);
}
