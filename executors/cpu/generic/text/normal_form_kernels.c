// Unicode's normal forms. ICU takes UTF-16, and gets it in pieces that do not affect each other.
#include <unicode/unorm2.h>
#include <unicode/ustring.h>

#include "core/ops/text/unicode.h"
#include "core/ops/variant.h"
#include "executors/cpu/generic/text/text.h"
#include "executors/cpu/generic/text/tokens.h"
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

static gf_status add_to_piece(normalizer *self, int32_t character) {
  GF_REQUIRE(self->length + U16_MAX_LENGTH <= LONGEST_PIECE,
             "a string has more than %d combining marks in a row",
             (LONGEST_PIECE - PIECE) / U16_MAX_LENGTH - 1);
  U16_APPEND_UNSAFE(self->piece, self->length, character);
  return GF_OK;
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
    GF_TRY(add_to_piece(self, character));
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

// Whether a piece that ends in a final consonant is one syllable.
static bool is_hangul_syllable(const UChar *units, int32_t length) {
  if (length == 3) {
    return units[0] >= 0x1100 && units[0] <= 0x1112 && units[1] >= 0x1161 && units[1] <= 0x1175;
  }
  enum { FINALS = 28 };  // With none, which comes first.
  return length == 2 && units[0] >= 0xac00 && units[0] <= 0xd7a3 &&
         (units[0] - 0xac00) % FINALS == 0;
}

// Reads what ICU would count as one edit: the characters up to a boundary, or a Hangul syllable up
// to its final consonant. Malformed bytes leave the piece empty.
static gf_status read_segment(normalizer *self, gf_bytes text, size_t *at) {
  for (size_t next = *at; next < text.size; *at = next) {
    const int32_t character = gf_next_character(text, &next);
    if (self->length > 0 && (character < 0 || unorm2_hasBoundaryBefore(self->icu, character))) {
      break;
    }
    GF_TRY(character >= 0 ? add_to_piece(self, character) : GF_OK);
    const bool is_final = character >= 0x11a8 && character <= 0x11c2;
    if (character < 0 || unorm2_hasBoundaryAfter(self->icu, character) ||
        (is_final && is_hangul_syllable(self->piece, self->length))) {
      *at = next;
      break;
    }
  }
  return GF_OK;
}

static gf_status write_offset(gf_writer *map, size_t offset) {
  return gf_write(map, (gf_bytes){(const uint8_t *)&(int64_t){(int64_t)offset}, sizeof(int64_t)});
}

// A map has an int64 for each byte of the result, and for its end: the place in the source. Within
// a segment that changed, that is the segment's end.
static gf_status write_with_map(normalizer *self, gf_bytes text, gf_writer *map) {
  gf_writer *writer = &self->writer;
  for (size_t at = 0; at < text.size;) {
    const size_t start = at, written = writer->size;
    GF_TRY(read_segment(self, text, &at));
    const gf_bytes source = gf_slice(text, start, at);
    GF_TRY(self->length > 0 ? write_piece(self) : gf_write(writer, source));
    const gf_bytes result = {writer->data + written, writer->size - written};
    const bool is_same = gf_bytes_equal(source, result);
    for (size_t i = 0; i < result.size; i++) {
      GF_TRY(write_offset(map, is_same || i == 0 ? start + i : at));
    }
  }
  return write_offset(map, text.size);
}

static gf_status run_offsets_map(const gf_kernel_call *call) {
  const gf_unicode_params *params = call->params;
  normalizer self = {.form = params->form, .writer = gf_writer_for(call)};
  gf_writer map = gf_writer_for(call);
  GF_TRY(open_normalizer(call, &self));
  call->outputs[1].dtype = gf_held_as(GF_VARIANT);
  GF_TRY(gf_kernel_allocate(call, 0, &call->inputs->shape));
  GF_TRY(gf_kernel_allocate(call, 1, &call->inputs->shape));
  GF_POLLED_FOR(call->context, i, 0, gf_tensor_elements(call->inputs)) {
    GF_TRY(write_with_map(&self, ((const gf_bytes *)call->inputs->data)[i], &map));
    ((gf_bytes *)call->outputs[0].data)[i] = gf_writer_finish(&self.writer);
    ((gf_bytes *)call->outputs[1].data)[i] = gf_writer_finish(&map);
  }
  return GF_OK;
}

// As in tensorflow-text, a row without offsets has no map.
static gf_status run_source_offsets(const gf_kernel_call *call) {
  const int64_t count = gf_tensor_elements(&call->inputs[1]), *offsets = call->inputs[1].data;
  const int64_t map_count = gf_tensor_elements(call->inputs), *splits;
  GF_TRY(gf_input_row_splits(call, 2, count, &splits));
  GF_TRY(gf_kernel_allocate(call, 0, &GF_SHAPE(count)));
  int64_t used = 0;
  GF_POLLED_FOR(call->context, row, 0, gf_tensor_elements(&call->inputs[2]) - 1) {
    used += splits[row] < splits[row + 1];
    GF_POLLED_FOR(call->context, i, splits[row], used <= map_count ? splits[row + 1] : 0) {
      const gf_bytes map = ((const gf_bytes *)call->inputs->data)[used - 1];
      const int64_t last = (int64_t)(map.size / sizeof(int64_t)) - 1;
      GF_REQUIRE(last >= 0, "input 0 is not a map of offsets");
      memcpy((int64_t *)call->outputs->data + i,
             map.data + GF_MAX(GF_MIN(offsets[i], last), 0) * sizeof(int64_t), sizeof(int64_t));
    }
  }
  GF_REQUIRE(used == map_count, "there must be one map for each row that has offsets");
  return GF_OK;
}

static const gf_kernel rows[] = {
    {"NormalizeUTF8", run_normalize},
    {"CaseFoldUTF8", run_normalize},
    {"NormalizeUTF8WithOffsetsMap", run_offsets_map},
    {"FindSourceOffsets", run_source_offsets},
};

GF_KERNEL_FAMILY(normal_form, rows);
