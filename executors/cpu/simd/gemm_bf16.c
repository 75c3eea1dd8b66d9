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

// Up to two vectors of floats, to the nearest bf16 with ties to even.
GF_INLINE void narrow(const float *from, uint16_t *to, size_t count) {
#if defined(GF_AVX512)
  const size_t first = gf_least(count, GF_LANES);
  const __m512i narrowed = (__m512i)_mm512_cvtne2ps_pbh(gf_load_upto(from + first, count - first),
                                                        gf_load_upto(from, first));
  _mm512_mask_storeu_epi16(to, (__mmask32)((UINT64_C(1) << count) - 1), narrowed);
#else
  for (size_t i = 0; i < count; i++) {
    uint32_t bits;
    memcpy(&bits, &from[i], sizeof bits);
    bits = __builtin_isnan(from[i]) ? bits | 1 << 22 : bits + 0x7fff + (bits >> 16 & 1);
    to[i] = (uint16_t)(bits >> 16);
  }
#endif
}

void GF_MICROKERNEL(narrow_to_bf16)(const gf_rows_job *shared) {
  const gf_rows_job job = *shared;
  for (size_t row = 0; row < job.rows; row++) {
    const float *from = job.in + row * job.in_stride;
    uint16_t *to = (uint16_t *)job.out + row * job.out_stride;
    size_t c = 0;
    for (; c + 2 * GF_LANES <= job.columns; c += 2 * GF_LANES) {
      narrow(from + c, to + c, 2 * GF_LANES);
    }
    if (c < job.columns) {
      narrow(from + c, to + c, job.columns - c);
    }
  }
}

#endif
