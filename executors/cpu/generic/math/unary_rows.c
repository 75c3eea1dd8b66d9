#include "executors/cpu/generic/math/vector_libm.h"
#include "executors/cpu/generic/rows.h"

#define SELU_SCALE 1.0507009873554805
#define SELU_ALPHA 1.6732632423543772

#define DEFINE_FUNCTION(op, result, expression)                  \
  GF_WIDE_VECTORS static void TYPED(op)(const gf_row *row) {     \
    __attribute__((unused)) const gf_elementwise_params params = \
        row->params ? *row->params : (gf_elementwise_params){};  \
    const T *in = row->in[0];                                    \
    result *out = row->out;                                      \
    for (int64_t i = 0, count = row->count; i < count; i++) {    \
      const T x = in[i];                                         \
      out[i] = (result)(expression);                             \
    }                                                            \
  }
#define LIST_FUNCTION(op, result, expression) [GF_UNARY_##op] = TYPED(op),

#define GF_TEMPLATE "executors/cpu/generic/math/unary_template.h"
#define GF_TEMPLATE_KINDS GF_ALL_KINDS
#include "executors/cpu/generic/each_type.h"

gf_row_function *gf_unary_function(gf_unary_op op, gf_dtype dtype) {
  static gf_row_function *const *const tables[GF_DTYPE_COUNT] = {GF_FOR_NUMBERS(functions)};
  return gf_dtype_in(dtype, GF_NATIVE_NUMBERS) ? tables[dtype][op] : NULL;
}
