// Our own op for what tf.nn.safe_embedding_lookup_sparse spells in some twenty. Sessions make it
// (core/runtime/embedding_bags.h), and no exported graph has it.
#include "core/ops/op_table.h"
#include "core/ops/sparse/embedding.h"
#include "core/ops/sparse/sparse.h"

static gf_status infer_bag(gf_inference *inference) {
  const int64_t combiner = gf_attr_int(inference->node, "combiner");
  gf_shape table;
  GF_REQUIRE(combiner >= GF_BAG_SUM && combiner <= GF_BAG_SQRT_N, "it has no such combiner");
  int64_t rank = GF_UNKNOWN;
  GF_TRY(gf_infer_sparse_input(inference, 0, 1, &rank));
  GF_REQUIRE(rank != 0, "a scalar has no rows");
  GF_TRY(gf_infer_rank(inference, 3, 2, &table));
  inference->outputs[0].shape = GF_SHAPE(GF_UNKNOWN, table.dims[1]);
  return GF_OK;
}

static gf_op ops[] = {
    {"_EmbeddingBag", "indices:int64 ids:int64 dense_shape:int64 table:float", "output:float",
     "combiner=0", infer_bag, GF_OP_DATA_DEPENDENT},
};

GF_OP_FAMILY(embedding, ops);
