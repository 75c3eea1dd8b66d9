#include "core/formats/saved_model/vocabulary.h"

#include <inttypes.h>

#include "core/ops/evaluate.h"
#include "core/resources/table.h"

// What `key_index` and `value_index` may be besides a column.
enum { WHOLE_LINE = -2, LINE_NUMBER = -1, ALL_LINES = -1 };

// Takes what comes before a separator off the front, with that separator. False if there was none.
static bool take_until(gf_bytes *rest, uint8_t separator, gf_bytes *taken) {
  const uint8_t *end = rest->size ? memchr(rest->data, separator, rest->size) : NULL;
  *taken = (gf_bytes){rest->data, end ? (size_t)(end - rest->data) : rest->size};
  *rest = end ? (gf_bytes){end + 1, rest->size - taken->size - 1} : (gf_bytes){rest->data, 0};
  return end != NULL;
}

// It may end in a carriage return. False past the last.
static bool take_line(gf_bytes *text, gf_bytes *line) {
  const bool is_ended = take_until(text, '\n', line);
  line->size -= line->size > 0 && line->data[line->size - 1] == '\r';
  return is_ended || line->size > 0;
}

static gf_status count_lines(const gf_context *context, const gf_node *filler, gf_bytes text,
                             int64_t *count) {
  const int64_t expected = gf_attr_int(filler, "vocab_size");
  gf_bytes line;
  for (*count = 0; *count != expected && take_line(&text, &line); ++*count) {
    GF_TRY(gf_context_poll_every(context, *count));

    GF_REQUIRE(line.size > 0, "line %" PRId64 " is empty, which TensorFlow does not allow either",
               *count + 1);
  }
  GF_REQUIRE(expected == ALL_LINES || *count == expected,
             "it has %" PRId64 " lines, but the model expects %" PRId64, *count, expected);
  GF_REQUIRE(*count > 0, "it is empty");
  return GF_OK;
}

static gf_status cut_column(const gf_context *context, const gf_node *filler, gf_bytes text,
                            int64_t index, gf_tensor *column) {
  const gf_attr *delimiter = gf_node_attr(filler, "delimiter");
  GF_REQUIRE(delimiter->string.size == 1, "the delimiter must be one byte");
  gf_bytes *fields = column->data;
  for (int64_t row = 0; row < column->shape.dims[0]; row++) {
    GF_TRY(gf_context_poll_every(context, row));
    take_line(&text, &fields[row]);
    gf_bytes line = fields[row];
    for (int64_t i = 0; i <= index; i++) {
      GF_REQUIRE(take_until(&line, delimiter->string.data[0], &fields[row]) || i == index,
                 "line %" PRId64 " has %" PRId64 " columns, but needs %" PRId64, row + 1, i + 1,
                 index + 1);
    }
  }
  return GF_OK;
}

static gf_status read_column(const gf_context *context, const gf_node *filler, gf_bytes text,
                             int64_t count, const char *attr, gf_dtype dtype, gf_tensor *column) {
  const int64_t index = gf_attr_int(filler, attr);
  const uint64_t offset = (uint64_t)gf_attr_int(filler, "offset");
  GF_REQUIRE(index >= WHOLE_LINE && index < INT32_MAX, "%s is %" PRId64, attr, index);
  if (index == LINE_NUMBER) {
    GF_REQUIRE(dtype == GF_INT64, "line numbers are int64, not %s", gf_dtype_name(dtype));
    GF_TRY(gf_tensor_create(context->budget, dtype, &GF_SHAPE(count), column));
    for (int64_t row = 0; row < count; row++) {
      ((uint64_t *)column->data)[row] = (uint64_t)row + offset;
    }
    return GF_OK;
  }
  GF_AUTO_TENSOR(fields);
  GF_TRY(gf_tensor_create(context->budget, GF_STRING, &GF_SHAPE(count), &fields));
  GF_TRY(cut_column(context, filler, text, index, &fields));
  if (dtype == GF_STRING) {
    *column = gf_tensor_retain(&fields);
    return GF_OK;
  }
  GF_TRY(gf_evaluate_op(context, filler, "StringToNumber", &GF_TYPE_ATTR("out_type", dtype), 1,
                        &fields, 1, column));
  // TensorFlow adds the offset to this one type of column.
  for (int64_t row = 0; dtype == GF_INT32 && row < count; row++) {
    ((uint32_t *)column->data)[row] += (uint32_t)offset;
  }
  return GF_OK;
}

// TensorFlow fills the table again in each run of an exported graph, and then refuses keys that
// outnumber its entries.
static gf_status drop_repeats(const gf_context *context, gf_tensor columns[2]) {
  GF_CLEANUP(gf_table_layer_free) gf_table_layer layer = {.budget = context->budget};
  gf_table table = {
      .key_type = columns[0].dtype, .value_type = columns[1].dtype, .layers = {&layer}};
  GF_TRY(gf_table_insert(context, &table, &columns[0], &columns[1], GF_REFUSE_CONFLICTS));
  if (gf_table_size(&table) == gf_tensor_elements(&columns[0])) {
    return GF_OK;
  }
  gf_tensors_release(columns, 2);
  return gf_table_export(context, &table, &columns[0], &columns[1]);
}

gf_status gf_read_vocabulary(const gf_context *context, gf_arena *arena, const gf_node *filler,
                             gf_bytes text, gf_dtype key_type, gf_dtype value_type,
                             gf_constant entries[2]) {
  gf_tensor *columns = gf_tensors_in_arena(arena, 2);
  int64_t count;
  GF_TRY_ALLOC(columns);
  GF_REQUIRE(gf_dtype_in(key_type, GF_INDEX_TYPES | GF_TYPE(STRING)),
             "a table's keys are integers or strings, not %s", gf_dtype_name(key_type));

  GF_TRY(count_lines(context, filler, text, &count));
  GF_TRY(read_column(context, filler, text, count, "key_index", key_type, &columns[0]));
  GF_TRY(read_column(context, filler, text, count, "value_index", value_type, &columns[1]));
  GF_TRY(drop_repeats(context, columns));
  for (int i = 0; i < 2; i++) {
    entries[i] = gf_constant_of(&columns[i]);
  }
  return GF_OK;
}
