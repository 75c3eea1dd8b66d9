// Kernels whose results follow from shapes alone.
#include "core/ops/infer.h"
#include "executors/cpu/generic/kernel.h"
#include "executors/cpu/generic/move.h"

static gf_status copy_inferred_values(const gf_kernel_call *call) {
  const gf_fact *facts = call->params;
  for (int i = 0; i < call->output_count; i++) {
    gf_copy(call->outputs[i].data, facts[i].value->data, gf_tensor_bytes(&call->outputs[i]));
  }
  return GF_OK;
}

static gf_status fill(const gf_kernel_call *call) {
  return gf_fill_tensor(call->context, call->outputs, &call->inputs[1]);
}

static gf_status fill_zeros(const gf_kernel_call *call) {
  return gf_fill_tensor(call->context, call->outputs, NULL);
}

static gf_status fill_ones(const gf_kernel_call *call) {
  gf_tensor one = {
      .dtype = call->outputs->dtype, .shape = GF_SCALAR_SHAPE, .data = (int64_t[2]){0}};
  gf_tensor_set_int(&one, 0, 1);
  return gf_fill_tensor(call->context, call->outputs, &one);
}

static const gf_kernel rows[] = {
    {"Shape", copy_inferred_values},
    {"ShapeN", copy_inferred_values},
    {"Size", copy_inferred_values},
    {"Rank", copy_inferred_values},
    {"BroadcastArgs", copy_inferred_values},
    {"ConcatOffset", copy_inferred_values},
    {"Fill", fill},
    {"Empty", fill_zeros},
    {"ZerosLike", fill_zeros},
    {"OnesLike", fill_ones},
};

GF_KERNEL_FAMILY(shape, rows);
