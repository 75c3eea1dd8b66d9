#include "core/passes/rewriting/idle_controls.h"

#include "core/passes/rewriting/usage.h"
#include "core/patterns/view.h"

typedef struct GF_NAMED_FIELDS node_state {
  bool idle, lost_a_use;
} node_state;

static void drop_from(gf_node *node, gf_usage *usage, node_state *states) {
  int kept = 0;
  for (int i = 0; i < node->control_count; i++) {
    gf_node_id source = node->controls[i];
    if (states[source].idle) {
      states[source].lost_a_use = true;
      usage[source].control_uses--;
    } else {
      node->controls[kept++] = source;
    }
  }
  node->control_count = kept;
}

static void remove_if_abandoned(gf_graph *graph, gf_node *node, gf_usage *usage,
                                node_state *states) {
  const gf_usage *own = &usage[node->id];
  if (states[node->id].lost_a_use && !own->pinned && own->data_uses + own->control_uses == 0) {
    for (int i = 0; i < node->input_count; i++) {
      states[node->inputs[i].node].lost_a_use = true;
      usage[node->inputs[i].node].data_uses--;
    }
    gf_graph_remove(graph, node);
  }
}

gf_status gf_drop_idle_controls(gf_pass_call *call) {
  gf_graph *graph = call->graph;
  bool any = false;
  GF_FOR_EACH_NODE(node, graph) {
    any |= node->control_count > 0;
  }
  if (!any) {
    return GF_OK;
  }
  gf_usage *usage;
  gf_order order;
  node_state *states;
  GF_TRY(gf_graph_usage(call, &usage));
  GF_TRY(gf_graph_order(call->context, call->scratch, graph, &order));
  GF_NEW(states, call->scratch, graph->node_count);
  for (gf_node_id i = 0; i < order.count; i++) {
    gf_node *node = graph->nodes[order.ids[i]];
    if (!usage[node->id].pinned || node->input_count > 0) {
      drop_from(node, usage, states);
    }
    bool idle = node->control_count == 0 && !usage[node->id].fed &&
                gf_op_is_among(node->op, "Const|Identity|NoOp");
    for (int slot = 0; idle && slot < node->input_count; slot++) {
      idle = states[node->inputs[slot].node].idle;
    }
    states[node->id].idle = idle;
  }
  for (gf_node_id i = order.count; i-- > 0;) {
    remove_if_abandoned(graph, graph->nodes[order.ids[i]], usage, states);
  }
  return GF_OK;
}
