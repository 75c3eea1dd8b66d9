// TensorFlow 1's eight-bit ops. What is peculiar to them, the arithmetic of ranges and offsets, is
// shared with the integer program; the work on the codes is done by the plain op's kernel.
#include <math.h>

#include "core/integer/program/arithmetic.h"
#include "core/integer/program/ranges.h"
#include "core/integer/program/reference.h"
#include "core/integer/samples.h"
#include "core/tensor/convert.h"
#include "executors/cpu/generic/dispatch.h"
#include "executors/cpu/generic/kernel.h"

enum { CODES = 256 };

static float scalar_at(const gf_kernel_call *call, int input) {
  return *(const float *)call->inputs[input].data;
}

static gf_qrange range_at(const gf_kernel_call *call, int input) {
  return (gf_qrange){scalar_at(call, input), scalar_at(call, input + 1)};
}

// The last two outputs.
static void give_range(const gf_kernel_call *call, gf_qrange range) {
  *(float *)call->outputs[call->output_count - 2].data = range.min;
  *(float *)call->outputs[call->output_count - 1].data = range.max;
}

static void pass_range_on(const gf_kernel_call *call) {
  give_range(call, range_at(call, call->input_count - 2));
}

// Runs a plain op with the node's attributes and T = `type`. The result lasts as long as the call.
static gf_status run_plain(const gf_kernel_call *call, const char *op, gf_dtype type,
                           const gf_tensor *inputs, int count, gf_tensor **result) {
  gf_node plain = *call->node;
  gf_attr *attrs;
  GF_NEW(attrs, call->scratch, plain.attr_count + 1);
  GF_TRY_ALLOC(*result = gf_tensors_in_arena(call->scratch, 1));
  attrs[0] = GF_TYPE_ATTR("T", type);
  plain.attrs = attrs;
  plain.attr_count = 1;
  for (int i = 0; i < call->node->attr_count; i++) {
    if (!gf_streq(call->node->attrs[i].name, "T")) {
      attrs[plain.attr_count++] = call->node->attrs[i];
    }
  }
  plain.input_count = count;
  gf_node_set_op(&plain, op);
  return gf_cpu_evaluator.evaluate(call->context, &plain, inputs, *result);
}

// Looks each code up among entries of that type.
static gf_status look_up(const gf_kernel_call *call, const gf_tensor *codes,
                         const int32_t table[CODES], gf_dtype type, gf_tensor *result) {
  GF_TRY(gf_tensor_in_arena(call->scratch, type, &codes->shape, result));
  const uint8_t *from = codes->data;
  for (int64_t i = 0, count = gf_tensor_elements(codes); i < count; i++) {
    if (type == GF_DOUBLE) {
      ((double *)result->data)[i] = table[from[i]];
    } else {
      ((int32_t *)result->data)[i] = table[from[i]];
    }
  }
  return GF_OK;
}

static void offset_table(int32_t offset, int32_t table[CODES]) {
  for (int32_t code = 0; code < CODES; code++) {
    table[code] = code - offset;
  }
}

// What each code of one range is in another.
static void recode(gf_qrange from, gf_qrange to, gf_qtype type, void *table) {
  uint8_t codes[CODES];
  float values[CODES];
  for (int code = 0; code < CODES; code++) {
    codes[code] = (uint8_t)code;
  }
  gf_qrange_dequantize(from, codes, CODES, GF_Q_U8, values);
  gf_qrange_quantize(to, values, CODES, type, table);
}

static void give_codes(const gf_kernel_call *call, const gf_tensor *result) {
  gf_convert(call->outputs->dtype, call->outputs->data, result->dtype, result->data,
             gf_tensor_elements(result));
}

// Doubles hold these sums exactly, and have vector kernels.
static gf_status multiply(const gf_kernel_call *call) {
  gf_tensor operands[2];
  for (int i = 0; i < 2; i++) {
    int32_t table[CODES];
    offset_table(gf_qrange_code(range_at(call, 2 + 2 * i), 0), table);
    GF_TRY(look_up(call, &call->inputs[i], table, GF_DOUBLE, &operands[i]));
  }
  gf_tensor *sums;
  const char *op = gf_node_is(call->node, "QuantizedConv2D") ? "Conv2D" : "MatMul";
  GF_TRY(run_plain(call, op, GF_DOUBLE, operands, 2, &sums));
  give_codes(call, sums);
  give_range(call, gf_qrange_apply(GF_Q_RANGE_PRODUCT, range_at(call, 2), range_at(call, 4)));
  return GF_OK;
}

static gf_status combine(const gf_kernel_call *call) {
  gf_qrange_rule rule = gf_node_is(call->node, "QuantizedMul")   ? GF_Q_RANGE_PRODUCT
                        : gf_node_is(call->node, "QuantizedAdd") ? GF_Q_RANGE_ADD
                                                                 : GF_Q_RANGE_BIAS_ADD;
  gf_qrange total = gf_qrange_apply(rule, range_at(call, 2), range_at(call, 4));
  gf_tensor terms[2];
  for (int i = 0; i < 2; i++) {
    gf_qrange range = range_at(call, 2 + 2 * i);
    int32_t table[CODES];
    if (rule == GF_Q_RANGE_PRODUCT) {
      offset_table(gf_qrange_code(range, 0), table);
    } else if (rule == GF_Q_RANGE_ADD) {
      gf_qrange_terms(range, total, table);
    } else {
      recode(range, total, GF_Q_I32, table);
    }
    GF_TRY(look_up(call, &call->inputs[i], table, GF_INT32, &terms[i]));
  }
  gf_tensor *result;
  GF_TRY(
      run_plain(call, rule == GF_Q_RANGE_PRODUCT ? "Mul" : "AddV2", GF_INT32, terms, 2, &result));
  give_codes(call, result);
  give_range(call, total);
  return GF_OK;
}

static gf_qrange used_range(const gf_kernel_call *call) {
  const int32_t *sums = call->inputs->data;
  int32_t extremes[2] = {INT32_MAX, INT32_MIN};
  for (int64_t i = 0, count = gf_tensor_elements(call->inputs); i < count; i++) {
    extremes[0] = GF_MIN(extremes[0], sums[i]);
    extremes[1] = GF_MAX(extremes[1], sums[i]);
  }
  float bounds[2];
  gf_qrange_dequantize(range_at(call, 1), extremes, 2, GF_Q_I32, bounds);
  gf_qrange used = {bounds[0], bounds[1]};
  return gf_qrange_apply(GF_Q_RANGE_TO_ZERO, used, used);
}

static gf_status find_range(const gf_kernel_call *call) {
  give_range(call, used_range(call));
  return GF_OK;
}

static gf_status requantize(const gf_kernel_call *call) {
  gf_qrange range = call->input_count > 3 ? range_at(call, 3) : used_range(call);
  GF_REQUIRE(call->input_count == 3 || (range.min <= 0 && range.min <= range.max),
             "the requested range, [%g, %g], must start at or below zero, and rise", range.min,
             range.max);
  gf_qrange_requantize(range_at(call, 1), range, call->inputs->data,
                       (size_t)gf_tensor_elements(call->inputs), call->outputs->data);
  give_range(call, range);
  return GF_OK;
}

static gf_status rectify(const gf_kernel_call *call) {
  gf_qrange range = range_at(call, 1);
  int32_t low = gf_q_clamp(gf_qrange_code(range, 0), 0, 255);
  int32_t high =
      gf_node_is(call->node, "QuantizedRelu6") ? gf_q_clamp(gf_qrange_code(range, 6), 0, 255) : 255;
  const uint8_t *from = call->inputs->data;
  uint8_t *to = call->outputs->data;
  for (int64_t i = 0, count = gf_tensor_elements(call->inputs); i < count; i++) {
    to[i] = (uint8_t)gf_q_clamp(from[i], low, high);
  }
  pass_range_on(call);
  return GF_OK;
}

// An average rounds down.
static gf_status pool(const gf_kernel_call *call) {
  int32_t table[CODES];
  gf_tensor image;
  gf_tensor *result;
  offset_table(0, table);
  GF_TRY(look_up(call, call->inputs, table, GF_DOUBLE, &image));
  GF_TRY(run_plain(call, call->node->op + strlen("Quantized"), GF_DOUBLE, &image, 1, &result));
  for (int64_t i = 0, count = gf_tensor_elements(result); i < count; i++) {
    double code = ((const double *)result->data)[i] + 1e-9;
    ((uint8_t *)call->outputs->data)[i] = (uint8_t)fmin(fmax(code, 0), 255);
  }
  pass_range_on(call);
  return GF_OK;
}

static gf_status resize(const gf_kernel_call *call) {
  const gf_tensor *images[2] = {call->inputs, call->outputs};
  gf_qtensor tensors[2] = {{.type = GF_Q_U8}, {.type = GF_Q_U8}};
  pass_range_on(call);
  for (int i = 0; i < 2; i++) {
    if (gf_tensor_elements(images[i]) == 0) {
      return GF_OK;
    }
    if (gf_tensor_elements(images[i]) > GF_QTENSOR_MAX_BYTES) {
      return gf_error(GF_RESOURCE_EXHAUSTED, "an eight-bit image has at most 2^28 elements");
    }
    gf_convert(GF_INT32, tensors[i].dims, GF_INT64, images[i]->shape.dims, GF_Q_RANK);
  }
  const gf_qop op = {.kind = GF_Q_RESIZE, .output = 1, .function = 1};
  gf_qcall step = {
      .op = &op, .tensors = tensors, .inputs = {call->inputs->data}, .output = call->outputs->data};
  for (int axis = GF_Q_H; axis <= GF_Q_W; axis++) {
    gf_qsample *samples;
    GF_NEW(samples, call->scratch, tensors[1].dims[axis]);
    gf_fill_samples(call->params, GF_SAMPLE_COARSE, tensors[0].dims[axis], tensors[1].dims[axis],
                    samples);
    step.inputs[axis] = samples;
  }
  gf_qcall_run(&step);
  return GF_OK;
}

static gf_status reshape(const gf_kernel_call *call) {
  gf_copy(call->outputs->data, call->inputs->data, gf_tensor_bytes(call->inputs));
  pass_range_on(call);
  return GF_OK;
}

static gf_qrange piece_range(const gf_kernel_call *call, int count, int piece) {
  return (gf_qrange){scalar_at(call, 1 + count + piece), scalar_at(call, 1 + 2 * count + piece)};
}

static gf_status concatenate(const gf_kernel_call *call) {
  int count = (call->input_count - 1) / 3;
  gf_qrange total = piece_range(call, count, 0);
  for (int i = 0; i < count; i++) {
    total = gf_qrange_apply(GF_Q_RANGE_UNION, total, piece_range(call, count, i));
  }
  gf_tensor *operands;
  GF_NEW(operands, call->scratch, 1 + count);
  operands[0] = call->inputs[0];
  for (int i = 0; i < count; i++) {
    uint8_t codes[CODES];
    int32_t table[CODES];
    recode(piece_range(call, count, i), total, GF_Q_U8, codes);
    gf_convert(GF_INT32, table, GF_UINT8, codes, CODES);
    GF_TRY(look_up(call, &call->inputs[1 + i], table, GF_INT32, &operands[1 + i]));
  }
  gf_tensor *joined;
  GF_TRY(run_plain(call, "Concat", GF_INT32, operands, 1 + count, &joined));
  give_codes(call, joined);
  give_range(call, total);
  return GF_OK;
}

static gf_status dequantized(const gf_kernel_call *call, int input, float **values) {
  int64_t count = gf_tensor_elements(&call->inputs[input]);
  GF_NEW(*values, call->scratch, count);
  gf_qrange_dequantize(range_at(call, input + 1), call->inputs[input].data, (size_t)count, GF_Q_U8,
                       *values);
  return GF_OK;
}

static void standardise(float *values, int64_t count, int64_t stride, float epsilon) {
  double sum = 0;
  double squares = 0;
  for (int64_t i = 0; i < count; i++) {
    sum += values[i * stride];
    squares += (double)values[i * stride] * values[i * stride];
  }
  double mean = sum / (double)count;
  double inverse = 1 / sqrt(fmax(squares / (double)count - mean * mean, 0) + epsilon);
  for (int64_t i = 0; i < count; i++) {
    values[i * stride] = (float)((values[i * stride] - mean) * inverse);
  }
}

static gf_status normalise_instances(const gf_kernel_call *call) {
  const gf_node *node = call->node;
  const int64_t *dims = call->inputs->shape.dims;
  int64_t count = gf_tensor_elements(call->inputs);
  float *values;
  GF_TRY(dequantized(call, 0, &values));
  for (int64_t plane = 0; count && plane < dims[0] * dims[3]; plane++) {
    standardise(values + plane / dims[3] * (count / dims[0]) + plane % dims[3], dims[1] * dims[2],
                dims[3], gf_attr_float(node, "variance_epsilon"));
  }
  gf_qrange range = {0, 0};
  for (int64_t i = 0; i < count; i++) {
    range = (gf_qrange){fminf(range.min, values[i]), fmaxf(range.max, values[i])};
  }
  if (gf_attr_bool(node, "output_range_given")) {
    range = (gf_qrange){gf_attr_float(node, "given_y_min"), gf_attr_float(node, "given_y_max")};
  }
  range.max = fmaxf(range.max, range.min + gf_attr_float(node, "min_separation"));
  gf_qrange_quantize(range, values, (size_t)count, GF_Q_U8, call->outputs->data);
  give_range(call, range);
  return GF_OK;
}

// TensorFlow computes this in fixed point, in a range that leaves eleven bits below the point.
static gf_status normalise_batch(const gf_kernel_call *call) {
  enum { INPUT, MEAN, VARIANCE, BETA, GAMMA, OPERANDS };
  const double one = 1 << 11;
  float *values[OPERANDS];
  for (int i = 0; i < OPERANDS; i++) {
    GF_TRY(dequantized(call, 3 * i, &values[i]));
  }
  int64_t count = gf_tensor_elements(call->inputs);
  int64_t channels = call->inputs->shape.dims[3];
  float epsilon = gf_attr_float(call->node, "variance_epsilon");
  bool has_gamma = gf_attr_bool(call->node, "scale_after_normalization");
  int32_t *codes = call->outputs->data;
  for (int64_t c = 0; c < channels; c++) {
    float scale = (has_gamma ? values[GAMMA][c] : 1) / sqrtf(values[VARIANCE][c] + epsilon);
    double offset = round((values[BETA][c] - values[MEAN][c] * scale) * one);
    for (int64_t i = c; i < count; i += channels) {
      double code = trunc(round(values[INPUT][i] * one) * round(scale * one) / one) + offset;
      codes[i] = (int32_t)fmin(fmax(code, INT32_MIN), INT32_MAX);
    }
  }
  give_range(call, (gf_qrange){-0x1p20f, 0x1p20f});
  return GF_OK;
}

static const gf_kernel rows[] = {
    {"QuantizedInstanceNorm", normalise_instances},
    {"QuantizedBatchNormWithGlobalNormalization", normalise_batch},
    {"Requantize", requantize},
    {"QuantizeDownAndShrinkRange", requantize},
    {"RequantizationRange", find_range},
    {"QuantizedConv2D", multiply},
    {"QuantizedMatMul", multiply},
    {"QuantizedBiasAdd", combine},
    {"QuantizedAdd", combine},
    {"QuantizedMul", combine},
    {"QuantizedRelu", rectify},
    {"QuantizedRelu6", rectify},
    {"QuantizedMaxPool", pool},
    {"QuantizedAvgPool", pool},
    {"QuantizedResizeBilinear", resize},
    {"QuantizedReshape", reshape},
    {"QuantizedConcat", concatenate},
};

GF_KERNEL_FAMILY(eight_bit, rows);
