// A growable byte buffer with a ceiling from birth. Its first failure sticks, so a writer appends
// freely and checks once.
#pragma once

#include "core/base/blob.h"

typedef struct GF_NAMED_FIELDS gf_buffer {
  uint8_t *data;
  size_t size, capacity;
  gf_budget *budget;
  size_t limit;
  const char *limit_name;  // Static text such as "reply size (--max-reply-size)".
  gf_status failure;
} gf_buffer;

static inline gf_buffer gf_buffer_make(gf_budget *budget, size_t limit, const char *limit_name) {
  return (gf_buffer){.budget = budget, .limit = limit, .limit_name = limit_name};
}

void gf_buffer_free(gf_buffer *buffer);
#define GF_AUTO_BUFFER GF_CLEANUP(gf_buffer_free) gf_buffer

// Room for `extra` more bytes at data + size, without changing the size. Null after a failure.
uint8_t *gf_buffer_reserve(gf_buffer *buffer, size_t extra);

void gf_buffer_append(gf_buffer *buffer, const void *data, size_t size);
void gf_buffer_append_text(gf_buffer *buffer, const char *text);
void gf_buffer_printf(gf_buffer *buffer, const char *format, ...) GF_PRINTF(2);

// A copy of the first failure, or success.
gf_status gf_buffer_status(const gf_buffer *buffer);

// Moves the contents into a new blob and leaves the buffer empty, or reports the failure.
gf_status gf_buffer_finish(gf_buffer *buffer, gf_blob **blob);

static inline gf_bytes gf_buffer_bytes(const gf_buffer *buffer) {
  return (gf_bytes){buffer->data, buffer->size};
}
