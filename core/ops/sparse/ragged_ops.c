// Ops that make ragged tensors, choose their rows, or turn them into dense and sparse ones.
#include "core/ops/sparse/ragged.h"

#include <inttypes.h>

#include "core/ops/array/array_infer.h"
#include "core/ops/control/list.h"
#include "core/ops/op_table.h"
#include "core/ops/sparse/sparse.h"

// All outputs but the last are splits. The last has rows like those of `values`.
static gf_status infer_ragged_output(gf_inference *inference, gf_shape values) {
  GF_TRY(gf_infer_type_attr(inference, "Tsplits", GF_INDEX_TYPES));
  for (int i = 0; i < inference->output_count - 1; i++) {
    inference->outputs[i].shape = GF_SHAPE(GF_UNKNOWN);
  }
  values.dims[0] = GF_UNKNOWN;
  inference->outputs[inference->output_count - 1].shape = values;
  return GF_OK;
}

static gf_status infer_range(gf_inference *inference) {
  int64_t rows = GF_UNKNOWN;
  for (int i = 0; i < inference->input_count; i++) {
    const gf_shape *shape = &inference->inputs[i].shape;
    GF_TRY(gf_infer_rank_between(inference, i, 0, 1));
    GF_TRY(gf_infer_same_dim(&rows, shape->rank == 1 ? shape->dims[0] : GF_UNKNOWN,
                             "the lengths of starts, limits and deltas"));
  }
  return infer_ragged_output(inference, GF_SHAPE(GF_UNKNOWN));
}

static gf_status infer_ragged_input(const gf_inference *inference, int levels) {
  GF_REQUIRE(levels < GF_MAX_RANK, "a ragged tensor has more than %d axes", GF_MAX_RANK);
  GF_TRY(gf_infer_splits(inference, 0, levels));
  return gf_infer_rank_between(inference, levels, levels > 0, GF_MAX_RANK - levels);
}

static gf_status infer_gather(gf_inference *inference) {
  const int levels = inference->input_count - 2;
  const int rank = inference->inputs[levels + 1].shape.rank;
  GF_REQUIRE(levels > 0, "PARAMS_RAGGED_RANK must be positive");
  GF_TRY(infer_ragged_input(inference, levels));
  GF_TRY(gf_infer_type_attr(inference, "Tindices", GF_INDEX_TYPES));
  GF_REQUIRE(rank == GF_UNKNOWN || inference->output_count == rank + levels,
             "OUTPUT_RAGGED_RANK is %d, but must be %d", inference->output_count - 1,
             rank + levels - 1);
  return infer_ragged_output(inference, inference->inputs[levels].shape);
}

static gf_status infer_to_sparse(gf_inference *inference) {
  const int levels = inference->input_count - 1, rank = inference->inputs[levels].shape.rank;
  GF_REQUIRE(levels > 0, "RAGGED_RANK must be positive");
  GF_TRY(infer_ragged_input(inference, levels));
  return gf_infer_sparse_output(inference, gf_shape_elements(&inference->inputs[levels].shape),
                                rank == GF_UNKNOWN ? GF_UNKNOWN : levels + rank);
}

static gf_status read_partitions(const gf_inference *inference, gf_padding_params *params) {
  const gf_attr kinds = gf_attr_list(inference->node, "row_partition_types", GF_ATTR_STRING);
  GF_REQUIRE(kinds.count > 0 && kinds.count == inference->input_count - GF_FIRST_PARTITION,
             "each row partition needs one of row_partition_types");
  params->counts_rows = gf_bytes_equal(kinds.strings[0], gf_bytes_of("FIRST_DIM_SIZE"));
  params->levels = kinds.count - params->counts_rows;
  GF_REQUIRE(params->levels > 0 && params->levels < GF_MAX_RANK,
             "it takes from 1 to %d ragged axes", GF_MAX_RANK - 1);
  GF_TRY(params->counts_rows ? gf_infer_rank(inference, GF_FIRST_PARTITION, 0, NULL) : GF_OK);
  for (int level = 0; level < params->levels; level++) {
    const gf_bytes kind = kinds.strings[params->counts_rows + level];
    params->by_row_ids[level] = gf_bytes_equal(kind, gf_bytes_of("VALUE_ROWIDS"));
    GF_REQUIRE(params->by_row_ids[level] || gf_bytes_equal(kind, gf_bytes_of("ROW_SPLITS")),
               "it cannot take the row partition '%.40s'", (const char *)kind.data);
    GF_TRY(gf_infer_rank(inference, GF_FIRST_PARTITION + params->counts_rows + level, 1, NULL));
  }
  GF_REQUIRE(params->counts_rows || !params->by_row_ids[0],
             "VALUE_ROWIDS needs FIRST_DIM_SIZE before it");
  return GF_OK;
}

static gf_status infer_to_tensor(gf_inference *inference) {
  GF_PARAMS(gf_padding_params, params, inference);
  GF_TRY(gf_infer_type_attr(inference, "Tindex", GF_INDEX_TYPES));
  GF_TRY(read_partitions(inference, params));
  GF_TRY(gf_infer_rank_between(inference, 1, 1, GF_MAX_RANK - params->levels));
  const gf_shape *values = &inference->inputs[1].shape;
  gf_shape *shape = &inference->outputs[0].shape, asked;
  GF_TRY(gf_read_element_shape(&inference->inputs[0], &asked));
  if (values->rank != GF_UNKNOWN) {
    GF_TRY(gf_shape_of_rank(params->levels + 1, shape));
    GF_TRY(gf_shape_extend(shape, values, 1, values->rank));
  }
  GF_TRY(gf_shape_unify(shape, &asked, "the ragged tensor's shape and the one asked for"));
  params->shape = *shape;
  return GF_OK;
}

static gf_status infer_to_variant(gf_inference *inference) {
  const int levels = inference->input_count - 1;
  GF_TRY(infer_ragged_input(inference, levels));
  if (!gf_attr_bool(inference->node, "batched_input")) {
    return gf_infer_scalars(inference);
  }
  GF_TRY(gf_infer_rank_between(inference, 0, 1, GF_MAX_RANK));
  const int64_t length = gf_shape_dim(&inference->inputs[0].shape, 0);
  inference->outputs[0].shape = GF_SHAPE(length == GF_UNKNOWN ? length : length - (levels > 0));
  return GF_OK;
}

static gf_status infer_from_variant(gf_inference *inference) {
  const int levels = inference->output_count - 1, rank = inference->inputs[0].shape.rank;
  const int64_t inner = gf_attr_int(inference->node, "input_ragged_rank");
  GF_REQUIRE(levels < GF_MAX_RANK, "a ragged tensor has more than %d axes", GF_MAX_RANK);
  GF_REQUIRE(rank == GF_UNKNOWN || (inner >= 0 && inner == levels - rank) ||
                 (inner == -1 && (levels >= rank || levels == 0)) ||
                 (inner == 0 && levels == 0 && rank == 1),
             "output_ragged_rank %d does not suit input_ragged_rank %" PRId64 " and %d outer axes",
             levels, inner, rank);
  return infer_ragged_output(inference, GF_UNKNOWN_SHAPE);
}

#define RAGGED "rt_nested_splits:RAGGED_RANK*Tsplits "

static gf_op ops[] = {
    {"RaggedRange", "starts:T limits:T deltas:T", "rt_nested_splits:Tsplits rt_dense_values:T",
     "T=int32 Tsplits=int64", infer_range, GF_OP_DATA_DEPENDENT,
     .types = GF_INDEX_TYPES | GF_TYPE(FLOAT) | GF_TYPE(DOUBLE) | GF_TYPE(BFLOAT16)},
    {"RaggedGather",
     "params_nested_splits:PARAMS_RAGGED_RANK*Tsplits params_dense_values:Tvalues indices:Tindices",
     "output_nested_splits:OUTPUT_RAGGED_RANK*Tsplits output_dense_values:Tvalues", "Tsplits=int64",
     infer_gather, GF_OP_DATA_DEPENDENT},
    {"RaggedTensorToSparse", RAGGED "rt_dense_values:T",
     "sparse_indices:int64 sparse_values:T sparse_dense_shape:int64", "Tsplits=int64",
     infer_to_sparse, GF_OP_DATA_DEPENDENT},
    {"RaggedTensorToTensor",
     "shape:Tshape values:T default_value:T row_partition_tensors:num_row_partition_tensors*Tindex",
     "result:T", "row_partition_types:strings", infer_to_tensor, GF_OP_DATA_DEPENDENT,
     .value_inputs = 1},
    {"RaggedTensorToVariant", RAGGED "rt_dense_values:Tvalues", "encoded_ragged:variant",
     "RAGGED_RANK=0 Tsplits=int64 batched_input:bool", infer_to_variant, GF_OP_DATA_DEPENDENT},
    {"RaggedTensorFromVariant", "encoded_ragged:variant",
     "output_nested_splits:output_ragged_rank*Tsplits output_dense_values:Tvalues",
     "Tsplits=int64 input_ragged_rank:int", infer_from_variant, GF_OP_DATA_DEPENDENT},
};

GF_OP_FAMILY(ragged, ops);
