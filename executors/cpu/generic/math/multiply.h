// Batched matrix products in any arithmetic type, for generic kernels.
#pragma once

#include "core/ops/math/product.h"
#include "executors/cpu/generic/rows.h"

// product = a x b, for tensors of one type in GF_NATIVE_NUMBERS whose leading axes broadcast.
// `sizes->conjugate` is not applied.
gf_status gf_multiply(const gf_context *context, const gf_matmul_params *sizes, const gf_tensor *a,
                      const gf_tensor *b, const gf_tensor *product);
