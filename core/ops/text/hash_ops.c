// Hashes that are the same in every process.
#include "core/ops/op_table.h"
#include "core/ops/text/text.h"

static gf_status infer_bucket(gf_inference *inference) {
  const gf_node *node = inference->node;
  GF_REQUIRE(gf_attr_int(node, "num_buckets") > 0, "num_buckets must be positive");
  GF_REQUIRE(inference->variant != GF_SIPHASH || gf_attr_list(node, "key", GF_ATTR_INT).count == 2,
             "key must have two numbers");
  return gf_infer_unchanged(inference);
}

static gf_status infer_fingerprint(gf_inference *inference) {
  GF_TRY(gf_infer_rank_between(inference, 0, 1, GF_MAX_RANK));
  inference->outputs[0].shape =
      GF_SHAPE(gf_shape_dim(&inference->inputs[0].shape, 0), sizeof(uint64_t));
  return gf_infer_rank(inference, 1, 0, NULL);
}

static gf_op rows[] = {
    {"StringToHashBucket", "string_tensor:string", "output:int64", "num_buckets:int", infer_bucket,
     .variant = GF_MURMUR_HASH},
    {"StringToHashBucketFast", "input:string", "output:int64", "num_buckets:int", infer_bucket,
     .variant = GF_FARMHASH},
    {"StringToHashBucketStrong", "input:string", "output:int64", "num_buckets:int key:ints",
     infer_bucket, .variant = GF_SIPHASH},
    {"Fingerprint", "data:T method:string", "fingerprint:uint8", "", infer_fingerprint,
     .types = GF_PLAIN_TYPES | GF_TYPE(STRING)},
};

GF_OP_FAMILY(hash, rows);
