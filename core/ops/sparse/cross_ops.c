// Feature crosses: for each row, every way to take one value from each column.
#include "core/ops/op_table.h"
#include "core/ops/sparse/cross.h"

#define FEATURE_TYPES (GF_TYPE(INT64) | GF_TYPE(STRING))

static gf_status infer_column(const gf_inference *inference, const gf_cross_column *column) {
  const gf_dtype dtype = inference->inputs[column->values].dtype;
  GF_REQUIRE(!dtype || gf_dtype_in(dtype, FEATURE_TYPES), "it crosses int64 and string, not %s",
             gf_dtype_name(dtype));
  switch (column->layout) {
    case GF_SPARSE_LAYOUT:
      return gf_infer_sparse_input(inference, column->rows, column->values - column->rows,
                                   &(int64_t){2});
    case GF_RAGGED_LAYOUT:
      GF_TRY(gf_infer_splits(inference, column->rows, 1));
      return gf_infer_rank(inference, column->values, 1, NULL);
    default:
      return gf_infer_rank(inference, column->values, 2, NULL);
  }
}

static int count_types(const gf_inference *inference, const char *name) {
  return gf_attr_list(inference->node, name, GF_ATTR_TYPE).count;
}

// `order` has a letter for each column's layout. Without it, sparse ones come before dense ones.
static gf_status list_columns(gf_inference *inference, int ragged, int sparse, gf_bytes order) {
  GF_PARAMS(gf_cross_params, params, inference);
  const int dense = count_types(inference, "dense_types");
  int next_ragged = 0, next_sparse = 0, next_dense = 0;
  params->count = ragged + sparse + dense;
  GF_REQUIRE(!order.data || order.size == (size_t)params->count,
             "input_order must have a letter for each of the %d columns", params->count);
  GF_NEW(params->columns, inference->arena, params->count);
  for (int i = 0; i < params->count; i++) {
    const int implied = i < sparse ? 'S' : 'D', letter = order.data ? order.data[i] : implied;
    gf_cross_column *column = &params->columns[i];
    if (letter == 'R' && next_ragged < ragged) {
      *column = (gf_cross_column){
          .layout = GF_RAGGED_LAYOUT, .values = next_ragged, .rows = ragged + next_ragged};
      next_ragged++;
    } else if (letter == 'S' && next_sparse < sparse) {
      const int indices = 2 * ragged + next_sparse++;
      *column = (gf_cross_column){
          .layout = GF_SPARSE_LAYOUT, .values = indices + sparse, .rows = indices};
    } else {
      GF_REQUIRE(letter == 'D' && next_dense < dense, "input_order does not suit the columns");
      *column = (gf_cross_column){.layout = GF_DENSE_LAYOUT,
                                  .values = 2 * ragged + 3 * sparse + next_dense++};
    }
    GF_TRY(infer_column(inference, column));
  }
  return GF_OK;
}

static gf_status infer_sparse_cross(gf_inference *inference) {
  const int sparse = count_types(inference, "sparse_types"), last = inference->input_count - 1;
  GF_REQUIRE(gf_attr_int(inference->node, "N") == sparse, "each sparse column needs one type");
  GF_TRY(list_columns(inference, 0, sparse, (gf_bytes){0}));
  if (inference->variant == GF_CROSS_PLAIN) {
    GF_TRY(gf_infer_type_attr(inference, "out_type", FEATURE_TYPES));
  } else if (inference->variant == GF_CROSS_SEPARATED) {
    GF_TRY(gf_infer_rank(inference, last, 0, NULL));
  } else {
    GF_TRY(gf_infer_rank(inference, last - 2, 0, NULL));
    GF_TRY(gf_infer_rank(inference, last - 1, 0, NULL));
    GF_TRY(gf_infer_same_shape(inference, last, &GF_SHAPE(2)));
  }
  return gf_infer_sparse_output(inference, GF_UNKNOWN, 2);
}

static gf_status infer_ragged_cross(gf_inference *inference) {
  const int ragged = count_types(inference, "ragged_values_types");
  const int sparse = count_types(inference, "sparse_values_types");
  GF_REQUIRE(count_types(inference, "ragged_splits_types") == ragged &&
                 gf_attr_int(inference->node, "Nsparse") == sparse,
             "each ragged or sparse column needs all its parts");
  GF_TRY(gf_infer_type_attr(inference, "out_values_type", FEATURE_TYPES));
  GF_TRY(gf_infer_type_attr(inference, "out_row_splits_type", GF_INDEX_TYPES));
  inference->outputs[0].shape = inference->outputs[1].shape = GF_SHAPE(GF_UNKNOWN);
  return list_columns(inference, ragged, sparse,
                      gf_bytes_of(gf_attr_string(inference->node, "input_order")));
}

#define COLUMNS "indices:N*int64 values:*sparse_types shapes:N*int64 dense_inputs:*dense_types"
#define RESULT(type) "output_indices:int64 output_values:" type " output_shape:int64"
#define HASHING "hashed_output:bool num_buckets:int hash_key:int"

static gf_op ops[] = {
    {"SparseCross", COLUMNS, RESULT("out_type"), HASHING " N=0 internal_type:type",
     infer_sparse_cross, GF_OP_DATA_DEPENDENT, .variant = GF_CROSS_PLAIN},
    {"SparseCrossV2", COLUMNS " sep:string", RESULT("string"), "N=0", infer_sparse_cross,
     GF_OP_DATA_DEPENDENT, .variant = GF_CROSS_SEPARATED},
    {"SparseCrossHashed", COLUMNS " num_buckets:int64 strong_hash:bool salt:int64", RESULT("int64"),
     "N=0", infer_sparse_cross, GF_OP_DATA_DEPENDENT, .variant = GF_CROSS_SALTED},
    {"RaggedCross",
     "ragged_values:*ragged_values_types ragged_row_splits:*ragged_splits_types "
     "sparse_indices:Nsparse*int64 sparse_values:*sparse_values_types sparse_shape:Nsparse*int64 "
     "dense_inputs:*dense_types",
     "output_values:out_values_type output_row_splits:out_row_splits_type",
     HASHING " Nsparse=0 input_order:string", infer_ragged_cross, GF_OP_DATA_DEPENDENT,
     .variant = GF_CROSS_RAGGED},
};

GF_OP_FAMILY(cross, ops);
