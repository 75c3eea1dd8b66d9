#include "core/passes/pipeline.h"

#include "core/base/suggest.h"
#include "core/passes/baked_sizes.h"
#include "core/passes/function_bodies.h"

static bool name_covers(const char *known, const char *name) {
  size_t length = strlen(known);
  return known[length - 1] == '*' ? strncmp(known, name, length - 1) == 0 : gf_streq(known, name);
}

static gf_status warn_of_unknown_parameters(gf_pass_call *call) {
  gf_parameter_names known;
  GF_TRY(gf_pass_parameter_names(call->arena, call->pass, &known));
  for (size_t i = 0; i < call->parameters.count; i++) {
    GF_TRY(gf_context_poll_every(call->context, (int64_t)i));
    gf_suggestions suggestions = {.wanted = call->parameters.items[i].name};
    size_t match = 0;
    while (match < known.count && !name_covers(known.items[match], suggestions.wanted)) {
      match++;
    }
    if (match == known.count) {
      for (size_t j = 0; j < known.count; j++) {
        gf_suggestions_offer(&suggestions, known.items[j]);
      }
      GF_TRY(gf_pass_warn(call, "unknown parameter '%s' is ignored%s", suggestions.wanted,
                          gf_suggestions_text(&suggestions)));
    }
  }
  return GF_OK;
}

typedef struct GF_NAMED_FIELDS running_step {
  gf_pass_call call;
  bool ignore_errors;
  const char *init_error;  // An ignored one, which keeps the pass from running.
} running_step;

// Turns a failure that the step may ignore into a warning, and gives its message.
static gf_status settle(running_step *step, gf_status status, const char **ignored) {
  gf_code code = gf_status_code(status);
  if (!step->ignore_errors || (code != GF_INVALID_ARGUMENT && code != GF_UNIMPLEMENTED)) {
    return gf_status_prefix(status, "%s", step->call.pass->name);
  }
  *ignored = gf_arena_text(step->call.arena, gf_bytes_of(gf_status_message(status)));
  gf_status_free(status);
  GF_TRY_ALLOC(*ignored);
  return gf_pass_warn(&step->call, "failed, and changed nothing: %s", *ignored);
}

static gf_status run_pass(running_step *step, cJSON *entry, const char **ignored) {
  gf_pass_call *call = &step->call;
  gf_module *module = call->module;
  GF_SCRATCH(scratch, call->context);
  gf_graph *backup = NULL;
  if (step->ignore_errors) {
    GF_TRY(gf_graph_copy(&scratch, module->graph, &backup));
  }
  call->graph = module->graph;
  call->scratch = &scratch;
  call->report = entry;
  gf_status status = call->pass->run(call);
  call->scratch = NULL;
  call->report = NULL;
  GF_TRY(settle(step, status, ignored));
  return *ignored ? gf_graph_copy(&module->arena, backup, &module->graph) : GF_OK;
}

static gf_status run_step(running_step *step, int iteration, cJSON *entries,
                          gf_node_id *node_count) {
  GF_TRY(gf_context_poll(step->call.context));
  cJSON *entry = cJSON_CreateObject();
  GF_TRY_ALLOC(cJSON_AddItemToArray(entries, entry));
  GF_TRY_ALLOC(cJSON_AddStringToObject(entry, "name", step->call.pass->name));
  GF_TRY_ALLOC(cJSON_AddNumberToObject(entry, "iteration", iteration));
  GF_TRY_ALLOC(cJSON_AddNumberToObject(entry, "nodes_before", *node_count));
  int64_t start = gf_now();
  const char *ignored = step->init_error;
  if (!ignored) {
    GF_TRY(run_pass(step, entry, &ignored));
  }
  int64_t microseconds = (gf_now() - start) / 1000;
  *node_count = gf_graph_live_count(step->call.module->graph);
  GF_TRY(gf_check_node_count(step->call.context, *node_count));
  GF_TRY_ALLOC(cJSON_AddNumberToObject(entry, "nodes_after", *node_count));
  GF_TRY_ALLOC(cJSON_AddNumberToObject(entry, "milliseconds", (double)microseconds / 1000));
  GF_TRY_ALLOC(!ignored || cJSON_AddStringToObject(entry, "error", ignored));
  return GF_OK;
}

static gf_status start_step(const gf_pipeline_step *planned, gf_pass_call call,
                            running_step *step) {
  call.pass = planned->pass;
  call.parameters = planned->parameters;
  *step = (running_step){.call = call, .ignore_errors = planned->ignore_errors};
  GF_TRY(warn_of_unknown_parameters(&step->call));
  return call.pass->init ? settle(step, call.pass->init(&step->call), &step->init_error) : GF_OK;
}

typedef struct GF_NAMED_FIELDS function_pipeline {
  const gf_pipeline *pipeline;
  const running_step *steps;
  int64_t count, nodes_before, nodes_after;
} function_pipeline;

// A failure that is ignored leaves the whole function as it was.
static gf_status run_on_body(running_step step, const char *function, gf_graph **body,
                             const gf_interface *interface) {
  GF_SCRATCH(scratch, step.call.context);
  step.call.graph = *body;
  step.call.interface = interface;
  step.call.scratch = &scratch;
  step.call.in_function = true;
  const char *ignored = NULL;
  const gf_status status = step.call.pass->run(&step.call);
  GF_TRY(settle(&step, gf_status_prefix(status, "in function '%.200s'", function), &ignored));
  *body = ignored ? NULL : *body;
  return GF_OK;
}

static gf_status rewrite_body(void *argument, const char *function, gf_graph **body,
                              const gf_interface *interface) {
  function_pipeline *job = argument;
  const gf_node_id before = gf_graph_live_count(*body) - (gf_node_id)interface->inputs.count;
  for (int iteration = 0; iteration < GF_MAX(job->pipeline->iterations, 1); iteration++) {
    for (size_t i = 0; *body && i < job->pipeline->steps.count; i++) {
      if (job->steps[i].call.pass->enters_functions) {
        GF_TRY(run_on_body(job->steps[i], function, body, interface));
      }
    }
  }
  job->count++;
  job->nodes_before += before;
  job->nodes_after +=
      *body ? gf_graph_live_count(*body) - (gf_node_id)interface->inputs.count : before;
  return gf_check_node_count(job->steps->call.context, job->nodes_after);
}

static gf_status rewrite_functions(const gf_pass_call *call, const gf_pipeline *pipeline,
                                   const running_step *steps, cJSON *report) {
  bool any = false;
  for (size_t i = 0; pipeline->enters_functions && i < pipeline->steps.count; i++) {
    any |= steps[i].call.pass->enters_functions;
  }
  function_pipeline job = {.pipeline = pipeline, .steps = steps};
  GF_TRY(any ? gf_rewrite_function_bodies(call->context, call->module->graph, rewrite_body, &job)
             : GF_OK);
  if (job.count > 0) {
    cJSON *totals = cJSON_AddObjectToObject(report, "functions");
    GF_TRY_ALLOC(cJSON_AddNumberToObject(totals, "count", (double)job.count) &&
                 cJSON_AddNumberToObject(totals, "nodes_before", (double)job.nodes_before) &&
                 cJSON_AddNumberToObject(totals, "nodes_after", (double)job.nodes_after));
  }
  return GF_OK;
}

static gf_status check_input_specs(const gf_pass_call *call) {
  gf_shape *baked;
  GF_TRY(gf_find_baked_shapes(call->context, call->arena, call->module->graph, call->interface,
                              &baked));
  for (size_t i = 0; i < call->interface->inputs.count; i++) {
    const gf_feed *feed = &call->interface->inputs.items[i];
    GF_TRY(gf_check_baked_shape(feed->name, &baked[i], &feed->shape));
  }
  return GF_OK;
}

gf_status gf_pipeline_run(const gf_context *context, const gf_pass_environment *environment,
                          const gf_pipeline *pipeline, gf_module *module,
                          const gf_interface *interface, cJSON *report) {
  static const gf_pass_environment no_environment;
  GF_SCRATCH(arena, context);
  gf_pass_call call = {.context = context,
                       .environment = environment ? environment : &no_environment,
                       .interface = interface,
                       .module = module,
                       .arena = &arena,
                       .warnings = cJSON_GetObjectItemCaseSensitive(report, "warnings")};
  gf_node_id before = gf_graph_live_count(module->graph), count = before;
  cJSON *entries, *after;
  GF_TRY_ALLOC(cJSON_AddNumberToObject(report, "nodes_before", before));
  GF_TRY_ALLOC(after = cJSON_AddNumberToObject(report, "nodes_after", before));
  GF_TRY_ALLOC(entries = cJSON_AddArrayToObject(report, "passes"));
  call.warnings = call.warnings ? call.warnings : cJSON_AddArrayToObject(report, "warnings");
  GF_TRY_ALLOC(call.warnings);

  GF_TRY(check_input_specs(&call));
  running_step *steps;
  GF_NEW(steps, &arena, pipeline->steps.count);
  for (size_t i = 0; i < pipeline->steps.count; i++) {
    GF_TRY(start_step(&pipeline->steps.items[i], call, &steps[i]));
  }
  for (int iteration = 1; iteration <= GF_MAX(pipeline->iterations, 1); iteration++) {
    for (size_t i = 0; i < pipeline->steps.count; i++) {
      GF_TRY(run_step(&steps[i], iteration, entries, &count));
    }
  }
  cJSON_SetNumberValue(after, count);
  GF_TRY(rewrite_functions(&call, pipeline, steps, report));
  for (size_t i = 0; i < pipeline->steps.count; i++) {
    gf_pass_call *finished = &steps[i].call;
    if (finished->pass->feedback && !steps[i].init_error) {
      finished->graph = module->graph;
      finished->pass->feedback(finished, before > 0 ? (double)count / before : 1);
    }
  }
  return GF_OK;
}

gf_status gf_pipeline_add(gf_arena *arena, gf_pipeline *pipeline, gf_pipeline_step step) {
  GF_REQUIRE(pipeline->steps.count < GF_MAX_PIPELINE_STEPS, "a pipeline has at most %d passes",
             GF_MAX_PIPELINE_STEPS);
  GF_PUSH(arena, pipeline->steps, step);
  return GF_OK;
}
