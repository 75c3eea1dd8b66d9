// Parameters of the ops that read serialized tf.Example and tf.SequenceExample messages.
#pragma once

#include "core/ops/sparse/sparse.h"

enum { GF_NO_PORT = -1 };

typedef struct GF_NAMED_FIELDS gf_feature {
  gf_layout layout;
  bool is_list;  // A sequence's feature list, which has a row of values for each step.
  // The key is an attribute's string if there is no `key_input`; else that input's element.
  gf_bytes key;
  int key_input, key_index;
  // Outputs: the values, and what goes with them. A sparse feature has indices and a shape, a
  // ragged one splits and, in a list, inner splits, and a dense list maybe its lengths.
  int values, others[2];
  // Of a dense feature in one example or step. An unknown first size takes the batch's longest.
  const gf_shape *shape;
  int default_input;
} gf_feature;

typedef struct GF_NAMED_FIELDS gf_example_params {
  gf_feature *features;  // Lists come last, and among them the dense ones are neighbours.
  int count;
  bool is_sequence;
  // Which dense lists may be missing: an input of their keys or of a bool for each, or else keys.
  int optional_input;
  gf_attr optional_keys;
} gf_example_params;
