// Local rewrites: a view of the graph to match in, and an editor to change it with.
//
// Nodes are visited last to first and changed in place, so all that lies upstream of a visited node
// is still as the view describes it.
#pragma once

#include "core/graph/editor.h"
#include "core/passes/baked_sizes.h"
#include "core/passes/rewriting/usage.h"
#include "core/patterns/match.h"

typedef struct GF_NAMED_FIELDS gf_rewriter {
  gf_pass_call *call;
  gf_graph *graph;
  gf_editor editor;
  gf_facts facts;
  gf_view *view;
  gf_baking baking;       // A rewrite that holds only for the inferred shapes says so here.
  const gf_usage *usage;  // As it was at the start.
  gf_regions regions;
  GF_LIST(gf_node_id) aliases;
} gf_rewriter;

typedef struct gf_rule {
  const char *ops;  // Of the last node, as in "Add|AddV2".
  // Need not change anything. The node is not fed, and only its port 0 is used.
  gf_status (*apply)(gf_rewriter *rewriter, gf_node *node);
} gf_rule;

// Offers every node to each rule for its op, until one has changed it.
gf_status gf_apply_rules(gf_pass_call *call, const gf_rule *rules, size_t count);

// For rewrites with a walk of their own. Closing reports the view's failure, records the baked
// sizes, and bypasses aliases.
gf_status gf_rewriter_open(gf_pass_call *call, gf_rewriter *rewriter);
gf_status gf_rewriter_close(gf_rewriter *rewriter);

// Whether a node has one of the ops; a cheap test of whether there is anything to do.
bool gf_graph_has_op(const gf_graph *graph, const char *ops);

static inline const gf_fact *gf_rewriter_fact(const gf_rewriter *rewriter, const gf_node *node) {
  return gf_facts_at(&rewriter->facts, (gf_edge){node->id, 0});
}

// What a node is to become. Without `attrs` it has only T, the type of its output.
typedef struct GF_NAMED_FIELDS gf_node_form {
  const char *op;
  int input_count, attr_count;
  gf_edge inputs[4];
  const gf_attr *attrs;
} gf_node_form;

// The node keeps its name and device, and takes on the control inputs of the nodes that it no
// longer reads; those go if nothing else uses them. Nothing changes if leaving them out could move
// the node to another branch or frame.
gf_status gf_rewriter_become(gf_rewriter *rewriter, gf_node *node, gf_node_form form);

// The node becomes an Identity of the tensor, which goes on closing if it can.
gf_status gf_rewriter_alias(gf_rewriter *rewriter, gf_node *node, gf_edge tensor);

// Adds a node called "OWNER/SUFFIX". Without attributes, its T is the type of the owner's output.
gf_status gf_rewriter_add_node(gf_rewriter *rewriter, const gf_node *owner, const char *suffix,
                               gf_node_form form, gf_edge *output);

// Adds a Const called "OWNER/SUFFIX" that can be read together with the tensor `beside`.
gf_status gf_rewriter_add_constant(gf_rewriter *rewriter, const gf_node *owner, const char *suffix,
                                   const gf_tensor *value, gf_edge beside, gf_edge *constant);

// The same for integers of that type and shape.
gf_status gf_rewriter_add_ints(gf_rewriter *rewriter, const gf_node *owner, const char *suffix,
                               gf_dtype dtype, gf_shape shape, const int64_t *values,
                               gf_edge beside, gf_edge *constant);

// Gives an input that was constant another value, under the old one's name if that comes free.
gf_status gf_rewriter_set_constant(gf_rewriter *rewriter, gf_node *node, int slot,
                                   const gf_tensor *value);
