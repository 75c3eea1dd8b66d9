// multipart/form-data, split where it lies. libmicrohttpd's own reader would copy each part, on an
// I/O thread, and cannot be given a compressed body.
#pragma once

#include "server/service/call.h"

// The first delimiters of a body. Finding them as it arrives, while it is in cache, saves a pass
// over a large graph.
typedef struct GF_NAMED_FIELDS gf_form_scan {
  const char *delimiter;
  size_t searched;  // All that start before this offset are listed.
  size_t found[16];
  size_t count;
} gf_form_scan;

gf_status gf_form_scan_start(gf_arena *arena, const char *content_type, gf_form_scan *scan);

// `body` is all that has arrived.
void gf_form_scan_continue(gf_form_scan *scan, gf_bytes body);

// Appends the parts to the call, as slices of `body`. The scan may have got any way through it.
gf_status gf_multipart_split(gf_call *call, const gf_form_scan *scan, gf_blob *body);
