// Ops that round floats to the values that a few bits can stand for.
#include "core/ops/array/array_infer.h"
#include "core/ops/op_table.h"
#include "core/ops/quantized/fake_quant.h"

enum { PER_TENSOR, PER_CHANNEL };

// Checks inputs 1 and 2, if the op has them: one number, or one for each place along `axis`.
static gf_status check_ranges(gf_inference *inference, bool per_channel, int64_t axis) {
  gf_shape *shape = &inference->outputs[0].shape;
  GF_TRY(gf_infer_unchanged(inference));
  for (int i = 1; i < GF_MIN(inference->input_count, 3); i++) {
    gf_shape bounds;
    int at;
    GF_TRY(per_channel ? gf_infer_rank(inference, i, 1, &bounds) : gf_infer_single(inference, i));
    if (per_channel && shape->rank != GF_UNKNOWN) {
      GF_TRY(gf_normalize_axis(axis, shape->rank, &at));
      GF_TRY(gf_infer_same_dim(&shape->dims[at], bounds.dims[0],
                               "the numbers of channels and of ranges"));
    }
  }
  return GF_OK;
}

static gf_status infer_fake_quant(gf_inference *inference) {
  GF_PARAMS(gf_fake_quant_params, params, inference);
  const gf_node *node = inference->node;
  int64_t bits = gf_attr_int(node, "num_bits");
  GF_REQUIRE(bits >= 2 && bits <= 16, "num_bits is %" PRId64 ", outside [2, 16]", bits);
  *params = gf_fake_quant_levels((int)bits, gf_attr_bool(node, "narrow_range"));
  float min = gf_attr_float(node, "min"), max = gf_attr_float(node, "max");
  GF_REQUIRE(inference->input_count > 1 || min < max, "min, %g, is not below max, %g", min, max);
  return check_ranges(inference, inference->variant == PER_CHANNEL, -1);
}

static gf_status read_levels(const gf_inference *inference, gf_round_trip_params *params) {
  const gf_node *node = inference->node;
  bool is_signed = gf_attr_bool(node, "signed_input"), known = true;
  int64_t bits = gf_attr_int(node, "num_bits");
  if (inference->input_count > 3) {
    GF_TRY(gf_infer_int(inference, 3, &bits, &known));
  }
  if (known) {
    GF_REQUIRE(bits > 0 && bits < 63 - is_signed, "num_bits is %" PRId64 ", outside [1, %d]", bits,
               62 - is_signed);
    params->highest = ((int64_t)1 << (bits - is_signed)) - 1;
    params->lowest = is_signed ? -params->highest - !gf_attr_bool(node, "narrow_range") : 0;
  }
  return GF_OK;
}

static gf_status infer_round_trip(gf_inference *inference) {
  GF_PARAMS(gf_round_trip_params, params, inference);
  const gf_node *node = inference->node;
  const gf_shape *shape = &inference->inputs[0].shape;
  int half_up = 0;
  if (gf_node_attr(node, "round_mode")) {
    GF_TRY(gf_attr_choice(node, "round_mode", "HALF_TO_EVEN HALF_UP", &half_up));
  }
  *params = (gf_round_trip_params){.channels = 1,
                                   .inner = gf_shape_elements(shape),
                                   .half_up = half_up,
                                   .range_given = gf_attr_bool(node, "range_given")};
  GF_TRY(read_levels(inference, params));
  int64_t axis = inference->input_count > 1 ? gf_attr_int(node, "axis") : -1;
  if (axis != -1 && shape->rank != GF_UNKNOWN) {
    int at;
    GF_TRY(gf_normalize_axis(axis, shape->rank, &at));
    params->channels = shape->dims[at];
    params->inner = gf_shape_product(shape, at + 1, shape->rank);
  }
  return params->range_given ? check_ranges(inference, axis != -1, axis)
                             : gf_infer_unchanged(inference);
}

#define LEVELS "num_bits=8 narrow_range=false"
#define RANGED "input:T input_min:T input_max:T"
#define ROUND_TRIP LEVELS " signed_input=true range_given=false round_mode='HALF_TO_EVEN' axis=-1"

static gf_op rows[] = {
    {"FakeQuantWithMinMaxArgs", "inputs:float", "outputs:float", LEVELS " min=-6.0 max=6.0",
     infer_fake_quant},
    {"FakeQuantWithMinMaxVars", "inputs:float min:float max:float", "outputs:float", LEVELS,
     infer_fake_quant},
    {"FakeQuantWithMinMaxVarsPerChannel", "inputs:float min:float max:float", "outputs:float",
     LEVELS, infer_fake_quant, 0, 0, 0, PER_CHANNEL},
    {"QuantizeAndDequantize", "input:T", "output:T",
     "signed_input=true num_bits=8 range_given=false input_min=0.0 input_max=0.0", infer_round_trip,
     0, 0, GF_FLOAT_TYPES},
    {"QuantizeAndDequantizeV2", RANGED, "output:T", ROUND_TRIP, infer_round_trip, 0, 0,
     GF_FLOAT_TYPES},
    {"QuantizeAndDequantizeV3", RANGED " num_bits:int32", "output:T",
     "signed_input=true range_given=true narrow_range=false axis=-1", infer_round_trip, 0, 1 << 3,
     GF_FLOAT_TYPES},
    {"QuantizeAndDequantizeV4", RANGED, "output:T", ROUND_TRIP, infer_round_trip, 0, 0,
     GF_FLOAT_TYPES},
};

GF_OP_FAMILY(fake_quant, rows);
