#include "core/formats/wire.h"
#include "core/graph/editor.h"
#include "core/passes/rewriting/usage.h"
#include "core/patterns/view.h"

enum {
  // TensorFlow refuses the V2 ops in graphs from later producers.
  LAST_PRODUCER_WITH_V2 = 25,
  GRAPH_VERSIONS_FIELD = 4,
  VERSIONS_PRODUCER_FIELD = 1,
};

#define CREATING_OPS "TensorArrayV3|TensorArrayGradV3"
#define BACKPORTED_OPS                                                             \
  CREATING_OPS                                                                     \
  "|TensorArrayWriteV3|TensorArrayReadV3|TensorArrayGatherV3|TensorArrayScatterV3" \
  "|TensorArrayConcatV3|TensorArraySplitV3|TensorArraySizeV3|TensorArrayCloseV3"

// The V2 ops have no output for the flow, a float that only orders the array's users.
static gf_status replace_flow(gf_editor *editor, gf_arena *scratch, const gf_node *array) {
  const char *name = gf_arena_printf(scratch, "%s/replacement_flow_node", array->name);
  GF_TRY_ALLOC(name);
  float zero = 0;
  gf_node *flow;
  GF_TRY(gf_editor_add_constant(
      editor, name, &(gf_tensor){.dtype = GF_FLOAT, .shape = {0}, .data = &zero}, &flow));
  GF_TRY(gf_editor_add_controls(editor, flow, &array->id, 1));
  gf_editor_redirect(editor, (gf_edge){array->id, 1}, (gf_edge){flow->id, 0});
  return GF_OK;
}

// A handle is now a string, also where it passes into loops and branches.
static gf_status retype_handles(gf_editor *editor, gf_arena *scratch, gf_node_id array) {
  GF_LIST(gf_node_id) pending = {0};
  GF_PUSH(scratch, pending, array);
  for (size_t next = 0; next < pending.count; next++) {
    GF_FOR_EACH_USE(use, editor, pending.items[next]) {
      gf_node *user = editor->graph->nodes[use->consumer];
      bool carries = gf_node_flow_role(user) != GF_FLOW_NONE || gf_node_is(user, "Identity");
      if (use->slot != GF_CONTROL_SLOT && carries && gf_attr_type(user, "T") == GF_RESOURCE) {
        GF_TRY(gf_node_set_attr(editor->graph, user, GF_TYPE_ATTR("T", GF_STRING)));
        GF_PUSH(scratch, pending, user->id);
      }
    }
  }
  return GF_OK;
}

// Of a field that is given twice, the last value counts.
static gf_status lower_producer(gf_graph *graph) {
  const uint8_t versions[] = {GRAPH_VERSIONS_FIELD << 3 | PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED, 2,
                              VERSIONS_PRODUCER_FIELD << 3, LAST_PRODUCER_WITH_V2};
  gf_bytes old = graph->other_fields;
  uint8_t *fields;
  GF_NEW(fields, graph->arena, old.size + sizeof versions);
  gf_copy(fields, old.data, old.size);
  gf_copy(fields + old.size, versions, sizeof versions);
  graph->other_fields = (gf_bytes){fields, old.size + sizeof versions};
  graph->producer = LAST_PRODUCER_WITH_V2;
  return GF_OK;
}

static gf_status check_flow_is_not_named(const gf_interface *interface, const gf_graph *graph) {
  for (size_t i = 0; i < interface->inputs.count + interface->outputs.count; i++) {
    gf_edge edge = i < interface->inputs.count
                       ? interface->inputs.items[i].edge
                       : interface->outputs.items[i - interface->inputs.count].edge;
    const gf_node *node = graph->nodes[edge.node];
    if (edge.port == 1 && gf_op_is_among(node->op, CREATING_OPS)) {
      return gf_blame(gf_invalid("port 1 is an input or output, but the V2 op has none"), node);
    }
  }
  return GF_OK;
}

static gf_status backport_tensor_array_v3(gf_pass_call *call) {
  gf_graph *graph = call->graph;
  gf_editor editor;
  bool changed = false;
  GF_TRY(check_flow_is_not_named(call->interface, graph));
  GF_TRY(gf_editor_open(call->context, call->scratch, graph, call->interface, &editor));
  GF_FOR_EACH_NODE(node, graph) {
    GF_TRY(gf_context_poll_every(call->context, node->id));
    if (!gf_op_is_among(node->op, BACKPORTED_OPS)) {
      continue;
    }
    if (gf_op_is_among(node->op, CREATING_OPS)) {
      GF_TRY(retype_handles(&editor, call->scratch, node->id));
      GF_TRY(replace_flow(&editor, call->scratch, node));
      GF_TRY(gf_node_remove_attr(graph, node, "identical_element_shapes"));
      GF_TRY(gf_node_remove_attr(graph, node, "_output_shapes"));
    }
    const char *op = gf_arena_printf(graph->arena, "%.*s2", (int)strlen(node->op) - 1, node->op);
    GF_TRY_ALLOC(op);
    gf_node_set_op(node, op);
    changed = true;
  }
  return changed && graph->producer > LAST_PRODUCER_WITH_V2 ? lower_producer(graph) : GF_OK;
}

GF_TRANSFORMS(backport_tensor_array,
              {"backport_tensor_array_v3", "Turns the TensorArray V3 ops into their V2 forms.",
               .run = backport_tensor_array_v3});
