#include "core/base/pages.h"

#include <sys/mman.h>
#include <unistd.h>

#include "core/base/accounting.h"
#include "tests/support/testing.h"

static const size_t MEGABYTE = 1 << 20;

static bool is_resident(uint8_t *address) {
  unsigned char state = 0;
  return mincore(address - (uintptr_t)address % getpagesize(), 1, &state) == 0 && state & 1;
}

static gf_pages take_filled(size_t size, int byte) {
  const gf_pages pages = gf_pages_take(size);
  memset(pages.start, byte, size);
  return pages;
}

TEST(spares_are_split_joined_and_trimmed) {
  gf_trim_spares(0);
  const gf_pages whole = take_filled(8 * MEGABYTE, 1);
  gf_pages_give_back(whole);
  const gf_pages first = gf_pages_take(3 * MEGABYTE);
  const gf_pages second = gf_pages_take(3 * MEGABYTE);
  assert_ptr_equal(second.start, whole.start + 3 * MEGABYTE);
  assert_int_equal(gf_spare_bytes(), 2 * MEGABYTE);
  gf_pages_give_back(first);
  gf_pages_give_back(second);
  assert_ptr_equal(gf_pages_take(8 * MEGABYTE).start, whole.start);
  gf_pages_give_back(whole);
  gf_trim_spares(MEGABYTE);
  assert_false(is_resident(whole.start));
}

TEST(a_reservation_is_charged_as_it_fills_and_its_rest_gives_way) {
  gf_trim_spares(0);
  gf_pages_give_back(take_filled(12 * MEGABYTE, 1));
  gf_budget *budget = gf_budget_create(NULL, 16 * MEGABYTE, "all memory");
  uint8_t *block = gf_reserve(budget, 11 * MEGABYTE);
  assert_true(gf_commit(block, MEGABYTE));
  memset(block, 2, MEGABYTE);
  assert_in_range(gf_budget_used(budget), MEGABYTE, MEGABYTE + getpagesize());
  assert_true(is_resident(block + 10 * MEGABYTE));
  assert_true(gf_budget_charge(budget, 14 * MEGABYTE));
  assert_false(is_resident(block + 10 * MEGABYTE));
  assert_false(gf_commit(block, 11 * MEGABYTE));
  assert_fails(gf_no_memory(), GF_RESOURCE_EXHAUSTED, "all memory");
  gf_budget_refund(budget, 14 * MEGABYTE);
  assert_true(gf_commit(block, 11 * MEGABYTE));
  block[11 * MEGABYTE - 1] = 3;
  assert_int_equal(block[0] + block[MEGABYTE - 1], 4);
  gf_free(block);
  assert_int_equal(gf_budget_used(budget), 0);
  gf_budget_release(budget);
}

TEST(blocks_keep_their_bytes_whatever_happens_to_the_pool) {
  struct {
    uint8_t *data;
    size_t size;
  } blocks[32] = {};
  uint64_t seed = 1;
  for (int turn = 0; turn < 600 + 32; turn++) {
    const int slot = turn < 600 ? (int)test_random_below(&seed, 32) : turn - 600;
    for (size_t at = 0; at < blocks[slot].size; at += 4096) {
      assert_int_equal(blocks[slot].data[at], slot + 1);
    }
    gf_free(blocks[slot].data);
    const size_t size = (size_t)test_random_below(&seed, 1 << (17 + turn % 7));
    blocks[slot].size = turn < 600 ? size : 0;
    if (turn >= 600) {
      continue;
    }
    blocks[slot].data = turn % 3 ? gf_alloc(NULL, size) : gf_reserve(NULL, size * (1 + turn % 2));
    gf_trim_spares(turn % 50 ? SIZE_MAX : MEGABYTE);
    assert_true(turn % 3 || gf_commit(blocks[slot].data, size));
    memset(blocks[slot].data, slot + 1, size);
  }
}

RUN_TESTS(cmocka_unit_test(spares_are_split_joined_and_trimmed),
          cmocka_unit_test(a_reservation_is_charged_as_it_fills_and_its_rest_gives_way),
          cmocka_unit_test(blocks_keep_their_bytes_whatever_happens_to_the_pool))
