#include "core/graph/function.h"

gf_status gf_library_create(gf_arena *arena, gf_library **library) {
  GF_NEW(*library, arena, 1);
  (*library)->names.arena = arena;
  return GF_OK;
}

gf_status gf_library_add(gf_library *library, const gf_function *function) {
  if (gf_library_find(library, function->name)) {
    return GF_OK;
  }
  GF_PUSH(library->names.arena, library->functions, function);
  return gf_strmap_set(&library->names, gf_bytes_of(function->name),
                       (int64_t)library->functions.count - 1);
}

static int64_t index_of(const gf_library *library, const char *name) {
  return library ? gf_strmap_get(&library->names, gf_bytes_of(name)) : GF_NOT_MAPPED;
}

gf_status gf_library_copy(gf_arena *arena, const gf_library *source, gf_library **copy) {
  GF_TRY(gf_library_create(arena, copy));
  (*copy)->other_fields = source->other_fields;
  for (size_t i = 0; i < source->functions.count; i++) {
    GF_TRY(gf_library_add(*copy, source->functions.items[i]));
  }
  return GF_OK;
}

gf_status gf_library_replace_body(gf_library *library, const char *name, gf_graph *body) {
  const gf_function **entry = &library->functions.items[index_of(library, name)];
  gf_function *function = gf_arena_copy(library->names.arena, *entry, sizeof **entry);
  GF_TRY_ALLOC(function);
  function->body = body;
  if (function->serialized.size > 0) {
    function->declaration = function->serialized;
    function->serialized = (gf_bytes){0};
  }
  *entry = function;
  return GF_OK;
}

const gf_function *gf_library_find(const gf_library *library, const char *name) {
  int64_t index = index_of(library, name);
  return index == GF_NOT_MAPPED ? NULL : library->functions.items[index];
}

gf_status gf_library_resolve(const gf_library *library, const gf_function_ref *reference,
                             const gf_function **function) {
  *function = gf_library_find(library, reference->name);
  GF_REQUIRE(*function, "function '%s' is not in the graph's library", reference->name);
  if (!(*function)->body) {
    return gf_unimplemented("function '%s' cannot be used: %s", reference->name,
                            (*function)->problem);
  }
  return GF_OK;
}

gf_status gf_function_check_arity(const gf_function *function, int input_count, int output_count) {
  GF_REQUIRE(function->input_count == input_count && function->output_count == output_count,
             "function '%s' takes %d tensors and gives %d, but is called with %d for %d",
             function->name, function->input_count, function->output_count, input_count,
             output_count);
  return GF_OK;
}

bool gf_node_callee(const gf_graph *graph, const gf_node *node, gf_function_ref *callee) {
  if (!node->def) {
    *callee =
        (gf_function_ref){.name = node->op, .attrs = node->attrs, .attr_count = node->attr_count};
    return gf_library_find(graph->library, node->op) != NULL;
  }
  bool is_call = gf_node_is(node, "PartitionedCall") ||
                 gf_node_is(node, "StatefulPartitionedCall") || gf_node_is(node, "BatchFunction");
  const gf_attr *attr = is_call ? gf_node_attr(node, "f") : NULL;
  if (!gf_attr_is(attr, GF_ATTR_FUNCTION, false)) {
    return false;
  }
  *callee = *attr->function;
  return true;
}

typedef struct GF_NAMED_FIELDS reach {
  const gf_library *library;
  bool *reached;
  int64_t *pending;
  size_t pending_count;
} reach;

static void reach_name(reach *search, const char *name) {
  int64_t index = index_of(search->library, name);
  if (index != GF_NOT_MAPPED && !search->reached[index]) {
    search->reached[index] = true;
    search->pending[search->pending_count++] = index;
  }
}

// Recurses only as deep as messages may nest.
static void reach_attrs(reach *search, const gf_attr *attrs, int count) {
  for (int i = 0; i < count; i++) {
    int references = attrs[i].kind != GF_ATTR_FUNCTION ? 0 : attrs[i].is_list ? attrs[i].count : 1;
    for (int j = 0; j < references; j++) {
      reach_name(search, attrs[i].functions[j].name);
      reach_attrs(search, attrs[i].functions[j].attrs, attrs[i].functions[j].attr_count);
    }
  }
}

static void reach_graph(reach *search, const gf_graph *graph) {
  GF_FOR_EACH_NODE(node, graph) {
    if (!node->def) {
      reach_name(search, node->op);
    }
    reach_attrs(search, node->attrs, node->attr_count);
  }
}

gf_status gf_library_reachable(const gf_context *context, gf_arena *arena, const gf_graph *graph,
                               const gf_library **reachable) {
  reach search = {.library = graph->library};
  *reachable = NULL;
  if (!search.library) {
    return GF_OK;
  }
  GF_SCRATCH(scratch, context);
  GF_NEW(search.reached, &scratch, search.library->functions.count);
  GF_NEW(search.pending, &scratch, search.library->functions.count);
  reach_graph(&search, graph);
  for (size_t next = 0; next < search.pending_count; next++) {
    const gf_function *function = search.library->functions.items[search.pending[next]];
    if (!function->body) {
      *reachable = search.library;
      return GF_OK;
    }
    reach_graph(&search, function->body);
  }
  if (search.pending_count == 0) {
    return GF_OK;
  }
  gf_library *library;
  GF_TRY(gf_library_create(arena, &library));
  for (size_t i = 0; i < search.library->functions.count; i++) {
    if (search.reached[i]) {
      GF_TRY(gf_library_add(library, search.library->functions.items[i]));
    }
  }
  *reachable = library;
  return GF_OK;
}
