// Systems of linear equations, such as the one that gives a perspective transform.
#include "core/ops/array/array_infer.h"
#include "core/ops/math/elementwise.h"
#include "core/ops/op_table.h"

static gf_status infer_inverse(gf_inference *inference) {
  gf_shape *shape = &inference->outputs[0].shape;
  GF_TRY(gf_infer_rank_between(inference, 0, 2, GF_MAX_RANK));
  *shape = inference->inputs[0].shape;
  if (shape->rank != GF_UNKNOWN) {
    int64_t *sides = &shape->dims[shape->rank - 2];
    GF_TRY(gf_infer_same_dim(&sides[0], sides[1], "the matrix's rows and columns"));
    sides[1] = sides[0];
  }
  return GF_OK;
}

static gf_status infer_solution(gf_inference *inference) {
  gf_shape *shape = &inference->outputs[0].shape;
  GF_TRY(infer_inverse(inference));
  GF_TRY(gf_infer_rank_between(inference, 1, 2, GF_MAX_RANK));
  if (shape->rank != GF_UNKNOWN) {
    shape->dims[shape->rank - 1] = GF_UNKNOWN;
  }
  return gf_shape_unify(shape, &inference->inputs[1].shape,
                        "the needed and the given shape of rhs");
}

static gf_op rows[] = {
    {"MatrixSolve", "matrix:T rhs:T", "output:T", "adjoint=false", infer_solution,
     .types = GF_INEXACT_TYPES},
    {"MatrixInverse", "input:T", "output:T", "adjoint=false", infer_inverse,
     .types = GF_INEXACT_TYPES},
};

GF_OP_FAMILY(linear_system, rows);
