#include "executors/cpu/generic/sparse/sparse.h"

#include <inttypes.h>

#include "executors/cpu/generic/copying.h"
#include "executors/cpu/generic/operands.h"
#include "executors/cpu/generic/rows.h"

gf_status gf_read_sizes(const gf_tensor *sizes, gf_shape *shape) {
  GF_TRY(gf_shape_of_rank(gf_tensor_elements(sizes), shape));
  for (int axis = 0; axis < shape->rank; axis++) {
    shape->dims[axis] = ((const int64_t *)sizes->data)[axis];
    GF_REQUIRE(shape->dims[axis] >= 0, "a sparse tensor has the negative size %" PRId64,
               shape->dims[axis]);
  }
  return GF_OK;
}

gf_status gf_read_sparse(const gf_tensor *indices, int step, gf_sparse *sparse) {
  sparse->values = indices + step;
  sparse->indices = (gf_coordinates){
      .items = indices->data, .count = indices->shape.dims[0], .rank = (int)indices->shape.dims[1]};
  return gf_read_sizes(sparse->values + step, &sparse->shape);
}

gf_status gf_check_sparse(const gf_context *context, const gf_sparse *sparse, bool ordered) {
  const int rank = sparse->indices.rank;
  GF_POLLED_FOR_ROWS(context, i, 0, sparse->indices.count, 2 * rank + 1) {
    const int64_t *index = gf_index_at(sparse->indices, i);
    for (int axis = 0; axis < rank; axis++) {
      GF_REQUIRE(index[axis] >= 0 && index[axis] < sparse->shape.dims[axis],
                 "index %" PRId64 " is outside [0, %" PRId64 ")", index[axis],
                 sparse->shape.dims[axis]);
    }
    GF_REQUIRE(!ordered || i == 0 || gf_compare_indices(index - rank, index, rank) < 0,
               "entry %" PRId64 " is repeated or out of order; tf.sparse.reorder sorts them", i);
  }
  return GF_OK;
}

typedef struct GF_NAMED_FIELDS sorting {
  const gf_context *context;
  gf_coordinates indices;
  const gf_bytes *strings;
} sorting;

static gf_status precedes(const sorting *job, int64_t a, int64_t b, bool *is_before) {
  int order = gf_compare_indices(gf_index_at(job->indices, a), gf_index_at(job->indices, b),
                                 job->indices.rank);
  *is_before = order < 0;
  if (order == 0 && job->strings) {
    const gf_bytes x = job->strings[a], y = job->strings[b];
    GF_FOR_EACH_BYTE_SPAN(job->context, span, order == 0 ? GF_MIN(x.size, y.size) : 0) {
      order = memcmp(x.data + span.first, y.data + span.first, (size_t)span.count);
    }
    *is_before = order == 0 ? x.size < y.size : order < 0;
  }
  return gf_poll_after(job->context, job->indices.rank + 1);
}

static gf_status merge(const sorting *job, const int64_t *from, int64_t middle, int64_t end,
                       int64_t *to) {
  int64_t left = 0, right = middle;
  GF_POLLED_FOR(job->context, i, 0, end) {
    bool takes_right = left == middle;
    if (left < middle && right < end) {
      GF_TRY(precedes(job, from[right], from[left], &takes_right));
    }
    to[i] = takes_right ? from[right++] : from[left++];
  }
  return GF_OK;
}

gf_status gf_sort_entries(const gf_kernel_call *call, gf_coordinates indices,
                          const gf_bytes *strings, int64_t **order) {
  const sorting job = {.context = call->context, .indices = indices, .strings = strings};
  const int64_t count = indices.count;
  bool unsorted = false;
  GF_NEW_UNSET(*order, call->scratch, count);
  GF_POLLED_FOR(call->context, i, 0, count) {
    (*order)[i] = i;
    GF_TRY(i > 0 && !unsorted ? precedes(&job, i, i - 1, &unsorted) : GF_OK);
  }
  int64_t *spare;
  GF_NEW_UNSET(spare, call->scratch, unsorted ? count : 0);
  for (int64_t run = 1; unsorted && run < count; run *= 2) {
    for (int64_t at = 0; at < count; at += 2 * run) {
      GF_TRY(merge(&job, *order + at, GF_MIN(run, count - at), GF_MIN(2 * run, count - at),
                   spare + at));
    }
    int64_t *merged = spare;
    spare = *order;
    *order = merged;
  }
  return GF_OK;
}

gf_status gf_group_entries(const gf_kernel_call *call, gf_coordinates indices,
                           gf_entry_groups *groups) {
  groups->count = 0;
  GF_TRY(gf_sort_entries(call, indices, NULL, &groups->firsts));
  GF_NEW_UNSET(groups->of_entry, call->scratch, indices.count);
  GF_POLLED_FOR_ROWS(call->context, i, 0, indices.count, indices.rank + 1) {
    const int64_t entry = groups->firsts[i];
    if (i == 0 || gf_compare_indices(gf_index_at(indices, groups->firsts[groups->count - 1]),
                                     gf_index_at(indices, entry), indices.rank) != 0) {
      groups->firsts[groups->count++] = entry;
    }
    groups->of_entry[entry] = groups->count - 1;
  }
  return GF_OK;
}

gf_status gf_read_splits(const gf_kernel_call *call, const gf_tensor *tensor, int64_t items,
                         gf_splits *splits) {
  gf_tensor wide;
  GF_TRY(gf_operand_as(call, tensor, GF_INT64, &wide));
  const int64_t *at = wide.data, rows = gf_tensor_elements(tensor) - 1;
  GF_REQUIRE(rows >= 0 && at[0] == 0, "row splits must start with 0");
  int64_t longest = 0;
  GF_POLLED_FOR(call->context, row, 0, rows) {
    GF_REQUIRE(at[row + 1] >= at[row], "row splits fall from %" PRId64 " to %" PRId64, at[row],
               at[row + 1]);
    longest = GF_MAX(longest, at[row + 1] - at[row]);
  }
  GF_REQUIRE(at[rows] <= items, "row splits end at %" PRId64 ", past the %" PRId64 " items",
             at[rows], items);
  *splits = (gf_splits){.at = at, .rows = rows, .longest = longest};
  return GF_OK;
}

gf_status gf_read_nested_splits(const gf_kernel_call *call, const gf_tensor *tensors, int levels,
                                gf_splits *splits) {
  for (int level = levels - 1; level >= 0; level--) {
    const int64_t items = tensors[level + 1].shape.dims[0] - (level + 1 < levels);
    GF_TRY(gf_read_splits(call, &tensors[level], items, &splits[level]));
  }
  return GF_OK;
}

gf_status gf_splits_of_rows(const gf_kernel_call *call, gf_coordinates indices, int64_t rows,
                            gf_splits *splits) {
  int64_t *at, previous = 0, longest = 0;
  GF_NEW_POLLED(call->context, at, call->scratch, gf_saturating_add(rows, 1));
  GF_POLLED_FOR(call->context, i, 0, indices.count) {
    const int64_t row = *gf_index_at(indices, i);
    GF_REQUIRE(row >= 0 && row < rows, "row %" PRId64 " is outside [0, %" PRId64 ")", row, rows);
    GF_REQUIRE(row >= previous, "row %" PRId64 " follows row %" PRId64, row, previous);
    at[row + 1]++;
    previous = row;
  }
  GF_POLLED_FOR(call->context, row, 0, rows) {
    longest = GF_MAX(longest, at[row + 1]);
    at[row + 1] += at[row];
  }
  *splits = (gf_splits){.at = at, .rows = rows, .longest = longest};
  return GF_OK;
}

gf_status gf_even_splits(const gf_kernel_call *call, int64_t rows, int64_t length,
                         gf_splits *splits) {
  int64_t *at;
  GF_NEW_UNSET(at, call->scratch, gf_saturating_add(rows, 1));
  GF_POLLED_FOR(call->context, row, 0, rows + 1) {
    at[row] = row * length;
  }
  *splits = (gf_splits){.at = at, .rows = rows, .longest = rows > 0 ? length : 0};
  return GF_OK;
}

static inline void pick(char *to, const char *from, const int64_t *picks, int64_t count,
                        const char *fallback, size_t width) {
  for (int64_t i = 0; i < count; i++) {
    memcpy(to + i * width, picks[i] < 0 ? fallback : from + picks[i] * width, width);
  }
}

gf_status gf_pick_elements(const gf_context *context, const gf_tensor *to, const gf_tensor *from,
                           const int64_t *picks, const gf_tensor *fallback) {
  static const gf_element zero;
  const size_t width = gf_dtype_size(to->dtype);
  GF_FOR_EACH_SPAN(context, span, to->shape.dims[0], 1) {
    GF_WITH_WIDTH(width, pick, (char *)to->data + span.first * width, from->data,
                  picks + span.first, span.count, fallback ? fallback->data : (const void *)&zero)
  }
  return GF_OK;
}

gf_status gf_output_ints(const gf_kernel_call *call, int output, const int64_t *items,
                         int64_t count) {
  const gf_tensor source = {.dtype = GF_INT64, .shape = GF_SHAPE(count), .data = (void *)items};
  const gf_tensor *target = &call->outputs[output];
  GF_TRY(gf_kernel_allocate(call, output, &source.shape));
  return target->dtype == GF_INT64
             ? gf_copy_polled(call->context, target->data, items, (size_t)count * sizeof *items)
             : gf_convert_tensor(call->context, &source, target);
}

gf_status gf_output_splits(const gf_kernel_call *call, int output, const int64_t *at,
                           int64_t rows) {
  GF_REQUIRE(call->outputs[output].dtype == GF_INT64 || at[rows] <= INT32_MAX,
             "%" PRId64 " items are too many for row splits of type int32", at[rows]);
  return gf_output_ints(call, output, at, rows + 1);
}

gf_status gf_output_picked(const gf_kernel_call *call, int output, const gf_tensor *from,
                           const int64_t *picks, int64_t count) {
  GF_TRY(gf_kernel_allocate(call, output, &GF_SHAPE(count)));
  return gf_pick_elements(call->context, &call->outputs[output], from, picks, NULL);
}

gf_status gf_output_indices(const gf_kernel_call *call, int output, gf_coordinates from,
                            const int64_t *picks, int64_t count) {
  GF_TRY(gf_kernel_allocate(call, output, &GF_SHAPE(count, from.rank)));
  int64_t *to = call->outputs[output].data;
  GF_POLLED_FOR_ROWS(call->context, i, 0, count, from.rank + 1) {
    memcpy(to + i * from.rank, gf_index_at(from, picks[i]), from.rank * sizeof *to);
  }
  return GF_OK;
}

gf_status gf_output_row_indices(const gf_kernel_call *call, int output, gf_splits splits) {
  GF_TRY(gf_kernel_allocate(call, output, &GF_SHAPE(splits.at[splits.rows], 2)));
  int64_t *to = call->outputs[output].data;
  GF_POLLED_FOR(call->context, row, 0, splits.rows) {
    GF_POLLED_FOR(call->context, i, splits.at[row], splits.at[row + 1]) {
      to[2 * i] = row;
      to[2 * i + 1] = i - splits.at[row];
    }
  }
  return GF_OK;
}
