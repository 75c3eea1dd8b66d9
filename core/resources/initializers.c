#include "core/resources/initializers.h"

#include "core/graph/prune.h"
#include "core/ops/control/resource.h"
#include "core/resources/building.h"
#include "core/resources/references.h"
#include "core/resources/state_attrs.h"

// `latest` has, by the id of a handle's maker, one more than the id of its last initializer so far.
static gf_status wait_for_latest(gf_graph *graph, gf_node *node, const gf_node_id *latest) {
  gf_node_id *controls;
  int count = 0;
  for (int i = 0; i < node->input_count; i++) {
    count += latest[node->inputs[i].node] != 0;
  }
  if (count == 0) {
    return GF_OK;
  }
  GF_NEW(controls, graph->arena, node->control_count + count);
  gf_copy(controls, node->controls, (size_t)node->control_count * sizeof *controls);
  node->controls = controls;
  for (int i = 0; i < node->input_count; i++) {
    if (latest[node->inputs[i].node]) {
      controls[node->control_count++] = latest[node->inputs[i].node] - 1;
    }
  }
  return GF_OK;
}

// It takes its handles straight from their makers, since all on the way will wait for it.
static gf_status chain(gf_graph *graph, const gf_resource_uses *uses, gf_node *node,
                       gf_node_id *latest) {
  for (int i = 0; i < node->input_count; i++) {
    gf_node_id maker = gf_handle_maker(uses, node->inputs[i]);
    node->inputs[i] = maker == GF_NO_NODE ? node->inputs[i] : (gf_edge){maker, 0};
  }
  node->control_count = 0;
  GF_TRY(wait_for_latest(graph, node, latest));
  for (int i = 0; i < node->input_count; i++) {
    if (gf_handle_maker(uses, node->inputs[i]) != GF_NO_NODE) {
      latest[node->inputs[i].node] = node->id + 1;
    }
  }
  GF_TRY(gf_node_remove_attr(graph, node, "_class"));
  return gf_node_set_attr(graph, node, GF_BOOL_ATTR(GF_INITIALIZER_ATTR, true));
}

gf_status gf_attach_initializers(const gf_context *context, gf_graph *graph,
                                 const gf_resource_uses *uses,
                                 const gf_initializers *initializers) {
  if (initializers->count == 0) {
    return GF_OK;
  }
  GF_SCRATCH(scratch, context);
  gf_node_id *latest;
  bool *comes_before;
  GF_NEW(latest, &scratch, graph->node_count);
  for (size_t i = 0; i < initializers->count; i++) {
    GF_TRY(chain(graph, uses, graph->nodes[initializers->items[i]], latest));
  }
  gf_interface all = {.targets = {.items = initializers->items, .count = initializers->count}};
  GF_TRY(gf_graph_mark_needed(context, &scratch, graph, &all, &comes_before));
  GF_FOR_EACH_NODE(node, graph) {
    GF_TRY(comes_before[node->id] ? GF_OK : wait_for_latest(graph, node, latest));
  }
  return GF_OK;
}

// GF_NO_NODE unless there is exactly one.
static gf_node_id sole_filler(const gf_graph *graph, const gf_resource_uses *uses,
                              gf_node_id table) {
  gf_node_id filler = GF_NO_NODE;
  int count = 0;
  GF_FOR_EACH_USER(user, uses, table) {
    const gf_node *node = graph->nodes[user->node];
    if (gf_resource_op_of(node) == GF_TABLE_IMPORT || gf_fills_from_file(node)) {
      filler = user->node;
      count++;
    }
  }
  return count == 1 && !gf_node_is_initializer(graph->nodes[filler]) ? filler : GF_NO_NODE;
}

gf_status gf_complete_frozen_graph(const gf_context *context, gf_graph *graph,
                                   const gf_interface *interface) {
  GF_TRY(gf_repair_references(context, graph));
  if (!gf_graph_has_resources(graph)) {
    return GF_OK;
  }
  GF_SCRATCH(scratch, context);
  gf_resource_uses uses;
  gf_initializers fillers = {};
  bool *needed;
  GF_TRY(gf_find_resource_uses(context, &scratch, graph, NULL, &uses));
  GF_TRY(gf_graph_mark_needed(context, &scratch, graph, interface, &needed));
  GF_FOR_EACH_NODE(node, graph) {
    bool is_static = needed[node->id] && gf_resource_op_of(node) == GF_STATIC_TABLE;
    gf_node_id filler = is_static ? sole_filler(graph, &uses, node->id) : GF_NO_NODE;
    if (filler != GF_NO_NODE && !needed[filler]) {
      GF_PUSH(&scratch, fillers, filler);
    }
  }
  return gf_attach_initializers(context, graph, &uses, &fillers);
}
