// Fourier transforms of any length in O(n log n), in single precision, on several lines at once.
// Lines lie side by side: float v of line l is at [v * lanes + l], and a complex number is two.
#pragma once

#include <complex.h>

#include "executors/cpu/generic/operands.h"

enum { GF_FFT_LANES = 8 };  // Or one, for few lines.

// A real signal's spectrum has only its first length / 2 + 1 frequencies. An inverse is scaled.
typedef struct GF_NAMED_FIELDS gf_fft {
  int64_t length;
  bool real, inverse;
  // The rest is set by planning.
  int lanes;
  const gf_context *context;
  int64_t size, padded;  // Of the complex transform that does the work; the same, or Bluestein's.
  float complex *roots, *half_turns, *chirp;
  float *filter;
  gf_thread_scratch buffers;
} gf_fft;

// For up to `abreast` lines at a time. If `alone`, only thread 0 will use the plan.
gf_status gf_fft_plan(const gf_kernel_call *call, int64_t abreast, bool alone, gf_fft *fft);

// Where a thread puts its lines.
static inline float *gf_fft_input(const gf_fft *fft, int thread) {
  return gf_thread_scratch_of(&fft->buffers, thread);
}

// Gives the transformed lines.
gf_status gf_fft_run(const gf_fft *fft, int thread, float **lines);
