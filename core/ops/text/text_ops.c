// Ops on strings.
#include "core/ops/math/reduction.h"
#include "core/ops/op_table.h"
#include "core/ops/text/text.h"

enum { WIDEST_FIELD = 4096 };

static gf_status infer_as_string(gf_inference *inference) {
  GF_PARAMS(gf_text_params, params, inference);
  const gf_node *node = inference->node;
  const gf_dtype dtype = inference->inputs[0].dtype;
  const char *fill = gf_attr_string(node, "fill");
  const int64_t width = gf_attr_int(node, "width"), precision = gf_attr_int(node, "precision");
  const bool scientific = gf_attr_bool(node, "scientific"),
             shortest = gf_attr_bool(node, "shortest");
  GF_REQUIRE(!*fill || (!fill[1] && strchr(" +-0#", *fill)),
             "fill must be one of ' +-0#', or empty");
  GF_REQUIRE(width <= WIDEST_FIELD && precision <= WIDEST_FIELD,
             "width and precision may be at most %d", WIDEST_FIELD);
  GF_REQUIRE(!(scientific && shortest), "scientific and shortest exclude each other");
  params->width = (int)GF_MAX(width, 0);
  if (gf_dtype_in(dtype, GF_INEXACT_TYPES)) {
    params->format =
        gf_arena_printf(inference->arena, "%%%s*.%d%c", fill, precision < 0 ? 6 : (int)precision,
                        shortest     ? 'g'
                        : scientific ? 'e'
                                     : 'f');
  } else {
    GF_REQUIRE(precision < 0 && !scientific && !shortest,
               "precision, scientific and shortest are only for floats");
    params->format = gf_arena_printf(inference->arena, "%%%s*ll%c", fill,
                                     gf_dtype_in(dtype, GF_UNSIGNED_TYPES) ? 'u' : 'd');
  }
  GF_TRY_ALLOC(params->format);
  return gf_infer_unchanged(inference);
}

static gf_status infer_to_number(gf_inference *inference) {
  GF_TRY(gf_infer_type_attr(inference, "out_type", GF_REAL_TYPES));
  return gf_infer_unchanged(inference);
}

static gf_status infer_encoding(gf_inference *inference, const char *name, const char *bytes,
                                const char *utf8) {
  GF_PARAMS(gf_text_params, params, inference);
  const char *value = gf_attr_string(inference->node, name);
  params->utf8 = gf_streq(value, utf8);
  GF_REQUIRE(params->utf8 || gf_streq(value, bytes), "%s is '%s', but must be '%s' or '%s'", name,
             value, bytes, utf8);
  return gf_infer_broadcast(inference);
}

static gf_status infer_with_unit(gf_inference *inference) {
  return infer_encoding(inference, "unit", "BYTE", "UTF8_CHAR");
}

static gf_status infer_case_change(gf_inference *inference) {
  return infer_encoding(inference, "encoding", "", "utf-8");
}

static gf_status infer_join(gf_inference *inference) {
  GF_REQUIRE(inference->input_count > 0, "it needs at least one input");
  return gf_infer_broadcast(inference);
}

static gf_status infer_reduce_join(gf_inference *inference) {
  GF_PARAMS(gf_text_params, params, inference);
  const gf_shape *input = &inference->inputs[0].shape;
  gf_ints axes;
  GF_TRY(gf_infer_ints(inference, 1, &axes));
  if (!axes.known || input->rank == GF_UNKNOWN) {
    return GF_OK;
  }
  uint32_t joined = 0;
  for (int64_t i = 0; i < axes.count; i++) {
    int axis;
    GF_TRY(gf_normalize_axis(axes.items[i], input->rank, &axis));
    GF_REQUIRE(!(joined >> axis & 1), "axis %d is listed twice", axis);
    joined |= 1U << axis;
    params->order[input->rank - 1 - i] = axis;
  }
  for (int axis = 0, kept = 0; axis < input->rank; axis++) {
    if (!(joined >> axis & 1)) {
      params->order[kept++] = axis;
    }
  }
  inference->outputs[0].shape =
      gf_reduced_shape(input, joined, gf_attr_bool(inference->node, "keep_dims"));
  return GF_OK;
}

static gf_status infer_hash(gf_inference *inference) {
  GF_REQUIRE(gf_attr_int(inference->node, "num_buckets") > 0, "num_buckets must be positive");
  return gf_infer_unchanged(inference);
}

static gf_status infer_split(gf_inference *inference) {
  GF_TRY(gf_infer_rank(inference, 0, 1, NULL));
  inference->outputs[0].shape = GF_SHAPE(GF_UNKNOWN, 2);
  inference->outputs[1].shape = GF_SHAPE(GF_UNKNOWN);
  inference->outputs[2].shape = GF_SHAPE(2);
  return gf_infer_rank(inference, 1, 0, NULL);
}

static gf_status infer_decode_raw(gf_inference *inference) {
  GF_TRY(gf_infer_type_attr(inference, "out_type", GF_PLAIN_TYPES));
  gf_shape *shape = &inference->outputs[0].shape;
  *shape = inference->inputs[0].shape;
  return shape->rank == GF_UNKNOWN ? GF_OK : gf_shape_append(shape, GF_UNKNOWN);
}

#define SPARSE "indices:int64 values:string shape:int64"

static gf_op ops[] = {
    {"AsString", "input:T", "output:string",
     "precision=-1 scientific=false shortest=false width=-1 fill=''", infer_as_string,
     .types = GF_REAL_TYPES | GF_COMPLEX_TYPES | GF_TYPE(BOOL) | GF_TYPE(STRING)},
    {"StringToNumber", "string_tensor:string", "output:out_type", "out_type=float",
     infer_to_number},
    {"StringJoin", "inputs:N*string", "output:string", "separator=''", infer_join},
    {"ReduceJoin", "inputs:string reduction_indices:int32", "output:string",
     "keep_dims=false separator=''", infer_reduce_join, .value_inputs = 1 << 1},
    {"StringLength", "input:string", "output:int32", "unit='BYTE'", infer_with_unit},
    {"Substr", "input:string pos:T len:T", "output:string", "unit='BYTE'", infer_with_unit,
     .types = GF_INDEX_TYPES},
    {"StringLower", "input:string", "output:string", "encoding=''", infer_case_change,
     .variant = GF_LOWER_CASE},
    {"StringUpper", "input:string", "output:string", "encoding=''", infer_case_change,
     .variant = GF_UPPER_CASE},
    {"StringStrip", "input:string", "output:string", "", gf_infer_unchanged},
    {"StringToHashBucketFast", "input:string", "output:int64", "num_buckets:int", infer_hash},
    {"StringSplit", "input:string delimiter:string", SPARSE, "skip_empty=true", infer_split,
     .flags = GF_OP_DATA_DEPENDENT},
    {"StringSplitV2", "input:string sep:string", SPARSE, "maxsplit=-1", infer_split,
     .flags = GF_OP_DATA_DEPENDENT},
    {"DecodeRaw", "bytes:string", "output:out_type", "little_endian=true", infer_decode_raw,
     .flags = GF_OP_DATA_DEPENDENT},
};

GF_OP_FAMILY(text, ops);
