#include "executors/cpu/steps/phases.h"

#include "executors/cpu/steps/gemm_model.h"
#include "executors/cpu/steps/winograd.h"

// The rearranged filter is not shared between plans, so it has to be small.
enum { LARGEST_FILTER = 1 << 16, LARGEST_STRIDE = 4 };

// The step's window is one block.
static void gather_row(const gf_step *step, const gf_tile *tile, int64_t row) {
  const gf_window_axis *y = &step->y;
  const gf_window_axis *x = &step->x;
  const int64_t channels = step->inputs[0].channels;
  const gf_matrix *input = &tile->inputs[0];
  float *out = gf_matrix_at(&tile->output, row * x->output, 0);
  memset(out, 0,
         ((size_t)(x->output - 1) * tile->output.stride + (size_t)step->outputs[0].channels) *
             sizeof(float));
  for (int64_t phase = 0; phase < y->size * x->size; phase++) {
    const int64_t in_y = row % y->output * y->stride + phase / x->size - y->before;
    const int64_t left = phase % x->size - x->before;
    const int64_t first = gf_ceil_div(GF_MAX(-left, 0), x->stride);
    const int64_t end = GF_MIN(gf_ceil_div(GF_MAX(x->input - left, 0), x->stride), x->output);
    if (in_y >= 0 && in_y < y->input && first < end) {
      const float *from = gf_matrix_at(
          input, (row / y->output * y->input + in_y) * x->input + left + first * x->stride, 0);
      tile->simd->map(&(gf_map_job){.x = {.data = from, .stride = input->stride * x->stride},
                                    .out = out + first * tile->output.stride + phase * channels,
                                    .out_stride = tile->output.stride,
                                    .rows = end - first,
                                    .columns = channels});
    }
  }
}

static void compute_phases(const gf_step *step, const gf_tile *tile) {
  for (int64_t row = tile->rect.pixel / step->x.output; row < tile->rect.end_pixel / step->x.output;
       row++) {
    gather_row(step, tile, row);
  }
}

static double phases_cycles(const gf_step *step, const gf_machine *machine, int64_t pixels,
                            __attribute__((unused)) int64_t channels) {
  const int64_t vectors = gf_ceil_div(step->inputs[0].channels, (int64_t)machine->simd->lanes);
  return (double)(pixels * step->y.size * step->x.size * (3 + 2 * vectors));
}

static const gf_step_type phases_step = {.name = "phases",
                                         .treats_samples_alike = true,
                                         .cycles = phases_cycles,
                                         .compute = compute_phases};

static void split_axis(const gf_window_axis *original, gf_window_axis *blocks,
                       gf_window_axis *window) {
  const int64_t taps = gf_ceil_div(original->size, original->stride);
  *blocks = (gf_window_axis){.input = original->input,
                             .output = original->output + taps - 1,
                             .size = original->stride,
                             .stride = original->stride,
                             .dilation = 1,
                             .before = original->before};
  *window = (gf_window_axis){.input = blocks->output,
                             .output = original->output,
                             .size = taps,
                             .stride = 1,
                             .dilation = 1};
}

static gf_status rearrange_filter(gf_arena *arena, const gf_step *original, const gf_step *split,
                                  gf_filter *filter) {
  const gf_window_axis *y = &original->y;
  const gf_window_axis *x = &original->x;
  const int64_t tap_floats = original->inputs[0].channels * original->outputs[0].channels;
  float *data = gf_channel_vector(
      arena, split->y.size * split->x.size * y->stride * x->stride * tap_floats, 0);
  GF_TRY_ALLOC(data);
  for (int64_t tap = 0; tap < y->size * x->size; tap++) {
    const int64_t down = tap / x->size;
    const int64_t across = tap % x->size;
    const int64_t block = down / y->stride * split->x.size + across / x->stride;
    const int64_t at = (block * y->stride + down % y->stride) * x->stride + across % x->stride;
    memcpy(data + at * tap_floats, (const char *)filter->data + tap * tap_floats * sizeof(float),
           (size_t)tap_floats * sizeof(float));
  }
  filter->data = data;
  filter->lasting = false;
  return GF_OK;
}

static bool could_split(const gf_step *step) {
  const gf_window_axis *y = &step->y;
  const gf_window_axis *x = &step->x;
  return step->type == &gf_convolution_step && ((const gf_filter *)step->state)->groups == 1 &&
         y->stride * x->stride > 1 && GF_MAX(y->stride, x->stride) <= LARGEST_STRIDE &&
         y->dilation * x->dilation == 1 && y->size > y->stride && x->size > x->stride &&
         y->size * x->size * step->inputs[0].channels * step->outputs[0].channels <= LARGEST_FILTER;
}

// Leaves `*gather` null if the convolution is better as it is.
static gf_status try_split(const gf_preparation *preparation, gf_step *step, gf_step **gather) {
  const gf_machine *machine = preparation->machine;
  const gf_operand *output = &step->outputs[0];
  gf_step blocks = {.inputs = step->inputs};
  gf_step split = *step;
  split_axis(&step->y, &blocks.y, &split.y);
  split_axis(&step->x, &blocks.x, &split.x);
  const int64_t pixels =
      output->pixels / (step->y.output * step->x.output) * blocks.y.output * blocks.x.output;
  gf_operand middle = gf_matrix_operand(NULL, GF_ACCESS_WINDOW, false, pixels,
                                        step->y.stride * step->x.stride * step->inputs[0].channels);
  split.inputs = &middle;
  const double direct = gf_gemm_cycles(machine, output->pixels, output->channels,
                                       step->y.size * step->x.size * step->inputs[0].channels,
                                       gf_gemm_panel_columns(machine->simd, output->channels));
  if (gf_winograd_phases_cycles(&split, preparation) + phases_cycles(&blocks, machine, pixels, 0) >
      0.8 * direct) {
    return GF_OK;
  }
  const gf_plain_filter plain = {.source = *(const gf_filter *)step->state,
                                 .height = step->y.size,
                                 .width = step->x.size,
                                 .depth = step->inputs[0].channels,
                                 .row_phases = step->y.stride,
                                 .column_phases = step->x.stride};
  step->macs = gf_saturating_mul(output->pixels * output->channels,
                                 plain.height * plain.width * plain.depth);
  GF_TRY(rearrange_filter(preparation->arena, step, &split, step->state));
  GF_TRY(gf_value_create(preparation->arena, GF_FLOAT, &GF_SHAPE(pixels, middle.channels),
                         &middle.value));
  GF_TRY(gf_step_create(preparation->arena, &phases_step, step->node, 1, 1, gather));
  (*gather)->y = blocks.y;
  (*gather)->x = blocks.x;
  (*gather)->inputs[0] = step->inputs[0];
  (*gather)->outputs[0] =
      gf_matrix_operand(middle.value, GF_ACCESS_SAME, true, pixels, middle.channels);
  (*gather)->image_pixels = blocks.y.output * blocks.x.output;
  (*gather)->pixel_granule = blocks.x.output;
  (*gather)->channel_granule = middle.channels;
  step->y = split.y;
  step->x = split.x;
  step->inputs[0] = middle;
  return gf_winograd_take_phases(step, preparation, &plain);
}

gf_status gf_split_phases(const gf_preparation *preparation, gf_steps *steps) {
  gf_steps rebuilt = {0};
  for (size_t i = 0; i < steps->count; i++) {
    gf_step *gather = NULL;
    if (could_split(steps->items[i])) {
      GF_TRY(try_split(preparation, steps->items[i], &gather));
    }
    if (gather) {
      GF_PUSH(preparation->arena, rebuilt, gather);
    }
    GF_PUSH(preparation->arena, rebuilt, steps->items[i]);
  }
  *steps = rebuilt;
  return GF_OK;
}
