// Ops on strings.
#include "core/base/polling.h"
#include "core/ops/math/reduction.h"
#include "core/ops/op_table.h"
#include "core/ops/text/text.h"

enum { WIDEST_FIELD = 4096 };

gf_status gf_infer_ragged_outputs(gf_inference *inference) {
  for (int i = 0; i < inference->output_count; i++) {
    inference->outputs[i].shape = GF_SHAPE(GF_UNKNOWN);
  }
  return gf_node_attr(inference->node, "Tsplits")
             ? gf_infer_type_attr(inference, "Tsplits", GF_INDEX_TYPES)
             : GF_OK;
}

void gf_infer_splits_for_input(gf_inference *inference, int output) {
  const int64_t rows = gf_shape_elements(&inference->inputs[0].shape);
  inference->outputs[output].shape =
      GF_SHAPE(rows == GF_UNKNOWN ? GF_UNKNOWN : gf_saturating_add(rows, 1));
}

gf_status gf_infer_string_for_row(gf_inference *inference) {
  gf_shape splits;
  GF_TRY(gf_infer_rank(inference, 1, 1, &splits));
  GF_REQUIRE(splits.dims[0] != 0, "the row splits are empty");
  inference->outputs[0].shape =
      GF_SHAPE(splits.dims[0] == GF_UNKNOWN ? GF_UNKNOWN : splits.dims[0] - 1);
  return gf_infer_rank(inference, 0, 1, NULL);
}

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

static gf_status infer_decode_padded(gf_inference *inference) {
  GF_TRY(gf_infer_rank(inference, 1, 0, NULL));
  GF_TRY(gf_infer_type_attr(inference, "out_type", GF_REAL_TYPES));
  GF_TRY(infer_decode_raw(inference));
  gf_fact *output = inference->outputs;
  const int64_t size = (int64_t)gf_dtype_size(output->dtype);
  int64_t length;
  bool known;
  GF_TRY(gf_infer_int(inference, 1, &length, &known));
  if (known && output->shape.rank != GF_UNKNOWN) {
    GF_REQUIRE(length > 0 && length % size == 0,
               "fixed_length must be a positive multiple of the size of %s",
               gf_dtype_name(output->dtype));
    output->shape.dims[output->shape.rank - 1] = length / size;
  }
  return GF_OK;
}

static gf_status infer_segment_join(gf_inference *inference) {
  const gf_shape *strings = &inference->inputs[0].shape, *ids = &inference->inputs[1].shape;
  GF_TRY(gf_infer_type_attr(inference, "Tindices", GF_INDEX_TYPES));
  GF_TRY(gf_infer_type_attr(inference, "Tnumsegments", GF_INDEX_TYPES));
  int64_t count;
  bool known;
  GF_TRY(gf_infer_int(inference, 2, &count, &known));
  GF_REQUIRE(!known || count >= 0, "num_segments is negative");
  if (strings->rank == GF_UNKNOWN || ids->rank == GF_UNKNOWN) {
    return GF_OK;
  }
  GF_REQUIRE(ids->rank <= strings->rank, "segment_ids has more axes than the strings");
  gf_shape shape = GF_SHAPE(known ? count : GF_UNKNOWN);
  for (int axis = 0; axis < strings->rank; axis++) {
    int64_t size = strings->dims[axis];
    GF_TRY(axis < ids->rank
               ? gf_infer_same_dim(&size, ids->dims[axis], "the sizes of strings and segment_ids")
               : gf_shape_append(&shape, size));
  }
  inference->outputs[0].shape = shape;
  return GF_OK;
}

static gf_status infer_ngrams(gf_inference *inference) {
  const gf_attr widths = gf_attr_list(inference->node, "ngram_widths", GF_ATTR_INT);
  GF_POLLED_FOR(inference->context, i, 0, widths.count) {
    GF_REQUIRE(widths.integers[i] > 0 && widths.integers[i] <= INT32_MAX,
               "ngram_widths must be positive 32-bit numbers");
  }
  GF_REQUIRE(gf_attr_int(inference->node, "pad_width") <= INT32_MAX, "pad_width is too large");
  GF_TRY(gf_infer_ragged_outputs(inference));
  GF_TRY(gf_infer_rank(inference, 0, 1, NULL));
  return gf_infer_rank(inference, 1, 1, &inference->outputs[1].shape);
}

// Without row splits, the rows lie along the last axis.
static gf_status infer_ngrams_join(gf_inference *inference) {
  const int64_t width = gf_attr_int(inference->node, "width");
  GF_REQUIRE(width > 0 && width <= INT32_MAX, "width must be a positive 32-bit number");
  GF_REQUIRE(gf_attr_int(inference->node, "axis") == -1, "axis must be -1");
  GF_TRY(gf_infer_ragged_outputs(inference));
  for (int i = 1; i < inference->input_count; i++) {
    GF_TRY(gf_infer_rank(inference, i, 1, &inference->outputs[i].shape));
  }
  if (inference->input_count > 1) {
    return gf_infer_rank(inference, 0, 1, NULL);
  }
  GF_TRY(gf_infer_rank_between(inference, 0, 1, GF_MAX_RANK));
  gf_shape *shape = &inference->outputs[0].shape;
  *shape = inference->inputs[0].shape;
  if (gf_shape_dim(shape, -1) != GF_UNKNOWN) {
    shape->dims[shape->rank - 1] = GF_MAX(shape->dims[shape->rank - 1] - width + 1, 0);
  }
  return GF_OK;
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
    {"StringSplit", "input:string delimiter:string", SPARSE, "skip_empty=true", infer_split,
     .flags = GF_OP_DATA_DEPENDENT},
    {"StringSplitV2", "input:string sep:string", SPARSE, "maxsplit=-1", infer_split,
     .flags = GF_OP_DATA_DEPENDENT},
    {"DecodeRaw", "bytes:string", "output:out_type", "little_endian=true", infer_decode_raw,
     .flags = GF_OP_DATA_DEPENDENT},
    {"DecodePaddedRaw", "input_bytes:string fixed_length:int32", "output:out_type",
     "little_endian=true", infer_decode_padded, .value_inputs = 1 << 1},
    {"StringFormat", "inputs:*T", "output:string", "template='%s' placeholder='%s' summarize=3",
     gf_infer_scalars},
    {"UnsortedSegmentJoin", "inputs:string segment_ids:Tindices num_segments:Tnumsegments",
     "output:string", "separator='' Tnumsegments=int32", infer_segment_join,
     .value_inputs = 1 << 2},
    {"StringNGrams", "data:string data_splits:Tsplits", "ngrams:string ngrams_splits:Tsplits",
     "separator:string ngram_widths:ints left_pad:string right_pad:string pad_width:int "
     "preserve_short_sequences:bool Tsplits=int64",
     infer_ngrams, .flags = GF_OP_DATA_DEPENDENT},
    {"TFText>NgramsStringJoin", "input_values:string input_row_splits:RAGGED_RANK*Tsplits",
     "output_values:string output_row_splits:RAGGED_RANK*Tsplits",
     "width:int axis:int string_separator:string RAGGED_RANK=0 Tsplits=int64", infer_ngrams_join,
     .flags = GF_OP_DATA_DEPENDENT},
};

GF_OP_FAMILY(text, ops);
