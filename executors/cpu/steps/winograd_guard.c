// Keeps Winograd's tiles from spoiling outputs with values that their windows do not hold.
//
// Every output of a tile gets rounding errors in proportion to all of the tile's inputs. So an
// output is taken from its tile only if those are finite, and its own window holds a pixel that is
// not much fainter than they are on average. Any other is *spoiled*, and is computed as a plain
// sum. A pixel's *energy* is the sum of the squares of its channels, each weighted by how strongly
// the filter reads it.
//
// The verdict depends on the tile's own inputs alone, and so not on how the work is cut.
#include <math.h>

#include "executors/cpu/steps/winograd.h"
#include "executors/cpu/steps/winograd_points.h"

enum {
  MAX_POINTS = GF_WINOGRAD_MAX_POINTS,
  PROBES = MAX_POINTS * MAX_POINTS,
  SUMMED_TOGETHER = 96
};

// How many times the rounding error of a plain sum a faint window may get, and how many times
// fainter than its tile it may be, whatever the tile's size.
static const double largest_error = 400, largest_contrast = 16;

// A window with this little of the energy that it needs shows that the tile holds an outlier. That
// would also swamp the outputs which read it through a small weight, so the whole tile is spoiled.
static const float outlier_contrast = 1.0F / 32;

// Below this, squares may have underflowed. Those of values from 2e19 up overflow, long before a
// transform could.
static const float faintest_tile = 1e-28F;

float gf_winograd_least_energy(const gf_winograd_tiles *tiles) {
  const double growth = gf_winograd_error_growth((int)tiles->y.points) *
                        gf_winograd_error_growth((int)tiles->x.points);
  const double contrast = GF_MIN(largest_error / growth, largest_contrast);
  return (float)(1 / (contrast * contrast * (double)(tiles->y.points * tiles->x.points)));
}

// ---- Finding the spoiled outputs ----

typedef struct GF_NAMED_FIELDS tile_row {
  const gf_winograd_work *work;
  gf_winograd_row at;
  const float *energies;
  uint8_t *spoiled;
  // The pixels that a window holds in full. Its last block of phases may be there only in part.
  int64_t window_height, window_width;
} tile_row;

// The first input column of tile `t` of the block.
static int64_t left_of(const tile_row *row, int64_t t) {
  const gf_winograd_work *k = row->work;
  return k->block.out_x + t * k->w->tiles.x.outputs - k->step->x.before;
}

static const float *pixel_at(const tile_row *row, int64_t y, int64_t x) {
  const gf_winograd_work *k = row->work;
  const bool inside = y >= 0 && y < k->w->tiles.y.inputs && x >= 0 && x < k->w->tiles.x.inputs;
  return inside ? gf_matrix_at(&k->tile->inputs[0], row->at.in_image + y * k->step->x.input + x, 0)
                : k->w->zeros;
}

static void measure(const gf_winograd_work *k, const float *const *pixels, int64_t count,
                    float *energies) {
  const gf_filter_survey *survey = k->w->plain.survey;
  k->tile->simd->energies(pixels, count, survey->energy_weights, k->w->depth, energies);
}

static float tile_energy(const tile_row *row, int64_t t) {
  const gf_winograd_work *k = row->work;
  if (k->w->tiles.y.points == 1) {
    return row->energies[t];
  }
  const int64_t left = left_of(row, t) - k->block.in_x;
  const int64_t end = GF_MIN(left + k->w->tiles.x.points, k->block.in_width);
  float energy = 0;
  for (int64_t x = GF_MAX(left, 0); x < end; x++) {
    energy += row->energies[x];
  }
  return energy;
}

static bool are_zeros(const float *const *pixels, int64_t count, int64_t channels) {
  uint32_t any = 0;
  for (int64_t i = 0; i < count; i++) {
#pragma omp simd reduction(| : any)
    for (int64_t c = 0; c < channels; c++) {
      uint32_t bits;
      memcpy(&bits, pixels[i] + c, sizeof bits);
      any |= bits;
    }
  }
  return any << 1 == 0;
}

// Gives the energy of each of the tile's pixels, row by row. False if they are all zeros.
static bool measure_tile(const tile_row *row, int64_t t, float energy, float *energies) {
  const gf_winograd *w = row->work->w;
  const int64_t height = w->tiles.y.points;
  const int64_t width = w->tiles.x.points;
  const float *pixels[PROBES];
  for (int64_t y = 0; y < height; y++) {
    for (int64_t x = 0; x < width; x++) {
      pixels[y * width + x] = pixel_at(row, row->at.in_y + y, left_of(row, t) + x);
    }
  }
  if (energy < faintest_tile && are_zeros(pixels, height * width, w->depth)) {
    return false;
  }
  measure(row->work, pixels, height * width, energies);
  return true;
}

// The brightest pixel in each window of one of the tile's rows.
static void find_peaks(const tile_row *row, const float *energies, float *peaks) {
  const int64_t width = row->work->w->tiles.x.points;
  memcpy(peaks, energies, (size_t)width * sizeof(float));
  for (int64_t tap = 1; tap < row->window_height; tap++) {
    for (int64_t x = 0; x < width; x++) {
      peaks[x] = GF_MAX(peaks[x], energies[tap * width + x]);
    }
  }
  for (int64_t tap = 1; tap < row->window_width; tap++) {
    for (int64_t x = 0; x < width - tap; x++) {
      peaks[x] = GF_MAX(peaks[x], peaks[x + 1]);
    }
  }
}

// Looks at every window of a tile, and gives how many it marks.
static int64_t mark_tile(const tile_row *row, int64_t t, float energy) {
  const gf_winograd_work *k = row->work;
  const int64_t first = t * k->w->tiles.x.outputs;
  const int64_t outputs = GF_MIN(k->w->tiles.x.outputs, k->block.out_width - first);
  float energies[PROBES];
  if (isfinite(energy) && !measure_tile(row, t, energy, energies)) {
    return 0;  // A tile of zeros is exact.
  }
  const float least = energy * k->w->least_energy;
  bool wholly = !isfinite(energy) || energy < faintest_tile;
  int64_t count = 0;
  for (int64_t y = 0; !wholly && y < row->at.out_height; y++) {
    float peaks[MAX_POINTS];
    find_peaks(row, energies + y * k->w->tiles.x.points, peaks);
    for (int64_t x = 0; x < outputs; x++) {
      row->spoiled[y * k->block.out_width + first + x] = peaks[x] < least;
      count += peaks[x] < least;
      wholly |= peaks[x] < least * outlier_contrast;
    }
  }
  for (int64_t y = 0; wholly && y < row->at.out_height; y++) {
    memset(row->spoiled + y * k->block.out_width + first, 1, (size_t)outputs);
  }
  return wholly ? row->at.out_height * outputs : count;
}

// Each window holds one pixel of a lattice as coarse as the window. Nearly always all of those are
// bright enough, and the others need not be measured.
static int64_t mark_row(const tile_row *row) {
  const gf_winograd_work *k = row->work;
  const gf_winograd_tiles *tiles = &k->w->tiles;
  const int64_t stride = (int64_t)k->tile->inputs[0].stride;
  const int64_t down = gf_ceil_div(row->at.out_height, row->window_height);
  const int64_t across = gf_ceil_div(tiles->x.outputs, row->window_width);
  const int64_t together = PROBES / (down * across);
  int64_t count = 0;
  for (int64_t first = 0; first < k->block.width; first += together) {
    const int64_t width = GF_MIN(together, k->block.width - first);
    const float *pixels[PROBES];  // [point of the lattice][tile]
    float energies[PROBES];
    int64_t probes = 0;
    // A window that reaches past the image's end holds its last pixel.
    for (int64_t i = 1; i <= down; i++) {
      const float *line =
          pixel_at(row, GF_MIN(row->at.in_y + i * row->window_height, tiles->y.inputs) - 1, 0);
      for (int64_t j = 1; j <= across; j++) {
        int64_t end = left_of(row, first) + j * row->window_width;
        for (int64_t t = 0; t < width; t++, end += tiles->x.outputs) {
          pixels[probes++] = line + (GF_MIN(end, tiles->x.inputs) - 1) * stride;
        }
      }
    }
    measure(k, pixels, probes, energies);
    for (int64_t t = 0; t < width; t++) {
      const float energy = tile_energy(row, first + t);
      bool sound = energy >= faintest_tile && energy < INFINITY;
      for (int64_t probe = t; probe < probes; probe += width) {
        sound &= energies[probe] >= energy * k->w->least_energy;
      }
      count += sound ? 0 : mark_tile(row, first + t, energy);
    }
  }
  return count;
}

int64_t gf_winograd_find_spoiled(const gf_winograd_work *work) {
  const gf_winograd *w = work->w;
  const gf_winograd_block *b = &work->block;
  const gf_filter_survey *survey = w->plain.survey;
  const int64_t row_outputs = w->tiles.y.outputs * b->out_width;
  memset(work->spoiled, 0, (size_t)(b->rows * row_outputs));
  tile_row row = {.work = work,
                  .window_height = w->plain.height / w->plain.row_phases,
                  .window_width = w->plain.width / w->plain.column_phases};
  int64_t count = 0;
  for (int64_t r = 0; r < b->rows; r++) {
    row.at = gf_winograd_row_of(work->step, &w->tiles, b, r);
    row.energies = work->energies + r * (w->tiles.y.points == 1 ? b->width : b->in_width);
    row.spoiled = work->spoiled + r * row_outputs;
    if (survey->suits_tiles) {
      count += mark_row(&row);
    } else {
      memset(row.spoiled, 1, (size_t)(row.at.out_height * b->out_width));
      count += row.at.out_height * b->out_width;
    }
  }
  return count;
}

// ---- Computing them ----

typedef struct GF_NAMED_FIELDS window_corner {
  int64_t image, y, x;  // In the input.
  int64_t out_pixel;
} window_corner;

// The sums, a panel of the filter, and a product's table.
size_t gf_winograd_guard_bytes(const gf_winograd *w, int64_t out_stride) {
  const int64_t taps = w->plain.height * w->plain.width;
  return (SUMMED_TOGETHER * out_stride + taps * w->plain.depth * w->panel_columns) * sizeof(float) +
         SUMMED_TOGETHER * taps * sizeof(float *);
}

// Fills a product's table with the input under each tap of the plain filter.
static void point_at_taps(const gf_winograd_work *k, const window_corner *corners, int64_t count,
                          const float **table) {
  const gf_plain_filter *plain = &k->w->plain;
  const gf_winograd_tiles *tiles = &k->w->tiles;
  for (int64_t tap = 0; tap < plain->height * plain->width; tap++, table += count) {
    const int64_t down = tap / plain->width;
    const int64_t across = tap % plain->width;
    const int64_t phase =
        down % plain->row_phases * plain->column_phases + across % plain->column_phases;
    const int64_t rows = down / plain->row_phases;
    const int64_t columns = across / plain->column_phases;
    for (int64_t i = 0; i < count; i++) {
      const int64_t y = corners[i].y + rows;
      const int64_t x = corners[i].x + columns;
      table[i] =
          y >= 0 && y < tiles->y.inputs && x >= 0 && x < tiles->x.inputs
              ? gf_matrix_at(&k->tile->inputs[0], corners[i].image + y * k->step->x.input + x,
                             phase * plain->depth)
              : k->w->zeros;
    }
  }
}

// Does a product for which no filter is packed, a panel at a time.
static void multiply_by_source(const gf_winograd_work *k, const gf_gemm_job *whole, float *panel) {
  const gf_filter *source = &k->w->plain.source;
  const float *scale = k->step->epilogue.scale;
  for (size_t column = 0; column < whole->columns; column += whole->panel_columns) {
    const int64_t channel = k->tile->rect.channel + (int64_t)column;
    gf_gemm_job job = *whole;
    job.columns = GF_MIN(whole->panel_columns, whole->columns - column);
    k->tile->simd->pack(&(gf_pack_job){.from = (const char *)source->data + channel * sizeof(float),
                                       .row_stride = source->row_stride,
                                       .column_stride = 1,
                                       .scale = scale ? scale + channel : NULL,
                                       .to = panel,
                                       .depth = job.segments * job.depth,
                                       .columns = job.columns,
                                       .panel_columns = job.panel_columns,
                                       .end_row = job.segments * job.depth});
    job.b = panel;
    job.c += column;
    job.epilogue.bias = job.epilogue.bias ? job.epilogue.bias + column : NULL;
    job.epilogue.residual = job.epilogue.residual ? job.c : NULL;
    k->tile->simd->gemm(&job);
  }
}

static void sum_windows(const gf_winograd_work *k, const window_corner *corners, int64_t count) {
  const gf_plain_filter *plain = &k->w->plain;
  const int64_t channel = k->tile->rect.channel;
  const int64_t taps = plain->height * plain->width;
  const size_t bytes = (size_t)k->columns * sizeof(float);
  float *sums = k->guard_scratch;
  float *panel = sums + SUMMED_TOGETHER * k->out_stride;
  const float **table = (const float **)(panel + taps * plain->depth * k->w->panel_columns);
  point_at_taps(k, corners, count, table);
  gf_epilogue epilogue = gf_tile_epilogue(k->step, k->tile, corners[0].out_pixel, channel);
  if (epilogue.residual) {
    for (int64_t i = 0; i < count; i++) {
      const int64_t onward = corners[i].out_pixel - corners[0].out_pixel;
      memcpy(sums + i * k->out_stride, epilogue.residual + onward * epilogue.residual_stride,
             bytes);
    }
    epilogue.residual = sums;
    epilogue.residual_stride = k->out_stride;
  }
  if (epilogue.activation.op > GF_MAP_CLAMP) {
    epilogue.activation.op = GF_MAP_COPY;
  }
  gf_gemm_job job = {.rows = count,
                     .columns = k->columns,
                     .segments = taps,
                     .depth = plain->depth,
                     .a_table = table,
                     .panel_columns = k->w->panel_columns,
                     .c = sums,
                     .c_stride = k->out_stride,
                     .epilogue = epilogue};
  if (plain->packed) {
    job.b = (const float *)plain->packed + channel * taps * plain->depth;
    k->tile->simd->gemm(&job);
  } else {
    multiply_by_source(k, &job, panel);
  }
  for (int64_t i = 0; i < count; i++) {
    memcpy(gf_matrix_at(&k->tile->output, corners[i].out_pixel, channel), sums + i * k->out_stride,
           bytes);
  }
}

void gf_winograd_compute_spoiled(const gf_winograd_work *work) {
  const gf_winograd_block *b = &work->block;
  const gf_winograd_tiles *tiles = &work->w->tiles;
  window_corner corners[SUMMED_TOGETHER];
  int64_t count = 0;
  for (int64_t r = 0; r < b->rows; r++) {
    const gf_winograd_row row = gf_winograd_row_of(work->step, tiles, b, r);
    for (int64_t y = 0; y < row.out_height; y++) {
      const uint8_t *spoiled = work->spoiled + (r * tiles->y.outputs + y) * b->out_width;
      for (int64_t x = 0; x < b->out_width; x++) {
        corners[count] = (window_corner){.image = row.in_image,
                                         .y = row.in_y + y,
                                         .x = b->out_x + x - work->step->x.before,
                                         .out_pixel = row.out_pixel + y * work->step->x.output + x};
        count += spoiled[x];
        if (count == SUMMED_TOGETHER) {
          sum_windows(work, corners, count);
          count = 0;
        }
      }
    }
  }
  if (count) {
    sum_windows(work, corners, count);
  }
}
