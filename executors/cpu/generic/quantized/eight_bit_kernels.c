// TensorFlow 1's eight-bit ops. What is peculiar to them, the arithmetic of ranges and offsets, is
// shared with the integer program; the work on the codes is done by the plain op's kernel.
#include <math.h>

#include "core/integer/program/arithmetic.h"
#include "core/integer/program/ranges.h"
#include "core/integer/program/reference.h"
#include "core/integer/samples.h"
#include "core/tensor/convert.h"
#include "executors/cpu/generic/conversion.h"
#include "executors/cpu/generic/dispatch.h"
#include "executors/cpu/generic/kernel.h"
#include "executors/cpu/generic/move.h"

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
  GF_POLLED_FOR(call->context, i, 0, gf_tensor_elements(codes)) {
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
  GF_TRY(gf_convert_tensor(call->context, sums, call->outputs));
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
  GF_TRY(gf_convert_tensor(call->context, result, call->outputs));
  give_range(call, total);
  return GF_OK;
}

// Gives the range that the input's sums use as the call's own.
static gf_status find_range(const gf_kernel_call *call) {
  const int32_t *sums = call->inputs->data;
  int32_t extremes[2] = {INT32_MAX, INT32_MIN};
  GF_POLLED_FOR(call->context, i, 0, gf_tensor_elements(call->inputs)) {
    extremes[0] = GF_MIN(extremes[0], sums[i]);
    extremes[1] = GF_MAX(extremes[1], sums[i]);
  }
  float bounds[2];
  gf_qrange_dequantize(range_at(call, 1), extremes, 2, GF_Q_I32, bounds);
  gf_qrange used = {bounds[0], bounds[1]};
  give_range(call, gf_qrange_apply(GF_Q_RANGE_TO_ZERO, used, used));
  return GF_OK;
}

static gf_status requantize(const gf_kernel_call *call) {
  if (call->input_count > 3) {
    pass_range_on(call);
  } else {
    GF_TRY(find_range(call));
  }
  const gf_qrange range = {.min = *(const float *)call->outputs[1].data,
                           .max = *(const float *)call->outputs[2].data};
  GF_REQUIRE(call->input_count == 3 || (range.min <= 0 && range.min <= range.max),
             "the requested range, [%g, %g], must start at or below zero, and rise", range.min,
             range.max);
  GF_FOR_EACH_SPAN(call->context, span, gf_tensor_elements(call->inputs), 1) {
    gf_qrange_requantize(range_at(call, 1), range, (const int32_t *)call->inputs->data + span.first,
                         (size_t)span.count, (uint8_t *)call->outputs->data + span.first);
  }
  return GF_OK;
}

static gf_status rectify(const gf_kernel_call *call) {
  gf_qrange range = range_at(call, 1);
  int32_t low = gf_q_clamp(gf_qrange_code(range, 0), 0, 255);
  int32_t high =
      gf_node_is(call->node, "QuantizedRelu6") ? gf_q_clamp(gf_qrange_code(range, 6), 0, 255) : 255;
  const uint8_t *from = call->inputs->data;
  uint8_t *to = call->outputs->data;
  GF_POLLED_FOR(call->context, i, 0, gf_tensor_elements(call->inputs)) {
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
  GF_POLLED_FOR(call->context, i, 0, gf_tensor_elements(result)) {
    double code = ((const double *)result->data)[i] + 1e-9;
    ((uint8_t *)call->outputs->data)[i] = (uint8_t)fmin(fmax(code, 0), 255);
  }
  pass_range_on(call);
  return GF_OK;
}

// The interpreter does not poll, so it gets a span of one row at a time.
static gf_status resize_rows(const gf_kernel_call *call, const gf_qtensor *whole,
                             gf_qsample *const *samples) {
  const int32_t *from = whole[0].dims, *to = whole[1].dims, channels = to[GF_Q_C];
  const gf_qop op = {.kind = GF_Q_RESIZE, .output = 1, .function = 1};
  gf_qtensor parts[2] = {whole[0], whole[1]};
  parts[1].dims[GF_Q_N] = parts[1].dims[GF_Q_H] = 1;
  for (int32_t row = 0; row < to[GF_Q_N] * to[GF_Q_H]; row++) {
    const uint8_t *image = (const uint8_t *)call->inputs->data +
                           row / to[GF_Q_H] * from[GF_Q_H] * from[GF_Q_W] * channels;
    GF_FOR_EACH_SPAN(call->context, span, to[GF_Q_W], channels) {
      parts[1].dims[GF_Q_W] = (int32_t)span.count;
      gf_qcall_run(&(gf_qcall){
          .op = &op,
          .tensors = parts,
          .inputs = {image, samples[GF_Q_H] + row % to[GF_Q_H], samples[GF_Q_W] + span.first},
          .output = (uint8_t *)call->outputs->data + (row * to[GF_Q_W] + span.first) * channels});
    }
  }
  return GF_OK;
}

static gf_status resize(const gf_kernel_call *call) {
  enum { LONGEST_AXIS = 1 << 17 };  // Bounds the work that cannot be cut.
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
  const int32_t *to = tensors[1].dims;
  if (GF_MAX(GF_MAX(to[GF_Q_H], to[GF_Q_W]), to[GF_Q_C]) > LONGEST_AXIS) {
    return gf_error(GF_RESOURCE_EXHAUSTED,
                    "an eight-bit image has at most 2^17 rows, columns or channels");
  }
  gf_qsample *samples[GF_Q_RANK];
  for (int axis = GF_Q_H; axis <= GF_Q_W; axis++) {
    GF_NEW_UNSET(samples[axis], call->scratch, to[axis]);
    gf_fill_samples(call->params, GF_SAMPLE_COARSE, tensors[0].dims[axis], to[axis], samples[axis]);
  }
  return resize_rows(call, tensors, samples);
}

static gf_status reshape(const gf_kernel_call *call) {
  GF_TRY(gf_move_all(call->context, call->outputs, call->inputs));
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
    GF_TRY(gf_poll_after(call->context, CODES));
    recode(piece_range(call, count, i), total, GF_Q_U8, codes);
    gf_convert(GF_INT32, table, GF_UINT8, codes, CODES);
    GF_TRY(look_up(call, &call->inputs[1 + i], table, GF_INT32, &operands[1 + i]));
  }
  gf_tensor *joined;
  GF_TRY(run_plain(call, "Concat", GF_INT32, operands, 1 + count, &joined));
  GF_TRY(gf_convert_tensor(call->context, joined, call->outputs));
  give_range(call, total);
  return GF_OK;
}

static gf_status dequantized(const gf_kernel_call *call, int input, float **values) {
  int64_t count = gf_tensor_elements(&call->inputs[input]);
  GF_NEW_UNSET(*values, call->scratch, count);
  GF_FOR_EACH_SPAN(call->context, span, count, 1) {
    gf_qrange_dequantize(range_at(call, input + 1),
                         (const uint8_t *)call->inputs[input].data + span.first, (size_t)span.count,
                         GF_Q_U8, *values + span.first);
  }
  return GF_OK;
}

static gf_status standardise(const gf_context *context, float *values, int64_t count,
                             int64_t stride, float epsilon) {
  double sum = 0;
  double squares = 0;
  GF_POLLED_FOR(context, i, 0, count) {
    sum += values[i * stride];
    squares += (double)values[i * stride] * values[i * stride];
  }
  double mean = sum / (double)count;
  double inverse = 1 / sqrt(fmax(squares / (double)count - mean * mean, 0) + epsilon);
  GF_POLLED_FOR(context, i, 0, count) {
    values[i * stride] = (float)((values[i * stride] - mean) * inverse);
  }
  return GF_OK;
}

static gf_status normalise_instances(const gf_kernel_call *call) {
  const gf_node *node = call->node;
  const int64_t *dims = call->inputs->shape.dims;
  int64_t count = gf_tensor_elements(call->inputs);
  float *values;
  GF_TRY(dequantized(call, 0, &values));
  for (int64_t plane = 0; count && plane < dims[0] * dims[3]; plane++) {
    GF_TRY(standardise(call->context,
                       values + plane / dims[3] * (count / dims[0]) + plane % dims[3],
                       dims[1] * dims[2], dims[3], gf_attr_float(node, "variance_epsilon")));
  }
  gf_qrange range = {0, 0};
  GF_POLLED_FOR(call->context, i, 0, count) {
    range = (gf_qrange){fminf(range.min, values[i]), fmaxf(range.max, values[i])};
  }
  if (gf_attr_bool(node, "output_range_given")) {
    range = (gf_qrange){gf_attr_float(node, "given_y_min"), gf_attr_float(node, "given_y_max")};
  }
  range.max = fmaxf(range.max, range.min + gf_attr_float(node, "min_separation"));
  GF_FOR_EACH_SPAN(call->context, span, count, 1) {
    gf_qrange_quantize(range, values + span.first, (size_t)span.count, GF_Q_U8,
                       (uint8_t *)call->outputs->data + span.first);
  }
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
  GF_POLLED_FOR(call->context, c, 0, channels) {
    float scale = (has_gamma ? values[GAMMA][c] : 1) / sqrtf(values[VARIANCE][c] + epsilon);
    double offset = round((values[BETA][c] - values[MEAN][c] * scale) * one);
    GF_POLLED_FOR(call->context, pixel, 0, count / channels) {
      const int64_t i = pixel * channels + c;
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
