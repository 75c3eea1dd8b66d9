// The cells as a session is compiled.
#include "core/runtime/cells.h"

#include "core/graph/signature.h"
#include "core/ops/control/resource.h"
#include "core/resources/state_attrs.h"
#include "core/resources/uses.h"
#include "core/tensor/polled.h"

bool gf_node_needs_cell(const gf_node *node) {
  return gf_node_makes_handle(node) || (gf_node_has(node, GF_OP_STATEFUL) &&
                                        (gf_attr_int(node, "seed") || gf_attr_int(node, "seed2")));
}

// TensorFlow makes such a resource anew each time that its node runs.
static bool is_anonymous(const gf_node *node) {
  return gf_node_makes_handle(node) && !gf_node_attr(node, GF_STATE_NAME_ATTR) &&
         (!gf_node_attr(node, "shared_name") ||
          gf_streq(gf_attr_string(node, "shared_name"), GF_ANONYMOUS_NAME));
}

static const char *identity_of(gf_arena *arena, const char *scope, const gf_node *node) {
  const char *shared = is_anonymous(node) ? "" : gf_attr_string(node, "shared_name");
  if (gf_node_attr(node, GF_STATE_NAME_ATTR)) {
    return gf_arena_printf(arena, "%s saved %s", node->op,
                           gf_attr_string(node, GF_STATE_NAME_ATTR));
  }
  if (*shared || gf_attr_bool(node, "use_node_name_sharing")) {
    return gf_arena_printf(arena, "%s shared %s/%s", node->op, gf_attr_string(node, "container"),
                           *shared ? shared : node->name);
  }
  return gf_arena_printf(arena, "%s node %s/%s", node->op, scope, node->name);
}

static gf_status constant_input(const gf_context *context, gf_arena *arena, const gf_graph *graph,
                                const gf_node *node, int slot, gf_tensor *tensor) {
  return gf_constant_in_arena_polled(context, arena,
                                     gf_node_constant(gf_node_producer(graph, node, slot)), tensor);
}

static bool has_constant_inputs(const gf_graph *graph, const gf_node *node, int first) {
  for (int i = first; i < node->input_count; i++) {
    if (!gf_node_constant(gf_node_producer(graph, node, i))) {
      return false;
    }
  }
  return true;
}

static gf_status reserve_keys(const gf_context *context, gf_arena *arena, const gf_graph *graph,
                              const gf_node *node, gf_table *table) {
  if (!has_constant_inputs(graph, node, 0)) {
    return gf_unimplemented("a dense table's empty_key and deleted_key must be constants");
  }
  for (int i = 0; i < node->input_count; i++) {
    gf_tensor *key;
    GF_NEW(key, arena, 1);
    GF_TRY(constant_input(context, arena, graph, node, i, key));
    table->reserved_keys[i] = key;
    table->key_shape = table->reserved_keys[0]->shape;
    GF_REQUIRE(key->dtype == table->key_type && key->shape.rank <= 1 &&
                   gf_shape_equal(&key->shape, &table->key_shape),
               "its empty_key and deleted_key must be keys: scalars or vectors of %s",
               gf_dtype_name(table->key_type));
  }
  return GF_OK;
}

static gf_status describe_table(const gf_context *context, gf_arena *arena, const gf_graph *graph,
                                gf_resource *resource) {
  const gf_node *node = resource->maker;
  gf_table *table = &resource->table;
  *table = (gf_table){.key_type = gf_attr_type(node, "key_dtype"),
                      .value_type = gf_attr_type(node, "value_dtype"),
                      .layers = {&resource->changes}};
  if (gf_node_attr(node, "value_shape")) {
    table->value_shape = gf_attr_shape(node, "value_shape");
  }
  GF_REQUIRE(gf_dtype_in(table->key_type, GF_INTEGER_TYPES | GF_TYPE(STRING)),
             "a table's keys are integers or strings, not %s", gf_dtype_name(table->key_type));
  GF_TRY(gf_tensor_size_of(table->value_type, &table->value_shape, &(size_t){0}));
  return reserve_keys(context, arena, graph, node, table);
}

static void free_entries(void *cell) {
  gf_tensor_release(&((gf_cell *)cell)->saved.value);
  gf_table_layer_free(&((gf_cell *)cell)->saved.changes);
}

// A SavedModel says which of its resources can change; of any other graph's, all but static tables.
static bool may_be_state(const gf_node *node) {
  return gf_resource_op_of(node) != GF_STATIC_TABLE && !is_anonymous(node) &&
         (!gf_node_attr(node, GF_STATE_NAME_ATTR) || gf_attr_bool(node, GF_WRITTEN_ATTR) ||
          gf_attr_bool(node, GF_SHARED_ATTR));
}

static gf_status add_cell(const gf_context *context, gf_cells *cells, const char *identity,
                          const gf_graph *graph, const gf_node *node) {
  gf_arena *arena = cells->indices.arena;
  gf_cell *cell;
  GF_NEW(cell, arena, 1);
  cell->saved = (gf_resource){.maker = node, .changes.budget = arena->budget};
  cell->is_anonymous = is_anonymous(node);
  GF_TRY(gf_arena_defer(arena, free_entries, cell));
  GF_TRY(gf_node_makes_table(node) ? describe_table(context, arena, graph, &cell->saved) : GF_OK);
  if (may_be_state(node)) {
    // Sessions that disagree about its form must not share what they store.
    const gf_table *table = &cell->saved.table;
    GF_TRY_ALLOC(cell->key = gf_arena_printf(arena, "%d %d %d %s %s %s",
                                             gf_attr_type(node, "dtype"), table->key_type,
                                             table->value_type, GF_SHAPE_TEXT(&table->key_shape),
                                             GF_SHAPE_TEXT(&table->value_shape), identity));
    cell->is_generator = !gf_node_makes_handle(node) ||
                         (gf_attr_bool(node, GF_GENERATOR_ATTR) && !gf_node_makes_table(node));
    cells->has_generators |= cell->is_generator;
    cells->reads_state |= !cell->is_generator;
  }
  GF_PUSH(arena, cells->all, cell);
  return gf_strmap_set(&cells->indices, gf_bytes_of(identity), (int64_t)cells->all.count - 1);
}

gf_status gf_find_cell(const gf_context *context, gf_cells *cells, const char *scope,
                       const gf_graph *graph, const gf_node *node, int32_t *index) {
  const char *identity = identity_of(cells->indices.arena, scope, node);
  GF_TRY_ALLOC(identity);
  if (gf_strmap_get(&cells->indices, gf_bytes_of(identity)) == GF_NOT_MAPPED) {
    GF_TRY(gf_node_check_signature(node));
    GF_TRY(add_cell(context, cells, identity, graph, node));
  }
  *index = (int32_t)gf_strmap_get(&cells->indices, gf_bytes_of(identity));
  // What a function does with a handle of its own making is not followed.
  const gf_cell *cell = cells->all.items[*index];
  cells->writes_state |= *scope && cell->key && !cell->is_generator;
  return GF_OK;
}

static gf_status run_initializer(const gf_context *context, gf_arena *arena, gf_graph *graph,
                                 gf_node *node, gf_resource *resource) {
  GF_SCRATCH(scratch, context);
  gf_tensor *inputs;
  GF_TRY(gf_node_check_signature(node));
  GF_NEW(inputs, &scratch, node->input_count);
  inputs[0] = gf_handle_of(resource);
  for (int i = 1; i < node->input_count; i++) {
    // A table copies what it is given.
    GF_TRY(constant_input(context, gf_node_makes_table(resource->maker) ? &scratch : arena, graph,
                          node, i, &inputs[i]));
  }
  GF_TRY(gf_run_resource_op(context, node, inputs, NULL));
  node->input_count = node->control_count = 0;
  return gf_node_make_identity(graph, node, NULL, 0);
}

// A static table that one node fills holds nothing else whenever it can be read.
static bool has_sole_filler(const gf_resource_uses *uses, const gf_node *maker) {
  int writers = 0;
  GF_FOR_EACH_USER(user, uses, maker->id) {
    writers += (user->access & (GF_WRITES | GF_INITIALIZES)) != 0;
  }
  return gf_resource_op_of(maker) == GF_STATIC_TABLE && writers == 1;
}

// Once one initializer has to wait for the run, so do those after it.
static gf_status fill_cell(const gf_context *context, gf_cells *cells, gf_graph *graph,
                           const gf_resource_uses *uses, const gf_node *maker) {
  int32_t index;
  bool is_ahead = true;
  const bool is_filled_once = has_sole_filler(uses, maker);
  GF_TRY(gf_blame(gf_find_cell(context, cells, "", graph, maker, &index), maker));
  gf_cell *cell = cells->all.items[index];
  GF_FOR_EACH_USER(user, uses, maker->id) {
    gf_node *node = graph->nodes[user->node];
    bool writes = user->access & (GF_WRITES | GF_INITIALIZES);
    if (gf_node_is_initializer(node) ||
        (is_filled_once && gf_resource_op_of(node) == GF_TABLE_IMPORT)) {
      is_ahead = is_ahead && gf_node_writes_resource(node) && gf_node_output_count(node) == 0 &&
                 has_constant_inputs(graph, node, 1);
      GF_TRY(gf_blame(
          is_ahead ? run_initializer(context, cells->indices.arena, graph, node, &cell->saved)
                   : GF_OK,
          graph->nodes[user->node]));
      writes = !is_ahead;
    }
    cells->writes_state |= writes && cell->key && !cell->is_generator;
  }
  return GF_OK;
}

gf_status gf_fill_cells(const gf_context *context, gf_cells *cells, gf_graph *graph) {
  if (!gf_graph_has_resources(graph)) {
    return GF_OK;
  }
  GF_SCRATCH(scratch, context);
  gf_resource_uses uses;
  GF_TRY(gf_find_resource_uses(context, &scratch, graph, NULL, &uses));
  GF_FOR_EACH_NODE(node, graph) {
    GF_TRY(gf_node_makes_handle(node) ? fill_cell(context, cells, graph, &uses, node) : GF_OK);
  }
  return GF_OK;
}
