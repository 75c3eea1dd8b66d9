#include "core/fusion/annotations.h"

#define TYPES_ATTR "_default_remote_graph_output_data_types"
#define SHAPES_ATTR "_default_remote_output_shapes"

// One copy of each list of types or shapes that was seen, in the graph's arena.
static gf_status share(gf_annotator *annotator, const void *items, size_t size, const void **kept) {
  int64_t index = gf_strmap_get(&annotator->index, (gf_bytes){items, size});
  if (index != GF_NOT_MAPPED) {
    *kept = annotator->lists.items[index];
    return GF_OK;
  }
  GF_TRY_ALLOC(*kept = gf_arena_copy(annotator->graph->arena, items, size));
  GF_PUSH(annotator->index.arena, annotator->lists, *kept);
  return gf_strmap_set(&annotator->index, (gf_bytes){*kept, size},
                       (int64_t)annotator->lists.count - 1);
}

static gf_status attach(gf_annotator *annotator, gf_node *node, int count) {
  const void *types;
  const void *shapes;
  GF_TRY(share(annotator, annotator->types, (size_t)count * sizeof(gf_dtype), &types));
  GF_TRY(share(annotator, annotator->shapes, (size_t)count * sizeof(gf_shape), &shapes));
  GF_TRY(gf_clear_annotations(annotator->graph, node));
  gf_attr *attrs;
  GF_NEW(attrs, annotator->graph->arena, node->attr_count + 2);
  gf_copy(attrs, node->attrs, (size_t)node->attr_count * sizeof *attrs);
  attrs[node->attr_count++] = GF_TYPES_ATTR(TYPES_ATTR, types, count);
  attrs[node->attr_count++] = GF_SHAPES_ATTR(SHAPES_ATTR, shapes, count);
  node->attrs = attrs;
  return GF_OK;
}

gf_status gf_annotate_node(gf_annotator *annotator, gf_node *node, const gf_fact *facts,
                           int count) {
  if (count > annotator->capacity) {
    annotator->capacity = GF_MAX(count, 2 * annotator->capacity);
    GF_NEW(annotator->types, annotator->index.arena, annotator->capacity);
    GF_NEW(annotator->shapes, annotator->index.arena, annotator->capacity);
  }
  for (int port = 0; port < count; port++) {
    if (facts[port].dtype == GF_UNKNOWN_TYPE) {
      return GF_OK;
    }
    // Equal shapes must have equal bytes.
    gf_shape *shape = memset(&annotator->shapes[port], 0, sizeof *shape);
    shape->rank = facts[port].shape.rank;
    gf_copy(shape->dims, facts[port].shape.dims, (size_t)GF_MAX(shape->rank, 0) * sizeof(int64_t));
    annotator->types[port] = facts[port].dtype;
  }
  return count > 0 ? attach(annotator, node, count) : GF_OK;
}

gf_status gf_annotate_graph(const gf_context *context, gf_graph *graph, const gf_facts *facts) {
  GF_SCRATCH(scratch, context);
  gf_annotator annotator = {.graph = graph, .index = {.arena = &scratch}};
  GF_FOR_EACH_NODE(node, graph) {
    GF_TRY(gf_context_poll_every(context, node->id));
    const gf_node_facts *known = &facts->nodes[node->id];
    GF_TRY(gf_annotate_node(&annotator, node, known->outputs, known->output_count));
  }
  return GF_OK;
}

gf_fact gf_annotated_fact(const gf_graph *graph, gf_edge edge) {
  gf_attr types = gf_attr_list(graph->nodes[edge.node], TYPES_ATTR, GF_ATTR_TYPE);
  gf_attr shapes = gf_attr_list(graph->nodes[edge.node], SHAPES_ATTR, GF_ATTR_SHAPE);
  return (gf_fact){.dtype = edge.port < types.count ? types.types[edge.port] : GF_UNKNOWN_TYPE,
                   .shape = edge.port < shapes.count ? shapes.shapes[edge.port] : GF_UNKNOWN_SHAPE};
}

gf_status gf_clear_annotations(gf_graph *graph, gf_node *node) {
  GF_TRY(gf_node_remove_attr(graph, node, TYPES_ATTR));
  return gf_node_remove_attr(graph, node, SHAPES_ATTR);
}
