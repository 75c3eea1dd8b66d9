#include "core/passes/transform_string.h"

#include <ctype.h>

#include "core/passes/registry.h"

typedef struct GF_NAMED_FIELDS parser {
  gf_arena *arena;
  const char *text, *at;
} parser;

// A backslash that continues a shell line is often pasted inside the quotes.
static void skip_space(parser *p, bool commas_too) {
  while (isspace((unsigned char)*p->at) || (commas_too && *p->at == ',') ||
         (*p->at == '\\' && isspace((unsigned char)p->at[1]))) {
    p->at++;
  }
}

static gf_status expected(const parser *p, const char *what) {
  if (!*p->at) {
    return gf_invalid("transforms: expected %s, but the text ends", what);
  }
  return gf_invalid("transforms: expected %s at character %td, but found '%.40s'", what,
                    p->at - p->text + 1, p->at);
}

static gf_status take(parser *p, size_t length, const char **text) {
  GF_TRY_ALLOC(*text = gf_arena_text(p->arena, (gf_bytes){(const uint8_t *)p->at, length}));
  p->at += length;
  return GF_OK;
}

static gf_status parse_name(parser *p, const char *what, const char **name) {
  size_t length = 0;
  while (isalnum((unsigned char)p->at[length]) || p->at[length] == '_') {
    length++;
  }
  if (length == 0 || isdigit((unsigned char)*p->at)) {
    return expected(p, what);
  }
  GF_TRY(take(p, length, name));
  skip_space(p, false);
  return GF_OK;
}

static gf_status parse_value(parser *p, const char **value) {
  char quote = *p->at;
  if (quote != '"' && quote != '\'') {
    size_t length = 0;
    while (isgraph((unsigned char)p->at[length]) && !strchr(",()=\"", p->at[length])) {
      length++;
    }
    return length > 0 ? take(p, length, value) : expected(p, "a value, or one in plain quotes");
  }
  // As in the original, a backslash protects a quote and stays in the value.
  size_t length = 1;
  while (p->at[length] && p->at[length] != quote) {
    length += p->at[length] == '\\' && p->at[length + 1] ? 2 : 1;
  }
  GF_REQUIRE(p->at[length], "transforms: the quote at character %td is never closed",
             p->at - p->text + 1);
  p->at++;
  GF_TRY(take(p, length - 1, value));
  p->at++;
  return GF_OK;
}

static gf_status parse_parameters(parser *p, gf_pipeline_step *step) {
  gf_parameters shared = {0};
  for (skip_space(p, true); *p->at != ')'; skip_space(p, true)) {
    gf_parameter parameter;
    GF_TRY(parse_name(p, "a parameter's name or ')' (a value with commas needs quotes)",
                      &parameter.name));
    if (*p->at != '=') {
      return expected(p, "'=' after a parameter's name (a value with commas needs quotes)");
    }
    p->at++;
    skip_space(p, false);
    GF_TRY(parse_value(p, &parameter.value));
    gf_parameters *list = gf_streq(parameter.name, "ignore_errors") ? &shared : &step->parameters;
    GF_PUSH(p->arena, *list, parameter);
  }
  p->at++;
  return gf_parameter_bool(&shared, "ignore_errors", &step->ignore_errors);
}

gf_status gf_parse_transforms(gf_arena *arena, const gf_passes *plugins, const char *text,
                              gf_pipeline *pipeline) {
  parser p = {.arena = arena, .text = text, .at = text};
  *pipeline = (gf_pipeline){.iterations = 1};
  for (skip_space(&p, true); *p.at; skip_space(&p, true)) {
    gf_pipeline_step step = {};
    const char *name = NULL;
    GF_TRY(parse_name(&p, "a transform's name", &name));
    GF_TRY(gf_passes_require(plugins, "transform", name, &step.pass));
    if (*p.at == '(') {
      p.at++;
      GF_TRY(parse_parameters(&p, &step));
    }
    GF_TRY(gf_pipeline_add(arena, pipeline, step));
  }
  return GF_OK;
}
