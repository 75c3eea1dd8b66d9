// Ops that put tensors side by side, or take one apart.
#include "core/ops/array/array_infer.h"
#include "core/ops/op_table.h"

enum { AXIS_LAST, AXIS_FIRST };

static gf_status infer_concat(gf_inference *inference) {
  GF_PARAMS(gf_join_params, params, inference);
  params->first_input = inference->variant == AXIS_FIRST;
  const gf_fact *parts = inference->inputs + params->first_input;
  int count = inference->input_count - 1, rank = GF_UNKNOWN;
  GF_REQUIRE(count > 0, "there is nothing to concatenate");
  for (int i = 0; i < count; i++) {
    rank = GF_MAX(rank, parts[i].shape.rank);
  }
  GF_REQUIRE(rank != 0, "scalars cannot be concatenated; Pack stacks them");
  gf_shape *whole = &inference->outputs[0].shape;
  GF_TRY(gf_shape_of_rank(rank, whole));
  GF_TRY(gf_infer_axis(inference, params->first_input ? 0 : count, rank, &params->axis));
  if (params->axis == GF_UNKNOWN) {
    return GF_OK;
  }
  int64_t total = 0;
  for (int i = 0; i < count; i++) {
    whole->dims[params->axis] = GF_UNKNOWN;
    GF_TRY(gf_shape_unify(whole, &parts[i].shape, "the shapes to concatenate"));
    total = gf_dim_add(total, whole->dims[params->axis]);
  }
  whole->dims[params->axis] = total;
  return GF_OK;
}

// As for Shape, the parameters are the outputs' facts.
static gf_status infer_concat_offset(gf_inference *inference) {
  inference->params = inference->outputs;
  gf_shape common = GF_UNKNOWN_SHAPE;
  int64_t offsets[GF_MAX_RANK] = {0};
  for (int i = 0; i < inference->output_count; i++) {
    gf_shape part;
    int axis;
    GF_REQUIRE(gf_dtype_in(inference->outputs[i].dtype, GF_INDEX_TYPES),
               "shape_type must be int32 or int64");
    GF_TRY(gf_infer_rank(inference, i + 1, 1, &inference->outputs[i].shape));
    GF_TRY(gf_infer_shape_input(inference, i + 1, &part));
    GF_TRY(gf_infer_axis(inference, 0, part.rank, &axis));
    if (axis == GF_UNKNOWN || part.dims[axis] < 0) {
      return GF_OK;
    }
    GF_TRY(gf_infer_set_ints(inference, i, offsets));
    offsets[axis] = gf_dim_add(offsets[axis], part.dims[axis]);
    part.dims[axis] = GF_UNKNOWN;
    GF_TRY(gf_shape_unify(&common, &part, "the shapes to concatenate"));
  }
  return GF_OK;
}

static gf_status infer_pack(gf_inference *inference) {
  GF_PARAMS(gf_join_params, params, inference);
  GF_REQUIRE(inference->input_count > 0, "there is nothing to stack");
  gf_shape *whole = &inference->outputs[0].shape;
  for (int i = 0; i < inference->input_count; i++) {
    GF_TRY(gf_shape_unify(whole, &inference->inputs[i].shape, "the shapes to stack"));
  }
  params->axis = GF_UNKNOWN;
  if (whole->rank == GF_UNKNOWN) {
    return GF_OK;
  }
  GF_TRY(gf_normalize_axis(gf_attr_int(inference->node, "axis"), whole->rank + 1, &params->axis));
  return gf_shape_insert(whole, params->axis, inference->input_count);
}

static gf_status infer_unpack(gf_inference *inference) {
  GF_PARAMS(gf_join_params, params, inference);
  gf_shape part = inference->inputs[0].shape;
  params->axis = GF_UNKNOWN;
  if (part.rank == GF_UNKNOWN) {
    return GF_OK;
  }
  GF_TRY(gf_normalize_axis(gf_attr_int(inference->node, "axis"), part.rank, &params->axis));
  GF_TRY(gf_infer_same_dim(&part.dims[params->axis], inference->output_count,
                           "the size of the axis and attribute num"));
  gf_shape_remove(&part, params->axis);
  for (int i = 0; i < inference->output_count; i++) {
    inference->outputs[i].shape = part;
  }
  return GF_OK;
}

// Gives every part the shape of the whole, or just its rank while the axis is unknown.
static gf_status start_split(gf_inference *inference, int axis_input, gf_join_params *params) {
  gf_shape part = inference->inputs[params->first_input].shape;
  GF_REQUIRE(inference->output_count > 0, "num_split must be at least 1");
  GF_TRY(gf_infer_axis(inference, axis_input, part.rank, &params->axis));
  if (params->axis == GF_UNKNOWN) {
    GF_TRY(gf_shape_of_rank(part.rank, &part));
  }
  for (int i = 0; i < inference->output_count; i++) {
    inference->outputs[i].shape = part;
  }
  return GF_OK;
}

static gf_status infer_split(gf_inference *inference) {
  GF_PARAMS(gf_join_params, params, inference);
  params->first_input = 1;
  GF_TRY(start_split(inference, 0, params));
  for (int i = 0; params->axis != GF_UNKNOWN && i < inference->output_count; i++) {
    GF_TRY(gf_dim_divide(&inference->outputs[i].shape.dims[params->axis], inference->output_count,
                         "the size to split"));
  }
  return GF_OK;
}

static gf_status infer_split_v(gf_inference *inference) {
  GF_PARAMS(gf_join_params, params, inference);
  gf_ints sizes;
  GF_TRY(start_split(inference, 2, params));
  GF_TRY(gf_infer_vector(inference, 1, inference->output_count, &sizes));
  if (params->axis == GF_UNKNOWN) {
    return GF_OK;
  }
  int64_t whole = inference->inputs[0].shape.dims[params->axis], total = 0, *rest = NULL;
  for (int i = 0; i < inference->output_count; i++) {
    int64_t *size = &inference->outputs[i].shape.dims[params->axis];
    *size = gf_ints_has(&sizes, i) ? sizes.items[i] : GF_UNKNOWN;
    if (gf_ints_has(&sizes, i) && *size < 0) {
      GF_REQUIRE(*size == -1 && !rest, "one size of a split may be -1, and none may be less");
      rest = size;
    } else {
      total = gf_dim_add(total, *size);
    }
  }
  if (whole >= 0 && total >= 0) {
    GF_REQUIRE(rest ? total <= whole : total == whole,
               "the sizes add up to %" PRId64 ", but the axis has %" PRId64, total, whole);
    if (rest) {
      *rest = whole - total;
    }
  }
  return GF_OK;
}

static gf_op rows[] = {
    {"Concat", "concat_dim:int32 values:N*T", "output:T", "", infer_concat, GF_OP_MOVES_DATA,
     1 << 0, 0, AXIS_FIRST},
    {"ConcatV2", "values:N*T axis:Tidx", "output:T", "Tidx=int32", infer_concat, GF_OP_MOVES_DATA,
     1 << 1, 0, AXIS_LAST},
    {"ConcatOffset", "concat_dim:int32 shape:N*shape_type", "offset:N*shape_type",
     "shape_type=int32", infer_concat_offset, 0, 1 << 0 | 1 << 1},
    {"Pack", "values:N*T", "output:T", "axis=0", infer_pack, GF_OP_MOVES_DATA},
    {"Unpack", "value:T", "output:num*T", "axis=0", infer_unpack, GF_OP_MOVES_DATA},
    {"Split", "split_dim:int32 value:T", "output:num_split*T", "", infer_split, GF_OP_MOVES_DATA,
     1 << 0},
    {"SplitV", "value:T size_splits:Tlen split_dim:int32", "output:num_split*T", "Tlen=int64",
     infer_split_v, GF_OP_MOVES_DATA, 1 << 1 | 1 << 2},
};

GF_OP_FAMILY(join, rows);
