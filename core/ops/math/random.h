// The variants of the random ops: a distribution, or'ed with where the seed comes from.
#pragma once

#include "core/ops/math/elementwise.h"

typedef enum gf_distribution {
  GF_UNIFORM,
  GF_NORMAL,
  GF_TRUNCATED_NORMAL,
  GF_BOUNDED_INTEGERS,  // Between the last two inputs.
  GF_ALL_INTEGERS,
  GF_CATEGORICAL,
  GF_DISTRIBUTION_MASK = 0xff,
} gf_distribution;

// Without either, the seed is in the attributes `seed` and `seed2`.
enum {
  GF_SEED_INPUT = 1 << 8,  // A pair of integers: input 1, or 2 for GF_CATEGORICAL.
  GF_KEY_INPUTS = 1 << 9,  // Inputs 1 to 3 are the key, the counter and the algorithm.
};
