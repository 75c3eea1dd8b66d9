#include "core/ops/inference.h"

#include "core/ops/op_table.h"
#include "tests/support/graph_builder.h"

static void check_shape(gf_module *module, const char *name, const char *expected) {
  gf_facts facts;
  gf_edge edge;
  assert_ok(
      gf_graph_infer(test_context(), &module->arena, module->graph, NULL, GF_INFER_STRICT, &facts));
  assert_true(gf_graph_find_edge(module->graph, name, &edge));
  assert_string_equal(GF_SHAPE_TEXT(&gf_facts_at(&facts, edge)->shape), expected);
}

TEST(the_table_is_well_formed) {
  const char *problem = gf_op_table_problem();
  assert_string_equal(problem ? problem : "", "");
}

TEST(partly_known_sizes_reach_a_reshape) {
  GF_AUTO_MODULE(module);
  module = test_module(
      "x = Placeholder() dtype=float shape:shape=[-1,4,6]; s = Shape(x); u = Unpack(s) num=3;"
      "area = Mul(u:1, u:2); p = Pack(u:0, area); y = Reshape(x, p)");
  check_shape(module, "y", "[?,24]");
}

TEST(a_size_that_grows_in_a_loop_is_unknown) {
  GF_AUTO_MODULE(module);
  module = test_module(
      "x = Placeholder() dtype=float shape:shape=[2,3]; p = Placeholder() dtype=bool;"
      "e = Enter(x) frame_name='f'; c = Enter(p) frame_name='f' is_constant=true; m = Merge(e, n);"
      "s = Switch(m, c); axis = Const(^m) int32 0; both = ConcatV2(s:1, s:1, axis); n = "
      "NextIteration(both); y = Exit(s);"
      "w = While(x) cond:func=any body:func=grow");
  test_add_function(module, "grow", "a:float", "b",
                    "axis = Const() int32 1; b = ConcatV2(a, a, axis)");
  check_shape(module, "y", "[?,3]");
  check_shape(module, "w", "[2,?]");
}

TEST(a_mismatch_names_the_node) {
  GF_AUTO_MODULE(module);
  module = test_module("a = Const() float[2] 1; b = Const() float[3] 1; sum = AddV2(a, b)");
  gf_facts facts;
  assert_fails(
      gf_graph_infer(test_context(), &module->arena, module->graph, NULL, GF_INFER_STRICT, &facts),
      GF_INVALID_ARGUMENT, "node 'sum'");
  assert_ok(gf_graph_infer(test_context(), &module->arena, module->graph, NULL, GF_INFER_LENIENT,
                           &facts));
}

TEST(a_million_ports_on_one_node_are_refused) {
  GF_AUTO_MODULE(module);
  module = test_module("x = Placeholder() dtype=float; u = Unpack(x) num=1000000");
  gf_facts facts;
  assert_fails(
      gf_graph_infer(test_context(), &module->arena, module->graph, NULL, GF_INFER_LENIENT, &facts),
      GF_RESOURCE_EXHAUSTED, "--max-ports");
}

RUN_TESTS(cmocka_unit_test(the_table_is_well_formed),
          cmocka_unit_test(partly_known_sizes_reach_a_reshape),
          cmocka_unit_test(a_size_that_grows_in_a_loop_is_unknown),
          cmocka_unit_test(a_mismatch_names_the_node),
          cmocka_unit_test(a_million_ports_on_one_node_are_refused))
