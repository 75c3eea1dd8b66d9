// The I/O threads of HTTP, which serve the connections that they are handed. Each drives a
// libmicrohttpd daemon of its own. Thread-safe.
#pragma once

#include "server/http/server.h"

typedef struct gf_daemon gf_daemon;

// With a certificate in `identity` it speaks only TLS, and needs the server's `tls`. It lives in
// the service's arena; stop it even if this fails.
gf_status gf_daemon_start(gf_server *server, const gf_tls_identity *identity, int threads,
                          gf_daemon **daemon);

// Call it once the door is closed and the scheduler has stopped. Takes null.
void gf_daemon_stop(gf_daemon *daemon);

// Takes over the socket.
void gf_daemon_adopt(gf_daemon *daemon, const gf_arrival *arrival);
