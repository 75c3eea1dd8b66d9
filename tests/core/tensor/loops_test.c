#include "core/tensor/loops.h"

#include "tests/support/testing.h"

// NumPy's rule, an axis at a time.
static int64_t source_of(const gf_shape *result, const gf_shape *shape, int64_t element) {
  int64_t source = 0, stride = 1;
  for (int back = 1; back <= shape->rank; back++) {
    const int64_t size = shape->dims[shape->rank - back], full = result->dims[result->rank - back];
    source += element % full % size * stride;
    element /= full;
    stride *= size;
  }
  return source;
}

TEST(merged_loops_visit_what_broadcasting_reads) {
  uint64_t seed = 1;
  for (int turn = 0; turn < 300; turn++) {
    gf_shape result = {.rank = (int)test_random_below(&seed, 6)}, shapes[GF_LOOP_TENSORS];
    for (int axis = 0; axis < result.rank; axis++) {
      result.dims[axis] = 1 + test_random_below(&seed, 3);
    }
    gf_loop loops[GF_MAX_RANK];
    for (int i = 0; i < GF_LOOP_TENSORS; i++) {
      shapes[i].rank = (int)test_random_below(&seed, result.rank + 1);
      for (int back = 1; back <= shapes[i].rank; back++) {
        shapes[i].dims[shapes[i].rank - back] =
            test_random_below(&seed, 3) ? result.dims[result.rank - back] : 1;
      }
      gf_loops_broadcast(loops, &result, i, &shapes[i]);
    }
    const int count = gf_loops_merge(loops, result.rank);
    gf_loop_position stepped, sought;
    gf_loops_seek(loops, count, 0, &stepped);
    for (int64_t element = 0; element < gf_shape_elements(&result); element++) {
      gf_loops_seek(loops, count, element, &sought);
      for (int i = 0; i < GF_LOOP_TENSORS; i++) {
        assert_int_equal(stepped.offsets[i], source_of(&result, &shapes[i], element));
        assert_int_equal(sought.offsets[i], stepped.offsets[i]);
      }
      gf_loops_advance(loops, count, &stepped);
    }
  }
}

TEST(a_bias_takes_two_loops) {
  gf_loop loops[GF_MAX_RANK] = {};
  const gf_shape image = GF_SHAPE(2, 1, 5, 7, 3);
  gf_loops_broadcast(loops, &image, 0, &image);
  gf_loops_broadcast(loops, &image, 1, &GF_SHAPE(3));
  assert_int_equal(gf_loops_merge(loops, image.rank), 2);
  assert_int_equal(loops[0].size, 70);
}

RUN_TESTS(cmocka_unit_test(merged_loops_visit_what_broadcasting_reads),
          cmocka_unit_test(a_bias_takes_two_loops))
