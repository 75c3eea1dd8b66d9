// A graph together with each node's consumers, kept right while the graph is rewired. While an
// editor is in use, all changes to inputs and control inputs go through it; attributes may be
// changed directly. It lives in an arena of the caller's, and new nodes in the graph's.
//
// The interface's nodes are pinned: they keep their names and ports, and are never removed.
#pragma once

#include "core/graph/interface.h"

enum { GF_CONTROL_SLOT = -1 };

// One edge, seen from its producer.
typedef struct GF_NAMED_FIELDS gf_use {
  gf_node_id consumer;
  int slot;      // Among the consumer's inputs, or GF_CONTROL_SLOT.
  gf_edge edge;  // The port is GF_NO_PORT for a control edge.
  struct gf_use *next, *previous;
} gf_use;

typedef struct GF_NAMED_FIELDS gf_editor {
  gf_graph *graph;
  gf_arena *arena;
  GF_LIST(struct gf_editor_node) nodes;
} gf_editor;

// `interface` may be null.
gf_status gf_editor_open(const gf_context *context, gf_arena *arena, gf_graph *graph,
                         const gf_interface *interface, gf_editor *editor);

// A node's uses, control edges included. Rewiring a consumer changes this list, so collect the
// consumers first.
const gf_use *gf_editor_uses(const gf_editor *editor, gf_node_id node);
#define GF_FOR_EACH_USE(use, editor, node) \
  for (const gf_use *use = gf_editor_uses((editor), (node)); use; use = use->next)
int gf_editor_use_count(const gf_editor *editor, gf_node_id node);

// The consumer of a node that has exactly one use, as data, and is not pinned; else null.
gf_node *gf_editor_sole_consumer(const gf_editor *editor, gf_node_id node);

// A fed node is pinned too, and nothing may be assumed about its value or derived from its inputs.
bool gf_editor_is_pinned(const gf_editor *editor, gf_node_id node);
bool gf_editor_is_fed(const gf_editor *editor, gf_node_id node);
void gf_editor_pin(gf_editor *editor, gf_node_id node);

// The constant behind an edge, seen through Identity nodes; null if there is none, or if a feed
// or a control input lies on the way.
const gf_constant *gf_editor_constant(const gf_editor *editor, gf_edge edge);

// Adds a node called `name`, or something like it if that is taken. The name is copied.
gf_status gf_editor_add(gf_editor *editor, const char *name, const char *op, const gf_edge *inputs,
                        int input_count, gf_node **node);

// Adds a Const. It holds a reference to the tensor's owner; without one, it copies the elements.
gf_status gf_editor_add_constant(gf_editor *editor, const char *name, const gf_tensor *value,
                                 gf_node **node);

// Turns a node into such a Const in place. It loses its data inputs and keeps its control inputs.
gf_status gf_editor_make_constant(gf_editor *editor, gf_node *node, const gf_tensor *value);

// Takes in the nodes that were added to the graph directly since the editor last saw it.
gf_status gf_editor_adopt_new_nodes(gf_editor *editor);

void gf_editor_set_input(gf_editor *editor, gf_node *node, int slot, gf_edge edge);
gf_status gf_editor_set_inputs(gf_editor *editor, gf_node *node, const gf_edge *inputs, int count);

// These drop repeats, and any control input on the node itself.
gf_status gf_editor_set_controls(gf_editor *editor, gf_node *node, const gf_node_id *controls,
                                 int count);
gf_status gf_editor_add_controls(gf_editor *editor, gf_node *node, const gf_node_id *controls,
                                 int count);

// Points every consumer of `from`, other than the producer of `to`, at `to`.
void gf_editor_redirect(gf_editor *editor, gf_edge from, gf_edge to);

// Makes `values` (one a port, with their types) stand for the node's outputs. Its consumers read
// them and the node goes; but a node that is pinned or has control edges, in or out, stays as an
// Identity or IdentityN of them. The node must not be fed, nor upstream of the values.
gf_status gf_editor_replace(gf_editor *editor, gf_node *node, const gf_edge *values,
                            const gf_dtype *types, int count);

// Removes the node if it has no uses and is not pinned, and then likewise the nodes it read.
// Placeholders stay.
void gf_editor_remove_unused(gf_editor *editor, gf_node_id node);
