#include "server/http/exchange.h"

#include <poll.h>
#include <stdlib.h>

#include "server/http/guard.h"
#include "server/http/response.h"
#include "server/http/routes.h"
#include "server/http/watch.h"
#include "server/service/pressure.h"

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
  request->call.flow = gf_flow_of(request->captures[0] ?: request->route->path);
  if (!(request->route->flags & GF_ROUTE_PUBLIC)) {
    GF_TRY(gf_connections_check_room(server->connections));
  }
  size_t size = 0;
  GF_TRY(gf_request_size_header(request, MHD_HTTP_HEADER_CONTENT_LENGTH, &size));
  if (size == 0) {
    return GF_OK;
  }
  if (request->route->flags & GF_ROUTE_INSTANT) {
    request->upload.limit = GF_MIN(request->upload.limit, (size_t)1 << 16);
  } else if (!(request->route->flags & GF_ROUTE_EAGER) || size > GF_LIGHT_BODY_SIZE) {
    GF_TRY(gf_scheduler_check_room(server->admission.scheduler, request->call.flow));
  }
  if (size > GF_LIGHT_BODY_SIZE) {
    gf_request_expect_large_body(request);
  }
  return gf_upload_expect(&request->upload, size, request->margin);
}

static gf_request *begin(gf_exchange_host *host, struct MHD_Connection *connection,
                         const char *path, const char *method) {
  gf_server *server = host->server;
  gf_connection *link =  // Null if there was no memory for it.
      MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
  gf_request *request =
      link && gf_connection_enter(link, GF_RECEIVING) ? malloc(sizeof *request) : NULL;
  if (!request) {
    return NULL;
  }
  *request = (gf_request){
      .server = server,
      .connection = connection,
      .link = link,
      .finished = &host->finished,
      .method = method,
      .path = path,
      .arrival = gf_now(),
      .socket = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd,
  };
  gf_admission_begin(&server->admission, gf_request_header(request, "X-Request-Id"), request->id);
  request->failure = gf_call_init(server->service, &request->call);
  request->call.accept = gf_request_header(request, MHD_HTTP_HEADER_ACCEPT);
  request->upload = (gf_upload){
      .call = &request->call, .others = &server->uploads, .limit = server->options.max_body_size};
  if (!request->failure) {
    request->failure = gf_blame_load(server->service, admit(request));
  }
  return request;
}

static gf_status attempt(void *argument) {
  gf_request *request = argument;
  request->content_encoding = NULL;
  return gf_route_handle(request);
}

static void hand_back(void *argument) {
  gf_request *request = argument;
  gf_mailbox_post(request->finished, &request->letter);
}

void gf_exchange_resume_finished(gf_exchange_host *host) {
  for (gf_letter *letter = gf_mailbox_take(&host->finished); letter; letter = letter->next) {
    gf_request *request = (gf_request *)((char *)letter - offsetof(gf_request, letter));
    request->failure = request->job.failure;
    request->is_done = true;
    MHD_resume_connection(request->connection);
  }
}

// libmicrohttpd does not look at a suspended connection.
static bool has_hung_up(void *argument) {
  struct pollfd socket = {((gf_request *)argument)->socket, POLLRDHUP};
  return poll(&socket, 1, 0) > 0;
}

// Health must answer even when others have taken all the memory; these need next to none.
static gf_status answer_instantly(gf_request *request) {
  request->call.arena.budget = NULL;
  gf_json_enter(&request->call.arena);
  gf_status status = gf_route_handle(request);
  gf_json_enter(NULL);
  return status;
}

// True if the request is done; otherwise it now belongs to the scheduler.
static bool dispatch(gf_request *request) {
  unsigned flags = request->route->flags;
  gf_call_start(&request->call);
  if (request->server->options.http_timeout) {
    gf_call_limit_time(&request->call, request->server->options.http_timeout);
  }
  if (flags & GF_ROUTE_INSTANT) {
    request->failure = answer_instantly(request);
    return true;
  }
  request->failure = gf_upload_finish(&request->upload, &request->body);
  if (request->failure) {
    return true;
  }
  request->job = (gf_job){.call = &request->call,
                          .attempt = attempt,
                          .done = hand_back,
                          .has_left = has_hung_up,
                          .argument = request};
  gf_scheduler *scheduler = request->server->admission.scheduler;
  if ((flags & GF_ROUTE_EAGER) && gf_request_is_light(request) &&
      gf_scheduler_try_inline(scheduler, &request->job)) {
    request->failure = request->job.failure;
    return true;
  }
  request->failure = gf_scheduler_submit(scheduler, &request->job);
  if (request->failure) {
    return true;
  }
  MHD_suspend_connection(request->connection);
  return false;
}

// libmicrohttpd cannot reply in the middle of a body, so one that fails is read to its end.
static void receive(gf_request *request, gf_bytes bytes) {
  gf_upload *upload = &request->upload;
  request->received += bytes.size;
  gf_connection_hear(request->link);
  request->failure = request->failure ?: gf_upload_append(upload, bytes);
  if (request->failure) {
    gf_upload_free(upload);
  } else if (request->form.delimiter) {
    gf_form_scan_continue(&request->form, (gf_bytes){upload->data, upload->size});
  }
}

static enum MHD_Result respond(gf_request *request) {
  request->closes |= gf_connections_are_too_many(request->server->connections);
  return gf_connection_enter(request->link, GF_REPLYING) ? gf_respond(request) : MHD_NO;
}

static bool announces_body(const gf_request *request) {
  const char *length = gf_request_header(request, MHD_HTTP_HEADER_CONTENT_LENGTH);
  return (length && !gf_streq(length, "0")) ||
         gf_request_header(request, MHD_HTTP_HEADER_TRANSFER_ENCODING);
}

// A refusal that comes before the body must close the connection. Under overload, new connections
// would cost more than dropping the bodies, which are mostly on their way already.
static bool is_worth_keeping(const gf_request *request) {
  enum { LARGEST_DROPPED_BODY = 2 << 20 };
  const char *length = gf_request_header(request, MHD_HTTP_HEADER_CONTENT_LENGTH);
  return gf_status_code(request->failure) == GF_UNAVAILABLE && length &&
         strtoull(length, NULL, 10) <= LARGEST_DROPPED_BODY &&
         !gf_request_header(request, MHD_HTTP_HEADER_EXPECT) &&
         !gf_connections_are_too_many(request->server->connections);
}

enum MHD_Result gf_exchange_step(void *argument, struct MHD_Connection *connection,
                                 const char *path, const char *method, const char *version,
                                 const char *upload, size_t *upload_size, void **state) {
  (void)version;
  gf_request *request = *state;
  if (!request) {
    *state = request = begin(argument, connection, path, method);
    if (request && request->failure && announces_body(request) && !is_worth_keeping(request)) {
      request->lingers = request->closes = true;
      return respond(request);
    }
    return request ? MHD_YES : MHD_NO;
  }
  if (*upload_size > 0) {
    receive(request, (gf_bytes){(const uint8_t *)upload, *upload_size});
    *upload_size = 0;
    return MHD_YES;
  }
  if (request->failure || request->is_done) {
    return respond(request);
  }
  if (!gf_connection_enter(request->link, GF_WORKING)) {
    return MHD_NO;
  }
  return dispatch(request) ? respond(request) : MHD_YES;
}

static void record_unanswered(gf_request *request) {
  const char *complaint = gf_connection_complaint(request->link);
  if (complaint && !request->failure) {
    request->failure = gf_error(GF_DEADLINE_EXCEEDED, "%s", complaint);
  }
  gf_record_request(request, complaint ? MHD_HTTP_REQUEST_TIMEOUT : GF_CLIENT_LEFT, 0);
}

void gf_exchange_end(void *argument, struct MHD_Connection *connection, void **state,
                     enum MHD_RequestTerminationCode reason) {
  (void)connection;
  gf_server *server = ((gf_exchange_host *)argument)->server;
  gf_request *request = *state;
  if (!request) {
    return;
  }
  *state = NULL;
  if (request->lingers && reason == MHD_REQUEST_TERMINATED_COMPLETED_OK) {
    gf_watch_linger(server->watch, request->socket);
  }
  if (!request->http_status) {
    record_unanswered(request);
  }
  gf_connection_enter(request->link, GF_AWAITING_HEADERS);
  gf_status_free(request->failure);
  gf_upload_free(&request->upload);
  gf_blob_release(request->body);
  gf_arena_free(&request->arena);
  gf_call_free(&request->call);
  free(request);
  gf_admission_end(&server->admission);
}
