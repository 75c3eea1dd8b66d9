// A function's body refers to tensors by the names of their ops' output arguments.
#include "core/formats/graphdef.h"
#include "core/formats/text.h"
#include "core/graph/function.h"
#include "core/graph/inline.h"
#include "proto/graph.pb-c.h"
#include "tests/support/graph_builder.h"

static gf_bytes to_wire(gf_arena *arena, const ProtobufCMessageDescriptor *message,
                        const char *text) {
  GF_AUTO_BLOB(wire);
  assert_ok(
      gf_text_to_wire(test_context(), message, gf_bytes_of(text), GF_REFUSE_UNKNOWN_NAMES, &wire));
  assert_ok(gf_arena_hold(arena, wire));
  return gf_blob_bytes(wire);
}

// A graph y = f(x), where f has these nodes and returns `result`.
static gf_module *calling(const char *nodes, const char *result, const char *declared_op) {
  gf_module *module;
  assert_ok(gf_module_create(test_context(), &module));
  gf_arena *arena = &module->arena;
  const char *text = gf_arena_printf(
      arena,
      "node { name: 'x' op: 'Placeholder' attr { key: 'dtype' value { type: DT_FLOAT } } }"
      "node { name: 'y' op: 'f' input: 'x' }"
      "library { function { signature { name: 'f' input_arg { name: 'a' type: DT_FLOAT }"
      "output_arg { name: 'b' type: DT_FLOAT } } %s ret { key: 'b' value: '%s' } } }",
      nodes, result);
  // An OpList has its ops in the field where a FunctionDef has its signature.
  gf_bytes ops = to_wire(arena, &tf__function_def__descriptor, declared_op);
  assert_ok(gf_graphdef_read(test_context(), arena,
                             to_wire(arena, &tf__graph_def__descriptor, text), ops,
                             &module->graph));
  return module;
}

static int result_port(const gf_module *module) {
  const gf_function *function = gf_library_find(module->graph->library, "f");
  assert_non_null(function->body);
  return function->results[0].port;
}

static gf_status try_to_run(gf_module *module) {
  GF_SCRATCH(arena, test_context());
  gf_tensor x = TEST_TENSOR(&arena, GF_FLOAT, GF_SCALAR_SHAPE, 1), *y;
  return test_try_run(&arena, module, NULL, "x", &x, "y", &y);
}

TEST(an_output_may_follow_empty_lists) {
  GF_AUTO_MODULE(module);
  module = calling(
      "node_def { name: 'p' op: 'ParseExampleV2' attr { key: 'num_sparse' value { i: 0 } }"
      "attr { key: 'sparse_types' value { list {} } }"
      "attr { key: 'Tdense' value { list { type: [DT_INT64, DT_FLOAT] } } } }",
      "p:dense_values:1", "");
  assert_int_equal(result_port(module), 1);
}

#define MYSTERY "node_def { name: 'm' op: 'Mystery' input: 'a' attr { key: 'N' value { i: 3 } } }"

TEST(a_declared_op_keeps_its_ports_through_a_file) {
  GF_AUTO_MODULE(module);
  GF_AUTO_MODULE(again);
  module = calling(MYSTERY, "m:last:0",
                   "signature { name: 'Mystery' output_arg { name: 'first' number_attr: 'N' }"
                   "output_arg { name: 'last' } }");
  assert_int_equal(result_port(module), 3);
  ((gf_function *)module->graph->library->functions.items[0])->serialized = (gf_bytes){};
  again = test_round_trip(module);
  assert_int_equal(result_port(again), 3);
}

TEST(a_call_that_cannot_be_inlined_stays_and_its_refusal_lists_everything) {
  GF_AUTO_MODULE(module);
  module = calling(MYSTERY
                   "node_def { name: 'j' op: 'XlaCallModule' input: 'm:out:0' }"
                   "node_def { name: 't' op: 'BoostedTreesPredict' }"
                   "node_def { name: 's' op: 'SimpleMLInferenceOpWithHandle' }"
                   "node_def { name: 'r' op: 'ReadFile' }",
                   "j:output:0", "");
  assert_ok(gf_inline_all(test_context(), module->graph, &(gf_inline_options){.calls = true}));
  assert_int_equal(test_count_ops(module->graph, "f"), 1);
  const char *expected[] = {"unsupported ops: Mystery, XlaCallModule, BoostedTreesPredict",
                            "refused: ReadFile", "native_serialization=False", "boosted trees",
                            "Decision Forests"};
  for (size_t i = 0; i < GF_COUNT_OF(expected); i++) {
    assert_fails(try_to_run(module), GF_UNIMPLEMENTED, expected[i]);
  }
}

RUN_TESTS(cmocka_unit_test(an_output_may_follow_empty_lists),
          cmocka_unit_test(a_declared_op_keeps_its_ports_through_a_file),
          cmocka_unit_test(a_call_that_cannot_be_inlined_stays_and_its_refusal_lists_everything))
