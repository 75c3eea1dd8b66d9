// TensorFlow 1's variables, whose tensors are references that some ops write through.
#pragma once

#include "core/resources/uses.h"

// Each is about the node's first input.
bool gf_writes_through_reference(const gf_node *node);
bool gf_passes_reference_on(const gf_node *node);

// Gives an op such as RefSwitch its plain form, and leaves any other as it is.
void gf_node_drop_reference(gf_node *node);

// Turns the variables flagged in `chosen` into resource variables, which are the one kind that
// runs. Their references become handles, and whatever read through one gets a ReadVariableOp. So do
// the `fetched` edges, which are changed in place.
gf_status gf_convert_references(const gf_context *context, gf_graph *graph,
                                const gf_resource_uses *uses, const bool *chosen,
                                gf_edge *const *fetched, size_t fetched_count);

// TensorFlow 1's freezing leaves ops such as AssignSub on what are now constants, and TensorFlow
// then refuses the graph. Each becomes the op that gives the same value and changes nothing.
gf_status gf_repair_references(const gf_context *context, gf_graph *graph);
