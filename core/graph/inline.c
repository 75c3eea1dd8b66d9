#include "core/graph/inline.h"

#include "core/graph/composite.h"
#include "core/graph/edge_map.h"
#include "core/graph/expansion.h"
#include "core/graph/regions.h"
#include "core/graph/signature.h"

// One body on its way into a graph.
typedef struct GF_NAMED_FIELDS splice {
  const gf_context *context;
  gf_arena *scratch;
  gf_graph *graph;
  gf_node *call;
  bool may_be_dead;  // The call is in a branch or a loop.
  const gf_graph *body;
  const gf_function_ref *callee;  // Null for a fused node.
  bool renames_frames;            // The body may be inlined more than once.
  const gf_edge *arguments;       // In the graph.
  gf_edge_map parameters;         // From the body's tensors to the arguments' indices.
  bool *is_parameter;             // By body node: it has such a tensor.
  gf_node_id *copies;             // By body node.
  gf_node_id gate;                // A NoOp that runs when the call would; made when needed.
} splice;

static gf_status bind_attrs(gf_arena *arena, const gf_function_ref *callee, const gf_attr **attrs,
                            int count);

static bool may_need_binding(const gf_attr *attr) {
  return attr->kind == GF_ATTR_PLACEHOLDER || attr->kind == GF_ATTR_FUNCTION;
}

// NOLINTNEXTLINE(misc-no-recursion): only as deep as messages may nest.
static gf_status bind_attr(gf_arena *arena, const gf_function_ref *callee, gf_attr *attr) {
  if (attr->kind == GF_ATTR_PLACEHOLDER) {
    const char *wanted = (const char *)attr->string.data;
    const gf_attr *value = gf_attrs_find(callee->attrs, callee->attr_count, wanted);
    GF_REQUIRE(value, "function '%s' needs the attribute '%s'", callee->name, wanted);
    const char *name = attr->name;
    *attr = *value;
    attr->name = name;
    return GF_OK;
  }
  int count = attr->is_list ? attr->count : 1;
  gf_function_ref *references =
      gf_arena_copy(arena, attr->functions, (size_t)count * sizeof *references);
  GF_TRY_ALLOC(attr->functions = references);
  for (int i = 0; i < count; i++) {
    GF_TRY(bind_attrs(arena, callee, &references[i].attrs, references[i].attr_count));
  }
  return GF_OK;
}

// Fills in the caller's attributes, in a copy of the array if there is any to fill in.
// NOLINTNEXTLINE(misc-no-recursion): only as deep as messages may nest.
static gf_status bind_attrs(gf_arena *arena, const gf_function_ref *callee, const gf_attr **attrs,
                            int count) {
  gf_attr *bound = NULL;
  for (int i = 0; i < count; i++) {
    if (may_need_binding(&(*attrs)[i])) {
      GF_TRY_ALLOC(bound || (bound = gf_arena_copy(arena, *attrs, (size_t)count * sizeof *bound)));
      GF_TRY(bind_attr(arena, callee, &bound[i]));
    }
  }
  *attrs = bound ? bound : *attrs;
  return GF_OK;
}

gf_status gf_instantiate_function(gf_arena *arena, const gf_graph *caller,
                                  const gf_function_ref *callee, const gf_function **function,
                                  gf_graph **body) {
  GF_TRY(gf_library_resolve(caller->library, callee, function));
  GF_TRY(gf_graph_copy(arena, (*function)->body, body));
  (*body)->library = caller->library;
  GF_FOR_EACH_NODE(node, *body) {
    GF_TRY(gf_blame(bind_attrs(arena, callee, &node->attrs, node->attr_count), node));
  }
  return GF_OK;
}

static const char *name_under_call(const splice *s, const char *name) {
  const char *joined = gf_arena_printf(s->scratch, "%s/%s", s->call->name, name);
  return joined ? gf_graph_fresh_name(s->graph, joined) : NULL;
}

static gf_status add_helper(splice *s, const char *name, const gf_edge *input, gf_node **node) {
  GF_TRY_ALLOC(name = name_under_call(s, name));
  GF_TRY(gf_graph_add_node(s->graph, name, "NoOp", node));
  if (!input) {
    return GF_OK;
  }
  gf_dtype type = gf_edge_type(s->graph, *input);
  GF_TRY(gf_node_set_inputs(s->graph, *node, input, 1));
  return gf_node_make_identity(s->graph, *node, &type, 1);
}

// A node to wait for in place of a tensor. A control edge from a Switch would ignore the port.
static gf_status anchor_of(splice *s, gf_edge edge, gf_node_id *anchor) {
  gf_node *node = s->graph->nodes[edge.node];
  if (gf_node_flow_role(node) == GF_FLOW_SWITCH) {
    GF_TRY(add_helper(s, "pivot", &edge, &node));
  }
  *anchor = node->id;
  return GF_OK;
}

static gf_status append_controls(splice *s, gf_node *node, const gf_node_id *controls, int count) {
  if (count == 0) {
    return GF_OK;
  }
  gf_node_id *all;
  GF_NEW(all, s->graph->arena, node->control_count + count);
  gf_copy(all, node->controls, (size_t)node->control_count * sizeof *all);
  gf_copy(all + node->control_count, controls, (size_t)count * sizeof *all);
  node->controls = all;
  node->control_count += count;
  return GF_OK;
}

static gf_status add_gate(splice *s) {
  int count = s->may_be_dead ? s->call->input_count : 0;
  gf_node_id *anchors;
  GF_NEW(anchors, s->scratch, count);
  for (int i = 0; i < count; i++) {
    GF_TRY(anchor_of(s, s->call->inputs[i], &anchors[i]));
  }
  gf_node *gate;
  GF_TRY(add_helper(s, "inputs_ready", NULL, &gate));
  s->gate = gate->id;
  GF_TRY(append_controls(s, gate, anchors, count));
  return append_controls(s, gate, s->call->controls, s->call->control_count);
}

static gf_status wait_for_gate(splice *s, gf_node *node) {
  GF_TRY(s->gate == GF_NO_NODE ? add_gate(s) : GF_OK);
  return append_controls(s, node, &s->gate, 1);
}

static gf_status copy_node(splice *s, const gf_node *node) {
  bool keeps_name = !s->callee && !gf_graph_find(s->graph, node->name);
  const char *name = keeps_name ? node->name : name_under_call(s, node->name);
  GF_TRY_ALLOC(name);
  gf_node *copy;
  GF_TRY(gf_graph_add_copy(s->graph, node, name, &copy));
  s->copies[node->id] = copy->id;
  copy->device = copy->device[0] ? copy->device : s->call->device;
  if (s->callee) {
    GF_TRY(gf_blame(bind_attrs(s->graph->arena, s->callee, &copy->attrs, copy->attr_count), copy));
    GF_TRY(gf_node_remove_attr(s->graph, copy, "_class"));
  }
  if (s->renames_frames && gf_node_flow_role(copy) == GF_FLOW_ENTER) {
    const char *frame =
        gf_arena_printf(s->scratch, "%s/%s", s->call->name, gf_attr_string(copy, "frame_name"));
    GF_TRY_ALLOC(frame);
    GF_TRY(gf_node_set_attr(s->graph, copy, GF_STRING_ATTR("frame_name", frame)));
  }
  return GF_OK;
}

static int64_t argument_index(const splice *s, gf_edge edge) {
  return s->is_parameter[edge.node] ? gf_edge_map_get(&s->parameters, edge) : GF_NOT_MAPPED;
}

static gf_edge map_edge(const splice *s, gf_edge edge) {
  int64_t index = argument_index(s, edge);
  return index == GF_NOT_MAPPED ? (gf_edge){s->copies[edge.node], edge.port} : s->arguments[index];
}

static gf_status map_control(splice *s, gf_node_id *control) {
  if (s->copies[*control] == GF_NO_NODE) {
    return anchor_of(s, map_edge(s, (gf_edge){*control, 0}), control);
  }
  *control = s->copies[*control];
  return GF_OK;
}

// Work without effects need not wait for the call's control inputs, which leaves it free to fold.
static bool may_have_effects(const gf_node *node) {
  return !node->def ||
         (gf_node_has(node, GF_OP_STATEFUL | GF_OP_VARIABLE | GF_OP_HOST_IO | GF_OP_RUNTIME) &&
          gf_node_flow_role(node) == GF_FLOW_NONE);
}

static gf_status wire_node(splice *s, gf_node *copy, bool has_loops) {
  bool is_merge = gf_node_flow_role(copy) == GF_FLOW_MERGE;
  bool is_first = !is_merge;  // It follows no other node of the body.
  for (int i = 0; i < copy->input_count; i++) {
    bool is_argument = argument_index(s, copy->inputs[i]) != GF_NOT_MAPPED;
    is_first &= is_argument;
    copy->inputs[i] = map_edge(s, copy->inputs[i]);
    if (is_argument && is_merge && s->may_be_dead) {
      // A Merge takes no notice of a dead control input.
      gf_node *gated;
      GF_TRY(add_helper(s, "argument", &copy->inputs[i], &gated));
      GF_TRY(wait_for_gate(s, gated));
      copy->inputs[i] = (gf_edge){gated->id, 0};
    }
  }
  for (int i = 0; i < copy->control_count; i++) {
    is_first &= s->copies[copy->controls[i]] == GF_NO_NODE;
    GF_TRY(map_control(s, &copy->controls[i]));
  }
  // No edge may lead into a loop, so in a body with one it is the first nodes that wait.
  bool waits = s->may_be_dead || has_loops ? is_first : may_have_effects(copy);
  return waits && (s->may_be_dead || s->call->control_count > 0) ? wait_for_gate(s, copy) : GF_OK;
}

static gf_status copy_body(splice *s) {
  GF_TRY(gf_check_node_count(s->context, (int64_t)s->graph->node_count + s->body->node_count));
  GF_NEW(s->copies, s->scratch, s->body->node_count);
  bool has_loops = false;
  GF_FOR_EACH_NODE(node, s->body) {
    GF_TRY(gf_context_poll_every(s->context, s->graph->node_count));
    s->copies[node->id] = GF_NO_NODE;
    if (!gf_node_is_placeholder(node) || argument_index(s, (gf_edge){node->id, 0}) < 0) {
      GF_TRY(copy_node(s, node));
    }
    has_loops |= gf_node_flow_role(node) == GF_FLOW_ENTER;
  }
  GF_FOR_EACH_NODE(node, s->body) {
    if (s->copies[node->id] != GF_NO_NODE) {
      GF_TRY(wire_node(s, s->graph->nodes[s->copies[node->id]], has_loops));
    }
  }
  return GF_OK;
}

static gf_status open_body(splice *s, const gf_graph *body, int first_input) {
  s->body = body;
  s->arguments = first_input > 0 ? s->call->inputs + first_input : s->call->inputs;
  s->parameters = (gf_edge_map){{.arena = s->scratch}};
  GF_NEW(s->is_parameter, s->scratch, body->node_count);
  return GF_OK;
}

static gf_status add_parameter(splice *s, gf_edge edge, int index) {
  s->is_parameter[edge.node] = true;
  return gf_edge_map_set(&s->parameters, edge, index);
}

// Copies the body, and makes the call stand for `results` and wait for `effects`.
static gf_status finish(splice *s, const gf_edge *results, int count, const gf_node_id *effects,
                        int effect_count) {
  GF_TRY(copy_body(s));
  gf_edge *inputs;
  gf_dtype *types;
  gf_node_id *controls;
  GF_NEW(inputs, s->scratch, count);
  GF_NEW(types, s->scratch, count);
  GF_NEW(controls, s->scratch, effect_count);
  bool follows_body = false;
  for (int i = 0; i < count; i++) {
    follows_body |= argument_index(s, results[i]) == GF_NOT_MAPPED;
    inputs[i] = map_edge(s, results[i]);
    types[i] = gf_edge_type(s->graph, (gf_edge){s->call->id, i});
    types[i] = types[i] ? types[i] : gf_edge_type(s->graph, inputs[i]);
  }
  for (int i = 0; i < effect_count; i++) {
    controls[i] = effects[i];
    GF_TRY(map_control(s, &controls[i]));
  }
  GF_TRY(s->may_be_dead && !follows_body ? wait_for_gate(s, s->call) : GF_OK);
  GF_TRY(append_controls(s, s->call, controls, effect_count));
  GF_TRY(gf_node_set_inputs(s->graph, s->call, inputs, count));
  return gf_node_make_identity(s->graph, s->call, types, count);
}

static gf_status splice_function(splice *s, const gf_function_ref *callee, int first_input) {
  const gf_function *function;
  gf_function parts;
  if (gf_composite_first_op(s->call)) {
    GF_TRY(gf_composite_function(s->graph, s->call, &parts));
    function = &parts;
  } else {
    GF_TRY(gf_library_resolve(s->graph->library, callee, &function));
  }
  GF_TRY(gf_function_check_arity(
      function, s->call->input_count - first_input,
      s->call->def ? gf_node_output_count(s->call) : function->output_count));
  GF_TRY(open_body(s, function->body, first_input));
  s->callee = callee;
  s->renames_frames = true;
  for (int i = 0; i < function->input_count; i++) {
    GF_TRY(add_parameter(s, (gf_edge){i, 0}, i));
  }
  return finish(s, function->results, function->output_count, function->control_results,
                function->control_result_count);
}

static gf_status join_libraries(gf_graph *graph, const gf_library *inner) {
  gf_library *joined = NULL;
  const gf_library *outer = graph->library;
  for (size_t i = 0; inner && i < inner->functions.count; i++) {
    const gf_function *function = inner->functions.items[i];
    const gf_function *known = gf_library_find(outer, function->name);
    GF_REQUIRE(!known || known == function || known->serialized.size == 0 ||
                   function->serialized.size == 0 ||
                   gf_bytes_equal(known->serialized, function->serialized),
               "its function '%s' differs from the graph's function of that name", function->name);
    if (!known && !joined) {
      GF_TRY(gf_library_create(graph->arena, &joined));
      joined->other_fields = outer ? outer->other_fields : inner->other_fields;
      for (size_t k = 0; outer && k < outer->functions.count; k++) {
        GF_TRY(gf_library_add(joined, outer->functions.items[k]));
      }
    }
    GF_TRY(known ? GF_OK : gf_library_add(joined, function));
  }
  graph->library = joined ? joined : outer;
  return GF_OK;
}

static gf_status splice_fused(splice *s) {
  const gf_fused *fused = gf_node_fused(s->call);
  GF_REQUIRE(fused, "it holds no cluster");
  GF_REQUIRE(fused->input_count == s->call->input_count &&
                 fused->output_count == gf_node_output_count(s->call),
             "its cluster takes %d tensors and gives %d, but the node has %d inputs and %d outputs",
             fused->input_count, fused->output_count, s->call->input_count,
             gf_node_output_count(s->call));
  GF_TRY(join_libraries(s->graph, fused->graph->library));
  GF_TRY(open_body(s, fused->graph, 0));
  gf_edge *results;
  GF_NEW(results, s->scratch, fused->output_count);
  for (int i = 0; i < fused->output_count; i++) {
    results[i] = fused->outputs[i].edge;
  }
  for (int i = 0; i < fused->input_count; i++) {
    GF_TRY(add_parameter(s, fused->inputs[i].edge, i));
  }
  return finish(s, results, fused->output_count, NULL, 0);
}

static bool has_control_flow(const gf_graph *graph) {
  GF_FOR_EACH_NODE(node, graph) {
    if (gf_node_flow_role(node) != GF_FLOW_NONE) {
      return true;
    }
  }
  return false;
}

// `s` has its fields up to `may_be_dead`, but for the scratch arena. A null callee is a cluster.
static gf_status inline_node(splice s, const gf_function_ref *callee, int first_input) {
  GF_SCRATCH(scratch, s.context);
  s.scratch = &scratch;
  s.gate = GF_NO_NODE;
  GF_TRY(gf_context_poll(s.context));
  return gf_blame(callee ? splice_function(&s, callee, first_input) : splice_fused(&s), s.call);
}

gf_status gf_inline_function(const gf_context *context, gf_graph *graph, gf_node *call,
                             const gf_function_ref *callee, int first_input) {
  return inline_node((splice){.context = context,
                              .scratch = NULL,
                              .graph = graph,
                              .call = call,
                              .may_be_dead = has_control_flow(graph)},
                     callee, first_input);
}

// Null flags stand for none. If the frames are malformed, every node may be dead.
static gf_status find_conditional(const gf_context *context, gf_arena *arena, const gf_graph *graph,
                                  bool **flags) {
  *flags = NULL;
  if (!has_control_flow(graph)) {
    return GF_OK;
  }
  gf_regions regions;
  gf_status status = gf_graph_regions(context, arena, graph, NULL, &regions);
  bool known = !status;
  GF_TRY(gf_status_forgive(status));
  GF_NEW(*flags, arena, graph->node_count);
  for (gf_node_id id = 0; id < graph->node_count; id++) {
    (*flags)[id] = !known || !gf_region_equal(regions.nodes[id], (gf_region){});
  }
  return GF_OK;
}

static bool is_opaque(const gf_graph *graph, const gf_function_ref *callee) {
  const gf_function *function = gf_library_find(graph->library, callee->name);
  return function && !function->body;
}

// Inlines among the nodes from `first` on: those that the last round added.
static gf_status inline_round(const gf_context *context, gf_graph *graph,
                              const gf_inline_options *options, gf_node_id first, int depth) {
  GF_SCRATCH(scratch, context);
  bool *conditional = NULL;
  bool analysed = false;
  for (gf_node_id id = first, end = graph->node_count; id < end; id++) {
    gf_node *node = graph->nodes[id];
    if (node->removed || (depth == 1 && options->left_alone && options->left_alone[id])) {
      continue;
    }
    gf_function_ref callee;
    const gf_fused *fused = gf_node_fused(node);
    bool is_call =
        options->calls && gf_node_callee(graph, node, &callee) && !is_opaque(graph, &callee);
    if (options->composites && gf_composite_first_op(node)) {
      is_call = true;
      callee = (gf_function_ref){.name = node->op};
    }
    if (!is_call &&
        !(fused && options->takes_fused && options->takes_fused(fused, options->argument))) {
      continue;
    }
    GF_TRY(gf_check_nesting(context, depth, "calls and fused nodes"));
    GF_TRY(analysed ? GF_OK : find_conditional(context, &scratch, graph, &conditional));
    analysed = true;
    splice s = {.context = context,
                .scratch = NULL,
                .graph = graph,
                .call = node,
                .may_be_dead = conditional && conditional[id],
                .renames_frames = depth > 1};
    GF_TRY(inline_node(s, is_call ? &callee : NULL, 0));
  }
  return GF_OK;
}

gf_status gf_inline_all(const gf_context *context, gf_graph *graph,
                        const gf_inline_options *options) {
  GF_TRY(options->calls ? gf_check_expansion(context, graph, options->left_alone, false) : GF_OK);
  gf_node_id first = 0;
  for (int depth = 1; first < graph->node_count; depth++) {
    gf_node_id end = graph->node_count;
    GF_TRY(inline_round(context, graph, options, first, depth));
    first = end;
  }
  return GF_OK;
}
