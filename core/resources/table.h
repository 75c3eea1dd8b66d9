// Lookup tables, on tensors of keys and values.
//
// A table is a stack of layers, of which only the first is written. So a run that changes a large
// table pays only for its changes, and they can be thrown away or committed to the next layer.
#pragma once

#include "core/resources/table_layer.h"
#include "core/tensor/tensor.h"

enum { GF_TABLE_LAYERS = 3 };

// It borrows all that it points at.
typedef struct GF_NAMED_FIELDS gf_table {
  gf_dtype key_type, value_type;
  gf_shape key_shape, value_shape;
  // A dense table's two keys that mark its empty and its deleted buckets; else null.
  const gf_tensor *reserved_keys[2];
  gf_table_layer *layers[GF_TABLE_LAYERS];  // Any but the first may be null.
} gf_table;

typedef enum gf_insertion {
  GF_REPLACE_VALUES,
  GF_REFUSE_CONFLICTS,  // A key may come again only with the same value.
  GF_IMPORT_BUCKETS,    // A row is a dense table's bucket, which may be empty.
} gf_insertion;

// `defaults` is one value, or one for each key. The caller releases `values`.
gf_status gf_table_find(const gf_context *context, const gf_table *table, const gf_tensor *keys,
                        const gf_tensor *defaults, gf_tensor *values);

// One key's value as bytes, which are unaligned. A lone string is its text.
bool gf_table_get(const gf_table *table, gf_bytes key, gf_bytes *value);

gf_status gf_table_insert(const gf_context *context, const gf_table *table, const gf_tensor *keys,
                          const gf_tensor *values, gf_insertion insertion);
gf_status gf_table_remove(const gf_context *context, const gf_table *table, const gf_tensor *keys);
void gf_table_clear(const gf_table *table);
int64_t gf_table_size(const gf_table *table);

// All entries, the oldest first. The caller releases both tensors, even on failure.
gf_status gf_table_export(const gf_context *context, const gf_table *table, gf_tensor *keys,
                          gf_tensor *values);

// Copies the first layer's changes to the second, in two steps of which only the first can fail.
gf_status gf_table_prepare_commit(const gf_context *context, const gf_table *table);
void gf_table_commit(const gf_table *table);
