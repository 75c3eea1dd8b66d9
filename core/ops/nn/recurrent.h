// Parameters of the fused LSTM and GRU ops.
#pragma once

#include "core/ops/math/elementwise.h"

enum {
  GF_LSTM_SEQUENCE = 1 << 0,      // Input 0 is the number of steps, and x has a time axis.
  GF_LSTM_FORGET_SECOND = 1 << 1  // The gates are in the order i, f, c, o rather than i, c, f, o.
};

typedef struct GF_NAMED_FIELDS gf_recurrent_params {
  int64_t steps, batch, features, units;
  float forget_bias;
  float cell_clip;  // None unless positive.
  bool use_peephole;
} gf_recurrent_params;
