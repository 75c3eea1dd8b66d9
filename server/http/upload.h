// A request's body as it arrives. It is charged to the request as it grows, and lands in one block,
// where graphs and tensors then stay. A large one has pages of its own.
#pragma once

#include "server/service/call.h"

// Initialise `call` and `limit`.
typedef struct GF_NAMED_FIELDS gf_upload {
  const gf_call *call;
  size_t limit;  // On the body.
  uint8_t *data;
  size_t size, capacity;
  size_t expected;   // The final size; zero if the body does not announce one.
  bool is_reserved;  // The block is from gf_reserve.
} gf_upload;

// Refuses a body of `size` bytes that could not be taken in now. It will lie behind `margin` zeros.
gf_status gf_upload_expect(gf_upload *upload, size_t size, size_t margin);

gf_status gf_upload_append(gf_upload *upload, gf_bytes bytes);

// Moves what has arrived into a blob.
gf_status gf_upload_finish(gf_upload *upload, gf_blob **body);

void gf_upload_free(gf_upload *upload);
