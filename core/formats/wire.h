// Protobuf's wire format, as far as protobuf-c needs help with it: that library has no limit on
// nesting and copies every `bytes` field.
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "core/base/context.h"
#include "core/base/rope.h"

typedef struct GF_NAMED_FIELDS gf_wire_field {
  uint32_t number;
  ProtobufCWireType type;
  uint64_t value;    // Of a varint or a fixed-size field.
  gf_bytes payload;  // Of a length-prefixed field.
  gf_bytes whole;    // Tag included.
} gf_wire_field;

// Each takes one item off the front of `rest`. False if it is malformed or cut short.
bool gf_wire_read_varint(gf_bytes *rest, uint64_t *value);
bool gf_wire_read_field(gf_bytes *rest, gf_wire_field *field);

enum { GF_MAX_VARINT_SIZE = 10 };
size_t gf_wire_write_varint(uint8_t *to, uint64_t value);

enum { GF_WIRE_SLICES_FROM = 16 };

// Unpacks a message into the arena, after checking that it nests within the limit when it starts
// at `depth`. Its `bytes` fields of GF_WIRE_SLICES_FROM or more are slices of the input.
gf_status gf_wire_unpack(const gf_context *context, gf_arena *arena,
                         const ProtobufCMessageDescriptor *descriptor, gf_bytes bytes, int depth,
                         void *message_pointer);

// Appends a message, whose fields of GF_ROPE_BORROWS_FROM bytes or more must outlive the rope.
gf_status gf_wire_pack(const ProtobufCMessage *message, gf_rope *rope);

// Appends the tag and length of a length-prefixed field; gf_wire_field_size gives the size of the
// whole field.
gf_status gf_wire_open_field(gf_rope *rope, uint32_t number, size_t payload_size);
size_t gf_wire_field_size(uint32_t number, size_t payload_size);
