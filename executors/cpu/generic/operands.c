#include "executors/cpu/generic/operands.h"

#include "executors/cpu/generic/conversion.h"
#include "executors/cpu/generic/move.h"

gf_status gf_result_as(const gf_kernel_call *call, const gf_tensor *output, gf_dtype dtype,
                       gf_tensor *result) {
  *result = *output;
  return output->dtype == dtype ? GF_OK
                                : gf_tensor_in_arena_polled(call->context, call->scratch, dtype,
                                                            &output->shape, result);
}

gf_status gf_result_store(const gf_kernel_call *call, const gf_tensor *output,
                          const gf_tensor *result) {
  return output->data == result->data ? GF_OK : gf_convert_tensor(call->context, result, output);
}

gf_status gf_operand_as(const gf_kernel_call *call, const gf_tensor *tensor, gf_dtype dtype,
                        gf_tensor *operand) {
  GF_TRY(gf_result_as(call, tensor, dtype, operand));
  return operand->data == tensor->data ? GF_OK : gf_convert_tensor(call->context, tensor, operand);
}

gf_status gf_require_integers(const gf_kernel_call *call, int input) {
  const gf_dtype dtype = call->inputs[input].dtype;
  GF_REQUIRE(gf_dtype_in(dtype, GF_INTEGER_TYPES), "input %d is %s, but must hold integers", input,
             gf_dtype_name(dtype));
  return GF_OK;
}

gf_status gf_operand_indices(const gf_kernel_call *call, int input, const int64_t **indices) {
  GF_TRY(gf_require_integers(call, input));
  gf_tensor wide;
  GF_TRY(gf_operand_as(call, &call->inputs[input], GF_INT64, &wide));
  *indices = wide.data;
  return GF_OK;
}

const int64_t *gf_index_block(const gf_tensor *tensor, int64_t first, int64_t count,
                              int64_t room[GF_INDEX_BLOCK]) {
  const void *from = (const char *)tensor->data + first * gf_dtype_size(tensor->dtype);
  if (tensor->dtype == GF_INT64) {
    return from;
  }
  gf_convert_aligned(GF_INT64, room, tensor->dtype, from, count);
  return room;
}

gf_status gf_result_channels_last(const gf_kernel_call *call, const gf_tensor *output,
                                  bool channels_first, gf_tensor *result) {
  *result = *output;
  if (!channels_first) {
    return GF_OK;
  }
  gf_shape shape = output->shape;
  memmove(&shape.dims[1], &shape.dims[2], (shape.rank - 2) * sizeof *shape.dims);
  shape.dims[shape.rank - 1] = output->shape.dims[1];
  return gf_tensor_in_arena_polled(call->context, call->scratch, output->dtype, &shape, result);
}

gf_status gf_operand_channels_last(const gf_kernel_call *call, const gf_tensor *tensor,
                                   bool channels_first, gf_tensor *operand) {
  GF_TRY(gf_result_channels_last(call, tensor, channels_first, operand));
  int rank = tensor->shape.rank, perm[GF_MAX_RANK] = {0};
  for (int i = 1; i < rank; i++) {
    perm[i] = i + 1 < rank ? i + 1 : 1;
  }
  return channels_first ? gf_transpose(call->context, operand, tensor, perm) : GF_OK;
}

gf_status gf_result_store_channels(const gf_kernel_call *call, const gf_tensor *output,
                                   const gf_tensor *result) {
  int rank = output->shape.rank, perm[GF_MAX_RANK] = {0};
  for (int i = 1; i < rank; i++) {
    perm[i] = i == 1 ? rank - 1 : i - 1;
  }
  return output->data == result->data ? GF_OK : gf_transpose(call->context, output, result, perm);
}

gf_status gf_thread_scratch_create(const gf_kernel_call *call, int64_t count, size_t size,
                                   gf_thread_scratch *scratch) {
  return gf_thread_scratch_for(call, call->context->threads, count, size, scratch);
}

gf_status gf_thread_scratch_for(const gf_kernel_call *call, int threads, int64_t count, size_t size,
                                gf_thread_scratch *scratch) {
  size_t bytes = gf_saturating_mul(count, (int64_t)size);
  scratch->stride = (bytes / GF_ALIGNMENT + 2) * GF_ALIGNMENT;
  const int64_t all =
      gf_saturating_mul(GF_MAX(threads, 1), (int64_t)GF_MIN(scratch->stride, INT64_MAX));
  GF_TRY_ALLOC(scratch->data = gf_arena_alloc(call->scratch, (size_t)all));
  return gf_fill_tensor(
      call->context, &(gf_tensor){.dtype = GF_UINT8, .shape = GF_SHAPE(all), .data = scratch->data},
      NULL);
}
