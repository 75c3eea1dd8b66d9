// Ops that change the element type: casts, and making and taking apart complex numbers.
#include "core/ops/math/elementwise.h"
#include "core/ops/op_table.h"

static gf_status infer_cast(gf_inference *inference) {
  GF_PARAMS(gf_elementwise_params, params, inference);
  params->truncate = gf_attr_bool(inference->node, "Truncate");
  const gf_fact *input = &inference->inputs[0];
  gf_dtype from = input->dtype, to = inference->outputs[0].dtype;
  if (from != to && !(gf_dtype_in(from, GF_PLAIN_TYPES) && gf_dtype_in(to, GF_PLAIN_TYPES))) {
    return gf_unimplemented("%s cannot be cast to %s", gf_dtype_name(from), gf_dtype_name(to));
  }
  GF_TRY(gf_infer_unchanged(inference));
  // Shapes often change between int32 and int64 on their way to a Reshape.
  if (input->value && input->partial && gf_dtype_in(to, GF_INDEX_TYPES)) {
    gf_ints ints;
    GF_TRY(gf_infer_ints(inference, 0, &ints));
    return ints.count == GF_UNKNOWN ? GF_OK : gf_infer_set_ints(inference, 0, ints.items);
  }
  return GF_OK;
}

static gf_status infer_bitcast(gf_inference *inference) {
  GF_TRY(gf_infer_type_attr(inference, "type", GF_NUMBER_TYPES));
  int64_t from = (int64_t)gf_dtype_size(inference->inputs[0].dtype);
  int64_t to = (int64_t)gf_dtype_size(inference->outputs[0].dtype);
  gf_shape *shape = &inference->outputs[0].shape;
  *shape = inference->inputs[0].shape;
  if (shape->rank == GF_UNKNOWN || from == to) {
    return GF_OK;
  }
  if (from > to) {
    return gf_shape_append(shape, from / to);
  }
  GF_REQUIRE(shape->rank > 0 && gf_dim_merge(&shape->dims[shape->rank - 1], to / from),
             "the input has shape %s, but its last size must be %d to make one %s",
             GF_SHAPE_TEXT(shape), (int)(to / from), gf_dtype_name(inference->outputs[0].dtype));
  shape->rank--;
  return GF_OK;
}

static gf_status infer_complex(gf_inference *inference) {
  gf_dtype from = inference->inputs[0].dtype;
  bool single = from == GF_FLOAT || from == GF_COMPLEX64;
  gf_dtypes real = single ? GF_TYPE(FLOAT) : GF_TYPE(DOUBLE);
  gf_dtypes pair = single ? GF_TYPE(COMPLEX64) : GF_TYPE(COMPLEX128);
  GF_TRY(gf_infer_type_attr(inference, "Tout", gf_dtype_in(from, pair) ? real : pair));
  return gf_infer_broadcast(inference);
}

#define PART(name, input, output, part)                                              \
  {                                                                                  \
    name, input, output, "T=complex64 Tout=float", infer_complex, GF_OP_ELEMENTWISE, \
        .types = GF_COMPLEX_TYPES, .variant = (part)                                 \
  }

static gf_op ops[] = {
    {"Cast", "x:SrcT", "y:DstT", "Truncate=false", infer_cast, .flags = GF_OP_ELEMENTWISE},
    {"Bitcast", "input:T", "output:type", "", infer_bitcast, .types = GF_NUMBER_TYPES},
    {"Complex", "real:T imag:T", "out:Tout", "T=float Tout=complex64", infer_complex,
     GF_OP_ELEMENTWISE, .types = GF_TYPE(FLOAT) | GF_TYPE(DOUBLE)},
    PART("Real", "input:T", "output:Tout", GF_REAL_PART),
    PART("Imag", "input:T", "output:Tout", GF_IMAGINARY_PART),
    PART("Angle", "input:T", "output:Tout", GF_ANGLE),
    PART("ComplexAbs", "x:T", "y:Tout", GF_MODULUS),
};

GF_OP_FAMILY(cast, ops);
