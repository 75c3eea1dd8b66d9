// The matrix product of codes and signed bytes. Sums travel as the bits of floats.
#include "executors/cpu/simd/integer/dot.h"

#if GF_QUAD_LIMIT > 0

#define broadcast_term gf_splat_bits
#define MULTIPLY_ADD(a, b, sum) gf_dot(GF_QUADS, a, b, sum)
#define MULTIPLY_ADD_FROM(a, b, sum) gf_dot(GF_QUADS, a, gf_load(b), sum)
#define ADD_SUMS(a, b) (gf_vec) gf_add_words((gf_ivec)(a), (gf_ivec)(b))
#include "executors/cpu/simd/gemm_tiles.h"

void GF_INTEGER_MICROKERNEL(gemm_quads)(const gf_gemm_job *job) {
  multiply(job);
}

#endif
