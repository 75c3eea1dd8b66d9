#include "executors/cpu/lower/lower.h"

#include "core/ops/array/array_params.h"
#include "core/tensor/polled.h"
#include "executors/cpu/lower/rules.h"
#include "executors/cpu/steps/map.h"

typedef struct GF_NAMED_FIELDS port {
  gf_edge origin;  // Behind any nodes that only give the same bytes another shape.
  gf_value *value;
  int readers;
} port;

typedef struct GF_NAMED_FIELDS gf_lowered_node {
  port *ports;
  bool needed;
} lowered_node;

static port *origin_of(const gf_lowering *lowering, gf_edge edge) {
  const gf_edge origin = lowering->nodes[edge.node].ports[edge.port].origin;
  return &lowering->nodes[origin.node].ports[origin.port];
}

static const gf_tensor *known_value(const gf_lowering *lowering, gf_edge edge) {
  const gf_fact *fact = gf_lower_fact(lowering, edge);
  return fact->partial ? NULL : fact->value;
}

static gf_status aligned_constant(gf_lowering *lowering, const gf_node *node, const void **data) {
  gf_program_parts *program = lowering->program;
  if (!program->constants[node->id]) {
    gf_tensor tensor;
    GF_TRY(gf_blame(gf_constant_in_arena_polled(lowering->view->context, program->arena,
                                                gf_node_constant(node), &tensor),
                    node));
    program->constants[node->id] = tensor.data;
  }
  *data = program->constants[node->id];
  return GF_OK;
}

gf_status gf_lower_value(gf_lowering *lowering, gf_edge edge, gf_value **value) {
  port *source = origin_of(lowering, edge);
  if (!source->value) {
    const gf_node *node = lowering->program->graph->nodes[source->origin.node];
    const gf_fact *fact = gf_lower_fact(lowering, source->origin);
    const gf_tensor *known = known_value(lowering, source->origin);
    GF_TRY(gf_blame(gf_value_create(lowering->arena, fact->dtype, &fact->shape, &source->value),
                    node));
    if (known) {
      source->value->data = known->data;
    } else if (gf_node_constant(node)) {
      GF_TRY(aligned_constant(lowering, node, &source->value->data));
    }
    source->value->storage = source->value->data ? GF_IN_CONSTANT : GF_IN_ARENA;
    lowering->nodes[node->id].needed |= !source->value->data;
  }
  *value = source->value;
  return GF_OK;
}

gf_status gf_lower_matrix(gf_lowering *lowering, gf_edge edge, gf_access access, bool same_channels,
                          int64_t channels, gf_operand *operand) {
  gf_value *value;
  GF_TRY(gf_lower_value(lowering, edge, &value));
  *operand = gf_matrix_operand(value, access, same_channels,
                               (int64_t)(value->bytes / value->element_bytes) / channels, channels);
  return GF_OK;
}

gf_status gf_lower_constant(gf_lowering *lowering, gf_edge edge, const void **data, bool *lasting) {
  const gf_edge origin = origin_of(lowering, edge)->origin;
  const gf_node *node = lowering->program->graph->nodes[origin.node];
  const gf_constant *constant = gf_node_constant(node);
  *lasting = constant != NULL;
  if (constant && !gf_constant_is_dense(constant)) {
    return aligned_constant(lowering, node, data);
  }
  const gf_tensor *known = known_value(lowering, origin);
  *data = constant ? constant->data : known ? known->data : NULL;
  return GF_OK;
}

bool gf_lower_scalar(const gf_lowering *lowering, gf_edge edge, double *value) {
  const gf_tensor *known = known_value(lowering, edge);
  if (!known || known->dtype != GF_FLOAT || gf_tensor_elements(known) != 1) {
    return false;
  }
  *value = gf_tensor_real(known, 0);
  return true;
}

gf_edge gf_lower_origin(const gf_lowering *lowering, gf_edge edge) {
  return origin_of(lowering, edge)->origin;
}

int gf_lower_readers(const gf_lowering *lowering, gf_edge edge) {
  return origin_of(lowering, edge)->readers;
}

gf_status gf_lower_step(gf_lowering *lowering, const gf_step_type *type, const gf_node *node,
                        int input_count, int output_count, gf_step **step) {
  GF_TRY(gf_step_create(lowering->arena, type, node, input_count, output_count, step));
  GF_PUSH(lowering->scratch, *lowering->steps, *step);
  return GF_OK;
}

gf_status gf_lower_map(gf_lowering *lowering, const gf_node *node, gf_map_function function,
                       gf_operand input, gf_operand output, gf_step **step) {
  GF_TRY(gf_lower_step(lowering, &gf_map_step, node, 1, 1, step));
  GF_TRY_ALLOC((*step)->state =
                   gf_arena_copy(lowering->arena, &(gf_map){.function = function}, sizeof(gf_map)));
  (*step)->name = node->op;
  (*step)->inputs[0] = input;
  (*step)->outputs[0] = output;
  return GF_OK;
}

// Whether the node's outputs are its inputs' bytes.
static bool is_alias(const gf_lowering *lowering, const gf_node *node) {
  if (!gf_node_is(node, "Transpose")) {
    return gf_node_has(node, GF_OP_ALIAS);
  }
  const gf_transpose_params *params = gf_lower_params(lowering, node);
  const gf_shape *shape = gf_lower_shape(lowering, gf_output_of(node));
  bool in_order = params != NULL;
  for (int i = 0, last = -1; in_order && i < params->rank; i++) {
    if (shape->dims[i] != 1) {
      in_order = params->perm[i] > last;
      last = params->perm[i];
    }
  }
  return in_order;
}

static gf_status trace_origins(gf_lowering *lowering) {
  const gf_order *order = &lowering->facts->order;
  GF_NEW(lowering->nodes, lowering->scratch, lowering->facts->node_count);
  for (gf_node_id i = 0; i < order->count; i++) {
    const gf_node *node = lowering->program->graph->nodes[order->ids[i]];
    const int outputs = lowering->facts->nodes[node->id].output_count;
    const bool alias = is_alias(lowering, node);
    lowered_node *lowered = &lowering->nodes[node->id];
    GF_NEW(lowered->ports, lowering->scratch, outputs);
    for (int k = 0; k < outputs; k++) {
      lowered->ports[k].origin =
          alias ? origin_of(lowering, node->inputs[k])->origin : (gf_edge){node->id, k};
    }
    for (int k = 0; !alias && !gf_node_has(node, GF_OP_SHAPE_ONLY) && k < node->input_count; k++) {
      origin_of(lowering, node->inputs[k])->readers++;
    }
    for (int k = 0; k < node->control_count; k++) {
      lowering->nodes[node->controls[k]].needed = true;
    }
    lowered->needed = gf_node_has(node, GF_OP_STATEFUL);
  }
  return GF_OK;
}

static gf_status bind_interface(gf_lowering *lowering, const gf_interface *interface,
                                gf_plan_output **outputs) {
  gf_value *value;
  for (size_t i = 0; i < interface->inputs.count; i++) {
    GF_TRY(gf_lower_value(lowering, interface->inputs.items[i].edge, &value));
    if (value->storage == GF_IN_ARENA) {
      value->storage = GF_IN_INPUT;
      value->index = (int)i;
    }
  }
  GF_NEW(*outputs, lowering->arena, interface->outputs.count);
  for (size_t i = 0; i < interface->outputs.count; i++) {
    const gf_edge edge = interface->outputs.items[i].edge;
    GF_TRY(gf_lower_value(lowering, edge, &value));
    if (value->storage == GF_IN_ARENA) {
      value->storage = GF_IN_OUTPUT;
      value->index = (int)i;
    }
    origin_of(lowering, edge)->readers++;
    (*outputs)[i] = (gf_plan_output){.value = value,
                                     .dtype = gf_lower_fact(lowering, edge)->dtype,
                                     .shape = *gf_lower_shape(lowering, edge)};
  }
  for (size_t i = 0; i < interface->targets.count; i++) {
    lowering->nodes[interface->targets.items[i]].needed = true;
  }
  return GF_OK;
}

static gf_status lower_node(gf_lowering *lowering, const gf_node *node) {
  const int outputs = lowering->facts->nodes[node->id].output_count;
  if (is_alias(lowering, node)) {  // It is needed for the effects of what feeds it.
    for (int i = 0; i < outputs; i++) {
      lowering->nodes[node->inputs[i].node].needed = true;
    }
    return GF_OK;
  }
  bool known = outputs > 0 && !gf_node_has(node, GF_OP_STATEFUL);
  for (int i = 0; i < outputs; i++) {
    known &= known_value(lowering, (gf_edge){node->id, i}) != NULL;
  }
  if (known || gf_node_constant(node) || gf_node_is_placeholder(node) || gf_node_is(node, "NoOp")) {
    return GF_OK;
  }
  const size_t first = lowering->steps->count;
  GF_TRY(gf_blame(gf_lower_by_rules(lowering, node), node));
  gf_steps_reverse(lowering->steps->items + first, lowering->steps->count - first);
  return GF_OK;
}

// Steps write to all of a node's outputs, so either all are constants or none is.
static void forget_partly_known(gf_facts *facts) {
  for (gf_node_id i = 0; i < facts->order.count; i++) {
    gf_node_facts *node = &facts->nodes[facts->order.ids[i]];
    bool all = true;
    for (int k = 0; k < node->output_count; k++) {
      all &= node->outputs[k].value && !node->outputs[k].partial;
    }
    for (int k = 0; !all && k < node->output_count; k++) {
      node->outputs[k].value = NULL;
    }
  }
}

gf_status gf_lower_graph(const gf_context *context, gf_arena *arena, gf_arena *scratch,
                         gf_program_parts *program, const gf_interface *interface,
                         gf_plan_output **outputs, gf_steps *steps) {
  gf_facts *facts;
  GF_NEW(facts, scratch, 1);
  GF_TRY(gf_graph_infer(context, arena, program->graph, interface, GF_INFER_EXACT, facts));
  forget_partly_known(facts);
  gf_lowering lowering = {
      .arena = arena, .scratch = scratch, .program = program, .facts = facts, .steps = steps};
  GF_TRY(gf_view_open(context, scratch, program->graph, NULL, facts, &lowering.view));
  GF_TRY(trace_origins(&lowering));
  GF_TRY(bind_interface(&lowering, interface, outputs));
  for (gf_node_id i = facts->order.count - 1; i >= 0; i--) {
    GF_TRY(gf_context_poll_every(context, i));
    if (lowering.nodes[facts->order.ids[i]].needed) {
      GF_TRY(lower_node(&lowering, program->graph->nodes[facts->order.ids[i]]));
    }
  }
  gf_steps_reverse(steps->items, steps->count);
  return gf_view_status(lowering.view);
}
