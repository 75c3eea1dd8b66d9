// The power or magnitude of each frequency in overlapping frames of a sound.
#include <math.h>

#include "core/ops/signal/spectral.h"
#include "executors/cpu/generic/math/vector_libm.h"
#include "executors/cpu/generic/move.h"
#include "executors/cpu/generic/signal/fft.h"
#include "executors/cpu/threads/team.h"

typedef struct GF_NAMED_FIELDS spectrogram {
  const gf_kernel_call *call;
  gf_fft fft;
  int64_t frames, groups;  // Of one channel.
  float *window;           // Each weight once a lane.
} spectrogram;

// The periodic Hann window. Repeated rotation in double stays far within a float's precision.
static gf_status make_window(const gf_kernel_call *call, spectrogram *job) {
  const int64_t size = ((const gf_spectrogram_params *)call->params)->window_size;
  GF_NEW_UNSET(job->window, call->scratch, size * job->fft.lanes);
  double complex step = cexp(I * M_PI / (double)size), turn = 1;
  GF_POLLED_FOR_ROWS(call->context, i, 0, size, job->fft.lanes) {
    for (int lane = 0; lane < job->fft.lanes; lane++) {
      job->window[i * job->fft.lanes + lane] = (float)(cimag(turn) * cimag(turn));
    }
    turn *= step;
  }
  return GF_OK;
}

// Each takes the place of its frequency's real part.
static inline __attribute__((always_inline)) void take_powers(float *lines, int64_t bins,
                                                              bool squared, int lanes) {
  for (float *real = lines; real < lines + 2 * bins * lanes; real += 2 * lanes) {
    for (int lane = 0; lane < lanes; lane++) {
      const float power = real[lane] * real[lane] + real[lanes + lane] * real[lanes + lane];
      real[lane] = squared ? power : sqrtf(power);
    }
  }
}

GF_WIDE_VECTORS static gf_status transform_frames(void *argument, int64_t begin, int64_t end,
                                                  int thread) {
  const spectrogram *job = argument;
  const gf_context *context = job->call->context;
  const gf_spectrogram_params *params = job->call->params;
  const int64_t channels = job->call->outputs->shape.dims[0], lanes = job->fft.lanes;
  const int64_t bins = params->fft_length / 2 + 1, filled = params->window_size * lanes;
  for (int64_t task = begin; task < end; task++) {
    const int64_t channel = task / job->groups, first = task % job->groups * lanes;
    const int64_t count = GF_MIN(lanes, job->frames - first), hop = params->stride * channels;
    float *lines = gf_fft_input(&job->fft, thread);
    gf_move in = {.width = sizeof(float),
                  .to = lines,
                  .from = job->call->inputs->data,
                  .to_offset = 0,
                  .from_offset = first * hop + channel};
    gf_move_along(&in, params->window_size, lanes, channels);
    gf_move_along(&in, count, 1, hop);
    GF_TRY(gf_move_run(context, &in));
    GF_POLLED_FOR(context, i, 0, filled) {
      lines[i] *= job->window[i];
    }
    GF_TRY(gf_set_polled(context, lines + filled, 0,
                         (params->fft_length * lanes - filled) * sizeof *lines));
    GF_TRY(gf_fft_run(&job->fft, thread, &lines));
    GF_FOR_EACH_SPAN(context, span, bins, lanes) {
      float *some = lines + 2 * span.first * lanes;
      lanes == GF_FFT_LANES ? take_powers(some, span.count, params->magnitude_squared, GF_FFT_LANES)
                            : take_powers(some, span.count, params->magnitude_squared, 1);
    }
    gf_move out = {.width = sizeof(float),
                   .to = job->call->outputs->data,
                   .from = lines,
                   .to_offset = (channel * job->frames + first) * bins};
    gf_move_along(&out, count, bins, 1);
    gf_move_along(&out, bins, 1, 2 * lanes);
    GF_TRY(gf_move_run(context, &out));
  }
  return GF_OK;
}

static gf_status run_spectrogram(const gf_kernel_call *call) {
  const int64_t length = ((const gf_spectrogram_params *)call->params)->fft_length;
  const int64_t *sizes = call->outputs->shape.dims, grain = gf_grain_for(16 * length);
  spectrogram job = {.call = call, .fft = {.length = length, .real = true}, .frames = sizes[1]};
  GF_TRY(gf_fft_plan(call, job.frames, sizes[0] * sizes[1] <= grain, &job.fft));
  GF_TRY(make_window(call, &job));
  job.groups = gf_ceil_div(job.frames, job.fft.lanes);
  return gf_parallel_try(call->context, sizes[0] * job.groups, grain, transform_frames, &job);
}

static const gf_kernel kernels[] = {{"AudioSpectrogram", run_spectrogram}};

GF_KERNEL_FAMILY(spectrogram, kernels);
