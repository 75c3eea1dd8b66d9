// TensorFlow 1's eight-bit ops. Each tensor of codes comes with two scalars: the range they span.
#include "core/ops/array/array_infer.h"
#include "core/ops/op_table.h"
#include "core/ops/quantized/eight_bit.h"

static gf_status check_ranges(gf_inference *inference, int first) {
  for (int i = first; i < inference->input_count; i++) {
    GF_TRY(gf_infer_single(inference, i));
  }
  for (int i = 1; i < inference->output_count; i++) {
    inference->outputs[i].shape = GF_SCALAR_SHAPE;
  }
  return GF_OK;
}

static gf_status require_type(gf_dtype given, gf_dtype supported) {
  return given == supported || given == GF_UNKNOWN_TYPE
             ? GF_OK
             : gf_unimplemented("it runs on %s, not %s", gf_dtype_name(supported),
                                gf_dtype_name(given));
}

// Inputs [first, end) and output 0.
static gf_status require_types(const gf_inference *inference, int first, int end, gf_dtype input,
                               gf_dtype output) {
  for (int i = first; i < end; i++) {
    GF_TRY(require_type(inference->inputs[i].dtype, input));
  }
  return require_type(inference->outputs[0].dtype, output);
}

// Output 0 is that of a plain op on the first `count` inputs; the others are ranges.
static gf_status infer_like(gf_inference *inference, const char *plain_op, int count) {
  const gf_op *plain = gf_op_find(plain_op);
  gf_inference view = *inference;
  view.variant = plain->variant;
  view.input_count = count;
  view.output_count = 1;
  GF_TRY(plain->infer(&view));
  inference->params = view.params;
  inference->macs = view.macs;
  return check_ranges(inference, count);
}

static gf_status infer_conversion(gf_inference *inference) {
  GF_PARAMS(gf_quantize_params, params, inference);
  const gf_node *node = inference->node;
  gf_shape *shape = &inference->outputs[0].shape;
  int mode;
  int half_to_even = 0;
  GF_TRY(gf_attr_choice(node, "mode", "MIN_COMBINED MIN_FIRST SCALED", &mode));
  if (inference->output_count > 1) {
    GF_TRY(gf_attr_choice(node, "round_mode", "HALF_AWAY_FROM_ZERO HALF_TO_EVEN", &half_to_even));
    GF_REQUIRE(!half_to_even || mode == GF_QUANTIZE_SCALED, "only SCALED rounds half to even");
  } else {
    GF_REQUIRE(gf_dtype_in(inference->outputs[0].dtype, GF_TYPE(FLOAT) | GF_TYPE(BFLOAT16)),
               "dtype must be float or bfloat16");
  }
  GF_TRY(gf_infer_unchanged(inference));
  *params = (gf_quantize_params){.mode = mode,
                                 .half_to_even = half_to_even,
                                 .narrow_range = gf_attr_bool(node, "narrow_range"),
                                 .channels = 1,
                                 .inner = gf_shape_elements(shape)};
  if (gf_attr_int(node, "axis") == -1) {
    return check_ranges(inference, 1);
  }
  gf_shape ranges = GF_SHAPE(GF_UNKNOWN);
  if (shape->rank != GF_UNKNOWN) {
    int axis;
    GF_TRY(gf_normalize_axis(gf_attr_int(node, "axis"), shape->rank, &axis));
    params->channels = ranges.dims[0] = shape->dims[axis];
    params->inner = gf_shape_product(shape, axis + 1, shape->rank);
  }
  for (int i = 1; i < 3; i++) {
    GF_TRY(gf_shape_unify(&ranges, &inference->inputs[i].shape, "the channels and their ranges"));
  }
  for (int i = 1; i < inference->output_count; i++) {
    inference->outputs[i].shape = ranges;
  }
  return GF_OK;
}

static gf_status infer_requantize(gf_inference *inference) {
  GF_TRY(require_types(inference, 0, 1, GF_QINT32, GF_QUINT8));
  GF_TRY(gf_infer_unchanged(inference));
  return check_ranges(inference, 1);
}

static gf_status infer_requantization_range(gf_inference *inference) {
  GF_TRY(require_type(inference->inputs[0].dtype, GF_QINT32));
  inference->outputs[0].shape = GF_SCALAR_SHAPE;
  return check_ranges(inference, 1);
}

static gf_status infer_conv(gf_inference *inference) {
  GF_TRY(require_types(inference, 0, 2, GF_QUINT8, GF_QINT32));
  return infer_like(inference, "Conv2D", 2);
}

static gf_status infer_matmul(gf_inference *inference) {
  GF_TRY(require_types(inference, 0, 2, GF_QUINT8, GF_QINT32));
  return infer_like(inference, "MatMul", 2);
}

static gf_status infer_arithmetic(gf_inference *inference) {
  GF_TRY(require_types(inference, 0, 2, GF_QUINT8, GF_QINT32));
  gf_shape *shape = &inference->outputs[0].shape;
  if (!gf_node_is(inference->node, "QuantizedBiasAdd")) {
    GF_TRY(gf_shape_broadcast(&inference->inputs[0].shape, &inference->inputs[1].shape, shape));
    return check_ranges(inference, 2);
  }
  gf_shape bias;
  GF_TRY(gf_infer_rank_between(inference, 0, 2, GF_MAX_RANK));
  GF_TRY(gf_infer_rank(inference, 1, 1, &bias));
  GF_TRY(gf_infer_unchanged(inference));
  if (shape->rank != GF_UNKNOWN) {
    GF_TRY(gf_infer_same_dim(&shape->dims[shape->rank - 1], bias.dims[0],
                             "the numbers of channels and of biases"));
  }
  return check_ranges(inference, 2);
}

static gf_status infer_relu(gf_inference *inference) {
  GF_TRY(require_types(inference, 0, 1, GF_QUINT8, GF_QUINT8));
  GF_TRY(gf_infer_unchanged(inference));
  return check_ranges(inference, 1);
}

static gf_status infer_pool(gf_inference *inference) {
  GF_TRY(require_types(inference, 0, 1, GF_QUINT8, GF_QUINT8));
  return infer_like(inference, "AvgPool", 1);
}

static gf_status infer_reshape(gf_inference *inference) {
  return infer_like(inference, "Reshape", 2);
}

static gf_status infer_resize(gf_inference *inference) {
  GF_TRY(require_types(inference, 0, 1, GF_QUINT8, GF_QUINT8));
  return infer_like(inference, "ResizeBilinear", 2);
}

static gf_status infer_concat(gf_inference *inference) {
  int count = (inference->input_count - 1) / 3;
  GF_TRY(require_types(inference, 1, 1 + count, GF_QUINT8, GF_QUINT8));
  return infer_like(inference, "Concat", 1 + count);
}

static gf_status infer_instance_norm(gf_inference *inference) {
  const gf_node *node = inference->node;
  GF_REQUIRE(!gf_attr_bool(node, "output_range_given") ||
                 gf_attr_float(node, "given_y_min") < gf_attr_float(node, "given_y_max"),
             "given_y_min must be below given_y_max");
  GF_TRY(require_types(inference, 0, 1, GF_QUINT8, GF_QUINT8));
  GF_TRY(gf_infer_rank(inference, 0, 4, &inference->outputs[0].shape));
  return check_ranges(inference, 1);
}

// An image and four vectors, each followed by its range.
static gf_status infer_batch_norm(gf_inference *inference) {
  gf_shape *shape = &inference->outputs[0].shape;
  GF_TRY(require_types(inference, 0, 1, GF_QUINT8, GF_QINT32));
  GF_TRY(gf_infer_rank(inference, 0, 4, shape));
  for (int i = 1; i < inference->input_count; i++) {
    gf_shape vector;
    GF_TRY(i % 3 ? gf_infer_single(inference, i) : gf_infer_rank(inference, i, 1, &vector));
    GF_TRY(i % 3 ? GF_OK
                 : gf_infer_same_dim(&shape->dims[3], vector.dims[0], "the channel counts"));
  }
  return check_ranges(inference, inference->input_count);
}

#define RANGED(name) name ":Tinput " name "_min:float " name "_max:float "
#define MIN_MAX(name) " min_" name ":float max_" name ":float"
#define RANGE(name) " " name "_min:float " name "_max:float"
#define OUTPUT(type) "output:" type " output_min:float output_max:float"
#define RESULT(type) "output:" type " min_output:float max_output:float"
#define ACTIVATIONS "activations:out_type min_activations:float max_activations:float"
#define CONVERSION "mode='MIN_COMBINED' narrow_range=false axis=-1"
#define POOL "ksize:ints strides:ints padding:string"

static gf_op rows[] = {
    {"QuantizeV2", "input:float" MIN_MAX("range"), OUTPUT("T"),
     CONVERSION " round_mode='HALF_AWAY_FROM_ZERO' ensure_minimum_range=0.01", infer_conversion,
     .types = GF_QUANTIZED_TYPES},
    {"Dequantize", "input:T" MIN_MAX("range"), "output:dtype", CONVERSION " dtype=float",
     infer_conversion, .types = GF_QUANTIZED_TYPES},
    {"Requantize", RANGED("input") RANGE("requested_output"), OUTPUT("out_type"), "",
     infer_requantize},
    {"QuantizeDownAndShrinkRange", RANGED("input"), OUTPUT("out_type"), "", infer_requantize},
    {"RequantizationRange", RANGED("input"), "output_min:float output_max:float", "",
     infer_requantization_range},
    {"QuantizedConv2D", "input:Tinput filter:Tfilter" MIN_MAX("input") MIN_MAX("filter"),
     RESULT("out_type"), "out_type=qint32 strides:ints padding:string dilations=[1,1,1,1]",
     infer_conv},
    {"QuantizedMatMul", "a:T1 b:T2" MIN_MAX("a") MIN_MAX("b"),
     "out:Toutput min_out:float max_out:float",
     "Toutput=qint32 transpose_a=false transpose_b=false Tactivation=quint8", infer_matmul},
    {"QuantizedBiasAdd", "input:T1 bias:T2" MIN_MAX("input") MIN_MAX("bias"),
     "output:out_type min_out:float max_out:float", "", infer_arithmetic},
    {"QuantizedAdd", "x:T1 y:T2" MIN_MAX("x") MIN_MAX("y"), "z:Toutput min_z:float max_z:float",
     "Toutput=qint32", infer_arithmetic},
    {"QuantizedMul", "x:T1 y:T2" MIN_MAX("x") MIN_MAX("y"), "z:Toutput min_z:float max_z:float",
     "Toutput=qint32", infer_arithmetic},
    {"QuantizedRelu", "features:Tinput" MIN_MAX("features"), ACTIVATIONS, "out_type=quint8",
     infer_relu},
    {"QuantizedRelu6", "features:Tinput" MIN_MAX("features"), ACTIVATIONS, "out_type=quint8",
     infer_relu},
    {"QuantizedMaxPool", "input:T" MIN_MAX("input"), RESULT("T"), POOL, infer_pool},
    {"QuantizedAvgPool", "input:T" MIN_MAX("input"), RESULT("T"), POOL, infer_pool},
    {"QuantizedReshape", "tensor:T shape:Tshape" RANGE("input"), OUTPUT("T"), "Tshape=int32",
     infer_reshape, 0, 1 << 1, GF_QUANTIZED_TYPES},
    {"QuantizedResizeBilinear", "images:T size:int32 min:float max:float",
     "resized_images:T out_min:float out_max:float", "align_corners=false half_pixel_centers=false",
     infer_resize, 0, 1 << 1},
    {"QuantizedConcat", "concat_dim:int32 values:N*T input_mins:N*float input_maxes:N*float",
     OUTPUT("T"), "", infer_concat, 0, 1 << 0},
    {"QuantizedInstanceNorm", "x:T" RANGE("x"), "y:T y_min:float y_max:float",
     "output_range_given=false given_y_min=0.0 given_y_max=0.0 variance_epsilon=0.00001 "
     "min_separation=0.001",
     infer_instance_norm},
    {"QuantizedBatchNormWithGlobalNormalization",
     RANGED("t") RANGED("m") RANGED("v") RANGED("beta") RANGED("gamma"),
     "result:out_type result_min:float result_max:float",
     "variance_epsilon:float scale_after_normalization:bool", infer_batch_norm},
};

GF_OP_FAMILY(eight_bit, rows);
