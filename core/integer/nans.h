// No code stands for NaN, so floats that are about to be quantized are searched for one first.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "core/base/status.h"

bool gf_floats_hold_nan(const float *values, int64_t count);

// The error for a tensor of that name which does.
gf_status gf_nan_refusal(const char *tensor);
