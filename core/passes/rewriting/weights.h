// The constant weights of convolutions and matrix products, and scaling them by output channel.
#pragma once

#include "core/passes/rewriting/rewriter.h"

typedef struct GF_NAMED_FIELDS gf_layer_weights {
  int slot;
  const gf_constant *value;  // Its elements are laid out as [any, channels, inner].
  int64_t channels, inner;
  int output_axis;
} gf_layer_weights;

// False unless the node is such a layer, with floating-point weights that are worth rewriting:
// not quantized, not exact differences, and not far larger than the file makes them.
bool gf_find_layer_weights(gf_view *view, const gf_node *node, gf_layer_weights *weights);

// Whether all the elements of a constant can be written out without swelling the file.
bool gf_constant_is_cheap_to_expand(const gf_constant *constant);

typedef struct GF_NAMED_FIELDS gf_weight_scaling {
  gf_node *node;
  gf_layer_weights weights;
  const double *scale;  // One a channel.
} gf_weight_scaling;

gf_status gf_scale_weights(gf_rewriter *rewriter, const gf_weight_scaling *scalings, size_t count);
