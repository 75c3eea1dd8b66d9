#include "executors/cpu/steps/bf16.h"

#include "core/base/strmap.h"
#include "executors/cpu/steps/convolution.h"
#include "executors/cpu/steps/gemm_model.h"

enum { BAND = 16, WIDEST_PANEL = 4 * GF_MAX_LANES };

// Packs pairs [row, row + rows) for the panel at `column`.
static void pack_band(const gf_packing *packing, const gf_microkernels *simd, float *to,
                      int64_t row, int64_t rows, int64_t column) {
  const int64_t columns = GF_MIN(packing->panel_columns, packing->columns - column);
  const int64_t width = gf_round_up(columns, (int64_t)simd->lanes);
  const int64_t at = 2 * row * packing->row_stride + column * packing->column_stride;
  _Alignas(GF_ALIGNMENT) float floats[2 * BAND * WIDEST_PANEL];
  simd->pack(&(gf_pack_job){.from = (const char *)packing->source + at * sizeof(float),
                            .row_stride = packing->row_stride,
                            .column_stride = packing->column_stride,
                            .scale = packing->scale ? packing->scale + column : NULL,
                            .to = floats,
                            .depth = 2 * rows,
                            .columns = columns,
                            .panel_columns = packing->panel_columns,
                            .end_row = 2 * rows});
  simd->map(&(gf_map_job){.function = {.op = GF_MAP_PAIR_BF16},
                          .x = {.data = floats, .stride = 2 * width},
                          .y = {.data = floats + width, .stride = 2 * width},
                          .out = to + column * packing->rows + row * width,
                          .out_stride = width,
                          .rows = rows,
                          .columns = width});
}

void gf_pack_bf16_pairs(const gf_packing *packing, const gf_microkernels *simd, void *to,
                        int64_t first_row, int64_t end_row) {
  for (int64_t row = first_row; row < end_row; row += BAND) {
    for (int64_t column = 0; column < packing->columns; column += packing->panel_columns) {
      pack_band(packing, simd, to, row, GF_MIN(end_row - row, BAND), column);
    }
  }
}

void gf_pack_bf16_floats(const gf_packing *packing, const gf_microkernels *simd, void *to,
                         int64_t first_row, int64_t end_row) {
  gf_pack_panels(packing, simd, to, first_row, end_row);
  for (int64_t column = 0; column < packing->columns; column += packing->panel_columns) {
    const int64_t columns = GF_MIN(packing->panel_columns, packing->columns - column);
    const int64_t width = gf_round_up(columns, (int64_t)simd->lanes);
    float *band = (float *)to + column * packing->rows + first_row * width;
    simd->map(&(gf_map_job){.function = {.op = GF_MAP_ROUND_BF16},
                            .x = {.data = band},
                            .out = band,
                            .rows = 1,
                            .columns = (end_row - first_row) * width});
  }
}

static void compute_rounding(const gf_step *step, const gf_tile *tile) {
  const gf_rect *rect = &tile->rect;
  const gf_value *rounded = step->outputs[0].value;
  const gf_rows_job job = {
      .in = gf_matrix_at(&tile->inputs[0], rect->pixel, rect->channel),
      .out = gf_matrix_address(&tile->output, rounded->element_bytes, rect->pixel, rect->channel),
      .in_stride = tile->inputs[0].stride,
      .out_stride = tile->output.stride,
      .rows = rect->end_pixel - rect->pixel,
      .columns = rect->end_channel - rect->channel};
  if (rounded->dtype == GF_BFLOAT16) {
    tile->simd->narrow_to_bf16(&job);
    return;
  }
  tile->simd->map(&(gf_map_job){.function = {.op = GF_MAP_ROUND_BF16},
                                .x = {.data = job.in, .stride = job.in_stride},
                                .out = job.out,
                                .out_stride = job.out_stride,
                                .rows = job.rows,
                                .columns = job.columns});
}

// A row takes a turn of a loop, and a vector a load and half a conversion and a store.
static double rounding_cycles(__attribute__((unused)) const gf_step *step,
                              const gf_machine *machine, int64_t pixels, int64_t channels) {
  return (double)pixels * (3 + (double)gf_ceil_div(channels, (int64_t)machine->simd->lanes));
}

static const gf_step_type rounding_step = {.treats_samples_alike = true,
                                           .name = "bf16",
                                           .cycles = rounding_cycles,
                                           .compute = compute_rounding};

// Winograd's method in floats saves more than bf16 does on many filters, and is more accurate.
static bool gains(const gf_step *step, const gf_preparation *preparation) {
  const gf_machine *machine = preparation->machine;
  const gf_operand *input = &step->inputs[0];
  const gf_operand *output = &step->outputs[0];
  if (step->type != &gf_convolution_step || ((const gf_filter *)step->state)->groups > 1 ||
      input->channels % 2) {
    return false;
  }
  const int64_t panel = gf_gemm_panel_columns(machine->simd, output->channels);
  double cycles[2];
  for (int halved = 0; halved < 2; halved++) {
    const int64_t depth = step->y.size * step->x.size * input->channels >> halved;
    const double fetching =
        (double)depth * (double)output->channels * sizeof(float) / preparation->weight_rate;
    cycles[halved] = gf_overlapped_cycles(
        gf_gemm_cycles(machine, output->pixels, output->channels, depth, panel), fetching);
  }
  const double winograd = gf_winograd_cycles(step, preparation);
  return cycles[1] + 1.5 * rounding_cycles(step, machine, input->pixels, input->channels) <
         0.95 * GF_MIN(cycles[0], winograd);
}

typedef struct GF_NAMED_FIELDS narrowing {
  const gf_preparation *preparation;
  gf_steps rebuilt;
  gf_strmap roundings;  // The position of the latest step that rounds a value, by its address.
} narrowing;

static gf_status add_rounding(narrowing *n, const gf_step *reader) {
  gf_arena *arena = n->preparation->arena;
  const gf_operand *input = &reader->inputs[0];
  gf_step *step;
  gf_value *rounded;
  GF_TRY(gf_step_create(arena, &rounding_step, reader->node, 1, 1, &step));
  GF_TRY(gf_value_create(arena, n->preparation->machine->multiplies_bf16 ? GF_BFLOAT16 : GF_FLOAT,
                         &GF_SHAPE(input->pixels, input->channels), &rounded));
  step->inputs[0] = *input;
  step->inputs[0].access = GF_ACCESS_SAME;
  step->inputs[0].same_channels = true;
  step->outputs[0] =
      gf_matrix_operand(rounded, GF_ACCESS_SAME, true, input->pixels, input->channels);
  step->channel_granule = GF_MAX_LANES;
  GF_PUSH(arena, n->rebuilt, step);
  return gf_strmap_set(&n->roundings,
                       (gf_bytes){(const uint8_t *)&step->inputs[0].value, sizeof(void *)},
                       (int64_t)n->rebuilt.count - 1);
}

static bool is_same_matrix(const gf_operand *a, const gf_operand *b) {
  return a->pixels == b->pixels && a->channels == b->channels && a->offset == b->offset &&
         a->pitch == b->pitch;
}

// Layers that read the same tensor share its rounding.
static gf_status narrow_input(narrowing *n, gf_step *step) {
  gf_filter *filter = step->state;
  filter->in_bf16_pairs = n->preparation->machine->multiplies_bf16;
  filter->is_rounded = !filter->in_bf16_pairs;
  gf_operand *input = &step->inputs[0];
  int64_t position =
      gf_strmap_get(&n->roundings, (gf_bytes){(const uint8_t *)&input->value, sizeof(void *)});
  if (position == GF_NOT_MAPPED || !is_same_matrix(n->rebuilt.items[position]->inputs, input)) {
    position = (int64_t)n->rebuilt.count;
    GF_TRY(add_rounding(n, step));
  }
  *input = gf_matrix_operand(n->rebuilt.items[position]->outputs[0].value, input->access,
                             input->same_channels, input->pixels, input->channels);
  return GF_OK;
}

gf_status gf_narrow_to_bf16(const gf_preparation *preparation, gf_steps *steps) {
  if (preparation->precision != GF_PRECISION_BF16) {
    return GF_OK;
  }
  narrowing n = {.preparation = preparation, .roundings = {.arena = preparation->arena}};
  for (size_t i = 0; i < steps->count; i++) {
    if (gains(steps->items[i], preparation)) {
      GF_TRY(narrow_input(&n, steps->items[i]));
    }
    GF_PUSH(preparation->arena, n.rebuilt, steps->items[i]);
  }
  *steps = n.rebuilt;
  return GF_OK;
}
