// The geometry of Winograd's tiles, whatever the type of the elements. Tiles are computed a block
// at a time.
#pragma once

#include "executors/cpu/steps/step.h"

// Along one axis of an image.
typedef struct GF_NAMED_FIELDS gf_winograd_tiling {
  int64_t points, outputs;  // Of a tile.
  int64_t tiles;
  int64_t inputs;  // Those that some output reads.
} gf_winograd_tiling;

typedef struct GF_NAMED_FIELDS gf_winograd_tiles {
  gf_winograd_tiling y, x;
  int64_t block_rows, block_width;  // The most tiles in a block.
} gf_winograd_tiles;

// Tiles [x, x + width) of tile rows [row, row + rows), which count through all images.
typedef struct GF_NAMED_FIELDS gf_winograd_block {
  int64_t row, rows, x, width;
  int64_t in_x, in_width, out_x, out_width;  // The pixels under them.
} gf_winograd_block;

// One row of tiles.
typedef struct GF_NAMED_FIELDS gf_winograd_row {
  int64_t in_image;  // The first input pixel of its image.
  int64_t in_y;      // Negative in the padding.
  int64_t out_y, out_height;
  int64_t out_pixel;  // Its first, within the block.
} gf_winograd_row;

// Whether tiles can cover that axis of a window.
bool gf_winograd_suits(const gf_window_axis *axis);

gf_winograd_tiling gf_winograd_tiling_of(const gf_window_axis *axis, int64_t outputs);

// Shapes the blocks to hold about that many tiles.
void gf_winograd_size_blocks(gf_winograd_tiles *tiles, int64_t count);

// Lets the planner cut the step's output between rows of tiles.
void gf_winograd_set_granules(gf_step *step, const gf_winograd_tiles *tiles);

// The rows of tiles that start before this output pixel.
int64_t gf_winograd_rows_before(const gf_step *step, const gf_winograd_tiles *tiles, int64_t pixel);

// Moves on to the next block of a rectangle, or from all zeros to the first. False after the last.
bool gf_winograd_next_block(const gf_step *step, const gf_winograd_tiles *tiles,
                            const gf_rect *rect, gf_winograd_block *block);

// A block at least as large as any other in every way, to size scratch by.
gf_winograd_block gf_winograd_largest_block(const gf_winograd_tiles *tiles);

gf_winograd_row gf_winograd_row_of(const gf_step *step, const gf_winograd_tiles *tiles,
                                   const gf_winograd_block *block, int64_t r);
