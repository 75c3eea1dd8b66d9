// One call: an HTTP/2 stream, cut into messages, each of which becomes a request. Whatever goes
// wrong ends this stream alone. Only its connection's I/O thread touches it.
#pragma once

#include <sys/queue.h>

#include "server/grpc/headers.h"
#include "server/transport/mailbox.h"

// How far a client may send ahead on a stream. It fills a gigabit link with 30 ms of delay, and
// bounds the messages that wait behind the one being worked on.
enum { GF_GRPC_STREAM_WINDOW = 4 << 20 };

typedef struct gf_grpc_stream gf_grpc_stream;

// A connection's streams. The session sets the fields from `options` to `checks_host`.
typedef struct GF_NAMED_FIELDS gf_grpc_streams {
  const gf_grpc_options *options;
  nghttp2_session *http2;
  gf_mailbox *mailbox;  // Where workers hand streams back. It outlasts the connection.
  void *owner;
  bool checks_host;

  LIST_HEAD(, gf_grpc_stream) list;
  int count;
  int with_work;     // Of those, how many have a whole request that is not yet answered.
  bool has_replied;  // One has sent a reply, and may have another message waiting.
  bool is_leaving;   // The client has been asked to go.
} gf_grpc_streams;

// Null if there was no memory.
gf_grpc_stream *gf_grpc_stream_open(gf_grpc_streams *streams, int32_t id,
                                    const gf_grpc_headers *headers);
void gf_grpc_stream_receive(gf_grpc_stream *stream, gf_bytes bytes);
void gf_grpc_stream_receive_end(gf_grpc_stream *stream);

// Cancels any work. The stream is freed now, or when a worker has handed it back.
void gf_grpc_stream_close(gf_grpc_stream *stream);

// Takes a letter from the mailbox. Gives the owner of its stream's connection, which has something
// to send; null if the stream was closed meanwhile.
void *gf_grpc_stream_resume(gf_letter *letter);

// Goes on with those that have replied. Call it outside nghttp2's callbacks.
void gf_grpc_streams_advance(gf_grpc_streams *streams);

// Ends those that are overdue, and tells those that watch the server's health of a change.
void gf_grpc_streams_check(gf_grpc_streams *streams, int64_t now);

// Ends those that no worker has, as the server stops.
void gf_grpc_streams_abandon(gf_grpc_streams *streams);

void gf_grpc_streams_close(gf_grpc_streams *streams);
