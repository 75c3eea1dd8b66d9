// Variants and parameters of the segment and counting ops.
#pragma once

#include "core/ops/math/elementwise.h"

// A variant is a gf_binary_op with some of these.
enum {
  GF_SEGMENT_OP_MASK = 0xff,
  GF_SEGMENT_UNSORTED = 1 << 8,  // Ids have any rank and order, and negative ones are dropped.
  GF_SEGMENT_SPARSE = 1 << 9,    // Input 1 chooses the rows, and input 2 has their ids.
  GF_SEGMENT_COUNTED = 1 << 10,  // The last input is the number of segments.
  GF_SEGMENT_MEAN = 1 << 11,
  GF_SEGMENT_SQRT_N = 1 << 12,
};
