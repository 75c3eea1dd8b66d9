#include "tests/support/graph_builder.h"

#include <stdio.h>
#include <stdlib.h>

#include "core/formats/graphdef.h"
#include "core/graph/attr_text.h"
#include "core/graph/function.h"
#include "core/graph/order.h"

static void *checked(void *pointer) {
  assert_non_null(pointer);
  return pointer;
}

static char *trim(char *text) {
  text += strspn(text, " ");
  for (size_t length = strlen(text); length > 0 && text[length - 1] == ' '; length--) {
    text[length - 1] = '\0';
  }
  return text;
}

// Reads "float[2,2]" and then the values, which are the rest of the line.
static void read_constant(gf_graph *graph, gf_node *node, char *header, char **rest) {
  gf_attr shape;
  bool has_value;
  char *sizes = strchr(header, '[');
  assert_ok(gf_attr_parse(
      graph->arena, checked(gf_arena_printf(graph->arena, "s:shape=%s", sizes ? sizes : "[]")),
      &shape, &has_value));
  gf_tensor tensor;
  assert_ok(
      gf_tensor_in_arena(graph->arena, gf_dtype_parse(strsep(&header, "[")), shape.shape, &tensor));
  uint64_t seed = (uint64_t)node->id + 1;
  const char *value = "0";
  for (int64_t i = 0; i < gf_tensor_elements(&tensor); i++) {
    const char *word = strtok_r(NULL, " ", rest);
    value = word ? word : value;
    if (tensor.dtype == GF_STRING) {
      ((gf_bytes *)tensor.data)[i] = gf_bytes_of(value);
    } else if (gf_streq(value, "random")) {
      gf_tensor_set_real(&tensor, i, test_random_between(&seed, -1, 1));
    } else if (gf_dtype_in(tensor.dtype, GF_INTEGER_TYPES)) {
      gf_tensor_set_int(&tensor, i, (int64_t)strtoull(value, NULL, 10));
    } else {
      gf_tensor_set_real(&tensor, i, gf_streq(value, "true") ? 1 : strtod(value, NULL));
    }
  }
  gf_constant constant = gf_constant_of(&tensor);
  gf_attr attrs[] = {GF_TYPE_ATTR("dtype", tensor.dtype), GF_TENSOR_ATTR("value", &constant)};
  assert_ok(gf_node_set_attrs(graph, node, attrs, 2));
}

// Adds the line's node, and returns the text of its inputs.
static char *read_line(gf_graph *graph, char *line) {
  char *name = trim(strsep(&line, "="));
  char *op = trim(checked(strsep(&line, "(")));
  char *inputs = checked(strsep(&line, ")")), *rest;
  gf_node *node;
  assert_ok(gf_graph_add_node(graph, name, op, &node));
  for (char *word = strtok_r(checked(line), " ", &rest); word; word = strtok_r(NULL, " ", &rest)) {
    if (!strchr(word, '=')) {
      read_constant(graph, node, word, &rest);
      continue;
    }
    gf_attr attr;
    bool has_value;
    assert_ok(gf_attr_parse(graph->arena, word, &attr, &has_value));
    assert_ok(gf_node_set_attr(graph, node, attr));
  }
  return inputs;
}

static gf_edge find_edge(const gf_graph *graph, const char *name) {
  gf_edge edge;
  if (!gf_graph_find_edge(graph, name, &edge)) {
    fail_msg("'%s' is not defined", name);
  }
  return edge;
}

static void connect(gf_graph *graph, gf_node *node, char *inputs) {
  node->inputs = checked(gf_arena_zeroed(graph->arena, strlen(inputs), sizeof *node->inputs));
  node->controls = checked(gf_arena_zeroed(graph->arena, strlen(inputs), sizeof *node->controls));
  char *rest;
  for (char *name = strtok_r(inputs, ", ", &rest); name; name = strtok_r(NULL, ", ", &rest)) {
    if (name[0] == '^') {
      node->controls[node->control_count++] = find_edge(graph, name + 1).node;
    } else {
      node->inputs[node->input_count++] = find_edge(graph, name);
    }
  }
}

static void set_if_missing(gf_graph *graph, gf_node *node, gf_attr attr) {
  if (attr.name && !gf_attrs_find(node->attrs, node->attr_count, attr.name)) {
    assert_ok(gf_node_set_attr(graph, node, attr));
  }
}

static void derive_attrs(gf_graph *graph, gf_node *node) {
  const gf_signature *signature = node->def->signature;
  gf_dtype *types =
      checked(gf_arena_zeroed(graph->arena, (size_t)node->input_count + 1, sizeof *types));
  int lists = 0, slot = 0;
  for (int i = 0; i < node->input_count; i++) {
    types[i] = gf_edge_type(graph, node->inputs[i]);
  }
  for (size_t i = 0; i < signature->inputs.count; i++) {
    lists += signature->inputs.items[i].count_attr || signature->inputs.items[i].types_attr;
  }
  int width = lists ? (node->input_count - (int)signature->inputs.count + lists) / lists : 0;
  for (size_t i = 0; i < signature->inputs.count && slot <= node->input_count && width >= 0; i++) {
    const gf_argument *argument = &signature->inputs.items[i];
    set_if_missing(graph, node, GF_INT_ATTR(argument->count_attr, width));
    set_if_missing(
        graph, node,
        GF_TYPES_ATTR(argument->types_attr, types + slot, GF_MIN(width, node->input_count - slot)));
    int last = GF_MIN(slot + gf_argument_width(node, argument), node->input_count);
    for (int typed = slot; typed < last; typed++) {
      set_if_missing(graph, node,
                     GF_TYPE_ATTR(types[typed] ? argument->type_attr : NULL, types[typed]));
    }
    slot += gf_argument_width(node, argument);
  }
}

static void add_lines(gf_graph *graph, char *text) {
  GF_SCRATCH(scratch, test_context());
  char **inputs = checked(gf_arena_zeroed(&scratch, strlen(text) / 4 + 1, sizeof *inputs));
  gf_node_id first = graph->node_count;
  char *rest;
  for (char *line = strtok_r(text, ";\n", &rest); line; line = strtok_r(NULL, ";\n", &rest)) {
    if (*trim(line)) {
      char **slot = &inputs[graph->node_count - first];
      *slot = read_line(graph, line);
    }
  }
  for (gf_node_id id = first; id < graph->node_count; id++) {
    connect(graph, graph->nodes[id], inputs[id - first]);
  }
  // A test may build a cycle on purpose; its nodes are then typed in the order written.
  gf_order order;
  gf_status cyclic = gf_graph_order(test_context(), &scratch, graph, &order);
  for (gf_node_id i = 0; i < (cyclic ? graph->node_count : order.count); i++) {
    gf_node *node = graph->nodes[cyclic ? i : order.ids[i]];
    if (node->id >= first && node->def) {
      derive_attrs(graph, node);
    }
  }
  gf_status_free(cyclic);
}

static void add_formatted(gf_module *module, const char *format, va_list arguments) {
  char *text;
  assert_true(vasprintf(&text, format, arguments) >= 0);
  char *kept = gf_arena_text(&module->arena, gf_bytes_of(text));
  free(text);
  add_lines(module->graph, checked(kept));
}

gf_module *test_module(const char *format, ...) {
  gf_module *module;
  assert_ok(gf_module_create(test_context(), &module));
  va_list arguments;
  va_start(arguments, format);
  add_formatted(module, format, arguments);
  va_end(arguments);
  return module;
}

void test_add_nodes(gf_module *module, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  add_formatted(module, format, arguments);
  va_end(arguments);
}

// The words of a text, ended by a null.
static char **split(gf_arena *arena, const char *text, int *count) {
  char **words = checked(gf_arena_zeroed(arena, strlen(text) + 1, sizeof *words)), *rest;
  *count = 0;
  for (char *word = strtok_r(checked(gf_arena_text(arena, gf_bytes_of(text))), " ", &rest); word;
       word = strtok_r(NULL, " ", &rest)) {
    words[(*count)++] = word;
  }
  return words;
}

void test_add_function(gf_module *module, const char *name, const char *inputs, const char *results,
                       const char *lines) {
  gf_arena *arena = &module->arena;
  if (!module->graph->library) {
    assert_ok(gf_library_create(arena, (gf_library **)&module->graph->library));
  }
  gf_function *function = checked(gf_arena_zeroed(arena, 1, sizeof *function));
  function->name = checked(gf_arena_text(arena, gf_bytes_of(name)));
  assert_ok(gf_graph_create(arena, module->graph, &function->body));
  char **words = split(arena, inputs, &function->input_count);
  function->inputs =
      checked(gf_arena_zeroed(arena, (size_t)function->input_count, sizeof(gf_argument)));
  for (int i = 0; words[i]; i++) {
    gf_node *node;
    function->inputs[i].name = strsep(&words[i], ":");
    function->inputs[i].type = gf_dtype_parse(checked(words[i]));
    assert_ok(gf_graph_add_node(function->body, function->inputs[i].name, "Placeholder", &node));
    assert_ok(
        gf_node_set_attr(function->body, node, GF_TYPE_ATTR("dtype", function->inputs[i].type)));
  }
  add_lines(function->body, checked(gf_arena_text(arena, gf_bytes_of(lines))));
  words = split(arena, results, &function->output_count);
  function->outputs =
      checked(gf_arena_zeroed(arena, (size_t)function->output_count, sizeof(gf_argument)));
  function->results =
      checked(gf_arena_zeroed(arena, (size_t)function->output_count, sizeof(gf_edge)));
  for (int i = 0; words[i]; i++) {
    function->results[i] = find_edge(function->body, words[i]);
    function->outputs[i] =
        (gf_argument){.name = checked(gf_arena_printf(arena, "result_%d", i)),
                      .type = gf_edge_type(function->body, function->results[i])};
  }
  assert_ok(gf_library_add((gf_library *)module->graph->library, function));
}

gf_interface test_interface(gf_module *module, const char *inputs, const char *outputs) {
  gf_interface interface = {};
  int count;
  for (char **name = split(&module->arena, inputs, &count); *name; name++) {
    gf_feed feed = {.name = *name, .shape = GF_UNKNOWN_SHAPE};
    assert_ok(gf_interface_add_input(&module->arena, module, feed, &interface));
  }
  for (char **name = split(&module->arena, outputs, &count); *name; name++) {
    assert_ok(gf_interface_add_output(&module->arena, module, *name, &interface));
  }
  return interface;
}

gf_module *test_round_trip(const gf_module *module) {
  GF_SCRATCH(scratch, test_context());
  GF_AUTO_BLOB(bytes);
  gf_rope rope = {.arena = &scratch};
  gf_module *copy;
  assert_ok(gf_graphdef_export(test_context(), module->graph, &rope));
  assert_ok(gf_rope_flatten(&rope, &bytes));
  assert_ok(gf_graphdef_import(test_context(), bytes, gf_blob_bytes(bytes), &copy));
  return copy;
}

int test_count_ops(const gf_graph *graph, const char *op) {
  int count = 0;
  GF_FOR_EACH_NODE(node, graph) {
    count += gf_node_is(node, op);
  }
  return count;
}
