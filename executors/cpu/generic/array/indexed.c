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

gf_status gf_gather_rows(const gf_context *context, gf_row_gather gather) {
  if (gather.row_bytes == 0) {
    return GF_OK;
  }
  return gf_parallel_for(context, gather.batch * gather.outer * gather.count,
                         gf_ceil_div(GF_COPY_GRAIN, (int64_t)gather.row_bytes + 8), gather_range,
                         &gather);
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

void gf_place_rows(void *to, const int64_t *positions, const void *from, int step, int64_t count,
                   size_t row_bytes) {
  GF_WITH_WIDTH((int64_t)row_bytes, place_rows, to, positions, from, step, row_bytes ? count : 0);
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

void gf_deal_rows(char **ends, const int32_t *parts, const void *from, int64_t count,
                  size_t row_bytes) {
  GF_WITH_WIDTH((int64_t)row_bytes, deal_rows, ends, parts, from, row_bytes ? count : 0);
}

GF_WIDE_VECTORS static int64_t count_outside(const int64_t *indices, int64_t count, int64_t low,
                                             int64_t end) {
  int64_t outside = 0;
  for (int64_t i = 0; i < count; i++) {
    outside += (indices[i] < low) | (indices[i] >= end);
  }
  return outside;
}

int64_t gf_first_outside(const int64_t *indices, int64_t count, int64_t low, int64_t end) {
  int64_t at = count_outside(indices, count, low, end) ? 0 : count;
  while (at < count && indices[at] >= low && indices[at] < end) {
    at++;
  }
  return at;
}
