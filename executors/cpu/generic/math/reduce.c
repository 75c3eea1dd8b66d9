#include "executors/cpu/generic/math/reduce.h"

#include "executors/cpu/generic/move.h"
#include "executors/cpu/threads/team.h"

enum {
  TOTALS_BYTES = 8192,  // The running totals of one task.
  LANES = 256,          // Narrow rows are laid side by side up to this many totals.
  RUN = 64,             // Values in one total. Longer sums become trees, which round less.
  SMALL_BLOCK = 48,     // Up to this many elements, it is faster to stride across the blocks.
  SMALL_TASK = GF_CHEAP_GRAIN / 8,
};

// One pass turns [outer, length, inner] into [outer, chunks, inner].
typedef struct GF_NAMED_FIELDS pass {
  gf_row_function *combine, *copy;
  gf_axis_view view;
  const char *in;
  char *out;
  int64_t size;
  int64_t abreast;  // Rows that are accumulated at once.
  int64_t chunks, width, strips;
} pass;

static void reduce_small_blocks(void *argument, int64_t begin, int64_t end,
                                __attribute__((unused)) int thread) {
  const pass *job = argument;
  int64_t inner = job->view.inner, block = job->view.length * inner;
  for (int64_t at = 0; at < block; at++) {
    char *out = job->out + (begin * inner + at % inner) * job->size;
    const char *in = job->in + (begin * block + at) * job->size;
    (at < inner ? job->copy : job->combine)(&(gf_row){.count = end - begin,
                                                      .out = out,
                                                      .in = {in, out},
                                                      .out_step = inner,
                                                      .steps = {block, inner}});
  }
}

// Short rows of four-byte elements are transposed, and then combined as vectors.
static void reduce_short_rows(void *argument, int64_t begin, int64_t end,
                              __attribute__((unused)) int thread) {
  const pass *job = argument;
  const int64_t length = job->view.length, count = end - begin;
  uint32_t columns[SMALL_TASK], *out = (uint32_t *)job->out + begin;
  gf_move move = {.width = sizeof *columns,
                  .to = columns,
                  .from = (void *)job->in,
                  .to_offset = 0,
                  .from_offset = begin * length};
  gf_move_along(&move, length, count, 1);
  gf_move_along(&move, count, 1, length);
  gf_move_here(&move);
  memcpy(out, columns, count * sizeof *out);
  for (int64_t at = 1; at < length; at++) {
    job->combine(&(gf_row){.count = count,
                           .out = out,
                           .in = {columns + at * count, out},
                           .out_step = 1,
                           .steps = {1, 1}});
  }
}

static void reduce_strips(void *argument, int64_t begin, int64_t end,
                          __attribute__((unused)) int thread) {
  const pass *job = argument;
  const int64_t size = job->size, inner = job->view.inner, chunk_rows = job->abreast * RUN;
  _Alignas(GF_ALIGNMENT) char totals[TOTALS_BYTES];
  for (int64_t task = begin; task < end; task++) {
    int64_t result = task / job->strips, column = task % job->strips * job->width;
    int64_t outer = result / job->chunks, first = result % job->chunks * chunk_rows;
    int64_t rows = GF_MIN(chunk_rows, job->view.length - first);
    int64_t width = GF_MIN(job->width, inner - column), live = GF_MIN(job->abreast, rows);
    const char *in = job->in + ((outer * job->view.length + first) * inner + column) * size;
    memcpy(totals, in, (size_t)(live * width * size));
    for (int64_t row = live; row < rows; row += live) {
      gf_accumulate(job->combine, totals, in + row * inner * size,
                    GF_MIN(live, rows - row) * width);
    }
    for (int64_t half; (half = live / 2) > 0; live -= half) {
      gf_accumulate(job->combine, totals, totals + (live - half) * width * size, half * width);
    }
    memcpy(job->out + (result * inner + column) * size, totals, (size_t)(width * size));
  }
}

static gf_status run_pass(const gf_context *context, pass *job) {
  int64_t block = job->view.length * job->view.inner;
  if (block <= SMALL_BLOCK) {
    return gf_parallel_for(context, job->view.outer, SMALL_TASK / block,
                           job->view.inner == 1 && job->size == 4 && block >= 4
                               ? reduce_short_rows
                               : reduce_small_blocks,
                           job);
  }
  job->width = GF_MIN(job->view.inner, TOTALS_BYTES / job->size);
  job->strips = gf_ceil_div(job->view.inner, job->width);
  int64_t work = GF_MIN(job->view.length, job->abreast * RUN) * job->width;
  return gf_parallel_for(context, job->view.outer * job->chunks * job->strips,
                         gf_ceil_div(2 * GF_CHEAP_GRAIN, work), reduce_strips, job);
}

// The longest span of reduced axes, with any axes of size one among them: the earlier passes
// shrink the data most. False if nothing is left to reduce.
static bool find_span(const gf_shape *shape, uint32_t axes, int *begin, int *end) {
  int64_t best = 1;
  for (int first = 0, axis = 0; axis < shape->rank; axis++) {
    if (!(axes >> axis & 1) && shape->dims[axis] != 1) {
      first = axis + 1;
    } else if (gf_shape_product(shape, first, axis + 1) > best) {
      best = gf_shape_product(shape, first, axis + 1);
      *begin = first;
      *end = axis + 1;
    }
  }
  return best > 1;
}

gf_status gf_reduce(const gf_kernel_call *call, gf_binary_op op, const gf_tensor *input,
                    uint32_t axes, const gf_tensor *output) {
  int64_t results = gf_tensor_elements(output);
  if (gf_tensor_elements(input) == 0) {
    gf_dtype stored = gf_attr_type(call->node, "T");
    gf_element identity = gf_identity(op, stored ? stored : input->dtype, input->dtype, false);
    return gf_fill_tensor(call->context, output,
                          &(gf_tensor){.dtype = output->dtype, .data = &identity});
  }
  if (gf_tensor_elements(input) == results) {
    return gf_convert_tensor(call->context, input, output);
  }
  gf_tensor rest = *input;
  for (int begin = 0, end = 0; find_span(&rest.shape, axes, &begin, &end);) {
    pass job = {.combine = gf_binary_function(op, rest.dtype),
                .copy = gf_copy_function(rest.dtype),
                .view = gf_view_axes(&rest.shape, begin, end),
                .in = rest.data,
                .size = (int64_t)gf_dtype_size(rest.dtype)};
    job.abreast = GF_MAX(LANES / job.view.inner, 1);
    job.chunks = gf_ceil_div(job.view.length, job.abreast * RUN);
    for (int axis = begin; axis < end; axis++) {
      rest.shape.dims[axis] = axis == end - 1 ? job.chunks : 1;
    }
    bool is_last = gf_tensor_elements(&rest) == results;
    GF_TRY_ALLOC(job.out = is_last ? output->data
                                   : gf_arena_alloc(call->scratch, gf_tensor_bytes(&rest)));
    GF_TRY(run_pass(call->context, &job));
    rest.data = job.out;
  }
  return GF_OK;
}
