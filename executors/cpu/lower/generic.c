// The fallback: a whole step that calls an op's generic kernel.
#include "executors/cpu/generic/dispatch.h"
#include "executors/cpu/lower/rules.h"
#include "executors/cpu/steps/integer/steps.h"

enum { FEW_OPERANDS = 8 };

typedef struct GF_NAMED_FIELDS generic {
  const gf_kernel *kernel;
  const void *params;
  gf_tensor *tensors;  // Inputs, then outputs, without their data.
} generic;

static gf_status run_generic(const gf_step *step, const gf_step_call *call) {
  const generic *state = step->state;
  const int count = step->input_count + step->output_count;
  GF_SCRATCH(scratch, call->context);
  gf_tensor few[FEW_OPERANDS];
  gf_tensor *tensors = few;
  if (count > FEW_OPERANDS) {
    GF_NEW(tensors, &scratch, count);
  }
  for (int i = 0; i < count; i++) {
    tensors[i] = state->tensors[i];
    tensors[i].data = call->operands[i];
  }
  return gf_kernel_run(call->context, state->kernel, step->node, state->params, tensors,
                       tensors + step->input_count);
}

static const gf_step_type generic_step = {.name = "generic", .run = run_generic};

// Gathers copy bytes, so they read a table where it lies in the file, at any alignment.
static gf_status input_value(gf_lowering *lowering, const gf_node *node, int slot,
                             gf_value **value) {
  const gf_edge edge = node->inputs[slot];
  const gf_fact *fact = gf_lower_fact(lowering, edge);
  const void *table = NULL;
  bool lasting;
  if (slot == 0 && gf_view_is(lowering->view, node, "Gather|GatherV2|GatherNd")) {
    GF_TRY(gf_lower_constant(lowering, edge, &table, &lasting));
  }
  if (!table) {
    return gf_lower_value(lowering, edge, value);
  }
  GF_TRY(gf_value_create(lowering->arena, fact->dtype, &fact->shape, value));
  (*value)->storage = GF_IN_CONSTANT;
  (*value)->data = table;
  return GF_OK;
}

static bool gives_codes(const gf_lowering *lowering, gf_node_id node) {
  const gf_node_facts *facts = &lowering->facts->nodes[node];
  return facts->output_count > 0 &&
         gf_dtype_storage(facts->outputs[0].dtype) != facts->outputs[0].dtype;
}

// Checks the values and ranges that enter TensorFlow 1's eight-bit ops from float ones.
static gf_status refuse_nans(gf_lowering *lowering, const gf_node *node) {
  for (int slot = 0; gives_codes(lowering, node->id) && slot < node->input_count; slot++) {
    const gf_edge edge = node->inputs[slot];
    gf_value *value;
    GF_TRY(input_value(lowering, node, slot, &value));
    if (value->dtype == GF_FLOAT && value->storage != GF_IN_CONSTANT &&
        !gives_codes(lowering, edge.node)) {
      gf_step *step;
      GF_TRY(gf_lower_step(lowering, &gf_refuse_nans_step, node, 1, 0, &step));
      step->inputs[0].value = value;
      GF_TRY_ALLOC(step->state =
                       (void *)gf_edge_name(lowering->arena, lowering->program->graph, edge));
    }
  }
  return GF_OK;
}

gf_status gf_generic_rule(gf_lowering *lowering, const gf_node *node) {
  const gf_node_facts *facts = &lowering->facts->nodes[node->id];
  generic *state;
  GF_NEW(state, lowering->arena, 1);
  *state = (generic){.kernel = gf_kernel_find(node->op), .params = facts->params};
  if (!state->kernel) {
    return gf_unimplemented("there is no kernel for it");
  }
  GF_TRY(refuse_nans(lowering, node));
  GF_NEW(state->tensors, lowering->arena, node->input_count + facts->output_count);
  gf_step *step;
  GF_TRY(
      gf_lower_step(lowering, &generic_step, node, node->input_count, facts->output_count, &step));
  step->name = node->op;
  step->state = state;
  step->macs = facts->macs;
  for (int i = 0; i < node->input_count + facts->output_count; i++) {
    const int port = i - node->input_count;
    const gf_edge edge = port < 0 ? node->inputs[i] : (gf_edge){node->id, port};
    state->tensors[i] = (gf_tensor){.dtype = gf_lower_fact(lowering, edge)->dtype,
                                    .shape = *gf_lower_shape(lowering, edge)};
    GF_TRY(port < 0 ? input_value(lowering, node, i, &step->inputs[i].value)
                    : gf_lower_value(lowering, edge, &step->outputs[port].value));
  }
  return GF_OK;
}
