// Ops that take, or replace, evenly spaced elements along each axis.
#include "core/ops/array/array_infer.h"
#include "core/ops/op_table.h"

static gf_status infer_slice(gf_inference *inference) {
  GF_PARAMS(gf_slice_params, params, inference);
  const gf_shape *input = &inference->inputs[0].shape;
  gf_shape *output = &inference->outputs[0].shape;
  gf_ints begins, sizes;
  GF_TRY(gf_infer_vector(inference, 1, input->rank, &begins));
  GF_TRY(gf_infer_vector(inference, 2, input->rank, &sizes));
  GF_TRY(gf_shape_of_rank(GF_MAX(input->rank, GF_MAX(begins.count, sizes.count)), output));
  params->rank = output->rank;
  for (int i = 0; i < output->rank; i++) {
    int64_t extent = gf_shape_dim(input, i);
    bool has_begin = gf_ints_has(&begins, i), has_size = gf_ints_has(&sizes, i);
    int64_t begin = has_begin ? begins.items[i] : 0, size = has_size ? sizes.items[i] : -1;
    GF_REQUIRE(begin >= 0 && size >= -1 && (extent < 0 || GF_MAX(size, 0) <= extent - begin),
               "a slice of size %" PRId64 " from %" PRId64 " is outside axis %d of %s", size, begin,
               i, GF_SHAPE_TEXT(input));
    if (size < 0 && has_size && has_begin && extent >= 0) {
      size = extent - begin;
    }
    params->begin[i] = has_begin ? begin : GF_UNKNOWN;
    params->step[i] = 1;
    params->size[i] = output->dims[i] = size;
  }
  return GF_OK;
}

// A subscript as Python writes it: one entry for each range, index, new axis or ellipsis.
typedef struct GF_NAMED_FIELDS subscript {
  gf_ints begins, ends, steps;
  int count;
  uint64_t begin_mask, end_mask, ellipses, new_axes, indices;
} subscript;

enum { LONGEST_SUBSCRIPT = 32 };

static gf_status read_subscript(const gf_inference *inference, subscript *s) {
  GF_TRY(gf_infer_vector(inference, 1, GF_UNKNOWN, &s->begins));
  GF_TRY(gf_infer_vector(inference, 2, s->begins.count, &s->ends));
  int64_t count = GF_MAX(s->begins.count, s->ends.count);
  GF_TRY(gf_infer_vector(inference, 3, count, &s->steps));
  count = GF_MAX(count, s->steps.count);
  GF_REQUIRE(count <= LONGEST_SUBSCRIPT, "a slice of %" PRId64 " entries is past the most, %d",
             count, LONGEST_SUBSCRIPT);
  s->count = (int)count;
  const gf_node *node = inference->node;
  uint64_t all = ((uint64_t)1 << GF_MAX(count, 0)) - 1;
  s->begin_mask = gf_attr_int(node, "begin_mask");
  s->end_mask = gf_attr_int(node, "end_mask");
  s->ellipses = gf_attr_int(node, "ellipsis_mask") & all;
  s->new_axes = gf_attr_int(node, "new_axis_mask") & all & ~s->ellipses;
  s->indices = gf_attr_int(node, "shrink_axis_mask");
  GF_REQUIRE(__builtin_popcountll(s->ellipses) <= 1, "a slice may have only one ellipsis");
  return GF_OK;
}

static int64_t clamp_bound(int64_t bound, int64_t extent, bool backwards) {
  bound += bound < 0 ? extent : 0;
  return GF_MIN(GF_MAX(bound, -backwards), extent - backwards);
}

static gf_status resolve_range(const subscript *s, int entry, int64_t extent, int axis,
                               gf_slice_params *slice) {
  bool from_edge = s->begin_mask >> entry & 1, to_edge = s->end_mask >> entry & 1;
  slice->begin[axis] = slice->size[axis] = GF_UNKNOWN;
  if (!gf_ints_has(&s->steps, entry) || extent < 0 ||
      !(from_edge || gf_ints_has(&s->begins, entry)) ||
      !(to_edge || gf_ints_has(&s->ends, entry))) {
    return GF_OK;
  }
  int64_t step = GF_MAX(s->steps.items[entry], -INT64_MAX);
  GF_REQUIRE(step != 0, "the stride of entry %d is zero", entry);
  bool backwards = step < 0;
  int64_t first = backwards ? extent - 1 : 0, last = backwards ? -1 : extent;
  int64_t begin = from_edge ? first : clamp_bound(s->begins.items[entry], extent, backwards);
  int64_t end = to_edge ? last : clamp_bound(s->ends.items[entry], extent, backwards);
  int64_t size = backwards ? gf_ceil_div(begin - end, -step) : gf_ceil_div(end - begin, step);
  slice->size[axis] = GF_MAX(size, 0);
  slice->begin[axis] = size > 0 ? begin : 0;
  slice->step[axis] = size > 1 ? step : 1;
  return GF_OK;
}

static gf_status resolve_index(const subscript *s, int entry, int64_t extent, int axis,
                               gf_slice_params *slice) {
  GF_REQUIRE(!gf_ints_has(&s->steps, entry) || s->steps.items[entry] > 0,
             "entry %d is a single index, so its stride must be positive", entry);
  slice->size[axis] = 1;
  slice->begin[axis] = GF_UNKNOWN;
  if (gf_ints_has(&s->begins, entry) && extent >= 0) {
    int64_t index = s->begins.items[entry];
    GF_REQUIRE(index >= -extent && index < extent,
               "index %" PRId64 " is outside axis %d, of size %" PRId64, index, axis, extent);
    slice->begin[axis] = index < 0 ? index + extent : index;
  }
  return GF_OK;
}

static gf_status resolve_subscript(gf_inference *inference, gf_shape *result) {
  GF_PARAMS(gf_slice_params, slice, inference);
  const gf_shape *input = &inference->inputs[0].shape;
  subscript s;
  GF_TRY(read_subscript(inference, &s));
  *result = GF_UNKNOWN_SHAPE;
  slice->rank = s.count < 0 ? GF_UNKNOWN : input->rank;
  if (slice->rank == GF_UNKNOWN) {
    return GF_OK;
  }
  int named = s.count - __builtin_popcountll(s.ellipses | s.new_axes), axis = 0;
  GF_REQUIRE(named <= input->rank, "the slice names %d axes, but the input has shape %s", named,
             GF_SHAPE_TEXT(input));
  for (int i = 0; i < input->rank; i++) {
    slice->step[i] = 1;
    slice->size[i] = input->dims[i];
  }
  *result = GF_SCALAR_SHAPE;
  for (int entry = 0; entry < s.count; entry++) {
    if (s.ellipses >> entry & 1) {
      GF_TRY(gf_shape_extend(result, input, axis, axis + input->rank - named));
      axis += input->rank - named;
    } else if (s.new_axes >> entry & 1) {
      GF_TRY(gf_shape_append(result, 1));
    } else if (s.indices >> entry & 1) {
      GF_TRY(resolve_index(&s, entry, input->dims[axis], axis, slice));
      axis++;
    } else {
      GF_TRY(resolve_range(&s, entry, input->dims[axis], axis, slice));
      GF_TRY(gf_shape_append(result, slice->size[axis++]));
    }
  }
  return gf_shape_extend(result, input, axis, input->rank);
}

static gf_status infer_strided_slice(gf_inference *inference) {
  return resolve_subscript(inference, &inference->outputs[0].shape);
}

static gf_status infer_slice_update(gf_inference *inference) {
  gf_shape target, broadcast;
  GF_TRY(resolve_subscript(inference, &target));
  const gf_slice_params *slice = inference->params;
  GF_PARAMS(gf_slice_update_params, params, inference);
  *params = (gf_slice_update_params){*slice, target};
  // An empty slice takes any value, and one of unknown size may prove empty.
  if (gf_shape_elements(&target) <= 0) {
    return gf_infer_unchanged(inference);
  }
  gf_shape value = inference->inputs[4].shape;
  while (value.rank > target.rank && (value.dims[0] == 1 || value.dims[0] < 0)) {
    gf_shape_remove(&value, 0);
  }
  GF_TRY(gf_shape_broadcast(&target, &value, &broadcast));
  GF_TRY(gf_shape_unify(&target, &broadcast, "the shapes of the slice and its new value"));
  return gf_infer_unchanged(inference);
}

#define MASKS "begin_mask=0 end_mask=0 ellipsis_mask=0 new_axis_mask=0 shrink_axis_mask=0"

static gf_op rows[] = {
    {"Slice", "input:T begin:Index size:Index", "output:T", "", infer_slice, GF_OP_MOVES_DATA,
     1 << 1 | 1 << 2},
    {"StridedSlice", "input:T begin:Index end:Index strides:Index", "output:T", MASKS,
     infer_strided_slice, GF_OP_MOVES_DATA, 1 << 1 | 1 << 2 | 1 << 3},
    {"TensorStridedSliceUpdate", "input:T begin:Index end:Index strides:Index value:T", "output:T",
     MASKS, infer_slice_update, GF_OP_MOVES_DATA, 1 << 1 | 1 << 2 | 1 << 3},
};

GF_OP_FAMILY(slice, rows);
