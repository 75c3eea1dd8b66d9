#include "core/formats/saved_model/variable_ops.h"

#include "core/graph/interface.h"

static const uint8_t yes = 1, no = 0;

static gf_status add_helper(gf_graph *graph, const gf_node *owner, const char *role, const char *op,
                            gf_node **node) {
  const char *base = gf_arena_printf(graph->arena, "%s/%s", owner->name, role);
  const char *name = base ? gf_graph_fresh_name(graph, base) : NULL;
  GF_TRY_ALLOC(name);
  return gf_graph_add_node(graph, name, op, node);
}

// The control input keeps the constant in its consumer's frame and branch.
static gf_status add_scalar(gf_graph *graph, const gf_node *owner, const char *role, gf_dtype dtype,
                            const void *value, gf_node_id anchor, gf_edge *edge) {
  gf_constant constant = {.dtype = dtype, .shape = GF_SCALAR_SHAPE, .stored = 1, .listed = true};
  GF_TRY_ALLOC(constant.data = gf_arena_copy(graph->arena, value, gf_dtype_size(dtype)));
  gf_node *node;
  GF_TRY(add_helper(graph, owner, role, "Const", &node));
  GF_TRY(gf_node_make_constant(graph, node, &constant));
  *edge = (gf_edge){node->id, 0};
  return gf_node_set_controls(graph, node, &anchor, 1);
}

static gf_status become(gf_graph *graph, gf_node *node, const char *op, const gf_attr *attrs,
                        int count) {
  gf_node_set_op(node, op);
  node->attr_count = 0;
  return gf_node_set_attrs(graph, node, attrs, count);
}

static gf_status freeze_gather(gf_graph *graph, gf_node *node, gf_dtype dtype) {
  int32_t batch_dims = (int32_t)gf_attr_int(node, "batch_dims");
  gf_attr attrs[] = {GF_TYPE_ATTR("Tparams", dtype),
                     GF_TYPE_ATTR("Tindices", gf_attr_type(node, "Tindices")),
                     GF_TYPE_ATTR("Taxis", GF_INT32), GF_INT_ATTR("batch_dims", batch_dims)};
  if (batch_dims == 0) {
    return become(graph, node, gf_node_is(node, "ResourceGather") ? "Gather" : "GatherNd", attrs,
                  2);
  }
  GF_REQUIRE(node->input_count == 2 && batch_dims > 0, "the gather is malformed");
  gf_edge inputs[] = {node->inputs[0], node->inputs[1], GF_NO_EDGE};
  GF_TRY(add_scalar(graph, node, "axis", GF_INT32, &batch_dims, inputs[0].node, &inputs[2]));
  GF_TRY(gf_node_set_inputs(graph, node, inputs, 3));
  return become(graph, node, "GatherV2", attrs, 4);
}

// An Identity of all the node's inputs, which runs exactly when the node would have.
static gf_status add_gate(gf_graph *graph, const gf_node *node, gf_dtype dtype, gf_node **gate) {
  gf_dtype *types;
  GF_NEW(types, graph->arena, node->input_count);
  for (int i = 0; i < node->input_count; i++) {
    gf_dtype declared = i ? gf_edge_type(graph, node->inputs[i]) : dtype;
    types[i] = declared ? declared : dtype;
  }
  GF_TRY(add_helper(graph, node, "reached", "Identity", gate));
  GF_TRY(gf_node_make_identity(graph, *gate, types, node->input_count));
  GF_TRY(gf_node_set_inputs(graph, *gate, node->inputs, node->input_count));
  return gf_node_set_controls(graph, *gate, node->controls, node->control_count);
}

static gf_status refuse_when_reached(gf_graph *graph, gf_node *node,
                                     const gf_frozen_variable *variable) {
  const char *text = gf_arena_printf(
      graph->arena,
      "the model changes variable '%s' as it runs, and graphfuse keeps no state; export it for "
      "inference, with any state as inputs and outputs",
      variable->name);
  GF_TRY_ALLOC(text);
  gf_bytes message = gf_bytes_of(text);
  gf_node *gate, *refusal;
  gf_edge inputs[2];
  GF_TRY(add_gate(graph, node, variable->dtype, &gate));
  GF_TRY(add_scalar(graph, node, "allowed", GF_BOOL, &no, gate->id, &inputs[0]));
  GF_TRY(add_scalar(graph, node, "reason", GF_STRING, &message, gate->id, &inputs[1]));
  GF_TRY(add_helper(graph, node, "refusal", "Assert", &refusal));
  GF_TRY(gf_node_set_attr(graph, refusal, GF_TYPES_ATTR("T", &(gf_dtype){GF_STRING}, 1)));
  GF_TRY(gf_node_set_inputs(graph, refusal, inputs, 2));
  return gf_node_set_controls(graph, node, &refusal->id, 1);
}

static bool writes(const gf_node *node) {
  static const char *const prefixes[] = {"Assign",          "Apply",         "SparseApply",
                                         "ResourceScatter", "ResourceApply", "ResourceSparseApply"};
  for (size_t i = 0; i < GF_COUNT_OF(prefixes); i++) {
    if (strncmp(node->op, prefixes[i], strlen(prefixes[i])) == 0) {
      return true;
    }
  }
  return gf_node_is(node, "ResourceStridedSliceAssign");
}

static gf_status freeze_initialized(gf_graph *graph, gf_node *node, gf_dtype dtype) {
  gf_node *gate;
  GF_TRY(add_gate(graph, node, dtype, &gate));
  node->input_count = 0;
  GF_TRY(gf_node_set_controls(graph, node, &gate->id, 1));
  return gf_node_make_constant(
      graph, node,
      &(gf_constant){
          .dtype = GF_BOOL, .shape = GF_SCALAR_SHAPE, .data = &yes, .stored = 1, .listed = true});
}

gf_status gf_freeze_variable_op(gf_graph *graph, gf_node *node, const gf_frozen_variable *variable,
                                bool *idle) {
  gf_dtype dtype = variable->dtype;
  bool is_write = writes(node);
  if (is_write || gf_node_is(node, "ReadVariableOp") || gf_node_is(node, "DisableCopyOnRead")) {
    *idle = !is_write || variable->drops_writes;
    GF_TRY(*idle ? GF_OK : refuse_when_reached(graph, node, variable));
    node->input_count = 1;
    return gf_node_make_identity(graph, node, &dtype, 1);
  }
  if (gf_node_is(node, "ResourceGather") || gf_node_is(node, "ResourceGatherNd")) {
    return freeze_gather(graph, node, dtype);
  }
  if (gf_node_is(node, "VariableShape")) {
    gf_attr attrs[] = {GF_TYPE_ATTR("T", dtype),
                       GF_TYPE_ATTR("out_type", gf_attr_type(node, "out_type"))};
    return become(graph, node, "Shape", attrs, 2);
  }
  if (gf_node_is(node, "VarIsInitializedOp") || gf_node_is(node, "IsVariableInitialized")) {
    return freeze_initialized(graph, node, dtype);
  }
  // Any op can read through a reference, as it can read a constant.
  return variable->is_resource
             ? gf_unimplemented("this use of variable '%s' cannot be frozen", variable->name)
             : GF_OK;
}
