#include "core/patterns/atrous.h"

#include "core/ops/array/array_params.h"

gf_edge gf_behind_row_reshape(const gf_view *view, gf_edge edge) {
  const gf_node *node = gf_view_producer(view, edge);
  if (!gf_view_is(view, node, "ExpandDims|Squeeze|Reshape")) {
    return edge;
  }
  const gf_shape *from = gf_view_shape(view, node->inputs[0]), *to = gf_view_shape(view, edge);
  const gf_shape *sequence = from->rank == 3 ? from : to, *image = from->rank == 3 ? to : from;
  const int64_t *sizes = sequence->dims;
  return sequence->rank == 3 && gf_shape_equal(image, &GF_SHAPE(sizes[0], 1, sizes[1], sizes[2]))
             ? node->inputs[0]
             : edge;
}

static bool is_known(const gf_block_params *blocks, int axis) {
  return blocks->block[axis] > 0 && blocks->before[axis] >= 0 && blocks->after[axis] >= 0;
}

// Turns the window over the blocks into the one over the image.
static bool undo_blocks(const gf_block_params *split, const gf_block_params *join,
                        const gf_shape *input, const gf_shape *output, gf_window *window) {
  const int count = split->count;
  const bool is_image = count == 2 && input->rank != 3 && output->rank != 3;
  const bool is_sequence = count == 1 && input->rank == 3 && output->rank == 3 &&
                           window->height.input == 1 && window->height.output == 1;
  bool plain = (is_image || is_sequence) && join->count == count && !window->channels_first;
  window->batch = gf_shape_dim(input, 0);
  window->padding = GF_PADDING_EXPLICIT;
  for (int i = 0; plain && i < count; i++) {
    gf_window_axis *axis = &window->axes[GF_WINDOW_AXES - count + i];
    plain = is_known(split, i) && is_known(join, i) && split->block[i] == join->block[i] &&
            axis->stride == 1 && axis->dilation == 1 && axis->before == 0 && axis->after == 0 &&
            split->before[i] >= join->before[i];
    *axis = (gf_window_axis){.input = gf_shape_dim(input, i + 1),
                             .output = gf_shape_dim(output, i + 1),
                             .size = axis->size,
                             .stride = 1,
                             .dilation = split->block[i],
                             .before = split->before[i] - join->before[i],
                             .after = split->after[i] - join->after[i]};
  }
  return plain;
}

bool gf_recognise_atrous_convolution(const gf_view *view, const gf_node *node,
                                     gf_atrous_convolution *atrous) {
  *atrous = (gf_atrous_convolution){};
  if (!gf_view_is(view, node, "BatchToSpaceND|BatchToSpace")) {
    return false;
  }
  const gf_node *inner = gf_view_producer(view, gf_behind_row_reshape(view, node->inputs[0]));
  if (!gf_view_is(view, inner, "Conv2D|DepthwiseConv2dNative")) {
    return false;
  }
  const gf_node *split = gf_view_producer(view, gf_behind_row_reshape(view, inner->inputs[0]));
  if (!gf_view_is(view, split, "SpaceToBatchND|SpaceToBatch")) {
    return false;
  }
  atrous->split = split;
  atrous->convolution = inner;
  const gf_node_facts *facts = view->facts->nodes;
  const gf_block_params *blocks = facts[split->id].params;
  if (!blocks || !facts[inner->id].params || !facts[node->id].params) {
    return false;
  }
  atrous->is_sequence = blocks->count == 1;
  atrous->params = *(const gf_conv_params *)facts[inner->id].params;
  return undo_blocks(blocks, facts[node->id].params, gf_view_shape(view, split->inputs[0]),
                     gf_view_shape(view, (gf_edge){node->id, 0}), &atrous->params.window);
}
