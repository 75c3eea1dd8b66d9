// Transcendental functions on vectors, to a few units in the last place. NaN gives NaN.
#pragma once

#include "executors/cpu/simd/vector.h"

#define GF_LOG2_E 1.44269504F

// coefficients[0] + coefficients[1] x + ...
GF_INLINE gf_vec gf_polynomial(gf_vec x, const float *coefficients, int count) {
  gf_vec sum = gf_splat(coefficients[count - 1]);
  GF_UNROLL
  for (int i = count - 2; i >= 0; i--) {
    sum = gf_fma(sum, x, gf_splat(coefficients[i]));
  }
  return sum;
}

// Splits e^x into 2^n (1 + f) and returns f. `biased` gets n + 127 in its low bits.
GF_INLINE gf_vec gf_exp_fraction(gf_vec x, gf_uvec *biased) {
  static const float series[] = {1.0F, 0.49999231F, 0.16667114F, 0.04189012F, 0.00831252F};
  const float rounder = 0x1.8p23F + 127;  // adding it leaves an integer in the mantissa
  gf_vec shifted = gf_fma(x, gf_splat(GF_LOG2_E), gf_splat(rounder));
  gf_vec n = shifted - rounder;
  gf_vec r = gf_fma(n, gf_splat(-0.693359375F), x);  // ln 2, in two parts
  r = gf_fma(n, gf_splat(2.12194440e-4F), r);
  *biased = (gf_uvec)shifted;
  return r * gf_polynomial(r, series, 5);
}

// Splits 2^x into `*power` times the result, for x in [-127, 128]. The power is 0 from -126.5 down
// and infinite from 127.5 up, which is enough inside a sigmoid or a softmax.
GF_INLINE gf_vec gf_exp2_bounded(gf_vec x, gf_vec *power) {
  static const float series[] = {1.0F,          0.693146978F,   0.24022242F,
                                 0.0555073375F, 0.00967151668F, 0.00132647388F};
  const float rounder = 0x1.8p23F + 127;
  gf_vec shifted = x + rounder;
  *power = (gf_vec)((gf_uvec)shifted << 23);
  return gf_polynomial(x - (shifted - rounder), series, 6);
}

// The same for any x.
GF_INLINE gf_vec gf_exp2_factors(gf_vec x, gf_vec *power) {
  return gf_exp2_bounded(gf_clamp(x, gf_splat(-127.0F), gf_splat(128.0F)), power);
}

// 2^x, for x <= 0.
GF_INLINE gf_vec gf_exp2_negative(gf_vec x) {
  gf_vec power;
  gf_vec rest = gf_exp2_bounded(gf_max(gf_splat(-127.0F), x), &power);
  return rest * power;
}

GF_INLINE gf_vec gf_exp_inner(gf_vec x) {
  gf_vec power;
  gf_vec rest = gf_exp2_factors(x * GF_LOG2_E, &power);
  return rest * power;
}

GF_INLINE gf_vec gf_exp(gf_vec x) {
  gf_uvec biased;
  gf_vec fraction = gf_exp_fraction(gf_clamp(x, gf_splat(-105.0F), gf_splat(89.0F)), &biased);
  gf_uvec twice_biased = (biased + 127) & 0x3ff;  // 2^n in two factors, as it may not fit one
  gf_uvec half = twice_biased >> 1;
  return (fraction + 1.0F) * (gf_vec)(half << 23) * (gf_vec)((twice_biased - half) << 23);
}

// e^x - 1, for x <= 0.
GF_INLINE gf_vec gf_expm1_negative(gf_vec x) {
  gf_uvec biased;
  gf_vec fraction = gf_exp_fraction(gf_max(gf_splat(-88.0F), x), &biased);
  gf_vec power = (gf_vec)(biased << 23);
  return gf_fma(fraction, power, power - 1.0F);
}

GF_INLINE gf_vec gf_with_sign_of(gf_vec magnitude, gf_vec sign) {
  return (gf_vec)((gf_ivec)gf_abs(magnitude) | ((gf_ivec)sign & INT32_MIN));
}

// numerator / (1 + 2^x), which every sigmoid comes down to.
GF_INLINE gf_vec gf_logistic(gf_vec numerator, gf_vec x) {
  gf_vec power;
  gf_vec rest = gf_exp2_factors(x, &power);
  return numerator / gf_fma(rest, power, gf_splat(1.0F));
}

GF_INLINE gf_vec gf_tanh(gf_vec x) {
  gf_vec e = gf_expm1_negative(gf_abs(x) * -2.0F);
  return gf_with_sign_of(e / (e + 2.0F), x);
}

// A rational function, fitted to within 2e-8 up to where erf rounds to one.
GF_INLINE gf_vec gf_erf(gf_vec x) {
  static const float above[] = {1.12837915F,    0.190408752F,    0.0527489952F,
                                0.00376570743F, 0.000284883408F, 2.0500512e-06F};
  static const float below[] = {1.0F,          0.502078103F, 0.114110029F,
                                0.0149693979F, 0.001162555F, 3.8091379e-05F};
  const gf_vec size = gf_abs(x), square = x * x, one = gf_splat(1.0F);
  const gf_vec ratio = size * gf_polynomial(square, above, 6) / gf_polynomial(square, below, 6);
  return gf_with_sign_of(gf_select(size > 3.92F, one, gf_min(one, ratio)), x);
}

// The normal distribution as the sigmoid of an odd polynomial, fitted to within 3e-8.
GF_INLINE gf_vec gf_gelu(gf_vec x) {
  static const float series[] = {-2.3022093F,     -0.104835122F,    9.40492201e-05F,
                                 0.000159579942F, -1.14398341e-05F, 3.81631317e-07F,
                                 -5.06723727e-09F};
  return gf_logistic(x, x * gf_polynomial(x * x, series, 7));
}

GF_INLINE gf_vec gf_gelu_tanh(gf_vec x) {
  const float scale = -2 * 0.79788456F * GF_LOG2_E;  // (1 + tanh(u)) / 2 is sigmoid(2u)
  return gf_logistic(x, x * gf_fma(x * x, gf_splat(scale * 0.044715F), gf_splat(scale)));
}

// log(1 + e^x) is max(x, 0) + 2 atanh(s / 2), where s = t / (1 + t / 2) and t = e^-|x|.
GF_INLINE gf_vec gf_softplus(gf_vec x) {
  static const float taylor[] = {1.0F,     1.0F / 3,  1.0F / 5, 1.0F / 7,
                                 1.0F / 9, 1.0F / 11, 1.0F / 13};
  gf_vec t = gf_exp(-gf_abs(x));
  gf_vec s = t / gf_fma(t, gf_splat(0.5F), gf_splat(1.0F));
  return gf_fma(s, gf_polynomial(s * s * 0.25F, taylor, 7), gf_max(gf_splat(0), x));
}

// tanh(log(1 + e)) is n / (n + 2), where n = e (e + 2). From x = 20 on that is one.
GF_INLINE gf_vec gf_mish(gf_vec x) {
  const gf_vec e = gf_exp_inner(gf_min(gf_splat(20.0F), x)), n = e * (e + 2.0F);
  return x * (n / (n + 2.0F));
}
