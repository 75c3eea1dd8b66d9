// Integer convolutions by Winograd's method, which is exact here; simd/integer/winograd.c has the
// arithmetic. A step before the usual Winograd step turns the codes into pairs, and one after it
// rounds the sums. The planner keeps both in cache.
#include "executors/cpu/steps/winograd.h"

#include "executors/cpu/steps/integer/steps.h"

enum { MAX_POINTS = 8, BAND_VALUES = 2 * GF_BAND_TERMS };

// ---- The steps around it ----

typedef struct GF_NAMED_FIELDS rounding {
  const gf_qop *op;
  gf_scalings scalings;
  int excess_bits;
} rounding;

static void compute_pairs(const gf_step *step, const gf_tile *tile) {
  const gf_integer_op *source = step->state;
  const int64_t stride = (int64_t)tile->output.stride;
  for (int64_t pixel = tile->rect.pixel, count; pixel < tile->rect.end_pixel; pixel += count) {
    gf_code_windows windows =
        gf_next_windows(step, tile, pixel, tile->rect.end_pixel, GF_PAIRS, stride, &count);
    windows.zero = (uint8_t)source->filter.input_zero;
    windows.out = gf_matrix_address(&tile->output, sizeof(int32_t), pixel, 0);
    tile->simd->integer.gather(&windows, GF_PAIRS);
  }
}

static double pairs_cycles(const gf_step *step, const gf_machine *machine, int64_t pixels,
                           int64_t channels) {
  return gf_gather_cycles(machine, GF_PAIRS, pixels, step->y.size, 2 * channels);
}

static const gf_step_type pairs_step = {.name = "int8 widen",
                                        .treats_samples_alike = true,
                                        .cycles = pairs_cycles,
                                        .compute = compute_pairs};

static void compute_rounding(const gf_step *step, const gf_tile *tile) {
  enum { BLOCK_SUMS = 4096 };  // Each strip of columns finds the block in the first-level cache.
  const rounding *r = step->state;
  const gf_rect *rect = &tile->rect;
  const int64_t columns = rect->end_channel - rect->channel;
  const int64_t rows = gf_round_up(gf_ceil_div(BLOCK_SUMS, columns), 4);
  for (int64_t pixel = rect->pixel; pixel < rect->end_pixel; pixel += rows) {
    gf_requantize_job job = {
        .op = r->op,
        .scalings = gf_scalings_from(&r->scalings, rect->channel),
        .excess_bits = r->excess_bits,
        .sums = gf_matrix_address(&tile->inputs[0], sizeof(int32_t), pixel, rect->channel),
        .sums_stride = tile->inputs[0].stride,
        .rows = GF_MIN(rows, rect->end_pixel - pixel),
        .columns = columns};
    gf_requantize_tile(step, tile, pixel, rect->channel, &job);
  }
}

static const gf_step_type rounding_step = {.name = "int8 round",
                                           .treats_samples_alike = true,
                                           .cycles = gf_requantize_cycles,
                                           .compute = compute_rounding};

// ---- The filter ----

// A packing's variant, after the one that gf_read_weights needs. Its `column_stride` is the input's
// channels.
enum { Y_POINTS = 1, X_POINTS, FILTER_WIDTH };

// The factor of a tap at a point p/q: p^tap q^(taps - 1 - tap).
static int16_t filter_factor(int64_t point, int64_t tap, int64_t taps) {
  static const int fractions[MAX_POINTS][2] = {{0, 1}, {1, 0},  {1, 1}, {-1, 1},
                                               {2, 1}, {-2, 1}, {1, 2}, {-1, 2}};
  int factor = 1;
  for (int64_t i = 0; i < taps - 1; i++) {
    factor *= fractions[point][i >= tap];
  }
  return (int16_t)factor;
}

static void add_multiple(int16_t *restrict sums, const int16_t *restrict values, int16_t factor) {
  for (int i = 0; i < BAND_VALUES; i++) {
    sums[i] = (int16_t)(sums[i] + values[i] * factor);
  }
}

// A band's weights of one tap. With one point along y, the rows of the filter count as channels.
static void read_tap(const gf_packing *packing, int64_t channel, int64_t tap, int64_t first,
                     int16_t weights[BAND_VALUES]) {
  const int64_t inputs = packing->column_stride;
  const int64_t width = packing->variant[FILTER_WIDTH];
  const int64_t values = packing->variant[Y_POINTS] == 1 ? packing->row_stride / width : inputs;
  const int64_t end = GF_MIN(first + BAND_VALUES, values);
  memset(weights, 0, BAND_VALUES * sizeof *weights);
  for (int64_t value = first, count; value < end; value += count) {
    count = GF_MIN(end - value, inputs - value % inputs);
    gf_read_weights(packing, channel, (value / inputs * width + tap) * inputs + value % inputs,
                    count, weights + (value - first));
  }
}

// One band of one panel, at all the points of one line.
static void pack_line(const gf_packing *packing, const gf_microkernels *simd, int64_t line,
                      int64_t row, int64_t rows, int64_t column, uint8_t *to) {
  const int64_t *sizes = packing->variant;
  const int64_t width = sizes[FILTER_WIDTH];
  const int64_t height =
      sizes[Y_POINTS] == 1 ? 1 : packing->row_stride / (width * packing->column_stride);
  const int64_t columns = GF_MIN(packing->panel_columns, packing->columns - column);
  gf_term_band bands[MAX_POINTS];
  for (int64_t j = 0; j < sizes[X_POINTS]; j++) {
    memset(bands[j], 0, (size_t)columns * sizeof *bands[j]);
  }
  for (int64_t x = 0; x < width; x++) {
    gf_term_band down = {{0}};
    for (int64_t y = 0; y < height; y++) {
      const int16_t factor = filter_factor(line, y, height);
      for (int64_t c = 0; factor && c < columns; c++) {
        int16_t weights[BAND_VALUES];
        read_tap(packing, column + c, y * width + x, 2 * row, weights);
        add_multiple(down[c], weights, factor);
      }
    }
    for (int64_t j = 0; j < sizes[X_POINTS]; j++) {
      const int16_t factor = filter_factor(j, x, width);
      for (int64_t c = 0; factor && c < columns; c++) {
        add_multiple(bands[j][c], down[c], factor);
      }
    }
  }
  const size_t point_bytes = packing->bytes / (size_t)(sizes[Y_POINTS] * sizes[X_POINTS]);
  for (int64_t j = 0; j < sizes[X_POINTS]; j++) {
    gf_store_band(packing, simd, bands[j], row, rows, column,
                  to + (line * sizes[X_POINTS] + j) * point_bytes);
  }
}

static void pack_points(const gf_packing *packing, const gf_microkernels *simd, void *to,
                        int64_t first_row, int64_t end_row) {
  for (int64_t column = 0; column < packing->columns; column += packing->panel_columns) {
    for (int64_t row = first_row; row < end_row; row += GF_BAND_TERMS) {
      for (int64_t line = 0; line < packing->variant[Y_POINTS]; line++) {
        pack_line(packing, simd, line, row, GF_MIN(GF_BAND_TERMS, end_row - row), column, to);
      }
    }
  }
}

// ---- Choosing ----

// By the number of points along an axis: how much a code can grow, and the bits that a sum loses.
static const struct {
  int points, growth, lost_bits;
} axis_choices[] = {{1, 1, 0}, {4, 2, 1}, {6, 10, 3}, {8, 50, 3}};

// A convolution as three steps, of which the last is still to be made.
typedef struct GF_NAMED_FIELDS choice {
  gf_step pairs, tiles;
  gf_operand terms, sums;
  gf_winograd w;
  int lost_bits;
  double cycles;
} choice;

// Tiles have two outputs or more along an axis that they transform.
static bool has_tiles(const gf_window_axis *axis, int points) {
  return gf_winograd_suits(axis) && (axis->size == 1 ? points == 1 : points > axis->size);
}

static int64_t weight_growth(int points, int64_t taps) {
  return points <= 4 ? taps : (1 << taps) - 1;
}

static void consider(const gf_step *step, const gf_preparation *preparation, size_t y, size_t x,
                     choice *best) {
  const gf_integer_filter *filter = &((const gf_integer_op *)step->state)->filter;
  const gf_operand *input = &step->inputs[0];
  const gf_operand *output = &step->outputs[0];
  const int down = axis_choices[y].points;
  const int across = axis_choices[x].points;
  // With one point along y, the first step gathers the rows under the window.
  choice c = {.pairs = {.y = down == 1 ? step->y : gf_pointwise_axis(step->y.input),
                        .x = gf_pointwise_axis(step->x.input)},
              .tiles = {.y = down == 1 ? gf_pointwise_axis(step->y.output) : step->y, .x = step->x},
              .lost_bits = axis_choices[y].lost_bits + axis_choices[x].lost_bits};
  if (down * across == 1 || !has_tiles(&c.tiles.y, down) || !has_tiles(&c.tiles.x, across) ||
      UINT8_MAX * axis_choices[y].growth * axis_choices[x].growth > INT16_MAX ||
      filter->largest * weight_growth(down, c.tiles.y.size) *
              weight_growth(across, c.tiles.x.size) >
          INT16_MAX ||
      filter->largest_sum > INT32_MAX >> c.lost_bits) {
    return;
  }
  c.terms = gf_matrix_operand(NULL, GF_ACCESS_WINDOW, false,
                              input->pixels / step->y.input * c.pairs.y.output,
                              gf_ceil_div(c.pairs.y.size * input->channels, 2));
  c.sums = gf_matrix_operand(NULL, GF_ACCESS_SAME, true, output->pixels, output->channels);
  c.tiles.inputs = &c.terms;
  c.tiles.outputs = &c.sums;
  const gf_machine *machine = preparation->machine;
  c.w = gf_winograd_lay_tiles(&c.tiles, machine, down + 1 - c.tiles.y.size,
                              across + 1 - c.tiles.x.size, true);
  c.w.is_exact = true;
  c.cycles = gf_winograd_cost(&c.tiles, &c.w, preparation) +
             pairs_cycles(&c.pairs, machine, c.terms.pixels, c.terms.channels) +
             gf_requantize_cycles(step, machine, output->pixels, output->channels);
  *best = c.cycles < best->cycles ? c : *best;
}

// ---- Rewriting ----

static gf_status add_pairs(const gf_preparation *preparation, const gf_step *step, choice *c,
                           gf_steps *steps) {
  gf_step *pairs;
  GF_TRY(gf_step_create(preparation->arena, &pairs_step, step->node, 1, 1, &pairs));
  GF_TRY(gf_value_create(preparation->arena, GF_INT32,
                         &GF_SHAPE(c->terms.pixels, c->terms.channels), &c->terms.value));
  pairs->state = step->state;
  pairs->y = c->pairs.y;
  pairs->x = c->pairs.x;
  pairs->inputs[0] = step->inputs[0];
  pairs->inputs[0].access = gf_step_is_pointwise(pairs) ? GF_ACCESS_SAME : GF_ACCESS_WINDOW;
  pairs->outputs[0] =
      gf_matrix_operand(c->terms.value, GF_ACCESS_SAME, true, c->terms.pixels, c->terms.channels);
  pairs->channel_granule = c->terms.channels;
  GF_PUSH(preparation->arena, *steps, pairs);
  return GF_OK;
}

static gf_status add_tiles(const gf_preparation *preparation, const gf_step *step, choice *c,
                           gf_steps *steps) {
  const gf_integer_filter *filter = &((const gf_integer_op *)step->state)->filter;
  gf_step *tiles;
  GF_TRY(gf_step_create(preparation->arena, NULL, step->node, 1, 1, &tiles));
  GF_TRY(gf_value_create(preparation->arena, GF_INT32, &GF_SHAPE(c->sums.pixels, c->sums.channels),
                         &c->sums.value));
  tiles->y = c->tiles.y;
  tiles->x = c->tiles.x;
  tiles->inputs[0] = c->terms;
  tiles->outputs[0] = c->sums;
  tiles->macs = gf_saturating_mul(c->sums.pixels * filter->channels, filter->depth);
  GF_TRY(gf_winograd_take_tiles(tiles, preparation, &c->w));
  gf_winograd *w = tiles->state;
  gf_packing packing =
      gf_integer_packing(preparation->machine->simd, filter, GF_PAIRS, w->panel_columns);
  packing.pack = pack_points;
  packing.rows = w->depth;
  packing.column_stride = step->inputs[0].channels;
  packing.variant[Y_POINTS] = w->tiles.y.points;
  packing.variant[X_POINTS] = w->tiles.x.points;
  packing.variant[FILTER_WIDTH] = step->x.size;
  packing.bytes = tiles->weight_bytes;
  GF_TRY(gf_weights_request(preparation->weights, &packing, filter->lasting, &w->points));
  gf_weights_assign(preparation->weights, tiles);
  GF_PUSH(preparation->arena, *steps, tiles);
  return GF_OK;
}

// The convolution keeps its output and its residual.
static gf_status leave_rounding(const gf_preparation *preparation, gf_step *step, const choice *c) {
  const gf_integer_op *source = step->state;
  rounding *r;
  GF_NEW(r, preparation->arena, 1);
  *r = (rounding){.op = &source->op, .excess_bits = c->lost_bits};
  step->type = &rounding_step;
  step->state = r;
  step->inputs[0] = c->sums;
  step->channel_granule = gf_round_up(GF_NARROWEST_CUT, c->w.panel_columns);
  step->weight_bytes = 0;
  return gf_spread_scalings(preparation->arena, &source->filter, source->constants[2],
                            source->filter.input_zero, &r->scalings);
}

static gf_status try_tiles(const gf_preparation *preparation, gf_step *step, gf_steps *steps) {
  const double margin = 0.95;  // The models are rough, and a direct convolution is simpler.
  choice best = {.cycles = margin * gf_integer_convolution_cycles(step, preparation)};
  for (size_t y = 0; y < GF_COUNT_OF(axis_choices); y++) {
    for (size_t x = 0; x < GF_COUNT_OF(axis_choices); x++) {
      consider(step, preparation, y, x, &best);
    }
  }
  if (!best.w.is_exact) {
    return GF_OK;
  }
  GF_TRY(add_pairs(preparation, step, &best, steps));
  GF_TRY(add_tiles(preparation, step, &best, steps));
  return leave_rounding(preparation, step, &best);
}

gf_status gf_tile_integer_convolutions(const gf_preparation *preparation, gf_steps *steps) {
  gf_steps rebuilt = {0};
  for (size_t i = 0; i < steps->count; i++) {
    gf_step *step = steps->items[i];
    if (step->type == &gf_integer_convolution_step &&
        ((const gf_integer_op *)step->state)->op.kind == GF_Q_CONV) {
      GF_TRY(try_tiles(preparation, step, &rebuilt));
    }
    GF_PUSH(preparation->arena, rebuilt, step);
  }
  *steps = rebuilt;
  return GF_OK;
}
