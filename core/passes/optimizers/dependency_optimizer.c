// Thins out control edges, and the nodes that exist only for their sake.
#include "core/passes/rewriting/bypass.h"
#include "core/passes/rewriting/idle_controls.h"
#include "core/patterns/view.h"

// Bounds the search for a control edge that an input has already.
enum { MAX_SEARCHED_EDGES = 16 };

static bool is_only_waited_for(const gf_graph *graph, const gf_node *node, const gf_usage *usage) {
  // The checking ops are run for the errors that they raise.
  bool idle = usage->data_uses == 0 && usage->control_uses > 0 && !usage->pinned &&
              node->input_count > 0 && gf_node_is_pure(node) &&
              !gf_op_is_among(node->op, "CheckNumerics|CheckNumericsV2|EnsureShape");
  for (int i = 0; idle && i < node->input_count; i++) {
    idle = !gf_node_is_switch(gf_node_producer(graph, node, i));
  }
  return idle;
}

// A node whose value nobody reads becomes a NoOp that waits for its inputs, and so may they.
static gf_status drop_unread_values(gf_pass_call *call, const gf_order *order, gf_usage *usage,
                                    gf_control_list *controls) {
  for (gf_node_id i = order->count; i-- > 0;) {
    GF_TRY(gf_context_poll_every(call->context, i));
    gf_node *node = call->graph->nodes[order->ids[i]];
    if (!is_only_waited_for(call->graph, node, &usage[node->id])) {
      continue;
    }
    GF_TRY(gf_control_list_add(controls, node->controls, node->control_count));
    for (int slot = 0; slot < node->input_count; slot++) {
      GF_TRY(gf_control_list_add(controls, &node->inputs[slot].node, 1));
      usage[node->inputs[slot].node].data_uses--;
      usage[node->inputs[slot].node].control_uses++;
    }
    GF_TRY(gf_control_list_assign(controls, call->graph, node));
    node->input_count = 0;
    GF_TRY(gf_node_make_identity(call->graph, node, NULL, 0));
  }
  return GF_OK;
}

// Drops a control edge from a node that an input comes from, or waits for itself.
static gf_status drop_implied_controls(gf_graph *graph, gf_node *node, const gf_usage *usage,
                                       gf_control_list *controls) {
  for (int i = 0; i < node->input_count + node->control_count; i++) {
    const gf_node *producer = graph->nodes[gf_node_incoming(node, i).node];
    gf_flow_role role = gf_node_flow_role(producer);
    if (usage[producer->id].fed || role == GF_FLOW_MERGE || role == GF_FLOW_TRIGGER) {
      continue;
    }
    if (i < node->input_count) {
      gf_control_list_exclude(controls, producer->id);
    }
    int edges = GF_MIN(producer->input_count + producer->control_count, MAX_SEARCHED_EDGES);
    for (int j = 0; j < edges; j++) {
      gf_node_id source = gf_node_incoming(producer, j).node;
      if (!usage[source].fed) {
        gf_control_list_exclude(controls, source);
      }
    }
  }
  GF_TRY(gf_control_list_add(controls, node->controls, node->control_count));
  return gf_control_list_assign(controls, graph, node);
}

static gf_status simplify_dependencies(gf_pass_call *call) {
  gf_usage *usage;
  gf_order order;
  gf_control_list controls;
  GF_TRY(gf_graph_usage(call, &usage));
  GF_TRY(gf_graph_order(call->context, call->scratch, call->graph, &order));
  GF_TRY(gf_control_list_open(call, &controls));
  GF_TRY(drop_unread_values(call, &order, usage, &controls));
  GF_TRY(gf_drop_idle_controls(call));
  GF_TRY(gf_bypass_trivial_ops(call, "Identity|IdentityN|NoOp"));
  GF_FOR_EACH_NODE(node, call->graph) {
    GF_TRY(gf_context_poll_every(call->context, node->id));
    if (node->control_count > 0 && gf_node_flow_role(node) != GF_FLOW_MERGE) {
      GF_TRY(drop_implied_controls(call->graph, node, usage, &controls));
    }
  }
  return gf_drop_idle_controls(call);
}

GF_OPTIMIZERS(dependency,
              {"dependency", "Removes redundant control edges, NoOp nodes and Identity nodes.",
               .run = simplify_dependencies, .enters_functions = true});
