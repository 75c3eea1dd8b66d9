// .npy files, the binary tensor extension's layout, and the conversion of what they hold.
#include <math.h>

#include "core/tensor/coerce.h"
#include "core/tensor/npy.h"
#include "core/tensor/raw.h"
#include "tests/support/testing.h"

#define LITERAL(text) ((gf_bytes){(const uint8_t *)(text), sizeof(text) - 1})
#define BUFFER(name) \
  GF_AUTO_BUFFER name = gf_buffer_make(test_context()->budget, 1 << 20, "the test's buffer")

static gf_status read_npy(int version, const char *type, const char *order, const char *shape,
                          gf_bytes data, gf_tensor *tensor) {
  GF_SCRATCH(arena, test_context());
  BUFFER(file);
  const char *header = gf_arena_printf(&arena, "{'descr': %s, 'fortran_order': %s, 'shape': %s}\n",
                                       type, order, shape);
  gf_buffer_printf(&file, "\x93NUMPY%c%c", version, 0);
  gf_buffer_append(&file, &(size_t){strlen(header)}, version == 1 ? 2 : 4);
  gf_buffer_append_text(&file, header);
  gf_buffer_append(&file, data.data, data.size);
  return gf_npy_read(test_context(), NULL, gf_buffer_bytes(&file), tensor);
}

TEST(every_version_and_order_gives_the_same_tensor) {
  GF_SCRATCH(arena, test_context());
  gf_tensor expected = TEST_TENSOR(&arena, GF_INT16, GF_SHAPE(2, 3), 1, 2, 3, 4, 5, 6);
  gf_tensor *got = gf_tensors_in_arena(&arena, 4);
  assert_ok(read_npy(1, "'<i2'", "False", "(2L, 3L)", LITERAL("\1\0\2\0\3\0\4\0\5\0\6\0"), got));
  assert_ok(read_npy(2, "'>i2'", "False", "(2, 3)", LITERAL("\0\1\0\2\0\3\0\4\0\5\0\6"), got + 1));
  assert_ok(read_npy(3, "'<i2'", "True", "(2, 3)", LITERAL("\1\0\4\0\2\0\5\0\3\0\6\0"), got + 2));
  assert_ok(read_npy(1, "\">i2\"", "True", "(2,3,)", LITERAL("\0\1\0\4\0\2\0\5\0\3\0\6"), got + 3));
  for (int i = 0; i < 4; i++) {
    assert_tensors_close(&got[i], &expected, 0);
  }
}

TEST(strings_read_alike_from_every_layout) {
  GF_SCRATCH(arena, test_context());
  gf_tensor expected = {.dtype = GF_STRING,
                        .shape = GF_SHAPE(2),
                        .data = (gf_bytes[]){LITERAL("\xc3\xa9z"), LITERAL("")}};
  gf_tensor *got = gf_tensors_in_arena(&arena, 4);
  gf_bytes raw = LITERAL("\3\0\0\0\xc3\xa9z\0\0\0\0");
  BUFFER(written);
  assert_ok(gf_npy_write(&expected, &written));
  assert_ok(gf_npy_read(test_context(), NULL, gf_buffer_bytes(&written), got));
  assert_ok(read_npy(1, "'|S4'", "False", "(2,)", LITERAL("\xc3\xa9z\0\0\0\0\0"), got + 1));
  assert_ok(
      read_npy(1, "'>U2'", "False", "(2,)", LITERAL("\0\0\0\xe9\0\0\0z\0\0\0\0\0\0\0\0"), got + 2));
  assert_ok(gf_raw_read(test_context(), NULL, raw, GF_STRING, &GF_SHAPE(-1), got + 3));
  for (int i = 0; i < 4; i++) {
    assert_true(gf_tensor_equal(&got[i], &expected));
  }
  written.size = 0;
  assert_ok(gf_raw_write(&expected, &written));
  assert_true(gf_bytes_equal(gf_buffer_bytes(&written), raw));
  assert_int_equal(gf_raw_size(&expected), raw.size);
}

TEST(a_written_file_is_read_in_place_and_refused_when_cut) {
  GF_SCRATCH(arena, test_context());
  gf_tensor tensor = TEST_TENSOR(&arena, GF_FLOAT, GF_SHAPE(3), 1, 2, 3);
  BUFFER(buffer);
  GF_AUTO_BLOB(file);
  GF_AUTO_TENSOR(back);
  assert_ok(gf_npy_write(&tensor, &buffer));
  assert_ok(gf_buffer_finish(&buffer, &file));
  gf_bytes start =
      LITERAL("\x93NUMPY\1\0v\0{'descr': '<f4', 'fortran_order': False, 'shape': (3,), } ");
  assert_memory_equal(file->data, start.data, start.size);
  for (size_t size = 0; size < file->size; size++) {
    gf_bytes cut = {gf_arena_copy(&arena, file->data, size), size};
    assert_fails(gf_npy_read(test_context(), NULL, cut, &back), GF_INVALID_ARGUMENT, ".npy file");
  }
  assert_ok(gf_npy_read(test_context(), file, gf_blob_bytes(file), &back));
  assert_ptr_equal(back.data, file->data + 128);
  assert_tensors_close(&back, &tensor, 0);
}

TEST(unusable_data_names_the_cause) {
  gf_tensor tensor;
  const char *cases[][3] = {
      {"'|O'", "(1,)", "pickled"},
      {"[('a', '<f4')]", "(1,)", "records"},
      {"'<M8[ns]'", "(1,)", "none of TensorFlow's"},
      {"'<f4'", "(1000000, 1000000)", "needs 4000000000000 bytes"},
      {"'<f4'", "(-1,)", "malformed"},
  };
  for (size_t i = 0; i < GF_COUNT_OF(cases); i++) {
    assert_fails(read_npy(1, cases[i][0], "False", cases[i][1], LITERAL("1234"), &tensor),
                 GF_INVALID_ARGUMENT, cases[i][2]);
  }
  assert_fails(gf_raw_read(test_context(), NULL, LITERAL("12345"), GF_FLOAT, &GF_SHAPE(1), &tensor),
               GF_INVALID_ARGUMENT, "whole number");
  assert_fails(gf_raw_read(test_context(), NULL, LITERAL("text"), GF_STRING, &GF_SHAPE(1), &tensor),
               GF_INVALID_ARGUMENT, "cut short");
}

TEST(conversion_rounds_but_never_wraps) {
  GF_SCRATCH(arena, test_context());
  const struct {
    gf_dtype from, to;
    double value;
    const char *message;
  } cases[] = {
      {GF_DOUBLE, GF_FLOAT, 0.1},
      {GF_DOUBLE, GF_FLOAT, -INFINITY},
      {GF_DOUBLE, GF_INT32, -2147483648.0},
      {GF_INT64, GF_FLOAT, 3},
      {GF_INT64, GF_QUINT8, 255},
      {GF_DOUBLE, GF_FLOAT, 1e39, "does not fit FP32"},
      {GF_DOUBLE, GF_INT32, 0.5, "0.5 does not fit INT32"},
      {GF_DOUBLE, GF_INT32, NAN, "does not fit"},
      {GF_INT64, GF_INT32, 2147483648.0, "2147483648 does not fit"},
      {GF_INT64, GF_UINT64, -1, "does not fit"},
      {GF_INT64, GF_BOOL, 2, "does not fit"},
      {GF_UINT8, GF_FLOAT, 1, "the data is UINT8"},
  };
  for (size_t i = 0; i < GF_COUNT_OF(cases); i++) {
    GF_AUTO_TENSOR(tensor);
    tensor = TEST_TENSOR(&arena, cases[i].from, GF_SHAPE(2), 1, cases[i].value);
    gf_status status = gf_tensor_coerce(test_context(), cases[i].to, &tensor);
    if (cases[i].message) {
      assert_fails(status, GF_INVALID_ARGUMENT, cases[i].message);
    } else {
      assert_ok(status);
      assert_int_equal(tensor.dtype, cases[i].to);
      assert_true(gf_tensor_real(&tensor, 1) == (float)cases[i].value);
    }
  }
}

RUN_TESTS(cmocka_unit_test(every_version_and_order_gives_the_same_tensor),
          cmocka_unit_test(strings_read_alike_from_every_layout),
          cmocka_unit_test(a_written_file_is_read_in_place_and_refused_when_cut),
          cmocka_unit_test(unusable_data_names_the_cause),
          cmocka_unit_test(conversion_rounds_but_never_wraps))
