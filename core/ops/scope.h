// The state of inference over one graph, for the ops that look beyond their own node.
#pragma once

#include "core/graph/edge_map.h"
#include "core/graph/function.h"
#include "core/ops/inference.h"

typedef struct GF_NAMED_FIELDS gf_graph_inference {
  const gf_context *context;
  gf_arena *arena, *scratch;
  const gf_graph *graph;
  gf_inference_mode mode;
  gf_facts *facts;
  int depth;            // Of calls and fused nodes.
  int64_t *nodes_left;  // That bodies may still add, since calls can multiply without end.
  int64_t port_count;
  bool *fed;
  gf_edge_map feeds;  // Indices into feed_facts.
  const gf_fact *feed_facts;
  bool *shape_values;  // See gf_graph_mark_shape_values.
  bool *may_fail;      // Nodes that may never run.
  bool *conditional;   // Nodes downstream of a Switch or an Enter.
} gf_graph_inference;

// Gives one node its facts, from those of its inputs. Feeds are not applied.
gf_status gf_infer_in_scope(gf_graph_inference *scope, gf_arena *scratch, const gf_node *node);

// A graph inside a node, with the edges that stand for its inputs and outputs.
typedef struct GF_NAMED_FIELDS gf_body {
  const gf_graph *graph;
  const gf_edge *inputs, *outputs;
  int input_count, output_count;
} gf_body;

// Leniently infers a body's outputs from its inputs, in the inference's arena, and adds its
// multiply-adds to the inference's. Past the limits the outputs are unknown.
gf_status gf_infer_body(gf_inference *inference, const gf_body *body, const gf_fact *inputs,
                        gf_fact *outputs);

// The same for a function, whose inputs and outputs are counted first.
gf_status gf_infer_function(gf_inference *inference, const gf_function_ref *callee,
                            const gf_fact *inputs, int input_count, gf_fact *outputs,
                            int output_count);

// The `infer` of a plain call, whose outputs are typed already.
gf_status gf_infer_call(gf_inference *inference);
