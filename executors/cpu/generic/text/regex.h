// Regular expressions, on RE2, within a kernel's deadline and budget. The process keeps the
// patterns that were used last, so each is compiled once, whether it is an attribute or an input.
#pragma once

#include "executors/cpu/generic/kernel.h"
#include "executors/cpu/generic/text/re2_binding.h"

typedef struct gf_regex gf_regex;

// The result lasts as long as the call's scratch arena, which is charged for it.
gf_status gf_regex_open(const gf_kernel_call *call, gf_bytes pattern, const gf_regex **regex);

int gf_regex_group_count(const gf_regex *regex);

// Finds the first match from `start` on. It fills `count` groups, which is at least one, and at
// most one more than the pattern has.
gf_status gf_regex_find(const gf_context *context, const gf_regex *regex, gf_bytes text,
                        size_t start, gf_regex_group *groups, int count, bool *found);

gf_status gf_regex_matches_whole(const gf_context *context, const gf_regex *regex, gf_bytes text,
                                 bool *matches);
