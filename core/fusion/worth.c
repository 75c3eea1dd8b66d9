// What each cluster computes and moves, and which clusters are worth keeping.
#include <stdlib.h>

#include "core/fusion/job.h"
#include "core/fusion/ports.h"

typedef struct GF_NAMED_FIELDS scale {
  gf_fusion_job *job;
  gf_ports ports;
  int32_t *last_reader;  // By tensor: the last cluster, plus one, that took it in.
  bool *sent_out;        // By tensor.
} scale;

static void add_border_tensor(scale *s, gf_edge edge, int32_t cluster, int64_t *bytes) {
  const gf_fact *fact = gf_facts_at(&s->job->facts, edge);
  *bytes = gf_saturating_add(*bytes, gf_fact_bytes(fact));
  s->job->figures[cluster].has_open_sizes |= !gf_shape_is_known(&fact->shape);
}

static void send_out(scale *s, gf_edge edge) {
  int32_t cluster = s->job->partition.cluster_of[edge.node];
  if (cluster != GF_NO_CLUSTER && edge.port != GF_NO_PORT &&
      !s->sent_out[gf_port_index(&s->ports, edge)]) {
    s->sent_out[gf_port_index(&s->ports, edge)] = true;
    add_border_tensor(s, edge, cluster, &s->job->figures[cluster].output_bytes);
  }
}

// The members of one cluster must come together.
static void weigh_member(scale *s, const gf_node *node, int32_t cluster) {
  gf_fusion_job *job = s->job;
  gf_cluster_figures *figures = &job->figures[cluster];
  const gf_node_facts *facts = &job->facts.nodes[node->id];
  figures->macs = gf_saturating_add(figures->macs, facts->macs);
  figures->gain += job->verdicts ? job->verdicts[node->id].gain : 0;
  for (int port = 0; port < facts->output_count; port++) {
    figures->inner_bytes =
        gf_saturating_add(figures->inner_bytes, gf_fact_bytes(&facts->outputs[port]));
  }
  for (int i = 0; i < node->input_count; i++) {
    gf_edge edge = node->inputs[i];
    int32_t *last_reader = &s->last_reader[gf_port_index(&s->ports, edge)];
    if (job->partition.cluster_of[edge.node] != cluster && *last_reader != cluster + 1 &&
        !gf_is_carried(job->partition.carried, edge.node)) {
      *last_reader = cluster + 1;
      add_border_tensor(s, edge, cluster, &figures->input_bytes);
    }
  }
}

static gf_status measure_clusters(gf_fusion_job *job) {
  GF_SCRATCH(scratch, job->context);
  const gf_partition *partition = &job->partition;
  scale s = {.job = job};
  gf_adjacency members;
  GF_TRY(gf_number_ports(job->context, &scratch, job->graph, &job->interface, NULL, 0, &s.ports));
  GF_TRY(gf_list_cluster_members(job->context, &scratch, partition, &members));
  GF_NEW(s.last_reader, &scratch, s.ports.count);
  GF_NEW(s.sent_out, &scratch, s.ports.count);
  GF_NEW(job->figures, job->arena, partition->cluster_count);
  for (int32_t cluster = 0; cluster < partition->cluster_count; cluster++) {
    GF_FOR_EACH_ADJACENT(member, members, cluster) {
      weigh_member(&s, job->graph->nodes[*member], cluster);
    }
  }
  GF_FOR_EACH_NODE(node, job->graph) {
    for (int i = 0; i < node->input_count; i++) {
      if (partition->cluster_of[node->inputs[i].node] != partition->cluster_of[node->id]) {
        send_out(&s, node->inputs[i]);
      }
    }
  }
  for (size_t i = 0; i < job->interface.outputs.count; i++) {
    send_out(&s, job->interface.outputs.items[i].edge);
  }
  return GF_OK;
}

static gf_status drop_unprofitable(gf_fusion_job *job, const char **reasons) {
  gf_executor_info info = gf_executor_describe(job->executor);
  for (int32_t cluster = 0; cluster < job->partition.cluster_count; cluster++) {
    const gf_cluster_figures *figures = &job->figures[cluster];
    double bytes = (double)figures->input_bytes + (double)figures->output_bytes;
    // Gains and transfers grow with an open size, until the cost of the call no longer matters.
    double cost = bytes * info.byte_cost + (figures->has_open_sizes ? 0 : info.call_cost);
    if (figures->gain < cost) {
      GF_TRY_ALLOC(reasons[cluster] = gf_arena_printf(
                       job->arena,
                       "its cluster is not worth the transfer: it would save about %.3g us, and "
                       "cost %.3g us to call and to move %.0f bytes",
                       figures->gain / 1e3, cost / 1e3, bytes));
    }
  }
  return GF_OK;
}

static int by_falling_work(const void *left, const void *right) {
  const gf_cluster_figures *a = *(const gf_cluster_figures *const *)left;
  const gf_cluster_figures *b = *(const gf_cluster_figures *const *)right;
  if (a->macs != b->macs) {
    return a->macs > b->macs ? -1 : 1;
  }
  if (a->inner_bytes != b->inner_bytes) {
    return a->inner_bytes > b->inner_bytes ? -1 : 1;
  }
  return (a > b) - (a < b);
}

static gf_status drop_lightest(gf_fusion_job *job, const char **reasons) {
  const gf_cluster_figures **ranked;
  size_t count = 0;
  GF_NEW(ranked, job->arena, job->partition.cluster_count);
  for (int32_t cluster = 0; cluster < job->partition.cluster_count; cluster++) {
    if (!reasons[cluster]) {
      ranked[count++] = &job->figures[cluster];
    }
  }
  qsort((void *)ranked, count, sizeof *ranked, by_falling_work);
  const char *reason = gf_arena_printf(
      job->arena, "max_clusters is %lld, and other clusters have at least as much arithmetic",
      (long long)job->options.max_clusters);
  GF_TRY_ALLOC(reason);
  for (size_t i = (size_t)job->options.max_clusters; i < count; i++) {
    reasons[ranked[i] - job->figures] = reason;
  }
  return GF_OK;
}

// The others keep their figures: a tensor crosses their borders wherever its other end is.
static gf_status drop_clusters(gf_fusion_job *job, const char *const *reasons) {
  bool *kept;
  GF_NEW(kept, job->arena, job->partition.cluster_count);
  GF_FOR_EACH_NODE(node, job->graph) {
    int32_t cluster = job->partition.cluster_of[node->id];
    if (cluster != GF_NO_CLUSTER && reasons[cluster]) {
      gf_leave_out(job, node->id, reasons[cluster]);
    }
  }
  for (int32_t cluster = 0, count = 0; cluster < job->partition.cluster_count; cluster++) {
    kept[cluster] = !reasons[cluster];
    if (kept[cluster]) {
      job->figures[count++] = job->figures[cluster];
    }
  }
  return gf_partition_keep(job->arena, &job->partition, kept);
}

// A graph without multiply-adds has the share of its nodes instead, inputs and constants aside.
static void find_offloaded_share(gf_fusion_job *job) {
  double macs[2] = {0};  // Outside, inside.
  double nodes[2] = {0};
  GF_FOR_EACH_NODE(node, job->graph) {
    if (job->needed[node->id]) {
      bool inside = job->partition.cluster_of[node->id] != GF_NO_CLUSTER;
      macs[inside] += (double)job->facts.nodes[node->id].macs;
      nodes[inside] += inside || (!job->kept_out[node->id] && !gf_node_is_placeholder(node) &&
                                  !gf_is_carried(job->partition.carried, node->id));
      job->total_macs = gf_saturating_add(job->total_macs, job->facts.nodes[node->id].macs);
    }
  }
  const double *measure = job->total_macs > 0 ? macs : nodes;
  job->offloaded_share = measure[1] > 0 ? measure[1] / (measure[0] + measure[1]) : 0;
}

gf_status gf_weigh_clusters(gf_fusion_job *job) {
  const char **reasons;  // By cluster: why it is dropped.
  GF_NEW(reasons, job->arena, job->partition.cluster_count);
  GF_TRY(measure_clusters(job));
  if (job->options.selector == GF_SELECT_BY_EXECUTOR && !job->executor->type->is_host) {
    GF_TRY(drop_unprofitable(job, reasons));
  }
  if (job->options.max_clusters > 0) {
    GF_TRY(drop_lightest(job, reasons));
  }
  GF_TRY(drop_clusters(job, reasons));
  find_offloaded_share(job);
  return GF_OK;
}
