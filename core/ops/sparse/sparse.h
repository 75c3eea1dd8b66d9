// What the sparse and ragged ops share. A sparse tensor is three inputs: indices [count, rank],
// values [count] and sizes [rank]. A ragged one is a vector of row splits for each ragged axis, and
// then its values.
#pragma once

#include "core/ops/math/elementwise.h"

// Of the ops that count values by row.
typedef enum gf_layout { GF_DENSE_LAYOUT, GF_SPARSE_LAYOUT, GF_RAGGED_LAYOUT } gf_layout;

// Checks a sparse tensor whose parts are `step` inputs apart, and merges its rank into `rank`.
gf_status gf_infer_sparse_input(const gf_inference *inference, int indices, int step,
                                int64_t *rank);

// Shapes the first three outputs as a sparse tensor.
gf_status gf_infer_sparse_output(gf_inference *inference, int64_t count, int64_t rank);

// Checks `count` inputs from `first` on, which are vectors of int32 or int64.
gf_status gf_infer_splits(const gf_inference *inference, int first, int count);

// Refuses a list of types with one outside the set.
gf_status gf_infer_types_attr(const gf_inference *inference, const char *name, gf_dtypes allowed);
