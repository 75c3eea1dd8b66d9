// Variants and parameters of the feature crosses.
#pragma once

#include "core/ops/sparse/sparse.h"

enum { GF_CROSS_PLAIN, GF_CROSS_SEPARATED, GF_CROSS_SALTED, GF_CROSS_RAGGED };

typedef struct GF_NAMED_FIELDS gf_cross_column {
  gf_layout layout;
  // Among the inputs: the values, and the splits or indices. A sparse column's shape is as far
  // after its values as they are after its indices.
  int values, rows;
} gf_cross_column;

typedef struct GF_NAMED_FIELDS gf_cross_params {
  gf_cross_column *columns;
  int count;
} gf_cross_params;
