// Fusion from end to end: select nodes, partition them, and put a RemoteFusedGraphExecute node in
// the place of each cluster. See docs/fusion.md.
#pragma once

#include <cjson/cJSON.h>

#include "core/executor/registry.h"

#define GF_DEFAULT_FUSED_NODE_NAME "remote_fused_graph"

typedef enum gf_selector {
  GF_SELECT_BY_EXECUTOR,
  GF_SELECT_NODES,
  GF_SELECT_OP_TYPES,
  GF_SELECT_BORDER,
  GF_SELECT_PLACED,  // The graph's placed arguments give the selection, executor and node name.
} gf_selector;

typedef struct gf_fuse_names {
  const char *const *items;
  size_t count;
} gf_fuse_names;

// Zero is the default of all but `executors`. All is borrowed for the call.
typedef struct GF_NAMED_FIELDS gf_fuse_options {
  const gf_executors *executors;
  const char *executor;   // Null for "cpu".
  const char *node_name;  // Null for GF_DEFAULT_FUSED_NODE_NAME.
  gf_selector selector;
  gf_fuse_names names;  // Of the nodes or the op types.
  gf_fuse_names border_inputs, border_outputs;
  bool without_shapes;         // Records none in the graph.
  const gf_facts *facts;       // From a dry run of this graph; null to infer them.
  bool require_shapes;         // Refuses a border tensor of unknown rank.
  int64_t max_clusters;        // Zero for any number.
  double min_offloaded_share;  // Below it the call fails with GF_UNIMPLEMENTED.
  bool reports_only_warnings;  // Which saves time.
} gf_fuse_options;

// Rewrites the graph in place, and drops what the interface does not need; the interface holds for
// the result. After a failure the graph is of no use. `report` may be null, which saves time;
// otherwise the caller deletes it.
gf_status gf_fuse(const gf_context *context, gf_graph *graph, const gf_interface *interface,
                  const gf_fuse_options *options, cJSON **report);

// Records the selection, executor and node name on the nodes instead, for GF_SELECT_PLACED.
gf_status gf_place_arguments(const gf_context *context, gf_graph *graph,
                             const gf_interface *interface, const gf_fuse_options *options);

// Whether every input carries placed arguments. Before running such a graph, fuse a copy of it
// with GF_SELECT_PLACED, with the feeds' types and shapes filled in: that changes nothing if the
// executor is missing or the inputs are not the recorded ones.
bool gf_graph_is_fuse_ready(const gf_graph *graph, const gf_interface *interface);
