// The JSON account of a fusion. Each node of the given graph is in a cluster or is left out.
#include "core/fusion/job.h"
#include "core/graph/fused.h"
#include "core/tensor/describe.h"

static gf_status add_tensors(cJSON *object, const char *key, const gf_fused *fused,
                             const gf_fused_port *ports, int count, gf_arena *arena) {
  cJSON *array = cJSON_AddArrayToObject(object, key);
  GF_TRY_ALLOC(array);
  for (int i = 0; i < count; i++) {
    const char *name = gf_edge_name(arena, fused->graph, ports[i].edge);
    GF_TRY_ALLOC(name);
    GF_TRY(gf_describe_tensor(array, name, ports[i].dtype, &ports[i].shape, NULL));
  }
  return GF_OK;
}

// Also adds to `held` the names of its nodes.
static gf_status add_cluster(const gf_fusion_job *job, int32_t cluster, cJSON *array,
                             gf_strmap *held) {
  const gf_node *node = job->graph->nodes[job->fused_nodes[cluster]];
  const gf_fused *fused = gf_node_fused(node);
  const gf_cluster_figures *figures = &job->figures[cluster];
  double border_bytes = (double)figures->input_bytes + (double)figures->output_bytes;
  cJSON *entry;
  cJSON *nodes;
  GF_TRY(gf_report_append_object(array, &entry));
  GF_TRY_ALLOC(cJSON_AddStringToObject(entry, "name", node->name) &&
               cJSON_AddStringToObject(entry, "executor", fused->executor) &&
               cJSON_AddNumberToObject(entry, "macs", (double)figures->macs) &&
               cJSON_AddNumberToObject(entry, "border_bytes", border_bytes));
  GF_TRY(add_tensors(entry, "inputs", fused, fused->inputs, fused->input_count, job->arena));
  GF_TRY(add_tensors(entry, "outputs", fused, fused->outputs, fused->output_count, job->arena));
  GF_TRY_ALLOC(nodes = cJSON_AddArrayToObject(entry, "nodes"));
  GF_FOR_EACH_NODE(inner, fused->graph) {
    GF_TRY(gf_context_poll_every(job->context, inner->id));
    if (inner->id >= fused->input_count) {
      GF_TRY(gf_report_append(nodes, cJSON_CreateString(inner->name)));
      GF_TRY(gf_strmap_set(held, gf_bytes_of(inner->name), true));
    }
  }
  return GF_OK;
}

const char *gf_reason_left_out(const gf_fusion_job *job, const gf_node *node) {
  if (!job->needed[node->id]) {
    return "the outputs do not need it";
  }
  if (job->kept_out[node->id] || gf_node_is_placeholder(node)) {
    return "it is an input";
  }
  if (gf_is_carried(job->partition.carried, node->id)) {
    return node->removed ? "it is a constant whose value nothing reads now"
                         : "no cluster reads this constant";
  }
  if (job->reasons[node->id]) {
    return job->reasons[node->id];
  }
  if (job->selected[node->id]) {
    return job->executor && !job->executor->type->takes_control_flow
               ? "the executor takes no control flow"
               : "control flow is fused only as a whole loop or conditional";
  }
  switch (job->options.selector) {
    case GF_SELECT_OP_TYPES:
      return "its op is not among the op types";
    case GF_SELECT_BORDER:
      return "it is outside the border";
    default:
      return "it is not among the nodes to fuse";
  }
}

static gf_status add_left_out(const gf_fusion_job *job, const gf_strmap *held, cJSON *array) {
  const gf_partition *partition = &job->partition;
  for (gf_node_id id = 0; id < job->node_count; id++) {
    GF_TRY(gf_context_poll_every(job->context, id));
    const gf_node *node = job->graph->nodes[id];
    const char *reason = job->declined;
    if (!job->was_present[id]) {
      continue;
    }
    if (!reason) {
      if (partition->cluster_of[id] != GF_NO_CLUSTER ||
          (gf_is_carried(partition->carried, id) &&
           gf_strmap_get(held, gf_bytes_of(node->name)) != GF_NOT_MAPPED)) {
        continue;
      }
      reason = gf_reason_left_out(job, node);
    }
    cJSON *entry;
    GF_TRY(gf_report_append_object(array, &entry));
    GF_TRY_ALLOC(cJSON_AddStringToObject(entry, "node", node->name) &&
                 cJSON_AddStringToObject(entry, "reason", reason));
  }
  return GF_OK;
}

static gf_status add_warnings(const gf_fusion_job *job, cJSON *report) {
  cJSON *warnings = cJSON_AddArrayToObject(report, "warnings");
  GF_TRY_ALLOC(warnings);
  for (size_t i = 0; i < job->warnings.count; i++) {
    GF_TRY(gf_report_append(warnings, cJSON_CreateString(job->warnings.items[i])));
  }
  return GF_OK;
}

gf_status gf_fusion_report(const gf_fusion_job *job, cJSON *report) {
  if (job->options.reports_only_warnings) {
    return add_warnings(job, report);
  }
  GF_TRY_ALLOC(cJSON_AddNumberToObject(report, "offloaded_share", job->offloaded_share) &&
               cJSON_AddNumberToObject(report, "macs", (double)job->total_macs));
  GF_TRY(add_warnings(job, report));
  cJSON *clusters = cJSON_AddArrayToObject(report, "clusters");
  cJSON *left_out = cJSON_AddArrayToObject(report, "left_out");
  GF_TRY_ALLOC(clusters && left_out);
  gf_strmap held = {.arena = job->arena};
  for (int32_t cluster = 0; cluster < job->partition.cluster_count; cluster++) {
    GF_TRY(add_cluster(job, cluster, clusters, &held));
  }
  return add_left_out(job, &held, left_out);
}
