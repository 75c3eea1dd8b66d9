// Strings to buckets, and fingerprints of rows.
#include "core/ops/text/text.h"
#include "executors/cpu/generic/kernel.h"
#include "executors/cpu/generic/text/hashes.h"

static gf_status hash_string(const gf_kernel_call *call, const uint64_t *key, gf_bytes string,
                             uint64_t *hash) {
  switch (call->variant) {
    case GF_SIPHASH:
      return gf_siphash(call->context, key, string, hash);
    case GF_FARMHASH:
      return gf_fingerprint(call->context, string, hash);
    default:
      return gf_murmur_hash(call->context, string, hash);
  }
}

static gf_status run_bucket(const gf_kernel_call *call) {
  const uint64_t buckets = (uint64_t)gf_attr_int(call->node, "num_buckets");
  const uint64_t *key = (const uint64_t *)gf_attr_list(call->node, "key", GF_ATTR_INT).integers;
  GF_POLLED_FOR(call->context, i, 0, gf_tensor_elements(call->inputs)) {
    uint64_t hash;
    GF_TRY(hash_string(call, key, ((const gf_bytes *)call->inputs->data)[i], &hash));
    ((uint64_t *)call->outputs->data)[i] = hash % buckets;
  }
  return GF_OK;
}

// A row of several strings has the fingerprint of their fingerprints.
static gf_status run_fingerprint(const gf_kernel_call *call) {
  GF_REQUIRE(gf_bytes_equal(*(const gf_bytes *)call->inputs[1].data, gf_bytes_of("farmhash64")),
             "the method must be farmhash64");
  const gf_tensor *input = call->inputs;
  const int64_t rows = input->shape.dims[0], count = gf_tensor_elements(input);
  uint64_t *results = call->outputs->data;
  gf_bytes all = {input->data, gf_tensor_bytes(input)};
  if (input->dtype == GF_STRING) {
    uint64_t *each = results;
    if (count != rows) {
      GF_NEW_UNSET(each, call->scratch, count);
    }
    GF_POLLED_FOR(call->context, i, 0, count) {
      GF_TRY(gf_fingerprint(call->context, ((const gf_bytes *)input->data)[i], &each[i]));
    }
    if (count == rows) {
      return GF_OK;
    }
    all = (gf_bytes){(const uint8_t *)each, (size_t)count * sizeof *each};
  }
  const size_t size = all.size / (size_t)rows;
  GF_POLLED_FOR(call->context, row, 0, rows) {
    GF_TRY(gf_fingerprint(call->context, (gf_bytes){all.data + row * size, size}, &results[row]));
  }
  return GF_OK;
}

static const gf_kernel kernels[] = {
    {"StringToHashBucket", run_bucket},
    {"StringToHashBucketFast", run_bucket},
    {"StringToHashBucketStrong", run_bucket},
    {"Fingerprint", run_fingerprint},
};

GF_KERNEL_FAMILY(hash, kernels);
