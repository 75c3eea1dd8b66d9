// Kernels that keep dense and sparse tensors in strings or variants.
#include <inttypes.h>

#include "core/formats/tensor_message.h"
#include "executors/cpu/generic/move.h"
#include "executors/cpu/generic/sparse/packing.h"

enum { INDICES, VALUES, SIZES, PARTS };

static gf_status run_serialize_tensor(const gf_kernel_call *call) {
  return gf_tensor_to_message(call->context, call->scratch, call->inputs, true,
                              call->outputs->data);
}

static gf_status run_parse_tensor(const gf_kernel_call *call) {
  gf_tensor tensor;
  GF_TRY(
      gf_unpack_tensor(call, *(const gf_bytes *)call->inputs->data, call->outputs->dtype, &tensor));
  GF_TRY(gf_kernel_allocate(call, 0, &tensor.shape));
  return gf_move_all(call->context, call->outputs, &tensor);
}

static gf_status pack_parts(const gf_kernel_call *call, const gf_tensor *parts, gf_bytes *strings) {
  for (int part = 0; part < PARTS; part++) {
    GF_TRY(gf_pack_tensor(call, &parts[part], &strings[part]));
  }
  return GF_OK;
}

static gf_status run_serialize(const gf_kernel_call *call) {
  gf_bytes *strings;
  GF_TRY(gf_output_packed(call, &GF_SHAPE(PARTS), &strings));
  return pack_parts(call, call->inputs, strings);
}

static gf_status run_serialize_rows(const gf_kernel_call *call) {
  gf_sparse sparse;
  gf_splits rows;
  gf_bytes *strings;
  gf_tensor inner;
  GF_TRY(gf_read_sparse(call->inputs, 1, &sparse));
  GF_TRY(gf_check_sparse(call->context, &sparse, true));
  GF_TRY(gf_splits_of_rows(call, sparse.indices, sparse.shape.dims[0], &rows));
  GF_TRY(gf_output_packed(call, &GF_SHAPE(rows.rows, PARTS), &strings));
  const int rank = sparse.shape.rank - 1;
  GF_TRY(
      gf_tensor_in_arena(call->scratch, GF_INT64, &GF_SHAPE(sparse.indices.count, rank), &inner));
  GF_POLLED_FOR_ROWS(call->context, i, 0, sparse.indices.count, rank) {
    memcpy((int64_t *)inner.data + i * rank, gf_index_at(sparse.indices, i) + 1,
           rank * sizeof(int64_t));
  }
  for (int64_t row = 0; row < rows.rows; row++) {
    const gf_tensor parts[PARTS] = {gf_rows_of(&inner, rows.at[row], rows.at[row + 1]),
                                    gf_rows_of(sparse.values, rows.at[row], rows.at[row + 1]),
                                    gf_rows_of(&call->inputs[SIZES], 1, rank + 1)};
    GF_TRY(pack_parts(call, parts, strings + row * PARTS));
  }
  return GF_OK;
}

// Widens `largest`, whose rank starts unknown, to hold the tensor.
static gf_status unpack_parts(const gf_kernel_call *call, const gf_bytes *strings, gf_tensor *parts,
                              gf_shape *largest) {
  for (int part = 0; part < PARTS; part++) {
    GF_TRY(gf_unpack_tensor(call, strings[part], call->outputs[part].dtype, &parts[part]));
  }
  GF_REQUIRE(parts[VALUES].shape.rank == 1 && parts[SIZES].shape.rank == 1 &&
                 gf_shape_equal(&parts[INDICES].shape,
                                &GF_SHAPE(parts[VALUES].shape.dims[0], parts[SIZES].shape.dims[0])),
             "the indices, values and shape of a serialized sparse tensor do not agree");
  gf_shape shape;
  GF_TRY(gf_read_sizes(&parts[SIZES], &shape));
  *largest = largest->rank == GF_UNKNOWN ? shape : *largest;
  GF_REQUIRE(shape.rank == largest->rank, "the sparse tensors have %d and %d axes", largest->rank,
             shape.rank);
  for (int axis = 0; axis < shape.rank; axis++) {
    largest->dims[axis] = GF_MAX(largest->dims[axis], shape.dims[axis]);
  }
  return GF_OK;
}

// The input's outer axes become the result's.
static gf_status run_deserialize(const gf_kernel_call *call) {
  const int64_t count = gf_tensor_elements(call->inputs) / PARTS;
  GF_REQUIRE(count > 0, "it needs at least one serialized tensor");
  gf_shape shape = call->inputs->shape, inner = GF_UNKNOWN_SHAPE;
  const int outer = --shape.rank;
  gf_tensor *parts;
  GF_NEW_UNSET(parts, call->scratch, count * PARTS);
  for (int64_t i = 0; i < count; i++) {
    GF_TRY(unpack_parts(call, (const gf_bytes *)call->inputs->data + i * PARTS, parts + i * PARTS,
                        &inner));
  }
  for (int axis = 0; axis < inner.rank; axis++) {
    GF_TRY(gf_shape_append(&shape, inner.dims[axis]));
  }
  GF_TRY(gf_output_ints(call, SIZES, shape.dims, shape.rank));
  GF_TRY(gf_output_joined(call, VALUES, parts + VALUES, PARTS, count));
  GF_TRY(gf_kernel_allocate(call, 0, &GF_SHAPE(call->outputs[VALUES].shape.dims[0], shape.rank)));
  int64_t *to = call->outputs->data, index[GF_MAX_RANK] = {0};
  GF_POLLED_FOR_ROWS(call->context, i, 0, count, outer + 1) {
    const gf_tensor *indices = &parts[i * PARTS];
    GF_POLLED_FOR_ROWS(call->context, entry, 0, indices->shape.dims[0], shape.rank + 1) {
      memcpy(to, index, outer * sizeof *to);
      memcpy(to + outer, (int64_t *)indices->data + entry * inner.rank, inner.rank * sizeof *to);
      to += shape.rank;
    }
    for (int axis = outer - 1; axis >= 0 && ++index[axis] == shape.dims[axis]; axis--) {
      index[axis] = 0;
    }
  }
  return GF_OK;
}

static const gf_kernel kernels[] = {
    {"SerializeTensor", run_serialize_tensor}, {"ParseTensor", run_parse_tensor},
    {"SerializeSparse", run_serialize},        {"SerializeManySparse", run_serialize_rows},
    {"DeserializeSparse", run_deserialize},    {"DeserializeManySparse", run_deserialize},
};

GF_KERNEL_FAMILY(serialization, kernels);
