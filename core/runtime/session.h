// A graph compiled for one choice of feeds, fetches and targets, to be run any number of times,
// from any threads, on inputs of any shapes that a rewrite has not ruled out.
#pragma once

#include "core/executor/registry.h"

typedef struct GF_NAMED_FIELDS gf_session_options {
  // They must outlive the session. Without a host, the context's evaluator runs node by node.
  const gf_executors *executors;
  bool fall_back;  // A cluster whose executor is missing or cannot run here runs on the host.
  bool allow_dead_outputs;  // They stay empty, rather than being an error.
  gf_precision precision;
  // What the session keeps is charged to this, in later runs too; null for the context's budget.
  gf_budget *budget;
  bool runs_once;  // The caller will run it once, so it keeps nothing for later runs.
} gf_session_options;

typedef struct gf_session gf_session;

// Keeps a reference to the module and nothing of the interface. Of the feeds it reads only edges,
// and types where the graph gives none. Refuses a needed placeholder that is not fed, and lists
// every missing op and executor at once.
gf_status gf_session_create(const gf_context *context, gf_module *module,
                            const gf_interface *interface, const gf_session_options *options,
                            gf_session **session);
void gf_session_destroy(gf_session *session);

// The type that an input must have.
gf_dtype gf_session_input_type(const gf_session *session, size_t input);

// The names of the executors that run a part of it, the host's too if it does.
const char *const *gf_session_executors(const gf_session *session, size_t *count);

// Takes one tensor an input, and fills one empty tensor an output, each with an owner; the caller
// releases them even on failure. Two inputs that feed one tensor must be equal. `profile` may be
// null.
gf_status gf_session_run(gf_session *session, const gf_context *context, const gf_tensor *inputs,
                         gf_tensor *outputs, gf_profile *profile);

static inline void gf_session_cleanup(gf_session **session) {
  gf_session_destroy(*session);
}
#define GF_AUTO_SESSION(name) GF_CLEANUP(gf_session_cleanup) gf_session *name = NULL
