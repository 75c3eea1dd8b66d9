// The variants and parameters of the elementwise ops. Ops that compute the same thing, such as Add
// and AddV2, share a variant.
#pragma once

#include "core/ops/infer.h"

typedef enum gf_unary_op {
  GF_UNARY_ABS,
  GF_UNARY_NEG,
  GF_UNARY_SIGN,
  GF_UNARY_SQUARE,
  GF_UNARY_SQRT,
  GF_UNARY_RSQRT,
  GF_UNARY_RECIPROCAL,
  GF_UNARY_EXP,
  GF_UNARY_EXPM1,
  GF_UNARY_LOG,
  GF_UNARY_LOG1P,
  GF_UNARY_SIN,
  GF_UNARY_COS,
  GF_UNARY_TAN,
  GF_UNARY_ASIN,
  GF_UNARY_ACOS,
  GF_UNARY_ATAN,
  GF_UNARY_SINH,
  GF_UNARY_COSH,
  GF_UNARY_TANH,
  GF_UNARY_ASINH,
  GF_UNARY_ACOSH,
  GF_UNARY_ATANH,
  GF_UNARY_SIGMOID,
  GF_UNARY_ERF,
  GF_UNARY_ERFC,
  GF_UNARY_LGAMMA,
  GF_UNARY_FLOOR,
  GF_UNARY_CEIL,
  GF_UNARY_ROUND,
  GF_UNARY_IS_NAN,
  GF_UNARY_IS_INF,
  GF_UNARY_IS_FINITE,
  GF_UNARY_RELU,
  GF_UNARY_RELU6,
  GF_UNARY_LEAKY_RELU,
  GF_UNARY_ELU,
  GF_UNARY_SELU,
  GF_UNARY_SOFTPLUS,
  GF_UNARY_SOFTSIGN,
  GF_UNARY_INVERT,
  GF_UNARY_LOGICAL_NOT,
  GF_UNARY_POPULATION_COUNT,
  GF_UNARY_CONJ,
  GF_UNARY_COUNT,
} gf_unary_op;

typedef enum gf_binary_op {
  GF_BINARY_ADD,
  GF_BINARY_SUB,
  GF_BINARY_MUL,
  GF_BINARY_MUL_NO_NAN,
  GF_BINARY_DIV,
  GF_BINARY_DIV_NO_NAN,
  GF_BINARY_FLOOR_DIV,
  GF_BINARY_TRUNCATE_DIV,
  GF_BINARY_FLOOR_MOD,
  GF_BINARY_TRUNCATE_MOD,
  GF_BINARY_POW,
  GF_BINARY_MAXIMUM,
  GF_BINARY_MINIMUM,
  GF_BINARY_SQUARED_DIFFERENCE,
  GF_BINARY_ATAN2,
  GF_BINARY_XLOGY,
  GF_BINARY_XLOG1PY,
  GF_BINARY_XDIVY,
  GF_BINARY_NEXT_AFTER,
  GF_BINARY_LOG_ADD_EXP,
  GF_BINARY_EQUAL,
  GF_BINARY_NOT_EQUAL,
  GF_BINARY_APPROXIMATE_EQUAL,
  GF_BINARY_LESS,
  GF_BINARY_LESS_EQUAL,
  GF_BINARY_GREATER,
  GF_BINARY_GREATER_EQUAL,
  GF_BINARY_AND,  // Bitwise or logical.
  GF_BINARY_OR,
  GF_BINARY_XOR,
  GF_BINARY_LEFT_SHIFT,
  GF_BINARY_RIGHT_SHIFT,
  GF_BINARY_COUNT,
} gf_binary_op;

// Of Real, Imag, Angle and ComplexAbs.
typedef enum gf_complex_part {
  GF_REAL_PART,
  GF_IMAGINARY_PART,
  GF_ANGLE,
  GF_MODULUS
} gf_complex_part;

// Only the ops named here have parameters.
typedef struct GF_NAMED_FIELDS gf_elementwise_params {
  float coefficient;  // LeakyRelu's alpha; ApproximateEqual's tolerance.
  int bits;           // The shifts and PopulationCount: the width of T.
  int axis;           // BiasAdd: where the channels are.
  bool incompatible;  // Equal and NotEqual: the shapes do not broadcast, and the node allows it.
  bool truncate;      // Cast: drop the bits that the narrower float lacks.
} gf_elementwise_params;

#define GF_INEXACT_TYPES (GF_FLOAT_TYPES | GF_COMPLEX_TYPES)
#define GF_NUMBER_TYPES (GF_REAL_TYPES | GF_COMPLEX_TYPES | GF_QUANTIZED_TYPES)

// Refuses a type attribute other than T whose value is not in the set.
gf_status gf_infer_type_attr(const gf_inference *inference, const char *name, gf_dtypes allowed);

// Merges an input's shape into `shape`, or refuses it.
gf_status gf_infer_same_shape(const gf_inference *inference, int input, gf_shape *shape);
