#include "executors/cpu/generic/text/writer.h"

gf_status gf_writer_grow(gf_writer *writer, size_t extra) {
  enum { LEAST_ROOM = 4096 };  // Many short strings share a block.
  const size_t capacity = 2 * writer->size + extra + LEAST_ROOM;
  uint8_t *data;
  GF_NEW_UNSET(data, writer->call->scratch, capacity);
  GF_TRY(gf_copy_polled(writer->call->context, data, writer->data, writer->size));
  writer->data = data;
  writer->capacity = capacity;
  return GF_OK;
}
