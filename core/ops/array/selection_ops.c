// Ops that choose elements by their values, so that only the kernel knows how many there are.
#include "core/ops/array/array_infer.h"
#include "core/ops/op_table.h"

static gf_status infer_where(gf_inference *inference) {
  inference->outputs[0].shape = GF_SHAPE(GF_UNKNOWN, inference->inputs[0].shape.rank);
  return GF_OK;
}

static gf_status check_index_type(const gf_inference *inference) {
  GF_REQUIRE(gf_dtype_in(inference->outputs[1].dtype, GF_INDEX_TYPES),
             "out_idx must be int32 or int64");
  return GF_OK;
}

static gf_status infer_unique(gf_inference *inference) {
  GF_PARAMS(gf_axis_params, params, inference);
  gf_shape *kept = &inference->outputs[0].shape;
  gf_ints axes = {.known = true};
  GF_TRY(check_index_type(inference));
  if (inference->input_count > 1) {
    GF_TRY(gf_infer_vector(inference, 1, GF_UNKNOWN, &axes));
  }
  *kept = inference->inputs[0].shape;
  params->axis = GF_UNKNOWN;
  if (axes.count == 0) {
    params->axis = 0;
    GF_TRY(gf_infer_rank(inference, 0, 1, kept));
  } else if (axes.count > 0) {
    GF_TRY(gf_infer_axis(inference, 1, kept->rank, &params->axis));
  }
  for (int i = 1; i < inference->output_count; i++) {
    inference->outputs[i].shape = GF_SHAPE(GF_UNKNOWN);
  }
  if (params->axis == GF_UNKNOWN) {
    return gf_shape_of_rank(kept->rank, kept);
  }
  inference->outputs[1].shape.dims[0] = kept->dims[params->axis];
  kept->dims[params->axis] = GF_UNKNOWN;
  return GF_OK;
}

static gf_status infer_list_diff(gf_inference *inference) {
  for (int i = 0; i < 2; i++) {
    GF_TRY(gf_infer_rank(inference, i, 1, NULL));
    inference->outputs[i].shape = GF_SHAPE(GF_UNKNOWN);
  }
  return check_index_type(inference);
}

// The shape of any number of the rows of `data` that `indices` has one element for.
static gf_status shape_of_rows(const gf_shape *data, const gf_shape *indices, gf_shape *rows) {
  *rows = GF_UNKNOWN_SHAPE;
  if (data->rank < 0 || indices->rank < 0) {
    return GF_OK;
  }
  gf_shape leading = *data;
  leading.rank = GF_MIN(data->rank, indices->rank);
  GF_REQUIRE(gf_shape_merge(&leading, indices),
             "the data's shape, %s, does not start with that of the indices, %s",
             GF_SHAPE_TEXT(data), GF_SHAPE_TEXT(indices));
  *rows = GF_SHAPE(GF_UNKNOWN);
  return gf_shape_extend(rows, data, indices->rank, data->rank);
}

static gf_status infer_partition(gf_inference *inference) {
  gf_shape part;
  GF_TRY(shape_of_rows(&inference->inputs[0].shape, &inference->inputs[1].shape, &part));
  for (int i = 0; i < inference->output_count; i++) {
    inference->outputs[i].shape = part;
  }
  return GF_OK;
}

static gf_status infer_stitch(gf_inference *inference) {
  int count = inference->input_count / 2;
  GF_REQUIRE(count > 0, "there is nothing to stitch");
  for (int i = 0; i < count; i++) {
    gf_shape part;
    GF_TRY(shape_of_rows(&inference->inputs[count + i].shape, &inference->inputs[i].shape, &part));
    GF_TRY(gf_shape_unify(&inference->outputs[0].shape, &part, "the shapes to stitch"));
  }
  return GF_OK;
}

#define COMPARABLE ((GF_PLAIN_TYPES & ~GF_COMPLEX_TYPES) | GF_TYPE(STRING))
#define UNIQUE(name, outputs) \
  { name, "x:T", outputs, "out_idx=int32", infer_unique, GF_OP_DATA_DEPENDENT, 0, COMPARABLE }
#define UNIQUE_ALONG(name, outputs)                                             \
  {                                                                             \
    name, "x:T axis:Taxis", outputs, "Taxis=int64 out_idx=int32", infer_unique, \
        GF_OP_DATA_DEPENDENT, 1 << 1, COMPARABLE                                \
  }

static gf_op rows[] = {
    {"Where", "input:T", "index:int64", "T=bool", infer_where, GF_OP_DATA_DEPENDENT, 0,
     GF_PLAIN_TYPES},
    UNIQUE("Unique", "y:T idx:out_idx"),
    UNIQUE("UniqueWithCounts", "y:T idx:out_idx count:out_idx"),
    UNIQUE_ALONG("UniqueV2", "y:T idx:out_idx"),
    UNIQUE_ALONG("UniqueWithCountsV2", "y:T idx:out_idx count:out_idx"),
    {"ListDiff", "x:T y:T", "out:T idx:out_idx", "out_idx=int32", infer_list_diff,
     GF_OP_DATA_DEPENDENT, 0, COMPARABLE},
    {"DynamicPartition", "data:T partitions:int32", "outputs:num_partitions*T", "", infer_partition,
     GF_OP_DATA_DEPENDENT},
    {"DynamicStitch", "indices:N*int32 data:N*T", "merged:T", "", infer_stitch,
     GF_OP_DATA_DEPENDENT},
    {"ParallelDynamicStitch", "indices:N*int32 data:N*T", "merged:T", "", infer_stitch,
     GF_OP_DATA_DEPENDENT},
};

GF_OP_FAMILY(selection, rows);
