// Counts of what a graph holds, the insides of its fused nodes included.
#pragma once

#include "core/graph/graph.h"

typedef struct gf_tally {
  const char *name;
  int64_t count;
} gf_tally;

typedef struct gf_tallies {
  gf_strmap index;
  GF_LIST(gf_tally) list;  // The commonest first, then by name.
} gf_tallies;

typedef struct GF_NAMED_FIELDS gf_census {
  gf_tallies ops, devices;  // Of the graph's own nodes.
  gf_tallies fused_ops;     // Of the nodes inside its fused nodes.
  int64_t nodes, control_edges;
  int64_t parameters, parameter_bytes;  // Of the constants, inside fused nodes too.
  int64_t variable_parameters;
} gf_census;

gf_status gf_take_census(const gf_context *context, gf_arena *arena, const gf_graph *graph,
                         gf_census *census);

bool gf_node_is_variable(const gf_node *node);

// Counts one more of that name, which is borrowed. Initialise as {.index.arena = arena}.
gf_status gf_tallies_add(gf_tallies *tallies, const char *name);

// Orders the list. Nothing may be added afterwards.
void gf_tallies_sort(gf_tallies *tallies);
