// Ops that keep dense and sparse tensors in strings or variants.
#include "core/ops/op_table.h"
#include "core/ops/sparse/sparse.h"

#define HOLDERS (GF_TYPE(STRING) | GF_TYPE(VARIANT))
#define HELD (GF_PLAIN_TYPES | GF_TYPE(STRING))

enum { PARTS = 3 };

static gf_status infer_serialize(gf_inference *inference) {
  GF_TRY(gf_infer_type_attr(inference, "out_type", HOLDERS));
  inference->outputs[0].shape = GF_SHAPE(PARTS);
  return gf_infer_sparse_input(inference, 0, 1, &(int64_t){GF_UNKNOWN});
}

static gf_status infer_serialize_rows(gf_inference *inference) {
  const int64_t rank = gf_shape_dim(&inference->inputs[2].shape, 0);
  GF_REQUIRE(rank == GF_UNKNOWN || rank >= 2, "the sparse tensor must have two axes or more");
  GF_TRY(infer_serialize(inference));
  inference->outputs[0].shape = GF_SHAPE(GF_UNKNOWN, PARTS);
  return GF_OK;
}

static gf_status infer_deserialize(gf_inference *inference) {
  const gf_dtype dtype = inference->inputs[0].dtype;
  GF_REQUIRE(!dtype || gf_dtype_in(dtype, HOLDERS), "it does not take type %s",
             gf_dtype_name(dtype));
  GF_TRY(gf_infer_rank_between(inference, 0, 1, GF_MAX_RANK));
  GF_TRY(gf_infer_same_dim(&(int64_t){PARTS}, gf_shape_dim(&inference->inputs[0].shape, -1),
                           "a sparse tensor's parts and the last size"));
  return gf_infer_sparse_output(inference, GF_UNKNOWN, GF_UNKNOWN);
}

static gf_status infer_parse_tensor(gf_inference *inference) {
  return gf_infer_rank(inference, 0, 0, NULL);
}

#define SPARSE(type) "sparse_indices:int64 sparse_values:" type " sparse_shape:int64"

static gf_op ops[] = {
    {"SerializeTensor", "tensor:T", "serialized:string", "", gf_infer_scalars, .types = HELD},
    {"ParseTensor", "serialized:string", "output:out_type", "", infer_parse_tensor,
     GF_OP_DATA_DEPENDENT},
    {"SerializeSparse", SPARSE("T"), "serialized_sparse:out_type", "out_type=string",
     infer_serialize, GF_OP_DATA_DEPENDENT, .types = HELD},
    {"SerializeManySparse", SPARSE("T"), "serialized_sparse:out_type", "out_type=string",
     infer_serialize_rows, GF_OP_DATA_DEPENDENT, .types = HELD},
    {"DeserializeSparse", "serialized_sparse:Tserialized", SPARSE("dtype"), "Tserialized=string",
     infer_deserialize, GF_OP_DATA_DEPENDENT},
    {"DeserializeManySparse", "serialized_sparse:string", SPARSE("dtype"), "", infer_deserialize,
     GF_OP_DATA_DEPENDENT},
};

GF_OP_FAMILY(serialization, ops);
