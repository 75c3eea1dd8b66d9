#include "core/base/buffer.h"
#include "core/base/rope.h"
#include "core/base/strmap.h"
#include "core/base/suggest.h"
#include "tests/support/testing.h"

TEST(a_refusal_names_the_budget_that_is_full) {
  gf_budget *process = gf_budget_create(NULL, 10000, "all memory");
  gf_budget *request = gf_budget_create(process, 100000, "one request");
  void *block = gf_alloc(request, 6000);
  assert_non_null(block);
  assert_null(gf_alloc(request, 6000));
  assert_fails(gf_no_memory(), GF_RESOURCE_EXHAUSTED, "limit of 10000 on all memory");
  assert_null(gf_alloc(request, SIZE_MAX));
  assert_fails(gf_no_memory(), GF_RESOURCE_EXHAUSTED, "one request");
  gf_budget_release(request);
  gf_free(block);
  assert_int_equal(gf_budget_used(process), 0);
  gf_budget_release(process);
}

TEST(arena_blocks_do_not_overlap) {
  GF_SCRATCH(arena, test_context());
  uint64_t seed = 1;
  for (int round = 0; round < 3; round++, gf_arena_reset(&arena)) {
    gf_bytes blocks[200];
    for (int i = 0; i < 200; i++) {
      size_t size = (size_t)test_random_below(&seed, 1 << test_random_below(&seed, 17));
      blocks[i] = (gf_bytes){memset(gf_arena_alloc(&arena, size), i, size), size};
      assert_int_equal((uintptr_t)blocks[i].data % (size >= 1024 ? GF_ALIGNMENT : 16), 0);
    }
    for (int i = 0; i < 200; i++) {
      gf_bytes block = blocks[i];
      assert_true(block.size == 0 || (block.data[0] == i && block.data[block.size - 1] == i));
    }
  }
}

TEST(a_buffer_stops_at_its_ceiling) {
  GF_AUTO_BUFFER buffer = gf_buffer_make(NULL, 1000, "reply size");
  gf_buffer_printf(&buffer, "%600d", 7);
  assert_ok(gf_buffer_status(&buffer));
  assert_int_equal(buffer.data[599], '7');
  gf_buffer_printf(&buffer, "%600d", 8);
  gf_buffer_append_text(&buffer, "x");
  assert_int_equal(buffer.size, 600);
  assert_fails(gf_buffer_status(&buffer), GF_RESOURCE_EXHAUSTED, "1000 bytes on reply size");
}

TEST(a_map_keeps_its_values_as_it_grows) {
  GF_SCRATCH(arena, test_context());
  gf_strmap map = {.arena = &arena};
  for (int i = 0; i < 5000; i++) {
    assert_ok(gf_strmap_set(&map, gf_bytes_of(gf_arena_printf(&arena, "key%d", i)), i));
  }
  gf_strmap_forget(&map, gf_bytes_of("key17"));
  for (int i = 0; i < 5001; i++) {
    int64_t value = gf_strmap_get(&map, gf_bytes_of(gf_arena_printf(&arena, "key%d", i)));
    assert_int_equal(value, i == 17 || i == 5000 ? GF_NOT_MAPPED : i);
  }
}

TEST(suggestions_come_nearest_first) {
  gf_suggestions suggestions = {.wanted = "softmx"};
  const char *names[] = {"input", "softmax_1", "convolution", "Softmax"};
  for (size_t i = 0; i < GF_COUNT_OF(names); i++) {
    gf_suggestions_offer(&suggestions, names[i]);
  }
  assert_string_equal(gf_suggestions_text(&suggestions),
                      "; did you mean 'Softmax' or 'softmax_1'?");
}

TEST(a_status_gains_context_and_blames_one_node) {
  gf_status status = gf_status_at_node(gf_invalid("size %d", 3), "inner", "Add");
  status = gf_status_prefix(gf_status_at_node(status, "outer", "While"), "pass %s", "fold");
  assert_string_equal(gf_status_node(status), "inner");
  assert_fails(status, GF_INVALID_ARGUMENT, "pass fold: node 'inner' (Add): size 3");
}

RUN_TESTS(cmocka_unit_test(a_refusal_names_the_budget_that_is_full),
          cmocka_unit_test(arena_blocks_do_not_overlap),
          cmocka_unit_test(a_buffer_stops_at_its_ceiling),
          cmocka_unit_test(a_map_keeps_its_values_as_it_grows),
          cmocka_unit_test(suggestions_come_nearest_first),
          cmocka_unit_test(a_status_gains_context_and_blames_one_node))
