#include "executors/cpu/generic/sparse/packing.h"

#include "core/formats/tensor_message.h"
#include "core/ops/variant.h"

gf_status gf_output_packed(const gf_kernel_call *call, const gf_shape *shape, gf_bytes **strings) {
  call->outputs->dtype = gf_held_as(call->outputs->dtype);
  GF_TRY(gf_kernel_allocate(call, 0, shape));
  *strings = call->outputs->data;
  return GF_OK;
}

enum { HEADER_WORK = 64 };  // What a message's type and shape are worth, between polls.

gf_status gf_pack_tensor(const gf_kernel_call *call, const gf_tensor *tensor, gf_bytes *message) {
  GF_TRY(gf_poll_after(call->context, HEADER_WORK));
  return gf_tensor_to_message(call->context, call->scratch, tensor, false, message);
}

gf_status gf_unpack_tensor(const gf_kernel_call *call, gf_bytes message, gf_dtype dtype,
                           gf_tensor *tensor) {
  GF_TRY(gf_poll_after(call->context, HEADER_WORK));
  GF_TRY(gf_tensor_from_message(call->context, call->scratch, message, tensor));
  GF_REQUIRE(tensor->dtype == dtype, "the serialized tensor is %s, but must be %s",
             gf_dtype_name(tensor->dtype), gf_dtype_name(dtype));
  return GF_OK;
}

gf_tensor gf_rows_of(const gf_tensor *tensor, int64_t first, int64_t end) {
  gf_tensor rows = {.dtype = tensor->dtype,
                    .shape = tensor->shape,
                    .data = (char *)tensor->data + first * gf_row_bytes(tensor)};
  rows.shape.dims[0] = end - first;
  return rows;
}

gf_status gf_output_joined(const gf_kernel_call *call, int output, const gf_tensor *parts, int step,
                           int64_t count) {
  gf_shape shape = parts->shape;
  int64_t rows = 0;
  GF_POLLED_FOR_ROWS(call->context, i, 0, count, GF_MAX_RANK) {
    const gf_shape *part = &parts[i * step].shape;
    shape.dims[0] = GF_UNKNOWN;
    GF_REQUIRE(part->rank > 0 && gf_shape_merge(&shape, part),
               "values of shapes %s and %s cannot be joined", GF_SHAPE_TEXT(&parts->shape),
               GF_SHAPE_TEXT(part));
    rows = gf_saturating_add(rows, part->dims[0]);
  }
  shape.dims[0] = rows;
  GF_TRY(gf_kernel_allocate(call, output, &shape));
  char *to = call->outputs[output].data;
  GF_POLLED_FOR_ROWS(call->context, i, 0, count, GF_MAX_RANK) {
    const gf_tensor *part = &parts[i * step];
    GF_TRY(gf_copy_polled(call->context, to, part->data, gf_tensor_bytes(part)));
    to += gf_tensor_bytes(part);
  }
  return GF_OK;
}
