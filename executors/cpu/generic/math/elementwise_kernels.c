#include <math.h>

#include "executors/cpu/generic/math/vector_libm.h"
#include "executors/cpu/generic/operands.h"
#include "executors/cpu/generic/rows.h"
#include "executors/cpu/generic/text/text.h"

static gf_status run_unary(const gf_kernel_call *call) {
  return gf_map(call->context, gf_unary_function(call->variant, call->inputs[0].dtype),
                call->params, call->inputs, 1, call->outputs);
}

// Only ops that give the same bits for either sign take int8 as it is.
static gf_status run_binary(const gf_kernel_call *call) {
  const gf_dtype dtype = call->inputs[0].dtype == GF_INT8 ? GF_UINT8 : call->inputs[0].dtype;
  return gf_map(call->context, gf_binary_function(call->variant, dtype), call->params, call->inputs,
                2, call->outputs);
}

// Fails with that complaint if `comparison` holds between any element of a real tensor and zero.
static gf_status refuse_any(const gf_context *context, const gf_tensor *tensor,
                            gf_binary_op comparison, const char *complaint) {
  enum { BLOCK = 4096 };
  gf_element element = {0};
  gf_row_function *compare = gf_binary_function(comparison, tensor->dtype);
  size_t size = gf_dtype_size(tensor->dtype);
  for (int64_t at = 0, count = gf_tensor_elements(tensor); at < count; at += BLOCK) {
    uint8_t found[BLOCK];
    gf_row row = {.count = GF_MIN(BLOCK, count - at),
                  .out = found,
                  .in = {(char *)tensor->data + at * size, &element},
                  .out_step = 1,
                  .steps = {1, 0}};
    compare(&row);
    GF_REQUIRE(!memchr(found, 1, (size_t)row.count), "%s", complaint);
    GF_TRY(gf_poll_after(context, row.count));
  }
  return GF_OK;
}

static gf_status run_division(const gf_kernel_call *call) {
  const gf_tensor *divisor = &call->inputs[1];
  if (gf_dtype_in(divisor->dtype, GF_INTEGER_TYPES)) {
    GF_TRY(refuse_any(call->context, divisor, GF_BINARY_EQUAL, "integer division by zero"));
  }
  return run_binary(call);
}

// A 16-bit float's quotient is rounded to that type first, which may make it a whole number.
static gf_status run_whole_division(const gf_kernel_call *call) {
  const gf_tensor *output = call->outputs;
  const gf_dtype stored = gf_attr_type(call->node, "T");
  if (stored != GF_HALF && stored != GF_BFLOAT16) {
    return run_division(call);
  }
  gf_element one = {0};
  gf_tensor rounded, unit = {.dtype = output->dtype, .data = &one};
  gf_tensor_set_int(&unit, 0, 1);
  GF_TRY(gf_map_binary(call->context, GF_BINARY_DIV, &call->inputs[0], &call->inputs[1], output));
  GF_TRY(gf_operand_as(call, output, stored, &rounded));
  GF_TRY(gf_convert_tensor(call->context, &rounded, output));
  return gf_map_binary(call->context, call->variant, output, &unit, output);
}

static gf_status run_pow(const gf_kernel_call *call) {
  const gf_tensor *exponent = &call->inputs[1];
  if (gf_dtype_in(exponent->dtype, GF_SIGNED_TYPES)) {
    GF_TRY(refuse_any(call->context, exponent, GF_BINARY_LESS,
                      "integers cannot be raised to negative powers"));
  }
  return run_binary(call);
}

static gf_status run_equality(const gf_kernel_call *call) {
  const gf_elementwise_params *params = call->params;
  if (params->incompatible) {
    gf_tensor_set_int(call->outputs, 0, call->variant == GF_BINARY_NOT_EQUAL);
    return GF_OK;
  }
  return call->inputs->dtype == GF_STRING
             ? gf_compare_inputs(call, call->variant == GF_BINARY_EQUAL)
             : run_binary(call);
}

static gf_status run_add(const gf_kernel_call *call) {
  return call->inputs[0].dtype == GF_STRING ? gf_join_inputs(call, (gf_bytes){0})
                                            : run_binary(call);
}

static gf_status run_add_n(const gf_kernel_call *call) {
  if (call->input_count == 1) {
    return gf_convert_tensor(call->context, call->inputs, call->outputs);
  }
  for (int i = 1; i < call->input_count; i++) {
    const gf_tensor *sum = i == 1 ? call->inputs : call->outputs;
    GF_TRY(gf_map_binary(call->context, GF_BINARY_ADD, sum, &call->inputs[i], call->outputs));
  }
  return GF_OK;
}

static gf_status run_clip(const gf_kernel_call *call) {
  const gf_tensor *inputs = call->inputs, *output = call->outputs;
  GF_TRY(gf_map_binary(call->context, GF_BINARY_MINIMUM, &inputs[0], &inputs[2], output));
  return gf_map_binary(call->context, GF_BINARY_MAXIMUM, output, &inputs[1], output);
}

// Appends axes of size one, so that broadcasting lines the tensor up further to the left.
static gf_tensor padded_to_rank(gf_tensor tensor, int rank) {
  while (tensor.shape.rank < rank) {
    tensor.shape.dims[tensor.shape.rank++] = 1;
  }
  return tensor;
}

static gf_status run_bias_add(const gf_kernel_call *call) {
  const gf_elementwise_params *params = call->params;
  gf_tensor bias = padded_to_rank(call->inputs[1], call->outputs->shape.rank - params->axis);
  return gf_map_binary(call->context, GF_BINARY_ADD, call->inputs, &bias, call->outputs);
}

// Reads both choices first, since a branch on the condition would be mispredicted.
#define SELECT_LOOP(type, out_step, step, then_step, else_step)                 \
  for (int64_t i = 0; i < row.count; i++) {                                     \
    type then, otherwise;                                                       \
    memcpy(&then, (const type *)row.in[1] + i * (then_step), sizeof then);      \
    memcpy(&otherwise, (const type *)row.in[2] + i * (else_step), sizeof then); \
    type mask = -(type)((const uint8_t *)row.in[0])[i * (step)];                \
    type chosen = (then & mask) | (otherwise & ~mask);                          \
    memcpy((type *)row.out + i * (out_step), &chosen, sizeof chosen);           \
  }

#define SELECT_FUNCTION(name, type)                                                            \
  GF_WIDE_VECTORS static void name(const gf_row *given) {                                      \
    const gf_row row = *given;                                                                 \
    const bool dense = row.out_step == 1 && row.steps[0] == 1;                                 \
    if (row.out_step == 1 && row.steps[0] == 0 && row.steps[1] == 1 && row.steps[2] == 1) {    \
      memmove(row.out, row.in[*(const uint8_t *)row.in[0] ? 1 : 2], row.count * sizeof(type)); \
    } else if (dense && row.steps[1] == 1 && row.steps[2] == 1) {                              \
      SELECT_LOOP(type, 1, 1, 1, 1)                                                            \
    } else if (dense && row.steps[1] == 1 && row.steps[2] == 0) {                              \
      SELECT_LOOP(type, 1, 1, 1, 0)                                                            \
    } else if (dense && row.steps[1] == 0 && row.steps[2] == 1) {                              \
      SELECT_LOOP(type, 1, 1, 0, 1)                                                            \
    } else {                                                                                   \
      SELECT_LOOP(type, row.out_step, row.steps[0], row.steps[1], row.steps[2])                \
    }                                                                                          \
  }
SELECT_FUNCTION(select_1, uint8_t)
SELECT_FUNCTION(select_2, uint16_t)
SELECT_FUNCTION(select_4, uint32_t)
SELECT_FUNCTION(select_8, uint64_t)

static void select_16(const gf_row *row) {
  for (int64_t i = 0; i < row->count; i++) {
    int choice = ((const uint8_t *)row->in[0])[i * row->steps[0]] ? 1 : 2;
    memcpy((char *)row->out + 16 * i * row->out_step,
           (const char *)row->in[choice] + 16 * i * row->steps[choice], 16);
  }
}

static gf_status select_by(const gf_kernel_call *call, gf_tensor condition) {
  static gf_row_function *const by_size[] = {
      [1] = select_1, [2] = select_2, [4] = select_4, [8] = select_8, [16] = select_16};
  return gf_map(call->context, by_size[gf_dtype_size(call->outputs->dtype)], NULL,
                (gf_tensor[]){condition, call->inputs[1], call->inputs[2]}, 3, call->outputs);
}

static gf_status run_select(const gf_kernel_call *call) {
  return select_by(call, padded_to_rank(call->inputs[0], call->outputs->shape.rank));
}

static gf_status run_select_v2(const gf_kernel_call *call) {
  return select_by(call, call->inputs[0]);
}

static gf_status run_check_numerics(const gf_kernel_call *call) {
  gf_tensor finite;
  GF_TRY(gf_tensor_in_arena(call->scratch, GF_BOOL, &call->inputs->shape, &finite));
  GF_TRY(gf_map(call->context, gf_unary_function(GF_UNARY_IS_FINITE, call->inputs->dtype), NULL,
                call->inputs, 1, &finite));
  const uint8_t *bad = NULL;
  GF_FOR_EACH_BYTE_SPAN(call->context, span, bad ? 0 : gf_tensor_bytes(&finite)) {
    bad = memchr((const uint8_t *)finite.data + span.first, 0, (size_t)span.count);
  }
  if (bad) {
    bool is_nan = isnan(gf_tensor_real(call->inputs, bad - (const uint8_t *)finite.data));
    return gf_invalid("%s: the tensor has %s values", gf_attr_string(call->node, "message"),
                      is_nan ? "NaN" : "infinite");
  }
  return gf_convert_tensor(call->context, call->inputs, call->outputs);
}

#define UNARY(op) \
  { op, run_unary, GF_NATIVE_NUMBERS, true }
#define BINARY(op) \
  { op, run_binary, GF_NATIVE_NUMBERS, true }
#define SIGNLESS(op) \
  { op, run_binary, GF_NATIVE_NUMBERS | GF_TYPE(INT8), true }
#define DIVISION(op) \
  { op, run_division, GF_NATIVE_NUMBERS }

static const gf_kernel kernels[] = {
    UNARY("Abs"),
    UNARY("Neg"),
    UNARY("Sign"),
    UNARY("Square"),
    UNARY("Sqrt"),
    UNARY("Rsqrt"),
    UNARY("Reciprocal"),
    UNARY("Inv"),
    UNARY("Exp"),
    UNARY("Expm1"),
    UNARY("Log"),
    UNARY("Log1p"),
    UNARY("Sin"),
    UNARY("Cos"),
    UNARY("Tan"),
    UNARY("Asin"),
    UNARY("Acos"),
    UNARY("Atan"),
    UNARY("Sinh"),
    UNARY("Cosh"),
    UNARY("Tanh"),
    UNARY("Asinh"),
    UNARY("Acosh"),
    UNARY("Atanh"),
    UNARY("Sigmoid"),
    UNARY("Lgamma"),
    UNARY("Erf"),
    UNARY("Erfc"),
    UNARY("Floor"),
    UNARY("Ceil"),
    UNARY("Round"),
    UNARY("Rint"),
    UNARY("Invert"),
    UNARY("IsNan"),
    UNARY("IsInf"),
    UNARY("IsFinite"),
    UNARY("Relu"),
    UNARY("Relu6"),
    UNARY("Elu"),
    UNARY("Selu"),
    UNARY("Softplus"),
    UNARY("Softsign"),
    UNARY("LeakyRelu"),
    UNARY("LogicalNot"),
    UNARY("PopulationCount"),
    UNARY("Conj"),
    SIGNLESS("AddV2"),
    SIGNLESS("Sub"),
    SIGNLESS("Mul"),
    BINARY("MulNoNan"),
    BINARY("DivNoNan"),
    BINARY("Maximum"),
    BINARY("Minimum"),
    BINARY("SquaredDifference"),
    BINARY("Xlogy"),
    BINARY("Xlog1py"),
    BINARY("Xdivy"),
    BINARY("BitwiseAnd"),
    BINARY("BitwiseOr"),
    BINARY("BitwiseXor"),
    BINARY("LeftShift"),
    BINARY("RightShift"),
    BINARY("Less"),
    BINARY("LessEqual"),
    BINARY("Greater"),
    BINARY("GreaterEqual"),
    BINARY("LogicalAnd"),
    BINARY("LogicalOr"),
    BINARY("Atan2"),
    BINARY("NextAfter"),
    BINARY("ApproximateEqual"),
    DIVISION("Div"),
    DIVISION("RealDiv"),
    {"FloorDiv", run_whole_division, GF_NATIVE_REALS},
    {"TruncateDiv", run_whole_division, GF_NATIVE_REALS},
    DIVISION("FloorMod"),
    DIVISION("Mod"),
    DIVISION("TruncateMod"),
    {"Pow", run_pow, GF_NATIVE_NUMBERS},
    {"Add", run_add, GF_NATIVE_NUMBERS | GF_TYPE(INT8) | GF_TYPE(STRING)},
    {"Equal", run_equality, GF_NATIVE_NUMBERS | GF_TYPE(STRING)},
    {"NotEqual", run_equality, GF_NATIVE_NUMBERS | GF_TYPE(STRING)},
    {"AddN", run_add_n, GF_NATIVE_NUMBERS},
    {"AccumulateNV2", run_add_n, GF_NATIVE_NUMBERS},
    {"ClipByValue", run_clip, GF_NATIVE_REALS},
    {"BiasAdd", run_bias_add, GF_NATIVE_NUMBERS},
    {"BiasAddV1", run_bias_add, GF_NATIVE_NUMBERS},
    {"Select", run_select, GF_PLAIN_TYPES | GF_TYPE(STRING)},
    {"SelectV2", run_select_v2, GF_PLAIN_TYPES | GF_TYPE(STRING)},
    {"CheckNumerics", run_check_numerics, GF_NATIVE_FLOATS},
    {"CheckNumericsV2", run_check_numerics, GF_NATIVE_FLOATS},
};

GF_KERNEL_FAMILY(elementwise, kernels);
