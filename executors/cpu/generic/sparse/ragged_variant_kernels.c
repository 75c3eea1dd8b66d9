// Ragged tensors in variants, through which map_fn passes their rows. Such a variant is a
// serialized vector of strings: its splits and then its values, each serialized in turn.
#include <inttypes.h>

#include "core/ops/array/array_infer.h"
#include "executors/cpu/generic/move.h"
#include "executors/cpu/generic/sparse/packing.h"
#include "executors/cpu/generic/sparse/ragged.h"

static gf_status pack_ragged(const gf_kernel_call *call, const gf_tensor *parts, int count,
                             gf_bytes *variant) {
  gf_bytes messages[GF_MAX_RANK];
  for (int i = 0; i < count; i++) {
    GF_TRY(gf_pack_tensor(call, &parts[i], &messages[i]));
  }
  return gf_pack_tensor(
      call, &(gf_tensor){.dtype = GF_STRING, .shape = GF_SHAPE(count), .data = messages}, variant);
}

// The row has one ragged axis fewer, and splits that start from 0 again.
static gf_status pack_row(const gf_kernel_call *call, const gf_splits *splits, int64_t row,
                          gf_bytes *variant) {
  const int levels = call->input_count - 1;
  gf_tensor parts[GF_MAX_RANK];
  if (levels == 0) {
    *parts = gf_rows_of(call->inputs, row, row + 1);
    gf_shape_remove(&parts->shape, 0);
    return pack_ragged(call, parts, 1, variant);
  }
  int64_t first = splits->at[row], end = splits->at[row + 1];
  for (int level = 1; level < levels; level++) {
    const int64_t *at = splits[level].at;
    gf_tensor *own = &parts[level - 1];
    GF_TRY(gf_tensor_in_arena(call->scratch, call->inputs->dtype, &GF_SHAPE(end - first + 1), own));
    GF_POLLED_FOR(call->context, i, first, end + 1) {
      gf_tensor_set_int(own, i - first, at[i] - at[first]);
    }
    first = at[first];
    end = at[end];
  }
  parts[levels - 1] = gf_rows_of(&call->inputs[levels], first, end);
  return pack_ragged(call, parts, levels, variant);
}

static gf_status run_to_variant(const gf_kernel_call *call) {
  const int levels = call->input_count - 1;
  gf_splits splits[GF_MAX_RANK] = {0};
  gf_bytes *variants;
  GF_TRY(gf_read_nested_splits(call, call->inputs, levels, splits));
  if (!gf_attr_bool(call->node, "batched_input")) {
    GF_TRY(gf_output_packed(call, &GF_SCALAR_SHAPE, &variants));
    return pack_ragged(call, call->inputs, call->input_count, variants);
  }
  const int64_t rows = levels > 0 ? splits->rows : call->inputs->shape.dims[0];
  GF_TRY(gf_output_packed(call, &GF_SHAPE(rows), &variants));
  for (int64_t row = 0; row < rows; row++) {
    GF_TRY(pack_row(call, splits, row, &variants[row]));
  }
  return GF_OK;
}

// The variants' parts, which have `levels` ragged axes each.
typedef struct GF_NAMED_FIELDS contents {
  int64_t count;
  int levels;
  gf_split_run *runs;  // By level, then by variant.
  gf_tensor *values;
} contents;

static gf_status unpack_ragged(const gf_kernel_call *call, const contents *all, int64_t index) {
  gf_tensor list, parts[GF_MAX_RANK];
  gf_splits splits[GF_MAX_RANK] = {0};
  GF_TRY(gf_unpack_tensor(call, ((const gf_bytes *)call->inputs->data)[index], GF_STRING, &list));
  GF_REQUIRE(gf_tensor_elements(&list) == all->levels + 1,
             "variant %" PRId64 " has ragged rank %" PRId64 ", but must have %d", index,
             gf_tensor_elements(&list) - 1, all->levels);
  const gf_tensor *outputs = &call->outputs[call->output_count - 1 - all->levels];
  for (int i = 0; i <= all->levels; i++) {
    GF_TRY(gf_unpack_tensor(call, ((const gf_bytes *)list.data)[i], outputs[i].dtype, &parts[i]));
    GF_REQUIRE(i < all->levels ? parts[i].shape.rank == 1 : parts[i].shape.rank > 0 || i == 0,
               "variant %" PRId64 " does not hold a ragged tensor", index);
  }
  GF_TRY(gf_read_nested_splits(call, parts, all->levels, splits));
  for (int level = 0; level < all->levels; level++) {
    all->runs[level * all->count + index] =
        (gf_split_run){.at = splits[level].at, .rows = splits[level].rows};
  }
  all->values[index] = parts[all->levels];
  return GF_OK;
}

// The last of the input's axes is ragged: each variant is a row.
static gf_status output_outer_splits(const gf_kernel_call *call, const contents *all) {
  int64_t *at;
  GF_NEW_POLLED(call->context, at, call->scratch, all->count + 1);
  GF_POLLED_FOR(call->context, i, 0, all->count) {
    GF_REQUIRE(all->values[i].shape.rank > 0, "a scalar cannot be a row of a ragged tensor");
    at[i + 1] =
        gf_saturating_add(at[i], all->levels ? all->runs[i].rows : all->values[i].shape.dims[0]);
  }
  GF_TRY(gf_output_even_splits(call, &call->inputs->shape));
  return gf_output_splits(call, call->inputs->shape.rank - 1, at, all->count);
}

static gf_status run_from_variant(const gf_kernel_call *call) {
  const int outer = call->inputs->shape.rank, last = call->output_count - 1;
  contents all = {.count = gf_tensor_elements(call->inputs), .levels = GF_MAX(last - outer, 0)};
  GF_NEW_UNSET(all.runs, call->scratch, all.count * all.levels);
  GF_NEW_UNSET(all.values, call->scratch, all.count);
  for (int64_t i = 0; i < all.count; i++) {
    GF_TRY(unpack_ragged(call, &all, i));
  }
  if (last == 0 && outer == 0) {
    GF_TRY(gf_kernel_allocate(call, 0, &all.values->shape));
    return gf_move_all(call->context, call->outputs, all.values);
  }
  // Without ragged axes, the values are stacked.
  GF_POLLED_FOR_ROWS(call->context, i, 0, last == 0 ? all.count : 0, GF_MAX_RANK) {
    GF_TRY(gf_shape_insert(&all.values[i].shape, 0, 1));
  }
  GF_TRY(last > 0 && outer > 0 ? output_outer_splits(call, &all) : GF_OK);
  for (int level = 0; level < all.levels; level++) {
    GF_TRY(gf_output_joined_splits(call, outer + level, all.runs + level * all.count, all.count));
  }
  return all.count > 0 ? gf_output_joined(call, last, all.values, 1, all.count)
                       : gf_kernel_allocate(call, last, &GF_SHAPE(0));
}

static const gf_kernel kernels[] = {
    {"RaggedTensorToVariant", run_to_variant},
    {"RaggedTensorFromVariant", run_from_variant},
};

GF_KERNEL_FAMILY(ragged_variant, kernels);
