#include "core/formats/wire.h"

#include <unistr.h>

// A length written before its message is known; protobuf-c accepts padded varints.
enum { PADDED_LENGTH_SIZE = 5 };

static gf_bytes take(gf_bytes *rest, size_t size) {
  gf_bytes front = {rest->data, size};
  *rest = (gf_bytes){rest->data + size, rest->size - size};
  return front;
}

bool gf_wire_read_varint(gf_bytes *rest, uint64_t *value) {
  *value = 0;
  for (size_t i = 0; i < rest->size && i < GF_MAX_VARINT_SIZE; i++) {
    *value |= (uint64_t)(rest->data[i] & 0x7f) << (7 * i);
    if (rest->data[i] < 0x80) {
      take(rest, i + 1);
      return true;
    }
  }
  return false;
}

bool gf_wire_read_field(gf_bytes *rest, gf_wire_field *field) {
  const uint8_t *start = rest->data;
  uint64_t tag, size = 0;
  if (!gf_wire_read_varint(rest, &tag) || tag > UINT32_MAX || tag >> 3 == 0) {
    return false;
  }
  *field = (gf_wire_field){.number = (uint32_t)(tag >> 3), .type = (ProtobufCWireType)(tag & 7)};
  bool valid = true;
  switch (field->type) {
    case PROTOBUF_C_WIRE_TYPE_VARINT:
      valid = gf_wire_read_varint(rest, &field->value);
      break;
    case PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED:
      valid = gf_wire_read_varint(rest, &size);
      break;
    case PROTOBUF_C_WIRE_TYPE_32BIT:
    case PROTOBUF_C_WIRE_TYPE_64BIT:
      size = field->type == PROTOBUF_C_WIRE_TYPE_32BIT ? 4 : 8;
      gf_copy(&field->value, rest->data, GF_MIN(size, rest->size));
      break;
    default:
      valid = false;
  }
  if (!valid || size > rest->size) {
    return false;
  }
  field->payload = take(rest, size);
  field->whole = (gf_bytes){start, (size_t)(rest->data - start)};
  return true;
}

size_t gf_wire_write_varint(uint8_t *to, uint64_t value) {
  size_t size = 0;
  for (; value >= 0x80; value >>= 7) {
    to[size++] = (uint8_t)(value | 0x80);
  }
  to[size] = (uint8_t)value;
  return size + 1;
}

static size_t write_header(uint8_t *to, uint32_t number, size_t payload_size) {
  size_t size =
      gf_wire_write_varint(to, (uint64_t)number << 3 | PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED);
  return size + gf_wire_write_varint(to + size, payload_size);
}

// The message is copied with a ticket in the place of each long `bytes` field. protobuf-c unpacks
// that slim copy, and the tickets are then exchanged for slices of the original.
typedef struct GF_NAMED_FIELDS slimming {
  const gf_context *context;
  gf_arena *arena;
  GF_LIST(uint8_t) copy;
  GF_LIST(gf_bytes) slices;
} slimming;

static gf_status emit(slimming *work, const void *data, size_t size) {
  while (work->copy.capacity - work->copy.count < size) {
    GF_TRY_ALLOC(work->copy.items =
                     gf_arena_grow(work->arena, work->copy.items, &work->copy.capacity, 1));
  }
  gf_copy(work->copy.items + work->copy.count, data, size);
  work->copy.count += size;
  return GF_OK;
}

static gf_status emit_ticket(slimming *work, const gf_wire_field *field) {
  uint8_t encoded[2 * GF_MAX_VARINT_SIZE + GF_WIRE_SLICES_FROM] = {0};
  size_t size = write_header(encoded, field->number, GF_WIRE_SLICES_FROM);
  memcpy(encoded + size, &work->slices.count, sizeof work->slices.count);
  GF_PUSH(work->arena, work->slices, field->payload);
  return emit(work, encoded, size + GF_WIRE_SLICES_FROM);
}

static gf_status slim_message(slimming *work, const ProtobufCMessageDescriptor *descriptor,
                              gf_bytes bytes, int depth);

static gf_status emit_nested(slimming *work, const gf_wire_field *field,
                             const ProtobufCMessageDescriptor *descriptor, int depth) {
  uint8_t header[GF_MAX_VARINT_SIZE + PADDED_LENGTH_SIZE] = {0};
  GF_TRY(emit(work, header, write_header(header, field->number, 0) - 1 + PADDED_LENGTH_SIZE));
  size_t start = work->copy.count;
  GF_TRY(slim_message(work, descriptor, field->payload, depth + 1));
  size_t size = work->copy.count - start;
  for (int i = 0; i < PADDED_LENGTH_SIZE; i++) {
    uint8_t more = i + 1 < PADDED_LENGTH_SIZE ? 0x80 : 0;
    work->copy.items[start - PADDED_LENGTH_SIZE + i] = (uint8_t)((size >> (7 * i) & 0x7f) | more);
  }
  return GF_OK;
}

static gf_status slim_message(slimming *work, const ProtobufCMessageDescriptor *descriptor,
                              gf_bytes bytes, int depth) {
  GF_TRY(gf_check_nesting(work->context, depth, "messages"));
  for (int64_t turn = 0; bytes.size > 0; turn++) {
    GF_TRY(gf_context_poll_every(work->context, turn));
    gf_wire_field field;
    GF_REQUIRE(gf_wire_read_field(&bytes, &field), "a %s is malformed or cut short",
               descriptor->short_name);
    const ProtobufCFieldDescriptor *known =
        field.type == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED
            ? protobuf_c_message_descriptor_get_field(descriptor, field.number)
            : NULL;
    gf_bytes payload = field.payload;
    if (known && known->type == PROTOBUF_C_TYPE_MESSAGE) {
      GF_TRY(emit_nested(work, &field, known->descriptor, depth));
    } else if (known && known->type == PROTOBUF_C_TYPE_BYTES &&
               payload.size >= GF_WIRE_SLICES_FROM) {
      GF_TRY(emit_ticket(work, &field));
    } else {
      GF_REQUIRE(
          !known || known->type != PROTOBUF_C_TYPE_STRING ||
              (!memchr(payload.data, 0, payload.size) && !u8_check(payload.data, payload.size)),
          "the %s of a %s is not UTF-8 text", known->name, descriptor->short_name);
      GF_TRY(emit(work, field.whole.data, field.whole.size));
    }
  }
  return GF_OK;
}

// Where a field's values lie, and how many there are.
static void *field_values(ProtobufCMessage *message, const ProtobufCFieldDescriptor *field,
                          size_t *count) {
  char *member = (char *)message + field->offset,
       *quantifier = (char *)message + field->quantifier_offset;
  if (field->label == PROTOBUF_C_LABEL_REPEATED) {
    *count = *(size_t *)quantifier;
    return *(void **)member;
  }
  *count = !(field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF) || *(uint32_t *)quantifier == field->id;
  return member;
}

static void redeem_tickets(const slimming *work, ProtobufCMessage *message) {
  for (unsigned f = 0; message && f < message->descriptor->n_fields; f++) {
    const ProtobufCFieldDescriptor *field = &message->descriptor->fields[f];
    size_t count;
    void *values = field_values(message, field, &count);
    for (size_t i = 0; field->type == PROTOBUF_C_TYPE_MESSAGE && i < count; i++) {
      redeem_tickets(work, ((ProtobufCMessage **)values)[i]);
    }
    for (size_t i = 0; field->type == PROTOBUF_C_TYPE_BYTES && i < count; i++) {
      ProtobufCBinaryData *value = (ProtobufCBinaryData *)values + i;
      size_t ticket = SIZE_MAX;
      if (value->len == GF_WIRE_SLICES_FROM) {
        memcpy(&ticket, value->data, sizeof ticket);
      }
      if (ticket < work->slices.count) {
        *value = (ProtobufCBinaryData){work->slices.items[ticket].size,
                                       (uint8_t *)work->slices.items[ticket].data};
      }
    }
  }
}

typedef struct GF_NAMED_FIELDS allocation {
  gf_arena *arena;
  bool refused;
} allocation;

static void *allocate(void *data, size_t size) {
  allocation *state = data;
  void *block = gf_arena_alloc(state->arena, size);
  state->refused |= !block;
  return block;
}

static void leave_to_arena(void *data, void *block) {
  (void)data;
  (void)block;
}

gf_status gf_wire_unpack(const gf_context *context, gf_arena *arena,
                         const ProtobufCMessageDescriptor *descriptor, gf_bytes bytes, int depth,
                         void *message_pointer) {
  uint8_t first_room[1024];
  GF_SCRATCH(scratch, context);
  slimming work = {
      .context = context, .arena = &scratch, .copy = {first_room, 0, sizeof first_room}};
  GF_TRY(slim_message(&work, descriptor, bytes, depth));
  allocation state = {.arena = arena};
  ProtobufCAllocator allocator = {allocate, leave_to_arena, &state};
  ProtobufCMessage *message =
      protobuf_c_message_unpack(descriptor, &allocator, work.copy.count, work.copy.items);
  GF_TRY_ALLOC(!state.refused);
  GF_REQUIRE(message, "a %s has a field of the wrong type", descriptor->short_name);
  if (work.slices.count > 0) {
    redeem_tickets(&work, message);
  }
  memcpy(message_pointer, &message, sizeof message);
  return GF_OK;
}

typedef struct GF_NAMED_FIELDS rope_sink {
  ProtobufCBuffer base;
  gf_rope *rope;
  gf_status status;
} rope_sink;

static void append_to_rope(ProtobufCBuffer *buffer, size_t size, const uint8_t *data) {
  rope_sink *sink = (rope_sink *)buffer;
  if (!sink->status) {
    sink->status = gf_rope_append(sink->rope, (gf_bytes){data, size});
  }
}

gf_status gf_wire_pack(const ProtobufCMessage *message, gf_rope *rope) {
  rope_sink sink = {.base = {append_to_rope}, .rope = rope, .status = GF_OK};
  protobuf_c_message_pack_to_buffer(message, &sink.base);
  return sink.status;
}

gf_status gf_wire_open_field(gf_rope *rope, uint32_t number, size_t payload_size) {
  uint8_t header[2 * GF_MAX_VARINT_SIZE];
  return gf_rope_append(rope, (gf_bytes){header, write_header(header, number, payload_size)});
}

size_t gf_wire_field_size(uint32_t number, size_t payload_size) {
  uint8_t header[2 * GF_MAX_VARINT_SIZE];
  return write_header(header, number, payload_size) + payload_size;
}
