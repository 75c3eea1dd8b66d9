// Products whose B is read where it lies, since packing it would cost more than the sums: those of
// one row, and tiny ones.
#include "executors/cpu/simd/variant.h"

enum { TOGETHER = 4 };

// Rows of B stream past the sums, a few at a time.
GF_INLINE void add_rows(const gf_thin_job *job, size_t first, int count) {
  gf_vec factors[TOGETHER];
  GF_UNROLL
  for (int i = 0; i < count; i++) {
    factors[i] = gf_splat(job->a[first + i]);
  }
  const size_t stride = job->row_stride, columns = job->columns;
  const float *rows = job->b + first * stride;
  float *sums = job->scratch;
  for (size_t c = 0; c < columns; c += GF_LANES) {
    gf_vec sum = gf_load(sums + c);
    GF_UNROLL
    for (int i = 0; i < count; i++) {
      sum = gf_fma(factors[i], gf_load_upto(rows + i * stride + c, columns - c), sum);
    }
    gf_store(sums + c, sum);
  }
}

GF_INLINE void dot_columns(const gf_thin_job *job, size_t first, int count) {
  gf_vec sums[TOGETHER] = {0};
  const size_t stride = job->column_stride, depth = job->depth;
  const float *columns = job->b + first * stride;
  for (size_t k = 0; k < depth; k += GF_LANES) {
    const gf_vec factors = gf_load_upto(job->a + k, depth - k);
    GF_UNROLL
    for (int i = 0; i < count; i++) {
      sums[i] = gf_fma(factors, gf_load_upto(columns + i * stride + k, depth - k), sums[i]);
    }
  }
  GF_UNROLL
  for (int i = 0; i < count; i++) {
    job->scratch[first + i] = gf_sum_lanes(sums[i])[0];
  }
}

static void apply_epilogue(const gf_thin_job *job) {
  const gf_epilogue *epilogue = &job->epilogue;
  const gf_map_function *activation = &epilogue->activation;
  for (size_t c = 0; c < job->columns; c += GF_LANES) {
    gf_vec sum = gf_load(job->scratch + c);
    sum = job->scale ? sum * gf_load(job->scale + c) : sum;
    sum = epilogue->bias ? sum + gf_load(epilogue->bias + c) : sum;
    sum = epilogue->residual ? sum + gf_load_upto(epilogue->residual + c, job->columns - c) : sum;
    if (activation->op == GF_MAP_CLAMP) {
      sum = gf_clamp(sum, gf_splat(activation->low), gf_splat(activation->high));
    }
    gf_store_upto(job->c + c, sum, job->columns - c);
  }
  gf_activate_stored(activation, job->c, job->columns, 1, job->columns);
}

void GF_MICROKERNEL(thin_product)(const gf_thin_job *job) {
  memset(job->scratch, 0, gf_whole_vectors(job->columns) * sizeof *job->scratch);
  const bool by_rows = job->row_stride != 1 || (job->depth == 1 && job->column_stride == 1);
  const size_t count = by_rows ? job->depth : job->columns;
  size_t i = 0;
  for (; i + TOGETHER <= count; i += TOGETHER) {
    by_rows ? add_rows(job, i, TOGETHER) : dot_columns(job, i, TOGETHER);
  }
  for (; i < count; i++) {
    by_rows ? add_rows(job, i, 1) : dot_columns(job, i, 1);
  }
  apply_epilogue(job);
}

GF_INLINE void multiply_small_rows(const gf_small_job *job, size_t first, int count) {
  gf_vec sums[TOGETHER] = {0};
  const float *a = job->a + first * job->a_stride;
  for (size_t k = 0; k < job->depth; k++) {
    const gf_vec terms = gf_load_part(job->b + k * job->b_stride, job->columns);
    GF_UNROLL
    for (int i = 0; i < count; i++) {
      sums[i] = gf_fma(gf_splat(a[i * job->a_stride + k]), terms, sums[i]);
    }
  }
  GF_UNROLL
  for (int i = 0; i < count; i++) {
    gf_store_upto(job->c + (first + i) * job->c_stride, sums[i], job->columns);
  }
}

void GF_MICROKERNEL(small_product)(const gf_small_job *job) {
  const gf_small_job own = *job;
  size_t row = 0;
  for (; row + TOGETHER <= own.rows; row += TOGETHER) {
    multiply_small_rows(&own, row, TOGETHER);
  }
  for (; row < own.rows; row++) {
    multiply_small_rows(&own, row, 1);
  }
}
