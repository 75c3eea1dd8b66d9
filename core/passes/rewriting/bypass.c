#include "core/passes/rewriting/bypass.h"

#include "core/patterns/view.h"

// More control edges than this do not pass on to several consumers, or along a chain.
enum { MAX_PASSED_CONTROLS = 16 };

typedef struct GF_NAMED_FIELDS sweep {
  gf_graph *graph;
  gf_usage *usage;
  bool *bypassed;
  gf_control_list controls;
} sweep;

static bool forwards_every_port(const gf_node *node) {
  return gf_node_is(node, "IdentityN");
}

static int forwarded_count(const gf_node *node) {
  return forwards_every_port(node) ? node->input_count : GF_MIN(node->input_count, 1);
}

// Adds what a consumer of `port` must wait for in place of a bypassed node.
static gf_status inherit_controls(sweep *s, const gf_node *bypassed, int port) {
  for (int i = 0; i < forwarded_count(bypassed); i++) {
    if (i != port) {
      GF_TRY(gf_control_list_add(&s->controls, &bypassed->inputs[i].node, 1));
    }
  }
  return gf_control_list_add(&s->controls, bypassed->controls, bypassed->control_count);
}

// Producers come first in the order, so their own edges are final by now.
static gf_status rewire(sweep *s, gf_node *node) {
  bool touched = false;
  for (int i = 0; i < node->input_count + node->control_count; i++) {
    touched |= s->bypassed[gf_node_incoming(node, i).node];
  }
  if (!touched) {
    return GF_OK;
  }
  for (int i = 0; i < node->input_count + node->control_count; i++) {
    gf_edge edge = gf_node_incoming(node, i);
    const gf_node *producer = s->graph->nodes[edge.node];
    if (s->bypassed[edge.node]) {
      GF_TRY(inherit_controls(s, producer, edge.port));
      if (i < node->input_count) {
        node->inputs[i] = producer->inputs[edge.port];
      }
    } else if (i >= node->input_count) {
      GF_TRY(gf_control_list_add(&s->controls, &edge.node, 1));
    }
  }
  return gf_control_list_assign(&s->controls, s->graph, node);
}

static bool can_bypass(const sweep *s, const gf_node *node) {
  const gf_usage *usage = &s->usage[node->id];
  int forwarded = forwarded_count(node);
  if (usage->pinned || gf_node_flow_role(node) == GF_FLOW_NEXT_ITERATION ||
      (usage->data_uses > 0 && usage->last_port >= forwarded)) {
    return false;
  }
  int64_t passed = node->control_count + GF_MAX(forwarded - 1, 0);
  int64_t uses = (int64_t)usage->data_uses + usage->control_uses;
  // A Merge does not die of a dead control input.
  if (passed > MAX_PASSED_CONTROLS || (passed > 0 && usage->enters_merge) ||
      passed * uses > passed + uses + MAX_PASSED_CONTROLS) {
    return false;
  }
  for (int i = 0; i < forwarded && (usage->control_uses > 0 || forwarded > 1); i++) {
    if (gf_node_is_switch(gf_node_producer(s->graph, node, i))) {
      return false;
    }
  }
  return true;
}

gf_status gf_bypass_nodes(gf_pass_call *call, const bool *chosen) {
  if (!memchr(chosen, true, (size_t)call->graph->node_count)) {
    return GF_OK;
  }
  sweep s = {.graph = call->graph};
  gf_order order;
  GF_TRY(gf_graph_usage(call, &s.usage));
  GF_TRY(gf_graph_order(call->context, call->scratch, s.graph, &order));
  GF_TRY(gf_control_list_open(call, &s.controls));
  GF_NEW(s.bypassed, call->scratch, s.graph->node_count);
  for (gf_node_id i = 0; i < order.count; i++) {
    GF_TRY(gf_context_poll_every(call->context, i));
    gf_node *node = s.graph->nodes[order.ids[i]];
    GF_TRY(rewire(&s, node));
    s.bypassed[node->id] = chosen[node->id] && can_bypass(&s, node);
  }
  GF_FOR_EACH_NODE(node, s.graph) {
    if (s.bypassed[node->id]) {
      gf_graph_remove(s.graph, node);
    }
  }
  return GF_OK;
}

gf_status gf_bypass_trivial_ops(gf_pass_call *call, const char *ops) {
  bool *chosen;
  GF_NEW(chosen, call->scratch, call->graph->node_count);
  GF_FOR_EACH_NODE(node, call->graph) {
    chosen[node->id] = gf_op_is_among(node->op, ops);
    for (int i = 0; chosen[node->id] && i < node->input_count; i++) {
      const gf_node *producer = gf_node_producer(call->graph, node, i);
      chosen[node->id] = !gf_node_has(producer, GF_OP_VARIABLE) &&
                         (!*node->device || gf_streq(node->device, producer->device));
    }
  }
  return gf_bypass_nodes(call, chosen);
}
