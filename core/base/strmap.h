// A hash map from bytes to integers. It lives in an arena and borrows its keys. The hash is
// seeded at random against chosen collisions, so there is no iteration: its order would vary.
#pragma once

#include "core/base/arena.h"

enum { GF_NOT_MAPPED = -1 };

// Initialise as {.arena = arena}.
typedef struct GF_NAMED_FIELDS gf_strmap {
  gf_arena *arena;
  struct gf_strmap_slot *slots;
  size_t count, capacity;
} gf_strmap;

// The key's value, or GF_NOT_MAPPED.
int64_t gf_strmap_get(const gf_strmap *map, gf_bytes key);

// Adds or replaces.
gf_status gf_strmap_set(gf_strmap *map, gf_bytes key, int64_t value);

// The key's value, in place until the next addition; a new key starts as GF_NOT_MAPPED.
// Null on refusal.
int64_t *gf_strmap_entry(gf_strmap *map, gf_bytes key);

// Sets the key's value, if it has one, back to GF_NOT_MAPPED.
void gf_strmap_forget(gf_strmap *map, gf_bytes key);

// Makes room for `count` keys in all.
gf_status gf_strmap_reserve(gf_strmap *map, size_t count);

// The map's hash, chained through `seed`. It differs from process to process.
uint64_t gf_hash(uint64_t seed, const void *data, size_t size);
