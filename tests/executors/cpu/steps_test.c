// Each kind of fast step on awkward sizes and values, and the plans that typical blocks get.
#include <math.h>
#include <stdio.h>

#include "tests/executors/cpu/machines.h"

#define INPUT(name, sizes) name " = Placeholder() dtype=float shape:shape=[" sizes "];"
#define SAME " strides=[1,1,1,1] padding='SAME';"

// Checks `y`, and releases the module. The plan's stages must contain `wanted`.
static void check(const char *inputs, const char *wanted, gf_module *module) {
  check_executor(module, inputs, "y", 1, true);
  const char *stages = planned_stages(module, inputs, "y");
  if (!strstr(stages, wanted)) {
    fail_msg("'%s' is not among the stages '%s'", wanted, stages);
  }
  gf_module_release(module);
}

static void check_plan(const char *inputs, const char *expected, gf_module *module) {
  assert_string_equal(planned_stages(module, inputs, "y"), expected);
  check(inputs, "", module);
}

TEST(functions_hold_over_the_whole_range_of_floats) {
  static const char *const ops[] = {
      "Exp",   "Sigmoid",   "Tanh", "Erf",   "Softplus",   "Elu",    "Selu", "Relu",
      "Relu6", "LeakyRelu", "Sqrt", "Rsqrt", "Reciprocal", "Square", "Neg",  "Abs"};
  static const double sizes[] = {0,  1e-30, 1e-6, 0.01, 0.3, 0.41, 1,    2.5,  7,        17,
                                 40, 80,    87,   88.6, 89,  120,  1e10, 3e37, INFINITY, NAN};
  GF_SCRATCH(arena, test_context());
  for (size_t op = 0; op < GF_COUNT_OF(ops); op++) {
    GF_AUTO_MODULE(module);
    module = test_module(INPUT("x", "") "y = %s(x)", ops[op]);
    for (size_t i = 0; i < 2 * GF_COUNT_OF(sizes); i++) {
      const gf_tensor x =
          TEST_TENSOR(&arena, GF_FLOAT, GF_SCALAR_SHAPE, i % 2 ? -sizes[i / 2] : sizes[i / 2]);
      check_relative_error(module, &x, 2e-6);
    }
  }
}

TEST(mish_holds_wherever_its_softplus_is_a_normal_number) {
  static const double values[] = {-80, -17, -2.5, -0.3, 0,    1e-6,     1,
                                  7,   19,  21,   89,   3e37, INFINITY, NAN};
  GF_SCRATCH(arena, test_context());
  GF_AUTO_MODULE(module);
  module = test_module(INPUT("x", "") "s = Softplus(x); t = Tanh(s); y = Mul(x, t)");
  for (size_t i = 0; i < GF_COUNT_OF(values); i++) {
    const gf_tensor x = TEST_TENSOR(&arena, GF_FLOAT, GF_SCALAR_SHAPE, values[i]);
    check_relative_error(module, &x, 2e-6);
  }
}

TEST(nan_and_infinity_pass_through_layers) {
  GF_SCRATCH(arena, test_context());
  uint64_t seed = 5;
  gf_tensor x = test_random_tensor(&arena, &seed, GF_FLOAT, GF_SHAPE(1, 9, 9, 5), -1, 1);
  gf_tensor_set_real(&x, 0, NAN);
  gf_tensor_set_real(&x, 202, INFINITY);
  gf_tensor_set_real(&x, 404, -INFINITY);
  GF_AUTO_MODULE(module);
  module = test_module(INPUT(
      "x", "1,9,9,5") "w = Const() float[3,3,5,7] random; d = Const() float[3,3,5,1] random; k = "
                      "Const() float[5] random;"
                      "c = Conv2D(x, w)" SAME "r = Relu6(c); e = DepthwiseConv2dNative(x, d)" SAME
                      "s = Softmax(x); m = Maximum(k, x); n = Minimum(x, k);"
                      "a = AvgPool(x) ksize=[1,3,3,1]" SAME);
  check_executor_on(module, "x", &x, "r e s m n a");
}

TEST(winograd_takes_filters_of_any_shape) {
  static const int cases[][6] = {{2, 13, 14, 3, 3, 0}, {1, 17, 17, 1, 7, 0}, {2, 17, 9, 7, 1, 0},
                                 {1, 19, 16, 5, 5, 1}, {1, 5, 130, 3, 3, 1}, {1, 15, 15, 2, 4, 0},
                                 {3, 8, 8, 3, 1, 1}};
  for (size_t i = 0; i < GF_COUNT_OF(cases); i++) {
    const int *c = cases[i];
    check("x", "winograd",
          test_module(INPUT("x", "%d,%d,%d,70") "w = Const() float[%d,%d,70,67] random; b = "
                                                "Const() float[67] random;"
                                                "c = Conv2D(x, w) strides=[1,1,1,1] padding='%s'; "
                                                "s = Mul(c, b); y = Elu(s)",
                      c[0], c[1], c[2], c[3], c[4], c[5] ? "VALID" : "SAME"));
  }
  check("x", "+residual",
        test_module(INPUT(
            "x",
            "1,14,14,64") "w = Const() float[3,3,64,64] random; r = Relu(x); c = Conv2D(x, w)" SAME
                          "y = AddV2(c, r)"));
}

TEST(a_strided_filter_goes_by_phases) {
  check("x", "phases",
        test_module(INPUT("x", "2,61,70,3") "w = Const() float[7,7,3,64] random; y = Conv2D(x, w) "
                                            "strides=[1,2,2,1] padding='SAME'"));
  check("x", "phases",
        test_module(INPUT("x", "1,75,83,3") "w = Const() float[11,9,3,70] random; r = Relu(x); y = "
                                            "Conv2D(r, w) strides=[1,3,2,1] padding='VALID'"));
}

TEST(narrow_groups_share_a_vector) {
  static const int cases[][5] = {{72, 4, 72, 3, 1}, {40, 8, 40, 3, 2}, {11, 1, 22, 3, 1},
                                 {3, 1, 24, 7, 2},  {57, 3, 76, 5, 1}, {34, 2, 34, 1, 1}};
  for (size_t i = 0; i < GF_COUNT_OF(cases); i++) {
    const int *c = cases[i];
    check("x", "depthwise",
          test_module(INPUT("x", "2,7,19,%d") "w = Const() float[%d,%d,%d,%d] random; b = Const() "
                                              "float[%d] random; r = Tanh(x);"
                                              "c = Conv2D(r, w) strides=[1,%d,%d,1] "
                                              "padding='SAME'; s = Mul(c, b); y = Relu(s)",
                      c[0], c[3], c[3], c[1], c[2], c[2], c[4], c[4]));
  }
}

TEST(few_channels_run_on_along_the_row) {
  static const char *const ops[] = {"DepthwiseConv2dNative(x, w) dilations=[1,1,2,1]",
                                    "DepthwiseConv2dNative(x, w)", "MaxPool(x) ksize=[1,2,5,1]",
                                    "AvgPool(x) ksize=[1,3,4,1]"};
  for (int turn = 0; turn < 40; turn++) {
    const int channels = 1 + turn % 5 + turn / 20 * 4, width = 3 + turn * 67 % 400;
    check(
        "x", turn % 4 < 2 ? "depthwise" : "pool",
        test_module(
            INPUT("x",
                  "2,4,%d,%d") "w = Const() float[3,%d,%d,1] random; b = Const() float[%d] random;"
                               "c = %s strides=[1,1,1,1] padding='%s'; a = BiasAdd(c, b); y = "
                               "Relu(%s)",
            width + 10, channels, 2 + turn % 3, channels, channels, ops[turn % 4],
            turn % 3 ? "SAME" : "VALID", turn % 7 < 3 ? "a" : "c"));
  }
}

TEST(a_depthwise_filter_may_be_computed) {
  for (int channels = 1; channels < 200; channels = 3 * channels + 2) {
    check("x w", "depthwise+bias+activation",
          test_module(
              INPUT("x", "2,21,23,%d") INPUT(
                  "w", "5,3,%d,1") "k = Const() float[%d] random; t = Tanh(w);"
                                   "c = DepthwiseConv2dNative(x, t) strides=[1,1,1,1] "
                                   "padding='SAME'; m = Mul(c, k); a = AddV2(m, k); y = Relu(a)",
              channels, channels, channels));
  }
}

TEST(a_filter_may_be_computed) {
  for (int turn = 0; turn < 6; turn++) {
    const int taps = 1 + turn % 3, inputs = turn % 2 ? 3 : 90, outputs = 5 + 19 * turn;
    check("x w", "conv+bias+activation",
          test_module(INPUT("x", "2,9,11,%d") INPUT(
                          "w", "%d,%d,%d,%d") "k = Const() float[%d] random; f = Tanh(w);"
                                              "c = Conv2D(x, f) strides=[1,%d,1,1] padding='SAME'; "
                                              "b = BiasAdd(c, k); y = Relu(b)",
                      inputs, taps, taps, inputs, outputs, outputs, 1 + turn / 3));
  }
}

TEST(deep_products_go_in_blocks) {
  for (int rows = 1; rows < 20; rows += 6) {
    check_plan(
        "x r", "dense+bias+residual+activation",
        test_module(
            INPUT("x", "%d,1301") INPUT(
                "r", "%d,137") "w = Const() float[137,1301] random; b = Const() float[137] random;"
                               "m = MatMul(x, w) transpose_b=true; a = BiasAdd(m, b); s = AddV2(r, "
                               "a); y = Relu(s)",
            rows, rows));
  }
  check("x", "conv",
        test_module(INPUT("x", "1,5,5,700") "w = Const() float[3,3,700,9] random; y = Conv2D(x, w) "
                                            "strides=[1,2,2,1] padding='SAME'"));
  check("x", "conv",
        test_module(INPUT(
            "x",
            "1,7,5,150") "w = Const() float[3,3,150,9] random; y = Conv2D(x, w) strides=[1,2,2,1] "
                         "padding='EXPLICIT' explicit_paddings=[0,0,5,0,1,4,0,0]"));
}

TEST(products_take_any_arrangement) {
  static const char *const cases[][3] = {
      {"2,1,9,13", "3,13,21", "BatchMatMulV2(a, b)"},
      {"2,9,13", "2,21,13", "BatchMatMul(a, b) adj_y=true"},
      {"9,13", "13,1", "MatMul(a, b)"},
      {"40,5,3", "40,3,4", "BatchMatMulV2(a, b)"},
      {"6,7,3,5", "6,5,3,3", "Einsum(a, b) equation='aibk,akbj->aibj'"},
      {"5,700", "700,300", "MatMul(a, b)"},
      {"700,133", "700,21", "MatMul(a, b) transpose_a=true"},
      {"2,13,2", "2,21,13", "BatchMatMul(a, b) adj_x=true adj_y=true"},
      {"1,13", "2,13,40", "BatchMatMulV2(a, b)"},
      {"2,7,3,10", "2,9,3,10", "Einsum(a, b) equation='aecd,abcd->acbe'"},
      {"2,3,9,7", "2,7,3,10", "Einsum(a, b) equation='acbe,aecd->abcd'"},
      {"2,9,3,10", "3,10,11", "Einsum(a, b) equation='abcd,cde->abe'"},
      {"2,9,10", "10,3,11", "Einsum(a, b) equation='abc,cde->abde'"},
      {"5,5,6", "6,7", "Einsum(a, b) equation='iij,jk->ik'"},
  };
  for (size_t i = 0; i < GF_COUNT_OF(cases); i++) {
    check("a b", "product",
          test_module(INPUT("a", "%s") INPUT("b", "%s") "y = %s", cases[i][0], cases[i][1],
                      cases[i][2]));
    check("a", "",
          test_module(INPUT("a", "%s") "b = Const() float[%s] random; y = %s", cases[i][0],
                      cases[i][1], cases[i][2]));
  }
}

TEST(deep_products_of_computed_tensors_finish_their_sums_once) {
  check("a b r", "product+bias+residual+activation",
        test_module(INPUT("a", "7,1400") INPUT("b", "1400,37") INPUT(
            "r", "7,37") "k = Const() float[37] random; m = MatMul(a, b); s = Mul(m, k);"
                         "t = BiasAdd(s, k); u = AddV2(t, r); y = Relu(u)"));
}

TEST(products_of_few_rows_finish_their_sums) {
  static const int widths[] = {1, 7, 37, 2101};
  for (int turn = 0; turn < 16; turn++) {
    const int rows = 1 + turn % 2, columns = widths[turn / 4], depth = turn % 3 ? 41 : 1;
    const bool turned = turn / 2 % 2;
    check("a b r", "product",
          test_module(INPUT("a", "%d,%d") INPUT("b", "%d,%d")
                          INPUT("r", "%d,%d") "k = Const() float[%d] random; m = MatMul(a, b) "
                                              "transpose_b=%s; s = Mul(m, k);"
                                              "t = BiasAdd(s, k); u = AddV2(t, r); y = %s(u)",
                      rows, depth, turned ? columns : depth, turned ? depth : columns, rows,
                      columns, columns, turned ? "true" : "false", turn % 5 < 3 ? "Relu" : "Tanh"));
  }
}

TEST(softmax_takes_narrow_rows) {
  for (int columns = 1; columns < 10; columns++) {
    check("x", "softmax",
          test_module(INPUT("x", "%d,%d") "y = Softmax(x)", 40 * columns + 1, columns));
  }
}

TEST(broadcasting_follows_the_generic_kernels) {
  uint64_t seed = 11;
  for (int trial = 0; trial < 150; trial++) {
    static const char *const ops[] = {"Sub", "RealDiv", "Maximum", "SquaredDifference"};
    int sizes[2][4];
    for (int axis = 0; axis < 4; axis++) {
      const int size = 2 + (int)test_random_below(&seed, axis == 3 ? 40 : 4);
      sizes[0][axis] = test_random_below(&seed, 4) ? size : 1;
      sizes[1][axis] = test_random_below(&seed, 2) ? size : 1;
    }
    const int *a = sizes[trial % 2];
    const int *b = sizes[1 - trial % 2];
    GF_AUTO_MODULE(module);
    module = test_module(
        INPUT("a", "%d,%d,%d,%d") "b = %s[%d,%d,%d,%d] %s; c = %s(a, b); y = Abs(c)", a[0], a[1],
        a[2], a[3], trial % 3 ? "Placeholder() dtype=float shape:shape=" : "Const() float", b[0],
        b[1], b[2], b[3], trial % 3 ? "" : "random",
        ops[test_random_below(&seed, GF_COUNT_OF(ops))]);
    check_executor(module, trial % 3 ? "a b" : "a", "y", seed, false);
  }
}

TEST(layer_norm_is_one_step) {
  static const char *const endings[] = {
      "i = Mul(r, g); p = Mul(x, i); n = Mul(m, i); o = Sub(b, n); y = AddV2(p, o)",
      "c = Sub(x, m); i = Mul(r, g); p = Mul(c, i); y = AddV2(p, b)",
      "c = Sub(x, m); n = Mul(r, c); p = Mul(n, g); y = AddV2(p, b)",
  };
  for (size_t i = 0; i < GF_COUNT_OF(endings); i++) {
    check_plan("x", "layer_norm+bias",
               test_module(
                   INPUT("x", "2,5,77") "last = Const() int32[1] -1; e = Const() float[] 0.001; g "
                                        "= Const() float[77] random; b = Const() float[77] random;"
                                        "m = Mean(x, last) keep_dims=true; stop = StopGradient(m); "
                                        "d = SquaredDifference(x, stop); v = Mean(d, last) "
                                        "keep_dims=true; ve = AddV2(v, e); r = Rsqrt(ve); %s",
                   endings[i]));
  }
}

TEST(an_inverted_residual_block_stays_in_cache) {
  check_plan("x", "conv+activation, depthwise+activation, conv+residual",
             test_module(INPUT(
                 "x", "1,64,64,8") "e = Const() float[1,1,8,96] random; d = Const() "
                                   "float[3,3,96,1] random; p = Const() float[1,1,96,8] random;"
                                   "a = Conv2D(x, e)" SAME
                                   "b = Relu6(a); c = DepthwiseConv2dNative(b, d)" SAME
                                   "f = Relu6(c); g = Conv2D(f, p)" SAME "y = AddV2(x, g)"));
}

TEST(joins_and_splits_copy_nothing) {
  check_plan(
      "x", "Relu; Tanh; Abs",
      test_module(INPUT("x", "3,5,16") "axis = Const() int32[] 2; a = Relu(x); b = Tanh(x); j = "
                                       "ConcatV2(a, b, axis); k = ConcatV2(j, c, axis); c = Abs(x);"
                                       "y = Identity(k)"));
  check_plan(
      "x", "Mul",
      test_module(INPUT(
          "x",
          "3,5,32") "axis = Const() int32[] 2; s = Split(axis, x) num_split=2; y = Mul(s, s:1)"));
  check("x", "",
        test_module(INPUT(
            "x",
            "3,5,9") "u = Unpack(x) num=5 axis=1; a = Relu(u:3); y = Pack(a, u, a, u:4) axis=0"));
}

TEST(a_norm_made_of_sums_is_one_stage) {
  check("x", "Square, sum, ",
        test_module(
            INPUT("x", "3,70,45") "axis = Const() int32[1] -1; s = Square(x);"
                                  "m = Mean(s, axis) keep_dims=true; r = Rsqrt(m); y = Mul(x, r)"));
  check_plan("x", "sum",
             test_module(INPUT("x", "5,3,7") "axes = Const() int32[2] 2 1; y = Sum(x, axes)"));
}

TEST(a_stride_moves_up_into_the_layers_before_it) {
  GF_AUTO_MODULE(module);
  module = test_module(INPUT(
      "x", "2,9,8,16") "w = Const() float[3,3,16,16] random; p = Const() float[1,1,16,16] random; "
                       "a = Conv2D(x, w)" SAME
                       "r = Relu(a);"
                       "b = Conv2D(r, p)" SAME
                       "s = AddV2(b, x); t = Relu(s); y = Conv2D(t, p) strides=[1,2,2,1] "
                       "padding='VALID'");
  check_executor(module, "x", "y", 1, true);
  assert_int_equal(planned_macs(module, "x", "y"), 2 * 5 * 4 * 16 * 16 * (9 + 1 + 1));
}

RUN_TESTS(cmocka_unit_test(functions_hold_over_the_whole_range_of_floats),
          cmocka_unit_test(nan_and_infinity_pass_through_layers),
          cmocka_unit_test(winograd_takes_filters_of_any_shape),
          cmocka_unit_test(a_strided_filter_goes_by_phases),
          cmocka_unit_test(narrow_groups_share_a_vector),
          cmocka_unit_test(deep_products_go_in_blocks),
          cmocka_unit_test(products_take_any_arrangement),
          cmocka_unit_test(deep_products_of_computed_tensors_finish_their_sums_once),
          cmocka_unit_test(a_filter_may_be_computed),
          cmocka_unit_test(products_of_few_rows_finish_their_sums),
          cmocka_unit_test(softmax_takes_narrow_rows),
          cmocka_unit_test(few_channels_run_on_along_the_row),
          cmocka_unit_test(a_depthwise_filter_may_be_computed),
          cmocka_unit_test(mish_holds_wherever_its_softplus_is_a_normal_number),
          cmocka_unit_test(broadcasting_follows_the_generic_kernels),
          cmocka_unit_test(layer_norm_is_one_step),
          cmocka_unit_test(an_inverted_residual_block_stays_in_cache),
          cmocka_unit_test(joins_and_splits_copy_nothing),
          cmocka_unit_test(a_norm_made_of_sums_is_one_stage),
          cmocka_unit_test(a_stride_moves_up_into_the_layers_before_it))
