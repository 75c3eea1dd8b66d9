#include "core/passes/baked_sizes.h"

#include "core/graph/edge_map.h"
#include "core/graph/signature.h"

#define BAKED_ATTR "_baked_shapes"

enum {
  RANK = -1,         // In place of an axis.
  MAX_PROBES = 256,  // Each infers the whole graph. Sizes that are not tried count as baked.
};

// ---- The attribute ----

static gf_shape recorded_shape(const gf_graph *graph, gf_edge tensor) {
  const gf_attr list = gf_attr_list(graph->nodes[tensor.node], BAKED_ATTR, GF_ATTR_SHAPE);
  gf_shape shape =
      tensor.port >= 0 && tensor.port < list.count ? list.shapes[tensor.port] : GF_UNKNOWN_SHAPE;
  for (int axis = 0; axis < shape.rank; axis++) {
    shape.dims[axis] = GF_MAX(shape.dims[axis], GF_UNKNOWN);
  }
  return shape;
}

static bool declares_shape(const gf_node *node) {
  return gf_node_is_placeholder(node) || gf_node_is(node, "PlaceholderWithDefault");
}

// TensorFlow then refuses other sizes too.
static gf_status declare(gf_graph *graph, gf_node *node, const gf_shape *baked) {
  gf_shape declared = gf_placeholder_shape(graph, node);
  if (!gf_shape_merge(&declared, baked)) {
    // The input spec overruled the declaration, and so the shapes that were worked out from it.
    declared = *baked;
    GF_FOR_EACH_NODE(other, graph) {
      GF_TRY(gf_node_remove_attr(graph, other, "_output_shapes"));
    }
  }
  return gf_node_set_attr(graph, node, GF_SHAPE_ATTR("shape", &declared));
}

gf_status gf_set_baked_shape(gf_graph *graph, gf_edge tensor, const gf_shape *shape) {
  gf_node *node = graph->nodes[tensor.node];
  const gf_shape recorded = recorded_shape(graph, tensor);
  if (shape->rank == GF_UNKNOWN || node->removed || gf_shape_equal(shape, &recorded)) {
    return GF_OK;
  }
  GF_CLEANUP(gf_arena_free) gf_arena scratch = {.budget = graph->arena->budget};
  const int count = GF_MAX(gf_attr_list(node, BAKED_ATTR, GF_ATTR_SHAPE).count, tensor.port + 1);
  gf_shape *shapes;
  GF_NEW(shapes, &scratch, count);
  for (int port = 0; port < count; port++) {
    shapes[port] = recorded_shape(graph, (gf_edge){node->id, port});
  }
  shapes[tensor.port] = *shape;
  GF_TRY(gf_node_set_attr(graph, node, GF_SHAPES_ATTR(BAKED_ATTR, shapes, count)));
  // TensorFlow would hold a PlaceholderWithDefault's default to the declaration.
  return gf_node_is_placeholder(node) ? declare(graph, node, shape) : GF_OK;
}

gf_status gf_check_baked_shape(const char *input, const gf_shape *baked, const gf_shape *given) {
  if (baked->rank == GF_UNKNOWN) {
    return GF_OK;
  }
  gf_shape merged = *baked;
  GF_REQUIRE(gf_shape_merge(&merged, given),
             "input '%.200s' has shape %s, but the graph was rewritten for the shape %s alone; "
             "rewrite the original graph with -1 for the sizes that vary",
             input, GF_SHAPE_TEXT(given), GF_SHAPE_TEXT(baked));
  return GF_OK;
}

// ---- Inference from chosen shapes ----

// A graph whose shapes follow from `sources` alone, and from nothing that its inputs declare.
typedef struct GF_NAMED_FIELDS probe {
  const gf_context *context;
  gf_arena *arena;
  gf_graph *graph;
  gf_interface sources;
  gf_edge_map listed;
} probe;

static gf_status add_source(probe *p, gf_edge tensor, gf_dtype dtype, gf_shape shape) {
  if (gf_edge_map_get(&p->listed, tensor) != GF_NOT_MAPPED) {
    return GF_OK;
  }
  GF_TRY(gf_edge_map_set(&p->listed, tensor, 0));
  GF_PUSH(p->arena, p->sources.inputs, (gf_feed){.edge = tensor, .dtype = dtype, .shape = shape});
  gf_node *node = p->graph->nodes[tensor.node];
  if (!node->def || gf_node_output_count(node) != 1) {
    return GF_OK;
  }
  node->input_count = 0;
  return gf_node_make_placeholder(p->graph, node, dtype, &GF_UNKNOWN_SHAPE);
}

static gf_status infer_probe(const probe *p, gf_arena *arena, gf_facts *facts) {
  return gf_graph_infer(p->context, arena, p->graph, &p->sources, GF_INFER_LENIENT, facts);
}

// ---- Finding what a rewrite baked in ----

gf_status gf_baking_open(const gf_context *context, gf_arena *arena, const gf_graph *graph,
                         const gf_interface *interface, const gf_facts *facts, gf_baking *baking) {
  *baking = (gf_baking){.context = context, .arena = arena, .interface = interface, .facts = facts};
  return gf_graph_copy(arena, graph, &baking->original);
}

gf_status gf_rely_on_shape(gf_baking *baking, gf_edge tensor, uint32_t axes) {
  GF_PUSH(baking->arena, baking->reliances, (gf_reliance){.tensor = tensor, .axes = axes});
  return GF_OK;
}

gf_status gf_rely_on_value(gf_baking *baking, gf_edge tensor) {
  GF_PUSH(baking->arena, baking->reliances, (gf_reliance){.tensor = tensor, .on_value = true});
  return GF_OK;
}

static bool still_holds(const gf_reliance *reliance, const gf_fact *was, const gf_fact *is) {
  if (reliance->on_value) {
    return !was->value ||
           (is->value && is->partial <= was->partial && gf_tensor_equal(was->value, is->value));
  }
  bool holds = is->shape.rank == was->shape.rank;
  for (int axis = 0; holds && axis < was->shape.rank; axis++) {
    holds = !(reliance->axes >> axis & 1) || is->shape.dims[axis] == was->shape.dims[axis];
  }
  return holds;
}

// One size of a source, or its rank, that the rewrite may not have needed.
typedef struct GF_NAMED_FIELDS suspect {
  size_t source;
  int axis;
} suspect;

typedef struct GF_NAMED_FIELDS search {
  const gf_baking *baking;
  probe probe;
  GF_LIST(suspect) suspects;
  int probes_left;
} search;

static gf_status all_hold(search *s, bool *hold) {
  GF_SCRATCH(scratch, s->baking->context);
  gf_facts facts;
  GF_TRY(infer_probe(&s->probe, &scratch, &facts));
  *hold = true;
  for (size_t i = 0; *hold && i < s->baking->reliances.count; i++) {
    const gf_reliance *reliance = &s->baking->reliances.items[i];
    *hold = still_holds(reliance, gf_facts_at(s->baking->facts, reliance->tensor),
                        gf_facts_at(&facts, reliance->tensor));
  }
  return GF_OK;
}

static bool has_known_size(const gf_shape *shape) {
  bool any = false;
  for (int axis = 0; axis < shape->rank; axis++) {
    any |= shape->dims[axis] != GF_UNKNOWN;
  }
  return any;
}

static void set_known(search *s, size_t first, size_t end, bool known) {
  for (size_t i = first; i < end; i++) {
    const suspect at = s->suspects.items[i];
    gf_feed *source = &s->probe.sources.inputs.items[at.source];
    const gf_shape *full = &gf_facts_at(s->baking->facts, source->edge)->shape;
    if (at.axis != RANK) {
      source->shape.dims[at.axis] = known ? full->dims[at.axis] : GF_UNKNOWN;
    } else {
      source->shape.rank = known || has_known_size(&source->shape) ? full->rank : GF_UNKNOWN;
    }
  }
}

// Forgets as many of these suspects as it can, by halving. Recurses on their number's logarithm.
static gf_status forget_unneeded(search *s, size_t first, size_t end) {
  if (first == end || s->probes_left-- <= 0) {
    return GF_OK;
  }
  bool hold;
  set_known(s, first, end, false);
  GF_TRY(all_hold(s, &hold));
  if (hold) {
    return GF_OK;
  }
  set_known(s, first, end, true);
  if (end - first == 1) {
    return GF_OK;
  }
  const size_t middle = first + (end - first) / 2;
  GF_TRY(forget_unneeded(s, first, middle));
  return forget_unneeded(s, middle, end);
}

// What an earlier rewrite baked in stays known.
static gf_status add_suspects(search *s, const gf_graph *graph, gf_edge tensor) {
  const gf_fact *fact = gf_facts_at(s->baking->facts, tensor);
  const gf_shape baked = recorded_shape(graph, tensor);
  const size_t source = s->probe.sources.inputs.count;
  GF_TRY(add_source(&s->probe, tensor, fact->dtype, fact->shape));
  if (source == s->probe.sources.inputs.count || fact->shape.rank == GF_UNKNOWN) {
    return GF_OK;
  }
  for (int axis = 0; axis < fact->shape.rank; axis++) {
    if (fact->shape.dims[axis] != GF_UNKNOWN &&
        (axis >= baked.rank || baked.dims[axis] == GF_UNKNOWN)) {
      GF_PUSH(s->probe.arena, s->suspects, (suspect){.source = source, .axis = axis});
    }
  }
  if (baked.rank == GF_UNKNOWN) {
    GF_PUSH(s->probe.arena, s->suspects, (suspect){.source = source, .axis = RANK});
  }
  return GF_OK;
}

gf_status gf_baking_close(gf_baking *baking, gf_graph *graph) {
  if (baking->reliances.count == 0) {
    return GF_OK;
  }
  search s = {.baking = baking,
              .probe = {.context = baking->context,
                        .arena = baking->arena,
                        .graph = baking->original,
                        .listed = {{.arena = baking->arena}}},
              .probes_left = MAX_PROBES};
  for (size_t i = 0; i < baking->interface->inputs.count; i++) {
    GF_TRY(add_suspects(&s, graph, baking->interface->inputs.items[i].edge));
  }
  GF_FOR_EACH_NODE(node, baking->original) {
    GF_TRY(declares_shape(node) ? add_suspects(&s, graph, (gf_edge){node->id, 0}) : GF_OK);
  }
  GF_TRY(forget_unneeded(&s, 0, s.suspects.count));
  for (size_t i = 0; i < s.probe.sources.inputs.count; i++) {
    const gf_feed *source = &s.probe.sources.inputs.items[i];
    gf_shape baked = recorded_shape(graph, source->edge);
    gf_shape_merge(&baked, &source->shape);
    GF_TRY(gf_set_baked_shape(graph, source->edge, &baked));
  }
  return GF_OK;
}

// ---- Reading what is baked in ----

static bool has_baked_sizes(const gf_graph *graph) {
  GF_FOR_EACH_NODE(node, graph) {
    if (gf_attrs_find(node->attrs, node->attr_count, BAKED_ATTR)) {
      return true;
    }
  }
  return false;
}

static gf_status add_recorded_sources(probe *p, const gf_graph *graph) {
  GF_FOR_EACH_NODE(node, graph) {
    const int ports = gf_attr_list(node, BAKED_ATTR, GF_ATTR_SHAPE).count;
    for (int port = 0; port < GF_MAX(ports, declares_shape(node)); port++) {
      const gf_edge tensor = {node->id, port};
      GF_TRY(add_source(p, tensor, gf_edge_type(graph, tensor), recorded_shape(graph, tensor)));
    }
  }
  return GF_OK;
}

// The part of a shape that is known only thanks to the baked sizes.
static gf_shape owed_to_baking(gf_shape baked, const gf_shape *open) {
  for (int axis = 0; baked.rank == open->rank && axis < baked.rank; axis++) {
    baked.dims[axis] = open->dims[axis] == GF_UNKNOWN ? baked.dims[axis] : GF_UNKNOWN;
  }
  return baked.rank != open->rank || has_known_size(&baked) ? baked : GF_UNKNOWN_SHAPE;
}

static gf_status find_inner_shapes(const gf_context *context, const gf_graph *graph,
                                   const gf_interface *interface, gf_shape *shapes) {
  GF_SCRATCH(scratch, context);
  probe p = {.context = context, .arena = &scratch, .listed = {{.arena = &scratch}}};
  gf_facts baked, open;
  GF_TRY(gf_graph_copy(&scratch, graph, &p.graph));
  GF_TRY(add_recorded_sources(&p, graph));
  GF_TRY(infer_probe(&p, &scratch, &baked));
  for (size_t i = 0; i < p.sources.inputs.count; i++) {
    p.sources.inputs.items[i].shape = GF_UNKNOWN_SHAPE;
  }
  GF_TRY(infer_probe(&p, &scratch, &open));
  for (size_t i = 0; i < interface->inputs.count; i++) {
    const gf_edge tensor = interface->inputs.items[i].edge;
    if (shapes[i].rank == GF_UNKNOWN) {
      shapes[i] =
          owed_to_baking(gf_facts_at(&baked, tensor)->shape, &gf_facts_at(&open, tensor)->shape);
    }
  }
  return GF_OK;
}

gf_status gf_find_baked_shapes(const gf_context *context, gf_arena *arena, const gf_graph *graph,
                               const gf_interface *interface, gf_shape **shapes) {
  bool any_inner = false;
  GF_NEW(*shapes, arena, interface->inputs.count);
  for (size_t i = 0; i < interface->inputs.count; i++) {
    const gf_edge tensor = interface->inputs.items[i].edge;
    (*shapes)[i] = recorded_shape(graph, tensor);
    any_inner |= (*shapes)[i].rank == GF_UNKNOWN && !declares_shape(graph->nodes[tensor.node]);
  }
  return any_inner && has_baked_sizes(graph) ? find_inner_shapes(context, graph, interface, *shapes)
                                             : GF_OK;
}
