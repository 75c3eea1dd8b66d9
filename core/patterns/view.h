// A graph as recognisers see it: with shapes, without Identity nodes, and with the values of
// whatever is computed from constants alone, folded or not. Fed nodes are opaque.
//
// A view lives in an arena, as does all that recognisers return. It describes the nodes that the
// graph had when it was opened, and is for one thread.
#pragma once

#include "core/ops/inference.h"

typedef struct GF_NAMED_FIELDS gf_view {
  const gf_context *context;
  gf_arena *arena;
  const gf_graph *graph;
  const gf_facts *facts;
  struct gf_view_node *nodes;
  gf_status failure;
} gf_view;

// Takes linear time. `interface` may be null if all feeds are placeholders.
gf_status gf_view_open(const gf_context *context, gf_arena *arena, const gf_graph *graph,
                       const gf_interface *interface, const gf_facts *facts, gf_view **opened);

// A view of the same graph, whose facts may since have changed for all but its constants. It
// borrows from `original`, which must have computed no values.
gf_status gf_view_reopen(const gf_context *context, gf_arena *arena, const gf_view *original,
                         gf_view **opened);

// Recognisers answer yes or no. If one runs out of memory or time, it says no and the failure
// waits here: check once, after a walk.
gf_status gf_view_status(gf_view *view);

// Records a failure for gf_view_status, and says whether there was none.
bool gf_view_succeeds(gf_view *view, gf_status status);

// Whether an op is one of "Add|AddV2". The list may end at an opening bracket.
bool gf_op_is_among(const char *op, const char *ops);

// The same for a node whose signature holds, and that is not fed.
bool gf_view_is(const gf_view *view, const gf_node *node, const char *ops);

// The tensor behind any Identity, IdentityN, StopGradient and Snapshot nodes, and its producer.
gf_edge gf_view_source(const gf_view *view, gf_edge edge);
const gf_node *gf_view_producer(const gf_view *view, gf_edge edge);

static inline const gf_shape *gf_view_shape(const gf_view *view, gf_edge edge) {
  return &gf_facts_at(view->facts, edge)->shape;
}

// Whether the tensor depends on constants alone. Computes nothing.
bool gf_view_is_constant(const gf_view *view, gf_edge edge);

// Its value, computed on first use; null if it is not constant or would swell.
const gf_constant *gf_view_constant(gf_view *view, gf_edge edge);

// The value of a real constant with one element.
bool gf_view_scalar(gf_view *view, gf_edge edge, double *value);

// The control inputs met on the way to a constant, which hold it in a frame or a branch. Whatever
// replaces the constant needs them too.
const gf_node_id *gf_view_anchors(const gf_view *view, gf_edge edge, int *count);
