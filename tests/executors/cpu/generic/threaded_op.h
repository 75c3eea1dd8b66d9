// Runs one generic kernel with one thread and with three, which must give the same bits.
#pragma once

#include "core/graph/signature.h"
#include "executors/cpu/generic/dispatch.h"
#include "tests/support/graph_builder.h"

// The line's inputs are a, b and c, as far as it has them. Gives its outputs.
static inline gf_tensor *run_on(gf_arena *arena, const char *line, gf_tensor a, gf_tensor b,
                                gf_tensor c) {
  GF_AUTO_MODULE(module);
  module = test_module(
      "a = Placeholder() dtype=%s; b = Placeholder() dtype=%s; c = Placeholder() dtype=%s; y = %s",
      gf_dtype_name(a.dtype), gf_dtype_name(b.dtype), gf_dtype_name(c.dtype), line);
  const gf_node *node = module->graph->nodes[3];
  const int count = gf_node_output_count(node);
  gf_tensor *results = gf_tensors_in_arena(arena, 2 * count);
  gf_context context = *test_context();
  for (int i = 0; i < 2; i++) {
    context.threads = 1 + 2 * i;
    assert_ok(
        gf_cpu_evaluator.evaluate(&context, node, (gf_tensor[]){a, b, c}, &results[i * count]));
  }
  for (int i = 0; i < count; i++) {
    assert_true(gf_tensor_equal(&results[i], &results[count + i]));
  }
  return results;
}

static inline gf_tensor run(gf_arena *arena, const char *line, gf_tensor a, gf_tensor b) {
  return *run_on(arena, line, a, b, b);
}

static inline gf_tensor zeros(gf_arena *arena, gf_dtype dtype, gf_shape shape) {
  gf_tensor tensor;
  assert_ok(gf_tensor_in_arena(arena, dtype, &shape, &tensor));
  memset(tensor.data, 0, gf_tensor_bytes(&tensor));
  return tensor;
}
