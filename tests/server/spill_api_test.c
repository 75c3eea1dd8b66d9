// A served model holds its weights in memory once.
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/base/poison.h"
#include "tests/support/http_client.h"

enum { WEIGHT_MEGABYTES = 32 };

static long resident_megabytes(const test_server *server) {
  FILE *file = fopen(test_format("/proc/%d/status", server->process), "r");
  assert_non_null(file);
  char line[256];
  while (fgets(line, sizeof line, file) && strncmp(line, "VmRSS:", 6) != 0) {
  }
  assert_int_equal(fclose(file), 0);
  return strtol(line + 6, NULL, 10) >> 10;
}

static const char *fetch(const test_server *server, const char *id, const char *output) {
  const char *spec = test_format(
      "{'graph':'%s','outputs':['%s'],'inputs':[{'name':'x','shape':[1,2],'data':[1,2]}]}", id,
      output);
  return assert_reply(TEST_HTTP(server, "/v1/execute", .json = spec), 200, output).text;
}

TEST(the_files_copy_of_packed_weights_leaves_memory) {
#if defined(GF_ADDRESS_SANITIZER) || defined(__SANITIZE_THREAD__)
  skip();  // Their shadow memory is resident too.
#endif
  const gf_bytes graph = test_graph_file(test_format(
      "x = Placeholder() dtype=float; a = Const() float[2,512] random; m = MatMul(x, a)\n"
      "w = Const() float[512,%d] random; p = MatMul(m, w); axis = Const() int32[] 1\n"
      "y = Sum(p, axis); z = Max(p, axis)",
      WEIGHT_MEGABYTES * 512));
  const test_server first = test_server_start(TEST_LIST("--store", test_path("store")));
  const char *id = test_store_graph(&first, graph);
  const char *greatest = fetch(&first, id, "z");
  test_server_stop(&first);

  const test_server server = test_server_start(TEST_LIST("--store", test_path("store")));
  const long idle = resident_megabytes(&server);
  const char *sum = fetch(&server, id, "y");
  for (int turn = 0; resident_megabytes(&server) - idle > WEIGHT_MEGABYTES * 3 / 2; turn++) {
    assert_true(turn < 10000);
    usleep(2000);
  }
  // Other outputs pack the weights again, from the spilled copy and not from the store's file.
  assert_int_equal(truncate(test_path(test_format("store/graphs/%s", id)), 100), 0);
  assert_string_equal(fetch(&server, id, "y"), sum);
  assert_string_equal(fetch(&server, id, "z"), greatest);
  test_server_stop(&server);
}

RUN_TESTS(cmocka_unit_test(the_files_copy_of_packed_weights_leaves_memory))
