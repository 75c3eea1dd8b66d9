// The unary functions on type T, as a list of X(op, result type, expression of x). See each_type.h.

#if GF_KIND == GF_FLOAT_KIND
// rint, in a form that compilers vectorise.
static inline T TYPED(nearest_even)(T x) {
  const T whole = sizeof(T) == 4 ? 0x1p23 : 0x1p52;
  return copysign(fabs(x) < whole ? (fabs(x) + whole) - whole : x, x);
}
#endif

// clang-format off
#define FOR_NUMBERS(X) \
  X(NEG, T, -x) \
  X(SQUARE, T, x * x)

#define FOR_REALS(X) \
  X(RELU, T, x <= 0 ? 0 : x) \
  X(RELU6, T, x <= 0 ? 0 : x > 6 ? 6 : x)

#define FOR_INEXACT(X) \
  X(SQRT, T, sqrt(x)) \
  X(RSQRT, T, 1 / sqrt(x)) \
  X(RECIPROCAL, T, 1 / x) \
  X(EXP, T, exp(x)) \
  X(LOG, T, log(x)) \
  X(SIN, T, sin(x)) \
  X(COS, T, cos(x)) \
  X(TAN, T, tan(x)) \
  X(ASIN, T, asin(x)) \
  X(ACOS, T, acos(x)) \
  X(ATAN, T, atan(x)) \
  X(SINH, T, sinh(x)) \
  X(COSH, T, cosh(x)) \
  X(TANH, T, tanh(x)) \
  X(ASINH, T, asinh(x)) \
  X(ACOSH, T, acosh(x)) \
  X(ATANH, T, atanh(x)) \
  X(SIGMOID, T, 1 / (1 + exp(-x)))

#define FOR_INTEGERS(X) \
  X(ROUND, T, x) \
  X(INVERT, T, ~x) \
  X(POPULATION_COUNT, uint8_t, __builtin_popcountll((uint64_t)x << (64 - params.bits)))

#if GF_KIND == GF_FLOAT_KIND
#define FUNCTIONS(X) FOR_NUMBERS(X) FOR_REALS(X) FOR_INEXACT(X) \
  X(ABS, T, fabs(x)) \
  X(SIGN, T, x > 0 ? 1 : x < 0 ? -1 : x == 0 ? 0 : x) \
  X(EXPM1, T, expm1(x)) \
  X(LOG1P, T, log1p(x)) \
  X(LGAMMA, T, lgamma_r(x, &(int){0})) \
  X(ERF, T, erf(x)) \
  X(ERFC, T, erfc(x)) \
  X(FLOOR, T, floor(x)) \
  X(CEIL, T, ceil(x)) \
  X(ROUND, T, TYPED(nearest_even)(x)) \
  X(IS_NAN, uint8_t, isnan(x) != 0) \
  X(IS_INF, uint8_t, fabs(x) == (T)INFINITY) \
  X(IS_FINITE, uint8_t, fabs(x) < (T)INFINITY) \
  X(LEAKY_RELU, T, x > 0 ? x : x * params.coefficient) \
  X(ELU, T, (x < 0 ? 0 : x) + expm1(x < 0 ? x : 0)) \
  X(SELU, T, (T)SELU_SCALE * ((x < 0 ? 0 : x) + (T)SELU_ALPHA * expm1(x < 0 ? x : 0))) \
  X(SOFTPLUS, T, (x > 0 ? x : 0) + log1p(exp(-fabs(x)))) \
  X(SOFTSIGN, T, x / (1 + fabs(x)))
#elif GF_KIND == GF_SIGNED_KIND
#define FUNCTIONS(X) FOR_NUMBERS(X) FOR_REALS(X) FOR_INTEGERS(X) \
  X(ABS, T, x < 0 ? -x : x) \
  X(SIGN, T, (x > 0) - (x < 0))
#elif GF_KIND == GF_UNSIGNED_KIND
#define FUNCTIONS(X) FOR_NUMBERS(X) FOR_REALS(X) FOR_INTEGERS(X) \
  X(LOGICAL_NOT, T, !x)
#else
#define FUNCTIONS(X) FOR_NUMBERS(X) FOR_INEXACT(X) \
  X(SIGN, T, x == 0 ? 0 : x / fabs(x)) \
  X(EXPM1, T, exp(x) - 1) \
  X(LOG1P, T, log(1 + x)) \
  X(CONJ, T, conj(x))
#endif
// clang-format on

FUNCTIONS(DEFINE_FUNCTION)
static gf_row_function *const TYPED(functions)[GF_UNARY_COUNT] = {FUNCTIONS(LIST_FUNCTION)};
#undef FUNCTIONS
