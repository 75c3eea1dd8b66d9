// For tests that write requests on a socket by themselves.
#pragma once

#include "tests/server/fixtures.h"

#define POST_HEAD "POST /v1/execute HTTP/1.1\r\nHost: localhost\r\nContent-Length: "

// The client hangs up, which ends the work, by closing the connection that this returns.
static inline int occupy_a_worker(const test_server *server, const char *loop_id) {
  const char *json =
      test_format("{\"graph\":\"%s\",\"inputs\":[{\"name\":\"go\",\"data\":true}]}", loop_id);
  return test_connect(server, test_format(POST_HEAD "%zu\r\n\r\n%s", strlen(json), json));
}
