// Parameters of matrix products and Einsum. Sizes may be unknown unless the shapes were concrete.
#pragma once

#include "core/ops/infer.h"

// MatMul, SparseMatMul and BatchMatMul(V2, V3): [..., rows, depth] x [..., depth, columns], after
// the transposes. The leading axes broadcast.
typedef struct GF_NAMED_FIELDS gf_matmul_params {
  bool transpose_a, transpose_b;
  bool conjugate;  // A transposed complex operand is conjugated too.
  int64_t rows, depth, columns;
} gf_matmul_params;

enum { GF_EINSUM_MAX_LABELS = 2 * GF_MAX_RANK };

// One label an axis.
typedef struct gf_einsum_term {
  int rank;
  int labels[GF_MAX_RANK];
} gf_einsum_term;

// Labels are numbered from zero, and the axes of an ellipsis have labels of their own. Only along
// those may an input have size 1 where its label has another size: it then broadcasts. A label may
// repeat within a term, which means a diagonal.
typedef struct GF_NAMED_FIELDS gf_einsum_params {
  int input_count;  // One or two; zero if a rank was unknown.
  gf_einsum_term inputs[2], output;
  int label_count;
  int64_t sizes[GF_EINSUM_MAX_LABELS];
} gf_einsum_params;

gf_status gf_infer_einsum(gf_inference *inference);

// XlaDot and XlaDotV2, whose parameters are Einsum's too.
gf_status gf_infer_general_dot(gf_inference *inference);
