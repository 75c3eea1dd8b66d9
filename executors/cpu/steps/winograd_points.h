// The interpolation points of Winograd's minimal filtering, and the matrices that follow from them.
#pragma once

#include "executors/cpu/simd/microkernels.h"

// F(outputs, taps), on 1 or 3 to GF_WINOGRAD_MAX_POINTS points.
gf_winograd_axis gf_winograd_axis_of(int outputs, int taps);

// About how many times larger the rounding error is than that of a plain sum. Errors along two
// axes multiply.
double gf_winograd_error_growth(int points);
