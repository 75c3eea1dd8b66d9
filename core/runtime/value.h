// What travels along an edge at run time: a tensor, a list or handle, or the news that the edge is
// dead. A value holds one reference to what it carries, and belongs to one run.
#pragma once

#include "core/tensor/tensor.h"

// The first member of a TensorList, a TensorArray or an Optional.
typedef struct gf_object {
  int64_t references;
  void (*destroy)(struct gf_object *object);  // Also tells the kinds apart.
} gf_object;

// All zero is a dead value. With an object, `tensor` has only its type and shape.
typedef struct gf_runtime_value {
  gf_tensor tensor;
  gf_object *object;
} gf_runtime_value;

static inline bool gf_value_is_dead(const gf_runtime_value *value) {
  return !value->tensor.data && !value->object;
}

static inline gf_runtime_value gf_value_retain(const gf_runtime_value *value) {
  if (value->object) {
    value->object->references++;
  }
  return (gf_runtime_value){gf_tensor_retain(&value->tensor), value->object};
}

// Leaves the value dead.
static inline void gf_value_release(gf_runtime_value *value) {
  gf_tensor_release(&value->tensor);
  if (value->object && --value->object->references == 0) {
    value->object->destroy(value->object);
  }
  value->object = NULL;
}

// The same for many. Giving memory back is the one job that no deadline cuts short.
void gf_values_release(gf_runtime_value *values, size_t count);

// Moves the reference out, and leaves the value dead.
static inline gf_runtime_value gf_value_take(gf_runtime_value *value) {
  gf_runtime_value taken = *value;
  value->tensor.data = NULL;
  value->tensor.owner = NULL;
  value->object = NULL;
  return taken;
}
