// Windows over volumes, as windows over planes.
#include "executors/cpu/lower/rules.h"
#include "executors/cpu/lower/windows.h"

enum { MOST_PLANES = 11 };  // The stacked input is that many times the volume's size.

static const gf_window_axis flat_axis = {
    .input = 1, .output = 1, .size = 1, .stride = 1, .dilation = 1};

// From [plane][tap][channel][output] to [tap][plane][channel][output].
static gf_status arrange_filter(const gf_context *context, const gf_conv_params *volume,
                                const void *filter, float *arranged) {
  const int64_t count = volume->window.depth.size, taps = gf_window_taps(&volume->window) / count;
  const int64_t run = volume->window.channels * volume->out_channels;
  gf_move move = {.width = sizeof(float), .to = arranged, .from = (void *)filter};
  gf_move_along(&move, taps, count * run, run);
  gf_move_along(&move, count, run, taps * run);
  gf_move_along(&move, run, 1, 1);
  return gf_move_run(context, &move);
}

// Fills one tap's channels in output planes [begin, end), from the volume or with zeros.
static gf_move plane_move(const gf_window *window, int64_t tap, int64_t begin, int64_t end,
                          bool inside) {
  const gf_window_axis *z = &window->depth;
  const int64_t pixels = window->height.input * window->width.input, channels = window->channels;
  const int64_t from = inside * pixels * channels, to = pixels * z->size * channels;
  gf_move move = {.width = sizeof(float),
                  .from = inside ? NULL : gf_zero_scalar(GF_FLOAT).data,
                  .to_offset = begin * to + tap * channels,
                  .from_offset = (begin * z->stride + tap * z->dilation - z->before) * from};
  gf_move_along(&move, window->batch, z->output * to, z->input * from);
  gf_move_along(&move, end - begin, to, z->stride * from);
  gf_move_along(&move, pixels, z->size * channels, inside * channels);
  gf_move_along(&move, channels, 1, inside);
  return move;
}

gf_status gf_lower_stack(gf_lowering *lowering, const gf_node *node, const gf_window *window,
                         gf_value *volume, gf_value **stack) {
  const gf_window_axis *z = &window->depth;
  if (z->size == 1 && z->stride == 1 && z->before == 0 && z->output == z->input) {
    *stack = volume;
    return GF_OK;
  }
  GF_TRY(gf_value_create(lowering->arena, GF_FLOAT,
                         &GF_SHAPE(window->batch, z->output, window->height.input,
                                   window->width.input, z->size, window->channels),
                         stack));
  gf_moves *moves;
  GF_TRY(gf_lower_moves(lowering, node, volume, *stack, &moves));
  for (int64_t tap = 0; tap < z->size; tap++) {
    const int64_t offset = tap * z->dilation - z->before;
    const int64_t begin = GF_MIN(gf_ceil_div(GF_MAX(-offset, 0), z->stride), z->output);
    const int64_t reach = gf_ceil_div(GF_MAX(z->input - offset, 0), z->stride);
    const int64_t end = GF_MAX(GF_MIN(reach, z->output), begin);
    GF_PUSH(lowering->arena, *moves, plane_move(window, tap, 0, begin, false));
    GF_PUSH(lowering->arena, *moves, plane_move(window, tap, begin, end, true));
    GF_PUSH(lowering->arena, *moves, plane_move(window, tap, end, z->output, false));
  }
  return GF_OK;
}

bool gf_volume_as_planes(const gf_conv_params *volume, gf_conv_params *planes) {
  const gf_window_axis *z = &volume->window.depth;
  *planes = *volume;
  gf_window *window = &planes->window;
  window->rank = 2;
  window->depth = flat_axis;
  window->batch *= z->output;
  window->channels *= z->size;
  return volume->groups == 1 && !window->channels_first && z->size <= MOST_PLANES &&
         GF_MAX(z->stride, z->dilation) <= z->input && gf_is_plain_window(window);
}

gf_status gf_volume_convolution_rule(gf_lowering *lowering, const gf_node *node) {
  const gf_conv_params *volume = gf_lower_params(lowering, node);
  gf_conv_params planes;
  gf_filter filter = {.row_stride = volume->out_channels, .column_stride = 1, .groups = 1};
  GF_TRY(gf_lower_constant(lowering, node->inputs[1], &filter.data, &filter.lasting));
  if (!filter.data || !gf_volume_as_planes(volume, &planes) ||
      !gf_steps_take_filter(lowering, &planes, &filter)) {
    return GF_OK;
  }
  gf_value *input, *stack, *output;
  GF_TRY(gf_lower_arranged_filter(lowering, node, arrange_filter, &filter));
  GF_TRY(gf_lower_value(lowering, node->inputs[0], &input));
  GF_TRY(gf_lower_value(lowering, gf_output_of(node), &output));
  GF_TRY(gf_lower_stack(lowering, node, &volume->window, input, &stack));
  return gf_lower_convolution(lowering, node, &planes, filter, stack, output);
}

// Each plane is pooled, and then the image whose rows are those planes.
gf_status gf_volume_pool_rule(gf_lowering *lowering, const gf_node *node) {
  const gf_pool_params *params = gf_lower_params(lowering, node);
  const gf_window *volume = &params->window;
  gf_window within = *volume, across = *volume;
  within.rank = across.rank = 2;
  within.depth = across.depth = across.width = flat_axis;
  within.batch *= volume->depth.input;
  across.height = volume->depth;
  across.width.input = across.width.output = volume->height.output * volume->width.output;
  if (params->channel_window > 1 || volume->channels_first || !gf_is_plain_window(&within) ||
      !gf_is_plain_window(&across)) {
    return GF_OK;
  }
  const gf_pool pool = {.op = gf_node_is(node, "AvgPool3D") ? GF_WINDOW_AVERAGE : GF_WINDOW_MAX};
  const gf_shape shape = gf_window_output_shape(&within, within.channels);
  gf_value *input, *planes, *output;
  GF_TRY(gf_lower_value(lowering, node->inputs[0], &input));
  GF_TRY(gf_lower_value(lowering, gf_output_of(node), &output));
  GF_TRY(gf_value_create(lowering->arena, GF_FLOAT, &shape, &planes));
  GF_TRY(gf_lower_pool(lowering, node, &within, pool, input, planes));
  return gf_lower_pool(lowering, node, &across, pool, planes, output);
}
