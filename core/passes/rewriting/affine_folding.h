// Folds runs of per-channel scales and shifts into the convolution or matrix product before them.
//
// A run may reach its layer through reshaping, transposing, BatchToSpace and concatenation, as long
// as nothing else reads the tensors on the way. Its last node becomes a BiasAdd. Weights that are
// shared are copied, and quantized ones are left alone. A run ends before a node that would add a
// cancellation (core/patterns/line.h).
#pragma once

#include "core/passes/pass.h"

typedef enum gf_affine_runs {
  GF_RUNS_OF_ARITHMETIC,    // They end before any batch norm op.
  GF_RUNS_WITH_BATCH_NORM,  // They hold at least one.
  GF_ALL_RUNS,
} gf_affine_runs;

gf_status gf_fold_affine_runs(gf_pass_call *call, gf_affine_runs runs);
