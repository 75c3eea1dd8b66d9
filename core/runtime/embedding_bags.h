// Feature columns and tf.nn.safe_embedding_lookup_sparse spend some twenty small ops on each
// column, most of them on lists whose lengths change with every request. A session runs one in
// their place.
#pragma once

#include "core/graph/interface.h"

// Replaces each such lookup without weights by an _EmbeddingBag, and removes the reshapes around it
// that change nothing.
gf_status gf_fuse_embedding_bags(const gf_context *context, gf_graph *graph,
                                 const gf_interface *interface);
