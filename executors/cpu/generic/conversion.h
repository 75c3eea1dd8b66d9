// gf_convert for whole tensors: on the context's threads, and in one step for the common pairs of
// types.
#pragma once

#include "core/base/context.h"
#include "core/tensor/tensor.h"

// The elements must be aligned.
void gf_convert_aligned(gf_dtype to_type, void *to, gf_dtype from_type, const void *from,
                        int64_t count);

// Converts into an allocated tensor of as many elements.
gf_status gf_convert_tensor(const gf_context *context, const gf_tensor *from, const gf_tensor *to);
