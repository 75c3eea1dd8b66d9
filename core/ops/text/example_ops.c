// The ops with which Estimators and many other SavedModels read their requests.
#include <inttypes.h>

#include "core/graph/signature.h"
#include "core/ops/op_table.h"
#include "core/ops/text/example.h"

// Where an op keeps what it says of the features of one layout: the names of its arguments and
// attributes. `keys` is either.
typedef struct GF_TABLE_ROW feature_group {
  gf_layout layout;
  bool is_list;
  const char *keys, *values, *others[2], *shapes, *defaults;
} feature_group;

#define SPARSE_GROUP(prefix, is_list)                                          \
  {                                                                            \
    GF_SPARSE_LAYOUT, is_list, prefix "sparse_keys", prefix "sparse_values", { \
      prefix "sparse_indices", prefix "sparse_shapes"                          \
    }                                                                          \
  }
#define PLAIN_GROUPS(prefix)                                                           \
  SPARSE_GROUP(prefix, false), {GF_DENSE_LAYOUT,        false,  prefix "dense_keys",   \
                                prefix "dense_values",  {NULL}, prefix "dense_shapes", \
                                prefix "dense_defaults"},                              \
  {                                                                                    \
    GF_RAGGED_LAYOUT, false, prefix "ragged_keys", prefix "ragged_values", {           \
      prefix "ragged_row_splits"                                                       \
    }                                                                                  \
  }

static const feature_group example_groups[] = {PLAIN_GROUPS(""), {.keys = NULL}};
static const feature_group sequence_groups[] = {
    PLAIN_GROUPS("context_"),
    SPARSE_GROUP("feature_list_", true),
    {GF_DENSE_LAYOUT,
     true,
     "feature_list_dense_keys",
     "feature_list_dense_values",
     {"feature_list_dense_lengths"},
     "feature_list_dense_shapes"},
    {GF_RAGGED_LAYOUT,
     true,
     "feature_list_ragged_keys",
     "feature_list_ragged_values",
     {"feature_list_ragged_outer_splits", "feature_list_ragged_inner_splits"}},
    {.keys = NULL}};

// A variant says which ranks `serialized` may have, and what it holds.
enum { SINGLE = 1, BATCH = 2, SEQUENCE = 4 };

// The ports of one argument.
typedef struct GF_NAMED_FIELDS ports {
  int first, count;
  bool is_list;
} ports;

static ports find_ports(const gf_node *node, bool is_output, const char *name) {
  const gf_signature *signature = node->def->signature;
  const gf_argument *arguments = is_output ? signature->outputs.items : signature->inputs.items;
  const size_t count = is_output ? signature->outputs.count : signature->inputs.count;
  int first = 0;
  for (size_t i = 0; name && i < count; i++) {
    const int width = gf_argument_width(node, &arguments[i]);
    if (gf_streq(arguments[i].name, name)) {
      return (ports){.first = first, .count = width, .is_list = arguments[i].count_attr != NULL};
    }
    first += width;
  }
  return (ports){.first = GF_NO_PORT};
}

static gf_status find_keys(const gf_inference *inference, const feature_group *group,
                           gf_feature *features, int count) {
  const ports inputs = find_ports(inference->node, false, group->keys);
  const bool is_attr = inputs.first == GF_NO_PORT;
  const gf_attr listed = gf_attr_list(inference->node, group->keys, GF_ATTR_STRING);
  if (is_attr || inputs.is_list) {
    GF_REQUIRE((is_attr ? listed.count : inputs.count) == count, "%s must list %d keys",
               group->keys, count);
  } else {
    GF_TRY(gf_infer_same_shape(inference, inputs.first, &GF_SHAPE(count)));
  }
  for (int i = 0; i < count; i++) {
    features[i].key = is_attr ? listed.strings[i] : (gf_bytes){0};
    features[i].key_input = inputs.first + (inputs.is_list ? i : 0);
    features[i].key_index = inputs.is_list ? 0 : i;
    GF_TRY(inputs.is_list ? gf_infer_rank(inference, inputs.first + i, 0, NULL) : GF_OK);
  }
  return GF_OK;
}

static gf_status infer_dense(gf_inference *inference, const gf_feature *feature) {
  const gf_example_params *params = inference->params;
  const gf_shape *shape = feature->shape;
  const bool may_vary = !params->is_sequence && shape->rank > 0;
  GF_REQUIRE(shape->rank >= 0 && gf_shape_product(shape, may_vary, shape->rank) != GF_UNKNOWN,
             "dense shape %s leaves too much open", GF_SHAPE_TEXT(shape));
  gf_shape *output = &inference->outputs[feature->values].shape;
  *output = inference->inputs[0].shape;
  if (feature->is_list) {
    if (feature->others[0] != GF_NO_PORT) {
      inference->outputs[feature->others[0]].shape = *output;
    }
    GF_TRY(output->rank == GF_UNKNOWN ? GF_OK : gf_shape_append(output, GF_UNKNOWN));
  } else {
    const int64_t defaults = gf_shape_elements(&inference->inputs[feature->default_input].shape);
    const bool suits = gf_shape_is_known(shape)
                           ? defaults == 0 || defaults == gf_shape_elements(shape)
                           : defaults == 1;
    GF_REQUIRE(defaults == GF_UNKNOWN || suits,
               "a default of %" PRId64 " elements does not suit shape %s", defaults,
               GF_SHAPE_TEXT(shape));
  }
  for (int axis = 0; axis < shape->rank && output->rank != GF_UNKNOWN; axis++) {
    GF_TRY(gf_shape_append(output, shape->dims[axis]));
  }
  return GF_OK;
}

static gf_status infer_feature(gf_inference *inference, const gf_feature *feature) {
  gf_fact *outputs = inference->outputs;
  const gf_dtype dtype = outputs[feature->values].dtype;
  GF_REQUIRE(gf_dtype_in(dtype, GF_TYPE(FLOAT) | GF_TYPE(INT64) | GF_TYPE(STRING)),
             "a feature cannot hold %s", gf_dtype_name(dtype));
  if (feature->layout == GF_DENSE_LAYOUT) {
    return infer_dense(inference, feature);
  }
  outputs[feature->values].shape = GF_SHAPE(GF_UNKNOWN);
  if (feature->layout == GF_SPARSE_LAYOUT) {
    const int batched = inference->inputs[0].shape.rank;
    const int64_t rank = batched == GF_UNKNOWN ? GF_UNKNOWN : batched + feature->is_list + 1;
    outputs[feature->others[0]].shape = GF_SHAPE(GF_UNKNOWN, rank);
    outputs[feature->others[1]].shape = GF_SHAPE(rank);
    return GF_OK;
  }
  GF_REQUIRE(gf_dtype_in(outputs[feature->others[0]].dtype, GF_INDEX_TYPES),
             "row splits must be int32 or int64");
  if (inference->inputs[0].shape.rank == 1) {
    outputs[feature->others[0]].shape = GF_SHAPE(GF_UNKNOWN);
  }
  if (feature->is_list) {
    outputs[feature->others[1]].shape = GF_SHAPE(GF_UNKNOWN);
  }
  return GF_OK;
}

static gf_status add_group(gf_inference *inference, const feature_group *group,
                           gf_example_params *params) {
  const gf_node *node = inference->node;
  const ports values = find_ports(node, true, group->values);
  if (values.first == GF_NO_PORT) {
    return GF_OK;
  }
  const ports others[] = {find_ports(node, true, group->others[0]),
                          find_ports(node, true, group->others[1])};
  const int first_default = find_ports(node, false, group->defaults).first;
  const gf_attr shapes =
      group->shapes ? gf_attr_list(node, group->shapes, GF_ATTR_SHAPE) : (gf_attr){};
  for (int i = 0; i < 2; i++) {
    GF_REQUIRE(others[i].first == GF_NO_PORT || others[i].count == values.count,
               "there are %d %s, but %d %s", values.count, group->values, others[i].count,
               group->others[i]);
  }
  GF_REQUIRE(!group->shapes || shapes.count == values.count, "each dense key needs one shape");
  gf_feature *features = params->features + params->count;
  params->count += values.count;
  for (int i = 0; i < values.count; i++) {
    features[i] = (gf_feature){.layout = group->layout,
                               .is_list = group->is_list,
                               .values = values.first + i,
                               .shape = group->shapes ? &shapes.shapes[i] : NULL,
                               .default_input = first_default + i};
    for (int j = 0; j < 2; j++) {
      features[i].others[j] = others[j].first == GF_NO_PORT ? GF_NO_PORT : others[j].first + i;
    }
    GF_TRY(infer_feature(inference, &features[i]));
  }
  return find_keys(inference, group, features, values.count);
}

static gf_status find_optional_lists(const gf_inference *inference, gf_example_params *params) {
  const char *name = "feature_list_dense_missing_assumed_empty";
  params->optional_input = find_ports(inference->node, false, name).first;
  params->optional_keys = gf_attr_list(inference->node, name, GF_ATTR_STRING);
  if (params->optional_input == GF_NO_PORT ||
      inference->inputs[params->optional_input].dtype != GF_BOOL) {
    return GF_OK;
  }
  const int count = find_ports(inference->node, true, "feature_list_dense_values").count;
  return gf_infer_same_shape(inference, params->optional_input, &GF_SHAPE(count));
}

static gf_status infer_parse(gf_inference *inference) {
  GF_PARAMS(gf_example_params, params, inference);
  GF_NEW(params->features, inference->arena, inference->output_count);
  params->is_sequence = inference->variant & SEQUENCE;
  GF_TRY(gf_infer_rank_between(inference, 0, !(inference->variant & SINGLE),
                               (inference->variant & BATCH) != 0));
  for (const feature_group *group = params->is_sequence ? sequence_groups : example_groups;
       group->keys; group++) {
    GF_TRY(add_group(inference, group, params));
  }
  return params->is_sequence ? find_optional_lists(inference, params) : GF_OK;
}

#define SPARSE(prefix, count)                                                                     \
  prefix "sparse_indices:" count "*int64 " prefix "sparse_values:*" prefix "sparse_types " prefix \
         "sparse_shapes:" count "*int64 "
#define CONTEXT SPARSE("context_", "Ncontext_sparse") "context_dense_values:*Tcontext_dense "
#define LISTS                                     \
  SPARSE("feature_list_", "Nfeature_list_sparse") \
  "feature_list_dense_values:*feature_list_dense_types "
#define LENGTHS "feature_list_dense_lengths:Nfeature_list_dense*int64 "
#define CONTEXT_DEFAULTS "context_dense_defaults:*Tcontext_dense "
#define SEQUENCE_ATTRS                                                                      \
  "Ncontext_sparse=0 Nfeature_list_sparse=0 Nfeature_list_dense=0 Tcontext_dense:types=[] " \
  "context_sparse_types:types=[] context_dense_shapes:shapes=[] "                           \
  "feature_list_dense_types:types=[] feature_list_sparse_types:types=[] "                   \
  "feature_list_dense_shapes:shapes=[] "

static gf_op ops[] = {
    {"ParseExample",
     "serialized:string names:string sparse_keys:Nsparse*string dense_keys:Ndense*string "
     "dense_defaults:*Tdense",
     SPARSE("", "Nsparse") "dense_values:*Tdense", "dense_shapes:shapes Nsparse=0 Ndense=0",
     infer_parse, GF_OP_DATA_DEPENDENT, .variant = BATCH},
    {"ParseExampleV2",
     "serialized:string names:string sparse_keys:string dense_keys:string ragged_keys:string "
     "dense_defaults:*Tdense",
     SPARSE("", "num_sparse") "dense_values:*Tdense ragged_values:*ragged_value_types "
                              "ragged_row_splits:*ragged_split_types",
     "dense_shapes:shapes", infer_parse, GF_OP_DATA_DEPENDENT, .variant = SINGLE | BATCH},
    {"ParseSingleExample", "serialized:string dense_defaults:*Tdense",
     SPARSE("", "num_sparse") "dense_values:*Tdense",
     "sparse_keys:strings dense_keys:strings dense_shapes:shapes", infer_parse,
     GF_OP_DATA_DEPENDENT, .variant = SINGLE},
    {"ParseSingleSequenceExample",
     "serialized:string feature_list_dense_missing_assumed_empty:string "
     "context_sparse_keys:Ncontext_sparse*string context_dense_keys:Ncontext_dense*string "
     "feature_list_sparse_keys:Nfeature_list_sparse*string "
     "feature_list_dense_keys:Nfeature_list_dense*string " CONTEXT_DEFAULTS "debug_name:string",
     CONTEXT LISTS, SEQUENCE_ATTRS "Ncontext_dense=0", infer_parse, GF_OP_DATA_DEPENDENT,
     .variant = SEQUENCE | SINGLE},
    {"ParseSequenceExample", "serialized:string debug_name:string " CONTEXT_DEFAULTS,
     CONTEXT LISTS LENGTHS,
     SEQUENCE_ATTRS "Ncontext_dense=0 feature_list_dense_missing_assumed_empty:strings "
                    "context_sparse_keys:strings context_dense_keys:strings "
                    "feature_list_sparse_keys:strings feature_list_dense_keys:strings",
     infer_parse, GF_OP_DATA_DEPENDENT, .variant = SEQUENCE | BATCH},
    {"ParseSequenceExampleV2",
     "serialized:string debug_name:string context_sparse_keys:string context_dense_keys:string "
     "context_ragged_keys:string feature_list_sparse_keys:string feature_list_dense_keys:string "
     "feature_list_ragged_keys:string "
     "feature_list_dense_missing_assumed_empty:bool " CONTEXT_DEFAULTS,
     CONTEXT "context_ragged_values:*context_ragged_value_types "
             "context_ragged_row_splits:*context_ragged_split_types " LISTS LENGTHS
             "feature_list_ragged_values:*feature_list_ragged_value_types "
             "feature_list_ragged_outer_splits:*feature_list_ragged_split_types "
             "feature_list_ragged_inner_splits:*feature_list_ragged_split_types",
     SEQUENCE_ATTRS
     "context_ragged_value_types:types=[] context_ragged_split_types:types=[] "
     "feature_list_ragged_value_types:types=[] feature_list_ragged_split_types:types=[]",
     infer_parse, GF_OP_DATA_DEPENDENT, .variant = SEQUENCE | SINGLE | BATCH},
};

GF_OP_FAMILY(example, ops);
