// A hash map from bytes to bytes that owns both: the storage of a lookup table. A key and its value
// lie together in one record, so finding one costs two cache misses at any size.
#pragma once

#include "core/base/bytes.h"
#include "core/base/context.h"

typedef enum gf_record_state {
  GF_RECORD_PRESENT,
  GF_RECORD_REMOVED,  // It hides the key in the layers below.
  GF_RECORD_STALE,    // It says nothing, and its room will be reclaimed.
} gf_record_state;

typedef struct GF_NAMED_FIELDS gf_record {
  uint32_t key_size;
  uint32_t value_size : 30;
  uint32_t state : 2;
  uint8_t bytes[];  // The key, then the value.
} gf_record;

enum { GF_LARGEST_RECORD = (1 << 30) - 1 };

// Initialise as {.budget = budget}, which it borrows.
typedef struct GF_NAMED_FIELDS gf_table_layer {
  gf_budget *budget;
  uint64_t *slots;  // Some bits of a key's hash, and where its record is.
  size_t slot_count, used_slots;
  uint8_t *records;  // In the order in which they were added.
  size_t size, capacity;
  int64_t added;     // Entries more than the layers below have; it may be negative.
  bool hides_below;  // The table was emptied, so the layers below do not count.
} gf_table_layer;

// Leaves the layer as it was when initialised.
void gf_table_layer_free(gf_table_layer *layer);

// Makes room for `count` more records, whose keys and values have `bytes` bytes in all.
gf_status gf_table_layer_reserve(const gf_context *context, gf_table_layer *layer, size_t count,
                                 size_t bytes);

// In the rest, `hash` is gf_hash of the key with a seed of zero.

// Null if the layer says nothing about the key.
const gf_record *gf_table_layer_get(const gf_table_layer *layer, gf_bytes key, uint64_t hash);

// Needs reserved room.
void gf_table_layer_put(gf_table_layer *layer, gf_bytes key, uint64_t hash, gf_bytes value,
                        gf_record_state state);

// Starts loading what finding these keys will read, so that their cache misses overlap.
void gf_table_layer_prefetch(const gf_table_layer *layer, const uint64_t *hashes, int count);

// The next record, stale or not, or the first if `record` is null. Null past the last.
const gf_record *gf_table_layer_next(const gf_table_layer *layer, const gf_record *record);

static inline gf_bytes gf_record_key(const gf_record *record) {
  return (gf_bytes){record->bytes, record->key_size};
}

static inline gf_bytes gf_record_value(const gf_record *record) {
  return (gf_bytes){record->bytes + record->key_size, record->value_size};
}
