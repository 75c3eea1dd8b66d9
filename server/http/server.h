// The server: the door hands each connection to HTTP's threads or to gRPC's, which read
// requests and write replies. The scheduler's workers do the work, and the thread that calls
// gf_server_run watches over the connections.
#pragma once

#include "server/grpc/server.h"
#include "server/http/request.h"

enum { GF_NO_LISTENER = -1 };

// The server borrows all of this. Times are in nanoseconds.
typedef struct GF_NAMED_FIELDS gf_server_options {
  const char *host;
  int port, grpc_port;           // Zero takes a free one; either may be GF_NO_LISTENER.
  const char *grpc_socket_path;  // May be null.
  const char *token_file;        // May be null.
  bool no_auth;
  gf_names allowed_hosts;
  const char *tls_certificate, *tls_key;  // Paths; both or neither.
  gf_tls_identity grpc_tls;               // Instead of those; it leaves plain HTTP open on `port`.
  bool replies_as_tensor_content;         // For gRPC's Predict.
  const char *log;                        // "all", "errors" or "off".
  size_t max_body_size;
  int workers, max_queue, max_connections;
  int64_t idle_timeout, drain_delay, drain_timeout;
  int64_t http_timeout;      // A deadline for HTTP alone; zero for none.
  const char *metrics_path;  // Stands for /metrics; may be null.
  bool allows_any_origin;    // CORS.
  int64_t start_patience;    // How long to wait for the first loads before listening.
} gf_server_options;

typedef struct GF_NAMED_FIELDS gf_server {
  gf_service *service;
  gf_server_options options;
  gf_hosts hosts;
  gf_tls *tls;  // Null for none.
  gf_admission admission;
  gf_listener listeners[GF_MAX_LISTENERS];
  size_t listener_count;
  gf_door *door;
  struct gf_daemon *plain_daemon, *secure_daemon;  // Null if no listener takes their kind.
  gf_grpc_server *grpc;
  gf_connections *connections;
  gf_uploads uploads;
  struct gf_watch *watch;
} gf_server;

// Prints its address, and serves until SIGTERM or SIGINT; then finishes what it has accepted.
// Call gf_server_block_signals before any thread is started.
gf_status gf_server_run(gf_service *service, const gf_server_options *options);
void gf_server_block_signals(void);
