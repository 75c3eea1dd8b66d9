// Along each row: softmax, layer norm and sums.
#if !defined(__clang__)  // Interleave the independent chains of operations in a loop's body.
#pragma GCC optimize("schedule-insns", "fp-contract=off")
#endif

#include <math.h>

#include "executors/cpu/simd/variant.h"
#include "executors/cpu/simd/vector_math.h"

// Sums start afresh after this many columns, so that long rows lose no precision.
enum { SUM_BLOCK = 256 * GF_LANES, TOGETHER = 4 };

// The vector at `column`, with `fill` beyond the row's end.
GF_INLINE gf_vec load_or(const float *row, size_t column, size_t columns, gf_vec fill) {
  const size_t left = columns - column;
  return left >= GF_LANES ? gf_load(row + column)
                          : gf_select(gf_first_lanes(left), gf_load_part(row + column, left), fill);
}

GF_INLINE gf_vec row_peak(const float *in, size_t columns) {
  const gf_vec nothing = gf_splat(-INFINITY);
  gf_vec peaks[2] = {nothing, nothing};
  size_t c = 0;
  for (; c + 2 * GF_LANES <= columns; c += 2 * GF_LANES) {
    peaks[0] = gf_max(gf_load(in + c), peaks[0]);
    peaks[1] = gf_max(gf_load(in + c + GF_LANES), peaks[1]);
  }
  for (; c < columns; c += GF_LANES) {
    peaks[0] = gf_max(load_or(in, c, columns, nothing), peaks[0]);
  }
  return gf_max_lanes(gf_max(peaks[0], peaks[1]));
}

// Stores one row's scale * in + mask, and returns the largest of them.
GF_INLINE gf_vec add_mask(bool subtracts, const gf_softmax_job *job, size_t row) {
  const float *in = job->in + row * job->in_stride;
  const float *mask = job->mask + row * job->mask_stride;
  float *out = job->out + row * job->out_stride;
  const size_t columns = job->columns;
  const gf_vec scale = gf_splat(job->scale);
  gf_vec peak = gf_splat(-INFINITY);
  size_t c = 0;
#pragma GCC unroll 4
  for (; c + GF_LANES <= columns; c += GF_LANES) {
    const gf_vec term = gf_load(mask + c);
    const gf_vec sum = gf_fma(gf_load(in + c), scale, subtracts ? -term : term);
    gf_store(out + c, sum);
    peak = gf_max(sum, peak);
  }
  if (c < columns) {
    const gf_vec term = gf_load_part(mask + c, columns - c);
    const gf_vec sum = gf_fma(gf_load_part(in + c, columns - c), scale, subtracts ? -term : term);
    gf_store_part(out + c, sum, columns - c);
    peak = gf_max(gf_select(gf_first_lanes(columns - c), sum, peak), peak);
  }
  return gf_max_lanes(peak);
}

// Stores 2^(rate (in - peak)), and returns the sums by lane.
GF_INLINE gf_vec exponentiate(const float *in, float *out, size_t columns, gf_vec peak,
                              gf_vec rate) {
  gf_vec sum = gf_splat(0);
  size_t c = 0;
  for (; c + TOGETHER * GF_LANES <= columns; c += TOGETHER * GF_LANES) {
    gf_vec powers[TOGETHER];
    GF_UNROLL
    for (int i = 0; i < TOGETHER; i++) {
      powers[i] = gf_exp2_negative((gf_load(in + c + i * GF_LANES) - peak) * rate);
    }
    GF_UNROLL
    for (int i = 0; i < TOGETHER; i++) {
      gf_store(out + c + i * GF_LANES, powers[i]);
    }
    sum += (powers[0] + powers[1]) + (powers[2] + powers[3]);
  }
  for (; c < columns; c += GF_LANES) {
    const gf_vec power =
        gf_exp2_negative((load_or(in, c, columns, gf_splat(-INFINITY)) - peak) * rate);
    gf_store_upto(out + c, power, columns - c);
    sum += power;
  }
  return sum;
}

enum { NARROW_ROW = GF_LANES / 2 };

// Rows that would leave most of a vector empty take a lane each.
static void softmax_across(const gf_softmax_job *job) {
  enum { BLOCK = 8 * GF_LANES };
  float columns[NARROW_ROW][BLOCK] = {0};
  for (size_t first = 0; first < job->rows; first += BLOCK) {
    const size_t rows = gf_least(BLOCK, job->rows - first);
    for (size_t c = 0; c < job->columns; c++) {
      gf_copy_column(columns[c], 1, job->in + first * job->in_stride + c, job->in_stride, rows);
    }
    for (size_t r = 0; r < rows; r += GF_LANES) {
      gf_vec peak = gf_splat(-INFINITY), total = gf_splat(0);
      for (size_t c = 0; c < job->columns; c++) {
        peak = gf_max(gf_load(columns[c] + r), peak);
      }
      for (size_t c = 0; c < job->columns; c++) {
        const gf_vec power =
            gf_exp2_negative((gf_load(columns[c] + r) - peak) * (job->scale * GF_LOG2_E));
        gf_store(columns[c] + r, power);
        total += power;
      }
      for (size_t c = 0; c < job->columns; c++) {
        gf_store(columns[c] + r, gf_load(columns[c] + r) / total);
      }
    }
    for (size_t c = 0; c < job->columns; c++) {
      gf_copy_column(job->out + first * job->out_stride + c, job->out_stride, columns[c], 1, rows);
    }
  }
}

// Each pass takes several rows, so that one row's sums across lanes overlap the next row's work.
void GF_MICROKERNEL(softmax)(const gf_softmax_job *job) {
  enum { ROWS = 8 };
  const size_t columns = job->columns;
  if (columns <= NARROW_ROW && !job->mask) {
    softmax_across(job);
    return;
  }
  // Once the mask is added, the scaled rows are in `out`.
  const gf_vec rate = gf_splat(job->mask ? GF_LOG2_E : job->scale * GF_LOG2_E);
  const size_t in_stride = job->mask ? job->out_stride : job->in_stride;
  for (size_t first = 0; first < job->rows; first += ROWS) {
    const size_t rows = gf_least(ROWS, job->rows - first);
    const float *in = (job->mask ? job->out : job->in) + first * in_stride;
    float *out = job->out + first * job->out_stride;
    gf_vec figures[ROWS];
    for (size_t r = 0; r < rows; r++) {
      if (!job->mask) {
        figures[r] = row_peak(in + r * in_stride, columns);
      } else {
        figures[r] =
            job->subtracts_mask ? add_mask(true, job, first + r) : add_mask(false, job, first + r);
      }
    }
    for (size_t r = 0; r < rows; r++) {
      gf_vec total = gf_splat(0);
      for (size_t c = 0; c < columns; c += SUM_BLOCK) {
        total += exponentiate(in + r * in_stride + c, out + r * job->out_stride + c,
                              gf_least(SUM_BLOCK, columns - c), figures[r], rate);
      }
      figures[r] = 1.0F / gf_sum_lanes(total);
    }
    for (size_t r = 0; r < rows; r++, out += job->out_stride) {
      const gf_vec factor = figures[r];
      size_t c = 0;
#pragma GCC unroll 4
      for (; c + GF_LANES <= columns; c += GF_LANES) {
        gf_store(out + c, gf_load(out + c) * factor);
      }
      if (c < columns) {
        gf_store_part(out + c, gf_load_part(out + c, columns - c) * factor, columns - c);
      }
    }
  }
}

void GF_MICROKERNEL(fill_masked)(const gf_fill_job *job) {
  typedef uint8_t flags __attribute__((vector_size(GF_LANES)));
  const gf_vec fill = gf_splat(job->fill);
  const int32_t flip = job->keeps_if ? 0 : -1;
  const size_t columns = job->columns;
  for (size_t r = 0; r < job->rows; r++) {
    float *row = job->data + r * job->stride;
    const uint8_t *mask = job->mask + r * job->mask_stride;
    for (size_t c = 0; c < columns; c += GF_LANES) {
      flags set = {0};
      if (c + GF_LANES <= columns) {
        memcpy(&set, mask + c, GF_LANES);
      } else {
        memcpy(&set, mask + c, columns - c);
      }
      const gf_ivec keeps = (__builtin_convertvector(set, gf_ivec) != 0) ^ flip;
      gf_store(row + c, gf_select(keeps, gf_load(row + c), fill));
    }
  }
}

// The sum of the row's distances from `centre`, or of their squares.
GF_INLINE gf_vec moment(bool squared, const float *in, size_t columns, gf_vec centre) {
  gf_vec total = gf_splat(0);
  for (size_t block = 0; block < columns; block += SUM_BLOCK) {
    const size_t end = gf_least(block + SUM_BLOCK, columns);
    gf_vec sums[4] = {{0}};
    size_t c = block;
    for (; c + 4 * GF_LANES <= end; c += 4 * GF_LANES) {
      GF_UNROLL
      for (int i = 0; i < 4; i++) {
        gf_vec d = gf_load(in + c + i * GF_LANES) - centre;
        sums[i] = squared ? gf_fma(d, d, sums[i]) : sums[i] + d;
      }
    }
    for (; c < end; c += GF_LANES) {
      gf_vec d = load_or(in, c, columns, centre) - centre;
      sums[0] = squared ? gf_fma(d, d, sums[0]) : sums[0] + d;
    }
    total += (sums[0] + sums[1]) + (sums[2] + sums[3]);
  }
  return gf_sum_lanes(total);
}

void GF_MICROKERNEL(layer_norm)(const gf_rows_job *job) {
  for (size_t r = 0; r < job->rows; r++) {
    const float *in = job->in + r * job->in_stride;
    float *out = job->out + r * job->out_stride;
    const gf_vec mean = moment(false, in, job->columns, gf_splat(0)) / (float)job->columns;
    const gf_vec variance = moment(true, in, job->columns, mean) / (float)job->columns;
    const gf_vec factor = 1.0F / gf_sqrt(variance + job->epsilon);
    for (size_t c = 0; c < job->columns; c += GF_LANES) {
      gf_vec normal = (gf_load_upto(in + c, job->columns - c) - mean) * factor;
      gf_store_upto(out + c, gf_fma(normal, gf_load(job->scale + c), gf_load(job->shift + c)),
                    job->columns - c);
    }
  }
}

void GF_MICROKERNEL(sum)(const gf_rows_job *job) {
  const gf_rows_job own = *job;
  for (size_t r = 0; r < own.rows; r++) {
    const gf_vec total = moment(false, own.in + r * own.in_stride, own.columns, gf_splat(0));
    own.out[r * own.out_stride] = total[0] / own.divisor;
  }
}
