// Convolutions that spread out, as plain ones: transposed, and dilated by way of the batch.
#include "executors/cpu/lower/rules.h"
#include "executors/cpu/lower/windows.h"

enum { MOST_PHASES = 64, MOST_ZERO_PADDING = 4 };

// Result position stride * j + phase - before takes taps phase, phase + stride... from source
// positions j, j - 1... So one convolution of stride one computes every phase, as further channels.
static gf_window_axis axis_of_phases(const gf_window_axis *axis) {
  const int64_t taps = gf_ceil_div(axis->size, axis->stride), first = axis->before / axis->stride;
  const int64_t count = (axis->input - 1 + axis->before) / axis->stride - first + 1;
  const int64_t before = taps - 1 - first;
  return (gf_window_axis){.input = axis->output,
                          .output = count,
                          .size = taps,
                          .stride = 1,
                          .dilation = 1,
                          .before = before,
                          .after = GF_MAX(count + taps - 1 - before - axis->output, 0)};
}

// From [tap][result channel][source channel]
// to [tap of a plane][plane][source channel][phase][result channel].
static gf_status arrange_filter(const gf_context *context, const gf_conv_params *transposed,
                                const gf_conv_params *planes, const void *filter, float *arranged) {
  const gf_window *window = &transposed->window;
  const int64_t results = window->channels, sources = transposed->out_channels;
  const int64_t depth = planes->window.channels / sources, columns = planes->window.width.size;
  const int64_t place_strides[] = {1, columns * depth, depth};
  for (int64_t tap = 0; tap < gf_window_taps(window); tap++) {
    int64_t place = 0, phase = 0, phases = 1, rest = tap;
    for (int i = GF_WINDOW_AXES - 1; i >= 0; i--) {
      const gf_window_axis *axis = &window->axes[i];
      const int64_t at = rest % axis->size;
      place += (gf_ceil_div(axis->size, axis->stride) - 1 - at / axis->stride) * place_strides[i];
      phase += at % axis->stride * phases;
      phases *= axis->stride;
      rest /= axis->size;
    }
    gf_move move = {.width = sizeof(float),
                    .to = arranged,
                    .from = (void *)filter,
                    .to_offset = place * sources * planes->out_channels + phase * results,
                    .from_offset = tap * results * sources};
    gf_move_along(&move, sources, planes->out_channels, 1);
    gf_move_along(&move, results, 1, sources);
    GF_TRY(gf_move_run(context, &move));
  }
  return GF_OK;
}

// Along one axis the result is a first block that lacks some phases, whole blocks, and a last one
// that lacks some. Adds one of those three pieces to a move. The strides are of one position, and
// of one phase.
static void move_piece(const gf_window_axis *axis, int piece, int64_t to, int64_t from,
                       int64_t phase, gf_move *move) {
  const int64_t stride = axis->stride, cropped = axis->before % stride;
  const int64_t head = GF_MIN((stride - cropped) % stride, axis->input),
                whole = (axis->input - head) / stride;
  const int64_t starts[] = {0, head, head + whole * stride, axis->input}, start = starts[piece];
  move->to_offset += start * to;
  move->from_offset += (start + cropped) / stride * from + (start + cropped) % stride * phase;
  gf_move_along(move, piece == 1 ? whole : 1, stride * to, from);
  gf_move_along(move, piece == 1 ? stride : starts[piece + 1] - start, to, phase);
}

static gf_status interleave_phases(gf_lowering *lowering, const gf_node *node,
                                   const gf_conv_params *phases, gf_value *from, gf_value *to) {
  const gf_window *window = &((const gf_conv_params *)gf_lower_params(lowering, node))->window;
  // Of an image, and then of a position along each axis.
  int64_t to_strides[GF_WINDOW_AXES + 1], from_strides[GF_WINDOW_AXES + 1];
  to_strides[GF_WINDOW_AXES] = window->channels;
  from_strides[GF_WINDOW_AXES] = phases->out_channels;
  for (int i = GF_WINDOW_AXES - 1; i >= 0; i--) {
    to_strides[i] = to_strides[i + 1] * window->axes[i].input;
    from_strides[i] = from_strides[i + 1] * phases->window.axes[i].output;
  }
  gf_moves *moves;
  GF_TRY(gf_lower_moves(lowering, node, from, to, &moves));
  for (int pieces = 0; pieces < 3 * 3 * 3; pieces++) {
    gf_move move = {.width = sizeof(float)};
    gf_move_along(&move, window->batch, to_strides[0], from_strides[0]);
    int64_t phase = phases->out_channels;
    for (int i = 0, rest = pieces; i < GF_WINDOW_AXES; i++, rest /= 3) {
      phase /= window->axes[i].stride;
      move_piece(&window->axes[i], rest % 3, to_strides[i + 1], from_strides[i + 1], phase, &move);
    }
    gf_move_along(&move, window->channels, 1, 1);
    if (!gf_move_is_empty(&move)) {
      GF_PUSH(lowering->arena, *moves, move);
    }
  }
  return GF_OK;
}

// False if that would be too large, or mostly zeros.
static bool as_phases(const gf_conv_params *transposed, gf_conv_params *phases) {
  const gf_window *window = &transposed->window;
  gf_window plane = *window;
  plane.rank = 2;
  *phases = (gf_conv_params){.window = *window, .groups = 1};
  int64_t count = 1;
  for (int i = 0; i < GF_WINDOW_AXES; i++) {
    const gf_window_axis *axis = &window->axes[i];
    count = gf_saturating_mul(count, axis->stride);
    if (count > MOST_PHASES || axis->dilation > 1 || axis->before >= axis->size) {
      return false;
    }
    phases->window.axes[i] = axis_of_phases(axis);
  }
  phases->window.channels = transposed->out_channels;
  phases->out_channels = count * window->channels;
  return transposed->groups == 1 && gf_is_plain_window(&plane) &&
         gf_window_taps(&phases->window) * count <= MOST_ZERO_PADDING * gf_window_taps(window);
}

gf_status gf_transposed_convolution_rule(gf_lowering *lowering, const gf_node *node) {
  const gf_conv_params *params = gf_lower_params(lowering, node);
  gf_conv_params phases, planes;
  if (!as_phases(params, &phases) || !gf_volume_as_planes(&phases, &planes)) {
    return GF_OK;
  }
  gf_filter filter = {.row_stride = phases.out_channels, .column_stride = 1, .groups = 1};
  GF_TRY(gf_lower_constant(lowering, node->inputs[1], &filter.data, &filter.lasting));
  if (!filter.data) {
    return GF_OK;
  }
  gf_value *source, *result, *stacked;
  GF_TRY(gf_lower_arranged_filter(lowering, node, &planes, arrange_filter, &filter));
  GF_TRY(gf_lower_value(lowering, node->inputs[2], &source));
  GF_TRY(gf_lower_value(lowering, gf_output_of(node), &result));
  if (phases.out_channels == params->window.channels) {
    return gf_lower_volume_convolution(lowering, node, &phases, filter, source, result);
  }
  const gf_shape shape = gf_window_output_shape(&phases.window, phases.out_channels);
  GF_TRY(gf_value_create(lowering->arena, GF_FLOAT, &shape, &stacked));
  GF_TRY(gf_lower_volume_convolution(lowering, node, &phases, filter, source, stacked));
  return interleave_phases(lowering, node, &phases, stacked, result);
}

// The convolution over the image, if the one over its blocks only dilates it. A sequence is an
// image of one row.
static bool undo_blocks(const gf_block_params *split, const gf_block_params *join,
                        const gf_shape *input, const gf_shape *output, gf_window *window) {
  const int count = input->rank - 2;
  bool plain =
      split->count == count && join->count == count && output->rank == input->rank &&
      !window->channels_first &&
      (count == 2 || (count == 1 && window->height.input == 1 && window->height.output == 1));
  window->batch = input->dims[0];
  for (int i = 0; plain && i < count; i++) {
    gf_window_axis *axis = &window->axes[GF_WINDOW_AXES - count + i];
    plain = split->block[i] == join->block[i] && axis->stride == 1 && axis->dilation == 1 &&
            axis->before + axis->after == 0 && split->before[i] >= join->before[i];
    *axis = (gf_window_axis){.input = input->dims[i + 1],
                             .output = output->dims[i + 1],
                             .size = axis->size,
                             .stride = 1,
                             .dilation = split->block[i],
                             .before = split->before[i] - join->before[i],
                             .after = GF_MAX(split->after[i] - join->after[i], 0)};
  }
  return plain && gf_shape_elements(input) > 0 && gf_is_plain_window(window);
}

gf_status gf_dilated_convolution_rule(gf_lowering *lowering, const gf_node *node) {
  const gf_view *view = lowering->view;
  const gf_node *inner = gf_view_producer(view, gf_behind_row_reshape(lowering, node->inputs[0]));
  if (!gf_view_is(view, inner, "Conv2D|DepthwiseConv2dNative")) {
    return GF_OK;
  }
  const gf_node *split = gf_view_producer(view, gf_behind_row_reshape(lowering, inner->inputs[0]));
  gf_conv_params conv = *(const gf_conv_params *)gf_lower_params(lowering, inner);
  gf_filter filter = {.row_stride = conv.out_channels, .column_stride = 1, .groups = conv.groups};
  GF_TRY(gf_lower_constant(lowering, inner->inputs[1], &filter.data, &filter.lasting));
  if (!filter.data || !gf_view_is(view, split, "SpaceToBatchND|SpaceToBatch") ||
      !undo_blocks(gf_lower_params(lowering, split), gf_lower_params(lowering, node),
                   gf_lower_shape(lowering, split->inputs[0]),
                   gf_lower_shape(lowering, gf_output_of(node)), &conv.window)) {
    return GF_OK;
  }
  gf_edge source = split->inputs[0];
  gf_absorb_padding(lowering, &source, &conv.window);
  gf_value *input, *output;
  GF_TRY(gf_lower_value(lowering, source, &input));
  GF_TRY(gf_lower_value(lowering, gf_output_of(node), &output));
  return gf_lower_convolution(lowering, node, &conv, filter, input, output);
}
