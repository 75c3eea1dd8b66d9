#include "executors/cpu/generic/widening.h"

#include "core/graph/signature.h"
#include "executors/cpu/generic/rows.h"
#include "executors/cpu/threads/team.h"

gf_dtype gf_compute_type(const gf_kernel *kernel, gf_dtype stored) {
  static const gf_dtype wider[GF_DTYPE_COUNT][8] = {
      [GF_HALF] = {GF_FLOAT, GF_DOUBLE},
      [GF_BFLOAT16] = {GF_FLOAT, GF_DOUBLE},
      [GF_FLOAT] = {GF_DOUBLE},
      [GF_COMPLEX64] = {GF_COMPLEX128},
      [GF_BOOL] = {GF_UINT8, GF_INT32, GF_INT64, GF_FLOAT, GF_DOUBLE},
      [GF_INT8] = {GF_INT8, GF_INT16, GF_INT32, GF_INT64, GF_FLOAT, GF_DOUBLE},
      [GF_UINT8] = {GF_UINT8, GF_UINT16, GF_INT32, GF_UINT32, GF_INT64, GF_FLOAT, GF_DOUBLE},
      [GF_INT16] = {GF_INT16, GF_INT32, GF_INT64, GF_FLOAT, GF_DOUBLE},
      [GF_UINT16] = {GF_UINT16, GF_INT32, GF_UINT32, GF_INT64, GF_FLOAT, GF_DOUBLE},
      [GF_INT32] = {GF_INT32, GF_INT64, GF_DOUBLE},
      [GF_UINT32] = {GF_INT64, GF_UINT64, GF_DOUBLE},
      [GF_INT64] = {GF_DOUBLE},
      [GF_UINT64] = {GF_INT64, GF_DOUBLE},
  };
  if (!kernel->native || gf_dtype_in(stored, kernel->native)) {
    return stored;
  }
  const gf_dtype *candidate =
      wider[gf_dtype_in(stored, GF_PLAIN_TYPES) ? gf_dtype_storage(stored) : 0];
  while (*candidate && !gf_dtype_in(*candidate, kernel->native)) {
    candidate++;
  }
  return *candidate;
}

static bool is_typed_by_t(const gf_argument *argument) {
  return argument && argument->type_attr && gf_streq(argument->type_attr, "T");
}

// The value of attribute T, from the tensors rather than the node, which may lack it.
static gf_dtype type_of_t(const gf_kernel_call *call) {
  int index;
  for (int i = 0; i < call->input_count; i++) {
    if (is_typed_by_t(gf_node_input_argument(call->node, i, &index))) {
      return call->inputs[i].dtype;
    }
  }
  return gf_attr_type(call->node, "T");
}

static gf_status widen_inputs(const gf_kernel_call *call, gf_dtype wide,
                              const gf_tensor **widened) {
  gf_tensor *inputs;
  GF_NEW(inputs, call->scratch, call->input_count);
  for (int i = 0, index; i < call->input_count; i++) {
    const gf_tensor *input = &call->inputs[i];
    inputs[i] = *input;
    if (is_typed_by_t(gf_node_input_argument(call->node, i, &index))) {
      GF_TRY(gf_tensor_in_arena(call->scratch, wide, &input->shape, &inputs[i]));
      GF_TRY(gf_convert_tensor(call->context, input, &inputs[i]));
    }
  }
  *widened = inputs;
  return GF_OK;
}

static gf_status run_widened(const gf_kernel *kernel, const gf_kernel_call *call, gf_dtype wide) {
  bool allocated = !gf_node_has(call->node, GF_OP_DATA_DEPENDENT);
  gf_kernel_call inner = *call;
  GF_TRY(widen_inputs(call, wide, &inner.inputs));
  GF_TRY_ALLOC(inner.outputs = gf_tensors_in_arena(call->scratch, call->output_count));
  for (int i = 0, index; i < call->output_count; i++) {
    if (!is_typed_by_t(gf_node_output_argument(call->node, i, &index))) {
      inner.outputs[i] = gf_tensor_retain(&call->outputs[i]);
      continue;
    }
    inner.outputs[i].dtype = wide;
    if (allocated) {
      GF_TRY(gf_kernel_allocate(&inner, i, &call->outputs[i].shape));
    }
  }
  GF_TRY(kernel->run(&inner));
  for (int i = 0; i < call->output_count; i++) {
    gf_tensor *output = &call->outputs[i], *result = &inner.outputs[i];
    if (!allocated) {
      GF_TRY(gf_kernel_allocate(call, i, &result->shape));
    }
    if (output->data != result->data) {
      GF_TRY(gf_convert_tensor(call->context, result, output));
    }
  }
  return GF_OK;
}

enum { BLOCK_BYTES = 8192, MOST_OPERANDS = 3 };

typedef struct GF_NAMED_FIELDS blockwise {
  const gf_kernel *kernel;
  const gf_kernel_call *call;
  gf_dtype wide, result;
} blockwise;

static gf_status run_block(const blockwise *job, int64_t first, int64_t count) {
  _Alignas(GF_ALIGNMENT) char blocks[MOST_OPERANDS][BLOCK_BYTES];
  gf_tensor operands[MOST_OPERANDS];
  gf_kernel_call inner = *job->call;
  for (int i = 0; i < inner.input_count; i++) {
    const gf_tensor *input = &inner.inputs[i];
    const bool repeats = gf_tensor_elements(input) == 1;
    operands[i] =
        (gf_tensor){.dtype = job->wide, .shape = GF_SHAPE(repeats ? 1 : count), .data = blocks[i]};
    gf_convert_aligned(
        job->wide, blocks[i], input->dtype,
        (const char *)input->data + (repeats ? 0 : first) * gf_dtype_size(input->dtype),
        repeats ? 1 : count);
  }
  const gf_tensor *output = inner.outputs;
  inner.inputs = operands;
  inner.outputs = &operands[inner.input_count];
  *inner.outputs = (gf_tensor){
      .dtype = job->result, .shape = GF_SHAPE(count), .data = blocks[inner.input_count]};
  GF_TRY(job->kernel->run(&inner));
  gf_convert_aligned(output->dtype, (char *)output->data + first * gf_dtype_size(output->dtype),
                     job->result, inner.outputs->data, count);
  return GF_OK;
}

// A block can fail only as the first would, or because the context has stopped.
static void run_blocks(void *argument, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const blockwise *job = argument;
  const int64_t block = BLOCK_BYTES / (int64_t)gf_dtype_size(job->wide);
  for (int64_t at = begin; at < end; at += block) {
    gf_status_free(run_block(job, at, GF_MIN(block, end - at)));
  }
}

static bool pairs_elements_in_order(const gf_kernel *kernel, const gf_kernel_call *call) {
  bool pairs = kernel->by_element && call->input_count < MOST_OPERANDS;
  for (int i = 0; pairs && i < call->input_count; i++) {
    const int64_t count = gf_tensor_elements(&call->inputs[i]);
    pairs = count == 1 || count == gf_tensor_elements(call->outputs);
  }
  return pairs;
}

static gf_status run_blockwise(const gf_kernel *kernel, const gf_kernel_call *call, gf_dtype wide) {
  int index;
  const bool keeps_type = is_typed_by_t(gf_node_output_argument(call->node, 0, &index));
  blockwise job = {.kernel = kernel,
                   .call = call,
                   .wide = wide,
                   .result = keeps_type ? wide : call->outputs->dtype};
  GF_TRY(run_block(&job, 0, 1));
  GF_TRY(gf_parallel_for(call->context, gf_tensor_elements(call->outputs), GF_CHEAP_GRAIN,
                         run_blocks, &job));
  return gf_context_poll(call->context);
}

gf_status gf_run_in_native_type(const gf_kernel *kernel, const gf_kernel_call *call) {
  const gf_dtype stored = kernel->native ? type_of_t(call) : GF_UNKNOWN_TYPE;
  const gf_dtype computed = stored ? gf_compute_type(kernel, stored) : stored;
  if (computed == stored) {
    return kernel->run(call);
  }
  if (!computed) {
    return gf_unimplemented("there is no kernel for type %s", gf_dtype_name(stored));
  }
  return pairs_elements_in_order(kernel, call) ? run_blockwise(kernel, call, computed)
                                               : run_widened(kernel, call, computed);
}
