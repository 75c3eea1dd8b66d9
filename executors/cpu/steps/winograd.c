// Convolution by Winograd's minimal filtering, with a tile size of its own along each axis.
//
// A block of tiles is transformed down its columns first. Then each of the resulting rows of points
// is transformed across, multiplied point by point, and transformed back while it is in the
// first-level cache. Last, the columns are transformed back.
#include <math.h>

#include "executors/cpu/steps/convolution.h"
#include "executors/cpu/steps/gemm_model.h"
#include "executors/cpu/steps/weights.h"
#include "executors/cpu/steps/winograd_points.h"

enum { LEAST_CHANNELS = 8, LEAST_BLOCK = 24, LARGEST_BLOCK = 96 };
static const double largest_error_growth = 50;

typedef struct GF_NAMED_FIELDS tiling {
  int64_t points, outputs, tiles;  // Along one axis of an image.
} tiling;

typedef struct GF_NAMED_FIELDS winograd {
  tiling y, x;
  int64_t depth, panel_columns;
  int64_t block_rows, block_width;  // In tiles.
  gf_winograd_axis *axes;           // y, then x.
  const void *packed;
  const float *zeros;
} winograd;

// Tiles [x, x + width) of tile rows [row, row + rows), which count through all images.
typedef struct GF_NAMED_FIELDS block {
  const gf_step *step;
  const winograd *w;
  const gf_tile *tile;
  int64_t row, rows, x, width;
  int64_t in_x, in_width, out_x, out_width;  // The pixels under them.
  int64_t columns, in_stride, out_stride;    // Output channels; floats for a pixel in scratch.
  // [y point][row][pixel] after and before the vertical transforms; [x point][tile] around the
  // products.
  float *lines_in, *lines_out, *points_in, *points_out;
} block;

// An odd number of cache lines, so that the points of one tile fall in different sets.
static int64_t plane_floats(int64_t floats) {
  return gf_round_up(floats, 32) + 16;
}

static int64_t pixel_floats(const gf_microkernels *simd, int64_t channels) {
  return gf_round_up(channels, (int64_t)simd->lanes) + (channels % 256 ? 0 : 16);
}

static void transform_columns_in(const block *b) {
  const gf_window_axis *y = &b->step->y;
  const gf_matrix *input = &b->tile->inputs[0];
  for (int64_t r = 0; r < b->rows; r++) {
    const int64_t image = (b->row + r) / b->w->y.tiles;
    b->tile->simd->winograd_input(&(gf_winograd_job){
        .axis = &b->w->axes[0],
        .from = gf_matrix_at(input, image * y->input * b->step->x.input + b->in_x, 0),
        .from_point_stride = b->step->x.input * input->stride,
        .from_item_stride = input->stride,
        .to = b->lines_in + r * b->in_width * b->in_stride,
        .to_point_stride = plane_floats(b->rows * b->in_width * b->in_stride),
        .to_item_stride = b->in_stride,
        .items = b->in_width,
        .channels = b->w->depth,
        .first = (b->row + r) % b->w->y.tiles * b->w->y.outputs - y->before,
        .limit = y->input,
        .zeros = b->w->zeros});
  }
}

// A job that stores the tile's output from this pixel on.
static gf_winograd_job final_job(const block *b, int64_t pixel) {
  const int64_t channel = b->tile->rect.channel;
  return (gf_winograd_job){.to = gf_matrix_at(&b->tile->output, pixel, channel),
                           .channels = b->columns,
                           .epilogue = gf_tile_epilogue(b->step, b->tile, pixel, channel)};
}

static void activate(const block *b, int64_t pixel) {
  if (b->step->epilogue.activation.op > GF_MAP_CLAMP) {
    float *stored = gf_matrix_at(&b->tile->output, pixel, b->tile->rect.channel);
    const size_t stride = b->tile->output.stride;
    b->tile->simd->map(&(gf_map_job){.function = b->step->epilogue.activation,
                                     .x = {.data = stored, .stride = stride},
                                     .out = stored,
                                     .out_stride = stride,
                                     .rows = b->out_width,
                                     .columns = b->columns});
  }
}

static void transform_columns_out(const block *b) {
  const int64_t height = b->step->y.output;
  const int64_t width = b->step->x.output;
  for (int64_t r = 0; r < b->rows; r++) {
    const int64_t corner = (b->row + r) / b->w->y.tiles * height * width + b->out_x;
    gf_winograd_job job = final_job(b, corner);
    job.axis = &b->w->axes[0];
    job.from = b->lines_out + r * b->out_width * b->out_stride;
    job.from_point_stride = plane_floats(b->rows * b->out_width * b->out_stride);
    job.from_item_stride = b->out_stride;
    job.to_item_stride = b->tile->output.stride;
    job.to_point_stride = width * job.to_item_stride;
    job.residual_item_stride = job.epilogue.residual_stride;
    job.epilogue.residual_stride *= width;
    job.items = b->out_width;
    job.first = (b->row + r) % b->w->y.tiles * b->w->y.outputs;
    job.limit = height;
    b->tile->simd->winograd_output(&job);
    for (int64_t y = job.first; y < GF_MIN(job.first + b->w->y.outputs, height); y++) {
      activate(b, corner + y * width);
    }
  }
}

static void transform_rows_in(const block *b, const float *lines) {
  const gf_matrix *input = &b->tile->inputs[0];
  const bool direct = b->w->y.points == 1;
  for (int64_t r = 0; r < b->rows; r++) {
    b->tile->simd->winograd_input(&(gf_winograd_job){
        .axis = &b->w->axes[1],
        .from = direct ? gf_matrix_at(input, (b->row + r) * b->step->x.input + b->in_x, 0)
                       : lines + r * b->in_width * b->in_stride,
        .from_point_stride = direct ? input->stride : (size_t)b->in_stride,
        .to = b->points_in + r * b->width * b->in_stride,
        .to_point_stride = plane_floats(b->rows * b->width * b->in_stride),
        .to_item_stride = b->in_stride,
        .items = b->width,
        .channels = b->w->depth,
        .first = b->out_x - b->step->x.before - b->in_x,
        .step = b->w->x.outputs,
        .limit = b->in_width,
        .zeros = b->w->zeros});
  }
}

static void transform_rows_out(const block *b, float *lines) {
  const bool direct = b->w->y.points == 1;
  for (int64_t r = 0; r < b->rows; r++) {
    const int64_t pixel = (b->row + r) * b->step->x.output + b->out_x;
    gf_winograd_job job =
        direct
            ? final_job(b, pixel)
            : (gf_winograd_job){.to = lines + r * b->out_width * b->out_stride,
                                .channels = gf_round_up(b->columns, (int64_t)b->tile->simd->lanes)};
    job.axis = &b->w->axes[1];
    job.from = b->points_out + r * b->width * b->out_stride;
    job.from_point_stride = plane_floats(b->rows * b->width * b->out_stride);
    job.from_item_stride = b->out_stride;
    job.to_point_stride = direct ? b->tile->output.stride : (size_t)b->out_stride;
    job.items = b->width;
    job.step = b->w->x.outputs;
    job.limit = b->out_width;
    b->tile->simd->winograd_output(&job);
    if (direct) {
      activate(b, pixel);
    }
  }
}

static void multiply_point(const block *b, int64_t point, const float *in, float *out) {
  const winograd *w = b->w;
  const int64_t points = w->y.points * w->x.points;
  const int64_t point_floats = (int64_t)(b->step->weight_bytes / sizeof(float)) / points;
  const float *weights = (const float *)w->packed + b->tile->rect.channel * w->depth;
  b->tile->simd->gemm(
      &(gf_gemm_job){.rows = b->rows * b->width,
                     .columns = gf_round_up(b->columns, (int64_t)b->tile->simd->lanes),
                     .segments = 1,
                     .depth = w->depth,
                     .a = in,
                     .a_stride = b->in_stride,
                     .b = weights + point * point_floats,
                     .panel_columns = w->panel_columns,
                     .next_b = weights + (point + 1) % points * point_floats,
                     .c = out,
                     .c_stride = b->out_stride});
}

// Carves up the scratch, and returns how many floats that takes.
static int64_t lay_out(block *b, float *scratch) {
  const winograd *w = b->w;
  const int64_t lines = w->y.points > 1 ? w->y.points : 0;
  const int64_t points = w->x.points > 1 ? w->x.points : 0;
  const int64_t sizes[] = {lines * plane_floats(b->rows * b->in_width * b->in_stride),
                           lines * plane_floats(b->rows * b->out_width * b->out_stride),
                           points * plane_floats(b->rows * b->width * b->in_stride),
                           points * plane_floats(b->rows * b->width * b->out_stride)};
  float **parts[] = {&b->lines_in, &b->lines_out, &b->points_in, &b->points_out};
  int64_t total = 0;
  for (size_t i = 0; i < GF_COUNT_OF(parts); total += sizes[i++]) {
    *parts[i] = scratch ? scratch + total : NULL;
  }
  return total;
}

static void compute_block(block *b) {
  const winograd *w = b->w;
  const gf_window_axis *x = &b->step->x;
  b->out_x = b->x * w->x.outputs;
  b->out_width = GF_MIN(b->width * w->x.outputs, x->output - b->out_x);
  b->in_x = GF_MAX(b->out_x - x->before, 0);
  b->in_width = GF_MIN(b->out_x + b->out_width + x->size - 1 - x->before, x->input) - b->in_x;
  lay_out(b, b->tile->scratch);
  if (w->y.points > 1) {
    transform_columns_in(b);
  }
  for (int64_t i = 0; i < w->y.points; i++) {
    const float *lines_in = b->lines_in + i * plane_floats(b->rows * b->in_width * b->in_stride);
    float *lines_out = b->lines_out + i * plane_floats(b->rows * b->out_width * b->out_stride);
    if (w->x.points == 1) {
      multiply_point(b, i, lines_in, lines_out);
      continue;
    }
    transform_rows_in(b, lines_in);
    for (int64_t j = 0; j < w->x.points; j++) {
      multiply_point(b, i * w->x.points + j,
                     b->points_in + j * plane_floats(b->rows * b->width * b->in_stride),
                     b->points_out + j * plane_floats(b->rows * b->width * b->out_stride));
    }
    transform_rows_out(b, lines_out);
  }
  if (w->y.points > 1) {
    transform_columns_out(b);
  }
}

static int64_t tile_row_at(const gf_step *step, int64_t pixel) {
  const winograd *w = step->state;
  return pixel / step->image_pixels * w->y.tiles +
         gf_ceil_div(pixel % step->image_pixels, step->pixel_granule);
}

static int64_t even_share(int64_t left, int64_t most) {
  return gf_ceil_div(left, gf_ceil_div(left, most));
}

static void compute_winograd(const gf_step *step, const gf_tile *tile) {
  const winograd *w = step->state;
  block b = {
      .step = step, .w = w, .tile = tile, .columns = tile->rect.end_channel - tile->rect.channel};
  b.in_stride = pixel_floats(tile->simd, w->depth);
  b.out_stride = pixel_floats(tile->simd, b.columns);
  const int64_t end_row = tile_row_at(step, tile->rect.end_pixel);
  for (b.row = tile_row_at(step, tile->rect.pixel); b.row < end_row; b.row += b.rows) {
    b.rows = even_share(end_row - b.row, w->block_rows);
    for (b.x = 0; b.x < w->x.tiles; b.x += b.width) {
      b.width = even_share(w->x.tiles - b.x, w->block_width);
      compute_block(&b);
    }
  }
}

// ---- Choosing ----

// For one vector of one line, in either direction; the stores or the arithmetic set the pace.
static double transform_cycles(int64_t points) {
  return points == 1 ? 0 : (double)points * (1.1 + 0.07 * (double)points);
}

static double estimate(const gf_step *step, const winograd *w, const gf_machine *machine,
                       int64_t tile_rows, int64_t channels) {
  const int64_t lanes = (int64_t)machine->simd->lanes;
  const int64_t blocks =
      gf_ceil_div(tile_rows, w->block_rows) * gf_ceil_div(w->x.tiles, w->block_width);
  const int64_t tiles = gf_ceil_div(tile_rows * w->x.tiles, blocks);
  const double points = (double)(w->y.points * w->x.points);
  const double products =
      points * gf_gemm_cycles(machine, tiles, channels, w->depth, w->panel_columns);
  const double weight_bytes = points * (double)(w->depth * channels) * sizeof(float);
  // Each line is also written to cache and read back.
  const double vectors = (double)(gf_ceil_div(w->depth, lanes) + gf_ceil_div(channels, lanes));
  const double lines = (double)(tiles * w->x.outputs * (w->y.points > 1 ? w->y.points : 0));
  const double vector_bytes = (double)lanes * sizeof(float);
  const double rate = gf_machine_rate(machine, weight_bytes + lines * vectors * vector_bytes);
  const double transforms = (vectors + 4) * (double)tiles *
                            ((double)w->x.outputs * transform_cycles(w->y.points) +
                             (double)w->y.points * transform_cycles(w->x.points));
  const double traffic = (lines + (double)tiles * points * 0.5) * vectors * vector_bytes / rate;
  double cycles = (double)blocks * (transforms + traffic) + products;
  cycles += (double)(blocks - 1) * gf_overlapped_cycles(products, weight_bytes / rate);
  return cycles +
         gf_activation_cycles(step, machine, tile_rows * w->y.outputs * step->x.output, channels);
}

static double winograd_cycles(const gf_step *step, const gf_machine *machine, int64_t pixels,
                              int64_t channels) {
  return estimate(step, step->state, machine, GF_MAX(tile_row_at(step, pixels), 1), channels);
}

static const gf_step_type winograd_step = {.name = "winograd",
                                           .treats_samples_alike = true,
                                           .cycles = winograd_cycles,
                                           .compute = compute_winograd};

static winograd lay_tiles(const gf_step *step, const gf_machine *machine, int64_t height,
                          int64_t width) {
  const int64_t channels = step->outputs[0].channels;
  winograd w = {.y = {.points = height + step->y.size - 1,
                      .outputs = height,
                      .tiles = gf_ceil_div(step->y.output, height)},
                .x = {.points = width + step->x.size - 1,
                      .outputs = width,
                      .tiles = gf_ceil_div(step->x.output, width)},
                .depth = step->inputs[0].channels,
                .panel_columns = gf_gemm_panel_columns(machine->simd, channels)};
  // Enough tiles to pay for fetching the weights, and else as many as leave half the cache free.
  const double tile_bytes =
      (double)((w.y.points * width + w.x.points) * (w.depth + channels)) * sizeof(float);
  const int64_t tiles =
      GF_MIN(GF_MAX((int64_t)(machine->level2 / 2 / tile_bytes), LEAST_BLOCK), LARGEST_BLOCK);
  w.block_width = w.x.tiles <= tiles * 3 / 2 ? w.x.tiles : tiles;
  w.block_rows = GF_MAX((tiles + w.block_width * 2 / 3) / w.block_width, 1);
  return w;
}

// Padding may not reach past the window, as then a tile could lie wholly outside the image.
static bool suits(const gf_window_axis *axis) {
  return axis->stride == 1 && (axis->dilation == 1 || axis->size == 1) &&
         axis->size < GF_WINOGRAD_MAX_POINTS && axis->before < axis->size &&
         axis->output - axis->before <= axis->input &&
         (axis->size > 1 || axis->input == axis->output);
}

static double choose_tiles(const gf_step *step, const gf_preparation *preparation, winograd *best) {
  const gf_filter *filter = step->state;
  double best_cycles = INFINITY;
  if (filter->groups > 1 || filter->in_bf16_pairs || filter->is_rounded ||
      filter->column_stride != 1 || step->y.size * step->x.size == 1 ||
      step->inputs[0].channels < LEAST_CHANNELS || !suits(&step->y) || !suits(&step->x)) {
    return best_cycles;
  }
  const gf_operand *output = &step->outputs[0];
  const int64_t images = output->pixels / (step->y.output * step->x.output);
  const int64_t tallest = step->y.size == 1 ? 1 : GF_WINOGRAD_MAX_POINTS + 1 - step->y.size;
  const int64_t widest = step->x.size == 1 ? 1 : GF_WINOGRAD_MAX_POINTS + 1 - step->x.size;
  for (int64_t height = GF_MIN(2, tallest); height <= tallest; height++) {
    for (int64_t width = GF_MIN(2, widest); width <= widest; width++) {
      const winograd w = lay_tiles(step, preparation->machine, height, width);
      if (gf_winograd_error_growth((int)w.y.points) * gf_winograd_error_growth((int)w.x.points) >
          largest_error_growth) {
        continue;
      }
      // The first block brings the weights in. They also cost memory and time to pack.
      const double fetching = (double)(w.y.points * w.x.points * w.depth * output->channels) *
                              sizeof(float) / preparation->weight_rate;
      const double first = estimate(step, &w, preparation->machine,
                                    GF_MIN(w.block_rows, images * w.y.tiles), output->channels);
      const double cycles =
          estimate(step, &w, preparation->machine, images * w.y.tiles, output->channels) - first +
          gf_overlapped_cycles(first, fetching) + 0.15 * fetching;
      if (cycles < best_cycles) {
        best_cycles = cycles;
        *best = w;
      }
    }
  }
  return best_cycles;
}

double gf_winograd_cycles(const gf_step *step, const gf_preparation *preparation) {
  winograd best;
  return choose_tiles(step, preparation, &best);
}

static void pack_points(const gf_packing *packing, const gf_microkernels *simd, void *to,
                        int64_t first_row, int64_t end_row) {
  const gf_winograd_axis y =
      gf_winograd_axis_of((int)packing->variant[0], (int)packing->variant[1]);
  const gf_winograd_axis x =
      gf_winograd_axis_of((int)packing->variant[2], (int)packing->variant[3]);
  const gf_pack_job job = {.from = packing->source,
                           .row_stride = packing->row_stride,
                           .column_stride = 1,
                           .scale = packing->scale,
                           .to = to,
                           .depth = packing->rows,
                           .columns = packing->columns,
                           .panel_columns = packing->panel_columns,
                           .first_row = first_row,
                           .end_row = end_row};
  simd->winograd_pack(&job, &y, &x, packing->bytes / sizeof(float) / (size_t)(y.points * x.points));
}

gf_status gf_winograd_try(gf_step *step, const gf_preparation *preparation, double direct_cycles) {
  const gf_microkernels *simd = preparation->machine->simd;
  const gf_filter *filter = step->state;
  const int64_t channels = step->outputs[0].channels;
  winograd best = {};
  if (choose_tiles(step, preparation, &best) > 0.95 * direct_cycles) {
    return GF_OK;
  }
  winograd *w = gf_arena_copy(preparation->arena, &best, sizeof best);
  GF_TRY_ALLOC(w);
  GF_TRY_ALLOC(w->zeros = gf_channel_vector(preparation->arena, w->depth, 0));
  GF_NEW(w->axes, preparation->arena, 2);
  w->axes[0] = gf_winograd_axis_of((int)w->y.outputs, (int)step->y.size);
  w->axes[1] = gf_winograd_axis_of((int)w->x.outputs, (int)step->x.size);
  const int64_t out_width = w->block_width * w->x.outputs;
  block largest = {.w = w,
                   .rows = w->block_rows,
                   .width = w->block_width,
                   .in_width = out_width + step->x.size - 1,
                   .out_width = out_width,
                   .in_stride = pixel_floats(simd, w->depth),
                   .out_stride = pixel_floats(simd, channels) + 16};
  step->type = &winograd_step;
  step->state = w;
  GF_TRY_ALLOC(step->name = gf_arena_printf(preparation->arena, "winograd %dx%d",
                                            w->axes[0].outputs, w->axes[1].outputs));
  step->image_pixels = step->y.output * step->x.output;
  step->pixel_granule = w->y.outputs * step->x.output;
  step->channel_granule = w->panel_columns;
  step->scratch_bytes = (size_t)lay_out(&largest, NULL) * sizeof(float);
  step->weight_bytes =
      (size_t)(w->y.points * w->x.points * w->depth * gf_round_up(channels, (int64_t)simd->lanes)) *
      sizeof(float);
  const gf_packing packing = {.pack = pack_points,
                              .source = filter->data,
                              .scale = step->epilogue.scale,
                              .groups = 1,
                              .rows = w->depth,
                              .columns = channels,
                              .row_stride = filter->row_stride,
                              .column_stride = 1,
                              .panel_columns = w->panel_columns,
                              .variant = {w->y.outputs, step->y.size, w->x.outputs, step->x.size},
                              .bytes = step->weight_bytes};
  return gf_weights_request(preparation->weights, &packing, filter->lasting, &w->packed);
}
