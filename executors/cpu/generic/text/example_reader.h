// Reads a batch of tf.Example or tf.SequenceExample messages into a column for each feature.
#pragma once

#include "core/ops/text/example.h"
#include "executors/cpu/generic/kernel.h"

// A row is a feature's values in one example, or in one step of a list.
typedef struct GF_NAMED_FIELDS gf_feature_column {
  gf_bytes key;
  gf_dtype dtype;
  void *values;
  int64_t count, capacity;
  GF_LIST(int64_t) splits;  // Of the values into rows.
  int64_t longest;          // The most values in a row.
  int64_t *steps;           // Of a list: the splits of the rows into examples.
  int64_t most_steps;
  bool *present;  // In each example.
  // In the example at hand. Without data if it is absent.
  gf_bytes message;
} gf_feature_column;

// The columns are in the order of the features, and lie in the scratch arena.
gf_status gf_read_examples(const gf_kernel_call *call, gf_feature_column **columns);

// Names the feature in a failure.
gf_status gf_blame_feature(gf_status status, const gf_feature_column *column);
