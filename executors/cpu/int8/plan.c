#include "executors/cpu/int8/plan.h"

#include "core/base/space.h"
#include "executors/cpu/threads/team.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif

extern const gf_i8_kernels gf_i8_kernels_avx512_vnni, gf_i8_kernels_avx_vnni, gf_i8_kernels_avx2,
    gf_i8_kernels_baseline;

int gf_i8_instruction_sets(const gf_i8_kernels *sets[GF_I8_MOST_INSTRUCTION_SETS]) {
  int count = 0;
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512vnni") && __builtin_cpu_supports("avx512vl") &&
      __builtin_cpu_supports("avx512bw")) {
    sets[count++] = &gf_i8_kernels_avx512_vnni;
  }
  if (__builtin_cpu_supports("avx2")) {
    unsigned features, unused;
    if (__get_cpuid_count(7, 1, &features, &unused, &unused, &unused) && features & bit_AVXVNNI) {
      sets[count++] = &gf_i8_kernels_avx_vnni;
    }
    sets[count++] = &gf_i8_kernels_avx2;
  }
#endif
  sets[count++] = &gf_i8_kernels_baseline;
  return count;
}

static size_t room_for(const gf_qtensor *tensor) {
  return (size_t)gf_round_up(gf_qtensor_bytes(tensor), GF_ALIGNMENT) + GF_I8_SLACK;
}

// Kernels read past their codes, so a constant in the place of an activation is given room.
static gf_status pad_constant(gf_arena *arena, gf_i8_plan *plan, int32_t index) {
  const gf_qtensor *tensor = &gf_qprogram_tensors(plan->program)[index];
  if (tensor->type == GF_Q_U8 && tensor->offset) {
    uint8_t *copy;
    GF_NEW(copy, arena, room_for(tensor));
    plan->constants[index] = memcpy(copy, plan->constants[index], (size_t)gf_qtensor_bytes(tensor));
  }
  return GF_OK;
}

static gf_status make_step(const gf_context *context, gf_arena *arena, gf_i8_plan *plan,
                           const gf_qop *op, gf_i8_step *step) {
  static gf_i8_step_maker *const makers[GF_Q_KIND_COUNT] = {
      [GF_Q_CONV] = gf_i8_make_convolution, [GF_Q_CONV_SUMS] = gf_i8_make_convolution,
      [GF_Q_DEPTHWISE] = gf_i8_make_taps,   [GF_Q_AVERAGE_POOL] = gf_i8_make_taps,
      [GF_Q_MAX_POOL] = gf_i8_make_taps,    [GF_Q_ADD] = gf_i8_make_binary,
      [GF_Q_MULTIPLY] = gf_i8_make_binary,  [GF_Q_TABLE] = gf_i8_make_map,
      [GF_Q_QUANTIZE] = gf_i8_make_map,     [GF_Q_CONCAT] = gf_i8_make_concatenation,
  };
  gf_i8_step_source source = {.context = context,
                              .arena = arena,
                              .call = {.op = op, .tensors = gf_qprogram_tensors(plan->program)}};
  for (int i = 0; i < op->input_count; i++) {
    source.call.inputs[i] = plan->constants[op->inputs[i]];
  }
  GF_TRY(makers[op->kind] ? makers[op->kind](&source, step) : GF_OK);
  plan->scratch_bytes = GF_MAX(plan->scratch_bytes, step->scratch_bytes);
  plan->is_worth_threads |= step->items > 4 * step->grain;
  return gf_context_poll(context);
}

enum { NO_ROOM = -1 };

// By tensor.
typedef struct GF_NAMED_FIELDS lifetime {
  int32_t owner;     // Of its memory: itself, or the one that it reshapes.
  int32_t last_use;  // Of an owner: the last op to need the memory, or NO_ROOM in the arena.
} lifetime;

// Constants and inputs of floats are read where they are.
static void find_lifetimes(const gf_qprogram *program, lifetime *lives) {
  const gf_qop *ops = gf_qprogram_ops(program);
  for (int32_t t = 0; t < program->tensor_count; t++) {
    const bool is_copied =
        t < program->input_count && gf_qprogram_tensors(program)[t].type == GF_Q_U8;
    lives[t] = (lifetime){.owner = t, .last_use = is_copied ? 0 : NO_ROOM};
  }
  for (int32_t i = 0; i <= program->op_count; i++) {
    const bool ends = i == program->op_count;
    const int32_t *used = ends ? gf_qprogram_outputs(program) : ops[i].inputs;
    for (int32_t k = 0; k < (ends ? program->output_count : ops[i].input_count); k++) {
      lifetime *life = &lives[lives[used[k]].owner];
      life->last_use = life->last_use == NO_ROOM ? NO_ROOM : i;
    }
    if (!ends) {
      lives[ops[i].output] =
          ops[i].kind == GF_Q_RESHAPE
              ? (lifetime){.owner = lives[ops[i].inputs[0]].owner, .last_use = NO_ROOM}
              : (lifetime){.owner = ops[i].output, .last_use = i};
    }
  }
}

static gf_status lay_out(const gf_context *context, gf_i8_plan *plan) {
  const gf_qprogram *program = plan->program;
  const gf_qtensor *tensors = gf_qprogram_tensors(program);
  const gf_qop *ops = gf_qprogram_ops(program);
  GF_SCRATCH(scratch, context);
  lifetime *lives;
  GF_NEW(lives, &scratch, program->tensor_count);
  find_lifetimes(program, lives);
  gf_space space = {};
  for (int32_t i = -program->input_count; i < program->op_count; i++) {
    const int32_t made = i < 0 ? i + program->input_count : ops[i].output;
    if (lives[made].last_use != NO_ROOM) {
      plan->offsets[made] = (size_t)gf_space_take(&space, (int64_t)room_for(&tensors[made]));
    }
    for (int k = 0; i >= 0 && k <= ops[i].input_count; k++) {
      const int32_t t = lives[k < ops[i].input_count ? ops[i].inputs[k] : made].owner;
      if (lives[t].last_use == i) {
        gf_space_give_back(&space, (int64_t)plan->offsets[t], (int64_t)room_for(&tensors[t]));
        lives[t].last_use = NO_ROOM;
      }
    }
  }
  plan->tensor_bytes = (size_t)space.size;
  return GF_OK;
}

gf_status gf_i8_plan_build(const gf_context *context, gf_arena *arena, const gf_i8_kernels *kernels,
                           const gf_qprogram *program, gf_i8_plan *plan) {
  *plan = (gf_i8_plan){.program = program};
  GF_NEW(plan->steps, arena, program->op_count);
  GF_NEW(plan->constants, arena, program->tensor_count);
  GF_NEW(plan->offsets, arena, program->tensor_count);
  for (int32_t t = 0; t < program->tensor_count; t++) {
    plan->constants[t] = gf_qprogram_constant(program, t);
    GF_TRY(pad_constant(arena, plan, t));
  }
  for (int32_t i = 0; i < program->op_count; i++) {
    plan->steps[i] = (gf_i8_step){.kernels = kernels, .name = "int8 reference"};
    GF_TRY(make_step(context, arena, plan, &gf_qprogram_ops(program)[i], &plan->steps[i]));
  }
  plan->scratch_bytes = sizeof(gf_i8_scratch) +
                        (size_t)gf_round_up((int64_t)plan->scratch_bytes, GF_ALIGNMENT) +
                        GF_I8_SLACK;
  return lay_out(context, plan);
}

typedef struct GF_NAMED_FIELDS running {
  const gf_i8_plan *plan;
  gf_context context;
  gf_i8_run run;
  uint8_t *tensors, *scratch;
  const void **data;  // By tensor.
  const gf_i8_step *step;
  gf_qcall call;
} running;

static gf_i8_scratch *scratch_of(const running *r, int thread) {
  return (gf_i8_scratch *)(r->scratch + (size_t)thread * r->plan->scratch_bytes);
}

static void run_items(void *argument, int64_t begin, int64_t end, int thread) {
  const running *r = argument;
  r->step->body(r->step, &r->call, begin, end, scratch_of(r, thread));
}

static gf_status run_step(running *r, const gf_qop *op, const gf_i8_step *step) {
  if (op->kind == GF_Q_RESHAPE) {
    r->data[op->output] = r->data[op->inputs[0]];
    return GF_OK;
  }
  r->step = step;
  r->call.op = op;
  r->data[op->output] = r->call.output = r->tensors + r->plan->offsets[op->output];
  for (int i = 0; i < op->input_count; i++) {
    r->call.inputs[i] = r->data[op->inputs[i]];
  }
  if (!step->body) {
    gf_qcall_run(&r->call);
    return gf_context_poll(&r->context);
  }
  for (int thread = 0; thread < r->context.threads; thread++) {
    scratch_of(r, thread)->held = -1;
  }
  return gf_parallel_for(&r->context, step->items, step->grain, run_items, r);
}

static gf_status run_steps(void *argument) {
  running *r = argument;
  const gf_qprogram *program = r->plan->program;
  const gf_qtensor *tensors = r->call.tensors;
  memcpy((void *)r->data, (const void *)r->plan->constants,
         (size_t)program->tensor_count * sizeof *r->data);
  for (int32_t t = 0; t < program->input_count; t++) {
    r->data[t] = tensors[t].type != GF_Q_U8
                     ? r->run.inputs[t]
                     : memcpy(r->tensors + r->plan->offsets[t], r->run.inputs[t],
                              (size_t)gf_qtensor_bytes(&tensors[t]));
  }
  for (int32_t i = 0; i < program->op_count; i++) {
    int64_t start = r->run.nanoseconds ? gf_now() : 0;
    GF_TRY(run_step(r, &gf_qprogram_ops(program)[i], &r->plan->steps[i]));
    if (r->run.nanoseconds) {
      r->run.nanoseconds[i] = gf_now() - start;
    }
  }
  for (int32_t i = 0; i < program->output_count; i++) {
    int32_t t = gf_qprogram_outputs(program)[i];
    memcpy(r->run.outputs[i], r->data[t], (size_t)gf_qtensor_bytes(&tensors[t]));
  }
  return GF_OK;
}

gf_status gf_i8_plan_run(const gf_i8_plan *plan, gf_workspaces *workspaces,
                         const gf_context *context, gf_i8_run run) {
  running r = {.plan = plan,
               .context = *context,
               .run = run,
               .call.tensors = gf_qprogram_tensors(plan->program)};
  r.context.threads = plan->is_worth_threads ? GF_MAX(context->threads, 1) : 1;
  size_t scratch_bytes = (size_t)r.context.threads * plan->scratch_bytes;
  gf_workspace *workspace =
      gf_workspace_borrow(workspaces, context,
                          GF_ALIGNMENT + plan->tensor_bytes + scratch_bytes +
                              (size_t)plan->program->tensor_count * sizeof *r.data);
  GF_TRY_ALLOC(workspace);
  r.tensors = (uint8_t *)workspace + GF_ALIGNMENT;
  r.scratch = r.tensors + plan->tensor_bytes;
  r.data = (const void **)(r.scratch + scratch_bytes);
  gf_status status = gf_team_run(&r.context, run_steps, &r);
  gf_workspace_return(workspaces, workspace);
  return status;
}
