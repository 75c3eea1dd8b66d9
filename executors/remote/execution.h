// The messages of one /v1/execute call on a peer, with binary tensors both ways.
#pragma once

#include "core/executor/executor.h"
#include "executors/remote/peer.h"

typedef struct GF_NAMED_FIELDS gf_remote_execution {
  const gf_program_source *source;
  const char *graph_id;
  const char *executor;  // The peer's, to fuse for; may be null.
  const gf_tensor *inputs;
  bool profile;
} gf_remote_execution;

// Fills in the request's body, which borrows from the inputs.
gf_status gf_remote_write_request(const gf_context *context, gf_arena *arena,
                                  const gf_remote_execution *execution, gf_peer_request *request);

// Trusts nothing in the reply. The peer's steps enter `profile`, which may be null, under `name`.
gf_status gf_remote_read_reply(const gf_context *context, gf_arena *arena,
                               const gf_program_source *source, const gf_peer_reply *reply,
                               const char *name, gf_tensor *outputs, gf_profile *profile);
