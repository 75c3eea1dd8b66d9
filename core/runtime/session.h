// A graph compiled for one choice of feeds, fetches and targets, to be run any number of times,
// from any threads, on inputs of any shapes that a rewrite has not ruled out.
#pragma once

#include "core/executor/registry.h"
#include "core/runtime/cells.h"

typedef struct GF_NAMED_FIELDS gf_session_options {
  // They must outlive the session. Without a host, the context's evaluator runs node by node.
  const gf_executors *executors;
  bool fall_back;  // A cluster whose executor is missing or cannot run here runs on the host.
  bool allow_dead_outputs;  // They stay empty, rather than being an error.
  gf_precision precision;
  // What the session keeps is charged to this, in later runs too; null for the context's budget.
  gf_budget *budget;
  bool runs_once;  // The caller will run it once, so it keeps nothing for later runs.
  // Variables that it only reads stay variables, since its state may hold other values for them.
  bool reads_changed_state;
} gf_session_options;

typedef struct gf_session gf_session;

// Keeps a reference to the module and nothing of the interface. Of the feeds it reads only edges,
// and types where the graph gives none. Refuses a needed placeholder that is not fed, and lists
// every missing op and executor at once.
gf_status gf_session_create(const gf_context *context, gf_module *module,
                            const gf_interface *interface, const gf_session_options *options,
                            gf_session **session);
void gf_session_destroy(gf_session *session);

// Fails as gf_session_create would for a graph that cannot run here, but compiles nothing.
gf_status gf_session_check(const gf_context *context, gf_module *module,
                           const gf_interface *interface, const gf_session_options *options);

typedef struct GF_NAMED_FIELDS gf_state_needs {
  bool variables, generators;  // Which parts of a gf_run_state its runs use.
  bool assumes_saved_values;   // For a state that has changed, use `reads_changed_state`.
} gf_state_needs;

gf_state_needs gf_session_state_needs(const gf_session *session);

// The type that an input must have.
gf_dtype gf_session_input_type(const gf_session *session, size_t input);

// The names of the executors that run a part of it, the host's too if it does.
const char *const *gf_session_executors(const gf_session *session, size_t *count);

// Takes one tensor an input, and fills one empty tensor an output, each with an owner; the caller
// releases them even on failure. Two inputs that feed one tensor must be equal. `profile` may be
// null. It starts from the saved values, and keeps no state.
gf_status gf_session_run(gf_session *session, const gf_context *context, const gf_tensor *inputs,
                         gf_tensor *outputs, gf_profile *profile);

// The same on a state, which the run changes only if it succeeds. Runs that write take turns.
gf_status gf_session_run_on(gf_session *session, const gf_context *context, gf_run_state state,
                            const gf_tensor *inputs, gf_tensor *outputs, gf_profile *profile);

static inline void gf_session_cleanup(gf_session **session) {
  gf_session_destroy(*session);
}
#define GF_AUTO_SESSION(name) GF_CLEANUP(gf_session_cleanup) gf_session *name = NULL
