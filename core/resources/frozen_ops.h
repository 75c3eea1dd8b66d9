// What each op on a variable becomes once its first input is the variable's value.
#pragma once

#include "core/graph/graph.h"

typedef struct GF_NAMED_FIELDS gf_frozen_variable {
  const char *name;
  gf_dtype dtype;
  bool is_resource;

} gf_frozen_variable;

// Rewrites a read, or drops a write. `idle` tells that it now only passes a value on.
gf_status gf_freeze_variable_op(gf_graph *graph, gf_node *node, const gf_frozen_variable *variable,
                                bool *idle);
