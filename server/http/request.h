// One HTTP request, from its headers to its reply. One thread at a time works on it: an I/O thread,
// or a worker while the connection is suspended.
#pragma once

#include <microhttpd.h>

#include "server/http/multipart.h"
#include "server/service/scheduling/admission.h"
#include "server/transport/mailbox.h"
#include "server/transport/upload.h"

#define GF_JSON_LENGTH_HEADER "Inference-Header-Content-Length"

enum { GF_MAX_CAPTURES = 2, GF_LIGHT_BODY_SIZE = 16 << 10 };

typedef struct GF_NAMED_FIELDS gf_request {
  gf_call call;
  gf_job job;
  struct gf_server *server;
  struct MHD_Connection *connection;
  struct gf_connection *link;  // Our own record of the connection.
  gf_mailbox *finished;        // Where a worker posts `letter` to hand it back.
  gf_letter letter;
  const char *method, *path;
  char id[GF_REQUEST_ID_SIZE];

  const struct gf_route *route;           // Null if none matches.
  const char *captures[GF_MAX_CAPTURES];  // The path's variable parts, or null.
  char allowed_methods[32];               // If only the method does not match.
  gf_arena arena;                         // For what must outlive gf_call_reset.

  gf_upload upload;
  size_t margin;  // Unused bytes before the body, which put its raw tensors on a cache line.
  gf_form_scan form;
  gf_blob *body;  // The upload, once it is complete.
  size_t received;

  gf_status failure;
  const char *content_encoding;  // Of the reply; may be null.
  const char *content_policy;    // Its Content-Security-Policy; may be null.
  unsigned http_status;          // Zero until the reply is queued.
  bool is_done;                  // It has its reply, or its failure.
  bool closes;                   // The connection ends with it.
  bool lingers;                  // It was refused while the client may still be sending.
  int64_t arrival;
  int socket;
} gf_request;

// Null if the header is missing.
const char *gf_request_header(const gf_request *request, const char *name);

// Sets `margin` or starts `form`, either of which saves a pass over a body that is not compressed.
void gf_request_expect_large_body(gf_request *request);

// Fills in the call's spec, parts and raw tensors from the body.
gf_status gf_request_read_body(gf_request *request, const char *const *bulk_paths);

// Whether the body is plain and small enough to be read on an I/O thread.
bool gf_request_is_light(const gf_request *request);

// Reads a header that holds a size. `*size` is left alone if the header is missing.
gf_status gf_request_size_header(const gf_request *request, const char *name, size_t *size);
