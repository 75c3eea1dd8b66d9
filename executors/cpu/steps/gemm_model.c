#include "executors/cpu/steps/gemm_model.h"

#include "core/base/bytes.h"

// The figures are of a core that starts two multiply-adds and two loads a cycle.
static const double multiply_add_latency = 4, tile_overhead = 14, panel_overhead = 40,
                    call_overhead = 60;

static double panel_cycles(const gf_microkernels *simd, double rate, int64_t rows, int64_t vectors,
                           int64_t depth) {
  const double tiles = (double)gf_ceil_div(rows, simd->tile_rows[vectors]);
  const double sums = (double)(rows * vectors) / tiles;
  const double loads = (double)rows / tiles + (double)vectors;
  double term = GF_MAX(GF_MAX(sums, loads) / 2, rows > 1 ? multiply_add_latency : 0);
  term = GF_MAX(term, (double)(vectors * simd->lanes * sizeof(float)) / rate);
  const double blocks = (double)gf_ceil_div(depth, GF_GEMM_BLOCK_DEPTH);
  return tiles * term * (double)depth + blocks * (tiles * (tile_overhead + sums) + panel_overhead);
}

double gf_gemm_cycles(const gf_machine *machine, int64_t rows, int64_t columns, int64_t depth,
                      int64_t panel_columns) {
  const gf_microkernels *simd = machine->simd;
  const int64_t lanes = (int64_t)simd->lanes;
  const int64_t whole = columns / panel_columns;
  const int64_t rest = gf_ceil_div(columns % panel_columns, lanes);
  double cycles = call_overhead + (double)whole * panel_cycles(simd, machine->level2_rate, rows,
                                                               panel_columns / lanes, depth);
  return cycles + (rest ? panel_cycles(simd, machine->level2_rate, rows, rest, depth) : 0);
}

int64_t gf_gemm_panel_columns(const gf_microkernels *simd, int64_t columns) {
  const int64_t vectors = gf_ceil_div(columns, (int64_t)simd->lanes);
  // With 16 registers, two vectors by six rows load the least of B. Otherwise the widest is best,
  // so long as that leaves no last panel of one vector and the panels can be halved evenly.
  int64_t width = simd->registers == 16 ? 2 : 4;
  if (vectors <= (int64_t)simd->widest_panel) {
    width = vectors;
  } else if (vectors % width == 1 ? vectors % 3 != 1
                                  : width == 4 && vectors % 8 && vectors % 6 == 0) {
    width = 3;
  }
  return width * (int64_t)simd->lanes;
}
