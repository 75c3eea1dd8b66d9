// Winograd's tiles on the inputs and filters that would spoil them.
#include <math.h>

#include "tests/executors/cpu/machines.h"
#include "tests/executors/cpu/odd_values.h"

typedef struct GF_NAMED_FIELDS layer {
  gf_shape input;
  const char *filter, *text;  // The text has the input as n0, the filter as n3 and `sizes` as n4.
  const char *sizes, *stage;
} layer;

#define PLAIN "Conv2D(n0, n3) strides=[1,1,1,1] padding="

// The filter is random, times the constant `factors`.
static gf_module *layer_module(const layer *l, const char *factors) {
  gf_module *module = test_module("unused = NoOp()");
  const char *texts[] = {
      gf_arena_printf(&module->arena, "Placeholder() dtype=float shape:shape=%s",
                      GF_SHAPE_TEXT(&l->input)),
      gf_arena_printf(&module->arena, "Const() float[%s] random", l->filter),
      gf_arena_printf(&module->arena, "Const() float%s", factors),
      "Mul(n1, n2)",
      gf_arena_printf(&module->arena, "Const() int32%s", l->sizes ? l->sizes : "[] 0"),
      l->text};
  for (size_t i = 0; i < GF_COUNT_OF(texts); i++) {
    add_with_magnitude(module, (int)i, texts[i]);
  }
  const char *stages = planned_stages(module, "n0", "n5");
  if (!strstr(stages, l->stage ? l->stage : "winograd")) {
    fail_msg("%s runs as '%s'", l->text, stages);
  }
  return module;
}

static void check_oddities(gf_module *module, gf_shape input, const char *output, uint64_t seed) {
  GF_SCRATCH(arena, test_context());
  for (oddity kind = 0; kind < ODDITIES; kind++) {
    gf_tensor x = test_random_tensor(&arena, &seed, GF_FLOAT, input, -1, 1);
    add_oddity(&seed, kind, &x);
    check_each_element(module, "n0", &x, gf_arena_printf(&arena, "n%s", output),
                       gf_arena_printf(&arena, "m%s", output), LARGEST_ERROR,
                       (int64_t)(seed % 1000));
  }
}

TEST(odd_inputs_spoil_no_neighbours) {
  const layer layers[] = {
      {.input = GF_SHAPE(2, 25, 31, 24), .filter = "3,3,24,35", .text = PLAIN "'SAME'"},
      {.input = GF_SHAPE(1, 19, 22, 20), .filter = "5,5,20,32", .text = PLAIN "'VALID'"},
      {.input = GF_SHAPE(1, 17, 17, 40), .filter = "1,7,40,40", .text = PLAIN "'SAME'"},
      {.input = GF_SHAPE(2, 17, 9, 40), .filter = "7,1,40,40", .text = PLAIN "'SAME'"},
      {.input = GF_SHAPE(1, 10, 10, 130),
       .filter = "3,3,130,150",
       .text = PLAIN "'SAME'",
       .stage = "lean"},
      {.input = GF_SHAPE(1, 61, 70, 3),
       .filter = "7,7,3,64",
       .text = "Conv2D(n0, n3) strides=[1,2,2,1] padding='SAME'",
       .stage = "phases"},
      {.input = GF_SHAPE(1, 18, 20, 48),
       .filter = "5,5,32,48",
       .sizes = "[4] 1 36 39 32",
       .text = "Conv2DBackpropInput(n4, n3, n0) strides=[1,2,2,1] padding='SAME'"}};
  for (size_t i = 0; i < GF_COUNT_OF(layers); i++) {
    GF_AUTO_MODULE(module);
    module = layer_module(&layers[i], "[] 0.05");
    check_oddities(module, layers[i].input, "5", i);
  }
}

static layer square_layer(void) {
  return (layer){.input = GF_SHAPE(1, 24, 24, 32), .filter = "3,3,32,32", .text = PLAIN "'SAME'"};
}

// The sum is stored over the residual. The wider filter is too large to keep a packed copy of.
TEST(spoiled_outputs_get_the_whole_epilogue) {
  const layer layers[] = {
      square_layer(),
      {.input = GF_SHAPE(1, 42, 42, 56), .filter = "3,3,56,56", .text = PLAIN "'SAME'"}};
  for (size_t i = 0; i < GF_COUNT_OF(layers); i++) {
    GF_AUTO_MODULE(module);
    module = layer_module(&layers[i], "[] 0.05");
    const char *texts[] = {"MaxPool(n0) ksize=[1,2,2,1] strides=[1,1,1,1] padding='SAME'",
                           i ? "Const() float[56] random" : "Const() float[32] random",
                           "Mul(n5, n7)",
                           "AddV2(n8, n7)",
                           "AddV2(n6, n9)",
                           i ? "Relu(n10)" : "Elu(n10)",
                           "AvgPool(n11) ksize=[1,1,2,1] strides=[1,1,1,1] padding='SAME'"};
    for (size_t k = 0; k < GF_COUNT_OF(texts); k++) {
      add_with_magnitude(module, 6 + (int)k, texts[k]);
    }
    const char *stages = planned_stages(module, "n0", "n12");
    assert_non_null(strstr(stages, "+bias+residual+activation"));
    check_oddities(module, layers[i].input, "12", i);
  }
}

TEST(odd_filters_spoil_nothing) {
  static const char *const factors[] = {"[3,3,32,32] inf 1",         "[3,3,32,32] 1 nan 1",
                                        "[3,3,32,32] 1 1e8 1",       "[] 1e34",
                                        "[3,3,1,1] 1 1 1 1 0",  // causal
                                        "[3,3,1,1] 1e-7 1e-7 1e-7 1"};
  const layer square = square_layer();
  for (size_t i = 0; i < GF_COUNT_OF(factors); i++) {
    GF_AUTO_MODULE(module);
    module = layer_module(&square, factors[i]);
    check_oddities(module, square.input, "5", i);
  }
}

// Channel 0 is in much larger units, and must not hide a bright pixel in channel 1. Either its
// weights make up for the units, or the first output channel does not read it at all.
TEST(a_large_channel_hides_nothing) {
  GF_SCRATCH(arena, test_context());
  const layer square = square_layer();
  const char *blind = "[32,32]";
  for (int i = 0; i < 32 * 32; i++) {
    blind = gf_arena_printf(&arena, "%s %d", blind, i % 32 > 0 || i / 32 == 1);
  }
  const char *factors[] = {"[32,1] 1e-7 1", blind};
  for (size_t i = 0; i < GF_COUNT_OF(factors); i++) {
    GF_AUTO_MODULE(module);
    module = layer_module(&square, factors[i]);
    uint64_t seed = i;
    gf_tensor x = test_random_tensor(&arena, &seed, GF_FLOAT, square.input, 0.5, 1);
    for (int64_t pixel = 0; pixel < 24 * 24; pixel++) {
      gf_tensor_set_real(&x, pixel * 32, gf_tensor_real(&x, pixel * 32) * 1e7);
    }
    gf_tensor_set_real(&x, (9 * 24 + 10) * 32 + 1, 1e6);
    check_each_element(module, "n0", &x, "n5", "m5", LARGEST_ERROR, -1);
  }
}

TEST(filters_of_small_integers_give_exact_sums) {
  static const char *const filters[] = {"1", "1 -2 3 100 7", "0.25 0.0625"};
  GF_SCRATCH(arena, test_context());
  uint64_t seed = 1;
  gf_tensor x = test_random_tensor(&arena, &seed, GF_FLOAT, GF_SHAPE(1, 24, 24, 32), 0, 256);
  for (int64_t i = 0; i < gf_tensor_elements(&x); i++) {
    gf_tensor_set_real(&x, i, floor(gf_tensor_real(&x, i)));
  }
  for (size_t i = 0; i < 2 * GF_COUNT_OF(filters) - 1; i++) {
    GF_AUTO_MODULE(module);
    module = test_module(
        "x = Placeholder() dtype=float shape:shape=[1,24,24,32];"
        "w = Const() float[3,3,32,32] %s; c = Conv2D(x, w) strides=[1,1,1,1] padding='SAME';"
        "count = Const() float[] 288; y = %s",
        filters[i / 2], i % 2 ? "RealDiv(c, count)" : "Identity(c)");
    check_each_element(module, "x", &x, "y", "c", 0, -1);
  }
}

TEST(a_sample_does_not_depend_on_the_others_of_its_batch) {
  GF_SCRATCH(arena, test_context());
  GF_AUTO_MODULE(module);
  module = test_module(
      "x = Placeholder() dtype=float shape:shape=[3,13,14,32];"
      "w = Const() float[3,3,32,32] random; y = Conv2D(x, w) strides=[1,1,1,1] padding='SAME'");
  assert_non_null(strstr(planned_stages(module, "x", "y"), "winograd"));
  uint64_t seed = 1;
  gf_tensor x = test_random_tensor(&arena, &seed, GF_FLOAT, GF_SHAPE(3, 13, 14, 32), -1, 1);
  const gf_tensor before = run_fast(&arena, module, &x);
  const int64_t sample = 13 * 14 * 32;
  for (int64_t i = 0; i < sample; i++) {
    gf_tensor_set_real(&x, i, NAN);
    gf_tensor_set_real(&x, 2 * sample + i, i < 32 ? 1e20 : 0);
  }
  const gf_tensor after = run_fast(&arena, module, &x);
  assert_memory_equal((float *)before.data + sample, (float *)after.data + sample,
                      sample * sizeof(float));
}

// Two rows of tiles by four panels of 64 channels would leave work for only eight threads.
TEST(a_large_pool_gets_narrower_panels_and_the_same_bits) {
  GF_SCRATCH(arena, test_context());
  GF_AUTO_MODULE(module);
  module = test_module(
      "x = Placeholder() dtype=float shape:shape=[1,8,28,256];"
      "w = Const() float[3,3,256,256] random; y = Conv2D(x, w) strides=[1,1,1,1] padding='SAME'");
  assert_string_equal(planned_stages(module, "x", "y"), "winograd 4x4 lean");
  uint64_t seed = 2;
  const gf_tensor x = test_random_tensor(&arena, &seed, GF_FLOAT, GF_SHAPE(1, 8, 28, 256), -1, 1);
  const gf_tensor few = run_fast(&arena, module, &x);
  int width = 0;
  const gf_tensor many = run_in_pool(&arena, module, &x, 64, &width);
  assert_in_range(width, 9, 16);
  assert_true(gf_tensor_equal(&few, &many));
  assert_tensors_close(&many, test_run(&arena, module, NULL, "x", &x, "y"), 1e-4);
}

RUN_TESTS(cmocka_unit_test(odd_inputs_spoil_no_neighbours),
          cmocka_unit_test(spoiled_outputs_get_the_whole_epilogue),
          cmocka_unit_test(odd_filters_spoil_nothing),
          cmocka_unit_test(a_large_channel_hides_nothing),
          cmocka_unit_test(filters_of_small_integers_give_exact_sums),
          cmocka_unit_test(a_sample_does_not_depend_on_the_others_of_its_batch),
          cmocka_unit_test(a_large_pool_gets_narrower_panels_and_the_same_bits))
