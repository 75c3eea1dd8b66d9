// Parameters of the ops that order elements or search among ordered ones.
#pragma once

#include "core/ops/math/elementwise.h"

// TopK(V2) and NthElement, which takes the last of the first k.
typedef struct GF_NAMED_FIELDS gf_ranking_params {
  int64_t k;
  bool sorted;
  bool ascending;
} gf_ranking_params;

typedef enum gf_bound { GF_LOWER_BOUND, GF_UPPER_BOUND } gf_bound;
