// Runs the ops on TensorArrays, TensorLists and Optionals (GF_CONTROL_LIST).
#pragma once

#include "core/graph/graph.h"
#include "core/runtime/value.h"

// The node's signature has been checked, and no input is dead. An input whose object has one
// reference is the caller's last, so a list may be taken and changed in place. Tensors without an
// owner last as long as the run. The caller releases inputs and outputs, even on failure.
gf_status gf_run_list_op(const gf_context *context, const gf_node *node, gf_runtime_value *inputs,
                         gf_runtime_value *outputs);
