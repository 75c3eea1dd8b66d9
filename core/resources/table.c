#include "core/resources/table.h"

#include <inttypes.h>

#include "core/base/strmap.h"
#include "core/tensor/polled.h"

// About as many cache misses as a core can have under way.
enum { BATCH = 32 };

enum { LONGEST_QUOTED = 100 };

// A tensor as rows of keys or values.
typedef struct GF_NAMED_FIELDS rows {
  const gf_tensor *tensor;
  int64_t count, width;
  const gf_bytes *strings;  // One a row; null if the elements are not strings.
  size_t size;              // Of a row, otherwise.
} rows;

static gf_bytes row_at(const rows *source, int64_t index) {
  return source->strings ? source->strings[index]
                         : (gf_bytes){(const uint8_t *)source->tensor->data + index * source->size,
                                      source->size};
}

// Of hashing, comparing or copying a key or a value.
static int64_t work_of(gf_bytes row) {
  return 2 + (int64_t)row.size / GF_BYTES_A_STEP;
}

// The strings of one row are stored as one, each after its length.
static gf_status join_strings(const gf_context *context, gf_arena *arena, const gf_bytes *strings,
                              int64_t count, gf_bytes *joined) {
  size_t size = 0;
  GF_POLLED_FOR(context, i, 0, count) {
    size += sizeof(size_t) + strings[i].size;
  }
  uint8_t *to = gf_arena_alloc(arena, size);
  GF_TRY_ALLOC(to);
  *joined = (gf_bytes){to, size};
  for (int64_t i = 0; i < count; to += strings[i++].size) {
    to = mempcpy(to, &strings[i].size, sizeof(size_t));
    GF_TRY(gf_poll_after(context, 1));
    GF_TRY(gf_copy_polled(context, to, strings[i].data, strings[i].size));
  }
  return GF_OK;
}

static gf_status open_rows(const gf_context *context, gf_arena *arena, const gf_tensor *tensor,
                           int64_t count, int64_t width, rows *result) {
  *result = (rows){.tensor = tensor,
                   .count = count,
                   .width = width,
                   .strings = tensor->dtype == GF_STRING ? tensor->data : NULL,
                   .size = (size_t)width * gf_dtype_size(tensor->dtype)};
  if (!result->strings || width == 1) {
    return GF_OK;
  }
  gf_bytes *joined;
  GF_NEW_UNSET(joined, arena, count);
  GF_POLLED_FOR(context, i, 0, count) {
    GF_TRY(join_strings(context, arena, result->strings + i * width, width, &joined[i]));
  }
  result->strings = joined;
  return GF_OK;
}

// Strings then point into `row`.
static inline gf_status write_row(const gf_context *context, const gf_tensor *tensor, int64_t index,
                                  int64_t width, gf_bytes row) {
  if (tensor->dtype != GF_STRING) {
    uint8_t *to = (uint8_t *)tensor->data + index * row.size;
    if (row.size != sizeof(int64_t)) {
      return gf_copy_polled(context, to, row.data, row.size);
    }
    memcpy(to, row.data, sizeof(int64_t));  // The usual value, without a call.
    return GF_OK;
  }
  gf_bytes *strings = (gf_bytes *)tensor->data + index * width;
  if (width == 1) {
    *strings = row;
    return GF_OK;
  }
  for (int64_t i = 0; i < width && GF_GOES_ON(context, 1); row.data += strings[i++].size) {
    memcpy(&strings[i].size, row.data, sizeof(size_t));
    strings[i].data = row.data += sizeof(size_t);
  }
  return GF_OK;
}

static gf_status detach_strings(const gf_context *context, gf_tensor *tensor) {
  if (tensor->dtype != GF_STRING) {
    return GF_OK;
  }
  gf_tensor copy;
  GF_TRY(gf_tensor_copy_polled(context, tensor, &copy));
  gf_tensor_release(tensor);
  *tensor = copy;
  return GF_OK;
}

static gf_status append_shape(gf_shape *shape, const gf_shape *suffix) {
  for (int axis = 0; axis < suffix->rank; axis++) {
    GF_TRY(gf_shape_append(shape, suffix->dims[axis]));
  }
  return GF_OK;
}

static gf_status check_type(const gf_tensor *tensor, gf_dtype expected, const char *what) {
  GF_REQUIRE(tensor->dtype == expected, "the table's %s are %s, not %s", what,
             gf_dtype_name(expected), gf_dtype_name(tensor->dtype));
  return GF_OK;
}

// Also gives the shape that these keys' values have.
static gf_status open_keys(const gf_context *context, gf_arena *arena, const gf_table *table,
                           const gf_tensor *keys, rows *result, gf_shape *value_shape) {
  GF_TRY(check_type(keys, table->key_type, "keys"));
  const int64_t width = gf_shape_elements(&table->key_shape);
  GF_REQUIRE(table->key_shape.rank == 0 ||
                 (keys->shape.rank > 0 && gf_shape_dim(&keys->shape, -1) == width),
             "keys of shape %s do not end in the table's key shape, %s",
             GF_SHAPE_TEXT(&keys->shape), GF_SHAPE_TEXT(&table->key_shape));
  *value_shape = keys->shape;
  value_shape->rank -= table->key_shape.rank;
  const int64_t count = gf_shape_elements(value_shape);
  GF_TRY(append_shape(value_shape, &table->value_shape));
  return open_rows(context, arena, keys, count, width, result);
}

static gf_status open_reserved_keys(const gf_context *context, gf_arena *arena,
                                    const gf_table *table, gf_bytes reserved[2]) {
  for (int i = 0; i < 2 && table->reserved_keys[i]; i++) {
    rows key;
    GF_TRY(open_rows(context, arena, table->reserved_keys[i], 1,
                     gf_shape_elements(&table->key_shape), &key));
    reserved[i] = row_at(&key, 0);
  }
  return GF_OK;
}

static bool is_reserved(const gf_table *table, const gf_bytes reserved[2], gf_bytes key) {
  return (table->reserved_keys[0] && gf_bytes_equal(key, reserved[0])) ||
         (table->reserved_keys[1] && gf_bytes_equal(key, reserved[1]));
}

static gf_status refuse_reserved_keys(const gf_context *context, gf_arena *arena,
                                      const gf_table *table, const rows *keys) {
  gf_bytes reserved[2] = {};
  GF_TRY(open_reserved_keys(context, arena, table, reserved));
  GF_POLLED_FOR_ROWS(context, i, 0, table->reserved_keys[0] ? keys->count : 0,
                     work_of(reserved[0])) {
    GF_REQUIRE(!is_reserved(table, reserved, row_at(keys, i)),
               "key number %" PRId64 " is the table's empty_key or deleted_key", i);
  }
  return GF_OK;
}

// The key's entry as the layers from `first` down have it, or null.
static const gf_record *find_from(const gf_table *table, int first, gf_bytes key, uint64_t hash) {
  for (int i = first; i < GF_TABLE_LAYERS; i++) {
    const gf_table_layer *layer = table->layers[i];
    const gf_record *record = layer && layer->size ? gf_table_layer_get(layer, key, hash) : NULL;
    if (record || (layer && layer->hides_below)) {
      return record && record->state == GF_RECORD_PRESENT ? record : NULL;
    }
  }
  return NULL;
}

// Hashes the keys from `first` on, as many as make a batch, and says how many.
static int start_batch(const gf_table *table, const rows *keys, int64_t first,
                       uint64_t hashes[BATCH]) {
  const int count = (int)GF_MIN(keys->count - first, BATCH);
  for (int i = 0; i < count; i++) {
    gf_bytes key = row_at(keys, first + i);
    hashes[i] = gf_hash(0, key.data, key.size);
  }
  for (int i = 0; i < GF_TABLE_LAYERS; i++) {
    if (table->layers[i]) {
      gf_table_layer_prefetch(table->layers[i], hashes, count);
    }
  }
  return count;
}

bool gf_table_get(const gf_table *table, gf_bytes key, gf_bytes *value) {
  const gf_record *record = find_from(table, 0, key, gf_hash(0, key.data, key.size));
  *value = record ? gf_record_value(record) : (gf_bytes){};
  return record != NULL;
}

gf_status gf_table_find(const gf_context *context, const gf_table *table, const gf_tensor *keys,
                        const gf_tensor *defaults, gf_tensor *values) {
  GF_SCRATCH(scratch, context);
  rows wanted, fallbacks;
  gf_shape shape;
  GF_TRY(open_keys(context, &scratch, table, keys, &wanted, &shape));
  GF_TRY(refuse_reserved_keys(context, &scratch, table, &wanted));
  GF_TRY(check_type(defaults, table->value_type, "values"));
  const bool has_one_default = gf_shape_equal(&defaults->shape, &table->value_shape);
  GF_REQUIRE(has_one_default || gf_shape_equal(&defaults->shape, &shape),
             "the default has shape %s, but must have %s or %s", GF_SHAPE_TEXT(&defaults->shape),
             GF_SHAPE_TEXT(&table->value_shape), GF_SHAPE_TEXT(&shape));
  const int64_t width = gf_shape_elements(&table->value_shape);
  GF_TRY(open_rows(context, &scratch, defaults, has_one_default ? 1 : wanted.count, width,
                   &fallbacks));
  GF_TRY(gf_tensor_create_polled(context, table->value_type, &shape, values));
  uint64_t hashes[BATCH];
  for (int64_t first = 0; first < wanted.count; first += BATCH) {
    for (int i = 0, count = start_batch(table, &wanted, first, hashes); i < count; i++) {
      gf_bytes key = row_at(&wanted, first + i);
      GF_TRY(gf_poll_after(context, work_of(key)));
      const gf_record *record = find_from(table, 0, key, hashes[i]);
      GF_TRY(write_row(
          context, values, first + i, width,
          record ? gf_record_value(record) : row_at(&fallbacks, has_one_default ? 0 : first + i)));
    }
  }
  return detach_strings(context, values);
}

static gf_status add_sizes(const gf_context *context, const rows *source, size_t *bytes) {
  size_t largest = source->size;
  GF_POLLED_FOR(context, i, 0, source->count) {
    largest = GF_MAX(largest, row_at(source, i).size);
    *bytes += row_at(source, i).size;
  }
  if (largest > GF_LARGEST_RECORD) {
    return gf_error(GF_RESOURCE_EXHAUSTED, "a table's key or value may have at most 1 GiB");
  }
  return GF_OK;
}

static gf_status conflict(const rows *keys, int64_t index) {
  const char *why = "is given twice, with different values";
  if (keys->tensor->dtype != GF_STRING) {
    return gf_invalid("the key %" PRId64 " %s", gf_tensor_int(keys->tensor, index), why);
  }
  gf_bytes key = row_at(keys, index);
  return gf_invalid("the key '%.*s' %s", (int)GF_MIN(key.size, LONGEST_QUOTED),
                    key.size ? (const char *)key.data : "", why);
}

// A dense table is saved as two matrices, with a row for each bucket.
static gf_status open_entries(const gf_context *context, gf_arena *arena, const gf_table *table,
                              const gf_tensor *keys, const gf_tensor *values,
                              gf_insertion insertion, rows *key_rows, rows *value_rows) {
  gf_shape shape;
  const int64_t width = gf_shape_elements(&table->value_shape);
  GF_TRY(open_keys(context, arena, table, keys, key_rows, &shape));
  GF_TRY(check_type(values, table->value_type, "values"));
  GF_REQUIRE(insertion == GF_IMPORT_BUCKETS
                 ? gf_tensor_elements(values) == gf_shape_elements(&shape)
                 : gf_shape_equal(&values->shape, &shape),
             "keys of shape %s need values of shape %s, not %s", GF_SHAPE_TEXT(&keys->shape),
             GF_SHAPE_TEXT(&shape), GF_SHAPE_TEXT(&values->shape));
  GF_TRY(insertion == GF_IMPORT_BUCKETS ? GF_OK
                                        : refuse_reserved_keys(context, arena, table, key_rows));
  return open_rows(context, arena, values, key_rows->count, width, value_rows);
}

gf_status gf_table_insert(const gf_context *context, const gf_table *table, const gf_tensor *keys,
                          const gf_tensor *values, gf_insertion insertion) {
  GF_SCRATCH(scratch, context);
  rows key_rows, value_rows;
  gf_bytes reserved[2] = {};
  gf_table_layer *layer = table->layers[0];
  size_t bytes = 0;
  GF_TRY(open_entries(context, &scratch, table, keys, values, insertion, &key_rows, &value_rows));
  GF_TRY(open_reserved_keys(context, &scratch, table, reserved));
  GF_TRY(add_sizes(context, &key_rows, &bytes));
  GF_TRY(add_sizes(context, &value_rows, &bytes));
  GF_TRY(gf_table_layer_reserve(context, layer, (size_t)key_rows.count, bytes));
  uint64_t hashes[BATCH];
  for (int64_t first = 0; first < key_rows.count; first += BATCH) {
    for (int i = 0, count = start_batch(table, &key_rows, first, hashes); i < count; i++) {
      gf_bytes key = row_at(&key_rows, first + i), value = row_at(&value_rows, first + i);
      GF_TRY(gf_poll_after(context, work_of(key) + work_of(value)));
      if (is_reserved(table, reserved, key)) {
        continue;
      }
      const gf_record *old = find_from(table, 0, key, hashes[i]);
      if (old && insertion == GF_REFUSE_CONFLICTS && !gf_bytes_equal(gf_record_value(old), value)) {
        return conflict(&key_rows, first + i);
      }
      layer->added += !old;
      gf_table_layer_put(layer, key, hashes[i], value, GF_RECORD_PRESENT);
    }
  }
  return GF_OK;
}

// A record is needed only to hide one below; otherwise removed keys would add up without end.
static void remove_from(const gf_table *table, int index, gf_bytes key, uint64_t hash) {
  gf_table_layer *layer = table->layers[index];
  bool is_below = !layer->hides_below && find_from(table, index + 1, key, hash);
  gf_table_layer_put(layer, key, hash, (gf_bytes){},
                     is_below ? GF_RECORD_REMOVED : GF_RECORD_STALE);
}

gf_status gf_table_remove(const gf_context *context, const gf_table *table, const gf_tensor *keys) {
  GF_SCRATCH(scratch, context);
  rows unwanted;
  size_t bytes = 0;
  GF_TRY(open_keys(context, &scratch, table, keys, &unwanted, &(gf_shape){}));
  GF_TRY(refuse_reserved_keys(context, &scratch, table, &unwanted));
  GF_TRY(add_sizes(context, &unwanted, &bytes));
  GF_TRY(gf_table_layer_reserve(context, table->layers[0], (size_t)unwanted.count, bytes));
  uint64_t hashes[BATCH];
  for (int64_t first = 0; first < unwanted.count; first += BATCH) {
    for (int i = 0, count = start_batch(table, &unwanted, first, hashes); i < count; i++) {
      gf_bytes key = row_at(&unwanted, first + i);
      GF_TRY(gf_poll_after(context, work_of(key)));
      if (find_from(table, 0, key, hashes[i])) {
        table->layers[0]->added--;
        remove_from(table, 0, key, hashes[i]);
      }
    }
  }
  return GF_OK;
}

void gf_table_clear(const gf_table *table) {
  gf_table_layer_free(table->layers[0]);
  table->layers[0]->hides_below = true;
}

// The layers that count are those up to this one.
static int last_layer(const gf_table *table) {
  int last = 0;
  while (last < GF_TABLE_LAYERS - 1 && !(table->layers[last] && table->layers[last]->hides_below)) {
    last++;
  }
  return last;
}

int64_t gf_table_size(const gf_table *table) {
  int64_t size = 0;
  for (int i = last_layer(table); i >= 0; i--) {
    size += table->layers[i] ? table->layers[i]->added : 0;
  }
  return size;
}

static gf_status create_rows(const gf_context *context, gf_dtype dtype, int64_t count,
                             const gf_shape *row_shape, gf_tensor *tensor) {
  gf_shape shape = GF_SHAPE(count);
  GF_TRY(append_shape(&shape, row_shape));
  return gf_tensor_create_polled(context, dtype, &shape, tensor);
}

gf_status gf_table_export(const gf_context *context, const gf_table *table, gf_tensor *keys,
                          gf_tensor *values) {
  const int64_t size = gf_table_size(table), key_width = gf_shape_elements(&table->key_shape),
                value_width = gf_shape_elements(&table->value_shape);
  GF_TRY(create_rows(context, table->key_type, size, &table->key_shape, keys));
  GF_TRY(create_rows(context, table->value_type, size, &table->value_shape, values));
  int64_t row = 0;
  for (int i = last_layer(table); i >= 0; i--) {
    for (const gf_record *record = NULL;
         table->layers[i] && row < size &&
         (record = gf_table_layer_next(table->layers[i], record));) {
      gf_bytes key = gf_record_key(record);
      GF_TRY(gf_poll_after(context, work_of(key)));
      if (find_from(table, 0, key, gf_hash(0, key.data, key.size)) == record) {
        GF_TRY(write_row(context, keys, row, key_width, key));
        GF_TRY(write_row(context, values, row++, value_width, gf_record_value(record)));
      }
    }
  }
  GF_TRY(detach_strings(context, keys));
  return detach_strings(context, values);
}

gf_status gf_table_prepare_commit(const gf_context *context, const gf_table *table) {
  const gf_table_layer *changes = table->layers[0];
  return gf_table_layer_reserve(context, table->layers[1], changes->used_slots, changes->size);
}

void gf_table_commit(const gf_table *table) {
  const gf_table_layer *changes = table->layers[0];
  gf_table_layer *layer = table->layers[1];
  if (changes->hides_below) {
    if (layer->slots) {
      memset(layer->slots, 0, layer->slot_count * sizeof *layer->slots);
    }
    layer->used_slots = layer->size = 0;
    layer->added = 0;
    layer->hides_below = true;
  }
  layer->added += changes->added;
  for (const gf_record *record = NULL; (record = gf_table_layer_next(changes, record));) {
    gf_bytes key = gf_record_key(record);
    uint64_t hash = gf_hash(0, key.data, key.size);
    if (record->state == GF_RECORD_PRESENT) {
      gf_table_layer_put(layer, key, hash, gf_record_value(record), GF_RECORD_PRESENT);
    } else if (record->state == GF_RECORD_REMOVED) {
      remove_from(table, 1, key, hash);
    }
  }
}
