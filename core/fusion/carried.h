// Carried constants: a Const, a small computation on carried constants that the caller allows, or
// a chain of Identity nodes from either. Such a node belongs to no cluster; each cluster that reads
// it gets a copy.
#pragma once

#include "core/graph/regions.h"

// Every reader repeats a constant's nodes, so only a bound on them keeps the work linear.
enum { GF_MAX_CARRIED_SIZE = 32 };

typedef struct GF_NAMED_FIELDS gf_carried {
  gf_node_id source;  // Where its chain of Identity nodes starts; GF_NO_NODE if it is not carried.
  int16_t size;       // How many nodes a copy of it takes, at most.
  // The control inputs on the way, which keep it in its frame and branch. A cluster that
  // reads the constant waits for them instead. None of them is carried.
  int16_t wait_count;
  const gf_node_id *waits;
} gf_carried;

static inline bool gf_is_carried(const gf_carried *carried, gf_node_id node) {
  return carried[node].source != GF_NO_NODE;
}

// One entry a node id. A node flagged in `fed` is not a constant. `computable` flags the nodes
// that are carried if all their inputs are; it may be null.
gf_status gf_find_carried(gf_arena *arena, const gf_graph *graph, gf_order order, const bool *fed,
                          const bool *computable, gf_carried **carried);
