// What the kernels on sparse and ragged tensors share. Arrays lie in the call's scratch arena.
#pragma once

#include "core/ops/sparse/sparse.h"
#include "executors/cpu/generic/kernel.h"

// The indices of some entries: `rank` numbers for each.
typedef struct GF_NAMED_FIELDS gf_coordinates {
  const int64_t *items;
  int64_t count;
  int rank;
} gf_coordinates;

typedef struct GF_NAMED_FIELDS gf_sparse {
  gf_coordinates indices;
  const gf_tensor *values;
  gf_shape shape;  // Its elements may be too many to count.
} gf_sparse;

static inline const int64_t *gf_index_at(gf_coordinates indices, int64_t entry) {
  return indices.items + entry * indices.rank;
}

// Reads an int64 vector of sizes.
gf_status gf_read_sizes(const gf_tensor *sizes, gf_shape *shape);

// Reads parts that inference has checked, and that are `step` tensors apart.
gf_status gf_read_sparse(const gf_tensor *indices, int step, gf_sparse *sparse);

// Refuses an index outside the shape; and, if `ordered`, one that does not follow the one before.
gf_status gf_check_sparse(const gf_context *context, const gf_sparse *sparse, bool ordered);

// Negative, zero or positive, in row-major order.
static inline int gf_compare_indices(const int64_t *a, const int64_t *b, int rank) {
  for (int axis = 0; axis < rank; axis++) {
    if (a[axis] != b[axis]) {
      return a[axis] < b[axis] ? -1 : 1;
    }
  }
  return 0;
}

// Where an index that lies inside the shape's first `rank` axes is among their elements.
static inline int64_t gf_flat_index(const int64_t *index, const gf_shape *shape, int rank) {
  int64_t flat = 0;
  for (int axis = 0; axis < rank; axis++) {
    flat = flat * shape->dims[axis] + index[axis];
  }
  return flat;
}

// The entries in row-major order; equal ones keep theirs. Unless `strings` is null, each entry's
// string counts as one more axis.
gf_status gf_sort_entries(const gf_kernel_call *call, gf_coordinates indices,
                          const gf_bytes *strings, int64_t **order);

// Entries that have the same index.
typedef struct GF_NAMED_FIELDS gf_entry_groups {
  int64_t count;
  int64_t *firsts;    // An entry of each group, in row-major order.
  int64_t *of_entry;  // Each entry's group.
} gf_entry_groups;

gf_status gf_group_entries(const gf_kernel_call *call, gf_coordinates indices,
                           gf_entry_groups *groups);

// One ragged axis: row i has the items from at[i] up to at[i + 1].
typedef struct GF_NAMED_FIELDS gf_splits {
  const int64_t *at;
  int64_t rows, longest;
} gf_splits;

// Refuses splits that do not rise from 0, or that go past `items`.
gf_status gf_read_splits(const gf_kernel_call *call, const gf_tensor *tensor, int64_t items,
                         gf_splits *splits);

// The same for `levels` tensors of splits, which the values follow.
gf_status gf_read_nested_splits(const gf_kernel_call *call, const gf_tensor *tensors, int levels,
                                gf_splits *splits);

// From each entry's row, which is its first index. The rows must be in order.
gf_status gf_splits_of_rows(const gf_kernel_call *call, gf_coordinates indices, int64_t rows,
                            gf_splits *splits);

// For rows that all have one length.
gf_status gf_even_splits(const gf_kernel_call *call, int64_t rows, int64_t length,
                         gf_splits *splits);

// The bytes of one item along the first axis.
static inline size_t gf_row_bytes(const gf_tensor *tensor) {
  return (size_t)gf_shape_product(&tensor->shape, 1, tensor->shape.rank) *
         gf_dtype_size(tensor->dtype);
}

// Fills the vector `to` with the elements of `from` at `picks`. A negative pick takes the scalar
// `fallback`, or zero if that is null.
gf_status gf_pick_elements(const gf_context *context, const gf_tensor *to, const gf_tensor *from,
                           const int64_t *picks, const gf_tensor *fallback);

// Each of these allocates an output and fills it.
gf_status gf_output_ints(const gf_kernel_call *call, int output, const int64_t *items,
                         int64_t count);
gf_status gf_output_splits(const gf_kernel_call *call, int output, const int64_t *at, int64_t rows);
gf_status gf_output_picked(const gf_kernel_call *call, int output, const gf_tensor *from,
                           const int64_t *picks, int64_t count);
gf_status gf_output_indices(const gf_kernel_call *call, int output, gf_coordinates from,
                            const int64_t *picks, int64_t count);

// The indices [row, place in the row] of a matrix whose rows are filled from the left.
gf_status gf_output_row_indices(const gf_kernel_call *call, int output, gf_splits splits);
