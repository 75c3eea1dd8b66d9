#include "core/graph/prune.h"

#include "core/graph/edge_map.h"
#include "core/graph/fused.h"
#include "core/graph/order.h"
#include "core/graph/signature.h"

// Which input, if any, feeds a tensor. The first of two inputs for one tensor counts.
typedef struct feed_index {
  int32_t *by_node;  // One more than an input that feeds the node; zero for none.
  gf_edge_map by_edge;
} feed_index;

static gf_status index_feeds(gf_arena *arena, const gf_graph *graph, const gf_interface *interface,
                             feed_index *feeds) {
  *feeds = (feed_index){.by_edge = {{.arena = arena}}};
  GF_NEW(feeds->by_node, arena, graph->node_count);
  for (size_t i = interface->inputs.count; i-- > 0;) {
    gf_edge edge = interface->inputs.items[i].edge;
    feeds->by_node[edge.node] = (int32_t)i + 1;
    GF_TRY(gf_edge_map_set(&feeds->by_edge, edge, (int64_t)i));
  }
  return GF_OK;
}

static int64_t feed_of(const feed_index *feeds, gf_edge edge) {
  if (edge.port == GF_NO_PORT || !feeds->by_node[edge.node]) {
    return feeds->by_node[edge.node] - 1;
  }
  return gf_edge_map_get(&feeds->by_edge, edge);
}

typedef struct GF_NAMED_FIELDS search {
  const feed_index *feeds;  // Null to look past feeds.
  bool *needed;
  gf_node_id *pending;
  gf_node_id pending_count;
} search;

static void need(search *state, gf_edge edge) {
  if (!state->needed[edge.node] &&
      (!state->feeds || feed_of(state->feeds, edge) == GF_NOT_MAPPED)) {
    state->needed[edge.node] = true;
    state->pending[state->pending_count++] = edge.node;
  }
}

static gf_status search_upstream(const gf_context *context, gf_arena *arena, const gf_graph *graph,
                                 const gf_interface *interface, const feed_index *feeds,
                                 bool **needed) {
  GF_SCRATCH(scratch, context);
  search state = {.feeds = feeds};
  GF_NEW(state.needed, arena, graph->node_count);
  GF_NEW(state.pending, &scratch, graph->node_count);
  for (size_t i = 0; i < interface->outputs.count; i++) {
    need(&state, interface->outputs.items[i].edge);
  }
  for (size_t i = 0; i < interface->targets.count; i++) {
    need(&state, (gf_edge){interface->targets.items[i], GF_NO_PORT});
  }
  for (size_t i = 0; !feeds && i < interface->inputs.count; i++) {
    need(&state, interface->inputs.items[i].edge);
  }
  for (gf_node_id next = 0; next < state.pending_count; next++) {
    GF_TRY(gf_context_poll_every(context, next));
    const gf_node *node = graph->nodes[state.pending[next]];
    for (int i = 0; i < node->input_count; i++) {
      need(&state, node->inputs[i]);
    }
    for (int i = 0; i < node->control_count; i++) {
      need(&state, (gf_edge){node->controls[i], GF_NO_PORT});
    }
  }
  *needed = state.needed;
  return GF_OK;
}

gf_status gf_graph_mark_needed(const gf_context *context, gf_arena *arena, const gf_graph *graph,
                               const gf_interface *interface, bool **needed) {
  GF_SCRATCH(scratch, context);
  feed_index feeds;
  GF_TRY(index_feeds(&scratch, graph, interface, &feeds));
  return search_upstream(context, arena, graph, interface, &feeds, needed);
}

gf_status gf_graph_prune(const gf_context *context, gf_graph *graph,
                         const gf_interface *interface) {
  GF_SCRATCH(scratch, context);
  bool *kept;
  GF_TRY(search_upstream(context, &scratch, graph, interface, NULL, &kept));
  GF_FOR_EACH_NODE(node, graph) {
    if (!kept[node->id]) {
      gf_graph_remove(graph, node);
    }
  }
  return GF_OK;
}

typedef struct GF_NAMED_FIELDS extraction {
  const gf_graph *source;
  gf_graph *graph;
  feed_index feeds;
  bool *needed;
  gf_node_id *new_ids;
} extraction;

static gf_edge map_edge(const extraction *work, gf_edge edge) {
  int64_t feed = edge.port == GF_NO_PORT && work->needed[edge.node] ? GF_NOT_MAPPED
                                                                    : feed_of(&work->feeds, edge);
  if (feed != GF_NOT_MAPPED) {
    return (gf_edge){(gf_node_id)feed, edge.port == GF_NO_PORT ? GF_NO_PORT : 0};
  }
  return (gf_edge){work->new_ids[edge.node], edge.port};
}

static gf_status add_placeholder(extraction *work, gf_feed *feed) {
  gf_graph *graph = work->graph;
  const char *name = work->source->nodes[feed->edge.node]->name;
  // The fed node keeps its name if it runs after all, for the sake of another port.
  for (int attempt = 0;
       gf_graph_find(graph, name) ||
       (attempt == 0 ? work->needed[feed->edge.node] : gf_graph_find(work->source, name) != NULL);
       attempt++) {
    GF_TRY_ALLOC(name = gf_arena_printf(graph->arena, "%s/fed_%d", name, graph->node_count));
  }
  gf_dtype declared = gf_edge_type(work->source, feed->edge);
  feed->dtype = declared ? declared : feed->dtype;
  gf_node *node;
  GF_TRY(gf_graph_add_node(graph, name, "Placeholder", &node));
  const gf_attr *note = gf_node_attr(work->source->nodes[feed->edge.node], GF_BORDER_NOTE_ATTR);
  feed->edge = (gf_edge){node->id, 0};
  GF_TRY(gf_node_make_placeholder(graph, node, feed->dtype, &feed->shape));
  return note ? gf_node_set_attr(graph, node, *note) : GF_OK;
}

static gf_status copy_needed(const gf_context *context, gf_arena *scratch, extraction *work) {
  gf_order order;
  GF_TRY(gf_graph_order(context, scratch, work->source, &order));
  gf_node_id first = work->graph->node_count;
  for (gf_node_id i = 0; i < order.count; i++) {
    const gf_node *original = work->source->nodes[order.ids[i]];
    if (work->needed[original->id]) {
      gf_node *copy;
      GF_TRY(gf_graph_add_copy(work->graph, original, original->name, &copy));
      work->new_ids[original->id] = copy->id;
    }
  }
  for (gf_node_id id = first; id < work->graph->node_count; id++) {
    gf_node *node = work->graph->nodes[id];
    for (int i = 0; i < node->input_count; i++) {
      node->inputs[i] = map_edge(work, node->inputs[i]);
    }
    for (int i = 0; i < node->control_count; i++) {
      node->controls[i] = map_edge(work, (gf_edge){node->controls[i], GF_NO_PORT}).node;
    }
  }
  return GF_OK;
}

gf_status gf_graph_extract(const gf_context *context, gf_arena *arena, const gf_graph *graph,
                           const gf_interface *interface, gf_graph **extracted,
                           gf_interface *extracted_interface) {
  GF_SCRATCH(scratch, context);
  extraction work = {.source = graph};
  gf_interface mapped = {};
  GF_TRY(index_feeds(&scratch, graph, interface, &work.feeds));
  GF_TRY(search_upstream(context, &scratch, graph, interface, &work.feeds, &work.needed));
  GF_NEW(work.new_ids, &scratch, graph->node_count);
  GF_TRY(gf_graph_create(arena, graph, &work.graph));
  for (size_t i = 0; i < interface->inputs.count; i++) {
    GF_PUSH(arena, mapped.inputs, interface->inputs.items[i]);
    GF_TRY(add_placeholder(&work, &mapped.inputs.items[i]));
  }
  GF_TRY(copy_needed(context, &scratch, &work));
  for (size_t i = 0; i < interface->outputs.count; i++) {
    const gf_fetch *fetch = &interface->outputs.items[i];
    GF_PUSH(arena, mapped.outputs, (gf_fetch){fetch->name, map_edge(&work, fetch->edge)});
  }
  for (size_t i = 0; i < interface->targets.count; i++) {
    GF_PUSH(arena, mapped.targets,
            map_edge(&work, (gf_edge){interface->targets.items[i], GF_NO_PORT}).node);
  }
  *extracted = work.graph;
  *extracted_interface = mapped;
  return GF_OK;
}
