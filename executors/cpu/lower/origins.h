// Which tensors of a graph are only other shapes of another's bytes, and how often each is read.
// That seldom differs from one plan to the next, so it is kept.
#pragma once

#include "core/ops/inference.h"

typedef struct GF_NAMED_FIELDS gf_origin {
  gf_edge edge;  // Behind any nodes that only give the same bytes another shape.
  int readers;   // If the tensor is its own origin: inputs and fetches, under any shape.
} gf_origin;

typedef struct GF_NAMED_FIELDS gf_origins {
  int32_t *first_port;  // By node: where its outputs start among all ports.
  int32_t port_count;
  gf_origin *ports;
  bool *is_alias;     // By node: its outputs are its inputs' bytes.
  bool *has_effects;  // By node: it runs even if nothing reads it.
  GF_LIST(gf_node_id) transposes;
} gf_origins;

// Brings `origins`, which starts as zeros, up to date with the facts. It allocates only the first
// time; after a failure, start afresh.
gf_status gf_trace_origins(gf_arena *arena, const gf_graph *graph, const gf_interface *interface,
                           const gf_facts *facts, gf_origins *origins);

// The index among all ports of a tensor's origin.
static inline int32_t gf_origin_port(const gf_origins *origins, gf_edge edge) {
  const gf_edge origin = origins->ports[origins->first_port[edge.node] + edge.port].edge;
  return origins->first_port[origin.node] + origin.port;
}
