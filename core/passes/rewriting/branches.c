#include "core/passes/rewriting/branches.h"

#include "core/graph/inline.h"
#include "core/passes/rewriting/bypass.h"
#include "core/passes/rewriting/idle_controls.h"
#include "core/passes/rewriting/rewriter.h"

enum { UNDECIDED = -1 };

typedef struct GF_NAMED_FIELDS node_state {
  bool dead;
  int choice;                // A Switch's live port, or the one live input of a Merge.
  const gf_constant *value;  // Of its live output, if that is a constant of one element.
} node_state;

typedef struct GF_NAMED_FIELDS resolution {
  gf_pass_call *call;
  gf_graph *graph;
  gf_usage *usage;
  node_state *states;
} resolution;

static bool is_dead(const resolution *r, gf_edge edge) {
  const node_state *state = &r->states[edge.node];
  return state->dead ||
         (edge.port != GF_NO_PORT && state->choice != UNDECIDED && edge.port != state->choice &&
          gf_node_is_switch(r->graph->nodes[edge.node]));
}

static const gf_constant *value_of(const resolution *r, gf_edge edge) {
  bool value_index = edge.port > 0 && !gf_node_is_switch(r->graph->nodes[edge.node]);
  return value_index ? NULL : r->states[edge.node].value;
}

static void decide_merge(resolution *r, const gf_node *node, node_state *state) {
  int live = 0, back_edges = 0, last = 0;
  for (int i = 0; i < node->input_count; i++) {
    if (gf_is_back_edge(r->graph, node, node->inputs[i].node)) {
      back_edges++;
    } else if (!is_dead(r, node->inputs[i])) {
      live++;
      last = i;
    }
  }
  state->dead = live == 0;
  if (live == 1 && back_edges == 0 && !r->usage[node->id].fed) {
    state->choice = last;
    state->value = value_of(r, node->inputs[last]);
  }
}

static void decide(resolution *r, const gf_node *node) {
  node_state *state = &r->states[node->id];
  gf_flow_role role = gf_node_flow_role(node);
  if (role == GF_FLOW_MERGE) {
    decide_merge(r, node, state);
    return;
  }
  for (int i = 0; i < node->input_count + node->control_count && role != GF_FLOW_TRIGGER; i++) {
    state->dead |= is_dead(r, gf_node_incoming(node, i));
  }
  if (state->dead || r->usage[node->id].fed) {
    return;
  }
  const gf_constant *own = gf_node_constant(node);
  if (own && gf_shape_elements(&own->shape) == 1) {
    state->value = own;
  } else if (gf_node_is(node, "Identity") && node->input_count == 1) {
    state->value = value_of(r, node->inputs[0]);
  } else if (gf_node_is(node, "Switch") && node->input_count == 2) {
    const gf_constant *predicate = value_of(r, node->inputs[1]);
    if (predicate && predicate->dtype == GF_BOOL && predicate->shape.rank == 0) {
      state->choice = gf_constant_int(predicate, 0) != 0;
      state->value = value_of(r, node->inputs[0]);
    }
  }
}

// Whether taking the dead nodes out would change what the node means to the caller or to a loop.
static bool is_obstacle(const resolution *r, const gf_node *node) {
  const node_state *state = &r->states[node->id];
  const gf_usage *usage = &r->usage[node->id];
  if (state->dead) {
    return usage->pinned;
  }
  bool loses_input = false;
  for (int i = 0; i < node->input_count; i++) {
    if (is_dead(r, node->inputs[i])) {
      loses_input = true;
      if (gf_is_back_edge(r->graph, node, node->inputs[i].node)) {
        return true;
      }
    }
  }
  return loses_input && usage->last_port > 0 && (state->choice == UNDECIDED || usage->pinned);
}

static bool becomes_identity(const resolution *r, const gf_node *node) {
  const gf_usage *usage = &r->usage[node->id];
  if (r->states[node->id].choice == UNDECIDED || gf_attr_type(node, "T") == GF_UNKNOWN_TYPE) {
    return false;
  }
  if (gf_node_is_switch(node)) {
    return !usage->pinned;
  }
  return node->control_count == 0 && !(usage->pinned && usage->last_port > 0);
}

// What stands for a Merge's second output, once its inputs are renumbered.
static gf_status add_value_index(resolution *r, const gf_node *merge, gf_node_id *id) {
  gf_graph *graph = r->graph;
  int32_t *index = gf_arena_copy(graph->arena, &r->states[merge->id].choice, sizeof *index);
  const char *name = gf_arena_printf(r->call->scratch, "%s/value_index", merge->name);
  GF_TRY_ALLOC(index && name && (name = gf_graph_fresh_name(graph, name)));
  gf_node *node;
  GF_TRY(gf_graph_add_node(graph, name, "Const", &node));
  GF_TRY(gf_node_make_constant(
      graph, node,
      &(gf_constant){.dtype = GF_INT32, .shape = {0}, .data = index, .stored = 1, .listed = true}));
  *id = node->id;
  return gf_node_set_controls(graph, node, &merge->id, 1);
}

// `moved` gives, for each node that loses its port 1, the node whose port 0 stands for it.
static gf_status drop_dead_edges(resolution *r, gf_node *node, const gf_node_id *moved) {
  int inputs = 0, controls = 0;
  for (int i = 0; i < node->input_count; i++) {
    gf_edge edge = node->inputs[i];
    if (!is_dead(r, edge)) {
      bool moves = edge.port == 1 && moved[edge.node] != GF_NO_NODE;
      node->inputs[inputs++] = moves ? (gf_edge){moved[edge.node], 0} : edge;
    }
  }
  for (int i = 0; i < node->control_count; i++) {
    if (!r->states[node->controls[i]].dead) {
      node->controls[controls++] = node->controls[i];
    }
  }
  bool shrinks = inputs < node->input_count;
  node->input_count = inputs;
  node->control_count = controls;
  return shrinks ? gf_node_set_attr(r->graph, node, GF_INT_ATTR("N", inputs)) : GF_OK;
}

// The predicate may itself lie in a branch, so a Switch still waits for it.
static gf_status make_identity(resolution *r, gf_node *node, gf_control_list *controls) {
  GF_TRY(gf_control_list_add(controls, node->controls, node->control_count));
  if (node->input_count == 2) {
    GF_TRY(gf_control_list_add(controls, &node->inputs[1].node, 1));
  }
  GF_TRY(gf_control_list_assign(controls, r->graph, node));
  node->input_count = 1;
  gf_dtype type = gf_attr_type(node, "T");
  return gf_node_make_identity(r->graph, node, &type, 1);
}

static gf_status remove_dead_nodes(resolution *r, const gf_order *order) {
  gf_arena *arena = r->call->scratch;
  gf_node_id *moved;
  bool *passes_through;
  GF_NEW(moved, arena, r->graph->node_count);
  GF_NEW(passes_through, arena, 2 * (size_t)r->graph->node_count);
  for (gf_node_id i = 0; i < order->count; i++) {
    const gf_node *node = r->graph->nodes[order->ids[i]];
    passes_through[node->id] = becomes_identity(r, node);
    moved[node->id] = passes_through[node->id] ? node->id : GF_NO_NODE;
    const gf_usage *usage = &r->usage[node->id];
    if (r->states[node->id].choice != UNDECIDED && !gf_node_is_switch(node) &&
        usage->last_port > 0 && !usage->pinned) {
      GF_TRY(add_value_index(r, node, &moved[node->id]));
    }
  }
  for (gf_node_id i = 0; i < order->count; i++) {
    gf_node *node = r->graph->nodes[order->ids[i]];
    GF_TRY(r->states[node->id].dead ? GF_OK : drop_dead_edges(r, node, moved));
  }
  gf_control_list controls;
  GF_TRY(gf_control_list_open(r->call, &controls));
  for (gf_node_id i = 0; i < order->count; i++) {
    gf_node *node = r->graph->nodes[order->ids[i]];
    if (r->states[node->id].dead) {
      gf_graph_remove(r->graph, node);
    } else if (passes_through[node->id]) {
      GF_TRY(make_identity(r, node, &controls));
    }
  }
  GF_TRY(gf_drop_idle_controls(r->call));
  return gf_bypass_nodes(r->call, passes_through);
}

static gf_status resolve_switches(resolution *r, const gf_order *order, bool *changed) {
  bool decided = false;
  for (gf_node_id i = 0; i < order->count; i++) {
    const gf_node *node = r->graph->nodes[order->ids[i]];
    decided |= r->states[node->id].dead || becomes_identity(r, node);
    if (is_obstacle(r, node)) {
      return gf_pass_warn(r->call,
                          "Switch nodes on constants stay, since '%s' depends on a branch that is "
                          "never taken",
                          node->name);
    }
  }
  *changed |= decided;
  return decided ? remove_dead_nodes(r, order) : GF_OK;
}

static const gf_function_ref *taken_branch(const resolution *r, const gf_node *node) {
  if (node->input_count == 0 || r->usage[node->id].fed || r->states[node->id].dead ||
      !gf_op_is_among(node->op, "If|StatelessIf|Case|StatelessCase")) {
    return NULL;
  }
  const gf_constant *selector = value_of(r, node->inputs[0]);
  if (!selector || selector->shape.rank != 0 ||
      !gf_dtype_in(selector->dtype, GF_REAL_TYPES | GF_TYPE(BOOL))) {
    return NULL;
  }
  gf_attr branches = gf_attr_list(node, "branches", GF_ATTR_FUNCTION);
  if (branches.count > 0) {
    int64_t index = gf_constant_int(selector, 0);
    return &branches.functions[index >= 0 && index < branches.count ? index : branches.count - 1];
  }
  const gf_attr *branch =
      gf_node_attr(node, gf_constant_real(selector, 0) != 0 ? "then_branch" : "else_branch");
  return gf_attr_is(branch, GF_ATTR_FUNCTION, false) ? branch->function : NULL;
}

static gf_status inline_taken_branches(resolution *r, const gf_order *order, bool *changed) {
  GF_LIST(gf_node *) nodes = {0};
  GF_LIST(const gf_function_ref *) branches = {0};
  for (gf_node_id i = 0; i < order->count; i++) {
    gf_node *node = r->graph->nodes[order->ids[i]];
    const gf_function_ref *branch = taken_branch(r, node);
    const gf_function *function = branch ? gf_library_find(r->graph->library, branch->name) : NULL;
    if (function && function->body) {
      GF_PUSH(r->call->scratch, nodes, node);
      GF_PUSH(r->call->scratch, branches, branch);
    }
  }
  for (size_t i = 0; i < nodes.count; i++) {
    GF_TRY(gf_inline_function(r->call->context, r->graph, nodes.items[i], branches.items[i], 1));
  }
  *changed |= nodes.count > 0;
  return GF_OK;
}

static gf_status analyse(resolution *r, gf_order *order) {
  GF_TRY(gf_graph_usage(r->call, &r->usage));
  GF_TRY(gf_graph_order(r->call->context, r->call->scratch, r->graph, order));
  GF_NEW(r->states, r->call->scratch, r->graph->node_count);
  for (gf_node_id i = 0; i < order->count; i++) {
    r->states[order->ids[i]].choice = UNDECIDED;
  }
  for (gf_node_id i = 0; i < order->count; i++) {
    GF_TRY(gf_context_poll_every(r->call->context, i));
    decide(r, r->graph->nodes[order->ids[i]]);
  }
  return GF_OK;
}

gf_status gf_resolve_branches(gf_pass_call *call, bool *changed) {
  resolution r = {.call = call, .graph = call->graph};
  gf_order order;
  *changed = false;
  if (gf_graph_has_op(r.graph, "If|StatelessIf|Case|StatelessCase")) {
    GF_TRY(analyse(&r, &order));
    GF_TRY(inline_taken_branches(&r, &order, changed));
  }
  if (gf_graph_has_op(r.graph, "Switch")) {
    GF_TRY(analyse(&r, &order));
    GF_TRY(resolve_switches(&r, &order, changed));
  }
  return GF_OK;
}
