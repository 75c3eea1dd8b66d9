#include "server/http/multipart.h"

#include "tests/support/programs.h"

enum { PARTS = 20 };

// Nearly a delimiter, over and over.
static const char *content_of(int part) {
  return test_format(
      "%.*s", part * part % 61,
      "\r\n--edg\r\n-edge\n--edge\r\r\n\r\n--EDGE\r\n--ed\r\n--edg\r\n-\r\n--e..........");
}

TEST(parts_do_not_depend_on_how_the_body_arrives) {
  const char *text = "";
  for (int part = 0; part < PARTS; part++) {
    text = test_format("%s--edge\r\nContent-Disposition: form-data; name=\"p%d\"\r\n\r\n%s\r\n",
                       text, part, content_of(part));
  }
  GF_AUTO_BLOB(body);
  body = gf_blob_copy_of(NULL, gf_bytes_of(test_format("%s--edge--\r\n", text)));
  for (size_t step = 1; step < 2 * body->size; step += 1 + step / 8) {
    GF_CLEANUP(gf_call_free) gf_call call = {};
    gf_form_scan scan;
    assert_ok(gf_form_scan_start(&call.arena, "multipart/form-data; boundary=edge", &scan));
    for (size_t arrived = step; arrived <= body->size; arrived += step) {
      gf_form_scan_continue(&scan, (gf_bytes){body->data, arrived});
    }
    assert_ok(gf_multipart_split(&call, &scan, body));
    assert_int_equal(call.parts.count, PARTS);
    for (int part = 0; part < PARTS; part++) {
      assert_string_equal(call.parts.items[part].name, test_format("p%d", part));
      assert_true(gf_bytes_equal(call.parts.items[part].bytes, gf_bytes_of(content_of(part))));
    }
  }
}

RUN_TESTS(cmocka_unit_test(parts_do_not_depend_on_how_the_body_arrives))
