#include "core/tensor/npy.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistr.h>

#include "core/tensor/convert.h"
#include "core/tensor/cursor.h"
#include "core/tensor/raw.h"

static const char magic[] = "\x93NUMPY";
enum { MAGIC_SIZE = sizeof magic - 1, HEADER_ALIGNMENT = 64 };

static const char kinds[GF_DTYPE_COUNT] = {
    [GF_BOOL] = 'b',   [GF_INT8] = 'i',      [GF_INT16] = 'i',      [GF_INT32] = 'i',
    [GF_INT64] = 'i',  [GF_UINT8] = 'u',     [GF_UINT16] = 'u',     [GF_UINT32] = 'u',
    [GF_UINT64] = 'u', [GF_HALF] = 'f',      [GF_FLOAT] = 'f',      [GF_DOUBLE] = 'f',
    [GF_STRING] = 'S', [GF_COMPLEX64] = 'c', [GF_COMPLEX128] = 'c',
};

typedef struct GF_NAMED_FIELDS npy_header {
  gf_dtype dtype;
  gf_shape shape;
  size_t item_size;
  size_t swapped_size;  // Of the units whose bytes are in the other order; else 1.
  bool is_unicode, fortran_order;
} npy_header;

bool gf_is_npy(gf_bytes bytes) {
  return bytes.size >= MAGIC_SIZE && memcmp(bytes.data, magic, MAGIC_SIZE) == 0;
}

static bool take_quoted(gf_cursor *cursor, gf_bytes *text) {
  int quote = gf_cursor_peek(cursor);
  const uint8_t *close = quote == '\'' || quote == '"'
                             ? memchr(cursor->at + 1, quote, (size_t)(cursor->end - cursor->at - 1))
                             : NULL;
  if (close) {
    *text = (gf_bytes){cursor->at + 1, (size_t)(close - cursor->at - 1)};
    cursor->at = close + 1;
  }
  return close;
}

static gf_status parse_type(gf_cursor *cursor, npy_header *header) {
  gf_bytes text;
  GF_REQUIRE(take_quoted(cursor, &text), "it holds records; save one field as a plain array");
  gf_cursor type = gf_cursor_of(text);
  bool big_endian = gf_cursor_take(&type, '>');
  (void)(gf_cursor_take(&type, '<') || gf_cursor_take(&type, '|') || gf_cursor_take(&type, '='));
  int kind = type.at < type.end ? *type.at++ : '?';
  GF_REQUIRE(kind != 'O',
             "it holds pickled Python objects; save array.astype('float32'), or "
             "array.astype('S') for strings");
  uint64_t size;
  gf_cursor_take_digits(&type, 10, 10, &size);
  header->is_unicode = kind == 'U';
  header->item_size = header->is_unicode ? size * 4 : size;
  header->swapped_size = !big_endian || kind == 'S' ? 1 : kind == 'U' ? 4 : size >> (kind == 'c');
  header->dtype = kind == 'S' || kind == 'U' ? GF_STRING : GF_UNKNOWN_TYPE;
  for (gf_dtype dtype = GF_FLOAT; dtype < GF_DTYPE_COUNT; dtype++) {
    if (kind && kinds[dtype] == kind && gf_dtype_size(dtype) == size) {
      header->dtype = dtype;
    }
  }
  GF_REQUIRE(header->dtype && type.at == type.end,
             "its type '%.*s' is none of TensorFlow's; save array.astype('float32')",
             (int)GF_MIN(text.size, 20), text.data);
  return GF_OK;
}

static gf_status parse_shape(gf_cursor *cursor, gf_shape *shape) {
  GF_REQUIRE(gf_cursor_take(cursor, '('), "its shape is malformed");
  *shape = GF_SCALAR_SHAPE;
  while (!gf_cursor_take(cursor, ')')) {
    uint64_t size;
    GF_REQUIRE(gf_cursor_take_digits(cursor, 10, 20, &size) && size <= INT64_MAX,
               "its shape is malformed");
    GF_TRY(gf_shape_append(shape, (int64_t)size));
    gf_cursor_take(cursor, 'L');  // Python 2's long integers.
    gf_cursor_take(cursor, ',');
  }
  return GF_OK;
}

// The header is a Python dictionary.
static gf_status parse_header(gf_bytes text, npy_header *header) {
  gf_cursor cursor = gf_cursor_of(text);
  *header = (npy_header){.shape = GF_UNKNOWN_SHAPE};
  GF_REQUIRE(gf_cursor_take(&cursor, '{'), "its header is malformed");
  for (gf_bytes key; !gf_cursor_take(&cursor, '}'); gf_cursor_take(&cursor, ',')) {
    GF_REQUIRE(take_quoted(&cursor, &key) && gf_cursor_take(&cursor, ':'),
               "its header is malformed");
    if (gf_bytes_equal(key, gf_bytes_of("descr"))) {
      GF_TRY(parse_type(&cursor, header));
    } else if (gf_bytes_equal(key, gf_bytes_of("shape"))) {
      GF_TRY(parse_shape(&cursor, &header->shape));
    } else {
      header->fortran_order = gf_cursor_take_text(&cursor, "True");
      GF_REQUIRE(gf_bytes_equal(key, gf_bytes_of("fortran_order")) &&
                     (header->fortran_order || gf_cursor_take_text(&cursor, "False")),
                 "its header is malformed");
    }
  }
  GF_REQUIRE(header->dtype && header->shape.rank >= 0, "its header lacks a type or a shape");
  return GF_OK;
}

static gf_status split_file(gf_bytes bytes, npy_header *header, gf_bytes *data) {
  GF_REQUIRE(bytes.size >= MAGIC_SIZE + 6, "it is cut short");
  int version = bytes.data[MAGIC_SIZE];
  GF_REQUIRE(version >= 1 && version <= 3, "its version, %d, is unknown", version);
  size_t length = 0, length_size = version == 1 ? 2 : 4, start = MAGIC_SIZE + 2 + length_size;
  memcpy(&length, bytes.data + MAGIC_SIZE + 2, length_size);
  GF_REQUIRE(length <= bytes.size - start, "it is cut short");
  GF_TRY(parse_header((gf_bytes){bytes.data + start, length}, header));
  *data = (gf_bytes){bytes.data + start + length, bytes.size - start - length};
  int64_t needed = gf_saturating_mul(gf_shape_elements(&header->shape), (int64_t)header->item_size);
  GF_REQUIRE(data->size == (size_t)needed, "shape %s needs %" PRId64 " bytes, but it has %zu; %s",
             GF_SHAPE_TEXT(&header->shape), needed, data->size,
             data->size < (size_t)needed ? "is it cut short?" : "does it hold several arrays?");
  return gf_tensor_size_of(header->dtype, &header->shape, &(size_t){0});
}

// Copies the elements into row-major order and this machine's byte order.
static gf_status rearrange(const gf_context *context, const npy_header *header, gf_bytes data,
                           uint8_t *to) {
  const gf_shape *shape = &header->shape;
  size_t strides[GF_MAX_RANK], stride = header->item_size, from = 0;
  for (int i = 0; i < shape->rank; i++) {
    int axis = header->fortran_order ? i : shape->rank - 1 - i;
    strides[axis] = stride;
    stride *= (size_t)shape->dims[axis];
  }
  int64_t index[GF_MAX_RANK] = {0}, turn = 0;
  for (size_t done = 0; done < data.size; done += header->item_size) {
    for (size_t i = 0; i < header->item_size; i++) {
      to[done + i] = data.data[from + (i ^ (header->swapped_size - 1))];
    }
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
      from += strides[axis];
      if (++index[axis] < shape->dims[axis]) {
        break;
      }
      from -= strides[axis] * (size_t)index[axis];
      index[axis] = 0;
    }
    GF_TRY(gf_context_poll_every(context, turn++));
  }
  return GF_OK;
}

// Turns UTF-32 into UTF-8 in place.
static gf_status encode_utf8(uint8_t *text, size_t *size) {
  size_t length = 0;
  for (size_t at = 0; at < *size; at += sizeof(ucs4_t)) {
    ucs4_t code;
    memcpy(&code, text + at, sizeof code);
    int written = u8_uctomb(text + length, code, sizeof code);
    GF_REQUIRE(written > 0, "a string holds U+%X, which is not a character", code);
    length += (size_t)written;
  }
  *size = length;
  return GF_OK;
}

static gf_status read_strings(const gf_context *context, const npy_header *header, uint8_t *data,
                              gf_tensor *tensor) {
  GF_AUTO_TENSOR(slices);
  GF_TRY(gf_tensor_create(context->budget, GF_STRING, &header->shape, &slices));
  int64_t count = gf_tensor_elements(&slices);
  for (int64_t i = 0; i < count; i++, data += header->item_size) {
    size_t size = header->item_size;
    GF_TRY(header->is_unicode ? encode_utf8(data, &size) : GF_OK);
    while (size > 0 && data[size - 1] == 0) {
      size--;
    }
    ((gf_bytes *)slices.data)[i] = (gf_bytes){data, size};
    GF_TRY(gf_context_poll_every(context, i));
  }
  return gf_tensor_copy(context->budget, &slices, tensor);
}

static gf_status read_file(const gf_context *context, gf_blob *owner, gf_bytes bytes,
                           gf_tensor *tensor) {
  npy_header header;
  gf_bytes data;
  GF_TRY(split_file(bytes, &header, &data));
  if (header.dtype != GF_STRING && header.swapped_size == 1 && !header.fortran_order) {
    return gf_raw_read(context, owner, data, header.dtype, &header.shape, tensor);
  }
  GF_AUTO_BLOB(copy);
  GF_TRY_ALLOC(copy = gf_blob_create(context->budget, data.size));
  GF_TRY(rearrange(context, &header, data, copy->data));
  return header.dtype == GF_STRING
             ? read_strings(context, &header, copy->data, tensor)
             : gf_raw_read(context, copy, gf_blob_bytes(copy), header.dtype, &header.shape, tensor);
}

gf_status gf_npy_read(const gf_context *context, gf_blob *owner, gf_bytes bytes,
                      gf_tensor *tensor) {
  GF_REQUIRE(bytes.size < 4 || memcmp(bytes.data, "PK\3\4", 4) != 0,
             "this is a .npz or zip archive; send each array as a .npy file, from numpy.save");
  GF_REQUIRE(gf_is_npy(bytes), "this is not a .npy file; save the array with numpy.save");
  return gf_status_prefix(read_file(context, owner, bytes, tensor), "the .npy file");
}

static void write_header(char kind, size_t item_size, const gf_shape *shape, gf_buffer *buffer) {
  char text[GF_SHAPE_TEXT_SIZE + GF_MAX_RANK + 128];
  int size = sprintf(text, "{'descr': '%c%c%zu', 'fortran_order': False, 'shape': (",
                     kind == 'S' || item_size == 1 ? '|' : '<', kind, item_size);
  for (int i = 0; i < shape->rank; i++) {
    size += sprintf(text + size, "%s%" PRId64, i ? ", " : "", shape->dims[i]);
  }
  size += sprintf(text + size, "%s), }", shape->rank == 1 ? "," : "");
  int prefix = MAGIC_SIZE + 4,
      length = (int)gf_round_up(prefix + size + 1, HEADER_ALIGNMENT) - prefix;
  gf_buffer_append(buffer, magic, MAGIC_SIZE);
  gf_buffer_append(buffer, (uint8_t[]){1, 0, length & 0xff, length >> 8}, 4);
  gf_buffer_printf(buffer, "%-*s\n", length - 1, text);
}

static gf_status write_strings(const gf_tensor *tensor, gf_buffer *buffer) {
  const gf_bytes *strings = tensor->data;
  int64_t count = gf_tensor_elements(tensor);
  size_t width = 1;
  for (int64_t i = 0; i < count; i++) {
    GF_REQUIRE(strings[i].size == 0 || strings[i].data[strings[i].size - 1] != 0,
               "a string ends in a zero byte, which .npy would lose; ask for JSON or binary data");
    width = GF_MAX(width, strings[i].size);
  }
  write_header('S', width, &tensor->shape, buffer);
  uint8_t *to = gf_buffer_reserve(buffer, (size_t)gf_saturating_mul(count, (int64_t)width));
  for (int64_t i = 0; to && i < count; i++, to += width) {
    gf_copy(memset(to, 0, width), strings[i].data, strings[i].size);
    buffer->size += width;
  }
  return gf_buffer_status(buffer);
}

gf_status gf_npy_write(const gf_tensor *tensor, gf_buffer *buffer) {
  if (tensor->dtype == GF_STRING) {
    return write_strings(tensor, buffer);
  }
  gf_dtype dtype = tensor->dtype == GF_BFLOAT16 ? GF_FLOAT : gf_dtype_storage(tensor->dtype);
  size_t size;
  GF_TRY(gf_tensor_size_of(dtype, &tensor->shape, &size));
  write_header(kinds[dtype], gf_dtype_size(dtype), &tensor->shape, buffer);
  uint8_t *to = gf_buffer_reserve(buffer, size);
  if (to) {
    gf_convert(dtype, to, tensor->dtype, tensor->data, gf_tensor_elements(tensor));
    buffer->size += size;
  }
  return gf_buffer_status(buffer);
}
