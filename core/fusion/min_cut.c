#include "core/fusion/min_cut.h"

// Arcs come in pairs: arc ^ 1 runs the other way.
typedef struct GF_NAMED_FIELDS gf_arc {
  int32_t to, next;
  int64_t room;
} gf_arc;

enum { NONE = -1 };

typedef struct GF_NAMED_FIELDS flow {
  gf_arc *arcs;
  int32_t vertex_count;
  int32_t *first, *current;  // By vertex: its list of arcs, and how far this phase has tried it.
  int32_t *distance;
  int32_t *work;  // The search's queue, or the path's arcs.
  int64_t allowance;
} flow;

gf_status gf_network_add(gf_network *network, int32_t from, int32_t to, int64_t capacity) {
  GF_PUSH(network->arena, network->arcs, (gf_arc){.to = to, .next = NONE, .room = capacity});
  GF_PUSH(network->arena, network->arcs, (gf_arc){.to = from, .next = NONE, .room = 0});
  return GF_OK;
}

static bool reaches_sink(flow *f) {
  for (int32_t vertex = 0; vertex < f->vertex_count; vertex++) {
    f->distance[vertex] = NONE;
    f->current[vertex] = f->first[vertex];
  }
  f->allowance -= f->vertex_count;
  f->distance[GF_SOURCE] = 0;
  f->work[0] = GF_SOURCE;
  for (int32_t head = 0, tail = 1; head < tail; head++) {
    int32_t vertex = f->work[head];
    for (int32_t arc = f->first[vertex]; arc != NONE; arc = f->arcs[arc].next) {
      int32_t to = f->arcs[arc].to;
      f->allowance--;
      if (f->arcs[arc].room > 0 && f->distance[to] == NONE) {
        f->distance[to] = f->distance[vertex] + 1;
        f->work[tail++] = to;
      }
    }
  }
  return f->distance[GF_SINK] != NONE;
}

// Fills the path, and returns how many of its first arcs still have room.
static int32_t augment(flow *f, int32_t length) {
  int32_t narrowest = 0;
  for (int32_t i = 1; i < length; i++) {
    narrowest = f->arcs[f->work[i]].room < f->arcs[f->work[narrowest]].room ? i : narrowest;
  }
  int64_t amount = f->arcs[f->work[narrowest]].room;
  for (int32_t i = 0; i < length; i++) {
    f->arcs[f->work[i]].room -= amount;
    f->arcs[f->work[i] ^ 1].room += amount;
  }
  f->allowance -= length;
  return narrowest;
}

static void block_shortest_paths(flow *f) {
  int32_t length = 0;
  while (--f->allowance > 0) {
    int32_t vertex = length == 0 ? GF_SOURCE : f->arcs[f->work[length - 1]].to;
    int32_t arc = f->current[vertex];
    if (vertex == GF_SINK) {
      length = augment(f, length);
    } else if (arc == NONE) {
      if (length-- == 0) {
        return;
      }
      f->distance[vertex] = NONE;
    } else if (f->arcs[arc].room > 0 && f->distance[f->arcs[arc].to] == length + 1) {
      f->work[length++] = arc;
    } else {
      f->current[vertex] = f->arcs[arc].next;
    }
  }
}

gf_status gf_network_cut(const gf_context *context, gf_network *network, int64_t *allowance,
                         bool **source_side) {
  flow f = {
      .arcs = network->arcs.items, .vertex_count = network->vertex_count, .allowance = *allowance};
  GF_NEW(f.first, network->arena, 4 * (size_t)f.vertex_count);
  f.current = f.first + f.vertex_count;
  f.distance = f.current + f.vertex_count;
  f.work = f.distance + f.vertex_count;
  for (int32_t vertex = 0; vertex < f.vertex_count; vertex++) {
    f.first[vertex] = NONE;
  }
  for (int32_t arc = 0; arc < (int32_t)network->arcs.count; arc++) {
    int32_t from = f.arcs[arc ^ 1].to;
    f.arcs[arc].next = f.first[from];
    f.first[from] = arc;
  }
  while (f.allowance > 0 && reaches_sink(&f)) {
    GF_TRY(gf_context_poll(context));
    block_shortest_paths(&f);
  }
  *allowance = f.allowance;
  *source_side = NULL;
  if (f.allowance > 0) {
    GF_NEW(*source_side, network->arena, f.vertex_count);
    for (int32_t vertex = 0; vertex < f.vertex_count; vertex++) {
      (*source_side)[vertex] = f.distance[vertex] != NONE;
    }
  }
  return GF_OK;
}
