// WordPiece in linear time (Song et al., "Fast WordPiece Tokenization", 2021). The text is walked
// down a trie of the vocabulary. Where it cannot go on, the node says which pieces are now certain
// (its failure pops), and at which node the rest of what was read stands (its failure link).
#include <unicode/uchar.h>

#include "executors/cpu/generic/text/text.h"
#include "executors/cpu/generic/text/tokenizer_model.h"
#include "executors/cpu/generic/text/tokens.h"
#include "executors/cpu/generic/text/utf8.h"
#include "executors/cpu/generic/text/writer.h"

enum model_field {
  TRIE,
  FAILURES,  // For each node, its link and its pops.
  POPS,
  SUFFIX_ROOT,
  MOST_BYTES,
  SUFFIX_INDICATOR,
  UNKNOWN_TOKEN,
  UNKNOWN_ID,
  INDICATOR_PIECES,  // For a word that is the suffix indicator itself.
  AFTER_PUNCTUATION,
  SPLITS_WORDS,
  CAN_DETOKENIZE,
  VOCABULARY,
  ARE_SUFFIXES,
};

// A piece has this bit, an id, and its length less one. Pops have a place, and a count less one.
enum { IS_SUFFIX = 1 << 30, LENGTH_BITS = 8, LENGTHS = 1 << LENGTH_BITS };
enum { WORD = sizeof(uint32_t), STEPPING = 4 };  // The second is a step's worth, between polls.
#define NO_NODE UINT32_MAX

typedef struct GF_NAMED_FIELDS tokenizer {
  gf_bytes trie, failures, pops, indicator_pieces, suffix_indicator, unknown_token;
  gf_trie_node root;
  uint32_t suffix_root, after_punctuation;
  int32_t most_bytes, unknown_id;
  gf_writer writer;
} tokenizer;

typedef struct GF_NAMED_FIELDS word {
  gf_bytes text;       // All of the string that it is in.
  size_t start, done;  // Pieces cover the text between these.
  size_t first_token;
  gf_trie_node node;
  gf_tokens *tokens;
} word;

static word begin_word(const tokenizer *self, gf_bytes text, size_t start, gf_tokens *tokens) {
  return (word){.text = text,
                .start = start,
                .done = start,
                .first_token = tokens->list.count,
                .node = self->root,
                .tokens = tokens};
}

static int32_t id_of(uint32_t piece) {
  return (int32_t)(piece % IS_SUFFIX >> LENGTH_BITS);
}

// Each piece covers more of the text, so even a damaged model cannot keep a loop going.
static gf_status add_piece(tokenizer *self, word *current, uint32_t piece) {
  const bool is_first = current->done == current->start;
  const size_t start = current->done,
               end = start + piece % LENGTHS + 1 +
                     (is_first && piece & IS_SUFFIX ? self->suffix_indicator.size : 0);
  GF_TRY(end <= current->text.size ? GF_OK : gf_damaged_model());
  gf_bytes text =
      id_of(piece) == self->unknown_id ? self->unknown_token : gf_slice(current->text, start, end);
  if (!is_first) {
    GF_TRY(gf_write(&self->writer, self->suffix_indicator));
    GF_TRY(gf_write(&self->writer, text));
    text = gf_writer_finish(&self->writer);
  }
  current->done = end;
  return gf_add_token(
      current->tokens,
      (gf_token){.text = text, .start = (int64_t)start, .end = (int64_t)end, .id = id_of(piece)});
}

static gf_status add_pieces(tokenizer *self, word *current, gf_bytes pieces, size_t first,
                            size_t count) {
  for (size_t i = first; i < first + count; i++) {
    uint32_t piece;
    GF_TRY(gf_word_at(pieces, i, &piece) ? add_piece(self, current, piece) : gf_damaged_model());
  }
  return GF_OK;
}

// Puts the unknown token in the place of the word's pieces.
static gf_status give_up(const tokenizer *self, word *current, size_t end) {
  current->tokens->list.count = current->first_token;
  return gf_add_token(current->tokens, (gf_token){.text = self->unknown_token,
                                                  .start = (int64_t)current->start,
                                                  .end = (int64_t)end,
                                                  .id = self->unknown_id});
}

static gf_status follow_failure(tokenizer *self, word *current, bool *followed) {
  const size_t index = current->node.index;
  uint32_t link, pops, piece;
  if (!gf_word_at(self->failures, 2 * index, &link) ||
      !gf_word_at(self->failures, 2 * index + 1, &pops)) {
    return gf_damaged_model();
  }
  *followed = link != NO_NODE;
  if (!*followed) {
    return GF_OK;
  }
  GF_TRY(gf_trie_value(self->trie, current->node, &piece)
             ? add_piece(self, current, piece)
             : add_pieces(self, current, self->pops, pops >> LENGTH_BITS, pops % LENGTHS + 1));
  return gf_trie_go_to(self->trie, link, &current->node) ? GF_OK : gf_damaged_model();
}

// Reads the text from `start` to `end`, unless no pieces can cover it.
static inline gf_status advance(tokenizer *self, word *current, size_t start, size_t end,
                                bool *advanced) {
  *advanced = true;
  while (*advanced &&
         !gf_trie_follow(self->trie, &current->node, current->text.data + start, end - start)) {
    GF_TRY(follow_failure(self, current, advanced));
  }
  return gf_poll_after(current->tokens->call->context, STEPPING);
}

// Gives out the pieces that are still on the way to the node.
static gf_status end_word(tokenizer *self, word *current, size_t end) {
  if (current->node.index == GF_TRIE_ROOT) {
    return GF_OK;
  }
  if (current->node.index == self->suffix_root && current->done == current->start) {
    const size_t count = self->indicator_pieces.size / WORD;
    uint32_t piece;
    return count == 1 && gf_word_at(self->indicator_pieces, 0, &piece) &&
                   id_of(piece) == self->unknown_id
               ? give_up(self, current, end)
               : add_pieces(self, current, self->indicator_pieces, 0, count);
  }
  bool followed = true;
  while (followed && current->node.index != self->suffix_root &&
         current->node.index != self->after_punctuation) {
    GF_TRY(follow_failure(self, current, &followed));
  }
  return followed ? GF_OK : give_up(self, current, end);
}

static gf_status tokenize_word(void *state, gf_bytes text, gf_tokens *tokens) {
  tokenizer *self = state;
  word current = begin_word(self, text, 0, tokens);
  bool advanced = text.size <= (size_t)self->most_bytes;
  for (size_t at = 0; advanced && at < text.size; at++) {
    GF_TRY(advance(self, &current, at, at + 1, &advanced));
  }
  return advanced ? end_word(self, &current, text.size) : give_up(self, &current, text.size);
}

// BERT makes a word of each punctuation mark, ASCII symbol and Chinese character.
static bool stands_alone(int32_t character) {
  static const int32_t ranges[][2] = {{'!', '/'},        {':', '@'},         {'[', '`'},
                                      {'{', '~'},        {0x3400, 0x4dbf},   {0x4e00, 0x9fff},
                                      {0xf900, 0xfaff},  {0x20000, 0x2a6df}, {0x2a700, 0x2ceaf},
                                      {0x2f800, 0x2fa1f}};
  for (size_t i = 0; i < GF_COUNT_OF(ranges) && character >= ranges[i][0]; i++) {
    if (character <= ranges[i][1]) {
      return true;
    }
  }
  return character > INT8_MAX && u_ispunct(character);
}

// Moves to the end of a word.
static gf_status skip_word(const gf_context *context, gf_bytes text, size_t *at) {
  for (size_t next = *at; next < text.size; *at = next) {
    const int32_t character = gf_next_character(text, &next);
    if (u_isUWhiteSpace(character) || stands_alone(character)) {
      break;
    }
    GF_TRY(gf_poll_after(context, STEPPING));
  }
  return GF_OK;
}

// Finds the words too. The trie holds none that runs over a boundary, so the walk stops at each.
static gf_status tokenize_text(void *state, gf_bytes text, gf_tokens *tokens) {
  tokenizer *self = state;
  size_t settled = tokens->list.count;  // Tokens that no unknown word takes back.
  for (size_t at = 0; at < text.size;) {
    word current = begin_word(self, text, at, tokens);
    current.first_token = settled;
    int32_t previous = 0, character = 0;
    size_t next = at;
    for (bool advanced = true; advanced && at < text.size; at = advanced ? next : at) {
      previous = character;
      character = gf_next_character(text, &next);
      advanced = next - current.start <= (size_t)self->most_bytes;
      GF_TRY(advanced ? advance(self, &current, at, next, &advanced) : GF_OK);
    }
    const bool at_space = at < text.size && u_isUWhiteSpace(character);
    const bool at_boundary = stands_alone(character) || stands_alone(previous);
    if (at == text.size || at_space || (at_boundary && at > current.start)) {
      GF_TRY(end_word(self, &current, at));
      at = at_space ? next : at;
      // With an empty suffix indicator a word may end at the root, and tensorflow-text then forgets
      // to settle its pieces.
      settled = current.node.index == GF_TRIE_ROOT ? settled : tokens->list.count;
    } else {
      at = next;
      GF_TRY(at_boundary ? GF_OK : skip_word(tokens->call->context, text, &at));
      GF_TRY(give_up(self, &current, at));
      settled = tokens->list.count;
    }
    GF_TRY(gf_poll_after(tokens->call->context, STEPPING));
  }
  return GF_OK;
}

static gf_status run_tokenize(const gf_kernel_call *call) {
  static const gf_token_field fields[] = {GF_TOKEN_TEXTS, GF_TOKEN_IDS, GF_TOKEN_ROW_SPLITS,
                                          GF_TOKEN_STARTS, GF_TOKEN_ENDS};
  gf_tokenizer_model model = gf_tokenizer_model_open(&call->inputs[1]);
  tokenizer self = {.trie = gf_model_vector(&model, TRIE, WORD),
                    .failures = gf_model_vector(&model, FAILURES, 2 * (size_t)WORD),
                    .pops = gf_model_vector(&model, POPS, WORD),
                    .indicator_pieces = gf_model_vector(&model, INDICATOR_PIECES, WORD),
                    .suffix_indicator = gf_model_vector(&model, SUFFIX_INDICATOR, 1),
                    .unknown_token = gf_model_vector(&model, UNKNOWN_TOKEN, 1),
                    .suffix_root = gf_model_number(&model, SUFFIX_ROOT, WORD),
                    .after_punctuation = gf_model_number(&model, AFTER_PUNCTUATION, WORD),
                    .most_bytes = (int32_t)gf_model_number(&model, MOST_BYTES, WORD),
                    .unknown_id = (int32_t)gf_model_number(&model, UNKNOWN_ID, WORD),
                    .writer = gf_writer_for(call)};
  gf_tokenizer *tokenize = gf_model_number(&model, SPLITS_WORDS, 1) ? tokenize_text : tokenize_word;
  if (model.is_damaged || self.most_bytes < 0 ||
      !gf_trie_go_to(self.trie, GF_TRIE_ROOT, &self.root)) {
    return gf_damaged_model();
  }
  gf_tokens tokens;
  GF_TRY(gf_tokenize_input(call, tokenize, &self, &tokens));
  return gf_output_tokens(&tokens, fields);
}

// Spaces part the words. A suffix that starts a row keeps its indicator.
static gf_status run_detokenize(const gf_kernel_call *call) {
  gf_tokenizer_model model = gf_tokenizer_model_open(&call->inputs[2]);
  const gf_bytes vocabulary = gf_model_vector(&model, VOCABULARY, WORD);
  const gf_bytes are_suffixes = gf_model_vector(&model, ARE_SUFFIXES, 1);
  const gf_bytes indicator = gf_model_vector(&model, SUFFIX_INDICATOR, 1);
  GF_REQUIRE(gf_model_number(&model, CAN_DETOKENIZE, 1) || model.is_damaged,
             "the tokenizer's model was built without support_detokenization");
  GF_TRY(model.is_damaged ? gf_damaged_model() : GF_OK);
  const int32_t *ids = call->inputs->data;
  const int64_t *splits;
  GF_TRY(gf_input_row_splits(call, 1, gf_tensor_elements(call->inputs), &splits));
  gf_writer writer = gf_writer_for(call);
  GF_POLLED_FOR(call->context, row, 0, gf_tensor_elements(call->outputs)) {
    for (int64_t i = splits[row]; i < splits[row + 1]; i++) {
      GF_REQUIRE((size_t)ids[i] < are_suffixes.size, "the vocabulary has no id %d", ids[i]);
      const bool is_first = i == splits[row], is_suffix = are_suffixes.data[ids[i]];
      if (is_first == is_suffix) {
        GF_TRY(gf_write(&writer, is_first ? indicator : gf_bytes_of(" ")));
      }
      GF_TRY(gf_write(&writer, gf_model_string_at(&model, vocabulary, (size_t)ids[i])));
    }
    ((gf_bytes *)call->outputs->data)[row] = gf_writer_finish(&writer);
  }
  return model.is_damaged ? gf_damaged_model() : GF_OK;
}

static const gf_kernel rows[] = {
    {"FastWordpieceTokenizeWithOffsets", run_tokenize},
    {"TFText>FastWordpieceDetokenize", run_detokenize},
};

GF_KERNEL_FAMILY(fast_wordpiece, rows);
