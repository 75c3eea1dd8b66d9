#include <stdarg.h>
#include <stdio.h>

#include "core/base/report.h"
#include "core/graph/function.h"
#include "core/graph/fused.h"
#include "core/inspect/compare.h"

enum { MAX_DIFFERENCES_LISTED = 1000, MAX_ITEMS_SHOWN = 8 };

typedef struct GF_NAMED_FIELDS graph_pair {
  const gf_graph *a, *b;
  const char *within;  // The fused node or function that holds them, or null.
} graph_pair;

typedef struct GF_NAMED_FIELDS comparison {
  const gf_context *context;
  gf_arena *arena;
  GF_LIST(graph_pair) pairs;  // Grows as bodies are found.
  graph_pair pair;
  gf_node_id *marks;  // By node of `pair.b`.
  cJSON *differences;
  int64_t count;
} comparison;

GF_PRINTF(3) static gf_status differ(comparison *c, const char *node, const char *format, ...) {
  if (++c->count > MAX_DIFFERENCES_LISTED) {
    return GF_OK;
  }
  char text[1024];
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  cJSON *entry;
  GF_TRY(gf_report_append_object(c->differences, &entry));
  GF_TRY_ALLOC(cJSON_AddStringToObject(entry, "node", node) &&
               (!c->pair.within || cJSON_AddStringToObject(entry, "within", c->pair.within)) &&
               cJSON_AddStringToObject(entry, "difference", text));
  return GF_OK;
}

static const char *list_text(gf_arena *arena, const gf_attr *attr) {
  if (attr->kind != GF_ATTR_INT) {
    return gf_arena_printf(arena, "%s (%d)", gf_attr_form_name(attr->kind, true), attr->count);
  }
  const char *text = "";
  for (int i = 0; text && i < GF_MIN(attr->count, MAX_ITEMS_SHOWN); i++) {
    text = gf_arena_printf(arena, "%s%s%lld", text, i ? "," : "", (long long)attr->integers[i]);
  }
  return text ? gf_arena_printf(arena, "[%s%s]", text, attr->count > MAX_ITEMS_SHOWN ? ",..." : "")
              : NULL;
}

// Null on refusal.
static const char *attr_text(gf_arena *arena, const gf_attr *attr) {
  if (!attr || attr->is_list) {
    return attr ? list_text(arena, attr) : "missing";
  }
  switch (attr->kind) {
    case GF_ATTR_STRING:
      return gf_arena_printf(arena, "'%.100s'", (const char *)attr->string.data);
    case GF_ATTR_INT:
      return gf_arena_printf(arena, "%lld", (long long)attr->integer);
    case GF_ATTR_FLOAT:
      return gf_arena_printf(arena, "%.9g", attr->real);
    case GF_ATTR_BOOL:
      return attr->boolean ? "true" : "false";
    case GF_ATTR_TYPE:
      return gf_dtype_name(attr->type);
    case GF_ATTR_SHAPE:
      return gf_arena_printf(arena, "%s", GF_SHAPE_TEXT(attr->shape));
    case GF_ATTR_TENSOR:
      return gf_arena_printf(arena, "a tensor of %s %s", gf_dtype_name(attr->tensor->dtype),
                             GF_SHAPE_TEXT(&attr->tensor->shape));
    case GF_ATTR_FUNCTION:
      return attr->function->name;
    default:
      return gf_attr_form_name(attr->kind, false);
  }
}

static bool same_tensor(graph_pair pair, gf_edge a, gf_edge b) {
  return a.port == b.port && gf_streq(pair.a->nodes[a.node]->name, pair.b->nodes[b.node]->name);
}

static bool same_ports(graph_pair pair, const gf_fused_port *a, int a_count, const gf_fused_port *b,
                       int b_count) {
  bool same = a_count == b_count;
  for (int i = 0; same && i < a_count; i++) {
    same = same_tensor(pair, a[i].edge, b[i].edge);
  }
  return same;
}

static gf_status compare_fused(comparison *c, const char *node, const gf_fused *a,
                               const gf_fused *b) {
  graph_pair inside = {.a = a->graph, .b = b->graph, .within = node};
  if (!gf_streq(a->executor, b->executor)) {
    GF_TRY(differ(c, node, "its executor is '%s' in the first graph and '%s' in the second",
                  a->executor, b->executor));
  }
  if (!gf_bytes_equal(a->parameters, b->parameters)) {
    GF_TRY(differ(c, node, "the parameters for its executor differ"));
  }
  if (!same_ports(inside, a->inputs, a->input_count, b->inputs, b->input_count) ||
      !same_ports(inside, a->outputs, a->output_count, b->outputs, b->output_count)) {
    GF_TRY(differ(c, node, "its ports stand for different tensors of the cluster"));
  }
  GF_PUSH(c->arena, c->pairs, inside);
  return GF_OK;
}

static gf_status compare_attr(comparison *c, const char *node, const char *name, const gf_attr *a,
                              const gf_attr *b) {
  if (gf_attr_is(a, GF_ATTR_FUSED, false) && gf_attr_is(b, GF_ATTR_FUSED, false)) {
    return compare_fused(c, node, a->fused, b->fused);
  }
  if (name[0] == '_' || (a && b && gf_attr_equal(a, b))) {
    return GF_OK;
  }
  const char *a_text = attr_text(c->arena, a);
  const char *b_text = attr_text(c->arena, b);
  GF_TRY_ALLOC(a_text && b_text);
  if (gf_streq(a_text, b_text)) {
    return differ(c, node, "attribute '%s', %s, has different values", name, a_text);
  }
  return differ(c, node, "attribute '%s' is %s in the first graph and %s in the second", name,
                a_text, b_text);
}

static gf_status compare_attrs(comparison *c, const gf_node *a, const gf_node *b) {
  for (int i = 0; i < a->attr_count; i++) {
    const char *name = a->attrs[i].name;
    GF_TRY(gf_context_poll_every(c->context, i));
    GF_TRY(compare_attr(c, a->name, name, &a->attrs[i], gf_node_attr(b, name)));
  }
  for (int i = 0; i < b->attr_count; i++) {
    const char *name = b->attrs[i].name;
    GF_TRY(gf_context_poll_every(c->context, i));
    if (!gf_attrs_find(a->attrs, a->attr_count, name)) {
      GF_TRY(compare_attr(c, a->name, name, gf_node_attr(a, name), &b->attrs[i]));
    }
  }
  return GF_OK;
}

static gf_status compare_inputs(comparison *c, const gf_node *a, const gf_node *b) {
  if (a->input_count != b->input_count) {
    return differ(c, a->name, "it has %d inputs in the first graph and %d in the second",
                  a->input_count, b->input_count);
  }
  for (int i = 0; i < a->input_count; i++) {
    if (!same_tensor(c->pair, a->inputs[i], b->inputs[i])) {
      GF_TRY(differ(c, a->name, "input %d is '%s:%d' in the first graph and '%s:%d' in the second",
                    i, gf_node_producer(c->pair.a, a, i)->name, a->inputs[i].port,
                    gf_node_producer(c->pair.b, b, i)->name, b->inputs[i].port));
    }
  }
  return GF_OK;
}

// A mark is the waiting node's id plus one; negated once the first graph has that input too.
static gf_status compare_controls(comparison *c, const gf_node *a, const gf_node *b) {
  gf_node_id mark = b->id + 1;
  for (int i = 0; i < b->control_count; i++) {
    c->marks[b->controls[i]] = mark;
  }
  for (int i = 0; i < a->control_count; i++) {
    const char *name = c->pair.a->nodes[a->controls[i]]->name;
    const gf_node *twin = gf_graph_find(c->pair.b, name);
    if (twin && (c->marks[twin->id] == mark || c->marks[twin->id] == -mark)) {
      c->marks[twin->id] = -mark;
    } else {
      GF_TRY(differ(c, a->name, "control input '%s' is only in the first graph", name));
    }
  }
  for (int i = 0; i < b->control_count; i++) {
    if (c->marks[b->controls[i]] == mark) {
      GF_TRY(differ(c, a->name, "control input '%s' is only in the second graph",
                    c->pair.b->nodes[b->controls[i]]->name));
    }
  }
  return GF_OK;
}

static gf_status compare_nodes(comparison *c, const gf_node *a, const gf_node *b) {
  if (!gf_streq(a->op, b->op)) {
    return differ(c, a->name, "its op is %s in the first graph and %s in the second", a->op, b->op);
  }
  if (!gf_streq(a->device, b->device)) {
    GF_TRY(differ(c, a->name, "its device is '%s' in the first graph and '%s' in the second",
                  a->device, b->device));
  }
  GF_TRY(compare_inputs(c, a, b));
  GF_TRY(compare_controls(c, a, b));
  return compare_attrs(c, a, b);
}

static gf_status compare_pair(comparison *c) {
  GF_NEW(c->marks, c->arena, c->pair.b->node_count);
  GF_FOR_EACH_NODE(node, c->pair.a) {
    GF_TRY(gf_context_poll_every(c->context, node->id));
    const gf_node *twin = gf_graph_find(c->pair.b, node->name);
    GF_TRY(twin ? compare_nodes(c, node, twin)
                : differ(c, node->name, "this %s is only in the first graph", node->op));
  }
  GF_FOR_EACH_NODE(node, c->pair.b) {
    if (!gf_graph_find(c->pair.a, node->name)) {
      GF_TRY(differ(c, node->name, "this %s is only in the second graph", node->op));
    }
  }
  return GF_OK;
}

static gf_status compare_functions(comparison *c, const gf_function *a, const gf_function *b) {
  if (!a->body || !b->body) {
    return gf_bytes_equal(a->serialized, b->serialized)
               ? GF_OK
               : differ(c, a->name, "this function is written differently");
  }
  graph_pair bodies = {.a = a->body, .b = b->body, .within = a->name};
  bool same = a->input_count == b->input_count && a->output_count == b->output_count &&
              a->control_result_count == b->control_result_count;
  for (int i = 0; same && i < a->input_count; i++) {
    same = same_tensor(bodies, (gf_edge){i, 0}, (gf_edge){i, 0});
  }
  for (int i = 0; same && i < a->output_count; i++) {
    same = same_tensor(bodies, a->results[i], b->results[i]);
  }
  GF_PUSH(c->arena, c->pairs, bodies);
  return same ? GF_OK : differ(c, a->name, "this function has other arguments or results");
}

static gf_status compare_libraries(comparison *c, const gf_library *a, const gf_library *b) {
  for (size_t i = 0; a && i < a->functions.count; i++) {
    const gf_function *function = a->functions.items[i];
    const gf_function *twin = gf_library_find(b, function->name);
    GF_TRY(twin ? compare_functions(c, function, twin)
                : differ(c, function->name, "this function is only in the first graph"));
  }
  for (size_t i = 0; b && i < b->functions.count; i++) {
    if (!gf_library_find(a, b->functions.items[i]->name)) {
      GF_TRY(differ(c, b->functions.items[i]->name, "this function is only in the second graph"));
    }
  }
  return GF_OK;
}

gf_status gf_compare_graphs(const gf_context *context, const gf_graph *a, const gf_graph *b,
                            cJSON *report) {
  GF_SCRATCH(arena, context);
  comparison c = {.context = context, .arena = &arena};
  cJSON *equal = cJSON_AddTrueToObject(report, "equal");
  GF_TRY_ALLOC(equal && (c.differences = cJSON_AddArrayToObject(report, "differences")));
  GF_PUSH(&arena, c.pairs, (graph_pair){.a = a, .b = b, .within = NULL});
  GF_TRY(compare_libraries(&c, a->library, b->library));
  for (size_t i = 0; i < c.pairs.count; i++) {
    c.pair = c.pairs.items[i];
    GF_TRY(compare_pair(&c));
  }
  equal->type = c.count == 0 ? cJSON_True : cJSON_False;
  GF_TRY_ALLOC(cJSON_AddNumberToObject(report, "difference_count", (double)c.count));
  return GF_OK;
}
