#include "tests/server/fixtures.h"

static test_server server;

static test_reply execute(const char *lines, const char *spec) {
  return TEST_HTTP(&server, "/v1/execute", .parts = {{"graph", test_graph_file(lines)}},
                   .json = spec);
}

TEST(runs_a_form_with_npy_inputs) {
  test_reply reply =
      TEST_HTTP(&server, "/v1/execute",
                .parts = {{"graph", test_graph_file(DENSE_GRAPH)}, {"x", ones_npy()}});
  assert_reply(reply, 200, "{'name':'y','datatype':'FP32','shape':[1,2],'data':[4");
  assert_reply(reply, 200, "'executors_used':['cpu']");
  assert_contains(reply.headers, "Server-Timing: queue;dur=");
}

TEST(converts_numpy_defaults_and_replies_with_npy) {
  gf_arena *arena = test_arena();
  gf_bytes doubles = test_npy_file(TEST_TENSOR(arena, GF_DOUBLE, GF_SHAPE(2, 2), 1, 1, 2, 0));
  test_reply reply = TEST_HTTP(&server, "/v1/execute", .json = "{'inputs':['x']}",
                               .parts = {{"graph", test_graph_file(DENSE_GRAPH)}, {"x:0", doubles}},
                               .headers = {"Accept: application/x-npy"});
  assert_true(gf_bytes_equal(
      reply.body, test_npy_file(TEST_TENSOR(arena, GF_FLOAT, GF_SHAPE(2, 2), 4, 0, 2, 4))));
}

TEST(feeds_and_fetches_any_tensor_by_the_callers_spelling) {
  assert_reply(execute(DENSE_GRAPH,
                       "{'inputs':[{'name':'product:0','data':[[-1.5,2.5]]}],"
                       "'outputs':[{'name':'y:0'}]}"),
               200, "'name':'y:0','datatype':'FP32','shape':[1,2]");
  assert_reply(execute(DENSE_GRAPH, "{'outputs':[],'targets':['w']}"), 200, "'outputs':[]");
}

TEST(keeps_numbers_and_strings_exact) {
  assert_reply(execute("x = Placeholder() dtype=int64; y = Identity(x)",
                       "{'inputs':[{'name':'x','data':[9007199254740993]}]}"),
               200, "[9007199254740993]");
  assert_reply(execute("x = Placeholder() dtype=float; y = Identity(x)",
                       "{'inputs':[{'name':'x','data':[NaN,'-Infinity',0.1]}]}"),
               200, "['NaN','-Infinity',0.1]");
  gf_bytes echo = test_graph_file("x = Placeholder() dtype=string; y = Identity(x)");
  assert_reply(
      TEST_HTTP(&server, "/v1/execute", .parts = {{"graph", echo}, {"x", gf_bytes_of("a\r\n--b")}}),
      200, "'shape':[],'data':['a\\u000d\\u000a--b']");
}

TEST(large_raw_tensors_may_follow_json_of_any_length) {
  enum { ROWS = 3000, BYTES = 8 * ROWS };
  const char *id =
      test_store_graph(&server, test_graph_file("x = Placeholder() dtype=float; y = Neg(x)"));
  for (int spaces = 0; spaces < 64; spaces += 7) {
    const char *json = test_format(
        "{\"graph\":\"%s\",\"inputs\":[{\"name\":\"x\",\"datatype\":\"FP32\",\"shape\":[%d,2],"
        "\"parameters\":{\"binary_data_size\":%d}}],\"parameters\":{\"binary_data_output\":true}}%*"
        "s",
        id, ROWS, BYTES, spaces, "");
    const size_t size = strlen(json);
    uint8_t *body = gf_arena_zeroed(test_arena(), size + BYTES, 1);
    gf_copy(body, json, size);
    gf_copy(body + size, (float[]){1, 2}, 8);
    gf_copy(body + size + BYTES - 8, (float[]){3, 4}, 8);
    test_reply reply =
        TEST_HTTP(&server, "/v1/execute", .body = {body, size + BYTES},
                  .headers = {test_format("Inference-Header-Content-Length: %zu", size)});
    assert_int_equal(reply.status, 200);
    assert_memory_equal(reply.body.data + reply.body.size - BYTES, ((float[]){-1, -2}), 8);
    assert_memory_equal(reply.body.data + reply.body.size - 8, ((float[]){-3, -4}), 8);
  }
}

TEST(speaks_the_binary_tensor_extension) {
  const char *json = test_format(
      "{\"graph\":\"%s\",\"inputs\":[{\"name\":\"x\",\"datatype\":\"FP32\",\"shape\":[1,2],"
      "\"parameters\":{\"binary_data_size\":8}}],\"outputs\":[\"y\",{\"name\":\"product\","
      "\"parameters\":{\"binary_data\":false}}],\"parameters\":{\"binary_data_output\":true}}",
      test_store_graph(&server, test_graph_file(DENSE_GRAPH)));
  size_t size = strlen(json);
  uint8_t *body = gf_arena_zeroed(test_arena(), size + 9, 1);
  gf_copy(body, json, size);
  gf_copy(body + size, (float[]){2, 0}, 8);
  const char *header = test_format("Inference-Header-Content-Length: %zu", size);
  // Later rounds take the cached session, and then the way that skips the workers.
  for (int round = 0; round < 5; round++) {
    test_reply reply =
        TEST_HTTP(&server, "/v1/execute", .body = {body, size + 8}, .headers = {header});
    assert_reply(reply, 200, "{'binary_data_size':8}},{'name':'product'");
    assert_contains(reply.headers, test_format("Content-Length: %zu\r", reply.body.size - 8));
    assert_memory_equal(reply.body.data + reply.body.size - 8, ((float[]){2, 4}), 8);
  }
  assert_reply(TEST_HTTP(&server, "/v1/execute", .body = {body, size + 7}, .headers = {header}),
               400, "only 7 bytes are left");
  assert_reply(TEST_HTTP(&server, "/v1/execute", .body = {body, size + 9}, .headers = {header}),
               400, "belong to no input");
  assert_reply(TEST_HTTP(&server, "/v1/execute", .body = {body, size - 1}, .headers = {header}),
               400, "the body has only");
}

TEST(takes_a_graph_inside_the_spec) {
  assert_reply(TEST_HTTP(&server, "/v1/execute",
                         .json = "{'graph':{'text':'node {name:\\'k\\' op:\\'Const\\' attr {key:"
                                 "\\'dtype\\' value {type:DT_INT32}} attr {key:\\'value\\' value "
                                 "{tensor {dtype:DT_INT32 int_val:7}}}}'},'outputs':['k']}"),
               200, "'data':[7]");
  // One NoOp called "n".
  assert_reply(TEST_HTTP(&server, "/v1/inspect", .json = "{'graph':{'base64':'CgkKAW4SBE5vT3A='}}"),
               200, "'ops':{'NoOp':1}");
  assert_reply(TEST_HTTP(&server, "/v1/inspect", .json = "{'graph':{'base64':'*'}}"), 400,
               "base64");
}

TEST(profiles_on_request) {
  assert_reply(execute(DENSE_GRAPH, "{" ONES_INPUT ",'profile':true}"), 200, "'milliseconds':");
}

TEST(names_the_cause_of_a_bad_spec) {
  const char *const cases[][2] = {
      {"{'ouputs':['y']}", "did you mean 'outputs'"},
      {"{'outputs':'y'}", "must be an array"},
      {"{'precision':'fp8'}", "fp32|bf16"},
      {"{'timeout_ms':0}", "whole number"},
      {"[]", "must be a JSON object"},
      {"{'inputs':", "invalid JSON"},
      {"{'graph':'abc'}", "both as a part and in the spec"},
      {"{}", "'x'"},
      {"{'inputs':['x']}", "has no data"},
      {"{'inputs':[{'name':'x','dtype':'FP32'}]}", "unknown field 'dtype'"},
      {"{'inputs':[{'name':'x','datatype':'FP33'}]}", "'FP33' is unknown"},
      {"{'inputs':[{'name':'x','shape':[1.5]}]}", "whole number"},
      {"{'inputs':[{'name':'x','shape':[1,2],'data':[1]}]}", "input 'x'"},
      {"{'inputs':[{'name':'x','datatype':'BOOL','data':[[true,true]]}]}", "input 'x'"},
      {"{'inputs':[{'name':'x','data':[[1,2,3]]}]}", "'node':'product'"},
      {"{" ONES_INPUT ",'outputs':['produce']}", "'product'"},
      {"{" ONES_INPUT ",'executor':'gpu'}", "'gpu'"},
  };
  for (size_t i = 0; i < GF_COUNT_OF(cases); i++) {
    assert_reply(execute(DENSE_GRAPH, cases[i][0]), 400, cases[i][1]);
  }
}

TEST(names_the_cause_of_a_bad_request) {
  gf_bytes graph = test_graph_file(DENSE_GRAPH);
  assert_reply(TEST_HTTP(&server, "/v1/execute", .json = "{}"), 400, "-F graph=@");
  assert_reply(TEST_HTTP(&server, "/v1/execute", .body = graph), 400, "-F graph=@");
  assert_reply(TEST_HTTP(&server, "/v1/execute", .parts = {{"graph", {graph.data, 20}}}), 400,
               "'code':'INVALID_ARGUMENT'");
  assert_reply(TEST_HTTP(&server, "/v1/execute",
                         .parts = {{"graph", graph}, {"x", ones_npy()}, {"x", ones_npy()}}),
               400, "given data twice");
  assert_reply(execute("x = Placeholder() dtype=float; a = Frobnicate(x); b = Twiddle(a)",
                       "{" ONES_INPUT "}"),
               422, "Twiddle");
  assert_reply(TEST_HTTP(&server, "/v1/nothing"), 404, "'code':'NOT_FOUND'");
  assert_contains(assert_reply(TEST_HTTP(&server, "/v1/execute"), 405, "POST").headers,
                  "Allow: POST");
}

TEST(reads_forms_as_other_clients_write_them) {
  const char *type = "Content-Type: Multipart/Form-Data; charset=utf-8; boundary=\"a;b\"";
  const char *form =
      "preamble\r\n--a;b\r\ncontent-disposition: form-data; filename=\"; name=no\"; name=graph\r\n"
      "\r\nnode { name: 'n' op: 'NoOp' }\r\n--a;b\r\nContent-Disposition: form-data; name=\"spec\""
      "\r\n\r\n--a;b--\r\n";
  assert_reply(TEST_HTTP(&server, "/v1/inspect", .body = gf_bytes_of(form),
                         .headers = {type, "Transfer-Encoding: chunked"}),
               200, "'ops':{'NoOp':1}");
  for (size_t size = 0; size < strlen(form) - 2; size += 7) {
    assert_reply(
        TEST_HTTP(&server, "/v1/inspect", .body = {(const uint8_t *)form, size}, .headers = {type}),
        400, "the form");
  }
}

RUN_TESTS_WITH_SERVER(NULL, cmocka_unit_test(runs_a_form_with_npy_inputs),
                      cmocka_unit_test(converts_numpy_defaults_and_replies_with_npy),
                      cmocka_unit_test(feeds_and_fetches_any_tensor_by_the_callers_spelling),
                      cmocka_unit_test(keeps_numbers_and_strings_exact),
                      cmocka_unit_test(speaks_the_binary_tensor_extension),
                      cmocka_unit_test(large_raw_tensors_may_follow_json_of_any_length),
                      cmocka_unit_test(takes_a_graph_inside_the_spec),
                      cmocka_unit_test(profiles_on_request),
                      cmocka_unit_test(names_the_cause_of_a_bad_spec),
                      cmocka_unit_test(names_the_cause_of_a_bad_request),
                      cmocka_unit_test(reads_forms_as_other_clients_write_them))
