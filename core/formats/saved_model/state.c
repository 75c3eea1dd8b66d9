// A variable is state if some signature writes it, and that can be seen. Any other is a constant.
#include "core/formats/saved_model/loading.h"
#include "core/graph/prune.h"
#include "core/ops/control/resource.h"
#include "core/resources/freeze.h"
#include "core/resources/initializers.h"
#include "core/resources/references.h"
#include "core/resources/state_attrs.h"
#include "core/resources/variables.h"

typedef struct GF_NAMED_FIELDS settlement {
  gf_loading *loading;
  gf_graph *graph;
  gf_resource_uses uses;
  bool *is_state;              // By node id.
  const gf_constant **values;  // By node id.
} settlement;

static unsigned other_access(const gf_loading *loading, const gf_node *node) {
  return node->id < loading->saved_count ? loading->other_access[node->id] : 0;
}

static gf_status choose_state(settlement *work) {
  gf_loading *loading = work->loading;
  gf_graph *graph = work->graph;
  bool *needed, *observed;
  GF_TRY(
      gf_graph_mark_needed(loading->context, loading->scratch, graph, &loading->serving, &needed));
  GF_TRY(gf_find_resource_uses(loading->context, loading->scratch, graph, needed, &work->uses));
  GF_NEW(observed, loading->scratch, graph->node_count);
  GF_FOR_EACH_NODE(node, graph) {
    observed[node->id] = other_access(loading, node) & GF_READS;
  }
  GF_TRY(
      gf_mark_observed(loading->context, graph, &loading->serving, needed, &work->uses, observed));
  GF_NEW(work->is_state, loading->scratch, graph->node_count);
  GF_NEW(work->values, loading->scratch, graph->node_count);
  GF_FOR_EACH_NODE(node, graph) {
    const unsigned access = work->uses.by_maker[node->id].access;
    if (!gf_is_variable(node)) {
      continue;
    }
    GF_TRY(gf_loading_value(loading, node, &work->values[node->id]));
    const bool is_scratch = (access & GF_WRITES) && !loading->is_incalculable[node->id] &&
                            !gf_loading_saved(loading, node->id);
    if (!work->values[node->id] && !is_scratch) {
      return gf_blame(gf_unimplemented("the SavedModel keeps no value for this variable"), node);
    }
    work->is_state[node->id] =
        !work->values[node->id] || (access & (GF_DRAWS | GF_ESCAPES)) ||
        (observed[node->id] && ((access | other_access(loading, node)) & GF_WRITES));
  }
  return GF_OK;
}

static gf_status convert_references(settlement *work) {
  gf_loading *loading = work->loading;
  GF_LIST(gf_edge *) fetched = {};
  bool *chosen, any = false;
  GF_NEW(chosen, loading->scratch, work->graph->node_count);
  GF_FOR_EACH_NODE(node, work->graph) {
    chosen[node->id] = work->is_state[node->id] && gf_is_reference_variable(node);
    any |= chosen[node->id];
  }
  for (size_t i = 0; i < loading->module->aliases.count; i++) {
    if (loading->module->aliases.items[i].is_output) {
      GF_PUSH(loading->scratch, fetched, &loading->module->aliases.items[i].edge);
    }
  }
  GF_TRY(any ? gf_convert_references(loading->context, work->graph, &work->uses, chosen,
                                     fetched.items, fetched.count)
             : GF_OK);
  for (size_t i = 0; any && i < fetched.count; i++) {
    GF_PUSH(loading->scratch, loading->serving.targets, fetched.items[i]->node);
  }
  return GF_OK;
}

// An anonymous resource that nothing initializes is made anew in each call.
static bool outlasts_call(const settlement *work, const gf_node *node) {
  const bool is_anonymous = !gf_node_attr(node, "shared_name") ||
                            gf_streq(gf_attr_string(node, "shared_name"), GF_ANONYMOUS_NAME);
  return !is_anonymous || work->values[node->id] ||
         (work->uses.by_maker[node->id].access & GF_INITIALIZES);
}

// Its shared_name goes, or TensorFlow would mix up two exported graphs, or two runs of one.
static gf_status describe(const settlement *work, gf_node *node) {
  const unsigned access = work->uses.by_maker[node->id].access;
  const unsigned others = other_access(work->loading, node);
  const bool is_table = gf_node_makes_table(node);
  const bool is_generator =
      !is_table && (((access | others) & GF_DRAWS) || strstr(node->name, "seed_generator_state"));
  gf_attr attrs[] = {GF_STRING_ATTR(GF_STATE_NAME_ATTR, node->name),
                     GF_BOOL_ATTR(GF_WRITTEN_ATTR, (access & GF_WRITES) != 0),
                     GF_BOOL_ATTR(GF_SHARED_ATTR, (others & GF_WRITES) != 0),
                     GF_BOOL_ATTR(GF_GENERATOR_ATTR, is_generator),
                     GF_STRING_ATTR("shared_name", is_table ? "" : GF_ANONYMOUS_NAME)};
  const bool has_name = gf_node_attr(node, "shared_name") != NULL;
  GF_TRY(gf_node_remove_attr(work->graph, node, "use_node_name_sharing"));
  return gf_node_set_attrs(work->graph, node, attrs, (int)GF_COUNT_OF(attrs) - !has_name);
}

gf_status gf_settle_state(gf_loading *loading) {
  settlement work = {.loading = loading, .graph = loading->module->graph};
  gf_graph *graph = work.graph;
  gf_initializers initializers = {};
  GF_TRY(choose_state(&work));
  GF_TRY(convert_references(&work));
  for (gf_node_id id = 0; id < work.uses.node_count; id++) {
    gf_node *node = graph->nodes[id];
    if (!node->removed && (work.is_state[id] || gf_node_makes_table(node)) &&
        outlasts_call(&work, node) && !loading->is_found_by_name[id]) {
      GF_TRY(describe(&work, node));
    }
    if (work.is_state[id] && work.values[id]) {
      gf_node_id initializer;
      GF_TRY(gf_add_variable_initializer(graph, node, work.values[id], &initializer));
      GF_PUSH(loading->scratch, initializers, initializer);
    }
  }
  GF_TRY(gf_attach_initializers(loading->context, graph, &work.uses, &initializers));
  const gf_constant **frozen;
  GF_NEW(frozen, loading->scratch, graph->node_count);
  for (gf_node_id id = 0; id < work.uses.node_count; id++) {
    frozen[id] = work.is_state[id] ? NULL : work.values[id];
  }
  return gf_freeze_variables(loading->context, graph, frozen);
}
