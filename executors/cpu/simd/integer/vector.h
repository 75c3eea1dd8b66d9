// The integer part of the vector layer. All arithmetic wraps, unless a name says otherwise.
//
// Narrowing and widening work within each 16-byte *block* of a vector, as x86's instructions do, so
// one undoes the order that the other makes.
#pragma once

#include "core/integer/program/arithmetic.h"
#include "executors/cpu/simd/integer/variant.h"

typedef int16_t gf_hvec __attribute__((vector_size(GF_LANES * 4)));
typedef uint16_t gf_uhvec __attribute__((vector_size(GF_LANES * 4)));
typedef uint8_t gf_bvec __attribute__((vector_size(GF_LANES * 4)));

enum { GF_HALF_LANES = 2 * GF_LANES, GF_BYTE_LANES = 4 * GF_LANES };

#if defined(GF_AVX512)
typedef __m512i gf_native;
#elif defined(GF_AVX2)
typedef __m256i gf_native;
#elif defined(GF_X86)
typedef __m128i gf_native;
#endif

GF_INLINE gf_hvec gf_splat_halves(int value) {
  return (gf_hvec){0} + (int16_t)value;
}

GF_INLINE gf_ivec gf_splat_words(int32_t value) {
  return (gf_ivec){0} + value;
}

GF_INLINE gf_ivec gf_load_words(const void *from) {
  return (gf_ivec)gf_load(from);
}

GF_INLINE gf_ivec gf_add_words(gf_ivec a, gf_ivec b) {
  return (gf_ivec)((gf_uvec)a + (gf_uvec)b);
}

// ---- Bytes in memory ----

#if defined(GF_AVX512)
GF_INLINE __mmask64 gf_first_bytes(size_t count) {
  return ((__mmask64)1 << count) - 1;
}
#endif

// A whole vector if `count` allows, else that many bytes and zeros.
GF_INLINE gf_bvec gf_load_bytes(const uint8_t *from, size_t count) {
  if (count >= GF_BYTE_LANES) {
    return (gf_bvec)gf_load(from);
  }
#if defined(GF_AVX512)
  return (gf_bvec)_mm512_maskz_loadu_epi8(gf_first_bytes(count), from);
#else
  if (count % 4 == 0) {
    return (gf_bvec)gf_load_part(from, count / 4);
  }
  gf_bvec part = {0};
  memcpy(&part, from, count);
  return part;
#endif
}

// Stores `count` bytes, fewer than a vector's, from byte `first` on.
GF_INLINE void gf_store_some_bytes(uint8_t *to, gf_bvec bytes, size_t first, size_t count) {
#if defined(GF_AVX512)
  _mm512_mask_storeu_epi8(to - first, gf_first_bytes(count) << first, (__m512i)bytes);
#else
  uint8_t spilled[GF_BYTE_LANES];
  gf_store(spilled, (gf_vec)bytes);
  GF_UNROLL
  for (size_t size = GF_BYTE_LANES / 2; size > 0; size /= 2) {
    if (count & size) {
      memcpy(to, spilled + first, size);
      to += size;
      first += size;
    }
  }
#endif
}

// Stores piece `index` of a vector that is cut into pieces of `size` bytes, or `count` of its
// bytes.
GF_INLINE void gf_store_piece(uint8_t *to, gf_bvec bytes, size_t size, size_t index, size_t count) {
  typedef uint8_t half __attribute__((vector_size(GF_HALF_LANES), aligned(1), may_alias));
  typedef uint8_t quarter __attribute__((vector_size(GF_LANES), aligned(1), may_alias));
  if (count < size) {
    gf_store_some_bytes(to, bytes, index * size, count);
  } else if (size == GF_LANES) {
    *(quarter *)to = ((const quarter *)&bytes)[index];
  } else if (size == GF_HALF_LANES) {
    *(half *)to = ((const half *)&bytes)[index];
  } else {
    gf_store(to, (gf_vec)bytes);
  }
}

GF_INLINE void gf_store_bytes(uint8_t *to, gf_bvec bytes, size_t count) {
  gf_store_piece(to, bytes, GF_BYTE_LANES, 0, count);
}

// One code a lane; `count` of them if that is fewer, and zeros.
GF_INLINE gf_ivec gf_load_codes(const uint8_t *from, size_t count) {
#if defined(GF_AVX512)
  return (gf_ivec)_mm512_cvtepu8_epi32(
      count >= GF_LANES ? _mm_loadu_si128((const __m128i *)from)
                        : _mm_maskz_loadu_epi8((__mmask16)gf_first_bytes(count), from));
#else
  uint8_t codes[GF_LANES] = {0};
  if (count < GF_LANES) {
    from = memcpy(codes, from, count);
  }
#if defined(GF_AVX2)
  return (gf_ivec)_mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)from));
#elif defined(GF_NEON)
  uint32_t four;
  memcpy(&four, from, sizeof four);
  return (gf_ivec)vmovl_u16(vget_low_u16(vmovl_u8((uint8x8_t)vdup_n_u32(four))));
#else
  gf_ivec words;
  for (int lane = 0; lane < GF_LANES; lane++) {
    words[lane] = from[lane];
  }
  return words;
#endif
#endif
}

// GF_HALF_LANES codes, in their order.
GF_INLINE gf_hvec gf_load_codes_as_halves(const uint8_t *from) {
#if defined(GF_AVX512)
  return (gf_hvec)_mm512_cvtepu8_epi16(_mm256_loadu_si256((const __m256i *)from));
#elif defined(GF_AVX2)
  return (gf_hvec)_mm256_cvtepu8_epi16(_mm_loadu_si128((const __m128i *)from));
#elif defined(GF_NEON)
  return (gf_hvec)vmovl_u8(vld1_u8(from));
#else
  typedef uint8_t codes __attribute__((vector_size(GF_HALF_LANES), aligned(1), may_alias));
  return __builtin_convertvector(*(const codes *)from, gf_hvec);
#endif
}

// ---- Narrowing and widening ----

// Each block gets that block of `a`, then of `b`, saturated to 16 bits.
GF_INLINE gf_hvec gf_narrow(gf_ivec a, gf_ivec b) {
#if defined(GF_X86)
  return (gf_hvec)GF_X86(packs_epi32)((gf_native)a, (gf_native)b);
#elif defined(GF_NEON)
  return vqmovn_high_s32(vqmovn_s32(a), b);
#else
  gf_hvec halves;
  for (int i = 0; i < GF_HALF_LANES; i++) {
    halves[i] = (int16_t)gf_q_saturate((i & 4 ? b : a)[i / 8 * 4 + i % 4]);
  }
  return halves;
#endif
}

// The same, saturated to codes.
GF_INLINE gf_bvec gf_narrow_to_codes(gf_hvec a, gf_hvec b) {
#if defined(GF_X86)
  return (gf_bvec)GF_X86(packus_epi16)((gf_native)a, (gf_native)b);
#elif defined(GF_NEON)
  return vqmovun_high_s16(vqmovun_s16(a), b);
#else
  gf_bvec codes;
  for (int i = 0; i < GF_BYTE_LANES; i++) {
    codes[i] = (uint8_t)gf_q_clamp((i & 8 ? b : a)[i / 16 * 8 + i % 8], 0, UINT8_MAX);
  }
  return codes;
#endif
}

// Puts the codes that four vectors were narrowed to, twice over, in the order of those vectors.
GF_INLINE gf_bvec gf_order_codes(gf_bvec codes) {
  enum { BLOCKS = GF_LANES / 4 };
  const gf_ivec lanes = gf_lane_numbers();
  return BLOCKS == 1 ? codes
                     : (gf_bvec)gf_permute((gf_vec)codes, lanes % BLOCKS * 4 + lanes / BLOCKS);
}

// The first or the second half of each block.
GF_INLINE gf_hvec gf_widen_codes(gf_bvec codes, int half) {
#if defined(GF_X86)
  return (gf_hvec)(half ? GF_X86(unpackhi_epi8)((gf_native)codes, (gf_native){0})
                        : GF_X86(unpacklo_epi8)((gf_native)codes, (gf_native){0}));
#elif defined(GF_NEON)
  return (gf_hvec)(half ? vmovl_high_u8(codes) : vmovl_u8(vget_low_u8(codes)));
#else
  gf_hvec halves;
  for (int i = 0; i < GF_HALF_LANES; i++) {
    halves[i] = codes[i / 8 * 16 + half * 8 + i % 8];
  }
  return halves;
#endif
}

// The same for the 32-bit products of `a` and `b`.
GF_INLINE gf_ivec gf_widening_multiply(gf_hvec a, gf_hvec b, int half) {
#if defined(GF_X86)
  const gf_native low = GF_X86(mullo_epi16)((gf_native)a, (gf_native)b);
  const gf_native high = GF_X86(mulhi_epi16)((gf_native)a, (gf_native)b);
  return (gf_ivec)(half ? GF_X86(unpackhi_epi16)(low, high) : GF_X86(unpacklo_epi16)(low, high));
#elif defined(GF_NEON)
  return half ? vmull_high_s16(a, b) : vmull_s16(vget_low_s16(a), vget_low_s16(b));
#else
  gf_ivec words;
  for (int i = 0; i < GF_LANES; i++) {
    const int at = i / 4 * 8 + half * 4 + i % 4;
    words[i] = a[at] * b[at];
  }
  return words;
#endif
}

// ---- The steps of core/integer/program/arithmetic.h ----

GF_INLINE gf_hvec gf_multiply_q15(gf_hvec a, gf_hvec b) {
#if defined(GF_AVX512) || defined(GF_AVX2)
  return (gf_hvec)GF_X86(mulhrs_epi16)((gf_native)a, (gf_native)b);
#elif defined(GF_NEON)
  return vqrdmulhq_s16(a, b);
#else
  return gf_narrow((gf_widening_multiply(a, b, 0) + (1 << 14)) >> 15,
                   (gf_widening_multiply(a, b, 1) + (1 << 14)) >> 15);
#endif
}

GF_INLINE gf_hvec gf_add_saturating(gf_hvec a, gf_hvec b) {
#if defined(GF_X86)
  return (gf_hvec)GF_X86(adds_epi16)((gf_native)a, (gf_native)b);
#elif defined(GF_NEON)
  return vqaddq_s16(a, b);
#else
  for (int i = 0; i < GF_HALF_LANES; i++) {
    a[i] = (int16_t)gf_q_saturate(a[i] + b[i]);
  }
  return a;
#endif
}

GF_INLINE gf_bvec gf_max_codes(gf_bvec a, gf_bvec b) {
#if defined(GF_X86)
  return (gf_bvec)GF_X86(max_epu8)((gf_native)a, (gf_native)b);
#elif defined(GF_NEON)
  return vmaxq_u8(a, b);
#else
  return b ^ ((a ^ b) & (gf_bvec)(a > b));
#endif
}

GF_INLINE gf_bvec gf_min_codes(gf_bvec a, gf_bvec b) {
#if defined(GF_X86)
  return (gf_bvec)GF_X86(min_epu8)((gf_native)a, (gf_native)b);
#elif defined(GF_NEON)
  return vminq_u8(a, b);
#else
  return b ^ ((a ^ b) & (gf_bvec)(a < b));
#endif
}

GF_INLINE gf_ivec gf_shift_left(gf_ivec words, gf_ivec bits) {
  return (gf_ivec)((gf_uvec)words << (gf_uvec)bits);
}

// gf_q_add_code, for codes that are widened.
GF_INLINE gf_hvec gf_add_codes(gf_hvec values, gf_hvec codes, gf_hvec multiplier) {
  return gf_add_saturating(values, gf_multiply_q15(codes << GF_Q_CODE_SHIFT, multiplier));
}

// gf_q_scale of two vectors of sums, by one scaling.
GF_INLINE gf_hvec gf_scale_alike(gf_ivec a, gf_ivec b, const gf_qscaling *scaling) {
  a = gf_add_words(a, gf_splat_words(scaling->bias));
  b = gf_add_words(b, gf_splat_words(scaling->bias));
  const gf_hvec shifted = scaling->shift < 0 ? gf_narrow((gf_ivec)((gf_uvec)a << -scaling->shift),
                                                         (gf_ivec)((gf_uvec)b << -scaling->shift))
                                             : gf_narrow(a >> scaling->shift, b >> scaling->shift);
  return gf_multiply_q15(shifted, gf_splat_halves(scaling->multiplier));
}

// What gf_q_round reads of an op.
typedef struct GF_NAMED_FIELDS gf_rounding {
  gf_hvec factor;
  gf_bvec low, high;
} gf_rounding;

GF_INLINE gf_rounding gf_rounding_of(const gf_qop *op) {
  return (gf_rounding){.factor = gf_splat_halves(1 << (15 - op->fraction)),
                       .low = (gf_bvec){0} + (uint8_t)op->low,
                       .high = (gf_bvec){0} + (uint8_t)op->high};
}

GF_INLINE gf_bvec gf_round_to_codes(gf_hvec a, gf_hvec b, const gf_rounding *rounding) {
  const gf_bvec codes = gf_narrow_to_codes(gf_multiply_q15(a, rounding->factor),
                                           gf_multiply_q15(b, rounding->factor));
  return gf_min_codes(gf_max_codes(codes, rounding->low), rounding->high);
}
