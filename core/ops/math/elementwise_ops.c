// Ops that work element by element: arithmetic, comparison, logic, activations and selection.
#include "core/ops/math/elementwise.h"
#include "core/ops/op_table.h"

gf_status gf_infer_type_attr(const gf_inference *inference, const char *name, gf_dtypes allowed) {
  gf_dtype type = gf_attr_type(inference->node, name);
  GF_REQUIRE(gf_dtype_in(type, allowed), "attribute %s cannot be %s", name, gf_dtype_name(type));
  return GF_OK;
}

gf_status gf_infer_same_shape(const gf_inference *inference, int input, gf_shape *shape) {
  const gf_shape *given = &inference->inputs[input].shape;
  GF_REQUIRE(gf_shape_merge(shape, given), "input %d has shape %s, but must have shape %s", input,
             GF_SHAPE_TEXT(given), GF_SHAPE_TEXT(shape));
  return GF_OK;
}

static gf_status infer_same_shapes(gf_inference *inference) {
  GF_REQUIRE(inference->input_count > 0, "it needs at least one input");
  for (int i = 0; i < inference->input_count; i++) {
    GF_TRY(gf_infer_same_shape(inference, i, &inference->outputs[0].shape));
  }
  return GF_OK;
}

static gf_status infer_leaky_relu(gf_inference *inference) {
  GF_PARAMS(gf_elementwise_params, params, inference);
  params->coefficient = gf_attr_float(inference->node, "alpha");
  return gf_infer_unchanged(inference);
}

static gf_status infer_bits(gf_inference *inference) {
  GF_PARAMS(gf_elementwise_params, params, inference);
  params->bits = 8 * (int)gf_dtype_size(inference->inputs[0].dtype);
  return gf_infer_broadcast(inference);
}

static gf_status infer_equality(gf_inference *inference) {
  GF_PARAMS(gf_elementwise_params, params, inference);
  if (gf_attr_bool(inference->node, "incompatible_shape_error")) {
    return gf_infer_broadcast(inference);
  }
  const gf_shape *x = &inference->inputs[0].shape, *y = &inference->inputs[1].shape;
  if (x->rank != 0 && y->rank != 0 && !(gf_shape_is_known(x) && gf_shape_is_known(y))) {
    return GF_OK;
  }
  gf_status status = gf_infer_broadcast(inference);
  if (status) {
    gf_status_free(status);
    params->incompatible = true;
    inference->outputs[0].shape = GF_SCALAR_SHAPE;
  }
  return GF_OK;
}

static gf_status infer_approximate_equal(gf_inference *inference) {
  GF_PARAMS(gf_elementwise_params, params, inference);
  params->coefficient = gf_attr_float(inference->node, "tolerance");
  return infer_same_shapes(inference);
}

// The condition is a scalar, chooses whole rows, or has the shape of the choices.
static gf_status infer_select(gf_inference *inference) {
  const gf_shape *condition = &inference->inputs[0].shape;
  gf_shape *shape = &inference->outputs[0].shape;
  *shape = inference->inputs[1].shape;
  GF_TRY(gf_infer_same_shape(inference, 2, shape));
  if (condition->rank == 1 && shape->rank > 0) {
    return gf_infer_same_dim(&shape->dims[0], condition->dims[0],
                             "the sizes of the condition and of the first axis");
  }
  if (condition->rank > 1 || (condition->rank == 1 && shape->rank == 0)) {
    return gf_infer_same_shape(inference, 0, shape);
  }
  return GF_OK;
}

static gf_status infer_clip(gf_inference *inference) {
  GF_TRY(gf_infer_unchanged(inference));
  for (int bound = 1; bound <= 2; bound++) {
    if (inference->inputs[bound].shape.rank > 0) {
      GF_TRY(gf_infer_same_shape(inference, bound, &inference->outputs[0].shape));
    }
  }
  return GF_OK;
}

static gf_status infer_bias_add(gf_inference *inference) {
  GF_PARAMS(gf_elementwise_params, params, inference);
  const char *format = gf_attr_string(inference->node, "data_format");
  GF_REQUIRE(!*format || gf_streq(format, "NHWC") || gf_streq(format, "NCHW"),
             "data_format is '%s', but must be NHWC or NCHW", format);
  gf_shape bias, *shape = &inference->outputs[0].shape;
  GF_TRY(gf_infer_rank(inference, 1, 1, &bias));
  GF_TRY(gf_infer_rank_between(inference, 0, 2, GF_MAX_RANK));
  *shape = inference->inputs[0].shape;
  if (shape->rank == GF_UNKNOWN) {
    return GF_OK;
  }
  params->axis = gf_streq(format, "NCHW") ? 1 : shape->rank - 1;
  return gf_infer_same_dim(&shape->dims[params->axis], bias.dims[0],
                           "the numbers of channels and of biases");
}

#define SIGNED (GF_FLOAT_TYPES | GF_SIGNED_TYPES | GF_COMPLEX_TYPES)
#define FLOATS GF_FLOAT_TYPES
#define INEXACT GF_INEXACT_TYPES
#define NUMBERS GF_NUMBER_TYPES
#define REALS GF_REAL_TYPES
#define INTEGERS GF_INTEGER_TYPES
#define COMMUTES GF_OP_COMMUTATIVE

#define ROW(name, inputs, outputs, attrs, infer, flags, types, variant) \
  { name, inputs, outputs, attrs, infer, GF_OP_ELEMENTWISE | (flags), 0, types, variant }
#define UNARY(name, op, types) \
  ROW(name, "x:T", "y:T", "", gf_infer_unchanged, 0, types, GF_UNARY_##op)
#define PREDICATE(name, op) \
  ROW(name, "x:T", "y:bool", "", gf_infer_unchanged, 0, FLOATS, GF_UNARY_##op)
#define ACTIVATION(name, op, types) \
  ROW(name, "features:T", "activations:T", "", gf_infer_unchanged, 0, types, GF_UNARY_##op)
#define BINARY(name, op, types, flags) \
  ROW(name, "x:T y:T", "z:T", "", gf_infer_broadcast, flags, types, GF_BINARY_##op)
#define SHIFT(name, op) ROW(name, "x:T y:T", "z:T", "", infer_bits, 0, INTEGERS, GF_BINARY_##op)
#define ORDER(name, op) \
  ROW(name, "x:T y:T", "z:bool", "", gf_infer_broadcast, 0, REALS, GF_BINARY_##op)
#define EQUALITY(name, op)                                                                     \
  ROW(name, "x:T y:T", "z:bool", "incompatible_shape_error=true", infer_equality, COMMUTES, 0, \
      GF_BINARY_##op)
#define LOGICAL(name, op) \
  ROW(name, "x:bool y:bool", "z:bool", "", gf_infer_broadcast, COMMUTES, 0, GF_BINARY_##op)

static gf_op ops[] = {
    UNARY("Abs", ABS, FLOATS | GF_SIGNED_TYPES),
    UNARY("Neg", NEG, SIGNED),
    UNARY("Sign", SIGN, SIGNED),
    UNARY("Square", SQUARE, REALS | GF_COMPLEX_TYPES),
    UNARY("Sqrt", SQRT, INEXACT),
    UNARY("Rsqrt", RSQRT, INEXACT),
    UNARY("Reciprocal", RECIPROCAL, SIGNED),
    UNARY("Inv", RECIPROCAL, SIGNED),
    UNARY("Exp", EXP, INEXACT),
    UNARY("Expm1", EXPM1, INEXACT),
    UNARY("Log", LOG, INEXACT),
    UNARY("Log1p", LOG1P, INEXACT),
    UNARY("Sin", SIN, INEXACT),
    UNARY("Cos", COS, INEXACT),
    UNARY("Tan", TAN, INEXACT),
    UNARY("Asin", ASIN, INEXACT),
    UNARY("Acos", ACOS, INEXACT),
    UNARY("Atan", ATAN, INEXACT),
    UNARY("Sinh", SINH, INEXACT),
    UNARY("Cosh", COSH, INEXACT),
    UNARY("Tanh", TANH, INEXACT),
    UNARY("Asinh", ASINH, INEXACT),
    UNARY("Acosh", ACOSH, INEXACT),
    UNARY("Atanh", ATANH, INEXACT),
    UNARY("Sigmoid", SIGMOID, INEXACT),
    UNARY("Erf", ERF, FLOATS),
    UNARY("Erfc", ERFC, FLOATS),
    UNARY("Lgamma", LGAMMA, FLOATS),
    UNARY("Floor", FLOOR, FLOATS),
    UNARY("Ceil", CEIL, FLOATS),
    UNARY("Round", ROUND, FLOATS | GF_SIGNED_TYPES),
    UNARY("Rint", ROUND, FLOATS),
    UNARY("Invert", INVERT, INTEGERS),
    PREDICATE("IsNan", IS_NAN),
    PREDICATE("IsInf", IS_INF),
    PREDICATE("IsFinite", IS_FINITE),
    ACTIVATION("Relu", RELU, REALS | GF_TYPE(QINT8)),
    ACTIVATION("Relu6", RELU6, REALS),
    ACTIVATION("Elu", ELU, FLOATS),
    ACTIVATION("Selu", SELU, FLOATS),
    ACTIVATION("Softplus", SOFTPLUS, FLOATS),
    ACTIVATION("Softsign", SOFTSIGN, FLOATS),
    ROW("LeakyRelu", "features:T", "activations:T", "alpha=0.2 T=float", infer_leaky_relu, 0,
        FLOATS, GF_UNARY_LEAKY_RELU),
    ROW("LogicalNot", "x:bool", "y:bool", "", gf_infer_unchanged, 0, 0, GF_UNARY_LOGICAL_NOT),
    ROW("PopulationCount", "x:T", "y:uint8", "", infer_bits, 0, INTEGERS,
        GF_UNARY_POPULATION_COUNT),
    ROW("Conj", "input:T", "output:T", "T=complex64", gf_infer_unchanged, 0, GF_COMPLEX_TYPES,
        GF_UNARY_CONJ),

    // Add also joins strings, so it does not commute.
    BINARY("Add", ADD, NUMBERS | GF_TYPE(STRING), 0),
    BINARY("AddV2", ADD, NUMBERS, COMMUTES),
    BINARY("Sub", SUB, NUMBERS, 0),
    BINARY("Mul", MUL, NUMBERS, COMMUTES),
    BINARY("MulNoNan", MUL_NO_NAN, INEXACT, 0),
    BINARY("Div", DIV, NUMBERS, 0),
    BINARY("RealDiv", DIV, NUMBERS, 0),
    BINARY("DivNoNan", DIV_NO_NAN, INEXACT, 0),
    BINARY("FloorDiv", FLOOR_DIV, REALS, 0),
    BINARY("TruncateDiv", TRUNCATE_DIV, REALS, 0),
    BINARY("FloorMod", FLOOR_MOD, REALS, 0),
    BINARY("Mod", TRUNCATE_MOD, REALS, 0),
    BINARY("TruncateMod", TRUNCATE_MOD, REALS, 0),
    BINARY("Pow", POW, SIGNED, 0),
    BINARY("Maximum", MAXIMUM, REALS, 0),
    BINARY("Minimum", MINIMUM, REALS, 0),
    BINARY("SquaredDifference", SQUARED_DIFFERENCE, SIGNED, COMMUTES),
    BINARY("Xlogy", XLOGY, INEXACT, 0),
    BINARY("Xlog1py", XLOG1PY, INEXACT, 0),
    BINARY("Xdivy", XDIVY, INEXACT, 0),
    BINARY("BitwiseAnd", AND, INTEGERS, COMMUTES),
    BINARY("BitwiseOr", OR, INTEGERS, COMMUTES),
    BINARY("BitwiseXor", XOR, INTEGERS, COMMUTES),
    SHIFT("LeftShift", LEFT_SHIFT),
    SHIFT("RightShift", RIGHT_SHIFT),
    ORDER("Less", LESS),
    ORDER("LessEqual", LESS_EQUAL),
    ORDER("Greater", GREATER),
    ORDER("GreaterEqual", GREATER_EQUAL),
    EQUALITY("Equal", EQUAL),
    EQUALITY("NotEqual", NOT_EQUAL),
    LOGICAL("LogicalAnd", AND),
    LOGICAL("LogicalOr", OR),
    ROW("Atan2", "y:T x:T", "z:T", "", gf_infer_broadcast, 0, FLOATS, GF_BINARY_ATAN2),
    ROW("NextAfter", "x1:T x2:T", "output:T", "T=float", gf_infer_broadcast, 0,
        GF_TYPE(FLOAT) | GF_TYPE(DOUBLE), GF_BINARY_NEXT_AFTER),
    ROW("ApproximateEqual", "x:T y:T", "z:bool", "tolerance=0.00001", infer_approximate_equal,
        COMMUTES, FLOATS, GF_BINARY_APPROXIMATE_EQUAL),

    ROW("AddN", "inputs:N*T", "sum:T", "", infer_same_shapes, COMMUTES, NUMBERS | GF_TYPE(VARIANT),
        GF_BINARY_ADD),
    ROW("AccumulateNV2", "inputs:N*T", "sum:T", "shape:shape", infer_same_shapes, COMMUTES, NUMBERS,
        GF_BINARY_ADD),
    ROW("ClipByValue", "t:T clip_value_min:T clip_value_max:T", "output:T", "", infer_clip, 0,
        REALS | GF_QUANTIZED_TYPES, 0),
    ROW("SelectV2", "condition:bool t:T e:T", "output:T", "", gf_infer_broadcast, 0, 0, 0),

    // These line their operands up otherwise than broadcasting does.
    {"Select", "condition:bool t:T e:T", "output:T", "", infer_select},
    {"BiasAdd", "value:T bias:T", "output:T", "data_format='NHWC'", infer_bias_add,
     .types = NUMBERS},
    {"BiasAddV1", "value:T bias:T", "output:T", "", infer_bias_add, .types = NUMBERS},

    {"CheckNumerics", "tensor:T", "output:T", "message:string", gf_infer_unchanged, GF_OP_STATEFUL,
     .types = FLOATS},
    {"CheckNumericsV2", "tensor:T", "output:T", "message:string", gf_infer_unchanged,
     GF_OP_STATEFUL, .types = FLOATS},
};

GF_OP_FAMILY(elementwise, ops);
