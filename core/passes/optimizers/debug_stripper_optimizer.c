#include "core/graph/editor.h"
#include "core/passes/rewriting/usage.h"
#include "core/patterns/view.h"

// A node to wait for in place of a tensor, so as to stay in the same branch.
static gf_status anchor_for(gf_editor *editor, gf_arena *scratch, gf_edge edge, gf_node_id *id) {
  const gf_node *producer = editor->graph->nodes[edge.node];
  *id = producer->id;
  if (!gf_node_is_switch(producer)) {
    return GF_OK;
  }
  const char *name = gf_arena_printf(scratch, "%s/anchor_%d", producer->name, edge.port);
  GF_TRY_ALLOC(name);
  gf_node *anchor;
  gf_dtype type = gf_attr_type(producer, "T");
  GF_TRY(gf_editor_add(editor, name, "Identity", &edge, 1, &anchor));
  *id = anchor->id;
  return gf_node_make_identity(editor->graph, anchor, &type, 1);
}

// The node keeps `kept` of its inputs, which is none or one, and only waits for the others.
static gf_status strip(gf_editor *editor, gf_arena *scratch, gf_node *node, int kept) {
  gf_node_id *anchors;
  GF_NEW(anchors, scratch, node->input_count);
  for (int i = kept; i < node->input_count; i++) {
    GF_TRY(anchor_for(editor, scratch, node->inputs[i], &anchors[i - kept]));
  }
  gf_dtype type = gf_attr_type(node, "T");
  GF_TRY(gf_editor_add_controls(editor, node, anchors, node->input_count - kept));
  GF_TRY(gf_editor_set_inputs(editor, node, node->inputs, kept));
  return gf_node_make_identity(editor->graph, node, &type, kept);
}

static gf_status strip_debugging(gf_pass_call *call) {
  gf_editor editor;
  GF_TRY(gf_editor_open(call->context, call->scratch, call->graph, call->interface, &editor));
  GF_FOR_EACH_NODE(node, call->graph) {
    GF_TRY(gf_context_poll_every(call->context, node->id));
    if (gf_op_is_among(node->op, "Assert|PrintV2")) {
      GF_TRY(strip(&editor, call->scratch, node, 0));
    } else if (node->input_count > 0 && gf_attr_type(node, "T") != GF_UNKNOWN_TYPE &&
               gf_op_is_among(node->op, "Print|CheckNumerics|CheckNumericsV2|DebugIdentityV2")) {
      GF_TRY(strip(&editor, call->scratch, node, 1));
    }
  }
  return GF_OK;
}

GF_OPTIMIZERS(debug_stripper,
              {"debug_stripper", "Turns Assert, Print and CheckNumerics into NoOp and Identity.",
               .run = strip_debugging, .enters_functions = true});
