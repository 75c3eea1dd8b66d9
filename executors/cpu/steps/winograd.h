// What the parts of the Winograd step share: winograd_choice.c plans it, winograd.c runs it, and
// winograd_guard.c takes over the outputs that a tile would spoil. integer/winograd.c has the same
// step compute on integers.
#pragma once

#include "executors/cpu/steps/convolution.h"
#include "executors/cpu/steps/filter_survey.h"
#include "executors/cpu/steps/winograd_tiles.h"

// The filter as the graph has it. Where it has a stride, each pixel that the step reads is a block
// of the graph's pixels, as phases.h describes.
typedef struct GF_NAMED_FIELDS gf_plain_filter {
  gf_filter source;
  int64_t height, width, depth;       // In the graph's pixels and channels.
  int64_t row_phases, column_phases;  // The size of a block.
  // As for a direct convolution. Null if only the guard would read it, and seldom: that then packs
  // what it needs from the source.
  const void *packed;
  const void *survey;  // A gf_filter_survey.
} gf_plain_filter;

typedef struct GF_NAMED_FIELDS gf_winograd {
  gf_winograd_tiles tiles;
  int64_t depth, panel_columns;
  gf_winograd_axis *axes;  // y, then x.
  // Each float of its input is a pair of 16-bit integers, and each of its output their sum. It has
  // no epilogue, no guard and no plain filter.
  bool is_exact;
  gf_plain_filter plain;
  // The filter at every point is several times its size. Unless it is stored, each block works it
  // out again from the plain one.
  bool stores_points;
  const void *points;
  float least_energy;  // See winograd_guard.c.
  const float *zeros;
} gf_winograd;

// The work on one block, and its parts of the scratch.
typedef struct GF_NAMED_FIELDS gf_winograd_work {
  const gf_step *step;
  const gf_winograd *w;
  const gf_tile *tile;
  void (*transform_input)(const gf_winograd_job *job);
  void (*transform_output)(const gf_winograd_job *job);
  void (*gemm)(const gf_gemm_job *job);
  gf_winograd_block block;
  int64_t columns, in_stride, out_stride;  // Output channels; floats for a pixel in scratch.
  // [y point][row][pixel] after and before the vertical transforms; [point][tile] around the
  // products; [point] of one panel of the filter.
  float *lines_in, *lines_out, *points_in, *points_out, *filter_points;
  float *energies;   // Of the items of the first transform, row by row.
  uint8_t *spoiled;  // [output row][output column] of the block.
  bool any_spoiled;
  void *guard_scratch;
} gf_winograd_work;

// Tiles of that many outputs; their cycles, with a price for memory; and making the step one that
// uses them, whose state is a copy of `chosen` that still needs its weights.
gf_winograd gf_winograd_lay_tiles(const gf_step *step, const gf_machine *machine, int64_t height,
                                  int64_t width, bool stores_points);
double gf_winograd_cost(const gf_step *step, const gf_winograd *w,
                        const gf_preparation *preparation);
gf_status gf_winograd_take_tiles(gf_step *step, const gf_preparation *preparation,
                                 const gf_winograd *chosen);

void gf_winograd_compute(const gf_step *step, const gf_tile *tile);
size_t gf_winograd_scratch_bytes(const gf_step *step, const gf_microkernels *simd);

// Fills in `spoiled` from the energies, and gives how many outputs it marked.
int64_t gf_winograd_find_spoiled(const gf_winograd_work *work);

// Computes the marked outputs as plain sums, with the epilogue but for an activation that is not a
// clamp.
void gf_winograd_compute_spoiled(const gf_winograd_work *work);

size_t gf_winograd_guard_bytes(const gf_winograd *w, int64_t out_stride);

// The threshold of the guard for tiles of that shape.
float gf_winograd_least_energy(const gf_winograd_tiles *tiles);

// For a convolution that phases.c has rewritten: the cycles, which are infinite if no tile suits
// it; and making it a Winograd step, if one does.
double gf_winograd_phases_cycles(const gf_step *step, const gf_preparation *preparation);
gf_status gf_winograd_take_phases(gf_step *step, const gf_preparation *preparation,
                                  const gf_plain_filter *plain);
