#include "executors/cpu/generic/math/vector_libm.h"
#include "executors/cpu/generic/rows.h"
#include "executors/cpu/threads/team.h"

typedef struct GF_NAMED_FIELDS sequence {
  const gf_tensor *output;
  double start, delta;
  int64_t integer_start, integer_delta;
} sequence;

GF_WIDE_VECTORS static void count_range(void *argument, int64_t begin, int64_t end,
                                        __attribute__((unused)) int thread) {
  enum { BLOCK = 256 };
  const sequence *job = argument;
  const gf_dtype stored = job->output->dtype;
  for (int64_t at = begin; at < end; at += BLOCK) {
    const int64_t count = GF_MIN(BLOCK, end - at);
    void *out = (char *)job->output->data + at * gf_dtype_size(stored);
    if (gf_dtype_in(stored, GF_INTEGER_TYPES)) {
      int64_t values[BLOCK];
      const int64_t delta = job->integer_delta;
      for (int64_t i = 0, value = job->integer_start + at * delta; i < count; i++, value += delta) {
        values[i] = value;
      }
      gf_convert_aligned(stored, out, GF_INT64, values, count);
    } else {
      double values[BLOCK];
      for (int i = 0; i < (int)count; i++) {
        double offset = ((double)at + i) * job->delta;
        values[i] = job->start + (stored == GF_DOUBLE ? offset : (float)offset);
      }
      gf_convert_aligned(stored, out, GF_DOUBLE, values, count);
    }
  }
}

static gf_status fill_sequence(const gf_kernel_call *call, sequence job) {
  return gf_parallel_for(call->context, gf_tensor_elements(job.output), GF_CHEAP_GRAIN, count_range,
                         &job);
}

static gf_status run_range(const gf_kernel_call *call) {
  const gf_tensor *start = &call->inputs[0], *delta = &call->inputs[2];
  return fill_sequence(call, (sequence){.output = call->outputs,
                                        .start = gf_tensor_real(start, 0),
                                        .delta = gf_tensor_real(delta, 0),
                                        .integer_start = gf_tensor_int(start, 0),
                                        .integer_delta = gf_tensor_int(delta, 0)});
}

static gf_status run_lin_space(const gf_kernel_call *call) {
  double start = gf_tensor_real(&call->inputs[0], 0), stop = gf_tensor_real(&call->inputs[1], 0);
  int64_t last = gf_tensor_elements(call->outputs) - 1;
  GF_TRY(fill_sequence(
      call,
      (sequence){.output = call->outputs, .start = start, .delta = (stop - start) / (double)last}));
  gf_tensor_set_real(call->outputs, last, last > 0 ? stop : start);
  return GF_OK;
}

static const gf_kernel kernels[] = {{"Range", run_range}, {"LinSpace", run_lin_space}};

GF_KERNEL_FAMILY(sequence, kernels);
