// What can have no effect is an error, except from the clients of the two serving protocols.
#include "tests/server/fixtures.h"

static test_server server;

static gf_bytes dense(void) {
  return test_graph_file(DENSE_GRAPH);
}

TEST(refuses_fields) {
  static const struct {
    const char *path, *spec, *message, *accept;
  } cases[] = {
      {"/v1/execute", "{'store':true}", "unknown field 'store'"},
      {"/v1/inspect", "{'store':true}", "unknown field 'store'"},
      {"/v1/graphs", "{'outputs':['y']}", "unknown field 'outputs'"},
      {"/v1/fuse", "{'parameters':{}}", "unknown field 'parameters'"},
      {"/v1/execute", "{'parameters':{'binary_data_outputs':true}}", "'binary_data_output'"},
      {"/v1/execute", "{'parameters':{'binary_data_output':'yes'}}", "true or false"},
      {"/v1/execute", "{'inputs':[{'name':'x','parameters':{'binary_size':8}}]}", "'binary_size'"},
      {"/v1/execute", "{'outputs':[{'name':'y','parameters':{'binary':true}}]}", "'binary'"},
      {"/v1/fuse", "{'outputs':[{'name':'y','parameters':{'binary_data':true}}]}", "no effect"},
      {"/v1/execute", "{'profile':true}", "'profile' has no effect", "Accept: application/x-npy"},
      {"/v1/execute", "{'parameters':{'binary_data_output':true}}", "no effect",
       "Accept: application/x-npy"},
      {"/v1/execute", "{'signature':'serving_default'}", "only a SavedModel"},
      {"/v1/optimize", "{'signature':'s'}", "only a SavedModel"},
      {"/v1/graphs", "{'signature':'s'}", "only a SavedModel"},
      {"/v1/fuse", "{'placed':true,'executor':'cpu'}", "'executor' has no effect"},
      {"/v1/inspect", "{'print_structure':true}", "'print_structure' has no effect"},
      {"/v1/inspect", "{'outputs':['y']}", "'outputs' has no effect", "Accept: text/plain"},
      {"/v1/execute?precision=bf16", "{}", "query string ('precision')"},
      {"/v1/fuse?store", "{}", "query string ('store')"},
  };
  for (size_t i = 0; i < GF_COUNT_OF(cases); i++) {
    test_reply reply = TEST_HTTP(&server, cases[i].path, .json = cases[i].spec,
                                 .parts = {{"graph", dense()}}, .headers = {cases[i].accept});
    assert_contains(assert_reply(reply, 400, "").text, cases[i].message);
  }
}

TEST(refuses_parts_and_bodies_that_nothing_reads) {
  const gf_bytes note = gf_bytes_of("a note");
  assert_reply(TEST_HTTP(&server, "/v1/graphs", .parts = {{"graph", dense()}, {"x", ones_npy()}}),
               400, "no effect");
  assert_reply(TEST_HTTP(&server, "/v1/optimize", .parts = {{"graph", dense()}, {"sepc", note}}),
               400, "sepc");
  assert_reply(TEST_HTTP(&server, "/v1/models/m", .method = "PUT",
                         .parts = {{"graph", dense()}, {"sepc", note}}),
               400, "sepc");
  assert_reply(TEST_HTTP(&server, "/v1/models/m", .method = "PUT", .json = "{'signature':'s'}",
                         .parts = {{"graph", dense()}}),
               400, "only a SavedModel");
  assert_reply(TEST_HTTP(&server, "/v1/graphs?limit=1"), 400, "query string");
}

TEST(deletes_no_more_than_was_meant) {
  assert_reply(
      TEST_HTTP(&server, "/v1/models/kept", .method = "PUT", .parts = {{"graph", dense()}}), 201,
      "");
  assert_reply(TEST_HTTP(&server, "/v1/models/kept?version=2", .method = "DELETE"), 400,
               "query string");
  assert_reply(TEST_HTTP(&server, "/v1/models/kept", .method = "DELETE", .json = "{'version':2}"),
               400, "a body has no effect");
  assert_reply(TEST_HTTP(&server, "/v2/models/kept/ready"), 200, "true");
}

TEST(compares_with_options_only_where_they_apply) {
  assert_reply(TEST_HTTP(&server, "/v1/compare", .json = "{'precision':'bf16'}",
                         .parts = {{"graph", dense()}, {"other", dense()}}),
               400, "without input data");
  assert_reply(TEST_HTTP(&server, "/v1/compare", .json = "{'signature':'look_up'}",
                         .parts = {{"graph", dense()}, {"other", dense()}}),
               400, "only a SavedModel");
  assert_reply(
      TEST_HTTP(&server, "/v1/compare", .json = "{'signature':'look_up'}",
                .parts = {{"graph", test_read_file(saved_model_archive())}, {"other", dense()}}),
      200, "'equal':false");
}

TEST(bears_with_standard_clients) {
  assert_reply(TEST_HTTP(&server, "/v1/models/s", .method = "PUT", .parts = {{"graph", dense()}}),
               201, "");
  assert_reply(
      TEST_HTTP(&server, "/v2/models/s/infer?trace=1",
                .json = "{'parameters':{'priority':1},'inputs':[{'name':'x','data':[[1,1]],"
                        "'parameters':{'content_type':'np'}}]}"),
      200, "[4");
  assert_reply(TEST_HTTP(&server, "/v1/models/s:predict?a=b",
                         .json = "{'signature_name':'serving_default','instances':[[1,1]]}"),
               200, "[4");
  assert_reply(TEST_HTTP(&server, "/v1/models/s:predict",
                         .json = "{'signature_name':'other','instances':[[1,1]]}"),
               400, "only a SavedModel");
  const char *const paths[] = {"/v2/health/ready", "/v2/models/s", "/v1/models/s", "/metrics", "/"};
  for (size_t i = 0; i < GF_COUNT_OF(paths); i++) {
    assert_reply(TEST_HTTP(&server, test_format("%s?a=b", paths[i])), 200, "");
  }
}

#define assert_refused(message, ...)                                   \
  do {                                                                 \
    test_outcome outcome = test_command(NULL, TEST_LIST(__VA_ARGS__)); \
    assert_in_range(outcome.exit_code, 2, 3);                          \
    assert_contains(outcome.errors, message);                          \
  } while (0)

TEST(refuses_options) {
  const char *graph = test_write_file("dense.pb", dense());
  assert_refused("given twice", "transform", graph, "--json", "--transforms=remove_device",
                 "--transforms=fold_constants");
  assert_refused("no effect", "fuse", graph, "--json", "--output_as_text");
  assert_refused("no effect", "fuse", graph, "--json", "--spec={\"store\":true}");
  assert_refused("no effect", "summarize", graph, "--input_shape=x=1,2");
  assert_refused("no effect", "summarize", graph, "--json", "--print_structure");
  assert_refused("no effect", "compare", graph, graph, "--precision=bf16");
  assert_refused("without --remote", "summarize", graph, "--remote-token-file", graph);
  assert_refused("only a SavedModel", "run", graph, "--signature=s");
  assert_refused("no effect", "summarize", graph, "--hexagon=emulator",
                 test_format("--remote=hexagon=%s", server.url));
}

RUN_TESTS_WITH_SERVER(NULL, cmocka_unit_test(refuses_fields),
                      cmocka_unit_test(refuses_parts_and_bodies_that_nothing_reads),
                      cmocka_unit_test(deletes_no_more_than_was_meant),
                      cmocka_unit_test(compares_with_options_only_where_they_apply),
                      cmocka_unit_test(bears_with_standard_clients),
                      cmocka_unit_test(refuses_options))
