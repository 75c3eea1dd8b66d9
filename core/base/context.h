// What goes with all long work: a memory budget, a deadline, a cancel flag, the limits on graphs
// and the evaluator that folds constants. A context is a plain value that borrows all of these;
// copy it to change one.
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "core/base/memory.h"

typedef struct GF_NAMED_FIELDS gf_limits {
  int max_nesting;           // --max-nesting: of messages, fused nodes, calls and loops.
  int64_t max_nodes;         // --max-nodes: in one graph, after inlining.
  int64_t max_ports;         // --max-ports: outputs of all nodes together.
  size_t max_inflated_size;  // --max-inflated-size: of an archive or a compressed body.
  size_t max_reply_size;     // --max-reply-size
} gf_limits;

extern const gf_limits gf_default_limits;

typedef struct GF_NAMED_FIELDS gf_context {
  gf_budget *budget;
  const gf_limits *limits;
  int64_t deadline;                      // On gf_now's clock; zero for none.
  const atomic_bool *cancelled;          // May be null.
  int threads;                           // How many this work may use; zero means one.
  const struct gf_evaluator *evaluator;  // See core/ops/evaluator.h. May be null.
  // How much of its stream the seeded random op that is running has used; null for none of it.
  atomic_int_fast64_t *random_position;
} gf_context;

// Monotonic nanoseconds.
int64_t gf_now(void);

// Whether the deadline has passed or the work was cancelled. Costs a few nanoseconds.
bool gf_context_stopped(const gf_context *context);

// The same as an error.
gf_status gf_context_poll(const gf_context *context);

// For loops with short turns: polls once in 1024.
static inline gf_status gf_context_poll_every(const gf_context *context, int64_t turn) {
  return turn % 1024 == 1023 ? gf_context_poll(context) : GF_OK;
}

// Each refuses an amount past its limit, naming the flag.
gf_status gf_check_nesting(const gf_context *context, int depth, const char *what);
gf_status gf_check_node_count(const gf_context *context, int64_t nodes);
gf_status gf_check_port_count(const gf_context *context, int64_t ports);

// One node may have a 64th of all ports, since a few bytes can ask for millions.
gf_status gf_check_node_ports(const gf_context *context, int64_t ports);
