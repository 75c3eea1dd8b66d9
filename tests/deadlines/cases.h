// Reads the files in cases/, each line of which runs ops on large tensors of an awkward shape:
//
//   Cumsum|Cumprod(float[N]; int32 0) reverse=true
//   a = TensorArrayV3(int32 N) dtype=float && TensorArraySizeV3(a; a:1)
//   Gather(float[N-1]; int32[N] count) fails
//
// Ops split by "|" are run one after the other, in place of each other. Attributes, and tensors
// apart from the following, are written as in tests/support/graph_builder.h.
//   N, 4N, N-1, N/2, R   A large number, wherever it stands; R is its square root, rounded up.
//   count, random        As a tensor's values: 0, 1, 2..., or seeded ones below 1 (N for integers).
//   ab,\x20*N,c          A string: parts that are joined, with escapes, each maybe repeated.
// A tensor without values is all ones, or all empty strings. A case that ends in "fails" must be
// refused as invalid.
#pragma once

#include "tests/support/graph_builder.h"

typedef struct GF_NAMED_FIELDS test_case {
  const char *place;  // "file:line: op"
  gf_module *module;
  gf_interface interface;
  const gf_tensor *inputs;
  bool fails;
} test_case;

// Visits each case whose place contains `filter`, with `size` for N.
void test_visit_cases(const char *filter, int64_t size, void (*visit)(const test_case *));

// Null executors stand for the generic kernels alone.
gf_status test_run_case(const gf_context *context, const gf_executors *executors,
                        const test_case *run);
