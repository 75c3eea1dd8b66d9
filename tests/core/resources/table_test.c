#include "core/resources/table.h"

#include "tests/support/testing.h"

enum { KEYS = 200, ABSENT = -1 };

// Integer keys, and values that are strings of every length, so that records move.
typedef struct GF_NAMED_FIELDS stack {
  gf_table_layer layers[GF_TABLE_LAYERS];
  gf_table table;
} stack;

static void open_stack(stack *self, gf_budget *budget) {
  *self = (stack){.table = {.key_type = GF_INT64, .value_type = GF_STRING}};
  for (int i = 0; i < GF_TABLE_LAYERS; i++) {
    self->layers[i].budget = budget;
    self->table.layers[i] = &self->layers[i];
  }
}

static void close_stack(stack *self) {
  for (int i = 0; i < GF_TABLE_LAYERS; i++) {
    gf_table_layer_free(&self->layers[i]);
  }
}

static gf_tensor scalar(gf_dtype dtype, void *data) {
  return (gf_tensor){.dtype = dtype, .shape = GF_SCALAR_SHAPE, .data = data};
}

static void insert(const gf_table *table, int64_t key, int64_t length) {
  gf_bytes text = {(const uint8_t *)"abcdefghijklmnopqrstuvwxyz", (size_t)length};
  gf_tensor keys = scalar(GF_INT64, &key), values = scalar(GF_STRING, &text);
  assert_ok(gf_table_insert(test_context(), table, &keys, &values, GF_REPLACE_VALUES));
}

static void erase(const gf_table *table, int64_t key) {
  gf_tensor keys = scalar(GF_INT64, &key);
  assert_ok(gf_table_remove(test_context(), table, &keys));
}

static void commit(stack *self) {
  assert_ok(gf_table_prepare_commit(test_context(), &self->table));
  gf_table_commit(&self->table);
  gf_table_layer_free(&self->layers[0]);
}

// `lengths` has each key's value, as a plain array would hold it.
static void check_contents(const gf_table *table, const int64_t lengths[KEYS]) {
  GF_AUTO_TENSOR(found);
  GF_AUTO_TENSOR(keys);
  GF_AUTO_TENSOR(values);
  int64_t all[KEYS], size = 0;
  gf_bytes missing = gf_bytes_of("?");
  for (int i = 0; i < KEYS; i++) {
    all[i] = i;
    size += lengths[i] != ABSENT;
  }
  gf_tensor wanted = {.dtype = GF_INT64, .shape = GF_SHAPE(KEYS), .data = all};
  gf_tensor fallback = scalar(GF_STRING, &missing);
  assert_ok(gf_table_find(test_context(), table, &wanted, &fallback, &found));
  for (int i = 0; i < KEYS; i++) {
    gf_bytes value = ((const gf_bytes *)found.data)[i];
    assert_int_equal(gf_bytes_equal(value, missing) ? ABSENT : (int64_t)value.size, lengths[i]);
  }
  assert_int_equal(gf_table_size(table), size);
  assert_ok(gf_table_export(test_context(), table, &keys, &values));
  for (int64_t i = 0; i < size; i++) {
    int64_t key = gf_tensor_int(&keys, i);
    assert_int_equal(((const gf_bytes *)values.data)[i].size, lengths[key]);
    assert_int_equal(all[key], key);
    all[key] = ABSENT;
  }
}

TEST(layers_behave_as_one_array_that_is_committed_or_rolled_back) {
  GF_CLEANUP(close_stack) stack self;
  int64_t committed[KEYS], current[KEYS];
  uint64_t seed = 1;
  open_stack(&self, test_context()->budget);
  gf_table saved = self.table;
  saved.layers[0] = &self.layers[2];
  saved.layers[1] = saved.layers[2] = NULL;
  for (int i = 0; i < KEYS; i++) {
    committed[i] = i % 2 ? ABSENT : i % 26;
    if (committed[i] != ABSENT) {
      insert(&saved, i, committed[i]);
    }
  }
  for (int run = 0; run < 300; run++) {
    memcpy(current, committed, sizeof current);
    for (int64_t step = test_random_below(&seed, 80); step > 0; step--) {
      int64_t key = test_random_below(&seed, KEYS), choice = test_random_below(&seed, 4000);
      if (choice == 0 && run > 100) {
        gf_table_clear(&self.table);
        memset(current, ABSENT, sizeof current);
      } else if (choice % 2) {
        insert(&self.table, key, current[key] = test_random_below(&seed, 26));
      } else {
        erase(&self.table, key);
        current[key] = ABSENT;
      }
    }
    check_contents(&self.table, current);
    if (test_random_below(&seed, 3)) {
      commit(&self);
      memcpy(committed, current, sizeof current);
    }
    gf_table_layer_free(&self.layers[0]);
    check_contents(&self.table, committed);
  }
}

TEST(keys_that_come_and_go_take_no_lasting_memory) {
  gf_budget *budget = gf_budget_create(NULL, 1 << 16, "the test's memory");
  stack self;
  open_stack(&self, budget);
  for (int64_t key = 0; key < 20000; key++) {
    insert(&self.table, key, 20);
    erase(&self.table, key - 10);
    commit(&self);
  }
  assert_int_equal(gf_table_size(&self.table), 10);
  close_stack(&self);
  gf_budget_release(budget);
}

RUN_TESTS(cmocka_unit_test(layers_behave_as_one_array_that_is_committed_or_rolled_back),
          cmocka_unit_test(keys_that_come_and_go_take_no_lasting_memory))
