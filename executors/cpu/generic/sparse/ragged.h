// Stacks rows of ragged tensors, for the kernels that gather or unpack them.
#pragma once

#include "executors/cpu/generic/sparse/sparse.h"

// Some neighbouring rows of a ragged axis: `at` points among its splits.
typedef struct GF_NAMED_FIELDS gf_split_run {
  const int64_t *at;
  int64_t rows;
} gf_split_run;

static inline int64_t gf_run_items(gf_split_run run) {
  return run.at[run.rows] - run.at[0];
}

// Gives the first outputs the splits of a dense shape's axes after the first.
gf_status gf_output_even_splits(const gf_kernel_call *call, const gf_shape *shape);

// Gives an output the splits of the runs, one after the other.
gf_status gf_output_joined_splits(const gf_kernel_call *call, int output, const gf_split_run *runs,
                                  int64_t count);
