// Runs a routine's instructions, with dead values and loop frames.
#include <inttypes.h>

#include "core/graph/signature.h"
#include "core/ops/evaluator.h"
#include "core/runtime/lists.h"
#include "core/runtime/routine.h"

typedef struct GF_NAMED_FIELDS activation {
  const gf_interpreter *run;
  const gf_routine *routine;
  gf_runtime_value *arguments, *slots;
  gf_runtime_value *inputs, *outputs;  // Of the instruction that is running.
  gf_tensor *tensors;  // The same, side by side, as kernels and executors take them.
  bool *ran;           // By node id, for control edges.
} activation;

typedef struct value_array {
  size_t count;
  gf_runtime_value values[];
} value_array;

static void release_array(void *array) {
  gf_values_release(((value_array *)array)->values, ((value_array *)array)->count);
}

gf_status gf_values_in_arena(gf_arena *arena, size_t count, gf_runtime_value **values) {
  value_array *array = gf_arena_zeroed(arena, 1, sizeof *array + count * sizeof(gf_runtime_value));
  GF_TRY_ALLOC(array);
  array->count = count;
  *values = array->values;
  return gf_arena_defer(arena, release_array, array);
}

static gf_status call_executor(const gf_interpreter *run, const gf_program *program,
                               const gf_tensor *inputs, gf_tensor *outputs) {
  for (size_t i = 0; i < program->interface.inputs.count; i++) {
    const gf_feed *feed = &program->interface.inputs.items[i];
    GF_REQUIRE(inputs[i].dtype == feed->dtype, "tensor '%s' is %s, but must be %s", feed->name,
               gf_dtype_name(inputs[i].dtype), gf_dtype_name(feed->dtype));
  }
  return program->executor->type->run(program->prepared, run->context, inputs, outputs,
                                      run->profile);
}

static gf_status call_kernel(const gf_interpreter *run, const gf_instruction *instruction,
                             const gf_tensor *inputs, gf_tensor *outputs) {
  gf_context context = *run->context;
  if (instruction->resource >= 0) {
    context.random_position = run->cells->all[instruction->resource].random_position;
  }
  int64_t start = run->profile ? gf_now() : 0;
  GF_TRY(instruction->action == GF_DO_RESOURCE
             ? gf_run_resource_op(&context, instruction->node, inputs, outputs)
             : context.evaluator->evaluate(&context, instruction->node, inputs, outputs));
  if (!run->profile) {
    return GF_OK;
  }
  const gf_node *node = instruction->node;
  return gf_profile_record(run->profile, (gf_profile_entry){.node = node->name,
                                                            .kernel = node->op,
                                                            .executor = run->host_name,
                                                            .device = NULL,
                                                            .nanoseconds = gf_now() - start});
}

static bool takes_handle(const gf_instruction *instruction, int slot) {
  if (instruction->action == GF_DO_RESOURCE) {
    return slot == 0;
  }
  const gf_argument *argument = gf_node_input_argument(instruction->node, slot, &(int){0});
  return instruction->action == GF_DO_EVALUATE && argument->type == GF_RESOURCE;
}

// Nothing else, in this run or outside it, can see the tensor change.
static bool can_overwrite(const gf_tensor *tensor) {
  return tensor->owner && atomic_load(&tensor->owner->references) == 1 &&
         gf_dtype_in(tensor->dtype, GF_PLAIN_TYPES);
}

static gf_status compute(activation *state, const gf_instruction *instruction) {
  gf_tensor *inputs = state->tensors, *outputs = inputs + instruction->node->input_count;
  for (int i = 0; i < instruction->node->input_count; i++) {
    if (state->inputs[i].object ||
        (state->inputs[i].tensor.dtype == GF_RESOURCE && !takes_handle(instruction, i))) {
      return gf_unimplemented("input %d is a list or a handle, which it cannot take", i);
    }
    inputs[i] = state->inputs[i].tensor;
  }
  memset(outputs, 0, (size_t)instruction->output_count * sizeof *outputs);
  if (gf_node_updates_input(instruction->node) && can_overwrite(inputs)) {
    outputs[0] = gf_tensor_retain(inputs);
  }
  gf_status status = instruction->program
                         ? call_executor(state->run, instruction->program, inputs, outputs)
                         : call_kernel(state->run, instruction, inputs, outputs);
  for (int i = 0; i < instruction->output_count; i++) {
    state->outputs[i].tensor = outputs[i];
  }
  return status;
}

static gf_status route(const gf_instruction *instruction, gf_runtime_value *inputs,
                       gf_runtime_value *outputs) {
  const gf_tensor *choice = &inputs[1].tensor;
  GF_REQUIRE(
      gf_dtype_in(choice->dtype, GF_TYPE(BOOL) | GF_TYPE(INT32)) && gf_tensor_elements(choice) == 1,
      "its predicate is %s%s, but must be one bool", gf_dtype_name(choice->dtype),
      GF_SHAPE_TEXT(&choice->shape));
  int64_t port = gf_tensor_int(choice, 0);
  if (instruction->output_count > 0) {
    outputs[port >= 0 && port < instruction->output_count ? port : instruction->output_count - 1] =
        gf_value_take(inputs);
  }
  return GF_OK;
}

static gf_status merge(activation *state, const gf_instruction *instruction) {
  int32_t chosen = 0;
  while (gf_value_is_dead(&state->inputs[chosen])) {
    chosen++;
  }
  state->outputs[0] = gf_value_take(&state->inputs[chosen]);
  if (state->routine->slot_is_read[instruction->first_output + 1]) {
    gf_tensor index = {.dtype = GF_INT32, .shape = GF_SCALAR_SHAPE, .data = &chosen};
    return gf_tensor_copy(state->run->context->budget, &index, &state->outputs[1].tensor);
  }
  return GF_OK;
}

static gf_status perform(activation *state, const gf_instruction *instruction) {
  const gf_node *node = instruction->node;
  switch (instruction->action) {
    case GF_DO_ARGUMENT:
      GF_REQUIRE(node->id < state->routine->input_count, "this placeholder is not fed");
      state->outputs[0] = gf_value_take(&state->arguments[node->id]);
      return GF_OK;
    case GF_DO_CONSTANT:
      state->outputs[0].tensor = *instruction->constant;
      return GF_OK;
    case GF_DO_EVALUATE:
    case GF_DO_PROGRAM:
    case GF_DO_RESOURCE:
      return compute(state, instruction);
    case GF_DO_HANDLE:
      state->outputs[0].tensor = gf_make_handle(state->run->cells, instruction->resource);
      return GF_OK;
    case GF_DO_SWITCH:
      return route(instruction, state->inputs, state->outputs);
    case GF_DO_MERGE:
      return merge(state, instruction);
    case GF_DO_BRANCH:
      return gf_run_branch(state->run, instruction, state->inputs, state->outputs);
    case GF_DO_WHILE:
      return gf_run_while(state->run, instruction, state->inputs, state->outputs);
    case GF_DO_LIST:
      return gf_run_list_op(state->run->context, node, state->inputs, state->outputs);
    default:
      for (int i = 0; i < instruction->output_count; i++) {
        state->outputs[i] = gf_value_take(&state->inputs[i]);
      }
      return GF_OK;
  }
}

// Collects the inputs, and says whether the node is alive.
static bool gather(activation *state, const gf_instruction *instruction) {
  const gf_node *node = instruction->node;
  int alive = 0, waited_for = 0;
  for (int i = 0; i < node->input_count; i++) {
    gf_runtime_value *slot = &state->slots[instruction->inputs[i].slot];
    state->inputs[i] =
        instruction->inputs[i].is_last_use ? gf_value_take(slot) : gf_value_retain(slot);
    alive += !gf_value_is_dead(&state->inputs[i]);
  }
  for (int i = 0; i < node->control_count; i++) {
    waited_for += state->ran[node->controls[i]];
  }
  if (instruction->action == GF_DO_MERGE) {
    return alive > 0;
  }
  return instruction->action == GF_DO_TRIGGER ||
         (alive == node->input_count && waited_for == node->control_count);
}

static void forget(activation *state, const gf_instruction *instruction) {
  gf_values_release(state->slots + instruction->first_output, (size_t)instruction->output_count);
  state->ran[instruction->node->id] = false;
}

static gf_status step(activation *state, const gf_instruction *instruction) {
  const gf_node *node = instruction->node;
  bool alive = gather(state, instruction);
  gf_status status = alive ? perform(state, instruction) : GF_OK;
  gf_values_release(state->inputs, (size_t)node->input_count);
  // An Exit keeps its value through the turns in which it is dead.
  if (alive || instruction->action != GF_DO_EXIT) {
    forget(state, instruction);
    state->ran[node->id] = alive;
  }
  for (int i = 0; alive && i < instruction->output_count; i++) {
    if (state->routine->slot_is_read[instruction->first_output + i]) {
      state->slots[instruction->first_output + i] = gf_value_take(&state->outputs[i]);
    }
    gf_value_release(&state->outputs[i]);
  }
  bool is_our_subgraph = instruction->program && instruction->program->executor->type->is_host;
  return is_our_subgraph ? status : gf_blame(status, node);
}

// Recurses as deep as loops nest, which is limited.
static gf_status run_block(activation *state, const gf_block *block) {
  for (size_t i = 0; i < block->exits.count; i++) {
    forget(state, block->exits.items[i]);
  }
  for (bool first = true, again = true; again; first = false) {
    again = false;
    for (size_t i = 0; i < block->instructions.count; i++) {
      const gf_instruction *instruction = block->instructions.items[i];
      GF_TRY(gf_context_poll(state->run->context));
      GF_TRY(instruction->node ? step(state, instruction)
                               : run_block(state, &state->routine->blocks[instruction->frame]));
      again |= instruction->action == GF_DO_NEXT_ITERATION && state->ran[instruction->node->id];
    }
    for (size_t i = 0; (first || !again) && i < block->enters.count; i++) {
      if (!again || !gf_attr_bool(block->enters.items[i]->node, "is_constant")) {
        forget(state, block->enters.items[i]);
      }
    }
  }
  return GF_OK;
}

gf_status gf_run_routine(const gf_interpreter *run, const gf_routine *routine,
                         gf_runtime_value *inputs, gf_runtime_value *outputs) {
  GF_SCRATCH(scratch, run->context);
  activation state = {.run = run, .routine = routine, .arguments = inputs};
  GF_TRY(gf_values_in_arena(&scratch, (size_t)routine->slot_count + 2 * (size_t)routine->widest,
                            &state.slots));
  state.inputs = state.slots + routine->slot_count;
  state.outputs = state.inputs + routine->widest;
  GF_TRY_ALLOC(state.tensors =
                   gf_arena_alloc(&scratch, 2 * (size_t)routine->widest * sizeof *state.tensors));
  GF_NEW(state.ran, &scratch, routine->node_count);
  GF_TRY(run_block(&state, &routine->blocks[GF_ROOT_FRAME]));
  for (int i = 0; i < routine->output_count; i++) {
    outputs[i] = gf_value_retain(&state.slots[routine->output_slots[i]]);
  }
  return GF_OK;
}
