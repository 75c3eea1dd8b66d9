// Reduces a tensor along axes, in an order that depends on its shape alone.
#pragma once

#include "executors/cpu/generic/rows.h"

// A shape seen as [outer, length, inner] around some adjacent axes.
typedef struct GF_NAMED_FIELDS gf_axis_view {
  int64_t outer, length, inner;
} gf_axis_view;

static inline gf_axis_view gf_view_axes(const gf_shape *shape, int begin, int end) {
  return (gf_axis_view){.outer = gf_shape_product(shape, 0, begin),
                        .length = gf_shape_product(shape, begin, end),
                        .inner = gf_shape_product(shape, end, shape->rank)};
}

// Combines the input, of a type in GF_NATIVE_NUMBERS, along the axes whose bits are set. `output`
// has the same type and the remaining elements, in any shape.
gf_status gf_reduce(const gf_kernel_call *call, gf_binary_op op, const gf_tensor *input,
                    uint32_t axes, const gf_tensor *output);
