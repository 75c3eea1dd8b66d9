// A convolution of stride s is one of stride 1, with an s times smaller window, over an image whose
// pixels are blocks of s by s. Winograd's method can then take it.
#pragma once

#include "executors/cpu/steps/step.h"

// Rewrites the convolutions for which that pays as Winograd steps, before others are prepared.
gf_status gf_split_phases(const gf_preparation *preparation, gf_steps *steps);
