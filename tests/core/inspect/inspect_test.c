#include <math.h>

#include "core/base/report.h"
#include "core/inspect/compare.h"
#include "core/inspect/summary.h"
#include "tests/support/fusing.h"

#define LAYER                                                                     \
  "x = Placeholder() dtype=float shape:shape=[2,3]; w = Const() float[3,500] %s;" \
  "product = MatMul(x, w) %s; y = Tanh(product%s)"

static const char *text_at(const cJSON *report, const char *path) {
  return test_report_item(report, path)->valuestring;
}

TEST(a_summary_gives_counts_costs_shapes_and_refusals) {
  GF_AUTO_MODULE(module);
  GF_AUTO_REPORT(report);
  module = test_module(LAYER "; z = Mystery(y)", "1", "", ", ^x");
  gf_interface interface = test_interface(module, "x", "y z");
  assert_ok(
      gf_summarize(test_context(), module->graph, &interface, test_fusion_executors(), &report));
  assert_int_equal(test_report_item(report, "macs")->valueint, 2 * 3 * 500);
  assert_int_equal(test_report_item(report, "parameters")->valueint, 1500);
  assert_int_equal(test_report_item(report, "parameter_bytes")->valueint, 6000);
  assert_int_equal(test_report_item(report, "ops/MatMul")->valueint, 1);
  assert_int_equal(test_report_item(report, "outputs/0/shape/1")->valueint, 500);
  assert_string_equal(text_at(report, "inputs/0/datatype"), "FP32");
  assert_string_equal(text_at(report, "unknown_ops/0"), "Mystery");
  assert_string_equal(text_at(report, "executors/1/cannot_take/0/node"), "y");
  assert_true(cJSON_IsFalse(test_report_item(report, "fuse_ready")));

  GF_AUTO_BUFFER text = gf_buffer_make(NULL, SIZE_MAX, "text");
  assert_ok(gf_print_summary(test_context(), module->graph, true, &text));
  gf_buffer_append(&text, "", 1);
  assert_contains((char *)text.data,
                  "Found 1 possible inputs: (name=x, type=float(1), shape=[2,3])");
  assert_contains((char *)text.data, "Found 1 possible outputs: (name=z, op=Mystery)");
  assert_contains((char *)text.data,
                  "1500 (1.50k) const parameters, 0 (0) variable parameters, and 1 ");
  assert_contains((char *)text.data, "y (Tanh): [product, ^x]");
}

TEST(a_graph_whose_shapes_clash_is_still_described) {
  GF_AUTO_MODULE(module);
  GF_AUTO_REPORT(report);
  module = test_module(LAYER, "1", "transpose_a=true", "");
  gf_interface interface = test_interface(module, "x", "y");
  assert_ok(gf_summarize(test_context(), module->graph, &interface, NULL, &report));
  assert_contains(text_at(report, "warnings/0"), "product");
}

TEST(graphs_are_compared_inside_fused_nodes_too) {
  static const char *const cases[][4] = {
      {"1 1", "transpose_a=false _note='x'", "", NULL},
      {"1 2", "", "", "has different values"},
      {"1", "", ", ^w", "control input 'w' is only in the second"},
      {"1", "grad_a=true", "", "and true in the second"}};
  for (size_t i = 0; i < 2 * GF_COUNT_OF(cases); i++) {
    const char *const *parts = cases[i / 2];
    GF_AUTO_MODULE(a);
    GF_AUTO_MODULE(b);
    GF_AUTO_REPORT(report);
    a = test_module(LAYER, "1", "", "");
    b = test_module(LAYER, parts[0], parts[1], parts[2]);
    if (i % 2) {
      assert_ok(test_fuse(a, "x", "y", (gf_fuse_options){}, NULL));
      assert_ok(test_fuse(b, "x", "y", (gf_fuse_options){}, NULL));
    }
    report = cJSON_CreateObject();
    assert_ok(gf_compare_graphs(test_context(), a->graph, b->graph, report));
    assert_int_equal(cJSON_IsTrue(test_report_item(report, "equal")), !parts[3]);
    if (parts[3]) {
      assert_contains(text_at(report, "differences/0/difference"), parts[3]);
    }
  }
}

TEST(outputs_get_error_figures) {
  GF_SCRATCH(arena, test_context());
  GF_AUTO_REPORT(report);
  const char *names[] = {"close", "same", "nan", "other"};
  gf_tensor a[] = {TEST_TENSOR(&arena, GF_FLOAT, GF_SHAPE(2, 2), 6, 8, 0, 0),
                   TEST_TENSOR(&arena, GF_FLOAT, GF_SHAPE(2), NAN, INFINITY),
                   TEST_TENSOR(&arena, GF_FLOAT, GF_SHAPE(1), 1),
                   TEST_TENSOR(&arena, GF_FLOAT, GF_SHAPE(1), 1)};
  gf_tensor b[] = {TEST_TENSOR(&arena, GF_FLOAT, GF_SHAPE(2, 2), 6, 8, 0, 1), a[1],
                   TEST_TENSOR(&arena, GF_FLOAT, GF_SHAPE(1), NAN), a[0]};
  report = cJSON_CreateObject();
  assert_ok(gf_compare_outputs(names, a, b, GF_COUNT_OF(names), report));
  assert_true(test_report_item(report, "outputs/0/max_abs_error")->valuedouble == 1);
  assert_true(test_report_item(report, "outputs/0/sqnr_db")->valuedouble == 20);
  assert_true(test_report_item(report, "outputs/0/top1_agreement")->valuedouble == 0.5);
  assert_string_equal(text_at(report, "outputs/1/sqnr_db"), "Infinity");
  assert_string_equal(text_at(report, "outputs/2/max_abs_error"), "Infinity");
  assert_contains(text_at(report, "outputs/3/difference"), "[2,2]");
}

RUN_TESTS(cmocka_unit_test(a_summary_gives_counts_costs_shapes_and_refusals),
          cmocka_unit_test(a_graph_whose_shapes_clash_is_still_described),
          cmocka_unit_test(graphs_are_compared_inside_fused_nodes_too),
          cmocka_unit_test(outputs_get_error_figures))
