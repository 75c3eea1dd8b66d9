// Parameters of the ops that reduce or scan along axes. Their variant is the gf_binary_op that
// combines two elements. The parameters are complete only when the rank and the axes are known.
#pragma once

#include "core/ops/math/elementwise.h"

// Sum, Mean, Prod, Max, Min, All, Any and EuclideanNorm.
typedef struct GF_NAMED_FIELDS gf_reduction_params {
  uint32_t axes;  // Bit i: axis i is reduced.
  bool keep_dims;
} gf_reduction_params;

// ArgMax and ArgMin, and the cumulative ops.
typedef struct GF_NAMED_FIELDS gf_scan_params {
  int axis;
  bool exclusive, reverse;
} gf_scan_params;

gf_shape gf_reduced_shape(const gf_shape *input, uint32_t axes, bool keep_dims);
