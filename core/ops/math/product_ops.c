// Matrix products, Einsum and the cross product.
#include "core/ops/math/elementwise.h"
#include "core/ops/math/product.h"
#include "core/ops/op_table.h"

// Fills in the sizes, and appends the matrix axes to the output's batch axes.
static gf_status infer_matrices(gf_inference *inference, gf_matmul_params *params) {
  const gf_shape *a = &inference->inputs[0].shape, *b = &inference->inputs[1].shape;
  gf_shape *output = &inference->outputs[0].shape;
  params->rows = gf_shape_dim(a, params->transpose_a ? -1 : -2);
  params->depth = gf_shape_dim(a, params->transpose_a ? -2 : -1);
  params->columns = gf_shape_dim(b, params->transpose_b ? -2 : -1);
  GF_REQUIRE(gf_dim_merge(&params->depth, gf_shape_dim(b, params->transpose_b ? -1 : -2)),
             "cannot multiply %s%s by %s%s: the inner sizes differ", GF_SHAPE_TEXT(a),
             params->transpose_a ? " transposed" : "", GF_SHAPE_TEXT(b),
             params->transpose_b ? " transposed" : "");
  if (output->rank != GF_UNKNOWN) {
    GF_TRY(gf_shape_append(output, params->rows));
    GF_TRY(gf_shape_append(output, params->columns));
    gf_infer_macs(inference, output, params->depth == GF_UNKNOWN ? 1 : params->depth);
  }
  return GF_OK;
}

static gf_status infer_matmul(gf_inference *inference) {
  GF_PARAMS(gf_matmul_params, params, inference);
  params->transpose_a = gf_attr_bool(inference->node, "transpose_a");
  params->transpose_b = gf_attr_bool(inference->node, "transpose_b");
  GF_TRY(gf_infer_rank(inference, 0, 2, NULL));
  GF_TRY(gf_infer_rank(inference, 1, 2, NULL));
  inference->outputs[0].shape = GF_SCALAR_SHAPE;
  return infer_matrices(inference, params);
}

// The first BatchMatMul wants equal batch sizes, for which broadcasting gives the same.
static gf_status infer_batch_matmul(gf_inference *inference) {
  GF_PARAMS(gf_matmul_params, params, inference);
  params->transpose_a = gf_attr_bool(inference->node, "adj_x");
  params->transpose_b = gf_attr_bool(inference->node, "adj_y");
  params->conjugate = true;
  gf_shape batches[2];
  for (int i = 0; i < 2; i++) {
    GF_TRY(gf_infer_rank_between(inference, i, 2, GF_MAX_RANK));
    batches[i] = inference->inputs[i].shape;
    batches[i].rank -= batches[i].rank == GF_UNKNOWN ? 0 : 2;
  }
  GF_TRY(gf_shape_broadcast(&batches[0], &batches[1], &inference->outputs[0].shape));
  return infer_matrices(inference, params);
}

static gf_status infer_mixed_batch_matmul(gf_inference *inference) {
  GF_TRY(gf_infer_type_attr(inference, "Ta", GF_NUMBER_TYPES));
  GF_TRY(gf_infer_type_attr(inference, "Tb", GF_NUMBER_TYPES));
  GF_TRY(gf_infer_type_attr(inference, "Tout", GF_NUMBER_TYPES));
  return infer_batch_matmul(inference);
}

static gf_status infer_mixed_matmul(gf_inference *inference) {
  GF_TRY(gf_infer_type_attr(inference, "Ta", GF_FLOAT_TYPES));
  GF_TRY(gf_infer_type_attr(inference, "Tb", GF_FLOAT_TYPES));
  return infer_matmul(inference);
}

static gf_status infer_cross(gf_inference *inference) {
  gf_shape *shape = &inference->outputs[0].shape;
  *shape = inference->inputs[0].shape;
  GF_TRY(gf_infer_same_shape(inference, 1, shape));
  GF_REQUIRE(shape->rank == GF_UNKNOWN ||
                 (shape->rank > 0 && gf_dim_merge(&shape->dims[shape->rank - 1], 3)),
             "the inputs have shape %s, but their last size must be 3", GF_SHAPE_TEXT(shape));
  return GF_OK;
}

#define ADJOINTS "adj_x=false adj_y=false"
#define DIMENSIONS "dimension_numbers:string precision_config=''"
#define TRANSPOSES "transpose_a=false transpose_b=false"

static gf_op ops[] = {
    {"MatMul", "a:T b:T", "product:T", TRANSPOSES, infer_matmul, .types = GF_NUMBER_TYPES},
    {"SparseMatMul", "a:Ta b:Tb", "product:float",
     TRANSPOSES " a_is_sparse=false b_is_sparse=false Ta=float Tb=float", infer_mixed_matmul},
    {"BatchMatMul", "x:T y:T", "output:T", ADJOINTS, infer_batch_matmul, .types = GF_NUMBER_TYPES},
    {"BatchMatMulV2", "x:T y:T", "output:T", ADJOINTS, infer_batch_matmul,
     .types = GF_NUMBER_TYPES},
    {"BatchMatMulV3", "x:Ta y:Tb", "output:Tout", ADJOINTS, infer_mixed_batch_matmul},
    {"Einsum", "inputs:N*T", "output:T", "equation:string", gf_infer_einsum,
     .types = GF_NUMBER_TYPES},
    {"XlaDot", "lhs:T rhs:T", "output:T", DIMENSIONS, gf_infer_general_dot},
    {"XlaDotV2", "lhs:LhsT rhs:RhsT", "output:preferred_element_type", DIMENSIONS,
     gf_infer_general_dot},
    {"Cross", "a:T b:T", "product:T", "", infer_cross, .types = GF_REAL_TYPES},
};

GF_OP_FAMILY(product, ops);
