// Parameters of ParseExample and ParseExampleV2, which read serialized tf.Example messages.
#pragma once

#include "core/ops/infer.h"

// Features are numbered in this order: sparse, dense, ragged.
typedef struct GF_NAMED_FIELDS gf_example_params {
  int sparse_count, dense_count, ragged_count;
  int first_default;  // Among the inputs. The keys are the elements of those from 2 up to it.
  int first_dense;    // Among the outputs.
  const gf_shape *dense_shapes;  // An unknown first size takes the longest of the batch.
} gf_example_params;
