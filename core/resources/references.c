#include "core/resources/references.h"

#include "core/graph/regions.h"
#include "core/resources/building.h"

typedef struct GF_TABLE_ROW reference_write {
  const char *op, *resource_op, *type_attr;
} reference_write;

static const reference_write writes[] = {
    {"Assign", "AssignVariableOp", "dtype"},
    {"AssignAdd", "AssignAddVariableOp", "dtype"},
    {"AssignSub", "AssignSubVariableOp", "dtype"},
    {"ScatterUpdate", "ResourceScatterUpdate", "dtype"},
    {"ScatterAdd", "ResourceScatterAdd", "dtype"},
    {"ScatterSub", "ResourceScatterSub", "dtype"},
    {"ScatterMul", "ResourceScatterMul", "dtype"},
    {"ScatterDiv", "ResourceScatterDiv", "dtype"},
    {"ScatterMin", "ResourceScatterMin", "dtype"},
    {"ScatterMax", "ResourceScatterMax", "dtype"},
    {"ScatterNdUpdate", "ResourceScatterNdUpdate", "T"},
    {"ScatterNdAdd", "ResourceScatterNdAdd", "T"},
    {"ScatterNdSub", "ResourceScatterNdSub", "T"},
    {"ScatterNdMin", "ResourceScatterNdMin", "T"},
    {"ScatterNdMax", "ResourceScatterNdMax", "T"},
    {"StridedSliceAssign", "ResourceStridedSliceAssign", "T"},
};

static const reference_write *write_of(const gf_node *node) {
  for (size_t i = 0; i < GF_COUNT_OF(writes); i++) {
    if (gf_node_is(node, writes[i].op)) {
      return &writes[i];
    }
  }
  return NULL;
}

bool gf_writes_through_reference(const gf_node *node) {
  return write_of(node) != NULL;
}

bool gf_passes_reference_on(const gf_node *node) {
  return node->def && strncmp(node->op, "Ref", strlen("Ref")) == 0 &&
         (gf_node_is(node, "RefIdentity") || gf_node_flow_role(node) != GF_FLOW_NONE);
}

void gf_node_drop_reference(gf_node *node) {
  if (gf_passes_reference_on(node)) {
    gf_node_set_op(node, node->op + strlen("Ref"));
  }
}

typedef struct GF_NAMED_FIELDS conversion {
  gf_graph *graph;
  const gf_resource_uses *uses;
  const bool *chosen;
  gf_node_id *snapshot_of;  // By node id: one more than the variable, or zero.
} conversion;

// The variable whose handle an edge now carries, or null.
static const gf_node *variable_of(const conversion *work, gf_edge edge) {
  gf_node_id maker = gf_handle_maker(work->uses, edge);
  if (maker == GF_NO_NODE && edge.node < work->uses->node_count) {
    maker = work->snapshot_of[edge.node] - 1;
  }
  return maker != GF_NO_NODE && work->chosen[maker] ? work->graph->nodes[maker] : NULL;
}

// `reader` may be null.
static gf_status read_through(const conversion *work, const gf_node *reader, gf_edge *edge) {
  gf_graph *graph = work->graph;
  const gf_node *variable = variable_of(work, *edge);
  gf_node *read;
  if (!variable) {
    return GF_OK;
  }
  GF_TRY(gf_add_helper(graph, graph->nodes[edge->node]->name, "value", "ReadVariableOp", edge, 1,
                       &read));
  *edge = (gf_edge){read->id, 0};
  GF_TRY(gf_node_set_attr(graph, read, GF_TYPE_ATTR("dtype", gf_attr_type(variable, "dtype"))));
  return reader ? gf_node_set_controls(graph, read, reader->controls, reader->control_count)
                : GF_OK;
}

static gf_status forward_handle(gf_graph *graph, gf_node *node) {
  gf_node_drop_reference(node);
  GF_TRY(gf_node_remove_attr(graph, node, "_output_shapes"));
  GF_TRY(gf_node_remove_attr(graph, node, "_class"));
  return gf_node_set_attr(graph, node, GF_TYPE_ATTR("T", GF_RESOURCE));
}

// The node stays, as the handle once the write is done.
static gf_status convert_write(gf_graph *graph, gf_node *node, const reference_write *form) {
  gf_node *write;
  GF_TRY(gf_add_helper(graph, node->name, "write", form->resource_op, node->inputs,
                       node->input_count, &write));
  GF_TRY(gf_node_set_controls(graph, write, node->controls, node->control_count));
  for (int i = 0; i < node->attr_count; i++) {
    gf_attr attr = node->attrs[i];
    attr.name = gf_streq(attr.name, "T") ? form->type_attr : attr.name;
    bool is_kept = attr.name[0] != '_' && !gf_streq(attr.name, "use_locking");
    GF_TRY(is_kept ? gf_node_set_attr(graph, write, attr) : GF_OK);
  }
  node->input_count = 1;
  GF_TRY(gf_node_set_controls(graph, node, &write->id, 1));
  return gf_node_make_identity(graph, node, &(gf_dtype){GF_RESOURCE}, 1);
}

static gf_status convert_node(const conversion *work, gf_node *node) {
  gf_graph *graph = work->graph;
  if (work->chosen[node->id]) {
    gf_shape shape = gf_attr_shape(node, "shape");
    gf_attr attrs[] = {GF_TYPE_ATTR("dtype", gf_attr_type(node, "dtype")),
                       GF_SHAPE_ATTR("shape", &shape)};
    return gf_node_become(graph, node, "VarHandleOp", attrs, GF_COUNT_OF(attrs));
  }
  const gf_node *variable = node->input_count > 0 ? variable_of(work, node->inputs[0]) : NULL;
  if (variable && gf_passes_reference_on(node)) {
    return forward_handle(graph, node);
  }
  // The Identity through which TensorFlow 1 reads a variable shares its memory, so it sees writes.
  if (variable && gf_node_is(node, "Identity") && node->control_count == 0 &&
      node->inputs[0].node == variable->id) {
    work->snapshot_of[node->id] = variable->id + 1;
    return forward_handle(graph, node);
  }
  if (variable && gf_node_is(node, "IsVariableInitialized")) {
    return gf_node_become(graph, node, "VarIsInitializedOp", NULL, 0);
  }
  const reference_write *write = variable ? write_of(node) : NULL;
  for (int i = write ? 1 : 0; i < node->input_count; i++) {
    GF_TRY(read_through(work, node, &node->inputs[i]));
  }
  return write ? convert_write(graph, node, write) : GF_OK;
}

gf_status gf_convert_references(const gf_context *context, gf_graph *graph,
                                const gf_resource_uses *uses, const bool *chosen,
                                gf_edge *const *fetched, size_t fetched_count) {
  GF_SCRATCH(scratch, context);
  conversion work = {.graph = graph, .uses = uses, .chosen = chosen};
  gf_order order;
  GF_NEW(work.snapshot_of, &scratch, graph->node_count);
  GF_TRY(gf_graph_order(context, &scratch, graph, &order));
  for (gf_node_id i = 0; i < order.count; i++) {
    GF_TRY(gf_context_poll_every(context, i));
    GF_TRY(convert_node(&work, graph->nodes[order.ids[i]]));
  }
  for (size_t i = 0; i < fetched_count; i++) {
    GF_TRY(read_through(&work, NULL, fetched[i]));
  }
  return GF_OK;
}

static gf_status repair_write(gf_graph *graph, gf_node *node) {
  gf_attr type = GF_TYPE_ATTR("T", gf_attr_type(node, "T"));
  if (node->input_count != 2) {
    return GF_OK;
  }
  if (gf_node_is(node, "AssignAdd") || gf_node_is(node, "AssignSub")) {
    return gf_node_become(graph, node, gf_node_is(node, "AssignAdd") ? "Add" : "Sub", &type, 1);
  }
  if (gf_node_is(node, "Assign")) {
    node->inputs[0] = node->inputs[--node->input_count];
    return gf_node_become(graph, node, "Identity", &type, 1);
  }
  return GF_OK;
}

gf_status gf_repair_references(const gf_context *context, gf_graph *graph) {
  bool takes_references = false;
  GF_FOR_EACH_NODE(node, graph) {
    takes_references |= gf_node_has(node, GF_OP_VARIABLE) || gf_passes_reference_on(node);
  }
  if (!takes_references) {
    return GF_OK;
  }
  GF_SCRATCH(scratch, context);
  gf_order order;
  bool *was_variable;  // By node id: it is a constant, or was a reference to one.
  GF_NEW(was_variable, &scratch, graph->node_count);
  GF_TRY(gf_graph_order(context, &scratch, graph, &order));
  for (gf_node_id i = 0; i < order.count; i++) {
    gf_node *node = graph->nodes[order.ids[i]];
    was_variable[node->id] = gf_node_is(node, "Const");
    if (node->input_count > 0 && was_variable[node->inputs[0].node]) {
      // Users often turn RefSwitch into Switch themselves.
      was_variable[node->id] = gf_passes_reference_on(node) || gf_writes_through_reference(node) ||
                               gf_node_flow_role(node) != GF_FLOW_NONE;
      gf_node_drop_reference(node);
      GF_TRY(repair_write(graph, node));
    }
  }
  return GF_OK;
}
