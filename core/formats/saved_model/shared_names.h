// Nodes with one shared_name are one resource. A TensorFlow 1 model inside a TensorFlow 2 one, such
// as a module from TensorFlow Hub, reaches its tables so from each of its functions.
#pragma once

#include "core/formats/saved_model/loading.h"
#include "core/resources/uses.h"

// Leads every user of a shared name to the node that the checkpoint or the init op sets up. Nodes
// that are set up apart stay apart, as they do in tf.saved_model.load. `uses` are the init op's,
// and `serves` flags the nodes that serving needs; both are out of date if anything has `changed`.
gf_status gf_join_shared_names(gf_loading *loading, const gf_resource_uses *uses,
                               const bool *serves, bool *changed);
