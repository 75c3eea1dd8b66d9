// Who writes and reads each value, and the order that follows from that.
#include "executors/cpu/plan/passes.h"

static void forget_uses(const gf_operand *operands, int count) {
  for (int i = 0; i < count; i++) {
    gf_value *value = operands[i].value;
    value->writer = NULL;
    value->writers = 0;
    value->readers = value->storage == GF_IN_OUTPUT;
  }
}

void gf_steps_recount(gf_steps *steps) {
  size_t kept = 0;
  for (size_t i = 0; i < steps->count; i++) {
    gf_step *step = steps->items[i];
    if (!step->removed) {
      step->position = (int)kept;
      steps->items[kept++] = step;
      forget_uses(step->inputs, step->input_count);
      forget_uses(step->outputs, step->output_count);
    }
  }
  steps->count = kept;
  for (size_t i = 0; i < kept; i++) {
    gf_step *step = steps->items[i];
    for (int k = 0; k < step->input_count; k++) {
      step->inputs[k].value->readers++;
    }
    for (int k = 0; k < step->output_count; k++) {
      step->outputs[k].value->writer = step;
      step->outputs[k].value->writers++;
    }
  }
}

bool gf_operand_is_whole(const gf_operand *operand) {
  return operand->access != GF_ACCESS_ANYWHERE &&
         (size_t)(operand->pixels * operand->channels) * operand->value->element_bytes ==
             operand->value->bytes;
}

gf_step *gf_sole_producer(const gf_operand *input) {
  const gf_value *value = input->value;
  return gf_operand_is_whole(input) && value->readers == 1 && value->writers == 1 &&
                 value->writer->type->compute
             ? value->writer
             : NULL;
}

typedef struct waiter {
  gf_step *step;
  struct waiter *next;
} waiter;

typedef struct GF_NAMED_FIELDS progress {
  int missing;  // Inputs that are not written yet.
  bool placed;
  waiter *waiters;  // For the values that this step writes last.
} progress;

static gf_status list_waiters(gf_arena *scratch, const gf_steps *steps, progress *all) {
  for (size_t i = 0; i < steps->count; i++) {
    gf_step *step = steps->items[i];
    for (int k = 0; k < step->input_count; k++) {
      const gf_value *value = step->inputs[k].value;
      // Only a value with one writer is known to be ready when that has run.
      all[i].missing += value->writers > 0;
      if (value->writers == 1 && step->type->compute) {
        waiter *added;
        GF_NEW(added, scratch, 1);
        *added = (waiter){step, all[value->writer->position].waiters};
        all[value->writer->position].waiters = added;
      }
    }
  }
  return GF_OK;
}

gf_status gf_order_chains(gf_arena *scratch, gf_steps *steps) {
  progress *all;
  gf_step **stack;
  GF_NEW(all, scratch, steps->count);
  GF_NEW(stack, scratch, steps->count);
  GF_TRY(list_waiters(scratch, steps, all));
  gf_step **original = gf_arena_copy(scratch, steps->items, steps->count * sizeof *original);
  GF_TRY_ALLOC(original);
  size_t placed = 0;
  for (size_t i = 0; i < steps->count; i++) {
    size_t depth = 0;
    if (!all[i].placed) {
      stack[depth++] = original[i];
    }
    while (depth > 0) {
      gf_step *step = stack[--depth];
      steps->items[placed++] = step;
      all[step->position].placed = true;
      for (const waiter *next = all[step->position].waiters; next; next = next->next) {
        if (--all[next->step->position].missing == 0) {
          stack[depth++] = next->step;
        }
      }
    }
  }
  gf_steps_recount(steps);
  return GF_OK;
}
