#include "core/graph/expansion.h"

#include "core/graph/function.h"
#include "core/graph/fused.h"

// Compiling a branch or a loop's body costs about as much as this many nodes, however small it is.
enum { NODES_A_BODY_COSTS = 64 };

typedef struct GF_NAMED_FIELDS census {
  const gf_context *context;
  bool branches;
  gf_strmap sizes;  // By a function's address.
} census;

static gf_status add_graph(census *work, const gf_graph *graph, const gf_library *library,
                           const bool *left_out, int depth, int64_t *size);

static gf_status add_function(census *work, const gf_library *library, const char *name, int depth,
                              int64_t *size) {
  const gf_function *function = gf_library_find(library, name);
  if (!function || !function->body) {
    return GF_OK;
  }
  gf_bytes key = {gf_arena_copy(work->sizes.arena, &function, sizeof function), sizeof function};
  GF_TRY_ALLOC(key.data);
  int64_t own = gf_strmap_get(&work->sizes, key);
  if (own == GF_NOT_MAPPED) {
    own = 0;
    GF_TRY(add_graph(work, function->body, library, NULL, depth + 1, &own));
    GF_TRY(gf_strmap_set(&work->sizes, key, own));
  }
  *size += own;
  return gf_check_node_count(work->context, *size);
}

static gf_status add_node(census *work, const gf_library *library, const gf_node *node, int depth,
                          int64_t *size) {
  gf_function_ref callee;
  ++*size;
  if (gf_node_callee(&(gf_graph){.library = library}, node, &callee)) {
    return add_function(work, library, callee.name, depth, size);
  }
  const gf_fused *fused = gf_node_fused(node);
  if (work->branches && fused) {
    return add_graph(work, fused->graph, fused->graph->library, NULL, depth + 1, size);
  }
  for (int i = 0; work->branches && gf_node_has(node, GF_OP_RUNTIME) && i < node->attr_count; i++) {
    const gf_attr *attr = &node->attrs[i];
    for (int j = 0; attr->kind == GF_ATTR_FUNCTION && j < (attr->is_list ? attr->count : 1); j++) {
      *size += NODES_A_BODY_COSTS;
      GF_TRY(add_function(work, library, attr->functions[j].name, depth, size));
    }
  }
  return GF_OK;
}

static gf_status add_graph(census *work, const gf_graph *graph, const gf_library *library,
                           const bool *left_out, int depth, int64_t *size) {
  GF_TRY(gf_check_nesting(work->context, depth, "calls"));
  GF_FOR_EACH_NODE(node, graph) {
    if (!left_out || !left_out[node->id]) {
      GF_TRY(gf_blame(add_node(work, library, node, depth, size), node));
    }
  }
  return GF_OK;
}

gf_status gf_check_expansion(const gf_context *context, const gf_graph *graph, const bool *left_out,
                             bool branches) {
  GF_SCRATCH(scratch, context);
  census work = {.context = context, .branches = branches, .sizes = {.arena = &scratch}};
  int64_t size = 0;
  return add_graph(&work, graph, graph->library, left_out, 0, &size);
}
