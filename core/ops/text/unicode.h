// Parameters of the ops on Unicode text.
#pragma once

#include "core/ops/infer.h"

typedef enum gf_error_policy { GF_STRICT, GF_REPLACE_ERRORS, GF_IGNORE_ERRORS } gf_error_policy;
typedef enum gf_encoding { GF_UTF8, GF_UTF16_BE, GF_UTF32_BE } gf_encoding;
typedef enum gf_normal_form { GF_NFC, GF_NFKC, GF_NFD, GF_NFKD, GF_NFKC_FOLDED } gf_normal_form;

typedef struct GF_NAMED_FIELDS gf_unicode_params {
  gf_error_policy errors;
  int32_t replacement;
  bool replaces_controls;
  gf_encoding encoding;  // Of the output.
  gf_normal_form form;
} gf_unicode_params;
