// Convolutions that are dilated by way of the batch, as plain ones.
#include "executors/cpu/lower/rules.h"
#include "executors/cpu/lower/windows.h"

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
  if (!filter.data || !gf_steps_take_filter(lowering, &conv, &filter) ||
      !gf_view_is(view, split, "SpaceToBatchND|SpaceToBatch") ||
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
