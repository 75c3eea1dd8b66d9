// The functions of tensor.h and constant.h that fill or copy whole tensors, in the form that
// notices a deadline. Memory is charged to the context's budget. On failure the result is left as
// it was.
#pragma once

#include "core/base/polling.h"
#include "core/tensor/constant.h"

gf_status gf_tensor_create_polled(const gf_context *context, gf_dtype dtype, const gf_shape *shape,
                                  gf_tensor *tensor);
gf_status gf_tensor_in_arena_polled(const gf_context *context, gf_arena *arena, gf_dtype dtype,
                                    const gf_shape *shape, gf_tensor *tensor);
gf_status gf_tensor_copy_polled(const gf_context *context, const gf_tensor *source,
                                gf_tensor *copy);

static inline gf_status gf_tensor_own_polled(const gf_context *context, gf_tensor *tensor) {
  return tensor->owner ? GF_OK : gf_tensor_copy_polled(context, tensor, tensor);
}

gf_status gf_constant_in_arena_polled(const gf_context *context, gf_arena *arena,
                                      const gf_constant *constant, gf_tensor *tensor);
