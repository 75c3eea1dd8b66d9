// Runs passes in tests, and checks that they keep a graph's meaning.
#pragma once

#include "core/passes/pipeline.h"
#include "tests/support/graph_builder.h"

// A graph before and after some passes. Names are split by spaces.
typedef struct GF_NAMED_FIELDS test_rewriting {
  gf_module *before;
  const char *inputs, *outputs;
  const gf_pass_environment *environment;
  gf_module *after;  // Written as a GraphDef and read back.
  cJSON *report;
} test_rewriting;

void test_rewriting_free(test_rewriting *rewriting);

// Takes over the module.
#define TEST_REWRITING(name, input_names, output_names, module) \
  GF_CLEANUP(test_rewriting_free)                               \
  test_rewriting name = {.before = (module), .inputs = (input_names), .outputs = (output_names)}

// `passes` is a transform string, or a RewriterConfig if it starts with a brace.
gf_status test_try_passes(test_rewriting *rewriting, const char *passes);

// Also runs both graphs on seeded inputs of the inferred types and shapes, with unknown sizes as
// two and booleans both ways, and compares their outputs.
void test_passes(test_rewriting *rewriting, const char *passes);
void test_same_values(test_rewriting *rewriting);

// The result's ops by name, as in "BiasAdd Const*2 Conv2D Placeholder".
#define assert_ops(rewriting, expected) test_check_ops((rewriting), (expected), __FILE__, __LINE__)
void test_check_ops(const test_rewriting *rewriting, const char *expected, const char *file,
                    int line);

// A node of the result, which must be there.
const gf_node *test_result_node(const test_rewriting *rewriting, const char *name);

bool test_warned(const test_rewriting *rewriting, const char *text);
