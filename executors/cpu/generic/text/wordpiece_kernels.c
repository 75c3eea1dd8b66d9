// WordPiece on a lookup table: each word is cut, from the left, into the longest pieces that the
// table has. All pieces but the first are looked up with the suffix indicator before them.
#include "core/runtime/resource.h"
#include "executors/cpu/generic/text/text.h"
#include "executors/cpu/generic/text/tokens.h"
#include "executors/cpu/generic/text/utf8.h"
#include "executors/cpu/generic/text/writer.h"

typedef struct GF_NAMED_FIELDS wordpiece {
  const gf_table *vocabulary;
  gf_bytes suffix_indicator, unknown_token;
  int64_t most_bytes, most_characters;  // Of a word, and of a piece.
  bool uses_unknown_token, splits_unknown;
  gf_writer writer;
  GF_LIST(size_t) ends;  // Of the characters of the word in hand.
} wordpiece;

// The table's default is -1, so a piece with that id is missing too.
static bool is_in_vocabulary(const wordpiece *self, gf_bytes piece) {
  gf_bytes value;
  int64_t id = -1;
  if (gf_table_get(self->vocabulary, piece, &value)) {
    memcpy(&id, value.data, sizeof id);
  }
  return id != -1;
}

// Leaves in the writer the longest piece that starts at character `first`, and gives how many
// characters it has. If there is none, it leaves the one character and gives zero.
static gf_status write_longest_piece(wordpiece *self, gf_bytes word, size_t first, size_t *count) {
  gf_writer *writer = &self->writer;
  const size_t *ends = self->ends.items + first, start = first > 0 ? ends[-1] : 0;
  *count = self->ends.count - first;
  *count = self->most_characters > 0 ? GF_MIN(*count, (size_t)self->most_characters) : *count;
  GF_TRY(first > 0 ? gf_write(writer, self->suffix_indicator) : GF_OK);
  const size_t prefix = writer->size;
  GF_TRY(gf_write(writer, gf_slice(word, start, ends[*count - 1])));
  for (; *count > 0; --*count) {
    writer->size = prefix + ends[*count - 1] - start;
    GF_TRY(gf_poll_after(writer->call->context, (int64_t)writer->size));
    if (is_in_vocabulary(self, (gf_bytes){writer->data, writer->size})) {
      break;
    }
  }
  return GF_OK;
}

static gf_status add_unknown_word(const wordpiece *self, gf_bytes word, size_t end,
                                  gf_tokens *tokens) {
  return gf_add_token(tokens,
                      (gf_token){.text = self->uses_unknown_token ? self->unknown_token : word,
                                 .end = (int64_t)end});
}

static gf_status split_word(void *state, gf_bytes word, gf_tokens *tokens) {
  wordpiece *self = state;
  const gf_kernel_call *call = tokens->call;
  if ((int64_t)word.size > self->most_bytes) {
    // tensorflow-text gives the end of what it puts in the word's place.
    return add_unknown_word(
        self, word, self->uses_unknown_token ? self->unknown_token.size : word.size, tokens);
  }
  self->ends.count = 0;
  for (size_t at = 0; at < word.size;) {
    gf_next_character(word, &at);
    GF_PUSH_POLLED(call->context, call->scratch, self->ends, at);
  }
  const size_t first_token = tokens->list.count;
  for (size_t first = 0, start = 0, count; first < self->ends.count; first += count) {
    GF_TRY(write_longest_piece(self, word, first, &count));
    if (count == 0 && !self->splits_unknown) {
      self->writer.size = 0;
      tokens->list.count = first_token;
      return add_unknown_word(self, word, word.size, tokens);
    }
    if (count == 0 && self->uses_unknown_token) {
      self->writer.size = first > 0 ? self->suffix_indicator.size : 0;
      GF_TRY(gf_write(&self->writer, self->unknown_token));
    }
    count = GF_MAX(count, 1);
    const size_t end = self->ends.items[first + count - 1];
    GF_TRY(gf_add_token(tokens, (gf_token){.text = gf_writer_finish(&self->writer),
                                           .start = (int64_t)start,
                                           .end = (int64_t)end}));
    start = end;
  }
  return GF_OK;
}

static gf_status run_wordpiece(const gf_kernel_call *call) {
  const gf_node *node = call->node;
  wordpiece self = {.suffix_indicator = gf_node_attr(node, "suffix_indicator")->string,
                    .unknown_token = gf_node_attr(node, "unknown_token")->string,
                    .most_bytes = gf_attr_int(node, "max_bytes_per_word"),
                    .most_characters = gf_attr_int(node, "max_chars_per_token"),
                    .uses_unknown_token = gf_attr_bool(node, "use_unknown_token"),
                    .splits_unknown = gf_attr_bool(node, "split_unknown_characters"),
                    .writer = gf_writer_for(call)};
  GF_TRY(gf_table_of_handle(&call->inputs[1], &self.vocabulary));
  const gf_table *table = self.vocabulary;
  GF_REQUIRE(table->key_type == GF_STRING && gf_shape_elements(&table->key_shape) == 1 &&
                 table->value_type == GF_INT64 && gf_shape_elements(&table->value_shape) == 1,
             "the vocabulary must be a table from a string to an int64");
  const bool gives_splits =
      gf_streq(gf_attr_string(node, "output_row_partition_type"), "row_splits");
  const gf_token_field fields[] = {GF_TOKEN_TEXTS,
                                   gives_splits ? GF_TOKEN_ROW_SPLITS : GF_TOKEN_ROW_LENGTHS,
                                   GF_TOKEN_STARTS, GF_TOKEN_ENDS};
  gf_tokens tokens;
  GF_TRY(gf_tokenize_input(call, split_word, &self, &tokens));
  return gf_output_tokens(&tokens, fields);
}

static const gf_kernel rows[] = {{"WordpieceTokenizeWithOffsets", run_wordpiece}};

GF_KERNEL_FAMILY(wordpiece, rows);
