#include "core/ops/values.h"

#include "core/graph/signature.h"
#include "core/ops/evaluator.h"
#include "core/ops/scope.h"

static bool fits(const gf_shape *shape, int64_t most_elements) {
  return gf_shape_is_known(shape) && gf_shape_elements(shape) <= most_elements;
}

static gf_status keep_value(gf_arena *arena, const gf_tensor *tensor, gf_fact *fact) {
  GF_TRY(gf_arena_hold(arena, tensor->owner));
  gf_tensor *kept = gf_arena_copy(arena, tensor, sizeof *tensor);
  GF_TRY_ALLOC(kept);
  kept->owner = NULL;
  *fact = gf_fact_of(kept);
  return GF_OK;
}

static gf_status alias_values(gf_inference *inference) {
  for (int i = 0; i < inference->output_count && i < inference->input_count; i++) {
    const gf_fact *input = &inference->inputs[i];
    gf_fact *output = &inference->outputs[i];
    if (input->value && gf_shape_is_known(&output->shape) &&
        (!input->partial || input->dtype == output->dtype)) {
      GF_TRY(keep_value(
          inference->arena,
          &(gf_tensor){.dtype = output->dtype, .shape = output->shape, .data = input->value->data},
          output));
      output->partial = input->partial;
    }
  }
  return GF_OK;
}

// Whether unknown elements of that input can ride through the op's kernel as GF_UNKNOWN_VALUE.
static bool carries_unknowns(const gf_inference *inference, int slot) {
  const gf_node *node = inference->node;
  const gf_fact *input = &inference->inputs[slot];
  if (!gf_dtype_in(input->dtype, GF_INDEX_TYPES) || !fits(&input->shape, GF_SMALL_VALUE) ||
      !gf_dtype_in(inference->outputs[0].dtype, GF_INDEX_TYPES) ||
      gf_node_reads_value(node, slot)) {
    return false;
  }
  int index;
  const char *from = gf_node_input_argument(node, slot, &index)->type_attr;
  const char *to = gf_node_output_argument(node, 0, &index)->type_attr;
  return gf_node_is(node, "Cast") ||
         (gf_node_has(node, GF_OP_MOVES_DATA) && from && to && gf_streq(from, to));
}

// Such as ZerosLike. Its input is no larger than its output, so a stand-in costs little.
static bool ignores_elements(const gf_inference *inference, int slot) {
  const gf_fact *input = &inference->inputs[slot];
  return gf_node_has(inference->node, GF_OP_SHAPE_ONLY) &&
         gf_dtype_in(input->dtype, GF_PLAIN_TYPES) &&
         gf_shape_equal(&input->shape, &inference->outputs[0].shape);
}

static bool can_evaluate(const gf_inference *inference, bool *partial) {
  bool anything_known = inference->input_count == 0;
  *partial = false;
  for (int i = 0; i < inference->input_count; i++) {
    bool ignored = ignores_elements(inference, i);
    bool known = ignored || gf_infer_value(inference, i) != NULL;
    bool carried = (!known || *partial) && carries_unknowns(inference, i);
    if (!known && !carried) {
      return false;
    }
    *partial |= !known;
    anything_known |= ignored || inference->inputs[i].value != NULL;
  }
  return anything_known && inference->context->evaluator->supports(inference->node);
}

static gf_status evaluate(gf_inference *inference, bool partial) {
  GF_SCRATCH(scratch, inference->context);
  gf_tensor *inputs, *outputs;
  GF_NEW(inputs, &scratch, inference->input_count);
  GF_TRY_ALLOC(outputs = gf_tensors_in_arena(&scratch, inference->output_count));
  for (int i = 0; i < inference->input_count; i++) {
    const gf_fact *input = &inference->inputs[i];
    if (input->value) {
      inputs[i] = *input->value;
      continue;
    }
    GF_TRY(gf_tensor_in_arena(&scratch, input->dtype, &input->shape, &inputs[i]));
    for (int64_t j = gf_tensor_elements(&inputs[i]) - 1; j >= 0; j--) {
      gf_tensor_set_int(&inputs[i], j, GF_UNKNOWN_VALUE);
    }
  }
  GF_TRY(inference->context->evaluator->evaluate(inference->context, inference->node, inputs,
                                                 outputs));
  for (int i = 0; i < inference->output_count; i++) {
    gf_fact *output = &inference->outputs[i];
    GF_TRY(keep_value(inference->arena, &outputs[i], output));
    for (int64_t j = 0; partial && j < gf_tensor_elements(&outputs[i]); j++) {
      output->partial |= gf_tensor_int(&outputs[i], j) == GF_UNKNOWN_VALUE;
    }
  }
  return GF_OK;
}

static bool is_worth_evaluating(const gf_inference *inference, bool wanted, int64_t most_elements) {
  bool data_dependent = gf_node_has(inference->node, GF_OP_DATA_DEPENDENT);
  // A plan also takes floats that follow from shapes, such as the root of a head's width.
  bool plans = inference->scope && inference->scope->mode == GF_INFER_EXACT;
  gf_dtypes followed = GF_INDEX_TYPES | GF_TYPE(BOOL) | (plans ? GF_TYPE(FLOAT) : 0);
  for (int i = 0; i < inference->output_count; i++) {
    const gf_fact *output = &inference->outputs[i];
    if (output->value || output->dtype == GF_VARIANT ||
        (!data_dependent && !fits(&output->shape, wanted ? most_elements : GF_SMALL_VALUE)) ||
        (!wanted && (data_dependent || !gf_dtype_in(output->dtype, followed)))) {
      return false;
    }
  }
  return inference->output_count > 0;
}

gf_status gf_infer_values(gf_inference *inference, bool wanted, int64_t most_elements) {
  const gf_node *node = inference->node;
  const gf_constant *constant = gf_node_constant(node);
  if (constant && fits(&constant->shape, wanted ? most_elements : GF_SMALL_VALUE)) {
    gf_tensor value;
    GF_TRY(gf_constant_in_arena(inference->arena, constant, &value));
    return keep_value(inference->arena, &value, inference->outputs);
  }
  if (constant || gf_node_has(node, GF_OP_STATEFUL | GF_OP_RUNTIME)) {
    return GF_OK;
  }
  if (gf_node_has(node, GF_OP_ALIAS)) {
    return alias_values(inference);
  }
  bool partial;
  if (!inference->context->evaluator || !is_worth_evaluating(inference, wanted, most_elements) ||
      !can_evaluate(inference, &partial)) {
    return GF_OK;
  }
  return evaluate(inference, partial);
}
