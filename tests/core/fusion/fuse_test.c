// Selectors, options and the report.
#include "core/base/report.h"
#include "core/fusion/annotations.h"
#include "core/graph/fused.h"
#include "core/inspect/compare.h"
#include "tests/support/fusing.h"

// Two products, of 16 * 64 and 64 * 2 multiply-adds a row, with a Tanh between them.
static gf_module *two_layers(void) {
  return test_module(
      "x = Placeholder() dtype=float shape:shape=[-1,16]; w = Const() float[16,64] random;"
      "read = Identity(w); big = MatMul(x, read); relu = Relu(big); tanh = Tanh(relu);"
      "v = Const() float[64,2] random; small = MatMul(tanh, v); a = Neg(small); y = Neg(a);"
      "spare = Neg(x)");
}

static gf_fuse_options by_names(gf_module *module, gf_selector selector, const char *names) {
  return (gf_fuse_options){.selector = selector, .names = test_names(module, names)};
}

static gf_fuse_options by_border(gf_module *module, const char *inputs, const char *outputs) {
  return (gf_fuse_options){.node_name = "f",
                           .selector = GF_SELECT_BORDER,
                           .border_inputs = test_names(module, inputs),
                           .border_outputs = test_names(module, outputs)};
}

static double number_at(const cJSON *report, const char *path) {
  return test_report_item(report, path)->valuedouble;
}

static void assert_runs_like_two_layers(gf_module *module, int64_t rows) {
  GF_SCRATCH(arena, test_context());
  GF_AUTO_MODULE(original);
  original = two_layers();
  uint64_t seed = 1;
  gf_tensor x = test_random_tensor(&arena, &seed, GF_FLOAT, GF_SHAPE(rows, 16), -1, 1);
  assert_tensors_close(test_run(&arena, module, test_fusion_executors(), "x", &x, "y"),
                       test_run(&arena, original, NULL, "x", &x, "y"), 1e-4);
}

TEST(the_report_accounts_for_every_node) {
  GF_AUTO_MODULE(module);
  module = two_layers();
  const cJSON *report;
  assert_ok(test_fuse(module, "x", "y", by_names(module, GF_SELECT_OP_TYPES, "MatMul Relu Rleu"),
                      &report));
  assert_string_equal(test_report_item(report, "clusters/1/name")->valuestring,
                      "remote_fused_graph/1");
  assert_int_equal(cJSON_GetArraySize(test_report_item(report, "clusters/0/nodes")), 4);
  assert_int_equal(number_at(report, "clusters/0/macs"), 16 * 64);
  assert_int_equal(number_at(report, "clusters/0/border_bytes"), 4 * (16 + 64));
  assert_true(number_at(report, "offloaded_share") == 1);
  assert_contains(test_reason_left_out(report, "tanh"), "op types");
  assert_contains(test_reason_left_out(report, "spare"), "do not need");
  assert_null(test_reason_left_out(report, "w"));
  assert_contains(test_report_item(report, "warnings/0")->valuestring, "did you mean 'Relu'");
  assert_null(gf_graph_find(module->graph, "w"));
  const gf_fused *first = gf_node_fused(test_cluster_of(module->graph, "w"));
  assert_true(gf_shape_equal(&first->outputs[0].shape, &GF_SHAPE(-1, 64)));
  assert_runs_like_two_layers(module, 1);
  assert_runs_like_two_layers(module, 3);
}

TEST(clusters_that_are_not_worth_it_are_dropped) {
  GF_AUTO_MODULE(module);
  module = two_layers();
  const cJSON *report;
  assert_ok(test_fuse(module, "x", "y", (gf_fuse_options){.executor = "costly"}, &report));
  assert_contains(test_reason_left_out(report, "small"), "not worth");
  assert_contains(test_reason_left_out(report, "tanh"), "no Tanh here");
  assert_true(number_at(report, "offloaded_share") == 16.0 / 18);

  assert_ok(test_fuse(module, "x", "y", (gf_fuse_options){}, &report));
  assert_contains(test_reason_left_out(report, "remote_fused_graph/0"), "fused for 'costly'");
  assert_string_equal(gf_node_fused(test_cluster_of(module->graph, "small"))->executor, "cpu");
  assert_int_equal(test_count_ops(module->graph, GF_FUSED_OP), 2);
  assert_ok(test_fuse(module, "x", "y", (gf_fuse_options){}, &report));
  assert_contains(test_report_item(report, "warnings/0")->valuestring, "nothing was fused");
}

TEST(max_clusters_keeps_the_arithmetic) {
  GF_AUTO_MODULE(module);
  module = two_layers();
  gf_fuse_options options = by_names(module, GF_SELECT_NODES, "big small a y");
  options.max_clusters = 1;
  options.min_offloaded_share = 0.9;
  assert_fails(test_fuse(module, "x", "y", options, NULL), GF_UNIMPLEMENTED,
               "heaviest node left out is 'small': max_clusters");
  options.min_offloaded_share = 0.8;
  assert_ok(test_fuse(module, "x", "y", options, NULL));
  assert_non_null(test_cluster_of(module->graph, "big"));
  assert_null(test_cluster_of(module->graph, "small"));
}

TEST(missing_and_disabled_executors) {
  GF_AUTO_MODULE(module);
  module = two_layers();
  const cJSON *report;
  assert_fails(test_fuse(module, "x", "y", (gf_fuse_options){.executor = "cpv"}, NULL),
               GF_INVALID_ARGUMENT, "'cpu'");
  assert_ok(test_fuse(module, "x", "y", (gf_fuse_options){.executor = "off"}, &report));
  assert_contains(test_report_item(report, "warnings/0")->valuestring, "disabled");
  assert_int_equal(gf_graph_live_count(module->graph), 11);
  gf_fuse_options options = by_names(module, GF_SELECT_NODES, "big");
  options.executor = "elsewhere";
  options.node_name = "a:b";
  assert_fails(test_fuse(module, "x", "y", options, NULL), GF_INVALID_ARGUMENT, "node name");
  options.node_name = NULL;
  assert_ok(test_fuse(module, "x", "y", options, NULL));
  assert_string_equal(gf_node_fused(test_cluster_of(module->graph, "big"))->executor, "elsewhere");
}

TEST(a_border_gives_one_cluster_with_its_ports_in_order) {
  GF_AUTO_MODULE(module);
  module = two_layers();
  assert_ok(test_fuse(module, "x", "y", by_border(module, "v relu", "y small"), NULL));
  const gf_node *node = gf_graph_find(module->graph, "f");
  const gf_fused *fused = gf_node_fused(node);
  assert_string_equal(gf_node_producer(module->graph, node, 0)->name, "v");
  assert_string_equal(fused->graph->nodes[fused->outputs[1].edge.node]->name, "small");
  assert_runs_like_two_layers(module, 2);
}

TEST(bad_borders_show_the_path) {
  static const char *const cases[][3] = {{"b", "d", "x -> a -> d"},
                                         {"x c", "d", "a -> b -> c"},
                                         {"a", "a", "does not enclose"},
                                         {"x", "d:1", "port 1"},
                                         {"x", "dd", "border output"}};
  for (size_t i = 0; i < GF_COUNT_OF(cases); i++) {
    GF_AUTO_MODULE(module);
    module = test_module(
        "x = Placeholder() dtype=float; a = Neg(x); b = Neg(a); c = Neg(b); d = Sub(a, c)");
    assert_fails(test_fuse(module, "x", "d", by_border(module, cases[i][0], cases[i][1]), NULL),
                 GF_INVALID_ARGUMENT, cases[i][2]);
  }
}

TEST(an_assert_inside_a_cluster_still_fires) {
  GF_SCRATCH(arena, test_context());
  GF_AUTO_MODULE(module);
  module = test_module(
      "x = Placeholder() dtype=float; zero = Const() float[] 0; ok = Less(zero, x);"
      "check = Assert(ok, x); y = Tanh(x, ^check)");
  assert_ok(test_fuse(module, "x", "y", by_names(module, GF_SELECT_NODES, "ok check"), NULL));
  gf_tensor x = TEST_TENSOR(&arena, GF_FLOAT, GF_SCALAR_SHAPE, 1);
  test_run(&arena, module, test_fusion_executors(), "x", &x, "y");
  x = TEST_TENSOR(&arena, GF_FLOAT, GF_SCALAR_SHAPE, -1);
  gf_tensor *outputs;
  assert_fails(test_try_run(&arena, module, test_fusion_executors(), "x", &x, "y", &outputs),
               GF_INVALID_ARGUMENT, "check");
}

TEST(weights_are_not_copied_for_a_control_edge) {
  for (int selects_no_op = 0; selects_no_op < 2; selects_no_op++) {
    GF_AUTO_MODULE(module);
    module = test_module(
        "x = Placeholder() dtype=float; v = Const() float[] 2; w = Const() float[] 3;"
        "read = Identity(w); all = NoOp(^v, ^read); a = Mul(x, v); t = Tanh(a);"
        "y = Mul(t, read, ^all)");
    const char *ops = selects_no_op ? "Mul NoOp" : "Mul";
    assert_ok(test_fuse(module, "x", "y", by_names(module, GF_SELECT_OP_TYPES, ops), NULL));
    assert_int_equal(test_count_ops(module->graph, "Const"), 0);
    assert_int_equal(
        test_count_ops(gf_node_fused(test_cluster_of(module->graph, "a"))->graph, "Const"), 1);
    assert_int_equal(
        test_count_ops(gf_node_fused(test_cluster_of(module->graph, "y"))->graph, "Const"), 1);
  }
}

TEST(inputs_stay_outside_and_ports_keep_their_types) {
  GF_SCRATCH(arena, test_context());
  GF_AUTO_MODULE(module);
  module = test_module(
      "x = Const() float[3] 0; unused = Const() float[] 0; k = Const() int32[] 1;"
      "top = TopKV2(x, k)");
  assert_ok(test_fuse(module, "x unused", "top:1", (gf_fuse_options){}, NULL));
  assert_null(test_cluster_of(module->graph, "x"));
  assert_non_null(gf_graph_find(module->graph, "unused"));
  assert_string_equal(gf_graph_find(module->graph, "top")->op, "IdentityN");
  gf_tensor x = TEST_TENSOR(&arena, GF_FLOAT, GF_SHAPE(3), 1, 5, 2);
  gf_tensor index = TEST_TENSOR(&arena, GF_INT32, GF_SHAPE(1), 1);
  assert_tensors_close(test_run(&arena, module, test_fusion_executors(), "x", &x, "top:1"), &index,
                       0);
}

TEST(unknown_ops_are_fused_around_or_over) {
  const char *lines =
      "x = Placeholder() dtype=float; a = Neg(x); u = Mystery(a); v = Enigma(u:1); b = Neg(v) "
      "T=float";
  GF_AUTO_MODULE(around);
  GF_AUTO_MODULE(over);
  GF_AUTO_MODULE(between);
  around = test_module("%s", lines);
  over = test_module("%s", lines);
  between = test_module("%s", lines);
  const cJSON *report;
  assert_ok(test_fuse(around, "x", "b", (gf_fuse_options){}, NULL));
  assert_int_equal(test_count_ops(around->graph, GF_FUSED_OP), 2);
  assert_ok(test_fuse(over, "x", "b", by_names(over, GF_SELECT_NODES, "u v"), NULL));
  assert_int_equal(gf_node_fused(test_cluster_of(over->graph, "u"))->outputs[0].dtype, GF_FLOAT);
  assert_ok(test_fuse(between, "x", "b", by_names(between, GF_SELECT_NODES, "a u"), &report));
  assert_contains(test_reason_left_out(report, "u"), "'u:1' would cross a border");
  assert_non_null(test_cluster_of(between->graph, "a"));
}

TEST(shapes_are_recorded_required_or_left_out) {
  GF_AUTO_MODULE(open);
  GF_AUTO_MODULE(bare);
  open = test_module("x = Placeholder() dtype=float; y = Neg(x)");
  assert_fails(test_fuse(open, "x", "y", (gf_fuse_options){.require_shapes = true}, NULL),
               GF_INVALID_ARGUMENT, "'x:0' is unknown");
  bare = two_layers();
  assert_ok(test_fuse(bare, "x", "y", (gf_fuse_options){.without_shapes = true}, NULL));
  gf_edge y = {gf_graph_find(bare->graph, "y")->id, 0};
  assert_int_equal(gf_annotated_fact(bare->graph, y).dtype, GF_UNKNOWN_TYPE);
  assert_ok(test_fuse(bare, "x", "y", (gf_fuse_options){.require_shapes = true}, NULL));
  gf_fact recorded = gf_annotated_fact(bare->graph, y);
  assert_true(gf_shape_equal(&recorded.shape, &GF_SHAPE(-1, 2)));
}

TEST(verdicts_bind_nodes_carry_constants_and_leave_notes) {
  GF_AUTO_MODULE(module);
  module = test_module(
      "x = Placeholder() dtype=float shape:shape=[1,4]; raw = Const() float[4,4] 1; w = Abs(raw);"
      "a = MatMul(x, w); relu = Relu(a); part = Abs(relu); t = Tanh(relu); b = MatMul(t, w);"
      "c = Sub(b, part); y = Sub(c, relu)");
  gf_fuse_options options = by_names(module, GF_SELECT_OP_TYPES, "MatMul Relu Abs Sub");
  options.executor = "costly";
  assert_ok(test_fuse(module, "x", "y", options, NULL));
  const gf_graph *later = gf_node_fused(test_cluster_of(module->graph, "y"))->graph;
  assert_string_equal(gf_graph_find(later, "part")->op, "Abs");
  assert_string_equal(gf_graph_find(later, "w")->op, "Abs");
  assert_string_equal(gf_attr_string(gf_graph_find(later, "relu"), GF_BORDER_NOTE_ATTR), "noted");
  assert_ptr_equal(test_cluster_of(module->graph, "raw"), test_cluster_of(module->graph, "a"));
}

static int clusters_by_placed_arguments(const char *executor, const char *input, gf_shape shape) {
  GF_AUTO_MODULE(module);
  module = two_layers();
  gf_interface interface = test_interface(module, "x", "y");
  assert_false(gf_graph_is_fuse_ready(module->graph, &interface));
  const char *transform = gf_arena_printf(
      &module->arena,
      "place_remote_graph_arguments(remote_fused_graph_executor_name=%s, border_inputs=x, "
      "border_outputs=y, remote_fused_graph_node_name=f, input_types=float, input_shapes=\"2,16\")",
      executor);
  assert_ok(test_transform_with(NULL, module, "x", "y", transform));
  assert_true(gf_graph_is_fuse_ready(module->graph, &interface));
  assert_string_equal(
      gf_attr_string(gf_graph_find(module->graph, "x"), "_remote_fused_graph_node_type"),
      gf_arena_printf(&module->arena, "1,0,0,%s,f:4,0,0", executor));
  interface = test_interface(module, input, "y");
  interface.inputs.items[0].shape = shape;
  gf_fuse_options options = {.executors = test_fusion_executors(), .selector = GF_SELECT_PLACED};
  assert_ok(gf_fuse(test_context(), module->graph, &interface, &options, NULL));
  assert_runs_like_two_layers(module, 2);
  return test_count_ops(module->graph, GF_FUSED_OP);
}

TEST(placed_arguments_hold_only_for_what_they_recorded) {
  assert_int_equal(clusters_by_placed_arguments("cpu", "x", GF_SHAPE(2, 16)), 1);
  assert_int_equal(clusters_by_placed_arguments("cpu", "x", GF_SHAPE(3, 16)), 0);
  assert_int_equal(clusters_by_placed_arguments("cpu", "big", GF_SHAPE(2, 64)), 0);
  assert_int_equal(clusters_by_placed_arguments("elsewhere", "x", GF_SHAPE(2, 16)), 0);
  assert_int_equal(clusters_by_placed_arguments("off", "x", GF_SHAPE(2, 16)), 0);
  GF_AUTO_MODULE(module);
  module = test_module("x = Placeholder() dtype=float _remote_fused_graph_node_type='1,0'");
  assert_fails(test_fuse(module, "x", "x", (gf_fuse_options){.selector = GF_SELECT_PLACED}, NULL),
               GF_INVALID_ARGUMENT, "must be roles");
}

TEST(inlining_undoes_fusion) {
  GF_AUTO_MODULE(original);
  GF_AUTO_MODULE(module);
  GF_AUTO_REPORT(report);
  original = two_layers();
  module = two_layers();
  assert_ok(test_transform_with(NULL, module, "x", "y spare",
                                "fuse_remote_graph(fused_op_types=\"MatMul, Neg\", "
                                "input_types=float, input_shapes=\"1,16\")"));
  assert_int_equal(test_count_ops(module->graph, GF_FUSED_OP), 2);
  assert_ok(test_transform_with(NULL, module, "x", "y spare", "inline_remote_graph"));
  report = cJSON_CreateObject();
  assert_ok(gf_compare_graphs(test_context(), original->graph, module->graph, report));
  assert_int_equal(number_at(report, "difference_count"), 0);
}

TEST(any_allocation_may_fail) {
  GF_AUTO_MODULE(original);
  original = two_layers();
  gf_interface interface = test_interface(original, "x", "y");
  gf_fuse_options options = {.executors = test_fusion_executors(), .executor = "op_list"};
  for (int successes = 0;; successes++) {
    gf_context context = *test_context();
    context.budget = gf_budget_create(NULL, SIZE_MAX, "a test");
    gf_module *copy;
    assert_ok(gf_module_copy(&context, original, &copy));
    gf_budget_fail_after(context.budget, successes);
    gf_status status = gf_fuse(&context, copy->graph, &interface, &options, NULL);
    gf_module_release(copy);
    assert_int_equal(gf_budget_used(context.budget), 0);
    gf_budget_release(context.budget);
    if (!status) {
      assert_true(successes > 5);
      return;
    }
    assert_fails(status, GF_RESOURCE_EXHAUSTED, "");
  }
}

RUN_TESTS(cmocka_unit_test(the_report_accounts_for_every_node),
          cmocka_unit_test(clusters_that_are_not_worth_it_are_dropped),
          cmocka_unit_test(max_clusters_keeps_the_arithmetic),
          cmocka_unit_test(missing_and_disabled_executors),
          cmocka_unit_test(a_border_gives_one_cluster_with_its_ports_in_order),
          cmocka_unit_test(bad_borders_show_the_path),
          cmocka_unit_test(an_assert_inside_a_cluster_still_fires),
          cmocka_unit_test(weights_are_not_copied_for_a_control_edge),
          cmocka_unit_test(inputs_stay_outside_and_ports_keep_their_types),
          cmocka_unit_test(unknown_ops_are_fused_around_or_over),
          cmocka_unit_test(shapes_are_recorded_required_or_left_out),
          cmocka_unit_test(verdicts_bind_nodes_carry_constants_and_leave_notes),
          cmocka_unit_test(placed_arguments_hold_only_for_what_they_recorded),
          cmocka_unit_test(inlining_undoes_fusion), cmocka_unit_test(any_allocation_may_fail))
