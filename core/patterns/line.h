// Composes scales and shifts, for the transforms, the planner and the integer lowering.
//
// (x - m) * s and x * s - m * s are not equally accurate. Near x = m the first is exact, and the
// second has a rounding error in proportion to m * s. So a shift moves past later arithmetic only
// if it is not far larger than the *spread* of the results: the size of their differences.
#pragma once

#include <math.h>

#include "core/patterns/view.h"

// x * scale + shift
typedef struct GF_NAMED_FIELDS gf_line {
  double scale, shift;
} gf_line;

#define GF_IDENTITY_LINE ((gf_line){.scale = 1, .shift = 0})

static inline gf_line gf_line_then(gf_line first, gf_line second) {
  return (gf_line){.scale = first.scale * second.scale,
                   .shift = first.shift * second.scale + second.shift};
}

// Whether results of that spread can bear the rounding error of a term of that size. The ratio
// costs at most six of a float's 24 bits, and is above the means of trained batch norms.
static inline bool gf_cancels_harmlessly(double term, double spread) {
  return fabs(term) <= 64 * spread;
}

// Half precision has fewer bits to spare, which counts as a smaller spread.
static inline double gf_spread_in(gf_dtype dtype, double spread) {
  return gf_dtype_size(dtype) < sizeof(float) ? spread / 8 : spread;
}

// Whether gf_line_then is as accurate as the two lines in turn.
static inline bool gf_lines_compose_harmlessly(gf_line first, gf_line second, double spread) {
  return (second.scale == 1 && second.shift == 0) ||
         gf_cancels_harmlessly(first.shift * second.scale, spread);
}

// The input that holds the weights of a convolution or a matrix product; negative for other nodes.
int gf_weights_slot(const gf_view *view, const gf_node *node);

// Selections, differences and box filters have such weights, and their sums can be exact.
static inline bool gf_is_simple_weight(double weight) {
  return weight * 256 == trunc(weight * 256);
}

// Whether these weights subtract inputs exactly. With a scale in them, each term would be rounded
// before it cancels.
bool gf_takes_exact_differences(const gf_constant *weights);

// The spread that scales and shifts of this tensor may be taken to have. It is one behind a layer,
// whose sums are rounded in any case. It is zero for a tensor whose every digit may count: an
// input, or a sum with weights such as ones and zeros.
double gf_assumed_spread(gf_view *view, gf_edge tensor);
