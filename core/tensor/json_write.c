#include <inttypes.h>
#include <math.h>
#include <nettle/base64.h>
#include <unistr.h>

#include "core/tensor/decimal.h"
#include "core/tensor/json.h"

typedef struct GF_NAMED_FIELDS tensor_writer {
  const gf_context *context;
  gf_buffer *buffer;
  const gf_tensor *tensor;
  bool bare_tokens, always_base64;
  int64_t next;   // Element.
  int64_t turns;  // For polling: an empty tensor may have any number of rows.
} tensor_writer;

void gf_json_write_string(gf_bytes text, gf_buffer *buffer) {
  gf_buffer_append_text(buffer, "\"");
  size_t written = 0;
  for (size_t at = 0; at < text.size;) {
    ucs4_t code = text.data[at];
    int size = code < 0x80 ? 1 : u8_mbtouc(&code, text.data + at, text.size - at);
    if (code < ' ' || code == '"' || code == '\\' || code == 0xfffd) {
      gf_buffer_append(buffer, text.data + written, at - written);
      gf_buffer_printf(buffer, code == '"' || code == '\\' ? "\\%c" : "\\u%04x", code);
      written = at + size;
    }
    at += size;
  }
  if (written < text.size) {
    gf_buffer_append(buffer, text.data + written, text.size - written);
  }
  gf_buffer_append_text(buffer, "\"");
}

static void write_bytes(const tensor_writer *writer, gf_bytes bytes) {
  if (!writer->always_base64 && (bytes.size == 0 || !u8_check(bytes.data, bytes.size))) {
    gf_json_write_string(bytes, writer->buffer);
    return;
  }
  gf_buffer_append_text(writer->buffer, "{\"b64\":\"");
  size_t size = BASE64_ENCODE_RAW_LENGTH(bytes.size);
  uint8_t *room = gf_buffer_reserve(writer->buffer, size);
  if (room) {
    base64_encode_raw((char *)room, bytes.size, bytes.data);
    writer->buffer->size += size;
  }
  gf_buffer_append_text(writer->buffer, "\"}");
}

static char *write_real(const tensor_writer *writer, char *to, double value, bool single) {
  if (isfinite(value)) {
    return single ? gf_write_float(to, (float)value) : gf_write_double(to, value);
  }
  const char *quote = writer->bare_tokens ? "" : "\"";
  const char *word = isnan(value) ? "NaN" : value < 0 ? "-Infinity" : "Infinity";
  return stpcpy(stpcpy(stpcpy(to, quote), word), quote);
}

static char *write_number(const tensor_writer *writer, char *to, int64_t index) {
  const gf_tensor *tensor = writer->tensor;
  switch (tensor->dtype) {
    case GF_FLOAT:
      return write_real(writer, to, ((const float *)tensor->data)[index], true);
    case GF_HALF:
    case GF_BFLOAT16:
    case GF_DOUBLE:
      return write_real(writer, to, gf_tensor_real(tensor, index), tensor->dtype != GF_DOUBLE);
    case GF_COMPLEX64:
    case GF_COMPLEX128: {
      bool single = tensor->dtype == GF_COMPLEX64;
      gf_tensor parts = {.dtype = single ? GF_FLOAT : GF_DOUBLE, .data = tensor->data};
      to = write_real(writer, stpcpy(to, "["), gf_tensor_real(&parts, 2 * index), single);
      to = write_real(writer, stpcpy(to, ","), gf_tensor_real(&parts, 2 * index + 1), single);
      return stpcpy(to, "]");
    }
    case GF_BOOL:
      return stpcpy(to, ((const uint8_t *)tensor->data)[index] ? "true" : "false");
    case GF_UINT64:
      return gf_write_unsigned(to, ((const uint64_t *)tensor->data)[index]);
    default:
      return gf_write_signed(to, gf_tensor_int(tensor, index));
  }
}

// Writes the next elements with commas between them. Numbers are gathered, to append less often.
static gf_status write_elements(tensor_writer *writer, int64_t count) {
  enum { BATCH = 128 };
  char text[BATCH * (2 * GF_DECIMAL_SIZE + 4)];
  bool strings = writer->tensor->dtype == GF_STRING;
  for (int64_t done = 0; done < count && !writer->buffer->failure;) {
    char *to = text;
    for (int64_t stop = GF_MIN(count, done + (strings ? 1 : BATCH)); done < stop; done++) {
      *to = ',';
      to += done > 0;
      to = strings ? to : write_number(writer, to, writer->next++);
    }
    gf_buffer_append(writer->buffer, text, (size_t)(to - text));
    if (strings) {
      write_bytes(writer, ((const gf_bytes *)writer->tensor->data)[writer->next++]);
    }
    GF_TRY(gf_context_poll_every(writer->context, writer->turns++));
  }
  return gf_buffer_status(writer->buffer);
}

// Writes the next block of those sizes, as nested arrays.
static gf_status write_block(tensor_writer *writer, const int64_t *sizes, int rank) {
  gf_buffer *buffer = writer->buffer;
  if (rank == 0) {
    return write_elements(writer, 1);
  }
  gf_buffer_append(buffer, "[", 1);
  GF_TRY(rank == 1 ? write_elements(writer, sizes[0]) : GF_OK);
  for (int64_t i = 0; rank > 1 && i < sizes[0]; i++) {
    gf_buffer_append(buffer, ",", i > 0);
    GF_TRY(write_block(writer, sizes + 1, rank - 1));
  }
  gf_buffer_append(buffer, "]", 1);
  return buffer->failure ? gf_buffer_status(buffer)
                         : gf_context_poll_every(writer->context, writer->turns++);
}

gf_status gf_json_write_tensor(const gf_context *context, const gf_tensor *tensor,
                               gf_buffer *buffer) {
  GF_TRY(gf_tensor_size_of(tensor->dtype, &tensor->shape, &(size_t){0}));
  tensor_writer writer = {.context = context, .buffer = buffer, .tensor = tensor};
  return write_block(&writer, &(int64_t){gf_tensor_elements(tensor)}, 1);
}

// Writes what is next of each tensor, past its first `skipped` axes.
static gf_status write_object(tensor_writer *writers, size_t count, const char *const *names,
                              int skipped, gf_buffer *buffer) {
  gf_buffer_append(buffer, "{", count != 1);
  for (size_t i = 0; i < count; i++) {
    if (count != 1) {
      gf_buffer_append(buffer, ",", i > 0);
      gf_json_write_string(gf_bytes_of(names[i]), buffer);
      gf_buffer_append(buffer, ":", 1);
    }
    const gf_shape *shape = &writers[i].tensor->shape;
    GF_TRY(write_block(&writers[i], shape->dims + skipped, shape->rank - skipped));
  }
  gf_buffer_append(buffer, "}", count != 1);
  return gf_buffer_status(buffer);
}

gf_status gf_json_write_named(const gf_context *context, gf_json_layout layout, size_t count,
                              const char *const *names, const gf_tensor *tensors,
                              gf_buffer *buffer) {
  GF_SCRATCH(scratch, context);
  tensor_writer *writers;
  GF_NEW(writers, &scratch, count);
  for (size_t i = 0; i < count; i++) {
    GF_TRY(gf_tensor_size_of(tensors[i].dtype, &tensors[i].shape, &(size_t){0}));
    const char *suffix = strrchr(names[i], '_');
    writers[i] = (tensor_writer){.context = context,
                                 .buffer = buffer,
                                 .tensor = &tensors[i],
                                 .bare_tokens = true,
                                 .always_base64 = suffix && gf_streq(suffix, "_bytes")};
  }
  if (layout == GF_JSON_COLUMNS || count == 1) {
    return write_object(writers, count, names, 0, buffer);
  }
  int64_t rows = count ? gf_shape_dim(&tensors[0].shape, 0) : 0;
  for (size_t i = 0; i < count; i++) {
    GF_REQUIRE(rows >= 0 && gf_shape_dim(&tensors[i].shape, 0) == rows,
               "output '%s' of shape %s has no batch axis in common with the others, so they "
               "cannot be given as rows; send \"inputs\" instead of \"instances\"",
               names[i], GF_SHAPE_TEXT(&tensors[i].shape));
  }
  gf_buffer_append(buffer, "[", 1);
  for (int64_t row = 0; row < rows; row++) {
    gf_buffer_append(buffer, ",", row > 0);
    GF_TRY(write_object(writers, count, names, 1, buffer));
  }
  gf_buffer_append(buffer, "]", 1);
  return gf_buffer_status(buffer);
}
