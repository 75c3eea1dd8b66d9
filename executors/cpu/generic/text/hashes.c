#include "executors/cpu/generic/text/hashes.h"

enum { WORD = sizeof(uint64_t) };

// FarmHash has only a C++ header; this is its util::Fingerprint64.
uint64_t farmhash_fingerprint(const void *data,
                              size_t size) __asm__("_ZN4util13Fingerprint64EPKcm");

gf_status gf_fingerprint(const gf_context *context, gf_bytes bytes, uint64_t *hash) {
  enum { LONGEST = 1 << 29 };  // One call of the library cannot be cut short.
  GF_REQUIRE(bytes.size <= LONGEST, "a string has more than %d bytes", LONGEST);
  *hash = farmhash_fingerprint(bytes.data, bytes.size);
  return gf_poll_after(context, (int64_t)bytes.size / GF_BYTES_A_STEP + 1);
}

static uint64_t word_at(gf_bytes bytes, int64_t index) {
  uint64_t word;
  memcpy(&word, bytes.data + index * WORD, WORD);
  return word;
}

// The bytes after the last whole word.
static uint64_t partial_word(gf_bytes bytes) {
  uint64_t word = 0;
  for (size_t i = 1; i <= bytes.size % WORD; i++) {
    word = word << 8 | bytes.data[bytes.size - i];
  }
  return word;
}

static inline uint64_t rotate(uint64_t word, int bits) {
  return word << bits | word >> (64 - bits);
}

static inline void sip_rounds(uint64_t v[4], int count) {
  for (int round = 0; round < count; round++) {
    v[0] += v[1];
    v[2] += v[3];
    v[1] = rotate(v[1], 13) ^ v[0];
    v[3] = rotate(v[3], 16) ^ v[2];
    v[0] = rotate(v[0], 32) + v[3];
    v[2] += v[1];
    v[1] = rotate(v[1], 17) ^ v[2];
    v[3] = rotate(v[3], 21) ^ v[0];
    v[2] = rotate(v[2], 32);
  }
}

static inline void sip_absorb(uint64_t v[4], uint64_t word) {
  v[3] ^= word;
  sip_rounds(v, 2);
  v[0] ^= word;
}

gf_status gf_siphash(const gf_context *context, const uint64_t key[2], gf_bytes bytes,
                     uint64_t *hash) {
  uint64_t v[4] = {key[0] ^ 0x736f6d6570736575, key[1] ^ 0x646f72616e646f6d,
                   key[0] ^ 0x6c7967656e657261, key[1] ^ 0x7465646279746573};
  GF_POLLED_FOR(context, i, 0, (int64_t)bytes.size / WORD) {
    sip_absorb(v, word_at(bytes, i));
  }
  sip_absorb(v, partial_word(bytes) | (uint64_t)bytes.size << 56);
  v[2] ^= 0xff;
  sip_rounds(v, 4);
  *hash = v[0] ^ v[1] ^ v[2] ^ v[3];
  return gf_poll_after(context, WORD);
}

gf_status gf_murmur_hash(const gf_context *context, gf_bytes bytes, uint64_t *hash) {
  const uint64_t seed = 0xdecafcaffe, factor = 0xc6a4a7935bd1e995;
  const int shift = 47;
  uint64_t state = seed ^ bytes.size * factor;
  GF_POLLED_FOR(context, i, 0, (int64_t)bytes.size / WORD) {
    const uint64_t word = word_at(bytes, i) * factor;
    state = (state ^ (word ^ word >> shift) * factor) * factor;
  }
  if (bytes.size % WORD > 0) {
    state = (state ^ partial_word(bytes)) * factor;
  }
  state = (state ^ state >> shift) * factor;
  *hash = state ^ state >> shift;
  return gf_poll_after(context, WORD);
}
