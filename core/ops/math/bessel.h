// The flags in a Bessel op's variant.
#pragma once

enum { GF_BESSEL_FIRST_ORDER = 1, GF_BESSEL_SCALED = 2 };  // Scaled by exp(-|x|).
