// The matrix product of codes and signed bytes.
#include "executors/cpu/simd/integer/dot.h"

#if GF_QUAD_LIMIT > 0

#define MULTIPLY_ADD(a, b, sum) gf_dot(GF_QUADS, a, b, sum)
#include "executors/cpu/simd/integer/gemm.h"

#if defined(__ARM_FEATURE_MATMUL_INT8)

// Arm's i8mm multiplies two rows by two columns, two terms deep: twice a dot product's work.
enum { ROW_PAIRS = 3 };

// For each vector of columns, the squares of its first two and of its last two.
typedef int32x4_t squares[ROW_PAIRS][GF_WIDEST_PANEL][2];

// Adds `terms` terms, one or two.
GF_INLINE void add_squares(int vectors, int terms, squares sums, const float *const *a, size_t term,
                           const float *b) {
  uint8x16_t codes[ROW_PAIRS];
  GF_UNROLL
  for (int p = 0; p < ROW_PAIRS; p++) {
    uint64_t upper = 0;
    uint64_t lower = 0;
    memcpy(&upper, a[2 * p] + term, terms * sizeof(float));
    memcpy(&lower, a[2 * p + 1] + term, terms * sizeof(float));
    codes[p] = (uint8x16_t)(uint64x2_t){upper, lower};
  }
  GF_UNROLL
  for (int v = 0; v < vectors; v++) {
    const gf_ivec first = gf_load_words(b + v * GF_LANES);
    const gf_ivec second = terms > 1 ? gf_load_words(b + (vectors + v) * GF_LANES) : first;
    const gf_ivec weights[2] = {vzip1q_s32(first, second), vzip2q_s32(first, second)};
    GF_UNROLL
    for (int i = 0; i < 2 * ROW_PAIRS; i++) {
      int32x4_t *sum = &sums[i % ROW_PAIRS][v][i / ROW_PAIRS];
      __asm__ volatile("usmmla %0.4s, %1.16b, %2.16b"
                       : "+w"(*sum)
                       : "w"(codes[i % ROW_PAIRS]), "w"(weights[i / ROW_PAIRS])
                       : "memory");
    }
  }
}

// Past the job's last row, that one is multiplied again and not stored.
GF_INLINE void multiply_squares(int vectors, const gf_gemm_job *job, size_t row, size_t column) {
  const float *a[2 * ROW_PAIRS];
  GF_UNROLL
  for (int r = 0; r < 2 * ROW_PAIRS; r++) {
    a[r] = job->a + gf_least(row + r, job->rows - 1) * job->a_stride;
  }
  squares sums = {{{{0}}}};
  const size_t depth = job->depth;
  const float *b = job->b + column * depth;
  size_t term = 0;
  for (; term + 2 <= depth; term += 2, b += 2 * vectors * GF_LANES) {
    add_squares(vectors, 2, sums, a, term, b);
  }
  if (term < depth) {
    add_squares(vectors, 1, sums, a, term, b);
  }
  GF_UNROLL
  for (int v = 0; v < vectors; v++) {
    const size_t at = column + v * GF_LANES;
    const gf_ivec bias = job->epilogue.bias ? gf_load_words(job->epilogue.bias + at) : (gf_ivec){0};
    GF_UNROLL
    for (int r = 0; r < 2 * ROW_PAIRS; r++) {
      const int64x2_t left = (int64x2_t)sums[r / 2][v][0];
      const int64x2_t right = (int64x2_t)sums[r / 2][v][1];
      const gf_ivec sum = (gf_ivec)(r % 2 ? vzip2q_s64(left, right) : vzip1q_s64(left, right));
      if (row + r < job->rows) {
        gf_store_upto(job->c + (row + r) * job->c_stride + at, (gf_vec)gf_add_words(sum, bias),
                      job->columns - at);
      }
    }
  }
}

static void multiply_by_squares(const gf_gemm_job *job) {
  for (size_t column = 0; column < job->columns; column += job->panel_columns) {
    const size_t width = gf_whole_vectors(gf_least(job->panel_columns, job->columns - column));
    for (size_t row = 0; row < job->rows; row += 2 * ROW_PAIRS) {
      switch (width / GF_LANES) {
        case 1:
          multiply_squares(1, job, row, column);
          break;
        case 2:
          multiply_squares(2, job, row, column);
          break;
        case 3:
          multiply_squares(3, job, row, column);
          break;
        default:
          multiply_squares(4, job, row, column);
      }
    }
  }
}

#endif

void GF_INTEGER_MICROKERNEL(gemm_quads)(const gf_gemm_job *job) {
#if defined(__ARM_FEATURE_MATMUL_INT8)
  if (job->rows > ROW_PAIRS) {  // More than half of a tile is of use.
    multiply_by_squares(job);
    return;
  }
#endif
  multiply_integers(job);
}

#endif
