// A position in untrusted text, for the readers of JSON, .npy headers and protobuf's text format.
#pragma once

#include "core/base/bytes.h"
#include "core/base/status.h"

typedef struct GF_NAMED_FIELDS gf_cursor {
  const uint8_t *start, *at, *end;
} gf_cursor;

// Starts after a byte order mark, if there is one.
gf_cursor gf_cursor_of(gf_bytes text);

// Skips white space and gives the next byte, or -1 at the end.
static inline int gf_cursor_peek(gf_cursor *cursor) {
  for (; cursor->at < cursor->end; cursor->at++) {
    uint8_t byte = *cursor->at;
    if (byte > ' ' || (byte != ' ' && (byte < '\t' || byte > '\r'))) {
      return byte;
    }
  }
  return -1;
}

// Each skips white space, and then passes what it was given if that comes next.
static inline bool gf_cursor_take(gf_cursor *cursor, char byte) {
  bool found = gf_cursor_peek(cursor) == byte;
  cursor->at += found;
  return found;
}
bool gf_cursor_take_text(gf_cursor *cursor, const char *text);

// Passes up to `most` digits in a base up to 16, and returns how many there were.
int gf_cursor_take_digits(gf_cursor *cursor, unsigned base, int most, uint64_t *value);

// After "\u": passes four hexadecimal digits, or a surrogate pair, and appends the UTF-8 at *to.
bool gf_cursor_take_utf16_escape(gf_cursor *cursor, uint8_t **to);

// "expected ..., found ...", quoting what comes next.
gf_status gf_cursor_expected(const gf_cursor *cursor, const char *what)
    __attribute__((returns_nonnull));

// Puts the line and column before the message of a failure that lies in the input.
gf_status gf_cursor_locate(const gf_cursor *cursor, gf_status status);
