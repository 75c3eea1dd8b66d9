#include "executors/cpu/lower/lower.h"

#include "core/tensor/polled.h"
#include "executors/cpu/lower/rules.h"
#include "executors/cpu/steps/map.h"

// A constant of up to this many floats is kept padded, since it may well be a bias or a scale.
enum { LARGEST_PADDED = 1 << 16 };

static const gf_origin *origin_of(const gf_lowering *lowering, gf_edge edge) {
  const gf_origins *origins = &lowering->program->notes->origins;
  return &origins->ports[gf_origin_port(origins, edge)];
}

static bool is_kept_padded(const gf_constant *constant) {
  return constant->dtype == GF_FLOAT && gf_shape_elements(&constant->shape) <= LARGEST_PADDED;
}

static gf_status aligned_constant(gf_lowering *lowering, const gf_node *node, const void **data) {
  gf_program_parts *program = lowering->program;
  if (!program->constants[node->id]) {
    const gf_constant *constant = gf_node_constant(node);
    const bool pads = is_kept_padded(constant);
    gf_tensor tensor;
    GF_TRY(gf_blame(
        gf_constant_in_arena_polled(lowering->view->context,
                                    pads ? lowering->scratch : program->arena, constant, &tensor),
        node));
    void *kept =
        pads ? gf_channel_vector(program->arena, gf_tensor_elements(&tensor), 0) : tensor.data;
    GF_TRY_ALLOC(!pads || kept);
    gf_copy(kept, tensor.data, pads ? gf_tensor_bytes(&tensor) : 0);
    program->constants[node->id] = kept;
  }
  *data = program->constants[node->id];
  return GF_OK;
}

static gf_status create_value(gf_lowering *lowering, gf_edge origin, gf_value **created) {
  const gf_node *node = lowering->program->graph->nodes[origin.node];
  const gf_constant *constant = gf_node_constant(node);
  const gf_fact *fact = gf_lower_fact(lowering, origin);
  gf_value *value;
  GF_TRY(gf_blame(gf_value_create(lowering->arena, fact->dtype, &fact->shape, &value), node));
  if (fact->value) {
    value->data = fact->value->data;
  } else if (constant) {
    GF_TRY(aligned_constant(lowering, node, &value->data));
    value->is_padded = is_kept_padded(constant);
  }
  value->storage = value->data ? GF_IN_CONSTANT : GF_IN_ARENA;
  lowering->needed[node->id] |= !value->data;
  *created = value;
  return GF_OK;
}

gf_status gf_lower_value(gf_lowering *lowering, gf_edge edge, gf_value **value) {
  gf_value **own = &lowering->values[gf_origin_port(&lowering->program->notes->origins, edge)];
  GF_TRY(*own ? GF_OK : create_value(lowering, gf_lower_origin(lowering, edge), own));
  *value = *own;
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
  const gf_edge origin = gf_lower_origin(lowering, edge);
  const gf_node *node = lowering->program->graph->nodes[origin.node];
  const gf_constant *constant = gf_node_constant(node);
  *lasting = constant != NULL;
  if (constant && !gf_constant_is_dense(constant)) {
    return aligned_constant(lowering, node, data);
  }
  const gf_tensor *known = gf_lower_fact(lowering, origin)->value;
  *data = constant ? constant->data : known ? known->data : NULL;
  return GF_OK;
}

gf_status gf_lower_channel_vector(gf_lowering *lowering, const gf_value *constant, int64_t channels,
                                  const float **vector) {
  const float *data = constant->data;
  const bool repeats = constant->bytes < (size_t)channels * sizeof(float);
  if (constant->is_padded && !repeats) {
    *vector = data;
    return GF_OK;
  }
  float *padded = gf_channel_vector(lowering->arena, channels, data[0]);
  GF_TRY_ALLOC(*vector = padded);
  memcpy(padded, data, constant->bytes);
  return GF_OK;
}

bool gf_lower_scalar(const gf_lowering *lowering, gf_edge edge, double *value) {
  const gf_tensor *known = gf_lower_fact(lowering, edge)->value;
  if (!known || known->dtype != GF_FLOAT || gf_tensor_elements(known) != 1) {
    return false;
  }
  *value = gf_tensor_real(known, 0);
  return true;
}

gf_edge gf_lower_origin(const gf_lowering *lowering, gf_edge edge) {
  return origin_of(lowering, edge)->edge;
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
    (*outputs)[i] = (gf_plan_output){.value = value,
                                     .dtype = gf_lower_fact(lowering, edge)->dtype,
                                     .shape = *gf_lower_shape(lowering, edge)};
  }
  return GF_OK;
}

static gf_status lower_node(gf_lowering *lowering, const gf_node *node) {
  const int outputs = lowering->facts->nodes[node->id].output_count;
  if (lowering->program->notes->origins.is_alias[node->id]) {
    // It is needed for the effects of what feeds it.
    for (int i = 0; i < outputs; i++) {
      lowering->needed[node->inputs[i].node] = true;
    }
    return GF_OK;
  }
  bool known = outputs > 0 && !gf_node_has(node, GF_OP_STATEFUL);
  for (int i = 0; i < outputs; i++) {
    known &= gf_lower_fact(lowering, (gf_edge){node->id, i})->value != NULL;
  }
  if (known || gf_node_constant(node) || gf_node_is_placeholder(node) || gf_node_is(node, "NoOp")) {
    return GF_OK;
  }
  const size_t first = lowering->steps->count;
  GF_TRY(gf_blame(gf_lower_by_rules(lowering, node), node));
  gf_steps_reverse(lowering->steps->items + first, lowering->steps->count - first);
  return GF_OK;
}

static void free_notes(void *notes) {
  gf_arena_free(&((gf_graph_notes *)notes)->arena);
}

// Infers the graph's facts, and takes the notes on it if this is the first time.
static gf_status study_graph(const gf_context *context, gf_arena *arena, gf_program_parts *program,
                             const gf_interface *interface, const gf_facts **facts) {
  if (!program->notes) {
    gf_graph_notes *fresh;
    GF_NEW(fresh, program->arena, 1);
    fresh->arena.budget = program->arena->budget;
    GF_TRY(gf_arena_defer(program->arena, free_notes, fresh));
    program->notes = fresh;
  }
  gf_graph_notes *notes = program->notes;
  const bool is_first = !notes->nodes;
  if (is_first) {
    free_notes(notes);  // Of an attempt that failed.
    *notes = (gf_graph_notes){.arena = notes->arena};
    GF_TRY(gf_reinference_create(context, &notes->arena, program->graph, &notes->inference));
  }
  GF_TRY(gf_reinfer(context, arena, notes->inference, interface, facts));
  GF_TRY(gf_trace_origins(&notes->arena, program->graph, interface, *facts, &notes->origins));
  if (is_first) {
    GF_TRY(gf_view_open(context, &notes->arena, program->graph, NULL, *facts, &notes->view));
    GF_NEW(notes->nodes, &notes->arena, program->graph->node_count);
  }
  return GF_OK;
}

gf_status gf_lower_graph(const gf_context *context, gf_arena *arena, gf_arena *scratch,
                         gf_program_parts *program, const gf_interface *interface,
                         gf_plan_output **outputs, gf_steps *steps) {
  const gf_facts *facts;
  GF_TRY(study_graph(context, arena, program, interface, &facts));
  const gf_origins *origins = &program->notes->origins;
  gf_lowering lowering = {
      .arena = arena, .scratch = scratch, .program = program, .facts = facts, .steps = steps};
  GF_TRY(gf_view_reopen(context, scratch, program->notes->view, &lowering.view));
  GF_NEW(lowering.values, scratch, origins->port_count);
  GF_TRY_ALLOC(lowering.needed = gf_arena_copy(scratch, origins->has_effects,
                                               (size_t)facts->node_count * sizeof(bool)));
  GF_TRY(bind_interface(&lowering, interface, outputs));
  for (gf_node_id i = facts->order.count - 1; i >= 0; i--) {
    GF_TRY(gf_context_poll_every(context, i));
    if (lowering.needed[facts->order.ids[i]]) {
      GF_TRY(lower_node(&lowering, program->graph->nodes[facts->order.ids[i]]));
    }
  }
  gf_steps_reverse(steps->items, steps->count);
  return gf_view_status(lowering.view);
}
