#include <stdio.h>

#include "tests/support/passes.h"

#define X "x = Placeholder() dtype=float shape:shape=[-1,3,3,3]; %s"

static void check(const char *optimizers, const char *lines, const char *ops) {
  GF_SCRATCH(arena, test_context());
  TEST_REWRITING(t, "x", "y", test_module(X "; y = Exp(r)", lines));
  test_passes(&t,
              gf_arena_printf(&arena, "{\"optimizers\": [%s], \"fail_on_optimizer_errors\": true}",
                              optimizers));
  assert_ops(&t, ops);
}

TEST(arithmetic_is_simplified) {
  static const char *const cases[][2] = {
      {"a = Neg(x); r = Neg(a)", "Exp Placeholder"},
      {"a = Relu(x); r = Relu(a)", "Exp Placeholder Relu"},
      {"a = Tanh(x); n = Neg(a); r = AddV2(n, x)", "Exp Placeholder Sub Tanh"},
      {"a = Tanh(x); b = Tanh(x); r = Mul(a, b)", "Exp Placeholder Square Tanh"},
      {"one = Const() float[3] 1; r = Mul(one, x)", "Exp Placeholder"},
      {"zero = Const() float[] 0; r = Sub(zero, x)", "Const Exp Placeholder Sub"},
      {"wide = Const() float[1,1,1,1,1] 1; r = Mul(wide, x)", "Const Exp Mul Placeholder"},
      {"two = Const() float[] 2; a = Tanh(x); r = Pow(a, two)", "Exp Placeholder Square Tanh"},
      {"p = Const() int32[4] 0 3 1 2; q = Const() int32[4] 0 2 3 1; a = Transpose(x, p);"
       "r = Transpose(a, q)",
       "Exp Placeholder"},
      {"p = Const() int32[4] 0 3 1 2; q = Const() int32[4] 1 0 2 3; a = Transpose(x, p);"
       "r = Transpose(a, q)",
       "Const Exp Placeholder Transpose"},
      {"s = Const() int32[1] -1; t = Const() int32[4] -1 3 3 3; a = Reshape(x, s);"
       "r = Reshape(a, t)",
       "Exp Placeholder"},
      {"p = Const() int32[4] 0 1 3 2; a = Transpose(x, p); t = Tanh(x); r = BatchMatMulV2(t, a)",
       "BatchMatMulV2 Exp Placeholder Tanh"},
  };
  for (size_t i = 0; i < GF_COUNT_OF(cases); i++) {
    check("\"arithmetic\"", cases[i][0], cases[i][1]);
  }
}

TEST(groups_are_remapped) {
  check("\"remap\"",
        "p = Const() int32[4,2] 0 0 1 0 2 1 0 0; a = Pad(x, p); w = Const() float[2,2,3,3] random;"
        "c = Conv2D(a, w) strides=[1,2,2,1] padding='VALID'; k = Const() float[] 0.25;"
        "s = Mul(c, k); m = Mul(s, k); r = Maximum(s, m)",
        "Const Conv2D Exp LeakyRelu Placeholder");
}

TEST(shapes_are_simplified) {
  check("\"shape\"",
        "s = Shape(x); axis = Const() int32[1] 0; n = Prod(s, axis); k = Rank(x); d = Sub(k, n);"
        "r = Cast(d) DstT=float",
        "Cast Const Exp Placeholder Size Sub");
}

TEST(debugging_is_stripped_with_all_that_it_needed) {
  check("\"debug_stripper\", \"dependency\"",
        "limit = Const() float[] 9; axes = Const() int32[4] 0 1 2 3; l = Less(x, limit);"
        "all = All(l, axes); check = Assert(all, x); c = CheckNumerics(x, ^check) message='';"
        "r = Print(c, l)",
        "Exp Placeholder");
}

TEST(checks_survive_the_default_optimizers) {
  TEST_REWRITING(t, "x", "y",
                 test_module(X,
                             "never = Const() bool[] 0; check = Assert(never, x); a = Neg(x);"
                             "i = Identity(a, ^check); y = Neg(i)"));
  assert_ok(test_try_passes(&t, "{}"));
  assert_ops(&t, "Assert Const Identity Placeholder");
}

TEST(calls_are_inlined) {
  TEST_REWRITING(t, "x", "y",
                 test_module(X, "c = PartitionedCall(x) f:func=f Tout=[float]; y = Abs(c)"));
  test_add_function(t.before, "f", "v:float", "r", "r = Tanh(v)");
  test_passes(&t, "{}");
  assert_ops(&t, "Abs Placeholder Tanh");
  assert_null(t.after->graph->library);
}

// Random graphs of arithmetic, identities, control edges and nested conditionals.
typedef struct GF_NAMED_FIELDS generator {
  gf_module *module;
  uint64_t seed;
  int count;
  char names[256][16];  // The tensors that are alive wherever the next node is.
  int alive;
} generator;

static const char *pick(generator *g) {
  return g->names[g->alive - 1 - test_random_below(&g->seed, GF_MIN(g->alive, 5))];
}

static void add_arithmetic(generator *g, const char *name, const char *pivot) {
  static const char *const unary[] = {"Identity", "Identity", "Neg", "Neg", "Relu", "Tanh", "Abs"};
  static const char *const binary[] = {"AddV2", "Sub", "Mul", "Maximum"};
  char control[24] = "";
  int64_t kind = test_random_below(&g->seed, 5);
  if (test_random_below(&g->seed, 4) == 0) {
    snprintf(control, sizeof control, ", ^%s", pick(g));
  }
  if (kind == 0) {
    test_add_nodes(g->module, "%s = Const(%s) float[3] %d", name, pivot,
                   (int)test_random_below(&g->seed, 3));
  } else if (kind < 3) {
    test_add_nodes(g->module, "%s = %s(%s%s)", name,
                   unary[test_random_below(&g->seed, GF_COUNT_OF(unary))], pick(g), control);
  } else {
    const char *left = pick(g);
    test_add_nodes(g->module, "%s = %s(%s, %s%s)", name,
                   binary[test_random_below(&g->seed, GF_COUNT_OF(binary))], left, pick(g),
                   control);
  }
}

static void add_nodes(generator *g, int count, int depth, const char *pivot);

static void add_conditional(generator *g, const char *name, int depth, const char *pivot) {
  static const char *const predicates[] = {"p", "yes", "no"};
  test_add_nodes(g->module, "%s/if = Identity(%s%s%s); %s/s = Switch(%s, %s/if)", name,
                 predicates[test_random_below(&g->seed, 3)], *pivot ? ", " : "", pivot, name,
                 pick(g), name);
  for (int side = 0, outside = g->alive; side < 2; side++, g->alive = outside) {
    char inner[32];
    snprintf(inner, sizeof inner, "^%s/%d", name, side);
    test_add_nodes(g->module, "%s = Identity(%s/s:%d)", inner + 1, name, side);
    snprintf(g->names[g->alive++], sizeof *g->names, "%.15s", inner + 1);
    add_nodes(g, 3, depth + 1, inner);
    test_add_nodes(g->module, "%s/r%d = Identity(%s, %s)", name, side, pick(g), inner);
  }
  test_add_nodes(g->module, "%s = Merge(%s/r0, %s/r1)", name, name, name);
}

static void add_nodes(generator *g, int count, int depth, const char *pivot) {
  for (int i = 0; i < count; i++) {
    char name[12];
    snprintf(name, sizeof name, "n%d", g->count++);
    if (depth < 2 && test_random_below(&g->seed, 6) == 0) {
      add_conditional(g, name, depth, pivot);
    } else {
      add_arithmetic(g, name, pivot);
    }
    snprintf(g->names[g->alive++], sizeof *g->names, "%s", name);
  }
}

TEST(random_graphs_keep_their_values) {
  for (uint64_t seed = 0; seed < 150; seed++) {
    char outputs[40];
    TEST_REWRITING(t, "x p", outputs,
                   test_module("x = Placeholder() dtype=float shape:shape=[3];"
                               "p = Placeholder() dtype=bool shape:shape=[];"
                               "yes = Const() bool[] 1; no = Const() bool[] 0"));
    generator g = {.module = t.before, .seed = seed, .names = {"x"}, .alive = 1};
    add_nodes(&g, 14, 0, "");
    snprintf(outputs, sizeof outputs, "%s %s", g.names[g.alive - 1], g.names[g.alive - 4]);
    test_passes(&t, "{\"fail_on_optimizer_errors\": true}");
    test_passes(&t, "remove_nodes(op=Identity) merge_duplicate_nodes fold_constants");
    test_passes(&t, "remove_control_dependencies insert_logging obfuscate_names loop dependency");
  }
}

TEST(a_write_behind_a_known_shape_stays) {
  TEST_REWRITING(
      rewriting, "x", "y",
      test_module("x = Placeholder() dtype=float shape:shape=[2];"
                  "v = VarHandleOp() dtype=float shape:shape=[2];"
                  "write = AssignVariableOp(v, x); after = Neg(x, ^write); y = Shape(after)"));
  assert_ok(test_try_passes(&rewriting, "{}"));
  assert_int_equal(test_count_ops(rewriting.after->graph, "Shape"), 0);
  assert_int_equal(test_count_ops(rewriting.after->graph, "AssignVariableOp"), 1);
}

RUN_TESTS(cmocka_unit_test(a_write_behind_a_known_shape_stays),
          cmocka_unit_test(arithmetic_is_simplified), cmocka_unit_test(groups_are_remapped),
          cmocka_unit_test(shapes_are_simplified),
          cmocka_unit_test(debugging_is_stripped_with_all_that_it_needed),
          cmocka_unit_test(checks_survive_the_default_optimizers),
          cmocka_unit_test(calls_are_inlined), cmocka_unit_test(random_graphs_keep_their_values))
