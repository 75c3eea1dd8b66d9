// For tests that write requests on a socket by themselves.
#pragma once

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/server/fixtures.h"

#define POST_HEAD "POST /v1/execute HTTP/1.1\r\nHost: localhost\r\nContent-Length: "

// The client hangs up, which ends the work, by closing the connection that this returns.
static inline int occupy_a_worker(const test_server *server, const char *loop_id) {
  const char *json =
      test_format("{\"graph\":\"%s\",\"inputs\":[{\"name\":\"go\",\"data\":true}]}", loop_id);
  return test_connect(server, test_format(POST_HEAD "%zu\r\n\r\n%s", strlen(json), json));
}

// The server finds all that is sent between these two calls ready at the same moment.
static inline void freeze(const test_server *server) {
  usleep(20000);  // It must have gone back to sleep.
  kill(server->process, SIGSTOP);
  assert_int_equal(waitpid(server->process, NULL, WUNTRACED), server->process);
}

static inline void thaw(const test_server *server) {
  kill(server->process, SIGCONT);
}
