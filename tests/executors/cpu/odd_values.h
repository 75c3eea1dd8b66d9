// Inputs on which a faster algorithm can go wrong, and a bound for the error of each output that
// depends only on the values which that output reads.
#pragma once

#include "tests/support/graph_builder.h"

// Relative to a magnitude: the 400 roundings that Winograd's guard allows.
#define LARGEST_ERROR (400 * 0x1p-24)

typedef enum oddity {
  ODD_NAN,
  ODD_INFINITY,
  ODD_NO_DATA,  // -3.4e38
  ODD_FILL,     // 1e20
  ODD_BRIGHT,   // A million times the rest.
  ODD_DIM,      // A millionth.
  ODD_ZERO,
  ODDITIES
} oddity;

// Puts the oddity into a few elements, pixels or rectangles of a batch of images.
void add_oddity(uint64_t *seed, oddity kind, gf_tensor *images);

// Adds node "n<index>" from the text after the equals sign, in which inputs are named likewise.
// Node "m<index>" gets the magnitude of each of its elements: what rounding errors are relative to,
// such as the sum of |weight| * magnitude over a window. NaN and infinities count as zero.
void add_with_magnitude(gf_module *module, int index, const char *text);
