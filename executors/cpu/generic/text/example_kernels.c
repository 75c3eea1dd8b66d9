// Turns the columns that were read from examples into dense, sparse and ragged tensors. A single
// example has no batch axis.
#include <inttypes.h>

#include "executors/cpu/generic/move.h"
#include "executors/cpu/generic/sparse/sparse.h"
#include "executors/cpu/generic/text/example_reader.h"

// Copies `count` values, from `first` on, to the output's element `at`.
static gf_status store_values(const gf_context *context, const gf_tensor *output, int64_t at,
                              const void *values, int64_t first, int64_t count) {
  const size_t size = gf_dtype_size(output->dtype);
  return gf_copy_polled(context, (char *)output->data + at * size,
                        (const char *)values + first * size, count * size);
}

// `steps` is the size of an axis between the batch's and the feature's, if it is not negative.
static gf_status allocate_dense(const gf_kernel_call *call, int output, int64_t steps,
                                const gf_shape *each) {
  gf_shape shape = call->inputs->shape;
  GF_TRY(steps >= 0 ? gf_shape_append(&shape, steps) : GF_OK);
  for (int axis = 0; axis < each->rank; axis++) {
    GF_TRY(gf_shape_append(&shape, each->dims[axis]));
  }
  return gf_kernel_allocate(call, output, &shape);
}

static gf_status refuse_count(const gf_feature *feature, int64_t example, int64_t count) {
  return gf_invalid("example %" PRId64 " has %" PRId64 " values for shape %s", example, count,
                    GF_SHAPE_TEXT(feature->shape));
}

static gf_status store_dense(const gf_kernel_call *call, const gf_feature *feature,
                             const gf_feature_column *column) {
  const gf_tensor *fallback = &call->inputs[feature->default_input];
  const gf_tensor *output = &call->outputs[feature->values];
  const int64_t examples = gf_tensor_elements(call->inputs), *splits = column->splits.items;
  gf_shape each = *feature->shape;
  const bool padded = !gf_shape_is_known(&each);
  const int64_t unit = gf_shape_product(&each, padded, each.rank);
  if (padded) {
    each.dims[0] = column->longest / GF_MAX(unit, 1);
  }
  GF_TRY(allocate_dense(call, feature->values, -1, &each));
  if (unit > 0 && column->longest == unit && column->count == unit * examples) {
    return store_values(call->context, output, 0, column->values, 0, column->count);
  }
  GF_TRY(padded ? gf_fill_tensor(call->context, output, fallback) : GF_OK);
  const int64_t width = gf_shape_elements(&each);
  GF_POLLED_FOR(call->context, i, 0, examples) {
    const int64_t count = splits[i + 1] - splits[i];
    if (!padded && !column->present[i]) {
      GF_REQUIRE(gf_tensor_elements(fallback) > 0,
                 "it is missing from example %" PRId64 ", and has no default", i);
      GF_TRY(store_values(call->context, output, i * width, fallback->data, 0, width));
    } else if (count == unit || (padded && unit > 0 && count % unit == 0)) {
      GF_TRY(store_values(call->context, output, i * width, column->values, splits[i], count));
    } else {
      return refuse_count(feature, i, count);
    }
  }
  return GF_OK;
}

// `place` is the list's among the dense ones.
static gf_status may_be_missing(const gf_kernel_call *call, gf_bytes key, int place, bool *may) {
  const gf_example_params *params = call->params;
  const gf_bytes *keys = params->optional_keys.strings;
  int64_t count = params->optional_keys.count;
  if (params->optional_input != GF_NO_PORT) {
    const gf_tensor *input = &call->inputs[params->optional_input];
    if (input->dtype == GF_BOOL) {
      *may = gf_tensor_int(input, place);
      return GF_OK;
    }
    keys = input->data;
    count = gf_tensor_elements(input);
  }
  *may = false;
  for (int64_t i = 0; i < count && !*may; i++) {
    GF_TRY(gf_poll_after(call->context, 1));
    GF_TRY(gf_equal_polled(call->context, key, keys[i], may));
  }
  return GF_OK;
}

// Short lists are padded with zeros or empty strings.
static gf_status store_dense_list(const gf_kernel_call *call, const gf_feature *feature,
                                  const gf_feature_column *column, int place) {
  const gf_tensor *output = &call->outputs[feature->values];
  const int64_t unit = gf_shape_elements(feature->shape), *splits = column->splits.items;
  const int lengths = feature->others[0];
  bool optional;
  GF_TRY(may_be_missing(call, column->key, place, &optional));
  GF_TRY(allocate_dense(call, feature->values, column->most_steps, feature->shape));
  GF_TRY(gf_fill_tensor(call->context, output, NULL));
  GF_TRY(lengths == GF_NO_PORT ? GF_OK : gf_kernel_allocate(call, lengths, &call->inputs->shape));
  GF_POLLED_FOR(call->context, i, 0, gf_tensor_elements(call->inputs)) {
    const int64_t first = column->steps[i], end = column->steps[i + 1];
    GF_REQUIRE(optional || column->present[i], "it is missing from example %" PRId64, i);
    GF_POLLED_FOR(call->context, row, first, end) {
      if (splits[row + 1] - splits[row] != unit) {
        return refuse_count(feature, i, splits[row + 1] - splits[row]);
      }
    }
    GF_TRY(store_values(call->context, output, i * column->most_steps * unit, column->values,
                        splits[first], splits[end] - splits[first]));
    if (lengths != GF_NO_PORT) {
      ((int64_t *)call->outputs[lengths].data)[i] = end - first;
    }
  }
  return GF_OK;
}

// An index is [example, step, place], less the axes that the feature lacks.
static gf_status store_indices(const gf_kernel_call *call, const gf_feature *feature,
                               const gf_feature_column *column) {
  const int64_t examples = gf_tensor_elements(call->inputs), *splits = column->splits.items;
  const int batched = call->inputs->shape.rank, rank = batched + feature->is_list + 1;
  int64_t sizes[3] = {examples};
  sizes[batched] = column->most_steps;
  sizes[rank - 1] = column->longest;
  GF_TRY(gf_output_ints(call, feature->others[1], sizes, rank));
  GF_TRY(gf_kernel_allocate(call, feature->others[0], &GF_SHAPE(column->count, rank)));
  int64_t *indices = call->outputs[feature->others[0]].data, example = 0;
  GF_POLLED_FOR(call->context, row, 0, (int64_t)column->splits.count - 1) {
    while (feature->is_list && column->steps[example + 1] <= row && GF_GOES_ON(call->context, 1)) {
      example++;
    }
    GF_POLLED_FOR(call->context, i, splits[row], splits[row + 1]) {
      indices[i * rank] = feature->is_list ? example : row;
      if (feature->is_list) {
        indices[i * rank + batched] = row - column->steps[example];
      }
      indices[i * rank + rank - 1] = i - splits[row];
    }
  }
  return GF_OK;
}

// A single example has no outer splits. TensorFlow puts an empty vector in their place, or for a
// sequence a scalar.
static gf_status store_splits(const gf_kernel_call *call, const gf_feature *feature,
                              const gf_feature_column *column) {
  const gf_example_params *params = call->params;
  const int64_t *splits = column->splits.items, rows = (int64_t)column->splits.count - 1;
  GF_TRY(feature->is_list ? gf_output_splits(call, feature->others[1], splits, rows) : GF_OK);
  if (call->inputs->shape.rank == 1) {
    return gf_output_splits(call, feature->others[0], feature->is_list ? column->steps : splits,
                            call->inputs->shape.dims[0]);
  }
  GF_TRY(gf_kernel_allocate(call, feature->others[0],
                            params->is_sequence ? &GF_SCALAR_SHAPE : &GF_SHAPE(0)));
  return gf_fill_tensor(call->context, &call->outputs[feature->others[0]], NULL);
}

static gf_status run_parse(const gf_kernel_call *call) {
  const gf_example_params *params = call->params;
  gf_feature_column *columns;
  GF_TRY(gf_read_examples(call, &columns));
  for (int i = 0, dense_lists = 0; i < params->count; i++) {
    const gf_feature *feature = &params->features[i];
    const gf_feature_column *column = &columns[i];
    if (feature->layout == GF_DENSE_LAYOUT) {
      GF_TRY(gf_blame_feature(feature->is_list
                                  ? store_dense_list(call, feature, column, dense_lists++)
                                  : store_dense(call, feature, column),
                              column));
      continue;
    }
    GF_TRY(gf_kernel_allocate(call, feature->values, &GF_SHAPE(column->count)));
    GF_TRY(store_values(call->context, &call->outputs[feature->values], 0, column->values, 0,
                        column->count));
    GF_TRY(feature->layout == GF_SPARSE_LAYOUT ? store_indices(call, feature, column)
                                               : store_splits(call, feature, column));
  }
  return GF_OK;
}

static const gf_kernel kernels[] = {
    {"ParseExample", run_parse},         {"ParseExampleV2", run_parse},
    {"ParseSingleExample", run_parse},   {"ParseSingleSequenceExample", run_parse},
    {"ParseSequenceExample", run_parse}, {"ParseSequenceExampleV2", run_parse},
};

GF_KERNEL_FAMILY(example, kernels);
