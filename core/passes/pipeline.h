// Runs a list of passes over a module, in place: give it one that is not shared. After a failure
// the module is fit only for release.
//
// The report, a JSON object of the caller's, gains "nodes_before", "nodes_after", "warnings" and
// "passes": [{"name", "iteration", "nodes_before", "nodes_after", "milliseconds", ...}]. An
// entry also has "error" if a failure was ignored, or "skipped" with the reason. If the pipeline
// entered functions, "functions" has their "count", "nodes_before" and "nodes_after".
#pragma once

#include "core/passes/pass.h"

typedef struct GF_NAMED_FIELDS gf_pipeline_step {
  const gf_pass *pass;
  gf_parameters parameters;
  bool ignore_errors;  // A failure that lies in the input is a warning, and changes nothing.
} gf_pipeline_step;

typedef struct GF_NAMED_FIELDS gf_pipeline {
  GF_LIST(gf_pipeline_step) steps;
  int iterations;
  bool enters_functions;  // At the end, the passes that can do so rewrite the functions too.
} gf_pipeline;

// The report is not charged to a budget, so its length has a bound.
enum { GF_MAX_PIPELINE_STEPS = 1000 };

gf_status gf_pipeline_add(gf_arena *arena, gf_pipeline *pipeline, gf_pipeline_step step);

// `environment` may be null.
gf_status gf_pipeline_run(const gf_context *context, const gf_pass_environment *environment,
                          const gf_pipeline *pipeline, gf_module *module,
                          const gf_interface *interface, cJSON *report);
