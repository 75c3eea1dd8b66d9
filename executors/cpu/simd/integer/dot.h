// The dot products of terms, which are all that the extensions of an instruction set differ in.
// Each adds to a lane of `sum` the products of the values in that lane of `codes` and `weights`.
//
// x86's are written out, since a tile fills every register and compilers spill when they reorder.
#pragma once

#include "executors/cpu/simd/integer/vector.h"

#if defined(GF_VNNI)

#if defined(GF_AVX2)
#define VNNI(instruction) "%{vex%} " instruction " %2, %1, %0"
#else
#define VNNI(instruction) instruction " %2, %1, %0"
#endif

GF_INLINE gf_vec gf_dot(gf_term_type type, gf_vec codes, gf_vec weights, gf_vec sum) {
  if (type == GF_PAIRS) {
    __asm__(VNNI("vpdpwssd") : "+v"(sum) : "v"(codes), "vm"(weights));
  } else {
    __asm__(VNNI("vpdpbusd") : "+v"(sum) : "v"(codes), "vm"(weights));
  }
  return sum;
}

#elif defined(GF_AVX512) || defined(GF_AVX2)

GF_INLINE gf_vec gf_dot(gf_term_type type, gf_vec codes, gf_vec weights, gf_vec sum) {
  static const _Alignas(gf_ivec) int16_t ones[GF_HALF_LANES] = {[0 ... GF_HALF_LANES - 1] = 1};
  gf_vec products;
  if (type == GF_PAIRS) {
    __asm__("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0"
            : "+v"(sum), "=&v"(products)
            : "v"(codes), "vm"(weights));
  } else {
    __asm__("vpmaddubsw %3, %2, %1\n\tvpmaddwd %4, %1, %1\n\tvpaddd %1, %0, %0"
            : "+v"(sum), "=&v"(products)
            : "v"(codes), "vm"(weights), "m"(ones));
  }
  return sum;
}

#else

GF_INLINE gf_ivec gf_pair_products(gf_vec codes, gf_vec weights) {
#if defined(GF_X86)
  return (gf_ivec)_mm_madd_epi16((__m128i)codes, (__m128i)weights);
#elif defined(GF_NEON)
  return vpaddq_s32(gf_widening_multiply((gf_hvec)codes, (gf_hvec)weights, 0),
                    gf_widening_multiply((gf_hvec)codes, (gf_hvec)weights, 1));
#else
  const gf_ivec first =
      ((gf_ivec)((gf_uvec)codes << 16) >> 16) * ((gf_ivec)((gf_uvec)weights << 16) >> 16);
  return gf_add_words(first, ((gf_ivec)codes >> 16) * ((gf_ivec)weights >> 16));
#endif
}

GF_INLINE gf_vec gf_dot(gf_term_type type, gf_vec codes, gf_vec weights, gf_vec sum) {
  if (type == GF_PAIRS) {
    return (gf_vec)gf_add_words((gf_ivec)sum, gf_pair_products(codes, weights));
  }
#if defined(__ARM_FEATURE_MATMUL_INT8)
  return (gf_vec)vusdotq_s32((gf_ivec)sum, (uint8x16_t)codes, (int8x16_t)weights);
#elif defined(__ARM_FEATURE_DOTPROD)
  return (gf_vec)vdotq_s32((gf_ivec)sum, (int8x16_t)weights, (int8x16_t)codes);
#else
  for (int shift = 0; shift < 32; shift += 8) {
    const gf_ivec weight = (gf_ivec)((gf_uvec)weights << (24 - shift)) >> 24;
    sum = (gf_vec)gf_add_words((gf_ivec)sum, ((gf_ivec)codes >> shift & UINT8_MAX) * weight);
  }
  return sum;
#endif
}

#endif
