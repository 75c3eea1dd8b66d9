// Reads tf.Example messages. Their wire format is
//   Example {1: {1: repeated {1: key, 2: Feature {1, 2 or 3: {1: repeated bytes, float or
//   int64}}}}}
#include <inttypes.h>

#include "core/formats/wire.h"
#include "core/ops/text/example.h"
#include "executors/cpu/generic/kernel.h"
#include "executors/cpu/generic/move.h"

#define MALFORMED "it is not a serialized tf.Example"

typedef union value {
  gf_bytes string;
  float real;
  int64_t integer;
} value;

// One feature of all the examples.
typedef struct GF_NAMED_FIELDS column {
  gf_bytes key;
  gf_tensor *output;  // For its values.
  gf_bytes feature;   // In the example at hand; empty if absent.
  GF_LIST(value) values;
  int64_t *ends;  // Of each example's values, after a zero.
  bool *present;
  int64_t longest;
} column;

static gf_status find_features(const gf_context *context, const gf_strmap *keys, column *columns,
                               gf_bytes features) {
  for (gf_wire_field entry; features.size > 0;) {
    GF_REQUIRE(gf_wire_read_field(&features, &entry), MALFORMED);
    GF_TRY(gf_poll_after(context, (int64_t)entry.payload.size + 1));
    gf_bytes parts[3] = {0};
    for (gf_wire_field part; entry.number == 1 && entry.payload.size > 0;) {
      GF_REQUIRE(gf_wire_read_field(&entry.payload, &part), MALFORMED);
      parts[part.number <= 2 ? part.number : 0] = part.payload;
      GF_TRY(gf_poll_after(context, 1));
    }
    int64_t index = entry.number == 1 ? gf_strmap_get(keys, parts[1]) : GF_NOT_MAPPED;
    if (index != GF_NOT_MAPPED) {
      columns[index].feature = parts[2];
    }
  }
  return GF_OK;
}

// Reads one number, or a packed run of them.
static gf_status read_numbers(const gf_kernel_call *call, gf_wire_field item, column *target) {
  const bool is_float = target->output->dtype == GF_FLOAT;
  value next = {.integer = (int64_t)item.value};
  if (item.type != PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED) {
    GF_REQUIRE(item.type == (is_float ? PROTOBUF_C_WIRE_TYPE_32BIT : PROTOBUF_C_WIRE_TYPE_VARINT),
               MALFORMED);
    GF_PUSH_POLLED(call->context, call->scratch, target->values, next);
    return GF_OK;
  }
  for (gf_bytes rest = item.payload; rest.size > 0;) {
    if (is_float) {
      GF_REQUIRE(rest.size >= sizeof next.real, MALFORMED);
      memcpy(&next.real, rest.data, sizeof next.real);
      rest = (gf_bytes){rest.data + sizeof next.real, rest.size - sizeof next.real};
    } else {
      GF_REQUIRE(gf_wire_read_varint(&rest, (uint64_t *)&next.integer), MALFORMED);
    }
    GF_PUSH_POLLED(call->context, call->scratch, target->values, next);
  }
  return GF_OK;
}

static gf_status read_feature(const gf_kernel_call *call, column *target) {
  static const gf_dtype types[] = {GF_UNKNOWN_TYPE, GF_STRING, GF_FLOAT, GF_INT64};
  gf_wire_field list;
  GF_REQUIRE(gf_wire_read_field(&target->feature, &list) && list.number < GF_COUNT_OF(types),
             MALFORMED);
  GF_REQUIRE(types[list.number] == target->output->dtype, "it has type %s, but must have type %s",
             gf_dtype_name(types[list.number]), gf_dtype_name(target->output->dtype));
  for (gf_wire_field item; list.payload.size > 0;) {
    GF_REQUIRE(gf_wire_read_field(&list.payload, &item) && item.number == 1, MALFORMED);
    if (target->output->dtype == GF_STRING) {
      GF_PUSH_POLLED(call->context, call->scratch, target->values, (value){item.payload});
    } else {
      GF_TRY(read_numbers(call, item, target));
      GF_TRY(gf_poll_after(call->context, 1));
    }
  }
  return GF_OK;
}

static gf_status blame_feature(gf_status status, const column *source) {
  return gf_status_prefix(status, "feature '%.*s'", (int)GF_MIN(source->key.size, 100),
                          source->key.size ? (const char *)source->key.data : "");
}

static gf_status read_example(const gf_kernel_call *call, const gf_strmap *keys, column *columns,
                              int64_t row) {
  gf_bytes rest = ((const gf_bytes *)call->inputs->data)[row];
  for (gf_wire_field field; rest.size > 0;) {
    GF_REQUIRE(gf_wire_read_field(&rest, &field), MALFORMED);
    GF_TRY(field.number == 1 ? find_features(call->context, keys, columns, field.payload) : GF_OK);
    GF_TRY(gf_poll_after(call->context, 1));
  }
  for (column *target = columns; target < columns + keys->count; target++) {
    target->present[row] = target->feature.size > 0;
    GF_TRY(target->present[row] ? blame_feature(read_feature(call, target), target) : GF_OK);
    target->feature = (gf_bytes){0};
    target->ends[row + 1] = (int64_t)target->values.count;
    target->longest = GF_MAX(target->longest, target->ends[row + 1] - target->ends[row]);
  }
  return GF_OK;
}

static gf_status store_values(const gf_context *context, const column *source, int64_t begin,
                              int64_t end, int64_t at) {
  const size_t size = gf_dtype_size(source->output->dtype);
  GF_POLLED_FOR(context, i, begin, end) {
    memcpy((char *)source->output->data + (at + i - begin) * size, &source->values.items[i], size);
  }
  return GF_OK;
}

static gf_status allocate(const gf_kernel_call *call, const gf_tensor *output, gf_shape shape) {
  return gf_kernel_allocate(call, (int)(output - call->outputs), &shape);
}

static gf_status store_dense(const gf_kernel_call *call, const column *source, int index) {
  const gf_example_params *params = call->params;
  const gf_tensor *fallback = &call->inputs[params->first_default + index];
  gf_shape each = params->dense_shapes[index], shape = call->inputs->shape;
  const bool padded = !gf_shape_is_known(&each);
  const int64_t unit = gf_shape_product(&each, padded, each.rank);
  if (padded) {
    each.dims[0] = source->longest / GF_MAX(unit, 1);
  }
  for (int axis = 0; axis < each.rank; axis++) {
    GF_TRY(gf_shape_append(&shape, each.dims[axis]));
  }
  GF_TRY(allocate(call, source->output, shape));
  GF_TRY(padded ? gf_fill_tensor(call->context, source->output, fallback) : GF_OK);
  const int64_t width = gf_shape_elements(&each);
  GF_POLLED_FOR(call->context, row, 0, gf_tensor_elements(call->inputs)) {
    int64_t count = source->ends[row + 1] - source->ends[row];
    if (!padded && !source->present[row]) {
      GF_REQUIRE(gf_tensor_elements(fallback) > 0,
                 "it is missing from example %" PRId64 ", and has no default", row);
      GF_TRY(gf_copy_polled(call->context,
                            (char *)source->output->data + row * gf_tensor_bytes(fallback),
                            fallback->data, gf_tensor_bytes(fallback)));
      continue;
    }
    GF_REQUIRE(count == unit || (padded && unit > 0 && count % unit == 0),
               "example %" PRId64 " has %" PRId64 " values for shape %s", row, count,
               GF_SHAPE_TEXT(&params->dense_shapes[index]));
    GF_TRY(
        store_values(call->context, source, source->ends[row], source->ends[row + 1], row * width));
  }
  return GF_OK;
}

static gf_status store_list(const gf_kernel_call *call, const column *source) {
  GF_TRY(allocate(call, source->output, GF_SHAPE((int64_t)source->values.count)));
  return store_values(call->context, source, 0, (int64_t)source->values.count, 0);
}

// A single example has no batch axis, in the indices or the shape.
static gf_status store_sparse(const gf_kernel_call *call, const column *source) {
  const gf_example_params *params = call->params;
  const gf_tensor *indices = source->output - params->sparse_count,
                  *shape = source->output + params->sparse_count;
  const int64_t rank = call->inputs->shape.rank + 1, rows = gf_tensor_elements(call->inputs);
  GF_TRY(allocate(call, indices, GF_SHAPE((int64_t)source->values.count, rank)));
  GF_TRY(allocate(call, shape, GF_SHAPE(rank)));
  int64_t *coordinates = indices->data, *sizes = shape->data;
  sizes[0] = rows;
  sizes[rank - 1] = source->longest;
  GF_POLLED_FOR(call->context, row, 0, rows) {
    GF_POLLED_FOR(call->context, i, source->ends[row], source->ends[row + 1]) {
      coordinates[i * rank] = row;
      coordinates[i * rank + rank - 1] = i - source->ends[row];
    }
  }
  return store_list(call, source);
}

static gf_status store_ragged(const gf_kernel_call *call, const column *source) {
  const gf_example_params *params = call->params;
  gf_tensor *splits = source->output + params->ragged_count;
  const gf_shape *batch = &call->inputs->shape;
  GF_TRY(allocate(call, splits, GF_SHAPE(batch->rank == 0 ? 0 : batch->dims[0] + 1)));
  GF_POLLED_FOR(call->context, i, 0, splits->shape.dims[0]) {
    gf_tensor_set_int(splits, i, source->ends[i]);
  }
  return store_list(call, source);
}

static gf_status open_columns(const gf_kernel_call *call, gf_strmap *keys, column **columns) {
  const gf_example_params *params = call->params;
  const int64_t rows = gf_tensor_elements(call->inputs);
  GF_NEW(*columns, call->scratch,
         params->sparse_count + params->dense_count + params->ragged_count);
  for (int input = 2, index = 0; input < params->first_default; input++) {
    for (int64_t i = 0; i < gf_tensor_elements(&call->inputs[input]); i++, index++) {
      column *target = &(*columns)[index];
      target->key = ((const gf_bytes *)call->inputs[input].data)[i];
      target->output =
          &call->outputs[index + (index < params->sparse_count ? 1 : 2) * params->sparse_count];
      GF_NEW_POLLED(call->context, target->ends, call->scratch, rows + 1);
      GF_NEW_POLLED(call->context, target->present, call->scratch, rows);
      if (gf_strmap_get(keys, target->key) != GF_NOT_MAPPED) {
        return blame_feature(gf_invalid("it is listed twice"), target);
      }
      GF_TRY(gf_strmap_set(keys, target->key, index));
    }
  }
  return GF_OK;
}

static gf_status run_parse_example(const gf_kernel_call *call) {
  const gf_example_params *params = call->params;
  gf_strmap keys = {.arena = call->scratch};
  column *columns;
  GF_TRY(open_columns(call, &keys, &columns));
  for (int64_t row = 0, rows = gf_tensor_elements(call->inputs); row < rows; row++) {
    GF_TRY(gf_poll_after(call->context, (int64_t)keys.count + 1));
    GF_TRY(gf_status_prefix(read_example(call, &keys, columns, row), "example %" PRId64, row));
  }
  for (size_t i = 0; i < keys.count; i++) {
    int dense = (int)i - params->sparse_count;
    if (dense < 0) {
      GF_TRY(store_sparse(call, &columns[i]));
    } else if (dense < params->dense_count) {
      GF_TRY(blame_feature(store_dense(call, &columns[i], dense), &columns[i]));
    } else {
      GF_TRY(store_ragged(call, &columns[i]));
    }
  }
  return GF_OK;
}

static const gf_kernel kernels[] = {
    {"ParseExample", run_parse_example},
    {"ParseExampleV2", run_parse_example},
};

GF_KERNEL_FAMILY(example, kernels);
