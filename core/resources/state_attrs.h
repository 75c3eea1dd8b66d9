// How a graph says what its variables and tables start from, and which of them are state. These
// attributes travel in exported graphs, where TensorFlow ignores them.
#pragma once

#include "core/graph/graph.h"

// On a write that gives a resource its saved contents. Every other user of the handle waits for it,
// so the graph runs by itself anywhere; a session does it once, ahead of its runs.
#define GF_INITIALIZER_ATTR "_is_initializer"

// On the node that makes a handle.
#define GF_STATE_NAME_ATTR "_state_name"   // The same in all of a model's signatures.
#define GF_WRITTEN_ATTR "_is_written"      // This signature may change it.
#define GF_SHARED_ATTR "_is_shared"        // Another signature may change it.
#define GF_GENERATOR_ATTR "_is_generator"  // It is the state of a random generator.

// The `shared_name` with which TensorFlow makes a new variable each time that the node runs.
#define GF_ANONYMOUS_NAME "cd2c89b7-88b7-44c8-ad83-06c2a9158347"

static inline bool gf_node_is_initializer(const gf_node *node) {
  return gf_attr_bool(node, GF_INITIALIZER_ATTR);
}
