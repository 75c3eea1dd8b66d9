// Kernels that rearrange the entries of sparse tensors. None writes where an index says, so they
// take indices outside the shape as TensorFlow does, with arithmetic that wraps.
#include <inttypes.h>

#include "executors/cpu/generic/sparse/sparse.h"

// Entries are sorted by row, and keep their order within one.
static gf_status run_fill_empty_rows(const gf_kernel_call *call) {
  const gf_context *context = call->context;
  gf_shape shape = call->inputs->shape;
  const int64_t count = shape.dims[0], rank = shape.rank == 2 ? shape.dims[1] : 1;
  const int64_t *indices = call->inputs->data, rows = *(const int64_t *)call->inputs[2].data;
  GF_REQUIRE(rows >= 0, "it cannot have %" PRId64 " rows", rows);
  int64_t *next, *picks, total = 0;
  GF_NEW_POLLED(context, next, call->scratch, rows);
  GF_POLLED_FOR(context, i, 0, count) {
    const int64_t row = indices[i * rank];
    GF_REQUIRE(row >= 0 && row < rows, "row %" PRId64 " is outside [0, %" PRId64 ")", row, rows);
    next[row]++;
  }
  GF_TRY(gf_kernel_allocate(call, 2, &GF_SHAPE(rows)));
  bool *is_empty = call->outputs[2].data;
  GF_POLLED_FOR(context, row, 0, rows) {
    const int64_t length = next[row];
    is_empty[row] = length == 0;
    next[row] = total;
    total += GF_MAX(length, 1);
  }
  shape.dims[0] = total;
  GF_TRY(gf_kernel_allocate(call, 0, &shape));
  GF_TRY(gf_kernel_allocate(call, 1, &GF_SHAPE(total)));
  GF_TRY(gf_kernel_allocate(call, 3, &GF_SHAPE(count)));
  GF_NEW_UNSET(picks, call->scratch, total);
  int64_t *filled = call->outputs->data, *places = call->outputs[3].data;
  GF_POLLED_FOR_ROWS(context, row, 0, rows, rank) {
    if (is_empty[row]) {
      memset(filled + next[row] * rank, 0, (size_t)rank * sizeof *filled);
      filled[next[row] * rank] = row;
      picks[next[row]] = -1;
    }
  }
  GF_POLLED_FOR_ROWS(context, i, 0, count, rank) {
    places[i] = next[indices[i * rank]]++;
    picks[places[i]] = i;
    memcpy(filled + places[i] * rank, indices + i * rank, (size_t)rank * sizeof *filled);
  }
  return gf_pick_elements(context, &call->outputs[1], &call->inputs[1], picks, &call->inputs[3]);
}

// One size may be -1, for whatever keeps the number of elements.
static gf_status read_new_shape(const gf_tensor *sizes, const gf_shape *old, gf_shape *shape) {
  const int64_t elements = gf_shape_elements(old);
  GF_REQUIRE(elements < INT64_MAX, "shape %s has too many elements", GF_SHAPE_TEXT(old));
  GF_TRY(gf_shape_of_rank(gf_tensor_elements(sizes), shape));
  int open = -1;
  for (int axis = 0; axis < shape->rank; axis++) {
    const int64_t size = ((const int64_t *)sizes->data)[axis];
    GF_REQUIRE(size >= 0 || (size == -1 && open < 0),
               "the new shape may have one size of -1, and no other negative one");
    open = size < 0 ? axis : open;
    shape->dims[axis] = size < 0 ? 1 : size;
  }
  if (open >= 0) {
    const int64_t others = gf_shape_elements(shape);
    GF_REQUIRE(others > 0, "a size of -1 cannot be worked out beside a size of 0");
    shape->dims[open] = elements / others;
  }
  GF_REQUIRE(gf_shape_elements(shape) == elements, "shape %s cannot become %s", GF_SHAPE_TEXT(old),
             GF_SHAPE_TEXT(shape));
  return GF_OK;
}

static gf_status run_reshape(const gf_kernel_call *call) {
  const int64_t count = call->inputs->shape.dims[0], *from = call->inputs->data;
  gf_shape old, shape;
  GF_TRY(gf_read_sizes(&call->inputs[1], &old));
  GF_TRY(read_new_shape(&call->inputs[2], &old, &shape));
  GF_TRY(gf_output_ints(call, 1, shape.dims, shape.rank));
  GF_TRY(gf_kernel_allocate(call, 0, &GF_SHAPE(count, shape.rank)));
  int64_t *to = call->outputs->data;
  if (gf_shape_equal(&old, &shape)) {
    return gf_copy_polled(call->context, to, from, gf_tensor_bytes(call->inputs));
  }
  GF_REQUIRE(count == 0 || gf_shape_elements(&old) > 0, "shape %s has no room for entries",
             GF_SHAPE_TEXT(&old));
  GF_POLLED_FOR_ROWS(call->context, i, 0, shape.rank > 0 ? count : 0, old.rank + 4 * shape.rank) {
    uint64_t flat = 0;
    for (int axis = 0; axis < old.rank; axis++) {
      flat = flat * (uint64_t)old.dims[axis] + (uint64_t)*from++;
    }
    for (int axis = shape.rank - 1; axis > 0; axis--) {
      to[i * shape.rank + axis] = (int64_t)(flat % (uint64_t)shape.dims[axis]);
      flat /= (uint64_t)shape.dims[axis];
    }
    to[i * shape.rank] = (int64_t)flat;
  }
  return GF_OK;
}

static gf_status output_sorted(const gf_kernel_call *call, gf_coordinates indices,
                               const gf_tensor *values) {
  int64_t *order;
  GF_TRY(gf_sort_entries(call, indices, NULL, &order));
  GF_TRY(gf_output_indices(call, 0, indices, order, indices.count));
  return gf_output_picked(call, 1, values, order, indices.count);
}

static gf_status run_reorder(const gf_kernel_call *call) {
  gf_sparse sparse;
  GF_TRY(gf_read_sparse(call->inputs, 1, &sparse));
  return output_sorted(call, sparse.indices, sparse.values);
}

static gf_status run_concat(const gf_kernel_call *call) {
  const int parts = call->input_count / 3, rank = (int)call->inputs->shape.dims[1];
  int axis;
  GF_TRY(gf_normalize_axis(gf_attr_int(call->node, "concat_dim"), rank, &axis));
  int64_t count = 0, *indices;
  for (int part = 0; part < parts; part++) {
    count += call->inputs[part].shape.dims[0];
  }
  gf_tensor values;
  gf_shape shape;
  GF_NEW_UNSET(indices, call->scratch, count * rank);
  GF_TRY(gf_tensor_in_arena_polled(call->context, call->scratch, call->outputs[1].dtype,
                                   &GF_SHAPE(count), &values));
  GF_TRY(gf_shape_of_rank(rank, &shape));
  int64_t at = 0, offset = 0;
  for (int part = 0; part < parts; part++) {
    gf_sparse sparse;
    GF_TRY(gf_read_sparse(&call->inputs[part], parts, &sparse));
    shape.dims[axis] = GF_UNKNOWN;
    GF_REQUIRE(gf_shape_merge(&shape, &sparse.shape), "shapes %s and %s cannot be joined",
               GF_SHAPE_TEXT(&shape), GF_SHAPE_TEXT(&sparse.shape));
    GF_TRY(gf_copy_polled(call->context, (char *)values.data + at * gf_dtype_size(values.dtype),
                          sparse.values->data, gf_tensor_bytes(sparse.values)));
    GF_POLLED_FOR_ROWS(call->context, i, 0, sparse.indices.count, rank) {
      int64_t *index = memcpy(indices + at++ * rank, gf_index_at(sparse.indices, i),
                              (size_t)rank * sizeof *index);
      index[axis] = (int64_t)((uint64_t)index[axis] + (uint64_t)offset);
    }
    GF_REQUIRE(!__builtin_add_overflow(offset, shape.dims[axis], &offset), "the sizes overflow");
  }
  shape.dims[axis] = offset;
  GF_TRY(gf_output_ints(call, 2, shape.dims, rank));
  return output_sorted(call, (gf_coordinates){.items = indices, .count = count, .rank = rank},
                       &values);
}

// The part of a sparse tensor from `start` on, with the entries that lie in it.
typedef struct GF_NAMED_FIELDS window {
  const int64_t *start, *picks;
  int64_t count;
  gf_shape shape;
} window;

static gf_status output_window(const gf_kernel_call *call, int output, const gf_sparse *sparse,
                               const window *part) {
  const int step = call->output_count / 3, rank = sparse->indices.rank;
  GF_TRY(gf_output_indices(call, output, sparse->indices, part->picks, part->count));
  int64_t *indices = call->outputs[output].data;
  GF_POLLED_FOR_ROWS(call->context, i, 0, part->count, rank + 1) {
    for (int axis = 0; axis < rank; axis++) {
      *indices++ -= part->start[axis];
    }
  }
  GF_TRY(gf_output_picked(call, output + step, sparse->values, part->picks, part->count));
  return gf_output_ints(call, output + 2 * step, part->shape.dims, rank);
}

static gf_status run_slice(const gf_kernel_call *call) {
  gf_sparse sparse;
  gf_shape sizes;
  GF_TRY(gf_read_sparse(call->inputs, 1, &sparse));
  GF_TRY(gf_read_sizes(&call->inputs[4], &sizes));
  int64_t *picks;
  GF_NEW_UNSET(picks, call->scratch, sparse.indices.count);
  window part = {.start = call->inputs[3].data, .picks = picks, .shape = sizes};
  for (int axis = 0; axis < sizes.rank; axis++) {
    if (part.start[axis] >= sparse.shape.dims[axis] - sizes.dims[axis]) {
      part.shape.dims[axis] = GF_MAX(sparse.shape.dims[axis] - part.start[axis], 0);
    }
  }
  GF_POLLED_FOR_ROWS(call->context, i, 0, sparse.indices.count, sizes.rank + 1) {
    const int64_t *index = gf_index_at(sparse.indices, i);
    bool inside = true;
    for (int axis = 0; axis < sizes.rank; axis++) {
      inside &= index[axis] >= part.start[axis] &&
                (uint64_t)index[axis] - (uint64_t)part.start[axis] < (uint64_t)sizes.dims[axis];
    }
    picks[part.count] = i;
    part.count += inside;
  }
  return output_window(call, 0, &sparse, &part);
}

// The first parts are longer by one, if the axis does not divide evenly.
static gf_status run_split(const gf_kernel_call *call) {
  const int parts = call->output_count / 3;
  gf_sparse sparse;
  int axis;
  GF_TRY(gf_read_sparse(&call->inputs[1], 1, &sparse));
  GF_TRY(gf_check_sparse(call->context, &sparse, false));
  GF_TRY(gf_normalize_axis(gf_tensor_int(call->inputs, 0), sparse.shape.rank, &axis));
  const int64_t size = sparse.shape.dims[axis], least = size / parts, longer = size % parts;
  GF_REQUIRE(least > 0, "an axis of size %" PRId64 " cannot be split in %d", size, parts);
  GF_LIST(int64_t) * picks;
  GF_NEW(picks, call->scratch, parts);
  const int64_t in_longer = longer * least + longer;
  GF_POLLED_FOR(call->context, i, 0, sparse.indices.count) {
    const int64_t at = gf_index_at(sparse.indices, i)[axis];
    const int64_t part = at < in_longer ? at / (least + 1) : longer + (at - in_longer) / least;
    GF_PUSH_POLLED(call->context, call->scratch, picks[part], i);
  }
  int64_t start[GF_MAX_RANK] = {0};
  for (int i = 0; i < parts; i++) {
    window part = {.start = start,
                   .picks = picks[i].items,
                   .count = (int64_t)picks[i].count,
                   .shape = sparse.shape};
    part.shape.dims[axis] = least + (i < longer);
    GF_TRY(output_window(call, i, &sparse, &part));
    start[axis] += part.shape.dims[axis];
  }
  return GF_OK;
}

static const gf_kernel kernels[] = {
    {"SparseFillEmptyRows", run_fill_empty_rows},
    {"RaggedFillEmptyRows", run_fill_empty_rows},
    {"SparseReshape", run_reshape},
    {"SparseReorder", run_reorder},
    {"SparseConcat", run_concat},
    {"SparseSlice", run_slice},
    {"SparseSplit", run_split},
};

GF_KERNEL_FAMILY(sparse_layout, kernels);
