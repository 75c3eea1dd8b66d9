// Reads UTF-8 as ICU does, and so as TensorFlow does.
#pragma once

#include <unicode/utf8.h>

#include "core/base/bytes.h"

// Moves past the character at `at`, which is before the end. For bytes that are malformed it gives
// a negative number, and moves past as many of them as could begin a character.
static inline int32_t gf_next_character(gf_bytes text, size_t *at) {
  const uint8_t *bytes = text.data + *at;
  const int32_t size = text.size - *at < U8_MAX_LENGTH ? (int32_t)(text.size - *at) : U8_MAX_LENGTH;
  int32_t used = 0, character;
  U8_NEXT(bytes, used, size, character);
  *at += (size_t)used;
  return character;
}
