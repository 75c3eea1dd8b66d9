#include "core/fusion/dependencies.h"

static gf_status add_link(gf_arena *arena, gf_dependencies *d, int32_t from, int32_t to) {
  if (from != to) {
    GF_PUSH(arena, d->links, (gf_link){from, to});
  }
  return GF_OK;
}

static gf_status link_node(gf_arena *arena, gf_dependencies *d, const gf_node *node) {
  int32_t vertex = d->vertex_of[node->id];
  gf_flow_role role = d->regions->roles[node->id];
  bool inside = gf_vertex_is_inside(d, vertex);
  for (int i = 0; i < node->input_count + node->control_count; i++) {
    gf_node_id producer = gf_node_incoming(node, i).node;
    if (inside && gf_is_carried(d->carried, producer)) {
      for (int w = 0; w < d->carried[producer].wait_count; w++) {
        GF_TRY(add_link(arena, d, d->vertex_of[d->carried[producer].waits[w]], vertex));
      }
    } else if (role != GF_FLOW_MERGE || i >= node->input_count ||
               !gf_is_back_edge(d->graph, node, producer)) {
      GF_TRY(add_link(arena, d, d->vertex_of[producer], vertex));
    }
  }
  // An Exit may depend on any Enter of its frame, by way of a back edge.
  int32_t barrier = d->graph->node_count + d->regions->nodes[node->id].frame;
  if (role == GF_FLOW_ENTER && !inside) {
    return add_link(arena, d, vertex, barrier);
  }
  return role == GF_FLOW_EXIT && !inside ? add_link(arena, d, barrier, vertex) : GF_OK;
}

// Leaves a count above zero in `waiting` for the vertices on or after a cycle.
static gf_status sort_vertices(const gf_context *context, gf_arena *arena, gf_dependencies *d,
                               int32_t *waiting, bool *acyclic) {
  size_t edge_count = 0;
  GF_FOR_EACH_NODE(node, d->graph) {
    edge_count += (size_t)node->input_count + (size_t)node->control_count;
  }
  d->links = (gf_links){.capacity = edge_count};
  GF_NEW(d->links.items, arena, edge_count);
  GF_FOR_EACH_NODE(node, d->graph) {
    GF_TRY(gf_context_poll_every(context, node->id));
    GF_TRY(link_node(arena, d, node));
  }
  GF_TRY(gf_adjacency_build(arena, &d->links, d->vertex_count, false, &d->successors));
  memset(waiting, 0, (size_t)d->vertex_count * sizeof *waiting);
  for (size_t i = 0; i < d->links.count; i++) {
    waiting[d->links.items[i].to]++;
  }
  int32_t count = 0;
  for (int32_t vertex = 0; vertex < d->vertex_count; vertex++) {
    if (waiting[vertex] == 0) {
      d->order[count++] = vertex;
    }
  }
  for (int32_t i = 0; i < count; i++) {
    GF_FOR_EACH_ADJACENT(next, d->successors, d->order[i]) {
      if (--waiting[*next] == 0) {
        d->order[count++] = *next;
      }
    }
  }
  *acyclic = count == d->vertex_count;
  return GF_OK;
}

static void stand_alone(gf_dependencies *d, gf_node_id id) {
  bool inside = d->selected[id] && d->regions->roles[id] == GF_FLOW_NONE;
  d->vertex_of[id] = id;
  d->region_of[id] =
      inside ? d->regions->nodes[id] : (gf_region){.frame = GF_OUTSIDE, .predicate = 0};
}

static gf_status refuse_loop_that_feeds_itself(const gf_dependencies *d, const int32_t *waiting) {
  for (gf_node_id i = 0; i < d->regions->order.count; i++) {
    gf_node_id id = d->regions->order.ids[i];
    if (waiting[id] > 0) {
      const char *frame = d->regions->frames.items[d->regions->nodes[id].frame].name;
      return gf_blame(gf_invalid("the loop in frame '%s' is entered by a tensor that depends on "
                                 "its own result; give each loop a frame_name of its own",
                                 frame),
                      d->graph->nodes[id]);
    }
  }
  return gf_invalid("a loop is entered by a tensor that depends on its own result");
}

gf_status gf_dependencies_build(const gf_context *context, gf_arena *arena, bool whole_control_flow,
                                gf_dependencies *dependencies) {
  gf_dependencies *d = dependencies;
  gf_node_id node_count = d->graph->node_count;
  d->vertex_count = node_count + (int32_t)d->regions->frames.count;
  int32_t *waiting;
  bool *joined;
  GF_NEW(d->vertex_of, arena, node_count);
  GF_NEW(d->region_of, arena, d->vertex_count);
  GF_NEW(d->order, arena, d->vertex_count);
  GF_NEW(waiting, arena, d->vertex_count);
  GF_NEW(joined, arena, node_count);
  for (gf_node_id id = 0; id < node_count; id++) {
    stand_alone(d, id);
  }
  for (int32_t barrier = node_count; barrier < d->vertex_count; barrier++) {
    d->region_of[barrier].frame = GF_OUTSIDE;
  }
  if (whole_control_flow && d->regions->has_control_flow) {
    GF_TRY(gf_join_whole_constructs(context, d, joined));
  }
  bool acyclic;
  GF_TRY(sort_vertices(context, arena, d, waiting, &acyclic));
  if (acyclic) {
    return GF_OK;
  }
  // A construct cannot be one vertex if a path leaves it and comes back.
  for (gf_node_id id = 0; id < node_count; id++) {
    if (joined[id] && waiting[d->vertex_of[id]] > 0) {
      stand_alone(d, id);
    }
  }
  GF_TRY(sort_vertices(context, arena, d, waiting, &acyclic));
  return acyclic ? GF_OK : refuse_loop_that_feeds_itself(d, waiting);
}

void gf_assign_earliest_levels(const gf_dependencies *d, int32_t *level_of) {
  for (int32_t i = 0; i < d->vertex_count; i++) {
    int32_t vertex = d->order[i];
    GF_FOR_EACH_ADJACENT(next, d->successors, vertex) {
      level_of[*next] = GF_MAX(level_of[*next], level_of[vertex] + gf_link_climb(d, vertex, *next));
    }
  }
}
