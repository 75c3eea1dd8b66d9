// Outlining: each cluster as a graph of its own, and a graph rewritten to call them.
#pragma once

#include "core/fusion/partition.h"
#include "core/ops/inference.h"

typedef struct GF_NAMED_FIELDS gf_outline {
  // In the form of gf_program_source: node i is a Placeholder for input i, and the rest follow in
  // topological order, with the constants that they read. Nodes keep their names.
  gf_graph *graph;
  // On that graph. Its targets are the members that nothing inside or outside reads as data.
  gf_interface interface;
  // In the outer graph: the tensors of that interface, the nodes outside that the cluster waits
  // for, and its members in order.
  GF_LIST(gf_edge) inputs, outputs;
  GF_LIST(gf_node_id) controls, members;
} gf_outline;

// Zero-initialise it; all is optional.
typedef struct GF_NAMED_FIELDS gf_outline_options {
  const gf_facts *facts;            // Without them, borders have the types that the graph declares.
  bool with_shapes;                 // Borders have the facts' shapes rather than unknown ones.
  const char *const *border_notes;  // By node id; see gf_verdict.
  // For a partition with one cluster: tensors that take its first ports, read or not.
  const gf_edge *first_inputs, *first_outputs;
  size_t first_input_count, first_output_count;
} gf_outline_options;

// The type and shape that a tensor has at a border.
gf_fact gf_border_fact(const gf_graph *graph, const gf_outline_options *options, gf_edge edge);

// One outline a cluster, in the arena, at a cost that is linear over all of them. The outputs of
// `interface`, which may be null, are outputs of their clusters.
gf_status gf_outline_clusters(const gf_context *context, gf_arena *arena, const gf_graph *graph,
                              const gf_interface *interface, const gf_partition *partition,
                              const gf_outline_options *options, gf_outline **outlines);

typedef struct GF_NAMED_FIELDS gf_rewrite_options {
  const char *executor;
  const char *node_name;  // The nodes are called NAME/0, NAME/1..., skipping names that are taken,
  bool unnumbered;        // or just NAME.
  gf_outline_options outline;
} gf_rewrite_options;

// Replaces each cluster by a fused node, in place. A member that the interface names keeps its id
// and name as an Identity, IdentityN or NoOp after that node. Other members go, as do constants
// that only clusters read. `fused_nodes`, if not null, gets one id a cluster.
gf_status gf_rewrite_clusters(const gf_context *context, gf_graph *graph,
                              const gf_interface *interface, const gf_partition *partition,
                              const gf_rewrite_options *options, gf_node_id *fused_nodes);
