// Finds each variable's place in the checkpoint, by reading the graph's own restore op instead of
// running it. That op is the one account of it that every version of TensorFlow writes.
#pragma once

#include "core/graph/graph.h"

typedef struct GF_NAMED_FIELDS gf_saved_variable {
  const char *key;  // Null for a node that is not restored.
  const char *slice;
} gf_saved_variable;

static inline bool gf_is_restorable(const gf_node *node) {
  return gf_node_is(node, "VarHandleOp") || gf_node_is(node, "VariableV2") ||
         gf_node_is(node, "Variable");
}

// One entry a node id. `restore_op` may be empty.
gf_status gf_find_saved_variables(const gf_context *context, gf_arena *arena, const gf_graph *graph,
                                  const char *restore_op, gf_saved_variable **variables);
