// Convolutions, pools and means over images.
#include "executors/cpu/lower/windows.h"

#include "core/ops/math/reduction.h"
#include "core/patterns/atrous.h"
#include "core/patterns/padding.h"
#include "executors/cpu/generic/finite.h"
#include "executors/cpu/lower/rules.h"
#include "executors/cpu/steps/window.h"

// Beyond this a size, stride or padding is no real network's, and the steps' index arithmetic
// could overflow.
enum { LARGEST_GEOMETRY = 1 << 20 };

static bool is_modest(const gf_window_axis *axis) {
  return axis->stride < LARGEST_GEOMETRY && axis->before < LARGEST_GEOMETRY &&
         axis->after < LARGEST_GEOMETRY &&
         gf_saturating_mul(axis->size, axis->dilation) < LARGEST_GEOMETRY;
}

// A tile is at least a row, and a deadline is noticed only between tiles.
static bool has_short_rows(const gf_window *window) {
  return gf_saturating_mul(gf_window_taps(window), window->width.output) < 1 << 26;
}

bool gf_is_plain_window(const gf_window *window) {
  return has_short_rows(window) && window->rank <= 2 && is_modest(&window->height) &&
         is_modest(&window->width);
}

// A stride or dilation that has no effect is one, so that steps see the simplest case.
static gf_window_axis simplified(gf_window_axis axis) {
  axis.stride = axis.output > 1 ? axis.stride : 1;
  axis.dilation = axis.size > 1 ? axis.dilation : 1;
  return axis;
}

bool gf_absorb_padding(gf_lowering *lowering, gf_edge *input, gf_window *window) {
  const gf_edge whole = gf_behind_row_reshape(lowering->view, *input);
  const int last = gf_lower_shape(lowering, whole)->rank - 1;
  gf_zero_padding padding;
  if (!gf_recognise_zero_padding(lowering->view, gf_view_producer(lowering->view, whole),
                                 &padding) ||
      window->rank != 2 || window->channels_first || padding.before[0] || padding.after[0] ||
      padding.before[last] || padding.after[last] ||
      gf_shape_elements(gf_lower_shape(lowering, padding.input)) == 0) {
    return false;
  }
  gf_window padded = *window;
  for (int i = 1; i < last; i++) {
    gf_window_axis *axis = &padded.axes[GF_WINDOW_AXES - last + i];
    axis->input -= padding.before[i] + padding.after[i];
    axis->before += padding.before[i];
    axis->after += padding.after[i];
  }
  if (!gf_is_plain_window(&padded)) {
    return false;
  }
  *window = padded;
  *input = padding.input;
  return true;
}

gf_status gf_lower_moves(gf_lowering *lowering, const gf_node *node, gf_value *from, gf_value *to,
                         gf_moves **moves) {
  gf_step *step;
  GF_TRY(gf_lower_step(lowering, &gf_moves_step, node, 1, 1, &step));
  GF_NEW(*moves, lowering->arena, 1);
  step->state = *moves;
  step->inputs[0].value = from;
  step->outputs[0].value = to;
  return GF_OK;
}

// Transposes each image's matrix, which has so many rows and columns in `from`.
static gf_status transpose_images(gf_lowering *lowering, const gf_node *node, int64_t batch,
                                  int64_t rows, int64_t columns, gf_value *from, gf_value *to) {
  gf_move move = {.width = sizeof(float)};
  gf_move_along(&move, batch, rows * columns, rows * columns);
  gf_move_along(&move, columns, rows, 1);
  gf_move_along(&move, rows, 1, columns);
  gf_moves *moves;
  GF_TRY(gf_lower_moves(lowering, node, from, to, &moves));
  GF_PUSH(lowering->arena, *moves, move);
  return GF_OK;
}

// The steps have the channels last, so other images are transposed on the way in and out.
static gf_status add_window_step(gf_lowering *lowering, const gf_step_type *type,
                                 const gf_node *node, const gf_window *window, int64_t channels,
                                 gf_bytes state, gf_value *input, gf_value *output) {
  const int64_t batch = window->batch, in = window->height.input * window->width.input;
  const int64_t out = window->height.output * window->width.output;
  gf_value *from = input, *to = output;
  if (window->channels_first) {
    GF_TRY(
        gf_value_create(lowering->arena, GF_FLOAT, &GF_SHAPE(batch, in, window->channels), &from));
    GF_TRY(gf_value_create(lowering->arena, GF_FLOAT, &GF_SHAPE(batch, out, channels), &to));
    GF_TRY(transpose_images(lowering, node, batch, window->channels, in, input, from));
  }
  gf_step *step;
  GF_TRY(gf_lower_step(lowering, type, node, 1, 1, &step));
  GF_TRY_ALLOC(step->state = gf_arena_copy(lowering->arena, state.data, state.size));
  step->y = simplified(window->height);
  step->x = simplified(window->width);
  step->inputs[0] = gf_matrix_operand(
      from, GF_ACCESS_WINDOW, type != &gf_convolution_step && type != &gf_fed_convolution_step,
      batch * in, window->channels);
  step->outputs[0] = gf_matrix_operand(to, GF_ACCESS_SAME, true, batch * out, channels);
  return to == output ? GF_OK : transpose_images(lowering, node, batch, out, channels, to, output);
}

gf_status gf_lower_convolution(gf_lowering *lowering, const gf_node *node,
                               const gf_conv_params *conv, gf_filter filter, gf_value *input,
                               gf_value *output) {
  const bool depthwise = gf_groups_are_narrow(lowering->program->machine.simd, conv->groups,
                                              conv->window.channels, conv->out_channels);
  return add_window_step(lowering, depthwise ? &gf_depthwise_step : &gf_convolution_step, node,
                         &conv->window, conv->out_channels,
                         (gf_bytes){(const uint8_t *)&filter, sizeof filter}, input, output);
}

gf_status gf_lower_pool(gf_lowering *lowering, const gf_node *node, const gf_window *window,
                        gf_pool pool, gf_value *input, gf_value *output) {
  return add_window_step(lowering, &gf_pool_step, node, window, window->channels,
                         (gf_bytes){(const uint8_t *)&pool, sizeof pool}, input, output);
}

// The arrangement does not depend on the image's size, so a program keeps it for all its plans.
gf_status gf_lower_arranged_filter(gf_lowering *lowering, const gf_node *node,
                                   gf_filter_arranger *arrange, gf_filter *filter) {
  gf_program_parts *program = lowering->program;
  if (filter->lasting && program->constants[node->id]) {
    filter->data = program->constants[node->id];
    return GF_OK;
  }
  float *arranged;
  GF_NEW(arranged, filter->lasting ? program->arena : lowering->scratch,
         gf_shape_elements(gf_lower_shape(lowering, node->inputs[1])));
  GF_TRY(arrange(lowering->view->context, gf_lower_params(lowering, node), filter->data, arranged));
  filter->data = arranged;
  program->constants[node->id] = filter->lasting ? arranged : NULL;
  return GF_OK;
}

bool gf_steps_take_filter(const gf_lowering *lowering, const gf_conv_params *conv,
                          const gf_filter *filter) {
  const gf_window *window = &conv->window;
  return !gf_groups_are_narrow(lowering->program->machine.simd, conv->groups, window->channels,
                               conv->out_channels) ||
         gf_all_finite(filter->data, gf_window_taps(window) * (window->channels / conv->groups) *
                                         conv->out_channels);
}

static gf_status pack_fed_filter(gf_lowering *lowering, const gf_node *node, int64_t channels,
                                 gf_operand *packed) {
  gf_step *step;
  GF_TRY(gf_lower_step(lowering, &gf_filter_packing_step, node, 1, 1, &step));
  GF_TRY(gf_lower_matrix(lowering, node->inputs[1], GF_ACCESS_ANYWHERE, false, channels,
                         step->inputs));
  const int64_t rows = step->inputs[0].pixels;
  const int64_t padded = gf_round_up(channels, (int64_t)lowering->program->machine.simd->lanes);
  gf_value *value;
  GF_TRY(gf_value_create(lowering->arena, GF_FLOAT, &GF_SHAPE(rows, padded), &value));
  *packed = step->outputs[0] = gf_matrix_operand(value, GF_ACCESS_ANYWHERE, true, rows, padded);
  return GF_OK;
}

gf_status gf_convolution_rule(gf_lowering *lowering, const gf_node *node) {
  gf_conv_params conv = *(const gf_conv_params *)gf_lower_params(lowering, node);
  gf_filter filter = {.row_stride = conv.out_channels, .column_stride = 1, .groups = conv.groups};
  GF_TRY(gf_lower_constant(lowering, node->inputs[1], &filter.data, &filter.lasting));
  const bool by_channel = conv.groups == conv.window.channels && conv.groups == conv.out_channels &&
                          !conv.window.channels_first;
  const bool ungrouped = conv.groups == 1 && !conv.window.channels_first;
  if (!(filter.data ? gf_steps_take_filter(lowering, &conv, &filter) : by_channel || ungrouped) ||
      !gf_is_plain_window(&conv.window)) {
    return GF_OK;
  }
  gf_edge source = node->inputs[0];
  gf_absorb_padding(lowering, &source, &conv.window);
  gf_value *input, *output;
  GF_TRY(gf_lower_value(lowering, source, &input));
  GF_TRY(gf_lower_value(lowering, gf_output_of(node), &output));
  if (filter.data) {
    return gf_lower_convolution(lowering, node, &conv, filter, input, output);
  }
  gf_operand taps;
  GF_TRY(by_channel ? gf_lower_matrix(lowering, node->inputs[1], GF_ACCESS_ANYWHERE, false,
                                      conv.groups, &taps)
                    : pack_fed_filter(lowering, node, conv.out_channels, &taps));
  GF_TRY(add_window_step(lowering, by_channel ? &gf_fed_depthwise_step : &gf_fed_convolution_step,
                         node, &conv.window, conv.out_channels, (gf_bytes){0}, input, output));
  gf_step *step = lowering->steps->items[lowering->steps->count - 1];
  step->inputs[step->input_count++] = taps;
  return GF_OK;
}

gf_status gf_pool_rule(gf_lowering *lowering, const gf_node *node) {
  const gf_pool_params *params = gf_lower_params(lowering, node);
  gf_window window = params->window;
  if (params->channel_window > 1 || !gf_is_plain_window(&window)) {
    return GF_OK;
  }
  gf_edge input = node->inputs[0];
  gf_pool pool = {.op = gf_node_is(node, "AvgPool") ? GF_WINDOW_AVERAGE : GF_WINDOW_MAX};
  pool.pads_with_zeros =
      window.height.before + window.height.after + window.width.before + window.width.after == 0 &&
      gf_absorb_padding(lowering, &input, &window);
  gf_value *from, *to;
  GF_TRY(gf_lower_value(lowering, input, &from));
  GF_TRY(gf_lower_value(lowering, gf_output_of(node), &to));
  return gf_lower_pool(lowering, node, &window, pool, from, to);
}

// Averages each run of `count` pixels of the input.
static gf_status average_runs(gf_lowering *lowering, const gf_node *node, gf_operand input,
                              int64_t count, gf_value *result) {
  gf_step *step;
  GF_TRY(gf_lower_step(lowering, &gf_pool_step, node, 1, 1, &step));
  GF_TRY_ALLOC(step->state = gf_arena_copy(lowering->arena, &(gf_pool){.op = GF_WINDOW_AVERAGE},
                                           sizeof(gf_pool)));
  step->name = "mean";
  step->y = gf_pointwise_axis(1);
  step->x =
      (gf_window_axis){.input = count, .output = 1, .size = count, .stride = 1, .dilation = 1};
  step->inputs[0] = input;
  step->outputs[0] =
      gf_matrix_operand(result, GF_ACCESS_SAME, true, input.pixels / count, input.channels);
  return GF_OK;
}

// A mean over neighbouring axes before the channels. Rows of an image are averaged first, which
// can happen as they are computed.
gf_status gf_mean_rule(gf_lowering *lowering, const gf_node *node) {
  enum { FEWEST_CHANNELS = 8, LONGEST_RUN = 4096 };
  const uint32_t axes = ((const gf_reduction_params *)gf_lower_params(lowering, node))->axes;
  const gf_shape *shape = gf_lower_shape(lowering, node->inputs[0]);
  const int first = axes ? __builtin_ctz(axes) : 0;
  const int end = first + __builtin_popcount(axes);
  if (!axes || axes >> end) {
    return GF_OK;
  }
  const int64_t width = shape->dims[end - 1];
  const int64_t height = gf_shape_product(shape, first, end - 1);
  const int64_t channels = gf_shape_product(shape, end, shape->rank);
  if (channels < FEWEST_CHANNELS || GF_MAX(width, height) > LONGEST_RUN) {
    return GF_OK;
  }
  gf_operand input;
  gf_value *result;
  GF_TRY(gf_lower_matrix(lowering, node->inputs[0], GF_ACCESS_WINDOW, true, channels, &input));
  GF_TRY(gf_lower_value(lowering, gf_output_of(node), &result));
  if (height == 1 || width == 1) {
    return average_runs(lowering, node, input, height * width, result);
  }
  gf_value *rows;
  GF_TRY(
      gf_value_create(lowering->arena, GF_FLOAT, &GF_SHAPE(input.pixels / width, channels), &rows));
  GF_TRY(average_runs(lowering, node, input, width, rows));
  return average_runs(
      lowering, node,
      gf_matrix_operand(rows, GF_ACCESS_WINDOW, true, input.pixels / width, channels), height,
      result);
}
