// The types that each_type.h compiles a template for: as kinds, as values for a kernel's `native`,
// and as the entries of a table that is indexed by gf_dtype.
#pragma once

#include "core/tensor/dtype.h"

#define GF_FLOAT_KIND 1
#define GF_SIGNED_KIND 2
#define GF_UNSIGNED_KIND 4
#define GF_COMPLEX_KIND 8
#define GF_INTEGER_KINDS (GF_SIGNED_KIND | GF_UNSIGNED_KIND)
#define GF_INEXACT_KINDS (GF_FLOAT_KIND | GF_COMPLEX_KIND)
#define GF_REAL_KINDS (GF_FLOAT_KIND | GF_INTEGER_KINDS)
#define GF_ALL_KINDS (GF_REAL_KINDS | GF_COMPLEX_KIND)

#define GF_NATIVE_FLOATS (GF_TYPE(FLOAT) | GF_TYPE(DOUBLE))
#define GF_NATIVE_REALS \
  (GF_NATIVE_FLOATS | GF_INDEX_TYPES | GF_TYPE(UINT8) | GF_TYPE(BOOL) | GF_TYPE(UINT64))
#define GF_NATIVE_NUMBERS (GF_NATIVE_REALS | GF_COMPLEX_TYPES)

#define GF_FOR_FLOATS(name) [GF_FLOAT] = name##_float, [GF_DOUBLE] = name##_double
#define GF_FOR_REALS(name)                                                   \
  GF_FOR_FLOATS(name), [GF_INT32] = name##_int32, [GF_INT64] = name##_int64, \
                       [GF_UINT8] = name##_uint8, [GF_BOOL] = name##_uint8,  \
                       [GF_UINT64] = name##_uint64
#define GF_FOR_NUMBERS(name) \
  GF_FOR_REALS(name), [GF_COMPLEX64] = name##_complex64, [GF_COMPLEX128] = name##_complex128

// Room for one element of any type.
typedef struct gf_element {
  _Alignas(16) uint8_t bytes[16];
} gf_element;
