#include "core/passes/rewriting/rewriter.h"

#include "core/passes/rewriting/bypass.h"
#include "core/passes/rewriting/idle_controls.h"
#include "core/tensor/convert.h"

// Bounds the search of the nodes that a rewritten node no longer reads.
enum { MAX_SKIPPED_EDGES = 64 };

bool gf_graph_has_op(const gf_graph *graph, const char *ops) {
  GF_FOR_EACH_NODE(node, graph) {
    if (gf_op_is_among(node->op, ops)) {
      return true;
    }
  }
  return false;
}

gf_status gf_rewriter_open(gf_pass_call *call, gf_rewriter *rewriter) {
  const gf_context *context = call->context;
  gf_graph *graph = call->graph;
  gf_usage *usage;
  GF_TRY(gf_drop_idle_controls(call));
  GF_TRY(gf_graph_usage(call, &usage));
  *rewriter = (gf_rewriter){.call = call, .graph = graph, .usage = usage};
  if (gf_graph_has_op(graph, "Switch|RefSwitch|_SwitchN|Enter|RefEnter")) {
    GF_TRY(gf_graph_regions(context, call->scratch, graph, call->interface, &rewriter->regions));
  }
  GF_TRY(gf_graph_infer(context, call->scratch, graph, call->interface, GF_INFER_LENIENT,
                        &rewriter->facts));
  GF_TRY(gf_view_open(context, call->scratch, graph, call->interface, &rewriter->facts,
                      &rewriter->view));
  GF_TRY(gf_baking_open(context, call->scratch, graph, call->interface, &rewriter->facts,
                        &rewriter->baking));
  return gf_editor_open(context, call->scratch, graph, call->interface, &rewriter->editor);
}

gf_status gf_rewriter_close(gf_rewriter *rewriter) {
  GF_TRY(gf_view_status(rewriter->view));
  GF_TRY(gf_baking_close(&rewriter->baking, rewriter->graph));
  bool *chosen;
  GF_NEW(chosen, rewriter->call->scratch, rewriter->graph->node_count);
  for (size_t i = 0; i < rewriter->aliases.count; i++) {
    const gf_node *alias = rewriter->graph->nodes[rewriter->aliases.items[i]];
    chosen[alias->id] = !alias->removed && gf_node_is(alias, "Identity");
  }
  return gf_bypass_nodes(rewriter->call, chosen);
}

gf_status gf_apply_rules(gf_pass_call *call, const gf_rule *rules, size_t count) {
  bool any = false;
  for (size_t i = 0; i < count && !any; i++) {
    any = gf_graph_has_op(call->graph, rules[i].ops);
  }
  if (!any) {
    return GF_OK;
  }
  gf_rewriter rewriter;
  GF_TRY(gf_rewriter_open(call, &rewriter));
  for (gf_node_id i = rewriter.facts.order.count; i-- > 0;) {
    GF_TRY(gf_context_poll_every(call->context, i));
    gf_node *node = call->graph->nodes[rewriter.facts.order.ids[i]];
    const gf_edge *inputs = node->inputs;  // Every change gives the node a new array.
    if (node->removed || node->input_count == 0 || rewriter.usage[node->id].last_port > 0) {
      continue;
    }
    for (size_t r = 0; r < count && node->inputs == inputs; r++) {
      if (gf_view_is(rewriter.view, node, rules[r].ops)) {
        GF_TRY(gf_blame(rules[r].apply(&rewriter, node), node));
      }
    }
  }
  return gf_rewriter_close(&rewriter);
}

typedef struct GF_NAMED_FIELDS skipped_nodes {
  gf_edge edges[MAX_SKIPPED_EDGES];
  int count;
  bool complete;  // Every path ended at a constant or at one of the new inputs.
  GF_LIST(gf_node_id) controls;
} skipped_nodes;

// Looks behind a node that was added for the form, which reads what the old node did.
static bool reads(const gf_rewriter *rewriter, gf_edge input, gf_edge edge) {
  const gf_node *producer = rewriter->graph->nodes[input.node];
  if (producer->id >= rewriter->facts.node_count && producer->input_count > 0) {
    input = producer->inputs[0];
  }
  return gf_edge_equal(edge, input) || gf_edge_equal(edge, gf_view_source(rewriter->view, input));
}

static void skip_inputs(const gf_rewriter *rewriter, const gf_node *node, const gf_node_form *form,
                        skipped_nodes *skipped) {
  for (int i = 0; i < node->input_count && skipped->count < MAX_SKIPPED_EDGES; i++) {
    bool known = false;
    for (int j = 0; j < form->input_count; j++) {
      known |= reads(rewriter, form->inputs[j], node->inputs[i]);
    }
    if (!known) {
      skipped->edges[skipped->count++] = node->inputs[i];
    }
  }
  skipped->complete &= skipped->count < MAX_SKIPPED_EDGES;
}

static gf_status find_skipped(const gf_rewriter *rewriter, const gf_node *root,
                              const gf_node_form *form, skipped_nodes *skipped) {
  skip_inputs(rewriter, root, form, skipped);
  for (int next = 0; next < skipped->count; next++) {
    gf_edge edge = skipped->edges[next];
    const gf_node *node = rewriter->graph->nodes[edge.node];
    const gf_node_id *controls = node->controls;
    int count = node->control_count;
    if (gf_view_is_constant(rewriter->view, edge)) {
      controls = gf_view_anchors(rewriter->view, edge, &count);
    } else if (!gf_node_is_pure(node) || gf_editor_is_fed(&rewriter->editor, node->id) ||
               count > MAX_SKIPPED_EDGES) {
      skipped->complete = false;
      // Reading such a node may be what makes it run.
      controls = &node->id;
      count = !gf_editor_is_fed(&rewriter->editor, node->id) && !gf_node_is_placeholder(node);
    } else {
      skip_inputs(rewriter, node, form, skipped);
    }
    for (int i = 0; i < count; i++) {
      GF_PUSH(rewriter->call->scratch, skipped->controls, controls[i]);
    }
  }
  return GF_OK;
}

// Whether one of the new inputs alone puts the node in its frame and branch.
static bool keeps_region(const gf_rewriter *rewriter, const gf_node *node,
                         const gf_node_form *form) {
  const gf_regions *regions = &rewriter->regions;
  bool keeps = !regions->has_control_flow;
  for (int i = 0; !keeps && i < form->input_count; i++) {
    keeps = form->inputs[i].node < rewriter->facts.node_count &&
            gf_region_equal(gf_edge_region(regions, form->inputs[i]), regions->nodes[node->id]);
  }
  return keeps;
}

static void remove_unused_inputs(gf_rewriter *rewriter, const gf_edge *inputs, int count) {
  for (int i = 0; i < count; i++) {
    gf_editor_remove_unused(&rewriter->editor, inputs[i].node);
  }
}

static gf_status take_form(gf_rewriter *rewriter, gf_node *node, const gf_node_form *form,
                           const gf_node *typed_like) {
  gf_attr type = GF_TYPE_ATTR("T", gf_rewriter_fact(rewriter, typed_like)->dtype);
  gf_node_set_op(node, form->op);
  node->attr_count = 0;
  return gf_node_set_attrs(rewriter->graph, node, form->attrs ? form->attrs : &type,
                           form->attrs ? form->attr_count : 1);
}

gf_status gf_rewriter_add_node(gf_rewriter *rewriter, const gf_node *owner, const char *suffix,
                               gf_node_form form, gf_edge *output) {
  const char *name = gf_arena_printf(rewriter->call->scratch, "%s/%s", owner->name, suffix);
  GF_TRY_ALLOC(name);
  gf_node *node;
  GF_TRY(gf_editor_add(&rewriter->editor, name, form.op, form.inputs, form.input_count, &node));
  node->device = owner->device;
  *output = (gf_edge){node->id, 0};
  return take_form(rewriter, node, &form, owner);
}

gf_status gf_rewriter_become(gf_rewriter *rewriter, gf_node *node, gf_node_form form) {
  skipped_nodes skipped = {.complete = true};
  GF_TRY(find_skipped(rewriter, node, &form, &skipped));
  if (!skipped.complete && !keeps_region(rewriter, node, &form)) {
    remove_unused_inputs(rewriter, form.inputs, form.input_count);
    return GF_OK;
  }
  const gf_edge *old_inputs = node->inputs;
  int old_count = node->input_count;
  GF_TRY(gf_editor_add_controls(&rewriter->editor, node, skipped.controls.items,
                                (int)skipped.controls.count));
  GF_TRY(gf_editor_set_inputs(&rewriter->editor, node, form.inputs, form.input_count));
  GF_TRY(take_form(rewriter, node, &form, node));
  remove_unused_inputs(rewriter, old_inputs, old_count);
  return GF_OK;
}

gf_status gf_rewriter_alias(gf_rewriter *rewriter, gf_node *node, gf_edge tensor) {
  GF_PUSH(rewriter->call->scratch, rewriter->aliases, node->id);
  return gf_rewriter_become(rewriter, node,
                            (gf_node_form){.op = "Identity", .input_count = 1, .inputs = {tensor}});
}

gf_status gf_rewriter_add_constant(gf_rewriter *rewriter, const gf_node *owner, const char *suffix,
                                   const gf_tensor *value, gf_edge beside, gf_edge *constant) {
  const char *name = gf_arena_printf(rewriter->call->scratch, "%s/%s", owner->name, suffix);
  GF_TRY_ALLOC(name);
  gf_node *node;
  GF_TRY(gf_editor_add_constant(&rewriter->editor, name, value, &node));
  node->device = owner->device;
  *constant = (gf_edge){node->id, 0};
  int count;
  const gf_node_id *anchors = gf_view_anchors(rewriter->view, beside, &count);
  if (count == 0 && rewriter->regions.has_control_flow &&
      gf_edge_region(&rewriter->regions, beside).frame != GF_ROOT_FRAME) {
    anchors = &beside.node;
    count = 1;
  }
  return gf_editor_add_controls(&rewriter->editor, node, anchors, count);
}

gf_status gf_rewriter_add_ints(gf_rewriter *rewriter, const gf_node *owner, const char *suffix,
                               gf_dtype dtype, gf_shape shape, const int64_t *values,
                               gf_edge beside, gf_edge *constant) {
  GF_AUTO_TENSOR(tensor);
  GF_TRY(gf_tensor_create(rewriter->call->context->budget, dtype, &shape, &tensor));
  gf_convert(dtype, tensor.data, GF_INT64, values, gf_tensor_elements(&tensor));
  return gf_rewriter_add_constant(rewriter, owner, suffix, &tensor, beside, constant);
}

gf_status gf_rewriter_set_constant(gf_rewriter *rewriter, gf_node *node, int slot,
                                   const gf_tensor *value) {
  gf_edge old = node->inputs[slot], fresh;
  const gf_node *source = gf_view_producer(rewriter->view, old);
  GF_TRY(gf_rewriter_add_constant(rewriter, node, "weights", value, old, &fresh));
  gf_editor_set_input(&rewriter->editor, node, slot, fresh);
  gf_editor_remove_unused(&rewriter->editor, old.node);
  if (!source->removed || gf_graph_find(rewriter->graph, source->name)) {
    return GF_OK;
  }
  return gf_graph_rename(rewriter->graph, rewriter->graph->nodes[fresh.node], source->name);
}
