// Batch and local response normalisation.
#include "core/ops/array/array_infer.h"
#include "core/ops/nn/normalization_params.h"
#include "core/ops/op_table.h"

// Checks that the inputs from 1 on hold one number a channel.
static gf_status resolve_channels(gf_inference *inference, bool channels_first, int vectors,
                                  gf_batch_norm_params *params) {
  gf_shape *shape = &inference->outputs[0].shape;
  GF_TRY(gf_infer_rank_between(inference, 0, 4, 5));
  *shape = inference->inputs[0].shape;
  int axis = channels_first ? 1 : shape->rank - 1;
  params->channels = gf_shape_dim(shape, axis);
  for (int i = 1; i <= vectors; i++) {
    gf_shape vector;
    GF_TRY(gf_infer_rank(inference, i, 1, &vector));
    GF_TRY(gf_infer_same_dim(&params->channels, vector.dims[0],
                             "the channels of the input and of a vector"));
  }
  params->outer = params->inner = GF_UNKNOWN;
  if (shape->rank != GF_UNKNOWN) {
    shape->dims[axis] = params->channels;
    params->outer = gf_shape_product(shape, 0, axis);
    params->inner = gf_shape_product(shape, axis + 1, shape->rank);
  }
  return GF_OK;
}

static gf_status infer_fused_batch_norm(gf_inference *inference) {
  GF_PARAMS(gf_batch_norm_params, params, inference);
  const gf_node *node = inference->node;
  int format;
  GF_TRY(gf_attr_choice(node, "data_format", "NHWC NCHW NDHWC NCDHW", &format));
  GF_REQUIRE(gf_dtype_in(inference->inputs[1].dtype, GF_FLOAT_TYPES), "U must be a float type");
  params->epsilon = gf_attr_float(node, "epsilon");
  params->scaled = true;
  params->is_training = gf_attr_bool(node, "is_training");
  params->average_factor = gf_attr_float(node, "exponential_avg_factor");
  // Training leaves the running mean and variance empty when it does not need them.
  bool reads_moments = !params->is_training || params->average_factor != 1;
  GF_TRY(resolve_channels(inference, format % 2, reads_moments ? 4 : 2, params));
  for (int i = 1; i < inference->output_count; i++) {
    inference->outputs[i].shape = i < 5 ? GF_SHAPE(params->channels) : GF_SCALAR_SHAPE;
  }
  return GF_OK;
}

static gf_status infer_global_batch_norm(gf_inference *inference) {
  GF_PARAMS(gf_batch_norm_params, params, inference);
  params->epsilon = gf_attr_float(inference->node, "variance_epsilon");
  params->scaled = gf_attr_bool(inference->node, "scale_after_normalization");
  return resolve_channels(inference, false, 4, params);
}

static gf_status infer_lrn(gf_inference *inference) {
  GF_PARAMS(gf_lrn_params, params, inference);
  const gf_node *node = inference->node;
  *params = (gf_lrn_params){.radius = gf_attr_int(node, "depth_radius"),
                            .bias = gf_attr_float(node, "bias"),
                            .alpha = gf_attr_float(node, "alpha"),
                            .beta = gf_attr_float(node, "beta")};
  GF_REQUIRE(params->radius >= 0, "a depth_radius of %" PRId64 " is negative", params->radius);
  return gf_infer_rank(inference, 0, 4, &inference->outputs[0].shape);
}

#define FUSED_INPUTS(U) "x:T scale:" U " offset:" U " mean:" U " variance:" U
#define FUSED_OUTPUTS(U) \
  "y:T batch_mean:" U " batch_variance:" U " reserve_space_1:" U " reserve_space_2:" U
#define FUSED_ATTRS "epsilon=0.0001 exponential_avg_factor=1.0 data_format='NHWC' is_training=true"
#define NARROW_FLOATS (GF_FLOAT_TYPES & ~GF_TYPE(DOUBLE))

static gf_op rows[] = {
    {"FusedBatchNorm", FUSED_INPUTS("T"), FUSED_OUTPUTS("T"), FUSED_ATTRS, infer_fused_batch_norm,
     0, 0, GF_TYPE(FLOAT)},
    {"FusedBatchNormV2", FUSED_INPUTS("U"), FUSED_OUTPUTS("U"), FUSED_ATTRS, infer_fused_batch_norm,
     0, 0, NARROW_FLOATS},
    {"FusedBatchNormV3", FUSED_INPUTS("U"), FUSED_OUTPUTS("U") " reserve_space_3:U", FUSED_ATTRS,
     infer_fused_batch_norm, 0, 0, NARROW_FLOATS},
    {"BatchNormWithGlobalNormalization", "t:T m:T v:T beta:T gamma:T", "result:T",
     "variance_epsilon:float scale_after_normalization:bool", infer_global_batch_norm, 0, 0,
     GF_FLOAT_TYPES},
    {"LRN", "input:T", "output:T", "T=float depth_radius=5 bias=1.0 alpha=1.0 beta=0.5", infer_lrn,
     0, 0, NARROW_FLOATS},
};

GF_OP_FAMILY(normalization, rows);
