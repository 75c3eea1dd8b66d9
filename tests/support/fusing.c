#include "tests/support/fusing.h"

#include <stdlib.h>

#include "core/base/report.h"
#include "core/graph/fused.h"
#include "core/passes/pipeline.h"
#include "core/passes/transform_string.h"
#include "core/plugin/loader.h"
#include "executors/cpu/executor.h"

static void describe(const gf_executor *executor, gf_executor_info *info) {
  *info = (gf_executor_info){
      .enabled = !gf_streq(executor->name, "off"), .reason = "it is a test's", .byte_cost = 1};
}

static gf_status assess(__attribute__((unused)) const gf_executor *executor,
                        __attribute__((unused)) const gf_context *context,
                        __attribute__((unused)) gf_arena *arena, const gf_graph *graph,
                        __attribute__((unused)) const gf_interface *interface,
                        const gf_facts *facts, gf_verdict *verdicts) {
  GF_FOR_EACH_NODE(node, graph) {
    verdicts[node->id] = (gf_verdict){.takes = !gf_node_is(node, "Tanh"),
                                      .reason = "no Tanh here",
                                      .gain = (double)facts->nodes[node->id].macs,
                                      .with_consumers = gf_node_is(node, "Abs"),
                                      .border_note = gf_node_is(node, "Relu") ? "noted" : NULL};
  }
  return GF_OK;
}

static gf_executors executors;
static gf_passes passes;

static void keep(__attribute__((unused)) gf_executor *executor) {}

const gf_executors *test_fusion_executors(void) {
  static const gf_executor_type type = {.describe = describe, .assess = assess, .destroy = keep};
  static gf_executor costly = {.type = &type, .name = "costly", .version = "1"};
  static gf_executor off = {.type = &type, .name = "off", .version = "1"};
  if (executors.count == 0) {
    gf_executor *cpu;
    assert_ok(gf_cpu_executor_create(&cpu));
    assert_ok(gf_executors_add(&executors, cpu));
    assert_ok(gf_executors_add(&executors, &costly));
    assert_ok(gf_executors_add(&executors, &off));
    assert_ok(gf_plugins_load(GF_BUILD_DIR "/examples/op_list_executor.so", &executors, &passes));
    assert_ok(
        gf_plugins_load(GF_BUILD_DIR "/examples/expand_powers_optimizer.so", &executors, &passes));
  }
  return &executors;
}

const gf_passes *test_plugin_passes(void) {
  test_fusion_executors();
  return &passes;
}

gf_fuse_names test_names(gf_module *module, const char *names) {
  char *rest = gf_arena_text(&module->arena, gf_bytes_of(names));
  const char **items = gf_arena_zeroed(&module->arena, strlen(names), sizeof *items);
  size_t count = 0;
  while (rest && *rest) {
    items[count++] = strsep(&rest, " ");
  }
  return (gf_fuse_names){items, count};
}

static void delete_report(void *report) {
  cJSON_Delete(report);
}

gf_status test_fuse(gf_module *module, const char *inputs, const char *outputs,
                    gf_fuse_options options, const cJSON **report) {
  gf_interface interface = test_interface(module, inputs, outputs);
  options.executors = test_fusion_executors();
  cJSON *made;
  GF_TRY(gf_fuse(test_context(), module->graph, &interface, &options, &made));
  if (report) {
    *report = made;
  }
  return gf_arena_defer(&module->arena, delete_report, made);
}

gf_status test_transform_with(const gf_passes *plugins, gf_module *module, const char *inputs,
                              const char *outputs, const char *transforms) {
  gf_interface interface = test_interface(module, inputs, outputs);
  gf_pass_environment environment = {.plugins = plugins, .executors = test_fusion_executors()};
  gf_pipeline pipeline;
  GF_AUTO_REPORT(report);
  report = cJSON_CreateObject();
  GF_TRY(gf_parse_transforms(&module->arena, environment.plugins, transforms, &pipeline));
  return gf_pipeline_run(test_context(), &environment, &pipeline, module, &interface, report);
}

const cJSON *test_report_item(const cJSON *report, const char *path) {
  char *copy = strdup(path);
  for (char *rest = copy; rest && report;) {
    const char *key = strsep(&rest, "/");
    report = cJSON_IsArray(report) ? cJSON_GetArrayItem(report, (int)strtol(key, NULL, 10))
                                   : cJSON_GetObjectItemCaseSensitive(report, key);
  }
  free(copy);
  if (!report) {
    fail_msg("the report has no %s", path);
  }
  return report;
}

const char *test_reason_left_out(const cJSON *report, const char *node) {
  const cJSON *entry;
  cJSON_ArrayForEach(entry, test_report_item(report, "left_out")) {
    if (gf_streq(test_report_item(entry, "node")->valuestring, node)) {
      return test_report_item(entry, "reason")->valuestring;
    }
  }
  return NULL;
}

const gf_node *test_cluster_of(const gf_graph *graph, const char *node) {
  GF_FOR_EACH_NODE(outer, graph) {
    const gf_fused *fused = gf_node_fused(outer);
    const gf_node *inner = fused ? gf_graph_find(fused->graph, node) : NULL;
    if (inner && !gf_node_is_placeholder(inner)) {
      return outer;
    }
  }
  return NULL;
}
