// The kernels that work by indices or by order, on tensors large enough for blocks and threads,
// against plain loops.
#include "tests/executors/cpu/generic/threaded_op.h"

static const int widths[] = {1, 5, 130};
enum { ELEMENTS = 90000, SEGMENTS = 37 };

static int32_t *integers(const gf_tensor *tensor) {
  return tensor->data;
}

TEST(segments_take_each_row_once) {
  for (uint64_t trial = 0; trial < 3 * GF_COUNT_OF(widths); trial++) {
    GF_SCRATCH(arena, test_context());
    uint64_t seed = trial;
    const int width = widths[trial / 3], rows = ELEMENTS / width;
    const bool sorted = trial % 3 > 0, sparse = trial % 3 == 2;
    gf_tensor data = test_random_tensor(&arena, &seed, GF_INT32, GF_SHAPE(rows, width), -99, 99);
    gf_tensor ids = test_random_tensor(&arena, &seed, GF_INT32, GF_SHAPE(rows), -3, SEGMENTS - 1);
    gf_tensor picks = test_random_tensor(&arena, &seed, GF_INT32, GF_SHAPE(rows), 0, rows - 1);
    for (int i = 0; sorted && i < rows; i++) {  // A long one, then short ones and gaps.
      integers(&ids)[i] = i < rows / 2    ? 1
                          : i == rows - 1 ? SEGMENTS - 1
                                          : i * SEGMENTS / rows / 2 * 2;
    }
    gf_tensor expected = zeros(&arena, GF_INT32, GF_SHAPE(SEGMENTS, width));
    for (int i = 0; i < rows * width; i++) {
      const int id = integers(&ids)[i / width],
                row = sparse ? integers(&picks)[i / width] : i / width;
      if (id >= 0) {
        integers(&expected)[id * width + i % width] += integers(&data)[row * width + i % width];
      }
    }
    const gf_tensor count = TEST_TENSOR(&arena, GF_INT32, GF_SCALAR_SHAPE, SEGMENTS);
    const gf_tensor *got = sparse ? run_on(&arena, "SparseSegmentSum(a, b, c)", data, picks, ids)
                           : sorted
                               ? run_on(&arena, "SegmentSum(a, b)", data, ids, ids)
                               : run_on(&arena, "UnsortedSegmentSum(a, b, c)", data, ids, count);
    assert_true(gf_tensor_equal(got, &expected));
  }
}

TEST(coordinates_find_their_rows) {
  for (uint64_t trial = 0; trial < GF_COUNT_OF(widths); trial++) {
    GF_SCRATCH(arena, test_context());
    uint64_t seed = trial;
    const int width = widths[trial], count = ELEMENTS / width;
    gf_tensor updates =
        test_random_tensor(&arena, &seed, GF_INT32, GF_SHAPE(count, width), -99, 99);
    gf_tensor places = test_random_tensor(&arena, &seed, GF_INT32, GF_SHAPE(count, 3), 0, 4);
    const gf_tensor start = zeros(&arena, GF_INT32, GF_SHAPE(5, 6, 7, width));
    const gf_tensor *sums = run_on(&arena, "TensorScatterAdd(a, b, c)", start, places, updates);
    const gf_tensor picked = run(&arena, "GatherNd(a, b)", *sums, places);
    gf_tensor expected = zeros(&arena, GF_INT32, start.shape);
    for (int i = 0; i < count * width; i++) {
      const int32_t *at = integers(&places) + i / width * 3;
      const int place = ((at[0] * 6 + at[1]) * 7 + at[2]) * width + i % width;
      integers(&expected)[place] += integers(&updates)[i];
      assert_int_equal(integers(&picked)[i], integers(sums)[place]);
    }
    assert_true(gf_tensor_equal(sums, &expected));
  }
}

TEST(partitions_keep_the_order_of_rows) {
  for (uint64_t trial = 0; trial < GF_COUNT_OF(widths); trial++) {
    GF_SCRATCH(arena, test_context());
    uint64_t seed = trial;
    const int width = widths[trial], rows = ELEMENTS / width;
    gf_tensor data = test_random_tensor(&arena, &seed, GF_INT32, GF_SHAPE(rows, width), -999, 999);
    gf_tensor parts = test_random_tensor(&arena, &seed, GF_INT32, GF_SHAPE(rows), 1, 3);
    const gf_tensor *got =
        run_on(&arena, "DynamicPartition(a, b) num_partitions=4", data, parts, parts);
    int64_t taken[4] = {0};
    for (int i = 0; i < rows * width; i++) {
      const int part = integers(&parts)[i / width];
      assert_int_equal(integers(&got[part])[taken[part]++], integers(&data)[i]);
    }
    for (int part = 0; part < 4; part++) {
      assert_int_equal(gf_tensor_elements(&got[part]), taken[part]);
    }
  }
}

TEST(bins_count_each_value_once) {
  for (uint64_t weighted = 0; weighted < 2; weighted++) {
    GF_SCRATCH(arena, test_context());
    uint64_t seed = weighted;
    const gf_shape shape = GF_SHAPE(3, ELEMENTS / 3 + 1);
    gf_tensor values = test_random_tensor(&arena, &seed, GF_INT32, shape, 0, SEGMENTS + 3);
    gf_tensor weights =
        test_random_tensor(&arena, &seed, GF_INT32, weighted ? shape : GF_SHAPE(0), -9, 9);
    gf_tensor expected = zeros(&arena, GF_INT32, GF_SHAPE(3, SEGMENTS));
    for (int64_t i = 0; i < gf_shape_elements(&shape); i++) {
      if (integers(&values)[i] < SEGMENTS) {
        integers(&expected)[i / shape.dims[1] * SEGMENTS + integers(&values)[i]] +=
            weighted ? integers(&weights)[i] : 1;
      }
    }
    const gf_tensor size = TEST_TENSOR(&arena, GF_INT32, GF_SCALAR_SHAPE, SEGMENTS);
    assert_true(gf_tensor_equal(run_on(&arena, "DenseBincount(a, b, c)", values, size, weights),
                                &expected));
  }
}

TEST(the_best_come_first_and_ties_in_order) {
  static const int sizes[][2] = {{31, 31}, {33, 33}, {1000, 1}, {1000, 70}, {777, 777}};
  for (uint64_t trial = 0; trial < GF_COUNT_OF(sizes); trial++) {
    GF_SCRATCH(arena, test_context());
    uint64_t seed = trial;
    const int rows = 20, columns = sizes[trial][0], k = sizes[trial][1];
    gf_tensor x = test_random_tensor(&arena, &seed, GF_INT32, GF_SHAPE(rows, columns), -200, 200);
    const gf_tensor count = TEST_TENSOR(&arena, GF_INT32, GF_SCALAR_SHAPE, k),
                    axis = TEST_TENSOR(&arena, GF_INT32, GF_SCALAR_SHAPE, 1);
    const gf_tensor *best = run_on(&arena, "TopKV2(a, b)", x, count, count),
                    first = run(&arena, "ArgMax(a, b)", x, axis);
    for (int row = 0; row < rows; row++) {
      int32_t *values = integers(&x) + row * columns;
      assert_int_equal(gf_tensor_int(&first, row), integers(&best[1])[row * k]);
      for (int place = row * k; place < (row + 1) * k; place++) {
        int chosen = 0;
        for (int i = 1; i < columns; i++) {
          chosen = values[i] > values[chosen] ? i : chosen;
        }
        assert_int_equal(integers(&best[1])[place], chosen);
        assert_int_equal(integers(&best[0])[place], values[chosen]);
        values[chosen] = INT32_MIN;
      }
    }
  }
}

RUN_TESTS(cmocka_unit_test(segments_take_each_row_once),
          cmocka_unit_test(coordinates_find_their_rows),
          cmocka_unit_test(partitions_keep_the_order_of_rows),
          cmocka_unit_test(bins_count_each_value_once),
          cmocka_unit_test(the_best_come_first_and_ties_in_order))
