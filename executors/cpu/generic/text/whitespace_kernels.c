// Tokenizers that cut at white space, or where the script changes.
#include <unicode/uchar.h>
#include <unicode/uscript.h>

#include "core/ops/text/text.h"
#include "executors/cpu/generic/text/tokens.h"
#include "executors/cpu/generic/text/utf8.h"

// The configuration has a bit for each code point. tensorflow-text ends a token one byte before the
// end of the space after it, so a token keeps the first bytes of a space that has several.
static gf_status split_at_spaces(void *state, gf_bytes text, gf_tokens *tokens) {
  const gf_bytes spaces = *(const gf_bytes *)state;
  size_t start = 0;
  for (size_t at = 0; at < text.size;) {
    const size_t before = at;
    const int32_t character = gf_next_character(text, &at);
    if (character >= 0 && (size_t)character / 8 < spaces.size &&
        spaces.data[character / 8] >> character % 8 & 1) {
      GF_TRY(before > start ? gf_add_slice(tokens, text, start, at - 1) : GF_OK);
      start = at;
    }
    GF_TRY(gf_poll_after(tokens->call->context, 1));
  }
  return start < text.size ? gf_add_slice(tokens, text, start, text.size) : GF_OK;
}

static gf_status run_whitespace(const gf_kernel_call *call) {
  static const gf_token_field fields[] = {GF_TOKEN_TEXTS, GF_TOKEN_ROW_SPLITS, GF_TOKEN_STARTS,
                                          GF_TOKEN_ENDS};
  gf_tokens tokens;
  GF_TRY(gf_tokenize_input(call, split_at_spaces, call->inputs[1].data, &tokens));
  return gf_output_tokens(&tokens, fields);
}

// Tokens of code points. No list is longer than the input, but for the last split.
typedef struct GF_NAMED_FIELDS runs {
  bool by_script, keeps_spaces;
  int64_t *values, *splits, *starts, *ends;
  int64_t value_count, count;
} runs;

// A token is a run of characters of one kind, less any spaces that are dropped.
static gf_status add_runs(const gf_context *context, const int32_t *characters, int64_t length,
                          runs *found) {
  enum { LOOKING_UP = 8 };  // What ICU's answers for one character are worth, between polls.
  bool is_open = false;
  int last_kind = 0;
  GF_POLLED_FOR_ROWS(context, i, 0, length, LOOKING_UP) {
    const bool is_space = u_isUWhiteSpace(characters[i]);
    const int script =
        found->by_script ? uscript_getScript(characters[i], &(UErrorCode){U_ZERO_ERROR}) : 0;
    const int kind = 2 * script + (is_space && (found->keeps_spaces || !found->by_script));
    is_open &= kind == last_kind;
    last_kind = kind;
    if (is_space && !found->keeps_spaces) {
      continue;
    }
    if (!is_open) {
      found->splits[found->count] = found->value_count;
      found->starts[found->count++] = i;
      is_open = true;
    }
    found->values[found->value_count++] = characters[i];
    found->ends[found->count - 1] = i + 1;
  }
  return GF_OK;
}

static gf_status run_code_points(const gf_kernel_call *call) {
  const int64_t count = gf_tensor_elements(call->inputs);
  const int64_t rows = gf_tensor_elements(&call->inputs[1]) - 1, *splits;
  GF_TRY(gf_input_row_splits(call, 1, count, &splits));
  const bool by_script = call->variant == GF_CUT_BETWEEN_SCRIPTS;
  runs found = {.by_script = by_script,
                .keeps_spaces = by_script && gf_attr_bool(call->node, "keep_whitespace")};
  int64_t *row_splits;
  GF_NEW_UNSET(found.values, call->scratch, count);
  GF_NEW_UNSET(found.splits, call->scratch, count + 1);
  GF_NEW_UNSET(found.starts, call->scratch, count);
  GF_NEW_UNSET(found.ends, call->scratch, count);
  GF_NEW_UNSET(row_splits, call->scratch, rows + 1);
  row_splits[0] = 0;
  GF_POLLED_FOR(call->context, row, 0, rows) {
    GF_TRY(add_runs(call->context, (const int32_t *)call->inputs->data + splits[row],
                    splits[row + 1] - splits[row], &found));
    row_splits[row + 1] = found.count;
  }
  found.splits[found.count] = found.value_count;
  GF_TRY(gf_output_ints(call, 0, found.values, found.value_count));
  GF_TRY(gf_output_splits(call, 1, found.splits, found.count));
  GF_TRY(gf_output_ints(call, 2, found.starts, found.count));
  GF_TRY(gf_output_ints(call, 3, found.ends, found.count));
  return gf_output_splits(call, 4, row_splits, rows);
}

static const gf_kernel kernels[] = {
    {"TFText>WhitespaceTokenizeWithOffsetsV2", run_whitespace},
    {"WhitespaceTokenizeWithOffsets", run_code_points},
    {"UnicodeScriptTokenizeWithOffsets", run_code_points},
};

GF_KERNEL_FAMILY(whitespace, kernels);
