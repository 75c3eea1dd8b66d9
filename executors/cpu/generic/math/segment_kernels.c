#include <inttypes.h>
#include <math.h>

#include "core/ops/math/segment.h"
#include "executors/cpu/generic/array/indexed.h"
#include "executors/cpu/generic/move.h"
#include "executors/cpu/generic/operands.h"
#include "executors/cpu/generic/rows.h"
#include "executors/cpu/threads/team.h"

typedef struct GF_NAMED_FIELDS segments {
  int64_t length;  // Of `ids` and `rows`.
  const int64_t *ids;
  const int64_t *rows;  // Null when row i has id i.
  int64_t count;
} segments;

static gf_status read_segments(const gf_kernel_call *call, segments *groups) {
  const bool sparse = call->variant & GF_SEGMENT_SPARSE,
             sorted = !(call->variant & GF_SEGMENT_UNSORTED);
  *groups = (segments){.length = gf_tensor_elements(&call->inputs[1])};
  GF_TRY(gf_operand_indices(call, sparse ? 2 : 1, &groups->ids));
  GF_TRY(sparse ? gf_operand_indices(call, 1, &groups->rows) : GF_OK);
  const int64_t *ids = groups->ids, length = groups->length;
  if (call->variant & GF_SEGMENT_COUNTED) {
    groups->count = call->outputs->shape.dims[0];
  } else if (length > 0) {
    groups->count = gf_saturating_add(ids[length - 1], 1);
  }
  GF_POLLED_FOR(call->context, i, 1, sorted ? length : 0) {
    GF_REQUIRE(ids[i] >= ids[i - 1], "segment ids must be sorted, but %" PRId64 " follows %" PRId64,
               ids[i], ids[i - 1]);
  }
  int64_t bad;
  GF_TRY(gf_find_outside(call->context, ids, length, sorted ? 0 : INT64_MIN, groups->count, &bad));
  GF_REQUIRE(bad == length, "segment id %" PRId64 " is outside [0, %" PRId64 ")", ids[bad],
             groups->count);
  if (sparse) {
    GF_TRY(
        gf_find_outside(call->context, groups->rows, length, 0, call->inputs->shape.dims[0], &bad));
  }
  GF_REQUIRE(bad == length, "index %" PRId64 " is outside [0, %" PRId64 ")", groups->rows[bad],
             call->inputs->shape.dims[0]);
  return GF_OK;
}

// Turns the sum of `members` rows into what the op wants.
static gf_status finish_segment(const gf_kernel_call *call, void *total, int64_t width,
                                int64_t members) {
  if (members == 1 || !(call->variant & (GF_SEGMENT_MEAN | GF_SEGMENT_SQRT_N))) {
    return GF_OK;
  }
  const gf_dtype dtype = call->outputs->dtype;
  gf_element divisor;
  double value = call->variant & GF_SEGMENT_MEAN ? (double)members : sqrt((double)members);
  gf_tensor_set_real(&(gf_tensor){.dtype = dtype, .data = &divisor}, 0, value);
  return gf_run_row(
      call->context, gf_binary_function(GF_BINARY_DIV, dtype), gf_dtype_size(dtype),
      &(gf_row){
          .count = width, .out = total, .in = {total, &divisor}, .out_step = 1, .steps = {1, 0}});
}

typedef struct GF_NAMED_FIELDS sorted_job {
  const gf_kernel_call *call;
  gf_combining *combine;
  gf_combination all;
} sorted_job;

static gf_status combine_segment(const sorted_job *job, int64_t first, int64_t end) {
  const gf_combination *all = &job->all;
  const size_t size = gf_dtype_size(job->call->outputs->dtype),
               row_size = (size_t)all->width * size;
  char *total = (char *)all->out + all->positions[first] * row_size;
  GF_TRY(gf_copy_polled(
      job->call->context, total,
      (const char *)all->in + (all->sources ? all->sources[first] : first) * row_size, row_size));
  const int64_t second = first + 1;
  GF_TRY(gf_combine(
      job->call->context, job->combine, size,
      &(gf_combination){.out = all->out,
                        .in = (const char *)all->in + (all->sources ? 0 : second * row_size),
                        .positions = all->positions + second,
                        .sources = all->sources ? all->sources + second : NULL,
                        .count = end - second,
                        .width = all->width}));
  return finish_segment(job->call, total, all->width, end - first);
}

// Takes the segments that start in the range.
static gf_status combine_sorted(void *argument, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const sorted_job *job = argument;
  const int64_t *ids = job->all.positions;
  for (int64_t first = begin, next; first < end; first = next) {
    const bool starts = first == 0 || ids[first - 1] != ids[first];
    for (next = first + 1; next < (starts ? job->all.count : end) && ids[next] == ids[first];) {
      GF_TRY(gf_context_poll_every(job->call->context, next++));
    }
    if (starts) {
      GF_TRY(combine_segment(job, first, next));
    }
  }
  return GF_OK;
}

static gf_status combine_segments(const gf_kernel_call *call, const segments *groups) {
  const gf_tensor *output = call->outputs;
  const gf_binary_op op = call->variant & GF_SEGMENT_OP_MASK;
  const int64_t width = gf_tensor_elements(output) / groups->count;
  // The first SegmentMax and SegmentMin give zero for an empty segment.
  gf_element empty = {0};
  if (op == GF_BINARY_MUL || (call->variant & GF_SEGMENT_COUNTED)) {
    empty = gf_identity(op, gf_attr_type(call->node, "T"), output->dtype, true);
  }
  GF_TRY(
      gf_fill_tensor(call->context, output, &(gf_tensor){.dtype = output->dtype, .data = &empty}));
  sorted_job job = {.call = call,
                    .combine = gf_combining_function(op, output->dtype),
                    .all = {.out = output->data,
                            .in = call->inputs->data,
                            .positions = groups->ids,
                            .sources = groups->rows,
                            .count = groups->length,
                            .width = width}};
  if (!job.combine || call->variant & GF_SEGMENT_UNSORTED) {
    return gf_combine_all(call->context, op, output->dtype, job.all);
  }
  return gf_parallel_try(call->context, groups->length, gf_grain_for(width + 8), combine_sorted,
                         &job);
}

static gf_status run_segments(const gf_kernel_call *call) {
  segments groups;
  GF_TRY(read_segments(call, &groups));
  if (!(call->variant & GF_SEGMENT_COUNTED)) {
    gf_shape shape = call->inputs->shape;
    shape.dims[0] = groups.count;
    GF_TRY(gf_kernel_allocate(call, 0, &shape));
  }
  return gf_tensor_elements(call->outputs) == 0 ? GF_OK : combine_segments(call, &groups);
}

#define SEGMENTS(op) \
  { op, run_segments, GF_NATIVE_NUMBERS }

static const gf_kernel kernels[] = {
    SEGMENTS("SegmentSum"),
    SEGMENTS("SegmentMean"),
    SEGMENTS("SegmentProd"),
    SEGMENTS("SegmentMax"),
    SEGMENTS("SegmentMin"),
    SEGMENTS("SegmentSumV2"),
    SEGMENTS("SegmentProdV2"),
    SEGMENTS("SegmentMaxV2"),
    SEGMENTS("SegmentMinV2"),
    SEGMENTS("UnsortedSegmentSum"),
    SEGMENTS("UnsortedSegmentProd"),
    SEGMENTS("UnsortedSegmentMax"),
    SEGMENTS("UnsortedSegmentMin"),
    SEGMENTS("SparseSegmentSum"),
    SEGMENTS("SparseSegmentMean"),
    SEGMENTS("SparseSegmentSqrtN"),
    SEGMENTS("SparseSegmentSumWithNumSegments"),
    SEGMENTS("SparseSegmentMeanWithNumSegments"),
    SEGMENTS("SparseSegmentSqrtNWithNumSegments"),
};

GF_KERNEL_FAMILY(segment, kernels);
