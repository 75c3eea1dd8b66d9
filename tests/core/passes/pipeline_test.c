// Transform strings, RewriterConfigs, and how the pipeline treats passes.
#include "core/passes/registry.h"
#include "core/passes/transform_string.h"
#include "tests/support/passes.h"

#define GRAPH "x = Placeholder() dtype=float shape:shape=[2]; i = Identity(x); y = Neg(i)"

static char trace[256];

static void note(const char *text) {
  strncat(trace, text, sizeof trace - strlen(trace) - 1);
}

static gf_status trace_init(gf_pass_call *call) {
  note("init");
  for (size_t i = 0; i < call->parameters.count; i++) {
    note(" ");
    note(call->parameters.items[i].value);
  }
  return GF_OK;
}

static gf_status trace_run(gf_pass_call *call) {
  note(gf_graph_find(call->graph, "i") ? ", run" : ", run after");
  return GF_OK;
}

static void trace_feedback(gf_pass_call *call, double result) {
  note(result < 1 && !gf_graph_find(call->graph, "i") ? ", smaller" : ", same");
}

static gf_status vandalise(gf_pass_call *call) {
  gf_node_set_op(gf_graph_find(call->graph, "y"), "Abs");
  return gf_invalid("it went wrong");
}

static const gf_pass tracer = {"tracer", "", "*", trace_init, trace_run, trace_feedback};
static const gf_pass vandal = {"vandal", .run = vandalise};
static const gf_passes plugins = {{&tracer, &vandal}, 2};
static const gf_pass_environment environment = {.plugins = &plugins};

static const char *passes_run(gf_arena *arena, const test_rewriting *t) {
  const char *names = "";
  const cJSON *entry;
  cJSON_ArrayForEach(entry, cJSON_GetObjectItem(t->report, "passes")) {
    names =
        gf_arena_printf(arena, "%s%s%s ", names, cJSON_GetObjectItem(entry, "name")->valuestring,
                        cJSON_HasObjectItem(entry, "skipped") ? "?" : "");
  }
  return names;
}

TEST(strings_parse_as_people_write_them) {
  GF_SCRATCH(arena, test_context());
  gf_pipeline pipeline;
  assert_ok(gf_parse_transforms(&arena, NULL,
                                "\n remove_nodes( op = A,op=\"B, (C)\"\r\n ignore_errors=true) \\\n"
                                "set_device(device=/gpu:0) remove_device()",
                                &pipeline));
  assert_int_equal(pipeline.steps.count, 3);
  const gf_pipeline_step *steps = pipeline.steps.items;
  assert_true(steps[0].ignore_errors && steps[0].parameters.count == 2);
  assert_string_equal(steps[0].parameters.items[1].value, "B, (C)");
  assert_string_equal(steps[1].parameters.items[0].value, "/gpu:0");
}

TEST(mistakes_are_named) {
  static const char *const cases[][2] = {
      {"fold_constant", "did you mean 'fold_constants'"},
      {"remove_nodes(op=A", "the text ends"},
      {"remove_nodes(op=\"A)", "never closed"},
      {"remove_nodes(op=\xe2\x80\x9c"
       "A\xe2\x80\x9d)",
       "plain quotes"},
      {"strip_unused_nodes(shape=1,3)", "needs quotes"},
      {"fold_constants(ignore_errors=maybe)", "true or false"},
      {"round_weights(num_steps=2, num_steps=3)", "takes one value"},
      {"{\"optimizers\": [\"constfould\"]}", "did you mean 'constfold'"},
      {"{\"constant_fold\": \"OFF\"}", "did you mean 'constant_folding'"},
      {"{\"remapping\": false}", "\"ON\" or \"OFF\""},
      {"{\"custom_optimizers\": [{\"name\": \"nobody\"}]}", "unknown optimizer 'nobody'"},
      {"{\"custom_optimizers\": [{\"name\": \"loop\", \"parameter_map\": {\"a\": {\"s\": "
       "\"Relu\"}}}]}",
       "base64"},
  };
  TEST_REWRITING(t, "x", "y", test_module(GRAPH));
  for (size_t i = 0; i < GF_COUNT_OF(cases); i++) {
    assert_fails(test_try_passes(&t, cases[i][0]), GF_INVALID_ARGUMENT, cases[i][1]);
  }
  test_passes(&t, "remove_nodes(op=Identity, max_input=2)");
  assert_true(test_warned(&t, "did you mean 'max_inputs'"));
}

TEST(an_ignored_failure_changes_nothing) {
  TEST_REWRITING(t, "x", "y", test_module(GRAPH));
  t.environment = &environment;
  assert_fails(test_try_passes(&t, "vandal"), GF_INVALID_ARGUMENT, "vandal: it went wrong");
  test_passes(&t, "vandal(ignore_errors=true) remove_nodes(op=Identity)");
  assert_ops(&t, "Neg Placeholder");
  assert_true(test_warned(&t, "it went wrong"));
  test_passes(&t, "{\"optimizers\": [\"vandal\"]}");
  assert_fails(
      test_try_passes(&t, "{\"optimizers\": [\"vandal\"], \"failOnOptimizerErrors\": true}"),
      GF_INVALID_ARGUMENT, "it went wrong");
}

TEST(a_listed_custom_optimizer_runs_in_each_iteration) {
  TEST_REWRITING(t, "x", "y", test_module(GRAPH));
  t.environment = &environment;
  trace[0] = '\0';
  test_passes(&t,
              "{\"optimizers\": [\"tracer\", \"pruning\"], \"meta_optimizer_iterations\": \"TWO\","
              "\"customOptimizers\": [{\"name\": \"tracer\", \"parameterMap\": {"
              "\"a\": {\"s\": \"UmVsdQ==\"}, \"b\": {\"list\": {\"i\": [\"1\", 2]}},"
              "\"c\": {\"b\": true}, \"d\": \"plain\"}}]}");
  assert_string_equal(trace, "init Relu 1 2 true plain, run, run after, smaller");
  const cJSON *second = cJSON_GetArrayItem(cJSON_GetObjectItem(t.report, "passes"), 1);
  assert_int_equal(cJSON_GetObjectItem(second, "nodes_before")->valueint, 3);
  assert_int_equal(cJSON_GetObjectItem(second, "nodes_after")->valueint, 2);
}

TEST(toggles_choose_the_optimizers) {
  GF_SCRATCH(arena, test_context());
  TEST_REWRITING(t, "x", "y", test_module(GRAPH));
  t.environment = &environment;
  test_passes(&t, "{\"meta_optimizer_iterations\": 1}");
  assert_string_equal(passes_run(&arena, &t),
                      "pruning function constfold shape remap arithmetic "
                      "loop dependency layout? memory? ");
  test_passes(&t,
              "{\"meta_optimizer_iterations\": \"ONE\", \"disable_model_pruning\": true,"
              "\"debug_stripper\": \"ON\", \"remapping\": \"OFF\", \"layoutOptimizer\": 2,"
              "\"memory_optimization\": \"NO_MEM_OPT\", \"auto_parallel\": {\"enable\": true},"
              "\"custom_optimizers\": [{\"name\": \"tracer\"}]}");
  assert_string_equal(passes_run(&arena, &t),
                      "function debug_stripper constfold shape arithmetic "
                      "loop dependency autoparallel? tracer ");
  test_passes(&t, "{\"disable_meta_optimizer\": true}");
  assert_string_equal(passes_run(&arena, &t), "");
}

TEST(a_plugin_cannot_take_a_name) {
  gf_passes own = {0};
  assert_fails(gf_passes_add(&own, &(gf_pass){"remap"}), GF_INVALID_ARGUMENT, "already");
}

RUN_TESTS(cmocka_unit_test(strings_parse_as_people_write_them),
          cmocka_unit_test(mistakes_are_named),
          cmocka_unit_test(an_ignored_failure_changes_nothing),
          cmocka_unit_test(a_listed_custom_optimizer_runs_in_each_iteration),
          cmocka_unit_test(toggles_choose_the_optimizers),
          cmocka_unit_test(a_plugin_cannot_take_a_name))
