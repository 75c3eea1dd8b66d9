// The matrix product of 16-bit integers.
#include "executors/cpu/simd/integer/dot.h"

GF_INLINE gf_vec add_products(gf_vec pair, gf_vec weights, gf_vec sum) {
#if defined(GF_NEON)  // All the rows of a tile share the shuffle of the weights.
  const gf_hvec apart =
      __builtin_shufflevector((gf_hvec)weights, (gf_hvec)weights, 0, 2, 4, 6, 1, 3, 5, 7);
  const gf_ivec first = vmlal_laneq_s16((gf_ivec)sum, vget_low_s16(apart), (gf_hvec)pair, 0);
  return (gf_vec)vmlal_high_laneq_s16(first, apart, (gf_hvec)pair, 1);
#else
  return gf_dot(GF_PAIRS, pair, weights, sum);
#endif
}

#define MULTIPLY_ADD add_products
#include "executors/cpu/simd/integer/gemm.h"

void GF_INTEGER_MICROKERNEL(gemm_pairs)(const gf_gemm_job *job) {
  multiply_integers(job);
}
