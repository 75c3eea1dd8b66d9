// The function library, both ways. In a body, a tensor is spelt "argument" or "node:output:index".
#include <stdlib.h>

#include "core/formats/graphdef_parts.h"
#include "core/graph/interface.h"
#include "core/graph/order.h"

enum { FUNCTION_NESTING = 2, MOST_DECLARED_OUTPUTS = 64 };

// On a node whose op the table lacks: the names of its output arguments, and their numbers of
// ports. They travel with the node, so that a body which holds it can be written and read again.
#define OUTPUT_NAMES_ATTR "_output_names"
#define OUTPUT_COUNTS_ATTR "_output_counts"

// A FunctionDef's fields, sorted but not yet read.
typedef struct GF_NAMED_FIELDS function_parts {
  gf_function *function;
  GF_LIST(gf_bytes) nodes, results, control_results;
} function_parts;

static gf_status optional_text(gf_arena *arena, const char *text, const char **kept) {
  if (*text) {
    GF_TRY_ALLOC(*kept = gf_arena_text(arena, gf_bytes_of(text)));
  }
  return GF_OK;
}

static gf_status read_arguments(gf_arena *arena, Tf__OpDef__ArgDef *const *messages, size_t count,
                                gf_argument **arguments) {
  GF_NEW(*arguments, arena, count);
  for (size_t i = 0; i < count; i++) {
    gf_argument *argument = &(*arguments)[i];
    *argument = (gf_argument){.name = "", .type = (gf_dtype)messages[i]->type};
    GF_TRY(optional_text(arena, messages[i]->name, &argument->name));
    GF_TRY(optional_text(arena, messages[i]->type_attr, &argument->type_attr));
    GF_TRY(optional_text(arena, messages[i]->type_list_attr, &argument->types_attr));
    GF_TRY(optional_text(arena, messages[i]->number_attr, &argument->count_attr));
  }
  return GF_OK;
}

static gf_status read_signature(gf_reader reader, gf_bytes bytes, gf_function *function) {
  GF_SCRATCH(scratch, reader.context);
  Tf__OpDef *signature;
  GF_TRY(gf_wire_unpack(reader.context, &scratch, &tf__op_def__descriptor, bytes, reader.depth + 1,
                        &signature));
  function->input_count = (int)signature->n_input_arg;
  function->output_count = (int)signature->n_output_arg;
  function->is_stateful = signature->is_stateful;
  GF_TRY(optional_text(reader.arena, signature->name, &function->name));
  GF_TRY(read_arguments(reader.arena, signature->input_arg, signature->n_input_arg,
                        &function->inputs));
  return read_arguments(reader.arena, signature->output_arg, signature->n_output_arg,
                        &function->outputs);
}

static gf_status sort_parts(gf_reader reader, gf_arena *scratch, gf_bytes bytes,
                            function_parts *parts) {
  GF_NEW(parts->function, reader.arena, 1);
  parts->function->serialized = bytes;
  for (gf_wire_field field; bytes.size > 0;) {
    GF_REQUIRE(gf_wire_read_field(&bytes, &field), "a FunctionDef is malformed or cut short");
    if (field.number == GF_FUNCTION_SIGNATURE) {
      GF_TRY(read_signature(reader, field.payload, parts->function));
    } else if (field.number == GF_FUNCTION_NODE) {
      GF_PUSH(scratch, parts->nodes, field.payload);
    } else if (field.number == GF_FUNCTION_RESULT) {
      GF_PUSH(scratch, parts->results, field.payload);
    } else if (field.number == GF_FUNCTION_CONTROL_RESULT) {
      GF_PUSH(scratch, parts->control_results, field.payload);
    }
  }
  GF_REQUIRE(parts->function->name, "a function has no name");
  return GF_OK;
}

// One output argument of a node. The width is GF_UNKNOWN if the caller's attributes decide it.
typedef struct output_argument {
  const char *name;
  int64_t width;
} output_argument;

static output_argument measure(const gf_node *node, const gf_argument *argument) {
  const char *counter = argument->types_attr ? argument->types_attr : argument->count_attr;
  const gf_attr *attr = counter ? gf_node_attr(node, counter) : NULL;
  bool is_known = !counter || (attr && attr->kind != GF_ATTR_PLACEHOLDER);
  return (output_argument){.name = argument->name,
                           .width = is_known ? gf_argument_width(node, argument) : GF_UNKNOWN};
}

static bool names_its_outputs(const gf_graph *body, const gf_node *node) {
  return node->def || gf_library_find(body->library, node->op) ||
         gf_node_attr(node, OUTPUT_NAMES_ATTR);
}

// The name is null past the last.
static output_argument output_at(const gf_graph *body, const gf_node *node, int index) {
  const gf_function *callee = node->def ? NULL : gf_library_find(body->library, node->op);
  if (node->def && (size_t)index < node->def->signature->outputs.count) {
    return measure(node, &node->def->signature->outputs.items[index]);
  }
  if (callee && index < callee->output_count) {
    return measure(node, &callee->outputs[index]);
  }
  gf_attr names = gf_attr_list(node, OUTPUT_NAMES_ATTR, GF_ATTR_STRING);
  gf_attr counts = gf_attr_list(node, OUTPUT_COUNTS_ATTR, GF_ATTR_INT);
  if (node->def || callee || index >= GF_MIN(names.count, counts.count)) {
    return (output_argument){};
  }
  return (output_argument){.name = (const char *)names.strings[index].data,
                           .width = counts.integers[index]};
}

static gf_status note_outputs(const gf_function *declaration, gf_graph *body, gf_node *node) {
  gf_bytes *names;
  int64_t *counts;
  int count = declaration->output_count;
  GF_NEW(names, body->arena, count);
  GF_NEW(counts, body->arena, count);
  for (int i = 0; i < count; i++) {
    output_argument output = measure(node, &declaration->outputs[i]);
    names[i] = gf_bytes_of(output.name);
    counts[i] = output.width;
  }
  gf_attr attrs[] = {{.name = OUTPUT_NAMES_ATTR,
                      .kind = GF_ATTR_STRING,
                      .is_list = true,
                      .count = count,
                      .strings = names},
                     GF_INTS_ATTR(OUTPUT_COUNTS_ATTR, counts, count)};
  return gf_node_set_attrs(body, node, attrs, GF_COUNT_OF(attrs));
}

static gf_status resolve_in_body(const gf_graph *body, const char *name, gf_edge *edge) {
  int32_t index;
  gf_bytes path = gf_split_tensor_name(name, &index);
  size_t node_length = strcspn(name, ":");
  *edge = (gf_edge){(gf_node_id)gf_strmap_get(
                        &body->names, (gf_bytes){path.data, GF_MIN(node_length, path.size)}),
                    index};
  GF_REQUIRE(edge->node != GF_NO_NODE, "'%.400s' is not in the function", name);
  if (node_length >= path.size) {
    return GF_OK;
  }
  const gf_node *node = body->nodes[edge->node];
  if (!names_its_outputs(body, node)) {
    return gf_unimplemented("it uses the unsupported op %.100s", node->op);
  }
  gf_bytes wanted = {path.data + node_length + 1, path.size - node_length - 1};
  output_argument output;
  for (int i = 0; (output = output_at(body, node, i)).name; i++) {
    if (gf_bytes_equal(wanted, gf_bytes_of(output.name))) {
      GF_REQUIRE(output.width < 0 || index < output.width, "%s has no port '%.400s'", node->op,
                 name);
      return GF_OK;
    }
    GF_REQUIRE(output.width >= 0 && output.width < INT32_MAX - edge->port,
               "the ports of '%.400s' cannot be counted", name);
    edge->port += (int32_t)output.width;
  }
  return gf_invalid("'%.400s' is not an output of %s", name, node->op);
}

static gf_status add_arguments(const gf_function *function, gf_graph *body) {
  for (int i = 0; i < function->input_count + function->output_count; i++) {
    bool is_input = i < function->input_count;
    const gf_argument *argument =
        is_input ? &function->inputs[i] : &function->outputs[i - function->input_count];
    GF_REQUIRE(!argument->types_attr && !argument->count_attr, "its argument '%s' is a list",
               argument->name);
    if (!is_input) {
      continue;
    }
    gf_node *node;
    gf_attr type = GF_TYPE_ATTR("dtype", argument->type);
    if (argument->type_attr) {
      type = (gf_attr){
          .name = "dtype", .kind = GF_ATTR_PLACEHOLDER, .string = gf_bytes_of(argument->type_attr)};
    }
    GF_TRY(gf_graph_add_node(body, argument->name, "Placeholder", &node));
    GF_TRY(gf_node_set_attr(body, node, type));
  }
  return GF_OK;
}

static gf_status read_results(gf_reader reader, gf_arena *scratch, const function_parts *parts,
                              const gf_graph *body) {
  gf_function *function = parts->function;
  gf_strmap by_name = {.arena = scratch};
  Tf__StringEntry **entries;
  GF_NEW(entries, scratch, parts->results.count + 1);
  for (size_t i = 0; i < parts->results.count; i++) {
    GF_TRY(gf_wire_unpack(reader.context, scratch, &tf__string_entry__descriptor,
                          parts->results.items[i], 0, &entries[i]));
    GF_TRY(gf_strmap_set(&by_name, gf_bytes_of(entries[i]->key), (int64_t)i));
  }
  GF_NEW(function->results, reader.arena, function->output_count);
  for (int i = 0; i < function->output_count; i++) {
    int64_t entry = gf_strmap_get(&by_name, gf_bytes_of(function->outputs[i].name));
    GF_REQUIRE(entry != GF_NOT_MAPPED, "it returns nothing for '%s'", function->outputs[i].name);
    GF_TRY(resolve_in_body(body, entries[entry]->value, &function->results[i]));
  }
  GF_NEW(function->control_results, reader.arena, parts->control_results.count);
  for (size_t i = 0; i < parts->control_results.count; i++) {
    gf_edge edge;
    GF_TRY(gf_wire_unpack(reader.context, scratch, &tf__string_entry__descriptor,
                          parts->control_results.items[i], 0, entries));
    GF_TRY(resolve_in_body(body, entries[0]->value, &edge));
    function->control_results[function->control_result_count++] = edge.node;
  }
  return GF_OK;
}

static gf_status read_body(gf_reader reader, const function_parts *parts, gf_graph *body) {
  GF_SCRATCH(scratch, reader.context);
  GF_SCRATCH(unpacked, reader.context);
  gf_input_names *inputs;
  GF_NEW(inputs, &scratch, parts->nodes.count);
  GF_TRY(add_arguments(parts->function, body));
  for (size_t i = 0; i < parts->nodes.count; i++) {
    GF_TRY(gf_read_node(reader, &unpacked, &scratch, parts->nodes.items[i], body, &inputs[i]));
    gf_node *node = body->nodes[body->node_count - 1];
    const gf_function *declaration =
        names_its_outputs(body, node) ? NULL : gf_library_find(reader.declared_ops, node->op);
    GF_TRY(declaration ? note_outputs(declaration, body, node) : GF_OK);
  }
  for (size_t i = 0; i < parts->nodes.count; i++) {
    GF_TRY(gf_connect_node(body, body->nodes[parts->function->input_count + i], inputs[i],
                           resolve_in_body));
  }
  gf_order order;
  GF_TRY(gf_graph_order(reader.context, &scratch, body, &order));
  return read_results(reader, &scratch, parts, body);
}

// A function that cannot be understood still passes through, and fails only if it is used.
static gf_status try_read_body(gf_reader reader, const function_parts *parts,
                               const gf_graph *graph) {
  gf_graph *body;
  GF_TRY(gf_graph_create(reader.arena, graph, &body));
  gf_status failure = read_body(reader, parts, body);
  if (!failure) {
    parts->function->body = body;
    return GF_OK;
  }
  parts->function->unconnected = body;
  parts->function->problem = gf_arena_text(reader.arena, gf_bytes_of(gf_status_message(failure)));
  GF_TRY(gf_status_forgive(failure));
  GF_TRY_ALLOC(parts->function->problem);
  return GF_OK;
}

gf_status gf_read_op_list(gf_reader reader, gf_bytes bytes, const gf_library **declared_ops) {
  gf_library *library;
  GF_TRY(gf_library_create(reader.arena, &library));
  for (gf_wire_field field; bytes.size > 0;) {
    GF_REQUIRE(gf_wire_read_field(&bytes, &field), "the list of ops is malformed or cut short");
    gf_function *declaration;
    GF_NEW(declaration, reader.arena, 1);
    GF_TRY(read_signature(reader, field.payload, declaration));
    bool is_useful = declaration->name && declaration->output_count <= MOST_DECLARED_OUTPUTS;
    GF_TRY(is_useful ? gf_library_add(library, declaration) : GF_OK);
    GF_TRY(gf_context_poll_every(reader.context, (int64_t)library->functions.count));
  }
  *declared_ops = library;
  return GF_OK;
}

gf_status gf_read_library(gf_reader reader, const gf_bytes *parts, size_t part_count,
                          gf_graph *graph) {
  if (part_count == 0) {
    return GF_OK;
  }
  GF_SCRATCH(scratch, reader.context);
  GF_LIST(function_parts) functions = {0};
  gf_library *library;
  GF_TRY(gf_library_create(reader.arena, &library));
  graph->library = library;
  reader.depth += FUNCTION_NESTING;
  for (size_t i = 0; i < part_count; i++) {
    gf_wire_field field;
    for (gf_bytes rest = parts[i]; rest.size > 0;) {
      GF_REQUIRE(gf_wire_read_field(&rest, &field),
                 "the function library is malformed or cut short");
      if (field.number == GF_LIBRARY_FUNCTION) {
        GF_TRY(gf_check_node_count(reader.context, ++*reader.node_count));
        GF_PUSH(&scratch, functions, (function_parts){});
        GF_TRY(sort_parts(reader, &scratch, field.payload, &functions.items[functions.count - 1]));
        GF_TRY(gf_library_add(library, functions.items[functions.count - 1].function));
      }
    }
    GF_TRY(gf_keep_other_fields(reader.arena, parts[i], 1 << GF_LIBRARY_FUNCTION,
                                &library->other_fields));
  }
  for (size_t i = 0; i < functions.count; i++) {
    GF_TRY(try_read_body(reader, &functions.items[i], graph));
  }
  return GF_OK;
}

gf_status gf_spell_input(gf_writer writer, const gf_graph *graph, const gf_function *function,
                         gf_edge edge, char **name) {
  const gf_node *node = graph->nodes[edge.node];
  gf_arena *arena =
      strlen(node->name) < GF_ROPE_BORROWS_FROM / 2 ? writer.scratch : writer.rope->arena;
  if (edge.port == GF_NO_PORT) {
    GF_TRY_ALLOC(*name = gf_arena_printf(arena, "^%s", node->name));
    return GF_OK;
  }
  if (!function || edge.node < function->input_count) {
    GF_TRY_ALLOC(*name = (char *)gf_edge_name(arena, graph, edge));
    return GF_OK;
  }
  output_argument output;
  for (int i = 0; (output = output_at(graph, node, i)).name; i++) {
    if (edge.port < output.width || output.width < 0) {
      GF_TRY_ALLOC(*name = gf_arena_printf(writer.rope->arena, "%s:%s:%d", node->name, output.name,
                                           edge.port));
      return GF_OK;
    }
    edge.port -= (int32_t)output.width;
  }
  return gf_blame(gf_invalid("function '%s' reads an output that the node lacks", function->name),
                  node);
}

static gf_status write_arguments(gf_writer writer, const gf_argument *arguments, size_t count,
                                 Tf__OpDef__ArgDef ***messages) {
  GF_WRITER_NEW(*messages, writer, count);
  for (size_t i = 0; i < count; i++) {
    GF_WRITER_NEW((*messages)[i], writer, 1);
    tf__op_def__arg_def__init((*messages)[i]);
    (*messages)[i]->name = (char *)arguments[i].name;
    (*messages)[i]->type = (Tf__DataType)arguments[i].type;
    GF_REQUIRE(arguments[i].type, "a function that is generic in '%s' cannot be rewritten",
               arguments[i].name);
  }
  return GF_OK;
}

static gf_status write_signature(gf_writer writer, const gf_function *function) {
  Tf__OpDef signature = TF__OP_DEF__INIT;
  signature.name = (char *)function->name;
  signature.is_stateful = function->is_stateful;
  signature.n_input_arg = (size_t)function->input_count;
  signature.n_output_arg = (size_t)function->output_count;
  GF_TRY(write_arguments(writer, function->inputs, signature.n_input_arg, &signature.input_arg));
  GF_TRY(write_arguments(writer, function->outputs, signature.n_output_arg, &signature.output_arg));
  GF_WRITER_NEW(signature.control_output, writer, function->control_result_count);
  for (int i = 0; i < function->control_result_count; i++) {
    signature.control_output[signature.n_control_output++] =
        (char *)function->body->nodes[function->control_results[i]]->name;
  }
  return gf_write_message_field(writer.rope, GF_FUNCTION_SIGNATURE, &signature.base);
}

// All of a FunctionDef but its nodes and its results, whose spelling depends on the nodes.
static gf_status write_declaration(gf_writer writer, gf_bytes original) {
  gf_bytes kept = {0};
  GF_TRY(gf_keep_other_fields(writer.rope->arena, original,
                              1 << GF_FUNCTION_NODE | 1 << GF_FUNCTION_RESULT, &kept));
  return gf_rope_append(writer.rope, kept);
}

static gf_status write_function(gf_writer writer, const gf_library *library,
                                const gf_function *function) {
  if (function->serialized.size > 0) {
    return gf_rope_append(writer.rope, function->serialized);
  }
  gf_graph body = *function->body;
  body.library = library;
  const bool is_declared = function->declaration.size > 0;
  GF_TRY(is_declared ? write_declaration(writer, function->declaration)
                     : write_signature(writer, function));
  GF_FOR_EACH_NODE(node, &body) {
    if (node->id >= function->input_count) {
      GF_TRY(gf_write_node(writer, GF_FUNCTION_NODE, &body, function, node));
    }
  }
  Tf__StringEntry entry = TF__STRING_ENTRY__INIT;
  for (int i = 0; i < function->output_count; i++) {
    entry.key = (char *)function->outputs[i].name;
    GF_TRY(gf_spell_input(writer, &body, function, function->results[i], &entry.value));
    GF_TRY(gf_write_message_field(writer.rope, GF_FUNCTION_RESULT, &entry.base));
  }
  for (int i = 0; !is_declared && i < function->control_result_count; i++) {
    entry.key = entry.value = (char *)body.nodes[function->control_results[i]]->name;
    GF_TRY(gf_write_message_field(writer.rope, GF_FUNCTION_CONTROL_RESULT, &entry.base));
  }
  return GF_OK;
}

gf_status gf_write_library(gf_writer writer, const gf_library *library) {
  gf_rope whole = {.arena = writer.rope->arena};
  for (size_t i = 0; i < library->functions.count; i++) {
    gf_rope one = {.arena = writer.rope->arena};
    GF_TRY(write_function(
        (gf_writer){.context = writer.context, .rope = &one, .scratch = writer.scratch}, library,
        library->functions.items[i]));
    GF_TRY(gf_write_rope_field(&whole, GF_LIBRARY_FUNCTION, &one));
  }
  GF_TRY(gf_rope_append(&whole, library->other_fields));
  return gf_write_rope_field(writer.rope, GF_GRAPH_LIBRARY, &whole);
}
