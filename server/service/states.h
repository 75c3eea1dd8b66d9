// The state that a server keeps between requests: for each version of a named model, for each of
// its sequences, and for a stored graph's random generators. It is apart from the cache, so no
// eviction loses any. Thread-safe.
#pragma once

#include "core/runtime/state.h"

typedef struct gf_states gf_states;

typedef struct GF_NAMED_FIELDS gf_states_options {
  size_t max_size;           // Of one state.
  int max_sequences;         // Of all models together.
  int64_t sequence_timeout;  // In nanoseconds; zero for none.
} gf_states_options;

gf_status gf_states_create(gf_budget *budget, const gf_states_options *options, gf_states **states);
void gf_states_destroy(gf_states *states);

// Requests that share a state of their own, as in Triton's sequence extension.
typedef struct GF_NAMED_FIELDS gf_sequence {
  const char *id;  // Null for none.
  bool starts;     // Any state under this id is replaced.
  bool continues;  // The state must be there. With neither, it is made if it is not.
  bool ends;
} gf_sequence;

// Whose state it is: a model's version, or a stored graph.
typedef struct GF_NAMED_FIELDS gf_state_owner {
  const char *name;
  const char *stamp;  // Of the graph; the state of an earlier one is dropped.
} gf_state_owner;

// Gives the owner's state, or that of its sequence, which lasts until `holder` is freed.
gf_status gf_states_borrow(gf_states *states, gf_arena *holder, gf_state_owner owner,
                           const gf_sequence *sequence, gf_state **state);

gf_status gf_states_end_sequence(gf_states *states, gf_arena *scratch, gf_state_owner owner,
                                 const char *id);

// Drops the states, with their sequences, whose owners' names start with `prefix`.
void gf_states_forget(gf_states *states, const char *prefix);

// Also drops those that have been idle for too long, as every other call here does.
size_t gf_states_count_sequences(gf_states *states);
