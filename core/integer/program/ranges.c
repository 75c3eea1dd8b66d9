#include "core/integer/program/ranges.h"

#define TWO_TO_31 2147483648.0f
#define TWO_TO_32 4294967296.0f
#define LARGEST_INT32_FLOAT 2147483520.0f
#define CODE_LIMIT (1 << 24)

static float smaller(float a, float b) {
  return b < a ? b : a;
}
static float larger(float a, float b) {
  return b > a ? b : a;
}
static float magnitude(gf_qrange range) {
  return larger(__builtin_fabsf(range.min), __builtin_fabsf(range.max));
}

// NaN gives `low`, so that converting the result to an integer is defined.
static float bounded(float value, float low, float high) {
  return smaller(high, larger(low, value));
}

// Halves go away from zero.
static float nearest(float value) {
  if (!(__builtin_fabsf(value) < 8388608.0f)) {
    return value;
  }
  float whole = (float)(int32_t)value;
  float rest = value - whole;
  return whole + (rest >= 0.5f ? 1.0f : rest <= -0.5f ? -1.0f : 0.0f);
}

static int64_t truncated(float value) {
  return (int64_t)bounded(value, -0x1p60f, 0x1p60f);
}

static gf_qrange symmetric(float limit) {
  return (gf_qrange){-limit, limit};
}

gf_qrange gf_qrange_apply(gf_qrange_rule rule, gf_qrange a, gf_qrange b) {
  switch (rule) {
    case GF_Q_RANGE_WIDENED: {
      float min = smaller(0.0f, a.min);
      float least = larger(1.0f, magnitude(a)) * 0.01f;
      return (gf_qrange){min, larger(0.0f, larger(a.max, min + least))};
    }
    case GF_Q_RANGE_TO_ZERO:
      return (gf_qrange){smaller(0.0f, a.min), a.max};
    case GF_Q_RANGE_PRODUCT:
      return symmetric((a.max - a.min) / 255.0f * ((b.max - b.min) / 255.0f) * TWO_TO_31);
    case GF_Q_RANGE_BIAS_ADD:
      return symmetric(larger(magnitude(a), magnitude(b)) * (float)(1 << 17));
    case GF_Q_RANGE_ADD:
      return symmetric(larger(magnitude(a), magnitude(b)) * (float)(1 << 14));
    default:
      return (gf_qrange){smaller(0.0f, smaller(a.min, b.min)), larger(a.max, b.max)};
  }
}

// TensorFlow finds offsets in double precision. In a symmetric range zero lies halfway between two
// codes, so the last bit decides, and a wrong offset shifts every product. The DSP has no doubles:
// this is a positive one, mantissa * 2^exponent, with just the operations needed.
typedef struct GF_NAMED_FIELDS {
  uint64_t mantissa;  // 53 bits
  int exponent;
} wide_float;

// Rounds to nearest, ties to even. `inexact` says that bits below `mantissa` were dropped.
static wide_float wide_rounded(uint64_t mantissa, int exponent, bool inexact) {
  int lead = __builtin_clzll(mantissa);
  mantissa = (mantissa << lead) | inexact;
  uint64_t kept = mantissa >> 11;
  uint64_t rest = mantissa & 0x7ff;
  kept += rest > 0x400 || (rest == 0x400 && (kept & 1));
  int carry = (int)(kept >> 53);
  return (wide_float){.mantissa = kept >> carry, .exponent = exponent - lead + 11 + carry};
}

// The magnitude of a normal float times `factor`.
static wide_float wide_product(float value, wide_float factor) {
  uint32_t bits;
  __builtin_memcpy(&bits, &value, sizeof bits);
  uint64_t mantissa = (bits & 0x7fffff) | 0x800000;
  int exponent = (int)((bits >> 23) & 0xff) - 150;
  uint64_t high = (factor.mantissa >> 24) * mantissa;
  uint64_t low = (factor.mantissa & 0xffffff) * mantissa;
  return wide_rounded((high << 8) + (low >> 16), exponent + factor.exponent + 16, low & 0xffff);
}

// 256 / divisor.
static wide_float wide_steps_over(wide_float divisor) {
  uint64_t quotient = 0;
  uint64_t remainder = (uint64_t)1 << 52;
  for (int bit = 0; bit < 60; bit++) {
    bool fits = remainder >= divisor.mantissa;
    quotient = quotient << 1 | fits;
    remainder = (remainder - (fits ? divisor.mantissa : 0)) << 1;
  }
  return wide_rounded(quotient, 8 - 52 - 59 - divisor.exponent, remainder != 0);
}

static int32_t nearest_product(float value, wide_float factor) {
  if (value == 0.0f) {
    return 0;
  }
  wide_float product = wide_product(value, factor);
  int shift = -product.exponent;
  int32_t whole = shift > 54   ? 0
                  : shift < 30 ? CODE_LIMIT / 2
                               : (int32_t)(((product.mantissa >> (shift - 1)) + 1) >> 1);
  return value < 0.0f ? -whole : whole;
}

int32_t gf_qrange_code(gf_qrange range, float value) {
  if (!(range.max > range.min)) {
    return 0;
  }
  wide_float adjustment =
      wide_steps_over((wide_float){.mantissa = (uint64_t)255 << 45, .exponent = -45});
  wide_float scale = wide_steps_over(wide_product(range.max - range.min, adjustment));
  return nearest_product(value, scale) - nearest_product(range.min, scale);
}

void gf_qrange_quantize(gf_qrange range, const float *values, size_t count, gf_qtype type,
                        void *codes) {
  bool wide = type == GF_Q_I32;
  float width = range.max - range.min;
  float scale = width == 0.0f ? 0.0f : (wide ? TWO_TO_32 : 255.0f) / width;
  float origin = nearest(range.min * scale) + (wide ? TWO_TO_31 : 0.0f);
  for (size_t i = 0; i < count; i++) {
    float code = nearest(values[i] * scale) - origin;
    if (wide) {
      ((int32_t *)codes)[i] = (int32_t)bounded(code, -TWO_TO_31, LARGEST_INT32_FLOAT);
    } else {
      ((uint8_t *)codes)[i] = (uint8_t)(int32_t)bounded(code, 0.0f, 255.0f);
    }
  }
}

void gf_qrange_dequantize(gf_qrange range, const void *codes, size_t count, gf_qtype type,
                          float *values) {
  bool wide = type == GF_Q_I32;
  float step = (range.max - range.min) / (wide ? TWO_TO_32 : 255.0f);
  float origin = step == 0.0f ? range.min : nearest(range.min / step) * step;
  if (wide) {
    // 2^32 codes span 2^32 - 1 steps, which puts code 0 half a step above the middle.
    origin = (origin + TWO_TO_31 * step) + 0.5f * step;
  }
  for (size_t i = 0; i < count; i++) {
    int32_t code = wide ? ((const int32_t *)codes)[i] : ((const uint8_t *)codes)[i];
    values[i] = origin + (float)code * step;
  }
}

void gf_qrange_requantize(gf_qrange from, gf_qrange to, const int32_t *sums, size_t count,
                          uint8_t *codes) {
  const float one = 65536.0f;
  float width = to.max - to.min;
  uint64_t scale = 0;
  int64_t offset = 1 << 15;
  if (width != 0.0f) {
    scale = (uint64_t)truncated((from.max - from.min) / width * (255.0f * one));
    offset += truncated((from.min + from.max) * 0.5f * (255.0f / width) * one) -
              truncated(nearest(to.min / width * (255.0f * one)));
  }
  for (size_t i = 0; i < count; i++) {
    int64_t code = (((int64_t)((uint64_t)(int64_t)sums[i] * scale) >> 32) + offset) >> 16;
    codes[i] = (uint8_t)(code < 0 ? 0 : code > 255 ? 255 : code);
  }
}

void gf_qrange_terms(gf_qrange range, gf_qrange sum, int32_t terms[256]) {
  const uint8_t codes[2] = {0, 1};
  float values[2];
  int32_t first[2];
  gf_qrange_dequantize(range, codes, 2, GF_Q_U8, values);
  gf_qrange_quantize(sum, values, 2, GF_Q_I32, first);
  for (uint32_t code = 0; code < 256; code++) {
    terms[code] = (int32_t)((uint32_t)first[0] + code * ((uint32_t)first[1] - (uint32_t)first[0]));
  }
}
