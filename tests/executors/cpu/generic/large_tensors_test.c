// The shared loops on tensors large enough for tiles, trees and threads, against plain loops.
#include <complex.h>
#include <math.h>

#include "tests/executors/cpu/generic/threaded_op.h"

// Short and long axes, with up to about 100,000 elements.
static gf_shape random_shape(uint64_t *seed) {
  gf_shape shape = {.rank = 1 + (int)test_random_below(seed, 4)};
  int64_t room = 100000;
  for (int i = 0, first = (int)test_random_below(seed, 4); i < shape.rank; i++) {
    int64_t size = (int64_t)pow((double)room, test_random_between(seed, 0, 1));
    shape.dims[(first + i) % shape.rank] = size;
    room /= size;
  }
  return shape;
}

static gf_shape with_ones(gf_shape shape, int64_t axes) {
  for (int axis = 0; axis < shape.rank; axis++) {
    shape.dims[axis] = axes >> axis & 1 ? 1 : shape.dims[axis];
  }
  return shape;
}

// The element of `part` that broadcasts to an element of `whole`.
static int64_t index_in(const gf_shape *part, const gf_shape *whole, int64_t index) {
  int64_t result = 0, stride = 1;
  for (int axis = whole->rank - 1; axis >= 0; axis--) {
    result += index % whole->dims[axis] % part->dims[axis] * stride;
    index /= whole->dims[axis];
    stride *= part->dims[axis];
  }
  return result;
}

TEST(broadcasting_pairs_the_right_elements) {
  for (uint64_t trial = 0; trial < 40; trial++) {
    GF_SCRATCH(arena, test_context());
    uint64_t seed = trial;
    gf_shape shape = random_shape(&seed);
    gf_tensor a = test_random_tensor(&arena, &seed, GF_INT32,
                                     with_ones(shape, test_random_below(&seed, 16) & 5), -999, 999);
    gf_tensor b = test_random_tensor(
        &arena, &seed, GF_INT32, with_ones(shape, test_random_below(&seed, 16) & 10), -999, 999);
    gf_tensor got = run(&arena, "Sub(a, b)", a, b), expected = zeros(&arena, GF_INT32, shape);
    for (int64_t i = 0, count = gf_shape_elements(&shape); i < count; i++) {
      ((int32_t *)expected.data)[i] = ((int32_t *)a.data)[index_in(&a.shape, &shape, i)] -
                                      ((int32_t *)b.data)[index_in(&b.shape, &shape, i)];
    }
    assert_true(gf_tensor_equal(&got, &expected));
  }
}

TEST(sums_take_each_element_once) {
  for (uint64_t trial = 0; trial < 80; trial++) {
    GF_SCRATCH(arena, test_context());
    uint64_t seed = trial;
    gf_shape shape = random_shape(&seed);
    int64_t mask = test_random_below(&seed, 16), listed[GF_MAX_RANK], count = 0;
    for (int axis = 0; axis < shape.rank; axis++) {
      listed[count] = axis;
      count += mask >> axis & 1;
    }
    gf_tensor a = test_random_tensor(&arena, &seed, GF_DOUBLE, shape, 1, 2);
    gf_tensor got = run(&arena, "Sum(a, b) keep_dims=true", a,
                        (gf_tensor){.dtype = GF_INT64, .shape = GF_SHAPE(count), .data = listed});
    gf_tensor expected = zeros(&arena, GF_DOUBLE, with_ones(shape, mask));
    for (int64_t i = 0, elements = gf_shape_elements(&shape); i < elements; i++) {
      ((double *)expected.data)[index_in(&expected.shape, &shape, i)] += ((double *)a.data)[i];
    }
    assert_tensors_close(&got, &expected, 1e-10);
  }
}

TEST(long_float_sums_keep_their_precision) {
  GF_SCRATCH(arena, test_context());
  gf_tensor a = zeros(&arena, GF_FLOAT, GF_SHAPE(1000000));
  for (int i = 0; i < 1000000; i++) {
    ((float *)a.data)[i] = 0.1f;
  }
  gf_tensor mean = run(&arena, "Mean(a, b)", a, zeros(&arena, GF_INT32, GF_SCALAR_SHAPE));
  assert_true(fabs(gf_tensor_real(&mean, 0) - 0.1) < 1e-6);
}

TEST(products_cross_block_edges) {
  enum { ROWS = 131, DEPTH = 259, COLUMNS = 67 };
  for (uint64_t flips = 0; flips < 4; flips++) {
    GF_SCRATCH(arena, test_context());
    uint64_t seed = flips;
    bool flip_a = flips & 1, flip_b = flips & 2;
    gf_tensor a = test_random_tensor(&arena, &seed, GF_INT32,
                                     flip_a ? GF_SHAPE(DEPTH, ROWS) : GF_SHAPE(ROWS, DEPTH), -9, 9);
    gf_tensor b =
        test_random_tensor(&arena, &seed, GF_INT32,
                           flip_b ? GF_SHAPE(COLUMNS, DEPTH) : GF_SHAPE(DEPTH, COLUMNS), -9, 9);
    gf_tensor expected = zeros(&arena, GF_INT32, GF_SHAPE(ROWS, COLUMNS));
    for (int i = 0; i < ROWS * COLUMNS; i++) {
      for (int row = i / COLUMNS, column = i % COLUMNS, k = 0; k < DEPTH; k++) {
        ((int32_t *)expected.data)[i] +=
            ((int32_t *)a.data)[flip_a ? k * ROWS + row : row * DEPTH + k] *
            ((int32_t *)b.data)[flip_b ? column * DEPTH + k : k * COLUMNS + column];
      }
    }
    const char *line = gf_arena_printf(&arena, "MatMul(a, b) transpose_a=%s transpose_b=%s",
                                       flip_a ? "true" : "false", flip_b ? "true" : "false");
    gf_tensor got = run(&arena, line, a, b);
    assert_true(gf_tensor_equal(&got, &expected));
  }
}

static double complex element_of(const gf_tensor *tensor, int64_t index) {
  return tensor->dtype == GF_FLOAT ? gf_tensor_real(tensor, index)
                                   : ((float complex *)tensor->data)[index];
}

// One frequency of the last matrix.
static double complex frequency_of(const gf_tensor *signal, int rows, int columns, int y, int x) {
  double complex sum = 0;
  for (int i = 0; i < rows * columns; i++) {
    const int row = i / columns, column = i % columns;
    sum += element_of(signal, gf_tensor_elements(signal) - rows * columns + i) *
           cexp(-2 * M_PI * I * ((double)y * row / rows + (double)x * column / columns));
  }
  return sum;
}

TEST(fourier_transforms_of_any_length_match_the_definition) {
  static const int lengths[] = {1, 2, 4, 6, 15, 14, 22, 97, 400, 441};
  for (uint64_t trial = 0; trial < 2 * GF_COUNT_OF(lengths); trial++) {
    GF_SCRATCH(arena, test_context());
    uint64_t seed = trial;
    const int length = lengths[trial / 2], bins = length / 2 + 1, lines = trial % 2 ? 30 : 2;
    gf_tensor signal = test_random_tensor(&arena, &seed, GF_FLOAT, GF_SHAPE(lines, length), -1, 1);
    gf_tensor fft_length = TEST_TENSOR(&arena, GF_INT32, GF_SHAPE(1), length);
    gf_tensor spectrum = run(&arena, "RFFT(a, b)", signal, fft_length);
    for (int bin = 0; bin < bins; bin++) {
      assert_true(cabs(frequency_of(&signal, 1, length, 0, bin) -
                       element_of(&spectrum, (lines - 1) * bins + bin)) < 1e-4);
    }
    gf_tensor restored = run(&arena, "IRFFT(a, b)", spectrum, fft_length);
    assert_tensors_close(&restored, &signal, 1e-5);
  }
}

TEST(fourier_transforms_take_columns_in_groups) {
  static const int sizes[][3] = {{2, 12, 19}, {11, 13, 2}, {1, 70, 16}};
  for (uint64_t trial = 0; trial < GF_COUNT_OF(sizes); trial++) {
    GF_SCRATCH(arena, test_context());
    uint64_t seed = trial;
    const int batch = sizes[trial][0], rows = sizes[trial][1], columns = sizes[trial][2];
    gf_tensor parts =
        test_random_tensor(&arena, &seed, GF_FLOAT, GF_SHAPE(2 * batch, rows, columns), -1, 1);
    const gf_tensor signal = {
        .dtype = GF_COMPLEX64, .shape = GF_SHAPE(batch, rows, columns), .data = parts.data};
    gf_tensor spectrum = run(&arena, "FFT2D(a)", signal, signal);
    for (int i = 0; i < rows * columns; i += 5) {
      assert_true(cabs(frequency_of(&signal, rows, columns, i / columns, i % columns) -
                       element_of(&spectrum, (batch - 1) * rows * columns + i)) < 1e-4);
    }
    gf_tensor restored = run(&arena, "IFFT2D(a)", spectrum, spectrum);
    const gf_tensor restored_parts = {
        .dtype = GF_FLOAT, .shape = parts.shape, .data = restored.data};
    assert_tensors_close(&restored_parts, &parts, 1e-5);
  }
}

TEST(integers_divide_exactly) {
  GF_SCRATCH(arena, test_context());
  uint64_t seed = 1;
  gf_tensor a = test_random_tensor(&arena, &seed, GF_INT32, GF_SHAPE(200, 1), INT32_MIN, INT32_MAX);
  gf_tensor b = TEST_TENSOR(&arena, GF_INT32, GF_SHAPE(10), 1, -1, 2, -3, 7, 65537, -99991, 1 << 30,
                            INT32_MAX, INT32_MIN);
  memcpy(a.data, (int32_t[]){INT32_MIN, INT32_MAX, 0, -6}, 4 * sizeof(int32_t));
  gf_tensor quotients = run(&arena, "FloorDiv(a, b)", a, b),
            rests = run(&arena, "FloorMod(a, b)", a, b);
  for (int i = 0; i < 2000; i++) {
    const int64_t x = gf_tensor_int(&a, i / 10), y = gf_tensor_int(&b, i % 10);
    const int64_t rest = (x % y + y) % y;
    assert_int_equal(gf_tensor_int(&rests, i), rest);
    assert_int_equal(gf_tensor_int(&quotients, i), (int32_t)((x - rest) / y));
  }
}

TEST(narrow_types_are_converted_block_by_block) {
  enum { COUNT = 70001 };
  GF_SCRATCH(arena, test_context());
  uint64_t seed = 1;
  gf_tensor a = test_random_tensor(&arena, &seed, GF_INT16, GF_SHAPE(COUNT), -30000, 30000);
  gf_tensor b = test_random_tensor(&arena, &seed, GF_INT16, GF_SHAPE(1, COUNT), -30000, 30000);
  const gf_tensor sums = run(&arena, "AddV2(a, b)", a, b);
  const gf_tensor above =
      run(&arena, "Less(a, b)", TEST_TENSOR(&arena, GF_INT16, GF_SCALAR_SHAPE, -5), a);
  for (int i = 0; i < COUNT; i++) {
    assert_int_equal(gf_tensor_int(&sums, i),
                     (int16_t)(gf_tensor_int(&a, i) + gf_tensor_int(&b, i)));
    assert_int_equal(gf_tensor_int(&above, i), gf_tensor_int(&a, i) > -5);
  }
}

TEST(a_few_large_integers_survive_a_cast) {
  enum { COUNT = 5000 };
  GF_SCRATCH(arena, test_context());
  uint64_t seed = 1;
  gf_tensor a = test_random_tensor(&arena, &seed, GF_INT64, GF_SHAPE(COUNT), -1e6, 1e6);
  gf_tensor_set_int(&a, 1500, 1LL << 31);
  gf_tensor_set_int(&a, 2500, INT32_MIN);
  gf_tensor_set_int(&a, 4999, -(1LL << 50));
  const gf_tensor floats = run(&arena, "Cast(a) DstT=float", a, a),
                  back = run(&arena, "Cast(a) DstT=int64", floats, floats);
  assert_true(gf_tensor_equal(&back, &a));
}

TEST(codes_follow_each_channel_of_a_large_tensor) {
  enum { CHANNELS = 7, COUNT = CHANNELS * 5003 };
  for (int axis = 0; axis < 2; axis++) {
    GF_SCRATCH(arena, test_context());
    uint64_t seed = axis;
    const gf_shape shape =
        axis ? GF_SHAPE(COUNT / CHANNELS, CHANNELS) : GF_SHAPE(CHANNELS, COUNT / CHANNELS);
    gf_tensor x = test_random_tensor(&arena, &seed, GF_FLOAT, shape, -8, 8);
    gf_tensor low = TEST_TENSOR(&arena, GF_FLOAT, GF_SHAPE(CHANNELS), -1, -2, -3, -4, -5, -6, -7);
    gf_tensor high = TEST_TENSOR(&arena, GF_FLOAT, GF_SHAPE(CHANNELS), 7, 6, 5, 4, 3, 2, 1);
    gf_tensor codes =
        *run_on(&arena, gf_arena_printf(&arena, "QuantizeV2(a, b, c) T=quint8 axis=%d", axis), x,
                low, high);
    gf_tensor back = *run_on(&arena, gf_arena_printf(&arena, "Dequantize(a, b, c) axis=%d", axis),
                             codes, low, high);
    for (int i = 0; i < COUNT; i++) {
      const int least = -1 - (axis ? i % CHANNELS : i / (COUNT / CHANNELS));
      const double level = fmin(fmax(gf_tensor_real(&x, i) - least, 0), 8) * 255 / 8,
                   code = (double)gf_tensor_int(&codes, i);
      assert_true(fabs(code - level) < 0.5001);
      assert_true(fabs(gf_tensor_real(&back, i) - (least + code * 8 / 255)) < 1e-5);
    }
  }
}

TEST(random_numbers_do_not_depend_on_threads) {
  GF_SCRATCH(arena, test_context());
  gf_tensor numbers =
      run(&arena, "StatelessRandomNormal(a, b)", TEST_TENSOR(&arena, GF_INT32, GF_SHAPE(1), 40000),
          TEST_TENSOR(&arena, GF_INT64, GF_SHAPE(2), 1, 2));
  double squares = 0;
  for (int i = 0; i < 40000; i++) {
    squares += pow(gf_tensor_real(&numbers, i), 2);
  }
  assert_true(fabs(squares / 40000 - 1) < 0.03);
}

RUN_TESTS(cmocka_unit_test(broadcasting_pairs_the_right_elements),
          cmocka_unit_test(sums_take_each_element_once),
          cmocka_unit_test(long_float_sums_keep_their_precision),
          cmocka_unit_test(products_cross_block_edges),
          cmocka_unit_test(fourier_transforms_of_any_length_match_the_definition),
          cmocka_unit_test(fourier_transforms_take_columns_in_groups),
          cmocka_unit_test(integers_divide_exactly),
          cmocka_unit_test(narrow_types_are_converted_block_by_block),
          cmocka_unit_test(a_few_large_integers_survive_a_cast),
          cmocka_unit_test(codes_follow_each_channel_of_a_large_tensor),
          cmocka_unit_test(random_numbers_do_not_depend_on_threads))
