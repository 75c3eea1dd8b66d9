// Decides which variables are state, and which may become constants.
#pragma once

#include "core/graph/interface.h"
#include "core/resources/uses.h"

// Flags the nodes whose values can reach an output, fail a check or change a table, now or through
// a variable in a later run. `observed` has one flag a node id, and may start with some set. `uses`
// covers the nodes that the interface needs, which are flagged in `needed`.
gf_status gf_mark_observed(const gf_context *context, const gf_graph *graph,
                           const gf_interface *interface, const bool *needed,
                           const gf_resource_uses *uses, bool *observed);

// Gives a VarHandleOp a constant as its saved value, through a new initializer that is still to be
// attached.
gf_status gf_add_variable_initializer(gf_graph *graph, const gf_node *variable,
                                      const gf_constant *value, gf_node_id *initializer);

// Freezes each variable, generators aside, that has a constant for its saved value, and that
// nothing which the interface needs writes. With `keeps_state`, those that other runs may have
// written stay.
gf_status gf_freeze_unwritten_variables(const gf_context *context, gf_graph *graph,
                                        const gf_interface *interface, bool keeps_state,
                                        bool *changed);
