// Runs If, Case and While.
#include "core/ops/control/control.h"
#include "core/runtime/routine.h"

// As in TensorFlow, a scalar is true unless it is zero or empty, and any other tensor if it has
// elements.
static gf_status truth_of(const gf_runtime_value *value, bool *truth) {
  const gf_tensor *tensor = &value->tensor;
  GF_REQUIRE(tensor->data && !value->object && tensor->dtype != GF_RESOURCE,
             "its condition is not a tensor");
  if (tensor->shape.rank > 0) {
    *truth = gf_tensor_elements(tensor) > 0;
  } else {
    *truth = tensor->dtype == GF_STRING ? ((const gf_bytes *)tensor->data)->size > 0
                                        : gf_tensor_real(tensor, 0) != 0;
  }
  return GF_OK;
}

gf_status gf_run_branch(const gf_interpreter *run, const gf_instruction *instruction,
                        gf_runtime_value *inputs, gf_runtime_value *outputs) {
  int64_t branch;
  if (gf_control_role(instruction->node) == GF_CONTROL_IF) {
    bool truth;
    GF_TRY(truth_of(inputs, &truth));
    branch = truth;
  } else {
    const gf_tensor *index = &inputs[0].tensor;
    GF_REQUIRE(index->dtype == GF_INT32 && gf_tensor_elements(index) == 1,
               "its branch index must be one int32");
    branch = gf_tensor_int(index, 0);
    branch =
        branch >= 0 && branch < instruction->callee_count ? branch : instruction->callee_count - 1;
  }
  return gf_run_routine(run, instruction->callees[branch], inputs + 1, outputs);
}

gf_status gf_run_while(const gf_interpreter *run, const gf_instruction *instruction,
                       gf_runtime_value *inputs, gf_runtime_value *outputs) {
  GF_SCRATCH(scratch, run->context);
  int count = instruction->output_count;
  gf_runtime_value *copies;
  GF_TRY(gf_values_in_arena(&scratch, (size_t)count + 1, &copies));
  gf_runtime_value *condition = &copies[count];
  for (bool again = true; again;) {
    for (int i = 0; i < count; i++) {
      copies[i] = gf_value_retain(&inputs[i]);
    }
    GF_TRY(gf_context_poll(run->context));
    GF_TRY(gf_run_routine(run, instruction->callees[0], copies, condition));
    GF_TRY(truth_of(condition, &again));
    gf_value_release(condition);
    GF_TRY(again ? gf_run_routine(run, instruction->callees[1], inputs, outputs) : GF_OK);
    for (int i = 0; i < count; i++) {
      gf_runtime_value *from = again ? &outputs[i] : &inputs[i],
                       *to = again ? &inputs[i] : &outputs[i];
      gf_value_release(&copies[i]);
      gf_value_release(to);
      *to = gf_value_take(from);
    }
  }
  return GF_OK;
}
