// What inference resolves for batch and local response normalisation.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "core/base/fields.h"

// FusedBatchNorm* and BatchNormWithGlobalNormalization, on [outer, channels, inner].
typedef struct GF_NAMED_FIELDS gf_batch_norm_params {
  int64_t outer, channels, inner;
  float epsilon;
  bool scaled;  // False if the scale input is to be ignored.
  bool is_training;
  float average_factor;  // The batch's share of the new running mean and variance.
} gf_batch_norm_params;

// LRN: x / (bias + alpha * the sum of squares within `radius` channels) ^ beta.
typedef struct GF_NAMED_FIELDS gf_lrn_params {
  int64_t radius;
  float bias, alpha, beta;
} gf_lrn_params;
