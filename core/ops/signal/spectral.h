// Variants and parameters of the audio and Fourier ops.
#pragma once

#include "core/ops/math/elementwise.h"

// A Fourier op's variant is its number of axes with some of these.
enum { GF_FFT_AXES_MASK = 3, GF_FFT_INVERSE = 1 << 2, GF_FFT_REAL = 1 << 3 };

typedef struct gf_fft_params {
  int64_t lengths[3];  // Of the signal, along the last axes.
} gf_fft_params;

typedef struct GF_NAMED_FIELDS gf_spectrogram_params {
  int64_t window_size, stride, fft_length;
  bool magnitude_squared;
} gf_spectrogram_params;

typedef struct GF_NAMED_FIELDS gf_mfcc_params {
  double lowest_frequency, highest_frequency;
  int64_t bands, coefficients;
} gf_mfcc_params;
