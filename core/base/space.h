// Gives out offsets in a run's memory while it is planned. What is given back is reused lowest
// first, which keeps a run within as little cache as possible. It is freestanding, for the DSP.
#pragma once

#include <stdint.h>

#include "core/base/fields.h"

// With more holes than this the smallest is forgotten, so that planning takes linear time.
enum { GF_MOST_HOLES = 128 };

typedef struct gf_hole {
  int64_t begin, end;
} gf_hole;

// It starts with no holes, at the size that is to stay unused.
typedef struct GF_NAMED_FIELDS gf_space {
  int64_t size;  // All that is needed so far. It stops at INT64_MAX.
  int count;
  gf_hole holes[GF_MOST_HOLES + 1];  // In order.
} gf_space;

static inline gf_hole gf_hole_at(int64_t begin, int64_t bytes) {
  return (gf_hole){begin, bytes > INT64_MAX - begin ? INT64_MAX : begin + bytes};
}

static inline void gf_space_drop_hole(gf_space *space, int index) {
  for (space->count--; index < space->count; index++) {
    space->holes[index] = space->holes[index + 1];
  }
}

static inline int64_t gf_space_take(gf_space *space, int64_t bytes) {
  int at = 0;
  while (at < space->count && space->holes[at].end - space->holes[at].begin < bytes &&
         space->holes[at].end != space->size) {
    at++;
  }
  const gf_hole taken = gf_hole_at(at < space->count ? space->holes[at].begin : space->size, bytes);
  space->size = taken.end > space->size ? taken.end : space->size;
  if (at < space->count) {
    space->holes[at].begin = taken.end;
    if (taken.end >= space->holes[at].end) {
      gf_space_drop_hole(space, at);
    }
  }
  return taken.begin;
}

static inline void gf_space_give_back(gf_space *space, int64_t begin, int64_t bytes) {
  gf_hole freed = gf_hole_at(begin, bytes), *holes = space->holes;
  int at = 0;
  while (at < space->count && holes[at].end < freed.begin) {
    at++;
  }
  while (at < space->count && holes[at].begin <= freed.end) {
    freed.begin = holes[at].begin < freed.begin ? holes[at].begin : freed.begin;
    freed.end = holes[at].end > freed.end ? holes[at].end : freed.end;
    gf_space_drop_hole(space, at);
  }
  for (int i = space->count++; i > at; i--) {
    holes[i] = holes[i - 1];
  }
  holes[at] = freed;
  if (space->count > GF_MOST_HOLES) {
    int smallest = 0;
    for (int i = 1; i < space->count; i++) {
      if (holes[i].end - holes[i].begin < holes[smallest].end - holes[smallest].begin) {
        smallest = i;
      }
    }
    gf_space_drop_hole(space, smallest);
  }
}
