// Convolution by Winograd's minimal filtering, with a tile size of its own along each axis.
//
// A block of tiles is transformed down its columns first. Then each of the resulting lines of
// points is transformed across, multiplied point by point, and transformed back. Last, the columns
// are transformed back.
#include "executors/cpu/steps/winograd.h"

// An odd number of cache lines, so that the points of one tile fall in different sets.
static int64_t plane_floats(int64_t floats) {
  return gf_round_up(floats, 32) + 16;
}

static int64_t pixel_floats(const gf_microkernels *simd, int64_t channels) {
  return gf_round_up(channels, (int64_t)simd->lanes) + (channels % 256 ? 0 : 16);
}

// The floats in scratch for one point of `items` items in each row of tiles.
static int64_t in_plane(const gf_winograd_work *k, int64_t items) {
  return plane_floats(k->block.rows * items * k->in_stride);
}

static int64_t out_plane(const gf_winograd_work *k, int64_t items) {
  return plane_floats(k->block.rows * items * k->out_stride);
}

// ---- Transforms of the image ----

// A job that reads the step's input from this pixel on, and measures it for the guard.
static gf_winograd_job first_job(const gf_winograd_work *k, int64_t pixel, float *energies) {
  const gf_filter_survey *survey = k->w->plain.survey;
  return (gf_winograd_job){.from = gf_matrix_at(&k->tile->inputs[0], pixel, 0),
                           .energy_weights = survey ? survey->energy_weights : NULL,
                           .energies = energies};
}

// A job that stores row `r` of tiles in the step's output.
static gf_winograd_job final_job(const gf_winograd_work *k, int64_t r, int64_t pixel) {
  const int64_t channel = k->tile->rect.channel;
  const uint8_t *spoiled = k->spoiled + r * k->w->tiles.y.outputs * k->block.out_width;
  return (gf_winograd_job){.to = gf_matrix_at(&k->tile->output, pixel, channel),
                           .channels = k->columns,
                           .epilogue = gf_tile_epilogue(k->step, k->tile, pixel, channel),
                           .skipped = k->any_spoiled ? spoiled : NULL};
}

static void transform_columns_in(const gf_winograd_work *k) {
  const gf_winograd_block *b = &k->block;
  for (int64_t r = 0; r < b->rows; r++) {
    const gf_winograd_row row = gf_winograd_row_of(k->step, &k->w->tiles, b, r);
    gf_winograd_job job = first_job(k, row.in_image + b->in_x, k->energies + r * b->in_width);
    job.axis = &k->w->axes[0];
    job.from_item_stride = k->tile->inputs[0].stride;
    job.from_point_stride = k->step->x.input * job.from_item_stride;
    job.to = k->lines_in + r * b->in_width * k->in_stride;
    job.to_point_stride = in_plane(k, b->in_width);
    job.to_item_stride = k->in_stride;
    job.items = b->in_width;
    job.channels = k->w->depth;
    job.first = row.in_y;
    job.limit = k->w->tiles.y.inputs;
    job.zeros = k->w->zeros;
    k->transform_input(&job);
  }
}

static void transform_columns_out(const gf_winograd_work *k) {
  const gf_winograd_block *b = &k->block;
  const int64_t width = k->step->x.output;
  for (int64_t r = 0; r < b->rows; r++) {
    const gf_winograd_row row = gf_winograd_row_of(k->step, &k->w->tiles, b, r);
    gf_winograd_job job = final_job(k, r, row.out_pixel);
    job.axis = &k->w->axes[0];
    job.from = k->lines_out + r * b->out_width * k->out_stride;
    job.from_point_stride = out_plane(k, b->out_width);
    job.from_item_stride = k->out_stride;
    job.to_item_stride = k->tile->output.stride;
    job.to_point_stride = width * job.to_item_stride;
    job.residual_item_stride = job.epilogue.residual_stride;
    job.epilogue.residual_stride *= width;
    job.skipped_point_stride = b->out_width;
    job.skipped_item_stride = 1;
    job.items = b->out_width;
    job.limit = row.out_height;
    k->transform_output(&job);
  }
}

static void transform_line_in(const gf_winograd_work *k, int64_t i) {
  const gf_winograd_block *b = &k->block;
  const bool is_first = k->w->tiles.y.points == 1;
  for (int64_t r = 0; r < b->rows; r++) {
    gf_winograd_job job =
        is_first
            ? first_job(k, (b->row + r) * k->step->x.input + b->in_x, k->energies + r * b->width)
            : (gf_winograd_job){.from = k->lines_in + i * in_plane(k, b->in_width) +
                                        r * b->in_width * k->in_stride};
    job.axis = &k->w->axes[1];
    job.from_point_stride = is_first ? k->tile->inputs[0].stride : (size_t)k->in_stride;
    job.to = k->points_in + r * b->width * k->in_stride;
    job.to_point_stride = in_plane(k, b->width);
    job.to_item_stride = k->in_stride;
    job.items = b->width;
    job.channels = is_first ? k->w->depth : gf_round_up(k->w->depth, (int64_t)k->tile->simd->lanes);
    job.first = b->out_x - k->step->x.before - b->in_x;
    job.step = k->w->tiles.x.outputs;
    job.limit = b->in_width;
    job.zeros = k->w->zeros;
    k->transform_input(&job);
  }
}

static void transform_line_out(const gf_winograd_work *k, int64_t i) {
  const gf_winograd_block *b = &k->block;
  const bool is_final = k->w->tiles.y.points == 1;
  for (int64_t r = 0; r < b->rows; r++) {
    gf_winograd_job job =
        is_final
            ? final_job(k, r, (b->row + r) * k->step->x.output + b->out_x)
            : (gf_winograd_job){.to = k->lines_out + i * out_plane(k, b->out_width) +
                                      r * b->out_width * k->out_stride,
                                .channels = gf_round_up(k->columns, (int64_t)k->tile->simd->lanes)};
    job.axis = &k->w->axes[1];
    job.from = k->points_out + r * b->width * k->out_stride;
    job.from_point_stride = out_plane(k, b->width);
    job.from_item_stride = k->out_stride;
    job.to_point_stride = is_final ? k->tile->output.stride : (size_t)k->out_stride;
    job.skipped_point_stride = 1;
    job.items = b->width;
    job.step = k->w->tiles.x.outputs;
    job.limit = b->out_width;
    k->transform_output(&job);
  }
}

// ---- Products ----

// The products of one line of points. The only line of an upright filter is that down the columns.
typedef struct GF_NAMED_FIELDS line_products {
  int64_t line, points;
  const float *in;
  float *out;
  int64_t in_plane, out_plane;
} line_products;

static gf_gemm_job point_product(const gf_winograd_work *k) {
  return (gf_gemm_job){.rows = k->block.rows * k->block.width,
                       .columns = gf_round_up(k->columns, (int64_t)k->tile->simd->lanes),
                       .segments = 1,
                       .depth = k->w->depth,
                       .a_stride = k->in_stride,
                       .panel_columns = k->w->panel_columns,
                       .c_stride = k->out_stride};
}

static void multiply_by_stored(const gf_winograd_work *k, const line_products *line) {
  const gf_winograd *w = k->w;
  const int64_t point_floats =
      w->depth * gf_round_up(k->step->outputs[0].channels, (int64_t)k->tile->simd->lanes);
  const float *weights = (const float *)w->points + k->tile->rect.channel * w->depth;
  gf_gemm_job job = point_product(k);
  for (int64_t j = 0; j < line->points; j++) {
    const int64_t point = line->line * line->points + j;
    job.a = line->in + j * line->in_plane;
    job.b = weights + point * point_floats;
    job.next_b = point + 1 < w->tiles.y.points * w->tiles.x.points ? job.b + point_floats : weights;
    job.c = line->out + j * line->out_plane;
    k->gemm(&job);
  }
}

// Works out the line's points a panel at a time. Meanwhile each product fetches a part of the next.
static void multiply_by_plain(const gf_winograd_work *k, const line_products *line) {
  const gf_winograd *w = k->w;
  const bool is_upright = w->tiles.x.points == 1;
  const int64_t taps = w->plain.height * w->plain.width;
  const float *first = (const float *)w->plain.packed + k->tile->rect.channel * taps * w->depth;
  gf_gemm_job job = point_product(k);
  const int64_t columns = (int64_t)job.columns;
  for (int64_t column = 0; column < columns; column += w->panel_columns) {
    job.columns = GF_MIN(w->panel_columns, columns - column);
    const int64_t floats = w->depth * (int64_t)job.columns;
    const float *panel = first + column * taps * w->depth;
    const float *next = column + w->panel_columns < columns ? panel + taps * floats : first;
    k->tile->simd->winograd_filter(&(gf_winograd_filter_job){.y = &w->axes[is_upright],
                                                             .x = &w->axes[!is_upright],
                                                             .line = (int)line->line,
                                                             .from = panel,
                                                             .tap_stride = floats,
                                                             .to = k->filter_points,
                                                             .point_stride = plane_floats(floats),
                                                             .floats = floats});
    for (int64_t j = 0; j < line->points; j++) {
      job.a = line->in + j * line->in_plane;
      job.b = k->filter_points + j * plane_floats(floats);
      job.next_b = j < taps ? next + j * floats : NULL;
      job.c = line->out + j * line->out_plane + column;
      k->gemm(&job);
    }
  }
}

static void multiply(const gf_winograd_work *k, const line_products *line) {
  if (k->w->stores_points) {
    multiply_by_stored(k, line);
  } else {
    multiply_by_plain(k, line);
  }
}

// From the first transform's results to the output.
static void convolve_tiles(const gf_winograd_work *k) {
  const gf_winograd_tiles *tiles = &k->w->tiles;
  const bool is_upright = tiles->x.points == 1;
  line_products line = {.points = is_upright ? tiles->y.points : tiles->x.points,
                        .in = is_upright ? k->lines_in : k->points_in,
                        .out = is_upright ? k->lines_out : k->points_out,
                        .in_plane = in_plane(k, k->block.width),
                        .out_plane = out_plane(k, k->block.width)};
  if (is_upright) {
    multiply(k, &line);
  }
  for (; !is_upright && line.line < tiles->y.points; line.line++) {
    if (tiles->y.points > 1) {
      transform_line_in(k, line.line);
    }
    multiply(k, &line);
    transform_line_out(k, line.line);
  }
  if (tiles->y.points > 1) {
    transform_columns_out(k);
  }
}

// ---- Blocks ----

static void activate(const gf_winograd_work *k) {
  const gf_matrix *output = &k->tile->output;
  for (int64_t r = 0; r < k->block.rows; r++) {
    const gf_winograd_row row = gf_winograd_row_of(k->step, &k->w->tiles, &k->block, r);
    for (int64_t y = 0; y < row.out_height; y++) {
      float *stored =
          gf_matrix_at(output, row.out_pixel + y * k->step->x.output, k->tile->rect.channel);
      k->tile->simd->map(&(gf_map_job){.function = k->step->epilogue.activation,
                                       .x = {.data = stored, .stride = output->stride},
                                       .out = stored,
                                       .out_stride = output->stride,
                                       .rows = k->block.out_width,
                                       .columns = k->columns});
    }
  }
}

// Takes that many floats of the scratch, which is null if it is only being measured.
static void *carve(float *scratch, int64_t *used, int64_t floats) {
  void *part = scratch ? scratch + *used : NULL;
  *used += gf_round_up(floats, GF_ALIGNMENT / sizeof(float));
  return part;
}

// Gives how many bytes the block takes.
static size_t lay_out(gf_winograd_work *k, float *scratch) {
  const gf_winograd *w = k->w;
  const gf_winograd_block *b = &k->block;
  const int64_t lines = w->tiles.y.points > 1 ? w->tiles.y.points : 0;
  const int64_t across = w->tiles.x.points > 1 ? w->tiles.x.points : 0;
  const int64_t filter_points = w->stores_points ? 0 : (across ? across : lines);
  int64_t used = 0;
  k->energies = carve(scratch, &used, b->rows * b->in_width + b->rows * b->width);
  k->spoiled = carve(scratch, &used,
                     gf_ceil_div(b->rows * w->tiles.y.outputs * b->out_width, sizeof(float)));
  // The guard's sums come after the tiles', so they take the same place.
  const size_t guard_end =
      w->is_exact ? 0 : used * sizeof(float) + gf_winograd_guard_bytes(w, k->out_stride);
  k->guard_scratch = carve(scratch, &used, 0);
  k->lines_in = carve(scratch, &used, lines * in_plane(k, b->in_width));
  k->lines_out = carve(scratch, &used, lines * out_plane(k, b->out_width));
  k->points_in = carve(scratch, &used, across * in_plane(k, b->width));
  k->points_out = carve(scratch, &used, across * out_plane(k, b->width));
  k->filter_points =
      carve(scratch, &used, filter_points * plane_floats(w->depth * w->panel_columns));
  return GF_MAX(used * sizeof(float), guard_end);
}

static int64_t block_outputs(const gf_winograd_work *k) {
  int64_t rows = 0;
  for (int64_t r = 0; r < k->block.rows; r++) {
    rows += gf_winograd_row_of(k->step, &k->w->tiles, &k->block, r).out_height;
  }
  return rows * k->block.out_width;
}

static void compute_block(gf_winograd_work *k) {
  const gf_filter_survey *survey = k->w->plain.survey;
  lay_out(k, k->tile->scratch);
  const bool suits_tiles = k->w->is_exact || survey->suits_tiles;
  if (suits_tiles && k->w->tiles.y.points > 1) {
    transform_columns_in(k);
  } else if (suits_tiles) {
    transform_line_in(k, 0);
  }
  const int64_t spoiled = k->w->is_exact ? 0 : gf_winograd_find_spoiled(k);
  k->any_spoiled = spoiled > 0;
  if (!spoiled || spoiled < block_outputs(k)) {
    convolve_tiles(k);
  }
  if (spoiled) {
    gf_winograd_compute_spoiled(k);
  }
  if (k->step->epilogue.activation.op > GF_MAP_CLAMP) {
    activate(k);
  }
}

void gf_winograd_compute(const gf_step *step, const gf_tile *tile) {
  const gf_winograd *w = step->state;
  const int64_t columns = tile->rect.end_channel - tile->rect.channel;
  const gf_microkernels *simd = tile->simd;
  gf_winograd_work work = {
      .step = step,
      .w = w,
      .tile = tile,
      .transform_input = w->is_exact ? simd->integer.winograd_input : simd->winograd_input,
      .transform_output = w->is_exact ? simd->integer.winograd_output : simd->winograd_output,
      .gemm = w->is_exact ? simd->integer.gemm[GF_PAIRS] : simd->gemm,
      .columns = columns,
      .in_stride = pixel_floats(simd, w->depth),
      .out_stride = pixel_floats(simd, columns)};
  while (gf_winograd_next_block(step, &w->tiles, &tile->rect, &work.block)) {
    compute_block(&work);
  }
}

size_t gf_winograd_scratch_bytes(const gf_step *step, const gf_microkernels *simd) {
  const gf_winograd *w = step->state;
  // Some of the channels may be padded where all of them are not.
  gf_winograd_work largest = {.w = w,
                              .block = gf_winograd_largest_block(&w->tiles),
                              .in_stride = pixel_floats(simd, w->depth),
                              .out_stride = pixel_floats(simd, step->outputs[0].channels) + 16};
  return lay_out(&largest, NULL);
}
