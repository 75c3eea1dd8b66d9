#include "core/runtime/value.h"

void gf_values_release(gf_runtime_value *values, size_t count) {
  for (size_t i = 0; i < count; i++) {
    gf_value_release(&values[i]);
  }
}
