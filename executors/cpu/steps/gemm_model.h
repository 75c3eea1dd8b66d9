// How steps shape their calls of the matrix product, and what those cost.
#pragma once

#include "executors/cpu/machine.h"

// The panel width that suits a matrix of that many columns.
int64_t gf_gemm_panel_columns(const gf_microkernels *simd, int64_t columns);

// The cycles of one call whose operands are in cache.
double gf_gemm_cycles(const gf_machine *machine, int64_t rows, int64_t columns, int64_t depth,
                      int64_t panel_columns);

// The cycles for arithmetic that overlaps, imperfectly, with fetching its weights.
static inline double gf_overlapped_cycles(double arithmetic, double fetching) {
  return GF_MAX(arithmetic, fetching) + 0.15 * GF_MIN(arithmetic, fetching);
}
