#include "server/http/exchange.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "server/http/guard.h"
#include "server/http/response.h"
#include "server/http/routes.h"
#include "server/http/watch.h"

// How long an inline call may keep an I/O thread before it is handed to a worker.
enum { INLINE_NANOSECONDS = 1000000 };

static const char BODY_SIZE[] = "a request's body (--max-body-size)";

// Marks, by its address, a connection that came in past the limit.
static char surplus_connection;

void gf_exchange_count_connection(void *argument, struct MHD_Connection *connection, void **state,
                                  enum MHD_ConnectionNotificationCode event) {
  gf_server *server = argument;
  if (event == MHD_CONNECTION_NOTIFY_CLOSED) {
    atomic_fetch_sub(&server->connections, 1);
  } else if (atomic_fetch_add(&server->connections, 1) >= server->options.max_connections) {
    *state = &surplus_connection;
    MHD_set_connection_option(connection, MHD_CONNECTION_OPTION_TIMEOUT, 2U);
  }
}

// The caller's own id is kept if it is harmless in a header and a log.
static void assign_id(gf_request *request) {
  const char *given = gf_request_header(request, "X-Request-Id");
  size_t length =
      given ? strspn(given, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.:=-")
            : 0;
  if (length > 0 && length < sizeof request->id && given[length] == '\0') {
    memcpy(request->id, given, length + 1);
  } else {
    snprintf(request->id, sizeof request->id, "%016" PRIx64 "-%" PRIuFAST64,
             request->server->id_prefix, atomic_fetch_add(&request->server->request_count, 1) + 1);
  }
}

// One request's memory is its own fault, but that of all together is worth another try.
static gf_status blame_load(gf_status status) {
  if (!gf_is_memory_shortage(status)) {
    return status;
  }
  gf_status overload = gf_error(GF_UNAVAILABLE, "%s", gf_status_message(status));
  gf_status_free(status);
  return overload;
}

// A body of known length lands in one block, where graphs and tensors then stay.
static gf_status admit(gf_request *request) {
  gf_server *server = request->server;
  gf_status unrouted = gf_route_request(request);
  gf_status refused = gf_guard_request(request);
  if (refused) {
    gf_status_free(unrouted);
    *request->allowed_methods = '\0';
    return refused;
  }
  GF_TRY(unrouted);
  if (request->closes && !(request->route->flags & GF_ROUTE_PUBLIC)) {
    return gf_error(GF_UNAVAILABLE,
                    "the server is at its limit of %d connections (--max-connections)",
                    server->options.max_connections);
  }
  size_t size = 0;
  GF_TRY(gf_request_size_header(request, MHD_HTTP_HEADER_CONTENT_LENGTH, &size));
  if (size == 0) {
    return GF_OK;
  }
  if (request->route->flags & GF_ROUTE_INSTANT) {
    request->upload.limit = GF_MIN(request->upload.limit, (size_t)1 << 16);
  } else if (!(request->route->flags & GF_ROUTE_EAGER) || size > GF_LIGHT_BODY_SIZE) {
    GF_TRY(gf_workers_check_room(server->workers));
  }
  if (size > GF_LIGHT_BODY_SIZE && size <= request->upload.limit) {
    gf_request_expect_large_body(request);
    request->upload.limit =
        (size_t)gf_saturating_add((int64_t)request->upload.limit, (int64_t)request->margin);
    size += request->margin;
  }
  gf_buffer_reserve(&request->upload, size);
  if (gf_is_memory_shortage(request->upload.failure) &&
      gf_cache_forget(server->service->cache, "")) {
    gf_buffer_free(&request->upload);
    gf_buffer_reserve(&request->upload, size);
  }
  gf_buffer_append(&request->upload, (char[GF_ALIGNMENT]){0}, request->margin);
  return gf_buffer_status(&request->upload);
}

static gf_request *begin(gf_server *server, struct MHD_Connection *connection, const char *path,
                         const char *method) {
  gf_request *request = malloc(sizeof *request);
  if (!request) {
    return NULL;
  }
  *request = (gf_request){
      .server = server,
      .connection = connection,
      .method = method,
      .path = path,
      .arrival = gf_now(),
      .socket = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd,
      .closes =
          MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context ==
          &surplus_connection};
  atomic_fetch_add(&server->requests_in_flight, 1);
  assign_id(request);
  request->failure = gf_call_init(server->service, &request->call);
  request->call.accept = gf_request_header(request, MHD_HTTP_HEADER_ACCEPT);
  request->upload =
      gf_buffer_make(request->call.context.budget, server->options.max_body_size, BODY_SIZE);
  if (!request->failure) {
    request->failure = blame_load(admit(request));
  }
  return request;
}

static gf_status attempt(gf_request *request) {
  gf_call_reset(&request->call);
  request->content_encoding = NULL;
  gf_json_enter(&request->call.arena);
  gf_status status = gf_route_handle(request);
  gf_json_enter(NULL);
  return status;
}

void gf_exchange_work(gf_request *request) {
  gf_status status = attempt(request);
  if (gf_is_memory_shortage(status)) {
    gf_call_reset(&request->call);
    if (gf_cache_forget(request->server->service->cache, "") > 0) {
      gf_status_free(status);
      status = attempt(request);
    }
  }
  request->failure = blame_load(status);
  request->is_done = true;
  if (request->failure) {
    gf_call_reset(&request->call);
  }
}

// Leaves the request done unless it turns out to need a worker.
static void work_inline(gf_request *request) {
  gf_call *call = &request->call;
  call->is_inline = true;
  call->context.threads = 1;
  call->context.deadline = call->start + INLINE_NANOSECONDS;
  gf_status status = attempt(request);
  call->is_inline = false;
  call->context.deadline = call->deadline;
  gf_code code = gf_status_code(status);
  if (call->postponed || code == GF_DEADLINE_EXCEEDED || code == GF_RESOURCE_EXHAUSTED) {
    gf_status_free(status);
    gf_call_reset(call);
  } else {
    request->failure = status;
    request->is_done = true;
  }
}

// True if the request is done; otherwise it now belongs to the workers.
static bool dispatch(gf_request *request) {
  unsigned flags = request->route->flags;
  gf_call_start(&request->call);
  if (flags & GF_ROUTE_INSTANT) {
    // Health must answer even when others have taken all the memory; these need next to none.
    request->call.arena.budget = NULL;
    request->failure = attempt(request);
    return true;
  }
  request->failure = blame_load(gf_buffer_finish(&request->upload, &request->body));
  if (!request->failure && (flags & GF_ROUTE_EAGER) && gf_request_is_light(request)) {
    work_inline(request);
  }
  if (request->failure || request->is_done) {
    return true;
  }
  gf_status refused = gf_workers_submit(request->server->workers, request);
  if (refused) {
    request->failure = refused;
  }
  return refused != GF_OK;
}

// libmicrohttpd cannot reply in the middle of a body, so one that fails is read to its end.
static enum MHD_Result receive(gf_request *request, const char *upload, size_t *size) {
  gf_buffer *buffer = &request->upload;
  gf_buffer_append(buffer, upload, *size);
  if (buffer->failure) {
    gf_free(buffer->data);
    buffer->data = NULL;
    buffer->size = buffer->capacity = 0;
  } else if (request->form.delimiter) {
    gf_form_scan_continue(&request->form, (gf_bytes){buffer->data, buffer->size});
  }
  request->received += *size;
  *size = 0;
  const gf_server *server = request->server;
  int64_t timeout = server->service->options.timeout;
  bool is_endless =
      timeout && gf_now() - request->arrival > GF_MAX(timeout, server->options.idle_timeout);
  return is_endless ? MHD_NO : MHD_YES;
}

static bool announces_body(const gf_request *request) {
  const char *length = gf_request_header(request, MHD_HTTP_HEADER_CONTENT_LENGTH);
  return (length && !gf_streq(length, "0")) ||
         gf_request_header(request, MHD_HTTP_HEADER_TRANSFER_ENCODING);
}

enum MHD_Result gf_exchange_step(void *argument, struct MHD_Connection *connection,
                                 const char *path, const char *method, const char *version,
                                 const char *upload, size_t *upload_size, void **state) {
  (void)version;
  gf_request *request = *state;
  if (!request) {
    *state = request = begin(argument, connection, path, method);
    if (request && request->failure && announces_body(request)) {
      request->lingers = request->closes = true;
      return gf_respond(request);
    }
    return request ? MHD_YES : MHD_NO;
  }
  if (*upload_size > 0) {
    return receive(request, upload, upload_size);
  }
  return request->failure || request->is_done || dispatch(request) ? gf_respond(request) : MHD_YES;
}

void gf_exchange_end(void *argument, struct MHD_Connection *connection, void **state,
                     enum MHD_RequestTerminationCode reason) {
  (void)connection;
  gf_server *server = argument;
  gf_request *request = *state;
  if (!request) {
    return;
  }
  *state = NULL;
  if (request->lingers && reason == MHD_REQUEST_TERMINATED_COMPLETED_OK) {
    gf_watch_linger(server->watch, request->socket);
  }
  if (!request->http_status) {
    gf_record_request(request, GF_CLIENT_LEFT, 0);
  }
  gf_status_free(request->failure);
  gf_buffer_free(&request->upload);
  gf_blob_release(request->body);
  gf_arena_free(&request->arena);
  gf_call_free(&request->call);
  free(request);
  atomic_fetch_sub(&server->requests_in_flight, 1);
}
