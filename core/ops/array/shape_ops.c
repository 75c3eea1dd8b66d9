// Ops that read shapes, change them without moving anything, or make a tensor from one.
#include "core/ops/array/array_infer.h"
#include "core/ops/op_table.h"

// Gives an output these sizes as its value. The parameters are the outputs' facts, so that the
// kernel has only to copy them.
static gf_status set_sizes(gf_inference *inference, int output, const int64_t *sizes, int count) {
  gf_dtype dtype = inference->outputs[output].dtype;
  GF_REQUIRE(gf_dtype_in(dtype, GF_INDEX_TYPES), "sizes must be int32 or int64, not %s",
             gf_dtype_name(dtype));
  int64_t items[GF_MAX_RANK] = {0};
  for (int i = 0; i < count; i++) {
    GF_REQUIRE(dtype == GF_INT64 || sizes[i] <= INT32_MAX,
               "a size of %" PRId64 " does not fit in int32", sizes[i]);
    items[i] = sizes[i] < 0 ? GF_UNKNOWN_VALUE : sizes[i];
  }
  inference->params = inference->outputs;
  return gf_infer_set_ints(inference, output, items);
}

static gf_status list_shape(gf_inference *inference, int output, const gf_shape *shape) {
  inference->outputs[output].shape = GF_SHAPE(shape->rank);
  return shape->rank < 0 ? GF_OK : set_sizes(inference, output, shape->dims, shape->rank);
}

static gf_status infer_shape(gf_inference *inference) {
  for (int i = 0; i < inference->output_count; i++) {
    GF_TRY(list_shape(inference, i, &inference->inputs[i].shape));
  }
  return GF_OK;
}

static gf_status infer_size(gf_inference *inference) {
  int64_t size = gf_shape_elements(&inference->inputs[0].shape);
  inference->outputs[0].shape = GF_SCALAR_SHAPE;
  return set_sizes(inference, 0, &size, 1);
}

static gf_status infer_rank(gf_inference *inference) {
  int64_t rank = inference->inputs[0].shape.rank;
  inference->outputs[0].shape = GF_SCALAR_SHAPE;
  return set_sizes(inference, 0, &rank, 1);
}

// The product of all sizes but one axis's, and but zeros if so asked.
static int64_t product_without(const gf_shape *shape, int axis, bool skip_zeros) {
  int64_t product = shape->rank < 0 ? GF_UNKNOWN : 1;
  for (int i = 0; i < shape->rank; i++) {
    if (i != axis && !(skip_zeros && shape->dims[i] == 0)) {
      product = gf_dim_mul(product, shape->dims[i]);
    }
  }
  return product;
}

// Where the new shape has a zero, TensorFlow leaves the zeros out on both sides.
static int64_t missing_size(const gf_shape *input, const gf_shape *output, int axis) {
  bool empty = product_without(output, axis, false) == 0;
  int64_t whole = product_without(input, -1, empty), rest = product_without(output, axis, empty);
  return whole < 0 || rest < 0 ? GF_UNKNOWN : whole / rest;
}

static gf_status infer_reshape(gf_inference *inference) {
  const gf_shape *input = &inference->inputs[0].shape;
  gf_shape *output = &inference->outputs[0].shape;
  gf_ints sizes;
  GF_TRY(gf_infer_rank_between(inference, 1, 0, 1));
  GF_TRY(gf_infer_ints(inference, 1, &sizes));
  GF_TRY(gf_shape_of_rank(sizes.count, output));
  int open = -1;
  for (int i = 0; i < output->rank; i++) {
    if (gf_ints_has(&sizes, i)) {
      GF_REQUIRE(sizes.items[i] >= -1, "a size of %" PRId64 " is negative", sizes.items[i]);
      GF_REQUIRE(sizes.items[i] >= 0 || open < 0, "only one size of the new shape may be -1");
      open = sizes.items[i] < 0 ? i : open;
      output->dims[i] = sizes.items[i];
    }
  }
  gf_shape asked = *output;
  if (open >= 0) {
    output->dims[open] = missing_size(input, output, open);
  }
  int64_t elements = gf_shape_elements(input);
  GF_REQUIRE(gf_dim_merge(&elements, gf_shape_elements(output)),
             "cannot reshape %s, with %" PRId64 " elements, to %s", GF_SHAPE_TEXT(input), elements,
             GF_SHAPE_TEXT(&asked));
  return GF_OK;
}

static gf_status infer_squeeze(gf_inference *inference) {
  const gf_shape *input = &inference->inputs[0].shape;
  gf_attr axes = gf_attr_list(inference->node, "squeeze_dims", GF_ATTR_INT);
  if (input->rank < 0 || (axes.count == 0 && !gf_shape_is_known(input))) {
    return GF_OK;
  }
  bool named[GF_MAX_RANK] = {0};
  for (int i = 0, axis; i < axes.count; i++) {
    GF_TRY(gf_normalize_axis(axes.integers[i], input->rank, &axis));
    GF_REQUIRE(input->dims[axis] == 1 || input->dims[axis] < 0,
               "cannot squeeze axis %d of %s, whose size is not 1", axis, GF_SHAPE_TEXT(input));
    named[axis] = true;
  }
  gf_shape *output = &inference->outputs[0].shape;
  *output = GF_SCALAR_SHAPE;
  for (int i = 0; i < input->rank; i++) {
    if (axes.count > 0 ? !named[i] : input->dims[i] != 1) {
      output->dims[output->rank++] = input->dims[i];
    }
  }
  return GF_OK;
}

static gf_status infer_expand_dims(gf_inference *inference) {
  const gf_shape *input = &inference->inputs[0].shape;
  int rank = input->rank < 0 ? GF_UNKNOWN : input->rank + 1, axis;
  GF_TRY(gf_infer_axis(inference, 1, rank, &axis));
  if (axis == GF_UNKNOWN) {
    return gf_shape_of_rank(rank, &inference->outputs[0].shape);
  }
  inference->outputs[0].shape = *input;
  return gf_shape_insert(&inference->outputs[0].shape, axis, 1);
}

static gf_status infer_ensure_shape(gf_inference *inference) {
  inference->outputs[0].shape = gf_attr_shape(inference->node, "shape");
  return gf_shape_unify(&inference->outputs[0].shape, &inference->inputs[0].shape,
                        "the ensured and the actual shape");
}

static gf_status infer_broadcast_args(gf_inference *inference) {
  gf_shape shapes[2];
  for (int i = 0; i < 2; i++) {
    GF_TRY(gf_infer_rank(inference, i, 1, NULL));
    GF_TRY(gf_infer_shape_input(inference, i, &shapes[i]));
  }
  GF_TRY(gf_shape_broadcast(&shapes[0], &shapes[1], &shapes[0]));
  return list_shape(inference, 0, &shapes[0]);
}

static gf_status infer_from_sizes(gf_inference *inference) {
  if (inference->input_count > 1) {
    GF_TRY(gf_infer_single(inference, 1));
  }
  return gf_infer_shape_input(inference, 0, &inference->outputs[0].shape);
}

static gf_op rows[] = {
    {"Shape", "input:T", "output:out_type", "out_type=int32", infer_shape, GF_OP_SHAPE_ONLY},
    {"ShapeN", "input:N*T", "output:N*out_type", "out_type=int32", infer_shape, GF_OP_SHAPE_ONLY},
    {"Size", "input:T", "output:out_type", "out_type=int32", infer_size, GF_OP_SHAPE_ONLY},
    {"Rank", "input:T", "output:int32", "", infer_rank, GF_OP_SHAPE_ONLY},
    {"Reshape", "tensor:T shape:Tshape", "output:T", "Tshape=int32", infer_reshape,
     GF_OP_ALIAS | GF_OP_MOVES_DATA, 1 << 1},
    {"Squeeze", "input:T", "output:T", "squeeze_dims:ints=[]", infer_squeeze,
     GF_OP_ALIAS | GF_OP_MOVES_DATA},
    {"ExpandDims", "input:T dim:Tdim", "output:T", "Tdim=int32", infer_expand_dims,
     GF_OP_ALIAS | GF_OP_MOVES_DATA, 1 << 1},
    {"EnsureShape", "input:T", "output:T", "shape:shape", infer_ensure_shape,
     GF_OP_ALIAS | GF_OP_MOVES_DATA},
    {"BroadcastArgs", "s0:T s1:T", "r0:T", "T=int32", infer_broadcast_args, 0, 1 << 0 | 1 << 1,
     GF_INDEX_TYPES},
    {"Fill", "dims:index_type value:T", "output:T", "index_type=int32", infer_from_sizes,
     GF_OP_MOVES_DATA, 1 << 0},
    {"Empty", "shape:int32", "output:dtype", "init=false", infer_from_sizes, 0, 1 << 0},
    {"ZerosLike", "x:T", "y:T", "", gf_infer_unchanged, GF_OP_SHAPE_ONLY},
    {"OnesLike", "x:T", "y:T", "", gf_infer_unchanged, GF_OP_SHAPE_ONLY, 0, GF_PLAIN_TYPES},
};

GF_OP_FAMILY(shape, rows);
