// --timeout on what a client does, --idle-timeout and --max-connections.
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "tests/server/raw_requests.h"

#define WHOLE_REQUEST "GET /v2 HTTP/1.1\r\nHost: localhost\r\n\r\n"

static bool has_news(int connection, int milliseconds) {
  return poll(&(struct pollfd){.fd = connection, .events = POLLIN}, 1, milliseconds) > 0;
}

// Sends a byte now and then until the server answers or hangs up.
static const char *trickle(int connection) {
  for (int turn = 0; !has_news(connection, 20); turn++) {
    assert_true(turn < 1500);
    send(connection, "a", 1, MSG_NOSIGNAL);
  }
  const char *reply = test_receive(connection);
  close(connection);
  return reply;
}

static int connect_and_rest(const test_server *server) {
  const int connection = test_connect(server, WHOLE_REQUEST);
  assert_contains(test_receive(connection), "HTTP/1.1 200");
  return connection;
}

TEST(the_timeout_bounds_a_request_that_trickles_or_stalls) {
  test_server server = test_server_start(TEST_LIST("--timeout", "300ms", "--idle-timeout", "0"));
  const int resting = connect_and_rest(&server);
  const int stalled = test_connect(&server, POST_HEAD "100000\r\n\r\n{");
  assert_contains(trickle(test_connect(&server, "GET /")), "HTTP/1.1 408");
  assert_contains(trickle(test_connect(&server, "GET / HTTP/1.1\r\nName: ")), "--timeout");
  assert_contains(trickle(test_connect(&server, POST_HEAD "100000\r\n\r\n")), "--timeout");
  assert_contains(test_receive(stalled), "HTTP/1.1 408");
  close(stalled);
  assert_false(has_news(resting, 0));
  assert_contains(trickle(resting), "HTTP/1.1 408");
  assert_reply(TEST_HTTP(&server, "/metrics"), 200, "status=\"408\"");
  test_server_stop(&server);
  assert_contains((const char *)test_read_file(server.log).data, "\"status\":408");
}

TEST(the_timeout_bounds_a_slow_reader) {
  test_server server = test_server_start(TEST_LIST("--timeout", "2s", "--idle-timeout", "0"));
  const char *id = test_store_graph(&server, test_graph_file("w = Const() float[4000000] random"));
  const int reader = test_connect(
      &server, test_format("GET /v1/graphs/%s HTTP/1.1\r\nHost: localhost\r\n\r\n", id));
  char start[16] = "";
  assert_int_equal(recv(reader, start, 12, MSG_WAITALL), 12);
  assert_string_equal(start, "HTTP/1.1 200");
  test_await_metric(&server, "graphfuse_requests_in_flight", 1);
  close(reader);
  test_server_stop(&server);
}

TEST(a_silent_connection_is_closed) {
  test_server server = test_server_start(TEST_LIST("--idle-timeout", "1"));
  const int resting = connect_and_rest(&server);
  assert_string_equal(test_receive(resting), "");
  close(resting);
  test_server_stop(&server);
}

TEST(the_idlest_connection_makes_way) {
  test_server server = test_server_start(TEST_LIST("--max-connections", "2"));
  const int older = connect_and_rest(&server);
  const int newer = connect_and_rest(&server);
  const int silent = test_connect(&server, "");
  assert_string_equal(test_receive(older), "");
  assert_false(has_news(newer, 0));
  assert_reply(TEST_HTTP(&server, "/v1/graphs"), 200, "[]");
  close(older);
  close(newer);
  close(silent);
  test_server_stop(&server);
}

TEST(a_stalled_upload_makes_way) {
  test_server server = test_server_start(TEST_LIST("--max-connections", "1"));
  const int stalled = test_connect(&server, POST_HEAD "9\r\nExpect: 100-continue\r\n\r\n");
  assert_true(recv(stalled, (char[64]){0}, 64, 0) > 0);
  for (int turn = 0; TEST_HTTP(&server, "/v1/graphs").status == 503; turn++) {
    assert_true(turn < 300);
    usleep(100000);
  }
  assert_contains(test_receive(stalled), "--max-connections");
  close(stalled);
  test_server_stop(&server);
}

TEST(a_connection_at_work_keeps_its_place) {
  test_server server = test_server_start(TEST_LIST("--max-connections", "2"));
  const char *loop = test_store_graph(&server, test_graph_file(LOOP_GRAPH));
  const int first = occupy_a_worker(&server, loop);
  test_await_metric(&server, "graphfuse_workers_busy", 1);
  const int second = occupy_a_worker(&server, loop);
  for (int turn = 0; TEST_HTTP(&server, "/v2").status == 200; turn++) {
    assert_true(turn < 1000);
  }
  assert_reply(TEST_HTTP(&server, "/v1/graphs"), 503, "--max-connections");
  assert_reply(TEST_HTTP(&server, "/v2/health/live"), 200, "true");
  assert_false(has_news(first, 0) || has_news(second, 0));
  close(first);
  close(second);
  test_server_stop(&server);
}

// libmicrohttpd takes 128 events at a time, and its own loop would then wait for more.
TEST(requests_that_arrive_at_one_moment_are_all_answered) {
  enum { MOST = 256 };
  test_server server = test_server_start(TEST_LIST("--threads", "2"));
  int connections[MOST];
  for (int i = 0; i < MOST; i++) {
    connections[i] = connect_and_rest(&server);
  }
  for (int count = MOST / 4; count <= MOST; count += MOST / 4) {
    freeze(&server);
    for (int i = 0; i < count; i++) {
      send(connections[i], WHOLE_REQUEST, strlen(WHOLE_REQUEST), MSG_NOSIGNAL);
    }
    thaw(&server);
    for (int i = 0; i < count; i++) {
      assert_true(has_news(connections[i], 10000));
      assert_contains(test_receive(connections[i]), "HTTP/1.1 200");
    }
  }
  for (int i = 0; i < MOST; i++) {
    close(connections[i]);
  }
  test_server_stop(&server);
}

RUN_TESTS(cmocka_unit_test(requests_that_arrive_at_one_moment_are_all_answered),
          cmocka_unit_test(the_timeout_bounds_a_request_that_trickles_or_stalls),
          cmocka_unit_test(the_timeout_bounds_a_slow_reader),
          cmocka_unit_test(a_silent_connection_is_closed),
          cmocka_unit_test(the_idlest_connection_makes_way),
          cmocka_unit_test(a_stalled_upload_makes_way),
          cmocka_unit_test(a_connection_at_work_keeps_its_place))
