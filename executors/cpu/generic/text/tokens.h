// Rows of tokens, as tokenizers collect them and give them out.
#pragma once

#include "executors/cpu/generic/sparse/sparse.h"

typedef struct GF_NAMED_FIELDS gf_token {
  gf_bytes text;
  int64_t start, end;  // In the string that it came from.
  int64_t id;
} gf_token;

typedef struct GF_NAMED_FIELDS gf_tokens {
  const gf_kernel_call *call;
  GF_LIST(gf_token) list;
  int64_t *splits;  // Row i has the tokens from splits[i] up to splits[i + 1].
  int64_t rows;
} gf_tokens;

// Adds the tokens of one string.
typedef gf_status gf_tokenizer(void *state, gf_bytes text, gf_tokens *tokens);

// Makes a row for each string of the call's first input.
gf_status gf_tokenize_input(const gf_kernel_call *call, gf_tokenizer *tokenizer, void *state,
                            gf_tokens *tokens);

static inline gf_status gf_add_token(gf_tokens *tokens, gf_token token) {
  GF_PUSH_POLLED(tokens->call->context, tokens->call->scratch, tokens->list, token);
  return GF_OK;
}

// Adds a part of the string as it stands.
static inline gf_status gf_add_slice(gf_tokens *tokens, gf_bytes text, size_t start, size_t end) {
  return gf_add_token(tokens, (gf_token){.text = {text.data + start, end - start},
                                         .start = (int64_t)start,
                                         .end = (int64_t)end});
}

typedef enum gf_token_field {
  GF_TOKEN_TEXTS,
  GF_TOKEN_STARTS,
  GF_TOKEN_ENDS,
  GF_TOKEN_IDS,
  GF_TOKEN_ROW_SPLITS,
  GF_TOKEN_ROW_LENGTHS,
} gf_token_field;

// Allocates and fills all of the call's outputs; `fields` says what each holds.
gf_status gf_output_tokens(const gf_tokens *tokens, const gf_token_field *fields);

// Reads an input of row splits, which must rise from zero to `value_count`.
gf_status gf_input_row_splits(const gf_kernel_call *call, int input, int64_t value_count,
                              const int64_t **splits);
