// Builds strings piece by piece, one after the other, in a kernel's scratch arena. It polls.
#pragma once

#include "executors/cpu/generic/kernel.h"

typedef struct GF_NAMED_FIELDS gf_writer {
  const gf_kernel_call *call;
  uint8_t *data;  // The string in hand.
  size_t size, capacity;
} gf_writer;

static inline gf_writer gf_writer_for(const gf_kernel_call *call) {
  return (gf_writer){.call = call};
}

gf_status gf_writer_grow(gf_writer *writer, size_t extra);

// Makes room for `extra` more bytes at data + size.
static inline gf_status gf_writer_reserve(gf_writer *writer, size_t extra) {
  return extra < writer->capacity - writer->size ? GF_OK : gf_writer_grow(writer, extra);
}

static inline gf_status gf_write(gf_writer *writer, gf_bytes bytes) {
  GF_TRY(gf_writer_reserve(writer, bytes.size));
  GF_TRY(
      gf_copy_polled(writer->call->context, writer->data + writer->size, bytes.data, bytes.size));
  writer->size += bytes.size;
  return gf_poll_after(writer->call->context, 1);
}

// Gives the string in hand, and starts the next.
static inline gf_bytes gf_writer_finish(gf_writer *writer) {
  const gf_bytes string = {writer->data, writer->size};
  if (writer->size > 0) {
    writer->data += writer->size;
    writer->capacity -= writer->size;
    writer->size = 0;
  }
  return string;
}
