// Binary GraphDefs. Unknown ops, attributes and fields survive a round trip, and weights are
// copied in neither direction.
#pragma once

#include "core/base/rope.h"
#include "core/graph/module.h"

// Reads a graph that borrows from `bytes` and lives in `arena`. Refuses malformed bytes, repeated
// names, dangling inputs, cycles, and graphs past the limits. `op_list` is a serialized OpList,
// which may be empty; it names the ports of ops that the table lacks, which functions refer to.
gf_status gf_graphdef_read(const gf_context *context, gf_arena *arena, gf_bytes bytes,
                           gf_bytes op_list, gf_graph **graph);

// The same as a new module, which holds a reference to `owner`, the blob that `bytes` lie in.
gf_status gf_graphdef_import(const gf_context *context, gf_blob *owner, gf_bytes bytes,
                             gf_module **module);

// Appends the graph to a rope, which then borrows from the graph. A `_class` attribute loses the
// names of nodes that are gone, which TensorFlow would refuse.
gf_status gf_graphdef_export(const gf_context *context, const gf_graph *graph, gf_rope *rope);
