// What a RemoteFusedGraphExecute node holds: a parsed subgraph and the executor that runs it.
#pragma once

#include "core/graph/graph.h"

#define GF_FUSED_OP "RemoteFusedGraphExecute"
#define GF_FUSED_ATTR "serialized_remote_fused_graph_execute_info"

// On a Placeholder of the subgraph: what its executor noted about that tensor when fusing.
#define GF_BORDER_NOTE_ATTR "_border_note"

typedef struct GF_NAMED_FIELDS gf_fused_port {
  gf_edge edge;  // In the subgraph.
  // Advisory. They are written only if every port on that side has a type.
  gf_dtype dtype;
  gf_shape shape;
} gf_fused_port;

typedef struct GF_NAMED_FIELDS gf_fused {
  const gf_graph *graph;
  const gf_fused_port *inputs, *outputs;
  int input_count, output_count;
  const char *executor;
  gf_bytes parameters;
} gf_fused;

// Null unless the node is a fused one.
static inline const gf_fused *gf_node_fused(const gf_node *node) {
  const gf_attr *attr = gf_node_is(node, GF_FUSED_OP) ? gf_node_attr(node, GF_FUSED_ATTR) : NULL;
  return gf_attr_is(attr, GF_ATTR_FUSED, false) ? attr->fused : NULL;
}
