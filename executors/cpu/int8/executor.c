#include "executors/cpu/int8/executor.h"

#include "core/integer/lowering.h"
#include "core/runtime/plan_cache.h"
#include "executors/cpu/int8/plan.h"

// Each plan holds its own packed weights.
enum { KEPT_PLANS = 4 };

typedef struct GF_NAMED_FIELDS integer_cluster {
  const gf_i8_kernels *kernels;
  const gf_graph *graph;
  gf_plan_cache *plans;
  gf_workspaces workspaces;
} integer_cluster;

typedef struct GF_NAMED_FIELDS shaped_cluster {
  gf_arena arena;
  gf_quant_lowered lowered;
  gf_i8_plan plan;
} shaped_cluster;

static void describe(const gf_executor *executor, gf_executor_info *info) {
  *info = (gf_executor_info){.enabled = true,
                             .available = true,
                             .device = ((const gf_i8_executor *)executor)->kernels->name};
}

// Without a product there is nothing to gain, and floats follow TensorFlow more closely.
static gf_status assess(__attribute__((unused)) const gf_executor *executor,
                        const gf_context *context, gf_arena *arena, const gf_graph *graph,
                        const gf_interface *interface, const gf_facts *facts,
                        gf_verdict *verdicts) {
  GF_TRY(gf_quant_assess(context, arena, graph, interface, facts, verdicts));
  bool has_product = false;
  GF_FOR_EACH_NODE(node, graph) {
    has_product |= verdicts[node->id].takes && facts->nodes[node->id].macs > 0;
  }
  GF_FOR_EACH_NODE(node, graph) {
    gf_verdict *verdict = &verdicts[node->id];
    verdict->gain = verdict->takes ? 1 + (double)facts->nodes[node->id].macs : 0;
    *verdict = has_product ? *verdict : (gf_verdict){.reason = "no product is quantized"};
  }
  return GF_OK;
}

static void destroy_plan(void *argument) {
  shaped_cluster *shaped = argument;
  gf_arena_free(&shaped->arena);
  gf_free(shaped);
}

static gf_status build_plan(void *program, const gf_context *context, const gf_interface *interface,
                            void **result) {
  const integer_cluster *cluster = program;
  shaped_cluster *shaped = gf_alloc_zeroed(context->budget, 1, sizeof *shaped);
  GF_TRY_ALLOC(shaped);
  shaped->arena.budget = context->budget;
  gf_status status =
      gf_quant_lower(context, &shaped->arena, cluster->graph, interface, &shaped->lowered)
          ?: gf_i8_plan_build(context, &shaped->arena, cluster->kernels, shaped->lowered.program,
                              &shaped->plan);
  *result = status ? NULL : shaped;
  if (status) {
    destroy_plan(shaped);
  }
  return status;
}

static void release(void *program) {
  integer_cluster *cluster = program;
  if (cluster->plans) {
    gf_plan_cache_destroy(cluster->plans);
  }
  gf_workspaces_free(&cluster->workspaces);
  gf_free(cluster);
}

static gf_status prepare(gf_executor *executor, __attribute__((unused)) const gf_context *context,
                         const gf_program_source *source, void **program) {
  integer_cluster *cluster = gf_alloc(source->budget, sizeof *cluster);
  GF_TRY_ALLOC(cluster);
  *cluster = (integer_cluster){.kernels = ((gf_i8_executor *)executor)->kernels,
                               .graph = source->graph,
                               .workspaces = GF_WORKSPACES(source->budget)};
  gf_status status = gf_plan_cache_create(source, (gf_plan_builder){build_plan, destroy_plan},
                                          cluster, KEPT_PLANS, &cluster->plans);
  *program = status ? NULL : cluster;
  if (status) {
    release(cluster);
  }
  return status;
}

static gf_status record(const integer_cluster *cluster, const shaped_cluster *shaped,
                        const int64_t *nanoseconds, gf_profile *profile) {
  for (int32_t i = 0; i < shaped->lowered.program->op_count; i++) {
    const gf_i8_step *step = &shaped->plan.steps[i];
    GF_TRY(gf_profile_record(
        profile,
        (gf_profile_entry){.node = cluster->graph->nodes[shaped->lowered.op_nodes[i]]->name,
                           .kernel = step->name,
                           .executor = "cpu",
                           .device = cluster->kernels->name,
                           .nanoseconds = nanoseconds[i],
                           .macs = step->macs}));
  }
  return GF_OK;
}

static gf_status run(void *program, const gf_context *context, const gf_tensor *inputs,
                     gf_tensor *outputs, gf_profile *profile) {
  integer_cluster *cluster = program;
  GF_AUTO_PLAN_LEASE(lease);
  GF_TRY(gf_plan_cache_borrow(cluster->plans, context, inputs, &lease));
  const shaped_cluster *shaped = lease.plan;
  const gf_qprogram *code = shaped->lowered.program;
  GF_SCRATCH(scratch, context);
  void **operands;
  int64_t *nanoseconds = NULL;
  GF_NEW(operands, &scratch, code->input_count + code->output_count);
  void **results = operands + code->input_count;
  for (int32_t i = 0; i < code->input_count; i++) {
    operands[i] = inputs[shaped->lowered.feeds[i]].data;
  }
  for (int32_t i = 0; i < code->output_count; i++) {
    const gf_fact *fact = &shaped->lowered.outputs[i];
    GF_TRY(gf_tensor_create(context->budget, fact->dtype, &fact->shape, &outputs[i]));
    results[i] = outputs[i].data;
  }
  if (profile) {
    GF_NEW(nanoseconds, &scratch, code->op_count);
  }
  GF_TRY(gf_i8_plan_run(&shaped->plan, &cluster->workspaces, context,
                        (gf_i8_run){.inputs = (const void *const *)operands,
                                    .outputs = results,
                                    .nanoseconds = nanoseconds}));
  return profile ? record(cluster, shaped, nanoseconds, profile) : GF_OK;
}

gf_i8_executor gf_i8_executor_make(const char *float_instruction_set) {
  static const gf_executor_type type = {.verbatim = true,
                                        .concerns = gf_quant_has_marks,
                                        .describe = describe,
                                        .assess = assess,
                                        .prepare = prepare,
                                        .run = run,
                                        .release = release};
  const gf_i8_kernels *sets[GF_I8_MOST_INSTRUCTION_SETS];
  int count = gf_i8_instruction_sets(sets), chosen = 0;
  if (gf_streq(float_instruction_set, "baseline")) {
    chosen = count - 1;
  } else if (gf_streq(float_instruction_set, "avx2")) {
    chosen = strncmp(sets[0]->name, "avx512", strlen("avx512")) == 0;
  }
  return (gf_i8_executor){{.type = &type, .name = "cpu:int8", .version = "1"}, sets[chosen]};
}
