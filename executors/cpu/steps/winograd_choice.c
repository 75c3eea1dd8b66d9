// Chooses between a direct convolution and Winograd's, the size of its tiles, and whether to store
// the filter's points. Then gets the step ready.
#include <math.h>

#include "executors/cpu/steps/gemm_model.h"
#include "executors/cpu/steps/winograd.h"
#include "executors/cpu/steps/winograd_points.h"

enum { LEAST_CHANNELS = 8, LEAST_BLOCK = 24, LARGEST_BLOCK = 96 };
// A deadline is not noticed while one filter is surveyed.
enum { LARGEST_FILTER = 1 << 26 };
// The guard is busiest in a network's first layers, whose filters cost little to keep twice.
enum { SMALL_FILTER_BYTES = 96 << 10 };
static const double largest_error_growth = 50;
// In cycles for each byte that stored points take beyond the plain filter: what they must save in
// every run to be worth the memory, and what it takes to work them out and write them to fresh
// pages.
static const double memory_price = 0.06, packing_price = 0.6;

// For one vector of one line, in either direction; the stores or the arithmetic set the pace.
static double transform_cycles(int64_t points) {
  return points == 1 ? 0 : (double)points * (1.1 + 0.07 * (double)points);
}

static double point_count(const gf_winograd *w) {
  return (double)(w->tiles.y.points * w->tiles.x.points);
}

static double plain_bytes(const gf_step *step, const gf_winograd *w, int64_t channels) {
  return (double)(step->y.size * step->x.size * w->depth * channels) * sizeof(float);
}

// The bytes that a block reads for so many output channels.
static double weight_bytes(const gf_step *step, const gf_winograd *w, int64_t channels) {
  return w->stores_points ? point_count(w) * (double)(w->depth * channels) * sizeof(float)
                          : plain_bytes(step, w, channels);
}

// For one block's products at all points, with the work on the filter if that is not stored.
static double product_cycles(const gf_step *step, const gf_winograd *w, const gf_machine *machine,
                             int64_t tiles, int64_t channels) {
  const double products = gf_gemm_cycles(machine, tiles, channels, w->depth, w->panel_columns);
  if (w->stores_points) {
    return point_count(w) * products *
           (w->is_exact ? machine->simd->integer.term_cycles[GF_PAIRS] : 1);
  }
  // A vector of a point goes to the second-level cache, and each tap that it reads takes about
  // half a cycle. Along two axes, a line's points share the taps of its rows.
  const int64_t lanes = (int64_t)machine->simd->lanes;
  const double storing = 2 * (double)lanes * sizeof(float) / machine->level2_rate;
  const double taps = (double)(step->y.size * step->x.size);
  const double reads = w->tiles.y.points == 1 || w->tiles.x.points == 1
                           ? taps
                           : (double)step->x.size / 2 + taps / (double)w->tiles.x.points;
  const double vectors = (double)(w->depth * gf_ceil_div(channels, lanes));
  // Each line reads the plain filter again, and waits for what has left the second level.
  const double plain = plain_bytes(step, w, channels);
  const double lines = w->tiles.x.points == 1 ? 1 : (double)w->tiles.y.points;
  const double waiting = plain / gf_machine_rate(machine, plain) - plain / machine->level2_rate;
  return point_count(w) * (products + vectors * (storing + 0.5 * reads)) + lines * waiting;
}

static double estimate(const gf_step *step, const gf_winograd *w, const gf_machine *machine,
                       int64_t tile_rows, int64_t channels) {
  const gf_winograd_tiles *t = &w->tiles;
  const int64_t lanes = (int64_t)machine->simd->lanes;
  const int64_t blocks =
      gf_ceil_div(tile_rows, t->block_rows) * gf_ceil_div(t->x.tiles, t->block_width);
  const int64_t tiles = gf_ceil_div(tile_rows * t->x.tiles, blocks);
  const double products = product_cycles(step, w, machine, tiles, channels);
  const double weights = weight_bytes(step, w, channels);
  // Each line is also written to cache and read back, as is half of each point.
  const double vectors = (double)(gf_ceil_div(w->depth, lanes) + gf_ceil_div(channels, lanes));
  const double lines = (double)(tiles * t->x.outputs * (t->y.points > 1 ? t->y.points : 0));
  const double points = (double)tiles * point_count(w);
  const double item_bytes = vectors * (double)lanes * sizeof(float);
  const double rate = gf_machine_rate(machine, weights + lines * item_bytes);
  const double transforms = (vectors + 4) * (double)tiles *
                            ((double)t->x.outputs * transform_cycles(t->y.points) +
                             (double)t->y.points * transform_cycles(t->x.points));
  const double traffic = (lines + points * 0.5) * item_bytes / rate;
  double cycles = (double)blocks * (transforms + traffic) + products;
  cycles += (double)(blocks - 1) * gf_overlapped_cycles(products, weights / rate);
  return cycles +
         gf_activation_cycles(step, machine, tile_rows * t->y.outputs * step->x.output, channels);
}

static double winograd_cycles(const gf_step *step, const gf_machine *machine, int64_t pixels,
                              int64_t channels) {
  const gf_winograd *w = step->state;
  return estimate(step, w, machine, GF_MAX(gf_winograd_rows_before(step, &w->tiles, pixels), 1),
                  channels);
}

static const gf_step_type winograd_step = {.name = "winograd",
                                           .treats_samples_alike = true,
                                           .cycles = winograd_cycles,
                                           .compute = gf_winograd_compute};

gf_winograd gf_winograd_lay_tiles(const gf_step *step, const gf_machine *machine, int64_t height,
                                  int64_t width, bool stores_points) {
  const int64_t channels = step->outputs[0].channels;
  gf_winograd w = {.tiles = {.y = gf_winograd_tiling_of(&step->y, height),
                             .x = gf_winograd_tiling_of(&step->x, width)},
                   .depth = step->inputs[0].channels,
                   .panel_columns = gf_gemm_panel_columns(machine->simd, channels),
                   .stores_points = stores_points};
  // Enough tiles to pay for fetching the weights, and else as many as leave half the cache free.
  const double tile_bytes =
      (double)((w.tiles.y.points * width + w.tiles.x.points) * (w.depth + channels)) *
      sizeof(float);
  const int64_t fitting = (int64_t)(machine->level2 / 2 / tile_bytes);
  gf_winograd_size_blocks(
      &w.tiles,
      GF_MIN(GF_MAX(fitting, stores_points ? LEAST_BLOCK : 2 * LEAST_BLOCK), LARGEST_BLOCK));
  return w;
}

// The cycles of the whole step, and a price for the memory that it takes beyond the plain filter.
static double total_cost(const gf_step *step, const gf_winograd *w,
                         const gf_preparation *preparation, double byte_price) {
  const gf_operand *output = &step->outputs[0];
  const int64_t rows = output->pixels / (step->y.output * step->x.output) * w->tiles.y.tiles;
  const double bytes = weight_bytes(step, w, output->channels);
  // The first block brings the weights in.
  const double first =
      estimate(step, w, preparation->machine, GF_MIN(w->tiles.block_rows, rows), output->channels);
  return estimate(step, w, preparation->machine, rows, output->channels) - first +
         gf_overlapped_cycles(first, bytes / preparation->weight_rate) +
         byte_price * (bytes - plain_bytes(step, w, output->channels));
}

double gf_winograd_cost(const gf_step *step, const gf_winograd *w,
                        const gf_preparation *preparation) {
  return total_cost(step, w, preparation, memory_price);
}

// Only a filter that is the plain one can be worked out from that.
static double choose_tiles(const gf_step *step, const gf_preparation *preparation, bool is_plain,
                           gf_winograd *best) {
  const gf_filter *filter = step->state;
  const int64_t taps = step->y.size * step->x.size;
  const int64_t depth = step->inputs[0].channels;
  double best_cost = INFINITY;
  if (filter->groups > 1 || filter->in_bf16_pairs || filter->is_rounded ||
      filter->column_stride != 1 || taps == 1 || depth < LEAST_CHANNELS ||
      !gf_winograd_suits(&step->y) || !gf_winograd_suits(&step->x) ||
      taps * depth * step->outputs[0].channels > LARGEST_FILTER) {
    return best_cost;
  }
  const int64_t tallest = step->y.size == 1 ? 1 : GF_WINOGRAD_MAX_POINTS + 1 - step->y.size;
  const int64_t widest = step->x.size == 1 ? 1 : GF_WINOGRAD_MAX_POINTS + 1 - step->x.size;
  for (int64_t height = GF_MIN(2, tallest); height <= tallest; height++) {
    for (int64_t width = GF_MIN(2, widest); width <= widest; width++) {
      if (gf_winograd_error_growth((int)(height + step->y.size - 1)) *
              gf_winograd_error_growth((int)(width + step->x.size - 1)) >
          largest_error_growth) {
        break;
      }
      for (int stores = !is_plain; stores < 2; stores++) {
        const gf_winograd w =
            gf_winograd_lay_tiles(step, preparation->machine, height, width, stores);
        const double cost = gf_winograd_cost(step, &w, preparation);
        if (cost < best_cost) {
          best_cost = cost;
          *best = w;
        }
      }
    }
  }
  return best_cost;
}

double gf_winograd_cycles(const gf_step *step, const gf_preparation *preparation) {
  gf_winograd best;
  return choose_tiles(step, preparation, true, &best);
}

double gf_winograd_phases_cycles(const gf_step *step, const gf_preparation *preparation) {
  gf_winograd best;
  return choose_tiles(step, preparation, false, &best);
}

// ---- Getting ready ----

enum { TILE_HEIGHT, FILTER_HEIGHT, TILE_WIDTH, FILTER_WIDTH };  // A packing's variant.

// One packed matrix for each point. The packing's rows are the input channels.
static void pack_points(const gf_packing *packing, const gf_microkernels *simd, void *to,
                        int64_t first_row, int64_t end_row) {
  enum { BAND_FLOATS = GF_WINOGRAD_MAX_POINTS * GF_WINOGRAD_MAX_POINTS * 4 * GF_MAX_LANES };
  const int64_t *sizes = packing->variant;
  const gf_winograd_axis y =
      gf_winograd_axis_of((int)sizes[TILE_HEIGHT], (int)sizes[FILTER_HEIGHT]);
  const gf_winograd_axis x = gf_winograd_axis_of((int)sizes[TILE_WIDTH], (int)sizes[FILTER_WIDTH]);
  const bool is_upright = x.points == 1;  // As in winograd.c.
  const int64_t taps = sizes[FILTER_HEIGHT] * sizes[FILTER_WIDTH];
  const int64_t point_floats = packing->rows * gf_round_up(packing->columns, (int64_t)simd->lanes);
  const int64_t most_rows = BAND_FLOATS / (taps * packing->panel_columns);
  _Alignas(GF_ALIGNMENT) float band[BAND_FLOATS];
  for (int64_t row = first_row; row < end_row; row += most_rows) {
    const int64_t rows = GF_MIN(most_rows, end_row - row);
    for (int64_t column = 0; column < packing->columns; column += packing->panel_columns) {
      const int64_t columns = GF_MIN(packing->panel_columns, packing->columns - column);
      const int64_t width = gf_round_up(columns, (int64_t)simd->lanes);
      for (int64_t tap = 0; tap < taps; tap++) {
        const int64_t at = (tap * packing->rows + row) * packing->row_stride + column;
        simd->pack(&(gf_pack_job){.from = (const char *)packing->source + at * sizeof(float),
                                  .row_stride = packing->row_stride,
                                  .column_stride = 1,
                                  .scale = packing->scale ? packing->scale + column : NULL,
                                  .to = band + tap * rows * width,
                                  .depth = rows,
                                  .columns = columns,
                                  .panel_columns = packing->panel_columns,
                                  .end_row = rows});
      }
      for (int line = 0; line < (is_upright ? 1 : y.points); line++) {
        simd->winograd_filter(&(gf_winograd_filter_job){.y = is_upright ? &x : &y,
                                                        .x = is_upright ? &y : &x,
                                                        .line = line,
                                                        .from = band,
                                                        .tap_stride = rows * width,
                                                        .to = (float *)to +
                                                              line * (x.points * point_floats) +
                                                              column * packing->rows + row * width,
                                                        .point_stride = point_floats,
                                                        .floats = rows * width});
      }
    }
  }
}

static gf_status request_weights(const gf_step *step, const gf_preparation *preparation,
                                 const gf_filter *filter, gf_winograd *w) {
  gf_plain_filter *plain = &w->plain;
  const int64_t taps = plain->height * plain->width;
  gf_packing packing = gf_panel_packing(preparation->machine->simd,
                                        (gf_packing){.source = plain->source.data,
                                                     .scale = step->epilogue.scale,
                                                     .groups = 1,
                                                     .rows = taps * plain->depth,
                                                     .columns = step->outputs[0].channels,
                                                     .row_stride = plain->source.row_stride,
                                                     .column_stride = 1,
                                                     .panel_columns = w->panel_columns});
  const gf_packing survey =
      gf_survey_packing(&packing, taps, plain->row_phases * plain->column_phases);
  const bool lasting = plain->source.lasting;
  if (!w->stores_points || !lasting || packing.bytes <= SMALL_FILTER_BYTES) {
    GF_TRY(gf_weights_request(preparation->weights, &packing, lasting, &plain->packed));
  }
  // A streaming plan starts the later request first, and the survey is one long task.
  GF_TRY(gf_weights_request(preparation->weights, &survey, lasting, &plain->survey));
  if (!w->stores_points) {
    return GF_OK;
  }
  packing.pack = pack_points;
  packing.source = filter->data;
  packing.rows = w->depth;
  packing.variant[TILE_HEIGHT] = w->tiles.y.outputs;
  packing.variant[FILTER_HEIGHT] = step->y.size;
  packing.variant[TILE_WIDTH] = w->tiles.x.outputs;
  packing.variant[FILTER_WIDTH] = step->x.size;
  packing.bytes = step->weight_bytes;
  return gf_weights_request(preparation->weights, &packing, filter->lasting, &w->points);
}

gf_status gf_winograd_take_tiles(gf_step *step, const gf_preparation *preparation,
                                 const gf_winograd *chosen) {
  const gf_microkernels *simd = preparation->machine->simd;
  gf_winograd *w = gf_arena_copy(preparation->arena, chosen, sizeof *chosen);
  GF_TRY_ALLOC(w);
  GF_TRY_ALLOC(w->zeros = gf_channel_vector(preparation->arena, w->depth, 0));
  GF_NEW(w->axes, preparation->arena, 2);
  w->axes[0] = gf_winograd_axis_of((int)w->tiles.y.outputs, (int)step->y.size);
  w->axes[1] = gf_winograd_axis_of((int)w->tiles.x.outputs, (int)step->x.size);
  w->least_energy = gf_winograd_least_energy(&w->tiles);
  step->type = &winograd_step;
  step->state = w;
  GF_TRY_ALLOC(step->name =
                   gf_arena_printf(preparation->arena, "winograd %dx%d%s", w->axes[0].outputs,
                                   w->axes[1].outputs, w->stores_points ? "" : " lean"));
  gf_winograd_set_granules(step, &w->tiles);
  step->channel_granule = w->panel_columns;
  step->scratch_bytes = gf_winograd_scratch_bytes(step, simd);
  step->weight_bytes =
      (size_t)weight_bytes(step, w, gf_round_up(step->outputs[0].channels, (int64_t)simd->lanes));
  return GF_OK;
}

// Each part of an image fetches the weights again, so parts that compute for less time than that
// takes gain nothing.
static int64_t useful_parts(const gf_step *step, const gf_preparation *preparation,
                            const gf_winograd *w) {
  const int64_t channels = step->outputs[0].channels;
  const double arithmetic = estimate(step, w, preparation->machine, w->tiles.y.tiles, channels);
  const double fetching = weight_bytes(step, w, channels) / preparation->weight_rate;
  return (int64_t)GF_MIN(GF_MAX(arithmetic / fetching, 1), (double)w->tiles.y.tiles);
}

// A thread takes at least a row of tiles and a panel, and a small image has too few of those for
// many cores. Narrower panels give the same bits, and with 32 registers about the same speed.
static int64_t panel_for_cores(const gf_step *step, const gf_preparation *preparation,
                               const gf_winograd *w) {
  const double most_loss = 1.05;
  const gf_machine *machine = preparation->machine;
  const int64_t channels = step->outputs[0].channels, half = w->panel_columns / 2;
  const int64_t pieces =
      useful_parts(step, preparation, w) * gf_ceil_div(channels, w->panel_columns);
  const int64_t rows = GF_MIN(w->tiles.block_rows, w->tiles.y.tiles) * w->tiles.block_width;
  const bool halves = pieces < preparation->cores && half % (int64_t)machine->simd->lanes == 0 &&
                      gf_gemm_cycles(machine, rows, channels, w->depth, half) <=
                          most_loss * gf_gemm_cycles(machine, rows, channels, w->depth, 2 * half);
  return halves ? half : w->panel_columns;
}

static gf_status take_step(gf_step *step, const gf_preparation *preparation,
                           const gf_winograd *chosen) {
  const gf_filter *filter = step->state;
  gf_winograd w = *chosen;
  w.panel_columns = panel_for_cores(step, preparation, chosen);
  GF_TRY(gf_winograd_take_tiles(step, preparation, &w));
  return request_weights(step, preparation, filter, step->state);
}

gf_status gf_winograd_try(gf_step *step, const gf_preparation *preparation, double direct_cycles) {
  gf_winograd best = {};
  if (choose_tiles(step, preparation, true, &best) > 0.95 * direct_cycles) {
    return GF_OK;
  }
  // The same tiles give the same bits either way.
  const gf_winograd unstored = gf_winograd_lay_tiles(
      step, preparation->machine, best.tiles.y.outputs, best.tiles.x.outputs, false);
  if (preparation->runs_once && total_cost(step, &unstored, preparation, packing_price) <
                                    total_cost(step, &best, preparation, packing_price)) {
    best = unstored;
  }
  best.plain = (gf_plain_filter){.source = *(const gf_filter *)step->state,
                                 .height = step->y.size,
                                 .width = step->x.size,
                                 .depth = best.depth,
                                 .row_phases = 1,
                                 .column_phases = 1};
  return take_step(step, preparation, &best);
}

gf_status gf_winograd_take_phases(gf_step *step, const gf_preparation *preparation,
                                  const gf_plain_filter *plain) {
  gf_winograd best = {};
  choose_tiles(step, preparation, false, &best);
  best.plain = *plain;
  GF_TRY(take_step(step, preparation, &best));
  gf_weights_assign(preparation->weights, step);
  return GF_OK;
}
