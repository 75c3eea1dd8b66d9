#include "core/base/strmap.h"

#include <sys/random.h>
#include <xxhash.h>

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

static bool make_room(gf_strmap *map, size_t count) {
  size_t capacity = GF_MAX(map->capacity, 8);
  while (capacity / 4 * 3 < count) {
    capacity *= 2;
  }
  if (capacity == map->capacity) {
    return true;
  }
  gf_strmap grown = {.arena = map->arena,
                     .slots = gf_arena_zeroed(map->arena, capacity, sizeof(slot)),
                     .count = map->count,
                     .capacity = capacity};
  if (!grown.slots) {
    return false;
  }
  for (size_t i = 0; i < map->capacity; i++) {
    if (map->slots[i].hash) {
      *probe(&grown, map->slots[i].key, map->slots[i].hash) = map->slots[i];
    }
  }
  *map = grown;
  return true;
}

gf_status gf_strmap_reserve(gf_strmap *map, size_t count) {
  return make_room(map, count) ? GF_OK : gf_no_memory();
}

int64_t gf_strmap_get(const gf_strmap *map, gf_bytes key) {
  const slot *found = map->count ? probe(map, key, hash_key(key)) : NULL;
  return found && found->hash ? found->value : GF_NOT_MAPPED;
}

int64_t *gf_strmap_entry(gf_strmap *map, gf_bytes key) {
  if (!make_room(map, map->count + 1)) {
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
