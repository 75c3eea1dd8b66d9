// The thin vector layer under the integer kernels. A block of 16 channels is one vector of 16-bit
// values or two of 32-bit values. All arithmetic wraps, unless a name says otherwise.
#pragma once

#include <string.h>

#include "core/integer/program/arithmetic.h"
#include "executors/cpu/int8/kernels/kernels.h"

#ifdef __AVX2__
#include <immintrin.h>
#endif

#define GF_I8_JOIN(name, isa) gf_i8_##name##_##isa
#define GF_I8_EXPAND(name, isa) GF_I8_JOIN(name, isa)
#ifndef GF_ISA
#define GF_ISA baseline
#endif
#define GF_I8_KERNEL(name) GF_I8_EXPAND(name, GF_ISA)
#define GF_I8_INLINE static inline __attribute__((always_inline))

typedef int32_t words __attribute__((vector_size(32), aligned(1), may_alias));
typedef int16_t halves __attribute__((vector_size(32), aligned(1), may_alias));
typedef uint8_t codes __attribute__((vector_size(16), aligned(1), may_alias));
typedef uint8_t bytes __attribute__((vector_size(32), aligned(1), may_alias));
typedef int32_t loose_word __attribute__((aligned(1), may_alias));

GF_I8_INLINE halves splat(int value) {
  return (halves){0} + (int16_t)value;
}

// These two pair up the values of a block's channels, in the order of gf_i8_lane.
GF_I8_INLINE words pair_low(halves a, halves b) {
  return (words)__builtin_shufflevector(a, b, 0, 16, 1, 17, 2, 18, 3, 19, 8, 24, 9, 25, 10, 26, 11,
                                        27);
}

GF_I8_INLINE words pair_high(halves a, halves b) {
  return (words)__builtin_shufflevector(a, b, 4, 20, 5, 21, 6, 22, 7, 23, 12, 28, 13, 29, 14, 30,
                                        15, 31);
}

#ifdef __AVX2__

GF_I8_INLINE halves widen(const uint8_t *from) {
  return (halves)_mm256_cvtepu8_epi16((__m128i) * (const codes *)from);
}

// Written out, since a tile fills every register and compilers spill when they reorder these.
#if defined(__AVXVNNI__) || defined(__AVX512VNNI__)
enum { QUAD_LIMIT = 127, QUAD_SPEED_UP = 2 };
#ifdef __AVXVNNI__
#define VNNI(instruction) "%{vex%} " instruction " %2, %1, %0"
#else
#define VNNI(instruction) instruction " %2, %1, %0"
#endif

GF_I8_INLINE words dot_pairs(words sum, words a, words b) {
  __asm__(VNNI("vpdpwssd") : "+x"(sum) : "x"(a), "xm"(b));
  return sum;
}

GF_I8_INLINE words dot_quads(words sum, words unsigned_bytes, words signed_bytes) {
  __asm__(VNNI("vpdpbusd") : "+x"(sum) : "x"(unsigned_bytes), "xm"(signed_bytes));
  return sum;
}
#else
enum { QUAD_LIMIT = 64, QUAD_SPEED_UP = 1 };

GF_I8_INLINE words dot_pairs(words sum, words a, words b) {
  words product;
  __asm__("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0" : "+x"(sum), "=&x"(product) : "x"(a), "xm"(b));
  return sum;
}

GF_I8_INLINE words dot_quads(words sum, words unsigned_bytes, words signed_bytes) {
  static const words ones = {0x10001, 0x10001, 0x10001, 0x10001,
                             0x10001, 0x10001, 0x10001, 0x10001};
  words product;
  __asm__("vpmaddubsw %3, %2, %1\n\tvpmaddwd %4, %1, %1\n\tvpaddd %1, %0, %0"
          : "+x"(sum), "=&x"(product)
          : "x"(unsigned_bytes), "x"(signed_bytes), "m"(ones));
  return sum;
}
#endif

GF_I8_INLINE halves saturate(words low, words high) {
  return (halves)_mm256_packs_epi32((__m256i)low, (__m256i)high);
}

GF_I8_INLINE halves multiply_q15(halves a, halves b) {
  return (halves)_mm256_mulhrs_epi16((__m256i)a, (__m256i)b);
}

GF_I8_INLINE halves add_saturating(halves a, halves b) {
  return (halves)_mm256_adds_epi16((__m256i)a, (__m256i)b);
}

GF_I8_INLINE codes larger(codes a, codes b) {
  return (codes)_mm_max_epu8((__m128i)a, (__m128i)b);
}

GF_I8_INLINE codes clamp_to_codes(halves values, codes low, codes high) {
  __m128i packed = _mm_packus_epi16(_mm256_castsi256_si128((__m256i)values),
                                    _mm256_extracti128_si256((__m256i)values, 1));
  return (codes)_mm_min_epu8(_mm_max_epu8(packed, (__m128i)low), (__m128i)high);
}

#else

enum { QUAD_LIMIT = 0, QUAD_SPEED_UP = 0 };

GF_I8_INLINE halves widen(const uint8_t *from) {
  return __builtin_convertvector(*(const codes *)from, halves);
}

GF_I8_INLINE words dot_pairs(words sum, words a, words b) {
  return sum + (a << 16 >> 16) * (b << 16 >> 16) + (a >> 16) * (b >> 16);
}

GF_I8_INLINE words dot_quads(words sum, words unsigned_bytes, words signed_bytes) {
  for (int shift = 0; shift < 32; shift += 8) {
    sum += (unsigned_bytes >> shift & 255) * (signed_bytes << (24 - shift) >> 24);
  }
  return sum;
}

GF_I8_INLINE halves saturate(words low, words high) {
  halves result;
  for (int i = 0; i < GF_I8_LANES; i++) {
    int lane = gf_i8_lane(i);
    result[i] = (int16_t)gf_q_saturate(lane < 8 ? low[lane & 7] : high[lane & 7]);
  }
  return result;
}

GF_I8_INLINE halves multiply_q15(halves a, halves b) {
  for (int i = 0; i < GF_I8_LANES; i++) {
    a[i] = (int16_t)gf_q_multiply(a[i], b[i]);
  }
  return a;
}

GF_I8_INLINE halves add_saturating(halves a, halves b) {
  for (int i = 0; i < GF_I8_LANES; i++) {
    a[i] = (int16_t)gf_q_saturate(a[i] + b[i]);
  }
  return a;
}

GF_I8_INLINE codes larger(codes a, codes b) {
  codes takes_a = (codes)(a > b);
  return (a & takes_a) | (b & ~takes_a);
}

GF_I8_INLINE codes clamp_to_codes(halves values, codes low, codes high) {
  codes result;
  for (int i = 0; i < GF_I8_LANES; i++) {
    result[i] = (uint8_t)gf_q_clamp(values[i], low[i], high[i]);
  }
  return result;
}

#endif

// Products keep a block's sums in as few registers as hold them.
#ifdef __AVX512VNNI__
typedef int32_t sum_part __attribute__((vector_size(64), aligned(1), may_alias));
enum { SUM_PARTS = 1, PAIR_RATE = 64 };

GF_I8_INLINE sum_part dot(gf_i8_format format, sum_part sum, sum_part a, sum_part b) {
  if (format == GF_I8_PAIRS) {
    __asm__(VNNI("vpdpwssd") : "+v"(sum) : "v"(a), "v"(b));
  } else {
    __asm__(VNNI("vpdpbusd") : "+v"(sum) : "v"(a), "v"(b));
  }
  return sum;
}

GF_I8_INLINE words half_of(const sum_part *sums, int half) {
  return (words)(half ? _mm512_extracti64x4_epi64((__m512i)*sums, 1)
                      : _mm512_castsi512_si256((__m512i)*sums));
}
#else
typedef words sum_part;
enum { SUM_PARTS = 2, PAIR_RATE = QUAD_SPEED_UP > 1 ? 32 : 24 };

GF_I8_INLINE sum_part dot(gf_i8_format format, sum_part sum, sum_part a, sum_part b) {
  return format == GF_I8_PAIRS ? dot_pairs(sum, a, b) : dot_quads(sum, a, b);
}

GF_I8_INLINE words half_of(const sum_part *sums, int half) {
  return sums[half];
}
#endif

enum { TILE_ROWS = 12 / SUM_PARTS };

// An op's last steps, ready for a loop.
typedef struct GF_NAMED_FIELDS rounding {
  halves factor, residual_factor;
  codes low, high;
  bool shifts_left;
} rounding;

GF_I8_INLINE rounding rounding_of(const gf_i8_output *output) {
  const gf_qop *op = output->op;
  return (rounding){.factor = splat(1 << (15 - op->fraction)),
                    .residual_factor = splat(op->multiplier[0]),
                    .low = (codes){0} + (uint8_t)op->low,
                    .high = (codes){0} + (uint8_t)op->high,
                    .shifts_left = output->shifts_left};
}

// gf_q_scale, for sums that hold their bias.
GF_I8_INLINE halves scale(words low, words high, const gf_i8_scaling *scaling, bool shifts_left) {
  if (__builtin_expect(shifts_left, 0)) {
    low <<= ((const words *)scaling->left)[0];
    high <<= ((const words *)scaling->left)[1];
  }
  const words *right = (const words *)scaling->right;
  return multiply_q15(saturate(low >> right[0], high >> right[1]),
                      *(const halves *)scaling->multiplier);
}

GF_I8_INLINE halves add_codes(halves values, const uint8_t *from, halves factor) {
  return add_saturating(values, multiply_q15(widen(from) << GF_Q_CODE_SHIFT, factor));
}

GF_I8_INLINE codes round_to_codes(halves values, const rounding *to) {
  return clamp_to_codes(multiply_q15(values, to->factor), to->low, to->high);
}

// Stores the first `count` codes, or all.
GF_I8_INLINE void store_codes(uint8_t *to, codes values, ptrdiff_t count) {
  if (__builtin_expect(count >= GF_I8_LANES, 1)) {
    *(codes *)to = values;
    return;
  }
  uint8_t spilled[GF_I8_LANES];
  const uint8_t *from = spilled;
  *(codes *)spilled = values;
#pragma GCC unroll 4
  for (int size = GF_I8_LANES / 2; size > 0; size /= 2) {
    if (count & size) {
      memcpy(to, from, (size_t)size);
      to += size;
      from += size;
    }
  }
}

// Finishes one block of a convolution's pixel, which lies `at` elements into the output.
GF_I8_INLINE void finish_block(words low, words high, const gf_i8_output *output,
                               const rounding *to, ptrdiff_t at) {
  halves values = scale(low, high, output->scaling, to->shifts_left);
  if (output->residual) {
    values = add_codes(values, output->residual + at, to->residual_factor);
  }
  store_codes((uint8_t *)output->data + at, round_to_codes(values, to), output->channels);
}

void GF_I8_KERNEL(gather)(const gf_i8_gather_job *job);
void GF_I8_KERNEL(product)(const gf_i8_product_job *job);
void GF_I8_KERNEL(winograd_input)(const gf_i8_winograd_job *job);
void GF_I8_KERNEL(winograd_output)(const gf_i8_winograd_job *job);
void GF_I8_KERNEL(weigh_taps)(const gf_i8_taps_job *job);
void GF_I8_KERNEL(max_taps)(const gf_i8_taps_job *shared);
void GF_I8_KERNEL(binary)(const gf_i8_binary_job *job);
void GF_I8_KERNEL(quantize)(const gf_qop *op, const float *values, ptrdiff_t count,
                            uint8_t *result);
void GF_I8_KERNEL(look_up)(const uint8_t *table, const uint8_t *input, ptrdiff_t count,
                           uint8_t *output);
