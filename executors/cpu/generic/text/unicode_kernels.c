// Between encoded strings and code points.
#include <unicode/uchar.h>
#include <unicode/ucnv.h>
#include <unicode/uscript.h>

#include "core/ops/text/unicode.h"
#include "executors/cpu/generic/text/tokens.h"
#include "executors/cpu/generic/text/utf8.h"
#include "executors/cpu/generic/text/writer.h"

enum {
  MALFORMED = -1,  // As is any negative code point.
  LEFT_OUT = -2,
  REPLACEMENT_CHARACTER = 0xfffd,
  LOOKING_UP = 8,  // What a call of ICU for one character is worth, between polls.
};

typedef struct GF_NAMED_FIELDS decoder {
  const gf_kernel_call *call;
  UConverter *converter;  // Null for UTF-8.
  bool met_error;
  bool refuses_controls;
} decoder;

static void close_converter(void *converter) {
  ucnv_close(converter);
}

static void note_error(const void *flag, UConverterToUnicodeArgs *arguments, const char *bytes,
                       int32_t size, UConverterCallbackReason reason, UErrorCode *error) {
  if (reason <= UCNV_IRREGULAR) {
    *(bool *)flag = true;
  }
  UCNV_TO_U_CALLBACK_SUBSTITUTE(NULL, arguments, bytes, size, reason, error);
}

// ICU would look for a file of any name that it does not know, so it gets only its own names.
static gf_status open_decoder(const gf_kernel_call *call, decoder **opened) {
  GF_NEW(*opened, call->scratch, 1);
  decoder *self = *opened;
  self->call = call;
  const char *encoding = gf_attr_string(call->node, "input_encoding");
  if (ucnv_compareNames(encoding, "UTF-8") == 0) {
    return GF_OK;
  }
  UErrorCode error = U_ZERO_ERROR;
  const char *name = ucnv_getAlias(encoding, 0, &error);
  self->converter = name ? ucnv_open(name, &error) : NULL;
  GF_REQUIRE(self->converter, "'%.100s' is not a known encoding", encoding);
  ucnv_setToUCallBack(self->converter, note_error, &self->met_error, NULL, NULL, &error);
  return gf_arena_defer(call->scratch, close_converter, self->converter);
}

static int32_t convert_next(decoder *self, gf_bytes text, size_t *at) {
  const char *start = (const char *)text.data + *at, *next = start;
  UErrorCode error = U_ZERO_ERROR;
  self->met_error = false;
  const int32_t character =
      ucnv_getNextUChar(self->converter, &next, start + GF_MIN(text.size - *at, INT32_MAX), &error);
  *at = U_FAILURE(error) ? text.size : *at + (size_t)(next - start);
  return self->met_error ? MALFORMED : character;
}

static int32_t replacement_of(const gf_unicode_params *params) {
  return params->errors == GF_IGNORE_ERRORS ? LEFT_OUT : params->replacement;
}

// Gives the next code point, its replacement, or LEFT_OUT.
static inline gf_status decode_next(decoder *self, gf_bytes text, size_t *at, int32_t *character) {
  const gf_unicode_params *params = self->call->params;
  *character = self->converter ? convert_next(self, text, at) : gf_next_character(text, at);
  if (*character < 0 || (*character < ' ' && params->replaces_controls)) {
    GF_REQUIRE(params->errors != GF_STRICT || (*character >= 0 && !self->refuses_controls),
               "a string is not valid %.100s, before its byte %zu",
               gf_attr_string(self->call->node, "input_encoding"), *at);
    *character = replacement_of(params);
  }
  return gf_poll_after(self->call->context, LOOKING_UP);
}

static gf_status decode_string(void *state, gf_bytes text, gf_tokens *tokens) {
  for (size_t at = 0; at < text.size;) {
    const int64_t start = (int64_t)at;
    int32_t character;
    GF_TRY(decode_next(state, text, &at, &character));
    if (character != LEFT_OUT) {
      GF_TRY(gf_add_token(tokens, (gf_token){.start = start, .id = character}));
    }
  }
  return GF_OK;
}

static gf_status run_decode(const gf_kernel_call *call) {
  static const gf_token_field fields[] = {GF_TOKEN_ROW_SPLITS, GF_TOKEN_IDS, GF_TOKEN_STARTS};
  decoder *source;
  gf_tokens characters;
  GF_TRY(open_decoder(call, &source));
  GF_TRY(gf_tokenize_input(call, decode_string, source, &characters));
  return gf_output_tokens(&characters, fields);
}

static void put_big_endian(gf_writer *writer, uint32_t unit, int size) {
  while (size-- > 0) {
    writer->data[writer->size++] = (uint8_t)(unit >> 8 * size);
  }
}

static gf_status encode(gf_writer *writer, int32_t character) {
  const gf_unicode_params *params = writer->call->params;
  if (character == LEFT_OUT) {
    return GF_OK;
  }
  GF_TRY(gf_writer_reserve(writer, sizeof character));
  if (params->encoding == GF_UTF8) {
    U8_APPEND_UNSAFE(writer->data, writer->size,
                     U_IS_SURROGATE(character) ? REPLACEMENT_CHARACTER : character);
  } else if (params->encoding == GF_UTF32_BE) {
    put_big_endian(writer, (uint32_t)character, 4);
  } else if (U_IS_BMP(character)) {
    put_big_endian(writer, (uint32_t)character, 2);
  } else {
    put_big_endian(writer, (uint32_t)U16_LEAD(character) << 16 | U16_TRAIL(character), 4);
  }
  return GF_OK;
}

// When it ignores errors, TensorFlow drops only numbers that are no code points at all. So two
// surrogates may then make a character.
static gf_status encode_row(gf_writer *writer, const int32_t *characters, int64_t count) {
  const gf_unicode_params *params = writer->call->params;
  const bool ignores = params->errors == GF_IGNORE_ERRORS;
  for (int64_t i = 0; i < count; i++) {
    int32_t character = characters[i];
    if (ignores && U16_IS_LEAD(character) && i + 1 < count && U16_IS_TRAIL(characters[i + 1])) {
      character = U16_GET_SUPPLEMENTARY(character, characters[++i]);
    }
    const bool is_valid =
        ignores ? (uint32_t)character <= UCHAR_MAX_VALUE : U_IS_UNICODE_CHAR(character);
    GF_REQUIRE(is_valid || params->errors != GF_STRICT, "%d is not a Unicode character", character);
    GF_TRY(encode(writer, is_valid ? character : replacement_of(params)));
    GF_TRY(gf_poll_after(writer->call->context, LOOKING_UP));
  }
  return GF_OK;
}

static gf_status run_encode(const gf_kernel_call *call) {
  const int32_t *characters = call->inputs->data;
  const int64_t *splits;
  GF_TRY(gf_input_row_splits(call, 1, gf_tensor_elements(call->inputs), &splits));
  gf_writer writer = gf_writer_for(call);
  GF_POLLED_FOR(call->context, row, 0, gf_tensor_elements(call->outputs)) {
    GF_TRY(encode_row(&writer, characters + splits[row], splits[row + 1] - splits[row]));
    ((gf_bytes *)call->outputs->data)[row] = gf_writer_finish(&writer);
  }
  return GF_OK;
}

static gf_status run_transcode(const gf_kernel_call *call) {
  decoder *source;
  GF_TRY(open_decoder(call, &source));
  source->refuses_controls = true;
  gf_writer writer = gf_writer_for(call);
  GF_POLLED_FOR(call->context, i, 0, gf_tensor_elements(call->inputs)) {
    const gf_bytes text = ((const gf_bytes *)call->inputs->data)[i];
    for (size_t at = 0; at < text.size;) {
      int32_t character;
      GF_TRY(decode_next(source, text, &at, &character));
      GF_TRY(encode(&writer, character));
    }
    ((gf_bytes *)call->outputs->data)[i] = gf_writer_finish(&writer);
  }
  return GF_OK;
}

static gf_status run_script(const gf_kernel_call *call) {
  GF_POLLED_FOR_ROWS(call->context, i, 0, gf_tensor_elements(call->inputs), LOOKING_UP) {
    ((int32_t *)call->outputs->data)[i] =
        uscript_getScript(((const int32_t *)call->inputs->data)[i], &(UErrorCode){U_ZERO_ERROR});
  }
  return GF_OK;
}

static const gf_kernel rows[] = {
    {"UnicodeDecode", run_decode}, {"UnicodeDecodeWithOffsets", run_decode},
    {"UnicodeEncode", run_encode}, {"UnicodeTranscode", run_transcode},
    {"UnicodeScript", run_script},
};

GF_KERNEL_FAMILY(unicode, rows);
