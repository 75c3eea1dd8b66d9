#include "server/grpc/session.h"

#include <stdlib.h>

enum {
  // A client keeps further calls waiting. It is --max-queue's default, which one can then fill.
  MAX_STREAMS = 256,
  // Memory is charged to each request as it arrives, so the connection needs no limit of its own.
  CONNECTION_WINDOW = 1 << 30,
  // Each frame costs a header, a callback and a copy, so clients may send large ones.
  LARGEST_FRAME = 1 << 20,
  // How long a client has to acknowledge that it was asked to go.
  FAREWELL_TIME = 1000000000,
};

struct GF_NAMED_FIELDS gf_grpc_session {
  gf_grpc_streams streams;
  gf_grpc_headers headers;  // HTTP/2 sends one stream's at a time.
  int64_t headers_began;    // Or the connection's preface; zero unless they are arriving.
  int64_t active;           // When it last received bytes, or had a stream.
  int64_t asked_to_go;      // Zero unless it waits for the acknowledgement.
  bool is_broken;
};

static bool opens_stream(const nghttp2_frame *frame) {
  return frame->hd.type == NGHTTP2_HEADERS && frame->headers.cat == NGHTTP2_HCAT_REQUEST;
}

static int on_begin_headers(nghttp2_session *http2, const nghttp2_frame *frame, void *argument) {
  (void)http2;
  gf_grpc_session *session = argument;
  gf_grpc_headers_clear(&session->headers);
  session->headers_began = opens_stream(frame) ? session->active : 0;
  return 0;
}

static int on_header(nghttp2_session *http2, const nghttp2_frame *frame, nghttp2_rcbuf *name,
                     nghttp2_rcbuf *value, uint8_t flags, void *argument) {
  (void)http2;
  (void)flags;
  if (opens_stream(frame)) {
    gf_grpc_headers_add(&((gf_grpc_session *)argument)->headers, name, value);
  }
  return 0;
}

static void open_stream(gf_grpc_session *session, int32_t id) {
  nghttp2_session *http2 = session->streams.http2;
  gf_grpc_stream *stream = gf_grpc_stream_open(&session->streams, id, &session->headers);
  gf_grpc_headers_clear(&session->headers);
  if (!stream) {
    nghttp2_submit_rst_stream(http2, NGHTTP2_FLAG_NONE, id, NGHTTP2_REFUSED_STREAM);
  }
  nghttp2_session_set_stream_user_data(http2, id, stream);
}

static void refuse_later_streams(gf_grpc_session *session) {
  nghttp2_session *http2 = session->streams.http2;
  session->asked_to_go = 0;
  nghttp2_submit_goaway(http2, NGHTTP2_FLAG_NONE, nghttp2_session_get_last_proc_stream_id(http2),
                        NGHTTP2_NO_ERROR, NULL, 0);
}

static int on_frame(nghttp2_session *http2, const nghttp2_frame *frame, void *argument) {
  gf_grpc_session *session = argument;
  const nghttp2_frame_hd *head = &frame->hd;
  session->headers_began = 0;
  if (opens_stream(frame)) {
    open_stream(session, head->stream_id);
  }
  if (head->type == NGHTTP2_PING && head->flags & NGHTTP2_FLAG_ACK && session->asked_to_go) {
    refuse_later_streams(session);
  }
  if ((head->type == NGHTTP2_HEADERS || head->type == NGHTTP2_DATA) &&
      head->flags & NGHTTP2_FLAG_END_STREAM) {
    gf_grpc_stream *stream = nghttp2_session_get_stream_user_data(http2, head->stream_id);
    if (stream) {
      gf_grpc_stream_receive_end(stream);
    }
  }
  return 0;
}

// nghttp2 resets the stream, or ends the connection if the fault is the connection's.
static int on_invalid_frame(nghttp2_session *http2, const nghttp2_frame *frame, int error,
                            void *argument) {
  (void)http2;
  (void)frame;
  (void)error;
  ((gf_grpc_session *)argument)->headers_began = 0;
  return 0;
}

static int on_data(nghttp2_session *http2, uint8_t flags, int32_t id, const uint8_t *data,
                   size_t size, void *argument) {
  (void)flags;
  (void)argument;
  nghttp2_session_consume_connection(http2, size);
  gf_grpc_stream *stream = nghttp2_session_get_stream_user_data(http2, id);
  if (stream) {
    gf_grpc_stream_receive(stream, (gf_bytes){data, size});
  }
  return 0;
}

static int on_frame_sent(nghttp2_session *http2, const nghttp2_frame *frame, void *argument) {
  const gf_grpc_session *session = argument;
  const nghttp2_frame_hd *head = &frame->hd;
  // The answer to a ping comes after every call that the client made before it saw the notice.
  if (head->type == NGHTTP2_GOAWAY && session->asked_to_go) {
    nghttp2_submit_ping(http2, NGHTTP2_FLAG_NONE, NULL);
  }
  // A call that has been refused need not be sent to its end.
  if (head->type == NGHTTP2_HEADERS && head->flags & NGHTTP2_FLAG_END_STREAM &&
      nghttp2_session_get_stream_remote_close(http2, head->stream_id) == 0) {
    nghttp2_submit_rst_stream(http2, NGHTTP2_FLAG_NONE, head->stream_id, NGHTTP2_NO_ERROR);
  }
  return 0;
}

static int on_stream_closed(nghttp2_session *http2, int32_t id, uint32_t error, void *argument) {
  (void)error;
  ((gf_grpc_session *)argument)->active = gf_now();
  gf_grpc_stream *stream = nghttp2_session_get_stream_user_data(http2, id);
  if (stream) {
    nghttp2_session_set_stream_user_data(http2, id, NULL);
    gf_grpc_stream_close(stream);
  }
  return 0;
}

static bool create_http2(gf_grpc_session *session) {
  nghttp2_session_callbacks *callbacks = NULL;
  nghttp2_option *option = NULL;
  if (nghttp2_session_callbacks_new(&callbacks) == 0 && nghttp2_option_new(&option) == 0) {
    nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, on_begin_headers);
    nghttp2_session_callbacks_set_on_header_callback2(callbacks, on_header);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
    nghttp2_session_callbacks_set_on_invalid_frame_recv_callback(callbacks, on_invalid_frame);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_callbacks_set_on_frame_send_callback(callbacks, on_frame_sent);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_stream_closed);
    nghttp2_option_set_no_auto_window_update(option, 1);
    nghttp2_option_set_no_closed_streams(option, 1);
    nghttp2_session *http2 = NULL;
    if (nghttp2_session_server_new2(&http2, callbacks, session, option) == 0) {
      session->streams.http2 = http2;
    }
  }
  nghttp2_option_del(option);
  nghttp2_session_callbacks_del(callbacks);
  return session->streams.http2 != NULL;
}

static bool greet(nghttp2_session *http2) {
  const nghttp2_settings_entry settings[] = {
      {NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, MAX_STREAMS},
      {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, GF_GRPC_STREAM_WINDOW},
      {NGHTTP2_SETTINGS_MAX_FRAME_SIZE, LARGEST_FRAME},
      {NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE, GF_GRPC_MAX_HEADERS_SIZE}};
  return nghttp2_submit_settings(http2, NGHTTP2_FLAG_NONE, settings, GF_COUNT_OF(settings)) == 0 &&
         nghttp2_session_set_local_window_size(http2, NGHTTP2_FLAG_NONE, 0, CONNECTION_WINDOW) == 0;
}

gf_grpc_session *gf_grpc_session_open(const gf_grpc_options *options, gf_mailbox *mailbox,
                                      void *owner, bool checks_host) {
  gf_grpc_session *session = malloc(sizeof *session);
  if (!session) {
    return NULL;
  }
  const int64_t now = gf_now();
  *session = (gf_grpc_session){.streams = {.options = options,
                                           .mailbox = mailbox,
                                           .owner = owner,
                                           .checks_host = checks_host},
                               .headers_began = now,
                               .active = now};
  if (!create_http2(session) || !greet(session->streams.http2)) {
    gf_grpc_session_close(session);
    return NULL;
  }
  return session;
}

void gf_grpc_session_close(gf_grpc_session *session) {
  if (session) {
    gf_grpc_streams_close(&session->streams);
    gf_grpc_headers_clear(&session->headers);
    nghttp2_session_del(session->streams.http2);
    free(session);
  }
}

void gf_grpc_session_receive(gf_grpc_session *session, gf_bytes bytes) {
  session->active = gf_now();
  session->is_broken = session->is_broken ||
                       nghttp2_session_mem_recv(session->streams.http2, bytes.data, bytes.size) < 0;
}

size_t gf_grpc_session_send(gf_grpc_session *session, uint8_t *buffer, size_t room) {
  size_t size = 0;
  while (!session->is_broken && room - size >= GF_GRPC_FRAME_ROOM) {
    const uint8_t *frame = NULL;
    const ssize_t frame_size = nghttp2_session_mem_send(session->streams.http2, &frame);
    if (frame_size < 0 || frame_size > GF_GRPC_FRAME_ROOM) {
      session->is_broken = true;
    } else if (frame_size > 0) {
      memcpy(buffer + size, frame, (size_t)frame_size);
      size += (size_t)frame_size;
    } else if (session->streams.has_replied) {
      gf_grpc_streams_advance(&session->streams);
    } else {
      break;
    }
  }
  return size;
}

void gf_grpc_session_go_away(gf_grpc_session *session) {
  if (!session->streams.is_leaving) {
    session->streams.is_leaving = true;
    session->asked_to_go = gf_now();
    nghttp2_submit_shutdown_notice(session->streams.http2);
  }
}

void gf_grpc_session_abandon(gf_grpc_session *session) {
  gf_grpc_streams_abandon(&session->streams);
  refuse_later_streams(session);
}

void gf_grpc_session_check(gf_grpc_session *session, int64_t now) {
  const gf_grpc_options *options = session->streams.options;
  const int64_t timeout = options->admission->service->options.timeout;
  gf_grpc_streams_check(&session->streams, now);
  if (session->asked_to_go && now - session->asked_to_go > FAREWELL_TIME) {
    refuse_later_streams(session);
  }
  if (options->idle_timeout && session->streams.count == 0 &&
      now - session->active > options->idle_timeout) {
    gf_grpc_session_go_away(session);
  }
  // Until they end, no other stream can be heard.
  session->is_broken |= timeout && session->headers_began && now - session->headers_began > timeout;
}

bool gf_grpc_session_is_over(const gf_grpc_session *session) {
  nghttp2_session *http2 = session->streams.http2;
  return session->is_broken ||
         (!nghttp2_session_want_read(http2) && !nghttp2_session_want_write(http2));
}

bool gf_grpc_session_has_streams(const gf_grpc_session *session) {
  return session->streams.count > 0;
}

gf_phase gf_grpc_session_phase(const gf_grpc_session *session) {
  if (session->streams.with_work > 0) {
    return GF_WORKING;
  }
  return session->streams.count > 0 ? GF_RECEIVING : GF_AWAITING_HEADERS;
}
