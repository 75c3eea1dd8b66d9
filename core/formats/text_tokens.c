#include "core/formats/text_tokens.h"

#include <ctype.h>
#include <math.h>
#include <strings.h>
#include <unistr.h>

#include "core/base/suggest.h"
#include "core/tensor/decimal.h"

int gf_text_peek(gf_cursor *cursor) {
  int next;
  while ((next = gf_cursor_peek(cursor)) == '#') {
    while (cursor->at < cursor->end && *cursor->at != '\n' && *cursor->at != '\r') {
      cursor->at++;
    }
  }
  return next;
}

static bool in_word(const gf_cursor *cursor) {
  return cursor->at < cursor->end && (isalnum(*cursor->at) || *cursor->at == '_');
}

void gf_text_take_word(gf_cursor *cursor, char word[GF_TEXT_WORD_SIZE]) {
  gf_text_peek(cursor);
  int length = 0;
  for (; in_word(cursor); cursor->at++) {
    word[length] = (char)*cursor->at;
    length += length < GF_TEXT_WORD_SIZE - 1;
  }
  word[length] = 0;
}

// After a backslash.
static bool take_escape(gf_cursor *cursor, uint8_t **to) {
  static const char letters[] = "abfnrtv\\'\"?", meanings[] = "\a\b\f\n\r\t\v\\'\"?";
  const uint8_t *at = cursor->at;
  if (cursor->end - at >= 3 && (at[0] & ~3) == '0' && (at[1] & ~7) == '0' && (at[2] & ~7) == '0') {
    *(*to)++ = (uint8_t)((at[0] & 3) << 6 | (at[1] & 7) << 3 | (at[2] & 7));  // Most of a weight.
    cursor->at += 3;
    return true;
  }
  uint64_t code;
  if (at == cursor->end || gf_cursor_take_digits(cursor, 8, 3, &code)) {
    return at < cursor->end && (*(*to)++ = (uint8_t)code) == code;
  }
  uint8_t kind = *cursor->at++;
  if (kind == 'u') {
    return gf_cursor_take_utf16_escape(cursor, to);
  }
  if (kind == 'U') {
    int size = gf_cursor_take_digits(cursor, 16, 8, &code) == 8 ? u8_uctomb(*to, code, 4) : 0;
    *to += GF_MAX(size, 0);
    return size > 0;
  }
  const char *letter = memchr(letters, kind, sizeof letters - 1);
  bool is_hex = (kind | 0x20) == 'x' && gf_cursor_take_digits(cursor, 16, 2, &code);
  *(*to)++ = is_hex ? (uint8_t)code : letter ? meanings[letter - letters] : 0;
  return is_hex || letter;
}

static gf_status take_quoted(gf_cursor *cursor, gf_buffer *bytes) {
  enum { CHUNK = 4096, LONGEST_CHARACTER = 4 };
  const uint8_t quote = *cursor->at++;
  for (gf_cursor here = *cursor;; *cursor = here) {
    uint8_t *to = gf_buffer_reserve(bytes, CHUNK + LONGEST_CHARACTER);
    if (!to) {
      return gf_buffer_status(bytes);
    }
    const uint8_t *stop = here.at + GF_MIN(here.end - here.at, CHUNK);
    while (here.at < stop && *here.at != quote && *here.at != '\n') {
      const uint8_t *character = here.at++;
      if (*character != '\\') {
        *to++ = *character;
      } else if (!take_escape(&here, &to)) {
        cursor->at = character;
        return gf_cursor_expected(cursor, "an escape such as \\n, \\\\ or \\377");
      }
    }
    bytes->size = (size_t)(to - bytes->data);
    if (here.at < stop || here.at == here.end) {
      cursor->at = here.at;
      GF_REQUIRE(here.at < here.end, "the text ends inside a string; is it cut short?");
      GF_REQUIRE(*here.at == quote, "a string is not closed before the end of its line");
      cursor->at++;
      return GF_OK;
    }
  }
}

gf_status gf_text_take_string(gf_cursor *cursor, gf_buffer *bytes) {
  int count = 0;
  for (int next; (next = gf_text_peek(cursor)) == '"' || next == '\''; count = 1) {
    GF_TRY(take_quoted(cursor, bytes));
  }
  return count ? GF_OK : gf_cursor_expected(cursor, "a string in quotes");
}

static bool ends_number(const gf_cursor *cursor) {
  return !in_word(cursor) && (cursor->at == cursor->end || *cursor->at != '.');
}

static bool take_integer(gf_cursor *cursor, int bits, bool is_signed, uint64_t *value) {
  bool negative = gf_text_take(cursor, '-');
  unsigned base = gf_text_peek(cursor) == '0' ? 8 : 10;
  if (base == 8 && (gf_cursor_take_text(cursor, "0x") || gf_cursor_take_text(cursor, "0X"))) {
    base = 16;
  }
  uint64_t magnitude, most = UINT64_MAX >> (64 - bits + is_signed);
  most = !negative ? most : is_signed ? most + 1 : 0;
  bool found = gf_cursor_take_digits(cursor, base, 64, &magnitude) && ends_number(cursor);
  *value = negative ? -magnitude : magnitude;
  return found && magnitude <= most;
}

static bool take_real(gf_cursor *cursor, bool single, uint64_t *bits) {
  bool negative = gf_text_take(cursor, '-');
  bool is_word = gf_text_peek(cursor) >= 'A';
  double value;
  if (is_word) {
    char word[GF_TEXT_WORD_SIZE];
    gf_text_take_word(cursor, word);
    value = strcasecmp(word, "nan") == 0 ? NAN : INFINITY;
    if (!isnan(value) && strcasecmp(word, "inf") != 0 && strcasecmp(word, "infinity") != 0) {
      return false;
    }
  } else {
    gf_decimal number;
    const uint8_t *end = gf_decimal_scan(cursor->at, cursor->end, &number);
    if (!end || number.negative) {
      return false;
    }
    cursor->at = end + (end < cursor->end && (*end | 0x20) == 'f');
    value = single ? gf_decimal_float(&number) : gf_decimal_double(&number);
  }
  value = negative ? -value : value;
  *bits = 0;
  memcpy(bits, single ? (void *)&(float){(float)value} : &value, single ? 4 : 8);
  return ends_number(cursor);
}

static bool take_bool(gf_cursor *cursor, uint64_t *bits) {
  static const char *const spellings[] = {"false", "true", "False", "True", "f", "t", "0", "1"};
  char word[GF_TEXT_WORD_SIZE];
  gf_text_take_word(cursor, word);
  for (size_t i = 0; i < GF_COUNT_OF(spellings); i++) {
    if (gf_streq(word, spellings[i])) {
      *bits = i % 2;
      return true;
    }
  }
  return false;
}

static gf_status take_enum_name(gf_cursor *cursor, const ProtobufCEnumDescriptor *type,
                                uint64_t *bits) {
  char word[GF_TEXT_WORD_SIZE];
  const uint8_t *start = cursor->at;
  gf_text_take_word(cursor, word);
  const ProtobufCEnumValue *value = protobuf_c_enum_descriptor_get_value_by_name(type, word);
  if (value) {
    *bits = (uint64_t)value->value;
    return GF_OK;
  }
  cursor->at = start;
  gf_suggestions suggestions = {.wanted = word};
  for (unsigned i = 0; i < type->n_values; i++) {
    gf_suggestions_offer(&suggestions, type->values[i].name);
  }
  return gf_invalid("'%s' is not a %s%s", word, type->short_name,
                    gf_suggestions_text(&suggestions));
}

gf_status gf_text_take_scalar(gf_cursor *cursor, const ProtobufCFieldDescriptor *field,
                              uint64_t *bits) {
  bool is_word = isalpha(gf_text_peek(cursor));
  const gf_cursor start = *cursor;
  const char *missed;
  switch (field->type) {
    case PROTOBUF_C_TYPE_FLOAT:
    case PROTOBUF_C_TYPE_DOUBLE:
      missed = take_real(cursor, field->type == PROTOBUF_C_TYPE_FLOAT, bits) ? NULL : "a number";
      break;
    case PROTOBUF_C_TYPE_BOOL:
      missed = take_bool(cursor, bits) ? NULL : "true or false";
      break;
    case PROTOBUF_C_TYPE_ENUM:
      if (is_word) {
        return take_enum_name(cursor, field->descriptor, bits);
      }
      missed = take_integer(cursor, 32, true, bits) ? NULL : "a name without quotes";
      break;
    case PROTOBUF_C_TYPE_INT32:
      missed = take_integer(cursor, 32, true, bits) ? NULL : "an integer of 32 bits";
      break;
    case PROTOBUF_C_TYPE_INT64:
      missed = take_integer(cursor, 64, true, bits) ? NULL : "an integer of 64 bits";
      break;
    case PROTOBUF_C_TYPE_UINT32:
    case PROTOBUF_C_TYPE_FIXED32:
      missed = take_integer(cursor, 32, false, bits) ? NULL : "an unsigned integer of 32 bits";
      break;
    default:
      missed = take_integer(cursor, 64, false, bits) ? NULL : "an unsigned integer of 64 bits";
  }
  if (missed) {
    *cursor = start;
    return gf_status_prefix(gf_cursor_expected(cursor, missed), "field '%s'", field->name);
  }
  return GF_OK;
}
