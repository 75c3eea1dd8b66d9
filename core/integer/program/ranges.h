// The arithmetic of TensorFlow 1's eight-bit ops, in which a tensor travels with the real range
// that its codes span. The quirks are TensorFlow's and deliberate: Requantize rounds from the
// range's minimum, while its consumers read codes from the minimum rounded to a whole step.
#pragma once

#include "core/integer/program/program.h"

typedef struct {
  float min, max;
} gf_qrange;

typedef enum {
  GF_Q_RANGE_WIDENED,   // QuantizeV2: takes in zero, and is at least a hundredth wide
  GF_Q_RANGE_TO_ZERO,   // RequantizationRange: the minimum is at most zero
  GF_Q_RANGE_PRODUCT,   // QuantizedConv2D, QuantizedMatMul, QuantizedMul
  GF_Q_RANGE_BIAS_ADD,  // QuantizedBiasAdd
  GF_Q_RANGE_ADD,       // QuantizedAdd
  GF_Q_RANGE_UNION,     // QuantizedConcat
  GF_Q_RANGE_RULE_COUNT
} gf_qrange_rule;

// The first two rules ignore `b`.
gf_qrange gf_qrange_apply(gf_qrange_rule rule, gf_qrange a, gf_qrange b);

// The eight-bit code of `value`, unclamped (but within 2^24). The code of zero is a tensor's
// offset.
int32_t gf_qrange_code(gf_qrange range, float value);

// These two follow mode MIN_FIRST; `type` is GF_Q_U8 or GF_Q_I32.
void gf_qrange_quantize(gf_qrange range, const float *values, size_t count, gf_qtype type,
                        void *codes);
void gf_qrange_dequantize(gf_qrange range, const void *codes, size_t count, gf_qtype type,
                          float *values);

void gf_qrange_requantize(gf_qrange from, gf_qrange to, const int32_t *sums, size_t count,
                          uint8_t *codes);

// What each code in `range` adds to a QuantizedAdd whose result spans `sum`.
void gf_qrange_terms(gf_qrange range, gf_qrange sum, int32_t terms[256]);
