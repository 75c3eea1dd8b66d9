// How each node is used, for rewrites that sweep over a whole graph once and need no editor.
#pragma once

#include "core/graph/regions.h"
#include "core/passes/pass.h"

typedef struct GF_NAMED_FIELDS gf_usage {
  int32_t data_uses, control_uses;
  int32_t last_port;  // The highest that is read, fed or fetched; zero if none is.
  bool pinned;        // Part of the interface.
  bool fed;           // Pinned too.
  bool enters_merge;
} gf_usage;

// One entry a node id, in the call's scratch arena.
gf_status gf_graph_usage(const gf_pass_call *call, gf_usage **result);

// Removes the functions that nothing calls; and first the nodes that the interface does not need.
gf_status gf_prune_library(gf_pass_call *call);
gf_status gf_prune_with_library(gf_pass_call *call);

// A control edge from a Switch is alive in both branches, so it cannot stand for a tensor.
static inline bool gf_node_is_switch(const gf_node *node) {
  return gf_node_flow_role(node) == GF_FLOW_SWITCH;
}

// Whether the op is known, and its results depend on its inputs alone.
bool gf_node_is_pure(const gf_node *node);

// Builds one node's control inputs after another, without repeats. Initialise with
// gf_control_list_open; add the controls; gf_control_list_assign then starts the next list.
typedef struct GF_NAMED_FIELDS gf_control_list {
  gf_arena *arena;
  GF_LIST(gf_node_id) ids;
  int64_t *stamps, stamp;
} gf_control_list;

gf_status gf_control_list_open(const gf_pass_call *call, gf_control_list *list);
gf_status gf_control_list_add(gf_control_list *list, const gf_node_id *ids, int count);
gf_status gf_control_list_assign(gf_control_list *list, gf_graph *graph, gf_node *node);

// Keeps a node out of the list being built.
static inline void gf_control_list_exclude(gf_control_list *list, gf_node_id id) {
  list->stamps[id] = list->stamp;
}
