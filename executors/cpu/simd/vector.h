// The thin vector type that all of simd/ is written over. The build compiles each source
// once for an instruction set, with GF_ISA naming it; only this header knows what that set offers.
//
// Microkernels are built without floating-point contraction and say gf_fma where they mean it, so
// that a value does not depend on which variant of a loop happened to compute it.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#if defined(GF_SIMULATE_WIDE)  // AVX-512's shape on any machine, for tests
#define GF_LANES 16
#define GF_REGISTERS 32
#elif defined(__AVX512F__)
#include <immintrin.h>
#define GF_AVX512 1
#define GF_LANES 16
#define GF_REGISTERS 32
#define GF_X86(name) _mm512_##name
#elif defined(__AVX2__)
#include <immintrin.h>
#define GF_AVX2 1
#define GF_LANES 8
#define GF_REGISTERS 16
#define GF_X86(name) _mm256_##name
#elif defined(__aarch64__)
#include <arm_neon.h>
#define GF_NEON 1
#define GF_LANES 4
#define GF_REGISTERS 32
#elif defined(__SSE2__)
#include <emmintrin.h>
#define GF_LANES 4
#define GF_REGISTERS 16
#define GF_X86(name) _mm_##name
#else
#define GF_LANES 4
#define GF_REGISTERS 16
#endif

#define GF_PASTE_EXPANDED(name, isa) gf_##name##_##isa
#define GF_PASTE(name, isa) GF_PASTE_EXPANDED(name, isa)
// The external name of this instruction set's copy of a microkernel.
#define GF_MICROKERNEL(name) GF_PASTE(name, GF_ISA)

// Functions whose integer arguments are constants at each call act as templates. Builds for
// tests gain nothing from that but compile time.
#if defined(GF_SIMULATE_WIDE) || defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define GF_INLINE static inline
#define GF_UNROLL
#else
#define GF_INLINE static inline __attribute__((always_inline))
#define GF_UNROLL _Pragma("GCC unroll 24")
#endif

typedef float gf_vec __attribute__((vector_size(GF_LANES * 4)));
typedef int32_t gf_ivec __attribute__((vector_size(GF_LANES * 4)));
typedef uint32_t gf_uvec __attribute__((vector_size(GF_LANES * 4)));
typedef float gf_unaligned_vec __attribute__((vector_size(GF_LANES * 4), aligned(1), may_alias));

GF_INLINE size_t gf_least(size_t a, size_t b) {
  return a < b ? a : b;
}

GF_INLINE size_t gf_whole_vectors(size_t count) {
  return (count + GF_LANES - 1) / GF_LANES * GF_LANES;
}

GF_INLINE gf_vec gf_splat(float value) {
  return value - (gf_vec){0};
}

// Any four bytes, in every lane.
GF_INLINE gf_vec gf_splat_bits(const void *from) {
  uint32_t bits;
  memcpy(&bits, from, sizeof bits);
  return (gf_vec)((gf_uvec){0} + bits);
}

GF_INLINE gf_vec gf_load(const void *from) {
  return *(const gf_unaligned_vec *)from;
}

GF_INLINE void gf_store(void *to, gf_vec value) {
  *(gf_unaligned_vec *)to = value;
}

// The first `count` lanes, 0 to GF_LANES, and zeros after them. No memory beyond is touched.
GF_INLINE gf_vec gf_load_part(const void *from, size_t count) {
#if defined(GF_AVX512)
  return _mm512_maskz_loadu_ps((__mmask16)((1U << count) - 1), from);
#elif defined(GF_AVX2)
  return _mm256_maskload_ps(from, (__m256i)((gf_ivec){0, 1, 2, 3, 4, 5, 6, 7} < (int32_t)count));
#else
  gf_vec value = {0};
  GF_UNROLL
  for (size_t lane = 0; lane < GF_LANES; lane++) {
    if (lane < count) {
      float element;
      memcpy(&element, (const char *)from + lane * sizeof element, sizeof element);
      value[lane] = element;
    }
  }
  return value;
#endif
}

// Stores the first `count` lanes, which are fewer than GF_LANES.
GF_INLINE void gf_store_part(float *to, gf_vec value, size_t count) {
#if defined(GF_AVX512)
  _mm512_mask_storeu_ps(to, (__mmask16)((1U << count) - 1), value);
#elif defined(GF_AVX2)  // AMD's masked store is microcoded, and slower than this
  __m128 half = _mm256_castps256_ps128(value);
  if (count & 4) {
    _mm_storeu_ps(to, half);
    half = _mm256_extractf128_ps(value, 1);
    to += 4;
  }
  if (count & 2) {
    _mm_storeu_si64(to, (__m128i)half);
    half = _mm_movehl_ps(half, half);
    to += 2;
  }
  if (count & 1) {
    _mm_store_ss(to, half);
  }
#else
  GF_UNROLL
  for (size_t lane = 0; lane < GF_LANES - 1; lane++) {
    if (lane < count) {
      to[lane] = value[lane];
    }
  }
#endif
}

// A whole vector if `count` allows, else a part.
GF_INLINE gf_vec gf_load_upto(const void *from, size_t count) {
  return count >= GF_LANES ? gf_load(from) : gf_load_part(from, count);
}

GF_INLINE void gf_store_upto(float *to, gf_vec value, size_t count) {
  if (count >= GF_LANES) {
    gf_store(to, value);
  } else {
    gf_store_part(to, value, count);
  }
}

// Keeps a loaded value in a register: the compiler would rather load it again for each use.
GF_INLINE gf_vec gf_in_register(gf_vec value) {
#if defined(GF_X86)
  __asm__("" : "+v"(value));
#endif
  return value;
}

// Pointers that move on by a stride take fewer registers than all its multiples.
#define GF_ADVANCE(pointer, stride) \
  do {                              \
    (pointer) += (stride);          \
    __asm__("" : "+r"(pointer));    \
  } while (0)

// a * b + c
GF_INLINE gf_vec gf_fma(gf_vec a, gf_vec b, gf_vec c) {
#if defined(GF_AVX512) || defined(GF_AVX2)
  return GF_X86(fmadd_ps)(a, b, c);
#elif defined(GF_NEON)
  return vfmaq_f32(c, a, b);
#else
  return a * b + c;
#endif
}

// The same with a factor that is read from memory each time, for when no register is free.
GF_INLINE gf_vec gf_fma_from(gf_vec a, const float *b, gf_vec c) {
#if defined(GF_AVX2)
  __asm__("vfmadd231ps %2, %1, %0" : "+v"(c) : "v"(a), "m"(*(const gf_unaligned_vec *)b));
  return c;
#else
  return gf_fma(a, gf_load(b), c);
#endif
}

// `mask` comes from a comparison.
GF_INLINE gf_vec gf_select(gf_ivec mask, gf_vec if_set, gf_vec if_clear) {
  return (gf_vec)((mask & (gf_ivec)if_set) | (~mask & (gf_ivec)if_clear));
}

// gf_max and gf_min give `b` if either is NaN.
GF_INLINE gf_vec gf_max(gf_vec a, gf_vec b) {
#if defined(GF_X86)
  return GF_X86(max_ps)(a, b);
#else
  return gf_select(a > b, a, b);
#endif
}

GF_INLINE gf_vec gf_min(gf_vec a, gf_vec b) {
#if defined(GF_X86)
  return GF_X86(min_ps)(a, b);
#else
  return gf_select(a < b, a, b);
#endif
}

// NaN stays NaN. The bounds are numbers.
GF_INLINE gf_vec gf_clamp(gf_vec value, gf_vec low, gf_vec high) {
#if defined(GF_NEON)
  return vminq_f32(high, vmaxq_f32(low, value));
#else
  return gf_min(high, gf_max(low, value));
#endif
}

GF_INLINE gf_vec gf_abs(gf_vec value) {
  return (gf_vec)((gf_ivec)value & INT32_MAX);
}

GF_INLINE gf_vec gf_sqrt(gf_vec value) {
#if defined(GF_X86)
  return GF_X86(sqrt_ps)(value);
#elif defined(GF_NEON)
  return vsqrtq_f32(value);
#else
  for (int lane = 0; lane < GF_LANES; lane++) {
    value[lane] = __builtin_sqrtf(value[lane]);
  }
  return value;
#endif
}

GF_INLINE gf_ivec gf_lane_numbers(void) {
  gf_ivec numbers = {0};
  GF_UNROLL
  for (int lane = 0; lane < GF_LANES; lane++) {
    numbers[lane] = lane;
  }
  return numbers;
}

// Lanes below `count` are set.
GF_INLINE gf_ivec gf_first_lanes(size_t count) {
  return gf_lane_numbers() < (int32_t)count;
}

// Lane i gets lane i ^ distance.
GF_INLINE gf_vec gf_swap_lanes(gf_vec value, int distance) {
  gf_vec swapped = value;
  GF_UNROLL
  for (int lane = 0; lane < GF_LANES; lane++) {
    swapped[lane] = value[lane ^ distance];
  }
  return swapped;
}

// Four floats from each of GF_LANES / 4 places that are `stride` bytes apart.
GF_INLINE gf_vec gf_load_quads(const char *from, __attribute__((unused)) size_t stride) {
#if defined(GF_AVX512)
  __m512 value = _mm512_castps128_ps512(_mm_loadu_ps((const void *)from));
  value = _mm512_insertf32x4(value, _mm_loadu_ps((const void *)(from + stride)), 1);
  value = _mm512_insertf32x4(value, _mm_loadu_ps((const void *)(from + 2 * stride)), 2);
  return _mm512_insertf32x4(value, _mm_loadu_ps((const void *)(from + 3 * stride)), 3);
#elif defined(GF_AVX2)
  return _mm256_loadu2_m128((const void *)(from + stride), (const void *)from);
#else
  gf_vec value;
  for (size_t quad = 0; quad < GF_LANES / 4; quad++) {
    memcpy((char *)&value + 16 * quad, from + quad * stride, 16);
  }
  return value;
#endif
}

// Within each four lanes, takes turns between the low halves of a and b, or the high ones.
GF_INLINE gf_vec gf_interleave_quads(gf_vec a, gf_vec b, bool high) {
#if defined(GF_X86)
  return high ? GF_X86(unpackhi_ps)(a, b) : GF_X86(unpacklo_ps)(a, b);
#else
  gf_vec mixed = a;
  GF_UNROLL
  for (int lane = 0; lane < GF_LANES; lane++) {
    mixed[lane] = (lane % 2 ? b : a)[lane / 4 * 4 + 2 * high + lane % 4 / 2];
  }
  return mixed;
#endif
}

// Lane i gets lane sources[i].
GF_INLINE gf_vec gf_permute(gf_vec value, gf_ivec sources) {
#if defined(GF_AVX512)
  return _mm512_permutexvar_ps((__m512i)sources, value);
#elif defined(GF_AVX2)
  return _mm256_permutevar8x32_ps(value, (__m256i)sources);
#else
  gf_vec permuted = value;
  GF_UNROLL
  for (int lane = 0; lane < GF_LANES; lane++) {
    permuted[lane] = value[sources[lane]];
  }
  return permuted;
#endif
}

// The sum of the lanes, in every lane.
GF_INLINE gf_vec gf_sum_lanes(gf_vec value) {
  GF_UNROLL
  for (int level = __builtin_ctz(GF_LANES) - 1; level >= 0; level--) {
    value += gf_swap_lanes(value, 1 << level);
  }
  return value;
}

GF_INLINE gf_vec gf_max_lanes(gf_vec value) {
  GF_UNROLL
  for (int level = __builtin_ctz(GF_LANES) - 1; level >= 0; level--) {
    value = gf_max(value, gf_swap_lanes(value, 1 << level));
  }
  return value;
}
