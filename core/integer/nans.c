#include "core/integer/nans.h"

#include <math.h>

// Compilers make vector code of a loop of fixed length, and one comparison tests two numbers.
enum { BLOCK = 128 };

bool gf_floats_hold_nan(const float *values, int64_t count) {
  int32_t found = 0;
  int64_t done = 0;
  for (; done + BLOCK <= count; done += BLOCK) {
    const float *block = values + done;
    for (int i = 0; i < BLOCK / 2; i++) {
      found |= -isunordered(block[i], block[BLOCK / 2 + i]);
    }
  }
  for (; done < count; done++) {
    found |= isnan(values[done]);
  }
  return found;
}

gf_status gf_nan_refusal(const char *tensor) {
  return gf_invalid("tensor '%s' holds a NaN, which cannot be quantized to eight bits", tensor);
}
