#include "core/resources/freeze.h"

#include "core/graph/edge_map.h"
#include "core/graph/function.h"
#include "core/graph/order.h"
#include "core/ops/control/control.h"
#include "core/resources/frozen_ops.h"
#include "core/resources/references.h"

// A variable's node id in the outermost graph, or GF_NOT_MAPPED for any other tensor.
typedef int64_t binding;

typedef struct specialization {
  const gf_function *function;
  binding *results;
} specialization;

typedef struct GF_NAMED_FIELDS freezer {
  const gf_context *context;
  gf_arena *arena, *scratch;
  gf_frozen_variable *variables;
  gf_library *library;
  gf_strmap known;  // From a function and its arguments' bindings to a specialization.
  GF_LIST(specialization) specializations;
  int64_t node_count;
} freezer;

// The outermost graph, or a function's body.
typedef struct GF_NAMED_FIELDS scope {
  freezer *owner;
  gf_graph *graph;
  int depth;
  gf_edge_map bindings;
  bool *idle;  // Nodes that there is no reason to wait for any more.
} scope;

static gf_status freeze_scope(scope *self);

static gf_status bind(scope *self, gf_edge edge, binding variable) {
  return variable == GF_NOT_MAPPED ? GF_OK : gf_edge_map_set(&self->bindings, edge, variable);
}

// Drops what described the handles: their shapes, and full types among the other fields.
static gf_status forget_handles(gf_graph *graph, gf_node *node) {
  static const char *const names[] = {"_output_shapes", "_handle_dtypes", "_handle_shapes",
                                      "_read_only_resource_inputs"};
  node->other_fields = (gf_bytes){0};
  for (size_t i = 0; i < GF_COUNT_OF(names); i++) {
    GF_TRY(gf_node_remove_attr(graph, node, names[i]));
  }
  return GF_OK;
}

static gf_status copy_function(freezer *self, const gf_function *source, gf_function **copy) {
  gf_arena *arena = self->arena;
  gf_function *function = gf_arena_copy(arena, source, sizeof *source);
  GF_TRY_ALLOC(function);
  function->serialized = (gf_bytes){0};
  GF_TRY_ALLOC(function->inputs =
                   gf_arena_copy(arena, source->inputs, source->input_count * sizeof(gf_argument)));
  GF_TRY_ALLOC(function->outputs = gf_arena_copy(arena, source->outputs,
                                                 source->output_count * sizeof(gf_argument)));
  GF_NEW(function->control_results, arena, source->control_result_count);
  function->control_result_count = 0;
  for (size_t n = self->library->functions.count; gf_library_find(self->library, function->name);) {
    GF_TRY_ALLOC(function->name = gf_arena_printf(arena, "%s_frozen_%zu", source->name, n++));
  }
  self->node_count += source->body->node_count + 1;
  GF_TRY(gf_check_node_count(self->context, self->node_count));
  GF_TRY(gf_graph_copy(arena, source->body, &function->body));
  function->body->library = self->library;
  *copy = function;
  return gf_library_add(self->library, function);
}

static gf_status make_specialization(const scope *caller, const gf_function *source,
                                     const binding *arguments, specialization *made) {
  freezer *self = caller->owner;
  gf_function *function;
  GF_TRY(gf_check_nesting(self->context, caller->depth + 1, "calls"));
  GF_TRY(copy_function(self, source, &function));
  scope body = {.owner = self,
                .graph = function->body,
                .depth = caller->depth + 1,
                .bindings = {{.arena = self->scratch}}};
  for (int i = 0; i < function->input_count; i++) {
    if (arguments[i] != GF_NOT_MAPPED) {
      gf_dtype dtype = self->variables[arguments[i]].dtype;
      function->inputs[i] = (gf_argument){.name = source->inputs[i].name, .type = dtype};
      GF_TRY(gf_node_make_placeholder(body.graph, body.graph->nodes[i], dtype, &GF_UNKNOWN_SHAPE));
      GF_TRY(bind(&body, (gf_edge){i, 0}, arguments[i]));
    }
  }
  GF_TRY(freeze_scope(&body));
  made->function = function;
  GF_NEW(made->results, self->scratch, function->output_count);
  for (int i = 0; i < function->output_count; i++) {
    binding result = made->results[i] = gf_edge_map_get(&body.bindings, function->results[i]);
    if (result != GF_NOT_MAPPED) {
      function->outputs[i] =
          (gf_argument){.name = source->outputs[i].name, .type = self->variables[result].dtype};
    }
  }
  for (int i = 0; i < source->control_result_count; i++) {
    if (!body.idle[source->control_results[i]]) {
      function->control_results[function->control_result_count++] = source->control_results[i];
    }
  }
  return GF_OK;
}

// Points the reference at a copy of its function that takes values for those arguments.
static gf_status specialize(scope *caller, gf_function_ref *reference, const binding *arguments,
                            int count, specialization *found) {
  freezer *self = caller->owner;
  const gf_function *source;
  GF_TRY(gf_library_resolve(self->library, reference, &source));
  GF_REQUIRE(source->input_count == count, "function '%s' takes %d tensors, but is given %d",
             source->name, source->input_count, count);
  size_t size = sizeof source + count * sizeof *arguments;
  uint8_t *key = gf_arena_alloc(self->scratch, size);
  GF_TRY_ALLOC(key);
  memcpy(mempcpy(key, &source, sizeof source), arguments, count * sizeof *arguments);
  int64_t index = gf_strmap_get(&self->known, (gf_bytes){key, size});
  if (index == GF_NOT_MAPPED) {
    GF_TRY(make_specialization(caller, source, arguments, found));
    index = (int64_t)self->specializations.count;
    GF_PUSH(self->scratch, self->specializations, *found);
    GF_TRY(gf_strmap_set(&self->known, (gf_bytes){key, size}, index));
  }
  *found = self->specializations.items[index];
  reference->name = found->function->name;
  return GF_OK;
}

// In a list of the node's ports, gives the bound ones their value's type, or an unknown shape.
static gf_status retype(scope *self, gf_node *node, const char *name, gf_attr_kind kind,
                        const binding *ports, int count) {
  gf_attr list = gf_attr_list(node, name, kind);
  if (list.count != count || count == 0) {
    return GF_OK;
  }
  size_t size = kind == GF_ATTR_TYPE ? sizeof(gf_dtype) : sizeof(gf_shape);
  void *items = gf_arena_copy(self->owner->scratch, list.types, count * size);
  GF_TRY_ALLOC(list.types = items);
  for (int i = 0; i < count; i++) {
    if (ports[i] != GF_NOT_MAPPED && kind == GF_ATTR_TYPE) {
      ((gf_dtype *)items)[i] = self->owner->variables[ports[i]].dtype;
    } else if (ports[i] != GF_NOT_MAPPED) {
      ((gf_shape *)items)[i] = GF_UNKNOWN_SHAPE;
    }
  }
  return gf_node_set_attr(self->graph, node, list);
}

static gf_status bind_outputs(scope *self, gf_node *node, const binding *ports, int count) {
  for (int port = 0; port < count; port++) {
    GF_TRY(bind(self, (gf_edge){node->id, port}, ports[port]));
  }
  GF_TRY(retype(self, node, "Tout", GF_ATTR_TYPE, ports, count));
  GF_TRY(retype(self, node, "output_shapes", GF_ATTR_SHAPE, ports, count));
  return forget_handles(self->graph, node);
}

// Specializes the functions of one attribute. All that give the node's outputs must agree.
static gf_status specialize_attr(scope *self, gf_node *node, gf_attr attr, const binding *arguments,
                                 int count, specialization *outputs) {
  int references = attr.is_list ? attr.count : 1;
  gf_function_ref *copies =
      gf_arena_copy(self->owner->arena, attr.functions, references * sizeof *copies);
  GF_TRY_ALLOC(attr.functions = copies);
  for (int i = 0; i < references; i++) {
    specialization found;
    GF_TRY(specialize(self, &copies[i], arguments, count, &found));
    if (gf_streq(attr.name, "cond")) {
      continue;
    }
    int results = found.function->output_count;
    if (outputs->function &&
        (outputs->function->output_count != results ||
         memcmp(outputs->results, found.results, results * sizeof(binding)) != 0)) {
      return gf_unimplemented("a choice between variables at run time cannot be frozen");
    }
    *outputs = found;
  }
  return gf_node_set_attr(self->graph, node, attr);
}

static gf_status freeze_functional(scope *self, gf_node *node, const binding *inputs) {
  bool is_loop = gf_node_attr(node, "body"), is_call = gf_node_attr(node, "f");
  int first = !is_loop && !is_call, count = node->input_count - first;
  specialization outputs = {0};
  for (int i = 0; i < node->attr_count; i++) {
    if (node->attrs[i].kind == GF_ATTR_FUNCTION) {
      GF_TRY(specialize_attr(self, node, node->attrs[i], inputs + first, count, &outputs));
    }
  }
  GF_REQUIRE(outputs.function, "the node names no function");
  if (is_loop && (outputs.function->output_count != count ||
                  memcmp(outputs.results, inputs, count * sizeof *inputs) != 0)) {
    return gf_unimplemented("a loop that exchanges variables cannot be frozen");
  }
  GF_TRY(retype(self, node, is_loop ? "T" : "Tin", GF_ATTR_TYPE, inputs + first, count));
  return bind_outputs(self, node, outputs.results, outputs.function->output_count);
}

static gf_status freeze_call_by_name(scope *self, gf_node *node, gf_function_ref callee,
                                     const binding *inputs) {
  specialization found;
  GF_TRY(specialize(self, &callee, inputs, node->input_count, &found));
  gf_node_set_op(node, callee.name);
  return bind_outputs(self, node, found.results, found.function->output_count);
}

static bool calls_functions(const gf_node *node) {
  gf_control role = gf_control_role(node);
  return role == GF_CONTROL_IF || role == GF_CONTROL_CASE || role == GF_CONTROL_WHILE ||
         role == GF_CONTROL_CALL;
}

static bool passes_handle_on(const gf_node *node) {
  gf_control role = gf_control_role(node);
  return gf_node_is(node, "Identity") || role == GF_CONTROL_SWITCH || role == GF_CONTROL_MERGE ||
         role == GF_CONTROL_ENTER || role == GF_CONTROL_EXIT || role == GF_CONTROL_NEXT_ITERATION;
}

static gf_status forward(scope *self, gf_node *node, binding variable) {
  const gf_frozen_variable *frozen = &self->owner->variables[variable];
  gf_node_drop_reference(node);
  GF_TRY(gf_node_set_attr(self->graph, node, GF_TYPE_ATTR("T", frozen->dtype)));
  return bind_outputs(self, node, (binding[]){variable, variable}, 1 + gf_node_is(node, "Switch"));
}

static gf_status freeze_node(scope *self, gf_node *node, const binding *inputs, binding first) {
  const gf_frozen_variable *variable = &self->owner->variables[first];
  gf_function_ref callee;
  if (!variable->is_resource && inputs[0] == GF_NOT_MAPPED) {
    return GF_OK;
  }
  // A reference ends at the first op that does not ask for one.
  if (variable->is_resource ? passes_handle_on(node) : gf_passes_reference_on(node)) {
    self->idle[node->id] = true;
    return forward(self, node, first);
  }
  if (variable->is_resource && gf_node_is(node, "IdentityN")) {
    GF_TRY(retype(self, node, "T", GF_ATTR_TYPE, inputs, node->input_count));
    return bind_outputs(self, node, inputs, node->input_count);
  }
  if (variable->is_resource && calls_functions(node)) {
    return freeze_functional(self, node, inputs);
  }
  if (variable->is_resource && !node->def && gf_node_callee(self->graph, node, &callee)) {
    return freeze_call_by_name(self, node, callee, inputs);
  }
  return gf_freeze_variable_op(self->graph, node, variable, &self->idle[node->id]);
}

static gf_status visit(scope *self, gf_arena *scratch, gf_node *node) {
  binding *inputs, first = GF_NOT_MAPPED;
  GF_NEW(inputs, scratch, node->input_count);
  for (int i = node->input_count - 1; i >= 0; i--) {
    inputs[i] = gf_edge_map_get(&self->bindings, node->inputs[i]);
    first = inputs[i] == GF_NOT_MAPPED ? first : inputs[i];
  }
  return first == GF_NOT_MAPPED ? GF_OK : gf_blame(freeze_node(self, node, inputs, first), node);
}

// TensorFlow orders every read and write with control edges, which would keep each weight alive
// after it is folded. With Switch or Enter nodes about, those edges may carry more than order.
static void drop_idle_controls(scope *self, gf_order order, gf_node_id flagged) {
  GF_FOR_EACH_NODE(node, self->graph) {
    if (gf_node_is(node, "Switch") || gf_node_is(node, "Enter")) {
      memset(self->idle, 0, (size_t)flagged);
      return;
    }
  }
  for (gf_node_id i = 0; i < order.count; i++) {
    gf_node *node = self->graph->nodes[order.ids[i]];
    int kept = 0;
    for (int j = 0; j < node->control_count; j++) {
      if (node->controls[j] >= flagged || !self->idle[node->controls[j]]) {
        node->controls[kept++] = node->controls[j];
      }
    }
    node->control_count = kept;
    self->idle[node->id] = kept == 0 && (self->idle[node->id] || gf_node_is(node, "NoOp"));
  }
}

static gf_status freeze_scope(scope *self) {
  const gf_context *context = self->owner->context;
  GF_SCRATCH(scratch, context);
  gf_node_id count = self->graph->node_count;
  gf_order order;
  GF_TRY(gf_graph_order(context, self->owner->scratch, self->graph, &order));
  GF_NEW(self->idle, self->owner->scratch, count);
  for (gf_node_id i = 0; i < order.count; i++) {
    GF_TRY(visit(self, &scratch, self->graph->nodes[order.ids[i]]));
    gf_arena_reset(&scratch);
    GF_TRY(gf_context_poll_every(context, i));
  }
  drop_idle_controls(self, order, count);
  return gf_context_poll(context);
}

gf_status gf_freeze_variables(const gf_context *context, gf_graph *graph,
                              const gf_constant *const *values) {
  GF_SCRATCH(scratch, context);
  freezer self = {
      .context = context, .arena = graph->arena, .scratch = &scratch, .known.arena = &scratch};
  scope outermost = {.owner = &self, .graph = graph, .depth = 0, .bindings = {{.arena = &scratch}}};

  GF_NEW(self.variables, &scratch, graph->node_count);
  GF_TRY(gf_library_create(graph->arena, &self.library));
  for (size_t i = 0; graph->library && i < graph->library->functions.count; i++) {
    GF_TRY(gf_library_add(self.library, graph->library->functions.items[i]));
  }
  graph->library = self.library;
  GF_FOR_EACH_NODE(node, graph) {
    if (values[node->id]) {
      self.variables[node->id] =
          (gf_frozen_variable){.name = node->name,
                               .dtype = values[node->id]->dtype,
                               .is_resource = gf_node_is(node, "VarHandleOp")};
      node->other_fields = (gf_bytes){0};
      node->input_count = 0;
      GF_TRY(gf_node_make_constant(graph, node, values[node->id]));
      GF_TRY(bind(&outermost, (gf_edge){node->id, 0}, node->id));
    }
  }
  return freeze_scope(&outermost);
}
