#include "core/passes/rewriter_config.h"

#include "core/passes/proto_json.h"
#include "core/passes/registry.h"

enum { TOGGLE_DEFAULT, TOGGLE_ON, TOGGLE_OFF };

static const char *const toggle_names[] = {
    "DEFAULT", "ON", "OFF", "AGGRESSIVE", "EXPERIMENTAL_MLIR", "EXPERIMENTAL_BOTH"};

// The optimizers in the order in which they run, unless `optimizers` lists others.
static const struct {
  const char *name;
  const char *toggle;  // Null for one that has a field of another form.
  bool on_by_default;
} standard[] = {
    {"pruning", NULL, true},
    {"implementation_selector", "implementation_selector"},
    {"function", "function_optimization", true},
    {"common_subgraph_elimination", "common_subgraph_elimination"},
    {"debug_stripper", "debug_stripper"},
    {"constfold", "constant_folding", true},
    {"shape", "shape_optimization", true},
    {"auto_mixed_precision", "auto_mixed_precision"},
    {"auto_mixed_precision_cpu", "auto_mixed_precision_cpu"},
    {"auto_mixed_precision_mkl", "auto_mixed_precision_mkl"},
    {"auto_mixed_precision_onednn_bfloat16", "auto_mixed_precision_onednn_bfloat16"},
    {"pin_to_host", "pin_to_host_optimization"},
    {"remap", "remapping", true},
    {"arithmetic", "arithmetic_optimization", true},
    {"loop", "loop_optimization", true},
    {"dependency", "dependency_optimization", true},
    {"layout", "layout_optimizer", true},
    {"memory", NULL, true},
    {"autoparallel", NULL},
    {"scoped_allocator", "scoped_allocator_optimization"},
};

static const char *const other_fields[] = {
    "optimizers",
    "custom_optimizers",
    "meta_optimizer_iterations",
    "fail_on_optimizer_errors",
    "disable_meta_optimizer",
    "disable_model_pruning",
    "memory_optimization",
    "auto_parallel",
    // These have no effect here.
    "min_graph_nodes",
    "meta_optimizer_timeout_ms",
    "cpu_layout_conversion",
    "disable_tfg_optimizer",
    "use_plugin_optimizers",
    "experimental_conditional_code_motion",
    "experimental_disable_compressed_tensor_optimization",
    "experimental_disable_folding_quantization_emulation",
    "memory_optimizer_target_node_name_scope",
    "scoped_allocator_opts",
    "inter_optimizer_verifier_config",
    "post_optimization_verifier_config",
};

typedef struct GF_NAMED_FIELDS reader {
  gf_arena *arena;
  const gf_passes *plugins;
  const cJSON *config;
  gf_pipeline *pipeline;
  gf_pipeline customs;
  bool *custom_is_listed;
} reader;

static gf_status check_fields(const cJSON *config) {
  const char *fields[GF_COUNT_OF(standard) + GF_COUNT_OF(other_fields)];
  size_t count = GF_COUNT_OF(other_fields);
  memcpy(fields, other_fields, sizeof other_fields);
  for (size_t i = 0; i < GF_COUNT_OF(standard); i++) {
    if (standard[i].toggle) {
      fields[count++] = standard[i].toggle;
    }
  }
  return gf_json_check_fields(config, "it", fields, count);
}

static gf_status is_switched_on(const cJSON *config, size_t row, bool *on) {
  static const char *const memory_names[] = {
      "DEFAULT_MEM_OPT",      "NO_MEM_OPT",          "MANUAL",
      "HEURISTICS",           "SWAPPING_HEURISTICS", "RECOMPUTATION_HEURISTICS",
      "SCHEDULING_HEURISTICS"};
  int value = TOGGLE_DEFAULT;
  bool disabled = false;
  *on = standard[row].on_by_default;
  if (standard[row].toggle) {
    GF_TRY(gf_json_read_enum(config, standard[row].toggle, toggle_names, GF_COUNT_OF(toggle_names),
                             &value));
    *on = value == TOGGLE_DEFAULT ? *on : value != TOGGLE_OFF;
  } else if (gf_streq(standard[row].name, "pruning")) {
    GF_TRY(gf_json_read_bool(config, "disable_model_pruning", &disabled));
    *on = !disabled;
  } else if (gf_streq(standard[row].name, "memory")) {
    GF_TRY(gf_json_read_enum(config, "memory_optimization", memory_names, GF_COUNT_OF(memory_names),
                             &value));
    *on = !gf_streq(memory_names[value], "NO_MEM_OPT");
  } else {
    GF_TRY(gf_json_read_bool(gf_json_field(config, "auto_parallel"), "enable", on));
  }
  return GF_OK;
}

static gf_status read_customs(reader *r) {
  static const char *const fields[] = {"name", "parameter_map"};
  const cJSON *customs = gf_json_field(r->config, "custom_optimizers"), *custom;
  GF_REQUIRE(!customs || cJSON_IsArray(customs), "'custom_optimizers' must be an array");
  cJSON_ArrayForEach(custom, customs) {
    GF_TRY(gf_json_check_fields(custom, "a custom optimizer", fields, GF_COUNT_OF(fields)));
    const char *name = cJSON_GetStringValue(gf_json_field(custom, "name"));
    GF_REQUIRE(name, "a custom optimizer needs a 'name'");
    gf_pipeline_step step = {};
    GF_TRY(gf_passes_require(r->plugins, "optimizer", name, &step.pass));
    GF_TRY(gf_json_read_parameters(r->arena, gf_json_field(custom, "parameter_map"),
                                   &step.parameters));
    GF_TRY(gf_pipeline_add(r->arena, &r->customs, step));
  }
  GF_NEW(r->custom_is_listed, r->arena, r->customs.steps.count);
  return GF_OK;
}

// A custom optimizer in the list runs there, with its parameters, and not again at the end.
static gf_status add_listed(reader *r, const char *name) {
  gf_pipeline_step step = {};
  GF_TRY(gf_passes_require(r->plugins, "optimizer", name, &step.pass));
  for (size_t i = 0; i < r->customs.steps.count; i++) {
    if (r->customs.steps.items[i].pass == step.pass) {
      step = r->customs.steps.items[i];
      r->custom_is_listed[i] = true;
      break;
    }
  }
  return gf_pipeline_add(r->arena, r->pipeline, step);
}

static gf_status read_steps(reader *r) {
  const cJSON *listed = gf_json_field(r->config, "optimizers"), *name;
  GF_REQUIRE(!listed || cJSON_IsArray(listed), "'optimizers' must be an array of names");
  GF_TRY(read_customs(r));
  cJSON_ArrayForEach(name, listed) {
    GF_REQUIRE(cJSON_IsString(name), "'optimizers' must be an array of names");
    GF_TRY(add_listed(r, name->valuestring));
  }
  for (size_t i = 0; i < GF_COUNT_OF(standard); i++) {
    bool on;
    GF_TRY(is_switched_on(r->config, i, &on));
    if (on && !(listed && listed->child)) {
      gf_pipeline_step step = {.pass = gf_passes_find(NULL, standard[i].name)};
      GF_TRY(gf_pipeline_add(r->arena, r->pipeline, step));
    }
  }
  for (size_t i = 0; i < r->customs.steps.count; i++) {
    if (!r->custom_is_listed[i]) {
      GF_TRY(gf_pipeline_add(r->arena, r->pipeline, r->customs.steps.items[i]));
    }
  }
  return GF_OK;
}

static gf_status read_config(reader *r) {
  static const char *const iteration_names[] = {"DEFAULT_NUM_ITERS", "ONE", "TWO"};
  int iterations = 0;
  bool fail_on_errors = false, disabled = false;
  GF_TRY(r->config ? check_fields(r->config) : GF_OK);
  GF_TRY(gf_json_read_enum(r->config, "meta_optimizer_iterations", iteration_names,
                           GF_COUNT_OF(iteration_names), &iterations));
  GF_TRY(gf_json_read_bool(r->config, "fail_on_optimizer_errors", &fail_on_errors));
  GF_TRY(gf_json_read_bool(r->config, "disable_meta_optimizer", &disabled));
  GF_TRY(read_steps(r));
  r->pipeline->enters_functions = true;
  r->pipeline->iterations = iterations == 1 ? 1 : 2;
  r->pipeline->steps.count = disabled ? 0 : r->pipeline->steps.count;
  for (size_t i = 0; i < r->pipeline->steps.count; i++) {
    r->pipeline->steps.items[i].ignore_errors = !fail_on_errors;
  }
  return GF_OK;
}

gf_status gf_parse_rewriter_config(gf_arena *arena, const gf_passes *plugins, const cJSON *config,
                                   gf_pipeline *pipeline) {
  *pipeline = (gf_pipeline){};
  reader r = {.arena = arena,
              .plugins = plugins,
              .config = cJSON_IsNull(config) ? NULL : config,
              .pipeline = pipeline};
  return gf_status_prefix(read_config(&r), "rewriter_config");
}
