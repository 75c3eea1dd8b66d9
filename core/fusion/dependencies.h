// The acyclic graph that the partitioner works on. A vertex is a node, a whole loop or conditional,
// or the barrier between a frame's Enters and its Exits. Internal to core/fusion.
#pragma once

#include "core/fusion/partition.h"

enum { GF_OUTSIDE = -1 };

typedef struct GF_NAMED_FIELDS gf_dependencies {
  const gf_graph *graph;
  const gf_interface *interface;
  const gf_regions *regions;
  const gf_carried *carried;
  const bool *selected;  // By node id, without placeholders, feeds and carried constants.
  int32_t *vertex_of;    // By node id: itself, or the member that stands for its construct.
  int32_t vertex_count;  // The node ids, then the frames.
  // By vertex. Only equal regions may share a cluster; the frame is GF_OUTSIDE for none at all.
  gf_region *region_of;
  gf_links links;
  gf_adjacency successors;
  int32_t *order;
} gf_dependencies;

// The caller sets the fields up to `selected`.
gf_status gf_dependencies_build(const gf_context *context, gf_arena *arena, bool whole_control_flow,
                                gf_dependencies *dependencies);

static inline bool gf_vertex_is_inside(const gf_dependencies *dependencies, int32_t vertex) {
  return dependencies->region_of[vertex].frame != GF_OUTSIDE;
}

// The levels that a link must climb: one if it leaves a cluster for certain.
static inline int32_t gf_link_climb(const gf_dependencies *dependencies, int32_t from, int32_t to) {
  return gf_vertex_is_inside(dependencies, from) &&
         !gf_region_equal(dependencies->region_of[from], dependencies->region_of[to]);
}

// Fills in a zeroed array with the lowest level that each vertex can have.
void gf_assign_earliest_levels(const gf_dependencies *d, int32_t *level_of);

// Gives each loop and conditional whose nodes are all selected one vertex, in the region around
// it. `members` gets a flag for each node of one.
gf_status gf_join_whole_constructs(const gf_context *context, gf_dependencies *dependencies,
                                   bool *members);

// Where each vertex is.
typedef struct GF_NAMED_FIELDS gf_placement {
  int32_t *level_of, *cluster_of;  // By vertex.
  int32_t *leaders;                // By cluster, in order of level: one of its first vertices.
  int32_t cluster_count;
} gf_placement;

// Moves vertices between the clusters, so that fewer bytes cross their borders.
gf_status gf_minimize_borders(const gf_context *context, const gf_dependencies *dependencies,
                              const gf_partition_options *options, gf_placement *placement);
