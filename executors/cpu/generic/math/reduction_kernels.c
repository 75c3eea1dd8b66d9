#include "core/ops/math/reduction.h"
#include "executors/cpu/generic/math/reduce.h"
#include "executors/cpu/generic/math/vector_libm.h"
#include "executors/cpu/threads/team.h"

enum { EXTREME_BLOCK = 128, EXTREME_LANES = 8 };

#define GF_TEMPLATE "executors/cpu/generic/math/arg_extreme_template.h"
#define GF_TEMPLATE_KINDS GF_REAL_KINDS
#include "executors/cpu/generic/each_type.h"

static gf_status run_reduction(const gf_kernel_call *call) {
  const gf_reduction_params *params = call->params;
  return gf_reduce(call, call->variant, call->inputs, params->axes, call->outputs);
}

static gf_status divide(const gf_kernel_call *call, const gf_tensor *tensor, int64_t divisor) {
  gf_element element;
  gf_tensor scalar = {.dtype = tensor->dtype, .data = &element};
  gf_tensor_set_int(&scalar, 0, divisor);
  return gf_map_binary(call->context, GF_BINARY_DIV, tensor, &scalar, tensor);
}

// The mean of nothing is NaN for floats, and zero for other types.
static gf_status run_mean(const gf_kernel_call *call) {
  GF_TRY(run_reduction(call));
  if (gf_tensor_elements(call->inputs) == 0 && !gf_dtype_in(call->inputs->dtype, GF_FLOAT_TYPES)) {
    return GF_OK;
  }
  return divide(call, call->outputs,
                gf_tensor_elements(call->inputs) / gf_tensor_elements(call->outputs));
}

static gf_status sum_squares(const gf_kernel_call *call, uint32_t axes) {
  gf_element zero = {0};
  gf_tensor squares, origin = {.dtype = call->inputs->dtype, .data = &zero};
  GF_TRY(gf_tensor_in_arena(call->scratch, origin.dtype, &call->inputs->shape, &squares));
  GF_TRY(
      gf_map_binary(call->context, GF_BINARY_SQUARED_DIFFERENCE, call->inputs, &origin, &squares));
  return gf_reduce(call, GF_BINARY_ADD, &squares, axes, call->outputs);
}

static gf_status run_euclidean_norm(const gf_kernel_call *call) {
  const gf_reduction_params *params = call->params;
  GF_TRY(sum_squares(call, params->axes));
  return gf_map(call->context, gf_unary_function(GF_UNARY_SQRT, call->outputs->dtype), NULL,
                call->outputs, 1, call->outputs);
}

static gf_status run_l2_loss(const gf_kernel_call *call) {
  GF_TRY(sum_squares(call, UINT32_MAX));
  return divide(call, call->outputs, 2);
}

typedef struct GF_NAMED_FIELDS scan {
  const gf_kernel_call *call;
  gf_axis_view view;
  gf_element identity;
} scan;

static gf_status find_extremes(void *argument, int64_t begin, int64_t end,
                               __attribute__((unused)) int thread) {
  static int64_t (*const find[GF_DTYPE_COUNT])(const void *, int64_t, int64_t, bool,
                                               void *) = {GF_FOR_REALS(arg_extreme)};
  enum { BLOCK = 256 };
  const scan *job = argument;
  const gf_tensor *input = job->call->inputs, *output = job->call->outputs;
  const int64_t length = job->view.length, inner = job->view.inner;
  const size_t size = gf_dtype_size(input->dtype);
  for (int64_t at = begin; at < end; at += BLOCK) {
    int64_t positions[BLOCK], count = GF_MIN(BLOCK, end - at);
    for (int64_t i = 0; i < count; i++) {
      int64_t first = (at + i) / inner * length * inner + (at + i) % inner;
      gf_element best = job->identity;
      positions[i] = 0;
      GF_FOR_EACH_SPAN(job->call->context, span, length, 1) {
        const int64_t found =
            find[input->dtype]((char *)input->data + (first + span.first * inner) * size,
                               span.count, inner, job->call->variant == GF_BINARY_MAXIMUM, &best);
        positions[i] = found < 0 ? positions[i] : span.first + found;
      }
    }
    gf_convert_aligned(output->dtype, (char *)output->data + at * gf_dtype_size(output->dtype),
                       GF_INT64, positions, count);
  }
  return GF_OK;
}

static scan scan_of(const gf_kernel_call *call, bool finite) {
  const gf_scan_params *params = call->params;
  gf_dtype dtype = call->inputs->dtype;
  return (scan){.call = call,
                .view = gf_view_axes(&call->inputs->shape, params->axis, params->axis + 1),
                .identity = gf_identity(call->variant, dtype, dtype, finite)};
}

static gf_status run_arg_extreme(const gf_kernel_call *call) {
  scan job = scan_of(call, true);
  return gf_parallel_try(call->context, gf_tensor_elements(call->outputs),
                         gf_ceil_div(GF_CHEAP_GRAIN, job.view.length), find_extremes, &job);
}

// Scans `width` adjacent columns, whose first elements are at `first`.
static gf_status scan_columns(const scan *job, int64_t first, int64_t width) {
  const gf_scan_params *params = job->call->params;
  const gf_dtype dtype = job->call->inputs->dtype;
  const int64_t size = (int64_t)gf_dtype_size(dtype), rest = job->view.length - 1;
  const int64_t step = params->reverse ? -job->view.inner : job->view.inner, stride = step * size;
  const int64_t start = first * size + (params->reverse ? -rest * stride : 0);
  const char *in = (char *)job->call->inputs->data + start;
  char *out = (char *)job->call->outputs->data + start;
  if (params->exclusive) {
    gf_copy_function(dtype)(
        &(gf_row){.count = width, .out = out, .in = {&job->identity}, .out_step = 1, .steps = {0}});
  } else {
    memcpy(out, in, (size_t)(width * size));
  }
  if (rest == 0) {
    return GF_OK;
  }
  in += params->exclusive ? 0 : stride;
  gf_row_function *combine = gf_binary_function(job->call->variant, dtype);
  if (width == 1) {
    return gf_run_row(job->call->context, combine, (size_t)size,
                      &(gf_row){.count = rest,
                                .out = out + stride,
                                .in = {out, in},
                                .out_step = step,
                                .steps = {step, step}});
  }
  GF_POLLED_FOR_ROWS(job->call->context, i, 0, rest, width) {
    combine(&(gf_row){.count = width,
                      .out = out + (i + 1) * stride,
                      .in = {out + i * stride, in + i * stride},
                      .out_step = 1,
                      .steps = {1, 1}});
  }
  return GF_OK;
}

static gf_status scan_range(void *argument, int64_t begin, int64_t end,
                            __attribute__((unused)) int thread) {
  const scan *job = argument;
  const int64_t inner = job->view.inner;
  for (int64_t at = begin, width; at < end; at += width) {
    width = GF_MIN(inner - at % inner, end - at);
    GF_TRY(scan_columns(job, at / inner * job->view.length * inner + at % inner, width));
  }
  return GF_OK;
}

static gf_status run_cumulative(const gf_kernel_call *call) {
  scan job = scan_of(call, false);
  int64_t grain = GF_MAX(GF_CHEAP_GRAIN / job.view.length, GF_MIN(job.view.inner, 256));
  return gf_parallel_try(call->context, job.view.outer * job.view.inner, grain, scan_range, &job);
}

#define NATIVE_INEXACT (GF_NATIVE_FLOATS | GF_TYPE(COMPLEX128))

static const gf_kernel kernels[] = {
    {"Sum", run_reduction, GF_NATIVE_NUMBERS},
    {"Prod", run_reduction, GF_NATIVE_NUMBERS},
    {"Max", run_reduction, GF_NATIVE_REALS},
    {"Min", run_reduction, GF_NATIVE_REALS},
    {"All", run_reduction},
    {"Any", run_reduction},
    // Integers are summed in 64 bits, so that the mean does not overflow.
    {"Mean", run_mean, NATIVE_INEXACT | GF_TYPE(INT64) | GF_TYPE(UINT64)},
    {"EuclideanNorm", run_euclidean_norm, NATIVE_INEXACT},
    {"L2Loss", run_l2_loss, GF_NATIVE_FLOATS},
    {"ArgMax", run_arg_extreme, GF_NATIVE_REALS},
    {"ArgMin", run_arg_extreme, GF_NATIVE_REALS},
    {"Cumsum", run_cumulative, GF_NATIVE_NUMBERS},
    {"Cumprod", run_cumulative, GF_NATIVE_NUMBERS},
    {"CumulativeLogsumexp", run_cumulative, GF_NATIVE_FLOATS},
};

GF_KERNEL_FAMILY(reduction, kernels);
