#include "core/passes/function_bodies.h"

#include "core/graph/function.h"
#include "core/ops/control/control.h"
#include "core/patterns/view.h"

typedef struct GF_NAMED_FIELDS walk {
  const gf_context *context;
  gf_arena *arena;
  const gf_graph *graph;
  gf_library *library;  // The graph's functions in order, with those rewritten so far.
  gf_strmap queued;
  GF_LIST(const gf_function *) queue;
} walk;

static gf_status enqueue(walk *w, const char *name) {
  const gf_function *function = gf_library_find(w->library, name);
  if (!function || !function->body ||
      gf_strmap_get(&w->queued, gf_bytes_of(name)) != GF_NOT_MAPPED) {
    return GF_OK;
  }
  GF_PUSH(w->arena, w->queue, function);
  return gf_strmap_set(&w->queued, gf_bytes_of(function->name), 0);
}

// What an unknown op does with a function is not known, so its functions are left alone.
static gf_status enqueue_callees(walk *w, const gf_graph *caller) {
  GF_FOR_EACH_NODE(node, caller) {
    GF_TRY(node->def ? GF_OK : enqueue(w, node->op));
    for (int i = 0; gf_node_has(node, GF_OP_RUNTIME) && i < node->attr_count; i++) {
      const gf_attr *attr = &node->attrs[i];
      const int count = attr->is_list ? attr->count : 1;
      for (int j = 0; attr->kind == GF_ATTR_FUNCTION && j < count; j++) {
        GF_TRY(enqueue(w, attr->functions[j].name));
      }
    }
  }
  return GF_OK;
}

static bool is_generic(const gf_function *function) {
  bool generic = false;
  for (int i = 0; i < function->output_count; i++) {
    generic |= !function->outputs[i].type;
  }
  GF_FOR_EACH_NODE(node, function->body) {
    for (int i = 0; i < node->attr_count; i++) {
      generic |= node->attrs[i].kind == GF_ATTR_PLACEHOLDER;
    }
  }
  return generic;
}

// TensorFlow runs a function's stateful nodes whether or not its results need them.
static bool may_have_effects(const gf_node *node) {
  const gf_control role = gf_control_role(node);
  const bool calls = role == GF_CONTROL_CALL || role == GF_CONTROL_IF || role == GF_CONTROL_CASE ||
                     role == GF_CONTROL_WHILE;
  return !node->def || gf_node_has(node, GF_OP_STATEFUL | GF_OP_VARIABLE | GF_OP_HOST_IO) ||
         (calls &&
          !gf_op_is_among(node->op, "PartitionedCall|StatelessIf|StatelessCase|StatelessWhile"));
}

static gf_status describe_interface(gf_arena *arena, const gf_function *function,
                                    gf_interface *interface) {
  *interface = (gf_interface){};
  for (int i = 0; i < function->input_count; i++) {
    GF_PUSH(arena, interface->inputs,
            (gf_feed){.name = function->inputs[i].name,
                      .edge = {i, 0},
                      .dtype = function->inputs[i].type,
                      .shape = GF_UNKNOWN_SHAPE});
  }
  for (int i = 0; i < function->output_count; i++) {
    GF_PUSH(arena, interface->outputs,
            (gf_fetch){.name = function->outputs[i].name, .edge = function->results[i]});
  }
  for (int i = 0; i < function->control_result_count; i++) {
    GF_PUSH(arena, interface->targets, function->control_results[i]);
  }
  GF_FOR_EACH_NODE(node, function->body) {
    if (may_have_effects(node)) {
      GF_PUSH(arena, interface->targets, node->id);
    }
  }
  return GF_OK;
}

static gf_status rewrite_function(walk *w, const gf_function *function, gf_body_rewriter *rewrite,
                                  void *argument) {
  GF_SCRATCH(scratch, w->context);
  gf_graph *body = NULL;
  if (!is_generic(function)) {
    gf_interface interface;
    GF_TRY(describe_interface(&scratch, function, &interface));
    GF_TRY(gf_graph_copy(w->graph->arena, function->body, &body));
    body->library = w->library;
    GF_TRY(rewrite(argument, function->name, &body, &interface));
  }
  GF_TRY(body ? gf_library_replace_body(w->library, function->name, body) : GF_OK);
  return enqueue_callees(w, body ? body : function->body);
}

static gf_status count_reachable(const gf_context *context, const gf_graph *graph, size_t *count) {
  GF_SCRATCH(scratch, context);
  const gf_library *reachable;
  GF_TRY(gf_library_reachable(context, &scratch, graph, &reachable));
  *count = reachable ? reachable->functions.count : 0;
  return GF_OK;
}

gf_status gf_rewrite_function_bodies(const gf_context *context, gf_graph *graph,
                                     gf_body_rewriter *rewrite, void *argument) {
  if (!graph->library) {
    return GF_OK;
  }
  GF_SCRATCH(scratch, context);
  walk w = {.context = context, .arena = &scratch, .graph = graph, .queued = {.arena = &scratch}};
  size_t reachable;
  GF_TRY(count_reachable(context, graph, &reachable));
  GF_TRY(gf_library_copy(graph->arena, graph->library, &w.library));
  GF_TRY(enqueue_callees(&w, graph));
  for (size_t i = 0; i < w.queue.count; i++) {
    GF_TRY(gf_context_poll(context));
    GF_TRY(rewrite_function(&w, w.queue.items[i], rewrite, argument));
  }
  graph->library = w.library;
  // A library with unused functions is one that the caller chose not to prune.
  return reachable == w.library->functions.count
             ? gf_library_reachable(context, graph->arena, graph, &graph->library)
             : GF_OK;
}
