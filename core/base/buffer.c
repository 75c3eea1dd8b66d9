#include "core/base/buffer.h"

#include <stdarg.h>
#include <stdio.h>

#include "core/base/accounting.h"

enum { FIRST_CAPACITY = 256 };

void gf_buffer_free(gf_buffer *buffer) {
  gf_free(buffer->data);
  gf_status_free(buffer->failure);
  *buffer = gf_buffer_make(buffer->budget, buffer->limit, buffer->limit_name);
}

uint8_t *gf_buffer_reserve(gf_buffer *buffer, size_t extra) {
  if (buffer->failure) {
    return NULL;
  }
  if (buffer->data && extra <= buffer->capacity - buffer->size) {
    return buffer->data + buffer->size;
  }
  if (extra > buffer->limit - buffer->size) {
    buffer->failure = gf_error(GF_RESOURCE_EXHAUSTED, "past the limit of %zu bytes on %s",
                               buffer->limit, buffer->limit_name);
    return NULL;
  }
  size_t doubled = GF_MIN(GF_MAX(buffer->capacity * 2, FIRST_CAPACITY), buffer->limit);
  size_t capacity = GF_MAX(doubled, buffer->size + extra);
  uint8_t *data = gf_alloc(buffer->budget, capacity);
  if (!data) {
    buffer->failure = gf_no_memory();
    return NULL;
  }
  gf_copy(data, buffer->data, buffer->size);
  gf_free(buffer->data);
  buffer->data = data;
  buffer->capacity = capacity;
  return data + buffer->size;
}

void gf_buffer_append(gf_buffer *buffer, const void *data, size_t size) {
  uint8_t *end = gf_buffer_reserve(buffer, size);
  if (end) {
    gf_copy(end, data, size);
    buffer->size += size;
  }
}

void gf_buffer_append_text(gf_buffer *buffer, const char *text) {
  gf_buffer_append(buffer, text, strlen(text));
}

void gf_buffer_printf(gf_buffer *buffer, const char *format, ...) {
  // The first try usually fits; the second has exactly the room that the first reported.
  for (size_t wanted = 1; gf_buffer_reserve(buffer, wanted);) {
    size_t room = buffer->capacity - buffer->size;
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf((char *)buffer->data + buffer->size, room, format, arguments);
    va_end(arguments);
    if ((size_t)length < room) {
      buffer->size += (size_t)length;
      return;
    }
    wanted = length < 0 ? SIZE_MAX : (size_t)length + 1;
  }
}

gf_status gf_buffer_status(const gf_buffer *buffer) {
  gf_status failure = buffer->failure;
  if (!failure) {
    return GF_OK;
  }
  return gf_status_with_shortage(
      gf_error(gf_status_code(failure), "%s", gf_status_message(failure)),
      gf_status_shortage(failure));
}

gf_status gf_buffer_finish(gf_buffer *buffer, gf_blob **blob) {
  gf_buffer_reserve(buffer, 0);
  GF_TRY(gf_buffer_status(buffer));
  *blob = gf_blob_adopt(buffer->budget, buffer->data, buffer->size);
  *buffer = gf_buffer_make(buffer->budget, buffer->limit, buffer->limit_name);
  return *blob ? GF_OK : gf_no_memory();
}
