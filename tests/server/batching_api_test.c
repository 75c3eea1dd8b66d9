// Requests that are computed together each get the very answer that they get alone.
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "tests/server/raw_requests.h"

enum { OF_A_KIND = 10, VOCABULARY = 50, MOST_ROUNDS = 30, FOREVER = 2000000000 };

// Every graph takes a sequence of words, a factor and a number of turns. `e` has a row a word.
// `ballast` makes the outputs too large for a run to skip the queue, however fast the machine.
#define INPUTS                                                                         \
  "words = Placeholder() dtype=string; gain = Placeholder() dtype=float;"              \
  "turns = Placeholder() dtype=int32; ids = StringToNumber(words) out_type=int32;"     \
  "zero = Const() int32[] 0; one = Const() int32[] 1; small = Const() float[] 0.0625;" \
  "ballast = Const() int32[1100] 0;"                                                   \
  "table = Const() float[50,256] random; rows = GatherV2(table, ids, zero); e = Mul(rows, gain);"
#define WEIGHTS                                                             \
  "up = Const() float[256,1000] random; bias = Const() float[1000] random;" \
  "down = Const() float[1000,256] random;"

// Its rows depend on each other before, between and after the products. The second bias is the
// number of rows, so only requests of one length may share that product.
#define REDUCING                                                                         \
  INPUTS WEIGHTS                                                                         \
      "sums = Cumsum(e, zero); p = MatMul(sums, up); b = BiasAdd(p, bias); h = Relu(b);" \
      "mean = Mean(h, zero); centred = Sub(h, mean); g = AddV2(centred, h);"             \
      "q = MatMul(g, down); r = AddV2(q, e); s = Mul(r, small); t = Tanh(s);"            \
      "square = Const() float[256,256] random; u = MatMul(t, square);"                   \
      "size = Size(ids); n = Cast(size) DstT=float; wide = Const() int32[1] 256;"        \
      "count = Size(rows); m = Cast(count) DstT=float; counts = Fill(wide, m);"          \
      "v = BiasAdd(u, counts); scores = MatMul(v, t) transpose_b=true; y = Div(scores, n)"

#define QUANTIZED                                                                           \
  INPUTS                                                                                    \
  "up = Const() float[256,4000] random; bias = Const() float[4000] random;"                 \
  "down = Const() float[4000,256] random; a = FakeQuantWithMinMaxArgs(e) min=-2.0 max=2.0;" \
  "w = FakeQuantWithMinMaxArgs(up) min=-1.0 max=1.0 narrow_range=true;"                     \
  "p = MatMul(a, w); b = BiasAdd(p, bias); h = Relu(b);"                                    \
  "c = FakeQuantWithMinMaxArgs(h) min=0.0 max=20.0;"                                        \
  "v = FakeQuantWithMinMaxArgs(down) min=-1.0 max=1.0 narrow_range=true;"                   \
  "q = MatMul(c, v); d = FakeQuantWithMinMaxArgs(q) min=-500.0 max=500.0;"                  \
  "most = Max(d, zero); y = AddV2(d, most)"

#define ROW_SCALED                                                                  \
  INPUTS                                                                            \
  "c = Const() float[256] random; m = Const() float[256] 0.5;"                      \
  "codes = Const() int8[256,8000] 3 -100 17 90 -5; s = Const() float[8000] random;" \
  "p = _RowScaledProduct(e, c, m, codes, s); h = Relu(p); most = Max(h, zero);"     \
  "parts = Const() int32[2] 80 100; r = Reshape(most, parts); y = Sum(r, zero)"

#define LAYERS(from, to) \
  "p = MatMul(" from ", up); h = Tanh(p); q = MatMul(h, down); " to " = Mul(q, small);"

// Counts `turns` down in a frame, whose `live` is `x` in each turn and whose `done` is the last.
#define FRAME(x, next)                                                                     \
  "i0 = Enter(turns) frame_name='f'; x0 = Enter(" x                                        \
  ") frame_name='f';"                                                                      \
  "z = Enter(zero) frame_name='f' is_constant=true; o = Enter(one) frame_name='f' "        \
  "is_constant=true;"                                                                      \
  "i = Merge(i0, i2) T=int32; x = Merge(x0, x2) T=float; more = Greater(i, z); go = "      \
  "LoopCond(more);"                                                                        \
  "is = Switch(i, go) T=int32; xs = Switch(x, go) T=float; live = Identity(xs:1) T=float;" \
  "i1 = Sub(is:1, o) T=int32; i2 = NextIteration(i1) T=int32;"                             \
  "x2 = NextIteration(" next ") T=float; done = Exit(xs) T=float;"

#define FRAME_LOOP \
  INPUTS "w0 = Const() float[256,1000] random; w1 = Const() float[1000,256] random;"       \
         "up = Enter(w0) frame_name='f' is_constant=true;"                                 \
         "down = Enter(w1) frame_name='f' is_constant=true;" FRAME("e", "next")            \
         "p = MatMul(live, up) T=float; h = Tanh(p) T=float; next = MatMul(h, down) T=float;" \
         "y = Identity(done) T=float"

// Its loop never comes to a product, so a long one cannot stay in a batch.
#define IDLE_LOOP INPUTS WEIGHTS FRAME("e", "live") LAYERS("done", "y")

// It needs memory in proportion to `turns`.
#define GREEDY \
  INPUTS WEIGHTS LAYERS("e", "z") "times = Pack(turns, one); all = Tile(z, times);" \
  "y = Max(all, zero)"

#define RANDOM                                                                   \
  INPUTS WEIGHTS                                                                 \
      "size = Shape(e); noise = RandomUniform(size) dtype=float seed=3 seed2=4;" \
      "noisy = AddV2(e, noise);" LAYERS("noisy", "y")

// Odd and even turns take other branches, so requests meet only now and then.
static gf_bytes function_loop(void) {
  GF_AUTO_MODULE(module);
  module = test_module(INPUTS
                       "end = While(turns, e) cond:func=more body:func=turn T=[int32,float];"
                       "y = Identity(end:1)");
  test_add_function(module, "more", "i:int32 x:float", "go",
                    "zero = Const() int32[] 0; go = Greater(i, zero)");
  test_add_function(module, "dense", "x:float", "y",
                    WEIGHTS "small = Const() float[] 0.0625;" LAYERS("x", "y"));
  test_add_function(module, "negate", "x:float", "y", "y = Neg(x)");
  test_add_function(module, "turn", "i:int32 x:float", "j y",
                    "one = Const() int32[] 1; j = Sub(i, one); odd = BitwiseAnd(i, one);"
                    "y = If(odd, x) then_branch:func=dense else_branch:func=negate Tout=[float]");
  return test_module_file(module);
}

// The other precisions differ in nothing that threads could affect, and are slow under a sanitizer.
typedef enum kind { FP32, FRAMES, FUNCTIONS, IDLING, GROWING, BF16, INT8, ROW_SCALES, KINDS } kind;
enum { FP32_KINDS = BF16 };

// Which request of each kind has what fault.
enum { NO_NUMBER = 1, NOT_A_NUMBER_GAIN = 2, ENDLESS = 3, UNKNOWN_WORD = 6 };

typedef struct GF_NAMED_FIELDS request {
  const char *text;
  const char *expected;  // Null if its client hangs up.
  int connection;
} request;

static const char *post(const char *path, const char *json) {
  char *body = gf_arena_text(test_arena(), gf_bytes_of(json));
  for (char *quote = body; (quote = strchr(quote, '\''));) {
    *quote = '"';
  }
  return test_format(
      "POST %s HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
      "Content-Length: %zu\r\n\r\n%s",
      path, strlen(body), body);
}

static const char *inputs_of(const char *words, const char *gain, int turns) {
  int count = 1;
  for (const char *at = words; *at; at++) {
    count += *at == ',';
  }
  return test_format(
      "'inputs':[{'name':'words','datatype':'BYTES','shape':[%d],'data':[%s]},"
      "{'name':'gain','datatype':'FP32','shape':[],'data':[%s]},"
      "{'name':'turns','datatype':'INT32','shape':[],'data':[%d]}]",
      count, words, gain, turns);
}

static const char *execute(const char *id, const char *inputs, const char *fields) {
  return post("/v1/execute",
              test_format("{'graph':'%s','outputs':['y','ballast'],'profile':true,%s%s}", id,
                          inputs, fields));
}

static const char *random_inputs(int index, uint64_t *seed) {
  const char *words = index == NO_NUMBER ? "'x'" : index == UNKNOWN_WORD ? "'50'" : "'7'";
  for (int64_t more = test_random_below(seed, 3) * test_random_below(seed, 4); more > 0; more--) {
    words = test_format("%s,'%d'", words, (int)test_random_below(seed, VOCABULARY));
  }
  const char *gain = test_format("%.3f", test_random_between(seed, -2, 2));
  return inputs_of(words, index == NOT_A_NUMBER_GAIN ? "'NaN'" : gain,
                   index == ENDLESS ? FOREVER : 1 + (int)test_random_below(seed, 3));
}

typedef struct GF_NAMED_FIELDS answer {
  const char *text;  // The status, and the outputs or the error. Numbers are written exactly.
  int batch_size;    // If it has a profile.
} answer;

static answer receive(int connection) {
  const char *reply = test_receive(connection);
  close(connection);
  const char *body = strstr(reply, "\r\n\r\n");
  assert_non_null(body);
  const char *data = strstr(body, "\"data\":[");
  const char *size = strstr(body, "\"batch_size\":");
  return (answer){.text = data ? test_format("%.12s %.*s]", reply, (int)strcspn(data, "]"), data)
                               : test_format("%.12s %s", reply, body),
                  .batch_size = size ? (int)strtol(strchr(size, ':') + 1, NULL, 10) : 0};
}

static const char *answer_alone(const test_server *server, const char *text) {
  const answer got = receive(test_connect(server, text));
  assert_in_range(got.batch_size, 0, 1);
  return got.text;
}

static test_server start_server(const char *threads) {
  return test_server_start(TEST_LIST("--threads", threads, "--workers", "2", "--log", "off"));
}

// Two endless loops hold both workers until each request waits, or has been answered without one.
static void send_at_once(const test_server *server, request *requests, int count) {
  const char *loop =
      post("/v1/execute",
           test_format("{'graph':'%s','outputs':['done'],'inputs':[{'name':'go','data':true}]}",
                       test_store_graph(server, test_graph_file(LOOP_GRAPH))));
  int loops[2];
  test_await_metric(server, "graphfuse_workers_busy", 0);
  for (int i = 0; i < 2; i++) {
    loops[i] = test_connect(server, loop);
    test_await_metric(server, "graphfuse_workers_busy", i + 1);
  }
  for (int i = 0; i < count; i++) {
    requests[i].connection = test_connect(server, requests[i].text);
  }
  for (int arrived = 0; arrived < count; usleep(1000)) {
    arrived = 0;
    for (int i = 0; i < count; i++) {
      arrived += poll(&(struct pollfd){.fd = requests[i].connection, .events = POLLIN}, 1, 0);
    }
    arrived += (int)test_metric(server, "graphfuse_queue_length");
  }
  close(loops[0]);
  close(loops[1]);
}

// Request i is of kind i % kinds. An endless loop ends by a hang-up or by its deadline.
static void make_requests(const test_server *server, int kinds, uint64_t seed, request *requests) {
  static gf_bytes files[KINDS];
  const char *const lines[KINDS] = {
      [FP32] = REDUCING,     [BF16] = REDUCING,    [INT8] = QUANTIZED, [ROW_SCALES] = ROW_SCALED,
      [FRAMES] = FRAME_LOOP, [IDLING] = IDLE_LOOP, [GROWING] = GREEDY};
  for (int k = 0; k < kinds; k++) {
    if (!files[k].size) {
      files[k] = lines[k] ? test_graph_file(lines[k]) : function_loop();
    }
    const char *id = test_store_graph(server, files[k]);
    for (int index = 0; index < OF_A_KIND; index++) {
      const bool hangs_up = index == ENDLESS && k == FRAMES;
      const bool times_out = index == ENDLESS && (k == FUNCTIONS || k == IDLING);
      const char *fields = times_out ? ",'timeout_ms':400" : k == BF16 ? ",'precision':'bf16'" : "";
      request *made = &requests[index * kinds + k];
      *made = (request){.text = execute(id, random_inputs(index, &seed), fields)};
      if (times_out) {
        made->expected = "HTTP/1.1 504";
      } else if (!hangs_up) {
        made->expected = answer_alone(server, made->text);
        const bool is_bad = index == NO_NUMBER || index == UNKNOWN_WORD ||
                            (index == NOT_A_NUMBER_GAIN && k == INT8);
        assert_contains(made->expected, is_bad                             ? "HTTP/1.1 400"
                                        : index == ENDLESS && k == GROWING ? "HTTP/1.1 413"
                                                                           : "HTTP/1.1 200");
      }
    }
  }
}

// On a busy machine a batch may break up, so rounds go on until every kind has been joined.
static void check_mixed_requests(const char *threads, int kinds, uint64_t seed) {
  const test_server server = start_server(threads);
  request requests[KINDS * OF_A_KIND];
  make_requests(&server, kinds, seed, requests);
  unsigned joined_kinds = 0;
  for (int round = 0; round < MOST_ROUNDS && joined_kinds != (1U << kinds) - 1; round++) {
    send_at_once(&server, requests, kinds * OF_A_KIND);
    for (int i = 0; i < kinds * OF_A_KIND; i++) {
      if (requests[i].expected) {
        const answer got = receive(requests[i].connection);
        assert_contains(got.text, requests[i].expected);
        joined_kinds |= (unsigned)(got.batch_size > 1) << i % kinds;
      }
    }
    close(requests[ENDLESS * kinds + FRAMES].connection);
  }
  assert_int_equal(joined_kinds, (1U << kinds) - 1);
  test_await_metric(&server, "graphfuse_workers_busy", 0);
  test_server_stop(&server);
}

TEST(mixed_requests_on_2_threads) {
  check_mixed_requests("2", KINDS, 1);
}

TEST(mixed_requests_on_16_threads) {
  check_mixed_requests("16", FP32_KINDS, 2);
}

TEST(mixed_requests_on_64_threads) {
  check_mixed_requests("64", FP32_KINDS, 3);
}

static double count_joined(const test_server *server) {
  return test_metric(server, "graphfuse_batch_size_count") -
         test_metric(server, "graphfuse_batch_size_bucket{le=\"1\"}");
}

// The two random graphs differ only in their ids, so each draws the same numbers. Which request
// gets which depends on their order.
TEST(a_model_is_joined_but_never_a_generator) {
  const test_server server = start_server("2");
  assert_reply(TEST_HTTP(&server, "/v1/models/named", .method = "PUT",
                         .json = "{'inputs':['words','gain','turns'],'outputs':['y','ballast']}",
                         .parts = {{"graph", test_graph_file(REDUCING)}}),
               201, "named");
  const char *in_turn = test_store_graph(&server, test_graph_file(RANDOM ";twin = NoOp()"));
  const char *at_once = test_store_graph(&server, test_graph_file(RANDOM));
  const char *same = inputs_of("'1'", "1", 0);
  uint64_t seed = 4;
  request requests[2 * OF_A_KIND];
  request *draws = requests + OF_A_KIND;
  for (int i = 0; i < OF_A_KIND; i++) {
    const char *text = post("/v2/models/named/infer", test_format("{%s}", random_inputs(0, &seed)));
    requests[i] = (request){.text = text, .expected = answer_alone(&server, text)};
    assert_contains(requests[i].expected, "HTTP/1.1 200");
    draws[i].text = execute(at_once, same, "");
  }
  for (int round = 0; round < MOST_ROUNDS && count_joined(&server) == 0; round++) {
    const char *drawn = "";
    send_at_once(&server, requests, 2 * OF_A_KIND);
    for (int i = 0; i < OF_A_KIND; i++) {
      assert_string_equal(receive(requests[i].connection).text, requests[i].expected);
      const answer got = receive(draws[i].connection);
      assert_int_equal(got.batch_size, 1);
      drawn = test_format("%s\n%s", drawn, got.text);
    }
    for (int i = 0; i < OF_A_KIND; i++) {
      assert_contains(drawn, answer_alone(&server, execute(in_turn, same, "")));
    }
  }
  assert_true(count_joined(&server) > 0);
  test_server_stop(&server);
}

// Alone, each would be run by the thread that reads it, without any time in the queue.
TEST(a_burst_of_quick_runs_is_shared_with_a_worker) {
  enum { BURST = 40 };
  const test_server server = start_server("2");
  const char *id = test_store_graph(
      &server, test_graph_file("x = Placeholder() dtype=int32; y = Mul(x, x) T=int32"));
  const char *texts[BURST];
  int connections[BURST];
  for (int i = 0; i < BURST; i++) {
    texts[i] = post("/v1/execute",
                    test_format("{'graph':'%s','inputs':[{'name':'x','data':[%d]}]}", id, i));
    connections[i] = test_connect(&server, texts[i]);
    assert_contains(test_receive(connections[i]), "HTTP/1.1 200");
  }
  freeze(&server);
  for (int i = 0; i < BURST; i++) {
    send(connections[i], texts[i], strlen(texts[i]), MSG_NOSIGNAL);
  }
  thaw(&server);
  int queued = 0;
  for (int i = 0; i < BURST; i++) {
    const char *reply = test_receive(connections[i]);
    assert_contains(reply, test_format("\"data\":[%d]", i * i));
    queued += strtod(strstr(reply, "queue;dur=") + strlen("queue;dur="), NULL) > 0;
    close(connections[i]);
  }
  assert_true(queued > 0);
  test_server_stop(&server);
}

RUN_TESTS(cmocka_unit_test(a_burst_of_quick_runs_is_shared_with_a_worker),
          cmocka_unit_test(mixed_requests_on_2_threads),
          cmocka_unit_test(mixed_requests_on_16_threads),
          cmocka_unit_test(mixed_requests_on_64_threads),
          cmocka_unit_test(a_model_is_joined_but_never_a_generator))
