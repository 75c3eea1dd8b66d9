// Kernels cut a long row, window or string into spans between polls. These cross the cuts, against
// plain loops.
#include <complex.h>
#include <math.h>

#include "tests/executors/cpu/generic/threaded_op.h"

enum { LONG = 100003 };

static gf_tensor small_integers(gf_arena *arena, gf_dtype dtype, gf_shape shape) {
  static uint64_t seed = 1;
  gf_tensor whole = test_random_tensor(arena, &seed, GF_INT32, shape, -9, 9),
            tensor = zeros(arena, dtype, shape);
  for (int64_t i = 0; i < gf_tensor_elements(&tensor); i++) {
    gf_tensor_set_int(&tensor, i, gf_tensor_int(&whole, i));
  }
  return tensor;
}

static gf_tensor integer(gf_arena *arena, double value) {
  return test_tensor(arena, GF_INT32, GF_SCALAR_SHAPE, &value, 1);
}

TEST(scans_searches_and_sorts_cross_spans) {
  GF_SCRATCH(arena, test_context());
  gf_tensor x = small_integers(&arena, GF_INT32, GF_SHAPE(LONG));
  int32_t *values = x.data, total = 0;
  values[70001] = values[99000] = 10;
  const gf_tensor zero = integer(&arena, 0), greatest = run(&arena, "ArgMax(a, b)", x, zero);
  assert_int_equal(gf_tensor_int(&greatest, 0), 70001);
  const int32_t *sums = run(&arena, "Cumsum(a, b) reverse=true", x, zero).data;
  for (int i = LONG - 1; i >= 0; i--) {
    assert_int_equal(sums[i], total += values[i]);
  }
  const int32_t *order = run_on(&arena, "TopKV2(a, b)", x, integer(&arena, LONG), x)[1].data;
  const int64_t *places = run(&arena, "Where(a)", x, x).data;
  for (int value = 10; value >= -9; value--) {
    for (int i = 0; i < LONG; i++) {
      assert_true(values[i] != value || *order++ == i);
    }
  }
  for (int i = 0; i < LONG; i++) {
    assert_true(values[i] == 0 || *places++ == i);
  }
}

TEST(long_rows_are_gathered_and_scattered) {
  GF_SCRATCH(arena, test_context());
  const gf_tensor x = small_integers(&arena, GF_INT32, GF_SHAPE(3, LONG));
  const gf_tensor picks = TEST_TENSOR(&arena, GF_INT32, GF_SHAPE(3), 2, 0, 2);
  const gf_tensor places = TEST_TENSOR(&arena, GF_INT32, GF_SHAPE(3, 1), 2, 0, 2);
  const int32_t *in = x.data, *gathered = run(&arena, "Gather(a, b)", x, picks).data;
  const int32_t *placed = run_on(&arena, "TensorScatterUpdate(a, b, c)", x, places, x)->data;
  const int32_t *added = run_on(&arena, "TensorScatterAdd(a, b, c)", x, places, x)->data;
  const int32_t *dealt =
      run_on(&arena, "DynamicPartition(a, b) num_partitions=3", x, picks, x)[2].data;
  for (int i = 0; i < LONG; i++) {
    const int32_t first = in[i], second = in[LONG + i], third = in[2 * LONG + i];
    assert_true(gathered[i] == third && gathered[LONG + i] == first);
    assert_true(placed[i] == second && placed[2 * LONG + i] == third);
    assert_true(added[i] == first + second && added[2 * LONG + i] == first + 2 * third);
    assert_true(dealt[i] == first && dealt[LONG + i] == third);
  }
}

TEST(convolutions_add_all_their_terms) {
  static const int sizes[][3] = {{3, 1500, 130}, {700, 2, 3}, {2, 600, 1000}};  // Of a filter.
  for (size_t trial = 0; trial < GF_COUNT_OF(sizes); trial++) {
    GF_SCRATCH(arena, test_context());
    const int taps = sizes[trial][0], inputs = sizes[trial][1], outputs = sizes[trial][2];
    const gf_dtype dtype = trial == 2 ? GF_FLOAT : GF_INT32;
    const gf_tensor x = small_integers(&arena, dtype, GF_SHAPE(1, 1, taps, inputs));
    const gf_tensor w = small_integers(&arena, dtype, GF_SHAPE(1, taps, inputs, outputs));
    const gf_tensor y = run(&arena, "Conv2D(a, b) strides=[1,1,1,1] padding='VALID'", x, w);
    for (int c = 0; c < outputs; c++) {
      int64_t sum = 0;
      for (int i = 0; i < taps * inputs; i++) {
        sum += gf_tensor_int(&x, i) * gf_tensor_int(&w, i * outputs + c);
      }
      assert_int_equal(gf_tensor_int(&y, c), sum);
    }
  }
}

TEST(pixels_of_many_channels_are_pooled_and_resized) {
  GF_SCRATCH(arena, test_context());
  const gf_tensor x = small_integers(&arena, GF_FLOAT, GF_SHAPE(1, 1, 2, LONG));
  const gf_tensor size = TEST_TENSOR(&arena, GF_INT32, GF_SHAPE(2), 1, 1);
  const gf_tensor shift = TEST_TENSOR(&arena, GF_FLOAT, GF_SHAPE(1, 8), 1, 0, 0.5, 0, 1, 0, 0, 0);
  const gf_tensor means[] = {
      run(&arena, "AvgPool(a) ksize=[1,1,2,1] strides=[1,1,1,1] padding='VALID'", x, x),
      run(&arena, "ResizeArea(a, b)", x, size),
      *run_on(&arena, "ImageProjectiveTransformV2(a, b, c) interpolation='BILINEAR'", x, shift,
              size)};
  const float *in = x.data;
  for (size_t op = 0; op < GF_COUNT_OF(means); op++) {
    for (int c = 0; c < LONG; c++) {
      assert_true(((const float *)means[op].data)[c] == (in[c] + in[LONG + c]) / 2);
    }
  }
}

TEST(a_long_transform_matches_its_definition) {
  for (int length = LONG - 3; length <= LONG; length += 3) {  // Of small factors, and a prime.
    GF_SCRATCH(arena, test_context());
    const gf_tensor x = small_integers(&arena, GF_FLOAT, GF_SHAPE(length));
    const float complex *spectrum =
        run(&arena, "RFFT(a, b)", x, TEST_TENSOR(&arena, GF_INT32, GF_SHAPE(1), length)).data;
    for (int64_t k = 1; k <= length / 2; k += 9973) {
      double complex sum = 0;
      for (int64_t i = 0; i < length; i++) {
        sum += ((const float *)x.data)[i] * cexp(-2 * M_PI * I * (double)(i * k % length) / length);
      }
      assert_true(cabs(spectrum[k] - sum) < 0.01);
    }
  }
}

static gf_tensor one_string(gf_arena *arena, const char *pattern, int times, const char *end) {
  const size_t size = strlen(pattern);
  uint8_t *bytes = gf_arena_alloc(arena, size * times + strlen(end));
  for (int i = 0; i < times; i++) {
    gf_copy(bytes + i * size, pattern, size);
  }
  gf_copy(bytes + times * size, end, strlen(end));
  gf_tensor tensor = zeros(arena, GF_STRING, GF_SHAPE(1));
  *(gf_bytes *)tensor.data = (gf_bytes){bytes, size * times + strlen(end)};
  return tensor;
}

TEST(long_strings_keep_their_characters_and_separators) {
  GF_SCRATCH(arena, test_context());
  // A sigma at the end of a word has another form. The pattern's length is odd, so that each of its
  // bytes meets a cut.
  const gf_tensor upper = one_string(&arena, "ΑΣΑΣ ", 40000, ""),
                  lower = one_string(&arena, "ασας ", 40000, "");
  const gf_tensor lowered = run(&arena, "StringLower(a) encoding='utf-8'", upper, upper);
  assert_true(gf_tensor_equal(&lowered, &lower));
  gf_tensor separator = one_string(&arena, "", 0, "<>");
  separator.shape = GF_SCALAR_SHAPE;
  for (int before = (1 << 15) - 2; before < (1 << 15) + 4; before++) {
    const gf_tensor *parts = run_on(&arena, "StringSplitV2(a, b)",
                                    one_string(&arena, "<", before, "<>b"), separator, separator);
    assert_int_equal(gf_tensor_elements(&parts[1]), 2);
    assert_int_equal(((const gf_bytes *)parts[1].data)->size, before);
  }
  const gf_tensor same = run(&arena, "Equal(a, b)", one_string(&arena, "ab", LONG, "c"),
                             one_string(&arena, "ab", LONG, "d"));
  assert_false(gf_tensor_int(&same, 0));
}

RUN_TESTS(cmocka_unit_test(scans_searches_and_sorts_cross_spans),
          cmocka_unit_test(long_rows_are_gathered_and_scattered),
          cmocka_unit_test(convolutions_add_all_their_terms),
          cmocka_unit_test(pixels_of_many_channels_are_pooled_and_resized),
          cmocka_unit_test(a_long_transform_matches_its_definition),
          cmocka_unit_test(long_strings_keep_their_characters_and_separators))
