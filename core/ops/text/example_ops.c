// The ops with which Estimators and many other SavedModels read their requests.
#include <inttypes.h>

#include "core/ops/math/elementwise.h"
#include "core/ops/op_table.h"
#include "core/ops/text/example.h"

enum { FIRST_VERSION, SECOND_VERSION };

static gf_status require_feature_types(const gf_inference *inference, const char *name,
                                       int64_t count, gf_dtypes allowed) {
  gf_attr types = gf_attr_list(inference->node, name, GF_ATTR_TYPE);
  GF_REQUIRE(types.count == count, "%s lists %d types for %" PRId64 " keys", name, types.count,
             count);
  for (int i = 0; i < types.count; i++) {
    GF_REQUIRE(gf_dtype_in(types.types[i], allowed), "%s cannot hold %s", name,
               gf_dtype_name(types.types[i]));
  }
  return GF_OK;
}

static gf_status count_features(const gf_inference *inference, gf_example_params *params) {
  const gf_node *node = inference->node;
  const bool second = inference->variant == SECOND_VERSION;
  const gf_dtypes types = GF_TYPE(FLOAT) | GF_TYPE(INT64) | GF_TYPE(STRING);
  gf_attr shapes = gf_attr_list(node, "dense_shapes", GF_ATTR_SHAPE);
  params->dense_shapes = shapes.shapes;
  params->dense_count = shapes.count;
  params->sparse_count = (int)gf_attr_int(node, second ? "num_sparse" : "Nsparse");
  params->first_default = inference->input_count - params->dense_count;
  params->first_dense = 3 * params->sparse_count;
  GF_TRY(require_feature_types(inference, "sparse_types", params->sparse_count, types));
  GF_TRY(require_feature_types(inference, "Tdense", params->dense_count, types));
  if (!second) {
    GF_REQUIRE(gf_attr_int(node, "Ndense") == params->dense_count,
               "each dense key needs one shape");
    for (int i = 2; i < params->first_default; i++) {
      GF_TRY(gf_infer_rank(inference, i, 0, NULL));
    }
    return GF_OK;
  }
  params->ragged_count = gf_attr_list(node, "ragged_value_types", GF_ATTR_TYPE).count;
  GF_TRY(require_feature_types(inference, "ragged_value_types", params->ragged_count, types));
  GF_TRY(
      require_feature_types(inference, "ragged_split_types", params->ragged_count, GF_INDEX_TYPES));
  GF_TRY(gf_infer_same_shape(inference, 2, &GF_SHAPE(params->sparse_count)));
  GF_TRY(gf_infer_same_shape(inference, 3, &GF_SHAPE(params->dense_count)));
  return gf_infer_same_shape(inference, 4, &GF_SHAPE(params->ragged_count));
}

static gf_status infer_dense(gf_inference *inference, const gf_example_params *params, int index) {
  const gf_shape *shape = &params->dense_shapes[index];
  GF_REQUIRE(shape->rank == 0 ||
                 (shape->rank > 0 && gf_shape_product(shape, 1, shape->rank) != GF_UNKNOWN),
             "dense shape %s may leave only its first size open", GF_SHAPE_TEXT(shape));
  int64_t defaults = gf_shape_elements(&inference->inputs[params->first_default + index].shape);
  bool is_valid = gf_shape_is_known(shape) ? defaults == 0 || defaults == gf_shape_elements(shape)
                                           : defaults == 1;
  GF_REQUIRE(defaults == GF_UNKNOWN || is_valid,
             "a default of %" PRId64 " elements does not suit shape %s", defaults,
             GF_SHAPE_TEXT(shape));
  gf_shape *output = &inference->outputs[params->first_dense + index].shape;
  *output = inference->inputs[0].shape;
  for (int axis = 0; axis < shape->rank && output->rank != GF_UNKNOWN; axis++) {
    GF_TRY(gf_shape_append(output, shape->dims[axis]));
  }
  return GF_OK;
}

static gf_status infer_parse_example(gf_inference *inference) {
  GF_PARAMS(gf_example_params, params, inference);
  GF_TRY(count_features(inference, params));
  GF_TRY(gf_infer_rank_between(inference, 0, inference->variant == FIRST_VERSION, 1));
  for (int i = 0; i < inference->output_count; i++) {
    inference->outputs[i].shape =
        i < params->sparse_count ? GF_SHAPE(GF_UNKNOWN, GF_UNKNOWN) : GF_SHAPE(GF_UNKNOWN);
  }
  for (int i = 0; i < params->dense_count; i++) {
    GF_TRY(infer_dense(inference, params, i));
  }
  return GF_OK;
}

static gf_op ops[] = {
    {"ParseExample",
     "serialized:string names:string sparse_keys:Nsparse*string dense_keys:Ndense*string "
     "dense_defaults:*Tdense",
     "sparse_indices:Nsparse*int64 sparse_values:*sparse_types sparse_shapes:Nsparse*int64 "
     "dense_values:*Tdense",
     "dense_shapes:shapes Nsparse=0 Ndense=0", infer_parse_example, GF_OP_DATA_DEPENDENT,
     .variant = FIRST_VERSION},
    {"ParseExampleV2",
     "serialized:string names:string sparse_keys:string dense_keys:string ragged_keys:string "
     "dense_defaults:*Tdense",
     "sparse_indices:num_sparse*int64 sparse_values:*sparse_types sparse_shapes:num_sparse*int64 "
     "dense_values:*Tdense ragged_values:*ragged_value_types ragged_row_splits:*ragged_split_types",
     "dense_shapes:shapes", infer_parse_example, GF_OP_DATA_DEPENDENT, .variant = SECOND_VERSION},
};

GF_OP_FAMILY(example, ops);
