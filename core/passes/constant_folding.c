#include "core/passes/constant_folding.h"

#include "core/graph/regions.h"
#include "core/graph/signature.h"
#include "core/ops/evaluator.h"
#include "core/passes/rewriting/usage.h"
#include "core/resources/uses.h"

enum {
  MAX_CARRIED_CONTROLS = 64,  // Or a chain of folds could gather them without end.
  MAX_FOLDED_PORTS = 1024,
  FREE_EXPANSION = 1 << 20,  // Bytes by which an operand's repeats may be written out.
};

typedef struct GF_NAMED_FIELDS constant_state {
  // How many of its bytes have paid for results already, so that one that many nodes read does not
  // multiply.
  int64_t spent;
  bool is_inferred;  // Its value is the one that inference gave `origin`.
  bool was_operand;  // A later fold computed with it.
  gf_edge origin;
} constant_state;

typedef struct GF_NAMED_FIELDS folder {
  const gf_context *context;
  gf_editor *editor;
  gf_graph *graph;
  const gf_folding_options *options;
  gf_arena *arena;
  gf_arena *scratch;                  // For one node.
  GF_LIST(constant_state) constants;  // By node id.
  bool *checked;  // Whether an Assert, or a write to a variable or a table, lies upstream.
  gf_regions regions;
  GF_LIST(gf_node_id) controls;  // What the node's constants will wait for.
  int folded;
} folder;

static int64_t element_size(gf_dtype dtype) {
  return (int64_t)gf_dtype_size(dtype);
}

static int64_t stored_bytes(const gf_constant *value) {
  int64_t bytes = value->stored * element_size(value->dtype);
  for (int64_t i = 0; value->dtype == GF_STRING && i < value->stored; i++) {
    bytes += (int64_t)((const gf_bytes *)value->data)[i].size;
  }
  return bytes;
}

static int64_t dense_bytes(gf_dtype dtype, const gf_shape *shape) {
  return gf_saturating_mul(GF_MAX(gf_shape_elements(shape), 0), element_size(dtype));
}

static const gf_constant *operand(const folder *f, const gf_node *node, int slot) {
  gf_edge edge = node->inputs[slot];
  return edge.port == 0 && !gf_editor_is_fed(f->editor, edge.node)
             ? gf_node_constant(f->graph->nodes[edge.node])
             : NULL;
}

// Whether the operands can pay for results of that size. With `pay`, they do.
static bool afford(folder *f, const gf_node *node, int64_t bytes, bool pay) {
  bytes -= GF_MIN(bytes, f->options->allowed_growth);
  for (int i = 0; i < node->input_count && bytes > 0; i++) {
    int64_t *spent = &f->constants.items[node->inputs[i].node].spent;
    int64_t share = GF_MIN(bytes, stored_bytes(operand(f, node, i)) - *spent);
    *spent += pay ? share : 0;
    bytes -= share;
  }
  return bytes == 0;
}

static gf_status wait_for(folder *f, const gf_node_id *ids, int count) {
  for (int i = 0; i < count && f->controls.count <= MAX_CARRIED_CONTROLS; i++) {
    size_t at = 0;
    while (at < f->controls.count && f->controls.items[at] != ids[i]) {
      at++;
    }
    if (at == f->controls.count) {
      GF_PUSH(f->arena, f->controls, ids[i]);
    }
  }
  return GF_OK;
}

static bool is_conditional(const folder *f, gf_edge edge) {
  return f->regions.has_control_flow &&
         !gf_region_equal(gf_edge_region(&f->regions, edge),
                          (gf_region){.frame = GF_ROOT_FRAME, .predicate = GF_ALWAYS});
}

// Finds the control inputs that keep a constant in the node's place where the node was.
static gf_status find_controls(folder *f, const gf_node *node, bool *possible) {
  f->controls.count = 0;
  *possible = true;
  GF_TRY(wait_for(f, node->controls, node->control_count));
  for (int i = 0; i < node->input_count; i++) {
    const gf_node *producer = gf_node_producer(f->graph, node, i);
    if (operand(f, node, i)) {
      GF_TRY(wait_for(f, producer->controls, producer->control_count));
    } else if (f->checked[producer->id] || is_conditional(f, node->inputs[i])) {
      *possible &= !gf_node_is_switch(producer);
      GF_TRY(wait_for(f, &producer->id, 1));
    }
  }
  *possible &= f->controls.count <= MAX_CARRIED_CONTROLS;
  return GF_OK;
}

static gf_status make_constant(folder *f, gf_node *node, const gf_constant *value) {
  const gf_edge *inputs = node->inputs;
  int count = node->input_count;
  GF_TRY(gf_editor_set_controls(f->editor, node, f->controls.items, (int)f->controls.count));
  GF_TRY(gf_editor_set_inputs(f->editor, node, NULL, 0));
  GF_TRY(gf_node_make_constant(f->graph, node, value));
  for (int i = 0; i < count; i++) {
    gf_editor_remove_unused(f->editor, inputs[i].node);
  }
  return GF_OK;
}

// The values must last as long as the graph.
static gf_status replace_by_constants(folder *f, gf_node *node, const gf_constant *values,
                                      int count) {
  f->folded++;
  if (count == 1) {
    return make_constant(f, node, values);
  }
  gf_edge *edges;
  gf_dtype *types;
  GF_NEW(edges, f->scratch, count);
  GF_NEW(types, f->scratch, count);
  for (int port = 0; port < count; port++) {
    const char *name = gf_arena_printf(f->scratch, "%s/port_%d", node->name, port);
    GF_TRY_ALLOC(name);
    gf_node *constant;
    GF_TRY(gf_editor_add(f->editor, name, "Const", NULL, 0, &constant));
    constant_state state = f->constants.items[node->id];
    state.origin.port = port;
    GF_PUSH(f->arena, f->constants, state);
    constant->device = node->device;
    GF_TRY(make_constant(f, constant, &values[port]));
    edges[port] = (gf_edge){constant->id, 0};
    types[port] = values[port].dtype;
  }
  f->constants.items[node->id].is_inferred = false;
  GF_TRY(gf_editor_set_controls(f->editor, node, NULL, 0));
  GF_TRY(gf_editor_replace(f->editor, node, edges, types, count));
  for (int port = 0; port < count; port++) {
    gf_editor_remove_unused(f->editor, edges[port].node);
  }
  return GF_OK;
}

static gf_status keep_in_graph(folder *f, const gf_tensor *tensor, gf_constant *value) {
  GF_CLEANUP(gf_tensor_release) gf_tensor kept = gf_tensor_retain(tensor);
  GF_TRY(gf_tensor_own(f->graph->arena->budget, &kept));
  *value = gf_constant_of(&kept);
  return gf_arena_hold(f->graph->arena, kept.owner);
}

static bool is_cheap_to_expand(const folder *f, const gf_constant *value) {
  int64_t added =
      dense_bytes(value->dtype, &value->shape) - value->stored * element_size(value->dtype);
  return added <= GF_MAX(f->options->allowed_growth, FREE_EXPANSION);
}

// Works out the results' shapes, reading only the operands that they depend on.
static gf_status infer_results(folder *f, const gf_node *node, gf_inference *inference) {
  gf_fact *facts;
  gf_tensor *values;
  GF_NEW(facts, f->scratch, node->input_count);
  GF_NEW(values, f->scratch, node->input_count);
  for (int i = 0; i < node->input_count; i++) {
    const gf_constant *value = operand(f, node, i);
    facts[i] = (gf_fact){.dtype = value->dtype, .shape = value->shape};
    if (gf_node_reads_value(node, i) && is_cheap_to_expand(f, value)) {
      GF_TRY(gf_constant_in_arena(f->scratch, value, &values[i]));
      facts[i].value = &values[i];
    }
  }
  *inference =
      (gf_inference){.context = f->context, .arena = f->scratch, .node = node, .inputs = facts};
  return gf_infer_node(inference);
}

static gf_status evaluate(folder *f, const gf_node *node, int count, gf_tensor **outputs) {
  gf_tensor *inputs = gf_tensors_in_arena(f->scratch, (size_t)node->input_count);
  GF_TRY_ALLOC(inputs && (*outputs = gf_tensors_in_arena(f->scratch, (size_t)count)));
  for (int i = 0; i < node->input_count; i++) {
    GF_REQUIRE(is_cheap_to_expand(f, operand(f, node, i)), "an operand would swell");
    GF_TRY(gf_constant_tensor(f->context->budget, operand(f, node, i), &inputs[i]));
  }
  return f->context->evaluator->evaluate(f->context, node, inputs, *outputs);
}

// Fails as invalid if the node is to stay. Changes nothing in the graph.
static gf_status compute(folder *f, const gf_node *node, gf_constant *values, int count) {
  gf_inference inference;
  GF_TRY(infer_results(f, node, &inference));
  bool shares = gf_node_has(node, GF_OP_ALIAS);
  int64_t expected = 0, bytes = 0;
  for (int i = 0; i < count; i++) {
    const gf_fact *result = &inference.outputs[i];
    GF_REQUIRE(element_size(result->dtype) > 0, "a result is not a plain tensor");
    expected = gf_saturating_add(expected, dense_bytes(result->dtype, &result->shape));
    shares =
        shares && gf_shape_is_known(&result->shape) && result->dtype == operand(f, node, i)->dtype;
  }
  gf_tensor *outputs = NULL;
  if (!shares) {
    GF_REQUIRE(afford(f, node, expected, false), "the results would swell");
    GF_TRY(evaluate(f, node, count, &outputs));
  }
  for (int i = 0; i < count; i++) {
    values[i] = shares ? *operand(f, node, i) : gf_constant_of(&outputs[i]);
    values[i].shape = shares ? inference.outputs[i].shape : values[i].shape;
    bytes += stored_bytes(&values[i]);
  }
  GF_REQUIRE(afford(f, node, bytes, false) && afford(f, node, bytes, true),
             "the results would swell");
  for (int i = 0; !shares && i < count; i++) {
    GF_TRY(keep_in_graph(f, &outputs[i], &values[i]));
  }
  return GF_OK;
}

// An Identity of large weights that others read too would put them in the file twice.
static bool repeats_shared_weights(const folder *f, const gf_node *node) {
  gf_node_id source = node->inputs[0].node;
  return gf_node_is(node, "Identity") && !gf_editor_sole_consumer(f->editor, source) &&
         stored_bytes(operand(f, node, 0)) > f->options->allowed_growth;
}

static gf_status fold_operands(folder *f, gf_node *node, gf_constant *values, int count) {
  if (repeats_shared_weights(f, node)) {
    return gf_editor_replace(f->editor, node, node->inputs, &operand(f, node, 0)->dtype, 1);
  }
  gf_status status = compute(f, node, values, count);
  // The node may never run, so even a lack of memory for it is no error yet.
  if (gf_status_code(status) == GF_RESOURCE_EXHAUSTED) {
    gf_status_free(status);
    return GF_OK;
  }
  return status ? gf_status_forgive(status) : replace_by_constants(f, node, values, count);
}

static bool is_inferred(const folder *f, const gf_node *node, int count) {
  bool known = f->options->baking != NULL;
  for (int port = 0; known && port < count; port++) {
    const gf_fact *fact = gf_facts_at(f->options->baking->facts, (gf_edge){node->id, port});
    known = fact->value && !fact->partial &&
            dense_bytes(fact->dtype, &fact->shape) <= GF_MAX(f->options->allowed_growth, 1024);
  }
  return known;
}

static bool is_candidate(const folder *f, const gf_node *node) {
  const gf_folding_options *options = f->options;
  // Such an IdentityN is what an earlier fold left.
  bool is_remnant = gf_node_is(node, "IdentityN") && gf_editor_is_pinned(f->editor, node->id);
  return node->input_count > 0 && gf_node_is_pure(node) && !is_remnant &&
         !gf_editor_is_fed(f->editor, node->id) &&
         !(options->excludes && options->excludes(node, options->argument));
}

static gf_status fold_node(folder *f, gf_node *node) {
  const gf_evaluator *evaluator = f->context->evaluator;
  int count = gf_node_output_count(node);
  bool computable = true, possible;
  for (int i = 0; computable && i < node->input_count; i++) {
    computable = operand(f, node, i) != NULL;
  }
  computable = computable && evaluator && evaluator->supports(node);
  bool inferred = count >= 1 && count <= MAX_FOLDED_PORTS && is_inferred(f, node, count);
  if (count < 1 || count > MAX_FOLDED_PORTS || !(computable || inferred)) {
    return GF_OK;
  }
  // A consumer that reads a port which the node lacks is for the runtime to refuse.
  GF_FOR_EACH_USE(use, f->editor, node->id) {
    if (use->edge.port >= count) {
      return GF_OK;
    }
  }
  GF_TRY(find_controls(f, node, &possible));
  if (!possible) {
    return GF_OK;
  }
  gf_constant *values;
  GF_NEW(values, f->scratch, count);
  if (!inferred) {
    for (int i = 0; i < node->input_count; i++) {
      f->constants.items[node->inputs[i].node].was_operand = true;
    }
    return fold_operands(f, node, values, count);
  }
  f->constants.items[node->id] = (constant_state){.is_inferred = true, .origin = {node->id, 0}};
  for (int port = 0; port < count; port++) {
    const gf_fact *fact = gf_facts_at(f->options->baking->facts, (gf_edge){node->id, port});
    GF_TRY(keep_in_graph(f, fact->value, &values[port]));
  }
  return replace_by_constants(f, node, values, count);
}

// What folding from facts must know, since it cuts nodes off from inputs that are not constant.
static gf_status analyse(folder *f, const gf_order *order) {
  bool has_control_flow = false;
  GF_NEW(f->checked, f->arena, f->graph->node_count);
  GF_TRY(f->options->baking ? gf_mark_writers(f->context, f->graph, f->checked) : GF_OK);
  for (gf_node_id i = 0; f->options->baking && i < order->count; i++) {
    const gf_node *node = f->graph->nodes[order->ids[i]];
    bool checked = f->checked[node->id] || gf_node_is(node, "Assert");
    for (int j = 0; j < node->input_count + node->control_count; j++) {
      checked |= f->checked[gf_node_incoming(node, j).node];
    }
    f->checked[node->id] = checked && !gf_editor_is_fed(f->editor, node->id);
    has_control_flow |= gf_node_flow_role(node) != GF_FLOW_NONE;
  }
  return has_control_flow ? gf_graph_regions(f->context, f->arena, f->graph, NULL, &f->regions)
                          : GF_OK;
}

// A shape that went only into other inferred values, such as one of its sizes, does not count.
static gf_status note_inferred_values(const folder *f) {
  for (size_t id = 0; id < f->constants.count; id++) {
    const constant_state *state = &f->constants.items[id];
    if (state->is_inferred && (state->was_operand || !f->graph->nodes[id]->removed)) {
      GF_TRY(gf_rely_on_value(f->options->baking, state->origin));
    }
  }
  return GF_OK;
}

gf_status gf_fold_constants(const gf_context *context, gf_editor *editor,
                            const gf_folding_options *options, int *folded_count) {
  GF_SCRATCH(arena, context);
  GF_SCRATCH(scratch, context);
  folder f = {.context = context,
              .editor = editor,
              .graph = editor->graph,
              .options = options,
              .arena = &arena,
              .scratch = &scratch};
  gf_order order;
  GF_TRY(gf_graph_order(context, &arena, f.graph, &order));
  GF_TRY(analyse(&f, &order));
  f.constants.count = f.constants.capacity = (size_t)f.graph->node_count;
  GF_NEW(f.constants.items, &arena, f.constants.count);
  for (gf_node_id i = 0; i < order.count; i++) {
    gf_node *node = f.graph->nodes[order.ids[i]];
    if (!node->removed && is_candidate(&f, node)) {
      GF_TRY(gf_context_poll(context));
      GF_TRY(gf_blame(fold_node(&f, node), node));
      gf_arena_reset(&scratch);
    }
  }
  if (folded_count) {
    *folded_count = f.folded;
  }
  return note_inferred_values(&f);
}
