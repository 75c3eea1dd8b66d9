// Whether weights are such that meeting a zero is the same as meeting nothing.
#pragma once

#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

// The floats may have any alignment.
static inline bool gf_all_finite(const void *floats, int64_t count) {
  int others = 0;
  for (int64_t i = 0; i < count; i++) {
    float value;
    memcpy(&value, (const char *)floats + i * sizeof value, sizeof value);
    others |= !(fabsf(value) < INFINITY);
  }
  return !others;
}
