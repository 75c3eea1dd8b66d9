// Serialized messages, as TensorFlow's Python classes write them.
#pragma once

#include "core/base/bytes.h"

#define BYTES(literal) ((gf_bytes){(const uint8_t *)(literal), sizeof(literal) - 1})

// A tf.Example with f = [1.0, 2.0], i = [3, 300] and s = ["ab"].
#define EXAMPLE_MESSAGE                                                              \
  "\x0a\x2e\x0a\x11\x0a\x01\x66\x12\x0c\x12\x0a\x0a\x08\x00\x00\x80\x3f\x00\x00\x00" \
  "\x40\x0a\x0c\x0a\x01\x69\x12\x07\x1a\x05\x0a\x03\x03\xac\x02\x0a\x0b\x0a\x01\x73" \
  "\x12\x06\x0a\x04\x0a\x02\x61\x62"

// A tf.SequenceExample with that context, and the feature list l = [[4, 5], [6, 7]].
#define SEQUENCE_MESSAGE                                                             \
  EXAMPLE_MESSAGE                                                                    \
  "\x12\x17\x0a\x15\x0a\x01\x6c\x12\x10\x0a\x06\x1a\x04\x0a\x02\x04\x05\x0a\x06\x1a" \
  "\x04\x0a\x02\x06\x07"

// A TensorProto of the int32 vector [7, 8].
#define TENSOR_MESSAGE "\x08\x03\x12\x04\x12\x02\x08\x02\x22\x08\x07\x00\x00\x00\x08\x00\x00\x00"
