// Interned deadness predicates, for core/graph/regions.c. They form a tree: each is its parent and
// one more condition, so an ancestor holds whenever its descendant does. Id 0 always holds.
#pragma once

#include "core/graph/graph.h"

typedef enum gf_condition_kind {
  GF_CONDITION_BRANCH,  // The tensor `subject` picks one of `arity` consecutive predicates.
  GF_CONDITION_ALSO,    // The predicate `subject.node` holds too.
  GF_CONDITION_FIRST,   // It is the first turn of the frame `subject.node`.
  GF_CONDITION_TURN,    // That frame's loop variables have reached this turn.
  GF_CONDITION_LEFT,    // The predicate `subject.node` held in some turn of its loop.
  GF_CONDITION_OPAQUE,  // The node `subject.node` is alive.
} gf_condition_kind;

typedef struct GF_NAMED_FIELDS gf_condition {
  int32_t parent;
  gf_condition_kind kind;
  gf_edge subject;
  int32_t arity;
} gf_condition;

typedef struct GF_NAMED_FIELDS gf_predicate {
  gf_condition condition;
  int32_t first;  // Of the branches that it is one of; else its own id.
  int32_t depth;
  int32_t jump;  // An ancestor, placed so that any other is a logarithmic number of steps away.
  // For a turn: the predicates under which the loop goes on, and ends. Zero until seen.
  int32_t continues, ends;
} gf_predicate;

typedef struct gf_predicates {
  gf_strmap ids;
  GF_LIST(gf_predicate) list;
} gf_predicates;

gf_status gf_predicates_create(gf_arena *arena, gf_predicates **predicates);

// The id for a condition; for a branch, that of its first port.
gf_status gf_predicates_intern(gf_predicates *predicates, gf_condition condition, int32_t *id);

bool gf_predicates_imply(const gf_predicates *predicates, int32_t inner, int32_t outer);

// Narrows `*id` to hold only where `other` does too.
gf_status gf_predicates_and(gf_predicates *predicates, int32_t *id, int32_t other);
