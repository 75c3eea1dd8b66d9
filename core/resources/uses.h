// What a graph does with each of its variables and tables, found by following their handles (or
// TensorFlow 1's references) through control flow and into functions. It takes linear time.
#pragma once

#include "core/graph/edge_map.h"

typedef enum gf_access {
  GF_READS = 1 << 0,
  GF_WRITES = 1 << 1,
  GF_DRAWS = 1 << 2,        // It writes it as a random generator's state.
  GF_ESCAPES = 1 << 3,      // The handle is needed as such: a value cannot stand in for it.
  GF_INITIALIZES = 1 << 4,  // Instead of any other; see core/resources/state_attrs.h.
} gf_access;

// A node of the graph itself that does more with a handle than pass it on.
typedef struct GF_NAMED_FIELDS gf_resource_user {
  gf_node_id node;
  unsigned access;
  struct gf_resource_user *next;  // In topological order.
} gf_resource_user;

typedef struct GF_NAMED_FIELDS gf_resource_use {
  unsigned access;  // Of all users together.
  gf_resource_user *first, *last;
} gf_resource_use;

typedef struct GF_NAMED_FIELDS gf_resource_uses {
  gf_resource_use *by_maker;  // By the id of the node that makes the handle.
  gf_node_id node_count;      // When they were found.
  bool *gives_handles;        // By node id.
  gf_edge_map makers;
} gf_resource_uses;

#define GF_FOR_EACH_USER(user, uses, maker) \
  for (const gf_resource_user *user = (uses)->by_maker[maker].first; user; user = user->next)

// Looks only at the nodes that are flagged in `counted`, or at all if that is null.
gf_status gf_find_resource_uses(const gf_context *context, gf_arena *arena, const gf_graph *graph,
                                const bool *counted, gf_resource_uses *uses);

// The node that makes the handle on an edge, or GF_NO_NODE for any other tensor.
gf_node_id gf_handle_maker(const gf_resource_uses *uses, gf_edge edge);

// Sets the flag, by node id, of each node that may change a variable or a table.
gf_status gf_mark_writers(const gf_context *context, const gf_graph *graph, bool *writes);

// Whether any of the graph's own nodes makes a handle or a reference.
bool gf_graph_has_resources(const gf_graph *graph);

static inline bool gf_is_reference_variable(const gf_node *node) {
  return gf_node_is(node, "VariableV2") || gf_node_is(node, "Variable");
}

static inline bool gf_is_variable(const gf_node *node) {
  return gf_node_is(node, "VarHandleOp") || gf_is_reference_variable(node);
}
