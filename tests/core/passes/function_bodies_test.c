// The optimizer inside loops and branches.
#include <stdio.h>

#include "core/graph/function.h"
#include "tests/support/passes.h"

// Computes x * 6 + x, with a constant to fold, duplicates, and ops that change nothing.
#define WASTEFUL                                                                       \
  "two = Const() float[] 2; three = Const() float[] 3; six = Mul(two, three);"         \
  "one = Const() float[] 1; same = Mul(x, one); read = Identity(same); a = Neg(read);" \
  "b = Neg(a); m = Mul(b, six); y = AddV2(m, x)"
#define INPUTS "x = Placeholder() dtype=float shape:shape=[2,3];"

static const gf_graph *body_of(const test_rewriting *t, const char *name) {
  const gf_function *function = gf_library_find(t->after->graph->library, name);
  assert_non_null(function);
  assert_non_null(function->body);
  return function->body;
}

static void assert_lean(const gf_graph *body) {
  assert_int_equal(test_count_ops(body, "Mul"), 1);
  assert_int_equal(test_count_ops(body, "Neg") + test_count_ops(body, "Identity"), 0);
}

static gf_module *loop_module(const char *step) {
  gf_module *module = test_module(INPUTS "zero = Const() int32[] 0");
  test_add_function(module, "wasteful", "x:float", "y", WASTEFUL);
  test_add_function(module, "more", "i:int32 x:float", "go",
                    "limit = Const() int32[] 3; go = Less(i, limit)");
  char lines[1024];
  (void)snprintf(lines, sizeof lines, "step = Const() int32[] 1; next = AddV2(i, step); %s", step);
  test_add_function(module, "turn", "i:int32 x:float", "next y", lines);
  test_add_nodes(module,
                 "loop = While(zero, x) T=[int32,float] cond:func=more body:func=turn;"
                 "out = Identity(loop:1)");
  return module;
}

TEST(a_loop_body_is_optimized) {
  TEST_REWRITING(t, "x", "out", loop_module(WASTEFUL));
  test_passes(&t, "{}");
  assert_lean(body_of(&t, "turn"));
  const cJSON *totals = cJSON_GetObjectItem(t.report, "functions");
  assert_int_equal(cJSON_GetObjectItem(totals, "count")->valueint, 2);
  assert_int_equal(cJSON_GetObjectItem(totals, "nodes_before")->valueint, 14);
  assert_int_equal(cJSON_GetObjectItem(totals, "nodes_after")->valueint, 7);
}

TEST(only_the_chosen_optimizers_run_there) {
  TEST_REWRITING(t, "x", "out", loop_module(WASTEFUL));
  test_passes(&t, "{\"optimizers\": [\"pruning\"]}");
  assert_int_equal(test_count_ops(body_of(&t, "turn"), "Identity"), 0);
  assert_int_equal(test_count_ops(body_of(&t, "turn"), "Neg"), 2);
}

TEST(a_call_in_a_body_is_inlined_and_its_function_dropped) {
  TEST_REWRITING(t, "x", "out",
                 loop_module("y = PartitionedCall(x) f:func=wasteful Tin=[float] Tout=[float]"));
  test_passes(&t, "{}");
  assert_int_equal(test_count_ops(body_of(&t, "turn"), "Mul"), 1);
  assert_null(gf_library_find(t.after->graph->library, "wasteful"));
}

TEST(branches_within_a_loop_are_optimized) {
  static const char *const choices[] = {
      "p = Less(i, step); y = If(p, x) Tcond=bool Tin=[float] Tout=[float] "
      "then_branch:func=wasteful else_branch:func=wasteful",
      "y = Case(i, x) Tin=[float] Tout=[float] branches:funcs=[wasteful,wasteful]"};
  for (size_t i = 0; i < GF_COUNT_OF(choices); i++) {
    TEST_REWRITING(t, "x", "out", loop_module(choices[i]));
    test_passes(&t, "{}");
    assert_lean(body_of(&t, "wasteful"));
  }
}

TEST(a_body_keeps_its_effects_and_assumes_no_sizes) {
  TEST_REWRITING(t, "x", "out",
                 loop_module("ok = Const() bool[] 1; check = Assert(ok, x) T=[float];"
                             "n = Size(x); f = Cast(n) DstT=float; y = Mul(x, f)"));
  test_passes(&t, "{}");
  assert_int_equal(test_count_ops(body_of(&t, "turn"), "Assert"), 1);
  assert_int_equal(test_count_ops(body_of(&t, "turn"), "Size"), 1);
  test_passes(&t, "{\"debug_stripper\": \"ON\"}");
  assert_int_equal(test_count_ops(body_of(&t, "turn"), "Assert"), 0);
}

RUN_TESTS(cmocka_unit_test(a_loop_body_is_optimized),
          cmocka_unit_test(only_the_chosen_optimizers_run_there),
          cmocka_unit_test(a_call_in_a_body_is_inlined_and_its_function_dropped),
          cmocka_unit_test(branches_within_a_loop_are_optimized),
          cmocka_unit_test(a_body_keeps_its_effects_and_assumes_no_sizes))
