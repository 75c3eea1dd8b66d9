#include "server/service/outputs.h"
#include "server/service/verbs/verbs.h"

static const gf_field fields[] = {
    GF_RUN_OPTION_FIELDS,
    {"profile", GF_FIELD_BOOL, "report where the time went"},
    {0},
};

static void report_profile(const gf_profile *profile, cJSON *steps) {
  for (size_t i = 0; i < profile->entries.count; i++) {
    const gf_profile_entry *entry = &profile->entries.items[i];
    cJSON *step = gf_json_append_object(steps);
    cJSON_AddStringToObject(step, "node", entry->node ? entry->node : "");
    cJSON_AddStringToObject(step, "kernel", entry->kernel ? entry->kernel : "");
    cJSON_AddStringToObject(step, "executor", entry->executor ? entry->executor : "");
    if (entry->device) {
      cJSON_AddStringToObject(step, "device", entry->device);
    }
    cJSON_AddNumberToObject(step, "milliseconds", (double)entry->nanoseconds / 1e6);
    cJSON_AddNumberToObject(step, "calls", (double)entry->calls);
    cJSON_AddNumberToObject(step, "macs", (double)entry->macs);
    if (entry->packets) {
      cJSON_AddNumberToObject(step, "packets", (double)entry->packets);
    }
  }
}

static gf_status execute(gf_call *call) {
  gf_profile profile = {.arena = &call->arena};
  gf_run run = {.options = call->spec,
                .profile = cJSON_IsTrue(gf_json_member(call->spec, "profile")) ? &profile : NULL};
  GF_TRY(gf_source_find(call, "graph", &run.source));
  GF_TRY(gf_names_read(call, call->spec, GF_STRICT, &run.names));
  GF_TRY(gf_run_graph(call, &run));
  cJSON *report = call->reply.report = cJSON_CreateObject();
  cJSON *used = cJSON_AddArrayToObject(report, "executors_used");
  for (size_t i = 0; i < run.executor_count; i++) {
    gf_json_append_text(used, run.executors[i]);
  }
  if (run.profile) {
    report_profile(&profile, cJSON_AddArrayToObject(report, "profile"));
  }
  return gf_call_prefers(call, GF_NPY_TYPE) ? gf_reply_npy(call, &run)
                                            : gf_reply_outputs(call, &run, report);
}

const gf_verb gf_execute_verb = {fields, execute};
