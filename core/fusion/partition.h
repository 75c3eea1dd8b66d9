// Groups the selected nodes of a graph into clusters, each of which can run as one node. It knows
// nothing of executors, and all that it makes lives in an arena of the caller's.
//
// A node's level is the number of selected segments that end before it on the worst path, and a
// cluster is the selected nodes of one level and one region. Every edge that leaves a cluster
// climbs a level, so there is no cycle; without control flow no partition has fewer clusters.
#pragma once

#include "core/fusion/adjacency.h"
#include "core/fusion/carried.h"

enum { GF_NO_CLUSTER = -1 };

typedef struct GF_NAMED_FIELDS gf_partition_options {
  // One flag a node id. Placeholders, fed nodes and carried constants join no cluster whatever it
  // says, and nodes with a flow role only as part of a whole loop or conditional.
  const bool *selected;
  // The rest is optional.
  const bool *kept_out;        // Nodes to treat as if they were fed.
  const bool *with_consumers;  // Nodes that join their consumers' cluster where they can.
  const bool *computable;      // Nodes to carry like constants, if all their inputs are carried.
  bool whole_control_flow;     // A loop or conditional that is all selected goes in one cluster.
  // With this, nodes that could go in several clusters go where the fewest bytes cross borders.
  int64_t (*tensor_bytes)(gf_edge edge, const void *argument);
  const void *argument;
} gf_partition_options;

typedef struct GF_NAMED_FIELDS gf_partition {
  int32_t *cluster_of;        // By node id; GF_NO_CLUSTER outside.
  int32_t cluster_count;      // No cluster is empty, and none reads a later one but round a loop.
  const gf_carried *carried;  // By node id.
  gf_order order;
} gf_partition;

// Takes linear time. A loop counts as one step: nothing that follows one of its Exits shares a
// cluster with anything that leads to one of its Enters. `interface` may be null.
gf_status gf_partition_graph(const gf_context *context, gf_arena *arena, const gf_graph *graph,
                             const gf_interface *interface, const gf_regions *regions,
                             const gf_partition_options *options, gf_partition *partition);

// Dissolves the clusters that are not flagged, and renumbers the others.
gf_status gf_partition_keep(gf_arena *scratch, gf_partition *partition, const bool *kept);

// Each cluster's nodes, in topological order.
gf_status gf_list_cluster_members(const gf_context *context, gf_arena *arena,
                                  const gf_partition *partition, gf_adjacency *members);
