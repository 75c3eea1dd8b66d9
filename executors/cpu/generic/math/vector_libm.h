// Lets loops over libm's functions use glibc's vector versions of them, which are within 4 ulp.
// glibc declares these only under -ffast-math. Elsewhere this header does nothing.
#pragma once

#include <math.h>

// Before a loop: no turn reads what another writes.
#if defined(__clang__)
#define GF_INDEPENDENT
#else
#define GF_INDEPENDENT _Pragma("GCC ivdep")
#endif

#if defined(__x86_64__) && __GLIBC__ == 2 && __GLIBC_MINOR__ >= 35 && !defined(__clang__) && \
    !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__) && !defined(GF_PLAIN_LOOPS)

// For a function with such a loop: adds a copy for AVX2, which the loader chooses where it can.
#define GF_WIDE_VECTORS __attribute__((target_clones("avx2", "default")))

// The same with fused multiply-adds, for sums of floats whose last bits may vary.
#define GF_FUSED_VECTORS __attribute__((target_clones("fma", "default")))

#define GF_VECTOR_FUNCTION(name)                            \
  __attribute__((simd("notinbranch"))) double name(double); \
  __attribute__((simd("notinbranch"))) float name##f(float);
GF_VECTOR_FUNCTION(exp)
GF_VECTOR_FUNCTION(expm1)
GF_VECTOR_FUNCTION(log)
GF_VECTOR_FUNCTION(log1p)
GF_VECTOR_FUNCTION(sin)
GF_VECTOR_FUNCTION(cos)
GF_VECTOR_FUNCTION(tan)
GF_VECTOR_FUNCTION(asin)
GF_VECTOR_FUNCTION(acos)
GF_VECTOR_FUNCTION(atan)
GF_VECTOR_FUNCTION(sinh)
GF_VECTOR_FUNCTION(cosh)
GF_VECTOR_FUNCTION(tanh)
GF_VECTOR_FUNCTION(asinh)
GF_VECTOR_FUNCTION(acosh)
GF_VECTOR_FUNCTION(atanh)
GF_VECTOR_FUNCTION(erf)
GF_VECTOR_FUNCTION(erfc)
__attribute__((simd("notinbranch"))) float atan2f(float, float);

#else
#define GF_WIDE_VECTORS
#define GF_FUSED_VECTORS
#endif
