// The functions of graph.h that read or change one node.
#include "core/graph/signature.h"

// Before this version of the format, a placeholder's empty shape meant an unknown one.
enum { FIRST_PRODUCER_WITH_SCALAR_PLACEHOLDERS = 22 };

gf_status gf_node_set_inputs(gf_graph *graph, gf_node *node, const gf_edge *inputs, int count) {
  gf_edge *copy = gf_arena_copy(graph->arena, inputs, (size_t)count * sizeof *inputs);
  GF_TRY_ALLOC(copy);
  node->inputs = copy;
  node->input_count = count;
  return GF_OK;
}

gf_status gf_node_set_controls(gf_graph *graph, gf_node *node, const gf_node_id *controls,
                               int count) {
  gf_node_id *copy = gf_arena_copy(graph->arena, controls, (size_t)count * sizeof *controls);
  GF_TRY_ALLOC(copy);
  node->controls = copy;
  node->control_count = count;
  return GF_OK;
}

void gf_node_set_op(gf_node *node, const char *op) {
  node->def = gf_op_find(op);
  node->op = node->def ? node->def->name : op;
}

gf_status gf_node_set_attrs(gf_graph *graph, gf_node *node, const gf_attr *attrs, int count) {
  gf_attr *merged;
  GF_NEW(merged, graph->arena, node->attr_count + count);
  gf_copy(merged, node->attrs, (size_t)node->attr_count * sizeof *merged);
  int total = node->attr_count;
  for (int i = 0; i < count; i++) {
    const gf_attr *old = gf_attrs_find(merged, total, attrs[i].name);
    gf_attr *slot = &merged[old ? old - merged : total++];
    *slot = attrs[i];
    GF_TRY(gf_attr_keep(graph->arena, slot));
  }
  node->attrs = merged;
  node->attr_count = total;
  return GF_OK;
}

gf_status gf_node_set_attr(gf_graph *graph, gf_node *node, gf_attr attr) {
  return gf_node_set_attrs(graph, node, &attr, 1);
}

gf_status gf_node_remove_attr(gf_graph *graph, gf_node *node, const char *name) {
  const gf_attr *unwanted = gf_attrs_find(node->attrs, node->attr_count, name);
  if (!unwanted) {
    return GF_OK;
  }
  gf_attr *rest;
  GF_NEW(rest, graph->arena, node->attr_count - 1);
  for (int i = 0, kept = 0; i < node->attr_count; i++) {
    if (&node->attrs[i] != unwanted) {
      rest[kept++] = node->attrs[i];
    }
  }
  node->attrs = rest;
  node->attr_count--;
  return GF_OK;
}

static gf_status remake(gf_graph *graph, gf_node *node, const char *op, const gf_attr *attrs,
                        int count) {
  gf_node_set_op(node, op);
  node->attr_count = 0;
  node->other_fields = (gf_bytes){0};
  return gf_node_set_attrs(graph, node, attrs, count);
}

gf_status gf_node_make_constant(gf_graph *graph, gf_node *node, const gf_constant *value) {
  gf_attr attrs[] = {GF_TYPE_ATTR("dtype", value->dtype), GF_TENSOR_ATTR("value", value)};
  return remake(graph, node, "Const", attrs, 2);
}

gf_status gf_node_make_placeholder(gf_graph *graph, gf_node *node, gf_dtype dtype,
                                   const gf_shape *shape) {
  gf_attr attrs[] = {GF_TYPE_ATTR("dtype", dtype), GF_SHAPE_ATTR("shape", shape)};
  return remake(graph, node, "Placeholder", attrs, 2);
}

gf_status gf_node_make_identity(gf_graph *graph, gf_node *node, const gf_dtype *types, int count) {
  if (count == 0) {
    return remake(graph, node, "NoOp", NULL, 0);
  }
  gf_attr attr = count == 1 ? GF_TYPE_ATTR("T", types[0]) : GF_TYPES_ATTR("T", types, count);
  return remake(graph, node, count == 1 ? "Identity" : "IdentityN", &attr, 1);
}

const gf_attr *gf_node_attr(const gf_node *node, const char *name) {
  const gf_attr *attr = gf_attrs_find(node->attrs, node->attr_count, name);
  if (attr || !node->def) {
    return attr;
  }
  const gf_signature *signature = node->def->signature;
  return gf_attrs_find(signature->defaults.items, (int)signature->defaults.count, name);
}

static const gf_attr *single(const gf_node *node, const char *name, gf_attr_kind kind) {
  static const gf_attr zero;
  const gf_attr *attr = gf_node_attr(node, name);
  return gf_attr_is(attr, kind, false) ? attr : &zero;
}

int64_t gf_attr_int(const gf_node *node, const char *name) {
  return single(node, name, GF_ATTR_INT)->integer;
}

float gf_attr_float(const gf_node *node, const char *name) {
  return single(node, name, GF_ATTR_FLOAT)->real;
}

bool gf_attr_bool(const gf_node *node, const char *name) {
  return single(node, name, GF_ATTR_BOOL)->boolean;
}

gf_dtype gf_attr_type(const gf_node *node, const char *name) {
  return single(node, name, GF_ATTR_TYPE)->type;
}

const char *gf_attr_string(const gf_node *node, const char *name) {
  const uint8_t *text = single(node, name, GF_ATTR_STRING)->string.data;
  return text ? (const char *)text : "";
}

gf_shape gf_attr_shape(const gf_node *node, const char *name) {
  const gf_shape *stored = single(node, name, GF_ATTR_SHAPE)->shape;
  gf_shape shape = stored ? *stored : GF_UNKNOWN_SHAPE;
  // Grappler leaves symbolic sizes behind as other negative numbers.
  for (int i = 0; i < shape.rank; i++) {
    shape.dims[i] = GF_MAX(shape.dims[i], GF_UNKNOWN);
  }
  return shape;
}

gf_attr gf_attr_list(const gf_node *node, const char *name, gf_attr_kind kind) {
  const gf_attr *attr = gf_node_attr(node, name);
  return gf_attr_is(attr, kind, true) ? *attr
                                      : (gf_attr){.name = name, .kind = kind, .is_list = true};
}

const gf_constant *gf_node_constant(const gf_node *node) {
  return gf_node_is(node, "Const") ? single(node, "value", GF_ATTR_TENSOR)->tensor : NULL;
}

bool gf_node_is_placeholder(const gf_node *node) {
  return gf_node_is(node, "Placeholder") || gf_node_is(node, "PlaceholderV2");
}

gf_shape gf_placeholder_shape(const gf_graph *graph, const gf_node *node) {
  gf_shape shape = gf_attr_shape(node, "shape");
  bool ambiguous =
      graph->producer < FIRST_PRODUCER_WITH_SCALAR_PLACEHOLDERS && gf_node_is(node, "Placeholder");
  return shape.rank == 0 && ambiguous ? GF_UNKNOWN_SHAPE : shape;
}
