// The open connections, and what each is doing. One that takes longer than --timeout to send a
// request or to read a reply is cut, and so are idle ones while there are too many. Thread-safe.
#pragma once

#include <microhttpd.h>

#include "core/base/arena.h"

// What libmicrohttpd holds for each. Larger reads speed uploads up, but it clears this much after
// every request.
enum { GF_CONNECTION_MEMORY = 64 << 10 };

typedef enum gf_phase {
  GF_AWAITING_HEADERS,
  GF_RECEIVING,
  GF_WORKING,
  GF_REPLYING,
  GF_CUT,
} gf_phase;

typedef struct gf_connections gf_connections;
typedef struct gf_connection gf_connection;
struct gf_server;

// Sets the server's connections, which live in the service's arena.
gf_status gf_connections_create(struct gf_server *server);

// libmicrohttpd's callback. Its first argument is the gf_connections.
void gf_connections_notify(void *argument, struct MHD_Connection *handle, void **state,
                           enum MHD_ConnectionNotificationCode event);

// Cuts those that are overdue or must make way. Gives the milliseconds until it needs calling
// again, or -1 if the watch will be woken.
int gf_connections_check(gf_connections *all);

int gf_connections_limit(const gf_connections *all);
int gf_connections_count(const gf_connections *all);
bool gf_connections_are_too_many(const gf_connections *all);

// Refuses a request while more connections than the limit have one.
gf_status gf_connections_check_room(gf_connections *all);

// Null if there was no memory for it.
gf_connection *gf_connection_of(struct MHD_Connection *handle);

// False if it has been cut.
bool gf_connection_enter(gf_connection *connection, gf_phase phase);

// Notes that more of a body has arrived.
void gf_connection_hear(gf_connection *connection);

// Why it was cut before its request was complete, or null.
const char *gf_connection_complaint(const gf_connection *connection);
