// One connection: a session on a non-blocking socket, with or without TLS. Only one thread may
// touch it.
#pragma once

#include "server/grpc/session.h"
#include "server/transport/door.h"

// What the channels of one thread share. A read of this size takes in an image in a few turns, and
// stays in the second-level cache.
typedef struct GF_NAMED_FIELDS gf_grpc_buffers {
  uint8_t input[256 << 10];
  uint8_t output[GF_CONNECTION_MEMORY + GF_GRPC_FRAME_ROOM];
} gf_grpc_buffers;

typedef struct GF_NAMED_FIELDS gf_grpc_channel {
  int socket;
  const gf_grpc_options *options;
  gf_connection *connection;
  gf_phase phase;
  gf_grpc_session *session;  // Null once it is over.
  gnutls_session_t tls;      // Null for none.
  bool is_shaking_hands;
  bool wants_to_write;  // It must be served when the socket has room.
  uint8_t *unsent;      // What the socket had no room for. Nothing is read until it has gone.
  size_t unsent_size, unsent_done;
  int64_t since;  // When it opened, last sent, or began to close.
} gf_grpc_channel;

// Takes over the socket. Close the channel even if this fails. `owner` is for
// gf_grpc_stream_resume.
bool gf_grpc_channel_open(gf_grpc_channel *channel, const gf_grpc_options *options,
                          const gf_arrival *arrival, gf_mailbox *mailbox, void *owner);
void gf_grpc_channel_close(gf_grpc_channel *channel);

// Each does a bounded piece of work, and is false if the channel should be closed.
bool gf_grpc_channel_read(gf_grpc_channel *channel, gf_grpc_buffers *buffers);
bool gf_grpc_channel_write(gf_grpc_channel *channel, gf_grpc_buffers *buffers);
bool gf_grpc_channel_check(gf_grpc_channel *channel, int64_t now);

// Whether bytes have yet to reach the client.
bool gf_grpc_channel_is_sending(const gf_grpc_channel *channel);
