// Kernels that choose elements by their values.
#include <inttypes.h>
#include <math.h>

#include "executors/cpu/generic/array/indexed.h"
#include "executors/cpu/generic/array/row_set.h"
#include "executors/cpu/generic/conversion.h"
#include "executors/cpu/generic/move.h"
#include "executors/cpu/generic/operands.h"
#include "executors/cpu/threads/team.h"

// One byte an element, which is one if the element is not zero.
static gf_status flag_nonzero(const gf_kernel_call *call, const uint8_t **flags) {
  gf_tensor parts = *call->inputs, truths;
  int64_t count = gf_tensor_elements(&parts);
  bool is_complex = gf_dtype_in(parts.dtype, GF_COMPLEX_TYPES);
  if (is_complex) {
    parts.dtype = parts.dtype == GF_COMPLEX64 ? GF_FLOAT : GF_DOUBLE;
    parts.shape = GF_SHAPE(count, 2);
  }
  GF_TRY(gf_operand_as(call, &parts, GF_BOOL, &truths));
  uint8_t *bytes = truths.data;
  GF_POLLED_FOR(call->context, i, 0, is_complex ? count : 0) {
    bytes[i] = bytes[2 * i] | bytes[2 * i + 1];
  }
  *flags = bytes;
  return GF_OK;
}

// Lists the set flags of a span, and gives how many there are. Each position is written and only
// some are kept, since a branch would be mispredicted; so `positions` needs room for one more.
static int64_t list_set_flags(const uint8_t *flags, int64_t length, int64_t *positions) {
  enum { WORD = sizeof(uint64_t) };
  int64_t found = 0;
  for (int64_t first = 0; first < length; first += WORD) {
    uint64_t any = 1;
    if (first + WORD <= length) {
      memcpy(&any, flags + first, WORD);
    }
    for (int64_t i = first, end = any ? GF_MIN(first + WORD, length) : 0; i < end; i++) {
      positions[found] = i;
      found += flags[i] != 0;
    }
  }
  return found;
}

static gf_status where(const gf_kernel_call *call) {
  const gf_shape *shape = &call->inputs->shape;
  const uint8_t *flags;
  GF_TRY(flag_nonzero(call, &flags));
  int64_t count = gf_shape_elements(shape), found = 0;
  GF_POLLED_FOR(call->context, i, 0, count) {
    found += flags[i] != 0;
  }
  GF_TRY(gf_kernel_allocate(call, 0, &GF_SHAPE(found, shape->rank)));
  int rank = shape->rank;
  int64_t length = gf_shape_dim(shape, -1), at[GF_MAX_RANK] = {0}, *columns;
  GF_NEW_UNSET(columns, call->scratch, GF_MIN(GF_POLL_SPAN, found) + 1);
  for (int64_t *next = call->outputs->data, *end = next + found * rank; next < end;
       flags += length) {
    GF_FOR_EACH_SPAN(call->context, span, length, rank) {
      int64_t listed = list_set_flags(flags + span.first, span.count, columns);
      for (int axis = 0; axis < rank; axis++) {
        for (int64_t i = 0; i < listed; i++) {
          next[i * rank + axis] = axis < rank - 1 ? at[axis] : span.first + columns[i];
        }
      }
      next += listed * rank;
    }
    for (int axis = rank - 2; axis >= 0 && ++at[axis] == shape->dims[axis]; axis--) {
      at[axis] = 0;
    }
  }
  return GF_OK;
}

// Gives elements keys that are equal just where the elements compare equal. `nans` counts the NaNs
// so far, each of which is unlike any other.
static gf_status make_keys(const gf_kernel_call *call, const gf_tensor *tensor, int64_t *nans,
                           gf_tensor *keys) {
  if (!gf_dtype_in(tensor->dtype, GF_FLOAT_TYPES)) {
    return gf_operand_as(call, tensor, GF_INT64, keys);
  }
  GF_TRY(gf_tensor_in_arena(call->scratch, GF_INT64, &tensor->shape, keys));
  gf_tensor reals;
  GF_TRY(gf_operand_as(call, tensor, GF_DOUBLE, &reals));
  GF_POLLED_FOR(call->context, i, 0, gf_tensor_elements(tensor)) {
    int64_t *key = (int64_t *)keys->data + i;
    double value = ((const double *)reals.data)[i] + 0.0;  // Minus zero becomes zero.
    memcpy(key, &value, sizeof value);
    *key = isnan(value) ? INT64_MAX - (*nans)++ : *key;  // These are the bits of NaNs too.
  }
  return GF_OK;
}

// Each element as a row of its own.
static gf_status key_rows(const gf_kernel_call *call, const gf_tensor *vector, int64_t *nans,
                          gf_keyed_rows *rows) {
  *rows = (gf_keyed_rows){.count = gf_tensor_elements(vector), .length = 1};
  if (vector->dtype == GF_STRING) {
    rows->strings = vector->data;
    return GF_OK;
  }
  gf_tensor keys;
  GF_TRY(make_keys(call, vector, nans, &keys));
  rows->keys = keys.data;
  return GF_OK;
}

static gf_status output_numbers(const gf_kernel_call *call, int output, int64_t *numbers,
                                int64_t count) {
  GF_TRY(gf_kernel_allocate(call, output, &GF_SHAPE(count)));
  return gf_convert_tensor(
      call->context, &(gf_tensor){.dtype = GF_INT64, .shape = GF_SHAPE(count), .data = numbers},
      &call->outputs[output]);
}

// Outputs the slices of `source` at those positions along an axis.
static gf_status output_slices(const gf_kernel_call *call, int output, const gf_tensor *source,
                               int axis, const int64_t *positions, int64_t count) {
  gf_shape shape = source->shape;
  shape.dims[axis] = count;
  GF_TRY(gf_kernel_allocate(call, output, &shape));
  size_t bytes = gf_shape_product(&shape, axis + 1, shape.rank) * gf_dtype_size(source->dtype);
  return gf_gather_rows(call->context, (gf_row_gather){.to = call->outputs[output].data,
                                                       .from = source->data,
                                                       .indices = positions,
                                                       .batch = 1,
                                                       .outer = gf_shape_product(&shape, 0, axis),
                                                       .limit = source->shape.dims[axis],
                                                       .count = count,
                                                       .row_bytes = bytes});
}

static gf_status unique(const gf_kernel_call *call) {
  const gf_shape *shape = &call->inputs->shape;
  int axis = ((const gf_axis_params *)call->params)->axis;
  int64_t outer = gf_shape_product(shape, 0, axis), rows = shape->dims[axis];
  int64_t inner = gf_shape_product(shape, axis + 1, shape->rank), *numbers, *counts;
  gf_keyed_rows keyed;
  gf_row_set set;
  GF_TRY(key_rows(call, call->inputs, &(int64_t){0}, &keyed));
  if (keyed.strings && outer * inner != 1) {  // In a longer row, a string's key is its number.
    GF_NEW_UNSET(numbers, call->scratch, keyed.count);
    GF_TRY(gf_row_set_create(call, keyed, numbers, &set));
    keyed = (gf_keyed_rows){.keys = numbers};
  }
  if (outer > 1) {
    gf_tensor keys = {.dtype = GF_INT64,
                      .shape = GF_SHAPE(outer, rows, inner),
                      .data = (void *)keyed.keys},
              by_row;
    GF_TRY(gf_tensor_in_arena(call->scratch, GF_INT64, &GF_SHAPE(rows, outer, inner), &by_row));
    GF_TRY(gf_transpose(call->context, &by_row, &keys, (int[]){1, 0, 2}));
    keyed.keys = by_row.data;
  }
  keyed.count = rows;
  keyed.length = outer * inner;
  GF_NEW_UNSET(numbers, call->scratch, rows);
  GF_TRY(gf_row_set_create(call, keyed, numbers, &set));
  GF_TRY(output_slices(call, 0, call->inputs, axis, set.firsts, set.count));
  GF_TRY(output_numbers(call, 1, numbers, rows));
  if (call->output_count == 2) {
    return GF_OK;
  }
  GF_NEW_POLLED(call->context, counts, call->scratch, set.count);
  GF_POLLED_FOR(call->context, row, 0, rows) {
    counts[numbers[row]]++;
  }
  return output_numbers(call, 2, counts, set.count);
}

static gf_status list_diff(const gf_kernel_call *call) {
  int64_t nans = 0, *kept, count = 0;
  gf_keyed_rows given, unwanted;
  gf_row_set set;
  GF_TRY(key_rows(call, &call->inputs[0], &nans, &given));
  GF_TRY(key_rows(call, &call->inputs[1], &nans, &unwanted));
  GF_TRY(gf_row_set_create(call, unwanted, NULL, &set));
  GF_NEW_UNSET(kept, call->scratch, given.count);
  GF_TRY(gf_row_set_find(call->context, &set, given, kept));
  GF_POLLED_FOR(call->context, i, 0, given.count) {
    const bool is_absent = kept[i] < 0;
    kept[count] = i;
    count += is_absent;
  }
  GF_TRY(output_slices(call, 0, call->inputs, 0, kept, count));
  return output_numbers(call, 1, kept, count);
}

// `data` with one leading axis in place of those that `indices` has.
static gf_tensor as_rows(const gf_tensor *data, const gf_tensor *indices) {
  gf_tensor rows = {
      .dtype = data->dtype, .shape = GF_SHAPE(gf_tensor_elements(indices)), .data = data->data};
  for (int i = indices->shape.rank; i < data->shape.rank; i++) {
    rows.shape.dims[rows.shape.rank++] = data->shape.dims[i];
  }
  return rows;
}

// Each span of rows is counted, and then dealt out, by one task.
typedef struct GF_NAMED_FIELDS dealing {
  const gf_kernel_call *call;
  int64_t span, pitch;
  size_t row_bytes;
  int64_t *counts;  // By span and part. One more part stands for those that do not exist.
  char **ends;
} dealing;

static void count_parts(void *argument, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const dealing *job = argument;
  const uint32_t *parts = job->call->inputs[1].data, none = (uint32_t)job->call->output_count;
  int64_t *counts = job->counts + begin / job->span * job->pitch;
  for (int64_t i = begin; i < end; i++) {
    counts[GF_MIN(parts[i], none)]++;
  }
}

static gf_status deal_parts(void *argument, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const dealing *job = argument;
  const gf_tensor *inputs = job->call->inputs;
  return gf_deal_rows(job->call->context, job->ends + begin / job->span * job->pitch,
                      (const int32_t *)inputs[1].data + begin,
                      (const char *)inputs->data + begin * job->row_bytes, end - begin,
                      job->row_bytes);
}

static gf_status partition(const gf_kernel_call *call) {
  gf_shape shape = as_rows(&call->inputs[0], &call->inputs[1]).shape;
  const int32_t *parts = call->inputs[1].data;
  const int64_t count = shape.dims[0], length = gf_shape_product(&shape, 1, shape.rank);
  dealing job = {.call = call,
                 .pitch = call->output_count + 1 + GF_ALIGNMENT / sizeof(int64_t),
                 .row_bytes = length * gf_dtype_size(call->inputs->dtype)};
  job.span = GF_MAX(gf_grain_for(length), 4 * job.pitch);
  const int64_t cells = gf_ceil_div(count, job.span) * job.pitch;
  GF_NEW_POLLED(call->context, job.counts, call->scratch, cells);
  GF_NEW_UNSET(job.ends, call->scratch, cells);
  GF_TRY(gf_parallel_for(call->context, count, job.span, count_parts, &job));
  for (int64_t i = 0; i < count;
       i += job.counts[i / job.span * job.pitch + call->output_count] ? 1 : job.span) {
    GF_REQUIRE(parts[i] >= 0 && parts[i] < call->output_count, "partition %d is outside [0, %d)",
               parts[i], call->output_count);
  }
  for (int part = 0; part < call->output_count; part++) {
    GF_TRY(gf_poll_after(call->context, cells / job.pitch + 1));
    shape.dims[0] = 0;
    for (int64_t cell = part; cell < cells; cell += job.pitch) {
      shape.dims[0] += job.counts[cell];
    }
    GF_TRY(gf_kernel_allocate(call, part, &shape));
    for (int64_t cell = part, row = 0; cell < cells; row += job.counts[cell], cell += job.pitch) {
      job.ends[cell] = job.counts[cell] && length
                           ? (char *)call->outputs[part].data + row * job.row_bytes
                           : NULL;
    }
  }
  return gf_parallel_try(call->context, length ? count : 0, job.span, deal_parts, &job);
}

static gf_status stitch(const gf_kernel_call *call) {
  int count = call->input_count / 2;
  gf_shape shape = as_rows(&call->inputs[count], &call->inputs[0]).shape;
  shape.dims[0] = 0;
  for (int part = 0; part < count; part++) {
    const int32_t *indices = call->inputs[part].data;
    int32_t least = 0, most = -1;
    GF_POLLED_FOR(call->context, i, 0, gf_tensor_elements(&call->inputs[part])) {
      least = GF_MIN(least, indices[i]);
      most = GF_MAX(most, indices[i]);
    }
    GF_REQUIRE(least == 0, "index %d is negative", least);
    shape.dims[0] = GF_MAX(shape.dims[0], (int64_t)most + 1);
  }
  GF_TRY(gf_kernel_allocate(call, 0, &shape));
  GF_TRY(gf_fill_tensor(call->context, call->outputs, NULL));
  size_t bytes = gf_shape_product(&shape, 1, shape.rank) * gf_dtype_size(call->outputs->dtype);
  for (int part = 0; part < count; part++) {
    const char *data = call->inputs[count + part].data;
    for (int64_t at = 0, rows = gf_tensor_elements(&call->inputs[part]); bytes && at < rows;
         at += GF_INDEX_BLOCK) {
      int64_t room[GF_INDEX_BLOCK], some = GF_MIN(GF_INDEX_BLOCK, rows - at);
      GF_TRY(gf_place_rows(call->context, call->outputs->data,
                           gf_index_block(&call->inputs[part], at, some, room), data + at * bytes,
                           1, some, bytes));
    }
  }
  return GF_OK;
}

static const gf_kernel rows[] = {
    {"Where", where},
    {"Unique", unique},
    {"UniqueV2", unique},
    {"UniqueWithCounts", unique},
    {"UniqueWithCountsV2", unique},
    {"ListDiff", list_diff},
    {"DynamicPartition", partition},
    {"DynamicStitch", stitch},
    {"ParallelDynamicStitch", stitch},
};

GF_KERNEL_FAMILY(selection, rows);
