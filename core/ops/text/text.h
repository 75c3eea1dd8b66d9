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
