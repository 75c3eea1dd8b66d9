#include "core/resources/table_layer.h"

#include <stdalign.h>

#include "core/base/polling.h"
#include "core/base/strmap.h"

// A slot is zero if empty. Its low bits are one more than its record's offset, in units of the
// records' alignment; the rest are the top of the hash, which spares most comparisons of keys.
enum { OFFSET_BITS = 40, UNIT = alignof(gf_record), FEWEST_SLOTS = 16 };
#define OFFSET_MASK ((1ULL << OFFSET_BITS) - 1)

static size_t record_size(size_t key_size, size_t value_size) {
  return (sizeof(gf_record) + key_size + value_size + UNIT - 1) / UNIT * UNIT;
}

static gf_record *record_of(const gf_table_layer *layer, uint64_t slot) {
  return (gf_record *)(layer->records + ((slot & OFFSET_MASK) - 1) * UNIT);
}

static bool may_hold(uint64_t slot, uint64_t hash) {
  return (slot ^ hash) >> OFFSET_BITS == 0;
}

// Most keys are numbers or words, for which a call of memcmp costs more than the comparison.
static inline bool has_key(const gf_record *record, gf_bytes key) {
  enum { WORD = sizeof(uint64_t), HALF = WORD / 2 };
  const size_t size = key.size;
  if (record->key_size != size) {
    return false;
  }
  if (size >= WORD && size <= 2 * (size_t)WORD) {
    return memcmp(record->bytes, key.data, WORD) == 0 &&
           memcmp(record->bytes + size - WORD, key.data + size - WORD, WORD) == 0;
  }
  if (size >= HALF && size < WORD) {
    return memcmp(record->bytes, key.data, HALF) == 0 &&
           memcmp(record->bytes + size - HALF, key.data + size - HALF, HALF) == 0;
  }
  return gf_bytes_equal(gf_record_key(record), key);
}

// The key's slot, or the empty one where it belongs.
static inline uint64_t *probe(const gf_table_layer *layer, gf_bytes key, uint64_t hash) {
  for (uint64_t at = hash;; at++) {
    uint64_t *slot = &layer->slots[at & (layer->slot_count - 1)];
    if (!*slot || (may_hold(*slot, hash) && has_key(record_of(layer, *slot), key))) {
      return slot;
    }
  }
}

void gf_table_layer_free(gf_table_layer *layer) {
  gf_free(layer->slots);
  gf_free(layer->records);
  *layer = (gf_table_layer){.budget = layer->budget};
}

const gf_record *gf_table_layer_get(const gf_table_layer *layer, gf_bytes key, uint64_t hash) {
  uint64_t slot = layer->used_slots ? *probe(layer, key, hash) : 0;
  const gf_record *record = slot ? record_of(layer, slot) : NULL;
  return record && record->state != GF_RECORD_STALE ? record : NULL;
}

void gf_table_layer_put(gf_table_layer *layer, gf_bytes key, uint64_t hash, gf_bytes value,
                        gf_record_state state) {
  uint64_t *slot = probe(layer, key, hash);
  gf_record *record = *slot ? record_of(layer, *slot) : NULL;
  if (record && state != GF_RECORD_PRESENT) {
    record->state = state;
    return;
  }
  if (!record && state == GF_RECORD_STALE) {
    return;
  }
  if (!record || record->value_size != value.size) {
    if (record) {
      record->state = GF_RECORD_STALE;
    }
    layer->used_slots += !record;
    *slot = (hash & ~OFFSET_MASK) | (layer->size / UNIT + 1);
    layer->size += record_size(key.size, value.size);
    record = record_of(layer, *slot);
    *record = (gf_record){.key_size = (uint32_t)key.size, .value_size = (uint32_t)value.size};
    gf_copy(record->bytes, key.data, key.size);
  }
  record->state = state;
  gf_copy(record->bytes + key.size, value.data, value.size);
}

void gf_table_layer_prefetch(const gf_table_layer *layer, const uint64_t *hashes, int count) {
  if (layer->used_slots == 0) {
    return;
  }
  const size_t mask = layer->slot_count - 1;
  for (int i = 0; i < count; i++) {
    __builtin_prefetch(&layer->slots[hashes[i] & mask]);
  }
  for (int i = 0; i < count; i++) {
    uint64_t at = hashes[i];
    while (layer->slots[at & mask] && !may_hold(layer->slots[at & mask], hashes[i])) {
      at++;
    }
    if (layer->slots[at & mask]) {
      const gf_record *record = record_of(layer, layer->slots[at & mask]);
      __builtin_prefetch(record);
      __builtin_prefetch(record->bytes + 2 * sizeof(int64_t));  // It may span two cache lines.
    }
  }
}

const gf_record *gf_table_layer_next(const gf_table_layer *layer, const gf_record *record) {
  size_t at = record ? (size_t)((const uint8_t *)record - layer->records) +
                           record_size(record->key_size, record->value_size)
                     : 0;
  return at < layer->size ? (const gf_record *)(layer->records + at) : NULL;
}

// Moves the records that are not stale into new storage, with as much room again to spare.
static gf_status rebuild(const gf_context *context, gf_table_layer *layer, size_t count,
                         size_t bytes) {
  GF_CLEANUP(gf_table_layer_free) gf_table_layer other = {.budget = layer->budget};
  for (const gf_record *record = NULL; (record = gf_table_layer_next(layer, record));) {
    if (record->state != GF_RECORD_STALE) {
      bytes += 2 * record_size(record->key_size, record->value_size);
      count++;
    }
    GF_TRY(gf_poll_after(context, 1));
  }
  other = (gf_table_layer){.budget = layer->budget,
                           .slot_count = FEWEST_SLOTS,
                           .capacity = bytes,
                           .added = layer->added,
                           .hides_below = layer->hides_below};
  while (other.slot_count / 2 < count) {
    other.slot_count *= 2;
  }
  GF_TRY_ALLOC(other.slots = gf_alloc(layer->budget, other.slot_count * sizeof(uint64_t)));
  GF_TRY(gf_set_polled(context, other.slots, 0, other.slot_count * sizeof(uint64_t)));
  GF_TRY_ALLOC(other.records = gf_alloc(layer->budget, bytes));
  for (const gf_record *record = NULL; (record = gf_table_layer_next(layer, record));) {
    GF_TRY(gf_poll_after(
        context, (int64_t)record_size(record->key_size, record->value_size) / GF_BYTES_A_STEP));
    if (record->state != GF_RECORD_STALE) {
      gf_bytes key = gf_record_key(record);
      gf_table_layer_put(&other, key, gf_hash(0, key.data, key.size), gf_record_value(record),
                         record->state);
    }
  }
  gf_table_layer old = *layer;
  *layer = other;
  other = old;
  return GF_OK;
}

gf_status gf_table_layer_reserve(const gf_context *context, gf_table_layer *layer, size_t count,
                                 size_t bytes) {
  bytes += count * (sizeof(gf_record) + UNIT - 1);
  bool fits = layer->used_slots + count <= layer->slot_count / 4 * 3 &&
              bytes <= layer->capacity - layer->size;
  return fits ? GF_OK : rebuild(context, layer, count, bytes);
}
