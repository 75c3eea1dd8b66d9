// RE2 for C. RE2 has only a C++ interface, so re2_binding.cc is the project's one file of C++.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct gf_re2 gf_re2;

// What a group matched. One that took no part in the match is empty.
typedef struct gf_regex_group {
  size_t start, end;
} gf_regex_group;

enum { GF_MOST_GROUPS = 10 };  // The whole match, and \1 to \9.

typedef enum gf_re2_result { GF_RE2_NO_MATCH, GF_RE2_MATCH, GF_RE2_NO_MEMORY } gf_re2_result;

// It holds about `memory` bytes at most. Null if the system has no memory.
gf_re2 *gf_re2_compile(const void *pattern, size_t size, size_t memory);
void gf_re2_free(gf_re2 *re2);

const char *gf_re2_error(const gf_re2 *re2);  // Null if the pattern compiled.
bool gf_re2_needs_more_memory(const gf_re2 *re2);
int gf_re2_group_count(const gf_re2 *re2);  // Without the whole match.
int gf_re2_program_size(const gf_re2 *re2);

// Finds the first match from `start` on, or one of the `whole` rest, and fills `count` groups.
gf_re2_result gf_re2_match(const gf_re2 *re2, const void *text, size_t size, size_t start,
                           bool whole, gf_regex_group *groups, int count);

#ifdef __cplusplus
}
#endif
