// Batched matrix products of two tensors that are both computed, at any strides: transposes on
// either side cost nothing. The output's pixels are batches times rows.
#pragma once

#include "core/tensor/loops.h"
#include "executors/cpu/steps/step.h"

// An axis, with its strides in the dense A, B and C; zero in one that lacks or broadcasts it.
typedef struct GF_NAMED_FIELDS gf_product_axis {
  int64_t size, a, b, c;
} gf_product_axis;

// C's columns have stride 1, as have A's terms or its rows, and B's terms or its columns. A and C
// are seen as plain matrices if their access is the same pixels.
typedef struct GF_NAMED_FIELDS gf_product {
  gf_product_axis rows, columns, terms;
  gf_loop batches[GF_MAX_RANK];  // With the strides of A, B and C.
  int batch_rank;
  // Set when it is prepared.
  int64_t panel_columns, block_columns, block_depth;
  bool is_small;  // Each product is too small to be worth packing or blocking.
} gf_product;

// Its state is a gf_product.
extern const gf_step_type gf_product_step;
