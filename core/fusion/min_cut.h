// A minimum cut of a flow network, by Dinic's algorithm, within an allowance of work.
#pragma once

#include "core/base/arena.h"
#include "core/base/context.h"

#define GF_UNCUTTABLE (INT64_MAX / 2)

enum { GF_SOURCE, GF_SINK, GF_FIRST_FREE_VERTEX };

// Initialise as {.arena = arena, .vertex_count = GF_FIRST_FREE_VERTEX}; count up to add a vertex.
typedef struct GF_NAMED_FIELDS gf_network {
  gf_arena *arena;
  int32_t vertex_count;
  GF_LIST(struct gf_arc) arcs;
} gf_network;

gf_status gf_network_add(gf_network *network, int32_t from, int32_t to, int64_t capacity);

// Flags the smallest source side of any minimum cut, in the network's arena. Each step takes one
// from `allowance`; if that runs out, `source_side` is null.
gf_status gf_network_cut(const gf_context *context, gf_network *network, int64_t *allowance,
                         bool **source_side);
