#include "server/http/server.h"

#include <signal.h>
#include <sys/resource.h>

#include "core/base/duration.h"
#include "server/http/daemon.h"
#include "server/http/listeners.h"
#include "server/http/watch.h"

enum { MAX_IO_THREADS = 8 };

// How long a draining server waits for kept-alive connections to bring one more request.
static const int64_t QUIET_TIME = 500LL * GF_MILLISECOND;

static sigset_t stop_signals(void) {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  sigaddset(&signals, SIGINT);
  return signals;
}

void gf_server_block_signals(void) {
  sigset_t signals = stop_signals();
  pthread_sigmask(SIG_BLOCK, &signals, NULL);
  signal(SIGPIPE, SIG_IGN);
  signal(SIGXFSZ, SIG_IGN);
}

static void allow_all_descriptors(void) {
  struct rlimit limit;
  if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
  }
}

// Readiness fails and replies close their connections from the start. A second signal, like the
// timeout, cancels the work that is left.
static void drain(gf_server *server) {
  atomic_store(&server->admission.draining, true);
  bool interrupted = false;
  for (int64_t end = gf_now() + server->options.drain_delay; !interrupted && gf_now() < end;) {
    interrupted = gf_watch_turn(server->watch, 10);
  }
  gf_door_stop_accepting(server->door);
  gf_grpc_server_drain(server->grpc);
  int64_t end = gf_now() + server->options.drain_timeout;
  for (int64_t busy = gf_now(); !interrupted && gf_now() < end;) {
    interrupted = gf_watch_turn(server->watch, 10);
    if (atomic_load(&server->admission.requests_in_flight) > 0 ||
        gf_grpc_server_is_sending(server->grpc)) {
      busy = gf_now();
    } else if (gf_connections_count(server->connections) == 0 || gf_now() - busy > QUIET_TIME) {
      return;
    }
  }
  gf_scheduler_stop(server->admission.scheduler);
  for (end = gf_now() + QUIET_TIME;
       atomic_load(&server->admission.requests_in_flight) && gf_now() < end;) {
    gf_watch_turn(server->watch, 10);
  }
}

// The workers stop first, since they hand their requests back to the transports.
static void shut_down(gf_server *server) {
  gf_door_close(server->door);
  gf_listeners_close(server);
  gf_scheduler_stop(server->admission.scheduler);
  gf_grpc_server_stop(server->grpc);
  gf_daemon_stop(server->plain_daemon);
  gf_daemon_stop(server->secure_daemon);
  gf_watch_close(server->watch);
  gf_admission_close(&server->admission);
}

static gf_status load_identity(gf_server *server, gf_tls_identity *identity) {
  const gf_server_options *options = &server->options;
  gf_arena *arena = &server->service->arena;
  GF_REQUIRE(!options->tls_certificate == !options->tls_key,
             "--tls-certificate and --tls-key go together");
  *identity = options->grpc_tls;
  if (identity->certificate) {
    GF_REQUIRE(!options->tls_key, "--ssl_config_file and --tls-certificate contradict each other");
    return gf_status_prefix(gf_tls_create(arena, identity, &server->tls), "--ssl_config_file");
  }
  if (!options->tls_key) {
    return GF_OK;
  }
  char *certificate = NULL;
  char *key = NULL;
  GF_TRY(gf_read_text_file(arena, options->tls_certificate, &certificate));
  GF_TRY(gf_read_text_file(arena, options->tls_key, &key));
  *identity = (gf_tls_identity){.certificate = certificate, .key = key};
  return gf_status_prefix(gf_tls_create(arena, identity, &server->tls),
                          "--tls-certificate and --tls-key");
}

static void wake_watch(void *server) {
  gf_watch_wake(((gf_server *)server)->watch);
}

static void hand_over(void *argument, const gf_arrival *arrival) {
  gf_server *server = argument;
  if (arrival->is_grpc) {
    gf_grpc_server_adopt(server->grpc, arrival);
  } else {
    gf_daemon_adopt(arrival->is_tls ? server->secure_daemon : server->plain_daemon, arrival);
  }
}

static gf_status start_transports(gf_server *server, const gf_tls_identity *identity) {
  const gf_server_options *options = &server->options;
  const int threads = GF_MAX(GF_MIN(server->service->options.threads / 2, MAX_IO_THREADS), 1);
  if (server->listeners[0].takes_plain_http) {
    GF_TRY(gf_daemon_start(server, &(gf_tls_identity){}, threads, &server->plain_daemon));
  }
  if (server->tls) {
    GF_TRY(gf_daemon_start(server, identity, threads, &server->secure_daemon));
  }
  const gf_grpc_options grpc = {.admission = &server->admission,
                                .connections = server->connections,
                                .uploads = &server->uploads,
                                .hosts = &server->hosts,
                                .tls = server->tls,
                                .max_body_size = options->max_body_size,
                                .idle_timeout = options->idle_timeout,
                                .replies_as_tensor_content = options->replies_as_tensor_content};
  GF_TRY(gf_grpc_server_start(&grpc, threads, &server->grpc));
  const gf_door_options door = {.listeners = server->listeners,
                                .listener_count = server->listener_count,
                                .connections = server->connections,
                                .idle_timeout = options->idle_timeout,
                                .hand_over = hand_over,
                                .argument = server};
  return gf_door_open(&server->service->arena, &door, &server->door);
}

static bool is_asked_to_stop(void) {
  sigset_t pending;
  const sigset_t signals = stop_signals();
  sigpending(&pending);
  sigandset(&pending, &pending, &signals);
  return !sigisemptyset(&pending);
}

static void await_models(const gf_server *server) {
  enum { SLICE = 20000000 };
  const int64_t start = gf_now();
  while (!gf_lifecycle_await_start(server->service->lifecycle, SLICE) &&
         gf_now() - start < server->options.start_patience && !is_asked_to_stop()) {
  }
}

static gf_status start(gf_server *server) {
  gf_arena *arena = &server->service->arena;
  const char *token_file = server->options.token_file;
  GF_REQUIRE(!token_file || !server->options.no_auth,
             "--token-file and --no-auth contradict each other");
  gf_admission_options shared = {.log = server->options.log,
                                 .workers = server->options.workers,
                                 .max_queue = server->options.max_queue};
  if (token_file) {
    GF_TRY(gf_status_prefix(gf_read_token(arena, token_file, &shared.token), "--token-file"));
  }
  gf_tls_identity identity = {};
  GF_TRY(load_identity(server, &identity));
  GF_TRY(gf_listeners_check(server));
  allow_all_descriptors();
  sigset_t signals = stop_signals();
  GF_TRY(gf_admission_open(server->service, &shared, &server->admission));
  await_models(server);
  GF_TRY(gf_listeners_open(server));
  const gf_connections_options limits = {.max_connections = server->options.max_connections,
                                         .has_tls = server->tls != NULL,
                                         .wake = wake_watch,
                                         .argument = server};
  GF_TRY(gf_connections_create(server->service, &limits, &server->connections));
  GF_TRY(gf_watch_open(server, &signals));
  GF_TRY(start_transports(server, &identity));
  gf_listeners_announce(server);
  return GF_OK;
}

gf_status gf_server_run(gf_service *service, const gf_server_options *options) {
  GF_CLEANUP(shut_down)
  gf_server server = {
      .service = service, .options = *options, .uploads = {.lock = PTHREAD_MUTEX_INITIALIZER}};
  GF_TRY(start(&server));
  while (!gf_watch_turn(server.watch, -1)) {
  }
  drain(&server);
  return GF_OK;
}
