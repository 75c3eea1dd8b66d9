// A SavedModel's assets. Their contents become constants as it loads, so no op ever opens a path.
#pragma once

#include "core/formats/saved_model/files.h"
#include "core/graph/graph.h"

// Makes a node, through which TensorFlow would feed an asset's path, a constant that names it
// within the model.
gf_status gf_name_asset(gf_graph *graph, const char *tensor, const char *file_name);

// Replaces each node that reads a file or fills a table from one, if its path is a constant that
// lies in the model's assets folder. Any other stays, and is refused when the graph is to run.
gf_status gf_embed_assets(const gf_context *context, gf_graph *graph, gf_files files);
