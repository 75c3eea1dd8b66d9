// Runs one node on concrete tensors. Core has no kernels: whoever builds a context lends it an
// evaluator, with which inference, passes and the runtime compute.
#pragma once

#include "core/graph/graph.h"

typedef struct gf_evaluator {
  // Whether there is a kernel for the node's op and declared types. Core runs GF_OP_RUNTIME ops
  // and placeholders itself, so they have none.
  bool (*supports)(const gf_node *node);
  // Checks the node and fills one empty tensor a port, which the caller releases even on failure.
  // An output may share an input's owner; it borrows only from an input that borrows, or from the
  // node's own constant. Errors name the node.
  // For gf_node_updates_input, output 0 may arrive as a reference to input 0, to be overwritten.
  gf_status (*evaluate)(const gf_context *context, const gf_node *node, const gf_tensor *inputs,
                        gf_tensor *outputs);
} gf_evaluator;

// Whether the node's output is its input 0 with a small part changed, as a key-value cache's is.
static inline bool gf_node_updates_input(const gf_node *node) {
  return gf_node_is(node, "XlaDynamicUpdateSlice");
}
