// A rewritten graph either gives the original's answer at another size, or refuses that size.
#include "core/passes/baked_sizes.h"

#include "tests/support/passes.h"

#define X "x = Placeholder() dtype=float shape:shape=%s; %s"
#define SIZE_OF(axis)                        \
  "s = Shape(x); i = Const() int32[] " #axis \
  "; zero = Const() int32[] 0;"              \
  "n = GatherV2(s, i, zero); f = Cast(n) DstT=float; y = RealDiv(x, f)"
#define CONV(input) "w = Const() float[1,1,3,2] random; c = Conv2D(" input ", w) " ONE_BY_ONE
#define ONE_BY_ONE "strides=[1,1,1,1] padding='VALID';"
#define MIRRORED \
  "p = Const() int32[4,2] 0 0 1 1 1 1 0 0; m = MirrorPad(x, p) mode='REFLECT';" CONV("m")
#define TRANSFORMS "fold_constants fold_batch_norms strip_unused_nodes obfuscate_names"

static const char *baked_text(gf_arena *arena, gf_module *module, const char *input) {
  const gf_interface interface = test_interface(module, input, "");
  gf_shape *baked;
  assert_ok(gf_find_baked_shapes(test_context(), arena, module->graph, &interface, &baked));
  return gf_arena_printf(arena, "%s", GF_SHAPE_TEXT(baked));
}

// Doubles each size in turn.
static void check_other_sizes(const test_rewriting *t, const char *baked) {
  GF_SCRATCH(arena, test_context());
  const gf_shape declared =
      gf_placeholder_shape(t->before->graph, gf_graph_find(t->before->graph, "x"));
  const char *size = baked;
  for (int axis = 0; axis < declared.rank; axis++) {
    size = size ? strpbrk(size + (axis > 0), "[,") : NULL;
    gf_shape shape = declared;
    shape.dims[axis] *= 2;
    uint64_t seed = 1;
    const gf_tensor x = test_random_tensor(&arena, &seed, GF_FLOAT, shape, 1, 2);
    gf_tensor *got, *expected;
    gf_status status = test_try_run(&arena, t->after, NULL, "x", &x, "y", &got);
    if (size && size[1] >= '0' && size[1] <= '9') {
      assert_fails(status, GF_INVALID_ARGUMENT, "input 'x' has shape");
    } else if (status) {
      gf_status_free(status);
      assert_fails(test_try_run(&arena, t->before, NULL, "x", &x, "y", &expected),
                   GF_INVALID_ARGUMENT, "");
    } else {
      assert_tensors_close(got, test_run(&arena, t->before, NULL, "x", &x, "y"), 1e-5);
    }
  }
}

TEST(only_the_sizes_that_a_rewrite_used_are_baked_in) {
  static const struct GF_TABLE_ROW {
    const char *shape, *lines, *passes, *baked;
  } cases[] = {
      {"[1,3]", SIZE_OF(0), "{}", "[1,?]"},
      {"[1,3]", SIZE_OF(1), "{}", "[?,3]"},
      {"[1,3]", SIZE_OF(0), TRANSFORMS, "[1,?]"},
      {"[1,3]", SIZE_OF(0), "shape", "[1,3]"},
      {"[1,3]", "n = Size(x); y = Cast(n) DstT=float", "{}", "[1,3]"},
      {"[1,3]", "n = Rank(x); y = Cast(n) DstT=float", "{}", "[?,?]"},
      {"[1,3]", "s = Shape(x); u = Unpack(s) num=2; y = Cast(u:1) DstT=float", "{}", "[?,3]"},
      {"[1,3]", "s = Shape(x); v = Const() float[] 2; y = Fill(s, v)", "{}", "[1,3]"},
      {"[1,3]", "y = Relu(x)", "{}", "[...]"},
      {"[1,3]", "one = Const() float[] 1; y = Mul(x, one)", "{}", "[...]"},
      {"[1,3]", "ones = Const() float[3] 1; y = Mul(x, ones)", "{}", "[?,3]"},
      {"[1,3]", "s = Const() int32[2] -1 3; y = Reshape(x, s)", "{}", "[?,3]"},
      {"[1,3]", "b = Const() int32[2] 0; n = Const() int32[2] 1 3; y = Slice(x, b, n)", "{}",
       "[1,3]"},
      {"[2,3]", "y = Squeeze(x)", "{}", "[2,3]"},
      {"[1,4,4,3]", CONV("x") "g = Const() float[2] 2 3; y = Mul(c, g)", "{}", "[...]"},
      {"[1,4,4,3]", CONV("x") "g = Const() float[2] 2 3; y = Mul(c, g)", TRANSFORMS, "[...]"},
      {"[1,4,4,3]", MIRRORED "y = Relu(c)", "fuse_pad_and_conv", "[1,?,?,?]"},
      {"[2,4,4,3]", MIRRORED "y = Relu(c)", "fuse_pad_and_conv", "[...]"},
  };
  for (size_t i = 0; i < GF_COUNT_OF(cases); i++) {
    GF_SCRATCH(arena, test_context());
    TEST_REWRITING(t, "x", "y", test_module(X, cases[i].shape, cases[i].lines));
    test_passes(&t, cases[i].passes);
    const char *baked = baked_text(&arena, t.after, "x");
    if (!gf_streq(baked, cases[i].baked)) {
      fail_msg("'%s' has %s baked in", cases[i].lines, baked);
    }
    check_other_sizes(&t, baked);
  }
}

TEST(convolutions_are_fused_only_for_one_image) {
  static const char *const shapes[] = {"[2,4,4,3]", "[-1,4,4,3]"};
  for (size_t i = 0; i < GF_COUNT_OF(shapes); i++) {
    TEST_REWRITING(t, "x", "c", test_module(X, shapes[i], MIRRORED));
    test_passes(&t, "fuse_pad_and_conv");
    assert_ops(&t, "Const*2 Conv2D MirrorPad Placeholder");
    assert_true(test_warned(&t, "'c' stays, since its batch size is not known to be 1"));
  }
}

TEST(inputs_are_judged_apart) {
  GF_SCRATCH(arena, test_context());
  TEST_REWRITING(t, "other x", "y z",
                 test_module(X, "[1,3]",
                             SIZE_OF(0) "; other = Placeholder() dtype=float shape:shape=[5];"
                                        "z = Neg(other)"));
  test_passes(&t, "{}");
  assert_string_equal(baked_text(&arena, t.after, "x"), "[1,?]");
  assert_string_equal(baked_text(&arena, t.after, "other"), "[...]");
}

TEST(a_tensor_further_in_has_the_sizes_that_follow) {
  GF_SCRATCH(arena, test_context());
  TEST_REWRITING(first, "x", "y inner",
                 test_module("x = Placeholder() dtype=float shape:shape=[1,3]; inner = Neg(x);"
                             "n = Size(inner); f = Cast(n) DstT=float; y = RealDiv(inner, f)"));
  test_passes(&first, "{}");
  assert_string_equal(baked_text(&arena, first.after, "inner"), "[1,3]");
  TEST_REWRITING(cut, "inner", "y", gf_module_retain(first.after));
  test_passes(&cut, "strip_unused_nodes");
  assert_string_equal(baked_text(&arena, cut.after, "inner"), "[1,3]");
  assert_fails(test_try_passes(&cut, "strip_unused_nodes(shape=\"4,3\")"), GF_INVALID_ARGUMENT,
               "input 'inner' has shape [4,3]");
}

RUN_TESTS(cmocka_unit_test(only_the_sizes_that_a_rewrite_used_are_baked_in),
          cmocka_unit_test(convolutions_are_fused_only_for_one_image),
          cmocka_unit_test(inputs_are_judged_apart),
          cmocka_unit_test(a_tensor_further_in_has_the_sizes_that_follow))
