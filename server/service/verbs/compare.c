#include "core/inspect/compare.h"

#include "server/service/run.h"
#include "server/service/verbs/verbs.h"

static const gf_field fields[] = {
    {"other", GF_FIELD_GRAPH}, GF_RUN_OPTION_FIELDS, GF_COMMON_FIELDS, {0}};

// The first graph is the reference: it names the outputs, and only the other runs with the
// options, so that a graph can be compared with itself on another executor or precision.
static gf_status compare_outputs(gf_call *call, gf_run *first, gf_run *other, cJSON *report) {
  cJSON *reference_options = cJSON_CreateObject();
  cJSON_AddItemToObject(reference_options, "fallback",
                        cJSON_Duplicate(gf_json_member(call->spec, "fallback"), false));
  first->options = reference_options;
  first->is_repeatable = other->is_repeatable = true;
  GF_TRY(gf_status_prefix(gf_run_graph(call, first), "the first graph"));
  other->options = call->spec;
  GF_TRY(gf_names_read(call, call->spec, GF_STRICT, &other->names));
  other->names.outputs = (gf_names){0};
  for (size_t i = 0; i < first->output_count; i++) {
    GF_PUSH(&call->arena, other->names.outputs, first->output_names[i]);
  }
  GF_TRY(gf_status_prefix(gf_run_graph(call, other), "the other graph"));
  return gf_compare_outputs(first->output_names, first->outputs, other->outputs,
                            first->output_count, report);
}

static gf_status compare(gf_call *call) {
  gf_run first = {};
  gf_run other = {};
  GF_TRY(gf_source_find(call, "graph", &first.source));
  GF_TRY(gf_source_find(call, "other", &other.source));
  GF_TRY(gf_names_read(call, call->spec, GF_STRICT, &first.names));
  const bool runs = gf_names_have_data(&first.names);
  if (!runs) {
    GF_TRY(GF_REFUSE_FIELDS(call->spec, "without input data, since the graphs are then not run",
                            "executor", "fallback", "precision", "inputs", "outputs", "targets"));
  }
  // A SavedModel may be compared with a GraphDef.
  first.source.may_lack_signatures = other.source.may_lack_signatures = true;
  GF_TRY(gf_status_prefix(gf_source_open(call, &first.source, &first.source.module),
                          "the first graph"));
  GF_TRY(gf_status_prefix(gf_source_open(call, &other.source, &other.source.module),
                          "the other graph"));
  if (first.source.module->aliases.count == 0) {
    GF_TRY(gf_source_check_signature(&other.source, other.source.module));
  }
  cJSON *report = cJSON_CreateObject();
  GF_TRY_ALLOC(report);
  GF_TRY(gf_compare_graphs(&call->context, first.source.module->graph, other.source.module->graph,
                           report));
  if (runs) {
    GF_TRY(compare_outputs(call, &first, &other, report));
  }
  return gf_reply_json(call, report);
}

const gf_verb gf_compare_verb = {fields, compare};
