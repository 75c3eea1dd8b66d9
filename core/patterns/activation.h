// Recognises an activation function by its last node, in the spellings that exporters use. The
// type is a floating-point one, and the output has the input's shape. Inner nodes may have other
// consumers, and some are activations themselves: ask about later nodes first.
#pragma once

#include "core/patterns/affine.h"

typedef enum gf_activation_kind {
  GF_ACTIVATION_CLAMP,         // min(max(x, low), high); either bound may be infinite
  GF_ACTIVATION_LEAKY,         // x > 0 ? x : alpha * x
  GF_ACTIVATION_PRELU,         // x > 0 ? x : slopes[channel] * x
  GF_ACTIVATION_SIGMOID,       // 1 / (1 + exp(-x))
  GF_ACTIVATION_TANH,          // tanh(x)
  GF_ACTIVATION_SWISH,         // x * sigmoid(beta * x)
  GF_ACTIVATION_HARD_SIGMOID,  // clamp(alpha * x + beta, low, high)
  GF_ACTIVATION_HARD_SWISH,    // x * clamp(alpha * x + beta, low, high)
  GF_ACTIVATION_GELU,          // x / 2 * (1 + erf(x / sqrt(2)))
  GF_ACTIVATION_GELU_TANH,     // x / 2 * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x^3)))
  GF_ACTIVATION_MISH,          // x * tanh(softplus(x))
} gf_activation_kind;

typedef struct GF_NAMED_FIELDS gf_activation {
  gf_activation_kind kind;
  gf_edge input;  // Behind any Identity nodes.
  double alpha, beta, low, high;
  gf_channel_values slopes;
} gf_activation;

bool gf_recognise_activation(gf_view *view, const gf_node *node, gf_activation *activation);
