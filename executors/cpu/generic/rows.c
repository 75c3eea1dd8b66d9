#include "executors/cpu/generic/rows.h"

#include <float.h>
#include <math.h>

#include "core/tensor/convert.h"
#include "executors/cpu/threads/team.h"

// An innermost loop shorter than this changes places with the one around it.
enum { SHORT_ROW = 8 };

// A nest of loops over a dense output, along which each input has strides of its own.
typedef struct GF_NAMED_FIELDS nest {
  gf_row_function *function;
  const gf_elementwise_params *params;
  const gf_tensor *output, *inputs;
  int input_count;
  int rank;
  int64_t dims[GF_MAX_RANK];
  int64_t strides[GF_MAX_RANK][GF_ROW_INPUTS];
} nest;

typedef struct GF_NAMED_FIELDS loop_job {
  nest loop;      // With as few axes as possible.
  int64_t lanes;  // The size of a short last axis, which `loop.rank` then leaves out; else one.
  int64_t sizes[GF_ROW_INPUTS], out_size;
} loop_job;

static void merge_axes(const nest *from, nest *to) {
  to->rank = 0;
  for (int axis = 0; axis < from->rank; axis++) {
    int64_t size = from->dims[axis];
    if (size == 1) {
      continue;
    }
    bool continues = to->rank > 0;
    for (int i = 0; i < from->input_count && continues; i++) {
      continues = to->strides[to->rank - 1][i] == from->strides[axis][i] * size;
    }
    if (!continues) {
      to->dims[to->rank++] = 1;
    }
    to->dims[to->rank - 1] *= size;
    memcpy(to->strides[to->rank - 1], from->strides[axis], sizeof from->strides[axis]);
  }
  if (to->rank == 0) {
    to->dims[to->rank++] = 1;
  }
}

static void run_rows(void *argument, int64_t begin, int64_t end,
                     __attribute__((unused)) int thread) {
  const loop_job *job = argument;
  const nest *loop = &job->loop;
  int last = loop->rank - 1;
  int64_t index[GF_MAX_RANK], offsets[GF_ROW_INPUTS] = {0}, rest = begin;
  for (int axis = last; axis >= 0; axis--) {
    index[axis] = rest % loop->dims[axis];
    rest /= loop->dims[axis];
    for (int i = 0; i < GF_ROW_INPUTS; i++) {
      offsets[i] += index[axis] * loop->strides[axis][i];
    }
  }
  gf_row row = {.out_step = job->lanes, .params = loop->params};
  memcpy(row.steps, loop->strides[last], sizeof row.steps);
  for (int64_t at = begin; at < end; at += row.count) {
    row.count = GF_MIN(loop->dims[last] - index[last], end - at);
    for (int64_t lane = 0; lane < job->lanes; lane++) {
      row.out = (char *)loop->output->data + (at * job->lanes + lane) * job->out_size;
      for (int i = 0; i < loop->input_count; i++) {
        int64_t offset = offsets[i] + (lane ? lane * loop->strides[last + 1][i] : 0);
        row.in[i] = (const char *)loop->inputs[i].data + offset * job->sizes[i];
      }
      loop->function(&row);
    }
    // Rewinds the axes that are done, and steps along the next.
    for (int axis = last; axis >= 0; axis--) {
      bool done = axis == last || index[axis] + 1 == loop->dims[axis];
      int64_t move = done ? -index[axis] : 1;
      index[axis] += move;
      for (int i = 0; i < GF_ROW_INPUTS; i++) {
        offsets[i] += move * loop->strides[axis][i];
      }
      if (!done) {
        break;
      }
    }
  }
}

static gf_status run_nest(const gf_context *context, const nest *loop) {
  int64_t count = 1;
  for (int axis = 0; axis < loop->rank; axis++) {
    count *= loop->dims[axis];
  }
  if (count == 0) {
    return GF_OK;
  }
  loop_job job = {
      .loop = *loop, .lanes = 1, .out_size = (int64_t)gf_dtype_size(loop->output->dtype)};
  for (int i = 0; i < loop->input_count; i++) {
    job.sizes[i] = (int64_t)gf_dtype_size(loop->inputs[i].dtype);
  }
  merge_axes(loop, &job.loop);
  const int64_t *last = &job.loop.dims[job.loop.rank - 1];
  if (job.loop.rank > 1 && *last < SHORT_ROW && last[-1] > *last) {
    job.lanes = *last;
    job.loop.rank--;
  }
  return gf_parallel_for(context, count / job.lanes, GF_CHEAP_GRAIN / job.lanes, run_rows, &job);
}

gf_status gf_map(const gf_context *context, gf_row_function *function,
                 const gf_elementwise_params *params, const gf_tensor *inputs, int input_count,
                 const gf_tensor *output) {
  if (!function) {
    return gf_unimplemented("there is no kernel for type %s", gf_dtype_name(inputs[0].dtype));
  }
  nest loop = {.function = function,
               .params = params,
               .output = output,
               .inputs = inputs,
               .input_count = input_count,
               .rank = output->shape.rank};
  memcpy(loop.dims, output->shape.dims, sizeof output->shape.dims);
  for (int i = 0; i < input_count; i++) {
    const gf_shape *shape = &inputs[i].shape;
    int64_t stride = 1;
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
      loop.strides[loop.rank - shape->rank + axis][i] = shape->dims[axis] == 1 ? 0 : stride;
      stride *= shape->dims[axis];
    }
  }
  return run_nest(context, &loop);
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
