// Turns any bytes into a graph that runs: three bytes make a node, whose op comes from the table
// and whose operands and attributes are drawn until its generic kernel accepts them.
#pragma once

#include "core/graph/graph.h"

typedef struct GF_NAMED_FIELDS fuzz_graph {
  gf_graph *graph;
  gf_tensor input;   // For the placeholder "x".
  gf_tensor output;  // What the generic kernels give for the node "y".
  double largest;    // The greatest magnitude among all results; infinite if any is not finite.
  bool is_erratic;   // Chance or rounding may change its shapes, or whether it runs.
} fuzz_graph;

// `ops` is a null-terminated list to choose from, with moderate float operands; null stands for
// all ops, with any types and extreme values.
gf_status fuzz_random_graph(const gf_context *context, gf_arena *arena, gf_bytes choices,
                            const char *const *ops, fuzz_graph *made);
