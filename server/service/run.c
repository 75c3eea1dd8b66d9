#include "server/service/run.h"

#include "core/fusion/fuse.h"
#include "executors/cpu/threads/pool.h"
#include "server/service/spill.h"

typedef struct GF_NAMED_FIELDS gf_compiled {
  gf_session *session;  // Null if the inputs' shapes turned out to matter, and are not in the key.
  gf_names outputs;
  _Atomic(gf_module *) unspilled;  // A cached graph, until a run has packed its weights.
  gf_run_costs costs;
  gf_batch_group group;
} compiled;

typedef struct GF_NAMED_FIELDS compilation {
  gf_call *call;
  const gf_run *run;
  const char *executor;  // To fuse for; null for none.
  gf_session_options options;
  bool by_shapes;  // Which nodes are fused may depend on the inputs' shapes.
} compilation;

static void destroy_session(void *session) {
  gf_session_destroy(session);
}

static gf_status keep_output_names(gf_arena *arena, const gf_interface *interface,
                                   compiled *result) {
  for (size_t i = 0; i < interface->outputs.count; i++) {
    const gf_fetch *fetch = &interface->outputs.items[i];
    GF_REQUIRE(fetch->edge.port != GF_NO_PORT,
               "output '%.200s' gives no tensor; name it in 'targets' to run it", fetch->name);
    const char *name = gf_arena_text(arena, gf_bytes_of(fetch->name));
    GF_TRY_ALLOC(name);
    GF_PUSH(arena, result->outputs, name);
  }
  return GF_OK;
}

// A copy, fused for the executor or else by the graph's placed arguments.
static gf_status fuse_copy(const gf_context *context, const compilation *job,
                           const gf_interface *interface, gf_module **module) {
  GF_AUTO_MODULE(copy);
  GF_TRY(gf_module_copy(context, *module, &copy));
  for (size_t i = 0; i < interface->inputs.count; i++) {
    gf_feed *feed = &interface->inputs.items[i];
    gf_input *input = &job->run->names.inputs.items[i];
    GF_TRY(gf_input_read(job->call, input, gf_edge_type(copy->graph, feed->edge)));
    feed->dtype = input->data ? input->data->dtype : feed->dtype;
    feed->shape = input->data ? input->data->shape : feed->shape;
    feed->data = NULL;
  }
  gf_fuse_options options = {.executors = job->options.executors,
                             .executor = job->executor,
                             .selector = job->executor ? GF_SELECT_BY_EXECUTOR : GF_SELECT_PLACED};
  GF_TRY(gf_fuse(context, copy->graph, interface, &options, NULL));
  *module = copy;
  return gf_arena_hold_module(&job->call->arena, copy);
}

static gf_status compile(const gf_context *context, gf_arena *arena, void *argument, void **value) {
  compilation *job = argument;
  gf_call *call = job->call;
  gf_module *module = NULL;
  GF_TRY(gf_source_open(call, &job->run->source, &module));
  gf_interface interface;
  GF_TRY(gf_names_resolve(call, &job->run->names, module, &interface));
  GF_REQUIRE(interface.outputs.count + interface.targets.count > 0,
             "the graph has no outputs by default; name some in 'outputs'");
  if (job->run->names.inputs.count == 0) {
    interface.inputs.count = 0;  // The session then says which placeholder lacks data.
  }
  compiled *result = NULL;
  GF_NEW(result, arena, 1);
  GF_TRY(keep_output_names(arena, &interface, result));
  const gf_source *source = &job->run->source;
  result->unspilled = source->cache_name && !source->stays_in_memory ? module : NULL;
  *value = result;
  if (job->executor || gf_graph_is_fuse_ready(module->graph, &interface)) {
    if (!job->by_shapes) {
      return GF_OK;
    }
    GF_TRY(fuse_copy(context, job, &interface, &module));
  }
  job->options.budget = context->budget;
  job->options.runs_once = !job->run->source.cache_name && !job->run->will_repeat;
  GF_TRY(gf_session_create(&call->context, module, &interface, &job->options, &result->session));
  return gf_arena_defer(arena, destroy_session, result->session);
}

static void add_names(gf_buffer *key, const gf_names *names) {
  for (size_t i = 0; i < names->count; i++) {
    gf_key_add(key, names->items[i]);
  }
  gf_key_add(key, NULL);
}

static void describe_compilation(const compilation *job, gf_buffer *key) {
  const gf_tensor_names *names = &job->run->names;
  gf_key_add(key, job->executor);
  uint8_t flags[] = {job->options.fall_back, job->options.precision, names->no_outputs,
                     job->by_shapes, job->options.reads_changed_state};
  gf_buffer_append(key, flags, sizeof flags);
  add_names(key, &names->outputs);
  add_names(key, &names->targets);
  for (size_t i = 0; i < names->inputs.count; i++) {
    const gf_input *input = &names->inputs.items[i];
    gf_key_add(key, input->name);
    gf_key_add(key, gf_dtype_name(input->data ? input->data->dtype : input->dtype));
    if (job->by_shapes) {
      gf_key_add(key, GF_SHAPE_TEXT(&input->shape));
      gf_key_add(key, input->data ? GF_SHAPE_TEXT(&input->data->shape) : NULL);
    }
  }
}

static gf_status find_or_compile(compilation *job, compiled **result) {
  gf_call *call = job->call;
  void *value = NULL;
  if (job->run->source.cache_name) {
    GF_AUTO_BUFFER key = gf_source_key(call, &job->run->source, "session");
    describe_compilation(job, &key);
    GF_TRY(gf_call_borrow(call, &key, compile, job, &value));
  } else {
    GF_TRY(compile(&call->context, &call->arena, job, &value));
  }
  *result = value;
  return GF_OK;
}

static gf_status obtain(gf_call *call, gf_run *run, bool state_is_changed, compiled **result) {
  const gf_executors *executors = &call->service->executors;
  bool bf16 = gf_streq(gf_json_text(run->options, "precision", ""), "bf16");
  compilation job = {.call = call,
                     .run = run,
                     .options = {.executors = executors,
                                 .fall_back = gf_json_member(run->options, "fallback") != NULL,
                                 .precision = bf16 ? GF_PRECISION_BF16 : GF_PRECISION_FP32,
                                 .reads_changed_state = state_is_changed}};
  const char *name = gf_json_text(run->options, "executor", NULL);
  if (name) {
    gf_executor *executor = NULL;
    GF_TRY(gf_executors_require(executors, name, &executor));
    job.executor = executor->type->is_host ? NULL : executor->name;
  }
  job.by_shapes = job.executor || !run->source.cache_name;
  GF_TRY(find_or_compile(&job, result));
  job.by_shapes = true;
  return (*result)->session ? GF_OK : find_or_compile(&job, result);
}

gf_status gf_run_compile(gf_call *call, gf_run *run) {
  return obtain(call, run, false, &(compiled *){NULL});
}

static gf_status read_inputs(gf_call *call, gf_run *run, const gf_session *session,
                             gf_tensor **inputs) {
  GF_NEW(*inputs, &call->arena, run->names.inputs.count);
  for (size_t i = 0; i < run->names.inputs.count; i++) {
    gf_input *input = &run->names.inputs.items[i];
    GF_REQUIRE(gf_input_has_data(input),
               "input '%.200s' has no data: give 'data' in the spec, or a .npy file of that name",
               input->name);
    GF_TRY(gf_input_read(call, input, gf_session_input_type(session, i)));
    (*inputs)[i] = *input->data;
  }
  return GF_OK;
}

static int64_t count_output_elements(const gf_run *run) {
  int64_t elements = 0;
  for (size_t i = 0; i < run->output_count; i++) {
    elements += gf_tensor_elements(&run->outputs[i]);
  }
  return elements;
}

static void count_executors(gf_service *service, const gf_run *run) {
  for (size_t i = 0; i < run->executor_count; i++) {
    for (int index = 0; index < service->executors.count; index++) {
      if (gf_streq(service->executors.items[index]->name, run->executors[i])) {
        atomic_fetch_add_explicit(&service->runs[index], 1, memory_order_relaxed);
      }
    }
  }
}

static gf_state_owner owner_of(const gf_run *run) {
  return (gf_state_owner){.name = run->state_owner ?: run->source.id,
                          .stamp = run->source.cache_name};
}

// A session that took a variable for a constant serves until the state first changes.
static gf_status obtain_with_state(gf_call *call, gf_run *run, compiled **program,
                                   gf_run_state *state) {
  GF_TRY(obtain(call, run, false, program));
  gf_states *states = call->service->states;
  const gf_state_owner owner = owner_of(run);
  gf_state_needs needs = gf_session_state_needs((*program)->session);
  if (run->state_owner && (needs.variables || needs.assumes_saved_values)) {
    if (call->is_inline) {
      return gf_call_postpone(call);  // It may have to wait for another request.
    }
    GF_TRY(gf_states_borrow(states, &call->arena, owner, run->sequence.id ? &run->sequence : NULL,
                            &state->variables));
    GF_TRY(needs.assumes_saved_values && gf_state_is_changed(state->variables)
               ? obtain(call, run, true, program)
               : GF_OK);
    needs = gf_session_state_needs((*program)->session);
  }
  return needs.generators && owner.name && !run->is_repeatable
             ? gf_states_borrow(states, &call->arena, owner, NULL, &state->generators)
             : GF_OK;
}

gf_status gf_deferred_run_prepare(gf_deferred_run *self) {
  gf_call *call = self->call;
  gf_run *run = &self->run;
  GF_TRY(obtain_with_state(call, run, &self->compiled, &self->state));
  compiled *program = self->compiled;
  gf_tensor *inputs = NULL;
  GF_TRY(read_inputs(call, run, program->session, &inputs));
  self->session = program->session;
  self->inputs = inputs;
  self->size = gf_run_size_of(inputs, run->names.inputs.count);
  self->cost = gf_run_costs_expect(&program->costs, self->size);
  run->output_count = program->outputs.count;
  run->output_names = program->outputs.items;
  run->executors = gf_session_executors(program->session, &run->executor_count);
  GF_TRY_ALLOC(run->outputs = gf_tensors_in_arena(&call->arena, run->output_count));
  return GF_OK;
}

static bool is_quick(const gf_deferred_run *self) {
  return gf_run_costs_is_quick(&self->compiled->costs, self->size);
}

void gf_deferred_run_record(gf_deferred_run *self, int64_t now) {
  gf_call *call = self->call;
  call->compute_time = now - self->started_at;
  call->batch_size = GF_MAX(call->batch_size, 1);
  const gf_lease_usage usage = gf_own_usage();
  call->width = usage.width;
  call->core_wait = usage.waited;
  // A run that is quick only in company must not pass for one that needs no worker.
  const int64_t elements = call->batch_size > 1 ? INT64_MAX : count_output_elements(&self->run);
  gf_run_costs_learn(&self->compiled->costs, self->size, self->busy_time,
                     self->status ? -1 : elements);
}

void gf_deferred_run_alone(gf_deferred_run *self) {
  self->started_at = gf_now();
  self->status = gf_session_run_on(self->session, &self->call->context, self->state, self->inputs,
                                   self->run.outputs, self->run.profile);
  const int64_t now = gf_now();
  self->busy_time = now - self->started_at;
  self->call->batch_size = 1;
  self->progress = GF_RUN_COMPUTED;
  gf_deferred_run_record(self, now);
}

gf_status gf_deferred_run_finish(gf_deferred_run *self) {
  gf_call *call = self->call;
  gf_run *run = &self->run;
  count_executors(call->service, run);
  GF_TRY(self->status);
  gf_module *packed =
      self->compiled->unspilled ? atomic_exchange(&self->compiled->unspilled, NULL) : NULL;
  if (packed) {
    gf_spill_module(&call->service->store, packed);
  }
  call->has_run_on_state = self->state.variables != NULL;
  if (run->state_owner && run->sequence.id && run->sequence.ends) {
    GF_TRY(gf_states_end_sequence(call->service->states, &call->arena, owner_of(run),
                                  run->sequence.id));
  }
  return self->sequel ? self->sequel(call, run, self->argument) : GF_OK;
}

static gf_status run_now(gf_deferred_run *self) {
  if (self->call->is_inline && !is_quick(self)) {
    return gf_call_postpone(self->call);
  }
  gf_deferred_run_alone(self);
  return gf_deferred_run_finish(self);
}

gf_status gf_run_graph(gf_call *call, gf_run *run) {
  gf_deferred_run self = {.call = call, .run = *run};
  GF_TRY(gf_deferred_run_prepare(&self));
  gf_status status = run_now(&self);
  *run = self.run;
  return status;
}

static bool uses_variables(const gf_deferred_run *self) {
  return self->state.variables && gf_session_state_needs(self->session).variables;
}

// A run in a batch may be stopped and made again. Generators would show that, and other executors
// may not stop in time.
static bool may_join(const gf_deferred_run *self) {
  const gf_executor *host = gf_executors_host(&self->call->service->executors);
  return !self->state.generators && self->run.executor_count == 1 &&
         gf_streq(self->run.executors[0], host->name);
}

// A run does not wait with a graph that was compiled for it alone, whose memory would pile up in
// the queue, nor with variables, which may change meanwhile.
gf_status gf_run_graph_then(gf_call *call, const gf_run *run, gf_run_sequel *sequel,
                            void *argument) {
  gf_deferred_run *self = NULL;
  GF_NEW(self, &call->arena, 1);
  *self = (gf_deferred_run){.call = call, .run = *run, .sequel = sequel, .argument = argument};
  GF_TRY(gf_deferred_run_prepare(self));
  const bool stays = is_quick(self) && !(call->is_in_burst && may_join(self));
  if (!call->may_defer || !run->source.cache_name || uses_variables(self) || stays) {
    return run_now(self);
  }
  if (may_join(self)) {
    self->group = &self->compiled->group;
    GF_TRY(gf_resumable_create(&call->arena, self->session, &call->context, self->inputs,
                               self->run.outputs, self->run.profile, &self->resumable));
  }
  call->deferred = self;
  return GF_OK;
}
