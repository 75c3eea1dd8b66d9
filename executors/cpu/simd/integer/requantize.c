// Rounds sums to codes. Four vectors of sums make one of codes, so a strip of columns that is
// narrower than that takes several rows at once.
#include "executors/cpu/simd/integer/vector.h"

enum { QUARTERS = 4 };

// `columns` of them, in `vectors` vectors of which only the last may be partial.
GF_INLINE void requantize_strip(int vectors, const gf_requantize_job *shared, size_t column,
                                size_t columns) {
  const gf_requantize_job job = *shared;
  const int rows = QUARTERS / vectors;
  const gf_rounding rounding = gf_rounding_of(job.op);
  const gf_hvec residual_multiplier = gf_splat_halves(job.op->multiplier[0]);
  gf_ivec right[QUARTERS];
  gf_ivec multipliers[QUARTERS];
  size_t at[QUARTERS];
  size_t lanes[QUARTERS];
  GF_UNROLL
  for (int q = 0; q < QUARTERS; q++) {
    at[q] = column + (size_t)(q % vectors) * GF_LANES;
    lanes[q] = q % vectors == vectors - 1 ? column + columns - at[q] : GF_LANES;
    right[q] = gf_load_words(job.scalings.right + at[q]);
    multipliers[q] = gf_load_words(job.scalings.multiplier + at[q]);
  }
  const gf_hvec multiplier[2] = {gf_narrow(multipliers[0], multipliers[1]),
                                 gf_narrow(multipliers[2], multipliers[3])};
  for (size_t first = 0; first < job.rows; first += rows) {
    size_t row[QUARTERS];  // Past the end, the last row is done again.
    gf_ivec sums[QUARTERS];
    GF_UNROLL
    for (int q = 0; q < QUARTERS; q++) {
      row[q] = q < vectors ? first : gf_least(first + q / vectors, job.rows - 1);
      sums[q] = (gf_ivec)gf_load_upto(job.sums + row[q] * job.sums_stride + at[q], lanes[q]);
    }
    if (job.scalings.bias) {
      GF_UNROLL
      for (int q = 0; q < QUARTERS; q++) {
        sums[q] =
            gf_add_words(sums[q] >> job.excess_bits, gf_load_words(job.scalings.bias + at[q]));
      }
    }
    if (job.scalings.left) {
      GF_UNROLL
      for (int q = 0; q < QUARTERS; q++) {
        sums[q] = gf_shift_left(sums[q], gf_load_words(job.scalings.left + at[q]));
      }
    }
    gf_hvec values[2];
    GF_UNROLL
    for (int q = 0; q < QUARTERS; q += 2) {
      values[q / 2] = gf_multiply_q15(gf_narrow(sums[q] >> right[q], sums[q + 1] >> right[q + 1]),
                                      multiplier[q / 2]);
    }
    if (job.residual) {
      GF_UNROLL
      for (int q = 0; q < QUARTERS; q += 2) {
        const gf_hvec codes =
            gf_narrow(gf_load_codes(job.residual + row[q] * job.residual_stride + at[q], lanes[q]),
                      gf_load_codes(job.residual + row[q + 1] * job.residual_stride + at[q + 1],
                                    lanes[q + 1]));
        values[q / 2] = gf_add_codes(values[q / 2], codes, residual_multiplier);
      }
    }
    const gf_bvec codes = gf_order_codes(gf_round_to_codes(values[0], values[1], &rounding));
    GF_UNROLL
    for (int r = 0; r < rows; r++) {
      gf_store_piece(job.out + row[r * vectors] * job.out_stride + column, codes,
                     (size_t)vectors * GF_LANES, r, columns);
    }
  }
}

void GF_INTEGER_MICROKERNEL(requantize)(const gf_requantize_job *job) {
  size_t column = 0;
  for (; column + GF_BYTE_LANES <= job->columns; column += GF_BYTE_LANES) {
    requantize_strip(4, job, column, GF_BYTE_LANES);
  }
  if (column + GF_HALF_LANES <= job->columns) {
    requantize_strip(2, job, column, GF_HALF_LANES);
    column += GF_HALF_LANES;
  }
  if (column + GF_LANES <= job->columns) {
    requantize_strip(1, job, column, GF_LANES);
    column += GF_LANES;
  }
  if (column < job->columns) {
    requantize_strip(1, job, column, job->columns - column);
  }
}
