// Large float convolutions as matrix products on the vector kernels, for those that have no fast
// step: three-dimensional, transposed, channels first, or with a filter that is not constant.
#pragma once

#include "core/ops/nn/window.h"
#include "executors/cpu/generic/kernel.h"

// Whether the product suits a convolution, and is worth packing its filter for.
bool gf_convolution_suits_product(const gf_conv_params *conv, bool transposed);

// Computes output 0.
gf_status gf_convolve_by_product(const gf_kernel_call *call, const gf_conv_params *conv,
                                 bool transposed, const gf_tensor *source, const float *filter);
