// What small cases cannot show: tiles and threads against plain loops, and deadlines.
#include "core/tensor/convert.h"
#include "executors/cpu/generic/move.h"
#include "tests/support/op_check.h"

// A view of `source` with its axes shuffled, and some reversed, strided or repeated.
static gf_move random_view(uint64_t *seed, const gf_tensor *source, gf_shape *shape) {
  int64_t strides[GF_MAX_RANK];
  gf_shape_strides(&source->shape, strides);
  gf_move move = gf_move_between(source, source);
  for (int i = 0; i < source->shape.rank; i++) {
    int64_t step = (int64_t[]){1, 1, 1, 1, -1, 2, 0}[test_random_below(seed, 7)];
    int64_t size = source->shape.dims[i];
    move.from_offset += step < 0 ? (size - 1) * strides[i] : 0;
    gf_move_along(&move, step == 2 ? (size + 1) / 2 : size, 0, step * strides[i]);
    int64_t other = test_random_below(seed, 2) ? i : test_random_below(seed, i + 1);
    gf_move_axis added = move.axes[i];
    move.axes[i] = move.axes[other];
    move.axes[other] = added;
  }
  *shape = (gf_shape){move.rank};
  for (int64_t i = move.rank - 1, stride = 1; i >= 0; stride *= shape->dims[i--]) {
    shape->dims[i] = move.axes[i].size;
    move.axes[i].to = stride;
  }
  return move;
}

TEST(moves_match_a_plain_loop) {
  static const gf_dtype types[] = {GF_UINT8, GF_INT16,  GF_FLOAT,
                                   GF_FLOAT, GF_DOUBLE, GF_COMPLEX128};
  uint64_t seed = 1;
  for (int turn = 0; turn < 300; turn++) {
    GF_SCRATCH(arena, test_context());
    gf_shape shape = {(int)test_random_below(&seed, 5)};
    for (int64_t i = 0, room = 60000; i < shape.rank; room /= shape.dims[i++]) {
      int64_t most = (int64_t[]){4, 12, 150, 60000}[test_random_below(&seed, 4)];
      shape.dims[i] = 1 + test_random_below(&seed, GF_MIN(most, room));
    }
    gf_tensor source = test_random_tensor(&arena, &seed, types[turn % 6], shape, 0, 255), result;
    gf_move move = random_view(&seed, &source, &shape);
    assert_ok(gf_tensor_in_arena(&arena, source.dtype, &shape, &result));
    move.to = result.data;
    assert_ok(gf_move_run(test_context(), &move));
    for (int64_t i = 0, count = gf_tensor_elements(&result); i < count; i++) {
      int64_t from = move.from_offset;
      for (int axis = 0; axis < move.rank; axis++) {
        from += i / move.axes[axis].to % move.axes[axis].size * move.axes[axis].from;
      }
      assert_memory_equal((char *)result.data + i * move.width,
                          (char *)source.data + from * move.width, move.width);
    }
  }
}

// Doubles always take the direct loop, and floats of these sizes the matrix product.
TEST(convolutions_by_product_match_direct_ones) {
  static const struct {
    const char *op, *sizes, *first, *second, *attrs;
  } cases[] = {
      {"Conv3D", "", "2,5,9,8,6", "2,3,3,6,19", "strides=[1,2,1,2,1] padding='SAME'"},
      {"Conv2D", "", "2,12,17,15", "3,2,4,21",
       "strides=[1,1,2,1] dilations=[1,1,1,3] padding='SAME' data_format='NCHW'"},
      {"Conv2DBackpropInput", "int32[4] 2 17 20 9;", "3,4,9,13", "2,9,7,13",
       "strides=[1,2,3,1] dilations=[1,2,1,1] padding='SAME'"},
      {"Conv2DBackpropInput", "int32[4] 1 31 31 10;", "2,2,5,40", "1,10,10,40",
       "strides=[1,3,3,1] padding='VALID'"},
      {"Conv3DBackpropInputV2", "int32[5] 1 6 7 8 35;", "3,3,3,35,5", "1,3,4,4,5",
       "strides=[1,2,2,2,1] padding='SAME'"},
  };
  for (size_t i = 0; i < GF_COUNT_OF(cases); i++) {
    GF_SCRATCH(arena, test_context());
    gf_tensor results[2];
    for (int wide = 0; wide < 2; wide++) {
      const char *type = wide ? "double" : "float";
      results[wide] =
          *test_run_op(&arena, gf_arena_printf(&arena, "%s(%s%s[%s] random; %s[%s] random) %s",
                                               cases[i].op, cases[i].sizes, type, cases[i].first,
                                               type, cases[i].second, cases[i].attrs));
    }
    gf_tensor expected;
    assert_ok(gf_tensor_in_arena(&arena, GF_FLOAT, &results[1].shape, &expected));
    gf_convert(GF_FLOAT, expected.data, GF_DOUBLE, results[1].data, gf_tensor_elements(&expected));
    assert_tensors_close(&results[0], &expected, 1e-5);
  }
}

TEST(long_jobs_stop_at_the_deadline) {
  static const char *const calls[] = {
      "MaxPool(float[1,1500,1500,1] 1) ksize=[1,1500,1500,1] strides=[1,1,1,1] padding='SAME'",
      "Conv2D(float[1,999,999,1] 1; float[999,999,1,1] 1) strides=[1,1,1,1] padding='SAME'",
      "LRN(float[1,1,1,2000000] 1) depth_radius=2000000",
      "NonMaxSuppressionV2(float[1000000,4] 0; float[1000000] 1; int32[] 1000000; float[] 0.5)",
  };
  for (size_t i = 0; i < GF_COUNT_OF(calls); i++) {
    gf_context context = *test_context();
    context.deadline = gf_now() + 100000000;
    assert_fails(test_try_op(&context, calls[i]), GF_DEADLINE_EXCEEDED, "");
  }
}

TEST(huge_results_are_refused) {
  static const char *const calls[] = {
      "Tile(float[2,2] 1; int64[2] 4611686018427387904)",
      "Pad(float[1] 1; int64[1,2] 4611686018427387904)",
      "ResizeBilinear(float[1,1,1,1] 1; int32[2] 2147483647)",
      "DynamicStitch(int32[1] 2147483647; float[1,64] 1)",
  };
  for (size_t i = 0; i < GF_COUNT_OF(calls); i++) {
    assert_fails(test_try_op(test_context(), calls[i]), GF_RESOURCE_EXHAUSTED, "memory");
  }
}

RUN_TESTS(cmocka_unit_test(moves_match_a_plain_loop),
          cmocka_unit_test(convolutions_by_product_match_direct_ones),
          cmocka_unit_test(long_jobs_stop_at_the_deadline),
          cmocka_unit_test(huge_results_are_refused))
