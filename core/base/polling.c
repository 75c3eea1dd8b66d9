#include "core/base/polling.h"

#include "core/base/strmap.h"

_Thread_local int64_t gf_unpolled_work;

gf_status gf_set_polled(const gf_context *context, void *to, int byte, size_t size) {
  GF_FOR_EACH_BYTE_SPAN(context, span, size) {
    memset((char *)to + span.first, byte, (size_t)span.count);
  }
  return GF_OK;
}

gf_status gf_equal_polled(const gf_context *context, gf_bytes a, gf_bytes b, bool *equal) {
  *equal = a.size == b.size;
  GF_FOR_EACH_BYTE_SPAN(context, span, *equal ? a.size : 0) {
    *equal = memcmp(a.data + span.first, b.data + span.first, (size_t)span.count) == 0;
  }
  return GF_OK;
}

gf_status gf_hash_polled(const gf_context *context, gf_bytes bytes, uint64_t *hash) {
  *hash = 0;
  GF_FOR_EACH_BYTE_SPAN(context, span, bytes.size) {
    *hash = gf_hash(*hash, bytes.data + span.first, (size_t)span.count);
  }
  return GF_OK;
}
