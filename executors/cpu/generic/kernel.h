// Generic kernels: one an op, for every type and rank. They are the fallback, the constant folder
// and the reference for the fast steps. Each file named FAMILY_kernels.c below this folder ends
// with GF_KERNEL_FAMILY(FAMILY, rows), and the build lists it.
//
// The op's `infer` has already checked attributes and shapes and left its `params`. A kernel
// checks only elements that it uses as indices. Any size may be enormous, so each of its loops is
// gf_parallel_for or one of those in core/base/polling.h.
#pragma once

#include "core/graph/graph.h"
#include "core/tensor/polled.h"

typedef struct GF_NAMED_FIELDS gf_kernel_call {
  const gf_context *context;
  gf_arena *scratch;  // Freed after the call. Strings in outputs may point into it, or into inputs.
  const gf_node *node;
  const void *params;
  int variant;  // The op's.
  const gf_tensor *inputs;
  gf_tensor *outputs;  // Allocated and uninitialised, unless the op is data-dependent.
  int input_count, output_count;
} gf_kernel_call;

typedef struct GF_TABLE_ROW gf_kernel {
  const char *op;
  // Not called when the op has outputs, all of them empty, and is not data-dependent.
  gf_status (*run)(const gf_kernel_call *call);
  // The one mechanism for element types: the values of attribute T that `run` handles itself, or
  // zero for all. For any other T, the tensors of that attribute are converted to the narrowest of
  // these types that holds it (half to float, int8 to int32, uint64 to int64 as a last resort),
  // and back afterwards.
  gf_dtypes native;
  // It has one or two inputs of type T and one output, pairs their elements, and takes no scratch
  // memory. It is then converted for a block at a time, which stays in cache.
  bool by_element;
} gf_kernel;

typedef struct gf_kernel_family {
  const gf_kernel *kernels;
  size_t count;
} gf_kernel_family;

#define GF_KERNEL_FAMILY(family, rows) \
  const gf_kernel_family gf_##family##_kernels = {rows, GF_COUNT_OF(rows)}

// For data-dependent ops: gives an output, which has its type already, a shape and storage.
gf_status gf_kernel_allocate(const gf_kernel_call *call, int output, const gf_shape *shape);
