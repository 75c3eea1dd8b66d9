// One call of gf_fuse, as its stages see it. Internal to core/fusion.
#pragma once

#include "core/fusion/fuse.h"
#include "core/fusion/outline.h"

typedef GF_LIST(gf_edge) gf_edge_list;

typedef struct GF_NAMED_FIELDS gf_cluster_figures {
  int64_t macs, input_bytes, output_bytes;
  int64_t inner_bytes;  // Of all that its nodes make: a measure of work other than multiply-adds.
  double gain;
  bool has_open_sizes;
} gf_cluster_figures;

typedef struct GF_NAMED_FIELDS gf_fusion_job {
  const gf_context *context;
  gf_arena *arena;
  gf_graph *graph;
  gf_interface interface;
  gf_fuse_options options;      // With the defaults filled in.
  const gf_executor *executor;  // Null if this server lacks it.
  const char *declined;         // If set, why the graph goes back as it came.
  bool *was_present;            // By node id, before pruning.
  gf_node_id node_count;        // Before any fused node was added.
  // The selection, with arrays by node id.
  bool *selected, *kept_out;
  const char **reasons;  // Why a node is not selected; null for the selector's usual reason.
  gf_edge_list border_inputs, border_outputs;
  gf_verdict *verdicts;  // Null without an executor.
  bool *needed;
  gf_facts facts;
  bool has_untyped;  // False only if every tensor is known to have a type.
  gf_regions regions;
  gf_partition partition;
  gf_cluster_figures *figures;  // By cluster.
  int64_t total_macs;
  double offloaded_share;
  gf_node_id *fused_nodes;  // By cluster.
  GF_LIST(const char *) warnings;
} gf_fusion_job;

#define GF_FUSION_WARN(job, ...)                                      \
  do {                                                                \
    const char *gf_line = gf_arena_printf((job)->arena, __VA_ARGS__); \
    GF_TRY_ALLOC(gf_line);                                            \
    GF_PUSH((job)->arena, (job)->warnings, gf_line);                  \
  } while (0)

static inline void gf_leave_out(gf_fusion_job *job, gf_node_id node, const char *reason) {
  job->selected[node] = false;
  job->reasons[node] = reason;
}

// select.c. Resolves the names in the options: it flags the nodes, or lists the border.
gf_status gf_select_by_names(gf_fusion_job *job);

// Asks the executor, which chooses if nothing else has.
gf_status gf_consult_executor(gf_fusion_job *job);

// Leaves out what cannot be cut off because a tensor on its border has no known type, and says
// whether there was any. If `thorough`, it leaves out all that touches such a tensor.
gf_status gf_leave_out_untyped(gf_fusion_job *job, bool thorough, bool *changed);

// enclosure.c. Selects the region within the border.
gf_status gf_select_enclosed(gf_fusion_job *job);

// placed.c. Takes the selection from the graph's marks, or declines if they do not hold for these
// executors and inputs.
gf_status gf_read_placed_arguments(gf_fusion_job *job);
gf_status gf_write_placed_arguments(gf_fusion_job *job);
gf_status gf_clear_placed_arguments(gf_graph *graph);

// worth.c. Fills in the figures, after dropping the clusters that are not worth it or past
// `max_clusters`.
gf_status gf_weigh_clusters(gf_fusion_job *job);

// report.c.
const char *gf_reason_left_out(const gf_fusion_job *job, const gf_node *node);

// Describes the graph after the rewrite.
gf_status gf_fusion_report(const gf_fusion_job *job, cJSON *report);
