// Grappler's fused ops, such as _FusedMatMul: a first op, and a list of those that follow it. Each
// is inlined as a call of the plain ops would be, which the planner then fuses in its own way.
#pragma once

#include "core/graph/function.h"

// The op that the node starts with; null if it is not a composite.
const char *gf_composite_first_op(const gf_node *node);

// The plain ops, as a function of the node's inputs, in the graph's arena.
gf_status gf_composite_function(const gf_graph *graph, const gf_node *node, gf_function *function);
