#include "core/formats/saved_model/sorted_table.h"

#include <isa-l/crc.h>
#include <snappy-c.h>

#include "core/formats/wire.h"

enum { FOOTER_SIZE = 48, TRAILER_SIZE = 5, UNCOMPRESSED = 0, SNAPPY = 1 };
static const uint64_t table_magic = 0xdb4775248b80fb57;

#define REQUIRE_INTACT(condition) GF_REQUIRE(condition, "it is damaged or cut short")

uint32_t gf_crc32c(uint32_t crc, const void *data, size_t size) {
  for (size_t done = 0, step; done < size; done += step) {
    step = GF_MIN(size - done, (size_t)1 << 30);
    crc = ~crc32_iscsi((unsigned char *)data + done, (int)step, ~crc);
  }
  return crc;
}

typedef struct GF_NAMED_FIELDS block {
  gf_bytes entries;
  gf_bytes key, value;  // Of the entry last taken.
} block;

static gf_status inflate_block(gf_arena *arena, gf_bytes *contents) {
  const char *packed = (const char *)contents->data;
  size_t size;
  REQUIRE_INTACT(snappy_uncompressed_length(packed, contents->size, &size) == SNAPPY_OK);
  char *data = gf_arena_alloc(arena, size);
  GF_TRY_ALLOC(data);
  REQUIRE_INTACT(snappy_uncompress(packed, contents->size, data, &size) == SNAPPY_OK);
  *contents = (gf_bytes){(uint8_t *)data, size};
  return GF_OK;
}

// Blocks follow each other, so each must start at or after *next, which then moves past it.
static gf_status open_block(gf_arena *arena, gf_bytes file, gf_bytes handle, size_t *next,
                            block *opened) {
  uint64_t offset, size;
  REQUIRE_INTACT(gf_wire_read_varint(&handle, &offset) && gf_wire_read_varint(&handle, &size) &&
                 offset >= *next && offset <= file.size && size <= file.size &&
                 offset + size + TRAILER_SIZE <= file.size);
  *next = offset + size + TRAILER_SIZE;
  gf_bytes contents = {file.data + offset, size};
  uint8_t compression = contents.data[size];
  uint32_t checksum, restarts;
  memcpy(&checksum, contents.data + size + 1, sizeof checksum);
  REQUIRE_INTACT(checksum == gf_mask_crc(gf_crc32c(0, contents.data, size + 1)) &&
                 compression <= SNAPPY);
  GF_TRY(compression == UNCOMPRESSED ? GF_OK : inflate_block(arena, &contents));
  REQUIRE_INTACT(contents.size >= sizeof restarts);
  memcpy(&restarts, contents.data + contents.size - sizeof restarts, sizeof restarts);
  REQUIRE_INTACT(restarts < contents.size / sizeof restarts);
  *opened =
      (block){.entries = {contents.data, contents.size - (restarts + (size_t)1) * sizeof restarts}};
  return GF_OK;
}

// A key is stored as what it adds to a prefix of the one before.
static gf_status take_entry(gf_arena *arena, block *from) {
  gf_bytes *rest = &from->entries;
  uint64_t shared, added, size;
  REQUIRE_INTACT(gf_wire_read_varint(rest, &shared) && gf_wire_read_varint(rest, &added) &&
                 gf_wire_read_varint(rest, &size) && shared <= from->key.size &&
                 added <= rest->size && size <= rest->size - added);
  uint8_t *key = gf_arena_alloc(arena, shared + added);
  GF_TRY_ALLOC(key);
  gf_copy(key, from->key.data, shared);
  gf_copy(key + shared, rest->data, added);
  from->key = (gf_bytes){key, shared + added};
  from->value = (gf_bytes){rest->data + added, size};
  *rest = (gf_bytes){rest->data + added + size, rest->size - added - size};
  return GF_OK;
}

gf_status gf_sorted_table_read(const gf_context *context, gf_arena *arena, gf_bytes file,
                               gf_sorted_table *table) {
  *table = (gf_sorted_table){.keys.arena = arena};
  REQUIRE_INTACT(file.size >= FOOTER_SIZE && memcmp(file.data + file.size - sizeof table_magic,
                                                    &table_magic, sizeof table_magic) == 0);
  gf_bytes footer = {file.data + file.size - FOOTER_SIZE, FOOTER_SIZE};
  uint64_t unused;  // The handle of a block of filters comes first.
  REQUIRE_INTACT(gf_wire_read_varint(&footer, &unused) && gf_wire_read_varint(&footer, &unused));
  block index, data;
  GF_TRY(open_block(arena, file, footer, &(size_t){0}, &index));
  for (size_t next = 0; index.entries.size > 0;) {
    GF_TRY(take_entry(arena, &index));
    GF_TRY(open_block(arena, file, index.value, &next, &data));
    while (data.entries.size > 0) {
      GF_TRY(take_entry(arena, &data));
      GF_TRY(gf_strmap_set(&table->keys, data.key, (int64_t)table->values.count));
      GF_PUSH(arena, table->values, data.value);
      GF_TRY(gf_context_poll_every(context, (int64_t)table->values.count));
    }
  }
  return GF_OK;
}
