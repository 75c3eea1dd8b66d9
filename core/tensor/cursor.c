#include "core/tensor/cursor.h"

#include <ctype.h>
#include <unistr.h>

gf_cursor gf_cursor_of(gf_bytes text) {
  const uint8_t *data = text.data ? text.data : (const uint8_t *)"";
  const uint8_t *start = data + (text.size >= 3 && memcmp(data, "\xef\xbb\xbf", 3) == 0 ? 3 : 0);
  return (gf_cursor){.start = start, .at = start, .end = data + text.size};
}

bool gf_cursor_take_text(gf_cursor *cursor, const char *text) {
  size_t size = strlen(text);
  gf_cursor_peek(cursor);
  bool found = (size_t)(cursor->end - cursor->at) >= size && memcmp(cursor->at, text, size) == 0;
  cursor->at += found ? size : 0;
  return found;
}

int gf_cursor_take_digits(gf_cursor *cursor, unsigned base, int most, uint64_t *value) {
  int count = 0;
  for (*value = 0; count < most && cursor->at < cursor->end; count++, cursor->at++) {
    unsigned byte = *cursor->at;
    unsigned digit = byte - '0' < 10 ? byte - '0' : isxdigit(byte) ? (byte & 7) + 9 : base;
    uint64_t next;
    if (digit >= base || __builtin_mul_overflow(*value, base, &next) ||
        __builtin_add_overflow(next, digit, &next)) {
      break;
    }
    *value = next;
  }
  return count;
}

bool gf_cursor_take_utf16_escape(gf_cursor *cursor, uint8_t **to) {
  uint64_t code, low;
  if (gf_cursor_take_digits(cursor, 16, 4, &code) != 4) {
    return false;
  }
  if (code >> 10 == 0xd800 >> 10 && cursor->end - cursor->at >= 6 &&
      memcmp(cursor->at, "\\u", 2) == 0) {
    cursor->at += 2;
    if (gf_cursor_take_digits(cursor, 16, 4, &low) != 4 || low >> 10 != 0xdc00 >> 10) {
      return false;
    }
    code = 0x10000 + ((code & 0x3ff) << 10) + (low & 0x3ff);
  }
  int size = u8_uctomb(*to, (ucs4_t)code, 4);
  *to += GF_MAX(size, 0);
  return size > 0;
}

gf_status gf_cursor_expected(const gf_cursor *cursor, const char *what) {
  if (cursor->at >= cursor->end) {
    return gf_invalid("expected %s, but the text ends; is it cut short?", what);
  }
  ucs4_t code = *cursor->at;
  if (code >= 0x80 && u8_mbtoucr(&code, cursor->at, (size_t)(cursor->end - cursor->at)) > 0) {
    return gf_invalid("expected %s, found the character U+%04X", what, code);
  }
  if (!isprint(*cursor->at)) {
    return gf_invalid("expected %s, found the byte 0x%02x", what, *cursor->at);
  }
  int length = 1;
  while (length < 24 && cursor->at + length < cursor->end && isgraph(cursor->at[length]) &&
         !strchr(",]}", cursor->at[length])) {
    length++;
  }
  return gf_invalid("expected %s, found '%.*s'", what, length, cursor->at);
}

gf_status gf_cursor_locate(const gf_cursor *cursor, gf_status status) {
  if (!status || gf_status_code(status) != GF_INVALID_ARGUMENT) {
    return status;
  }
  size_t line = 1, column = 1;
  for (const uint8_t *at = cursor->start; at < cursor->at; at++) {
    bool breaks = *at == '\n' || (*at == '\r' && (at + 1 == cursor->end || at[1] != '\n'));
    line += breaks;
    column = breaks ? 1 : column + ((*at & 0xc0) != 0x80);
  }
  return gf_status_prefix(status, "line %zu, column %zu", line, column);
}
