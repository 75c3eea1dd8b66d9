#include "core/resources/frozen_ops.h"

#include "core/graph/interface.h"
#include "core/ops/control/resource.h"
#include "core/resources/building.h"
#include "core/resources/references.h"

// The control input keeps the constant in its consumer's frame and branch.
static gf_status add_axis(gf_graph *graph, const gf_node *owner, int32_t axis, gf_edge *edge) {
  gf_constant constant = {.dtype = GF_INT32, .shape = GF_SCALAR_SHAPE, .stored = 1, .listed = true};
  GF_TRY_ALLOC(constant.data = gf_arena_copy(graph->arena, &axis, sizeof axis));
  GF_TRY(gf_add_helper_constant(graph, owner->name, "axis", &constant, edge));
  return gf_node_set_controls(graph, graph->nodes[edge->node], &owner->inputs[0].node, 1);
}

static gf_status freeze_gather(gf_graph *graph, gf_node *node, gf_dtype dtype) {
  int32_t batch_dims = (int32_t)gf_attr_int(node, "batch_dims");
  gf_attr attrs[] = {GF_TYPE_ATTR("Tparams", dtype),
                     GF_TYPE_ATTR("Tindices", gf_attr_type(node, "Tindices")),
                     GF_TYPE_ATTR("Taxis", GF_INT32), GF_INT_ATTR("batch_dims", batch_dims)};
  if (batch_dims == 0) {
    return gf_node_become(graph, node, gf_node_is(node, "ResourceGather") ? "Gather" : "GatherNd",
                          attrs, 2);
  }
  GF_REQUIRE(node->input_count == 2 && batch_dims > 0, "the gather is malformed");
  gf_edge inputs[] = {node->inputs[0], node->inputs[1], GF_NO_EDGE};
  GF_TRY(add_axis(graph, node, batch_dims, &inputs[2]));
  GF_TRY(gf_node_set_inputs(graph, node, inputs, 3));
  return gf_node_become(graph, node, "GatherV2", attrs, 4);
}

static gf_status freeze_initialized(gf_graph *graph, gf_node *node, gf_dtype dtype) {
  static const uint8_t yes = 1;
  gf_node *gate;  // It runs exactly when the node would have.
  GF_TRY(gf_add_helper(graph, node->name, "reached", "Identity", node->inputs, 1, &gate));
  GF_TRY(gf_node_make_identity(graph, gate, &dtype, 1));
  GF_TRY(gf_node_add_control(graph, node, gate->id));
  node->input_count = 0;
  return gf_node_make_constant(
      graph, node,
      &(gf_constant){
          .dtype = GF_BOOL, .shape = GF_SCALAR_SHAPE, .data = &yes, .stored = 1, .listed = true});
}

gf_status gf_freeze_variable_op(gf_graph *graph, gf_node *node, const gf_frozen_variable *variable,
                                bool *idle) {
  gf_dtype dtype = variable->dtype;
  if (gf_node_writes_resource(node) || gf_writes_through_reference(node) ||
      gf_node_is(node, "ReadVariableOp") || gf_node_is(node, "DisableCopyOnRead")) {
    *idle = true;
    node->input_count = 1;
    return gf_node_make_identity(graph, node, &dtype, 1);
  }
  if (gf_node_is(node, "ResourceGather") || gf_node_is(node, "ResourceGatherNd")) {
    return freeze_gather(graph, node, dtype);
  }
  if (gf_node_is(node, "VariableShape")) {
    gf_attr attrs[] = {GF_TYPE_ATTR("T", dtype),
                       GF_TYPE_ATTR("out_type", gf_attr_type(node, "out_type"))};
    return gf_node_become(graph, node, "Shape", attrs, 2);
  }
  if (gf_node_is(node, "VarIsInitializedOp") || gf_node_is(node, "IsVariableInitialized")) {
    return freeze_initialized(graph, node, dtype);
  }
  // Any op can read through a reference, as it can read a constant.
  return variable->is_resource
             ? gf_unimplemented("this use of variable '%s' cannot be frozen", variable->name)
             : GF_OK;
}
