// What the rules for products and for attention share.
#pragma once

#include "core/ops/math/product.h"
#include "executors/cpu/lower/lower.h"

// One of GF_MATRIX_PRODUCT_OPS as the Einsum that it amounts to. False unless it multiplies two
// tensors of floats.
bool gf_label_product(const gf_lowering *lowering, const gf_node *node, gf_einsum_params *labels);
