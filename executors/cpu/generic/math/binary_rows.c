#include "executors/cpu/generic/math/vector_libm.h"
#include "executors/cpu/generic/rows.h"

// TensorFlow clamps the distance to the width of the type.
#define SHIFT_DISTANCE (y <= 0 ? 0 : GF_MIN(y, (T)(params.bits - 1)))

#define LOOP(out_index, x_value, y_value, expression) \
  for (int64_t i = 0; i < count; i++) {               \
    const T x = (x_value), y = (y_value);             \
    out[out_index] = (expression);                    \
  }

#define SCALAR(expression) LOOP(i *out_step, xs[i * x_step], ys[i * y_step], expression)

#define VECTOR(expression)                                  \
  if (out_step == 1 && x_step == 1 && y_step == 1) {        \
    LOOP(i, xs[i], ys[i], expression)                       \
  } else if (out_step == 1 && x_step == 1 && y_step == 0) { \
    const T fixed = *ys;                                    \
    LOOP(i, xs[i], fixed, expression)                       \
  } else if (out_step == 1 && x_step == 0 && y_step == 1) { \
    const T fixed = *xs;                                    \
    LOOP(i, fixed, ys[i], expression)                       \
  } else {                                                  \
    SCALAR(expression)                                      \
  }

#define DEFINE_FUNCTION(op, loops, result, expression)            \
  GF_WIDE_VECTORS static void TYPED(op)(const gf_row *row) {      \
    const T *xs = row->in[0], *ys = row->in[1];                   \
    __attribute__((unused)) const gf_elementwise_params params =  \
        row->params ? *row->params : (gf_elementwise_params){};   \
    result *out = row->out;                                       \
    const int64_t count = row->count, out_step = row->out_step;   \
    const int64_t x_step = row->steps[0], y_step = row->steps[1]; \
    loops(expression)                                             \
  }
#define LIST_FUNCTION(op, loops, result, expression) [GF_BINARY_##op] = TYPED(op),

#define COMBINE_ROWS(width, expression)                                                          \
  for (int64_t i = 0; i < job.count; i++) {                                                      \
    if ((job.positions[i] & (job.mask | INT64_MIN)) == job.residue) {                            \
      T *restrict total = (T *)job.out + job.positions[i] * (width);                             \
      const T *restrict next = (const T *)job.in + (job.sources ? job.sources[i] : i) * (width); \
      GF_INDEPENDENT for (int64_t c = 0; c < (width); c++) {                                     \
        const T x = total[c], y = next[c];                                                       \
        total[c] = (expression);                                                                 \
      }                                                                                          \
    }                                                                                            \
  }

#define DEFINE_COMBINING(op, loops, result, expression)                            \
  GF_WIDE_VECTORS static void TYPED(op##_combining)(const gf_combination *given) { \
    const gf_combination job = *given;                                             \
    if (job.width == 1) {                                                          \
      COMBINE_ROWS(1, expression)                                                  \
    } else {                                                                       \
      COMBINE_ROWS(job.width, expression)                                          \
    }                                                                              \
  }
#define LIST_COMBINING(op, loops, result, expression) [GF_BINARY_##op] = TYPED(op##_combining),

#define GF_TEMPLATE "executors/cpu/generic/math/binary_template.h"
#define GF_TEMPLATE_KINDS GF_ALL_KINDS
#include "executors/cpu/generic/each_type.h"

gf_row_function *gf_binary_function(gf_binary_op op, gf_dtype dtype) {
  static gf_row_function *const *const tables[GF_DTYPE_COUNT] = {GF_FOR_NUMBERS(functions)};
  return gf_dtype_in(dtype, GF_NATIVE_NUMBERS) ? tables[dtype][op] : NULL;
}

gf_combining *gf_combining_function(gf_binary_op op, gf_dtype dtype) {
  static gf_combining *const *const tables[GF_DTYPE_COUNT] = {GF_FOR_NUMBERS(combinings)};
  return gf_dtype_in(dtype, GF_NATIVE_NUMBERS) ? tables[dtype][op] : NULL;
}
