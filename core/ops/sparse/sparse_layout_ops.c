// Ops that rearrange the entries of sparse tensors.
#include <inttypes.h>

#include "core/ops/op_table.h"
#include "core/ops/sparse/sparse.h"

static gf_status infer_filled(gf_inference *inference) {
  GF_TRY(gf_infer_rank(inference, 3, 0, NULL));
  inference->outputs[1].shape = inference->outputs[2].shape = GF_SHAPE(GF_UNKNOWN);
  inference->outputs[3].shape = GF_SHAPE(gf_shape_dim(&inference->inputs[1].shape, 0));
  return GF_OK;
}

static gf_status infer_fill_empty_rows(gf_inference *inference) {
  int64_t rank = GF_UNKNOWN;
  GF_TRY(gf_infer_sparse_input(inference, 0, 1, &rank));
  GF_REQUIRE(rank != 0, "a scalar has no rows");
  inference->outputs[0].shape = GF_SHAPE(GF_UNKNOWN, rank);
  return infer_filled(inference);
}

static gf_status infer_fill_ragged_rows(gf_inference *inference) {
  gf_shape rows;
  GF_TRY(gf_infer_rank(inference, 0, 1, &rows));
  GF_TRY(gf_infer_same_shape(inference, 1, &rows));
  GF_TRY(gf_infer_rank(inference, 2, 0, NULL));
  inference->outputs[0].shape = GF_SHAPE(GF_UNKNOWN);
  return infer_filled(inference);
}

static gf_status infer_reshape(gf_inference *inference) {
  gf_shape indices, sizes;
  GF_TRY(gf_infer_rank(inference, 0, 2, &indices));
  GF_TRY(gf_infer_same_shape(inference, 1, &GF_SHAPE(indices.dims[1])));
  GF_TRY(gf_infer_rank(inference, 2, 1, &sizes));
  inference->outputs[0].shape = GF_SHAPE(indices.dims[0], sizes.dims[0]);
  inference->outputs[1].shape = sizes;
  return GF_OK;
}

static gf_status infer_reorder(gf_inference *inference) {
  int64_t rank = GF_UNKNOWN;
  GF_TRY(gf_infer_sparse_input(inference, 0, 1, &rank));
  return gf_infer_sparse_output(inference, gf_shape_dim(&inference->inputs[1].shape, 0), rank);
}

static gf_status infer_concat(gf_inference *inference) {
  const int count = inference->input_count / 3;
  int64_t rank = GF_UNKNOWN;
  GF_REQUIRE(count > 0, "it needs a tensor to join");
  for (int i = 0; i < count; i++) {
    GF_TRY(gf_infer_sparse_input(inference, i, count, &rank));
  }
  return gf_infer_sparse_output(inference, GF_UNKNOWN, rank);
}

static gf_status infer_slice(gf_inference *inference) {
  int64_t rank = GF_UNKNOWN;
  GF_TRY(gf_infer_sparse_input(inference, 0, 1, &rank));
  GF_TRY(gf_infer_same_shape(inference, 3, &GF_SHAPE(rank)));
  GF_TRY(gf_infer_same_shape(inference, 4, &GF_SHAPE(rank)));
  return gf_infer_sparse_output(inference, GF_UNKNOWN, rank);
}

static gf_status infer_split(gf_inference *inference) {
  const int count = inference->output_count / 3;
  int64_t rank = GF_UNKNOWN;
  GF_REQUIRE(count > 0, "num_split must be positive");
  GF_TRY(gf_infer_rank(inference, 0, 0, NULL));
  GF_TRY(gf_infer_sparse_input(inference, 1, 1, &rank));
  for (int i = 0; i < count; i++) {
    inference->outputs[i].shape = GF_SHAPE(GF_UNKNOWN, rank);
    inference->outputs[count + i].shape = GF_SHAPE(GF_UNKNOWN);
    inference->outputs[2 * count + i].shape = GF_SHAPE(rank);
  }
  return GF_OK;
}

#define RESULT "output_indices:int64 output_values:T output_shape:int64"
#define FILLED " output_values:T empty_row_indicator:bool reverse_index_map:int64"

static gf_op ops[] = {
    {"SparseFillEmptyRows", "indices:int64 values:T dense_shape:int64 default_value:T",
     "output_indices:int64" FILLED, "", infer_fill_empty_rows, GF_OP_DATA_DEPENDENT},
    {"RaggedFillEmptyRows", "value_rowids:int64 values:T nrows:int64 default_value:T",
     "output_value_rowids:int64" FILLED, "", infer_fill_ragged_rows, GF_OP_DATA_DEPENDENT},
    {"SparseReshape", "input_indices:int64 input_shape:int64 new_shape:int64",
     "output_indices:int64 output_shape:int64", "", infer_reshape, GF_OP_DATA_DEPENDENT},
    {"SparseReorder", "input_indices:int64 input_values:T input_shape:int64",
     "output_indices:int64 output_values:T", "", infer_reorder, GF_OP_DATA_DEPENDENT},
    {"SparseConcat", "indices:N*int64 values:N*T shapes:N*int64", RESULT, "concat_dim:int",
     infer_concat, GF_OP_DATA_DEPENDENT},
    {"SparseSlice", "indices:int64 values:T shape:int64 start:int64 size:int64", RESULT, "",
     infer_slice, GF_OP_DATA_DEPENDENT},
    {"SparseSplit", "split_dim:int64 indices:int64 values:T shape:int64",
     "output_indices:num_split*int64 output_values:num_split*T output_shape:num_split*int64", "",
     infer_split, GF_OP_DATA_DEPENDENT},
};

GF_OP_FAMILY(sparse_layout, ops);
