// The lists inside sparse and ragged tensors are irregular: their lengths change with each request,
// even for one batch size. A subgraph that read them would be planned again for nearly every run.
#pragma once

#include "core/ops/inference.h"

// Marks, by node id, the light ops on such lists, which cost less to interpret than to plan.
gf_status gf_find_irregular_nodes(const gf_context *context, gf_arena *arena, const gf_graph *graph,
                                  const gf_facts *facts, bool **irregular);
