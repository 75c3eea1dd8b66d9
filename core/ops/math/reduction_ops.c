// Reductions, running totals and the softmax ops.
#include "core/ops/math/reduction.h"
#include "core/ops/op_table.h"

gf_shape gf_reduced_shape(const gf_shape *input, uint32_t axes, bool keep_dims) {
  gf_shape shape = {0};
  for (int axis = 0; axis < input->rank; axis++) {
    if (!(axes >> axis & 1)) {
      shape.dims[shape.rank++] = input->dims[axis];
    } else if (keep_dims) {
      shape.dims[shape.rank++] = 1;
    }
  }
  return shape;
}

static gf_status infer_reduction(gf_inference *inference) {
  GF_PARAMS(gf_reduction_params, params, inference);
  params->keep_dims = gf_attr_bool(inference->node, "keep_dims");
  const gf_shape *input = &inference->inputs[0].shape;
  gf_shape *output = &inference->outputs[0].shape;
  gf_ints axes;
  GF_TRY(gf_infer_ints(inference, 1, &axes));
  if (input->rank == GF_UNKNOWN) {
    return GF_OK;
  }
  if (!axes.known) {
    // Two unknown axes may be the same one.
    bool rank_known = params->keep_dims || (axes.count == 1 && input->rank > 0);
    return rank_known ? gf_shape_of_rank(input->rank - !params->keep_dims, output) : GF_OK;
  }
  for (int64_t i = 0; i < axes.count; i++) {
    int axis;
    GF_TRY(gf_normalize_axis(axes.items[i], input->rank, &axis));
    params->axes |= 1U << axis;
  }
  *output = gf_reduced_shape(input, params->axes, params->keep_dims);
  return GF_OK;
}

// Reads input 1 as an axis of input 0.
static gf_status infer_axis(const gf_inference *inference, int *axis) {
  int rank = inference->inputs[0].shape.rank;
  int64_t value;
  bool known;
  GF_TRY(gf_infer_rank_between(inference, 0, 1, GF_MAX_RANK));
  GF_TRY(gf_infer_int(inference, 1, &value, &known));
  *axis = GF_UNKNOWN;
  return known && rank != GF_UNKNOWN ? gf_normalize_axis(value, rank, axis) : GF_OK;
}

static gf_status infer_arg_extreme(gf_inference *inference) {
  GF_PARAMS(gf_scan_params, params, inference);
  GF_TRY(gf_infer_type_attr(inference, "output_type", GF_INTEGER_TYPES));
  GF_TRY(infer_axis(inference, &params->axis));
  const gf_shape *input = &inference->inputs[0].shape;
  gf_shape *output = &inference->outputs[0].shape;
  if (params->axis == GF_UNKNOWN) {
    return input->rank == GF_UNKNOWN ? GF_OK : gf_shape_of_rank(input->rank - 1, output);
  }
  GF_REQUIRE(input->dims[params->axis] != 0, "axis %d of shape %s is empty", params->axis,
             GF_SHAPE_TEXT(input));
  *output = gf_reduced_shape(input, 1U << params->axis, false);
  return GF_OK;
}

static gf_status infer_cumulative(gf_inference *inference) {
  GF_PARAMS(gf_scan_params, params, inference);
  params->exclusive = gf_attr_bool(inference->node, "exclusive");
  params->reverse = gf_attr_bool(inference->node, "reverse");
  GF_TRY(infer_axis(inference, &params->axis));
  return gf_infer_unchanged(inference);
}

static gf_status infer_softmax(gf_inference *inference) {
  GF_TRY(gf_infer_rank_between(inference, 0, 1, GF_MAX_RANK));
  return gf_infer_unchanged(inference);
}

static gf_status infer_cross_entropy(gf_inference *inference) {
  gf_shape shape;
  GF_TRY(gf_shape_broadcast(&inference->inputs[0].shape, &inference->inputs[1].shape, &shape));
  GF_REQUIRE(gf_shape_merge(&shape, &GF_SHAPE(GF_UNKNOWN, GF_UNKNOWN)),
             "logits and labels broadcast to %s, but must make a matrix", GF_SHAPE_TEXT(&shape));
  inference->outputs[0].shape = GF_SHAPE(shape.dims[0]);
  inference->outputs[1].shape = shape;
  return GF_OK;
}

static gf_status infer_sparse_cross_entropy(gf_inference *inference) {
  gf_shape logits, labels;
  GF_TRY(gf_infer_type_attr(inference, "Tlabels", GF_INDEX_TYPES));
  GF_TRY(gf_infer_rank(inference, 0, 2, &logits));
  GF_TRY(gf_infer_rank(inference, 1, 1, &labels));
  GF_TRY(
      gf_infer_same_dim(&logits.dims[0], labels.dims[0], "the batch sizes of logits and labels"));
  GF_REQUIRE(logits.dims[1] != 0, "the logits must have at least one class");
  inference->outputs[0].shape = GF_SHAPE(logits.dims[0]);
  inference->outputs[1].shape = logits;
  return GF_OK;
}

#define ORDERED (GF_REAL_TYPES | GF_QUANTIZED_TYPES)
#define REDUCTION(name, type, allowed, op)                                                       \
  {                                                                                              \
    name, "input:" type " reduction_indices:Tidx", "output:" type, "keep_dims=false Tidx=int32", \
        infer_reduction, .value_inputs = 1 << 1, .types = (allowed), .variant = GF_BINARY_##op   \
  }
#define ARG_EXTREME(name, op)                                                             \
  {                                                                                       \
    name, "input:T dimension:Tidx", "output:output_type", "Tidx=int32 output_type=int64", \
        infer_arg_extreme, .value_inputs = 1 << 1, .types = ORDERED | GF_TYPE(BOOL),      \
                           .variant = GF_BINARY_##op                                      \
  }
#define CUMULATIVE(name, allowed, op)                                                             \
  {                                                                                               \
    name, "x:T axis:Tidx", "out:T", "exclusive=false reverse=false Tidx=int32", infer_cumulative, \
        .value_inputs = 1 << 1, .types = (allowed), .variant = GF_BINARY_##op                     \
  }

static gf_op ops[] = {
    REDUCTION("Sum", "T", GF_NUMBER_TYPES, ADD),
    REDUCTION("Mean", "T", GF_NUMBER_TYPES, ADD),
    REDUCTION("EuclideanNorm", "T", GF_NUMBER_TYPES, ADD),
    REDUCTION("Prod", "T", GF_NUMBER_TYPES, MUL),
    REDUCTION("Max", "T", ORDERED, MAXIMUM),
    REDUCTION("Min", "T", ORDERED, MINIMUM),
    REDUCTION("All", "bool", 0, AND),
    REDUCTION("Any", "bool", 0, OR),
    ARG_EXTREME("ArgMax", MAXIMUM),
    ARG_EXTREME("ArgMin", MINIMUM),
    CUMULATIVE("Cumsum", GF_NUMBER_TYPES, ADD),
    CUMULATIVE("Cumprod", GF_NUMBER_TYPES, MUL),
    CUMULATIVE("CumulativeLogsumexp", GF_FLOAT_TYPES, LOG_ADD_EXP),
    {"L2Loss", "t:T", "output:T", "", gf_infer_scalars, .types = GF_FLOAT_TYPES},
    {"Softmax", "logits:T", "softmax:T", "", infer_softmax, .types = GF_FLOAT_TYPES},
    {"LogSoftmax", "logits:T", "logsoftmax:T", "", infer_softmax, .types = GF_FLOAT_TYPES},
    {"SoftmaxCrossEntropyWithLogits", "features:T labels:T", "loss:T backprop:T", "",
     infer_cross_entropy, .types = GF_FLOAT_TYPES},
    {"SparseSoftmaxCrossEntropyWithLogits", "features:T labels:Tlabels", "loss:T backprop:T",
     "Tlabels=int64", infer_sparse_cross_entropy, .types = GF_FLOAT_TYPES},
};

GF_OP_FAMILY(reduction, ops);
