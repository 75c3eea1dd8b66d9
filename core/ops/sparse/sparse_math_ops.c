// Arithmetic on the entries of sparse tensors.
#include "core/ops/op_table.h"
#include "core/ops/sparse/sparse.h"

static gf_status infer_same_entries(gf_inference *inference) {
  GF_TRY(gf_infer_sparse_input(inference, 0, 1, &(int64_t){GF_UNKNOWN}));
  return gf_infer_rank(inference, 1, 1, &inference->outputs[0].shape);
}

static gf_status infer_softmax(gf_inference *inference) {
  const int64_t rank = gf_shape_dim(&inference->inputs[2].shape, 0);
  GF_REQUIRE(rank == GF_UNKNOWN || rank >= 2, "the sparse tensor must have two axes or more");
  return infer_same_entries(inference);
}

static gf_status infer_union(gf_inference *inference) {
  enum { THRESHOLD = 6 };
  int64_t rank = GF_UNKNOWN;
  GF_TRY(gf_infer_sparse_input(inference, 0, 1, &rank));
  GF_TRY(gf_infer_sparse_input(inference, 3, 1, &rank));
  if (inference->input_count > THRESHOLD) {
    GF_TRY(gf_infer_type_attr(inference, "Treal", GF_REAL_TYPES));
    GF_TRY(gf_infer_rank(inference, THRESHOLD, 0, NULL));
  }
  return gf_infer_sparse_output(inference, GF_UNKNOWN, rank);
}

static gf_status infer_reduction(gf_inference *inference) {
  int64_t rank = GF_UNKNOWN;
  GF_TRY(gf_infer_sparse_input(inference, 0, 1, &rank));
  GF_TRY(gf_infer_rank_between(inference, 3, 0, 1));
  rank = gf_attr_bool(inference->node, "keep_dims") ? rank : GF_UNKNOWN;
  return inference->output_count > 1 ? gf_infer_sparse_output(inference, GF_UNKNOWN, rank)
                                     : gf_shape_of_rank(rank, &inference->outputs[0].shape);
}

#define ANY GF_NUMBER_TYPES
#define REAL GF_REAL_TYPES
#define SPARSE(name) name "_indices:int64 " name "_values:T " name "_shape:int64 "
#define WITH_DENSE(name, op) \
  { name, SPARSE("sp") "dense:T", "output:T", "", infer_same_entries, .types = ANY, .variant = op }
#define EXTREME(name, op)                                                                   \
  {                                                                                         \
    name, SPARSE("a") SPARSE("b"), "output_indices:int64 output_values:T", "", infer_union, \
        GF_OP_DATA_DEPENDENT, 0, REAL, op                                                   \
  }
#define REDUCTION(name, outputs, types, op)                                                    \
  {                                                                                            \
    name, SPARSE("input") "reduction_axes:int32", outputs, "keep_dims=false", infer_reduction, \
        GF_OP_DATA_DEPENDENT, 0, types, op                                                     \
  }

static gf_op ops[] = {
    WITH_DENSE("SparseDenseCwiseAdd", GF_BINARY_ADD),
    WITH_DENSE("SparseDenseCwiseMul", GF_BINARY_MUL),
    WITH_DENSE("SparseDenseCwiseDiv", GF_BINARY_DIV),
    {"SparseAdd", SPARSE("a") SPARSE("b") "thresh:Treal", SPARSE("sum"), "", infer_union,
     GF_OP_DATA_DEPENDENT, .types = ANY, .variant = GF_BINARY_ADD},
    EXTREME("SparseSparseMaximum", GF_BINARY_MAXIMUM),
    EXTREME("SparseSparseMinimum", GF_BINARY_MINIMUM),
    REDUCTION("SparseReduceSum", "output:T", ANY, GF_BINARY_ADD),
    REDUCTION("SparseReduceMax", "output:T", REAL, GF_BINARY_MAXIMUM),
    REDUCTION("SparseReduceSumSparse", SPARSE("output"), ANY, GF_BINARY_ADD),
    REDUCTION("SparseReduceMaxSparse", SPARSE("output"), REAL, GF_BINARY_MAXIMUM),
    {"SparseSoftmax", SPARSE("sp"), "output:T", "", infer_softmax, .types = GF_FLOAT_TYPES},
};

GF_OP_FAMILY(sparse_math, ops);
