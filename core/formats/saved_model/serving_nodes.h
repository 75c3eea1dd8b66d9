// Parts what a SavedModel serves from what only trains, saves, restores or serves other signatures.
#pragma once

#include "core/formats/saved_model/restore.h"
#include "core/graph/interface.h"

// Adds to the interface's outputs whatever else can be computed from the same placeholders (from
// any, if it has no outputs), so that such tensors can still be fetched by name.
gf_status gf_add_serving_nodes(const gf_context *context, gf_arena *arena, const gf_graph *graph,
                               const gf_saved_resource *variables, gf_interface *interface);
