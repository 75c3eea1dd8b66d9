// A GraphDef has no signatures, so a graph that leaves as one takes its keys as names of nodes.
#pragma once

#include "core/graph/interface.h"

// Changes the module's graph in place. A node that has a key for its name, but is another tensor,
// becomes "KEY/original". The names in `interface`, which may be null, keep working. An
// output that shares its key with an input becomes "KEY/as_output".
gf_status gf_name_nodes_by_keys(const gf_context *context, gf_module *module,
                                const gf_interface *interface);
