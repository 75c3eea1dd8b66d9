#include "executors/cpu/generic/array/indexed.h"

#include "core/base/bytes.h"
#include "executors/cpu/generic/copying.h"
#include "executors/cpu/generic/math/vector_libm.h"
#include "executors/cpu/threads/team.h"

static inline __attribute__((always_inline)) void pick_rows(char *restrict to,
                                                            const char *restrict from,
                                                            const int64_t *indices, int64_t count,
                                                            int64_t width) {
  for (int64_t i = 0; i < count; i++) {
    if (indices[i] < 0) {
      memset(to + i * width, 0, width);
    } else {
      gf_copy_bytes(to + i * width, from + indices[i] * width, width);
    }
  }
}

GF_WIDE_VECTORS static void gather_range(void *argument, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const gf_row_gather *gather = argument;
  const int64_t width = (int64_t)gather->row_bytes;
  int64_t plane = begin / gather->count, first = begin % gather->count;
  for (int64_t at = begin, run; at < end; at += run, plane++, first = 0) {
    run = GF_MIN(gather->count - first, end - at);
    char *to = (char *)gather->to + at * width;
    const char *from = (const char *)gather->from + plane * gather->limit * width;
    const int64_t *indices = gather->indices + plane / gather->outer * gather->count + first;
    GF_WITH_WIDTH(width, pick_rows, to, from, indices, run);
  }
}

// An item is a piece of a row.
static void gather_piece(void *argument, int64_t item, __attribute__((unused)) int64_t end,
                         __attribute__((unused)) int thread) {
  const gf_row_gather *gather = argument;
  const int64_t width = (int64_t)gather->row_bytes, pieces = gf_ceil_div(width, GF_COPY_GRAIN);
  const int64_t row = item / pieces, plane = row / gather->count,
                at = item % pieces * GF_COPY_GRAIN;
  const int64_t index =
      gather->indices[plane / gather->outer * gather->count + row % gather->count];
  const int64_t size = GF_MIN(GF_COPY_GRAIN, width - at);
  char *to = (char *)gather->to + row * width + at;
  if (index < 0) {
    memset(to, 0, size);
  } else {
    gf_copy_bytes(to, (const char *)gather->from + (plane * gather->limit + index) * width + at,
                  size);
  }
}

gf_status gf_gather_rows(const gf_context *context, gf_row_gather gather) {
  if (gather.row_bytes == 0) {
    return GF_OK;
  }
  const int64_t rows = gather.batch * gather.outer * gather.count;
  if (gather.row_bytes > GF_COPY_GRAIN) {
    return gf_parallel_for(context, rows * gf_ceil_div((int64_t)gather.row_bytes, GF_COPY_GRAIN), 1,
                           gather_piece, &gather);
  }
  return gf_parallel_for(context, rows, gf_ceil_div(GF_COPY_GRAIN, (int64_t)gather.row_bytes + 8),
                         gather_range, &gather);
}

static inline __attribute__((always_inline)) void place_rows(char *to, const int64_t *positions,
                                                             const char *from, int step,
                                                             int64_t count, int64_t width) {
  for (int64_t i = 0; i < count; i++) {
    if (positions[i] >= 0) {
      gf_copy_bytes(to + positions[i] * width, from + i * step * width, width);
    }
  }
}

gf_status gf_place_rows(const gf_context *context, void *to, const int64_t *positions,
                        const void *from, int step, int64_t count, size_t row_bytes) {
  const int64_t width = (int64_t)row_bytes;
  GF_FOR_EACH_SPAN(context, span, width ? count : 0, width / GF_BYTES_A_STEP + 1) {
    const char *rows = (const char *)from + span.first * step * width;
    if (width <= GF_COPY_GRAIN) {
      GF_WITH_WIDTH(width, place_rows, to, positions + span.first, rows, step, span.count);
    } else if (positions[span.first] >= 0) {  // The span is one row.
      GF_TRY(gf_copy_polled(context, (char *)to + positions[span.first] * width, rows, row_bytes));
    }
  }
  return GF_OK;
}

static inline __attribute__((always_inline)) void deal_rows(char **ends, const int32_t *parts,
                                                            const char *from, int64_t count,
                                                            int64_t width) {
  for (int64_t i = 0; i < count; i++) {
    char *to = ends[parts[i]];
    ends[parts[i]] = to + width;
    gf_copy_bytes(to, from + i * width, width);
  }
}

gf_status gf_deal_rows(const gf_context *context, char **ends, const int32_t *parts,
                       const void *from, int64_t count, size_t row_bytes) {
  const int64_t width = (int64_t)row_bytes;
  GF_FOR_EACH_SPAN(context, span, width ? count : 0, width / GF_BYTES_A_STEP + 1) {
    const char *rows = (const char *)from + span.first * width;
    if (width <= GF_COPY_GRAIN) {
      GF_WITH_WIDTH(width, deal_rows, ends, parts + span.first, rows, span.count);
    } else {  // The span is one row.
      GF_TRY(gf_copy_polled(context, ends[parts[span.first]], rows, row_bytes));
      ends[parts[span.first]] += width;
    }
  }
  return GF_OK;
}

GF_WIDE_VECTORS static int64_t count_outside(const int64_t *indices, int64_t count, int64_t low,
                                             int64_t end) {
  int64_t outside = 0;
  for (int64_t i = 0; i < count; i++) {
    outside += (indices[i] < low) | (indices[i] >= end);
  }
  return outside;
}

gf_status gf_find_outside(const gf_context *context, const int64_t *indices, int64_t count,
                          int64_t low, int64_t end, int64_t *position) {
  *position = count;
  GF_FOR_EACH_SPAN(context, span, count, 1) {
    if (count_outside(indices + span.first, span.count, low, end)) {
      for (*position = span.first; indices[*position] >= low && indices[*position] < end;) {
        ++*position;
      }
      break;
    }
  }
  return GF_OK;
}
