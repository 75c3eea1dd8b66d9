// The matrix product of bf16 numbers, summed as floats. Each four bytes of A and B hold two terms.
#include "executors/cpu/simd/variant.h"

#if defined(GF_HAS_BF16_PRODUCT)

GF_INLINE gf_vec add_pair_products(gf_vec a, gf_vec b, gf_vec sum) {
#if defined(GF_AVX512)
  return _mm512_dpbf16_ps(sum, (__m512bh)a, (__m512bh)b);
#else
  sum += (gf_vec)((gf_uvec)a & 0xffff0000) * (gf_vec)((gf_uvec)b & 0xffff0000);
  return sum + (gf_vec)((gf_uvec)a << 16) * (gf_vec)((gf_uvec)b << 16);
#endif
}

#define broadcast_term gf_splat_bits
#define MULTIPLY_ADD add_pair_products
#define MULTIPLY_ADD_FROM(a, b, sum) add_pair_products(a, gf_load(b), sum)
#include "executors/cpu/simd/gemm_tiles.h"

void GF_MICROKERNEL(gemm_bf16)(const gf_gemm_job *job) {
  multiply(job);
}

#endif
