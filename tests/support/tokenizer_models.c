#include "tests/support/tokenizer_models.h"

// A FlatBuffer table, with its list of fields before it and its vectors after it.
enum { FIELDS = 14, LIST = 4, TABLE = LIST + 2 * (2 + FIELDS), VECTORS = TABLE + 4 * (1 + FIELDS) };
enum { ROOM = 1 << 15 };

static void put(gf_tensor *model, size_t at, uint32_t number, size_t size) {
  memcpy((char *)model->data + at, &number, size);
}

static gf_tensor begin_model(gf_arena *arena) {
  gf_tensor model = {
      .dtype = GF_UINT8, .shape = GF_SHAPE(VECTORS), .data = gf_arena_zeroed(arena, ROOM, 1)};
  assert_non_null(model.data);
  put(&model, 0, TABLE, 4);
  put(&model, LIST, TABLE - LIST, 2);
  put(&model, TABLE, TABLE - LIST, 4);
  return model;
}

// Gives the place of the field's value.
static size_t add_field(gf_tensor *model, int field) {
  put(model, LIST + 2 * (2 + field), 4 * (1 + field), 2);
  return TABLE + 4 * (1 + field);
}

static void add_number(gf_tensor *model, int field, uint32_t number) {
  put(model, add_field(model, field), number, 4);
}

// Appends a vector that the offset at `from` leads to, and gives the place of its items.
static size_t add_vector(gf_tensor *model, size_t from, const void *items, size_t count,
                         size_t item_size) {
  const size_t at = (size_t)model->shape.dims[0];
  put(model, from, (uint32_t)(at - from), 4);
  put(model, at, (uint32_t)count, 4);
  memcpy((char *)model->data + at + 4, items, count * item_size);
  model->shape.dims[0] += 4 + gf_round_up((int64_t)(count * item_size), 4);
  return at + 4;
}

static void add_string(gf_tensor *model, size_t from, const char *text) {
  add_vector(model, from, text, strlen(text), 1);
}

// Each node that has children gets a block for them, with a word for each ASCII byte.
enum { BLOCK = 128, WORDS = 12 * BLOCK, HAS_VALUE = 1 << 8 };
#define NO_LABEL 0x80000000

typedef struct GF_NAMED_FIELDS trie {
  uint32_t words[WORDS], size;
} trie;

static void begin_trie(trie *self) {
  for (size_t i = 0; i < WORDS; i++) {
    self->words[i] = i ? NO_LABEL : 0;
  }
  self->size = BLOCK;
}

static uint32_t children_of(trie *self, uint32_t node) {
  if (self->words[node] >> 10 == 0) {
    self->words[node] |= (node ^ self->size) << 10;
    self->size += BLOCK;
    assert_true(self->size <= WORDS);
  }
  return node ^ self->words[node] >> 10;
}

static uint32_t node_of(trie *self, const char *key) {
  uint32_t node = 0;
  for (; *key; key++) {
    node = children_of(self, node) ^ (uint8_t)*key;
    self->words[node] = self->words[node] == NO_LABEL ? (uint8_t)*key : self->words[node];
  }
  return node;
}

static void set_value(trie *self, const char *key, uint32_t value) {
  const uint32_t node = node_of(self, key);
  self->words[children_of(self, node)] = NO_LABEL | value;
  self->words[node] |= HAS_VALUE;
}

gf_tensor test_wordpiece_model(gf_arena *arena, bool splits_words) {
  static const char *const vocabulary[] = {"[UNK]", "a", "abc", "##b", "##d", "!"};
  enum { COUNT = GF_COUNT_OF(vocabulary) };
  trie pieces;
  begin_trie(&pieces);
  uint32_t failures[WORDS][2], encoded[COUNT] = {0};
  memset(failures, 0xff, sizeof failures);
  const uint32_t suffix_root = node_of(&pieces, "##"), after_punctuation = node_of(&pieces, "\x01");
  children_of(&pieces, after_punctuation);
  bool are_suffixes[COUNT] = {false};
  for (uint32_t id = 1; id < COUNT; id++) {
    const char *piece = vocabulary[id];
    are_suffixes[id] = piece[0] == '#';
    encoded[id] = (uint32_t)are_suffixes[id] << 30 | id << 8 |
                  (uint32_t)(strlen(piece) - (are_suffixes[id] ? 3 : 1));
    set_value(&pieces, piece, encoded[id]);
    failures[node_of(&pieces, piece)][0] = piece[0] == '!' ? after_punctuation : suffix_root;
  }
  // "ab" is no piece. It gives "a", and goes on as "##b".
  failures[node_of(&pieces, "ab")][0] = node_of(&pieces, "##b");
  failures[node_of(&pieces, "ab")][1] = 1 << 8;

  gf_tensor model = begin_model(arena);
  add_vector(&model, add_field(&model, 0), pieces.words, pieces.size, 4);
  add_vector(&model, add_field(&model, 1), failures, pieces.size, 8);
  add_vector(&model, add_field(&model, 2), encoded, COUNT, 4);
  add_number(&model, 3, suffix_root);
  add_number(&model, 4, 8);
  add_string(&model, add_field(&model, 5), "##");
  add_string(&model, add_field(&model, 6), vocabulary[0]);
  add_vector(&model, add_field(&model, 8), encoded, 1, 4);
  add_number(&model, 9, after_punctuation);
  add_number(&model, 10, splits_words);
  add_number(&model, 11, true);
  const size_t strings = add_vector(&model, add_field(&model, 12), encoded, COUNT, 4);
  for (size_t id = 0; id < COUNT; id++) {
    add_string(&model, strings + 4 * id, vocabulary[id] + (are_suffixes[id] ? 2 : 0));
  }
  add_vector(&model, add_field(&model, 13), are_suffixes, COUNT, 1);
  return model;
}

gf_tensor test_normalizer_model(gf_arena *arena) {
  enum { CHANGES = 1 << 30 };
  trie characters;
  begin_trie(&characters);
  set_value(&characters, "A", CHANGES | 2);
  set_value(&characters, "-", CHANGES);
  gf_tensor model = begin_model(arena);
  add_vector(&model, add_field(&model, 1), characters.words, characters.size, 4);
  add_number(&model, 2, CHANGES | 1 << 6 | 1);
  add_string(&model, add_field(&model, 3), "xy");
  return model;
}
