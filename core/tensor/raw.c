#include "core/tensor/raw.h"

#include <inttypes.h>

#include "core/tensor/coerce.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "tensors are read in place");

static bool take_string(gf_bytes *rest, gf_bytes *string) {
  uint32_t size;
  if (rest->size < sizeof size) {
    return false;
  }
  memcpy(&size, rest->data, sizeof size);
  if (size > rest->size - sizeof size) {
    return false;
  }
  *string = (gf_bytes){rest->data + sizeof size, size};
  *rest = (gf_bytes){string->data + size, rest->size - sizeof size - size};
  return true;
}

static gf_status read_strings(const gf_context *context, gf_bytes bytes, gf_shape shape,
                              gf_tensor *tensor) {
  int64_t count = 0;
  for (gf_bytes rest = bytes, string; rest.size > 0; count++) {
    GF_REQUIRE(take_string(&rest, &string),
               "string %" PRId64 " is cut short; each needs its length in four bytes first", count);
    GF_TRY(gf_context_poll_every(context, count));
  }
  GF_TRY(gf_shape_fit_count(&shape, count));
  GF_AUTO_TENSOR(slices);
  GF_TRY(gf_tensor_create(context->budget, GF_STRING, &shape, &slices));
  for (int64_t i = 0; i < count; i++) {
    take_string(&bytes, (gf_bytes *)slices.data + i);
  }
  return gf_tensor_copy(context->budget, &slices, tensor);
}

gf_status gf_raw_read(const gf_context *context, gf_blob *owner, gf_bytes bytes, gf_dtype dtype,
                      const gf_shape *shape, gf_tensor *tensor) {
  if (dtype == GF_STRING) {
    return read_strings(context, bytes, *shape, tensor);
  }
  size_t size;
  GF_TRY(gf_tensor_size_of(dtype, &GF_SCALAR_SHAPE, &size));
  GF_REQUIRE(bytes.size % size == 0, "%zu bytes are not a whole number of %s elements", bytes.size,
             gf_dtype_protocol_name(dtype));
  gf_tensor view = {.dtype = dtype, .shape = *shape, .data = (void *)bytes.data, .owner = owner};
  GF_TRY(gf_shape_fit_count(&view.shape, (int64_t)(bytes.size / size)));
  GF_TRY(gf_tensor_size_of(dtype, &view.shape, &(size_t){0}));
  if (owner && bytes.size > 0 && dtype != GF_BOOL && (uintptr_t)bytes.data % size == 0) {
    *tensor = gf_tensor_retain(&view);
    return GF_OK;
  }
  GF_TRY(gf_tensor_copy(context->budget, &view, tensor));
  for (size_t i = 0; dtype == GF_BOOL && i < bytes.size; i++) {
    ((uint8_t *)tensor->data)[i] = bytes.data[i] != 0;
  }
  return GF_OK;
}

size_t gf_raw_size(const gf_tensor *tensor) {
  if (tensor->dtype != GF_STRING) {
    return gf_tensor_bytes(tensor);
  }
  int64_t size = 0;
  for (int64_t i = gf_tensor_elements(tensor) - 1; i >= 0; i--) {
    size_t string_size = ((const gf_bytes *)tensor->data)[i].size;
    size = gf_saturating_add(size, (int64_t)(sizeof(uint32_t) + string_size));
  }
  return (size_t)size;
}

gf_status gf_raw_write(const gf_tensor *tensor, gf_buffer *buffer) {
  size_t size;
  GF_TRY(gf_tensor_size_of(tensor->dtype, &tensor->shape, &size));
  if (tensor->dtype != GF_STRING) {
    gf_buffer_append(buffer, tensor->data, size);
    return gf_buffer_status(buffer);
  }
  gf_buffer_reserve(buffer, gf_raw_size(tensor));
  const gf_bytes *strings = tensor->data;
  for (size_t i = 0; i < size / sizeof *strings; i++) {
    GF_REQUIRE(strings[i].size <= UINT32_MAX, "a string is past the 4 GiB that its length can say");
    gf_buffer_append(buffer, &(uint32_t){(uint32_t)strings[i].size}, sizeof(uint32_t));
    gf_buffer_append(buffer, strings[i].data, strings[i].size);
  }
  return gf_buffer_status(buffer);
}
