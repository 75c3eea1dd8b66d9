// HTTP requests to one other graphfuse server, from any number of threads. Connections are kept.
// Messages name the peer, never its URL or token.
#pragma once

#include "core/base/context.h"
#include "core/base/rope.h"

typedef struct gf_peer gf_peer;

typedef struct GF_NAMED_FIELDS gf_peer_options {
  const char *name, *url;
  // Each of these may be null.
  const char *token;        // The peer's bearer token.
  const char *proxy;        // A URL. The environment's proxies are never used.
  const char *authorities;  // PEM certificates, to trust instead of the system's.
} gf_peer_options;

// Borrows the options' strings.
gf_status gf_peer_create(const gf_peer_options *options, gf_peer **peer);
void gf_peer_destroy(gf_peer *peer);

typedef struct GF_NAMED_FIELDS gf_peer_request {
  const char *path;
  const gf_rope *body;  // Null for a GET.
  // The part of the body that is JSON, before any raw tensors. If it is zero, the body is a graph
  // file, which goes in a form for the peer to keep as a temporary graph.
  size_t json_size;
} gf_peer_request;

typedef struct GF_NAMED_FIELDS gf_peer_reply {
  gf_blob *owner;  // Of the two slices; the arena holds it.
  gf_bytes json, tensors;
} gf_peer_reply;

// A refusal becomes an error with the peer's message, and the code of its HTTP status.
gf_status gf_peer_send(gf_peer *peer, const gf_context *context, gf_arena *arena,
                       const gf_peer_request *request, gf_peer_reply *reply);
