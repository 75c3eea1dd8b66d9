// What the rules for convolutions and pools share.
#pragma once

#include "core/ops/nn/window.h"
#include "executors/cpu/lower/lower.h"
#include "executors/cpu/steps/convolution.h"
#include "executors/cpu/steps/moves.h"
#include "executors/cpu/steps/window.h"

// Whether the window steps can take it: at most two axes, of sizes that real networks have.
bool gf_is_plain_window(const gf_window *window);

// If the input is padded with zeros along its height and width alone, moves that into the window.
bool gf_absorb_padding(gf_lowering *lowering, gf_edge *input, gf_window *window);

// A convolution from one value to another, which have the window's layout.
gf_status gf_lower_convolution(gf_lowering *lowering, const gf_node *node,
                               const gf_conv_params *conv, gf_filter filter, gf_value *input,
                               gf_value *output);

gf_status gf_lower_pool(gf_lowering *lowering, const gf_node *node, const gf_window *window,
                        gf_pool pool, gf_value *input, gf_value *output);

// A convolution over volumes is one over planes, whose channels are the planes under the window.
// False if the steps cannot take that.
bool gf_volume_as_planes(const gf_conv_params *volume, gf_conv_params *planes);

// The input of that convolution over planes.
gf_status gf_lower_stack(gf_lowering *lowering, const gf_node *node, const gf_window *window,
                         gf_value *volume, gf_value **stack);

// Copies the filter of the node's `own` convolution, in the order that plain ones need.
typedef gf_status gf_filter_arranger(const gf_context *context, const gf_conv_params *own,
                                     const void *filter, float *arranged);

// Replaces the filter's data by that arrangement of it.
gf_status gf_lower_arranged_filter(gf_lowering *lowering, const gf_node *node,
                                   gf_filter_arranger *arrange, gf_filter *filter);

// The depthwise step skips the padding, whose zeros TensorFlow multiplies by any infinite weight.
bool gf_steps_take_filter(const gf_lowering *lowering, const gf_conv_params *conv,
                          const gf_filter *filter);

// A step of moves, which the caller then lists.
gf_status gf_lower_moves(gf_lowering *lowering, const gf_node *node, gf_value *from, gf_value *to,
                         gf_moves **moves);
