#include "executors/cpu/generic/conversion.h"

#include "core/tensor/convert.h"
#include "executors/cpu/generic/math/vector_libm.h"
#include "executors/cpu/threads/team.h"

enum { GRAIN = 1 << 15 };

#define DIRECT(from_name, from_type, to_name, to_type, expression) \
  case GF_##from_name *GF_DTYPE_COUNT + GF_##to_name:              \
    for (int64_t i = 0; i < count; i++) {                          \
      const from_type x = ((const from_type *)from)[i];            \
      ((to_type *)to)[i] = (to_type)(expression);                  \
    }                                                              \
    return

GF_WIDE_VECTORS static void convert(gf_dtype to_type, void *restrict to, gf_dtype from_type,
                                    const void *restrict from, int64_t count) {
  switch (from_type * GF_DTYPE_COUNT + to_type) {
    DIRECT(BOOL, uint8_t, FLOAT, float, x != 0);
    DIRECT(BOOL, uint8_t, INT32, int32_t, x != 0);
    DIRECT(UINT8, uint8_t, FLOAT, float, x);
    DIRECT(UINT8, uint8_t, INT32, int32_t, x);
    DIRECT(INT8, int8_t, INT32, int32_t, x);
    DIRECT(INT16, int16_t, INT32, int32_t, x);
    DIRECT(INT32, int32_t, INT8, int8_t, x);
    DIRECT(INT32, int32_t, INT16, int16_t, x);
    DIRECT(INT32, int32_t, INT64, int64_t, x);
    DIRECT(INT32, int32_t, FLOAT, float, x);
    DIRECT(INT64, int64_t, INT32, int32_t, x);
    DIRECT(INT64, int64_t, FLOAT, float, x);
    DIRECT(INT64, int64_t, BOOL, uint8_t, x != 0);
    DIRECT(INT32, int32_t, BOOL, uint8_t, x != 0);
    DIRECT(INT32, int32_t, UINT8, uint8_t, x);
    DIRECT(INT32, int32_t, UINT16, uint16_t, x);
    DIRECT(INT32, int32_t, DOUBLE, double, x);
    DIRECT(BOOL, uint8_t, INT64, int64_t, x != 0);
    DIRECT(UINT8, uint8_t, INT64, int64_t, x);
    DIRECT(INT8, int8_t, FLOAT, float, x);
    DIRECT(INT16, int16_t, FLOAT, float, x);
    DIRECT(UINT16, uint16_t, FLOAT, float, x);
    DIRECT(UINT16, uint16_t, INT32, int32_t, x);
    DIRECT(FLOAT, float, BOOL, uint8_t, x != 0);
    DIRECT(FLOAT, float, INT8, int8_t, (int32_t)(fabsf(x) < 0x1p31f ? x : 0));
    DIRECT(FLOAT, float, INT16, int16_t, (int32_t)(fabsf(x) < 0x1p31f ? x : 0));
    DIRECT(FLOAT, float, INT64, int64_t, fabsf(x) < 0x1p63f ? x : -0x1p63f);
    DIRECT(FLOAT, float, INT32, int32_t, fabsf(x) < 0x1p31f ? x : -0x1p31f);
    DIRECT(FLOAT, float, UINT8, uint8_t, (int32_t)(fabsf(x) < 0x1p31f ? x : 0));
    DIRECT(FLOAT, float, DOUBLE, double, x);
    DIRECT(DOUBLE, double, FLOAT, float, x);
    DIRECT(HALF, uint16_t, FLOAT, float, gf_half_to_float(x));
    DIRECT(FLOAT, float, HALF, uint16_t, gf_half_from_float(x));
    DIRECT(BFLOAT16, uint16_t, FLOAT, float, gf_bfloat16_to_float(x));
    DIRECT(FLOAT, float, BFLOAT16, uint16_t, gf_bfloat16_from_float(x));
    default:
      gf_convert(to_type, to, from_type, from, count);
  }
}

GF_WIDE_VECTORS static bool fits_int32(gf_dtype dtype, const void *values, int64_t count) {
  int64_t wide_bits = 0;
  int32_t large_floats = 0;
  for (int64_t i = 0; dtype == GF_INT64 && i < count; i++) {
    wide_bits |= ((const int64_t *)values)[i] - INT32_MIN;
  }
  for (int64_t i = 0; dtype == GF_FLOAT && i < count; i++) {
    large_floats |= !(fabsf(((const float *)values)[i]) < 0x1p31f);
  }
  return wide_bits >> 32 == 0 && !large_floats;
}

// Between floats and 64-bit integers there are no vector instructions, but most of those are small.
static void convert_by_int32(gf_dtype to_type, char *to, gf_dtype from_type, const char *from,
                             int64_t count) {
  enum { BLOCK = 1024 };
  for (int64_t at = 0, some; at < count; at += some) {
    int32_t narrow[BLOCK];
    some = GF_MIN(BLOCK, count - at);
    const void *source = from + at * gf_dtype_size(from_type);
    const bool fits = fits_int32(from_type, source, some);
    convert(GF_INT32, narrow, from_type, source, fits ? some : 0);
    convert(to_type, to + at * gf_dtype_size(to_type), fits ? GF_INT32 : from_type,
            fits ? narrow : source, some);
  }
}

void gf_convert_aligned(gf_dtype to_type, void *to, gf_dtype from_type, const void *from,
                        int64_t count) {
  if ((to_type == GF_FLOAT && from_type == GF_INT64) ||
      (to_type == GF_INT64 && from_type == GF_FLOAT)) {
    convert_by_int32(to_type, to, from_type, from, count);
  } else if (gf_dtype_in(to_type, GF_PLAIN_TYPES) && gf_dtype_in(from_type, GF_PLAIN_TYPES)) {
    convert(gf_dtype_storage(to_type), to, gf_dtype_storage(from_type), from, count);
  }
}

static void convert_range(void *argument, int64_t begin, int64_t end,
                          __attribute__((unused)) int thread) {
  const gf_tensor *from = argument, *to = from + 1;
  gf_convert_aligned(to->dtype, (char *)to->data + begin * gf_dtype_size(to->dtype), from->dtype,
                     (const char *)from->data + begin * gf_dtype_size(from->dtype), end - begin);
}

gf_status gf_convert_tensor(const gf_context *context, const gf_tensor *from, const gf_tensor *to) {
  return gf_parallel_for(context, gf_tensor_elements(from), GRAIN, convert_range,
                         (gf_tensor[]){*from, *to});
}
