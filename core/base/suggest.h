// Finds the known names nearest to a mistyped one, for error messages. Names are borrowed.
#pragma once

#include "core/base/fields.h"

enum { GF_SUGGESTION_COUNT = 3 };

// Initialise as {.wanted = name}, then offer every known name.
typedef struct GF_NAMED_FIELDS gf_suggestions {
  const char *wanted;
  int count;
  const char *names[GF_SUGGESTION_COUNT];
  int distances[GF_SUGGESTION_COUNT];
  char text[512];
} gf_suggestions;

void gf_suggestions_offer(gf_suggestions *suggestions, const char *name);

// "; did you mean 'a' or 'b'?" to end a message with, or "" if nothing was offered.
const char *gf_suggestions_text(gf_suggestions *suggestions);
