#include "core/ops/sparse/sparse.h"

#include <inttypes.h>

gf_status gf_infer_sparse_input(const gf_inference *inference, int indices, int step,
                                int64_t *rank) {
  gf_shape shape, sizes;
  GF_TRY(gf_infer_rank(inference, indices, 2, &shape));
  GF_TRY(gf_infer_same_shape(inference, indices + step, &GF_SHAPE(shape.dims[0])));
  GF_TRY(gf_infer_rank(inference, indices + 2 * step, 1, &sizes));
  GF_TRY(gf_infer_same_dim(rank, shape.dims[1], "the ranks of the sparse tensors"));
  GF_TRY(gf_infer_same_dim(rank, sizes.dims[0], "the ranks of the indices and the shape"));
  GF_REQUIRE(*rank <= GF_MAX_RANK, "a sparse tensor has %" PRId64 " axes, past the limit of %d",
             *rank, GF_MAX_RANK);
  return GF_OK;
}

gf_status gf_infer_sparse_output(gf_inference *inference, int64_t count, int64_t rank) {
  const gf_shape shapes[] = {GF_SHAPE(count, rank), GF_SHAPE(count), GF_SHAPE(rank)};
  for (int i = 0; i < GF_MIN(inference->output_count, 3); i++) {
    inference->outputs[i].shape = shapes[i];
  }
  return GF_OK;
}

gf_status gf_infer_splits(const gf_inference *inference, int first, int count) {
  for (int i = first; i < first + count; i++) {
    const gf_fact *splits = &inference->inputs[i];
    GF_TRY(gf_infer_rank(inference, i, 1, NULL));
    GF_REQUIRE(!splits->dtype || gf_dtype_in(splits->dtype, GF_INDEX_TYPES),
               "row splits must be int32 or int64, not %s", gf_dtype_name(splits->dtype));
    GF_REQUIRE(gf_shape_dim(&splits->shape, 0) != 0, "row splits must not be empty");
  }
  return GF_OK;
}

gf_status gf_infer_types_attr(const gf_inference *inference, const char *name, gf_dtypes allowed) {
  const gf_attr types = gf_attr_list(inference->node, name, GF_ATTR_TYPE);
  for (int i = 0; i < types.count; i++) {
    GF_REQUIRE(gf_dtype_in(types.types[i], allowed), "%s cannot hold %s", name,
               gf_dtype_name(types.types[i]));
  }
  return GF_OK;
}
