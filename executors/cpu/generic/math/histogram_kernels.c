// Kernels that count values in bins.
#include <inttypes.h>
#include <math.h>

#include "executors/cpu/generic/array/indexed.h"
#include "executors/cpu/generic/math/vector_libm.h"
#include "executors/cpu/generic/move.h"
#include "executors/cpu/generic/operands.h"
#include "executors/cpu/generic/rows.h"
#include "executors/cpu/threads/team.h"

typedef struct GF_NAMED_FIELDS tally {
  const gf_tensor *values;
  // The bins of a block of values, maybe in `room`. Negative is an error; past the end, no bin.
  const int64_t *(*find_bins)(const struct tally *job, int64_t first, int64_t count, int64_t *room);
  int64_t size, columns;  // Each row of so many values has its own bins.
  double low, step;
  gf_thread_scratch counts;
  atomic_bool failed;
} tally;

static void count_range(void *argument, int64_t begin, int64_t end, int thread) {
  tally *job = argument;
  const uint64_t size = (uint64_t)job->size;
  for (int64_t at = begin, count; at < end; at += count) {
    int64_t room[GF_INDEX_BLOCK], signs = 0;
    count = GF_MIN(GF_MIN(GF_INDEX_BLOCK, end - at), job->columns - at % job->columns);
    const int64_t *bins = job->find_bins(job, at, count, room);
    int64_t *counts =
        (int64_t *)gf_thread_scratch_of(&job->counts, thread) + at / job->columns * job->size;
    for (int64_t i = 0; i < count; i++) {
      const bool inside = (uint64_t)bins[i] < size;
      counts[inside * bins[i]] += inside;
      signs |= bins[i];
    }
    if (signs < 0) {
      job->failed = true;
    }
  }
}

// Threads count apart, unless there are so many bins that adding up their counts would cost more.
static gf_status count_values(const gf_kernel_call *call, tally *job, bool binary) {
  const int64_t count = gf_tensor_elements(job->values), bins = gf_tensor_elements(call->outputs);
  gf_context context = *call->context;
  context.threads = (int)GF_MAX(GF_MIN(context.threads, count / bins / 4), 1);
  GF_TRY(gf_thread_scratch_for(call, context.threads, bins, sizeof(int64_t), &job->counts));
  GF_TRY(gf_parallel_for(&context, count, GF_CHEAP_GRAIN, count_range, job));
  int64_t *totals = gf_thread_scratch_of(&job->counts, 0);
  for (int thread = 1; thread < context.threads; thread++) {
    GF_TRY(gf_run_row(call->context, gf_binary_function(GF_BINARY_ADD, GF_INT64), sizeof *totals,
                      &(gf_row){.count = bins,
                                .out = totals,
                                .in = {totals, gf_thread_scratch_of(&job->counts, thread)},
                                .out_step = 1,
                                .steps = {1, 1}}));
  }
  GF_POLLED_FOR(call->context, i, 0, binary ? bins : 0) {
    totals[i] = totals[i] > 0;
  }
  return gf_convert_tensor(
      call->context, &(gf_tensor){.dtype = GF_INT64, .shape = call->outputs->shape, .data = totals},
      call->outputs);
}

static const int64_t *values_as_bins(const tally *job, int64_t first, int64_t count,
                                     int64_t *room) {
  return gf_index_block(job->values, first, count, room);
}

static gf_status add_weights(const gf_kernel_call *call, tally *job) {
  const gf_tensor *output = call->outputs;
  gf_combining *add = gf_combining_function(GF_BINARY_ADD, output->dtype);
  for (int64_t at = 0, end = gf_tensor_elements(job->values), count; at < end; at += count) {
    int64_t room[GF_INDEX_BLOCK];
    count = GF_MIN(GF_INDEX_BLOCK, job->columns - at % job->columns);
    const int64_t *bins = gf_index_block(job->values, at, count, room),
                  row = at / job->columns * job->size;
    int64_t negative;
    GF_TRY(gf_find_outside(call->context, bins, count, 0, INT64_MAX, &negative));
    if (negative < count) {
      job->failed = true;
    }
    for (int64_t i = 0; i < count; i++) {
      room[i] = (uint64_t)bins[i] < (uint64_t)job->size ? row + bins[i] : -1;
    }
    add(&(gf_combination){
        .out = output->data,
        .in = (const char *)call->inputs[2].data + at * gf_dtype_size(output->dtype),
        .positions = room,
        .count = count,
        .width = 1});
  }
  return GF_OK;
}

static gf_status run_bincount(const gf_kernel_call *call) {
  GF_TRY(gf_require_integers(call, 0));
  const bool binary = gf_attr_bool(call->node, "binary_output");
  const int64_t count = gf_tensor_elements(call->inputs),
                size = gf_shape_dim(&call->outputs->shape, -1);
  tally job = {.values = call->inputs,
               .find_bins = values_as_bins,
               .size = size,
               .columns = count / (gf_tensor_elements(call->outputs) / size)};
  if (!binary && gf_tensor_elements(&call->inputs[2]) > 0) {
    GF_TRY(gf_fill_tensor(call->context, call->outputs, NULL));
    GF_TRY(add_weights(call, &job));
  } else {
    GF_TRY(count_values(call, &job, binary));
  }
  GF_POLLED_FOR(call->context, i, 0, job.failed ? count : 0) {
    const int64_t value = gf_tensor_int(call->inputs, i);
    GF_REQUIRE(value >= 0, "it counts no negative values, but got %" PRId64, value);
  }
  return GF_OK;
}

GF_WIDE_VECTORS static const int64_t *even_bins(const tally *job, int64_t first, int64_t count,
                                                int64_t *room) {
  const gf_dtype dtype = job->values->dtype;
  const double low = job->low, step = job->step, last = (double)(job->size - 1);
  double values[GF_INDEX_BLOCK];
  gf_convert_aligned(GF_DOUBLE, values, dtype,
                     (const char *)job->values->data + first * gf_dtype_size(dtype), count);
  for (int64_t i = 0; i < count; i++) {
    const double position = (values[i] - low) / step;
    const double inside = position >= last ? last : position > 0 ? position : 0;
    room[i] = (int32_t)(isnan(values[i]) ? -1 : inside);
  }
  return room;
}

static gf_status run_histogram(const gf_kernel_call *call) {
  const double low = gf_tensor_real(&call->inputs[1], 0),
               high = gf_tensor_real(&call->inputs[1], 1);
  GF_REQUIRE(low < high, "value_range is [%g, %g], but must rise", low, high);
  const int64_t bins = gf_tensor_elements(call->outputs);
  GF_REQUIRE(bins <= INT32_MAX, "it takes fewer than 2^31 bins");
  // Rounded as in TensorFlow, so that values on the edge of a bin fall on the same side.
  const double step = high / (double)bins - low / (double)bins;
  tally job = {.values = call->inputs,
               .find_bins = even_bins,
               .size = bins,
               .columns = gf_tensor_elements(call->inputs),
               .low = low,
               .step = step};
  GF_TRY(count_values(call, &job, false));
  GF_REQUIRE(!job.failed, "the values must not be NaN");
  return GF_OK;
}

#define WEIGHTS (GF_NATIVE_FLOATS | GF_INDEX_TYPES)

static const gf_kernel kernels[] = {
    {"Bincount", run_bincount, WEIGHTS},
    {"DenseBincount", run_bincount, WEIGHTS},
    {"HistogramFixedWidth", run_histogram, WEIGHTS},
};

GF_KERNEL_FAMILY(histogram, kernels);
