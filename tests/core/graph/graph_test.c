#include "core/graph/editor.h"
#include "core/graph/order.h"
#include "core/graph/prune.h"
#include "tests/support/graph_builder.h"

#define CHAIN \
  "x = Placeholder() dtype=float; hidden = Relu(x); logits = Neg(hidden); spare = Abs(x)"

TEST(an_unknown_name_gives_its_role_and_the_nearest) {
  GF_AUTO_MODULE(module);
  module = test_module(CHAIN);
  gf_interface interface = {};
  assert_fails(
      gf_interface_add_input(&module->arena, module, (gf_feed){.name = "hiden"}, &interface),
      GF_INVALID_ARGUMENT, "input (feed) 'hiden' is not in the graph; did you mean 'hidden'");
  assert_fails(gf_interface_add_output(&module->arena, module, "logit:0", &interface),
               GF_INVALID_ARGUMENT,
               "output (fetch) 'logit:0' is not in the graph; did you mean 'logits'");
  assert_fails(gf_interface_add_target(&module->arena, module, "spar", &interface),
               GF_INVALID_ARGUMENT, "target 'spar' is not in the graph; did you mean 'spare'");
  assert_fails(gf_interface_add_output(&module->arena, module, "logits:1", &interface),
               GF_INVALID_ARGUMENT, "has 1 outputs");
}

TEST(defaults_are_the_sinks_and_their_placeholders) {
  GF_AUTO_MODULE(module);
  module =
      test_module(CHAIN "; idle = Placeholder() dtype=int32; init = NoOp(); c = Const() float 1");
  gf_interface interface = {};
  assert_ok(gf_interface_add_default_outputs(test_context(), &module->arena, module, &interface));
  assert_ok(gf_interface_add_default_inputs(test_context(), &module->arena, module, &interface));
  assert_int_equal(interface.outputs.count, 2);
  assert_string_equal(interface.outputs.items[1].name, "spare");
  assert_int_equal(interface.inputs.count, 1);
  assert_string_equal(interface.inputs.items[0].name, "x");
}

TEST(extraction_stops_at_feeds) {
  GF_AUTO_MODULE(module);
  module = test_module(CHAIN);
  gf_interface interface = test_interface(module, "hidden", "logits"), mapped;
  gf_graph *graph;
  assert_ok(
      gf_graph_extract(test_context(), &module->arena, module->graph, &interface, &graph, &mapped));
  assert_int_equal(graph->node_count, 2);
  assert_string_equal(graph->nodes[0]->op, "Placeholder");
  assert_int_equal(mapped.inputs.items[0].dtype, GF_FLOAT);
  assert_string_equal(graph->nodes[mapped.outputs.items[0].edge.node]->name, "logits");
}

TEST(a_cycle_is_shown) {
  GF_AUTO_MODULE(module);
  module = test_module("a = Relu(c); b = Relu(a); c = Relu(b)");
  gf_order order;
  assert_fails(gf_graph_order(test_context(), &module->arena, module->graph, &order),
               GF_INVALID_ARGUMENT, "cycle: a -> b -> c -> a");
}

TEST(replacing_keeps_pinned_names_and_control_edges) {
  GF_AUTO_MODULE(module);
  module = test_module(CHAIN "; anchor = Neg(x); waits = Relu(anchor, ^anchor)");
  gf_graph *graph = module->graph;
  gf_interface interface = test_interface(module, "x", "logits waits");
  gf_editor editor;
  assert_ok(gf_editor_open(test_context(), &module->arena, graph, &interface, &editor));
  const char *names[] = {"logits", "anchor"};
  for (size_t i = 0; i < GF_COUNT_OF(names); i++) {
    assert_ok(gf_editor_replace(&editor, gf_graph_find(graph, names[i]), &(gf_edge){0, 0},
                                &(gf_dtype){GF_FLOAT}, 1));
    assert_string_equal(gf_graph_find(graph, names[i])->op, "Identity");
  }
  assert_null(gf_graph_find(graph, "hidden"));
  assert_int_equal(gf_graph_find(graph, "waits")->inputs[0].node, 0);
  assert_int_equal(gf_editor_use_count(&editor, 0), 4);
}

RUN_TESTS(cmocka_unit_test(an_unknown_name_gives_its_role_and_the_nearest),
          cmocka_unit_test(defaults_are_the_sinks_and_their_placeholders),
          cmocka_unit_test(extraction_stops_at_feeds), cmocka_unit_test(a_cycle_is_shown),
          cmocka_unit_test(replacing_keeps_pinned_names_and_control_edges))
