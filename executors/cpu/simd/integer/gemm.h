// The matrix product of integers, as the function `multiply_integers`. Sums travel as the bits of
// floats. Whoever includes this first defines MULTIPLY_ADD, as ../gemm_tiles.h describes.
#pragma once

#include "executors/cpu/simd/integer/dot.h"

#define broadcast_term gf_splat_bits
#define MULTIPLY_ADD_FROM(a, b, sum) MULTIPLY_ADD(a, gf_load(b), sum)
#define ADD_SUMS(a, b) (gf_vec) gf_add_words((gf_ivec)(a), (gf_ivec)(b))
#include "executors/cpu/simd/gemm_tiles.h"

// A term holds several values, so many layers are only a few terms deep. The general tile's choices
// then take a third of its time, and these tiles make none.
enum { SHALLOW_DEPTH = 24, LEAST_SHALLOW_ROWS = 24 };

// The last tile overlaps the one before it.
GF_INLINE void multiply_shallow_panel(int rows, int vectors, const gf_gemm_job *shared,
                                      size_t column) {
  const gf_gemm_job job = *shared;
  const float *panel = job.b + column * job.depth;
  const float *end = panel + job.depth * vectors * GF_LANES;
  const bool is_last = column + job.panel_columns >= job.columns && job.next_b;
  const float *next = is_last ? job.next_b : end;
  for (size_t at = 0; at < job.depth * vectors * GF_LANES; at += GF_LINE_FLOATS) {
    __builtin_prefetch(next + at, 0, 2);
  }
  for (size_t first = 0; first < job.rows; first += rows) {
    const size_t row = gf_least(first, job.rows - rows);
    const float *a[MAX_TILE_ROWS] = {job.a + row * job.a_stride};
    tile sums;
    GF_UNROLL
    for (int r = 0; r < rows; r++) {
      a[r] = r ? a[r - 1] + job.a_stride : a[0];
      GF_UNROLL
      for (int v = 0; v < vectors; v++) {
        sums[r][v] = r ? sums[0][v] : gf_load(job.epilogue.bias + column + v * GF_LANES);
      }
    }
    const float *b = panel;
    size_t term = 0;
    do {
      add_term(rows, vectors, sums, a, term++, b);
      b += vectors * GF_LANES;
    } while (b != end);
    float *c = job.c + row * job.c_stride + column;
    GF_UNROLL
    for (int r = 0; r < rows; r++) {
      GF_UNROLL
      for (int v = 0; v < vectors; v++) {
        gf_store(c + v * GF_LANES, sums[r][v]);
      }
      GF_ADVANCE(c, job.c_stride);
    }
  }
}

static void multiply_integers(const gf_gemm_job *job) {
  if (job->depth > SHALLOW_DEPTH || job->rows < LEAST_SHALLOW_ROWS || job->columns % GF_LANES ||
      !job->epilogue.bias) {
    multiply(job);
    return;
  }
  for (size_t column = 0; column < job->columns; column += job->panel_columns) {
    switch (gf_least(job->panel_columns, job->columns - column) / GF_LANES) {
      case 1:
        multiply_shallow_panel(GF_TILE_ROWS_1, 1, job, column);
        break;
      case 2:
        multiply_shallow_panel(GF_TILE_ROWS_2, 2, job, column);
        break;
#if GF_REGISTERS == 32
      case 4:
        multiply_shallow_panel(GF_TILE_ROWS_4, 4, job, column);
        break;
#endif
      default:
        multiply_shallow_panel(GF_TILE_ROWS_3, 3, job, column);
    }
  }
}
