// Finds the place of each variable and mutable table in the checkpoint, by reading the graph's own
// restore op instead of running it. That op is the one account of it that every version of
// TensorFlow writes.
#pragma once

#include "core/graph/graph.h"

typedef struct GF_NAMED_FIELDS gf_saved_resource {
  // A variable's value, or a table's keys and values. Null for a node that is not restored.
  const char *keys[2];
  const char *slices[2];
  bool is_obscure;  // It is restored, but not straight from the checkpoint.
} gf_saved_resource;

// One entry a node id. `restore_op` may be empty.
gf_status gf_find_saved_resources(const gf_context *context, gf_arena *arena, const gf_graph *graph,
                                  const char *restore_op, gf_saved_resource **resources);
