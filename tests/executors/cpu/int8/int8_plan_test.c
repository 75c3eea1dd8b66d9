// The CPU's integer kernels against the scalar reference, on every instruction set that runs here.
#include "executors/cpu/int8/plan.h"
#include "tests/support/random_program.h"

// Returns the name of the last step on the baseline, whose choice is the same on every machine.
static const char *check_program(gf_arena *arena, const gf_qprogram *code, gf_bytes inputs,
                                 int threads) {
  gf_context context = *test_context();
  context.threads = threads;
  gf_bytes expected = test_reference_outputs(arena, code, inputs);
  const gf_qtensor *tensors = gf_qprogram_tensors(code);
  const void **operands = gf_arena_zeroed(arena, code->input_count, sizeof *operands);
  for (int32_t i = 0, at = 0; i < code->input_count; at += gf_qtensor_bytes(&tensors[i++])) {
    operands[i] = gf_arena_copy(arena, inputs.data + at, gf_qtensor_bytes(&tensors[i]));
  }
  uint8_t *got = gf_arena_alloc(arena, expected.size), *end = got;
  void **results = gf_arena_zeroed(arena, code->output_count, sizeof *results);
  for (int32_t i = 0; i < code->output_count; i++) {
    results[i] = end;
    end += gf_qtensor_bytes(&tensors[gf_qprogram_outputs(code)[i]]);
  }
  const gf_i8_kernels *sets[GF_I8_MOST_INSTRUCTION_SETS];
  gf_i8_plan plan = {};
  for (int set = 0, count = gf_i8_instruction_sets(sets); set < count; set++) {
    gf_workspaces workspaces = GF_WORKSPACES(arena->budget);
    memset(got, 0xa5, expected.size);
    assert_ok(gf_i8_plan_build(&context, arena, sets[set], code, &plan));
    assert_ok(gf_i8_plan_run(&plan, &workspaces, &context,
                             (gf_i8_run){.inputs = operands, .outputs = results}));
    gf_workspaces_free(&workspaces);
    test_check_program_outputs(code, got, expected);
  }
  return plan.steps ? plan.steps[code->op_count - 1].name : "";
}

TEST(random_programs_equal_the_reference_bit_for_bit) {
  for (uint64_t number = 0; number < 400; number++) {
    GF_SCRATCH(arena, test_context());
    uint64_t seed = number;
    const gf_qprogram *code = test_random_program(&arena, &seed);
    check_program(&arena, code, test_random_program_inputs(&arena, &seed, code), 1);
  }
}

typedef struct GF_NAMED_FIELDS layer {
  int32_t images, height, width, inputs, outputs, size, pad, zero;
  int weight_limit;
  bool is_extreme;  // Every weight is at its limit, and every code 255.
  int32_t shift;
  int32_t narrow_axis;  // Counted from one: the filter has one tap along it.
} layer;

static const char *check_layer(layer l, uint64_t seed) {
  GF_SCRATCH(arena, test_context());
  gf_qbuilder builder = {.arena = &arena};
  gf_qwindow window = {
      .size = {l.size, l.size}, .stride = {1, 1}, .dilation = {1, 1}, .pad = {l.pad, l.pad}};
  if (l.narrow_axis) {
    window.size[l.narrow_axis - 1] = 1;
    window.pad[l.narrow_axis - 1] = 0;
  }
  gf_qtensor filter = GF_QTENSOR(GF_Q_I8, l.outputs, window.size[0], window.size[1], l.inputs);
  gf_qtensor output =
      GF_QTENSOR(GF_Q_U8, l.images, l.height + 2 * window.pad[0] - window.size[0] + 1,
                 l.width + 2 * window.pad[1] - window.size[1] + 1, l.outputs);
  int8_t *weights = gf_arena_alloc(&arena, gf_qtensor_count(&filter));
  for (int32_t i = 0; i < gf_qtensor_count(&filter); i++) {
    int sign = i / (gf_qtensor_count(&filter) / l.outputs) % 2 ? -1 : 1;
    weights[i] =
        (int8_t)(l.is_extreme ? sign * l.weight_limit
                              : test_random_below(&seed, 2 * l.weight_limit + 1) - l.weight_limit);
  }
  gf_qscaling *scalings = gf_arena_zeroed(&arena, l.outputs, sizeof *scalings);
  for (int32_t c = 0; c < l.outputs; c++) {
    scalings[c] = (gf_qscaling){.bias = 8192 << l.shift, .shift = l.shift, .multiplier = 20000 + c};
  }
  int32_t x =
      gf_qbuilder_input(&builder, GF_QTENSOR(GF_Q_U8, l.images, l.height, l.width, l.inputs));
  int32_t residual = gf_qbuilder_input(&builder, output);
  int32_t w = gf_qbuilder_constant(&builder, filter, weights);
  int32_t s = gf_qbuilder_constant(&builder, GF_QTENSOR(GF_Q_I32, 1, 1, l.outputs, 3), scalings);
  gf_qop op = {.kind = GF_Q_CONV,
               GF_QINPUTS(x, w, s, residual),
               .window = window,
               .zero = {l.zero},
               .multiplier = {2000},
               .fraction = 6,
               .high = 255};
  gf_qbuilder_output(&builder, gf_qbuilder_op(&builder, op, output));
  GF_AUTO_BLOB(blob);
  assert_ok(gf_qbuilder_finish(&builder, arena.budget, &blob));
  const gf_qprogram *code = (const gf_qprogram *)blob->data;
  gf_bytes inputs = test_random_program_inputs(&arena, &seed, code);
  if (l.is_extreme) {
    memset((void *)inputs.data, 255, inputs.size);
  }
  return check_program(&arena, code, inputs, 3);
}

TEST(winograd_is_exact_at_the_edges_of_images_and_blocks) {
  const layer layers[] = {{.images = 1,
                           .height = 14,
                           .width = 14,
                           .inputs = 64,
                           .outputs = 32,
                           .size = 3,
                           .pad = 1,
                           .zero = 0,
                           .weight_limit = 127,
                           .is_extreme = false,
                           .shift = 7},
                          {.images = 3,
                           .height = 19,
                           .width = 23,
                           .inputs = 35,
                           .outputs = 21,
                           .size = 3,
                           .pad = 1,
                           .zero = 131,
                           .weight_limit = 127,
                           .is_extreme = false,
                           .shift = 6},
                          {.images = 2,
                           .height = 30,
                           .width = 17,
                           .inputs = 32,
                           .outputs = 40,
                           .size = 3,
                           .pad = 0,
                           .zero = 255,
                           .weight_limit = 127,
                           .is_extreme = false,
                           .shift = 7}};
  for (size_t i = 0; i < GF_COUNT_OF(layers); i++) {
    assert_string_equal(check_layer(layers[i], i), "int8 winograd");
  }
}

TEST(winograd_along_one_axis_is_exact_for_every_filter_length) {
  for (int32_t size = 2; size <= 7; size++) {
    for (int32_t narrow = size == 3; narrow <= 2; narrow++) {
      const layer usual = {.images = 2,
                           .height = 7 + size,
                           .width = 17,
                           .inputs = 83,
                           .outputs = 70,
                           .size = size,
                           .pad = size / 2,
                           .zero = 131,
                           .weight_limit = 127,
                           .is_extreme = false,
                           .shift = 7,
                           .narrow_axis = narrow};
      const layer extreme = {.images = 1,
                             .height = 12,
                             .width = 12,
                             .inputs = 160,
                             .outputs = 64,
                             .size = size,
                             .pad = 0,
                             .zero = 0,
                             .weight_limit = 127,
                             .is_extreme = true,
                             .shift = 15,
                             .narrow_axis = narrow};
      assert_string_equal(check_layer(usual, size), "int8 winograd lines");
      assert_string_equal(check_layer(extreme, 0), "int8 winograd lines");
    }
  }
}

// 115 channels is the most whose sums Winograd can hold along both axes.
TEST(the_largest_sums_neither_saturate_nor_wrap) {
  check_layer((layer){.images = 1,
                      .height = 12,
                      .width = 12,
                      .inputs = 115,
                      .outputs = 16,
                      .size = 3,
                      .pad = 1,
                      .zero = 0,
                      .weight_limit = 127,
                      .is_extreme = true,
                      .shift = 13},
              0);
  assert_string_equal(check_layer((layer){.images = 1,
                                          .height = 12,
                                          .width = 12,
                                          .inputs = 116,
                                          .outputs = 16,
                                          .size = 3,
                                          .pad = 1,
                                          .zero = 0,
                                          .weight_limit = 127,
                                          .is_extreme = true,
                                          .shift = 13},
                                  0),
                      "int8 winograd lines");
  for (int limit = 63; limit <= 66; limit++) {
    check_layer((layer){.images = 1,
                        .height = 5,
                        .width = 5,
                        .inputs = 64,
                        .outputs = 16,
                        .size = 1,
                        .pad = 0,
                        .zero = 0,
                        .weight_limit = limit,
                        .is_extreme = true,
                        .shift = 8},
                0);
  }
}

TEST(threads_share_bands_and_blocks) {
  check_layer((layer){.images = 2,
                      .height = 31,
                      .width = 29,
                      .inputs = 48,
                      .outputs = 72,
                      .size = 1,
                      .pad = 0,
                      .zero = 7,
                      .weight_limit = 127,
                      .is_extreme = false,
                      .shift = 5},
              1);
  check_layer((layer){.images = 1,
                      .height = 7,
                      .width = 7,
                      .inputs = 256,
                      .outputs = 200,
                      .size = 1,
                      .pad = 0,
                      .zero = 99,
                      .weight_limit = 63,
                      .is_extreme = false,
                      .shift = 5},
              2);
  check_layer((layer){.images = 1,
                      .height = 24,
                      .width = 24,
                      .inputs = 7,
                      .outputs = 24,
                      .size = 5,
                      .pad = 2,
                      .zero = 200,
                      .weight_limit = 63,
                      .is_extreme = false,
                      .shift = 5},
              3);
}

RUN_TESTS(cmocka_unit_test(random_programs_equal_the_reference_bit_for_bit),
          cmocka_unit_test(winograd_is_exact_at_the_edges_of_images_and_blocks),
          cmocka_unit_test(winograd_along_one_axis_is_exact_for_every_filter_length),
          cmocka_unit_test(the_largest_sums_neither_saturate_nor_wrap),
          cmocka_unit_test(threads_share_bands_and_blocks))
