#include "executors/cpu/generic/rows.h"

#include <float.h>
#include <math.h>

#include "core/tensor/convert.h"
#include "core/tensor/loops.h"
#include "executors/cpu/threads/team.h"

// An innermost loop shorter than this changes places with the one around it.
enum { SHORT_ROW = 8 };

_Static_assert((int)GF_ROW_INPUTS == (int)GF_LOOP_TENSORS, "each input has a stride in the loops");

// Loops over a dense output, whose innermost one makes the rows.
typedef struct GF_NAMED_FIELDS map_job {
  gf_row_function *function;
  const gf_elementwise_params *params;
  const gf_tensor *output, *inputs;
  int input_count;
  int outer_count;
  gf_loop outer[GF_MAX_RANK], row;
  gf_loop lanes;  // A short last axis, which runs around the rows; else one turn.
  int64_t sizes[GF_ROW_INPUTS], out_size;
} map_job;

static void run_rows(void *argument, int64_t begin, int64_t end,
                     __attribute__((unused)) int thread) {
  const map_job *job = argument;
  const int64_t lanes = job->lanes.size;
  gf_loop_position position;
  gf_loops_seek(job->outer, job->outer_count, begin / job->row.size, &position);
  gf_row row = {.out_step = lanes, .params = job->params};
  memcpy(row.steps, job->row.strides, sizeof row.steps);
  for (int64_t at = begin, first = begin % job->row.size; at < end; at += row.count, first = 0) {
    row.count = GF_MIN(job->row.size - first, end - at);
    for (int64_t lane = 0; lane < lanes; lane++) {
      row.out = (char *)job->output->data + (at * lanes + lane) * job->out_size;
      for (int i = 0; i < job->input_count; i++) {
        const int64_t offset =
            position.offsets[i] + first * row.steps[i] + lane * job->lanes.strides[i];
        row.in[i] = (const char *)job->inputs[i].data + offset * job->sizes[i];
      }
      job->function(&row);
    }
    gf_loops_advance(job->outer, job->outer_count, &position);
  }
}

gf_status gf_map(const gf_context *context, gf_row_function *function,
                 const gf_elementwise_params *params, const gf_tensor *inputs, int input_count,
                 const gf_tensor *output) {
  if (!function) {
    return gf_unimplemented("there is no kernel for type %s", gf_dtype_name(inputs[0].dtype));
  }
  const int64_t count = gf_tensor_elements(output);
  if (count == 0) {
    return GF_OK;
  }
  map_job job = {.function = function,
                 .params = params,
                 .output = output,
                 .inputs = inputs,
                 .input_count = input_count,
                 .row = {.size = 1},
                 .lanes = {.size = 1},
                 .out_size = (int64_t)gf_dtype_size(output->dtype)};
  for (int i = 0; i < input_count; i++) {
    gf_loops_broadcast(job.outer, &output->shape, i, &inputs[i].shape);
    job.sizes[i] = (int64_t)gf_dtype_size(inputs[i].dtype);
  }
  int left = gf_loops_merge(job.outer, output->shape.rank);
  if (left > 1 && job.outer[left - 1].size < GF_MIN(SHORT_ROW, job.outer[left - 2].size)) {
    job.lanes = job.outer[--left];
  }
  if (left > 0) {
    job.row = job.outer[--left];
  }
  job.outer_count = left;
  return gf_parallel_for(context, count / job.lanes.size, GF_CHEAP_GRAIN / job.lanes.size, run_rows,
                         &job);
}

gf_status gf_map_binary(const gf_context *context, gf_binary_op op, const gf_tensor *x,
                        const gf_tensor *y, const gf_tensor *output) {
  return gf_map(context, gf_binary_function(op, x->dtype), NULL, (gf_tensor[]){*x, *y}, 2, output);
}

gf_status gf_run_row(const gf_context *context, gf_row_function *function, size_t size,
                     const gf_row *row) {
  if (row->count <= GF_POLL_SPAN) {
    function(row);
    return gf_poll_after(context, row->count + 1);
  }
  GF_FOR_EACH_SPAN(context, span, row->count, 1) {
    const int64_t passed = span.first * (int64_t)size;
    gf_row part = *row;
    part.count = span.count;
    part.out = (char *)row->out + passed * row->out_step;
    for (int i = 0; i < GF_ROW_INPUTS && row->in[i]; i++) {
      part.in[i] = (const char *)row->in[i] + passed * row->steps[i];
    }
    function(&part);
  }
  return GF_OK;
}

// Each span of a row is a job of its own.
static gf_status combine_long_rows(const gf_context *context, gf_combining *function, size_t size,
                                   const gf_combination *job) {
  GF_POLLED_FOR(context, i, 0, job->count) {
    const bool is_taken = (job->positions[i] & (job->mask | INT64_MIN)) == job->residue;
    const int64_t source = job->sources ? job->sources[i] : i;
    GF_FOR_EACH_SPAN(context, span, is_taken ? job->width : 0, 1) {
      function(&(gf_combination){
          .out = (char *)job->out + (job->positions[i] * job->width + span.first) * size,
          .in = (const char *)job->in + (source * job->width + span.first) * size,
          .positions = &(int64_t){0},
          .count = 1,
          .width = span.count});
    }
  }
  return GF_OK;
}

gf_status gf_combine(const gf_context *context, gf_combining *function, size_t size,
                     const gf_combination *job) {
  if (job->width > GF_POLL_SPAN) {
    return combine_long_rows(context, function, size, job);
  }
  GF_FOR_EACH_SPAN(context, span, job->count, job->width + 1) {
    gf_combination part = *job;
    part.count = span.count;
    part.positions += span.first;
    if (job->sources) {
      part.sources += span.first;
    } else {
      part.in = (const char *)job->in + span.first * job->width * size;
    }
    function(&part);
  }
  return GF_OK;
}

typedef struct GF_NAMED_FIELDS shared_combination {
  const gf_context *context;
  gf_combining *function;
  size_t size;
  gf_combination job;
} shared_combination;

static gf_status combine_share(void *argument, int64_t share, __attribute__((unused)) int64_t end,
                               __attribute__((unused)) int thread) {
  shared_combination own = *(const shared_combination *)argument;
  own.job.residue = share;
  return gf_combine(own.context, own.function, own.size, &own.job);
}

gf_status gf_combine_all(const gf_context *context, gf_binary_op op, gf_dtype dtype,
                         gf_combination job) {
  enum { WIDE_ROW = 64 };  // Each thread reads all positions, and mispredicts which are its own.
  gf_combining *function = gf_combining_function(op, dtype);
  if (!function) {
    return gf_unimplemented("there is no kernel for its type");
  }
  while (job.width >= WIDE_ROW && job.count * job.width > 2 * GF_CHEAP_GRAIN &&
         2 * (job.mask + 1) <= context->threads) {
    job.mask = 2 * job.mask + 1;
  }
  return gf_parallel_try(
      context, job.mask + 1, 1, combine_share,
      &(shared_combination){
          .context = context, .function = function, .size = gf_dtype_size(dtype), .job = job});
}

#define COPY_FUNCTION(size)                                                           \
  static void copy_##size(const gf_row *row) {                                        \
    char *out = row->out;                                                             \
    const char *in = row->in[0];                                                      \
    const int64_t count = row->count, out_step = row->out_step, step = row->steps[0]; \
    if (out_step == 1 && step == 1) {                                                 \
      memmove(out, in, (size_t)count *(size));                                        \
      return;                                                                         \
    }                                                                                 \
    for (int64_t i = 0; i < count; i++) {                                             \
      memcpy(out + i * out_step * (size), in + i * step * (size), size);              \
    }                                                                                 \
  }
COPY_FUNCTION(1)
COPY_FUNCTION(2)
COPY_FUNCTION(4)
COPY_FUNCTION(8)
COPY_FUNCTION(16)

gf_row_function *gf_copy_function(gf_dtype dtype) {
  static gf_row_function *const by_size[] = {
      [1] = copy_1, [2] = copy_2, [4] = copy_4, [8] = copy_8, [16] = copy_16};
  return by_size[gf_dtype_size(dtype)];
}

static double largest_float(gf_dtype dtype) {
  switch (dtype) {
    case GF_HALF:
      return 65504;
    case GF_BFLOAT16:
      return 0x1.fep127;
    case GF_FLOAT:
      return FLT_MAX;
    default:
      return DBL_MAX;
  }
}

gf_element gf_identity(gf_binary_op op, gf_dtype stored, gf_dtype computed, bool finite) {
  gf_element identity = {0};
  bool lowest = op == GF_BINARY_MAXIMUM || op == GF_BINARY_LOG_ADD_EXP;
  if (!lowest && op != GF_BINARY_MINIMUM) {
    int64_t value = op == GF_BINARY_MUL || op == GF_BINARY_AND;
    gf_convert(computed, &identity, GF_INT64, &value, 1);
  } else if (gf_dtype_in(stored, GF_FLOAT_TYPES)) {
    double value = (lowest ? -1 : 1) * (finite ? largest_float(stored) : INFINITY);
    gf_convert(computed, &identity, GF_DOUBLE, &value, 1);
  } else {
    bool is_signed = gf_dtype_in(gf_dtype_storage(stored), GF_SIGNED_TYPES);
    uint64_t highest = UINT64_MAX >> (64 - 8 * gf_dtype_size(stored) + is_signed);
    uint64_t value = !lowest ? highest : is_signed ? ~highest : 0;
    gf_convert(computed, &identity, GF_INT64, &value, 1);
  }
  return identity;
}
