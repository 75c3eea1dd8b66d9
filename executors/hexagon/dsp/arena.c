// A plan's arena: placing buffers in it by lifetime, and running the steps over it. It is allocated
// for each run, so that idle plans hold only their weights.
#include "core/base/space.h"
#include "executors/hexagon/dsp/plan.h"
#include "executors/hexagon/dsp/system.h"

enum { RELEASED = -1 };

static int64_t footprint(const gf_dsp_buffer *buffer) {
  return (int64_t)__builtin_align_up(buffer->bytes, GF_DSP_VECTOR) + GF_DSP_SLACK;
}

static bool place(gf_dsp_plan *plan, gf_space *space, int32_t index) {
  gf_dsp_buffer *buffer = &plan->buffers[index];
  buffer->offset = (uint32_t)gf_space_take(space, footprint(buffer));
  plan->arena_bytes = (uint32_t)space->size + GF_DSP_SLACK;
  return space->size + GF_DSP_SLACK <= (int64_t)(plan->pool.limit - plan->pool.used);
}

static void release_if_dead(gf_dsp_plan *plan, gf_space *space, int32_t index, int32_t step) {
  gf_dsp_buffer *buffer = index == GF_DSP_NO_BUFFER ? NULL : &plan->buffers[index];
  if (buffer && !buffer->constant && buffer->last_step == step) {
    gf_space_give_back(space, buffer->offset, footprint(buffer));
    buffer->last_step = RELEASED;
  }
}

static void find_last_uses(gf_dsp_plan *plan) {
  for (int32_t i = 0; i < plan->step_count; i++) {
    for (int input = 0; input < GF_QOP_MAX_INPUTS; input++) {
      if (plan->steps[i].inputs[input] != GF_DSP_NO_BUFFER) {
        plan->buffers[plan->steps[i].inputs[input]].last_step = i;
      }
    }
  }
  for (int32_t i = 0; i < plan->program->output_count; i++) {
    int32_t tensor = gf_qprogram_outputs(plan->program)[i];
    plan->buffers[gf_dsp_buffer_of(tensor, false)].last_step = plan->step_count;
  }
}

bool gf_dsp_plan_place(gf_dsp_plan *plan) {
  find_last_uses(plan);
  gf_space space;
  space.size = GF_DSP_SLACK;
  space.count = 0;
  for (int32_t i = 0; i < plan->program->input_count; i++) {
    if (!place(plan, &space, gf_dsp_buffer_of(i, false))) {
      return false;
    }
  }
  for (int32_t i = 0; i < plan->step_count; i++) {
    const gf_dsp_step *step = &plan->steps[i];
    if (!place(plan, &space, step->output) ||
        (step->scratch != GF_DSP_NO_BUFFER && !place(plan, &space, step->scratch))) {
      return false;
    }
    for (int input = 0; input < GF_QOP_MAX_INPUTS; input++) {
      release_if_dead(plan, &space, step->inputs[input], i);
    }
    release_if_dead(plan, &space, step->output, i);
    release_if_dead(plan, &space, step->scratch, i);
  }
  return true;
}

static uint8_t *address(const gf_dsp_plan *plan, uint8_t *arena, int32_t index) {
  if (index == GF_DSP_NO_BUFFER) {
    return NULL;
  }
  const gf_dsp_buffer *buffer = &plan->buffers[index];
  return buffer->constant ? buffer->constant : arena + buffer->offset;
}

static void run_step(const gf_dsp_plan *plan, uint8_t *arena, const gf_dsp_step *step) {
  gf_dsp_call call;
  call.call.op = step->op;
  call.call.tensors = gf_qprogram_tensors(plan->program);
  for (int i = 0; i < GF_QOP_MAX_INPUTS; i++) {
    call.call.inputs[i] = address(plan, arena, step->inputs[i]);
  }
  call.call.output = address(plan, arena, step->output);
  call.state = step->state;
  call.scratch = address(plan, arena, step->scratch);
  step->run(&call);
}

bool gf_dsp_plan_run(const gf_dsp_plan *plan, const uint8_t *inputs, uint8_t *outputs) {
  uint8_t *memory = malloc(plan->arena_bytes + GF_DSP_VECTOR);
  if (!memory) {
    return false;
  }
  uint8_t *arena = __builtin_align_up(memory, GF_DSP_VECTOR);
  for (int32_t i = 0; i < plan->program->input_count; i++) {
    int32_t buffer = gf_dsp_buffer_of(i, false);
    gf_dsp_copy(address(plan, arena, buffer), inputs, (int32_t)plan->buffers[buffer].bytes);
    inputs += plan->buffers[buffer].bytes;
  }
  for (int32_t i = 0; i < plan->step_count; i++) {
    run_step(plan, arena, &plan->steps[i]);
  }
  for (int32_t i = 0; i < plan->program->output_count; i++) {
    int32_t buffer = gf_dsp_buffer_of(gf_qprogram_outputs(plan->program)[i], false);
    gf_dsp_copy(outputs, address(plan, arena, buffer), (int32_t)plan->buffers[buffer].bytes);
    outputs += plan->buffers[buffer].bytes;
  }
  free(memory);
  return true;
}
