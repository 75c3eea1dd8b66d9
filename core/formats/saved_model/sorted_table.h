// A checkpoint's index file: a sorted table in LevelDB's format.
#pragma once

#include "core/base/context.h"
#include "core/base/strmap.h"

typedef struct gf_sorted_table {
  gf_strmap keys;  // To indices of values.
  GF_LIST(gf_bytes) values;
} gf_sorted_table;

// The table lives in the arena and borrows from `file`.
gf_status gf_sorted_table_read(const gf_context *context, gf_arena *arena, gf_bytes file,
                               gf_sorted_table *table);

// Continues a CRC-32C, which starts as zero; files store it masked.
uint32_t gf_crc32c(uint32_t crc, const void *data, size_t size);
static inline uint32_t gf_mask_crc(uint32_t crc) {
  return (crc >> 15 | crc << 17) + 0xa282ead8;
}
