// Kernels that make ragged tensors, choose their rows, or turn them into dense and sparse ones.
#include "executors/cpu/generic/sparse/ragged.h"

#include <inttypes.h>
#include <math.h>

#include "core/ops/sparse/ragged.h"
#include "executors/cpu/generic/move.h"
#include "executors/cpu/generic/operands.h"

enum { START, LIMIT, DELTA };

static int64_t integer_of_row(const gf_tensor *input, int64_t row) {
  return gf_tensor_int(input, input->shape.rank ? row : 0);
}

static double real_of_row(const gf_tensor *input, int64_t row) {
  return gf_tensor_real(input, input->shape.rank ? row : 0);
}

// One step of arithmetic in double, rounded to float, is that step in float.
static double rounded(double value, gf_dtype dtype) {
  return dtype == GF_FLOAT ? (float)value : value;
}

static gf_status range_length(const gf_tensor *inputs, int64_t row, int64_t *length) {
  const double step = real_of_row(&inputs[DELTA], row);
  GF_REQUIRE(step != 0, "delta must not be 0");
  if (gf_dtype_in(inputs->dtype, GF_INDEX_TYPES)) {
    const int64_t delta = integer_of_row(&inputs[DELTA], row);
    const int64_t low = integer_of_row(&inputs[delta > 0 ? START : LIMIT], row);
    const int64_t high = integer_of_row(&inputs[delta > 0 ? LIMIT : START], row);
    const uint64_t stride = delta > 0 ? (uint64_t)delta : -(uint64_t)delta;
    const uint64_t count = high > low ? ((uint64_t)high - (uint64_t)low - 1) / stride + 1 : 0;
    *length = (int64_t)GF_MIN(count, (uint64_t)INT64_MAX);
    return GF_OK;
  }
  const double span = real_of_row(&inputs[LIMIT], row) - real_of_row(&inputs[START], row);
  const double count = ceil(rounded(rounded(span, inputs->dtype) / step, inputs->dtype));
  GF_REQUIRE(count < 0x1p62, "a range has %g values", count);
  *length = count > 0 ? (int64_t)count : 0;
  return GF_OK;
}

static gf_status fill_range(const gf_kernel_call *call, int64_t row, int64_t first, int64_t end) {
  gf_tensor *values = &call->outputs[1];
  if (gf_dtype_in(values->dtype, GF_INDEX_TYPES)) {
    const uint64_t start = (uint64_t)integer_of_row(&call->inputs[START], row);
    const uint64_t delta = (uint64_t)integer_of_row(&call->inputs[DELTA], row);
    GF_POLLED_FOR(call->context, i, first, end) {
      const uint64_t value = start + (uint64_t)(i - first) * delta;
      if (values->dtype == GF_INT64) {
        ((uint64_t *)values->data)[i] = value;
      } else {
        ((uint32_t *)values->data)[i] = (uint32_t)value;
      }
    }
    return GF_OK;
  }
  const double delta = real_of_row(&call->inputs[DELTA], row);
  double value = real_of_row(&call->inputs[START], row);
  GF_POLLED_FOR(call->context, i, first, end) {
    gf_tensor_set_real(values, i, value);
    value = rounded(value + delta, values->dtype);
  }
  return GF_OK;
}

static gf_status run_range(const gf_kernel_call *call) {
  int64_t rows = 1, *splits;
  for (int i = 0; i < call->input_count; i++) {
    rows = call->inputs[i].shape.rank ? call->inputs[i].shape.dims[0] : rows;
  }
  GF_NEW_POLLED(call->context, splits, call->scratch, rows + 1);
  GF_POLLED_FOR_ROWS(call->context, row, 0, rows, 8) {
    int64_t length;
    GF_TRY(range_length(call->inputs, row, &length));
    splits[row + 1] = gf_saturating_add(splits[row], length);
  }
  GF_TRY(gf_output_splits(call, 0, splits, rows));
  GF_TRY(gf_kernel_allocate(call, 1, &GF_SHAPE(splits[rows])));
  GF_POLLED_FOR_ROWS(call->context, row, 0, rows, 4) {
    GF_TRY(fill_range(call, row, splits[row], splits[row + 1]));
  }
  return GF_OK;
}

gf_status gf_output_even_splits(const gf_kernel_call *call, const gf_shape *shape) {
  for (int axis = 1; axis < shape->rank; axis++) {
    gf_splits splits;
    GF_TRY(gf_even_splits(call, gf_shape_product(shape, 0, axis), shape->dims[axis], &splits));
    GF_TRY(gf_output_splits(call, axis - 1, splits.at, splits.rows));
  }
  return GF_OK;
}

gf_status gf_output_joined_splits(const gf_kernel_call *call, int output, const gf_split_run *runs,
                                  int64_t count) {
  int64_t rows = 0, *splits;
  GF_POLLED_FOR(call->context, i, 0, count) {
    rows = gf_saturating_add(rows, runs[i].rows);
  }
  GF_NEW_UNSET(splits, call->scratch, gf_saturating_add(rows, 1));
  int64_t *end = splits;
  *end = 0;
  GF_POLLED_FOR(call->context, i, 0, count) {
    GF_POLLED_FOR(call->context, row, 0, runs[i].rows) {
      end[1] = gf_saturating_add(*end, runs[i].at[row + 1] - runs[i].at[row]);
      end++;
    }
  }
  return gf_output_splits(call, output, splits, rows);
}

// Each index chooses a run of rows at each level, and at last a run of values.
static gf_status run_gather(const gf_kernel_call *call) {
  const int levels = call->input_count - 2, last = call->output_count - 1;
  const gf_tensor *values = &call->inputs[levels], *indices = values + 1;
  const int64_t count = gf_tensor_elements(indices), *chosen;
  gf_splits splits[GF_MAX_RANK] = {0};
  gf_split_run *runs;
  GF_TRY(gf_read_nested_splits(call, call->inputs, levels, splits));
  GF_TRY(gf_operand_indices(call, levels + 1, &chosen));
  GF_NEW_UNSET(runs, call->scratch, count);
  GF_POLLED_FOR(call->context, i, 0, count) {
    GF_REQUIRE(chosen[i] >= 0 && chosen[i] < splits->rows,
               "index %" PRId64 " is outside [0, %" PRId64 ")", chosen[i], splits->rows);
    runs[i] = (gf_split_run){.at = splits->at + chosen[i], .rows = 1};
  }
  GF_TRY(gf_output_even_splits(call, &indices->shape));
  for (int level = 0; level < levels; level++) {
    GF_POLLED_FOR(call->context, i, 0, level > 0 ? count : 0) {
      runs[i] = (gf_split_run){.at = splits[level].at + *runs[i].at, .rows = gf_run_items(runs[i])};
    }
    const int output = last - levels + level;
    GF_TRY(output >= 0 ? gf_output_joined_splits(call, output, runs, count) : GF_OK);
  }
  gf_shape shape = values->shape;
  shape.dims[0] = 0;
  GF_POLLED_FOR(call->context, i, 0, count) {
    shape.dims[0] = gf_saturating_add(shape.dims[0], gf_run_items(runs[i]));
  }
  GF_TRY(gf_kernel_allocate(call, last, &shape));
  const size_t width = gf_row_bytes(values);
  char *to = call->outputs[last].data;
  GF_POLLED_FOR(call->context, i, 0, count) {
    const size_t size = (size_t)gf_run_items(runs[i]) * width;
    GF_TRY(gf_copy_polled(call->context, to, (char *)values->data + *runs[i].at * width, size));
    to += size;
  }
  return GF_OK;
}

static gf_status run_to_sparse(const gf_kernel_call *call) {
  const int levels = call->input_count - 1;
  const gf_tensor *values = &call->inputs[levels];
  const int rank = levels + values->shape.rank;
  gf_splits splits[GF_MAX_RANK] = {0};
  GF_TRY(gf_read_nested_splits(call, call->inputs, levels, splits));
  int64_t sizes[GF_MAX_RANK] = {splits->rows}, rows[GF_MAX_RANK] = {0};
  for (int level = 0; level < levels; level++) {
    const int64_t items = level + 1 < levels ? splits[level + 1].rows : values->shape.dims[0];
    GF_REQUIRE(splits[level].at[splits[level].rows] == items,
               "row splits must end at the number of items, %" PRId64, items);
    sizes[level + 1] = splits[level].longest;
  }
  memcpy(sizes + levels + 1, values->shape.dims + 1, (values->shape.rank - 1) * sizeof *sizes);
  const int64_t count = gf_tensor_elements(values);
  GF_TRY(gf_output_ints(call, 2, sizes, rank));
  GF_TRY(gf_kernel_allocate(call, 0, &GF_SHAPE(count, rank)));
  GF_TRY(gf_kernel_allocate(call, 1, &GF_SHAPE(count)));
  GF_POLLED_FOR_ROWS(call->context, i, 0, count, rank) {
    int64_t *index = (int64_t *)call->outputs->data + i * rank, item = i;
    for (int axis = rank - 1; axis > levels; axis--) {
      index[axis] = item % sizes[axis];
      item /= sizes[axis];
    }
    for (int level = levels - 1; level >= 0; level--) {
      while (splits[level].at[rows[level] + 1] <= item && GF_GOES_ON(call->context, 1)) {
        rows[level]++;
      }
      index[level + 1] = item - splits[level].at[rows[level]];
      item = rows[level];
    }
    index[0] = item;
  }
  return gf_move_all(call->context, &call->outputs[1], values);
}

// Gives the result's shape too.
static gf_status read_partitions(const gf_kernel_call *call, gf_splits *splits, gf_shape *shape) {
  const gf_padding_params *params = call->params;
  const gf_tensor *partitions = &call->inputs[GF_FIRST_PARTITION];
  int64_t rows =
      params->counts_rows ? gf_tensor_int(partitions++, 0) : gf_tensor_elements(partitions) - 1;
  GF_REQUIRE(rows >= 0, "it cannot have %" PRId64 " rows", rows);
  *shape = params->shape;
  shape->dims[0] = shape->dims[0] == GF_UNKNOWN ? rows : shape->dims[0];
  for (int level = 0; level < params->levels; level++) {
    if (params->by_row_ids[level]) {
      gf_coordinates ids = {.count = gf_tensor_elements(&partitions[level]), .rank = 1};
      GF_TRY(gf_operand_indices(call, (int)(partitions + level - call->inputs), &ids.items));
      GF_TRY(gf_splits_of_rows(call, ids, rows, &splits[level]));
    } else {
      GF_TRY(gf_read_splits(call, &partitions[level], INT64_MAX, &splits[level]));
      GF_REQUIRE(splits[level].rows == rows, "row splits have %" PRId64 " rows, not %" PRId64,
                 splits[level].rows, rows);
    }
    rows = splits[level].at[rows];
    int64_t *size = &shape->dims[level + 1];
    *size = *size == GF_UNKNOWN ? splits[level].longest : *size;
  }
  GF_REQUIRE(rows <= call->inputs[1].shape.dims[0], "the rows need %" PRId64 " values", rows);
  return GF_OK;
}

// Copies the items [first, end) of an axis to the result's row `place` of the axis before it.
static gf_status pad_items(const gf_kernel_call *call, const gf_splits *splits, int axis,
                           int64_t first, int64_t end, int64_t place, size_t width) {
  const gf_padding_params *params = call->params;
  const int64_t size = call->outputs->shape.dims[axis], count = GF_MIN(end - first, size);
  if (axis == params->levels) {
    return gf_copy_polled(call->context, (char *)call->outputs->data + place * size * width,
                          (const char *)call->inputs[1].data + first * width, count * width);
  }
  const int64_t *at = splits[axis].at + first;
  GF_POLLED_FOR(call->context, i, 0, count) {
    GF_TRY(pad_items(call, splits, axis + 1, at[i], at[i + 1], place * size + i, width));
  }
  return GF_OK;
}

static gf_status run_to_tensor(const gf_kernel_call *call) {
  const gf_tensor *values = &call->inputs[1], *fallback = &call->inputs[2];
  gf_splits splits[GF_MAX_RANK] = {0};
  gf_shape shape, both;
  GF_TRY(read_partitions(call, splits, &shape));
  GF_TRY(gf_shape_broadcast(&values->shape, &fallback->shape, &both));
  GF_REQUIRE(fallback->shape.rank < values->shape.rank && gf_shape_equal(&both, &values->shape),
             "a default of shape %s does not suit values of shape %s",
             GF_SHAPE_TEXT(&fallback->shape), GF_SHAPE_TEXT(&values->shape));
  GF_TRY(gf_kernel_allocate(call, 0, &shape));
  if (gf_tensor_elements(call->outputs) == 0) {
    return GF_OK;
  }
  GF_TRY(gf_broadcast(call->context, call->outputs, fallback));
  return pad_items(call, splits, 0, 0, splits->rows, 0, gf_row_bytes(values));
}

static const gf_kernel kernels[] = {
    {"RaggedRange", run_range, GF_INDEX_TYPES | GF_TYPE(FLOAT) | GF_TYPE(DOUBLE)},
    {"RaggedGather", run_gather},
    {"RaggedTensorToSparse", run_to_sparse},
    {"RaggedTensorToTensor", run_to_tensor},
};

GF_KERNEL_FAMILY(ragged, kernels);
