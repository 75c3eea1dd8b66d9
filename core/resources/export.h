// Makes a graph that is to leave as a GraphDef run by itself, here and in TensorFlow.
#pragma once

#include "core/graph/interface.h"

// Before it is rewritten: tables are tied to what fills them, and variables that only other
// signatures write become constants.
gf_status gf_prepare_for_export(const gf_context *context, gf_graph *graph,
                                const gf_interface *interface);

// Whether gf_expose_state has anything to do.
bool gf_graph_has_state(const gf_graph *graph);

// After it is rewritten: each variable that it writes gets an input "state/NAME", whose default is
// the saved value, and an output "state/NAME/next". A table that it writes gets two of each, under
// "state/NAME/keys" and "state/NAME/values".
gf_status gf_expose_state(const gf_context *context, gf_graph *graph,
                          const gf_interface *interface);
