#include "server/grpc/stream.h"

#include <arpa/inet.h>
#include <stdlib.h>

#include "core/base/accounting.h"
#include "server/grpc/methods.h"
#include "server/service/pressure.h"

enum {
  // A byte that says whether the message is compressed, and its size in four.
  PREFIX_SIZE = 5,
  // So many streams are let in even when the memory is taken, since health checks must get through.
  ASSURED_STREAMS = 4,
  // With nghttp2's own record of the stream, and a probe's uncharged message.
  STREAM_OVERHEAD = 1536,
};

typedef enum stream_state {
  AWAITING,   // A stream between two messages, which may last as long as the client likes.
  RECEIVING,  // From here to REPLYING, it has a request.
  WORKING,    // The request is the scheduler's.
  REPLYING,
  REPLIED,  // For gf_grpc_streams_advance.
  ENDED,    // All that is left is for nghttp2 to send the status.
} stream_state;

struct GF_NAMED_FIELDS gf_grpc_stream {
  gf_letter letter;
  LIST_ENTRY(gf_grpc_stream) links;
  gf_grpc_streams *streams;  // Null once it is closed.
  gf_mailbox *mailbox;
  const gf_grpc_options *options;
  int32_t number;
  const gf_grpc_method *method;
  int64_t deadline;
  char id[GF_REQUEST_ID_SIZE];
  gf_grpc_answer answer;
  bool has_answered, has_received_end;

  stream_state state;
  int64_t since, progressed;  // When it began, and when bytes last moved.
  gf_grpc_request request;
  uint8_t prefix[PREFIX_SIZE];  // Of the message that is coming in, and then of the reply.
  size_t prefix_done;
  size_t piece, piece_done;  // Of the reply's body.

  gf_buffer backlog;  // What came while the last message was being answered.
  size_t backlog_done;
  gf_grpc_readiness told;
};

static const size_t STREAM_COST = sizeof(gf_grpc_stream) + STREAM_OVERHEAD;

static bool has_request(stream_state state) {
  return state >= RECEIVING && state <= REPLYING;
}

static bool has_work(stream_state state) {
  return state == WORKING || state == REPLYING;
}

static bool has_many_messages(const gf_grpc_stream *stream) {
  return stream->method->flags & GF_GRPC_STREAMS;
}

static gf_service *service_of(const gf_grpc_stream *stream) {
  return stream->options->admission->service;
}

static void enter(gf_grpc_stream *stream, stream_state state) {
  gf_grpc_streams *streams = stream->streams;
  streams->with_work += has_work(state) - has_work(stream->state);
  if (has_request(stream->state) && !has_request(state)) {
    gf_grpc_request_end(&stream->request);
  }
  stream->state = state;
  stream->since = stream->progressed = gf_now();
  stream->prefix_done = stream->piece = stream->piece_done = 0;
}

static gf_status begin_request(gf_grpc_stream *stream, const char *path, const char *given_id) {
  enter(stream, RECEIVING);
  stream->request = (gf_grpc_request){.options = stream->options,
                                      .method = stream->method,
                                      .path = path,
                                      .deadline = stream->deadline};
  return gf_grpc_request_begin(&stream->request, given_id);
}

static void reset(gf_grpc_stream *stream, uint32_t error) {
  enter(stream, ENDED);
  nghttp2_submit_rst_stream(stream->streams->http2, NGHTTP2_FLAG_NONE, stream->number, error);
}

// Takes over the failure, which may be null. `http_status` is for the log; zero for the usual one.
static void end(gf_grpc_stream *stream, gf_status failure, unsigned http_status) {
  gf_grpc_request *request = &stream->request;
  stream->answer.failure = failure;
  stream->answer.code = gf_grpc_code(gf_status_code(failure));
  if (has_request(stream->state)) {
    stream->answer.code = request->code ?: stream->answer.code;
    request->failure = failure;
    gf_grpc_request_record(request, http_status);
    request->failure = NULL;
  }
  enter(stream, ENDED);
  gf_buffer_free(&stream->backlog);
  nghttp2_session *http2 = stream->streams->http2;
  if (stream->has_answered) {
    nghttp2_session_resume_data(http2, stream->number);
  } else if (!gf_grpc_submit_answer(http2, stream->number, &stream->answer, NULL)) {
    reset(stream, NGHTTP2_INTERNAL_ERROR);
  }
}

// Copies what fits of the bytes past `done`.
static size_t copy_out(gf_bytes bytes, size_t *done, uint8_t *to, size_t room) {
  const size_t size = GF_MIN(bytes.size - *done, room);
  gf_copy(to, bytes.data + *done, size);
  *done += size;
  return size;
}

static size_t copy_reply(gf_grpc_stream *stream, uint8_t *to, size_t room) {
  const gf_rope *body = &stream->request.call.reply.body;
  size_t size = copy_out((gf_bytes){stream->prefix, PREFIX_SIZE}, &stream->prefix_done, to, room);
  while (size < room && stream->piece < body->pieces.count) {
    const gf_bytes piece = body->pieces.items[stream->piece];
    size += copy_out(piece, &stream->piece_done, to + size, room - size);
    if (stream->piece_done == piece.size) {
      stream->piece++;
      stream->piece_done = 0;
    }
  }
  if (stream->prefix_done < PREFIX_SIZE || stream->piece < body->pieces.count) {
    stream->progressed = gf_now();
  } else if (stream->method->flags & (GF_GRPC_STREAMS | GF_GRPC_WATCHES)) {
    enter(stream, REPLIED);
    stream->streams->has_replied = true;
  } else {
    enter(stream, ENDED);
  }
  return size;
}

static ssize_t provide_data(nghttp2_session *http2, int32_t number, uint8_t *to, size_t room,
                            uint32_t *flags, nghttp2_data_source *source, void *session) {
  (void)session;
  gf_grpc_stream *stream = source->ptr;
  const size_t size = stream->state == REPLYING ? copy_reply(stream, to, room) : 0;
  if (stream->state != ENDED) {
    return size > 0 ? (ssize_t)size : NGHTTP2_ERR_DEFERRED;
  }
  *flags |= NGHTTP2_DATA_FLAG_EOF | NGHTTP2_DATA_FLAG_NO_END_STREAM;
  return gf_grpc_submit_trailers(http2, number, &stream->answer)
             ? (ssize_t)size
             : NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
}

// Gives what should end the stream, if anything.
static gf_status take_failure(gf_grpc_request *request) {
  gf_status failure = request->failure;
  if (failure && !request->code && request->method->report_failure) {
    gf_grpc_request_record(request, 0);
    gf_call_reset(&request->call);
    request->encoding = NULL;
    gf_status unreported = request->method->report_failure(request);
    gf_status_free(unreported ?: failure);
    failure = unreported ? failure : GF_OK;
  }
  request->failure = NULL;
  return failure;
}

static void reply(gf_grpc_stream *stream) {
  gf_grpc_request *request = &stream->request;
  gf_status failure = take_failure(request);
  if (failure) {
    end(stream, failure, 0);
    return;
  }
  gf_grpc_request_record(request, 0);
  enter(stream, REPLYING);
  stream->told = request->told;
  stream->prefix[0] = request->encoding != NULL;
  const uint32_t size = htonl((uint32_t)request->call.reply.body.size);
  memcpy(stream->prefix + 1, &size, sizeof size);
  nghttp2_session *http2 = stream->streams->http2;
  const nghttp2_data_provider provider = {.source = {.ptr = stream}, .read_callback = provide_data};
  if (stream->has_answered) {
    nghttp2_session_resume_data(http2, stream->number);
  } else if (!gf_grpc_submit_answer(http2, stream->number, &stream->answer, &provider)) {
    reset(stream, NGHTTP2_INTERNAL_ERROR);
  }
  stream->has_answered = true;
}

static void hand_back(void *request) {
  gf_grpc_stream *stream = (gf_grpc_stream *)((char *)request - offsetof(gf_grpc_stream, request));
  gf_mailbox_post(stream->mailbox, &stream->letter);
}

static void dispatch(gf_grpc_stream *stream) {
  enter(stream, WORKING);
  if (gf_grpc_request_dispatch(&stream->request, hand_back)) {
    reply(stream);
  }
}

static gf_status breach(gf_grpc_stream *stream, int code, const char *message) {
  return gf_grpc_breach(&stream->request, code, gf_invalid("%s", message));
}

static gf_status read_prefix(gf_grpc_stream *stream) {
  const uint8_t is_compressed = stream->prefix[0];
  if (is_compressed > 1) {
    return breach(stream, GF_GRPC_INTERNAL, "a message's first byte must be 0 or 1");
  }
  if (is_compressed && !stream->answer.encoding) {
    return breach(stream, GF_GRPC_INTERNAL, "a compressed message needs a grpc-encoding");
  }
  uint32_t size = 0;
  memcpy(&size, stream->prefix + 1, sizeof size);
  return gf_grpc_request_expect(&stream->request, ntohl(size),
                                is_compressed ? stream->answer.encoding : NULL);
}

static bool has_whole_message(const gf_grpc_stream *stream) {
  return stream->prefix_done == PREFIX_SIZE && stream->request.received == stream->request.size;
}

// Takes the next part of a message off the front of `rest`.
static gf_status read_part(gf_grpc_stream *stream, gf_bytes *rest) {
  gf_grpc_request *request = &stream->request;
  GF_TRY(stream->state == AWAITING ? begin_request(stream, stream->method->path, stream->id)
                                   : GF_OK);
  if (has_whole_message(stream)) {
    return breach(stream, GF_GRPC_UNIMPLEMENTED, "this method takes one message, not several");
  }
  const bool is_prefix = stream->prefix_done < PREFIX_SIZE;
  const size_t wanted =
      is_prefix ? PREFIX_SIZE - stream->prefix_done : request->size - request->received;
  const gf_bytes part = {rest->data, GF_MIN(rest->size, wanted)};
  *rest = (gf_bytes){part.data + part.size, rest->size - part.size};
  if (!is_prefix) {
    return gf_grpc_request_append(request, part);
  }
  memcpy(stream->prefix + stream->prefix_done, part.data, part.size);
  stream->prefix_done += part.size;
  return stream->prefix_done == PREFIX_SIZE ? read_prefix(stream) : GF_OK;
}

static bool is_listening(const gf_grpc_stream *stream) {
  return stream->state == AWAITING || stream->state == RECEIVING;
}

// Reads up to the end of a stream's message, and lets the client send as much again. Gives how
// much that was.
static size_t read_messages(gf_grpc_stream *stream, gf_bytes bytes) {
  gf_bytes rest = bytes;
  gf_status failure = GF_OK;
  while (!failure && rest.size > 0 && is_listening(stream) &&
         !(has_many_messages(stream) && has_whole_message(stream))) {
    failure = read_part(stream, &rest);
  }
  const size_t size = bytes.size - rest.size;
  nghttp2_session_consume_stream(stream->streams->http2, stream->number, size);
  if (failure) {
    end(stream, failure, 0);
  } else if (size > 0 && has_many_messages(stream) && has_whole_message(stream)) {
    dispatch(stream);
  }
  return size;
}

// All that the client sent has been read.
static void read_end(gf_grpc_stream *stream) {
  if (stream->state == AWAITING) {
    end(stream, GF_OK, 0);
  } else if (has_whole_message(stream)) {
    dispatch(stream);
  } else if (stream->prefix_done > 0) {
    end(stream, breach(stream, GF_GRPC_INTERNAL, "the message is cut short"), 0);
  } else {
    end(stream, breach(stream, GF_GRPC_UNIMPLEMENTED, "this method takes one message, not none"),
        0);
  }
}

// What has been read makes way once it is the larger part, so each byte moves once at most.
static gf_status add_to_backlog(gf_grpc_stream *stream, gf_bytes bytes) {
  gf_buffer *backlog = &stream->backlog;
  if (stream->backlog_done > backlog->size / 2) {
    backlog->size -= stream->backlog_done;
    memmove(backlog->data, backlog->data + stream->backlog_done, backlog->size);
    stream->backlog_done = 0;
  }
  gf_buffer_append(backlog, bytes.data, bytes.size);
  return gf_blame_load(service_of(stream), gf_buffer_status(backlog));
}

void gf_grpc_stream_receive(gf_grpc_stream *stream, gf_bytes bytes) {
  if (stream->state == RECEIVING) {
    stream->progressed = gf_now();
  }
  const size_t size = is_listening(stream) ? read_messages(stream, bytes) : 0;
  if (size < bytes.size && stream->state != ENDED && !stream->backlog.failure) {
    // A failure stays in the backlog, until the messages before it have been answered.
    gf_status_free(add_to_backlog(stream, (gf_bytes){bytes.data + size, bytes.size - size}));
  }
}

void gf_grpc_stream_receive_end(gf_grpc_stream *stream) {
  stream->has_received_end = true;
  if (is_listening(stream)) {
    read_end(stream);
  }
}

static void advance(gf_grpc_stream *stream) {
  enter(stream, AWAITING);
  gf_buffer *backlog = &stream->backlog;
  if (stream->backlog_done < backlog->size) {
    stream->backlog_done += read_messages(stream, (gf_bytes){backlog->data + stream->backlog_done,
                                                             backlog->size - stream->backlog_done});
  }
  if (!has_many_messages(stream) || !is_listening(stream)) {
    return;
  }
  gf_status failure = gf_blame_load(service_of(stream), gf_buffer_status(backlog));
  gf_buffer_free(backlog);
  stream->backlog_done = 0;
  if (failure) {
    end(stream, failure, 0);
  } else if (stream->has_received_end) {
    read_end(stream);
  }
}

void gf_grpc_streams_advance(gf_grpc_streams *streams) {
  streams->has_replied = false;
  gf_grpc_stream *stream = NULL;
  LIST_FOREACH(stream, &streams->list, links) {
    if (stream->state == REPLIED) {
      advance(stream);
    }
  }
}

static gf_status admit(gf_grpc_stream *stream, const gf_grpc_headers *headers) {
  const gf_grpc_options *options = stream->options;
  gf_grpc_request *request = &stream->request;
  GF_TRY(gf_grpc_check_protocol(headers, &stream->answer.http_status));
  const char *host = gf_grpc_header_value(headers, GF_GRPC_AUTHORITY)
                         ?: gf_grpc_header_value(headers, GF_GRPC_HOST);
  GF_TRY(stream->streams->checks_host
             ? gf_hosts_check(options->hosts, host, gf_grpc_header_value(headers, GF_GRPC_ORIGIN))
             : GF_OK);
  if (!stream->method || !(stream->method->flags & GF_GRPC_PROBE)) {
    GF_TRY(gf_admission_check_token(options->admission,
                                    gf_grpc_header_value(headers, GF_GRPC_AUTHORIZATION)));
    GF_TRY(gf_connections_check_room(options->connections));
  }
  if (!stream->method) {
    request->code = GF_GRPC_UNIMPLEMENTED;
    return gf_error(GF_NOT_FOUND, "this server has no method '%.200s'", request->path);
  }
  GF_TRY(gf_grpc_read_encoding(headers, &stream->answer.encoding));
  GF_TRY(
      gf_grpc_breach(request, GF_GRPC_INTERNAL, gf_grpc_read_deadline(headers, &stream->deadline)));
  request->deadline = stream->deadline;
  return GF_OK;
}

gf_grpc_stream *gf_grpc_stream_open(gf_grpc_streams *streams, int32_t id,
                                    const gf_grpc_headers *headers) {
  gf_grpc_stream *stream = malloc(sizeof *stream);
  if (!stream) {
    return NULL;
  }
  gf_budget *budget = streams->options->admission->service->budget;
  const char *path = gf_grpc_header_value(headers, GF_GRPC_PATH) ?: "";
  *stream = (gf_grpc_stream){.streams = streams,
                             .mailbox = streams->mailbox,
                             .options = streams->options,
                             .number = id,
                             .method = gf_grpc_find_method(path),
                             .answer = {.http_status = 200, .id = stream->id},
                             .backlog = gf_buffer_make(budget, SIZE_MAX / 2, "a stream's backlog")};
  LIST_INSERT_HEAD(&streams->list, stream, links);
  // A request without a method ends at once, so it may borrow the path.
  gf_status failure = begin_request(stream, stream->method ? stream->method->path : path,
                                    gf_grpc_header_value(headers, GF_GRPC_REQUEST_ID));
  memcpy(stream->id, stream->request.id, sizeof stream->id);
  failure = failure ?: admit(stream, headers);
  if (++streams->count > ASSURED_STREAMS && !failure) {
    failure = gf_call_check_room(&stream->request.call, STREAM_COST, 0);
  }
  gf_budget_overdraw(budget, STREAM_COST);
  if (failure) {
    end(stream, failure, stream->answer.http_status == 200 ? 0 : stream->answer.http_status);
  } else if (has_many_messages(stream)) {
    enter(stream, AWAITING);
  }
  return stream;
}

static void destroy(gf_grpc_stream *stream) {
  if (has_request(stream->state)) {
    gf_grpc_request_record(&stream->request, GF_CLIENT_LEFT);
    gf_grpc_request_end(&stream->request);
  }
  gf_budget_refund(service_of(stream)->budget, STREAM_COST);
  gf_buffer_free(&stream->backlog);
  gf_status_free(stream->answer.failure);
  free(stream);
}

void gf_grpc_stream_close(gf_grpc_stream *stream) {
  gf_grpc_streams *streams = stream->streams;
  LIST_REMOVE(stream, links);
  streams->count--;
  streams->with_work -= has_work(stream->state);
  stream->streams = NULL;
  if (stream->state == WORKING) {
    stream->request.call.cancelled = true;
  } else {
    destroy(stream);
  }
}

void gf_grpc_streams_close(gf_grpc_streams *streams) {
  for (gf_grpc_stream *stream = LIST_FIRST(&streams->list), *next = NULL; stream; stream = next) {
    next = LIST_NEXT(stream, links);
    gf_grpc_stream_close(stream);
  }
}

void *gf_grpc_stream_resume(gf_letter *letter) {
  gf_grpc_stream *stream = (gf_grpc_stream *)letter;
  stream->request.failure = stream->request.job.failure;
  if (!stream->streams) {
    destroy(stream);
    return NULL;
  }
  reply(stream);
  return stream->streams->owner;
}

// An empty message asks about the whole server.
static void tell_of_health(gf_grpc_stream *stream) {
  gf_status failure = begin_request(stream, stream->method->path, stream->id);
  failure = failure ?: gf_grpc_request_expect(&stream->request, 0, NULL);
  if (failure) {
    end(stream, failure, 0);
  } else {
    dispatch(stream);
  }
}

static bool is_past(int64_t start, int64_t limit, int64_t now) {
  return limit > 0 && now - start > limit;
}

// Work minds its own deadline.
static void check(gf_grpc_stream *stream, int64_t now) {
  const bool is_due = stream->deadline && now > stream->deadline;
  const bool is_slow = is_past(stream->since, service_of(stream)->options.timeout, now);
  const bool is_silent = is_past(stream->progressed, stream->options->idle_timeout, now);
  if (is_listening(stream) && is_due) {
    end(stream, gf_grpc_deadline_passed(), 0);
  } else if (stream->state == RECEIVING && (is_slow || is_silent)) {
    end(stream,
        gf_error(GF_DEADLINE_EXCEEDED, "the request took too long to arrive (%s)",
                 is_slow ? "--timeout" : "--idle-timeout"),
        408);
  } else if ((stream->state == REPLYING && is_due) ||
             ((stream->state == REPLYING || stream->state == ENDED) && (is_slow || is_silent))) {
    reset(stream, NGHTTP2_CANCEL);
  } else if (stream->state == AWAITING && !has_many_messages(stream)) {
    if (stream->told != GF_GRPC_UNTOLD && stream->told != gf_grpc_readiness_of(stream->options)) {
      tell_of_health(stream);
    } else if (stream->streams->is_leaving) {
      end(stream, gf_shutting_down(), 0);
    }
  }
}

void gf_grpc_streams_check(gf_grpc_streams *streams, int64_t now) {
  gf_grpc_stream *stream = NULL;
  LIST_FOREACH(stream, &streams->list, links) {
    check(stream, now);
  }
}

void gf_grpc_streams_abandon(gf_grpc_streams *streams) {
  gf_grpc_stream *stream = NULL;
  LIST_FOREACH(stream, &streams->list, links) {
    if (is_listening(stream) || stream->state == REPLIED) {
      end(stream, gf_shutting_down(), 0);
    }
  }
}
