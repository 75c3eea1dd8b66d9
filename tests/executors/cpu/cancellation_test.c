// Subtracting a large mean is exact, and no fold may spoil that: in the planner, in the transforms,
// in the optimizer or in an integer program.
#include <math.h>
#include <stdio.h>

#include "core/integer/lowering.h"
#include "tests/executors/cpu/machines.h"
#include "tests/support/passes.h"
#include "tests/support/random_program.h"

enum { PIXELS = 12, CHANNELS = 4 };

#define ONE_BY_ONE " strides=[1,1,1,1] padding='SAME';"
#define STANDARDIZE(input) "d = Sub(" input ", mean); y = RealDiv(d, std)"
#define NORM(input) \
  "y = FusedBatchNormV3(" input ", ones, zeros, mean, variance) is_training=false epsilon=0.0"

// Each computes (x - mean) / std.
static const char *const spellings[] = {
    STANDARDIZE("x"),
    "d = Sub(x, mean); r = Reciprocal(std); y = Mul(d, r)",
    "d = Sub(mean, x); n = Neg(std); y = RealDiv(d, n)",
    "n = Neg(mean); d = BiasAdd(x, n); y = RealDiv(d, one_std)",
    "d = Sub(x, one_mean); y = RealDiv(d, std)",
    "d = Sub(x, one_mean); e = RealDiv(d, one_std); low = Const() float[] -50.0;"
    "high = Const() float[] 50.0; y = ClipByValue(e, low, high)",
    "d = Sub(x, mean); e = AddV2(d, std); f = RealDiv(e, std); y = Sub(f, ones)",
    "m = Mul(x, ones);" STANDARDIZE("m"),
    NORM("x"),
    "y = BatchNormWithGlobalNormalization(x, mean, variance, zeros, ones) variance_epsilon=0.0 "
    "scale_after_normalization=true",
    "c = Conv2D(x, eye)" ONE_BY_ONE STANDARDIZE("c"),
    "c = Conv2D(x, eye)" ONE_BY_ONE NORM("c"),
    "c = Conv2D(x, eye)" ONE_BY_ONE "d = Sub(c, one_mean); y = RealDiv(d, one_std)",
    "c = DepthwiseConv2dNative(x, taps)" ONE_BY_ONE NORM("c"),
    "p = MaxPool(x) ksize=[1,1,1,1]" ONE_BY_ONE
    "d = Sub(p, mean); e = AddV2(d, std); f = Sub(e, std); y = RealDiv(f, std)",
    "d = Sub(x, mean); e = RealDiv(d, std); y = Conv2D(e, eye)" ONE_BY_ONE,
    "d = Sub(x, mean); c = Conv2D(d, eye)" ONE_BY_ONE "y = RealDiv(c, std)",
};

typedef struct population {
  float mean, std;
} population;

// Seconds since 1970, a latitude, and a pressure in pascals.
static const population populations[] = {
    {.mean = 1.7e9F, .std = 3600}, {.mean = 47.6F, .std = 0.003F}, {.mean = 101325, .std = 7}};

static gf_module *module_for(population of, const char *lines) {
  return test_module(
      "x = Placeholder() dtype=float shape:shape=[1,%d,1,4];"
      "mean = Const() float[4] %.9e; one_mean = Const() float[] %.9e;"
      "std = Const() float[4] %.9e; one_std = Const() float[] %.9e;"
      "variance = Const() float[4] %.9e; ones = Const() float[4] 1; zeros = Const() float[4] 0;"
      "eye = Const() float[1,1,4,4] 1 0 0 0 0 1 0 0 0 0 1 0 0 0 0 1;"
      "taps = Const() float[1,1,4,1] 1; %s",
      PIXELS, of.mean, of.mean, of.std, of.std, of.std * of.std, lines);
}

static void check_standardizes(gf_module *module, population of) {
  GF_SCRATCH(arena, test_context());
  uint64_t seed = 1;
  const gf_shape shape = GF_SHAPE(1, PIXELS, 1, CHANNELS);
  const gf_tensor x = test_random_tensor(&arena, &seed, GF_FLOAT, shape, of.mean - 2.0 * of.std,
                                         of.mean + 2.0 * of.std);
  gf_tensor expected = test_random_tensor(&arena, &seed, GF_FLOAT, shape, 0, 1);
  for (int64_t i = 0; i < gf_tensor_elements(&x); i++) {
    gf_tensor_set_real(&expected, i, (gf_tensor_real(&x, i) - of.mean) / of.std);
  }
  assert_tensors_close(test_run(&arena, module, NULL, "x", &x, "y"), &expected, 1e-6);
  check_executor_on(module, "x", &x, "y");
}

TEST(standardizing_keeps_its_digits) {
  static const char *const pipelines[] = {"{}",
                                          "fold_constants fold_batch_norms fold_old_batch_norms"};
  for (size_t i = 0; i < GF_COUNT_OF(spellings); i++) {
    for (size_t j = 0; j < GF_COUNT_OF(populations); j++) {
      TEST_REWRITING(t, "x", "y", module_for(populations[j], spellings[i]));
      check_standardizes(t.before, populations[j]);
      for (size_t k = 0; k < GF_COUNT_OF(pipelines); k++) {
        assert_ok(test_try_passes(&t, pipelines[k]));
        check_standardizes(t.after, populations[j]);
      }
    }
  }
}

TEST(a_count_less_its_total_is_exactly_zero) {
  GF_SCRATCH(arena, test_context());
  TEST_REWRITING(t, "x", "y",
                 test_module("x = Placeholder() dtype=float shape:shape=[1,1,1,9];"
                             "w = Const() float[1,1,9,2] 1; nine = Const() float[2] 9;"
                             "tenth = Const() float[2] 0.1; c = Conv2D(x, w)" ONE_BY_ONE
                             "d = Sub(c, nine); y = Mul(d, tenth)"));
  const gf_tensor x =
      TEST_TENSOR(&arena, GF_FLOAT, GF_SHAPE(1, 1, 1, 9), 1, 1, 1, 1, 1, 1, 1, 1, 1);
  assert_ok(test_try_passes(&t, "{}"));
  assert_true(gf_tensor_real(test_run(&arena, t.after, NULL, "x", &x, "y"), 0) == 0);
  check_executor_on(t.before, "x", &x, "y");
}

#define STAMPS(shape) "x = Placeholder() dtype=float shape:shape=" shape ";"

// Two timestamps that are 128 seconds apart, which is the least that floats can tell.
static void check_of_two_stamps(const char *lines, gf_shape shape, double expected) {
  GF_SCRATCH(arena, test_context());
  TEST_REWRITING(t, "x", "y", test_module("%s", lines));
  const gf_tensor x = TEST_TENSOR(&arena, GF_FLOAT, shape, 1700000128, 1700000000);
  assert_ok(test_try_passes(&t, "{}"));
  const double got = gf_tensor_real(test_run(&arena, t.after, NULL, "x", &x, "y"), 0);
  assert_true(fabs(got - expected) < 1e-6 * expected);
  check_executor_on(t.before, "x", &x, "y");
}

TEST(exact_differences_stay_exact) {
  check_of_two_stamps(STAMPS("[1,2]") "w = Const() float[2,1] 0.5 -0.5; k = Const() float[] 0.001;"
                                      "p = MatMul(x, w); y = Mul(p, k)",
                      GF_SHAPE(1, 2), 0.064);
  check_of_two_stamps(STAMPS("[1,2]") "u = Const() float[2,2] 1 1 0 0;"
                                      "v = Const() float[2,2] 0 0 -1 -1; b = Const() float[2] 0.5;"
                                      "p = MatMul(x, u); q = MatMul(x, v); s = AddV2(p, q);"
                                      "y = BiasAdd(s, b)",
                      GF_SHAPE(1, 2), 128.5);
  check_of_two_stamps(STAMPS("[1,2,1,1]") "w = Const() float[1,1,1,2] 1;"
                                          "b = Const() float[2] -1700000000;"
                                          "c = Conv2D(x, w)" ONE_BY_ONE "d = BiasAdd(c, b);"
                                          "y = AvgPool(d) ksize=[1,2,1,1] strides=[1,2,1,1] "
                                          "padding='VALID'",
                      GF_SHAPE(1, 2, 1, 1), 64);
}

#define TRAINED                                                                             \
  "x = Placeholder() dtype=float shape:shape=[1,8,8,4]; w = Const() float[1,1,4,4] random;" \
  "g = Const() float[4] 1 0.5 0.00001 2; b = Const() float[4] 0 0.3 -1 0;"                  \
  "mean = Const() float[4] 30 -2 0.5 0.5; variance = Const() float[4] 1 0.01 0 0;"          \
  "bias = Const() float[4] 0 0 0 0.5; c = Conv2D(x, w)" ONE_BY_ONE "a = BiasAdd(c, bias); %s"

// With a mean of thirty deviations, a channel that is switched off, and one that is only its bias.
TEST(ordinary_batch_norms_still_fold) {
  static const char *const norms[] = {
      "y = FusedBatchNormV3(a, g, b, mean, variance) is_training=false epsilon=0.001",
      "d = Sub(a, mean); m = Mul(d, g); y = AddV2(m, b)",
      "m = Mul(a, g); y = AddV2(m, b)",
  };
  GF_AUTO_MODULE(layer);
  layer = test_module(TRAINED, "");
  char alone[256];
  (void)snprintf(alone, sizeof alone, "%s", planned_stages(layer, "x", "a"));
  for (size_t i = 0; i < GF_COUNT_OF(norms); i++) {
    TEST_REWRITING(t, "x", "y", test_module(TRAINED, norms[i]));
    assert_string_equal(planned_stages(t.before, "x", "y"), alone);
    test_passes(&t, "{}");
    assert_ops(&t, "BiasAdd Const*2 Conv2D Placeholder");
  }
}

TEST(integer_sums_are_centred_before_they_are_scaled) {
  GF_SCRATCH(arena, test_context());
  GF_AUTO_MODULE(module);
  module = test_module(
      "x = Placeholder() dtype=float shape:shape=[1,1024];"
      "q = FakeQuantWithMinMaxArgs(x) min=0.0 max=255.0; w = Const() float[1024,1] 1;"
      "p = MatMul(q, w); mean = Const() float[1] 204800; std = Const() float[1] 7;" STANDARDIZE(
          "p"));
  uint64_t seed = 1;
  gf_tensor x = test_random_tensor(&arena, &seed, GF_FLOAT, GF_SHAPE(1, 1024), 200, 200);
  gf_tensor_set_real(&x, 0, 203);
  gf_interface interface = test_interface(module, "x", "y");
  interface.inputs.items[0].shape = x.shape;
  gf_quant_lowered lowered;
  assert_ok(gf_quant_lower(test_context(), &arena, module->graph, &interface, &lowered));
  const gf_bytes got = test_reference_outputs(
      &arena, lowered.program, (gf_bytes){.data = x.data, .size = gf_tensor_bytes(&x)});
  float y;
  memcpy(&y, got.data, sizeof y);
  assert_true(fabs(y - 3.0 / 7) < 1e-6);
}

RUN_TESTS(cmocka_unit_test(standardizing_keeps_its_digits),
          cmocka_unit_test(a_count_less_its_total_is_exactly_zero),
          cmocka_unit_test(exact_differences_stay_exact),
          cmocka_unit_test(ordinary_batch_norms_still_fold),
          cmocka_unit_test(integer_sums_are_centred_before_they_are_scaled))
