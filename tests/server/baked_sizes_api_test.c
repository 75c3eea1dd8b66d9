// Sizes from an input spec, through each verb that rewrites.
#include "tests/server/fixtures.h"

static test_server server;

// The mean over the batch, with the count taken from the shape.
#define MEAN_GRAPH                                                                      \
  "x = Placeholder() dtype=float shape:shape=[-1,2]; zero = Const() int32[] 0;"         \
  "w = Const() float[2,2] 1 0 0 1; p = MatMul(x, w); sum = Sum(p, zero); s = Shape(x);" \
  "n = GatherV2(s, zero, zero); count = Cast(n) DstT=float; y = RealDiv(sum, count)"
#define ONE_ROW "'inputs':[{'name':'x','shape':[1,2]}]"

static gf_bytes rewrite(const char *path, gf_bytes graph, const char *spec) {
  return assert_reply(TEST_HTTP(&server, path, .parts = {{"graph", graph}}, .json = spec), 200, "")
      .body;
}

static test_reply execute(gf_bytes graph, const char *rows) {
  return TEST_HTTP(&server, "/v1/execute", .parts = {{"graph", graph}},
                   .json = test_format("{'inputs':[{'name':'x','data':[%s]}]}", rows));
}

static void assert_takes_one_row(gf_bytes graph) {
  assert_reply(execute(graph, "[1,1]"), 200, "'data':[1");
  assert_reply(execute(graph, "[1,1],[1,1]"), 400, "has shape [2,2], but the graph was rewritten");
}

TEST(a_baked_batch_size_is_stated_and_enforced) {
  const gf_bytes original = test_graph_file(MEAN_GRAPH);
  const gf_bytes optimized = rewrite("/v1/optimize", original, "{" ONE_ROW "}");
  assert_takes_one_row(optimized);
  assert_reply(TEST_HTTP(&server, "/v1/inspect", .parts = {{"graph", optimized}}), 200,
               "'name':'x','datatype':'FP32','shape':[1,2]");
  assert_takes_one_row(
      rewrite("/v1/transform", original, "{" ONE_ROW ",'transforms':'fold_constants'}"));
  assert_takes_one_row(rewrite("/v1/fuse", optimized, "{}"));
  assert_takes_one_row(rewrite("/v1/optimize", optimized, "{}"));
  assert_reply(TEST_HTTP(&server, "/v1/optimize", .parts = {{"graph", optimized}},
                         .json = "{'inputs':[{'name':'x','shape':[4,2]}]}"),
               400, "has shape [4,2]");
}

TEST(other_sizes_stay_advisory) {
  const gf_bytes original = test_graph_file(MEAN_GRAPH);
  const gf_bytes open[] = {
      rewrite("/v1/fuse", original, "{" ONE_ROW "}"),
      rewrite("/v1/optimize", original, "{'inputs':[{'name':'x','shape':[-1,2]}]}"),
      rewrite("/v1/quantize", original, "{'inputs':[{'name':'x','data':[[0,3],[3,0]]}]}"),
  };
  for (size_t i = 0; i < GF_COUNT_OF(open); i++) {
    assert_reply(execute(open[i], "[3,3],[3,3]"), 200, "'data':[3");
  }
}

RUN_TESTS_WITH_SERVER(NULL, cmocka_unit_test(a_baked_batch_size_is_stated_and_enforced),
                      cmocka_unit_test(other_sizes_stay_advisory))
