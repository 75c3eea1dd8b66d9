// Checks of one op on tensors that op_check.h cannot spell, such as strings with spaces.
#pragma once

#include "core/graph/signature.h"
#include "executors/cpu/generic/dispatch.h"
#include "tests/support/graph_builder.h"

#define BYTES(literal) ((gf_bytes){(const uint8_t *)(literal), sizeof(literal) - 1})
#define STRING_OF(bytes) ((gf_tensor){.dtype = GF_STRING, .data = (gf_bytes[]){bytes}})
#define SCALAR(literal) STRING_OF(BYTES(literal))
#define STRINGS(...)                                                        \
  ((gf_tensor){.dtype = GF_STRING,                                          \
               .shape = GF_SHAPE(GF_COUNT_OF(((gf_bytes[]){__VA_ARGS__}))), \
               .data = (gf_bytes[]){__VA_ARGS__}})
#define PAIR(first, second) STRINGS(BYTES(first), BYTES(second))
#define INPUTS(...) (gf_tensor[]){__VA_ARGS__}, (int)GF_COUNT_OF(((gf_tensor[]){__VA_ARGS__}))
#define NUMBERS(dtype, shape, ...) TEST_TENSOR(&arena, GF_##dtype, shape, __VA_ARGS__)

// The node's inputs are called a, b, c...
static inline gf_status try_node(gf_arena *arena, const char *line, const gf_tensor *inputs,
                                 int count, gf_tensor **outputs) {
  const char *feeds = "";
  for (int i = 0; i < count; i++) {
    feeds = gf_arena_printf(arena, "%s%c = Placeholder() dtype=%s\n", feeds, 'a' + i,
                            gf_dtype_name(inputs[i].dtype));
  }
  GF_AUTO_MODULE(module);
  module = test_module("%sy = %s", feeds, line);
  const gf_node *node = module->graph->nodes[count];
  *outputs = gf_tensors_in_arena(arena, gf_node_output_count(node));
  return gf_cpu_evaluator.evaluate(test_context(), node, inputs, *outputs);
}

static inline void check(const char *line, const gf_tensor *inputs, int count, int port,
                         gf_tensor expected) {
  GF_SCRATCH(arena, test_context());
  gf_tensor *outputs;
  assert_ok(try_node(&arena, line, inputs, count, &outputs));
  if (!gf_tensor_equal(&outputs[port], &expected)) {
    fail_msg("%s gave another result", line);
  }
}

static inline void check_refused(const char *line, const gf_tensor *inputs, int count,
                                 const char *text) {
  GF_SCRATCH(arena, test_context());
  gf_tensor *outputs;
  assert_fails(try_node(&arena, line, inputs, count, &outputs), GF_INVALID_ARGUMENT, text);
}
