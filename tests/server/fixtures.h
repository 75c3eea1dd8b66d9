// Graphs that the server's tests share, in test_module's lines.
#pragma once

#include <stdlib.h>

#include "tests/support/http_client.h"

// y = relu(x * [[1, 2], [3, -4]]), so [1, 1] gives [4, 0] and [2, 0] gives [2, 4].
#define DENSE_GRAPH                                   \
  "x = Placeholder() dtype=float shape:shape=[-1,2];" \
  "w = Const() float[2,2] 1 2 3 -4; product = MatMul(x, w); y = Relu(product)"

// y = x * FACTOR.
#define SCALE_GRAPH(factor) \
  "x = Placeholder() dtype=float shape:shape=[-1,2];" SCALE_BY(factor) "; y = Mul(x, k)"
#define SCALE_BY(factor) "k = Const() float[] " #factor

// Loops for as long as the input `go` is true.
#define LOOP_GRAPH                                                                   \
  "go = Placeholder() dtype=bool; enter = Enter(go) frame_name='loop';"              \
  "merge = Merge(enter, next) T=bool; condition = LoopCond(merge);"                  \
  "switch = Switch(merge, condition) T=bool; next = NextIteration(switch:1) T=bool;" \
  "done = Exit(switch) T=bool"

#define ONES_INPUT "'inputs':[{'name':'x','datatype':'FP32','shape':[1,2],'data':[1,1]}]"

static inline gf_bytes ones_npy(void) {
  return test_npy_file(TEST_TENSOR(test_arena(), GF_FLOAT, GF_SHAPE(1, 2), 1, 1));
}

// The path of a compressed SavedModel with the signatures serving_default and look_up.
static inline const char *saved_model_archive(void) {
  const char *path = test_path("saved_model.tgz");
  assert_int_equal(system(test_format("tar czf %s -C '%s' tf2", path,
                                      GF_SOURCE_DIR "/tests/core/formats/saved_models")),
                   0);
  return path;
}

static inline test_reply execute_ones(const test_server *server, const char *id) {
  return TEST_HTTP(server, "/v1/execute", .json = test_format("{'graph':'%s'," ONES_INPUT "}", id));
}

// For tests that share one server, in the variable `server`.
#define RUN_TESTS_WITH_SERVER(flags, ...)                     \
  int main(void) {                                            \
    const struct CMUnitTest tests[] = {__VA_ARGS__};          \
    server = test_server_start(flags);                        \
    int failures = cmocka_run_group_tests(tests, NULL, NULL); \
    test_server_stop(&server);                                \
    return failures;                                          \
  }
