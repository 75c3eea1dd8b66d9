// TensorFlow's hashes of bytes. Models depend on their values, which never change.
#pragma once

#include "core/base/polling.h"

// FarmHash's Fingerprint64.
gf_status gf_fingerprint(const gf_context *context, gf_bytes bytes, uint64_t *hash);

// SipHash-2-4, the "strong" hash.
gf_status gf_siphash(const gf_context *context, const uint64_t key[2], gf_bytes bytes,
                     uint64_t *hash);

// MurmurHash64A with TensorFlow's seed.
gf_status gf_murmur_hash(const gf_context *context, gf_bytes bytes, uint64_t *hash);
