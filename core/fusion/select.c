// Which nodes are to be fused: by name, by op type, or as the executor says.
#include "core/base/suggest.h"
#include "core/fusion/job.h"
#include "core/fusion/sets.h"
#include "core/graph/fused.h"
#include "core/ops/control/resource.h"
#include "core/resources/state_attrs.h"

enum { MAX_WARNINGS_OF_A_KIND = 8 };

static gf_status select_nodes(gf_fusion_job *job) {
  for (size_t i = 0; i < job->options.names.count; i++) {
    gf_edge edge;
    GF_TRY(gf_graph_resolve(job->graph, "node to fuse", job->options.names.items[i], &edge));
    job->selected[edge.node] = true;
  }
  return GF_OK;
}

static gf_status warn_of_absent_op(gf_fusion_job *job, const char *op) {
  gf_suggestions suggestions = {.wanted = op};
  gf_strmap offered = {.arena = job->arena};
  GF_FOR_EACH_NODE(node, job->graph) {
    if (!gf_op_find(op) && gf_strmap_get(&offered, gf_bytes_of(node->op)) == GF_NOT_MAPPED) {
      GF_TRY(gf_strmap_set(&offered, gf_bytes_of(node->op), true));
      gf_suggestions_offer(&suggestions, node->op);
    }
  }
  GF_FUSION_WARN(job, "no node has the op type '%s'%s", op, gf_suggestions_text(&suggestions));
  return GF_OK;
}

static gf_status select_op_types(gf_fusion_job *job) {
  gf_fuse_names names = job->options.names;
  gf_strmap wanted = {.arena = job->arena};
  bool *found;
  GF_NEW(found, job->arena, names.count);
  for (size_t i = 0; i < names.count; i++) {
    GF_TRY(gf_strmap_set(&wanted, gf_bytes_of(names.items[i]), (int64_t)i));
  }
  GF_FOR_EACH_NODE(node, job->graph) {
    int64_t index = gf_strmap_get(&wanted, gf_bytes_of(node->op));
    if (index != GF_NOT_MAPPED) {
      job->selected[node->id] = found[index] = true;
    }
  }
  for (size_t i = 0, warned = 0; i < names.count && warned < MAX_WARNINGS_OF_A_KIND; i++) {
    if (!found[i] && gf_strmap_get(&wanted, gf_bytes_of(names.items[i])) == (int64_t)i) {
      GF_TRY(warn_of_absent_op(job, names.items[i]));
      warned++;
    }
  }
  return GF_OK;
}

static gf_status resolve_border(gf_fusion_job *job, const char *role, gf_fuse_names names,
                                gf_edge_list *edges) {
  for (size_t i = 0; i < names.count; i++) {
    gf_edge edge;
    GF_TRY(gf_graph_resolve(job->graph, role, names.items[i], &edge));
    GF_PUSH(job->arena, *edges, edge);
  }
  return GF_OK;
}

gf_status gf_select_by_names(gf_fusion_job *job) {
  switch (job->options.selector) {
    case GF_SELECT_NODES:
      return select_nodes(job);
    case GF_SELECT_OP_TYPES:
      return select_op_types(job);
    case GF_SELECT_BORDER:
      GF_TRY(resolve_border(job, "border input", job->options.border_inputs, &job->border_inputs));
      return resolve_border(job, "border output", job->options.border_outputs,
                            &job->border_outputs);
    default:
      return GF_OK;
  }
}

static const char *refusal(const gf_verdict *verdict) {
  return verdict->reason ? verdict->reason : "the executor does not take it";
}

static bool stands_in_for_fused_output(const gf_graph *graph, const gf_node *node) {
  int count = node->input_count + node->control_count;
  bool stands_in = count > 0 && (gf_node_is(node, "Identity") || gf_node_is(node, "IdentityN") ||
                                 gf_node_is(node, "NoOp"));
  for (int i = 0; stands_in && i < count; i++) {
    stands_in = gf_node_fused(graph->nodes[gf_node_incoming(node, i).node]);
  }
  return stands_in;
}

static gf_status follow_verdict(gf_fusion_job *job, const gf_node *node) {
  const gf_fused *fused = gf_node_fused(node);
  if (fused) {
    const char *reason = gf_arena_printf(job->arena, "already fused for '%s'", fused->executor);
    GF_TRY_ALLOC(reason);
    gf_leave_out(job, node->id, reason);
  } else if (stands_in_for_fused_output(job->graph, node)) {
    gf_leave_out(job, node->id, "it only names an output of a fused node");
  } else if (gf_node_makes_handle(node) || gf_node_is_initializer(node)) {
    gf_leave_out(job, node->id, "it sets up a variable or a table, once for all runs");
  } else if (job->verdicts[node->id].takes) {
    job->selected[node->id] = true;
  } else {
    gf_leave_out(job, node->id, refusal(&job->verdicts[node->id]));
  }
  return GF_OK;
}

static gf_status warn_of_refusals(gf_fusion_job *job) {
  int count = 0;
  GF_FOR_EACH_NODE(node, job->graph) {
    const gf_verdict *verdict = &job->verdicts[node->id];
    bool computes = node->input_count > 0 && !gf_node_is(node, "Identity");
    if (job->selected[node->id] && computes && !verdict->takes &&
        ++count <= MAX_WARNINGS_OF_A_KIND) {
      GF_FUSION_WARN(job, "'%s' may be unable to run '%s': %s", job->options.executor, node->name,
                     refusal(verdict));
    }
  }
  if (count > MAX_WARNINGS_OF_A_KIND) {
    GF_FUSION_WARN(job, "the same holds for %d more nodes", count - MAX_WARNINGS_OF_A_KIND);
  }
  return GF_OK;
}

gf_status gf_consult_executor(gf_fusion_job *job) {
  if (!job->executor) {
    GF_FUSION_WARN(job, "there is no executor '%s' here, so nothing checked that it can run this",
                   job->options.executor);
    return GF_OK;
  }
  GF_NEW(job->verdicts, job->arena, job->node_count);
  GF_TRY(job->executor->type->assess(job->executor, job->context, job->arena, job->graph,
                                     &job->interface, &job->facts, job->verdicts));
  if (job->options.selector != GF_SELECT_BY_EXECUTOR) {
    return warn_of_refusals(job);
  }
  GF_FOR_EACH_NODE(node, job->graph) {
    GF_TRY(follow_verdict(job, node));
  }
  return GF_OK;
}

static bool is_untyped(const gf_fusion_job *job, gf_edge edge) {
  return edge.port != GF_NO_PORT && gf_facts_at(&job->facts, edge)->dtype == GF_UNKNOWN_TYPE &&
         gf_edge_type(job->graph, edge) == GF_UNKNOWN_TYPE;
}

// Nodes tied together by untyped tensors go into one cluster or into none.
typedef struct untyped_ties {
  int32_t *sets;
  gf_edge_list cut;  // The untyped tensors on a border.
} untyped_ties;

static gf_status find_untyped_ties(gf_fusion_job *job, bool thorough, untyped_ties *ties) {
  const int32_t *cluster_of = job->partition.cluster_of;
  GF_NEW(ties->sets, job->arena, job->node_count);
  gf_sets_reset(ties->sets, job->node_count);
  GF_FOR_EACH_NODE(node, job->graph) {
    for (int i = 0; i < node->input_count; i++) {
      gf_edge edge = node->inputs[i];
      if (!is_untyped(job, edge) || gf_is_carried(job->partition.carried, edge.node)) {
        continue;
      }
      gf_sets_join(ties->sets, node->id, edge.node);
      if (thorough || cluster_of[edge.node] != cluster_of[node->id]) {
        GF_PUSH(job->arena, ties->cut, edge);
      }
    }
  }
  for (size_t i = 0; i < job->interface.outputs.count; i++) {
    gf_edge edge = job->interface.outputs.items[i].edge;
    if (is_untyped(job, edge) && (thorough || cluster_of[edge.node] != GF_NO_CLUSTER)) {
      GF_PUSH(job->arena, ties->cut, edge);
    }
  }
  return GF_OK;
}

gf_status gf_leave_out_untyped(gf_fusion_job *job, bool thorough, bool *changed) {
  untyped_ties ties = {0};
  GF_TRY(find_untyped_ties(job, thorough, &ties));
  *changed = ties.cut.count > 0;
  if (!*changed) {
    return GF_OK;
  }
  const char **reasons;  // By set.
  GF_NEW(reasons, job->arena, job->node_count);
  for (size_t i = 0; i < ties.cut.count; i++) {
    gf_edge edge = ties.cut.items[i];
    const char **reason = &reasons[gf_sets_find(ties.sets, edge.node)];
    if (!*reason) {
      GF_TRY_ALLOC(*reason = gf_arena_printf(
                       job->arena, "'%s:%d' would cross a border, and its type is unknown",
                       job->graph->nodes[edge.node]->name, edge.port));
    }
  }
  GF_FOR_EACH_NODE(node, job->graph) {
    const char *reason = reasons[gf_sets_find(ties.sets, node->id)];
    if (reason && job->selected[node->id]) {
      gf_leave_out(job, node->id, reason);
    }
  }
  return GF_OK;
}
