// Turns variables into constants. Where a handle or a reference flowed, the value flows instead,
// into copies of the functions that loops, conditionals and calls hand it to.
#pragma once

#include "core/graph/graph.h"

// `values` has one entry a node id: a variable's value, else null. Writes to those variables are
// dropped, and their handles must not escape (see core/resources/uses.h). Nodes keep their ids, and
// some are left unused.
gf_status gf_freeze_variables(const gf_context *context, gf_graph *graph,
                              const gf_constant *const *values);
