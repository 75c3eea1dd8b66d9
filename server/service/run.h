// The one execution path, under /v1/execute and both serving protocols: compile a graph for a
// choice of tensors, or find that in the cache, and run it.
#pragma once

#include "core/executor/profile.h"
#include "server/service/inputs.h"
#include "server/service/source.h"

// The caller fills in the first group; the rest lives in the call's arena.
typedef struct GF_NAMED_FIELDS gf_run {
  gf_source source;
  gf_tensor_names names;
  const cJSON *options;  // A checked object with any of "executor", "fallback" and "precision".
  gf_profile *profile;   // May be null.
  // Whose state it runs on. Without one it starts from the saved values, and only the random
  // generators of a stored graph move on.
  const char *state_owner;
  gf_sequence sequence;
  bool is_repeatable;  // Not even those.

  size_t output_count;
  const char *const *output_names;
  gf_tensor *outputs;
  const char *const *executors;
  size_t executor_count;
} gf_run;

gf_status gf_run_graph(gf_call *call, gf_run *run);

// Only compiles it, which needs no data, to learn whether it can run.
gf_status gf_run_compile(gf_call *call, gf_run *run);
