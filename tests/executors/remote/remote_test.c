// The remote executor, between two real servers on loopback: a build farm and a board.
#include <signal.h>

#include "tests/support/http_client.h"

// The first output is 2x + 1; the second has a type with no fixed size.
static const char FLOAT_GRAPH[] =
    "x=Placeholder() dtype=float; t=Placeholder() dtype=string; one=Const() float[] 1;"
    "d=AddV2(x,x); y=AddV2(d,one); z=Const() int32[] 0; u=ConcatV2(t,t,z);";
#define FLOAT_CALL                                                                  \
  "'executor':'board','outputs':['y','u'],'inputs':[{'name':'x','datatype':'FP32'," \
  "'shape':[2],'data':[1,-4]},{'name':'t','datatype':'BYTES','shape':[1],'data':['hi']}]"

// Sums the channels of [3, 4], on grids of whole numbers.
static const char QUANTIZED_GRAPH[] =
    "x=Placeholder() dtype=float shape:shape=[-1,2];"
    "q=FakeQuantWithMinMaxArgs(x) min=0.0 max=255.0; w=Const() float[2,1] 1;"
    "m=MatMul(q,w); y=FakeQuantWithMinMaxArgs(m) min=0.0 max=255.0;";
#define QUANTIZED_CALL \
  "'profile':true,'inputs':[{'name':'x','datatype':'FP32','shape':[1,2],'data':[3,4]}]"

static test_server start_farm(const char *name, const test_server *board) {
  return test_server_start(TEST_LIST("--remote", test_format("%s=%s/", name, board->url)));
}

static test_reply execute(const test_server *server, const char *id, const char *fields) {
  return TEST_HTTP(server, "/v1/execute", .json = test_format("{'graph':'%s',%s}", id, fields));
}

static const char *only_stored_graph(const test_server *server) {
  const cJSON *graphs = cJSON_GetObjectItem(TEST_HTTP(server, "/v1/graphs").json, "graphs");
  assert_int_equal(cJSON_GetArraySize(graphs), 1);
  return cJSON_GetStringValue(cJSON_GetObjectItem(graphs->child, "id"));
}

static int count_in_log(const test_server *server, const char *text) {
  int count = 0;
  for (const char *at = (const char *)test_read_file(server->log).data; (at = strstr(at, text));
       at++) {
    count++;
  }
  return count;
}

TEST(a_cluster_is_uploaded_once_and_again_when_the_peer_loses_it) {
  test_server board = test_server_start(NULL);
  test_server farm = start_farm("board", &board);
  const char *id = test_store_graph(&farm, test_graph_file(FLOAT_GRAPH));
  for (int turn = 0; turn < 4; turn++) {
    test_reply reply = assert_reply(execute(&farm, id, FLOAT_CALL), 200, "[3.0,-7.0]");
    assert_reply(reply, 200, "['hi','hi']");
    assert_reply(reply, 200, "'board'");
    if (turn == 1) {
      const char *path = test_format("/v1/graphs/%s", only_stored_graph(&board));
      assert_reply(TEST_HTTP(&board, path, .method = "DELETE"), 204, "");
    }
  }
  test_server_stop(&farm);
  test_server_stop(&board);
  assert_int_equal(count_in_log(&board, "\"status\":201"), 2);
}

TEST(quantized_clusters_reach_the_peers_dsp) {
  test_server board = test_server_start(TEST_LIST("--hexagon", "emulator"));
  const char *const names[] = {"board", "hexagon"};
  for (size_t i = 0; i < GF_COUNT_OF(names); i++) {
    test_server farm = start_farm(names[i], &board);
    const char *id = test_store_graph(&farm, test_graph_file(QUANTIZED_GRAPH));
    test_reply reply = execute(&farm, id, test_format("'executor':'%s'," QUANTIZED_CALL, names[i]));
    assert_reply(reply, 200, "[7.0]");
    assert_reply(reply, 200, "'device':'emulator'");
    assert_reply(reply, 200, "'packets':");
    test_server_stop(&farm);
  }
  test_server_stop(&board);
}

TEST(a_peer_without_a_dsp_refuses_hexagon_clusters) {
  test_server board = test_server_start(NULL);
  test_server farm = start_farm("hexagon", &board);
  const char *id = test_store_graph(&farm, test_graph_file(QUANTIZED_GRAPH));
  assert_reply(execute(&farm, id, "'executor':'hexagon'," QUANTIZED_CALL), 422,
               "no Hexagon device");
  test_server_stop(&farm);
  test_server_stop(&board);
}

TEST(the_peers_token_is_sent_and_never_shown) {
  const char *token = test_write_file("token", gf_bytes_of("a-long-enough-secret\n"));
  test_server board = test_server_start(TEST_LIST("--token-file", token));
  test_server stranger = start_farm("board", &board);
  const char *id = test_store_graph(&stranger, test_graph_file(FLOAT_GRAPH));
  assert_reply(execute(&stranger, id, FLOAT_CALL), 503, "answered 401");
  test_server farm = test_server_start(
      TEST_LIST("--remote", test_format("board=%s", board.url), "--remote-token-file", token));
  test_store_graph(&farm, test_graph_file(FLOAT_GRAPH));
  assert_reply(execute(&farm, id, FLOAT_CALL), 200, "[3.0,-7.0]");
  assert_null(strstr(TEST_HTTP(&farm, "/v1/executors").text, "secret"));
  test_server_stop(&farm);
  assert_int_equal(count_in_log(&farm, "secret"), 0);
  test_server_stop(&stranger);
  test_server_stop(&board);
}

TEST(a_peer_that_stalls_or_goes_away_fails_the_request) {
  test_server board = test_server_start(NULL);
  test_server farm = start_farm("board", &board);
  const char *id = test_store_graph(&farm, test_graph_file(FLOAT_GRAPH));
  assert_reply(execute(&farm, id, FLOAT_CALL), 200, "[3.0,-7.0]");
  kill(board.process, SIGSTOP);
  assert_reply(execute(&farm, id, "'timeout_ms':100," FLOAT_CALL), 504, "");
  kill(board.process, SIGCONT);
  assert_reply(execute(&farm, id, FLOAT_CALL), 200, "[3.0,-7.0]");
  test_server_stop(&board);
  assert_reply(execute(&farm, id, FLOAT_CALL), 503, "cannot reach remote");
  test_server_stop(&farm);
}

TEST(only_web_addresses_name_a_peer) {
  const char *const urls[] = {"board=file:///nowhere", "board=nowhere", "board="};
  for (size_t i = 0; i < GF_COUNT_OF(urls); i++) {
    test_outcome outcome = test_command(NULL, TEST_LIST("serve", "--port", "0", "--store",
                                                        test_path("store"), "--remote", urls[i]));
    assert_int_not_equal(outcome.exit_code, 0);
    assert_contains(outcome.errors, "http://host:port");
  }
}

RUN_TESTS(cmocka_unit_test(a_cluster_is_uploaded_once_and_again_when_the_peer_loses_it),
          cmocka_unit_test(quantized_clusters_reach_the_peers_dsp),
          cmocka_unit_test(a_peer_without_a_dsp_refuses_hexagon_clusters),
          cmocka_unit_test(the_peers_token_is_sent_and_never_shown),
          cmocka_unit_test(a_peer_that_stalls_or_goes_away_fails_the_request),
          cmocka_unit_test(only_web_addresses_name_a_peer))
