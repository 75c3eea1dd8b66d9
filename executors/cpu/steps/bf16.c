#include "executors/cpu/steps/bf16.h"

#include "executors/cpu/steps/convolution.h"
#include "executors/cpu/steps/gemm_model.h"

enum { BAND = 16, WIDEST_PANEL = 4 * GF_MAX_LANES };

// Packs pairs [row, row + rows), all of one tap, for the panel at `column`.
static void pack_band(const gf_packing *packing, const gf_microkernels *simd, float *to,
                      int64_t row, int64_t rows, int64_t column) {
  const int64_t pairs = packing->variant[0];
  const int64_t columns = GF_MIN(packing->panel_columns, packing->columns - column);
  const int64_t width = gf_round_up(columns, (int64_t)simd->lanes);
  _Alignas(GF_ALIGNMENT) float halves[2][BAND * WIDEST_PANEL];
  for (int half = 0; half < 2; half++) {
    const int64_t at = (row + (row / pairs + half) * pairs) * packing->row_stride +
                       column * packing->column_stride;
    simd->pack(&(gf_pack_job){.from = (const char *)packing->source + at * sizeof(float),
                              .row_stride = packing->row_stride,
                              .column_stride = packing->column_stride,
                              .scale = packing->scale ? packing->scale + column : NULL,
                              .to = halves[half],
                              .depth = rows,
                              .columns = columns,
                              .panel_columns = packing->panel_columns,
                              .first_row = 0,
                              .end_row = rows});
  }
  simd->map(&(gf_map_job){.function = {.op = GF_MAP_PAIR_BF16},
                          .x = {.data = halves[0]},
                          .y = {.data = halves[1]},
                          .out = to + column * packing->rows + row * width,
                          .rows = 1,
                          .columns = rows * width});
}

void gf_pack_bf16_pairs(const gf_packing *packing, const gf_microkernels *simd, void *to,
                        int64_t first_row, int64_t end_row) {
  const int64_t pairs = packing->variant[0];
  for (int64_t row = first_row, rows; row < end_row; row += rows) {
    rows = GF_MIN(GF_MIN(end_row - row, pairs - row % pairs), BAND);
    for (int64_t column = 0; column < packing->columns; column += packing->panel_columns) {
      pack_band(packing, simd, to, row, rows, column);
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
  const int64_t channels = step->outputs[0].channels;
  const float *in = gf_matrix_at(&tile->inputs[0], tile->rect.pixel, 0);
  const size_t stride = tile->inputs[0].stride;
  const bool pairs = channels < step->inputs[0].channels;
  tile->simd->map(&(gf_map_job){.function = {.op = pairs ? GF_MAP_PAIR_BF16 : GF_MAP_ROUND_BF16},
                                .x = {.data = in, .stride = stride},
                                .y = {.data = pairs ? in + channels : NULL, .stride = stride},
                                .out = gf_matrix_at(&tile->output, tile->rect.pixel, 0),
                                .out_stride = tile->output.stride,
                                .rows = tile->rect.end_pixel - tile->rect.pixel,
                                .columns = channels});
}

static double rounding_cycles(__attribute__((unused)) const gf_step *step,
                              const gf_machine *machine, int64_t pixels, int64_t channels) {
  return (double)pixels * (3 + 4 * (double)gf_ceil_div(channels, (int64_t)machine->simd->lanes));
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
  return cycles[1] + 1.5 * rounding_cycles(step, machine, input->pixels, input->channels / 2) <
         0.95 * GF_MIN(cycles[0], winograd);
}

static gf_status narrow_input(const gf_preparation *preparation, gf_step *step,
                              gf_step **rounding) {
  gf_arena *arena = preparation->arena;
  gf_filter *filter = step->state;
  filter->in_bf16_pairs = preparation->machine->multiplies_bf16;
  filter->is_rounded = !filter->in_bf16_pairs;
  gf_operand *input = &step->inputs[0];
  GF_TRY(gf_step_create(arena, &rounding_step, step->node, 1, 1, rounding));
  (*rounding)->inputs[0] =
      gf_matrix_operand(input->value, GF_ACCESS_SAME, false, input->pixels, input->channels);
  input->pitch = input->channels /= filter->in_bf16_pairs ? 2 : 1;
  GF_TRY(
      gf_value_create(arena, GF_FLOAT, &GF_SHAPE(input->pixels, input->channels), &input->value));
  (*rounding)->outputs[0] =
      gf_matrix_operand(input->value, GF_ACCESS_SAME, true, input->pixels, input->channels);
  (*rounding)->channel_granule = input->channels;
  return GF_OK;
}

gf_status gf_narrow_to_bf16(const gf_preparation *preparation, gf_steps *steps) {
  if (preparation->precision != GF_PRECISION_BF16) {
    return GF_OK;
  }
  gf_steps rebuilt = {0};
  for (size_t i = 0; i < steps->count; i++) {
    if (gains(steps->items[i], preparation)) {
      gf_step *rounding;
      GF_TRY(narrow_input(preparation, steps->items[i], &rounding));
      GF_PUSH(preparation->arena, rebuilt, rounding);
    }
    GF_PUSH(preparation->arena, rebuilt, steps->items[i]);
  }
  *steps = rebuilt;
  return GF_OK;
}
