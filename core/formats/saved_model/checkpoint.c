#include "core/formats/saved_model/checkpoint.h"

#include "core/formats/recognize.h"
#include "core/formats/saved_model/shape_proto.h"
#include "core/formats/saved_model/sorted_table.h"
#include "core/formats/wire.h"
#include "core/tensor/cursor.h"
#include "proto/saved_model.pb-c.h"

enum { WHOLE_AXIS = -1, MOST_SHARDS = 99999 };

struct GF_NAMED_FIELDS gf_checkpoint {
  const gf_context *context;
  gf_arena *arena;
  gf_files files;
  const char *prefix;
  gf_sorted_table index;
  int shard_count;
  gf_bytes *shards;  // Null data until read.
};

// A box within a tensor.
typedef struct box {
  int64_t start[GF_MAX_RANK];
  gf_shape lengths;  // Each may be WHOLE_AXIS.
} box;

static gf_status read_file(gf_checkpoint *self, const char *name, gf_bytes *contents) {
  GF_TRY_ALLOC(name);
  GF_TRY(self->files.read(self->files.argument, self->arena, name, contents));
  return gf_status_prefix(gf_refuse_lfs_pointer(*contents), "%s", name);
}

// Gives null if there is no such key.
static gf_status find(gf_checkpoint *self, gf_bytes key, const ProtobufCMessageDescriptor *type,
                      void *message_pointer) {
  int64_t found = gf_strmap_get(&self->index.keys, key);
  return found == GF_NOT_MAPPED
             ? GF_OK
             : gf_wire_unpack(self->context, self->arena, type, self->index.values.items[found], 0,
                              message_pointer);
}

gf_status gf_checkpoint_open(const gf_context *context, gf_arena *arena, gf_files files,
                             const char *prefix, gf_checkpoint **checkpoint) {
  gf_checkpoint *self;
  GF_NEW(self, arena, 1);
  *self = (gf_checkpoint){.context = context, .arena = arena, .files = files, .prefix = prefix};
  gf_bytes index;
  GF_TRY(read_file(self, gf_arena_printf(arena, "%s.index", prefix), &index));
  GF_TRY(gf_status_prefix(gf_sorted_table_read(context, arena, index, &self->index), "%s.index",
                          prefix));
  Tf__BundleHeaderProto *header = NULL;
  GF_TRY(find(self, gf_bytes_of(""), &tf__bundle_header_proto__descriptor, &header));
  GF_REQUIRE(header && header->num_shards > 0 && header->num_shards <= MOST_SHARDS,
             "%s.index is not the index of a V2 checkpoint", prefix);
  if (header->endianness) {
    return gf_unimplemented("the checkpoint was written on a big-endian machine");
  }
  self->shard_count = header->num_shards;
  GF_NEW(self->shards, arena, self->shard_count);
  *checkpoint = self;
  return GF_OK;
}

static gf_status stored_bytes(gf_checkpoint *self, const Tf__BundleEntryProto *entry,
                              gf_bytes *bytes) {
  GF_REQUIRE(entry->shard_id >= 0 && entry->shard_id < self->shard_count, "its shard is unknown");
  gf_bytes *shard = &self->shards[entry->shard_id];
  if (!shard->data) {
    const char *name = gf_arena_printf(self->arena, "%s.data-%05d-of-%05d", self->prefix,
                                       entry->shard_id, self->shard_count);
    GF_TRY(read_file(self, name, shard));
  }
  size_t offset = (size_t)entry->offset, size = (size_t)entry->size;
  GF_REQUIRE(offset <= shard->size && size <= shard->size - offset, "its data file is cut short");
  *bytes = size ? (gf_bytes){shard->data + offset, size} : gf_bytes_of("");
  return GF_OK;
}

// The lengths come first, then their checksum, then the text. `crc` counts each length as 32 bits.
static gf_status read_strings(gf_checkpoint *self, gf_bytes rest, gf_constant *value,
                              uint32_t *crc) {
  gf_bytes *strings;
  GF_REQUIRE((size_t)value->stored <= rest.size, "its strings are malformed");
  GF_NEW(strings, self->arena, value->stored);
  for (int64_t i = 0; i < value->stored; i++) {
    uint64_t size;
    GF_REQUIRE(gf_wire_read_varint(&rest, &size) && size <= UINT32_MAX,
               "its strings are malformed");
    strings[i].size = size;
    *crc = gf_crc32c(*crc, &size, sizeof(uint32_t));
  }
  *crc = gf_crc32c(*crc, rest.data, rest.size);
  size_t at = sizeof(uint32_t);
  for (int64_t i = 0; i < value->stored; at += strings[i++].size) {
    GF_REQUIRE(at + strings[i].size <= rest.size, "its strings are malformed");
    strings[i].data = rest.data + at;
  }
  value->data = strings;
  return GF_OK;
}

static gf_status describe(const Tf__BundleEntryProto *entry, gf_constant *value, size_t *size) {
  *value = (gf_constant){.dtype = (gf_dtype)entry->dtype, .shape = GF_SCALAR_SHAPE};
  GF_TRY(entry->shape ? gf_shape_from_proto(entry->shape, &value->shape) : GF_OK);
  GF_TRY(gf_tensor_size_of(value->dtype, &value->shape, size));
  value->stored = gf_shape_elements(&value->shape);
  value->listed = value->dtype == GF_STRING;
  return GF_OK;
}

static gf_status read_entry(gf_checkpoint *self, const Tf__BundleEntryProto *entry,
                            gf_constant *value) {
  size_t size;
  gf_bytes bytes;
  uint32_t crc = 0;
  GF_TRY(describe(entry, value, &size));
  GF_TRY(stored_bytes(self, entry, &bytes));
  if (value->dtype == GF_STRING) {
    GF_TRY(read_strings(self, bytes, value, &crc));
  } else {
    GF_REQUIRE(bytes.size == size, "it has %zu bytes where its shape needs %zu", bytes.size, size);
    crc = gf_crc32c(0, bytes.data, size);
    value->data = bytes.data;
  }
  GF_REQUIRE(gf_mask_crc(crc) == entry->crc32c,
             "its checksum is wrong: the data file is damaged, or belongs to another checkpoint");
  for (size_t i = 0; value->dtype == GF_BOOL && i < size; i++) {
    GF_REQUIRE(bytes.data[i] <= 1, "a bool is neither 0 nor 1");
  }
  return gf_context_poll(self->context);
}

// The order-keeping code for a signed number: big-endian, after a set bit for each byte it takes.
static uint8_t *write_ordered(uint8_t *to, int64_t value) {
  int size = 1;
  while (size < 8 && (value < 0 ? ~value : value) >> (7 * size - 1)) {
    size++;
  }
  for (int i = 0; i < size; i++) {
    to[i] = (uint8_t)(value >> 8 * (size - 1 - i));
  }
  to[0] ^= (uint8_t)(0xff00 >> size);
  return to + size;
}

// Gives null if that part was not saved as such.
static gf_status find_part(gf_checkpoint *self, const char *name, const box *part,
                           Tf__BundleEntryProto **entry) {
  uint8_t *key = gf_arena_alloc(self->arena, 2 * strlen(name) + 5 + 16 * GF_MAX_RANK), *to = key;
  GF_TRY_ALLOC(key);
  for (*to++ = 0; *name; name++) {
    to = mempcpy(to, (uint8_t[]){*name, 0}, *name == '\xff' ? 2 : 1);
  }
  to = mempcpy(to, (uint8_t[]){0, 1, 1, part->lengths.rank}, 4);
  for (int axis = 0; axis < part->lengths.rank; axis++) {
    to = write_ordered(write_ordered(to, part->start[axis]), part->lengths.dims[axis]);
  }
  *entry = NULL;
  return find(self, (gf_bytes){key, (size_t)(to - key)}, &tf__bundle_entry_proto__descriptor,
              entry);
}

static gf_status shape_of_part(const box *part, const gf_shape *whole, gf_shape *shape) {
  *shape = part->lengths;
  GF_REQUIRE(shape->rank == whole->rank && shape->rank > 0, "a part has the wrong rank");
  for (int axis = 0; axis < shape->rank; axis++) {
    int64_t *size = &shape->dims[axis], start = part->start[axis];
    *size = *size == WHOLE_AXIS ? whole->dims[axis] : *size;
    GF_REQUIRE(start >= 0 && *size >= 0 && start <= whole->dims[axis] - *size,
               "a part lies outside shape %s", GF_SHAPE_TEXT(whole));
  }
  return GF_OK;
}

static gf_status read_part(gf_checkpoint *self, const Tf__BundleEntryProto *entry, const box *part,
                           const gf_constant *whole, gf_constant *value) {
  gf_shape shape;
  GF_TRY(shape_of_part(part, &whole->shape, &shape));
  GF_REQUIRE(entry, "one of its parts is missing");
  GF_TRY(read_entry(self, entry, value));
  GF_REQUIRE(value->dtype == whole->dtype && gf_shape_equal(&value->shape, &shape),
             "a part has the wrong type or shape");
  return GF_OK;
}

// Copies between a part and its place in the whole, a row at a time.
static void copy_part(const gf_constant *part, const int64_t *start, const gf_constant *whole,
                      bool into_whole) {
  size_t element = gf_dtype_size(whole->dtype);
  int64_t strides[GF_MAX_RANK], row = gf_shape_dim(&part->shape, -1);
  gf_shape_strides(&whole->shape, strides);
  for (int64_t done = 0; done < part->stored; done += row) {
    int64_t offset = 0, rest = done;
    for (int axis = whole->shape.rank - 1; axis >= 0; rest /= part->shape.dims[axis--]) {
      offset += (start[axis] + rest % part->shape.dims[axis]) * strides[axis];
    }
    char *in_part = (char *)part->data + done * element;
    char *in_whole = (char *)whole->data + offset * element;
    memcpy(into_whole ? in_whole : in_part, into_whole ? in_part : in_whole, row * element);
  }
}

static gf_status read_whole(gf_checkpoint *self, const char *key, const Tf__BundleEntryProto *entry,
                            gf_constant *whole) {
  if (entry->n_slices == 0) {
    return read_entry(self, entry, whole);
  }
  size_t size;
  GF_TRY(describe(entry, whole, &size));
  GF_TRY_ALLOC(whole->data = gf_arena_zeroed(self->arena, 1, size));
  int64_t covered = 0;
  for (size_t i = 0; i < entry->n_slices && covered <= whole->stored; i++) {
    const Tf__TensorSliceProto *slice = entry->slices[i];
    box part = {0};
    for (size_t axis = 0; axis < slice->n_extent; axis++) {
      const Tf__TensorSliceProto__Extent *extent = slice->extent[axis];
      GF_TRY(gf_shape_append(&part.lengths, extent->has_length_case ? extent->length : WHOLE_AXIS));
      part.start[axis] = extent->start;
    }
    Tf__BundleEntryProto *stored;
    gf_constant value;
    GF_TRY(find_part(self, key, &part, &stored));
    GF_TRY(read_part(self, stored, &part, whole, &value));
    copy_part(&value, part.start, whole, true);
    covered += value.stored;
  }
  GF_REQUIRE(covered == whole->stored, "its parts do not add up to its shape");
  return GF_OK;
}

// The whole shape, which the index has too, comes before the last space.
static gf_status parse_slice(const char *text, box *part) {
  const char *space = strrchr(text, ' ');
  gf_cursor cursor = gf_cursor_of(gf_bytes_of(space ? space + 1 : ""));
  *part = (box){0};
  do {
    uint64_t start = 0, length = (uint64_t)WHOLE_AXIS;
    GF_REQUIRE(gf_cursor_take(&cursor, '-') || (gf_cursor_take_digits(&cursor, 10, 18, &start) &&
                                                gf_cursor_take(&cursor, ',') &&
                                                gf_cursor_take_digits(&cursor, 10, 18, &length)),
               "slice '%s' is malformed", text);
    GF_TRY(gf_shape_append(&part->lengths, (int64_t)length));
    part->start[part->lengths.rank - 1] = (int64_t)start;
  } while (gf_cursor_take(&cursor, ':'));
  return GF_OK;
}

static gf_status read_tensor(gf_checkpoint *self, const char *key, const char *slice,
                             gf_constant *value) {
  Tf__BundleEntryProto *entry = NULL, *stored;
  GF_TRY(*key ? find(self, gf_bytes_of(key), &tf__bundle_entry_proto__descriptor, &entry) : GF_OK);
  GF_REQUIRE(entry, "there is no such tensor");
  if (!*slice) {
    return read_whole(self, key, entry, value);
  }
  box part;
  gf_constant whole;
  GF_TRY(parse_slice(slice, &part));
  GF_TRY(describe(entry, &whole, &(size_t){0}));
  GF_TRY(find_part(self, key, &part, &stored));
  if (stored) {
    return read_part(self, stored, &part, &whole, value);
  }
  *value = whole;
  GF_TRY(shape_of_part(&part, &whole.shape, &value->shape));
  GF_TRY(read_whole(self, key, entry, &whole));
  value->stored = gf_shape_elements(&value->shape);
  GF_TRY_ALLOC(value->data =
                   gf_arena_alloc(self->arena, value->stored * gf_dtype_size(whole.dtype)));
  copy_part(value, part.start, &whole, false);
  return GF_OK;
}

gf_status gf_checkpoint_read(gf_checkpoint *checkpoint, const char *key, const char *slice,
                             gf_constant *value) {
  return gf_status_prefix(read_tensor(checkpoint, key, slice, value), "'%s' in the checkpoint",
                          key);
}
