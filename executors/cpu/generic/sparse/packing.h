// Tensors inside strings and variants (core/ops/variant.h), for the kernels that pack and open
// them.
#pragma once

#include "executors/cpu/generic/sparse/sparse.h"

// Makes output 0 a tensor of strings, whether its type is string or variant.
gf_status gf_output_packed(const gf_kernel_call *call, const gf_shape *shape, gf_bytes **strings);

// Writes or reads a TensorProto in the scratch arena. Reading refuses another type.
gf_status gf_pack_tensor(const gf_kernel_call *call, const gf_tensor *tensor, gf_bytes *message);
gf_status gf_unpack_tensor(const gf_kernel_call *call, gf_bytes message, gf_dtype dtype,
                           gf_tensor *tensor);

// Borrows the rows [first, end) of a tensor.
gf_tensor gf_rows_of(const gf_tensor *tensor, int64_t first, int64_t end);

// Joins tensors along their first axis, as an output. They are `step` apart, and at least one.
gf_status gf_output_joined(const gf_kernel_call *call, int output, const gf_tensor *parts, int step,
                           int64_t count);
