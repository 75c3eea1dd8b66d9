#include "executors/cpu/generic/math/multiply.h"
#include "executors/cpu/generic/operands.h"

static gf_status prepare_operand(const gf_kernel_call *call, const gf_tensor *input, gf_dtype dtype,
                                 bool conjugate, gf_tensor *operand) {
  GF_TRY(gf_operand_as(call, input, dtype, operand));
  if (!conjugate || !gf_dtype_in(dtype, GF_COMPLEX_TYPES)) {
    return GF_OK;
  }
  gf_tensor plain = *operand;
  GF_TRY(gf_tensor_in_arena(call->scratch, dtype, &plain.shape, operand));
  return gf_map(call->context, gf_unary_function(GF_UNARY_CONJ, dtype), NULL, &plain, 1, operand);
}

static gf_status multiply_into(const gf_kernel_call *call, const gf_tensor *product) {
  const gf_matmul_params *params = call->params;
  gf_tensor a, b;
  GF_TRY(prepare_operand(call, &call->inputs[0], product->dtype,
                         params->conjugate && params->transpose_a, &a));
  GF_TRY(prepare_operand(call, &call->inputs[1], product->dtype,
                         params->conjugate && params->transpose_b, &b));
  return gf_multiply(call->context, params, &a, &b, product);
}

static gf_status run_matmul(const gf_kernel_call *call) {
  return multiply_into(call, call->outputs);
}

// These ops have a type for each operand, and no attribute T for `native` to act on.
static gf_status run_mixed_matmul(const gf_kernel_call *call) {
  gf_dtype stored = call->outputs->dtype;
  if (gf_dtype_in(stored, GF_NATIVE_NUMBERS)) {
    return run_matmul(call);
  }
  gf_tensor product;
  GF_TRY(gf_tensor_in_arena(call->scratch,
                            gf_dtype_in(stored, GF_INEXACT_TYPES) ? GF_FLOAT : GF_INT32,
                            &call->outputs->shape, &product));
  GF_TRY(multiply_into(call, &product));
  return gf_convert_tensor(call->context, &product, call->outputs);
}

static gf_status run_cross(const gf_kernel_call *call) {
  const gf_dtype dtype = call->outputs->dtype;
  const size_t size = gf_dtype_size(dtype);
  const int64_t count = gf_tensor_elements(call->outputs) / 3;
  gf_row_function *times = gf_binary_function(GF_BINARY_MUL, dtype);
  gf_row_function *minus = gf_binary_function(GF_BINARY_SUB, dtype);
  void *second = gf_arena_alloc(call->scratch, (size_t)GF_MIN(count, GF_POLL_SPAN) * size);
  GF_TRY_ALLOC(second);
  GF_FOR_EACH_SPAN(call->context, span, count, 9) {
    const size_t passed = 3 * span.first * size;
    const char *a = (const char *)call->inputs[0].data + passed,
               *b = (const char *)call->inputs[1].data + passed;
    for (size_t i = 0; i < 3; i++) {
      char *out = (char *)call->outputs->data + passed + i * size;
      size_t next = (i + 1) % 3 * size, previous = (i + 2) % 3 * size;
      times(&(gf_row){.count = span.count,
                      .out = out,
                      .in = {a + next, b + previous},
                      .out_step = 3,
                      .steps = {3, 3}});
      times(&(gf_row){.count = span.count,
                      .out = second,
                      .in = {a + previous, b + next},
                      .out_step = 1,
                      .steps = {3, 3}});
      minus(&(gf_row){
          .count = span.count, .out = out, .in = {out, second}, .out_step = 3, .steps = {3, 1}});
    }
  }
  return GF_OK;
}

static const gf_kernel kernels[] = {
    {"MatMul", run_matmul, GF_NATIVE_NUMBERS},
    {"BatchMatMul", run_matmul, GF_NATIVE_NUMBERS},
    {"BatchMatMulV2", run_matmul, GF_NATIVE_NUMBERS},
    {"BatchMatMulV3", run_mixed_matmul},
    {"SparseMatMul", run_mixed_matmul},
    {"Cross", run_cross, GF_NATIVE_REALS},
};

GF_KERNEL_FAMILY(product, kernels);
