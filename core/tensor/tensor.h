// Dense row-major tensors. A gf_tensor is a small value: it either holds a reference to the blob
// that stores its elements, or borrows them (no owner). Elements are aligned to their type and
// do not change once the tensor has been handed on.
#pragma once

#include "core/base/arena.h"
#include "core/tensor/dtype.h"
#include "core/tensor/shape.h"

typedef struct GF_NAMED_FIELDS gf_tensor {
  gf_dtype dtype;
  gf_shape shape;  // Fully known.
  void *data;      // Not null, even when there are no elements.
  gf_blob *owner;
} gf_tensor;

// Refuses a type without a size, an unknown shape, and sizes whose product overflows.
gf_status gf_tensor_size_of(gf_dtype dtype, const gf_shape *shape, size_t *bytes);

// Elements start uninitialised, except that strings start empty.
gf_status gf_tensor_create(gf_budget *budget, gf_dtype dtype, const gf_shape *shape,
                           gf_tensor *tensor);
gf_status gf_tensor_in_arena(gf_arena *arena, gf_dtype dtype, const gf_shape *shape,
                             gf_tensor *tensor);

// A copy that owns all it needs, the bytes of its strings too. `source` may be unaligned.
gf_status gf_tensor_copy(gf_budget *budget, const gf_tensor *source, gf_tensor *copy);

// Makes a borrowing tensor own its elements, by copying them.
gf_status gf_tensor_own(gf_budget *budget, gf_tensor *tensor);

static inline gf_tensor gf_tensor_retain(const gf_tensor *tensor) {
  gf_blob_retain(tensor->owner);
  return *tensor;
}

// Each leaves its tensors empty, so releasing twice is harmless.
void gf_tensor_release(gf_tensor *tensor);
void gf_tensors_release(gf_tensor *tensors, size_t count);
#define GF_AUTO_TENSOR(name) GF_CLEANUP(gf_tensor_release) gf_tensor name = {}

// Empty tensors that are released when the arena is freed. Null on refusal.
gf_tensor *gf_tensors_in_arena(gf_arena *arena, size_t count);

static inline int64_t gf_tensor_elements(const gf_tensor *tensor) {
  return gf_shape_elements(&tensor->shape);
}

static inline size_t gf_tensor_bytes(const gf_tensor *tensor) {
  return (size_t)gf_tensor_elements(tensor) * gf_dtype_size(tensor->dtype);
}

// One element of any real, quantized or bool tensor, converted as by gf_convert.
int64_t gf_tensor_int(const gf_tensor *tensor, int64_t index);
double gf_tensor_real(const gf_tensor *tensor, int64_t index);
void gf_tensor_set_int(gf_tensor *tensor, int64_t index, int64_t value);
void gf_tensor_set_real(gf_tensor *tensor, int64_t index, double value);

// The same type, shape and bits.
bool gf_tensor_equal(const gf_tensor *a, const gf_tensor *b);
