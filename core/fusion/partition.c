#include "core/fusion/partition.h"

#include "core/fusion/dependencies.h"

// Raises each flagged node to the first cluster that reads it, unless something needs it sooner.
static void join_consumers(const gf_dependencies *d, const bool *flags, int32_t *level_of) {
  for (int32_t i = d->vertex_count - 1; i >= 0; i--) {
    int32_t vertex = d->order[i];
    if (!gf_vertex_is_inside(d, vertex) || !flags[vertex]) {
      continue;
    }
    int32_t latest = INT32_MAX;
    int32_t first_reader = INT32_MAX;
    GF_FOR_EACH_ADJACENT(next, d->successors, vertex) {
      int32_t climb = gf_link_climb(d, vertex, *next);
      latest = GF_MIN(latest, level_of[*next] - climb);
      first_reader = climb ? first_reader : GF_MIN(first_reader, level_of[*next]);
    }
    if (first_reader == latest && latest != INT32_MAX) {
      level_of[vertex] = latest;
    }
  }
}

// Makes a cluster of each level and region, in order of level.
static gf_status form_clusters(gf_arena *arena, const gf_dependencies *d, gf_placement *placement) {
  gf_links links = {0};
  int32_t level_count = 0;
  for (int32_t vertex = 0; vertex < d->vertex_count; vertex++) {
    placement->cluster_of[vertex] = GF_NO_CLUSTER;
    if (gf_vertex_is_inside(d, vertex)) {
      GF_PUSH(arena, links, (gf_link){placement->level_of[vertex], vertex});
      level_count = GF_MAX(level_count, placement->level_of[vertex] + 1);
    }
  }
  gf_adjacency by_level;
  GF_TRY(gf_adjacency_build(arena, &links, level_count, false, &by_level));
  GF_NEW(placement->leaders, arena, links.count);
  gf_strmap newest = {.arena = arena};  // Each region's cluster of the highest level so far.
  for (int32_t level = 0; level < level_count; level++) {
    int32_t first_of_level = placement->cluster_count;
    GF_FOR_EACH_ADJACENT(vertex, by_level, level) {
      gf_bytes key = {(const uint8_t *)&d->region_of[*vertex], sizeof(gf_region)};
      int64_t *cluster = gf_strmap_entry(&newest, key);
      GF_TRY_ALLOC(cluster);
      if (*cluster < first_of_level) {
        *cluster = placement->cluster_count++;
        placement->leaders[*cluster] = *vertex;
      }
      placement->cluster_of[*vertex] = (int32_t)*cluster;
    }
  }
  return GF_OK;
}

static gf_status find_candidates(gf_arena *arena, gf_arena *scratch,
                                 const gf_partition_options *options, gf_dependencies *d) {
  bool *fed;
  bool *selected;
  gf_carried *carried;
  GF_NEW(fed, scratch, d->graph->node_count);
  GF_NEW(selected, scratch, d->graph->node_count);
  if (options->kept_out) {
    gf_copy(fed, options->kept_out, (size_t)d->graph->node_count);
  }
  for (size_t i = 0; d->interface && i < d->interface->inputs.count; i++) {
    fed[d->interface->inputs.items[i].edge.node] = true;
  }
  GF_TRY(gf_find_carried(arena, d->graph, d->regions->order, fed, options->computable, &carried));
  GF_FOR_EACH_NODE(node, d->graph) {
    selected[node->id] = options->selected[node->id] && !fed[node->id] &&
                         !gf_is_carried(carried, node->id) && !gf_node_is_placeholder(node);
  }
  d->selected = selected;
  d->carried = carried;
  return GF_OK;
}

gf_status gf_partition_graph(const gf_context *context, gf_arena *arena, const gf_graph *graph,
                             const gf_interface *interface, const gf_regions *regions,
                             const gf_partition_options *options, gf_partition *partition) {
  GF_SCRATCH(scratch, context);
  gf_dependencies d = {.graph = graph, .interface = interface, .regions = regions};
  GF_TRY(find_candidates(arena, &scratch, options, &d));
  GF_TRY(gf_dependencies_build(context, &scratch, options->whole_control_flow, &d));

  gf_placement placement = {};
  GF_NEW(placement.level_of, &scratch, d.vertex_count);
  GF_NEW(placement.cluster_of, &scratch, d.vertex_count);
  gf_assign_earliest_levels(&d, placement.level_of);
  if (options->with_consumers) {
    join_consumers(&d, options->with_consumers, placement.level_of);
  }
  GF_TRY(form_clusters(&scratch, &d, &placement));
  if (options->tensor_bytes && placement.cluster_count > 1) {
    GF_TRY(gf_minimize_borders(context, &d, options, &placement));
  }

  *partition = (gf_partition){
      .cluster_count = placement.cluster_count, .carried = d.carried, .order = regions->order};
  bool *occupied;
  GF_NEW(occupied, &scratch, placement.cluster_count);
  GF_NEW(partition->cluster_of, arena, graph->node_count);
  for (gf_node_id id = 0; id < graph->node_count; id++) {
    int32_t cluster = placement.cluster_of[d.vertex_of[id]];
    partition->cluster_of[id] = cluster;
    if (cluster != GF_NO_CLUSTER) {
      occupied[cluster] = true;
    }
  }
  return gf_partition_keep(&scratch, partition, occupied);
}

gf_status gf_partition_keep(gf_arena *scratch, gf_partition *partition, const bool *kept) {
  int32_t *numbers;
  GF_NEW(numbers, scratch, partition->cluster_count);
  int32_t count = 0;
  for (int32_t cluster = 0; cluster < partition->cluster_count; cluster++) {
    numbers[cluster] = kept[cluster] ? count++ : GF_NO_CLUSTER;
  }
  for (gf_node_id i = 0; count < partition->cluster_count && i < partition->order.count; i++) {
    int32_t *cluster = &partition->cluster_of[partition->order.ids[i]];
    *cluster = *cluster == GF_NO_CLUSTER ? GF_NO_CLUSTER : numbers[*cluster];
  }
  partition->cluster_count = count;
  return GF_OK;
}

gf_status gf_list_cluster_members(const gf_context *context, gf_arena *arena,
                                  const gf_partition *partition, gf_adjacency *members) {
  GF_SCRATCH(scratch, context);
  gf_links links = {0};
  GF_NEW(links.items, &scratch, partition->order.count);
  for (gf_node_id i = 0; i < partition->order.count; i++) {
    gf_node_id id = partition->order.ids[i];
    if (partition->cluster_of[id] != GF_NO_CLUSTER) {
      links.items[links.count++] = (gf_link){partition->cluster_of[id], id};
    }
  }
  return gf_adjacency_build(arena, &links, partition->cluster_count, false, members);
}
