// HTTP/2 on one connection, by nghttp2: bytes in and bytes out, with no socket. Only one thread may
// touch it.
#pragma once

#include "server/grpc/stream.h"

// The least room that gf_grpc_session_send needs: a frame with its header.
enum { GF_GRPC_FRAME_ROOM = (16 << 10) + 16 };

typedef struct gf_grpc_session gf_grpc_session;

// Null if there is no memory. See gf_grpc_streams for the arguments.
gf_grpc_session *gf_grpc_session_open(const gf_grpc_options *options, gf_mailbox *mailbox,
                                      void *owner, bool checks_host);

// Cancels the calls that are left. Takes null.
void gf_grpc_session_close(gf_grpc_session *session);

void gf_grpc_session_receive(gf_grpc_session *session, gf_bytes bytes);

// Gives the size of what it wrote. If that leaves less than GF_GRPC_FRAME_ROOM, there may be more.
size_t gf_grpc_session_send(gf_grpc_session *session, uint8_t *buffer, size_t room);

// Sees to timeouts. It may then have something to send.
void gf_grpc_session_check(gf_grpc_session *session, int64_t now);

// Asks the client to make its next calls elsewhere. Those that are on their way are still answered.
void gf_grpc_session_go_away(gf_grpc_session *session);

// The same without waiting: fails the calls that no worker has.
void gf_grpc_session_abandon(gf_grpc_session *session);

// Whether there is nothing more to read or to send.
bool gf_grpc_session_is_over(const gf_grpc_session *session);

bool gf_grpc_session_has_streams(const gf_grpc_session *session);

// As the limit on connections sees it.
gf_phase gf_grpc_session_phase(const gf_grpc_session *session);
