#include "core/graph/signature.h"

#include <ctype.h>
#include <inttypes.h>

#include "core/graph/attr_text.h"

static gf_status parse_argument(char *text, gf_argument *argument) {
  *argument = (gf_argument){.name = strsep(&text, ":")};
  GF_REQUIRE(text, "argument '%s' needs a type", argument->name);
  if (text[0] == '*') {
    argument->types_attr = text + 1;
    return GF_OK;
  }
  if (strchr(text, '*')) {
    argument->count_attr = strsep(&text, "*");
  }
  argument->type = islower((unsigned char)text[0]) ? gf_dtype_parse(text) : GF_UNKNOWN_TYPE;
  argument->type_attr = argument->type ? NULL : text;
  return GF_OK;
}

static gf_status parse_word(gf_arena *arena, char *word, int part, gf_signature *signature) {
  if (part < 2) {
    gf_argument argument;
    GF_TRY(parse_argument(word, &argument));
    if (part == 0) {
      GF_PUSH(arena, signature->inputs, argument);
    } else {
      GF_PUSH(arena, signature->outputs, argument);
    }
    return GF_OK;
  }
  gf_attr attr;
  bool has_value;
  GF_TRY(gf_attr_parse(arena, word, &attr, &has_value));
  if (has_value) {
    GF_PUSH(arena, signature->defaults, attr);
  } else {
    GF_PUSH(arena, signature->required, attr);
  }
  return GF_OK;
}

// Cuts the next word off `rest`. Spaces inside quotes belong to the word.
static char *next_word(char **rest) {
  char *word = *rest + strspn(*rest, " "), *end = word;
  for (bool quoted = false; *end && (quoted || *end != ' '); end++) {
    quoted ^= *end == '\'';
  }
  *rest = *end ? end + 1 : end;
  *end = '\0';
  return *word ? word : NULL;
}

gf_status gf_signature_parse(gf_arena *arena, const gf_op *op, gf_signature *signature) {
  const char *parts[] = {op->inputs, op->outputs, op->attrs};
  *signature = (gf_signature){};
  for (int part = 0; part < 3; part++) {
    char *rest = gf_arena_text(arena, gf_bytes_of(parts[part] ? parts[part] : ""));
    GF_TRY_ALLOC(rest);
    for (char *word = next_word(&rest); word; word = next_word(&rest)) {
      GF_TRY(parse_word(arena, word, part, signature));
    }
  }
  return GF_OK;
}

// Wide enough to pass any limit on ports, and small enough to add up in an int.
enum { WIDEST_ARGUMENT = 1 << 27 };

int gf_argument_width(const gf_node *node, const gf_argument *argument) {
  if (argument->types_attr) {
    return gf_attr_list(node, argument->types_attr, GF_ATTR_TYPE).count;
  }
  int64_t count = argument->count_attr ? gf_attr_int(node, argument->count_attr) : 1;
  return (int)GF_MIN(GF_MAX(count, 0), WIDEST_ARGUMENT);
}

gf_dtype gf_argument_type(const gf_node *node, const gf_argument *argument, int index) {
  if (argument->types_attr) {
    gf_attr list = gf_attr_list(node, argument->types_attr, GF_ATTR_TYPE);
    return index < list.count ? list.types[index] : GF_UNKNOWN_TYPE;
  }
  return argument->type_attr ? gf_attr_type(node, argument->type_attr) : argument->type;
}

static const gf_argument *argument_at(const gf_node *node, const gf_argument *arguments,
                                      size_t count, int port, int *index) {
  *index = port;
  for (size_t i = 0; i < count && port >= 0; i++) {
    int width = gf_argument_width(node, &arguments[i]);
    if (*index < width) {
      return &arguments[i];
    }
    *index -= width;
  }
  return NULL;
}

static int total_width(const gf_node *node, const gf_argument *arguments, size_t count) {
  int total = 0;
  for (size_t i = 0; i < count; i++) {
    total += gf_argument_width(node, &arguments[i]);
  }
  return total;
}

const gf_argument *gf_node_input_argument(const gf_node *node, int slot, int *index) {
  const gf_signature *signature = node->def->signature;
  return argument_at(node, signature->inputs.items, signature->inputs.count, slot, index);
}

const gf_argument *gf_node_output_argument(const gf_node *node, int port, int *index) {
  const gf_signature *signature = node->def->signature;
  return argument_at(node, signature->outputs.items, signature->outputs.count, port, index);
}

int gf_node_output_count(const gf_node *node) {
  const gf_signature *signature = node->def->signature;
  return total_width(node, signature->outputs.items, signature->outputs.count);
}

gf_dtype gf_node_input_type(const gf_node *node, int slot) {
  int index;
  const gf_argument *argument = gf_node_input_argument(node, slot, &index);
  return argument ? gf_argument_type(node, argument, index) : GF_UNKNOWN_TYPE;
}

gf_dtype gf_node_output_type(const gf_node *node, int port) {
  int index;
  const gf_argument *argument = gf_node_output_argument(node, port, &index);
  return argument ? gf_argument_type(node, argument, index) : GF_UNKNOWN_TYPE;
}

bool gf_node_reads_value(const gf_node *node, int slot) {
  int index;
  const gf_argument *argument =
      node->def->value_inputs ? gf_node_input_argument(node, slot, &index) : NULL;
  return argument &&
         (node->def->value_inputs >> (argument - node->def->signature->inputs.items) & 1);
}

static gf_status check_attr(const gf_node *node, const char *name, gf_attr_kind kind,
                            bool is_list) {
  const gf_attr *attr = gf_node_attr(node, name);
  GF_REQUIRE(attr, "attribute '%s' is missing; it must be %s", name,
             gf_attr_form_name(kind, is_list));
  // Shapes only advise, and one that is too deep for us to hold reads as unknown.
  if (gf_attr_is(attr, kind, is_list) || (attr->kind == GF_ATTR_OPAQUE && kind == GF_ATTR_SHAPE)) {
    return GF_OK;
  }
  if (attr->kind == GF_ATTR_OPAQUE && kind == GF_ATTR_TENSOR) {
    return gf_unimplemented("attribute '%s' is not a tensor of a supported type and rank", name);
  }
  return gf_invalid("attribute '%s' is %s, but must be %s", name,
                    gf_attr_form_name(attr->kind, attr->is_list), gf_attr_form_name(kind, is_list));
}

static gf_status check_arguments(const gf_node *node, const gf_argument *arguments, size_t count) {
  for (const gf_argument *argument = arguments; count > 0; argument++, count--) {
    if (argument->types_attr) {
      GF_TRY(check_attr(node, argument->types_attr, GF_ATTR_TYPE, true));
    }
    if (argument->count_attr) {
      GF_TRY(check_attr(node, argument->count_attr, GF_ATTR_INT, false));
      int64_t repeats = gf_attr_int(node, argument->count_attr);
      // TensorFlow lets a list be empty only where that is the default.
      const gf_signature *signature = node->def->signature;
      bool optional = gf_attrs_find(signature->defaults.items, (int)signature->defaults.count,
                                    argument->count_attr);
      GF_REQUIRE(
          repeats >= 1 || (repeats == 0 && (optional || arguments != signature->inputs.items)),
          "attribute '%s' is %" PRId64 ", but must be at least 1", argument->count_attr, repeats);
    }
  }
  return GF_OK;
}

gf_status gf_node_check_signature(const gf_node *node) {
  const gf_signature *signature = node->def->signature;
  GF_TRY(check_arguments(node, signature->inputs.items, signature->inputs.count));
  GF_TRY(check_arguments(node, signature->outputs.items, signature->outputs.count));
  for (size_t i = 0; i < signature->required.count + signature->defaults.count; i++) {
    const gf_attr *form = i < signature->required.count
                              ? &signature->required.items[i]
                              : &signature->defaults.items[i - signature->required.count];
    GF_TRY(check_attr(node, form->name, form->kind, form->is_list));
  }
  int expected = total_width(node, signature->inputs.items, signature->inputs.count);
  GF_REQUIRE(node->input_count == expected, "it has %d inputs, but needs %d", node->input_count,
             expected);
  return GF_OK;
}
