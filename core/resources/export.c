#include "core/resources/export.h"

#include "core/ops/control/resource.h"
#include "core/resources/building.h"
#include "core/resources/initializers.h"
#include "core/resources/state_attrs.h"
#include "core/resources/variables.h"

gf_status gf_prepare_for_export(const gf_context *context, gf_graph *graph,
                                const gf_interface *interface) {
  GF_TRY(gf_complete_frozen_graph(context, graph, interface));
  return gf_freeze_unwritten_variables(context, graph, interface, false, &(bool){false});
}

static bool is_state(const gf_node *node) {
  return gf_node_makes_handle(node) && gf_attr_bool(node, GF_WRITTEN_ATTR);
}

bool gf_graph_has_state(const gf_graph *graph) {
  GF_FOR_EACH_NODE(node, graph) {
    if (is_state(node)) {
      return true;
    }
  }
  return false;
}

// Null unless there is just one, which sets the whole contents.
static gf_node *sole_initializer(const gf_graph *graph, const gf_resource_uses *uses,
                                 const gf_node *maker) {
  gf_node *found = NULL;
  int count = 0;
  GF_FOR_EACH_USER(user, uses, maker->id) {
    found = user->access == GF_INITIALIZES ? graph->nodes[user->node] : found;
    count += user->access == GF_INITIALIZES;
  }
  bool is_table = gf_node_makes_table(maker);
  return count == 1 && found->input_count == 2 + is_table &&
                 gf_resource_op_of(found) == (is_table ? GF_TABLE_IMPORT : GF_VARIABLE_ASSIGN)
             ? found
             : NULL;
}

// A graph that was exported before has it already, unless a transform has folded it.
static gf_status add_input(gf_graph *graph, const char *name, gf_dtype dtype, gf_shape shape,
                           gf_edge *edge) {
  gf_node *node = gf_graph_find(graph, name);
  const bool is_there = node && node->id == edge->node;
  if (is_there && (gf_node_is_placeholder(node) || gf_node_is(node, "PlaceholderWithDefault"))) {
    return GF_OK;
  }
  if (is_there) {
    const char *aside = gf_arena_printf(graph->arena, "%s/saved", name);
    GF_TRY_ALLOC(aside && (aside = gf_graph_fresh_name(graph, aside)));
    GF_TRY(gf_graph_rename(graph, node, aside));
  }
  gf_attr attrs[] = {GF_TYPE_ATTR("dtype", dtype), GF_SHAPE_ATTR("shape", &shape)};
  GF_TRY_ALLOC(name = gf_graph_fresh_name(graph, name));
  GF_TRY(gf_graph_add_node(graph, name, "PlaceholderWithDefault", &node));
  GF_TRY(gf_node_set_inputs(graph, node, edge, 1));
  *edge = (gf_edge){node->id, 0};
  return gf_node_set_attrs(graph, node, attrs, GF_COUNT_OF(attrs));
}

// TensorFlow's dense table takes the tensors that it imports for its own, and changes them. Points
// `edge` at the input of the copy.
static gf_status copy_first(gf_graph *graph, const gf_node *table, gf_dtype dtype, gf_edge **edge) {
  gf_node *copy = graph->nodes[(*edge)->node];
  if (!gf_node_is(copy, "DeepCopy") || copy->input_count != 1) {
    GF_TRY(gf_add_helper(graph, table->name, "copy", "DeepCopy", *edge, 1, &copy));
    GF_TRY(gf_node_set_attr(graph, copy, GF_TYPE_ATTR("T", dtype)));
    **edge = (gf_edge){copy->id, 0};
  }
  *edge = copy->inputs;
  return GF_OK;
}

static gf_status add_output(gf_graph *graph, const char *input, gf_dtype dtype, gf_edge edge) {
  gf_node *node;
  GF_TRY(gf_add_helper(graph, input, "next", "Identity", &edge, 1, &node));
  return gf_node_make_identity(graph, node, &dtype, 1);
}

static gf_status expose(gf_graph *graph, const gf_node *maker, gf_node *initializer,
                        gf_node_id done) {
  const char *name = gf_attr_string(maker, GF_STATE_NAME_ATTR);
  const bool is_table = gf_node_makes_table(maker);
  const char *suffixes[] = {is_table ? "/keys" : "", "/values"};
  const gf_attr types[] = {is_table ? GF_TYPE_ATTR("Tkeys", gf_attr_type(maker, "key_dtype"))
                                    : GF_TYPE_ATTR("dtype", gf_attr_type(maker, "dtype")),
                           GF_TYPE_ATTR("Tvalues", gf_attr_type(maker, "value_dtype"))};
  const gf_shape shape = is_table ? GF_UNKNOWN_SHAPE : gf_attr_shape(maker, "shape");
  gf_node *read = NULL;
  for (int i = 0; i < 1 + is_table; i++) {
    const char *input = gf_arena_printf(graph->arena, "state/%s%s", name, suffixes[i]);
    const char *output = input ? gf_arena_printf(graph->arena, "%s/next", input) : NULL;
    GF_TRY_ALLOC(output);
    gf_edge *saved = &initializer->inputs[1 + i];
    GF_TRY(gf_resource_op_of(maker) == GF_DENSE_TABLE
               ? copy_first(graph, maker, types[i].type, &saved)
               : GF_OK);
    GF_TRY(add_input(graph, input, types[i].type, shape, saved));
    if (gf_graph_find(graph, output)) {
      continue;
    }
    if (!read) {
      GF_TRY(gf_add_helper(graph, maker->name, "final",
                           is_table ? GF_TABLE_OP(maker, "LookupTableExport") : "ReadVariableOp",
                           &(gf_edge){maker->id, 0}, 1, &read));
      GF_TRY(gf_node_set_attrs(graph, read, types, 1 + is_table));
      GF_TRY(gf_node_set_controls(graph, read, (gf_node_id[]){initializer->id, done}, 2));
    }
    GF_TRY(add_output(graph, input, types[i].type, (gf_edge){read->id, i}));
  }
  return GF_OK;
}

// Every write that counts comes before an output or a target, in whatever loop or branch it lies.
static gf_status add_barrier(gf_arena *arena, gf_graph *graph, const gf_interface *interface,
                             gf_node **done) {
  GF_LIST(gf_node_id) ends = {};
  for (size_t i = 0; i < interface->outputs.count; i++) {
    GF_PUSH(arena, ends, interface->outputs.items[i].edge.node);
  }
  for (size_t i = 0; i < interface->targets.count; i++) {
    GF_PUSH(arena, ends, interface->targets.items[i]);
  }
  GF_TRY(gf_add_helper(graph, "state", "written", "NoOp", NULL, 0, done));
  return gf_node_set_controls(graph, *done, ends.items, (int)ends.count);
}

gf_status gf_expose_state(const gf_context *context, gf_graph *graph,
                          const gf_interface *interface) {
  GF_SCRATCH(scratch, context);
  gf_resource_uses uses;
  gf_node *done;
  GF_TRY(gf_find_resource_uses(context, &scratch, graph, NULL, &uses));
  GF_TRY(add_barrier(&scratch, graph, interface, &done));
  for (gf_node_id id = 0; id < uses.node_count; id++) {
    const gf_node *maker = graph->nodes[id];
    bool is_written = !maker->removed && is_state(maker) && (uses.by_maker[id].access & GF_WRITES);
    gf_node *initializer = is_written ? sole_initializer(graph, &uses, maker) : NULL;
    GF_TRY(initializer ? expose(graph, maker, initializer, done->id) : GF_OK);
  }
  const gf_node *last = graph->nodes[graph->node_count - 1];
  if (last == done) {
    gf_graph_remove(graph, done);
  }
  return GF_OK;
}
