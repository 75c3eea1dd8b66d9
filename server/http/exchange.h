// A request's life, as libmicrohttpd's callbacks: admit it, take in its body, have it worked on,
// reply, and record it.
#pragma once

#include "server/http/server.h"

// What the requests of one I/O thread share.
typedef struct GF_NAMED_FIELDS gf_exchange_host {
  gf_server *server;
  gf_mailbox finished;  // The requests that workers have handed back.
} gf_exchange_host;

// On the host's own thread.
void gf_exchange_resume_finished(gf_exchange_host *host);

// The first argument of each is the host.
enum MHD_Result gf_exchange_step(void *argument, struct MHD_Connection *connection,
                                 const char *path, const char *method, const char *version,
                                 const char *upload, size_t *upload_size, void **state);
void gf_exchange_end(void *argument, struct MHD_Connection *connection, void **state,
                     enum MHD_RequestTerminationCode reason);
