// Recognises a convolution between SpaceToBatch and BatchToSpace that only dilates it, by the last
// of the three nodes. A sequence counts as an image of one row.
#pragma once

#include "core/ops/nn/window.h"
#include "core/patterns/view.h"

typedef struct GF_NAMED_FIELDS gf_atrous_convolution {
  const gf_node *split, *convolution;
  bool is_sequence;
  // Of one dilated convolution from the split's input. Its sizes may be unknown, but not its
  // padding, which is negative after an axis whose last outputs are cropped.
  gf_conv_params params;
} gf_atrous_convolution;

// If the three nodes are there but do more than that, it still sets `split` and `convolution`.
bool gf_recognise_atrous_convolution(const gf_view *view, const gf_node *node,
                                     gf_atrous_convolution *atrous);

// The tensor itself; or its source, if that only becomes an image of one row from a sequence, or
// back.
gf_edge gf_behind_row_reshape(const gf_view *view, gf_edge edge);
