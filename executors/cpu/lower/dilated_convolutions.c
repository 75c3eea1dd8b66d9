// Convolutions that are dilated by way of the batch, as plain ones.
#include "core/patterns/atrous.h"
#include "executors/cpu/lower/rules.h"
#include "executors/cpu/lower/windows.h"

gf_status gf_dilated_convolution_rule(gf_lowering *lowering, const gf_node *node) {
  gf_atrous_convolution atrous;
  if (!gf_recognise_atrous_convolution(lowering->view, node, &atrous)) {
    return GF_OK;
  }
  gf_conv_params conv = atrous.params;
  // The output's size says what is cropped.
  conv.window.height.after = GF_MAX(conv.window.height.after, 0);
  conv.window.width.after = GF_MAX(conv.window.width.after, 0);
  gf_edge source = atrous.split->inputs[0];
  gf_filter filter = {.row_stride = conv.out_channels, .column_stride = 1, .groups = conv.groups};
  GF_TRY(gf_lower_constant(lowering, atrous.convolution->inputs[1], &filter.data, &filter.lasting));
  if (!filter.data || gf_shape_elements(gf_lower_shape(lowering, source)) == 0 ||
      !gf_is_plain_window(&conv.window) || !gf_steps_take_filter(lowering, &conv, &filter)) {
    return GF_OK;
  }
  gf_absorb_padding(lowering, &source, &conv.window);
  gf_value *input, *output;
  GF_TRY(gf_lower_value(lowering, source, &input));
  GF_TRY(gf_lower_value(lowering, gf_output_of(node), &output));
  return gf_lower_convolution(lowering, node, &conv, filter, input, output);
}
