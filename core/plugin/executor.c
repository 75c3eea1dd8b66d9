// A plug-in's executor behind the executor interface.
#include "core/fusion/carried.h"
#include "core/plugin/call.h"

typedef struct GF_NAMED_FIELDS plugin_executor {
  gf_executor base;
  graphfuse_executor table;
  void *state;
} plugin_executor;

typedef struct GF_NAMED_FIELDS plugin_program {
  const plugin_executor *executor;
  gf_arena arena;
  const gf_graph *graph;
  const gf_interface *interface;
  gf_facts facts;
  void *handle;
  bool prepared;
} plugin_program;

static void describe(const gf_executor *executor, gf_executor_info *info) {
  const graphfuse_executor *table = &((const plugin_executor *)executor)->table;
  *info = (gf_executor_info){.enabled = !table->disabled,
                             .available = !table->disabled && !table->unavailable,
                             .reason = table->disabled ? "its plug-in says so" : table->unavailable,
                             .call_cost = table->call_cost,
                             .byte_cost = table->byte_cost};
}

static gf_status ask_about(const plugin_executor *plugin, graphfuse_call *call, gf_node *node,
                           gf_verdict *verdict) {
  if (gf_node_flow_role(node) != GF_FLOW_NONE) {
    verdict->reason = "the executor takes no control flow";
    return GF_OK;
  }
  const char *reason =
      plugin->table.refuse(plugin->state, call, (graphfuse_node *)node, &verdict->gain);
  GF_TRY(gf_plugin_outcome(call, 0, plugin->table.name));
  verdict->takes = !reason;
  GF_TRY_ALLOC(!reason || (verdict->reason = gf_arena_text(call->arena, gf_bytes_of(reason))));
  return GF_OK;
}

static gf_status assess(const gf_executor *executor, const gf_context *context, gf_arena *arena,
                        const gf_graph *graph, const gf_interface *interface, const gf_facts *facts,
                        gf_verdict *verdicts) {
  graphfuse_call call = {
      .context = context, .arena = arena, .graph = graph, .interface = interface, .facts = facts};
  bool *fed;
  gf_carried *carried;
  GF_NEW(fed, arena, graph->node_count);
  for (size_t i = 0; i < interface->inputs.count; i++) {
    fed[interface->inputs.items[i].edge.node] = true;
  }
  call.fed = fed;
  GF_TRY(gf_find_carried(arena, graph, facts->order, fed, NULL, &carried));
  GF_FOR_EACH_NODE(node, graph) {
    GF_TRY(gf_context_poll_every(context, node->id));
    verdicts[node->id] = (gf_verdict){.takes = gf_is_carried(carried, node->id)};
    if (!verdicts[node->id].takes && !fed[node->id] && !gf_node_is_placeholder(node)) {
      GF_TRY(ask_about((const plugin_executor *)executor, &call, node, &verdicts[node->id]));
    }
  }
  return GF_OK;
}

static graphfuse_call call_on(const plugin_program *program, const gf_context *context,
                              gf_arena *arena) {
  return (graphfuse_call){.context = context,
                          .arena = arena,
                          .graph = program->graph,
                          .interface = program->interface,
                          .facts = &program->facts};
}

static void release(void *argument) {
  plugin_program *program = argument;
  if (program->prepared && program->executor->table.release) {
    program->executor->table.release(program->handle);
  }
  gf_arena_free(&program->arena);
  gf_free(program);
}

// Recorded shapes are advisory, so the plug-in sees only what holds for inputs of any shape.
static gf_status infer_for_any_shapes(const gf_context *context, plugin_program *program,
                                      gf_graph *graph) {
  gf_interface open = *program->interface;
  GF_NEW(open.inputs.items, &program->arena, open.inputs.count);
  for (size_t i = 0; i < open.inputs.count; i++) {
    gf_feed *feed = &open.inputs.items[i];
    *feed = program->interface->inputs.items[i];
    feed->shape = GF_UNKNOWN_SHAPE;
    GF_TRY(gf_node_set_attr(graph, graph->nodes[i], GF_SHAPE_ATTR("shape", &feed->shape)));
  }
  return gf_graph_infer(context, &program->arena, graph, &open, GF_INFER_LENIENT, &program->facts);
}

static gf_status prepare_program(const gf_context *context, const gf_program_source *source,
                                 plugin_program *program) {
  const graphfuse_executor *table = &program->executor->table;
  gf_context lasting = *context;
  lasting.budget = source->budget;
  GF_TRY(infer_for_any_shapes(&lasting, program, source->graph));
  if (!table->prepare) {
    return GF_OK;
  }
  GF_SCRATCH(scratch, context);
  graphfuse_call call = call_on(program, context, &scratch);
  int result = table->prepare(program->executor->state, &call, &program->handle);
  program->prepared = result == 0;
  return gf_plugin_outcome(&call, result, table->name);
}

static gf_status prepare(gf_executor *executor, const gf_context *context,
                         const gf_program_source *source, void **made) {
  const plugin_executor *plugin = (const plugin_executor *)executor;
  plugin_program *program = gf_alloc(source->budget, sizeof *program);
  GF_TRY_ALLOC(program);
  *program = (plugin_program){.executor = plugin,
                              .arena = {.budget = source->budget},
                              .graph = source->graph,
                              .interface = source->interface,
                              .handle = plugin->state};
  gf_status status = prepare_program(context, source, program);
  if (status) {
    release(program);
    return status;
  }
  *made = program;
  return GF_OK;
}

static gf_status take_output(const plugin_program *program, const gf_context *context, size_t index,
                             const gf_tensor *given, gf_tensor *output) {
  const gf_fetch *fetch = &program->interface->outputs.items[index];
  gf_dtype expected = gf_facts_at(&program->facts, fetch->edge)->dtype;
  if (!given || (expected && given->dtype != expected)) {
    return gf_error(GF_INTERNAL, "plug-in '%s' gave %s for an output of '%s' that is %s",
                    program->executor->table.name, given ? gf_dtype_name(given->dtype) : "nothing",
                    program->graph->nodes[fetch->edge.node]->name, gf_dtype_name(expected));
  }
  *output = gf_tensor_retain(given);
  return gf_tensor_own(context->budget, output);
}

static gf_status run(void *argument, const gf_context *context, const gf_tensor *inputs,
                     gf_tensor *outputs, gf_profile *profile) {
  const plugin_program *program = argument;
  const gf_interface *interface = program->interface;
  const char *name = program->executor->table.name;
  GF_SCRATCH(scratch, context);
  const graphfuse_tensor **arguments;
  const graphfuse_tensor **results;
  GF_NEW(arguments, &scratch, interface->inputs.count);
  GF_NEW(results, &scratch, interface->outputs.count);
  for (size_t i = 0; i < interface->inputs.count; i++) {
    arguments[i] = (const graphfuse_tensor *)&inputs[i];
  }
  graphfuse_call call = call_on(program, context, &scratch);
  int64_t start = gf_now();
  int result = program->executor->table.run(program->handle, &call, arguments, results);
  GF_TRY(gf_plugin_outcome(&call, result, name));
  for (size_t i = 0; i < interface->outputs.count; i++) {
    GF_TRY(take_output(program, context, i, gf_plugin_tensor(results[i]), &outputs[i]));
  }
  if (!profile || program->graph->node_count == 0) {
    return GF_OK;
  }
  const gf_node *last = program->graph->nodes[program->graph->node_count - 1];
  return gf_profile_record(profile, (gf_profile_entry){.node = last->name,
                                                       .kernel = "cluster",
                                                       .executor = name,
                                                       .nanoseconds = gf_now() - start});
}

static void destroy(gf_executor *executor) {
  plugin_executor *plugin = (plugin_executor *)executor;
  if (plugin->table.destroy) {
    plugin->table.destroy(plugin->state);
  }
  gf_free(plugin);
}

static const gf_executor_type plugin_type = {.verbatim = true,
                                             .describe = describe,
                                             .assess = assess,
                                             .prepare = prepare,
                                             .run = run,
                                             .release = release,
                                             .destroy = destroy};

static gf_status add_executor(graphfuse_call *call, const graphfuse_executor *executor) {
  GF_REQUIRE(call->executors, "executors can be added only in graphfuse_plugin_init");
  graphfuse_executor table = {sizeof table};
  gf_plugin_copy_struct(&table, executor);
  GF_REQUIRE(table.name && table.name[0] && table.refuse && table.run,
             "an executor needs its size, a name, and the functions refuse and run");
  plugin_executor *plugin = gf_alloc(NULL, sizeof *plugin);
  GF_TRY_ALLOC(plugin);
  *plugin = (plugin_executor){.base = {.type = &plugin_type,
                                       .name = table.name,
                                       .version = table.version ? table.version : ""},
                              .table = table};
  if (table.create && table.create(call, &plugin->state) != 0) {
    gf_free(plugin);
    return gf_invalid("the executor '%s' could not be created", table.name);
  }
  return gf_executors_add(call->executors, &plugin->base);
}

int gf_plugin_add_executor(graphfuse_call *call, const graphfuse_executor *executor) {
  return gf_plugin_result(call, add_executor(call, executor));
}
