// Transforms along the last one to three axes, one axis at a time.
#include "core/ops/signal/spectral.h"
#include "executors/cpu/generic/math/reduce.h"
#include "executors/cpu/generic/math/vector_libm.h"
#include "executors/cpu/generic/move.h"
#include "executors/cpu/generic/signal/fft.h"
#include "executors/cpu/threads/team.h"

// Either tensor may be real, in which case the other has only the non-negative frequencies. The
// input may be longer than the transform reads.
typedef struct GF_NAMED_FIELDS axis_pass {
  gf_tensor input, output;
  int axis;
  gf_fft fft;
  bool across;  // Whether the lines of a group are neighbours along the later axes, or the earlier.
  int64_t abreast, groups;  // The lines along those axes, and the groups that they make.
} axis_pass;

// From a group of a tensor's lines into the transform's layout.
static gf_move group_move(const axis_pass *job, const gf_tensor *tensor, int64_t task,
                          float *lines) {
  const gf_axis_view view = gf_view_axes(&tensor->shape, job->axis, job->axis + 1);
  const int64_t parts = tensor->dtype == GF_FLOAT ? 1 : 2, lanes = job->fft.lanes;
  const int64_t count = job->fft.real && parts == 2 ? job->fft.length / 2 + 1 : job->fft.length;
  const int64_t plane = view.length * view.inner * parts, first = task % job->groups * lanes;
  const int64_t pitch = job->across ? parts : plane, other = job->across ? plane : parts;
  gf_move move = {.width = sizeof(float),
                  .to = lines,
                  .from = tensor->data,
                  .to_offset = 0,
                  .from_offset = task / job->groups * other + first * pitch};
  gf_move_along(&move, count, parts * lanes, view.inner * parts);
  gf_move_along(&move, parts, lanes, 1);
  gf_move_along(&move, GF_MIN(lanes, job->abreast - first), 1, pitch);
  return move;
}

// A whole group of neighbouring complex numbers has its parts sorted out, or interleaved again, in
// vectors. gf_move would take them one by one.
GF_WIDE_VECTORS static gf_status move_group(const gf_context *context, gf_move move, bool back) {
  const gf_move_axis points = move.axes[0], lanes = move.axes[2];
  if (move.axes[1].size != 2 || lanes.size != GF_FFT_LANES || lanes.from != 2) {
    if (back) {
      gf_move_turn_round(&move);
    }
    return gf_move_run(context, &move);
  }
  // Far apart, each point may be the first to touch a page.
  const int64_t work = GF_FFT_LANES + GF_MIN(points.from / 64, 256);
  GF_POLLED_FOR_ROWS(context, i, 0, points.size, work) {
    float *restrict parts = (float *)move.to + i * points.to;
    float *restrict pairs = (float *)move.from + move.from_offset + i * points.from;
    if (back) {
      GF_INDEPENDENT for (int lane = 0; lane < GF_FFT_LANES; lane++) {
        pairs[2 * lane] = parts[lane];
        pairs[2 * lane + 1] = parts[GF_FFT_LANES + lane];
      }
      continue;
    }
    GF_INDEPENDENT for (int lane = 0; lane < GF_FFT_LANES; lane++) {
      parts[lane] = pairs[2 * lane];
      parts[GF_FFT_LANES + lane] = pairs[2 * lane + 1];
    }
  }
  return GF_OK;
}

static gf_status transform_groups(void *argument, int64_t begin, int64_t end, int thread) {
  const axis_pass *job = argument;
  for (int64_t task = begin; task < end; task++) {
    float *lines = gf_fft_input(&job->fft, thread);
    GF_TRY(move_group(job->fft.context, group_move(job, &job->input, task, lines), false));
    GF_TRY(gf_fft_run(&job->fft, thread, &lines));
    GF_TRY(move_group(job->fft.context, group_move(job, &job->output, task, lines), true));
  }
  return GF_OK;
}

// Replaces `current` by its transform along one of the op's axes.
static gf_status transform_axis(const gf_kernel_call *call, int index, bool is_final,
                                gf_tensor *current) {
  const gf_fft_params *params = call->params;
  const int axis = current->shape.rank - (call->variant & GF_FFT_AXES_MASK) + index;
  axis_pass job = {
      .input = *current,
      .output = *call->outputs,
      .axis = axis,
      .fft = {.length = params->lengths[index], .inverse = call->variant & GF_FFT_INVERSE}};
  if (!is_final) {
    current->shape.dims[axis] = call->outputs->shape.dims[axis];
    GF_TRY(gf_tensor_in_arena(call->scratch, GF_COMPLEX64, &current->shape, &job.output));
  }
  const gf_axis_view view = gf_view_axes(&job.output.shape, axis, axis + 1);
  const int64_t lines = view.outer * view.inner, grain = gf_grain_for(32 * job.fft.length);
  job.fft.real = job.input.dtype == GF_FLOAT || job.output.dtype == GF_FLOAT;
  job.across = view.inner >= GF_MIN(view.outer, GF_FFT_LANES);
  job.abreast = job.across ? view.inner : view.outer;
  GF_TRY(gf_fft_plan(call, job.abreast, lines <= grain, &job.fft));
  job.groups = gf_ceil_div(job.abreast, job.fft.lanes);
  *current = job.output;
  return gf_parallel_try(call->context, lines / job.abreast * job.groups, grain, transform_groups,
                         &job);
}

static gf_status run_fft(const gf_kernel_call *call) {
  if (gf_attr_type(call->node, "Tcomplex") != GF_COMPLEX64) {
    return gf_unimplemented("Fourier transforms run in single precision only");
  }
  if (gf_tensor_elements(call->inputs) == 0) {
    return gf_fill_tensor(call->context, call->outputs, NULL);
  }
  // The real axis is the last one: it goes first on the way in, and last on the way back.
  const int axes = call->variant & GF_FFT_AXES_MASK;
  gf_tensor current = call->inputs[0];
  for (int turn = 0; turn < axes; turn++) {
    int index = call->variant & GF_FFT_INVERSE ? turn : axes - 1 - turn;
    GF_TRY(transform_axis(call, index, turn == axes - 1, &current));
  }
  return GF_OK;
}

#define FFTS(suffix)                                                             \
  {"FFT" suffix, run_fft}, {"IFFT" suffix, run_fft}, {"RFFT" suffix, run_fft}, { \
    "IRFFT" suffix, run_fft                                                      \
  }

static const gf_kernel kernels[] = {FFTS(""), FFTS("2D"), FFTS("3D")};

GF_KERNEL_FAMILY(fourier, kernels);
