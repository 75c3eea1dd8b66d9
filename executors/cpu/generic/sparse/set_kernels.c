// Kernels for which the last axis of a tensor holds a set, or a sequence. The other axes name its
// group.
#include <inttypes.h>

#include "core/ops/sparse/set.h"
#include "executors/cpu/generic/move.h"
#include "executors/cpu/generic/operands.h"
#include "executors/cpu/generic/sparse/sparse.h"

// The members of all operands, the first one's first. A key is [group, number], where a string's
// number is zero.
typedef struct GF_NAMED_FIELDS members {
  gf_shape groups;
  int64_t *keys, count, in_first;
  gf_tensor values;
} members;

static gf_status add_members(const gf_kernel_call *call, const gf_tensor *operand, bool is_dense,
                             members *all) {
  gf_sparse set = {.values = operand, .shape = operand->shape};
  GF_TRY(is_dense ? GF_OK : gf_read_sparse(operand, 1, &set));
  GF_TRY(gf_check_sparse(call->context, &set, gf_attr_bool(call->node, "validate_indices")));
  const int64_t length = set.shape.dims[--set.shape.rank];
  GF_REQUIRE(gf_shape_merge(&all->groups, &set.shape), "the sets are arranged as %s and as %s",
             GF_SHAPE_TEXT(&all->groups), GF_SHAPE_TEXT(&set.shape));
  GF_REQUIRE(gf_shape_elements(&set.shape) < INT64_MAX, "shape %s has too many sets",
             GF_SHAPE_TEXT(&set.shape));
  const gf_tensor *values = set.values;
  GF_TRY(gf_copy_polled(call->context,
                        (char *)all->values.data + all->count * gf_dtype_size(values->dtype),
                        values->data, gf_tensor_bytes(values)));
  GF_POLLED_FOR_ROWS(call->context, i, 0, gf_tensor_elements(values), set.shape.rank + 4) {
    int64_t *key = all->keys + 2 * all->count++;
    key[0] = is_dense ? i / length
                      : gf_flat_index(gf_index_at(set.indices, i), &set.shape, set.shape.rank);
    key[1] = values->dtype == GF_STRING ? 0 : gf_tensor_int(values, i);
  }
  return GF_OK;
}

static gf_status read_members(const gf_kernel_call *call, int dense_count, members *all) {
  int64_t count = 0;
  for (int i = 0; i < call->input_count; i += i < dense_count ? 1 : 3) {
    count += gf_tensor_elements(&call->inputs[i + (i >= dense_count)]);
  }
  *all = (members){.groups = GF_UNKNOWN_SHAPE};
  GF_NEW_UNSET(all->keys, call->scratch, 2 * count);
  GF_TRY(gf_tensor_in_arena_polled(call->context, call->scratch,
                                   call->inputs[dense_count == 0].dtype, &GF_SHAPE(count),
                                   &all->values));
  for (int i = 0; i < call->input_count; i += i < dense_count ? 1 : 3) {
    GF_TRY(add_members(call, &call->inputs[i], i < dense_count, all));
    all->in_first = i == 0 ? all->count : all->in_first;
  }
  return GF_OK;
}

// Lists, in order, one of each run of equal members whose case is among `kept`.
static gf_status choose_members(const gf_kernel_call *call, const members *all, unsigned kept,
                                int64_t **chosen, int64_t *count) {
  const gf_coordinates keys = {.items = all->keys, .count = all->count, .rank = 2};
  const gf_bytes *strings = all->values.dtype == GF_STRING ? all->values.data : NULL;
  GF_TRY(gf_sort_entries(call, keys, strings, chosen));
  int64_t *order = *chosen;
  unsigned holders = 0;
  *count = 0;
  GF_POLLED_FOR(call->context, i, 0, all->count) {
    holders |= order[i] < all->in_first ? GF_IN_FIRST : GF_IN_SECOND;
    bool repeats =
        i + 1 < all->count &&
        gf_compare_indices(gf_index_at(keys, order[i]), gf_index_at(keys, order[i + 1]), 2) == 0;
    if (repeats && strings) {
      GF_TRY(gf_equal_polled(call->context, strings[order[i]], strings[order[i + 1]], &repeats));
    }
    if (!repeats) {
      order[*count] = order[i];
      *count += kept >> holders & 1;
      holders = 0;
    }
  }
  return GF_OK;
}

static gf_status run_set_operation(const gf_kernel_call *call) {
  const gf_set_params *params = call->params;
  members all;
  int64_t *chosen, count, place = 0, largest = 0;
  GF_TRY(read_members(call, params->dense_count, &all));
  GF_TRY(choose_members(call, &all, params->kept, &chosen, &count));
  const int last = all.groups.rank;
  GF_TRY(gf_kernel_allocate(call, 0, &GF_SHAPE(count, last + 1)));
  GF_POLLED_FOR_ROWS(call->context, i, 0, count, 4 * last) {
    int64_t *index = (int64_t *)call->outputs->data + i * (last + 1);
    int64_t group = all.keys[2 * chosen[i]];
    place = i > 0 && group == all.keys[2 * chosen[i - 1]] ? place + 1 : 0;
    largest = GF_MAX(largest, place + 1);
    index[last] = place;
    for (int axis = last - 1; axis >= 0; axis--) {
      index[axis] = group % all.groups.dims[axis];
      group /= all.groups.dims[axis];
    }
  }
  all.groups.dims[last] = largest;
  GF_TRY(gf_output_picked(call, 1, &all.values, chosen, count));
  return gf_output_ints(call, 2, all.groups.dims, last + 1);
}

static gf_status run_set_size(const gf_kernel_call *call) {
  members all;
  int64_t *chosen, count;
  GF_TRY(read_members(call, 0, &all));
  GF_TRY(choose_members(call, &all, 1 << GF_IN_FIRST, &chosen, &count));
  GF_TRY(gf_kernel_allocate(call, 0, &all.groups));
  GF_TRY(gf_fill_tensor(call->context, call->outputs, NULL));
  GF_POLLED_FOR(call->context, i, 0, count) {
    ((int32_t *)call->outputs->data)[all.keys[2 * chosen[i]]]++;
  }
  return GF_OK;
}

// The entries of one group: `count` of them, from `first` on.
typedef struct GF_NAMED_FIELDS sequence {
  gf_sparse all;
  int64_t first, count;
} sequence;

static gf_status same_symbol(const gf_context *context, const gf_tensor *a, int64_t i,
                             const gf_tensor *b, int64_t j, bool *same) {
  const size_t size = gf_dtype_size(a->dtype);
  if (a->dtype == GF_STRING) {
    return gf_equal_polled(context, ((const gf_bytes *)a->data)[i], ((const gf_bytes *)b->data)[j],
                           same);
  }
  *same = gf_dtype_in(a->dtype, GF_FLOAT_TYPES)
              ? gf_tensor_real(a, i) == gf_tensor_real(b, j)
              : memcmp((char *)a->data + i * size, (char *)b->data + j * size, size) == 0;
  return GF_OK;
}

// Levenshtein's distance, in costs[b->count].
static gf_status count_edits(const gf_context *context, const sequence *a, const sequence *b,
                             int64_t *costs) {
  GF_POLLED_FOR(context, j, 0, b->count + 1) {
    costs[j] = j;
  }
  GF_POLLED_FOR(context, i, 0, a->count) {
    int64_t diagonal = costs[0]++;
    GF_POLLED_FOR_ROWS(context, j, 0, b->count, 4) {
      bool same;
      GF_TRY(same_symbol(context, a->all.values, a->first + i, b->all.values, b->first + j, &same));
      const int64_t replacing = diagonal + !same;
      diagonal = costs[j + 1];
      costs[j + 1] = GF_MIN(GF_MIN(costs[j], diagonal) + 1, replacing);
    }
  }
  return GF_OK;
}

// Moves on to a group, which may be empty.
static gf_status enter_group(const gf_context *context, const gf_shape *shape, int64_t group,
                             sequence *run) {
  const gf_coordinates indices = run->all.indices;
  run->first += run->count;
  run->count = 0;
  while (run->first + run->count < indices.count &&
         gf_flat_index(gf_index_at(indices, run->first + run->count), shape, shape->rank) ==
             group) {
    GF_TRY(gf_poll_after(context, indices.rank));
    run->count++;
  }
  return GF_OK;
}

static gf_status run_edit_distance(const gf_kernel_call *call) {
  const bool normalizes = gf_attr_bool(call->node, "normalize");
  sequence guess = {}, truth = {};
  GF_TRY(gf_read_sparse(call->inputs, 1, &guess.all));
  GF_TRY(gf_read_sparse(&call->inputs[3], 1, &truth.all));
  GF_TRY(gf_check_sparse(call->context, &guess.all, true));
  GF_TRY(gf_check_sparse(call->context, &truth.all, true));
  gf_shape shape = {.rank = guess.all.shape.rank - 1};
  for (int axis = 0; axis < shape.rank; axis++) {
    shape.dims[axis] = GF_MAX(guess.all.shape.dims[axis], truth.all.shape.dims[axis]);
  }
  int64_t *costs;
  GF_NEW_UNSET(costs, call->scratch, truth.all.indices.count + 1);
  GF_TRY(gf_kernel_allocate(call, 0, &shape));
  GF_POLLED_FOR_ROWS(call->context, group, 0, gf_shape_elements(&shape), 2 * shape.rank) {
    GF_TRY(enter_group(call->context, &shape, group, &guess));
    GF_TRY(enter_group(call->context, &shape, group, &truth));
    GF_TRY(count_edits(call->context, &guess, &truth, costs));
    const float edits = (float)costs[truth.count];
    ((float *)call->outputs->data)[group] =
        normalizes && edits > 0 ? edits / (float)truth.count : edits;
  }
  return GF_OK;
}

static const gf_kernel kernels[] = {
    {"DenseToDenseSetOperation", run_set_operation},
    {"DenseToSparseSetOperation", run_set_operation},
    {"SparseToSparseSetOperation", run_set_operation},
    {"SetSize", run_set_size},
    {"EditDistance", run_edit_distance},
};

GF_KERNEL_FAMILY(set, kernels);
