// The models of tensorflow-text's fast tokenizers: a FlatBuffer table that holds a double-array
// trie. They are used in place and are untrusted, so every read is checked.
#pragma once

#include "core/tensor/tensor.h"

// Reading anything that lies outside the bytes gives zeros and sets `is_damaged`.
typedef struct GF_NAMED_FIELDS gf_tokenizer_model {
  gf_bytes bytes;
  size_t table;
  gf_bytes field_offsets;
  bool is_damaged;
} gf_tokenizer_model;

gf_tokenizer_model gf_tokenizer_model_open(const gf_tensor *tensor);

// A field that is left out is zero or empty.
uint32_t gf_model_number(gf_tokenizer_model *model, int field, size_t size);
gf_bytes gf_model_vector(gf_tokenizer_model *model, int field, size_t item_size);

// An item of a vector of strings.
gf_bytes gf_model_string_at(gf_tokenizer_model *model, gf_bytes strings, size_t index);

static inline gf_status gf_damaged_model(void) {
  return gf_invalid("the tokenizer's model is damaged");
}

// Reads item `index` of a vector of 32-bit words, if there is one.
static inline bool gf_word_at(gf_bytes words, size_t index, uint32_t *word) {
  if (index >= words.size / sizeof *word) {
    return false;
  }
  memcpy(word, words.data + index * sizeof *word, sizeof *word);
  return true;
}

// A trie is a vector of words, one a node. A node's word has the byte that leads to it, whether it
// has a value, and where its children lie. The child by the byte zero holds the value.
typedef struct gf_trie_node {
  uint32_t index, word;
} gf_trie_node;

enum { GF_TRIE_ROOT = 0 };

static inline bool gf_trie_go_to(gf_bytes trie, uint32_t index, gf_trie_node *node) {
  node->index = index;
  return gf_word_at(trie, index, &node->word);
}

static inline uint32_t gf_trie_children(gf_trie_node node) {
  enum { FAR_BIT = 1 << 9 };
  return node.index ^ (node.word >> 10) << (node.word & FAR_BIT ? 8 : 0);
}

// Follows all of the bytes, or stays.
static inline bool gf_trie_follow(gf_bytes trie, gf_trie_node *node, const uint8_t *bytes,
                                  size_t size) {
  const uint32_t label_bits = 0x800000ff;  // The top bit marks a value.
  gf_trie_node next = *node;
  for (size_t i = 0; i < size; i++) {
    if (!gf_trie_go_to(trie, gf_trie_children(next) ^ bytes[i], &next) ||
        (next.word & label_bits) != bytes[i]) {
      return false;
    }
  }
  *node = next;
  return true;
}

static inline bool gf_trie_value(gf_bytes trie, gf_trie_node node, uint32_t *value) {
  enum { HAS_VALUE = 1 << 8 };
  if (!(node.word & HAS_VALUE) || !gf_word_at(trie, gf_trie_children(node), value)) {
    return false;
  }
  *value &= INT32_MAX;
  return true;
}
