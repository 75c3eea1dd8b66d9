// Turns a Gather from a column of mostly zero weights into a lookup in a table of the others.
#include "core/formats/saved_model/checkpoint.h"
#include "core/formats/saved_model/restore.h"
#include "core/passes/rewriting/rewriter.h"
#include "core/passes/rewriting/weights.h"

typedef struct GF_NAMED_FIELDS table {
  gf_edge handle, initializer;
} table;

typedef struct GF_NAMED_FIELDS sparsifying {
  gf_rewriter rewriter;
  gf_checkpoint *checkpoint;  // Null without one.
  gf_saved_resource *saved;
  table **tables;  // By the id of the weights.
  GF_LIST(gf_node_id) initializers, variables;
} sparsifying;

// A NoOp stands in for the restore op, whose name only a MetaGraph gives.
static gf_status find_saved_variables(gf_pass_call *call, gf_saved_resource **saved) {
  gf_graph *copy;
  gf_node *restore;
  GF_LIST(gf_node_id) assignments = {0};
  GF_TRY(gf_graph_copy(call->scratch, call->graph, &copy));
  GF_FOR_EACH_NODE(node, copy) {
    if (gf_node_is(node, "Assign")) {
      GF_PUSH(call->scratch, assignments, node->id);
    }
  }
  const char *name = gf_graph_fresh_name(copy, "restore");
  GF_TRY_ALLOC(name);
  GF_TRY(gf_graph_add_node(copy, name, "NoOp", &restore));
  GF_TRY(gf_node_set_controls(copy, restore, assignments.items, (int)assignments.count));
  return gf_find_saved_resources(call->context, call->scratch, copy, name, saved);
}

static gf_status open_checkpoint(gf_pass_call *call, sparsifying *s) {
  const char *prefix = NULL;
  GF_TRY(gf_parameter_text(&call->parameters, "input_checkpoint", &prefix));
  if (!prefix) {
    return GF_OK;
  }
  gf_files files = {.read = call->environment->read_file, .argument = call->environment->argument};
  GF_REQUIRE(files.read, "there is no checkpoint '%s' to read here", prefix);
  GF_TRY(gf_checkpoint_open(call->context, call->scratch, files, prefix, &s->checkpoint));
  return find_saved_variables(call, &s->saved);
}

static gf_status read_weights(sparsifying *s, const gf_node *weights, gf_constant *value) {
  if (gf_node_constant(weights)) {
    *value = *gf_node_constant(weights);
    return GF_OK;
  }
  GF_REQUIRE(s->checkpoint, "variable '%s' has no value: give input_checkpoint", weights->name);
  const gf_saved_resource *saved = &s->saved[weights->id];
  GF_TRY(gf_checkpoint_read(s->checkpoint, saved->keys[0] ? saved->keys[0] : weights->name,
                            saved->keys[0] ? saved->slices[0] : "", value));
  GF_REQUIRE(value->dtype == GF_FLOAT && value->shape.rank == 2 && value->shape.dims[1] == 1,
             "variable '%s' is %s%s in the checkpoint, but a float column in the graph",
             weights->name, gf_dtype_name(value->dtype), GF_SHAPE_TEXT(&value->shape));
  GF_PUSH(s->rewriter.call->scratch, s->variables, weights->id);
  return GF_OK;
}

// TensorFlow refuses an empty table, so the first weight is listed even if it is zero.
static gf_status list_weights(gf_arena *arena, const gf_constant *value, gf_tensor *keys,
                              gf_tensor *values) {
  gf_tensor dense;
  GF_TRY(gf_constant_in_arena(arena, value, &dense));
  const float *weights = dense.data;
  int64_t rows = dense.shape.dims[0], count = 0;
  for (int64_t i = 0; i < rows; i++) {
    count += weights[i] != 0;
  }
  GF_TRY(gf_tensor_in_arena(arena, GF_INT64, &GF_SHAPE(GF_MAX(count, 1)), keys));
  GF_TRY(gf_tensor_in_arena(arena, GF_FLOAT, &keys->shape, values));
  for (int64_t i = 0, listed = 0; listed < keys->shape.dims[0]; i++) {
    if (count == 0 || weights[i] != 0) {
      ((int64_t *)keys->data)[listed] = i;
      ((float *)values->data)[listed++] = count == 0 ? 0 : weights[i];
    }
  }
  return GF_OK;
}

static gf_status make_table(sparsifying *s, const gf_node *weights) {
  gf_rewriter *rewriter = &s->rewriter;
  gf_arena *scratch = rewriter->call->scratch;
  gf_edge beside = {weights->id, 0};
  gf_constant value;
  gf_tensor keys, values;
  table *made;
  GF_TRY(read_weights(s, weights, &value));
  GF_TRY(list_weights(scratch, &value, &keys, &values));
  GF_NEW(made, scratch, 1);
  gf_attr types[] = {GF_TYPE_ATTR("key_dtype", GF_INT64), GF_TYPE_ATTR("value_dtype", GF_FLOAT),
                     GF_TYPE_ATTR("Tkey", GF_INT64), GF_TYPE_ATTR("Tval", GF_FLOAT)};
  GF_TRY(gf_rewriter_add_node(
      rewriter, weights, "HashTable",
      (gf_node_form){.op = "HashTable", .input_count = 0, .attr_count = 2, .attrs = types},
      &made->handle));
  gf_node_form form = {.op = "InitializeTable",
                       .input_count = 3,
                       .attr_count = 2,
                       .inputs = {made->handle},
                       .attrs = types + 2};
  GF_TRY(gf_rewriter_add_constant(rewriter, weights, "indices", &keys, beside, &form.inputs[1]));
  GF_TRY(gf_rewriter_add_constant(rewriter, weights, "values", &values, beside, &form.inputs[2]));
  GF_TRY(gf_rewriter_add_node(rewriter, weights, "InitializeTable", form, &made->initializer));
  GF_PUSH(scratch, s->initializers, made->initializer.node);
  s->tables[weights->id] = made;
  return GF_OK;
}

static gf_status look_up(sparsifying *s, gf_node *gather, const table *from) {
  gf_rewriter *rewriter = &s->rewriter;
  gf_edge keys = gather->inputs[1], beside = keys, expanded[2];
  gf_attr types[] = {GF_TYPE_ATTR("SrcT", gf_attr_type(gather, "Tindices")),
                     GF_TYPE_ATTR("DstT", GF_INT64), GF_TYPE_ATTR("Tin", GF_INT64),
                     GF_TYPE_ATTR("Tout", GF_FLOAT)};
  if (types[0].type != GF_INT64) {
    GF_TRY(gf_rewriter_add_node(
        rewriter, gather, "keys",
        (gf_node_form){
            .op = "Cast", .input_count = 1, .attr_count = 2, .inputs = {keys}, .attrs = types},
        &keys));
  }
  float zero = 0;
  gf_node_form find = {.op = "LookupTableFind",
                       .input_count = 3,
                       .attr_count = 2,
                       .inputs = {from->handle, keys},
                       .attrs = types + 2};
  GF_TRY(gf_rewriter_add_constant(rewriter, gather, "Const",
                                  &(gf_tensor){.dtype = GF_FLOAT, .shape = {0}, .data = &zero},
                                  beside, &find.inputs[2]));
  GF_TRY(gf_rewriter_add_node(rewriter, gather, "LookupTableFind", find, &expanded[0]));
  // With this edge the graph also runs where nobody runs the group's node first.
  GF_TRY(gf_editor_add_controls(&rewriter->editor, rewriter->graph->nodes[expanded[0].node],
                                &from->initializer.node, 1));
  GF_TRY(gf_rewriter_add_ints(rewriter, gather, "ExpandDims/Const", GF_INT32, GF_SCALAR_SHAPE,
                              (int64_t[]){-1}, beside, &expanded[1]));
  const gf_edge *old_inputs = gather->inputs;
  int old_count = gather->input_count;
  GF_TRY(gf_editor_set_inputs(&rewriter->editor, gather, expanded, 2));
  gf_node_set_op(gather, "ExpandDims");
  gather->attr_count = 0;
  for (int i = 0; i < old_count; i++) {
    gf_editor_remove_unused(&rewriter->editor, old_inputs[i].node);
  }
  return gf_node_set_attr(rewriter->graph, gather, GF_TYPE_ATTR("T", GF_FLOAT));
}

static gf_status sparsify(sparsifying *s, gf_node *gather) {
  gf_view *view = s->rewriter.view;
  gf_match m;
  if (gf_attr_int(gather, "batch_dims") != 0 || gf_attr_type(gather, "Tparams") != GF_FLOAT ||
      (!gf_match_node(view, gather, "Gather(w=Const|Variable|VariableV2())", &m) &&
       !gf_match_node(view, gather, "GatherV2(w=Const|Variable|VariableV2(), _, 0)", &m))) {
    return GF_OK;
  }
  const gf_node *weights = gf_matched_node(&m, 'w');
  const gf_constant *value = gf_node_constant(weights);
  gf_shape shape = value ? value->shape : gf_attr_shape(weights, "shape");
  if (shape.rank != 2 || shape.dims[1] != 1 || weights->control_count > 0 ||
      (value && !gf_constant_is_cheap_to_expand(value))) {
    return gf_pass_warn(s->rewriter.call, "'%s' stays: its weights are not a plain [n,1] column",
                        gather->name);
  }
  GF_TRY(s->tables[weights->id] ? GF_OK : make_table(s, weights));
  return look_up(s, gather, s->tables[weights->id]);
}

// A variable that is now only assigned to goes, and nothing waits for those assignments any more.
static gf_status drop_variable(gf_editor *editor, gf_arena *scratch, gf_node_id variable) {
  GF_LIST(gf_use) waits = {0};
  GF_LIST(gf_node_id) assignments = {0};
  GF_FOR_EACH_USE(use, editor, variable) {
    if (use->slot != 0 || !gf_node_is(editor->graph->nodes[use->consumer], "Assign")) {
      return GF_OK;
    }
    GF_PUSH(scratch, assignments, use->consumer);
    GF_FOR_EACH_USE(wait, editor, use->consumer) {
      if (wait->slot != GF_CONTROL_SLOT) {
        return GF_OK;
      }
      GF_PUSH(scratch, waits, *wait);
    }
  }
  for (size_t i = 0; i < waits.count; i++) {
    gf_node *waiter = editor->graph->nodes[waits.items[i].consumer];
    gf_node_id *others;
    int count = 0;
    GF_NEW(others, scratch, waiter->control_count);
    for (int j = 0; j < waiter->control_count; j++) {
      others[count] = waiter->controls[j];
      count += waiter->controls[j] != waits.items[i].edge.node;
    }
    GF_TRY(gf_editor_set_controls(editor, waiter, others, count));
  }
  for (size_t i = 0; i < assignments.count; i++) {
    gf_editor_remove_unused(editor, assignments.items[i]);
  }
  return GF_OK;
}

static gf_status sparsify_gather(gf_pass_call *call) {
  const char *group_name = "group_deps";
  sparsifying s = {};
  gf_editor *editor = &s.rewriter.editor;
  GF_TRY(gf_parameter_text(&call->parameters, "group_init_node", &group_name));
  GF_TRY(open_checkpoint(call, &s));
  GF_TRY(gf_rewriter_open(call, &s.rewriter));
  GF_NEW(s.tables, call->scratch, call->graph->node_count);
  for (gf_node_id i = s.rewriter.facts.order.count; i-- > 0;) {
    gf_node *node = call->graph->nodes[s.rewriter.facts.order.ids[i]];
    if (!node->removed && gf_view_is(s.rewriter.view, node, "Gather|GatherV2")) {
      GF_TRY(gf_context_poll(call->context));
      GF_TRY(gf_blame(sparsify(&s, node), node));
    }
  }
  for (size_t i = 0; i < s.variables.count; i++) {
    GF_TRY(gf_context_poll(call->context));
    GF_TRY(drop_variable(editor, call->scratch, s.variables.items[i]));
  }
  gf_node *group = gf_graph_find(call->graph, group_name);
  if (s.initializers.count > 0) {
    GF_TRY(group ? GF_OK : gf_editor_add(editor, group_name, "NoOp", NULL, 0, &group));
    GF_TRY(gf_editor_add_controls(editor, group, s.initializers.items, (int)s.initializers.count));
  }
  return gf_rewriter_close(&s.rewriter);
}

GF_TRANSFORMS(sparsify_gather,
              {"sparsify_gather", "Turns a Gather from a column of weights into a table lookup.",
               "input_checkpoint group_init_node", .run = sparsify_gather});
