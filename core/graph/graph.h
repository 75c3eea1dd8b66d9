// The IR. Nodes have ids that never change, and edges are (node, port).
//
// A graph lives in an arena, usually a module's. Copies share names, attributes, functions and
// weights with their source, which must outlive them. Any number of threads may read a graph
// that nobody changes.
#pragma once

#include "core/base/context.h"
#include "core/base/strmap.h"
#include "core/graph/op.h"

typedef int32_t gf_node_id;
enum { GF_NO_NODE = -1 };

// One output of a node.
typedef struct gf_edge {
  gf_node_id node;
  int32_t port;
} gf_edge;

#define GF_NO_EDGE ((gf_edge){GF_NO_NODE, 0})

static inline bool gf_edge_equal(gf_edge a, gf_edge b) {
  return a.node == b.node && a.port == b.port;
}

typedef struct GF_NAMED_FIELDS gf_node {
  gf_node_id id;
  bool removed;
  const char *name, *op;
  const char *device;  // Empty for none.
  const gf_op *def;    // Null for an op that the table lacks, or a call of a function by name.
  gf_edge *inputs;
  gf_node_id *controls;
  const gf_attr *attrs;
  int input_count, control_count, attr_count;
  gf_bytes other_fields;  // Of the NodeDef, serialized.
} gf_node;

typedef struct GF_NAMED_FIELDS gf_graph {
  gf_arena *arena;
  gf_node **nodes;        // By id. A node stays at its address.
  gf_node_id node_count;  // Removed nodes included.
  gf_node_id node_capacity;
  gf_strmap names;
  // The order in a file; nodes not listed follow by id.
  const gf_node_id *file_order;
  gf_node_id file_order_count;
  const struct gf_library *library;  // Null for none; see core/graph/function.h.
  int producer;                      // The version of TensorFlow's graph format.
  gf_bytes other_fields;             // Of the GraphDef (its versions too), serialized.
} gf_graph;

// Visits the nodes that are not removed, by id, including those added on the way.
#define GF_FOR_EACH_NODE(node, graph)                        \
  for (gf_node *node = gf_graph_next_node((graph), 0); node; \
       node = gf_graph_next_node((graph), node->id + 1))

static inline gf_node *gf_graph_next_node(const gf_graph *graph, gf_node_id id) {
  while (id < graph->node_count && graph->nodes[id]->removed) {
    id++;
  }
  return id < graph->node_count ? graph->nodes[id] : NULL;
}

// A graph without nodes, with the functions and version of `like`, which may be null.
gf_status gf_graph_create(gf_arena *arena, const gf_graph *like, gf_graph **graph);

// A copy with the same ids, to be changed freely.
gf_status gf_graph_copy(gf_arena *arena, const gf_graph *source, gf_graph **copy);

gf_node_id gf_graph_live_count(const gf_graph *graph);

// The node of that name, or null.
gf_node *gf_graph_find(const gf_graph *graph, const char *name);

// Resolves "node" or "node:port" without checking the port. False if there is no such node.
bool gf_graph_find_edge(const gf_graph *graph, const char *name, gf_edge *edge);

// Splits "node:port"; the port is 0 if there is none.
gf_bytes gf_split_tensor_name(const char *name, int32_t *port);

// "node" for port 0, else "node:port". Null on refusal.
const char *gf_edge_name(gf_arena *arena, const gf_graph *graph, gf_edge edge);

// `base` if no node has that name, else "base_N"; in the graph's arena. Null on refusal.
const char *gf_graph_fresh_name(gf_graph *graph, const char *base);

// The functions below keep no record of consumers: use core/graph/editor.h to rewire a graph.
// Names and ops are borrowed; arrays are copied.

// Refuses a name that is taken.
gf_status gf_graph_add_node(gf_graph *graph, const char *name, const char *op, gf_node **node);

// Adds a node with the op, device and attributes of `source`, and with its inputs and control
// inputs as they are: the caller maps them to this graph's ids, in place.
gf_status gf_graph_add_copy(gf_graph *graph, const gf_node *source, const char *name,
                            gf_node **node);

gf_status gf_graph_rename(gf_graph *graph, gf_node *node, const char *name);

// Frees the name. Nothing that stays may refer to the node.
void gf_graph_remove(gf_graph *graph, gf_node *node);

gf_status gf_node_set_inputs(gf_graph *graph, gf_node *node, const gf_edge *inputs, int count);
gf_status gf_node_set_controls(gf_graph *graph, gf_node *node, const gf_node_id *controls,
                               int count);

// Changes the op and keeps the attributes.
void gf_node_set_op(gf_node *node, const char *op);

// Adds or replaces attributes, keeping them as gf_attr_keep does.
gf_status gf_node_set_attrs(gf_graph *graph, gf_node *node, const gf_attr *attrs, int count);
gf_status gf_node_set_attr(gf_graph *graph, gf_node *node, gf_attr attr);
gf_status gf_node_remove_attr(gf_graph *graph, gf_node *node, const char *name);

// Each gives a node a new op and only that op's attributes, and leaves its inputs alone.
// The constant's elements are borrowed. One type makes an Identity, more an IdentityN.
gf_status gf_node_make_constant(gf_graph *graph, gf_node *node, const gf_constant *value);
gf_status gf_node_make_placeholder(gf_graph *graph, gf_node *node, gf_dtype dtype,
                                   const gf_shape *shape);
gf_status gf_node_make_identity(gf_graph *graph, gf_node *node, const gf_dtype *types, int count);

static inline bool gf_node_is(const gf_node *node, const char *op) {
  return node->op[0] == op[0] && gf_streq(node->op, op);
}

static inline bool gf_node_has(const gf_node *node, uint32_t any_of_flags) {
  return node->def && (node->def->flags & any_of_flags);
}

static inline gf_node *gf_node_producer(const gf_graph *graph, const gf_node *node, int slot) {
  return graph->nodes[node->inputs[slot].node];
}

static inline gf_status gf_blame(gf_status status, const gf_node *node) {
  return status ? gf_status_at_node(status, node->name, node->op) : GF_OK;
}

// The node's attribute, else its op's default, else null.
const gf_attr *gf_node_attr(const gf_node *node, const char *name);

// The same by form. They give zero, "", an unknown shape or an empty list for an attribute that
// is missing or of another form, which cannot happen to a declared one once the signature has
// been checked.
int64_t gf_attr_int(const gf_node *node, const char *name);
float gf_attr_float(const gf_node *node, const char *name);
bool gf_attr_bool(const gf_node *node, const char *name);
gf_dtype gf_attr_type(const gf_node *node, const char *name);
const char *gf_attr_string(const gf_node *node, const char *name);
gf_shape gf_attr_shape(const gf_node *node, const char *name);
gf_attr gf_attr_list(const gf_node *node, const char *name, gf_attr_kind kind);

// A Const node's value; null for any other node.
const gf_constant *gf_node_constant(const gf_node *node);

bool gf_node_is_placeholder(const gf_node *node);  // Not PlaceholderWithDefault.

// The shape that a placeholder declares, allowing for old producers.
gf_shape gf_placeholder_shape(const gf_graph *graph, const gf_node *node);
