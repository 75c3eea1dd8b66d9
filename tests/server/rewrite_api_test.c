#include "tests/server/fixtures.h"

static test_server server;

static test_reply post(const char *path, const char *spec, const char *accept) {
  return TEST_HTTP(&server, path, .parts = {{"graph", test_graph_file(DENSE_GRAPH)}}, .json = spec,
                   .headers = {accept});
}

static void assert_computes_dense(gf_bytes graph) {
  test_reply reply = TEST_HTTP(&server, "/v1/execute", .headers = {"Accept: application/x-npy"},
                               .parts = {{"graph", graph}, {"x", ones_npy()}});
  assert_true(gf_bytes_equal(
      reply.body, test_npy_file(TEST_TENSOR(test_arena(), GF_FLOAT, GF_SHAPE(1, 2), 4, 0))));
}

TEST(fuses_by_each_selector) {
  const char *const specs[] = {"{}", "{'op_types':['MatMul']}", "{'nodes':['y'],'shapes':'none'}",
                               "{'border':{'inputs':['x'],'outputs':['y']},'shapes':'dry_run'}"};
  for (size_t i = 0; i < GF_COUNT_OF(specs); i++) {
    test_reply reply = post("/v1/fuse", specs[i], NULL);
    assert_computes_dense(assert_reply(reply, 200, "RemoteFusedGraphExecute").body);
  }
  assert_reply(post("/v1/fuse", "{'nodes':['y'],'placed':true}", NULL), 400, "at most one");
  assert_reply(
      post("/v1/fuse",
           "{'inputs':[{'name':'x','shape':[1,2]}],'nodes':['y'],'min_offloaded_share':0.9}", NULL),
      422, "share");
}

TEST(replies_in_the_accepted_form) {
  assert_computes_dense(
      assert_reply(post("/v1/fuse", "{}", "Accept: text/plain"), 200, "op: 'RemoteFused").body);
  assert_reply(post("/v1/fuse", "{}", "Accept: application/json, text/plain, */*"), 200,
               "'offloaded_share':1");
  assert_reply(post("/v1/fuse", "{}", "Accept: text/plain;q=0.5, application/json"), 200,
               "'left_out'");
  assert_contains(post("/v1/fuse", "{}", "Accept: text/html, */*;q=0.8").headers,
                  "application/octet-stream");
}

TEST(sends_warnings_with_the_graph_itself) {
  assert_null(strstr(post("/v1/fuse", "{}", NULL).headers, "Warning"));
  test_reply reply = post("/v1/fuse", "{'op_types':['Tanh']}", NULL);
  assert_contains(reply.headers, "\r\nWarning: 299 graphfuse \"nothing was fused");
  assert_computes_dense(reply.body);
  assert_contains(
      post("/v1/transform", "{'transforms':'remove_device(every=1)'}", "Accept: text/plain")
          .headers,
      "\r\nWarning: 299 graphfuse \"remove_device: unknown parameter");
}

TEST(keeps_warnings_as_text_of_a_bounded_size) {
  const char *types = "'a\\r\\nSet-Cookie: \\'%\\u00e9'";
  for (int i = 0; i < 100; i++) {
    types = test_format("%s,'%0900d'", types, i);
  }
  test_reply reply = post("/v1/fuse", test_format("{'op_types':[%s]}", types), NULL);
  assert_int_equal(reply.status, 200);
  assert_contains(reply.headers, "a%0D%0ASet-Cookie: %22%25%C3%A9");
  assert_contains(reply.headers, " more, which the report has");
  assert_in_range(strlen(reply.headers), 1, 3500);
}

TEST(stores_a_result_and_leaves_a_stored_source_alone) {
  const char *id = test_store_graph(&server, test_graph_file(DENSE_GRAPH));
  const char *spec = test_format("{'graph':'%s','store':true}", id);
  test_reply graph = TEST_HTTP(&server, "/v1/fuse", .json = spec);
  test_reply report =
      TEST_HTTP(&server, "/v1/fuse", .json = spec, .headers = {"Accept: application/json"});
  const char *path =
      test_format("/v1/graphs/%s", cJSON_GetStringValue(cJSON_GetObjectItem(report.json, "id")));
  assert_contains(graph.headers, path);
  assert_true(gf_bytes_equal(TEST_HTTP(&server, path).body, graph.body));
  assert_reply(TEST_HTTP(&server, "/v1/inspect", .json = test_format("{'graph':'%s'}", id)), 200,
               "'MatMul':1");
}

TEST(streams_large_weights_unchanged) {
  gf_bytes graph = test_graph_file(
      "x = Placeholder() dtype=float; a = Const() float[300,300] random;"
      "b = Const() float[300,300] random; p = MatMul(x, a); y = MatMul(p, b)");
  test_reply reply = TEST_HTTP(&server, "/v1/transform", .parts = {{"graph", graph}},
                               .json = "{'transforms':'remove_device'}");
  assert_true(gf_bytes_equal(reply.body, graph));
}

TEST(transforms_and_optimizes) {
  assert_computes_dense(post("/v1/optimize", "{}", NULL).body);
  assert_reply(
      post("/v1/transform", "{'transforms':'rename_op(old_op_name=Relu,new_op_name=Elu)'}", NULL),
      200, "Elu");
  assert_reply(post("/v1/transform", "{'transforms':'fold_constant'}", NULL), 400,
               "fold_constants");
  assert_reply(post("/v1/transform", "{}", NULL), 400, "'transforms' is missing");
  assert_reply(post("/v1/optimize", "{'rewriter_config':{'optimizers':['pruning']}}",
                    "Accept: application/json"),
               200, "'name':'pruning'");
}

TEST(runs_a_marked_graph_by_its_placed_arguments) {
  test_reply marked = post("/v1/transform",
                           "{'transforms':'place_remote_graph_arguments(fused_op_types=MatMul,"
                           "remote_fused_graph_executor_name=cpu,remote_fused_graph_node_name=f)'}",
                           NULL);
  const char *id = test_store_graph(&server, marked.body);
  assert_reply(TEST_HTTP(&server, "/v1/inspect", .json = test_format("{'graph':'%s'}", id)), 200,
               "'fuse_ready':true");
  assert_computes_dense(marked.body);
  assert_reply(execute_ones(&server, id), 200, "'data':[4");
}

TEST(falls_back_to_the_cpu_only_when_told_to) {
  gf_bytes graph = post("/v1/fuse", "{'executor':'absent','op_types':['MatMul']}", NULL).body;
  assert_reply(TEST_HTTP(&server, "/v1/execute", .parts = {{"graph", graph}, {"x", ones_npy()}}),
               422, "absent");
  assert_reply(TEST_HTTP(&server, "/v1/execute", .parts = {{"graph", graph}, {"x", ones_npy()}},
                         .json = "{'fallback':'cpu'}"),
               200, "'data':[4");
  assert_reply(TEST_HTTP(&server, "/v1/compare",
                         .parts = {{"graph", graph}, {"other", graph}, {"x", ones_npy()}},
                         .json = "{'fallback':'cpu'}"),
               200, "'max_abs_error':0");
}

TEST(inspects) {
  assert_reply(post("/v1/inspect", "{'inputs':[{'name':'x','shape':[3,2]}]}", NULL), 200,
               "'outputs':[{'name':'y','datatype':'FP32','shape':[3,2]}]");
  assert_reply(post("/v1/inspect", "{}", "Accept: text/plain"), 200, "possible inputs");
}

TEST(compares_structure_and_outputs) {
  gf_bytes twice = test_graph_file(SCALE_GRAPH(2));
  assert_reply(TEST_HTTP(&server, "/v1/compare", .parts = {{"graph", twice}, {"other", twice}}),
               200, "'equal':true");
  test_reply reply = TEST_HTTP(
      &server, "/v1/compare",
      .parts = {{"graph", twice}, {"other", test_graph_file(SCALE_GRAPH(5))}, {"x", ones_npy()}});
  assert_reply(reply, 200, "'equal':false");
  assert_reply(reply, 200, "'max_abs_error':3,");
}

TEST(lists_what_it_can_do) {
  assert_reply(TEST_HTTP(&server, "/v1/executors"), 200, "'name':'hexagon'");
  assert_reply(TEST_HTTP(&server, "/v1/transforms"), 200, "'name':'fold_batch_norms'");
  test_reply ops = assert_reply(TEST_HTTP(&server, "/v1/ops"), 200, "'name':'Conv2D'");
  assert_null(strstr(ops.text, "ReadFile"));
}

RUN_TESTS_WITH_SERVER(NULL, cmocka_unit_test(fuses_by_each_selector),
                      cmocka_unit_test(replies_in_the_accepted_form),
                      cmocka_unit_test(sends_warnings_with_the_graph_itself),
                      cmocka_unit_test(keeps_warnings_as_text_of_a_bounded_size),
                      cmocka_unit_test(stores_a_result_and_leaves_a_stored_source_alone),
                      cmocka_unit_test(streams_large_weights_unchanged),
                      cmocka_unit_test(transforms_and_optimizes),
                      cmocka_unit_test(runs_a_marked_graph_by_its_placed_arguments),
                      cmocka_unit_test(falls_back_to_the_cpu_only_when_told_to),
                      cmocka_unit_test(inspects), cmocka_unit_test(compares_structure_and_outputs),
                      cmocka_unit_test(lists_what_it_can_do))
