// A module owns a graph, its functions and the bytes they borrow. It is reference-counted; a
// module that is shared is never changed, so work on a copy.
#pragma once

#include "core/graph/graph.h"

// A key of a SavedModel's signature.
typedef struct GF_NAMED_FIELDS gf_alias {
  const char *key;
  gf_edge edge;
  bool is_output;
  gf_dtype dtype;
  gf_shape shape;
} gf_alias;

typedef struct GF_NAMED_FIELDS gf_module {
  gf_arena arena;
  gf_graph *graph;
  GF_LIST(gf_alias) aliases;
  atomic_size_t references;
} gf_module;

// A module with an empty graph.
gf_status gf_module_create(const gf_context *context, gf_module **module);

// A copy with the same node ids, which keeps its source alive.
gf_status gf_module_copy(const gf_context *context, gf_module *source, gf_module **copy);

gf_module *gf_module_retain(gf_module *module);
void gf_module_release(gf_module *module);

// Holds a reference to the module until the arena is freed.
gf_status gf_arena_hold_module(gf_arena *arena, gf_module *module);

static inline void gf_module_cleanup(gf_module **module) {
  gf_module_release(*module);
}
#define GF_AUTO_MODULE(name) GF_CLEANUP(gf_module_cleanup) gf_module *name = NULL
