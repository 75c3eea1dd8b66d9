// A session has a cell for each of its variables, tables and seeded random ops, which holds what
// that starts from. A run opens them all, on top of any state, and commits its changes at its end:
// a run that fails changes nothing.
#pragma once

#include "core/graph/interface.h"
#include "core/runtime/resource.h"
#include "core/runtime/state.h"

typedef struct GF_NAMED_FIELDS gf_cell {
  gf_resource saved;
  const char *key;    // In a state; null for what no run hands on to another.
  bool is_generator;  // Its key is for the state of generators.
  bool is_anonymous;  // It starts anew each time that its handle is made.
} gf_cell;

// Initialise as {.indices.arena = arena}, with the session's arena.
typedef struct GF_NAMED_FIELDS gf_cells {
  gf_strmap indices;
  GF_LIST(gf_cell *) all;
  bool reads_state, writes_state, has_generators;
} gf_cells;

// Whether the node makes a handle, or draws random numbers from a seed in its attributes.
bool gf_node_needs_cell(const gf_node *node);

// Finds or adds the cell of such a node. `scope` tells apart the copies of functions.
gf_status gf_find_cell(const gf_context *context, gf_cells *cells, const char *scope,
                       const gf_graph *graph, const gf_node *node, int32_t *index);

// Runs the initializers of the session's own graph whose inputs are constants, and makes them
// NoOps.
gf_status gf_fill_cells(const gf_context *context, gf_cells *cells, gf_graph *graph);

// Where a run's changes go. Without `variables` it starts from the saved values and its writes are
// forgotten; without `generators`, so do its random generators.
typedef struct GF_NAMED_FIELDS gf_run_state {
  gf_state *variables;  // Tables too.
  gf_state *generators;
} gf_run_state;

typedef struct GF_NAMED_FIELDS gf_open_cell {
  gf_resource *resource;
  atomic_int_fast64_t *random_position;
  gf_kept *kept;
  uint64_t loan;  // Of a generator; zero for none.
} gf_open_cell;

typedef struct GF_NAMED_FIELDS gf_open_cells {
  const gf_cells *cells;
  gf_run_state state;
  gf_open_cell *all;
  bool is_locked, has_written;
} gf_open_cells;

// They are closed when the arena is freed.
gf_status gf_open_cells_for_run(const gf_context *context, gf_arena *arena, const gf_cells *cells,
                                gf_run_state state, gf_open_cells **open);
gf_status gf_commit_cells(const gf_context *context, gf_open_cells *open);

// Runs the node that makes a cell's handle.
gf_tensor gf_make_handle(const gf_open_cells *open, int32_t index);
