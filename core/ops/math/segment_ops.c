// Ops that combine or count elements by group.
#include <inttypes.h>

#include "core/ops/math/segment.h"
#include "core/ops/op_table.h"

static gf_status infer_count(const gf_inference *inference, int input, const char *what,
                             int64_t *count) {
  bool known;
  GF_TRY(gf_infer_int(inference, input, count, &known));
  GF_REQUIRE(!known || *count >= 0, "%s is %" PRId64 ", but must not be negative", what, *count);
  *count = known ? *count : GF_UNKNOWN;
  return GF_OK;
}

static gf_status require_indices(const gf_inference *inference, int input) {
  gf_dtype dtype = inference->inputs[input].dtype;
  GF_REQUIRE(gf_dtype_in(dtype, GF_SIGNED_TYPES), "input %d must hold indices, not %s", input,
             gf_dtype_name(dtype));
  return GF_OK;
}

// Checks the ids against the data, and gives how many leading axes of the data they cover.
static gf_status infer_ids(const gf_inference *inference, int *covered) {
  gf_shape data = inference->inputs[0].shape, ids = inference->inputs[1].shape;
  GF_TRY(require_indices(inference, 1));
  if (!(inference->variant & GF_SEGMENT_UNSORTED)) {
    GF_TRY(gf_infer_rank(inference, 1, 1, &ids));
  }
  *covered = ids.rank;
  if (ids.rank == GF_UNKNOWN) {
    return GF_OK;
  }
  GF_TRY(gf_infer_rank_between(inference, 0, ids.rank, GF_MAX_RANK));
  if (inference->variant & GF_SEGMENT_SPARSE) {
    GF_TRY(require_indices(inference, 2));
    return gf_infer_same_shape(inference, 2, &ids);
  }
  data.rank = GF_MIN(data.rank, ids.rank);
  GF_REQUIRE(gf_shape_merge(&data, &ids),
             "the data has shape %s, which must start with that of the segment ids, %s",
             GF_SHAPE_TEXT(&inference->inputs[0].shape), GF_SHAPE_TEXT(&ids));
  return GF_OK;
}

static gf_status infer_segments(gf_inference *inference) {
  int covered;
  int64_t count = GF_UNKNOWN;
  GF_TRY(infer_ids(inference, &covered));
  if (inference->variant & GF_SEGMENT_COUNTED) {
    GF_TRY(infer_count(inference, inference->input_count - 1, "num_segments", &count));
  }
  const gf_shape *data = &inference->inputs[0].shape;
  if (covered == GF_UNKNOWN || data->rank == GF_UNKNOWN) {
    return GF_OK;
  }
  inference->outputs[0].shape = GF_SHAPE(count);
  for (int axis = covered; axis < data->rank; axis++) {
    GF_TRY(gf_shape_append(&inference->outputs[0].shape, data->dims[axis]));
  }
  return GF_OK;
}

static gf_status infer_bincount(gf_inference *inference) {
  int64_t size;
  GF_TRY(require_indices(inference, 0));
  GF_TRY(infer_count(inference, 1, "size", &size));
  gf_shape values = inference->inputs[0].shape;
  if (gf_shape_elements(&inference->inputs[2].shape) > 0) {
    GF_TRY(gf_infer_same_shape(inference, 2, &values));
  }
  inference->outputs[0].shape = GF_SHAPE(size);
  return GF_OK;
}

// Each row of a matrix gets bins of its own.
static gf_status infer_dense_bincount(gf_inference *inference) {
  GF_TRY(gf_infer_rank_between(inference, 0, 0, 2));
  GF_TRY(infer_bincount(inference));
  const gf_shape *values = &inference->inputs[0].shape;
  gf_shape *output = &inference->outputs[0].shape;
  if (values->rank == GF_UNKNOWN) {
    *output = GF_UNKNOWN_SHAPE;
  } else if (values->rank == 2) {
    *output = GF_SHAPE(values->dims[0], output->dims[0]);
  }
  return GF_OK;
}

static gf_status infer_histogram(gf_inference *inference) {
  int64_t bins;
  GF_TRY(gf_infer_type_attr(inference, "dtype", GF_INDEX_TYPES));
  GF_TRY(gf_infer_same_shape(inference, 1, &GF_SHAPE(2)));
  GF_TRY(infer_count(inference, 2, "nbins", &bins));
  GF_REQUIRE(bins != 0, "nbins must be positive");
  inference->outputs[0].shape = GF_SHAPE(bins);
  return GF_OK;
}

#define ANY GF_NUMBER_TYPES
#define REAL GF_REAL_TYPES
#define ADD GF_BINARY_ADD
#define COUNT " num_segments:Tnumsegments"
#define SEGMENT_INPUTS "data:T segment_ids:Tindices"
#define SPARSE_INPUTS "data:T indices:Tidx segment_ids:Tsegmentids"
#define SPARSE_ATTRS "Tidx=int32 Tsegmentids=int32"

#define SORTED(name, types, variant) \
  { name, SEGMENT_INPUTS, "output:T", "", infer_segments, GF_OP_DATA_DEPENDENT, 0, types, variant }
#define COUNTED(name, types, variant)                                                        \
  {                                                                                          \
    name, SEGMENT_INPUTS COUNT, "output:T", "Tnumsegments=int32", infer_segments, 0, 1 << 2, \
        types, GF_SEGMENT_COUNTED | (variant)                                                \
  }
#define UNSORTED(name, types, variant) COUNTED(name, types, GF_SEGMENT_UNSORTED | (variant))
#define SPARSE(name, types, variant)                                                             \
  {name,                                                                                         \
   SPARSE_INPUTS,                                                                                \
   "output:T",                                                                                   \
   SPARSE_ATTRS,                                                                                 \
   infer_segments,                                                                               \
   GF_OP_DATA_DEPENDENT,                                                                         \
   0,                                                                                            \
   types,                                                                                        \
   GF_SEGMENT_SPARSE | (variant)},                                                               \
  {                                                                                              \
    name "WithNumSegments", SPARSE_INPUTS COUNT, "output:T", SPARSE_ATTRS " Tnumsegments=int32", \
        infer_segments, 0, 1 << 3, types, GF_SEGMENT_SPARSE | GF_SEGMENT_COUNTED | (variant)     \
  }

#define COUNTABLE (GF_TYPE(FLOAT) | GF_TYPE(DOUBLE) | GF_INDEX_TYPES)

static gf_op ops[] = {
    SORTED("SegmentSum", ANY, ADD),
    SORTED("SegmentMean", ANY, ADD | GF_SEGMENT_MEAN),
    SORTED("SegmentProd", ANY, GF_BINARY_MUL),
    SORTED("SegmentMax", REAL, GF_BINARY_MAXIMUM),
    SORTED("SegmentMin", REAL, GF_BINARY_MINIMUM),
    COUNTED("SegmentSumV2", ANY, ADD),
    COUNTED("SegmentProdV2", ANY, GF_BINARY_MUL),
    COUNTED("SegmentMaxV2", REAL, GF_BINARY_MAXIMUM),
    COUNTED("SegmentMinV2", REAL, GF_BINARY_MINIMUM),
    UNSORTED("UnsortedSegmentSum", ANY, ADD),
    UNSORTED("UnsortedSegmentProd", ANY, GF_BINARY_MUL),
    UNSORTED("UnsortedSegmentMax", REAL, GF_BINARY_MAXIMUM),
    UNSORTED("UnsortedSegmentMin", REAL, GF_BINARY_MINIMUM),
    SPARSE("SparseSegmentSum", REAL, ADD),
    SPARSE("SparseSegmentMean", GF_FLOAT_TYPES, ADD | GF_SEGMENT_MEAN),
    SPARSE("SparseSegmentSqrtN", GF_FLOAT_TYPES, ADD | GF_SEGMENT_SQRT_N),
    {"Bincount", "arr:int32 size:int32 weights:T", "bins:T", "", infer_bincount,
     .value_inputs = 1 << 1, .types = COUNTABLE},
    {"DenseBincount", "input:Tidx size:Tidx weights:T", "output:T", "binary_output=false",
     infer_dense_bincount, .value_inputs = 1 << 1, .types = COUNTABLE},
    {"HistogramFixedWidth", "values:T value_range:T nbins:int32", "out:dtype", "dtype=int32",
     infer_histogram, .value_inputs = 1 << 2, .types = COUNTABLE},
};

GF_OP_FAMILY(segment, ops);
