// Vector helpers, and core/integer/program/arithmetic.h in HVX.
#pragma once

#include <hexagon_types.h>
#include <hvx_hexagon_protos.h>

#include "core/integer/program/arithmetic.h"
#include "executors/hexagon/dsp/kernel.h"

#define GF_HVX_INLINE static inline __attribute__((always_inline))
#define GF_HVX_ONES 0x01010101

typedef HVX_Vector gf_vector __attribute__((may_alias));
typedef long gf_unaligned_vector __attribute__((vector_size(GF_DSP_VECTOR), aligned(1), may_alias));

GF_HVX_INLINE gf_vector gf_hvx_load(const uint8_t *at) {
  return *(const gf_unaligned_vector *)at;
}

GF_HVX_INLINE void gf_hvx_store(uint8_t *at, gf_vector value) {
  *(gf_unaligned_vector *)at = value;
}

// Pixel i of the result is from vector i.
GF_HVX_INLINE gf_vector gf_hvx_join_pixels(const gf_vector from[4]) {
  gf_vector joined = from[3];
  for (int i = 2; i >= 0; i--) {
    joined = Q6_V_vmux_QVV(Q6_Q_vsetq_R((i + 1) * GF_DSP_DEPTH), from[i], joined);
  }
  return joined;
}

// 0xff in channels `first` up to `end` of every pixel.
GF_HVX_INLINE gf_vector gf_hvx_channel_mask(int32_t first, int32_t end) {
  gf_vector mask = Q6_V_vand_QR(Q6_Q_and_QQn(Q6_Q_vsetq_R(end), Q6_Q_vsetq_R(first)), -1);
  mask = Q6_V_vor_VV(mask, Q6_V_vror_VR(mask, GF_DSP_DEPTH));
  return Q6_V_vor_VV(mask, Q6_V_vror_VR(mask, 2 * GF_DSP_DEPTH));
}

// Widening and narrowing work within each 32-bit lane, so wide values come in this order.
typedef struct {
  gf_vector even, odd;  // 16 bits for each even and each odd byte
} gf_hvx_halves;

typedef struct {
  gf_vector of[4];  // 32 bits for byte 0, 1, 2 and 3 of each lane
} gf_hvx_words;

typedef struct GF_NAMED_FIELDS {
  gf_hvx_words bias, shift;
  gf_hvx_halves multiplier;
} gf_hvx_scaling;

typedef struct GF_NAMED_FIELDS {
  gf_vector low, high;
  int32_t fraction;
} gf_hvx_rounding;

GF_HVX_INLINE gf_hvx_rounding gf_hvx_rounding_of(const gf_qop *op) {
  return (gf_hvx_rounding){
      .low = Q6_Vb_vsplat_R(op->low), .high = Q6_Vb_vsplat_R(op->high), .fraction = op->fraction};
}

GF_HVX_INLINE gf_hvx_scaling gf_hvx_uniform_scaling(gf_vector bias, gf_vector shift,
                                                    gf_vector multiplier) {
  return (gf_hvx_scaling){.bias = {{bias, bias, bias, bias}},
                          .shift = {{shift, shift, shift, shift}},
                          .multiplier = {multiplier, multiplier}};
}

GF_HVX_INLINE gf_vector gf_hvx_multiply(gf_vector value, gf_vector factor) {
  return Q6_Vh_vmpy_VhVh_s1_rnd_sat(value, factor);
}

// gf_q_scale, for sums that already hold their bias.
GF_HVX_INLINE gf_hvx_halves gf_hvx_scale(gf_hvx_words sums, const gf_hvx_scaling *scaling) {
  for (int i = 0; i < 4; i++) {
    sums.of[i] = Q6_Vw_vasr_VwVw(sums.of[i], scaling->shift.of[i]);
  }
  return (gf_hvx_halves){
      gf_hvx_multiply(Q6_Vh_vsat_VwVw(sums.of[2], sums.of[0]), scaling->multiplier.even),
      gf_hvx_multiply(Q6_Vh_vsat_VwVw(sums.of[3], sums.of[1]), scaling->multiplier.odd)};
}

GF_HVX_INLINE gf_hvx_halves gf_hvx_lift(gf_vector codes) {
  HVX_VectorPair lifted = Q6_Wuh_vmpy_VubRub(codes, (int32_t)(0x01010101u << GF_Q_CODE_SHIFT));
  return (gf_hvx_halves){Q6_V_lo_W(lifted), Q6_V_hi_W(lifted)};
}

GF_HVX_INLINE gf_hvx_halves gf_hvx_add_codes(gf_hvx_halves value, gf_vector codes,
                                             gf_vector multiplier) {
  gf_hvx_halves lifted = gf_hvx_lift(codes);
  return (gf_hvx_halves){Q6_Vh_vadd_VhVh_sat(value.even, gf_hvx_multiply(lifted.even, multiplier)),
                         Q6_Vh_vadd_VhVh_sat(value.odd, gf_hvx_multiply(lifted.odd, multiplier))};
}

GF_HVX_INLINE gf_vector gf_hvx_round(gf_hvx_halves value, const gf_hvx_rounding *rounding) {
  gf_vector codes = Q6_Vub_vasr_VhVhR_rnd_sat(value.odd, value.even, rounding->fraction);
  return Q6_Vub_vmin_VubVub(Q6_Vub_vmax_VubVub(codes, rounding->low), rounding->high);
}
