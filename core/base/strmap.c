#include "core/base/strmap.h"

#include <sys/random.h>
#include <xxhash.h>

#include "core/base/polling.h"

typedef struct GF_NAMED_FIELDS gf_strmap_slot {
  gf_bytes key;
  uint64_t hash;  // Zero marks an empty slot.
  int64_t value;
} slot;

static uint64_t process_seed;

__attribute__((constructor(101))) static void choose_seed(void) {
  if (getentropy(&process_seed, sizeof process_seed) != 0) {
    process_seed = (uintptr_t)&process_seed;
  }
}

uint64_t gf_hash(uint64_t seed, const void *data, size_t size) {
  return XXH3_64bits_withSeed(data, size, seed ^ process_seed);
}

static uint64_t hash_key(gf_bytes key) {
  return gf_hash(0, key.data, key.size) | 1ULL << 63;
}

static slot *probe(const gf_strmap *map, gf_bytes key, uint64_t hash) {
  for (size_t at = hash;; at++) {
    slot *candidate = &map->slots[at & (map->capacity - 1)];
    if (!candidate->hash || (candidate->hash == hash && gf_bytes_equal(candidate->key, key))) {
      return candidate;
    }
  }
}

static bool has_room(size_t capacity, size_t count) {
  return capacity > 0 && capacity / 4 * 3 >= count;
}

gf_status gf_strmap_reserve_polled(const gf_context *context, gf_strmap *map, size_t count) {
  if (has_room(map->capacity, count)) {
    return GF_OK;
  }
  gf_strmap grown = {.arena = map->arena, .count = map->count, .capacity = 8};
  while (!has_room(grown.capacity, count)) {
    grown.capacity *= 2;
  }
  GF_NEW_POLLED(context, grown.slots, map->arena, grown.capacity);
  GF_POLLED_FOR(context, i, 0, (int64_t)map->capacity) {
    if (map->slots[i].hash) {
      *probe(&grown, map->slots[i].key, map->slots[i].hash) = map->slots[i];
    }
  }
  *map = grown;
  return GF_OK;
}

gf_status gf_strmap_reserve(gf_strmap *map, size_t count) {
  return gf_strmap_reserve_polled(&(gf_context){}, map, count);
}

int64_t gf_strmap_get(const gf_strmap *map, gf_bytes key) {
  const slot *found = map->count ? probe(map, key, hash_key(key)) : NULL;
  return found && found->hash ? found->value : GF_NOT_MAPPED;
}

int64_t *gf_strmap_entry(gf_strmap *map, gf_bytes key) {
  gf_status refusal =
      has_room(map->capacity, map->count + 1) ? GF_OK : gf_strmap_reserve(map, map->count + 1);
  if (refusal) {
    gf_status_free(refusal);
    return NULL;
  }
  uint64_t hash = hash_key(key);
  slot *found = probe(map, key, hash);
  if (!found->hash) {
    *found = (slot){.key = key, .hash = hash, .value = GF_NOT_MAPPED};
    map->count++;
  }
  return &found->value;
}

gf_status gf_strmap_set(gf_strmap *map, gf_bytes key, int64_t value) {
  int64_t *entry = gf_strmap_entry(map, key);
  GF_TRY_ALLOC(entry);
  *entry = value;
  return GF_OK;
}

void gf_strmap_forget(gf_strmap *map, gf_bytes key) {
  if (map->count) {
    probe(map, key, hash_key(key))->value = GF_NOT_MAPPED;
  }
}
