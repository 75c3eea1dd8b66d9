#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "core/formats/text.h"
#include "core/formats/wire.h"
#include "core/tensor/decimal.h"

typedef struct GF_NAMED_FIELDS text_writer {
  const gf_context *context;
  gf_buffer *text;
  int64_t lines;
  struct {
    char text[4];
    uint8_t size;
  } escapes[256];
} text_writer;

static void list_escapes(text_writer *writer) {
  static const char special[] = "\n\r\t\"'\\", letters[] = "nrt\"'\\";
  for (int byte = 0; byte < 256; byte++) {
    const char *found = memchr(special, byte, sizeof special - 1);
    bool plain = !found && byte >= ' ' && byte <= '~';
    char *text = writer->escapes[byte].text;
    text[0] = plain ? byte : '\\';
    text[1] = found ? letters[found - special] : '0' + (byte >> 6);
    text[2] = '0' + (byte >> 3 & 7);
    text[3] = '0' + (byte & 7);
    writer->escapes[byte].size = plain ? 1 : found ? 2 : 4;
  }
}

static gf_status start_line(text_writer *writer, int depth, const char *word, const char *rest) {
  uint8_t *to = gf_buffer_reserve(writer->text, 2 * (size_t)depth);
  if (!to) {
    return gf_buffer_status(writer->text);
  }
  memset(to, ' ', 2 * (size_t)depth);
  writer->text->size += 2 * (size_t)depth;
  gf_buffer_append_text(writer->text, word);
  gf_buffer_append_text(writer->text, rest);
  return gf_context_poll_every(writer->context, writer->lines++);
}

static gf_status write_string(text_writer *writer, int depth, const char *name, gf_bytes bytes) {
  GF_TRY(start_line(writer, depth, name, ": \""));
  size_t size = sizeof writer->escapes->text;
  for (size_t i = 0; i < bytes.size; i++) {
    size += writer->escapes[bytes.data[i]].size;
  }
  uint8_t *to = gf_buffer_reserve(writer->text, size);
  if (!to) {
    return gf_buffer_status(writer->text);
  }
  for (size_t i = 0; i < bytes.size; i++) {
    memcpy(to, writer->escapes[bytes.data[i]].text, sizeof writer->escapes->text);
    to += writer->escapes[bytes.data[i]].size;
  }
  writer->text->size = (size_t)(to - writer->text->data);
  gf_buffer_append_text(writer->text, "\"\n");
  return size > 1 << 16 ? gf_context_poll(writer->context) : GF_OK;
}

static char *format_real(char *to, uint64_t bits, bool single) {
  float narrow;
  double value;
  memcpy(&narrow, &bits, sizeof narrow);
  memcpy(&value, &bits, sizeof value);
  value = single ? narrow : value;
  if (!isfinite(value)) {
    return stpcpy(to, isnan(value) ? "nan" : value < 0 ? "-inf" : "inf");
  }
  return single ? gf_write_float(to, narrow) : gf_write_double(to, value);
}

static const char *format_scalar(const ProtobufCFieldDescriptor *field, uint64_t bits,
                                 char text[GF_DECIMAL_SIZE]) {
  const ProtobufCEnumValue *named =
      field->type == PROTOBUF_C_TYPE_ENUM
          ? protobuf_c_enum_descriptor_get_value(field->descriptor, (int32_t)bits)
          : NULL;
  switch (field->type) {
    case PROTOBUF_C_TYPE_BOOL:
      return bits ? "true" : "false";
    case PROTOBUF_C_TYPE_FLOAT:
    case PROTOBUF_C_TYPE_DOUBLE:
      *format_real(text, bits, field->type == PROTOBUF_C_TYPE_FLOAT) = 0;
      break;
    case PROTOBUF_C_TYPE_ENUM:
    case PROTOBUF_C_TYPE_INT32:
      *gf_write_signed(text, (int32_t)bits) = 0;
      break;
    case PROTOBUF_C_TYPE_INT64:
      *gf_write_signed(text, (int64_t)bits) = 0;
      break;
    default:
      *gf_write_unsigned(text, field->type == PROTOBUF_C_TYPE_UINT32 ? (uint32_t)bits : bits) = 0;
  }
  return named ? named->name : text;
}

static gf_status write_scalar(text_writer *writer, int depth, const ProtobufCFieldDescriptor *field,
                              uint64_t bits) {
  GF_TRY(start_line(writer, depth, field->name, ": "));
  gf_buffer_append_text(writer->text, format_scalar(field, bits, (char[GF_DECIMAL_SIZE]){0}));
  gf_buffer_append_text(writer->text, "\n");
  return GF_OK;
}

static gf_status write_packed(text_writer *writer, int depth, const ProtobufCFieldDescriptor *field,
                              gf_bytes rest) {
  ProtobufCWireType type = gf_wire_type_of(field->type);
  size_t size = type == PROTOBUF_C_WIRE_TYPE_32BIT ? 4 : 8;
  while (rest.size > 0) {
    uint64_t bits = 0;
    if (type == PROTOBUF_C_WIRE_TYPE_VARINT) {
      GF_REQUIRE(gf_wire_read_varint(&rest, &bits), "field '%s' is malformed", field->name);
    } else {
      GF_REQUIRE(rest.size >= size, "field '%s' is malformed", field->name);
      memcpy(&bits, rest.data, size);
      rest = (gf_bytes){rest.data + size, rest.size - size};
    }
    GF_TRY(write_scalar(writer, depth, field, bits));
  }
  return GF_OK;
}

static gf_status write_numbered(text_writer *writer, int depth, const gf_wire_field *found) {
  char number[GF_DECIMAL_SIZE];
  *gf_write_unsigned(number, found->number) = 0;
  if (found->type == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED) {
    return write_string(writer, depth, number, found->payload);
  }
  GF_TRY(start_line(writer, depth, number, ": "));
  gf_buffer_printf(writer->text,
                   found->type == PROTOBUF_C_WIRE_TYPE_VARINT  ? "%" PRIu64 "\n"
                   : found->type == PROTOBUF_C_WIRE_TYPE_32BIT ? "0x%08" PRIx64 "\n"
                                                               : "0x%016" PRIx64 "\n",
                   found->value);
  return GF_OK;
}

// The wire format lets a singular field, or a oneof, come again; text does so only by number.
static bool comes_again(const ProtobufCMessageDescriptor *type,
                        const ProtobufCFieldDescriptor *field, uint64_t *seen) {
  if (field->label == PROTOBUF_C_LABEL_REPEATED) {
    return false;
  }
  int bit = field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF ? 63 : (int)(field - type->fields) % 63;
  bool again = *seen >> bit & 1;
  *seen |= UINT64_C(1) << bit;
  return again;
}

static gf_status write_fields(text_writer *writer, int depth,
                              const ProtobufCMessageDescriptor *type, gf_bytes rest) {
  GF_TRY(gf_check_nesting(writer->context, depth, "messages"));
  for (uint64_t seen = 0; rest.size > 0;) {
    gf_wire_field found;
    GF_REQUIRE(gf_wire_read_field(&rest, &found), "a %s is malformed", type->short_name);
    const ProtobufCFieldDescriptor *field =
        protobuf_c_message_descriptor_get_field(type, found.number);
    bool has_payload = found.type == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED;
    if (!field || found.type != gf_wire_type_of(field->type) || comes_again(type, field, &seen)) {
      GF_TRY(field && has_payload && field->label == PROTOBUF_C_LABEL_REPEATED
                 ? write_packed(writer, depth, field, found.payload)
                 : write_numbered(writer, depth, &found));
    } else if (field->type == PROTOBUF_C_TYPE_MESSAGE) {
      GF_TRY(start_line(writer, depth, field->name, " {\n"));
      GF_TRY(write_fields(writer, depth + 1, field->descriptor, found.payload));
      GF_TRY(start_line(writer, depth, "}", "\n"));
    } else {
      GF_TRY(has_payload ? write_string(writer, depth, field->name, found.payload)
                         : write_scalar(writer, depth, field, found.value));
    }
  }
  return gf_buffer_status(writer->text);
}

gf_status gf_wire_to_text(const gf_context *context, const ProtobufCMessageDescriptor *descriptor,
                          gf_bytes wire, gf_buffer *text) {
  text_writer writer = {.context = context, .text = text};
  list_escapes(&writer);
  return write_fields(&writer, 0, descriptor, wire);
}
