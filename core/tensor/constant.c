#include "core/tensor/constant.h"

#include "core/tensor/convert.h"
#include "core/tensor/polled.h"

gf_constant gf_constant_of(const gf_tensor *tensor) {
  int64_t elements = gf_tensor_elements(tensor);
  return (gf_constant){.dtype = tensor->dtype,
                       .shape = tensor->shape,
                       .data = tensor->data,
                       .stored = elements,
                       .listed = elements == 1};
}

bool gf_constant_is_dense(const gf_constant *constant) {
  return constant->stored == gf_shape_elements(&constant->shape);
}

static const void *element(const gf_constant *constant, int64_t index) {
  static const gf_bytes zero[1];  // As wide as the widest element.
  if (constant->stored == 0) {
    return zero;
  }
  size_t at = (size_t)GF_MIN(index, constant->stored - 1);
  return (const char *)constant->data + at * gf_dtype_size(constant->dtype);
}

static bool borrow(const gf_constant *constant, gf_tensor *tensor) {
  size_t alignment = GF_MIN(gf_dtype_size(constant->dtype), sizeof(double));
  if (constant->stored == 0 || !gf_constant_is_dense(constant) ||
      (uintptr_t)constant->data % alignment) {
    return false;
  }
  *tensor = (gf_tensor){.dtype = constant->dtype,
                        .shape = constant->shape,
                        .data = (void *)constant->data,
                        .owner = NULL};
  return true;
}

static gf_status expand(const gf_context *context, const gf_constant *constant, gf_tensor *tensor) {
  size_t size = gf_dtype_size(constant->dtype), total = gf_tensor_bytes(tensor);
  size_t stored = (size_t)constant->stored * size;
  GF_TRY(gf_copy_polled(context, tensor->data, constant->data, stored));
  if (stored == total) {
    return GF_OK;
  }
  char *rest = (char *)tensor->data + stored;
  memcpy(rest, element(constant, constant->stored), size);
  for (size_t filled = size; filled < total - stored; filled *= 2) {
    GF_TRY(gf_copy_polled(context, rest + filled, rest, GF_MIN(filled, total - stored - filled)));
  }
  return GF_OK;
}

gf_status gf_constant_tensor(gf_budget *budget, const gf_constant *constant, gf_tensor *tensor) {
  if (!borrow(constant, tensor)) {
    GF_TRY(gf_tensor_create(budget, constant->dtype, &constant->shape, tensor));
    GF_TRY(expand(&(gf_context){}, constant, tensor));
  }
  if (tensor->owner && constant->dtype == GF_STRING) {
    // A tensor with an owner may outlive the graph, so it needs its own strings.
    GF_CLEANUP(gf_tensor_release) gf_tensor views = *tensor;
    *tensor = (gf_tensor){};
    return gf_tensor_copy(budget, &views, tensor);
  }
  return GF_OK;
}

gf_status gf_constant_in_arena_polled(const gf_context *context, gf_arena *arena,
                                      const gf_constant *constant, gf_tensor *tensor) {
  if (!borrow(constant, tensor)) {
    gf_tensor dense;
    GF_TRY(gf_tensor_in_arena_polled(context, arena, constant->dtype, &constant->shape, &dense));
    GF_TRY(expand(context, constant, &dense));
    *tensor = dense;
  }
  return GF_OK;
}

gf_status gf_constant_in_arena(gf_arena *arena, const gf_constant *constant, gf_tensor *tensor) {
  return gf_constant_in_arena_polled(&(gf_context){}, arena, constant, tensor);
}

double gf_constant_real(const gf_constant *constant, int64_t index) {
  double value = 0;
  gf_convert(GF_DOUBLE, &value, constant->dtype, element(constant, index), 1);
  return value;
}

int64_t gf_constant_int(const gf_constant *constant, int64_t index) {
  int64_t value = 0;
  gf_convert(GF_INT64, &value, constant->dtype, element(constant, index), 1);
  return value;
}

bool gf_constant_equal(const gf_constant *a, const gf_constant *b) {
  if (a->dtype != b->dtype || !gf_shape_equal(&a->shape, &b->shape)) {
    return false;
  }
  size_t size = gf_dtype_size(a->dtype);
  int64_t shared = a->dtype == GF_STRING ? 0 : GF_MIN(a->stored, b->stored);
  if (shared > 0 && a->data != b->data && memcmp(a->data, b->data, (size_t)shared * size) != 0) {
    return false;
  }
  for (int64_t i = shared; i < GF_MAX(a->stored, b->stored); i++) {
    const void *x = element(a, i), *y = element(b, i);
    if (a->dtype == GF_STRING ? !gf_bytes_equal(*(const gf_bytes *)x, *(const gf_bytes *)y)
                              : memcmp(x, y, size) != 0) {
      return false;
    }
  }
  return true;
}
