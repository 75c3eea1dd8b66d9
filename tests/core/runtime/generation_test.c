// The XLA ops that generation uses, and a key-value cache that a loop updates in place.
#include "core/runtime/session.h"
#include "executors/cpu/executor.h"
#include "tests/support/graph_builder.h"
#include "tests/support/op_check.h"

#define SIX "int32[2,3] 1 2 3 4 5 6"

TEST(dynamic_slices_are_moved_back_inside) {
  assert_op("XlaDynamicSlice(" SIX "; int32[2] 1 1; int32[2] 1 2)", "int32[1,2] 5 6");
  assert_op("XlaDynamicSlice(" SIX "; int64[2] -4 9; int64[2] 1 2)", "int32[1,2] 2 3");
  assert_op("XlaDynamicUpdateSlice(" SIX "; int32[2,1] 8 9; int32[2] 0 1)",
            "int32[2,3] 1 8 3 4 9 6");
  assert_op("XlaDynamicUpdateSlice(" SIX "; int32[1,2] 8 9; int32[2] 7 7)",
            "int32[2,3] 1 2 3 4 8 9");
  assert_op("XlaDynamicUpdateSlice(" SIX "; int32[2,0]; int32[2] 0 3)", SIX);
  assert_op_refused("XlaDynamicSlice(" SIX "; int32[2] 0; int32[2] 1 4)", "does not fit");
  assert_op_refused("XlaDynamicSlice(" SIX "; int32[1] 0; int32[2] 1)", "number of starts");
  assert_op_refused("XlaDynamicUpdateSlice(" SIX "; int32[3] 0; int32[2] 0)", "ranks");
  assert_op_refused("XlaDynamicUpdateSlice(" SIX "; int32[3,1] 0; int32[2] 0)", "does not fit");
  assert_op_refused("XlaDynamicUpdateSlice(" SIX "; int32[1,1] 0; float[2] 0)", "its starts");
}

static gf_executors host(void) {
  gf_executors executors = {};
  gf_executor *cpu;
  assert_ok(gf_cpu_executor_create(&cpu));
  assert_ok(gf_executors_add(&executors, cpu));
  return executors;
}

// Runs `y`, the general dot of a [3,4,5] and a [5,3,2] tensor, and `z`, the Einsum that it means.
static gf_status check_dot(gf_bytes numbers) {
  GF_SCRATCH(arena, test_context());
  GF_AUTO_MODULE(module);
  module = test_module(
      "a = Placeholder() dtype=float; b = Const() float[5,3,2] random;"
      "y = XlaDotV2(a, b) preferred_element_type=float; z = Einsum(a, b) equation='bik,kbj->bij'");
  assert_ok(gf_node_set_attr(
      module->graph, gf_graph_find(module->graph, "y"),
      (gf_attr){.name = "dimension_numbers", .kind = GF_ATTR_STRING, .string = numbers}));
  uint64_t seed = 1;
  const gf_tensor a = test_random_tensor(&arena, &seed, GF_FLOAT, GF_SHAPE(3, 4, 5), -1, 1);
  gf_executors executors = host();
  gf_tensor *planned;
  gf_status status = test_try_run(&arena, module, &executors, "a", &a, "y", &planned);
  gf_executors_destroy(&executors);
  GF_TRY(status);
  const gf_tensor *generic = test_run(&arena, module, NULL, "a", &a, "y z");
  assert_tensors_close(&generic[0], &generic[1], 1e-5);
  assert_tensors_close(planned, &generic[1], 1e-5);
  return GF_OK;
}

#define NUMBERS(text) ((gf_bytes){(const uint8_t *)(text), sizeof(text) - 1})

TEST(a_general_dot_is_an_einsum) {
  assert_ok(check_dot(NUMBERS("\x0a\1\2\x12\1\0\x1a\1\0\x22\1\1")));
  assert_ok(check_dot(NUMBERS("\x08\2\x10\0\x18\0\x20\1")));
  assert_fails(check_dot(NUMBERS("\x0a\5\2")), GF_INVALID_ARGUMENT, "malformed");
  assert_fails(check_dot(NUMBERS("\x08\2")), GF_INVALID_ARGUMENT, "pairs 1 axes with 0");
  assert_fails(check_dot(NUMBERS("\x08\3\x10\0")), GF_INVALID_ARGUMENT, "does not exist");
  assert_fails(check_dot(NUMBERS("\x08\1\x10\0")), GF_INVALID_ARGUMENT, "4 and 5");
}

enum { POSITIONS = 1 << 18, TURNS = 5 };

TEST(a_loop_updates_its_cache_in_place_but_never_an_input) {
  GF_SCRATCH(arena, test_context());
  GF_AUTO_MODULE(module);
  module = test_module(
      "x = Placeholder() dtype=int32; zero = Const() int32[] 0;"
      "y = While(zero, x) cond:func=more body:func=turn T=[int32,int32]");
  test_add_function(module, "more", "i:int32 cache:int32", "go",
                    "n = Const() int32[] 5; go = Less(i, n)");
  test_add_function(
      module, "turn", "i:int32 cache:int32", "next updated",
      "one = Const() int32[] 1; next = AddV2(i, one); at = Pack(i); item = Pack(next);"
      "updated = XlaDynamicUpdateSlice(cache, item, at)");
  gf_executors executors = host();
  const gf_interface interface = test_interface(module, "x", "y:1");
  gf_session *session;
  assert_ok(gf_session_create(test_context(), module, &interface,
                              &(gf_session_options){.executors = &executors}, &session));
  gf_tensor *x = gf_tensors_in_arena(&arena, 2), *y = x + 1;
  assert_ok(gf_tensor_create(test_context()->budget, GF_INT32, &GF_SHAPE(POSITIONS), x));
  memset(x->data, 0, gf_tensor_bytes(x));
  // There is room for one copy of the cache, but not for two.
  gf_context tight = *test_context();
  tight.budget = gf_budget_create(NULL, gf_tensor_bytes(x) * 3 / 2, "memory for a run");
  assert_ok(gf_session_run(session, &tight, x, y, NULL));
  for (int i = 0; i < 2 * TURNS; i++) {
    assert_int_equal(gf_tensor_int(x, i), 0);
    assert_int_equal(gf_tensor_int(y, i), i < TURNS ? i + 1 : 0);
  }
  gf_budget_release(tight.budget);
  gf_session_destroy(session);
  gf_executors_destroy(&executors);
}

TEST(a_cache_that_is_read_later_keeps_its_old_elements) {
  GF_SCRATCH(arena, test_context());
  GF_AUTO_MODULE(module);
  module = test_module(
      "x = Placeholder() dtype=int32; old = Neg(x); at = Const() int32[1] 1;"
      "new = XlaDynamicUpdateSlice(old, at, at); y = Sub(new, old)");
  const gf_tensor x = TEST_TENSOR(&arena, GF_INT32, GF_SHAPE(3), 1, 2, 3);
  const gf_tensor expected = TEST_TENSOR(&arena, GF_INT32, GF_SHAPE(3), 0, 3, 0);
  gf_executors executors = host();
  assert_true(gf_tensor_equal(test_run(&arena, module, &executors, "x", &x, "y"), &expected));
  gf_executors_destroy(&executors);
}

RUN_TESTS(cmocka_unit_test(dynamic_slices_are_moved_back_inside),
          cmocka_unit_test(a_general_dot_is_an_einsum),
          cmocka_unit_test(a_loop_updates_its_cache_in_place_but_never_an_input),
          cmocka_unit_test(a_cache_that_is_read_later_keeps_its_old_elements))
