#include "executors/cpu/steps/winograd_tiles.h"

// Padding may not reach past the window, as then a tile could lie wholly outside the image.
bool gf_winograd_suits(const gf_window_axis *axis) {
  return axis->stride == 1 && (axis->dilation == 1 || axis->size == 1) &&
         axis->size < GF_WINOGRAD_MAX_POINTS && axis->before < axis->size &&
         axis->output - axis->before <= axis->input &&
         (axis->size > 1 || axis->input == axis->output);
}

gf_winograd_tiling gf_winograd_tiling_of(const gf_window_axis *axis, int64_t outputs) {
  return (gf_winograd_tiling){
      .points = outputs + axis->size - 1,
      .outputs = outputs,
      .tiles = gf_ceil_div(axis->output, outputs),
      .inputs = GF_MIN(axis->input, axis->output + axis->size - 1 - axis->before)};
}

void gf_winograd_size_blocks(gf_winograd_tiles *tiles, int64_t count) {
  tiles->block_width = tiles->x.tiles <= count * 3 / 2 ? tiles->x.tiles : count;
  tiles->block_rows = GF_MAX((count + tiles->block_width * 2 / 3) / tiles->block_width, 1);
}

void gf_winograd_set_granules(gf_step *step, const gf_winograd_tiles *tiles) {
  step->image_pixels = step->y.output * step->x.output;
  step->pixel_granule = tiles->y.outputs * step->x.output;
}

int64_t gf_winograd_rows_before(const gf_step *step, const gf_winograd_tiles *tiles,
                                int64_t pixel) {
  return pixel / step->image_pixels * tiles->y.tiles +
         gf_ceil_div(pixel % step->image_pixels, step->pixel_granule);
}

static int64_t even_share(int64_t left, int64_t most) {
  return gf_ceil_div(left, gf_ceil_div(left, most));
}

bool gf_winograd_next_block(const gf_step *step, const gf_winograd_tiles *tiles,
                            const gf_rect *rect, gf_winograd_block *block) {
  block->x += block->width;
  if (block->rows == 0 || block->x == tiles->x.tiles) {
    block->row =
        block->rows ? block->row + block->rows : gf_winograd_rows_before(step, tiles, rect->pixel);
    const int64_t left = gf_winograd_rows_before(step, tiles, rect->end_pixel) - block->row;
    if (left == 0) {
      return false;
    }
    block->rows = even_share(left, tiles->block_rows);
    block->x = 0;
  }
  const gf_window_axis *x = &step->x;
  block->width = even_share(tiles->x.tiles - block->x, tiles->block_width);
  block->out_x = block->x * tiles->x.outputs;
  block->out_width = GF_MIN(block->width * tiles->x.outputs, x->output - block->out_x);
  block->in_x = GF_MAX(block->out_x - x->before, 0);
  block->in_width =
      GF_MIN(block->out_x + block->out_width + x->size - 1 - x->before, x->input) - block->in_x;
  return true;
}

gf_winograd_block gf_winograd_largest_block(const gf_winograd_tiles *tiles) {
  const int64_t out_width = tiles->block_width * tiles->x.outputs;
  return (gf_winograd_block){.rows = tiles->block_rows,
                             .width = tiles->block_width,
                             .in_width = out_width + tiles->x.points - tiles->x.outputs,
                             .out_width = out_width};
}

gf_winograd_row gf_winograd_row_of(const gf_step *step, const gf_winograd_tiles *tiles,
                                   const gf_winograd_block *block, int64_t r) {
  const int64_t image = (block->row + r) / tiles->y.tiles;
  const int64_t out_y = (block->row + r - image * tiles->y.tiles) * tiles->y.outputs;
  return (gf_winograd_row){
      .in_image = image * step->y.input * step->x.input,
      .in_y = out_y - step->y.before,
      .out_y = out_y,
      .out_height = GF_MIN(tiles->y.outputs, step->y.output - out_y),
      .out_pixel = (image * step->y.output + out_y) * step->x.output + block->out_x};
}
