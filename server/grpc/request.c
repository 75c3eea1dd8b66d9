#include "server/grpc/request.h"

#include "core/formats/wire.h"
#include "server/grpc/methods.h"
#include "server/service/pressure.h"
#include "server/transport/compression.h"

enum {
  // Up to this size a message is read on the I/O thread, which takes a few microseconds.
  LIGHT_MESSAGE_SIZE = 16 << 10,
  // A probe's memory is not charged, and it holds a service's name at most.
  LARGEST_PROBE = 512,
  LONGEST_MODEL_NAME = 128,
};

static bool is_probe(const gf_grpc_request *request) {
  return request->method && request->method->flags & GF_GRPC_PROBE;
}

gf_status gf_grpc_request_begin(gf_grpc_request *request, const char *given_id) {
  const gf_grpc_options *options = request->options;
  gf_call *call = &request->call;
  request->arrival = gf_now();
  gf_admission_begin(options->admission, given_id, request->id);
  GF_TRY(gf_call_init(options->admission->service, call));
  call->arena.budget = request->arena.budget = is_probe(request) ? NULL : call->context.budget;
  request->upload =
      (gf_upload){.call = call, .others = options->uploads, .limit = options->max_body_size};
  return GF_OK;
}

void gf_grpc_request_end(gf_grpc_request *request) {
  gf_status_free(request->failure);
  gf_upload_free(&request->upload);
  gf_blob_release(request->body);
  gf_arena_free(&request->arena);
  gf_call_free(&request->call);
  gf_admission_end(request->options->admission);
}

gf_status gf_grpc_request_expect(gf_grpc_request *request, size_t size, const char *encoding) {
  request->size = size;
  request->encoding = encoding;
  request->call.flow = gf_flow_of(request->path);
  if (is_probe(request)) {
    GF_REQUIRE(size <= LARGEST_PROBE, "a health check has %d bytes at most", LARGEST_PROBE);
    GF_TRY_ALLOC(request->body = gf_blob_create(NULL, size));
    return GF_OK;
  }
  // Clients write a tensor's bytes last, so with its end aligned it can be used where it lies.
  const size_t margin = size > LIGHT_MESSAGE_SIZE ? -size % GF_ALIGNMENT : 0;
  return gf_blame_load(request->call.service, gf_upload_expect(&request->upload, size, margin));
}

// Clients write fields in order, so the model's name starts a message. Empty if it does not.
static gf_bytes find_model_name(gf_bytes start, int depth) {
  enum { FIRST_FIELD = 1 << 3 | PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED };
  uint64_t tag = 0;
  uint64_t size = 0;
  for (int i = 0; i < depth; i++) {
    if (!gf_wire_read_varint(&start, &tag) || tag != FIRST_FIELD ||
        !gf_wire_read_varint(&start, &size)) {
      return (gf_bytes){};
    }
  }
  return (gf_bytes){start.data, size <= GF_MIN(start.size, LONGEST_MODEL_NAME) ? size : 0};
}

// A long message that the queue has no room for is refused before the rest of it is read.
static gf_status find_place_in_queue(gf_grpc_request *request, gf_bytes start) {
  const gf_bytes name = find_model_name(start, request->encoding ? 0 : request->method->name_depth);
  if (name.size > 0) {
    char text[LONGEST_MODEL_NAME + 1] = "";
    memcpy(text, name.data, name.size);
    request->call.flow = gf_flow_of(text);
  }
  return request->size > LIGHT_MESSAGE_SIZE
             ? gf_scheduler_check_room(request->options->admission->scheduler, request->call.flow)
             : GF_OK;
}

gf_status gf_grpc_request_append(gf_grpc_request *request, gf_bytes bytes) {
  const size_t before = request->received;
  request->received += bytes.size;
  if (is_probe(request)) {
    gf_copy(request->body->data + before, bytes.data, bytes.size);
    return GF_OK;
  }
  GF_TRY(before == 0 ? find_place_in_queue(request, bytes) : GF_OK);
  return gf_upload_append(&request->upload, bytes);
}

gf_status gf_grpc_breach(gf_grpc_request *request, int code, gf_status failure) {
  request->code = gf_status_code(failure) == GF_INVALID_ARGUMENT ? code : GF_GRPC_OK;
  return failure;
}

// Leaves its bytes in the call's raw tensors, so that inputs can share them.
static gf_status read_message(gf_grpc_request *request, const gf_context *context, void **message) {
  gf_call *call = &request->call;
  gf_blob *owner = request->body;
  gf_bytes bytes = {owner->data + owner->size - request->size, request->size};
  if (request->encoding) {
    GF_AUTO_BLOB(inflated);
    GF_TRY(gf_inflate(context, bytes, &inflated));
    GF_TRY(gf_arena_hold(&call->arena, inflated));
    owner = inflated;
    bytes = gf_blob_bytes(owner);
  }
  call->raw_tensors.owner = owner;
  return gf_wire_unpack(context, &call->arena, request->method->message, bytes, 0, message);
}

static gf_status handle(gf_grpc_request *request, const gf_context *context) {
  void *message = NULL;
  GF_TRY(gf_grpc_breach(request, GF_GRPC_INTERNAL, read_message(request, context, &message)));
  return request->method->handle(request, message);
}

static gf_status attempt(void *argument) {
  gf_grpc_request *request = argument;
  return handle(request, &request->call.context);
}

static gf_status answer_probe(gf_grpc_request *request) {
  gf_limits limits = gf_default_limits;
  limits.max_inflated_size = LARGEST_PROBE;
  return handle(request, &(gf_context){.limits = &limits});
}

gf_status gf_grpc_deadline_passed(void) {
  return gf_error(GF_DEADLINE_EXCEEDED, "the call's deadline has passed");
}

bool gf_grpc_request_dispatch(gf_grpc_request *request, void (*done)(void *request)) {
  gf_call *call = &request->call;
  gf_call_start(call);
  if (is_probe(request)) {
    request->failure = answer_probe(request);
    return true;
  }
  if (request->deadline) {
    gf_call_limit_time(call, request->deadline - call->start);
  }
  request->failure = request->deadline && request->deadline <= call->start
                         ? gf_grpc_deadline_passed()
                         : gf_upload_finish(&request->upload, &request->body);
  if (request->failure) {
    return true;
  }
  request->job = (gf_job){.call = call, .attempt = attempt, .done = done, .argument = request};
  gf_scheduler *scheduler = request->options->admission->scheduler;
  if (request->size <= LIGHT_MESSAGE_SIZE && !request->encoding &&
      gf_scheduler_try_inline(scheduler, &request->job)) {
    request->failure = request->job.failure;
    return true;
  }
  request->failure = gf_scheduler_submit(scheduler, &request->job);
  return request->failure != NULL;
}

void gf_grpc_request_record(gf_grpc_request *request, unsigned status) {
  if (request->is_recorded) {
    return;
  }
  request->is_recorded = true;
  const gf_request_record record = {
      .id = request->id,
      .method = "POST",
      .path = request->path,
      .route_method = request->method ? "POST" : NULL,
      .route = request->method ? request->method->path : NULL,
      .status = status ?: (request->failure ? gf_http_status(request->failure) : 200),
      .failure = request->failure,
      .bytes_in = request->received,
      .bytes_out = request->failure ? 0 : request->call.reply.body.size,
      .duration = gf_now() - request->arrival,
      .is_instant = is_probe(request),
      .call = &request->call};
  gf_admission_record(request->options->admission, &record);
}

// Work is cancelled only when its client has left or the server stops, and then another replica is
// worth trying.
int gf_grpc_code(gf_code code) {
  static const int codes[] = {
      [GF_INVALID_ARGUMENT] = 3,    [GF_DEADLINE_EXCEEDED] = 4,  [GF_NOT_FOUND] = 5,
      [GF_PERMISSION_DENIED] = 7,   [GF_RESOURCE_EXHAUSTED] = 8, [GF_STORAGE_FULL] = 8,
      [GF_FAILED_PRECONDITION] = 9, [GF_UNIMPLEMENTED] = 12,     [GF_INTERNAL] = 13,
      [GF_UNAVAILABLE] = 14,        [GF_CANCELLED] = 14,         [GF_UNAUTHENTICATED] = 16};
  return codes[code];
}

gf_status gf_grpc_reply(gf_grpc_request *request, const ProtobufCMessage *message) {
  gf_call *call = &request->call;
  GF_TRY(gf_wire_pack(message, &call->reply.body));
  if (is_probe(request)) {
    request->encoding = NULL;
    return GF_OK;
  }
  GF_TRY(gf_reply_check_size(call, call->reply.body.size));
  if (call->reply.body.size > INT32_MAX) {
    return gf_error(GF_RESOURCE_EXHAUSTED, "the reply is past the 2 GiB that a message can hold");
  }
  return request->encoding ? gf_compress_reply(call, request->encoding, &(const char *){NULL})
                           : GF_OK;
}

void *gf_grpc_new(gf_arena *arena, const ProtobufCMessageDescriptor *descriptor) {
  void *message = gf_arena_alloc(arena, descriptor->sizeof_message);
  if (message) {
    protobuf_c_message_init(descriptor, message);
  }
  return message;
}

void *gf_grpc_new_list(gf_arena *arena, const ProtobufCMessageDescriptor *descriptor,
                       size_t count) {
  void **list = gf_arena_zeroed(arena, count, sizeof *list);
  for (size_t i = 0; list && i < count; i++) {
    list[i] = gf_grpc_new(arena, descriptor);
    if (!list[i]) {
      return NULL;
    }
  }
  return list;
}

char *gf_grpc_text(gf_call *call, const char *text) {
  char *copy = gf_arena_text(&call->arena, gf_bytes_of(text));
  if (copy) {
    gf_json_repair_text(copy);
  }
  return copy;
}
