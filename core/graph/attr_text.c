#include "core/graph/attr_text.h"

#include <stdlib.h>

static const char *const form_words[] = {
    [GF_ATTR_STRING] = "string", [GF_ATTR_INT] = "int",       [GF_ATTR_FLOAT] = "float",
    [GF_ATTR_BOOL] = "bool",     [GF_ATTR_TYPE] = "type",     [GF_ATTR_SHAPE] = "shape",
    [GF_ATTR_TENSOR] = "tensor", [GF_ATTR_FUNCTION] = "func", [GF_ATTR_FUSED] = "fused",
};

static gf_status parse_form(const char *word, gf_attr *attr) {
  size_t length = strlen(word);
  attr->is_list = length > 0 && word[length - 1] == 's';
  for (size_t kind = 0; kind < GF_COUNT_OF(form_words); kind++) {
    gf_bytes singular = {(const uint8_t *)word, length - attr->is_list};
    if (form_words[kind] && gf_bytes_equal(singular, gf_bytes_of(form_words[kind]))) {
      attr->kind = (gf_attr_kind)kind;
      return GF_OK;
    }
  }
  return gf_invalid("'%s' is not a form of attribute", word);
}

static gf_attr_kind guess_kind(const char *value) {
  size_t length = strcspn(value, ",]");
  if (value[0] == '\'') {
    return GF_ATTR_STRING;
  }
  if (strncmp(value, "true", length) == 0 || strncmp(value, "false", length) == 0) {
    return GF_ATTR_BOOL;
  }
  if (strspn(value, "-0123456789") == length) {
    return GF_ATTR_INT;
  }
  char *end;
  (void)strtof(value, &end);
  return end == value + length ? GF_ATTR_FLOAT : GF_ATTR_TYPE;
}

// Writes one value of the attribute's kind to `items[index]`.
static gf_status parse_item(gf_attr_kind kind, char *text, void *items, int index) {
  char *end = text + strlen(text);
  switch (kind) {
    case GF_ATTR_STRING:
      GF_REQUIRE(end - text >= 2 && text[0] == '\'' && end[-1] == '\'', "%s needs quotes", text);
      end[-1] = '\0';
      ((gf_bytes *)items)[index] = gf_bytes_of(text + 1);
      break;
    case GF_ATTR_INT:
      ((int64_t *)items)[index] = strtoll(text, &end, 10);
      break;
    case GF_ATTR_FLOAT:
      ((float *)items)[index] = strtof(text, &end);
      break;
    case GF_ATTR_BOOL:
      ((bool *)items)[index] = gf_streq(text, "true");
      break;
    case GF_ATTR_TYPE:
      ((gf_dtype *)items)[index] = gf_dtype_parse(text);
      GF_REQUIRE(gf_dtype_parse(text), "'%s' is not a type", text);
      break;
    case GF_ATTR_FUNCTION:
      ((gf_function_ref *)items)[index] = (gf_function_ref){.name = text};
      break;
    default:
      return gf_invalid("%s cannot be written as text", gf_attr_form_name(kind, false));
  }
  GF_REQUIRE(*end == '\0', "'%s' is not %s", text, gf_attr_form_name(kind, false));
  return GF_OK;
}

static gf_status parse_list(gf_arena *arena, char *text, gf_attr *attr) {
  gf_function_ref *items;  // The widest kind of item.
  GF_NEW(items, arena, strlen(text));
  attr->functions = items;
  char *rest;
  for (char *word = strtok_r(text, "[,]", &rest); word; word = strtok_r(NULL, "[,]", &rest)) {
    GF_TRY(parse_item(attr->kind, word, items, attr->count++));
  }
  return GF_OK;
}

static gf_status parse_shape(gf_arena *arena, char *text, gf_attr *attr) {
  gf_shape *shape;
  GF_NEW(shape, arena, 1);
  attr->shape = shape;
  if (gf_streq(text, "?")) {
    *shape = GF_UNKNOWN_SHAPE;
    return GF_OK;
  }
  gf_attr sizes = {.kind = GF_ATTR_INT};
  GF_TRY(parse_list(arena, text, &sizes));
  for (int i = 0; i < sizes.count; i++) {
    GF_TRY(gf_shape_append(shape, sizes.integers[i]));
  }
  return GF_OK;
}

// As in "[[2,3],[]]".
static gf_status parse_shapes(gf_arena *arena, char *text, gf_attr *attr) {
  gf_shape *shapes;
  GF_NEW(shapes, arena, strlen(text) / 2);
  attr->shapes = shapes;
  for (char *rest = *text ? text + 1 : text; rest && (rest = strchr(rest, '['));) {
    gf_attr one;
    GF_TRY(parse_shape(arena, strsep(&rest, "]"), &one));
    shapes[attr->count++] = *one.shape;
  }
  return GF_OK;
}

gf_status gf_attr_parse(gf_arena *arena, const char *text, gf_attr *attr, bool *has_value) {
  char *value = gf_arena_text(arena, gf_bytes_of(text));
  GF_TRY_ALLOC(value);
  char *form = strsep(&value, "=");
  *attr = (gf_attr){.name = strsep(&form, ":")};
  *has_value = value != NULL;
  GF_REQUIRE(form || value, "attribute '%s' needs a form or a value", text);
  if (form) {
    GF_TRY(parse_form(form, attr));
  } else {
    attr->is_list = value[0] == '[';
    attr->kind = guess_kind(value + attr->is_list);
  }
  if (!value) {
    return GF_OK;
  }
  if (attr->is_list) {
    return (attr->kind == GF_ATTR_SHAPE ? parse_shapes : parse_list)(arena, value, attr);
  }
  if (attr->kind == GF_ATTR_SHAPE) {
    return parse_shape(arena, value, attr);
  }
  if (attr->kind == GF_ATTR_FUNCTION) {
    GF_TRY_ALLOC(attr->function = gf_arena_copy(arena, &(gf_function_ref){.name = value},
                                                sizeof(gf_function_ref)));
    return GF_OK;
  }
  return parse_item(attr->kind, value, &attr->string, 0);
}
