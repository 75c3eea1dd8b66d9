// The feeds, fetches and targets of a request, resolved against a graph. Node ids never change, so
// an interface holds for copies of the graph too, and for whatever passes make of them.
#pragma once

#include "core/graph/module.h"

typedef struct GF_NAMED_FIELDS gf_feed {
  const char *name;  // As the caller spelt it.
  gf_edge edge;
  gf_dtype dtype;         // From the input spec; may be unknown.
  gf_shape shape;         // From the input spec; may be unknown.
  const gf_tensor *data;  // Null without data.
} gf_feed;

typedef struct gf_fetch {
  const char *name;
  gf_edge edge;  // The port is GF_NO_PORT for a node without outputs, such as a NoOp.
} gf_fetch;

enum { GF_NO_PORT = -1 };

typedef struct GF_NAMED_FIELDS gf_interface {
  GF_LIST(gf_feed) inputs;  // Two may name one tensor.
  GF_LIST(gf_fetch) outputs;
  GF_LIST(gf_node_id) targets;
} gf_interface;

// Each resolves a name (a signature key first) and appends it, borrowing the name. The error for
// an unknown one gives its role and the nearest names. A feed's edge is filled in here.
gf_status gf_interface_add_input(gf_arena *arena, const gf_module *module, gf_feed feed,
                                 gf_interface *interface);
gf_status gf_interface_add_output(gf_arena *arena, const gf_module *module, const char *name,
                                  gf_interface *interface);
gf_status gf_interface_add_target(gf_arena *arena, const gf_module *module, const char *name,
                                  gf_interface *interface);

// Appends the signature's outputs, else port 0 of the nodes that nothing consumes, placeholders,
// constants and nodes without outputs aside.
gf_status gf_interface_add_default_outputs(const gf_context *context, gf_arena *arena,
                                           const gf_module *module, gf_interface *interface);

// Appends the placeholders that the outputs and targets need and that are not fed yet, under
// their signature keys if they have any, with their declared types and shapes.
gf_status gf_interface_add_default_inputs(const gf_context *context, gf_arena *arena,
                                          const gf_module *module, gf_interface *interface);

// Resolves "node" or "node:port" for any other role, such as "border input", with the same error.
gf_status gf_graph_resolve(const gf_graph *graph, const char *role, const char *name,
                           gf_edge *edge);

// The type that the graph declares for a tensor; unknown if its op is.
gf_dtype gf_edge_type(const gf_graph *graph, gf_edge edge);
