// Rewrites the functions that a graph runs: the bodies of its loops, branches and calls.
#pragma once

#include "core/graph/interface.h"

// Changes a copy of a function's body in place. The arguments are its inputs, with unknown shapes
// so that no size is baked in, and the nodes with effects are its targets. It may set `*body` to
// null, to leave the function as it was.
typedef gf_status gf_body_rewriter(void *argument, const char *function, gf_graph **body,
                                   const gf_interface *interface);

// Visits each function once, after its callers, and drops those that are then no longer called.
// Functions that are generic, or whose bodies could not be read, stay as they are.
gf_status gf_rewrite_function_bodies(const gf_context *context, gf_graph *graph,
                                     gf_body_rewriter *rewrite, void *argument);
