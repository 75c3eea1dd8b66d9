#include <math.h>

#include "executors/cpu/generic/math/vector_libm.h"
#include "executors/cpu/generic/move.h"
#include "executors/cpu/generic/operands.h"
#include "executors/cpu/generic/rows.h"

static int mantissa_bits(gf_dtype dtype) {
  static const int bits[GF_DTYPE_COUNT] = {
      [GF_BFLOAT16] = 7,   [GF_HALF] = 10,   [GF_FLOAT] = 23,
      [GF_COMPLEX64] = 23, [GF_DOUBLE] = 52, [GF_COMPLEX128] = 52};
  return bits[dtype];
}

// Clears the bits that the output lacks, so that converting has nothing to round.
static gf_status cast_truncating(const gf_kernel_call *call) {
  bool is_complex = gf_dtype_in(call->inputs->dtype, GF_COMPLEX_TYPES);
  gf_tensor wide;
  GF_TRY(gf_tensor_in_arena(call->scratch, is_complex ? GF_COMPLEX128 : GF_DOUBLE,
                            &call->inputs->shape, &wide));
  GF_TRY(gf_convert_tensor(call->context, call->inputs, &wide));
  uint64_t kept = UINT64_MAX << (mantissa_bits(GF_DOUBLE) - mantissa_bits(call->outputs->dtype));
  double *values = wide.data;
  GF_POLLED_FOR(call->context, i, 0, (int64_t)(gf_tensor_bytes(&wide) / sizeof *values)) {
    union {
      double value;
      uint64_t bits;
    } number = {values[i]};
    number.bits &= isnan(number.value) ? UINT64_MAX : kept;
    values[i] = number.value;
  }
  return gf_convert_tensor(call->context, &wide, call->outputs);
}

static gf_status run_cast(const gf_kernel_call *call) {
  const gf_elementwise_params *params = call->params;
  gf_dtype from = call->inputs->dtype, to = call->outputs->dtype;
  if (from == to) {
    return gf_move_all(call->context, call->outputs, call->inputs);
  }
  if (params->truncate && mantissa_bits(to) > 0 && mantissa_bits(to) < mantissa_bits(from)) {
    return cast_truncating(call);
  }
  return gf_convert_tensor(call->context, call->inputs, call->outputs);
}

static gf_status run_bitcast(const gf_kernel_call *call) {
  return gf_move_all(call->context, call->outputs, call->inputs);
}

#define COMPLEX_FUNCTION(name, T)                                                   \
  GF_WIDE_VECTORS static void name(const gf_row *given) {                           \
    const gf_row row = *given;                                                      \
    const T *real = row.in[0], *imaginary = row.in[1];                              \
    T *restrict pairs = row.out;                                                    \
    const bool dense = row.out_step == 1 && row.steps[0] == 1 && row.steps[1] == 1; \
    for (int64_t i = 0; dense && i < row.count; i++) {                              \
      pairs[2 * i] = real[i];                                                       \
      pairs[2 * i + 1] = imaginary[i];                                              \
    }                                                                               \
    for (int64_t i = 0; !dense && i < row.count; i++) {                             \
      pairs[2 * i * row.out_step] = real[i * row.steps[0]];                         \
      pairs[2 * i * row.out_step + 1] = imaginary[i * row.steps[1]];                \
    }                                                                               \
  }
COMPLEX_FUNCTION(join_floats, float)
COMPLEX_FUNCTION(join_doubles, double)

static gf_status run_complex(const gf_kernel_call *call) {
  const bool single = call->inputs->dtype == GF_FLOAT;
  gf_tensor result;
  GF_TRY(gf_result_as(call, call->outputs, single ? GF_COMPLEX64 : GF_COMPLEX128, &result));
  GF_TRY(
      gf_map(call->context, single ? join_floats : join_doubles, NULL, call->inputs, 2, &result));
  return gf_result_store(call, call->outputs, &result);
}

// In doubles the squares cannot overflow. Like hypot, it lets an infinite part outweigh a NaN.
static inline float narrow_modulus(float real, float imaginary) {
  const float modulus = (float)sqrt((double)real * real + (double)imaginary * imaginary);
  return ((fabsf(real) == INFINITY) | (fabsf(imaginary) == INFINITY)) ? INFINITY : modulus;
}

#define PART_FUNCTION(name, T, expression)                                    \
  GF_WIDE_VECTORS static void name(const gf_row *row) {                       \
    const T *pairs = row->in[0];                                              \
    T *restrict out = row->out;                                               \
    for (int64_t i = 0, count = row->count; i < count; i++) {                 \
      __attribute__((unused)) const T x = pairs[2 * i], y = pairs[2 * i + 1]; \
      out[i] = expression;                                                    \
    }                                                                         \
  }
#define PART_FUNCTIONS(name, narrow, wide) \
  PART_FUNCTION(name##_float, float, narrow) PART_FUNCTION(name##_double, double, wide)
PART_FUNCTIONS(real_part, x, x)
PART_FUNCTIONS(imaginary_part, y, y)
PART_FUNCTIONS(angle, atan2f(y, x), atan2(y, x))
PART_FUNCTIONS(modulus, narrow_modulus(x, y), hypot(x, y))

static gf_status run_part(const gf_kernel_call *call) {
  static gf_row_function *const parts[][GF_DTYPE_COUNT] = {
      [GF_REAL_PART] = {GF_FOR_FLOATS(real_part)},
      [GF_IMAGINARY_PART] = {GF_FOR_FLOATS(imaginary_part)},
      [GF_ANGLE] = {GF_FOR_FLOATS(angle)},
      [GF_MODULUS] = {GF_FOR_FLOATS(modulus)}};
  const gf_dtype dtype = call->inputs->dtype == GF_COMPLEX64 ? GF_FLOAT : GF_DOUBLE;
  gf_tensor result;
  GF_TRY(gf_result_as(call, call->outputs, dtype, &result));
  GF_TRY(gf_map(call->context, parts[call->variant][dtype], NULL, call->inputs, 1, &result));
  return gf_result_store(call, call->outputs, &result);
}

static const gf_kernel kernels[] = {
    {"Cast", run_cast},
    {"Bitcast", run_bitcast},
    {"Complex", run_complex, GF_NATIVE_FLOATS},
    {"Real", run_part, GF_COMPLEX_TYPES},
    {"Imag", run_part, GF_COMPLEX_TYPES},
    {"Angle", run_part, GF_COMPLEX_TYPES},
    {"ComplexAbs", run_part, GF_COMPLEX_TYPES},
};

GF_KERNEL_FAMILY(cast, kernels);
