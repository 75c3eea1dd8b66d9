#include "core/passes/rewriting/usage.h"

#include "core/graph/function.h"
#include "core/graph/prune.h"

static gf_usage *use_port(gf_usage *usage, gf_edge edge) {
  usage[edge.node].last_port = GF_MAX(usage[edge.node].last_port, edge.port);
  return &usage[edge.node];
}

gf_status gf_graph_usage(const gf_pass_call *call, gf_usage **result) {
  gf_usage *usage;
  GF_TRY(gf_context_poll(call->context));
  GF_NEW(usage, call->scratch, call->graph->node_count);
  GF_FOR_EACH_NODE(node, call->graph) {
    bool merges = gf_node_flow_role(node) == GF_FLOW_MERGE;
    for (int i = 0; i < node->input_count; i++) {
      use_port(usage, node->inputs[i])->data_uses++;
      usage[node->inputs[i].node].enters_merge |= merges;
    }
    for (int i = 0; i < node->control_count; i++) {
      usage[node->controls[i]].control_uses++;
    }
  }
  const gf_interface *interface = call->interface;
  for (size_t i = 0; i < interface->inputs.count; i++) {
    gf_usage *input = use_port(usage, interface->inputs.items[i].edge);
    input->pinned = input->fed = true;
  }
  for (size_t i = 0; i < interface->outputs.count; i++) {
    use_port(usage, interface->outputs.items[i].edge)->pinned = true;
  }
  for (size_t i = 0; i < interface->targets.count; i++) {
    usage[interface->targets.items[i]].pinned = true;
  }
  *result = usage;
  return GF_OK;
}

gf_status gf_prune_library(gf_pass_call *call) {
  gf_graph *graph = call->graph;
  return call->in_function
             ? GF_OK
             : gf_library_reachable(call->context, graph->arena, graph, &graph->library);
}

gf_status gf_prune_with_library(gf_pass_call *call) {
  GF_TRY(gf_graph_prune(call->context, call->graph, call->interface));
  return gf_prune_library(call);
}

bool gf_node_is_pure(const gf_node *node) {
  return node->def &&
         !gf_node_has(node, GF_OP_STATEFUL | GF_OP_RUNTIME | GF_OP_HOST_IO | GF_OP_VARIABLE) &&
         !gf_node_is_placeholder(node) && !gf_node_is(node, "PlaceholderWithDefault");
}

gf_status gf_control_list_open(const gf_pass_call *call, gf_control_list *list) {
  *list = (gf_control_list){.arena = call->scratch, .stamp = 1};
  GF_NEW(list->stamps, call->scratch, call->graph->node_count);
  return GF_OK;
}

gf_status gf_control_list_add(gf_control_list *list, const gf_node_id *ids, int count) {
  for (int i = 0; i < count; i++) {
    if (list->stamps[ids[i]] != list->stamp) {
      gf_control_list_exclude(list, ids[i]);
      GF_PUSH(list->arena, list->ids, ids[i]);
    }
  }
  return GF_OK;
}

gf_status gf_control_list_assign(gf_control_list *list, gf_graph *graph, gf_node *node) {
  int count = (int)list->ids.count;
  list->ids.count = 0;
  list->stamp++;
  if (count > node->control_count) {
    return gf_node_set_controls(graph, node, list->ids.items, count);
  }
  gf_copy(node->controls, list->ids.items, (size_t)count * sizeof *node->controls);
  node->control_count = count;
  return GF_OK;
}
