#include <unistd.h>
#include <zlib.h>

#include "tests/server/fixtures.h"

static test_server server;

static test_reply put_model(const char *name, const char *lines, const char *spec) {
  return TEST_HTTP(&server, test_format("/v1/models/%s", name), .method = "PUT", .json = spec,
                   .parts = {{"graph", test_graph_file(lines)}});
}

static test_reply infer_ones(const char *model) {
  return TEST_HTTP(&server, test_format("/v2/models/%s/infer", model), .json = "{" ONES_INPUT "}");
}

TEST(describes_a_model_in_both_protocols) {
  assert_reply(put_model("dense", DENSE_GRAPH, "{'outputs':['y','product']}"), 201, "'version':1");
  assert_reply(TEST_HTTP(&server, "/v2"), 200, "binary_tensor_data");
  assert_reply(TEST_HTTP(&server, "/v2/models/dense/ready"), 200, "'ready':true");
  assert_reply(TEST_HTTP(&server, "/v2/models/dense"), 200,
               "'inputs':[{'name':'x','datatype':'FP32','shape':[-1,2]}]");
  assert_reply(TEST_HTTP(&server, "/v2/models/dense/config"), 200,
               "'data_type':'TYPE_FP32','dims':[-1,2]");
  assert_reply(TEST_HTTP(&server, "/v2/repository/index", .json = ""), 200,
               "{'name':'dense','version':'1','state':'READY'}");
  assert_reply(TEST_HTTP(&server, "/v1/models/dense"), 200, "'version':'1','state':'AVAILABLE'");
  assert_reply(TEST_HTTP(&server, "/v1/models/dense/metadata"), 200,
               "'x':{'dtype':'DT_FLOAT','tensor_shape':{'dim':[{'size':'-1'");
  assert_reply(TEST_HTTP(&server, "/v2/models/sparse/ready"), 404, "no model 'sparse'");
  assert_reply(TEST_HTTP(&server, "/v1/models/dense/versions/2"), 404, "no version 2");
}

TEST(infers_only_on_a_models_own_tensors) {
  put_model("own", DENSE_GRAPH, "{}");
  const char *path = "/v2/models/own/infer";
  assert_reply(TEST_HTTP(&server, path, .json = "{'id':'7','priority':1," ONES_INPUT "}"), 200,
               "'model_name':'own','model_version':'1','id':'7'");
  assert_reply(TEST_HTTP(&server, path, .json = "{" ONES_INPUT ",'outputs':[{'name':'w'}]}"), 400,
               "no output 'w'");
  assert_reply(TEST_HTTP(&server, path, .json = "{'inputs':[]}"), 400, "needs the input 'x'");
  assert_reply(TEST_HTTP(&server, path,
                         .json = "{" ONES_INPUT
                                 ",'outputs':[{'name':'y','parameters':{'classification':1}}]}"),
               422, "classification");
}

TEST(reads_and_writes_compressed_bodies) {
  put_model("zipped", SCALE_GRAPH(3), "{}");
  const char *json = "{\"inputs\":[{\"name\":\"x\",\"data\":[[1,1]]}]}";
  uint8_t packed[256];
  uLongf size = sizeof packed;
  assert_int_equal(compress(packed, &size, (const uint8_t *)json, strlen(json)), Z_OK);
  const char *path = "/v2/models/zipped/infer";
  test_reply reply =
      TEST_HTTP(&server, path, .body = {packed, size},
                .headers = {"Content-Encoding: deflate", "Accept-Encoding: deflate"});
  char text[512] = "";
  assert_int_equal(
      uncompress((uint8_t *)text, &(uLongf){sizeof text - 1}, reply.body.data, reply.body.size),
      Z_OK);
  assert_contains(text, "\"data\":[3");
  assert_reply(TEST_HTTP(&server, path, .body = {packed, size - 5},
                         .headers = {"Content-Encoding: deflate"}),
               400, "cut short");
}

TEST(predicts_in_row_and_column_form) {
  put_model("sum",
            "a = Placeholder() dtype=int32; b = Placeholder() dtype=int32; s = AddV2(a, b);"
            "d = Sub(a, b)",
            "{}");
  const char *path = "/v1/models/sum:predict";
  assert_reply(TEST_HTTP(&server, path, .json = "{'instances':[{'b':1,'a':5},{'a':7,'b':3}]}"), 200,
               "{'predictions':[{'s':6,'d':4},{'s':10,'d':4}]}");
  assert_reply(TEST_HTTP(&server, path,
                         .json = "{'signature_name':'serving_default','inputs':{'a':[5],'b':[1]}}"),
               200, "{'outputs':{'s':[6],'d':[4]}}");
  assert_reply(TEST_HTTP(&server, path, .json = "{}"), 400, "'instances' or 'inputs'");
  put_model("echo", "x = Placeholder() dtype=string; y_bytes = Identity(x)", "{}");
  assert_reply(TEST_HTTP(&server, "/v1/models/echo/versions/1:predict",
                         .json = "{'instances':[{'b64':'/wA='}]}"),
               200, "{'predictions':[{'b64':'/wA='}]}");
}

TEST(makes_a_version_only_of_what_can_run) {
  assert_reply(put_model("scale", SCALE_GRAPH(2), "{}"), 201, "'version':1");
  assert_reply(put_model("scale", "x = Placeholder() dtype=float; y = Frobnicate(x)", "{}"), 422,
               "Frobnicate");
  assert_reply(put_model("scale", SCALE_GRAPH(3), "{}"), 200, "'version':2");
  assert_reply(infer_ones("scale"), 200, "'data':[3");
  assert_reply(infer_ones("scale/versions/0"), 200, "'model_version':'2'");
  assert_reply(infer_ones("scale/versions/1"), 200, "'data':[2");
  assert_reply(TEST_HTTP(&server, "/v1/models/scale/versions/2", .method = "DELETE"), 204, "");
  assert_reply(infer_ones("scale"), 200, "'data':[2");
  assert_reply(TEST_HTTP(&server, "/v1/models/scale", .method = "DELETE"), 204, "");
  assert_reply(infer_ones("scale"), 404, "no model");
}

TEST(follows_a_folder_of_models) {
  gf_bytes thrice = test_graph_file(SCALE_GRAPH(3));
  test_write_file("models/found/0009/model.pb", test_graph_file(SCALE_GRAPH(2)));
  assert_reply(infer_ones("found"), 200, "'model_version':'9'");
  test_path("models/found/10/");
  assert_reply(infer_ones("found"), 200, "'data':[2");
  test_write_file("models/found/10/model.pb", (gf_bytes){thrice.data, thrice.size - 9});
  assert_reply(infer_ones("found"), 200, "'data':[2");
  assert_reply(TEST_HTTP(&server, "/v1/models/found"), 200, "'version':'10','state':'LOADING'");
  test_write_file("models/found/10/model.pb", thrice);
  assert_reply(infer_ones("found"), 200, "'data':[3");
  // A file that is overwritten must not change under the version that was loaded from it.
  test_write_file("models/found/10/model.pb", test_graph_file(SCALE_GRAPH(5)));
  assert_reply(infer_ones("found"), 200, "'data':[5");
  // A link that leads nowhere yet, as in a cache that is still being filled.
  assert_int_equal(symlink("../../../blob", test_path("models/found/11/model.pb")), 0);
  assert_reply(infer_ones("found"), 200, "'data':[5");
  assert_reply(infer_ones("found/versions/11"), 400, "is a link to");
  test_write_file("blob", thrice);
  assert_reply(infer_ones("found"), 200, "'data':[3");
  test_write_file("models/found/12/saved_model.cpb", thrice);
  test_path("models/found/12/variables/");
  assert_reply(infer_ones("found/versions/12"), 400, "a chunked SavedModel");
  assert_reply(put_model("found", DENSE_GRAPH, "{}"), 409, "--models");
}

TEST(reads_a_linked_model_anew_when_only_its_weights_change) {
  const char *model = GF_SOURCE_DIR "/tests/core/formats/saved_models/tf2";
  const char *weights = test_path("models/linked/1/variables");
  assert_int_equal(
      symlink(test_format("%s/saved_model.pb", model), test_path("models/linked/1/saved_model.pb")),
      0);
  assert_int_equal(symlink(test_format("%s/variables", model), weights), 0);
  const char *path = "/v1/models/linked:predict", *json = "{'inputs':{'x':[1,10],'n':3}}";
  assert_reply(TEST_HTTP(&server, path, .json = json), 200, "[6.0,93.0]");
  assert_int_equal(unlink(weights), 0);
  assert_int_equal(symlink(test_format("%s/../tf1_text/variables", model), weights), 0);
  assert_reply(TEST_HTTP(&server, path, .json = json), 400, "checkpoint");
}

RUN_TESTS_WITH_SERVER(TEST_LIST("--models", test_path("models/")),
                      cmocka_unit_test(describes_a_model_in_both_protocols),
                      cmocka_unit_test(infers_only_on_a_models_own_tensors),
                      cmocka_unit_test(reads_and_writes_compressed_bodies),
                      cmocka_unit_test(predicts_in_row_and_column_form),
                      cmocka_unit_test(makes_a_version_only_of_what_can_run),
                      cmocka_unit_test(follows_a_folder_of_models),
                      cmocka_unit_test(reads_a_linked_model_anew_when_only_its_weights_change))
