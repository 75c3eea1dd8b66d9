// Parameters of the ops on strings.
#pragma once

#include "core/ops/math/elementwise.h"

typedef struct GF_NAMED_FIELDS gf_text_params {
  bool utf8;  // Lengths, positions and case go by UTF-8 characters rather than bytes.
  // ReduceJoin: the kept axes, then the joined ones from the slowest to the fastest.
  int order[GF_MAX_RANK];
  // AsString: a printf conversion for a double or a 64-bit integer, and its field's width.
  const char *format;
  int width;
} gf_text_params;

typedef enum gf_letter_case { GF_LOWER_CASE, GF_UPPER_CASE } gf_letter_case;
typedef enum gf_string_hash { GF_MURMUR_HASH, GF_FARMHASH, GF_SIPHASH } gf_string_hash;
typedef enum gf_token_boundary { GF_CUT_AT_SPACES, GF_CUT_BETWEEN_SCRIPTS } gf_token_boundary;

// Every output is a vector of unknown size. Tsplits, if the op has it, must be an index type.
gf_status gf_infer_ragged_outputs(gf_inference *inference);

// That output holds row splits, with a row for each element of input 0.
void gf_infer_splits_for_input(gf_inference *inference, int output);

// The first two inputs are values and their row splits, and the output has a string for each row.
gf_status gf_infer_string_for_row(gf_inference *inference);
