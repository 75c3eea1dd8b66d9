#include "executors/cpu/generic/text/re2_binding.h"

#include <re2/re2.h>

#include <new>

struct gf_re2 : RE2 {
  using RE2::RE2;
};

// RE2 takes a null pointer for a group that did not match, so even empty text needs an address.
static re2::StringPiece piece_of(const void *data, size_t size) {
  return {size > 0 ? static_cast<const char *>(data) : "", size};
}

gf_re2 *gf_re2_compile(const void *pattern, size_t size, size_t memory) try {
  RE2::Options options;
  options.set_log_errors(false);
  options.set_max_mem(static_cast<int64_t>(memory));
  return new gf_re2(piece_of(pattern, size), options);
} catch (const std::bad_alloc &) {
  return nullptr;
}

void gf_re2_free(gf_re2 *re2) {
  delete re2;
}

const char *gf_re2_error(const gf_re2 *re2) {
  return re2->ok() ? nullptr : re2->error().c_str();
}

bool gf_re2_needs_more_memory(const gf_re2 *re2) {
  return re2->error_code() == RE2::ErrorPatternTooLarge;
}

int gf_re2_group_count(const gf_re2 *re2) {
  return re2->NumberOfCapturingGroups();
}

int gf_re2_program_size(const gf_re2 *re2) {
  return re2->ProgramSize();
}

gf_re2_result gf_re2_match(const gf_re2 *re2, const void *text, size_t size, size_t start,
                           bool whole, gf_regex_group *groups, int count) try {
  const re2::StringPiece all = piece_of(text, size);
  re2::StringPiece found[GF_MOST_GROUPS];
  if (!re2->Match(all, start, size, whole ? RE2::ANCHOR_BOTH : RE2::UNANCHORED, found, count)) {
    return GF_RE2_NO_MATCH;
  }
  for (int i = 0; i < count; i++) {
    groups[i].start = (found[i].data() ? found[i] : found[0]).data() - all.data();
    groups[i].end = groups[i].start + found[i].size();
  }
  return GF_RE2_MATCH;
} catch (const std::bad_alloc &) {
  return GF_RE2_NO_MEMORY;
}
