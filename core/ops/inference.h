// Inference over a whole graph, in linear time: types, shapes, small values and costs.
#pragma once

#include "core/graph/interface.h"
#include "core/graph/order.h"
#include "core/ops/infer.h"

typedef struct GF_NAMED_FIELDS gf_node_facts {
  gf_fact *outputs;  // For an unknown op: the ports in use, typed by their consumers if possible.
  int output_count;
  int64_t macs;        // A call or a fused node has its body's, a loop one turn's.
  const void *params;  // What the op's `infer` resolved.
} gf_node_facts;

typedef struct GF_NAMED_FIELDS gf_facts {
  gf_node_facts *nodes;  // By id, for the nodes that the graph had.
  gf_node_id node_count;
  gf_order order;
} gf_facts;

typedef enum gf_inference_mode {
  // A feed has its spec's shape, else the one that the graph gives it; its value is never used.
  // A node that refuses its inputs is an error, unless it may never run (in a branch or a loop).
  GF_INFER_STRICT,
  // The same, but such a node only has unknown shapes.
  GF_INFER_LENIENT,
  // For planning a run. The feeds' shapes are concrete, and their `data`, where given, is taken as
  // their value. Whatever a value input needs is computed, however large. Errors are errors.
  GF_INFER_EXACT,
} gf_inference_mode;

// `interface` may be null. Values are computed by the context's evaluator, if it has one.
gf_status gf_graph_infer(const gf_context *context, gf_arena *arena, const gf_graph *graph,
                         const gf_interface *interface, gf_inference_mode mode, gf_facts *facts);

// The fact about an edge; all unknown for a node or a port that the facts do not cover.
const gf_fact *gf_facts_at(const gf_facts *facts, gf_edge edge);

// Flags the nodes whose values, not just shapes, some output's shape depends on. A plan holds only
// for equal values of the feeds so flagged.
gf_status gf_graph_mark_shape_values(gf_arena *arena, const gf_graph *graph, bool **flags);
