// The cells during a run.
#include "core/ops/control/resource.h"
#include "core/runtime/cells.h"

// A filled static table is the session's own, which no run changes.
static bool is_shared(const gf_cell *cell) {
  return cell->saved.is_filled;
}

static void close_cells(void *argument) {
  gf_open_cells *open = argument;
  for (size_t i = 0; i < open->cells->all.count; i++) {
    gf_resource *resource = open->all[i].resource;
    if (resource && !is_shared(open->cells->all.items[i])) {
      gf_tensor_release(&resource->value);
      gf_table_layer_free(&resource->changes);
    }
  }
  if (open->is_locked) {
    gf_state_unlock(open->state.variables, open->has_written);
  }
}

static gf_status open_cell(const gf_context *context, gf_arena *arena, gf_run_state states,
                           gf_cell *cell, gf_open_cell *open) {
  gf_state *state = cell->is_generator ? states.generators : states.variables;
  if (is_shared(cell)) {
    open->resource = &cell->saved;
    return GF_OK;
  }
  GF_TRY(state && cell->key ? gf_state_find(state, cell->key, &open->kept) : GF_OK);
  if (!gf_node_makes_handle(cell->saved.maker)) {
    GF_NEW(open->random_position, arena, 1);
    open->random_position = open->kept ? &open->kept->random_position : open->random_position;
    return GF_OK;
  }
  GF_NEW(open->resource, arena, 1);
  gf_resource *resource = open->resource;
  const bool is_kept = open->kept && !cell->is_generator && open->kept->value.data;
  *resource =
      (gf_resource){.maker = cell->saved.maker,
                    .value = gf_tensor_retain(is_kept ? &open->kept->value : &cell->saved.value),
                    .table = cell->saved.table,
                    .changes.budget = context->budget};
  resource->table.layers[0] = &resource->changes;
  resource->table.layers[1] = open->kept ? &open->kept->entries : NULL;
  resource->table.layers[2] = &cell->saved.changes;
  return open->kept && cell->is_generator && resource->value.data
             ? gf_state_lend_generator(state, open->kept, &resource->value, &open->loan)
             : GF_OK;
}

gf_status gf_open_cells_for_run(const gf_context *context, gf_arena *arena, const gf_cells *cells,
                                gf_run_state state, gf_open_cells **open) {
  GF_NEW(*open, arena, 1);
  **open = (gf_open_cells){.cells = cells, .state = state};
  GF_NEW((*open)->all, arena, cells->all.count);
  GF_TRY(gf_arena_defer(arena, close_cells, *open));
  if (state.variables && cells->reads_state) {
    GF_TRY(gf_state_lock(state.variables, context, cells->writes_state));
    (*open)->is_locked = true;
  }
  for (size_t i = 0; i < cells->all.count; i++) {
    GF_TRY(open_cell(context, arena, state, cells->all.items[i], &(*open)->all[i]));
  }
  return GF_OK;
}

gf_tensor gf_make_handle(const gf_open_cells *open, int32_t index) {
  const gf_cell *cell = open->cells->all.items[index];
  gf_resource *resource = open->all[index].resource;
  if (cell->is_anonymous && !is_shared(cell)) {
    gf_tensor_release(&resource->value);
    gf_table_layer_free(&resource->changes);
    resource->value = gf_tensor_retain(&cell->saved.value);
    resource->is_filled = false;
  }
  return gf_handle_of(resource);
}

static bool is_to_commit(const gf_open_cells *open, size_t index) {
  return open->cells->writes_state && open->all[index].kept &&
         !open->cells->all.items[index]->is_generator && open->all[index].resource->is_changed;
}

// A value is copied, since it may be part of a request or of a session.
static gf_status prepare_commit(const gf_context *context, gf_state *state, gf_resource *resource) {
  if (gf_node_makes_table(resource->maker)) {
    return gf_table_prepare_commit(context, &resource->table);
  }
  gf_tensor copy;
  GF_TRY(gf_tensor_copy(gf_state_budget(state), &resource->value, &copy));
  gf_tensor_release(&resource->value);
  resource->value = copy;
  return GF_OK;
}

gf_status gf_commit_cells(const gf_context *context, gf_open_cells *open) {
  const size_t count = open->cells->all.count;
  for (size_t i = 0; i < count; i++) {
    const gf_open_cell *cell = &open->all[i];
    GF_TRY(cell->loan ? gf_state_return_generator(open->state.generators, cell->kept,
                                                  &cell->resource->value, cell->loan)
                      : GF_OK);
    GF_TRY(is_to_commit(open, i) ? prepare_commit(context, open->state.variables, cell->resource)
                                 : GF_OK);
  }
  for (size_t i = 0; i < count; i++) {
    const gf_open_cell *cell = &open->all[i];
    if (!is_to_commit(open, i)) {
      continue;
    }
    if (gf_node_makes_table(cell->resource->maker)) {
      gf_table_commit(&cell->resource->table);
    } else {
      gf_tensor_release(&cell->kept->value);
      cell->kept->value = gf_tensor_retain(&cell->resource->value);
    }
    open->has_written = true;
  }
  return GF_OK;
}
