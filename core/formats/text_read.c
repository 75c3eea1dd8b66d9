#include <ctype.h>

#include "core/base/suggest.h"
#include "core/formats/text.h"
#include "core/formats/text_tokens.h"
#include "core/formats/wire.h"

enum { END_OF_TEXT = -1, LARGEST_FIELD_NUMBER = (1 << 29) - 1 };

typedef struct GF_NAMED_FIELDS text_reader {
  const gf_context *context;
  gf_cursor cursor;
  gf_buffer *wire;
  gf_unknown_names unknown_names;
  int64_t values;
} text_reader;

typedef struct GF_NAMED_FIELDS open_message {
  const ProtobufCMessageDescriptor *type;  // Null while skipping.
  int depth;
  uint64_t seen;                            // A bit for each field, by index.
  const ProtobufCFieldDescriptor *packing;  // The field whose packed run is open.
  size_t run_start;
} open_message;

ProtobufCWireType gf_wire_type_of(ProtobufCType type) {
  switch (type) {
    case PROTOBUF_C_TYPE_FLOAT:
    case PROTOBUF_C_TYPE_FIXED32:
      return PROTOBUF_C_WIRE_TYPE_32BIT;
    case PROTOBUF_C_TYPE_DOUBLE:
    case PROTOBUF_C_TYPE_FIXED64:
      return PROTOBUF_C_WIRE_TYPE_64BIT;
    case PROTOBUF_C_TYPE_STRING:
    case PROTOBUF_C_TYPE_BYTES:
    case PROTOBUF_C_TYPE_MESSAGE:
      return PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED;
    default:
      return PROTOBUF_C_WIRE_TYPE_VARINT;
  }
}

static void write_varint(gf_buffer *wire, uint64_t value) {
  uint8_t bytes[GF_MAX_VARINT_SIZE];
  gf_buffer_append(wire, bytes, gf_wire_write_varint(bytes, value));
}

// Leaves one byte for the length, and returns where the payload starts.
static size_t open_payload(gf_buffer *wire, uint32_t number) {
  write_varint(wire, (uint64_t)number << 3 | PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED);
  write_varint(wire, 0);
  return wire->size;
}

static gf_status close_payload(text_reader *reader, size_t start) {
  gf_buffer *wire = reader->wire;
  uint8_t length[GF_MAX_VARINT_SIZE];
  size_t size = wire->size - start, extra = gf_wire_write_varint(length, size) - 1;
  if (!gf_buffer_reserve(wire, extra)) {
    return gf_buffer_status(wire);
  }
  if (extra > 0) {
    memmove(wire->data + start + extra, wire->data + start, size);
    wire->size += extra;
  }
  memcpy(wire->data + start - 1, length, extra + 1);
  return extra > 1 ? gf_context_poll(reader->context) : GF_OK;
}

static gf_status close_run(text_reader *reader, open_message *message) {
  bool is_open = message->packing;
  message->packing = NULL;
  return is_open ? close_payload(reader, message->run_start) : GF_OK;
}

static gf_status read_fields(text_reader *reader, open_message *message, int closer);

static gf_status read_nested(text_reader *reader, const ProtobufCMessageDescriptor *type,
                             int depth) {
  int opener = gf_text_peek(&reader->cursor);
  if (opener != '{' && opener != '<') {
    return gf_cursor_expected(&reader->cursor, "'{'");
  }
  reader->cursor.at++;
  GF_TRY(gf_check_nesting(reader->context, depth, "messages"));
  return read_fields(reader, &(open_message){.type = type, .depth = depth},
                     opener == '{' ? '}' : '>');
}

static gf_status skip_value(text_reader *reader, int depth) {
  gf_cursor *cursor = &reader->cursor;
  int next = gf_text_peek(cursor);
  if (next == '{' || next == '<') {
    return read_nested(reader, NULL, depth + 1);
  }
  if (next == '"' || next == '\'') {
    size_t size = reader->wire->size;
    GF_TRY(gf_text_take_string(cursor, reader->wire));
    reader->wire->size = size;
    return GF_OK;
  }
  const uint8_t *start = cursor->at;
  while (cursor->at < cursor->end &&
         (isalnum(*cursor->at) || (*cursor->at && strchr("_+-.", *cursor->at)))) {
    cursor->at++;
  }
  return cursor->at > start ? GF_OK : gf_cursor_expected(cursor, "a value");
}

static gf_status read_value(text_reader *reader, open_message *message,
                            const ProtobufCFieldDescriptor *field) {
  GF_TRY(gf_context_poll_every(reader->context, reader->values++));
  if (!field) {
    return skip_value(reader, message->depth);
  }
  gf_buffer *wire = reader->wire;
  ProtobufCWireType type = gf_wire_type_of(field->type);
  if (type == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED) {
    size_t start = open_payload(wire, field->id);
    GF_TRY(field->type == PROTOBUF_C_TYPE_MESSAGE
               ? read_nested(reader, field->descriptor, message->depth + 1)
               : gf_text_take_string(&reader->cursor, wire));
    return close_payload(reader, start);
  }
  uint64_t bits;
  GF_TRY(gf_text_take_scalar(&reader->cursor, field, &bits));
  if (field->label != PROTOBUF_C_LABEL_REPEATED) {
    write_varint(wire, (uint64_t)field->id << 3 | type);
  } else if (!message->packing) {
    message->packing = field;
    message->run_start = open_payload(wire, field->id);
  }
  if (type == PROTOBUF_C_WIRE_TYPE_VARINT) {
    write_varint(wire, bits);
  } else {
    gf_buffer_append(wire, &bits, type == PROTOBUF_C_WIRE_TYPE_32BIT ? 4 : 8);
  }
  return GF_OK;
}

// A field given by number has the type that its value's spelling suggests.
static gf_status read_numbered_field(text_reader *reader, open_message *message) {
  gf_cursor *cursor = &reader->cursor;
  uint64_t number, bits;
  gf_cursor_take_digits(cursor, 10, 10, &number);
  GF_REQUIRE(number > 0 && number <= LARGEST_FIELD_NUMBER && gf_text_take(cursor, ':'),
             "expected a field's name");
  int next = gf_text_peek(cursor);
  gf_cursor ahead = *cursor;
  int digits = gf_cursor_take_text(&ahead, "0x") ? gf_cursor_take_digits(&ahead, 16, 16, &bits) : 0;
  ProtobufCFieldDescriptor field = {"numbered", (uint32_t)number, PROTOBUF_C_LABEL_NONE,
                                    !isdigit(next) ? PROTOBUF_C_TYPE_BYTES
                                    : digits == 8  ? PROTOBUF_C_TYPE_FIXED32
                                    : digits == 16 ? PROTOBUF_C_TYPE_FIXED64
                                                   : PROTOBUF_C_TYPE_UINT64};
  GF_TRY(close_run(reader, message));
  return read_value(reader, message, &field);
}

static gf_status unknown_field(const ProtobufCMessageDescriptor *type, const char *name) {
  gf_suggestions suggestions = {.wanted = name};
  for (unsigned i = 0; i < type->n_fields; i++) {
    gf_suggestions_offer(&suggestions, type->fields[i].name);
  }
  return gf_invalid("%s has no field '%s'%s", type->short_name, name,
                    gf_suggestions_text(&suggestions));
}

static gf_status check_given_once(open_message *message, const ProtobufCFieldDescriptor *field) {
  const ProtobufCFieldDescriptor *fields = message->type->fields;
  for (uint64_t seen = message->seen; seen; seen &= seen - 1) {
    const ProtobufCFieldDescriptor *earlier = &fields[__builtin_ctzll(seen)];
    GF_REQUIRE(earlier != field, "field '%s' is given twice; is a bracket missing?", field->name);
    GF_REQUIRE(!(earlier->flags & field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF),
               "fields '%s' and '%s' exclude each other", earlier->name, field->name);
  }
  message->seen |= (uint64_t)1 << (field - fields);
  return GF_OK;
}

// Gives null for a field to skip. A failure leaves the cursor at the name.
static gf_status read_name(text_reader *reader, open_message *message,
                           const ProtobufCFieldDescriptor **field) {
  gf_cursor ahead = reader->cursor;
  bool skips = reader->unknown_names == GF_SKIP_UNKNOWN_NAMES;
  char name[GF_TEXT_WORD_SIZE];
  *field = NULL;
  if (skips && gf_text_take(&ahead, '[')) {  // An extension, or the type of an Any.
    const uint8_t *close = memchr(ahead.at, ']', (size_t)(ahead.end - ahead.at));
    GF_REQUIRE(close, "a '[' is never closed");
    reader->cursor.at = close + 1;
    *field = message->type
                 ? protobuf_c_message_descriptor_get_field_by_name(message->type, "expanded")
                 : NULL;
    return GF_OK;
  }
  gf_text_take_word(&ahead, name);
  if (!*name) {
    return gf_cursor_expected(&ahead, message->depth ? "a field or a closing bracket" : "a field");
  }
  if (message->type) {
    *field = protobuf_c_message_descriptor_get_field_by_name(message->type, name);
    GF_TRY(*field || skips ? GF_OK : unknown_field(message->type, name));
  }
  if (*field && (*field)->label != PROTOBUF_C_LABEL_REPEATED) {
    GF_TRY(check_given_once(message, *field));
  }
  reader->cursor = ahead;
  return GF_OK;
}

static gf_status read_named_field(text_reader *reader, open_message *message) {
  gf_cursor *cursor = &reader->cursor;
  const ProtobufCFieldDescriptor *field;
  GF_TRY(read_name(reader, message, &field));
  GF_TRY(field == message->packing ? GF_OK : close_run(reader, message));
  if (!gf_text_take(cursor, ':') && field && field->type != PROTOBUF_C_TYPE_MESSAGE) {
    return gf_cursor_expected(cursor, "':'");
  }
  if (gf_text_peek(cursor) != '[') {
    return read_value(reader, message, field);
  }
  GF_REQUIRE(!field || field->label == PROTOBUF_C_LABEL_REPEATED,
             "field '%s' takes one value, not a list", field->name);
  cursor->at++;
  while (!gf_text_take(cursor, ']')) {
    GF_TRY(read_value(reader, message, field));
    if (!gf_text_take(cursor, ',') && gf_text_peek(cursor) != ']') {
      return gf_cursor_expected(cursor, "',' or ']'");
    }
  }
  return GF_OK;
}

static gf_status read_fields(text_reader *reader, open_message *message, int closer) {
  gf_cursor *cursor = &reader->cursor;
  for (int next; (next = gf_text_peek(cursor)) != closer;) {
    GF_TRY(isdigit(next) && message->type ? read_numbered_field(reader, message)
                                          : read_named_field(reader, message));
    (void)(gf_text_take(cursor, ',') || gf_text_take(cursor, ';'));
  }
  cursor->at += closer != END_OF_TEXT;
  return close_run(reader, message);
}

gf_status gf_text_to_wire(const gf_context *context, const ProtobufCMessageDescriptor *descriptor,
                          gf_bytes text, gf_unknown_names unknown_names, gf_blob **wire) {
  GF_AUTO_BUFFER buffer = gf_buffer_make(context->budget, INT32_MAX, "a protobuf message");
  text_reader reader = {.context = context,
                        .cursor = gf_cursor_of(text),
                        .wire = &buffer,
                        .unknown_names = unknown_names};
  gf_status status = read_fields(&reader, &(open_message){.type = descriptor}, END_OF_TEXT);
  return status ? gf_cursor_locate(&reader.cursor, status) : gf_buffer_finish(&buffer, wire);
}
