// gRPC: HTTP/2 frames from a client, and the message of each method, on a server with real models.
#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>

#include "core/formats/text.h"
#include "server/grpc/methods.h"
#include "server/grpc/session.h"
#include "server/service/process.h"
#include "tests/fuzz/fuzzing.h"
#include "tests/support/served_models.h"

enum { DATA, HEADERS, PRIORITY, RST_STREAM, SETTINGS, PING = 6, GOAWAY, WINDOW_UPDATE };
enum { END_STREAM = 1, END_HEADERS = 4, LARGEST_FRAME = 16 << 10, PATIENCE_MILLISECONDS = 15000 };

// A server without sockets. Its service is its own, since models keep memory between requests.
typedef struct GF_NAMED_FIELDS grpc_server {
  gf_service service;
  gf_admission admission;
  gf_uploads uploads;
  gf_hosts hosts;
  gf_grpc_options options;
  gf_mailbox mailbox;
} grpc_server;

static void open_server(grpc_server *self) {
  gf_service_options options = fuzz_service()->options;
  test_write_file("fuzz/text/1/model.pb",
                  test_graph_file("x = Placeholder() dtype=string; y = Identity(x)"));
  test_write_file("fuzz/sum/1/model.pb",
                  test_graph_file("x = Placeholder() dtype=float; n = Placeholder() dtype=int8;"
                                  "m = Cast(n) DstT=float; y = AddV2(x, m)"));
  test_write_file("fuzz/rate/1/saved_model.pb", test_example_model());
  options.cache_size = options.max_memory / 2;
  options.models = (gf_lifecycle_options){.folder = test_path("fuzz/"), .max_loads = 1};
  options.only_infers = true;
  assert_ok(gf_service_open(&options, &self->service));
  const gf_admission_options shared = {.log = "off", .workers = 1, .max_queue = 4};
  assert_ok(gf_admission_open(&self->service, &shared, &self->admission));
  assert_true(gf_lifecycle_await_start(self->service.lifecycle, PATIENCE_MILLISECONDS * 1000000LL));
  assert_ok(gf_lifecycle_check_ready(self->service.lifecycle));
  self->uploads = (gf_uploads){.lock = PTHREAD_MUTEX_INITIALIZER};
  self->hosts = (gf_hosts){.own = "localhost", .is_loopback = true};
  self->mailbox.bell = eventfd(0, EFD_CLOEXEC);
  self->options = (gf_grpc_options){.admission = &self->admission,
                                    .uploads = &self->uploads,
                                    .hosts = &self->hosts,
                                    .max_body_size = 1 << 20,
                                    .idle_timeout = 1000000000};
  assert_ok(gf_connections_create(&self->service, &(gf_connections_options){.max_connections = 1},
                                  &self->options.connections));
}

static grpc_server the_server;

static void close_server(void) {
  gf_admission_close(&the_server.admission);
  gf_service_close(&the_server.service);
}

static grpc_server *server(void) {
  if (!the_server.options.connections) {
    open_server(&the_server);
    atexit(close_server);
  }
  return &the_server;
}

static void send_all(gf_grpc_session *session) {
  uint8_t output[2 * GF_GRPC_FRAME_ROOM];
  while (gf_grpc_session_send(session, output, sizeof output) > 0) {
  }
}

// A closed session's streams come back too.
static void await_workers(gf_grpc_session *session) {
  gf_mailbox *mailbox = &server()->mailbox;
  for (int64_t end = gf_now() + PATIENCE_MILLISECONDS * 1000000LL; gf_now() < end;) {
    const gf_scheduler_load load = gf_scheduler_measure(server()->admission.scheduler);
    gf_letter *letter = gf_mailbox_take(mailbox);
    if (session ? !letter && load.busy + load.queued == 0
                : server()->admission.requests_in_flight == 0) {
      return;
    }
    if (!letter && poll(&(struct pollfd){.fd = mailbox->bell, .events = POLLIN}, 1, 1) > 0) {
      eventfd_read(mailbox->bell, &(eventfd_t){0});
    }
    for (gf_letter *next = NULL; letter; letter = next) {
      next = letter->next;
      gf_grpc_stream_resume(letter);
    }
    if (session) {
      send_all(session);
    }
  }
  fuzz_fail("a request never ended");
}

// At some sizes of input, an allocation fails.
static gf_grpc_session *open_session(gf_bytes input) {
  enum { RARITY = 7, MOST_SUCCESSES = 32 };
  const bool fails = input.size % RARITY == RARITY - 1;
  gf_budget_fail_after(server()->service.budget,
                       fails ? input.data[input.size / 2] % MOST_SUCCESSES : -1);
  gf_grpc_session *session =
      gf_grpc_session_open(&server()->options, &server()->mailbox, server(), true);
  gf_grpc_session_receive(session, gf_bytes_of(NGHTTP2_CLIENT_MAGIC));
  return session;
}

// The input's size chooses how it is cut into reads, and how the connection ends.
static void read_frames(gf_bytes input) {
  gf_tls_hello_needs_http2(input);
  gf_grpc_session *session = open_session(input);
  const size_t piece = input.size % 3 ? input.size : 1 + input.size % 61;
  for (size_t at = 0; at < input.size; at += piece) {
    gf_grpc_session_receive(session, (gf_bytes){input.data + at, GF_MIN(piece, input.size - at)});
    send_all(session);
  }
  const size_t ending = input.size % 5;
  if (ending > 0) {
    await_workers(session);
  }
  if (ending == 2) {
    gf_grpc_session_go_away(session);
  }
  if (ending == 3) {
    gf_grpc_session_abandon(session);
  }
  gf_grpc_session_check(session, gf_now() + (ending == 4 ? 60000000000 : 0));
  send_all(session);
  gf_grpc_session_close(session);
  await_workers(NULL);
}

static void add_frame(gf_buffer *frames, uint8_t type, uint8_t flags, uint8_t stream,
                      gf_bytes payload) {
  const uint8_t header[] = {0, payload.size >> 8, payload.size & 255, type, flags, 0, 0, 0, stream};
  gf_buffer_append(frames, header, sizeof header);
  gf_buffer_append(frames, payload.data, payload.size);
}

// Each as a literal of HPACK. `name` and `value` are of one more.
static void add_headers(gf_buffer *frames, uint8_t stream, const char *path, const char *name,
                        const char *value) {
  GF_AUTO_BUFFER block = gf_buffer_make(NULL, LARGEST_FRAME, "headers");
  const char *const *texts =
      TEST_LIST(":method", "POST", ":scheme", "http", ":path", path, ":authority", "localhost",
                "content-type", "application/grpc", name, value);
  for (; *texts; texts += 2) {
    gf_buffer_printf(&block, "%c%c%s%c%s", 0, (int)strlen(texts[0]), texts[0],
                     (int)strlen(texts[1]), texts[1]);
  }
  add_frame(frames, HEADERS, END_HEADERS, stream, gf_buffer_bytes(&block));
}

static void add_message(gf_buffer *frames, uint8_t stream, gf_bytes message, uint8_t flags) {
  const uint8_t prefix[] = {0, 0, 0, message.size >> 8, message.size & 255};
  add_frame(frames, DATA, 0, stream, (gf_bytes){prefix, sizeof prefix});
  add_frame(frames, DATA, flags, stream, message);
}

static gf_buffer start_frames(void) {
  gf_buffer frames = gf_buffer_make(NULL, SIZE_MAX / 2, "frames");
  add_frame(&frames, SETTINGS, 0, 0, (gf_bytes){});
  return frames;
}

// The first byte chooses the method.
static void read_message(gf_bytes input) {
  const gf_grpc_method *method = input.size > 0 ? gf_grpc_method_at(input.data[0]) : NULL;
  if (!method || input.size > LARGEST_FRAME) {
    return;
  }
  GF_AUTO_BUFFER frames = start_frames();
  add_headers(&frames, 1, method->path, "te", "trailers");
  add_message(&frames, 1, (gf_bytes){input.data + 1, input.size - 1}, END_STREAM);
  gf_grpc_session *session = open_session(input);
  gf_grpc_session_receive(session, gf_buffer_bytes(&frames));
  send_all(session);
  await_workers(session);
  gf_grpc_session_close(session);
  await_workers(NULL);
}

#define EXAMPLES \
  "input { example_list_with_context { examples: ['', '\\n\\0'] context: '\\n\\0' } }"

// By the end of a method's path. The other methods start from a model's name or from nothing.
static const struct {
  const char *method, *text;
} messages[] = {
    {"/ModelStreamInfer",
     "model_name: 'sum' model_version: '1' id: 'a' outputs { name: 'y' } parameters { key: "
     "'sequence_id' value { string_param: 's' } } parameters { key: 'sequence_end' value { "
     "bool_param: true } } inputs { name: 'x' datatype: 'FP32' shape: [2, -1] contents { "
     "fp32_contents: [1, 2] } } inputs { name: 'n' datatype: 'INT8' contents { int_contents: 1 } "
     "}"},
    {"/Predict",
     "model_spec { name: 'sum' version { value: 1 } } output_filter: 'y' inputs { key: 'x' value { "
     "dtype: DT_FLOAT tensor_shape { dim { size: 4 } } tensor_content: '0123456789abcdef' } } "
     "inputs { key: 'n' value { dtype: DT_INT8 tensor_shape { dim { size: 4 } } int_val: 3 } }"},
    {"/MultiInference",
     "tasks { model_spec { name: 'rate' } method_name: 'tensorflow/serving/classify' } tasks { "
     "model_spec { name: 'rate' signature_name: 'regress' } method_name: "
     "'tensorflow/serving/regress' } " EXAMPLES},
    {"/ServerReflectionInfo", "file_containing_symbol: 'tf.TensorShapeProto.Dim.size'"},
    {"/ModelInfer",
     "model_name: 'text' inputs { name: 'x' datatype: 'BYTES' shape: 2 } "
     "raw_input_contents: '\\1\\0\\0\\0a\\7\\0\\0\\0abcdefg'"},
    {"/ModelInfer",
     "model_name: 'text' inputs { name: 'x' datatype: 'BYTES' contents { bytes_contents: 'a' } }"},
    {"/Predict",
     "model_spec { name: 'text' version_label: '' } inputs { key: 'x' value { dtype: DT_STRING "
     "string_val: 'a' } }"},
    {"/Classify", "model_spec { name: 'rate' } " EXAMPLES},
    {"/Regress", "model_spec { name: 'rate' signature_name: 'regress' } " EXAMPLES},
    {"/GetModelMetadata", "model_spec { name: 'rate' } metadata_field: 'signature_def'"},
    {"/GetModelStatus", "model_spec { name: 'sum' }"},
    {"/HandleReloadConfigRequest",
     "config { model_config_list { config { name: 'a' base_path: 'b' version_labels { key: 'c' } "
     "} } }"},
    {"/ServerReflectionInfo", "list_services: ''"},
    {"/Watch", "service: 'ModelService'"},
};

static uint8_t index_of(const char *name) {
  uint8_t index = 0;
  while (!gf_streq(strrchr(gf_grpc_method_at(index)->path, '/'), name)) {
    index++;
  }
  return index;
}

static gf_bytes wire_of(size_t row) {
  const gf_context context = {.limits = &gf_default_limits};
  GF_AUTO_BLOB(wire);
  assert_ok(gf_text_to_wire(&context, gf_grpc_method_at(index_of(messages[row].method))->message,
                            gf_bytes_of(messages[row].text), GF_REFUSE_UNKNOWN_NAMES, &wire));
  assert_ok(gf_arena_hold(test_arena(), wire));
  return gf_blob_bytes(wire);
}

static void add_copy(fuzz_seeds *seeds, const gf_buffer *seed) {
  fuzz_add_seed(seeds, (gf_bytes){gf_arena_copy(test_arena(), seed->data, seed->size), seed->size});
}

static void add_message_seed(fuzz_seeds *seeds, uint8_t method, gf_bytes message) {
  GF_AUTO_BUFFER seed = gf_buffer_make(NULL, LARGEST_FRAME, "a seed");
  gf_buffer_append(&seed, &method, 1);
  gf_buffer_append(&seed, message.data, message.size);
  add_copy(seeds, &seed);
}

static void add_message_seeds(fuzz_seeds *seeds) {
  for (size_t row = 0; row < GF_COUNT_OF(messages); row++) {
    add_message_seed(seeds, index_of(messages[row].method), wire_of(row));
  }
  for (uint8_t index = 0; gf_grpc_method_at(index); index++) {
    add_message_seed(seeds, index, gf_bytes_of("\n\3sum"));
  }
}

#define BYTES(text) ((gf_bytes){(const uint8_t *)(text), sizeof(text) - 1})

// Each has two calls at once, of which the first sends its message twice.
static void add_frame_seeds(fuzz_seeds *seeds) {
  for (size_t row = 0; row < GF_COUNT_OF(messages); row++) {
    const char *path = gf_grpc_method_at(index_of(messages[row].method))->path;
    GF_AUTO_BUFFER frames = start_frames();
    add_headers(&frames, 1, path, "grpc-timeout", "9S");
    add_headers(&frames, 3, path, "grpc-encoding", "deflate");
    add_message(&frames, 1, wire_of(row), 0);
    add_message(&frames, 1, wire_of(row), END_STREAM);
    if (row % 3 == 2) {
      add_frame(&frames, DATA, END_STREAM, 3, BYTES("\1\0\0\0\10x\234\3\0\0\0\0\1"));
    } else {
      add_message(&frames, 3, wire_of(row), END_STREAM);
    }
    add_frame(&frames, PING, row & 1, 0, BYTES("12345678"));
    add_frame(&frames, WINDOW_UPDATE, 0, 1, BYTES("\0\0\0\1"));
    if (row % 4 == 3) {
      add_frame(&frames, SETTINGS, 0, 0, BYTES("\0\4\0\0\0\3"));  // A window of three bytes.
      add_frame(&frames, RST_STREAM, 0, 3, BYTES("\0\0\0\10"));
      add_frame(&frames, GOAWAY, 0, 0, BYTES("\0\0\0\0\0\0\0\0"));
    }
    add_copy(seeds, &frames);
  }
  // The start of TLS, with an offer of HTTP/2.
  fuzz_add_seed(seeds, BYTES("\26\3\1\0\70\1\0\0\64\3\3"
                             "0123456789abcdef0123456789abcdef"
                             "\0\0\2\23\1\1\0\0\11\0\20\0\5\0\3\2h2"));
}

const fuzz_target fuzz_grpc_targets[] = {
    {.name = "grpc_frames", .run = read_frames, .add_seeds = add_frame_seeds},
    {.name = "grpc_messages", .run = read_message, .add_seeds = add_message_seeds},
    {},
};
