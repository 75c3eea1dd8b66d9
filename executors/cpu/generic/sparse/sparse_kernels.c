#include <inttypes.h>

#include "executors/cpu/generic/move.h"
#include "executors/cpu/generic/operands.h"
#include "executors/cpu/generic/rows.h"

static gf_status read_coordinates(const gf_kernel_call *call, const int64_t **coordinates) {
  const int64_t rank = call->inputs->shape.dims[1], *sizes;
  GF_TRY(gf_operand_indices(call, 0, coordinates));
  GF_TRY(gf_operand_indices(call, 2, &sizes));
  GF_POLLED_FOR(call->context, i, 0, gf_tensor_elements(call->inputs)) {
    int64_t index = (*coordinates)[i];
    GF_REQUIRE(index >= 0 && index < sizes[i % rank],
               "index %" PRId64 " is outside [0, %" PRId64 ")", index, sizes[i % rank]);
  }
  return GF_OK;
}

static void *element_of(const gf_tensor *tensor, int64_t index) {
  return (char *)tensor->data + index * gf_dtype_size(tensor->dtype);
}

static gf_status run_add(const gf_kernel_call *call) {
  const gf_tensor *output = call->outputs, *values = &call->inputs[1];
  const int64_t *coordinates;
  GF_TRY(read_coordinates(call, &coordinates));
  GF_TRY(gf_move_all(call->context, output, &call->inputs[3]));
  gf_row_function *add = gf_binary_function(GF_BINARY_ADD, output->dtype);
  GF_POLLED_FOR(call->context, i, 0, values->shape.dims[0]) {
    int64_t at = 0;
    for (int axis = 0; axis < output->shape.rank; axis++) {
      at = at * output->shape.dims[axis] + *coordinates++;
    }
    gf_accumulate(add, element_of(output, at), element_of(values, i), 1);
  }
  return GF_OK;
}

// An adjoint also conjugates.
static gf_status conjugate_if(const gf_kernel_call *call, bool adjoint, const gf_tensor **tensor) {
  const gf_tensor *from = *tensor;
  if (!adjoint || !gf_dtype_in(from->dtype, GF_COMPLEX_TYPES) || gf_tensor_elements(from) == 0) {
    return GF_OK;
  }
  gf_tensor *conjugate;
  GF_NEW(conjugate, call->scratch, 1);
  GF_TRY(gf_tensor_in_arena(call->scratch, from->dtype, &from->shape, conjugate));
  *tensor = conjugate;
  return gf_map(call->context, gf_unary_function(GF_UNARY_CONJ, from->dtype), NULL, from, 1,
                conjugate);
}

static gf_status run_matmul(const gf_kernel_call *call) {
  const gf_tensor *output = call->outputs, *values = &call->inputs[1], *b = &call->inputs[3];
  const bool adjoint_a = gf_attr_bool(call->node, "adjoint_a");
  const bool adjoint_b = gf_attr_bool(call->node, "adjoint_b");
  const int64_t columns = output->shape.dims[1], *coordinates;
  GF_TRY(read_coordinates(call, &coordinates));
  GF_TRY(conjugate_if(call, adjoint_a, &values));
  GF_TRY(conjugate_if(call, adjoint_b, &b));
  GF_TRY(gf_fill_tensor(call->context, output, NULL));
  gf_row_function *add = gf_binary_function(GF_BINARY_ADD, output->dtype);
  gf_row_function *times = gf_binary_function(GF_BINARY_MUL, output->dtype);
  gf_tensor scaled;
  GF_TRY(gf_tensor_in_arena(call->scratch, output->dtype, &GF_SHAPE(GF_MIN(columns, GF_POLL_SPAN)),
                            &scaled));
  GF_POLLED_FOR(call->context, i, 0, values->shape.dims[0]) {
    int64_t row = coordinates[2 * i + adjoint_a], k = coordinates[2 * i + !adjoint_a];
    const int64_t step = adjoint_b ? b->shape.dims[1] : 1;
    GF_FOR_EACH_SPAN(call->context, span, columns, 1) {
      const void *line = element_of(b, (adjoint_b ? k : k * columns) + span.first * step);
      times(&(gf_row){.count = span.count,
                      .out = scaled.data,
                      .in = {line, element_of(values, i)},
                      .out_step = 1,
                      .steps = {step, 0}});
      gf_accumulate(add, element_of(output, row * columns + span.first), scaled.data, span.count);
    }
  }
  return GF_OK;
}

static const gf_kernel kernels[] = {
    {"SparseTensorDenseAdd", run_add, GF_NATIVE_NUMBERS},
    {"SparseTensorDenseMatMul", run_matmul, GF_NATIVE_NUMBERS},
};

GF_KERNEL_FAMILY(sparse, kernels);
