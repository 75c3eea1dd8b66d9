#include "core/ops/inference.h"

#include "core/graph/prune.h"
#include "core/ops/control/control.h"
#include "core/ops/scope.h"
#include "core/ops/values.h"

// Static inference computes a value that a shape depends on up to this many elements.
enum { LARGEST_STATIC_VALUE = 4096 };

// Passes over a graph with loops before their shapes are given up as unknown.
enum { LOOP_PASSES = 4 };

static const gf_fact unknown_fact = {.shape.rank = GF_UNKNOWN};

const gf_fact *gf_facts_at(const gf_facts *facts, gf_edge edge) {
  bool covered = edge.node >= 0 && edge.node < facts->node_count && edge.port >= 0 &&
                 edge.port < facts->nodes[edge.node].output_count;
  return covered ? &facts->nodes[edge.node].outputs[edge.port] : &unknown_fact;
}

gf_status gf_graph_mark_shape_values(gf_arena *arena, const gf_graph *graph, bool **flags) {
  GF_CLEANUP(gf_arena_free) gf_arena scratch = {.budget = arena->budget};
  GF_LIST(gf_node_id) pending = {0};
  GF_NEW(*flags, arena, graph->node_count);
  GF_FOR_EACH_NODE(node, graph) {
    for (int i = 0; node->def && node->def->value_inputs && i < node->input_count; i++) {
      if (gf_node_reads_value(node, i)) {
        GF_PUSH(&scratch, pending, node->inputs[i].node);
      }
    }
  }
  while (pending.count > 0) {
    const gf_node *node = graph->nodes[pending.items[--pending.count]];
    bool follows = !(*flags)[node->id] && !gf_node_has(node, GF_OP_SHAPE_ONLY);
    (*flags)[node->id] = true;
    for (int i = 0; follows && i < node->input_count; i++) {
      GF_PUSH(&scratch, pending, node->inputs[i].node);
    }
  }
  return GF_OK;
}

// Gives a node `count` outputs of unknown shape, with the types that the graph declares.
static gf_status leave_unknown(gf_graph_inference *scope, const gf_node *node, int count) {
  gf_node_facts *facts = &scope->facts->nodes[node->id];
  GF_TRY(gf_check_node_ports(scope->context, count));
  GF_TRY(gf_check_port_count(scope->context, scope->port_count + count));
  *facts = (gf_node_facts){.output_count = count};
  GF_NEW(facts->outputs, scope->arena, count);
  for (int port = 0; port < count; port++) {
    facts->outputs[port] = unknown_fact;
    facts->outputs[port].dtype = gf_edge_type(scope->graph, (gf_edge){node->id, port});
  }
  return GF_OK;
}

static void count_port(gf_graph_inference *scope, gf_edge edge) {
  int *count = &scope->facts->nodes[edge.node].output_count;
  *count = scope->graph->nodes[edge.node]->def ? 0 : GF_MAX(*count, edge.port + 1);
}

// An unknown op has the ports that are in use, with the types that their consumers expect.
static gf_status describe_unknown_ops(gf_graph_inference *scope, const gf_body *body) {
  const gf_graph *graph = scope->graph;
  for (int i = 0; i < body->input_count + body->output_count; i++) {
    count_port(scope,
               i < body->input_count ? body->inputs[i] : body->outputs[i - body->input_count]);
  }
  GF_FOR_EACH_NODE(node, graph) {
    for (int i = 0; i < node->input_count; i++) {
      count_port(scope, node->inputs[i]);
    }
  }
  GF_FOR_EACH_NODE(node, graph) {
    if (!node->def) {
      const gf_function *function = gf_library_find(graph->library, node->op);
      int count = function ? function->output_count : scope->facts->nodes[node->id].output_count;
      GF_TRY(gf_blame(leave_unknown(scope, node, count), node));
      scope->port_count += count;
    }
  }
  GF_FOR_EACH_NODE(node, graph) {
    for (int i = 0; node->def && i < node->input_count; i++) {
      gf_edge edge = node->inputs[i];
      gf_node_facts *producer = &scope->facts->nodes[edge.node];
      if (edge.port < producer->output_count && !producer->outputs[edge.port].dtype) {
        producer->outputs[edge.port].dtype = gf_node_input_type(node, i);
      }
    }
  }
  return GF_OK;
}

static gf_status gather_inputs(const gf_graph_inference *scope, gf_arena *arena,
                               const gf_node *node, const gf_fact **gathered) {
  gf_fact *inputs = gf_arena_alloc(arena, (size_t)node->input_count * sizeof *inputs);
  GF_TRY_ALLOC(*gathered = inputs);
  for (int i = 0; i < node->input_count; i++) {
    gf_edge edge = node->inputs[i];
    if (gf_is_back_edge(scope->graph, node, edge.node)) {
      // On the first pass nothing has come round the loop yet, so it is assumed to change nothing.
      bool seen = scope->facts->nodes[edge.node].outputs != NULL;
      inputs[i] = *gf_facts_at(scope->facts,
                               seen ? edge : node->inputs[i == 0 ? node->input_count - 1 : 0]);
      continue;
    }
    int available = scope->facts->nodes[edge.node].output_count;
    GF_REQUIRE(edge.port < available, "input %d is port %d of '%s', which has %d outputs", i,
               edge.port, scope->graph->nodes[edge.node]->name, available);
    inputs[i] = *gf_facts_at(scope->facts, edge);
  }
  return GF_OK;
}

gf_status gf_infer_in_scope(gf_graph_inference *scope, gf_arena *scratch, const gf_node *node) {
  gf_node_facts *facts = &scope->facts->nodes[node->id];
  gf_inference inference = {
      .context = scope->context, .arena = scope->arena, .node = node, .scope = scope};
  gf_function_ref callee;
  if (!node->def && !gf_node_callee(scope->graph, node, &callee)) {
    return GF_OK;
  }
  GF_TRY(gather_inputs(scope, scratch, node, &inference.inputs));
  if (node->def) {
    GF_TRY(gf_check_port_count(scope->context, scope->port_count + gf_node_output_count(node)));
    GF_TRY(gf_infer_node(&inference));
    bool exact = scope->mode == GF_INFER_EXACT, wanted = scope->shape_values[node->id];
    gf_status status =
        gf_infer_values(&inference, wanted, exact ? INT64_MAX : LARGEST_STATIC_VALUE);
    GF_TRY(exact && wanted ? status : gf_status_forgive(status));
  } else {
    inference.input_count = node->input_count;
    inference.outputs = facts->outputs;
    inference.output_count = facts->output_count;
    GF_TRY(gf_infer_call(&inference));
  }
  *facts = (gf_node_facts){.outputs = inference.outputs,
                           .output_count = inference.output_count,
                           .macs = inference.macs,
                           .params = inference.params};
  return GF_OK;
}

static void apply_feeds(gf_graph_inference *scope, const gf_node *node) {
  gf_node_facts *facts = &scope->facts->nodes[node->id];
  for (int port = 0; port < facts->output_count; port++) {
    int64_t index = gf_edge_map_get(&scope->feeds, (gf_edge){node->id, port});
    if (index != GF_NOT_MAPPED) {
      gf_fact *fact = &facts->outputs[port], given = scope->feed_facts[index];
      given.value = !fact->dtype || fact->dtype == given.dtype ? given.value : NULL;
      given.partial &= given.value != NULL;
      given.dtype = fact->dtype ? fact->dtype : given.dtype;
      // What a body declares about its inputs is only advice; the caller knows better.
      given.shape = given.shape.rank == GF_UNKNOWN && scope->depth == 0 ? fact->shape : given.shape;
      *fact = given;
    }
  }
}

static bool is_conditional(const gf_graph_inference *scope, const gf_node *node) {
  bool conditional =
      gf_control_role(node) == GF_CONTROL_SWITCH || gf_control_role(node) == GF_CONTROL_ENTER;
  for (int i = 0; i < node->input_count; i++) {
    conditional |= scope->conditional[node->inputs[i].node];
  }
  for (int i = 0; i < node->control_count; i++) {
    conditional |= scope->conditional[node->controls[i]];
  }
  return conditional;
}

static gf_status infer_in_order(gf_graph_inference *scope) {
  GF_SCRATCH(scratch, scope->context);
  int64_t ports_of_unknown_ops = scope->port_count;
  for (gf_node_id i = 0; i < scope->facts->order.count; i++) {
    GF_TRY(gf_context_poll_every(scope->context, i));
    const gf_node *node = scope->graph->nodes[scope->facts->order.ids[i]];
    scope->conditional[node->id] = is_conditional(scope, node);
    gf_status status = gf_infer_in_scope(scope, &scratch, node);
    if (status) {
      bool excused = scope->mode == GF_INFER_LENIENT || scope->may_fail[node->id] ||
                     scope->conditional[node->id] ||
                     (scope->mode == GF_INFER_STRICT && gf_status_code(status) == GF_UNIMPLEMENTED);
      GF_TRY(gf_blame(excused ? gf_status_forgive(status) : status, node));
      int count =
          node->def ? gf_node_output_count(node) : scope->facts->nodes[node->id].output_count;
      GF_TRY(gf_blame(leave_unknown(scope, node, count), node));
    }
    scope->port_count += node->def ? scope->facts->nodes[node->id].output_count : 0;
    if (scope->fed[node->id]) {
      apply_feeds(scope, node);
    }
    gf_arena_reset(&scratch);
  }
  scope->port_count = ports_of_unknown_ops;
  return GF_OK;
}

// Whether each loop's shapes hold for what comes round it. To give up, forgets those shapes.
static bool loops_are_settled(gf_graph_inference *scope, bool give_up) {
  bool settled = true;
  GF_FOR_EACH_NODE(node, scope->graph) {
    for (int i = 0; gf_control_role(node) == GF_CONTROL_MERGE && i < node->input_count; i++) {
      gf_node_facts *producer = &scope->facts->nodes[node->inputs[i].node];
      if (gf_is_back_edge(scope->graph, node, node->inputs[i].node) && producer->output_count > 0) {
        const gf_shape *assumed = &gf_facts_at(scope->facts, (gf_edge){node->id, 0})->shape;
        gf_shape *returned = &producer->outputs[0].shape;
        gf_shape_relax(returned, assumed);
        settled &= gf_shape_equal(returned, assumed);
        returned->rank = give_up ? GF_UNKNOWN : returned->rank;
      }
    }
  }
  return settled;
}

static gf_status infer_scope(gf_graph_inference *scope, const gf_body *body) {
  const gf_graph *graph = scope->graph;
  *scope->facts = (gf_facts){.node_count = graph->node_count};
  GF_NEW(scope->facts->nodes, scope->arena, graph->node_count);
  GF_TRY(gf_graph_order(scope->context, scope->arena, graph, &scope->facts->order));
  GF_TRY(gf_graph_mark_shape_values(scope->scratch, graph, &scope->shape_values));
  GF_NEW(scope->conditional, scope->scratch, graph->node_count);
  GF_NEW(scope->fed, scope->scratch, graph->node_count);
  scope->feeds = (gf_edge_map){{.arena = scope->scratch}};
  for (int i = body->input_count - 1; i >= 0; i--) {
    scope->fed[body->inputs[i].node] = true;
    GF_TRY(gf_edge_map_set(&scope->feeds, body->inputs[i], i));
  }
  GF_TRY(describe_unknown_ops(scope, body));
  GF_TRY(infer_in_order(scope));
  for (int pass = 1; pass <= LOOP_PASSES && !loops_are_settled(scope, pass == LOOP_PASSES);
       pass++) {
    GF_TRY(infer_in_order(scope));
  }
  return GF_OK;
}

static gf_status describe_interface(gf_graph_inference *scope, const gf_interface *interface,
                                    gf_body *body) {
  gf_edge *inputs, *outputs;
  gf_fact *facts;
  GF_NEW(inputs, scope->scratch, interface->inputs.count);
  GF_NEW(facts, scope->scratch, interface->inputs.count);
  GF_NEW(outputs, scope->scratch, interface->outputs.count);
  for (size_t i = 0; i < interface->inputs.count; i++) {
    const gf_feed *feed = &interface->inputs.items[i];
    inputs[i] = feed->edge;
    facts[i] = (gf_fact){.dtype = feed->dtype, .shape = feed->shape};
    if (feed->data && scope->mode == GF_INFER_EXACT) {
      facts[i] = gf_fact_of(feed->data);
    }
  }
  for (size_t i = 0; i < interface->outputs.count; i++) {
    outputs[i] = interface->outputs.items[i].edge;
  }
  scope->feed_facts = facts;
  *body = (gf_body){.graph = scope->graph,
                    .inputs = inputs,
                    .outputs = outputs,
                    .input_count = (int)interface->inputs.count,
                    .output_count = (int)interface->outputs.count};
  if (interface->outputs.count + interface->targets.count == 0) {
    return GF_OK;
  }
  bool *needed;
  GF_TRY(gf_graph_mark_needed(scope->context, scope->scratch, scope->graph, interface, &needed));
  for (gf_node_id id = 0; id < scope->graph->node_count; id++) {
    scope->may_fail[id] = !needed[id];
  }
  return GF_OK;
}

static gf_status check_ports(const gf_graph_inference *scope, const gf_body *body) {
  for (int i = 0; i < body->input_count + body->output_count; i++) {
    gf_edge edge = i < body->input_count ? body->inputs[i] : body->outputs[i - body->input_count];
    int available = scope->facts->nodes[edge.node].output_count;
    GF_REQUIRE(edge.port < available, "port %d of '%s' is in use, but it has %d outputs", edge.port,
               scope->graph->nodes[edge.node]->name, available);
  }
  return GF_OK;
}

gf_status gf_graph_infer(const gf_context *context, gf_arena *arena, const gf_graph *graph,
                         const gf_interface *interface, gf_inference_mode mode, gf_facts *facts) {
  GF_SCRATCH(scratch, context);
  int64_t nodes_left = context->limits->max_nodes / 8;
  gf_graph_inference scope = {.context = context,
                              .arena = arena,
                              .scratch = &scratch,
                              .graph = graph,
                              .mode = mode,
                              .facts = facts,
                              .nodes_left = &nodes_left};
  gf_body body = {.graph = graph};
  GF_NEW(scope.may_fail, &scratch, graph->node_count);
  if (interface) {
    GF_TRY(describe_interface(&scope, interface, &body));
  }
  GF_TRY(infer_scope(&scope, &body));
  return mode == GF_INFER_EXACT ? check_ports(&scope, &body) : GF_OK;
}

// Brings a fact out of a body, whose arena is about to go.
static gf_status export_fact(gf_arena *arena, const gf_fact *inner, gf_fact *outer) {
  outer->dtype = outer->dtype ? outer->dtype : inner->dtype;
  outer->shape = inner->shape;
  if (inner->value && inner->dtype == outer->dtype && gf_dtype_in(inner->dtype, GF_PLAIN_TYPES)) {
    gf_tensor *value = gf_arena_copy(arena, inner->value, sizeof *value);
    GF_TRY_ALLOC(value);
    GF_TRY_ALLOC(value->data = gf_arena_copy(arena, value->data, gf_tensor_bytes(value)));
    value->owner = NULL;
    outer->value = value;
    outer->partial = inner->partial;
  }
  return GF_OK;
}

gf_status gf_infer_body(gf_inference *inference, const gf_body *body, const gf_fact *inputs,
                        gf_fact *outputs) {
  const gf_graph_inference *outer = inference->scope;
  for (int i = 0; i < body->output_count; i++) {
    outputs[i] = (gf_fact){.dtype = outputs[i].dtype, .shape.rank = GF_UNKNOWN};
  }
  if (!outer || outer->depth >= outer->context->limits->max_nesting || *outer->nodes_left < 0) {
    return GF_OK;
  }
  GF_TRY(gf_context_poll(outer->context));
  // A fused node's graph is read once, so only function bodies can multiply.
  *outer->nodes_left -= gf_control_role(inference->node) == GF_CONTROL_FUSED && outer->depth == 0
                            ? 0
                            : body->graph->node_count + 8;
  GF_SCRATCH(scratch, outer->context);
  gf_facts facts;
  gf_graph_inference scope = {.context = outer->context,
                              .arena = &scratch,
                              .scratch = &scratch,
                              .graph = body->graph,
                              .mode = GF_INFER_LENIENT,
                              .facts = &facts,
                              .depth = outer->depth + 1,
                              .nodes_left = outer->nodes_left,
                              .feed_facts = inputs};
  GF_TRY(infer_scope(&scope, body));
  for (int i = 0; i < body->output_count; i++) {
    GF_TRY(export_fact(inference->arena, gf_facts_at(&facts, body->outputs[i]), &outputs[i]));
  }
  for (gf_node_id id = 0; id < facts.node_count; id++) {
    inference->macs = gf_saturating_add(inference->macs, facts.nodes[id].macs);
  }
  return GF_OK;
}

gf_status gf_infer_function(gf_inference *inference, const gf_function_ref *callee,
                            const gf_fact *inputs, int input_count, gf_fact *outputs,
                            int output_count) {
  if (!inference->scope) {
    return GF_OK;
  }
  GF_SCRATCH(scratch, inference->context);
  const gf_function *function;
  GF_TRY(gf_library_resolve(inference->scope->graph->library, callee, &function));
  GF_TRY(gf_function_check_arity(function, input_count, output_count));
  gf_graph graph = *function->body;
  graph.library = inference->scope->graph->library;
  gf_edge *arguments;
  GF_NEW(arguments, &scratch, input_count);
  for (int i = 0; i < input_count; i++) {
    arguments[i].node = i;
  }
  return gf_infer_body(inference,
                       &(gf_body){.graph = &graph,
                                  .inputs = arguments,
                                  .outputs = function->results,
                                  .input_count = input_count,
                                  .output_count = output_count},
                       inputs, outputs);
}

gf_status gf_infer_call(gf_inference *inference) {
  gf_function_ref callee;
  if (!inference->scope || !gf_node_callee(inference->scope->graph, inference->node, &callee)) {
    return GF_OK;
  }
  return gf_infer_function(inference, &callee, inference->inputs, inference->input_count,
                           inference->outputs, inference->output_count);
}
