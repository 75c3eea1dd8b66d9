#include "core/formats/saved_model/signature_keys.h"

#include "core/graph/output_suffix.h"
#include "core/graph/signature.h"

typedef struct GF_NAMED_FIELDS renaming {
  gf_module *module;
  gf_strmap keys, input_names;
  bool *keeps_name;  // By node id: the caller or a key goes by this node's name.
} renaming;

// False for a tensor that a transform removed.
static bool needs_name(const gf_graph *graph, const gf_alias *alias) {
  gf_edge named;
  return !graph->nodes[alias->edge.node]->removed &&
         !(gf_graph_find_edge(graph, alias->key, &named) && gf_edge_equal(named, alias->edge));
}

// TensorFlow 1 models often have keys such as "input:0".
static gf_status name_for(gf_arena *arena, const gf_alias *alias, const char **name) {
  int32_t port;
  GF_TRY_ALLOC(*name = gf_arena_text(arena, gf_split_tensor_name(alias->key, &port)));
  if (port != 0 || !**name || **name == '^' || strchr(*name, ':')) {
    return gf_unimplemented("the signature's key '%s' cannot name a node", alias->key);
  }
  return GF_OK;
}

static gf_status move_aside(gf_graph *graph, const char *name) {
  gf_node *node = gf_graph_find(graph, name);
  if (!node) {
    return GF_OK;
  }
  const char *base = gf_arena_printf(graph->arena, "%s/original", name);
  const char *fresh = base ? gf_graph_fresh_name(graph, base) : NULL;
  GF_TRY_ALLOC(fresh);
  return gf_graph_rename(graph, node, fresh);
}

static gf_status add_identity(gf_graph *graph, const gf_alias *alias, const char *name,
                              gf_node **node) {
  gf_dtype declared = gf_edge_type(graph, alias->edge);
  GF_TRY(gf_graph_add_node(graph, name, "Identity", node));
  GF_TRY(gf_node_make_identity(graph, *node, declared ? &declared : &alias->dtype, 1));
  return gf_node_set_inputs(graph, *node, &alias->edge, 1);
}

// Renames the input's node if it may, and otherwise puts an Identity before all its consumers.
static gf_status name_input(renaming *work, const gf_alias *alias, const char *name) {
  gf_graph *graph = work->module->graph;
  gf_node *node = graph->nodes[alias->edge.node], *identity;
  if (!work->keeps_name[node->id] && node->def && gf_node_output_count(node) == 1) {
    work->keeps_name[node->id] = true;
    return gf_graph_rename(graph, node, name);
  }
  GF_TRY(add_identity(graph, alias, name, &identity));
  GF_FOR_EACH_NODE(consumer, graph) {
    for (int i = 0; consumer != identity && i < consumer->input_count; i++) {
      if (gf_edge_equal(consumer->inputs[i], alias->edge)) {
        consumer->inputs[i] = (gf_edge){identity->id, 0};
      }
    }
  }
  return GF_OK;
}

static void note_name(renaming *work, const char *name, gf_edge edge) {
  if (name && gf_strmap_get(&work->keys, gf_bytes_of(name)) == GF_NOT_MAPPED) {
    work->keeps_name[edge.node] = true;
  }
}

static gf_status make_room(renaming *work, const gf_interface *interface) {
  gf_module *module = work->module;
  for (size_t i = 0; i < module->aliases.count; i++) {
    const gf_alias *alias = &module->aliases.items[i];
    const char *name;
    GF_TRY(gf_strmap_set(&work->keys, gf_bytes_of(alias->key), 1));
    if (!alias->is_output) {
      GF_TRY(gf_strmap_set(&work->input_names, gf_split_tensor_name(alias->key, &(int32_t){0}), 1));
    }
    if (needs_name(module->graph, alias)) {
      GF_TRY(name_for(&module->arena, alias, &name));
      GF_TRY(move_aside(module->graph, name));
    } else {
      work->keeps_name[alias->edge.node] = true;
    }
  }
  for (size_t i = 0; interface && i < interface->inputs.count; i++) {
    note_name(work, interface->inputs.items[i].name, interface->inputs.items[i].edge);
  }
  for (size_t i = 0; interface && i < interface->outputs.count; i++) {
    note_name(work, interface->outputs.items[i].name, interface->outputs.items[i].edge);
  }
  return GF_OK;
}

gf_status gf_name_nodes_by_keys(const gf_context *context, gf_module *module,
                                const gf_interface *interface) {
  GF_SCRATCH(scratch, context);
  gf_graph *graph = module->graph;
  renaming work = {.module = module, .keys.arena = &scratch, .input_names.arena = &scratch};
  GF_NEW(work.keeps_name, &scratch, graph->node_count);
  GF_TRY(make_room(&work, interface));
  // Outputs are listed last and go first, so that they follow an input that gets an Identity.
  for (size_t i = module->aliases.count; i-- > 0;) {
    const gf_alias *alias = &module->aliases.items[i];
    if (!needs_name(graph, alias)) {
      continue;
    }
    const char *name;
    GF_TRY(name_for(&module->arena, alias, &name));
    if (alias->is_output && gf_strmap_get(&work.input_names, gf_bytes_of(name)) != GF_NOT_MAPPED) {
      GF_TRY_ALLOC(name = gf_arena_printf(&module->arena, "%s" GF_OUTPUT_SUFFIX, name));
      GF_TRY(move_aside(graph, name));
    }
    if (gf_graph_find(graph, name)) {
      return gf_unimplemented("two of the signature's keys would both name the node '%s'", name);
    }
    GF_TRY(alias->is_output ? add_identity(graph, alias, name, &(gf_node *){0})
                            : name_input(&work, alias, name));
    GF_TRY(gf_context_poll(context));
  }
  return GF_OK;
}
