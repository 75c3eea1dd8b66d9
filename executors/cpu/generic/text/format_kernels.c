// StringFormat: tensors written into a template, as tf.print shows them.
#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "executors/cpu/generic/text/text.h"
#include "executors/cpu/generic/text/writer.h"

enum { CONVERTING = 64 };  // What printing a number is worth, between polls.

static gf_status write_text(gf_writer *writer, const char *text) {
  return gf_write(writer, gf_bytes_of(text));
}

static gf_status write_quoted(gf_writer *writer, gf_bytes string) {
  static const char specials[] = "\n\r\t\"'\\", letters[] = "nrt\"'\\";
  GF_TRY(write_text(writer, "\""));
  for (size_t i = 0; i < string.size; i++) {
    const uint8_t byte = string.data[i];
    const char *special = memchr(specials, byte, sizeof specials - 1);
    char text[sizeof "\\000"] = {(char)byte};
    if (special) {
      snprintf(text, sizeof text, "\\%c", letters[special - specials]);
    } else if (isascii(byte) && iscntrl(byte)) {
      snprintf(text, sizeof text, "\\%03o", byte);
    }
    GF_TRY(write_text(writer, text));
  }
  return write_text(writer, "\"");
}

// A float has few digits if they read back as the same number, and else all.
static gf_status write_element(gf_writer *writer, const gf_tensor *tensor, int64_t index) {
  if (tensor->dtype == GF_STRING) {
    return write_quoted(writer, ((const gf_bytes *)tensor->data)[index]);
  }
  char text[32];
  if (gf_dtype_in(tensor->dtype, GF_FLOAT_TYPES)) {
    const double value = gf_tensor_real(tensor, index);
    const bool is_double = tensor->dtype == GF_DOUBLE;
    snprintf(text, sizeof text, "%.*g", is_double ? 15 : 6, value);
    if ((is_double ? strtod(text, NULL) : strtof(text, NULL)) != value) {
      snprintf(text, sizeof text, "%.*g", is_double ? 17 : 9, value);
    }
  } else {
    snprintf(text, sizeof text, tensor->dtype == GF_UINT64 ? "%" PRIu64 : "%" PRId64,
             gf_tensor_int(tensor, index));
  }
  GF_TRY(gf_poll_after(writer->call->context, CONVERTING));
  return write_text(writer, text);
}

static gf_status write_gap(gf_writer *writer, int axis, int rank) {
  const int lines = rank - 1 - axis;
  for (int i = 0; lines > 0 && i < rank - 1; i++) {
    GF_TRY(write_text(writer, i < lines ? "\n" : " "));
  }
  return write_text(writer, " ");
}

// Shows `ends` items at either end of each axis. It recurses as deep as the rank.
static gf_status write_axes(gf_writer *writer, const gf_tensor *tensor, int axis, int64_t index,
                            int64_t ends) {
  const int rank = tensor->shape.rank;
  if (axis == rank) {
    return write_element(writer, tensor, index);
  }
  const int64_t size = tensor->shape.dims[axis];
  GF_TRY(write_text(writer, "["));
  for (int64_t i = 0; i < size; i++) {
    const bool skips = i == ends && size - ends > ends;
    GF_TRY(i > 0 || skips ? write_gap(writer, axis, rank) : GF_OK);
    GF_TRY(skips ? write_text(writer, "...")
                 : write_axes(writer, tensor, axis + 1, index * size + i, ends));
    i = skips ? size - ends - 1 : i;
  }
  return write_text(writer, "]");
}

// TensorFlow shows a question mark for each element of a type that it cannot print.
static gf_status write_unprintable(gf_writer *writer, const gf_tensor *tensor, int64_t shown) {
  GF_TRY(write_text(writer, tensor->shape.rank > 0 ? "[" : ""));
  for (int64_t i = 0; i < shown; i++) {
    GF_TRY(write_text(writer, i > 0 ? " ?" : "?"));
  }
  GF_TRY(write_text(writer, shown < gf_tensor_elements(tensor) ? "..." : ""));
  return write_text(writer, tensor->shape.rank > 0 ? "]" : "");
}

static gf_status write_tensor(gf_writer *writer, const gf_tensor *tensor, int64_t summarize) {
  const int64_t count = gf_tensor_elements(tensor);
  const int64_t shown = summarize < 0 ? count : GF_MIN(summarize, count);
  if (gf_dtype_in(tensor->dtype, GF_COMPLEX_TYPES)) {
    return write_unprintable(writer, tensor, shown);
  }
  if (tensor->dtype == GF_BOOL && shown == 0) {
    return GF_OK;
  }
  if (tensor->shape.rank == 0 && shown == 0) {
    return write_text(writer, "...");
  }
  return write_axes(writer, tensor, 0, 0, shown);
}

static gf_status run_format(const gf_kernel_call *call) {
  enum { LONGEST_TEMPLATE = 1 << 20 };  // One search in it cannot be cut short.
  gf_bytes rest = gf_node_attr(call->node, "template")->string;
  const gf_bytes placeholder = gf_node_attr(call->node, "placeholder")->string;
  GF_REQUIRE(placeholder.size > 0, "the placeholder is empty");
  GF_REQUIRE(rest.size <= LONGEST_TEMPLATE, "the template has more than %d bytes",
             LONGEST_TEMPLATE);
  gf_writer writer = gf_writer_for(call);
  for (int i = 0; i <= call->input_count; i++) {
    const uint8_t *found =
        rest.size > 0 ? memmem(rest.data, rest.size, placeholder.data, placeholder.size) : NULL;
    GF_REQUIRE((found != NULL) == (i < call->input_count),
               "the template must have %d placeholders, one for each input", call->input_count);
    const size_t size = found ? (size_t)(found - rest.data) : rest.size;
    GF_TRY(gf_write(&writer, gf_slice(rest, 0, size)));
    GF_TRY(found ? write_tensor(&writer, &call->inputs[i], gf_attr_int(call->node, "summarize"))
                 : GF_OK);
    rest = gf_slice(rest, size + placeholder.size, rest.size);
  }
  *(gf_bytes *)call->outputs->data = gf_writer_finish(&writer);
  return GF_OK;
}

static const gf_kernel rows[] = {{"StringFormat", run_format}};

GF_KERNEL_FAMILY(format, rows);
