// Reads records of comma-separated values, quoted as in RFC 4180.
#include <inttypes.h>

#include "executors/cpu/generic/text/text.h"

typedef struct GF_NAMED_FIELDS reader {
  const gf_kernel_call *call;
  uint8_t delimiter;
  bool has_quotes;
  gf_bytes missing;  // What stands for the default, as an empty field does.
  gf_attr chosen;
  gf_bytes record;
  size_t at;  // Past the record's end once a field has ended there.
} reader;

static bool is_line_end(uint8_t byte) {
  return byte == '\n' || byte == '\r';
}

static gf_status read_plain(reader *csv, gf_bytes *field) {
  const uint8_t *text = csv->record.data;
  const size_t first = csv->at;
  for (; csv->at < csv->record.size && text[csv->at] != csv->delimiter; csv->at++) {
    GF_REQUIRE(!is_line_end(text[csv->at]) && !(csv->has_quotes && text[csv->at] == '"'),
               "a field without quotes around it holds a quote or a line end");
    GF_TRY(gf_poll_after(csv->call->context, 1));
  }
  *field = (gf_bytes){text + first, csv->at++ - first};
  return GF_OK;
}

static gf_status undouble_quotes(const gf_kernel_call *call, gf_bytes *field) {
  uint8_t *text;
  size_t size = 0;
  GF_NEW_UNSET(text, call->scratch, field->size);
  for (size_t i = 0; i < field->size; i += 1 + (field->data[i] == '"')) {
    text[size++] = field->data[i];
    GF_TRY(gf_poll_after(call->context, 1));
  }
  *field = (gf_bytes){text, size};
  return GF_OK;
}

static gf_status read_quoted(reader *csv, gf_bytes *field) {
  const uint8_t *text = csv->record.data;
  const size_t first = ++csv->at, size = csv->record.size;
  bool doubled = false;
  for (; csv->at + 1 < size && (text[csv->at] != '"' || text[csv->at + 1] != csv->delimiter);
       csv->at++) {
    if (text[csv->at] == '"') {
      csv->at++;
      GF_REQUIRE(text[csv->at] == '"', "a quote inside a field must be doubled");
      doubled = true;
    }
    GF_TRY(gf_poll_after(csv->call->context, 1));
  }
  GF_REQUIRE(csv->at < size && text[csv->at] == '"', "a field lacks its closing quote");
  *field = (gf_bytes){text + first, csv->at - first};
  csv->at += 2;
  return doubled ? undouble_quotes(csv->call, field) : GF_OK;
}

// Line ends between fields are passed over. A delimiter at the end has an empty field after it.
static gf_status next_field(reader *csv, gf_bytes *field, bool *found) {
  const gf_bytes record = csv->record;
  while (csv->at < record.size && is_line_end(record.data[csv->at])) {
    GF_TRY(gf_poll_after(csv->call->context, 1));
    csv->at++;
  }
  *found = csv->at < record.size ||
           (csv->at == record.size && csv->at > 0 && record.data[csv->at - 1] == csv->delimiter);
  if (!*found) {
    return GF_OK;
  }
  const bool quoted = csv->has_quotes && csv->at < record.size && record.data[csv->at] == '"';
  return quoted ? read_quoted(csv, field) : read_plain(csv, field);
}

static gf_status store_field(const reader *csv, gf_bytes field, int index, int64_t row) {
  const gf_kernel_call *call = csv->call;
  const gf_tensor *fallback = &call->inputs[index + 1];
  gf_tensor *output = &call->outputs[index];
  const size_t size = gf_dtype_size(output->dtype);
  if (field.size == 0 || gf_bytes_equal(field, csv->missing)) {
    GF_REQUIRE(gf_tensor_elements(fallback) > 0, "it is missing, and has no default");
    memcpy((char *)output->data + row * size, fallback->data, size);
    return GF_OK;
  }
  if (output->dtype == GF_STRING) {
    ((gf_bytes *)output->data)[row] = field;
    return GF_OK;
  }
  return gf_read_numeral(call, field, output, row);
}

// What follows the last chosen column is not read.
static gf_status read_record(reader *csv, int64_t row) {
  const int wanted = csv->call->output_count;
  int stored = 0;
  for (int64_t column = 0; csv->chosen.count == 0 || stored < wanted; column++) {
    gf_bytes field;
    bool found;
    GF_TRY(gf_poll_after(csv->call->context, 4));
    GF_TRY(next_field(csv, &field, &found));
    if (!found) {
      break;
    }
    if (csv->chosen.count == 0 || csv->chosen.integers[stored] == column) {
      GF_REQUIRE(stored < wanted, "it has more than %d fields", wanted);
      gf_status status = store_field(csv, field, stored++, row);
      GF_TRY(status ? gf_status_prefix(status, "field %" PRId64, column) : GF_OK);
    }
  }
  GF_REQUIRE(stored == wanted, "it has %d of the %d fields", stored, wanted);
  return GF_OK;
}

static gf_status run_csv(const gf_kernel_call *call) {
  reader csv = {.call = call,
                .delimiter = (uint8_t)*gf_attr_string(call->node, "field_delim"),
                .has_quotes = gf_attr_bool(call->node, "use_quote_delim"),
                .missing = gf_bytes_of(gf_attr_string(call->node, "na_value")),
                .chosen = gf_attr_list(call->node, "select_cols", GF_ATTR_INT)};
  for (int64_t row = 0, rows = gf_tensor_elements(call->inputs); row < rows; row++) {
    csv.record = ((const gf_bytes *)call->inputs->data)[row];
    csv.at = 0;
    GF_TRY(gf_status_prefix(read_record(&csv, row), "record %" PRId64, row));
  }
  return GF_OK;
}

static const gf_kernel kernels[] = {{"DecodeCSV", run_csv}};

GF_KERNEL_FAMILY(csv, kernels);
