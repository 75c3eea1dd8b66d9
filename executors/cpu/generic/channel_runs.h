// Walks a range of the elements of a tensor [outer, channels, inner] in runs that a vector loop can
// take: within one channel, or, if `inner` is one, across neighbouring channels.
#pragma once

#include "core/base/bytes.h"
#include "core/base/status.h"

typedef struct GF_NAMED_FIELDS gf_channel_run {
  int64_t first, count;  // Elements.
  int64_t channel;       // Of the first one.
} gf_channel_run;

static inline gf_channel_run gf_first_channel_run(int64_t begin, int64_t end, int64_t channels,
                                                  int64_t inner) {
  int64_t length = inner > 1 ? inner : channels;
  return (gf_channel_run){.first = begin,
                          .count = GF_MIN(length - begin % length, end - begin),
                          .channel = begin / inner % channels};
}

static inline gf_channel_run gf_next_channel_run(gf_channel_run run, int64_t end, int64_t channels,
                                                 int64_t inner) {
  int64_t first = run.first + run.count;
  return (gf_channel_run){.first = first,
                          .count = GF_MIN(inner > 1 ? inner : channels, end - first),
                          .channel = inner > 1 && run.channel + 1 < channels ? run.channel + 1 : 0};
}

#define GF_FOR_EACH_CHANNEL_RUN(run, begin, end, channels, inner)                             \
  for (gf_channel_run run = gf_first_channel_run(begin, end, channels, inner); run.count > 0; \
       run = gf_next_channel_run(run, end, channels, inner))
