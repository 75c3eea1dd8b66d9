// Matching, replacing and splitting by regular expressions.
#include <ctype.h>

#include "executors/cpu/generic/text/regex.h"
#include "executors/cpu/generic/text/text.h"
#include "executors/cpu/generic/text/tokens.h"
#include "executors/cpu/generic/text/utf8.h"
#include "executors/cpu/generic/text/writer.h"

// The static ops have an attribute in the place of the input.
static gf_bytes argument_of(const gf_kernel_call *call, int input, const char *attribute) {
  return input < call->input_count ? *(const gf_bytes *)call->inputs[input].data
                                   : gf_node_attr(call->node, attribute)->string;
}

static gf_status run_full_match(const gf_kernel_call *call) {
  const gf_regex *regex;
  GF_TRY(gf_regex_open(call, argument_of(call, 1, "pattern"), &regex));
  GF_POLLED_FOR(call->context, i, 0, gf_tensor_elements(call->inputs)) {
    GF_TRY(gf_regex_matches_whole(call->context, regex, ((const gf_bytes *)call->inputs->data)[i],
                                  (bool *)call->outputs->data + i));
  }
  return GF_OK;
}

enum { NO_GROUP = -1 };

// Some text, and then what a group matched.
typedef struct GF_NAMED_FIELDS rewrite_part {
  gf_bytes text;
  int group;
} rewrite_part;

typedef struct GF_NAMED_FIELDS replacement {
  const gf_regex *regex;
  GF_LIST(rewrite_part) parts;
  int group_count;  // Those that the parts need, with the whole match.
  bool is_global, is_cut_short;
} replacement;

// As in RE2, a backslash before anything but a digit or another ends what is written.
static gf_status parse_rewrite(const gf_kernel_call *call, gf_bytes rewrite, replacement *rule) {
  for (size_t at = 0, start = 0; start < rewrite.size; at++) {
    GF_TRY(gf_poll_after(call->context, 1));
    if (at < rewrite.size && rewrite.data[at] != '\\') {
      continue;
    }
    const int escaped = at + 1 < rewrite.size ? rewrite.data[at + 1] : 0;
    const rewrite_part part = {.text = gf_slice(rewrite, start, at + (escaped == '\\')),
                               .group = isdigit(escaped) ? escaped - '0' : NO_GROUP};
    if (!rule->is_cut_short) {
      GF_PUSH_POLLED(call->context, call->scratch, rule->parts, part);
    }
    rule->is_cut_short |= at < rewrite.size && escaped != '\\' && part.group == NO_GROUP;
    rule->group_count = GF_MAX(rule->group_count, part.group + 1);
    start = ++at + 1;
  }
  return GF_OK;
}

static gf_status write_rewrite(const replacement *rule, gf_bytes text, const gf_regex_group *groups,
                               gf_writer *writer) {
  for (size_t i = 0; i < rule->parts.count; i++) {
    const rewrite_part *part = &rule->parts.items[i];
    GF_TRY(gf_write(writer, part->text));
    if (part->group != NO_GROUP) {
      GF_TRY(gf_write(writer, gf_slice(text, groups[part->group].start, groups[part->group].end)));
    }
  }
  return GF_OK;
}

// A character on, or a byte if there is none.
static size_t step_on(gf_bytes text, size_t at) {
  size_t next = at;
  return at < text.size && gf_next_character(text, &next) >= 0 ? next : at + 1;
}

static gf_status replace(const replacement *rule, gf_writer *writer, gf_bytes *text) {
  gf_regex_group groups[GF_MOST_GROUPS];
  size_t written = 0;  // The end of the last match.
  bool replaced = false;
  for (size_t at = 0; at <= text->size && (rule->is_global || !replaced);) {
    bool found;
    GF_TRY(gf_regex_find(writer->call->context, rule->regex, *text, at, groups, rule->group_count,
                         &found));
    if (!found) {
      break;
    }
    // An empty match may not touch the one before it.
    if (replaced && groups[0].end == written) {
      at = step_on(*text, at);
      continue;
    }
    GF_TRY(gf_write(writer, gf_slice(*text, written, groups[0].start)));
    GF_TRY(write_rewrite(rule, *text, groups, writer));
    at = written = groups[0].end;
    replaced = true;
  }
  if (replaced) {
    GF_TRY(gf_write(writer, gf_slice(*text, written, text->size)));
    *text = gf_writer_finish(writer);
  }
  return GF_OK;
}

static gf_status run_replace(const gf_kernel_call *call) {
  replacement rule = {.group_count = 1, .is_global = gf_attr_bool(call->node, "replace_global")};
  GF_TRY(gf_regex_open(call, argument_of(call, 1, "pattern"), &rule.regex));
  GF_TRY(parse_rewrite(call, argument_of(call, 2, "rewrite"), &rule));
  // TensorFlow leaves the strings as they are where RE2 finds fault with the rewrite.
  const bool applies = rule.group_count <= gf_regex_group_count(rule.regex) + 1 &&
                       (rule.is_global || !rule.is_cut_short);
  gf_bytes *results = call->outputs->data;
  gf_writer writer = gf_writer_for(call);
  GF_POLLED_FOR(call->context, i, 0, gf_tensor_elements(call->inputs)) {
    results[i] = ((const gf_bytes *)call->inputs->data)[i];
    GF_TRY(applies ? replace(&rule, &writer, &results[i]) : GF_OK);
  }
  return GF_OK;
}

typedef struct GF_NAMED_FIELDS splitter {
  const gf_regex *delimiter, *kept;  // The second may be null.
  int group;                         // The one that is the delimiter.
} splitter;

// tensorflow-text puts a group around each pattern, and searches are several times as fast without
// it. Gives the number of the group that matches what the first one did.
static gf_status open_unwrapped(const gf_kernel_call *call, gf_bytes pattern,
                                const gf_regex **regex, int *first_group) {
  *regex = NULL;
  if (pattern.size > 2 && pattern.data[0] == '(' && pattern.data[pattern.size - 1] == ')') {
    GF_TRY(gf_status_forgive(gf_regex_open(call, gf_slice(pattern, 1, pattern.size - 1), regex)));
  }
  *first_group = *regex ? 0 : 1;
  return *regex ? GF_OK : gf_regex_open(call, pattern, regex);
}

// tensorflow-text reads a string only as far as its first NUL.
static gf_status cut_at_nul(const gf_context *context, gf_bytes *text) {
  GF_FOR_EACH_BYTE_SPAN(context, span, text->size) {
    const uint8_t *nul = memchr(text->data + span.first, '\0', (size_t)span.count);
    text->size = nul ? (size_t)(nul - text->data) : text->size;
  }
  return GF_OK;
}

// Each search takes what is left for the whole text, so "^" matches after every delimiter.
static gf_status split(void *state, gf_bytes text, gf_tokens *tokens) {
  const splitter *rule = state;
  const gf_context *context = tokens->call->context;
  GF_TRY(cut_at_nul(context, &text));
  size_t at = 0;
  while (at < text.size && rule->group <= gf_regex_group_count(rule->delimiter)) {
    gf_regex_group groups[2];
    bool found, is_kept = false;
    GF_TRY(gf_regex_find(context, rule->delimiter, gf_slice(text, at, text.size), 0, groups,
                         rule->group + 1, &found));
    if (!found) {
      break;
    }
    GF_REQUIRE(groups[0].end > 0, "the pattern for delimiters matches an empty string");
    const size_t start = at + groups[rule->group].start, end = at + groups[rule->group].end;
    GF_TRY(start > at ? gf_add_slice(tokens, text, at, start) : GF_OK);
    if (rule->kept) {
      GF_TRY(gf_regex_matches_whole(context, rule->kept, gf_slice(text, start, end), &is_kept));
    }
    GF_TRY(is_kept ? gf_add_slice(tokens, text, start, end) : GF_OK);
    at += groups[0].end;
  }
  return at < text.size ? gf_add_slice(tokens, text, at, text.size) : GF_OK;
}

static gf_status run_split(const gf_kernel_call *call) {
  static const gf_token_field fields[] = {GF_TOKEN_TEXTS, GF_TOKEN_STARTS, GF_TOKEN_ENDS,
                                          GF_TOKEN_ROW_SPLITS};
  const gf_bytes kept = *(const gf_bytes *)call->inputs[2].data;
  splitter rule = {};
  gf_tokens tokens;
  GF_TRY(
      open_unwrapped(call, *(const gf_bytes *)call->inputs[1].data, &rule.delimiter, &rule.group));
  GF_TRY(kept.size > 0 ? open_unwrapped(call, kept, &rule.kept, &(int){0}) : GF_OK);
  GF_TRY(gf_tokenize_input(call, split, &rule, &tokens));
  return gf_output_tokens(&tokens, fields);
}

static const gf_kernel rows[] = {
    {"RegexFullMatch", run_full_match},   {"StaticRegexFullMatch", run_full_match},
    {"RegexReplace", run_replace},        {"StaticRegexReplace", run_replace},
    {"RegexSplitWithOffsets", run_split},
};

GF_KERNEL_FAMILY(regex, rows);
