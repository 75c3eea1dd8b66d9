#include "core/graph/interface.h"

#include "core/base/suggest.h"
#include "core/graph/function.h"
#include "core/graph/output_suffix.h"
#include "core/graph/prune.h"

typedef enum role { INPUT, OUTPUT, TARGET } role;

// A key may name both an input and an output, so the side that is asked for wins.
static const gf_alias *find_alias(const gf_module *module, const char *key, role side) {
  const gf_alias *found = NULL;
  for (size_t i = 0; i < module->aliases.count; i++) {
    const gf_alias *alias = &module->aliases.items[i];
    if (gf_streq(alias->key, key) && (!found || alias->is_output == (side != INPUT))) {
      found = alias;
    }
  }
  return found;
}

static gf_status unknown_name(const gf_graph *graph, const gf_module *module, const char *what,
                              const char *name) {
  char wanted[256] = {0};
  int32_t port;
  gf_bytes node_name = gf_split_tensor_name(name, &port);
  gf_copy(wanted, node_name.data, GF_MIN(node_name.size, sizeof wanted - 1));
  gf_suggestions suggestions = {.wanted = wanted};
  for (size_t i = 0; module && i < module->aliases.count; i++) {
    gf_suggestions_offer(&suggestions, module->aliases.items[i].key);
  }
  GF_FOR_EACH_NODE(node, graph) {
    gf_suggestions_offer(&suggestions, node->name);
  }
  return gf_invalid("%s '%.400s' is not in the graph%s", what, name,
                    gf_suggestions_text(&suggestions));
}

static gf_status check_port(const gf_graph *graph, const char *what, const char *name,
                            gf_edge edge) {
  const gf_node *node = graph->nodes[edge.node];
  // A node without the attributes that count its ports gets the benefit of the doubt.
  if (!node->def || edge.port < gf_node_output_count(node) ||
      (node->attr_count == 0 && node->def->signature->outputs.count > 0 &&
       gf_node_output_count(node) == 0)) {
    return GF_OK;
  }
  return gf_blame(gf_invalid("%s '%s' names port %d, but the node has %d outputs", what, name,
                             edge.port, gf_node_output_count(node)),
                  node);
}

gf_status gf_graph_resolve(const gf_graph *graph, const char *role_name, const char *name,
                           gf_edge *edge) {
  if (!gf_graph_find_edge(graph, name, edge)) {
    return unknown_name(graph, NULL, role_name, name);
  }
  return edge->port == 0 ? GF_OK : check_port(graph, role_name, name, *edge);
}

static bool has_no_outputs(const gf_node *node) {
  return node->def && (node->def->signature->outputs.count == 0 ||
                       (node->attr_count > 0 && gf_node_output_count(node) == 0));
}

static gf_status resolve(const gf_module *module, role side, const char *name, gf_edge *edge) {
  static const char *const words[] = {"input (feed)", "output (fetch)", "target"};
  const gf_alias *alias = find_alias(module, name, side);
  if (alias) {
    *edge = alias->edge;
    return GF_OK;
  }
  if (!gf_graph_find_edge(module->graph, name + (side == TARGET && name[0] == '^'), edge)) {
    return unknown_name(module->graph, module, words[side], name);
  }
  if (side != INPUT && edge->port == 0 && has_no_outputs(module->graph->nodes[edge->node])) {
    edge->port = GF_NO_PORT;
    return GF_OK;
  }
  return check_port(module->graph, words[side], name, *edge);
}

gf_status gf_interface_add_input(gf_arena *arena, const gf_module *module, gf_feed feed,
                                 gf_interface *interface) {
  GF_TRY(resolve(module, INPUT, feed.name, &feed.edge));
  GF_PUSH(arena, interface->inputs, feed);
  return GF_OK;
}

gf_status gf_interface_add_output(gf_arena *arena, const gf_module *module, const char *name,
                                  gf_interface *interface) {
  gf_fetch fetch = {.name = name};
  const char *suffixed = gf_arena_printf(arena, "%s" GF_OUTPUT_SUFFIX, name);
  GF_TRY_ALLOC(suffixed);
  GF_TRY(resolve(module, OUTPUT, gf_graph_find(module->graph, suffixed) ? suffixed : name,
                 &fetch.edge));
  GF_PUSH(arena, interface->outputs, fetch);
  return GF_OK;
}

gf_status gf_interface_add_target(gf_arena *arena, const gf_module *module, const char *name,
                                  gf_interface *interface) {
  gf_edge edge;
  GF_TRY(resolve(module, TARGET, name, &edge));
  GF_PUSH(arena, interface->targets, edge.node);
  return GF_OK;
}

static gf_status add_sinks(const gf_context *context, gf_arena *arena, const gf_graph *graph,
                           gf_interface *interface) {
  GF_SCRATCH(scratch, context);
  bool *consumed;
  GF_NEW(consumed, &scratch, graph->node_count);
  GF_FOR_EACH_NODE(node, graph) {
    for (int i = 0; i < node->input_count; i++) {
      consumed[node->inputs[i].node] = true;
    }
    for (int i = 0; i < node->control_count; i++) {
      consumed[node->controls[i]] = true;
    }
  }
  GF_FOR_EACH_NODE(node, graph) {
    if (!consumed[node->id] && !gf_node_is_placeholder(node) && !gf_node_is(node, "Const") &&
        !gf_node_is(node, "PlaceholderWithDefault") && !has_no_outputs(node)) {
      GF_PUSH(arena, interface->outputs, (gf_fetch){node->name, {node->id, 0}});
    }
  }
  return GF_OK;
}

gf_status gf_interface_add_default_outputs(const gf_context *context, gf_arena *arena,
                                           const gf_module *module, gf_interface *interface) {
  size_t before = interface->outputs.count;
  for (size_t i = 0; i < module->aliases.count; i++) {
    const gf_alias *alias = &module->aliases.items[i];
    if (alias->is_output) {
      GF_PUSH(arena, interface->outputs, (gf_fetch){alias->key, alias->edge});
    }
  }
  return interface->outputs.count > before ? GF_OK
                                           : add_sinks(context, arena, module->graph, interface);
}

gf_status gf_interface_add_default_inputs(const gf_context *context, gf_arena *arena,
                                          const gf_module *module, gf_interface *interface) {
  GF_SCRATCH(scratch, context);
  const gf_graph *graph = module->graph;
  bool *wanted;
  GF_TRY(gf_graph_mark_needed(context, &scratch, graph, interface, &wanted));
  for (size_t i = 0; i < interface->inputs.count; i++) {
    wanted[interface->inputs.items[i].edge.node] = false;
  }
  for (size_t i = 0; i < module->aliases.count; i++) {
    const gf_alias *alias = &module->aliases.items[i];
    if (!alias->is_output && wanted[alias->edge.node]) {
      GF_PUSH(arena, interface->inputs,
              (gf_feed){.name = alias->key,
                        .edge = alias->edge,
                        .dtype = alias->dtype,
                        .shape = alias->shape});
      wanted[alias->edge.node] = false;
    }
  }
  // A signature's input need not be a placeholder, and what lies behind it is no longer needed.
  if (module->aliases.count > 0) {
    GF_TRY(gf_graph_mark_needed(context, &scratch, graph, interface, &wanted));
  }
  GF_FOR_EACH_NODE(node, graph) {
    if (wanted[node->id] && gf_node_is_placeholder(node)) {
      GF_PUSH(arena, interface->inputs,
              (gf_feed){.name = node->name,
                        .edge = {node->id, 0},
                        .dtype = gf_attr_type(node, "dtype"),
                        .shape = gf_placeholder_shape(graph, node)});
    }
  }
  return GF_OK;
}

gf_dtype gf_edge_type(const gf_graph *graph, gf_edge edge) {
  const gf_node *node = graph->nodes[edge.node];
  if (node->def) {
    return gf_node_output_type(node, edge.port);
  }
  const gf_function *function = gf_library_find(graph->library, node->op);
  if (!function || edge.port < 0 || edge.port >= function->output_count) {
    return GF_UNKNOWN_TYPE;
  }
  return gf_argument_type(node, &function->outputs[edge.port], 0);
}
