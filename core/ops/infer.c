#include "core/ops/infer.h"

#include <inttypes.h>

#include "core/graph/signature.h"
#include "core/tensor/convert.h"

enum { LONGEST_LIST = 1 << 20 };

static const char *input_name(const gf_inference *inference, int input) {
  int index;
  const gf_argument *argument = gf_node_input_argument(inference->node, input, &index);
  return argument ? argument->name : "?";
}

gf_status gf_infer_rank_between(const gf_inference *inference, int input, int least, int most) {
  const gf_shape *shape = &inference->inputs[input].shape;
  if (shape->rank == GF_UNKNOWN || (shape->rank >= least && shape->rank <= most)) {
    return GF_OK;
  }
  const char *bound = least == most ? "" : shape->rank < least ? "at least " : "at most ";
  return gf_invalid("input %d (%s) has shape %s, but its rank must be %s%d", input,
                    input_name(inference, input), GF_SHAPE_TEXT(shape), bound,
                    shape->rank < least ? least : most);
}

gf_status gf_infer_rank(const gf_inference *inference, int input, int rank, gf_shape *shape) {
  GF_TRY(gf_infer_rank_between(inference, input, rank, rank));
  if (!shape) {
    return GF_OK;
  }
  *shape = inference->inputs[input].shape;
  return shape->rank == GF_UNKNOWN ? gf_shape_of_rank(rank, shape) : GF_OK;
}

gf_status gf_infer_same_dim(int64_t *size, int64_t other, const char *what) {
  GF_REQUIRE(gf_dim_merge(size, other), "%s differ: %" PRId64 " and %" PRId64, what, *size, other);
  return GF_OK;
}

gf_status gf_infer_ints(const gf_inference *inference, int input, gf_ints *ints) {
  const gf_fact *fact = &inference->inputs[input];
  GF_REQUIRE(!fact->dtype || gf_dtype_in(fact->dtype, GF_INTEGER_TYPES | GF_TYPE(BOOL)),
             "input %d (%s) is %s, but must hold integers", input, input_name(inference, input),
             gf_dtype_name(fact->dtype));
  int64_t count = gf_shape_elements(&fact->shape);
  if (count == GF_UNKNOWN || (!fact->value && count > GF_SMALL_VALUE)) {
    *ints = (gf_ints){.count = GF_UNKNOWN};
    return GF_OK;
  }
  // Whoever asks goes through the list without polling.
  GF_REQUIRE(count <= LONGEST_LIST, "input %d (%s) lists %" PRId64 " numbers, past the limit of %d",
             input, input_name(inference, input), count, LONGEST_LIST);
  int64_t *items;
  GF_NEW(items, inference->arena, count);
  if (fact->value) {
    gf_convert(GF_INT64, items, fact->value->dtype, fact->value->data, count);
  }
  for (int64_t i = 0; !fact->value && i < count; i++) {
    items[i] = GF_UNKNOWN_VALUE;
  }
  *ints = (gf_ints){
      .count = count, .items = items, .known = count == 0 || (fact->value && !fact->partial)};
  return GF_OK;
}

gf_status gf_infer_int(const gf_inference *inference, int input, int64_t *value, bool *known) {
  const gf_shape *shape = &inference->inputs[input].shape;
  int64_t count = gf_shape_elements(shape);
  GF_REQUIRE(count == GF_UNKNOWN || count == 1,
             "input %d (%s) has shape %s, but must be one number", input,
             input_name(inference, input), GF_SHAPE_TEXT(shape));
  gf_ints ints;
  GF_TRY(gf_infer_ints(inference, input, &ints));
  *known = ints.known;
  *value = ints.known ? ints.items[0] : GF_UNKNOWN_VALUE;
  return GF_OK;
}

gf_status gf_infer_shape_input(const gf_inference *inference, int input, gf_shape *shape) {
  gf_ints sizes;
  GF_TRY(gf_infer_rank_between(inference, input, 0, 1));
  GF_TRY(gf_infer_ints(inference, input, &sizes));
  GF_TRY(gf_shape_of_rank(sizes.count, shape));
  for (int i = 0; i < shape->rank; i++) {
    if (sizes.known || sizes.items[i] != GF_UNKNOWN_VALUE) {
      GF_REQUIRE(sizes.items[i] >= 0, "input %d (%s) holds the negative size %" PRId64, input,
                 input_name(inference, input), sizes.items[i]);
      shape->dims[i] = sizes.items[i];
    }
  }
  return GF_OK;
}

gf_status gf_infer_set_ints(gf_inference *inference, int output, const int64_t *items) {
  gf_fact *fact = &inference->outputs[output];
  if (!gf_dtype_in(fact->dtype, GF_INDEX_TYPES)) {
    return GF_OK;
  }
  gf_tensor *value;
  GF_NEW(value, inference->arena, 1);
  GF_TRY(gf_tensor_in_arena(inference->arena, fact->dtype, &fact->shape, value));
  int64_t count = gf_tensor_elements(value);
  gf_convert(value->dtype, value->data, GF_INT64, items, count);
  fact->value = value;
  fact->partial = false;
  for (int64_t i = 0; i < count; i++) {
    fact->partial |= items[i] == GF_UNKNOWN_VALUE;
  }
  return GF_OK;
}

void gf_infer_macs(gf_inference *inference, const gf_shape *shape, int64_t each) {
  inference->macs = each < 0 ? 1 : each;
  for (int i = 0; i < shape->rank; i++) {
    inference->macs = gf_saturating_mul(inference->macs, shape->dims[i] < 0 ? 1 : shape->dims[i]);
  }
}

gf_status gf_infer_unchanged(gf_inference *inference) {
  inference->outputs[0].shape = inference->inputs[0].shape;
  return GF_OK;
}

gf_status gf_infer_broadcast(gf_inference *inference) {
  gf_shape *shape = &inference->outputs[0].shape;
  *shape = GF_SCALAR_SHAPE;
  for (int i = 0; i < inference->input_count; i++) {
    GF_TRY(gf_shape_broadcast(shape, &inference->inputs[i].shape, shape));
  }
  return GF_OK;
}

gf_status gf_infer_scalars(gf_inference *inference) {
  for (int i = 0; i < inference->output_count; i++) {
    inference->outputs[i].shape = GF_SCALAR_SHAPE;
  }
  return GF_OK;
}

// The type of the first input that an attribute types, for nodes that lack the attribute.
static gf_dtype type_from_inputs(const gf_inference *inference, const char *attr, bool *bound) {
  const gf_signature *signature = inference->node->def->signature;
  int slot = 0;
  for (size_t i = 0; i < signature->inputs.count; i++) {
    const gf_argument *argument = &signature->inputs.items[i];
    int width = gf_argument_width(inference->node, argument);
    if (width > 0 && argument->type_attr && gf_streq(argument->type_attr, attr)) {
      *bound = true;
      return inference->inputs[slot].dtype;
    }
    slot += width;
  }
  *bound = false;
  return GF_UNKNOWN_TYPE;
}

static gf_status argument_type(const gf_inference *inference, const gf_argument *argument,
                               int index, gf_dtype *type) {
  *type = gf_argument_type(inference->node, argument, index);
  if (!*type && argument->type_attr) {
    bool bound;
    *type = type_from_inputs(inference, argument->type_attr, &bound);
    GF_REQUIRE(bound, "attribute '%s' is missing; it must be a type", argument->type_attr);
  }
  gf_dtypes allowed = inference->node->def->types;
  if (*type && allowed && argument->type_attr && gf_streq(argument->type_attr, "T")) {
    GF_REQUIRE(gf_dtype_in(*type, allowed), "it does not take type %s", gf_dtype_name(*type));
  }
  return GF_OK;
}

static gf_status check_input_types(const gf_inference *inference) {
  const gf_signature *signature = inference->node->def->signature;
  int slot = 0;
  for (size_t i = 0; i < signature->inputs.count; i++) {
    const gf_argument *argument = &signature->inputs.items[i];
    for (int index = 0, width = gf_argument_width(inference->node, argument); index < width;
         index++, slot++) {
      gf_dtype expected, given = inference->inputs[slot].dtype;
      GF_TRY(argument_type(inference, argument, index, &expected));
      GF_REQUIRE(!given || !expected || given == expected, "input %d (%s) is %s, but must be %s",
                 slot, argument->name, gf_dtype_name(given), gf_dtype_name(expected));
    }
  }
  return GF_OK;
}

static gf_status type_outputs(gf_inference *inference) {
  const gf_signature *signature = inference->node->def->signature;
  int count = gf_node_output_count(inference->node), port = 0;
  GF_TRY(gf_check_node_ports(inference->context, count));
  GF_NEW(inference->outputs, inference->arena, count);
  inference->output_count = count;
  for (int i = 0; i < count; i++) {
    inference->outputs[i].shape.rank = GF_UNKNOWN;
  }
  for (size_t i = 0; i < signature->outputs.count; i++) {
    const gf_argument *argument = &signature->outputs.items[i];
    for (int index = 0, width = gf_argument_width(inference->node, argument); index < width;
         index++) {
      GF_TRY(argument_type(inference, argument, index, &inference->outputs[port++].dtype));
    }
  }
  return GF_OK;
}

gf_status gf_infer_node(gf_inference *inference) {
  const gf_node *node = inference->node;
  inference->variant = node->def->variant;
  inference->input_count = node->input_count;
  GF_TRY(gf_node_check_signature(node));
  GF_TRY(type_outputs(inference));
  GF_TRY(check_input_types(inference));
  return node->def->infer ? node->def->infer(inference) : GF_OK;
}
