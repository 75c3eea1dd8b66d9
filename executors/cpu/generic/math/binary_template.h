// The binary functions on type T, as a list of X(op, loops, result type, expression of x and y).
// VECTOR adds loops that the compiler can vectorise; SCALAR is for those it could not.
// See each_type.h.

#if GF_KIND & GF_INTEGER_KINDS
// Dividing the least integer by -1 would trap, like dividing by zero.
static inline T TYPED(quotient)(T x, T y) {
  const T negates = -(T)(GF_KIND == GF_SIGNED_KIND && y == (T)-1), vanishes = -(T)(y == 0);
  if (sizeof(T) > 4) {
    return vanishes ? 0 : negates ? -x : x / y;
  }
  // Doubles divide narrower integers exactly, and as vectors.
  const T divisor = y - vanishes - 2 * negates, result = (T)((double)x / (double)divisor);
  return ((result ^ negates) - negates) & ~vanishes;
}

static inline T TYPED(power)(T base, T exponent) {
  T result = 1;
  for (; exponent > 0; exponent /= 2) {
    result *= exponent & 1 ? base : 1;
    base *= base;
  }
  return result;
}

static inline T TYPED(modulo)(T x, T y) {
  return x - TYPED(quotient)(x, y) * y;
}
#elif GF_KIND == GF_FLOAT_KIND
static inline T TYPED(modulo)(T x, T y) {
  return fmod(x, y);
}

// Takes both as values, so that only the rare NaN needs a branch.
static inline T TYPED(unless_nan)(T x, T otherwise) {
  return isnan(x) ? x : otherwise;
}

static inline T TYPED(log_add_exp)(T x, T y) {
  return x == y ? x + (T)M_LN2 : (x > y ? x : y) + log1p(exp(-fabs(x - y)));
}
#endif

#if GF_KIND & GF_REAL_KINDS
// Whether truncating division, which left this remainder, rounded upwards.
static inline bool TYPED(rounded_up)(T rest, T y) {
  return (rest != 0) & ((rest > 0) != (y > 0));
}

static inline T TYPED(floor_modulo)(T x, T y) {
  T rest = TYPED(modulo)(x, y);
#if GF_KIND == GF_FLOAT_KIND
  return TYPED(rounded_up)(rest, y) ? rest + y : rest;
#else
  return rest + (y & -(T)TYPED(rounded_up)(rest, y));  // A branch would be guessed wrong.
#endif
}
#endif

// clang-format off
#define FOR_SUMS(X, loops) \
  X(ADD, loops, T, x + y) \
  X(SUB, loops, T, x - y) \
  X(MUL, loops, T, x * y)

#define FOR_NUMBERS(X, loops) \
  X(EQUAL, loops, uint8_t, x == y) \
  X(NOT_EQUAL, loops, uint8_t, x != y)

#define FOR_REALS(X) FOR_NUMBERS(X, VECTOR) \
  X(SQUARED_DIFFERENCE, VECTOR, T, (x - y) * (x - y)) \
  X(FLOOR_MOD, VECTOR, T, TYPED(floor_modulo)(x, y)) \
  X(TRUNCATE_MOD, SCALAR, T, TYPED(modulo)(x, y)) \
  X(LESS, VECTOR, uint8_t, x < y) \
  X(LESS_EQUAL, VECTOR, uint8_t, x <= y) \
  X(GREATER, VECTOR, uint8_t, x > y) \
  X(GREATER_EQUAL, VECTOR, uint8_t, x >= y)

#define FOR_INEXACT(X, loops) \
  X(DIV, loops, T, x / y) \
  X(DIV_NO_NAN, loops, T, y == 0 ? 0 : x / y) \
  X(MUL_NO_NAN, loops, T, y == 0 ? 0 : x * y) \
  X(XDIVY, loops, T, x == 0 ? 0 : x / y)

#if GF_KIND == GF_FLOAT_KIND
#define COMBININGS(X) FOR_SUMS(X, VECTOR) \
  X(MAXIMUM, VECTOR, T, TYPED(unless_nan)(x, x > y ? x : y)) \
  X(MINIMUM, VECTOR, T, TYPED(unless_nan)(x, x < y ? x : y))
#define FUNCTIONS(X) COMBININGS(X) FOR_REALS(X) FOR_INEXACT(X, VECTOR) \
  X(FLOOR_DIV, VECTOR, T, floor(x / y)) \
  X(TRUNCATE_DIV, SCALAR, T, trunc(x / y)) \
  X(POW, SCALAR, T, y == 2 ? x * x : pow(x, y)) \
  X(ATAN2, VECTOR, T, atan2(x, y)) \
  X(XLOGY, VECTOR, T, x * log(x == 0 ? 1 : y)) \
  X(XLOG1PY, VECTOR, T, x * log1p(x == 0 ? 0 : y)) \
  X(NEXT_AFTER, SCALAR, T, nextafter(x, y)) \
  X(LOG_ADD_EXP, SCALAR, T, TYPED(log_add_exp)(x, y)) \
  X(APPROXIMATE_EQUAL, SCALAR, uint8_t, fabs(x - y) <= params.coefficient)
#elif GF_KIND & GF_INTEGER_KINDS
#define COMBININGS(X) FOR_SUMS(X, VECTOR) \
  X(MAXIMUM, VECTOR, T, x > y ? x : y) \
  X(MINIMUM, VECTOR, T, x < y ? x : y)
#define FUNCTIONS(X) COMBININGS(X) FOR_REALS(X) \
  X(DIV, VECTOR, T, TYPED(quotient)(x, y)) \
  X(TRUNCATE_DIV, SCALAR, T, TYPED(quotient)(x, y)) \
  X(FLOOR_DIV, VECTOR, T, TYPED(quotient)(x, y) - TYPED(rounded_up)(TYPED(modulo)(x, y), y)) \
  X(POW, SCALAR, T, TYPED(power)(x, y)) \
  X(AND, VECTOR, T, x & y) \
  X(OR, VECTOR, T, x | y) \
  X(XOR, VECTOR, T, x ^ y) \
  X(LEFT_SHIFT, VECTOR, T, (uint64_t)x << SHIFT_DISTANCE) \
  X(RIGHT_SHIFT, VECTOR, T, x >> SHIFT_DISTANCE)
#else
#define COMBININGS(X) FOR_SUMS(X, VECTOR)
#define FUNCTIONS(X) COMBININGS(X) FOR_NUMBERS(X, SCALAR) FOR_INEXACT(X, SCALAR) \
  X(SQUARED_DIFFERENCE, SCALAR, T, conj(x - y) * (x - y)) \
  X(POW, SCALAR, T, y == 0 ? 1 : pow(x, y)) \
  X(XLOGY, SCALAR, T, x == 0 ? 0 : x * log(y)) \
  X(XLOG1PY, SCALAR, T, x == 0 ? 0 : x * log(1 + y))
#endif
// clang-format on

FUNCTIONS(DEFINE_FUNCTION)
COMBININGS(DEFINE_COMBINING)
static gf_row_function *const TYPED(functions)[GF_BINARY_COUNT] = {FUNCTIONS(LIST_FUNCTION)};
static gf_combining *const TYPED(combinings)[GF_BINARY_COUNT] = {COMBININGS(LIST_COMBINING)};
#undef COMBININGS
#undef FUNCTIONS
