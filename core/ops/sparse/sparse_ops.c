// Arithmetic between a sparse tensor (indices, values, shape) and a dense one.
#include "core/ops/math/elementwise.h"
#include "core/ops/op_table.h"

static gf_status infer_sparse_operand(const gf_inference *inference, gf_shape *shape) {
  gf_shape indices;
  GF_TRY(gf_infer_type_attr(inference, "Tindices", GF_INDEX_TYPES));
  GF_TRY(gf_infer_rank(inference, 0, 2, &indices));
  GF_TRY(gf_infer_same_shape(inference, 1, &GF_SHAPE(indices.dims[0])));
  GF_TRY(gf_infer_same_shape(inference, 2, &GF_SHAPE(indices.dims[1])));
  return gf_infer_shape_input(inference, 2, shape);
}

static gf_status infer_add(gf_inference *inference) {
  GF_TRY(infer_sparse_operand(inference, &inference->outputs[0].shape));
  return gf_infer_same_shape(inference, 3, &inference->outputs[0].shape);
}

static gf_status infer_matmul(gf_inference *inference) {
  const bool adjoint_a = gf_attr_bool(inference->node, "adjoint_a");
  const bool adjoint_b = gf_attr_bool(inference->node, "adjoint_b");
  gf_shape a, b;
  GF_TRY(gf_infer_same_shape(inference, 2, &GF_SHAPE(2)));
  GF_TRY(infer_sparse_operand(inference, &a));
  GF_TRY(gf_infer_rank(inference, 3, 2, &b));
  GF_TRY(gf_infer_same_dim(&b.dims[adjoint_b], gf_shape_dim(&a, !adjoint_a), "the inner sizes"));
  inference->outputs[0].shape = GF_SHAPE(gf_shape_dim(&a, adjoint_a), b.dims[!adjoint_b]);
  gf_infer_macs(inference, &inference->inputs[1].shape, GF_MAX(b.dims[!adjoint_b], 1));
  return GF_OK;
}

static gf_op ops[] = {
    {"SparseTensorDenseAdd", "a_indices:Tindices a_values:T a_shape:Tindices b:T", "output:T", "",
     infer_add, .value_inputs = 1 << 2, .types = GF_NUMBER_TYPES},
    {"SparseTensorDenseMatMul", "a_indices:Tindices a_values:T a_shape:int64 b:T", "product:T",
     "Tindices=int64 adjoint_a=false adjoint_b=false", infer_matmul, .value_inputs = 1 << 2,
     .types = GF_REAL_TYPES | GF_COMPLEX_TYPES},
};

GF_OP_FAMILY(sparse, ops);
