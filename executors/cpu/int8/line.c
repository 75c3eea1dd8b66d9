// Polynomials are evaluated at fractions p/q without dividing, so that all stays in integers. The
// divisions of Lagrange's interpolation go into the output matrix: by the odd part of each divisor
// as its inverse modulo 2^32, and by the even part as a shift of the result.
#include "executors/cpu/int8/line.h"

static const struct {
  int p, q;
} fractions[GF_I8_LINE_POINTS] = {{0, 1}, {1, 0},  {1, 1}, {-1, 1},
                                  {2, 1}, {-2, 1}, {1, 2}, {-1, 2}};

// The k-th of `terms` terms of a polynomial at a point.
static int monomial(int point, int k, int terms) {
  int value = 1;
  for (int i = 0; i < terms - 1; i++) {
    value *= i < k ? fractions[point].p : fractions[point].q;
  }
  return value;
}

// 2^GF_I8_LINE_LOST_BITS / divisor, modulo 2^32.
static uint32_t scaled_inverse(int divisor) {
  const int twos = __builtin_ctz((unsigned)divisor);
  const uint32_t odd = (uint32_t)(divisor / (1 << twos));
  uint32_t inverse = odd;
  while (inverse * odd != 1) {
    inverse *= 2 - inverse * odd;
  }
  return inverse << (GF_I8_LINE_LOST_BITS - twos);
}

gf_i8_line gf_i8_line_of(int axis, int outputs, int taps) {
  gf_i8_line line = {.axis = axis, .points = outputs + taps - 1, .outputs = outputs, .taps = taps};
  for (int i = 0; i < line.points; i++) {
    int16_t *product = line.input[i];
    int divisor = 1;
    product[0] = 1;
    for (int other = 0; other < line.points; other++) {
      const int p = fractions[other].p, q = fractions[other].q;
      for (int k = line.points - 1; other != i && k >= 0; k--) {
        product[k] = (int16_t)((k ? q * product[k - 1] : 0) - p * product[k]);
      }
      divisor *= other == i ? 1 : q * fractions[i].p - p * fractions[i].q;
    }
    for (int tap = 0; tap < taps; tap++) {
      line.filter[tap][i] = monomial(i, tap, taps);
    }
    for (int k = 0; k < outputs; k++) {
      line.output[k][i] = (int32_t)((uint32_t)monomial(i, k, outputs) * scaled_inverse(divisor));
    }
  }
  return line;
}
