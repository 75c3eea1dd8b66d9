// Ties the nodes that fill variables and tables to the nodes that use them, so that a graph needs
// no separate step of initialization, and pruning keeps what it must.
#pragma once

#include "core/graph/interface.h"
#include "core/resources/uses.h"

typedef GF_LIST(gf_node_id) gf_initializers;

// Marks the nodes as initializers. They run in the order given, and before any other use of the
// handles that they take; they no longer wait for anything else. `uses` must cover their inputs.
gf_status gf_attach_initializers(const gf_context *context, gf_graph *graph,
                                 const gf_resource_uses *uses, const gf_initializers *initializers);

// Makes a frozen GraphDef run by itself. A static table that one node fills, which the interface
// does not lead to, gets that node as its initializer. See also gf_repair_references.
gf_status gf_complete_frozen_graph(const gf_context *context, gf_graph *graph,
                                   const gf_interface *interface);

// Whether the node fills a table from the file that its second input names.
static inline bool gf_fills_from_file(const gf_node *node) {
  return gf_node_is(node, "InitializeTableFromTextFileV2") ||
         gf_node_is(node, "InitializeTableFromTextFile");
}
