// The fixed-point arithmetic that every back end reproduces bit for bit. After one 32-bit shift it
// all happens in 16-bit lanes, and each step is one instruction on every target:
//
//   step             HVX                   AVX2                 NEON
//   shift            vasr                  vpsravd (vpsllvd)    sshl
//   gf_q_saturate    vsat                  vpackssdw, vpaddsw   sqxtn, sqadd
//   gf_q_multiply    vmpy:<<1:rnd:sat      vpmulhrsw            sqrdmulh
//   gf_q_round       vasr:rnd:sat          vpmulhrsw, vpackus   sqrshrun
//
// With six fraction bits a result is within 0.04 of a step of the real value before it is rounded.
#pragma once

#include "core/integer/program/program.h"

#define GF_Q_MAX_FRACTION 6
#define GF_Q_MIN_SHIFT (-15)
#define GF_Q_MAX_SHIFT 31
#define GF_Q_MAX_MULTIPLIER 32767
#define GF_Q_CODE_SHIFT 7  // lifts a code to the top of a signed 16-bit lane

static inline int32_t gf_q_clamp(int32_t value, int32_t low, int32_t high) {
  return value < low ? low : value > high ? high : value;
}

static inline int32_t gf_q_saturate(int32_t value) {
  return gf_q_clamp(value, INT16_MIN, INT16_MAX);
}

// A 16-bit value times a Q15 factor, rounded half up.
static inline int32_t gf_q_multiply(int32_t value, int32_t factor) {
  return (value * factor + (1 << 14)) >> 15;
}

// A sum in output steps, with the op's fraction bits. Sums and left shifts wrap.
static inline int32_t gf_q_scale(uint32_t sum, const gf_qscaling *scaling) {
  uint32_t biased = sum + (uint32_t)scaling->bias;
  int32_t shifted =
      scaling->shift < 0 ? (int32_t)(biased << -scaling->shift) : (int32_t)biased >> scaling->shift;
  return gf_q_multiply(gf_q_saturate(shifted), scaling->multiplier);
}

// Adds a code of another grid to a fixed-point value.
static inline int32_t gf_q_add_code(int32_t value, uint8_t code, int32_t multiplier) {
  return gf_q_saturate(value + gf_q_multiply(code << GF_Q_CODE_SHIFT, multiplier));
}

static inline uint8_t gf_q_round(int32_t value, const gf_qop *op) {
  return (uint8_t)gf_q_clamp((value + (1 << (op->fraction - 1))) >> op->fraction, op->low,
                             op->high);
}

static inline uint8_t gf_q_add(uint8_t a, uint8_t b, const gf_qop *op) {
  int32_t sum = gf_q_add_code(gf_q_add_code(0, a, op->multiplier[0]), b, op->multiplier[1]);
  return gf_q_round(gf_q_saturate(sum + op->offset), op);
}

// Between two values that carry GF_Q_CODE_SHIFT fraction bits.
static inline int32_t gf_q_interpolate(int32_t first, int32_t second, int32_t weight) {
  return first + gf_q_multiply(second - first, weight);
}

// The same in whole codes and seven bits of the weight, as TensorFlow's eight-bit resize has it.
static inline int32_t gf_q_interpolate_coarsely(int32_t first, int32_t second, int32_t weight) {
  return first + (second - first) / (1 << GF_Q_CODE_SHIFT) * (weight >> (15 - GF_Q_CODE_SHIFT));
}

// NaN takes the lowest code.
static inline uint8_t gf_q_quantize(float value, const gf_qop *op) {
  float steps = (value - op->real[0]) * op->real[1] + 0.5f;
  steps = steps > 0.0f ? steps : 0.0f;
  steps = steps < 255.0f ? steps : 255.0f;
  return (uint8_t)gf_q_clamp((int32_t)steps + op->offset, op->low, op->high);
}
