// One request to the service and its reply, the same through every door. Everything
// in it lives in its arena or is held by that, so a reply may borrow from graphs and tensors.
#pragma once

#include "core/base/buffer.h"
#include "server/service/json.h"
#include "server/service/service.h"

#define GF_JSON_TYPE "application/json"
#define GF_TEXT_TYPE "text/plain"
#define GF_BINARY_TYPE "application/octet-stream"

// A named file: a part of a form, or an argument of a command.
typedef struct GF_NAMED_FIELDS gf_part {
  const char *name;
  gf_bytes bytes;
  gf_blob *owner;    // Held by the call.
  const char *path;  // Instead of bytes, for a graph on the command line.
  bool taken;        // Parts that nothing takes are inputs.
  bool is_unread;    // Taken as a file for the transforms, of which none has read it.
} gf_part;

typedef struct GF_NAMED_FIELDS gf_reply {
  const char *type;  // Null without a body.
  gf_rope body;
  bool created;
  size_t json_size;       // If raw tensors follow the JSON.
  cJSON *report;          // What a JSON body holds, or what was done to the graph in the body.
  const char *id;         // Of a graph that was stored.
  const cJSON *warnings;  // An array of strings, about a graph that was rewritten; may be null.
  // The outputs in the body.
  size_t tensor_count;
  const char *const *tensor_names;
  const gf_tensor *tensors;
} gf_reply;

typedef struct GF_NAMED_FIELDS gf_call {
  gf_service *service;
  gf_context context;
  gf_arena arena;
  int64_t start;     // When the request was complete; deadlines count from here.
  int64_t deadline;  // The service's or the spec's; zero for none. An inline call may set an
                     // earlier one in the context.
  atomic_bool cancelled;

  cJSON *spec;  // An object.
  GF_LIST(gf_part) parts;
  gf_part raw_tensors;  // What followed the JSON in the binary tensor extension.
  const char *accept;   // The media types wanted; may be null.
  bool is_local;        // From the command line or the library: parameters may name files.

  // An inline call runs on a thread that must not be kept waiting. If it finds that it has real
  // work to do it returns gf_call_postpone, and is run again by a worker.
  bool is_inline, postponed;
  bool is_in_burst;       // That thread has many more requests to see to, and a core is free.
  bool has_evicted;       // Cached graphs have made room for it; see pressure.h.
  bool has_run_on_state;  // It must not be made again, whatever goes wrong afterwards.

  // What it takes turns as, such as its model; see gf_flow_of. The work may come to know better.
  _Atomic uint64_t flow;
  bool may_defer;                    // A scheduler will see to `deferred`.
  struct gf_deferred_run *deferred;  // What gf_run_graph_then has left to do; may be null.

  // The version of a model that it has opened for inference, which it holds until it is freed.
  gf_version *version;
  int64_t rows;            // Of its batch, for that version's statistics.
  gf_servable *rehearsed;  // While warming up: what stands for every model that it names.

  gf_reply reply;
  int64_t queue_time;    // Nanoseconds spent waiting for a worker.
  int64_t core_wait;     // And, by its run, waiting for a core.
  int64_t compute_time;  // Nanoseconds spent running graphs.
  int batch_size;        // The requests that its run was computed with, itself included.
  double width;          // The mean number of threads that its run had.
} gf_call;

// Free a call even if this fails.
gf_status gf_call_init(gf_service *service, gf_call *call);
void gf_call_free(gf_call *call);

// Forgets the request and the reply, so that the call can be made again.
void gf_call_reset(gf_call *call);

// Starts the clock of the service's deadline.
void gf_call_start(gf_call *call);

// Brings the deadline forward to so many nanoseconds after the start, unless it is earlier.
void gf_call_limit_time(gf_call *call, int64_t nanoseconds);

gf_status gf_call_postpone(gf_call *call);

// The flow of the requests for one model, graph or route.
uint64_t gf_flow_of(const char *name);

// Parses JSON as the spec; see gf_json_parse for `bulk_paths`.
gf_status gf_call_parse_spec(gf_call *call, gf_bytes text, const char *const *bulk_paths);

// The first part of that name that is not yet taken, or null.
gf_part *gf_call_take_part(gf_call *call, const char *name);

// For a verb without inputs: refuses the parts that are not taken, and raw tensors.
gf_status gf_call_refuse_leftovers(const gf_call *call);

// An empty buffer with the limit on replies.
gf_buffer gf_call_buffer(const gf_call *call);

// Each appends to the reply's body, within the limit on replies. The bytes must last as long as
// the call; the buffer is left empty.
gf_status gf_reply_append(gf_call *call, gf_bytes bytes);
gf_status gf_reply_append_buffer(gf_call *call, gf_buffer *buffer);
gf_status gf_reply_check_size(const gf_call *call, size_t size);

// Makes the tree the reply.
gf_status gf_reply_json(gf_call *call, cJSON *tree);

// Whether the caller would rather have this media type than JSON.
bool gf_call_prefers(const gf_call *call, const char *type);

// How much an Accept or Accept-Encoding header wants `name`: zero for not at all. Equal weights
// rank by their order in the header. Wildcards count only if `by_default`.
double gf_accept_weight(const char *header, const char *name, bool by_default);
