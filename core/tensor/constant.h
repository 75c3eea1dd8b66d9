// A tensor as a graph file stores it. Its elements are borrowed, usually from the upload, and may
// be unaligned. It may list fewer than its shape needs, so it can claim any size at no cost.
#pragma once

#include "core/tensor/tensor.h"

typedef struct GF_NAMED_FIELDS gf_constant {
  gf_dtype dtype;
  gf_shape shape;
  const void *data;
  int64_t stored;  // Elements at `data`. The last one repeats; with none, all are zero.
  bool listed;     // Written as typed values (float_val...) rather than as tensor_content.
} gf_constant;

// Borrows a tensor's elements.
gf_constant gf_constant_of(const gf_tensor *tensor);

// Whether `data` holds every element.
bool gf_constant_is_dense(const gf_constant *constant);

// The constant as a tensor. It borrows the elements if they are dense and aligned; otherwise it
// owns a copy. Release it either way.
gf_status gf_constant_tensor(gf_budget *budget, const gf_constant *constant, gf_tensor *tensor);

// The same, with any copy made in the arena; nothing to release.
gf_status gf_constant_in_arena(gf_arena *arena, const gf_constant *constant, gf_tensor *tensor);

// One element of a real, quantized or bool constant.
double gf_constant_real(const gf_constant *constant, int64_t index);
int64_t gf_constant_int(const gf_constant *constant, int64_t index);

// The same type, shape and bits, however each is stored.
bool gf_constant_equal(const gf_constant *a, const gf_constant *b);
