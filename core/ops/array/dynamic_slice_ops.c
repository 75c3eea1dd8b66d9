// XLA's slices, whose starts are data: a plan holds for every position in a generated sequence.
#include "core/ops/array/array_infer.h"
#include "core/ops/op_table.h"

// The rank that the operand and the vector of starts, at that input, agree on.
static gf_status infer_starts(const gf_inference *inference, int input, int64_t *rank) {
  GF_REQUIRE(!inference->inputs[input].dtype ||
                 gf_dtype_in(inference->inputs[input].dtype, GF_INDEX_TYPES),
             "its starts are %s, but must be int32 or int64",
             gf_dtype_name(inference->inputs[input].dtype));
  gf_shape starts;
  GF_TRY(gf_infer_rank(inference, input, 1, &starts));
  *rank = inference->inputs[0].shape.rank;
  return gf_infer_same_dim(rank, starts.dims[0], "the input's rank and the number of starts");
}

static gf_status check_fit(const gf_shape *part, const gf_shape *whole) {
  for (int axis = 0; axis < part->rank; axis++) {
    const int64_t extent = gf_shape_dim(whole, axis);
    GF_REQUIRE(extent == GF_UNKNOWN || part->dims[axis] <= extent,
               "a slice of shape %s does not fit in %s", GF_SHAPE_TEXT(part), GF_SHAPE_TEXT(whole));
  }
  return GF_OK;
}

static gf_status infer_dynamic_slice(gf_inference *inference) {
  gf_shape *output = &inference->outputs[0].shape;
  int64_t rank;
  gf_ints sizes;
  GF_TRY(infer_starts(inference, 1, &rank));
  GF_TRY(gf_infer_vector(inference, 2, rank, &sizes));
  GF_TRY(gf_infer_shape_input(inference, 2, output));
  return check_fit(output, &inference->inputs[0].shape);
}

static gf_status infer_dynamic_update(gf_inference *inference) {
  gf_shape update = inference->inputs[1].shape;
  int64_t rank;
  GF_TRY(infer_starts(inference, 2, &rank));
  GF_TRY(gf_infer_same_dim(&rank, update.rank, "the ranks of the input and the update"));
  GF_TRY(check_fit(&update, &inference->inputs[0].shape));
  return gf_infer_unchanged(inference);
}

static gf_op rows[] = {
    {"XlaDynamicSlice", "input:T start_indices:Tindices size_indices:Tindices", "output:T", "",
     infer_dynamic_slice, .value_inputs = 1 << 2},
    {"XlaDynamicUpdateSlice", "input:T update:T indices:Tindices", "output:T", "",
     infer_dynamic_update},
};

GF_OP_FAMILY(dynamic_slice, rows);
