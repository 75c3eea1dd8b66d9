// Arithmetic on the entries of sparse tensors.
#include <complex.h>
#include <inttypes.h>
#include <math.h>

#include "core/tensor/convert.h"
#include "executors/cpu/generic/move.h"
#include "executors/cpu/generic/rows.h"
#include "executors/cpu/generic/sparse/sparse.h"

static gf_status pick_into_scratch(const gf_kernel_call *call, const gf_tensor *from,
                                   const int64_t *picks, int64_t count, gf_tensor *picked) {
  GF_TRY(gf_tensor_in_arena(call->scratch, from->dtype, &GF_SHAPE(count), picked));
  return gf_pick_elements(call->context, picked, from, picks, NULL);
}

static gf_status run_with_dense(const gf_kernel_call *call) {
  const gf_tensor *dense = &call->inputs[3];
  gf_sparse sparse;
  gf_shape both;
  GF_TRY(gf_read_sparse(call->inputs, 1, &sparse));
  GF_TRY(gf_check_sparse(call->context, &sparse, false));
  GF_TRY(gf_shape_broadcast(&sparse.shape, &dense->shape, &both));
  GF_REQUIRE(gf_shape_equal(&both, &sparse.shape), "shape %s does not broadcast to %s",
             GF_SHAPE_TEXT(&dense->shape), GF_SHAPE_TEXT(&sparse.shape));
  int64_t *picks;
  GF_NEW_POLLED(call->context, picks, call->scratch, sparse.indices.count);
  GF_POLLED_FOR_ROWS(call->context, i, 0, sparse.indices.count, both.rank + 1) {
    const int64_t *index = gf_index_at(sparse.indices, i) + both.rank - dense->shape.rank;
    for (int axis = 0; axis < dense->shape.rank; axis++) {
      const int64_t size = dense->shape.dims[axis];
      picks[i] = picks[i] * size + (size > 1 ? index[axis] : 0);
    }
  }
  gf_tensor picked;
  GF_TRY(pick_into_scratch(call, dense, picks, sparse.indices.count, &picked));
  return gf_map_binary(call->context, call->variant, sparse.values, &picked, call->outputs);
}

// The entries of two sorted tensors, in one order. A pick is -1 where a tensor has no such entry.
typedef struct GF_NAMED_FIELDS pairing {
  int64_t *indices, *picks[2];
  int64_t count;
} pairing;

static gf_status pair_entries(const gf_kernel_call *call, gf_coordinates a, gf_coordinates b,
                              pairing *pairs) {
  GF_NEW_UNSET(pairs->indices, call->scratch, (a.count + b.count) * a.rank);
  GF_NEW_UNSET(pairs->picks[0], call->scratch, a.count + b.count);
  GF_NEW_UNSET(pairs->picks[1], call->scratch, a.count + b.count);
  for (int64_t i = 0, j = 0; i < a.count || j < b.count; pairs->count++) {
    GF_TRY(gf_poll_after(call->context, a.rank + 1));
    const int order = i < a.count && j < b.count
                          ? gf_compare_indices(gf_index_at(a, i), gf_index_at(b, j), a.rank)
                          : (j < b.count) - (i < a.count);
    memcpy(pairs->indices + pairs->count * a.rank,
           order <= 0 ? gf_index_at(a, i) : gf_index_at(b, j), a.rank * sizeof(int64_t));
    pairs->picks[0][pairs->count] = order <= 0 ? i++ : -1;
    pairs->picks[1][pairs->count] = order >= 0 ? j++ : -1;
  }
  return GF_OK;
}

static double magnitude(const gf_tensor *tensor, int64_t index) {
  double complex value;
  gf_convert(GF_COMPLEX128, &value, tensor->dtype,
             (const char *)tensor->data + index * gf_dtype_size(tensor->dtype), 1);
  return cabs(value);
}

// SparseAdd drops the sums of two entries that are below its threshold.
static gf_status run_union(const gf_kernel_call *call) {
  const bool adds = call->variant == GF_BINARY_ADD;
  const double threshold = adds ? gf_tensor_real(&call->inputs[6], 0) : 0;
  gf_sparse a, b;
  GF_TRY(gf_read_sparse(call->inputs, 1, &a));
  GF_TRY(gf_read_sparse(&call->inputs[3], 1, &b));
  GF_REQUIRE(gf_shape_equal(&a.shape, &b.shape), "the shapes differ: %s and %s",
             GF_SHAPE_TEXT(&a.shape), GF_SHAPE_TEXT(&b.shape));
  pairing pairs = {};
  gf_tensor x, y, results;
  GF_TRY(pair_entries(call, a.indices, b.indices, &pairs));
  GF_TRY(pick_into_scratch(call, a.values, pairs.picks[0], pairs.count, &x));
  GF_TRY(pick_into_scratch(call, b.values, pairs.picks[1], pairs.count, &y));
  GF_TRY(gf_tensor_in_arena(call->scratch, x.dtype, &x.shape, &results));
  GF_TRY(pairs.count ? gf_map_binary(call->context, call->variant, &x, &y, &results) : GF_OK);
  int64_t *kept = pairs.picks[0], count = 0;
  GF_POLLED_FOR_ROWS(call->context, i, 0, pairs.count, 8) {
    if (!adds || pairs.picks[0][i] < 0 || pairs.picks[1][i] < 0 ||
        magnitude(&results, i) >= threshold) {
      kept[count++] = i;
    }
  }
  const gf_coordinates all = {.items = pairs.indices, .count = pairs.count, .rank = a.shape.rank};
  GF_TRY(gf_output_indices(call, 0, all, kept, count));
  GF_TRY(gf_output_picked(call, 1, &results, kept, count));
  return adds ? gf_output_ints(call, 2, a.shape.dims, a.shape.rank) : GF_OK;
}

// Gives each entry's index in the result, and the result's shape.
static gf_status reduce_indices(const gf_kernel_call *call, const gf_sparse *sparse,
                                gf_coordinates *indices, gf_shape *shape) {
  const bool keeps = gf_attr_bool(call->node, "keep_dims");
  bool reduced[GF_MAX_RANK] = {false};
  GF_POLLED_FOR(call->context, i, 0, gf_tensor_elements(&call->inputs[3])) {
    int axis;
    GF_TRY(gf_normalize_axis(gf_tensor_int(&call->inputs[3], i), sparse->shape.rank, &axis));
    reduced[axis] = true;
  }
  *shape = GF_SCALAR_SHAPE;
  for (int axis = 0; axis < sparse->shape.rank; axis++) {
    if (keeps || !reduced[axis]) {
      shape->dims[shape->rank++] = reduced[axis] ? 1 : sparse->shape.dims[axis];
    }
  }
  int64_t *next;
  GF_NEW_UNSET(next, call->scratch, sparse->indices.count * shape->rank);
  *indices = (gf_coordinates){.items = next, .count = sparse->indices.count, .rank = shape->rank};
  GF_POLLED_FOR_ROWS(call->context, i, 0, indices->count, sparse->shape.rank + 1) {
    for (int axis = 0; axis < sparse->shape.rank; axis++) {
      if (keeps || !reduced[axis]) {
        *next++ = reduced[axis] ? 0 : gf_index_at(sparse->indices, i)[axis];
      }
    }
  }
  return GF_OK;
}

// Only the entries count, so a maximum may be below the zeros that are left out.
static gf_status run_reduction(const gf_kernel_call *call) {
  const bool stays_sparse = call->output_count > 1;
  gf_sparse sparse;
  gf_coordinates indices;
  gf_shape shape;
  gf_entry_groups groups;
  GF_TRY(gf_read_sparse(call->inputs, 1, &sparse));
  GF_TRY(gf_check_sparse(call->context, &sparse, false));
  GF_TRY(reduce_indices(call, &sparse, &indices, &shape));
  GF_TRY(gf_group_entries(call, indices, &groups));
  gf_tensor totals;
  GF_TRY(pick_into_scratch(call, sparse.values, groups.firsts, groups.count, &totals));
  GF_POLLED_FOR(call->context, i, 0, groups.count) {
    groups.of_entry[groups.firsts[i]] = -1;
  }
  const size_t size = gf_dtype_size(totals.dtype);
  GF_TRY(gf_combine(call->context, gf_combining_function(call->variant, totals.dtype), size,
                    &(gf_combination){.out = totals.data,
                                      .in = sparse.values->data,
                                      .positions = groups.of_entry,
                                      .count = indices.count,
                                      .width = 1}));
  const gf_tensor *values = &call->outputs[stays_sparse];
  GF_TRY(gf_kernel_allocate(call, stays_sparse, stays_sparse ? &totals.shape : &shape));
  if (stays_sparse) {
    GF_TRY(gf_output_indices(call, 0, indices, groups.firsts, groups.count));
    GF_TRY(gf_output_ints(call, 2, shape.dims, shape.rank));
    return gf_move_all(call->context, values, &totals);
  }
  GF_TRY(gf_fill_tensor(call->context, values, NULL));
  GF_POLLED_FOR_ROWS(call->context, i, 0, groups.count, shape.rank + 1) {
    const int64_t at = gf_flat_index(gf_index_at(indices, groups.firsts[i]), &shape, shape.rank);
    memcpy((char *)values->data + at * size, (const char *)totals.data + i * size, size);
  }
  return GF_OK;
}

static gf_status normalize(const gf_context *context, double *values, int64_t count) {
  double greatest = values[0], sum = 0;
  GF_POLLED_FOR(context, i, 1, count) {
    greatest = fmax(greatest, values[i]);
  }
  GF_POLLED_FOR_ROWS(context, i, 0, count, 16) {
    values[i] = exp(values[i] - greatest);
    sum += values[i];
  }
  GF_POLLED_FOR(context, i, 0, count) {
    values[i] /= sum;
  }
  return GF_OK;
}

// As in TensorFlow, the results are in row-major order even if the entries are not.
static gf_status run_softmax(const gf_kernel_call *call) {
  gf_sparse sparse;
  int64_t *order, first = 0;
  GF_TRY(gf_read_sparse(call->inputs, 1, &sparse));
  GF_TRY(gf_sort_entries(call, sparse.indices, NULL, &order));
  GF_TRY(gf_pick_elements(call->context, call->outputs, sparse.values, order, NULL));
  const gf_coordinates indices = sparse.indices;
  GF_POLLED_FOR_ROWS(call->context, i, 1, indices.count + 1, indices.rank) {
    if (i == indices.count ||
        gf_compare_indices(gf_index_at(indices, order[first]), gf_index_at(indices, order[i]),
                           indices.rank - 1) != 0) {
      GF_TRY(normalize(call->context, (double *)call->outputs->data + first, i - first));
      first = i;
    }
  }
  return GF_OK;
}

static const gf_kernel kernels[] = {
    {"SparseDenseCwiseAdd", run_with_dense, GF_NATIVE_NUMBERS},
    {"SparseDenseCwiseMul", run_with_dense, GF_NATIVE_NUMBERS},
    {"SparseDenseCwiseDiv", run_with_dense, GF_NATIVE_NUMBERS},
    {"SparseAdd", run_union, GF_NATIVE_NUMBERS},
    {"SparseSparseMaximum", run_union, GF_NATIVE_REALS},
    {"SparseSparseMinimum", run_union, GF_NATIVE_REALS},
    {"SparseReduceSum", run_reduction, GF_NATIVE_NUMBERS},
    {"SparseReduceMax", run_reduction, GF_NATIVE_REALS},
    {"SparseReduceSumSparse", run_reduction, GF_NATIVE_NUMBERS},
    {"SparseReduceMaxSparse", run_reduction, GF_NATIVE_REALS},
    {"SparseSoftmax", run_softmax, GF_TYPE(DOUBLE)},
};

GF_KERNEL_FAMILY(sparse_math, kernels);
