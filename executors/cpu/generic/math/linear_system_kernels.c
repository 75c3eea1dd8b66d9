#include "executors/cpu/generic/move.h"
#include "executors/cpu/generic/operands.h"
#include "executors/cpu/generic/rows.h"
#include "executors/cpu/threads/team.h"

#define GF_TEMPLATE "executors/cpu/generic/math/elimination_template.h"
#define GF_TEMPLATE_KINDS GF_INEXACT_KINDS
#include "executors/cpu/generic/each_type.h"

typedef struct GF_NAMED_FIELDS systems {
  const gf_kernel_call *call;
  gf_tensor matrices;
  int64_t size, columns;
} systems;

static gf_status solve_range(void *argument, int64_t begin, int64_t end,
                             __attribute__((unused)) int thread) {
  static gf_status (*const eliminate[GF_DTYPE_COUNT])(const gf_context *, void *, int64_t, void *,
                                                      int64_t) = {
      GF_FOR_FLOATS(eliminate), [GF_COMPLEX64] = eliminate_complex64,
      [GF_COMPLEX128] = eliminate_complex128};
  const systems *job = argument;
  const gf_dtype dtype = job->matrices.dtype;
  for (int64_t i = begin; i < end; i++) {
    const size_t passed = i * job->size * gf_dtype_size(dtype);
    GF_TRY(eliminate[dtype](job->call->context, (char *)job->matrices.data + passed * job->size,
                            job->size, (char *)job->call->outputs->data + passed * job->columns,
                            job->columns));
  }
  return GF_OK;
}

// The output holds the right-hand sides.
static gf_status solve_in_place(const gf_kernel_call *call) {
  const gf_tensor *given = call->inputs;
  systems job = {.call = call,
                 .size = gf_shape_dim(&given->shape, -1),
                 .columns = gf_shape_dim(&call->outputs->shape, -1)};
  const int64_t count = gf_tensor_elements(given) / (job.size * job.size);
  const gf_tensor stack = {
      .dtype = given->dtype, .shape = GF_SHAPE(count, job.size, job.size), .data = given->data};
  const bool adjoint = gf_attr_bool(call->node, "adjoint");
  GF_TRY(gf_tensor_in_arena(call->scratch, stack.dtype, &stack.shape, &job.matrices));
  GF_TRY(gf_transpose(call->context, &job.matrices, &stack, (int[]){0, 1 + adjoint, 2 - adjoint}));
  if (adjoint && gf_dtype_in(stack.dtype, GF_COMPLEX_TYPES)) {
    GF_TRY(gf_map(call->context, gf_unary_function(GF_UNARY_CONJ, stack.dtype), NULL, &job.matrices,
                  1, &job.matrices));
  }
  return gf_parallel_try(
      call->context, count,
      gf_grain_for(gf_saturating_mul(job.size * job.size, job.size + job.columns)), solve_range,
      &job);
}

static gf_status run_solve(const gf_kernel_call *call) {
  GF_TRY(gf_move_all(call->context, call->outputs, &call->inputs[1]));
  return solve_in_place(call);
}

static gf_status run_inverse(const gf_kernel_call *call) {
  const gf_tensor *output = call->outputs;
  const int64_t size = gf_shape_dim(&output->shape, -1);
  gf_element one = gf_identity(GF_BINARY_MUL, output->dtype, output->dtype, true);
  gf_move diagonals = gf_move_between(output, &(gf_tensor){.data = &one});
  gf_move_along(&diagonals, gf_tensor_elements(output) / (size * size), size * size, 0);
  gf_move_along(&diagonals, size, size + 1, 0);
  GF_TRY(gf_fill_tensor(call->context, output, NULL));
  GF_TRY(gf_move_run(call->context, &diagonals));
  return solve_in_place(call);
}

#define NATIVE (GF_NATIVE_FLOATS | GF_COMPLEX_TYPES)

static const gf_kernel rows[] = {{"MatrixSolve", run_solve, NATIVE},
                                 {"MatrixInverse", run_inverse, NATIVE}};

GF_KERNEL_FAMILY(linear_system, rows);
