// Ops that count the values in each row of a dense, sparse or ragged tensor.
#include <inttypes.h>

#include "core/ops/op_table.h"
#include "core/ops/sparse/sparse.h"

#define WEIGHT_TYPES (GF_INDEX_TYPES | GF_TYPE(FLOAT) | GF_TYPE(DOUBLE))

// Gives the rank of the counts. The last input has a weight for each value, or none.
static gf_status infer_counted(const gf_inference *inference, int64_t *rank) {
  const int values = inference->variant != GF_DENSE_LAYOUT, weights = inference->input_count - 1;
  gf_shape shape = inference->inputs[values].shape;
  *rank = GF_UNKNOWN;
  if (inference->variant == GF_DENSE_LAYOUT) {
    GF_TRY(gf_infer_rank_between(inference, 0, 1, 2));
    *rank = shape.rank;
  } else if (inference->variant == GF_SPARSE_LAYOUT) {
    GF_TRY(gf_infer_sparse_input(inference, 0, 1, rank));
    GF_REQUIRE(*rank != 0, "a scalar has no rows");
    *rank = GF_MIN(*rank, 2);
  } else {
    GF_TRY(gf_infer_splits(inference, 0, 1));
    *rank = 2;
  }
  return gf_shape_elements(&inference->inputs[weights].shape) > 0
             ? gf_infer_same_shape(inference, weights, &shape)
             : GF_OK;
}

static gf_status infer_bincount(gf_inference *inference) {
  const int size_input = inference->input_count - 2;
  int64_t rank, size;
  bool known;
  GF_TRY(gf_infer_type_attr(inference, "Tidx", GF_INDEX_TYPES));
  GF_TRY(infer_counted(inference, &rank));
  GF_TRY(gf_infer_rank(inference, size_input, 0, NULL));
  GF_TRY(gf_infer_int(inference, size_input, &size, &known));
  GF_REQUIRE(!known || size >= 0, "size is %" PRId64 ", but must not be negative", size);
  gf_shape *shape = &inference->outputs[0].shape;
  GF_TRY(gf_shape_of_rank(rank, shape));
  if (known && rank > 0) {
    shape->dims[rank - 1] = size;
  }
  return GF_OK;
}

static gf_status infer_sparse_counts(gf_inference *inference) {
  int64_t rank;
  GF_TRY(gf_infer_type_attr(inference, "output_type", WEIGHT_TYPES));
  GF_TRY(infer_counted(inference, &rank));
  return gf_infer_sparse_output(inference, GF_UNKNOWN, rank);
}

#define BINCOUNT(name, inputs, layout, size_input)                                          \
  {                                                                                         \
    name, inputs " size:Tidx weights:T", "output:T", "binary_output=false", infer_bincount, \
        GF_OP_DATA_DEPENDENT, 1 << (size_input), WEIGHT_TYPES, layout                       \
  }
#define COUNT(name, inputs, layout)                                                                \
  {                                                                                                \
    name, inputs " weights:output_type",                                                           \
        "output_indices:int64 output_values:output_type output_dense_shape:int64",                 \
        "minlength=-1 maxlength=-1 binary_output:bool", infer_sparse_counts, GF_OP_DATA_DEPENDENT, \
        0, GF_INDEX_TYPES, layout                                                                  \
  }

static gf_op ops[] = {
    BINCOUNT("SparseBincount", "indices:int64 values:Tidx dense_shape:int64", GF_SPARSE_LAYOUT, 3),
    BINCOUNT("RaggedBincount", "splits:int64 values:Tidx", GF_RAGGED_LAYOUT, 2),
    COUNT("DenseCountSparseOutput", "values:T", GF_DENSE_LAYOUT),
    COUNT("SparseCountSparseOutput", "indices:int64 values:T dense_shape:int64", GF_SPARSE_LAYOUT),
    COUNT("RaggedCountSparseOutput", "splits:int64 values:T", GF_RAGGED_LAYOUT),
};

GF_OP_FAMILY(sparse_count, ops);
