// The transforms that change nodes, or put others in their place.
#include "tests/support/passes.h"

#define X "x = Placeholder() dtype=float shape:shape=[-1,6,6,2];"
#define W "w = Const() float[3,3,2,2] random;"
#define VALID " strides=[1,1,1,1] padding='VALID'"

static bool has_attr(const test_rewriting *t, const char *name, const char *attr) {
  const gf_node *node = test_result_node(t, name);
  return gf_attrs_find(node->attrs, node->attr_count, attr) != NULL;
}

TEST(devices_change_on_nodes_without_attributes) {
  TEST_REWRITING(t, "", "b", test_module("a = Mystery(); b = Mystery(a); unneeded = Mystery()"));
  gf_graph_find(t.before->graph, "a")->device = "/gpu:0";
  assert_ok(test_try_passes(&t, "set_device(device=\"/cpu:0\", if_default=true)"));
  assert_string_equal(test_result_node(&t, "a")->device, "/gpu:0");
  assert_string_equal(test_result_node(&t, "b")->device, "/cpu:0");
  assert_ok(test_try_passes(&t, "remove_device"));
  assert_ops(&t, "Mystery*3");
  assert_string_equal(test_result_node(&t, "a")->device, "");
}

TEST(attributes_and_ops_are_edited) {
  TEST_REWRITING(t, "x", "y", test_module(X "m = Mystery(x) k=1; y = LeakyRelu(x) k=2"));
  assert_ok(test_try_passes(&t,
                            "add_default_attributes remove_attribute(attribute_name=k,"
                            "op_name=Mystery)"));
  assert_true(has_attr(&t, "y", "alpha") && has_attr(&t, "y", "k") && !has_attr(&t, "m", "k"));
  assert_ok(test_try_passes(&t,
                            "rename_attribute(old_attribute_name=k, new_attribute_name=j) "
                            "rename_op(old_op_name=Mystery, new_op_name=Riddle)"));
  assert_ops(&t, "LeakyRelu Placeholder Riddle");
  assert_int_equal(gf_attr_int(test_result_node(&t, "m"), "j"), 1);
  assert_false(has_attr(&t, "y", "k"));
}

TEST(concat_is_backported) {
  TEST_REWRITING(t, "x", "y",
                 test_module(X "n = Neg(x); axis = Const() int64[] -1; y = ConcatV2(x, n, axis)"));
  test_passes(&t, "backport_concatv2 fold_constants");
  assert_ops(&t, "Concat Const Neg Placeholder");
}

TEST(tensor_arrays_are_backported) {
  TEST_REWRITING(t, "x", "y",
                 test_module(X "n = Const() int32[] 1; i = Const() int32[] 0;"
                               "a = TensorArrayV3(n) dtype=float identical_element_shapes=true;"
                               "h = Identity(a); f = TensorArrayWriteV3(h, i, x, a:1);"
                               "y = TensorArrayReadV3(a, i, f) dtype=float"));
  test_passes(&t, "backport_tensor_array_v3");
  assert_ops(&t, "Const*3 Identity Placeholder TensorArrayReadV2 TensorArrayV2 TensorArrayWriteV2");
  assert_int_equal(t.after->graph->producer, 25);
}

TEST(atrous_convolutions_are_flattened) {
  static const char *const cases[][4] = {
      {"Conv2D", "3 3 3 3", "0", "Const Conv2D Placeholder"},
      {"Conv2D", "0 3 0 3", "0", "Const*2 Conv2D Pad Placeholder"},
      {"DepthwiseConv2dNative", "3 6 3 6", "0 3 0 3", "Const DepthwiseConv2dNative Placeholder"},
  };
  for (size_t i = 0; i < GF_COUNT_OF(cases); i++) {
    TEST_REWRITING(t, "x", "y",
                   test_module(X W "r = Const() int32[2] 3; p = Const() int32[2,2] %s;"
                                   "k = Const() int32[2,2] %s; s = SpaceToBatchND(x, r, p);"
                                   "c = %s(s, w)" VALID "; y = BatchToSpaceND(c, r, k)",
                               cases[i][1], cases[i][2], cases[i][0]));
    test_passes(&t, "flatten_atrous_conv");
    assert_ops(&t, cases[i][3]);
  }
}

TEST(padding_and_resizing_join_convolutions) {
  static const char *const cases[][3] = {
      {"m = MirrorPad(x, p) mode='SYMMETRIC'", "fuse_pad_and_conv", "FusedPadConv2D"},
      {"m = ResizeBilinear(x, s) align_corners=true", "fuse_resize_and_conv",
       "FusedResizeAndPadConv2D"},
      {"r = ResizeBilinear(x, s); m = MirrorPad(r, p) mode='REFLECT'", "fuse_resize_pad_and_conv",
       "FusedResizeAndPadConv2D"},
      {"m = ResizeBilinear(x, s) half_pixel_centers=true", "fuse_resize_and_conv", "Conv2D"},
  };
  for (size_t i = 0; i < GF_COUNT_OF(cases); i++) {
    TEST_REWRITING(t, "x", "y",
                   test_module("x = Placeholder() dtype=float shape:shape=[1,6,6,2];" W
                               "p = Const() int32[4,2] 0 0 1 2 2 1 0 0;"
                               "s = Const() int32[2] 9 5; %s; y = Conv2D(m, w)" VALID,
                               cases[i][0]));
    test_passes(&t, cases[i][1]);
    assert_string_equal(test_result_node(&t, "y")->op, cases[i][2]);
  }
}

TEST(logging_follows_the_chosen_nodes) {
  TEST_REWRITING(t, "x", "y", test_module(X "a/n = Neg(x); b/n = Neg(a/n); y = Abs(b/n)"));
  test_passes(&t,
              "insert_logging(op=Neg, prefix=a/, show_op=true, show_name=true, message=\"m:\")");
  assert_ops(&t, "Abs Neg*2 Placeholder Print");
  const gf_node *print = gf_node_producer(t.after->graph, test_result_node(&t, "b/n"), 0);
  assert_string_equal(gf_attr_string(print, "message"), ";Neg;;a/n__print__;m:");
  test_passes(&t, "insert_logging(op=Abs)");
  assert_string_equal(test_result_node(&t, "y")->op, "Print");
}

TEST(names_are_obfuscated) {
  TEST_REWRITING(t, "x", "0",
                 test_module(X "secret = Neg(x); hidden = Abs(secret); 0 = Neg(hidden)"));
  gf_bytes group = gf_bytes_of("loc:@secret");
  assert_ok(gf_node_set_attr(t.before->graph, gf_graph_find(t.before->graph, "0"),
                             (gf_attr){.name = "_class",
                                       .kind = GF_ATTR_STRING,
                                       .is_list = true,
                                       .count = 1,
                                       .strings = &group}));
  test_passes(&t, "obfuscate_names");
  GF_FOR_EACH_NODE(node, t.after->graph) {
    assert_int_equal(strlen(node->name), 1);
  }
  gf_attr groups = gf_attr_list(test_result_node(&t, "0"), "_class", GF_ATTR_STRING);
  assert_int_equal(groups.count, 1);
  assert_string_equal(test_result_node(&t, (const char *)groups.strings[0].data + 5)->op, "Neg");
}

TEST(weights_are_rounded_to_bucket_centres) {
  TEST_REWRITING(t, "", "w small",
                 test_module("w = Const() float[16] 0 0.9 1 2.2 4; small = Const() float[2] 0 1"));
  assert_ok(test_try_passes(&t, "round_weights(num_steps=4)"));
  const double centres[] = {0.5, 0.5, 1.5, 2.5, 3.5, 3.5};
  for (size_t i = 0; i < GF_COUNT_OF(centres); i++) {
    assert_true(gf_constant_real(gf_node_constant(test_result_node(&t, "w")), i) == centres[i]);
  }
  assert_true(gf_constant_real(gf_node_constant(test_result_node(&t, "small")), 1) == 1);
  assert_fails(test_try_passes(&t, "round_weights(num_steps=0)"), GF_INVALID_ARGUMENT, "num_steps");
}

TEST(gathers_become_lookups) {
  TEST_REWRITING(t, "i", "y z",
                 test_module("i = Placeholder() dtype=int32 shape:shape=[3,5];"
                             "w = Const() float[4,1] 0.2 0 1e-7 0; read = Identity(w);"
                             "axis = Const() int32[] 0; y = GatherV2(read, i, axis);"
                             "z = Gather(w, i)"));
  test_passes(&t, "sparsify_gather");
  assert_ops(&t,
             "Cast*2 Const*6 ExpandDims*2 HashTable InitializeTable LookupTableFind*2 NoOp "
             "Placeholder");
  assert_int_equal(gf_node_constant(test_result_node(&t, "w/values"))->shape.dims[0], 2);
  assert_int_equal(test_result_node(&t, "group_deps")->control_count, 1);
}

RUN_TESTS(cmocka_unit_test(devices_change_on_nodes_without_attributes),
          cmocka_unit_test(attributes_and_ops_are_edited), cmocka_unit_test(concat_is_backported),
          cmocka_unit_test(tensor_arrays_are_backported),
          cmocka_unit_test(atrous_convolutions_are_flattened),
          cmocka_unit_test(padding_and_resizing_join_convolutions),
          cmocka_unit_test(logging_follows_the_chosen_nodes),
          cmocka_unit_test(names_are_obfuscated),
          cmocka_unit_test(weights_are_rounded_to_bucket_centres),
          cmocka_unit_test(gathers_become_lookups))
