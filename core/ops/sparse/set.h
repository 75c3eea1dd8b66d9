// Parameters of the set operations.
#pragma once

#include "core/ops/sparse/sparse.h"

// Which operands hold a value.
enum { GF_IN_FIRST = 1, GF_IN_SECOND = 2, GF_IN_BOTH = 3 };

typedef struct GF_NAMED_FIELDS gf_set_params {
  unsigned kept;    // A bit for each of those cases that is in the result.
  int dense_count;  // Of the operands, which come first.
} gf_set_params;
