// Replaces float ops with TensorFlow 1's eight-bit ones. Each replaced node becomes the Dequantize
// of its result, so its name still gives floats; the next eight-bit op reads the codes behind it.
#include <math.h>

#include "core/graph/edge_map.h"
#include "core/passes/rewriting/codes.h"
#include "core/passes/rewriting/quantizable.h"

typedef struct GF_NAMED_FIELDS quantizer {
  gf_rewriter rewriter;
  gf_codes_writer writer;
  gf_graph *graph;
  gf_node_id original_count;
  gf_quantizable *nodes;
  gf_edge_map quantized;  // From a float tensor to its QuantizeV2.
  bool has_fallback;
  gf_qrange fallback;
} quantizer;

static gf_status read_range(const gf_pass_call *call, const char *min_name, const char *max_name,
                            bool *given, gf_qrange *range) {
  double min = NAN;
  double max = NAN;
  GF_TRY(gf_parameter_real(&call->parameters, min_name, &min));
  GF_TRY(gf_parameter_real(&call->parameters, max_name, &max));
  *given = !isnan(min) || !isnan(max);
  *range = (gf_qrange){(float)min, (float)max};
  GF_REQUIRE(!*given || (range->min < range->max && isfinite(range->max - range->min)),
             "%s and %s go together, and the first must be the smaller", min_name, max_name);
  return GF_OK;
}

static gf_status add_typed(quantizer *q, const gf_node *owner, const char *suffix, const char *op,
                           const gf_edge *inputs, int count, gf_attr type, gf_node **node) {
  GF_TRY(gf_codes_add_node(&q->writer, owner, suffix, op, inputs, count, node));
  return gf_node_set_attr(q->graph, *node, type);
}

// The range of a tensor's own elements.
static gf_status add_extremes(quantizer *q, gf_edge floats, gf_codes *range) {
  const gf_node *owner = q->graph->nodes[floats.node];
  const gf_attr type = GF_TYPE_ATTR("T", GF_FLOAT);
  gf_edge inputs[2] = {floats};
  gf_node *node;
  GF_TRY(gf_codes_add_constant(
      &q->writer, owner, "_eightbit/reshape_dims",
      &(gf_tensor){.dtype = GF_INT32, .shape = GF_SHAPE(1), .data = &(int32_t){-1}}, floats.node,
      &inputs[1]));
  GF_TRY(add_typed(q, owner, "_eightbit/reshape", "Reshape", inputs, 2, type, &node));
  inputs[0] = (gf_edge){node->id, 0};
  GF_TRY(gf_codes_add_constant(
      &q->writer, owner, "_eightbit/reduction_dims",
      &(gf_tensor){.dtype = GF_INT32, .shape = GF_SHAPE(1), .data = &(int32_t){0}}, floats.node,
      &inputs[1]));
  GF_TRY(add_typed(q, owner, "_eightbit/min", "Min", inputs, 2, type, &node));
  range->min = (gf_edge){node->id, 0};
  GF_TRY(add_typed(q, owner, "_eightbit/max", "Max", inputs, 2, type, &node));
  range->max = (gf_edge){node->id, 0};
  return GF_OK;
}

// `range` is null to find it at run time.
static gf_status add_quantize(quantizer *q, const gf_node *owner, gf_edge floats,
                              const gf_qrange *range, gf_codes *codes) {
  GF_TRY(range ? gf_codes_add_range(&q->writer, owner, "_eightbit/", *range, floats.node, codes)
               : add_extremes(q, floats, codes));
  gf_node *node;
  GF_TRY(add_typed(q, owner, "_eightbit/quantize", "QuantizeV2",
                   (const gf_edge[]){floats, codes->min, codes->max}, 3,
                   GF_TYPE_ATTR("T", GF_QUINT8), &node));
  *codes = gf_codes_of(node);
  return gf_node_set_attr(q->graph, node, GF_STRING_ATTR("mode", "MIN_FIRST"));
}

static bool can_look_through(const quantizer *q, const gf_node *node, const char *op, int inputs) {
  return gf_node_is(node, op) && node->input_count == inputs && node->control_count == 0 &&
         !gf_editor_is_fed(q->writer.editor, node->id);
}

// Long chains of Identity nodes are not worth a quadratic walk.
static const gf_node *producer_of(const quantizer *q, gf_edge edge) {
  const gf_node *node = q->graph->nodes[edge.node];
  for (int hops = 0; hops < 64 && can_look_through(q, node, "Identity", 1); hops++) {
    node = gf_node_producer(q->graph, node, 0);
  }
  return node;
}

static bool has_codes_behind(const quantizer *q, gf_edge floats, gf_codes *codes) {
  const gf_node *node = producer_of(q, floats);
  if (!can_look_through(q, node, "Dequantize", 3) || gf_attr_type(node, "T") != GF_QUINT8 ||
      !gf_streq(gf_attr_string(node, "mode"), "MIN_FIRST") || gf_attr_int(node, "axis") != -1) {
    return false;
  }
  *codes = (gf_codes){.values = node->inputs[0], .min = node->inputs[1], .max = node->inputs[2]};
  return true;
}

static gf_status find_codes(quantizer *q, gf_edge floats, gf_codes *codes) {
  int64_t known = gf_edge_map_get(&q->quantized, floats);
  if (known != GF_NOT_MAPPED) {
    *codes = gf_codes_of(q->graph->nodes[known]);
    return GF_OK;
  }
  if (has_codes_behind(q, floats, codes)) {
    return GF_OK;
  }
  gf_node_id mark = producer_of(q, floats)->id;
  bool is_marked = mark < q->original_count && q->nodes[mark].has_range;
  GF_TRY(add_quantize(q, q->graph->nodes[floats.node], floats,
                      is_marked ? &q->nodes[mark].range : NULL, codes));
  return gf_edge_map_set(&q->quantized, floats, codes->values.node);
}

static gf_status add_requantize(quantizer *q, const gf_node *owner, gf_codes *codes) {
  const gf_quantizable *info = &q->nodes[owner->id];
  const gf_attr type = GF_TYPE_ATTR("Tinput", GF_QINT32);
  gf_edge inputs[5] = {codes->values, codes->min, codes->max};
  gf_codes range;
  gf_node *node;
  if (info->has_range || q->has_fallback) {
    GF_TRY(gf_codes_add_range(&q->writer, owner, "/eightbit/requant_",
                              info->has_range ? info->range : q->fallback, codes->values.node,
                              &range));
  } else {
    GF_TRY(add_typed(q, owner, "/eightbit/requant_range", "RequantizationRange", inputs, 3, type,
                     &node));
    range = (gf_codes){.min = {node->id, 0}, .max = {node->id, 1}};
  }
  inputs[3] = range.min;
  inputs[4] = range.max;
  GF_TRY(add_typed(q, owner, "/eightbit/requantize", "Requantize", inputs, 5, type, &node));
  *codes = gf_codes_of(node);
  return gf_node_set_attr(q->graph, node, GF_TYPE_ATTR("out_type", GF_QUINT8));
}

// The inputs keep their order, and then come the ranges: in pairs, or for a concatenation, whose
// axis goes first, all minima and then all maxima.
static gf_status list_inputs(quantizer *q, const gf_node *node, gf_edge *inputs, int *count) {
  int operands = q->nodes[node->id].op->operands;
  bool joins = operands == 0;
  int total = node->input_count;
  operands = joins ? total - 1 : operands;
  memcpy(inputs, node->inputs, (size_t)total * sizeof *inputs);
  int first = gf_node_is(node, "Concat");
  inputs[0] = joins && !first ? node->inputs[total - 1] : inputs[0];
  for (int i = 0; i < operands; i++) {
    gf_codes codes;
    GF_TRY(find_codes(q, node->inputs[first + i], &codes));
    inputs[joins + i] = codes.values;
    inputs[total + (joins ? i : 2 * i)] = codes.min;
    inputs[total + (joins ? operands + i : 2 * i + 1)] = codes.max;
  }
  *count = total + 2 * operands;
  return GF_OK;
}

static gf_status set_attrs(quantizer *q, const gf_node *plain, gf_node *node) {
  const gf_eight_bit_op *op = q->nodes[plain->id].op;
  for (size_t i = 0; i < GF_COUNT_OF(op->code_types) && op->code_types[i]; i++) {
    GF_TRY(gf_node_set_attr(q->graph, node, GF_TYPE_ATTR(op->code_types[i], GF_QUINT8)));
  }
  for (size_t i = 0; i < GF_COUNT_OF(op->copied) && op->copied[i]; i++) {
    const gf_attr *attr = gf_attrs_find(plain->attrs, plain->attr_count, op->copied[i]);
    GF_TRY(attr ? gf_node_set_attr(q->graph, node, *attr) : GF_OK);
  }
  return op->sum_type ? gf_node_set_attr(q->graph, node, GF_TYPE_ATTR(op->sum_type, GF_QINT32))
                      : GF_OK;
}

static gf_status convert_op(quantizer *q, gf_node *node) {
  const gf_eight_bit_op *op = q->nodes[node->id].op;
  gf_edge *inputs;
  int count;
  gf_node *converted;
  GF_NEW(inputs, q->writer.editor->arena, 3 * (size_t)node->input_count);
  GF_TRY(list_inputs(q, node, inputs, &count));
  GF_TRY(gf_codes_add_node(&q->writer, node, "/eightbit", op->op, inputs, count, &converted));
  GF_TRY(set_attrs(q, node, converted));
  GF_TRY(gf_editor_add_controls(q->writer.editor, converted, node->controls, node->control_count));
  GF_TRY(gf_editor_set_controls(q->writer.editor, node, NULL, 0));
  gf_codes codes = gf_codes_of(converted);
  GF_TRY(op->sum_type ? add_requantize(q, node, &codes) : GF_OK);
  return gf_codes_become_dequantize(&q->writer, node, codes);
}

static gf_status convert_mark(quantizer *q, gf_node *node) {
  const gf_quantizable *info = &q->nodes[node->id];
  gf_codes codes;
  if (!info->is_absorbed || !has_codes_behind(q, node->inputs[0], &codes)) {
    GF_TRY(add_quantize(q, node, node->inputs[0], &info->range, &codes));
  }
  return gf_codes_become_dequantize(&q->writer, node, codes);
}

static gf_status convert_placeholder(quantizer *q, gf_node *node, gf_qrange range) {
  gf_codes codes = {.values = {node->id, 0}};
  gf_node *floats;
  GF_TRY(
      gf_codes_add_node(&q->writer, node, "_eightbit/dequantize", "Dequantize", NULL, 0, &floats));
  gf_editor_redirect(q->writer.editor, codes.values, (gf_edge){floats->id, 0});
  GF_TRY(gf_codes_add_range(&q->writer, node, "_eightbit/", range, GF_NO_NODE, &codes));
  GF_TRY(gf_codes_become_dequantize(&q->writer, floats, codes));
  return gf_node_set_attr(q->graph, node, GF_TYPE_ATTR("dtype", GF_QUINT8));
}

static gf_status quantize_nodes(gf_pass_call *call) {
  quantizer q = {.graph = call->graph,
                 .original_count = call->graph->node_count,
                 .quantized = {{.arena = call->scratch}}};
  bool has_input_range;
  gf_qrange input_range;
  GF_TRY(read_range(call, "input_min", "input_max", &has_input_range, &input_range));
  GF_TRY(read_range(call, "fallback_min", "fallback_max", &q.has_fallback, &q.fallback));
  GF_REQUIRE(!q.has_fallback || q.fallback.min <= 0, "fallback_min must not be above zero");
  GF_TRY(gf_rewriter_open(call, &q.rewriter));
  GF_TRY(gf_find_quantizable(&q.rewriter, &q.nodes));
  q.writer = gf_codes_writer_for(&q.rewriter.editor);
  GF_LIST(gf_node_id) bypassed = {0};
  for (gf_node_id i = 0; i < q.rewriter.facts.order.count; i++) {
    gf_node *node = call->graph->nodes[q.rewriter.facts.order.ids[i]];
    const gf_quantizable *info = &q.nodes[node->id];
    GF_TRY(gf_context_poll_every(call->context, i));
    if (has_input_range && gf_node_is_placeholder(node) &&
        gf_attr_type(node, "dtype") == GF_FLOAT) {
      GF_TRY(convert_placeholder(&q, node, input_range));
    } else if (info->op || info->is_plain_mark) {
      for (int slot = 0; slot < node->input_count; slot++) {
        GF_PUSH(call->scratch, bypassed, node->inputs[slot].node);
      }
      GF_TRY(info->op ? convert_op(&q, node) : convert_mark(&q, node));
    }
  }
  for (size_t i = 0; i < bypassed.count; i++) {
    if (!call->graph->nodes[bypassed.items[i]]->removed) {
      gf_editor_remove_unused(q.writer.editor, bypassed.items[i]);
    }
  }
  return GF_OK;
}

GF_TRANSFORMS(quantize_nodes,
              {"quantize_nodes", "Replaces float ops with TensorFlow 1's eight-bit ones.",
               "input_min input_max fallback_min fallback_max ignore_op", .run = quantize_nodes});
