// A graph's id, which is the SHA-256 of its file, and checking a stored file against it.
#pragma once

#include "core/base/bytes.h"
#include "core/base/context.h"

enum { GF_ID_LENGTH = 64 };

typedef struct gf_graph_id {
  char text[GF_ID_LENGTH + 1];
} gf_graph_id;

// The id of the file that the pieces make up.
gf_status gf_identify_graph(const gf_context *context, const gf_bytes *pieces, size_t count,
                            gf_graph_id *id);

// Notes on an open file that holds these pieces that they match the id, which speeds up its checks.
gf_status gf_seal_graph_file(const gf_context *context, const char *id, int file,
                             const gf_bytes *pieces, size_t count);

// Fails, naming the damage, unless what was read from the open file matches the id.
gf_status gf_check_graph_file(const gf_context *context, const char *id, int file,
                              gf_bytes contents);
