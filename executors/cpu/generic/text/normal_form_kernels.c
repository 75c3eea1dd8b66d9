// Unicode's normal forms. ICU takes UTF-16, and gets it in pieces that do not affect each other.
#include <unicode/unorm2.h>
#include <unicode/ustring.h>

#include "core/ops/text/unicode.h"
#include "executors/cpu/generic/text/text.h"
#include "executors/cpu/generic/text/utf8.h"
#include "executors/cpu/generic/text/writer.h"

enum {
  PIECE = 256,           // UTF-16 units, after which a piece ends at the next boundary.
  LONGEST_PIECE = 2048,  // Sorting the marks on one letter takes quadratic time.
  GROWTH = 18,           // The most units that one becomes, at U+FDFA.
  NORMALIZING = 16,      // What a unit is worth, between polls.
  REPLACEMENT_CHARACTER = 0xfffd,
};

typedef struct GF_NAMED_FIELDS normalizer {
  gf_normal_form form;
  const UNormalizer2 *icu;
  gf_writer writer;
  UChar *piece, *result;
  int32_t length;  // Of the piece.
} normalizer;

static gf_status check_icu(UErrorCode error) {
  return U_FAILURE(error) ? gf_error(GF_INTERNAL, "ICU failed: %s", u_errorName(error)) : GF_OK;
}

static gf_status open_normalizer(const gf_kernel_call *call, normalizer *self) {
  static const UNormalizer2 *(*const instances[])(UErrorCode *) = {
      [GF_NFC] = unorm2_getNFCInstance,
      [GF_NFKC] = unorm2_getNFKCInstance,
      [GF_NFD] = unorm2_getNFDInstance,
      [GF_NFKD] = unorm2_getNFKDInstance,
      [GF_NFKC_FOLDED] = unorm2_getNFKCCasefoldInstance};
  UErrorCode error = U_ZERO_ERROR;
  self->icu = instances[self->form](&error);
  GF_NEW_UNSET(self->piece, call->scratch, LONGEST_PIECE);
  GF_NEW_UNSET(self->result, call->scratch, LONGEST_PIECE * GROWTH);
  return check_icu(error);
}

static gf_status write_piece(normalizer *self) {
  gf_writer *writer = &self->writer;
  UErrorCode error = U_ZERO_ERROR;
  const int32_t length = unorm2_normalize(self->icu, self->piece, self->length, self->result,
                                          LONGEST_PIECE * GROWTH, &error);
  GF_TRY(check_icu(error));
  int32_t size = length * U8_MAX_LENGTH;
  GF_TRY(gf_writer_reserve(writer, (size_t)size));
  u_strToUTF8((char *)writer->data + writer->size, size, &size, self->result, length, &error);
  GF_TRY(check_icu(error));
  writer->size += (size_t)size;
  const int64_t work = NORMALIZING * (int64_t)(self->length + 1);
  self->length = 0;
  return gf_poll_after(writer->call->context, work);
}

// As in tensorflow-text, malformed bytes are replaced in decomposed forms and kept in the others.
static gf_status write_normalized(normalizer *self, gf_bytes text) {
  const bool decomposes = self->form == GF_NFD || self->form == GF_NFKD;
  for (size_t at = 0; at < text.size;) {
    const size_t start = at;
    int32_t character = gf_next_character(text, &at);
    if (character < 0 && !decomposes) {
      GF_TRY(write_piece(self));
      GF_TRY(gf_write(&self->writer, gf_slice(text, start, at)));
      continue;
    }
    character = character < 0 ? REPLACEMENT_CHARACTER : character;
    if (self->length >= PIECE && unorm2_hasBoundaryBefore(self->icu, character)) {
      GF_TRY(write_piece(self));
    }
    GF_REQUIRE(self->length + U16_MAX_LENGTH <= LONGEST_PIECE,
               "a string has more than %d combining marks in a row",
               (LONGEST_PIECE - PIECE) / U16_MAX_LENGTH - 1);
    U16_APPEND_UNSAFE(self->piece, self->length, character);
  }
  return write_piece(self);
}

static gf_status normalize(const gf_kernel_call *call, normalizer *self, gf_bytes *text) {
  bool is_ascii;
  GF_TRY(gf_is_ascii(call->context, *text, &is_ascii));
  if (is_ascii) {
    return self->form == GF_NFKC_FOLDED ? gf_change_ascii_case(call, GF_LOWER_CASE, *text, text)
                                        : GF_OK;
  }
  GF_TRY(self->icu ? GF_OK : open_normalizer(call, self));
  GF_TRY(write_normalized(self, *text));
  *text = gf_writer_finish(&self->writer);
  return GF_OK;
}

static gf_status run_normalize(const gf_kernel_call *call) {
  const gf_unicode_params *params = call->params;
  normalizer self = {.form = params->form, .writer = gf_writer_for(call)};
  gf_bytes *results = call->outputs->data;
  GF_POLLED_FOR(call->context, i, 0, gf_tensor_elements(call->inputs)) {
    results[i] = ((const gf_bytes *)call->inputs->data)[i];
    GF_TRY(normalize(call, &self, &results[i]));
  }
  return GF_OK;
}

static const gf_kernel rows[] = {{"NormalizeUTF8", run_normalize}, {"CaseFoldUTF8", run_normalize}};

GF_KERNEL_FAMILY(normal_form, rows);
