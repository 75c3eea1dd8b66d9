// Loaded graphs and compiled sessions, within a bound on their memory. Thread-safe. Those who ask
// for the same key at once wait for one build, and an entry in use survives eviction.
#pragma once

#include "core/base/arena.h"
#include "core/base/context.h"

typedef struct gf_cache gf_cache;

// Makes the value in `arena`, which lasts as long as the entry. The context is the caller's, with
// the entry's budget.
typedef gf_status gf_cache_builder(const gf_context *context, gf_arena *arena, void *argument,
                                   void **value);

typedef struct GF_NAMED_FIELDS gf_cache_statistics {
  uint64_t hits, misses, evictions;
  size_t entries, bytes;
} gf_cache_statistics;

// The entries together are trimmed to `capacity` bytes, and one may take `entry_limit`.
gf_status gf_cache_create(gf_budget *parent, size_t capacity, size_t entry_limit, gf_cache **cache);
void gf_cache_destroy(gf_cache *cache);

// Gives the key's value, which lasts until `holder` is freed. With a null `build` it neither
// builds nor waits, and gives null instead.
gf_status gf_cache_borrow(gf_cache *cache, const gf_context *context, gf_arena *holder,
                          gf_bytes key, gf_cache_builder *build, void *argument, void **value);

// Drops the entries whose keys start with `prefix`, and says how many there were.
size_t gf_cache_forget(gf_cache *cache, const char *prefix);

// The entries that are lent to one holder.
typedef struct GF_NAMED_FIELDS gf_cache_loans {
  size_t bytes;        // Of all but the one whose budget is `except`.
  size_t found_bytes;  // Of all, when they were lent.
  bool are_shared;     // Another holder has one too, and may have made it grow.
} gf_cache_loans;

gf_cache_loans gf_cache_measure_loans(gf_cache *cache, const gf_arena *holder,
                                      const gf_budget *except);

// For a holder whose work has failed: drops the entries that it built, if they would push others
// out.
void gf_cache_disown(gf_cache *cache, const gf_arena *holder);

// The most that eviction could free now.
size_t gf_cache_idle_bytes(gf_cache *cache);

// Evicts idle entries, the least recently used first, until `size` bytes are freed or none is left.
// Says how many went.
size_t gf_cache_evict(gf_cache *cache, size_t size);

gf_cache_statistics gf_cache_measure(gf_cache *cache);
