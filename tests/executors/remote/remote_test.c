// The remote executor, between two real servers on loopback: a build farm and a board.
#include <arpa/inet.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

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

static int count_in_log(const test_server *server, const char *text) {
  int count = 0;
  for (const char *at = (const char *)test_read_file(server->log).data; (at = strstr(at, text));
       at++) {
    count++;
  }
  return count;
}

TEST(a_cluster_is_uploaded_once_and_again_when_the_peer_evicts_it) {
  test_server board = test_server_start(TEST_LIST("--cache-size", "1"));
  test_server farm = start_farm("board", &board);
  const char *id = test_store_graph(&farm, test_graph_file(FLOAT_GRAPH));
  const char *own = test_store_graph(&board, test_graph_file(QUANTIZED_GRAPH));
  for (int turn = 0; turn < 6; turn++) {
    test_reply reply = assert_reply(execute(&farm, id, FLOAT_CALL), 200, "[3.0,-7.0]");
    assert_reply(reply, 200, "['hi','hi']");
    assert_reply(reply, 200, "'board'");
    if (turn == 2) {
      assert_reply(execute(&board, own, QUANTIZED_CALL), 200, "[7.0]");
    }
  }
  test_server_kill(&farm);
  const test_reply listing = assert_reply(TEST_HTTP(&board, "/v1/graphs"), 200, own);
  assert_int_equal(cJSON_GetArraySize(cJSON_GetObjectItem(listing.json, "graphs")), 1);
  test_server_stop(&board);
  assert_int_equal(count_in_log(&board, "\"status\":201"), 1 + 2);
}

// A socket on loopback that stands in for a proxy.
static int listen_as_proxy(const char **url) {
  const int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  assert_int_equal(bind(listener, (struct sockaddr *)&address, size), 0);
  assert_int_equal(listen(listener, 4), 0);
  assert_int_equal(getsockname(listener, (struct sockaddr *)&address, &size), 0);
  *url = test_format("http://127.0.0.1:%d", ntohs(address.sin_port));
  return listener;
}

static bool has_caller(int listener, int milliseconds) {
  return poll(&(struct pollfd){.fd = listener, .events = POLLIN}, 1, milliseconds) > 0;
}

TEST(a_proxy_is_used_only_if_the_flag_names_it) {
  const char *proxy = NULL;
  const int listener = listen_as_proxy(&proxy);
  test_server board = test_server_start(NULL);
  setenv("http_proxy", proxy, 1);
  setenv("all_proxy", proxy, 1);
  setenv("no_proxy", "other.invalid", 1);
  test_server direct = start_farm("board", &board);
  setenv("no_proxy", "*", 1);
  test_server proxied = test_server_start(
      TEST_LIST("--remote", test_format("board=%s", board.url), "--remote-proxy", proxy));
  unsetenv("http_proxy");
  unsetenv("all_proxy");
  unsetenv("no_proxy");

  const char *id = test_store_graph(&direct, test_graph_file(FLOAT_GRAPH));
  assert_reply(execute(&direct, id, "'timeout_ms':20000," FLOAT_CALL), 200, "[3.0,-7.0]");
  assert_false(has_caller(listener, 0));

  test_transfer *call =
      TEST_HTTP_START(&proxied, "/v1/execute", .parts = {{"graph", test_graph_file(FLOAT_GRAPH)}},
                      .json = "{" FLOAT_CALL "}");
  assert_true(has_caller(listener, 20000));
  const int caller = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
  char request[1024] = "";
  assert_true(recv(caller, request, sizeof request - 1, 0) > 0);
  assert_contains(request, test_format("GET %s/v1/", board.url));
  close(caller);
  close(listener);
  assert_reply(test_http_finish(call), 503, "cannot reach remote");
  test_server_stop(&proxied);
  test_server_stop(&direct);
  test_server_stop(&board);
}

// Gives the certificate's path; the key's is that with ".key".
static const char *make_certificate(const char *name) {
  const char *path = test_path(name);
  assert_int_equal(
      system(test_format("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes "
                         "-subj /CN=%s -addext subjectAltName=IP:127.0.0.1 "
                         "-keyout %s.key -out %s 2>/dev/null",
                         name, path, path)),
      0);
  return path;
}

TEST(a_peers_certificate_needs_an_authority_that_is_trusted) {
  const char *own = make_certificate("board");
  test_server board = test_server_start(
      TEST_LIST("--tls-certificate", own, "--tls-key", test_format("%s.key", own)));
  const char *const authorities[] = {own, make_certificate("stranger"), NULL};
  for (size_t i = 0; i < GF_COUNT_OF(authorities); i++) {
    test_server farm =
        test_server_start(TEST_LIST("--remote", test_format("board=%s", board.url),
                                    authorities[i] ? "--remote-ca-file" : NULL, authorities[i]));
    const char *id = test_store_graph(&farm, test_graph_file(FLOAT_GRAPH));
    assert_reply(execute(&farm, id, FLOAT_CALL), i ? 503 : 200,
                 i ? "--remote-ca-file" : "[3.0,-7.0]");
    test_server_stop(&farm);
  }
  test_server_stop(&board);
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

RUN_TESTS(cmocka_unit_test(a_cluster_is_uploaded_once_and_again_when_the_peer_evicts_it),
          cmocka_unit_test(a_proxy_is_used_only_if_the_flag_names_it),
          cmocka_unit_test(a_peers_certificate_needs_an_authority_that_is_trusted),
          cmocka_unit_test(quantized_clusters_reach_the_peers_dsp),
          cmocka_unit_test(a_peer_without_a_dsp_refuses_hexagon_clusters),
          cmocka_unit_test(the_peers_token_is_sent_and_never_shown),
          cmocka_unit_test(a_peer_that_stalls_or_goes_away_fails_the_request),
          cmocka_unit_test(only_web_addresses_name_a_peer))
