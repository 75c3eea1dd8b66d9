#include "core/inspect/summary.h"

#include "core/fusion/carried.h"
#include "core/fusion/fuse.h"
#include "core/graph/function.h"
#include "core/graph/fused.h"
#include "core/graph/prune.h"
#include "core/inspect/census.h"
#include "core/tensor/describe.h"

typedef struct GF_NAMED_FIELDS summary {
  const gf_context *context;
  gf_arena *arena;
  gf_graph *graph;  // Pruned.
  const gf_interface *interface;
  gf_facts facts;
  bool *computes;  // By node id: it is needed, and no input.
  int64_t macs;
  cJSON *report;
} summary;

static gf_status add_array(cJSON *object, const char *key, cJSON **array) {
  GF_TRY_ALLOC(*array = cJSON_AddArrayToObject(object, key));
  return GF_OK;
}

static gf_status add_count(cJSON *object, const char *key, int64_t count) {
  GF_TRY_ALLOC(cJSON_AddNumberToObject(object, key, (double)count));
  return GF_OK;
}

static gf_status add_tallies(cJSON *report, const char *key, const gf_tallies *tallies) {
  cJSON *object = cJSON_AddObjectToObject(report, key);
  GF_TRY_ALLOC(object);
  for (size_t i = 0; i < tallies->list.count; i++) {
    GF_TRY(add_count(object, tallies->list.items[i].name, tallies->list.items[i].count));
  }
  return GF_OK;
}

static gf_status add_census(const summary *s, const gf_graph *whole) {
  gf_census census;
  GF_TRY(gf_take_census(s->context, s->arena, whole, &census));
  GF_TRY(add_count(s->report, "nodes", census.nodes));
  GF_TRY(add_count(s->report, "control_edges", census.control_edges));
  GF_TRY(add_count(s->report, "functions",
                   whole->library ? (int64_t)whole->library->functions.count : 0));
  GF_TRY(add_count(s->report, "parameters", census.parameters));
  GF_TRY(add_count(s->report, "parameter_bytes", census.parameter_bytes));
  GF_TRY(add_count(s->report, "variable_parameters", census.variable_parameters));
  GF_TRY(add_count(s->report, "producer", whole->producer));
  GF_TRY(add_tallies(s->report, "ops", &census.ops));
  GF_TRY(add_tallies(s->report, "fused_ops", &census.fused_ops));
  return add_tallies(s->report, "devices", &census.devices);
}

static gf_status add_tensor(const summary *s, cJSON *array, const char *name, gf_edge edge) {
  static const gf_fact nothing = {.shape.rank = GF_UNKNOWN};
  const gf_fact *fact = edge.port == GF_NO_PORT ? &nothing : gf_facts_at(&s->facts, edge);
  return gf_describe_tensor(array, name, fact->dtype, &fact->shape, NULL);
}

static gf_status add_interface(const summary *s) {
  cJSON *array;
  GF_TRY(add_array(s->report, "inputs", &array));
  for (size_t i = 0; i < s->interface->inputs.count; i++) {
    const gf_feed *feed = &s->interface->inputs.items[i];
    GF_TRY(add_tensor(s, array, feed->name, feed->edge));
  }
  GF_TRY(add_array(s->report, "outputs", &array));
  for (size_t i = 0; i < s->interface->outputs.count; i++) {
    const gf_fetch *fetch = &s->interface->outputs.items[i];
    GF_TRY(add_tensor(s, array, fetch->name, fetch->edge));
  }
  return GF_OK;
}

static gf_status add_shapes(const summary *s) {
  cJSON *array;
  GF_TRY(add_array(s->report, "shapes", &array));
  for (gf_node_id i = 0; i < s->facts.order.count; i++) {
    GF_TRY(gf_context_poll_every(s->context, i));
    gf_node_id id = s->facts.order.ids[i];
    const gf_node_facts *facts = &s->facts.nodes[id];
    for (int port = 0; port < facts->output_count; port++) {
      const char *name = gf_edge_name(s->arena, s->graph, (gf_edge){id, port});
      const gf_fact *fact = &facts->outputs[port];
      cJSON *entry;
      GF_TRY_ALLOC(name);
      GF_TRY(gf_describe_tensor(array, name, fact->dtype, &fact->shape, &entry));
      GF_TRY_ALLOC(cJSON_AddStringToObject(entry, "op", s->graph->nodes[id]->op));
      GF_TRY(port == 0 && facts->macs > 0 ? add_count(entry, "macs", facts->macs) : GF_OK);
    }
  }
  return GF_OK;
}

static gf_status add_clusters_and_unknown_ops(const summary *s) {
  cJSON *clusters;
  cJSON *unknown_ops;
  gf_tallies unknown = {.index.arena = s->arena};
  GF_TRY(add_array(s->report, "clusters", &clusters));
  GF_TRY(add_array(s->report, "unknown_ops", &unknown_ops));
  GF_FOR_EACH_NODE(node, s->graph) {
    const gf_fused *fused = gf_node_fused(node);
    if (fused) {
      cJSON *entry;
      GF_TRY(gf_report_append_object(clusters, &entry));
      GF_TRY_ALLOC(cJSON_AddStringToObject(entry, "name", node->name) &&
                   cJSON_AddStringToObject(entry, "executor", fused->executor));
      GF_TRY(add_count(entry, "nodes", gf_graph_live_count(fused->graph) - fused->input_count));
      GF_TRY(add_count(entry, "macs", s->facts.nodes[node->id].macs));
    } else if (s->computes[node->id] && !node->def &&
               !gf_library_find(s->graph->library, node->op)) {
      GF_TRY(gf_tallies_add(&unknown, node->op));
    }
  }
  gf_tallies_sort(&unknown);
  for (size_t i = 0; i < unknown.list.count; i++) {
    GF_TRY(gf_report_append(unknown_ops, cJSON_CreateString(unknown.list.items[i].name)));
  }
  return GF_OK;
}

static gf_status add_refusals(const summary *s, const gf_executor *executor, cJSON *entry) {
  GF_SCRATCH(scratch, s->context);
  gf_verdict *verdicts;
  cJSON *refusals;
  GF_NEW(verdicts, &scratch, s->graph->node_count);
  GF_TRY(executor->type->assess(executor, s->context, &scratch, s->graph, s->interface, &s->facts,
                                verdicts));
  GF_TRY(add_array(entry, "cannot_take", &refusals));
  gf_carried *carried;
  bool *is_input;
  GF_NEW(is_input, &scratch, s->graph->node_count);
  GF_FOR_EACH_NODE(node, s->graph) {
    is_input[node->id] = !s->computes[node->id];
  }
  GF_TRY(gf_find_carried(&scratch, s->graph, s->facts.order, is_input, NULL, &carried));
  int64_t macs = 0;
  GF_FOR_EACH_NODE(node, s->graph) {
    const gf_verdict *verdict = &verdicts[node->id];
    if (is_input[node->id] || gf_is_carried(carried, node->id) || gf_node_fused(node)) {
      continue;
    }
    if (verdict->takes) {
      macs = gf_saturating_add(macs, s->facts.nodes[node->id].macs);
      continue;
    }
    cJSON *refusal;
    GF_TRY(gf_report_append_object(refusals, &refusal));
    GF_TRY_ALLOC(
        cJSON_AddStringToObject(refusal, "node", node->name) &&
        cJSON_AddStringToObject(refusal, "op", node->op) &&
        cJSON_AddStringToObject(refusal, "reason", verdict->reason ? verdict->reason : ""));
  }
  return add_count(entry, "macs", macs);
}

static gf_status add_executors(const summary *s, const gf_executors *executors) {
  cJSON *array;
  GF_TRY(add_array(s->report, "executors", &array));
  for (int i = 0; executors && i < executors->count; i++) {
    gf_executor_info info = gf_executor_describe(executors->items[i]);
    cJSON *entry;
    GF_TRY(gf_report_append_object(array, &entry));
    GF_TRY_ALLOC(cJSON_AddStringToObject(entry, "name", executors->items[i]->name) &&
                 cJSON_AddBoolToObject(entry, "enabled", info.enabled) &&
                 cJSON_AddBoolToObject(entry, "available", info.available));
    GF_TRY(info.enabled ? add_refusals(s, executors->items[i], entry) : GF_OK);
  }
  return GF_OK;
}

// A graph whose shapes do not fit is still described, since that is when one looks.
static gf_status infer_or_warn(summary *s) {
  cJSON *warnings;
  GF_TRY(add_array(s->report, "warnings", &warnings));
  gf_status status =
      gf_graph_infer(s->context, s->arena, s->graph, s->interface, GF_INFER_STRICT, &s->facts);
  if (gf_status_code(status) != GF_INVALID_ARGUMENT && gf_status_code(status) != GF_UNIMPLEMENTED) {
    return status;
  }
  gf_status noted = gf_report_append_line(warnings, "%s", gf_status_message(status));
  gf_status_free(status);
  GF_TRY(noted);
  return gf_graph_infer(s->context, s->arena, s->graph, s->interface, GF_INFER_LENIENT, &s->facts);
}

static gf_status analyse(summary *s, const gf_graph *whole) {
  GF_TRY(gf_graph_copy(s->arena, whole, &s->graph));
  GF_TRY(gf_graph_mark_needed(s->context, s->arena, s->graph, s->interface, &s->computes));
  GF_TRY(gf_graph_prune(s->context, s->graph, s->interface));
  GF_TRY(infer_or_warn(s));
  for (size_t i = 0; i < s->interface->inputs.count; i++) {
    s->computes[s->interface->inputs.items[i].edge.node] = false;
  }
  GF_FOR_EACH_NODE(node, s->graph) {
    s->computes[node->id] &= !gf_node_is_placeholder(node);
    s->macs = gf_saturating_add(s->macs, s->computes[node->id] ? s->facts.nodes[node->id].macs : 0);
  }
  return GF_OK;
}

gf_status gf_summarize(const gf_context *context, const gf_graph *graph,
                       const gf_interface *interface, const gf_executors *executors,
                       cJSON **report) {
  GF_SCRATCH(arena, context);
  GF_AUTO_REPORT(made);
  GF_TRY_ALLOC(made = cJSON_CreateObject());
  summary s = {.context = context, .arena = &arena, .interface = interface, .report = made};
  GF_TRY(analyse(&s, graph));
  GF_TRY(add_interface(&s));
  GF_TRY(add_count(made, "macs", s.macs));
  GF_TRY_ALLOC(cJSON_AddBoolToObject(made, "fuse_ready", gf_graph_is_fuse_ready(graph, interface)));
  GF_TRY(add_census(&s, graph));
  GF_TRY(add_clusters_and_unknown_ops(&s));
  GF_TRY(add_executors(&s, executors));
  GF_TRY(add_shapes(&s));
  *report = made;
  made = NULL;
  return GF_OK;
}
