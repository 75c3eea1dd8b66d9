// Loops and copies that notice a deadline, however large their data. Each thread adds up the work
// that it reports here, in simple operations, and polls the context once a span of it is done. So
// short loops cost an addition, and a nest of them polls as often as one long loop does.
#pragma once

#include "core/base/arena.h"
#include "core/base/context.h"

enum {
  GF_POLL_SPAN = 1 << 15,  // Some tens of microseconds; milliseconds if each step misses the cache.
  GF_BYTES_A_STEP = 4,     // Of a copy, a comparison or a hash.
};

extern _Thread_local int64_t gf_unpolled_work __attribute__((tls_model("initial-exec")));

static inline gf_status gf_poll_after(const gf_context *context, int64_t work) {
  if (__builtin_expect((gf_unpolled_work += work) < GF_POLL_SPAN, 1)) {
    return GF_OK;
  }
  gf_unpolled_work = 0;
  return gf_context_poll(context);
}

// How many of the turns that are left make a span, if each is worth `work`.
static inline int64_t gf_span_turns(int64_t left, int64_t work) {
  return gf_saturating_mul(left, work) <= GF_POLL_SPAN ? left : gf_ceil_div(GF_POLL_SPAN, work);
}

// A loop's condition that is true, or returns the error.
#define GF_GOES_ON(context, work)             \
  ({                                          \
    GF_TRY(gf_poll_after((context), (work))); \
    true;                                     \
  })

typedef struct gf_span {
  int64_t first, count;
} gf_span;

// The loops below return the error from the function that they are in.

// Cuts `total` items, each worth `work`, into spans.
#define GF_FOR_EACH_SPAN(context, span, total, work)                       \
  for (gf_span span = {.first = 0};                                        \
       ((span).count = gf_span_turns((total) - (span).first, work)) > 0 && \
       GF_GOES_ON(context, (span).count * (work));                         \
       (span).first += (span).count)

// Counts `i` through [first, end), for turns that are each worth `work`. Within a span it is a
// plain loop, which the compiler may vectorise.
#define GF_POLLED_FOR_ROWS(context, i, first, end, work)                                    \
  for (int64_t i = (first), i##_stop = i, i##_end = (end);                                  \
       i == i##_stop && i < i##_end &&                                                      \
       GF_GOES_ON(context, ((i##_stop += gf_span_turns(i##_end - i, work)) - i) * (work));) \
    for (; i < i##_stop; i++)

#define GF_POLLED_FOR(context, i, first, end) GF_POLLED_FOR_ROWS(context, i, first, end, 1)

// Cuts `size` bytes into spans.
#define GF_FOR_EACH_BYTE_SPAN(context, span, size)                                                 \
  for (gf_span span = {.first = 0}; ((span).count = GF_MIN((int64_t)(size) - (span).first,         \
                                                           GF_POLL_SPAN * GF_BYTES_A_STEP)) > 0 && \
                                    GF_GOES_ON(context, (span).count / GF_BYTES_A_STEP + 1);       \
       (span).first += (span).count)

// memcpy and memset. The pointers may be null if the size is zero.
static inline gf_status gf_copy_polled(const gf_context *context, void *to, const void *from,
                                       size_t size) {
  GF_FOR_EACH_BYTE_SPAN(context, span, size) {
    memcpy((char *)to + span.first, (const char *)from + span.first, (size_t)span.count);
  }
  return GF_OK;
}
gf_status gf_set_polled(const gf_context *context, void *to, int byte, size_t size);

// gf_bytes_equal.
gf_status gf_equal_polled(const gf_context *context, gf_bytes a, gf_bytes b, bool *equal);

// A secretly seeded hash, as gf_hash gives.
gf_status gf_hash_polled(const gf_context *context, gf_bytes bytes, uint64_t *hash);

// GF_NEW for as many elements as a tensor may have: uninitialised, or zeroed.
#define GF_NEW_UNSET(pointer, arena, count) \
  GF_TRY_ALLOC((pointer) = gf_arena_alloc(  \
                   (arena), (size_t)gf_saturating_mul((int64_t)(count), sizeof *(pointer))))
#define GF_NEW_POLLED(context, pointer, arena, count)                                            \
  do {                                                                                           \
    GF_NEW_UNSET(pointer, arena, count);                                                         \
    GF_TRY(gf_set_polled((context), (void *)(pointer), 0, (size_t)(count) * sizeof *(pointer))); \
  } while (0)

// GF_PUSH for a list that may grow as long. A push counts as work.
#define GF_PUSH_POLLED(context, arena, list, ...)                                       \
  do {                                                                                  \
    if ((list).count == (list).capacity) {                                              \
      const void *gf_former = (list).items;                                             \
      GF_NEW_UNSET((list).items, arena, (list).capacity = GF_MAX(2 * (list).count, 4)); \
      GF_TRY(gf_copy_polled((context), (list).items, gf_former,                         \
                            (list).count * sizeof *(list).items));                      \
    }                                                                                   \
    (list).items[(list).count] = (__VA_ARGS__);                                         \
    (list).count++;                                                                     \
    GF_TRY(gf_poll_after((context), 1));                                                \
  } while (0)

// gf_strmap_reserve. A map that grows by itself does not poll.
struct gf_strmap;
gf_status gf_strmap_reserve_polled(const gf_context *context, struct gf_strmap *map, size_t count);
