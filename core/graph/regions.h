// Where each node runs in a graph with Switch, Merge, Enter, Exit and NextIteration: its frame, and
// the predicate under which it is alive. Nodes of one frame with equal predicates are dead
// together; unequal predicates promise nothing. It all lives in an arena of the caller's.
#pragma once

#include "core/graph/interface.h"
#include "core/graph/order.h"

// The Ref forms of the ops count too, as does _SwitchN.
typedef enum gf_flow_role {
  GF_FLOW_NONE,
  GF_FLOW_SWITCH,
  GF_FLOW_MERGE,
  GF_FLOW_ENTER,
  GF_FLOW_EXIT,
  GF_FLOW_NEXT_ITERATION,
  GF_FLOW_LOOP_COND,
  GF_FLOW_TRIGGER,  // ControlTrigger, which runs even if its inputs are dead.
} gf_flow_role;

gf_flow_role gf_node_flow_role(const gf_node *node);

// A node's inputs, and after them its control inputs, whose port is GF_NO_PORT.
static inline gf_edge gf_node_incoming(const gf_node *node, int index) {
  return index < node->input_count
             ? node->inputs[index]
             : (gf_edge){node->controls[index - node->input_count], GF_NO_PORT};
}

enum { GF_ROOT_FRAME = 0, GF_ALWAYS = 0 };

typedef struct GF_NAMED_FIELDS gf_frame {
  const char *name;
  int32_t parent;  // Comes earlier in the list; -1 for the root.
  int depth;
} gf_frame;

typedef struct GF_NAMED_FIELDS gf_region {
  int32_t frame, predicate;
} gf_region;

static inline bool gf_region_equal(gf_region a, gf_region b) {
  return a.frame == b.frame && a.predicate == b.predicate;
}

typedef struct GF_NAMED_FIELDS gf_regions {
  // By node id. An Enter belongs to the frame that it enters, an Exit to the one that it leaves.
  gf_region *nodes;
  uint8_t *roles;  // Each node's gf_flow_role.
  GF_LIST(gf_frame) frames;
  bool has_control_flow;  // If not, every node is in the root frame and always alive.
  gf_order order;
  struct gf_predicates *predicates;
  int32_t *outgoing;  // For gf_edge_region.
} gf_regions;

// Refuses a node with inputs from two frames, an Exit or NextIteration outside any loop, and loops
// nested past the limit. `interface` may be null; the result holds whether or not its feeds are
// fed.
gf_status gf_graph_regions(const gf_context *context, gf_arena *arena, const gf_graph *graph,
                           const gf_interface *interface, gf_regions *regions);

// The region of a tensor, or of a control edge (GF_NO_PORT). It differs from the producer's for a
// Switch and an Exit.
gf_region gf_edge_region(const gf_regions *regions, gf_edge edge);

// Whether `outer` is known to hold whenever `inner` does.
bool gf_predicate_implies(const gf_regions *regions, int32_t inner, int32_t outer);

// How many conditions a predicate nests: zero for GF_ALWAYS.
int gf_predicate_depth(const gf_regions *regions, int32_t predicate);
