// Each recogniser's description is evaluated here, and compared with running the graph.
#include <math.h>

#include "core/patterns/activation.h"
#include "core/patterns/match.h"
#include "core/patterns/padding.h"
#include "tests/support/graph_builder.h"

enum { CHANNELS = 3, NO_ACTIVATION = -1 };

#define GRAPH "x = Placeholder() dtype=float shape:shape=[2,3,3,3]; %s"

static gf_view *open_view(gf_arena *arena, gf_module *module, const char *inputs) {
  gf_interface interface = test_interface(module, inputs, "y");
  gf_facts *facts = gf_arena_zeroed(arena, 1, sizeof *facts);
  gf_view *view;
  assert_ok(
      gf_graph_infer(test_context(), arena, module->graph, &interface, GF_INFER_STRICT, facts));
  assert_ok(gf_view_open(test_context(), arena, module->graph, &interface, facts, &view));
  return view;
}

static double activate(const gf_activation *a, double x, int64_t channel) {
  double ramp = fmin(fmax(a->alpha * x + a->beta, a->low), a->high);
  switch (a->kind) {
    case GF_ACTIVATION_CLAMP:
      return fmin(fmax(x, a->low), a->high);
    case GF_ACTIVATION_LEAKY:
      return x > 0 ? x : a->alpha * x;
    case GF_ACTIVATION_PRELU:
      return x > 0 ? x : a->slopes.values[channel] * x;
    case GF_ACTIVATION_SIGMOID:
      return 1 / (1 + exp(-x));
    case GF_ACTIVATION_TANH:
      return tanh(x);
    case GF_ACTIVATION_MISH:
      return x * tanh(log1p(exp(x)));
    case GF_ACTIVATION_SWISH:
      return x / (1 + exp(-a->beta * x));
    case GF_ACTIVATION_HARD_SIGMOID:
      return ramp;
    case GF_ACTIVATION_HARD_SWISH:
      return x * ramp;
    case GF_ACTIVATION_GELU:
      return x / 2 * (1 + erf(x / sqrt(2)));
    default:
      return x / 2 * (1 + tanh(sqrt(2 / M_PI) * (x + 0.044715 * x * x * x)));
  }
}

#define CONSTANTS                                                                         \
  "zero = Const() float[] 0; one = Const() float[] 1; three = Const() float[] 3;"         \
  "six = Const() float[] 6; half = Const() float[] 0.5; sixth = Const() float[] 0.16667;" \
  "root = Const() float[] 1.4142135; c = Const() float[] 0.044715;"                       \
  "k = Const() float[] 0.7978845608; slopes = Const() float[3] 0.1 -0.2 0.7;"             \
  "steep = Const() float[3] 0.1 2 0.7;"

static const struct {
  int kind;
  const char *lines;
} spellings[] = {
    {GF_ACTIVATION_CLAMP, "y = Relu6(x)"},
    {GF_ACTIVATION_CLAMP, "a = Maximum(half, x); y = Minimum(a, three)"},
    {GF_ACTIVATION_CLAMP, "y = ClipByValue(x, half, one)"},
    {GF_ACTIVATION_SIGMOID, "y = Sigmoid(x)"},
    {GF_ACTIVATION_TANH, "i = Identity(x); y = Tanh(i)"},
    {GF_ACTIVATION_LEAKY, "y = LeakyRelu(x) alpha=0.3"},
    {GF_ACTIVATION_LEAKY, "a = Mul(half, x); y = Maximum(a, x)"},
    {GF_ACTIVATION_PRELU,
     "p = Relu(x); n = Neg(x); r = Relu(n); s = Neg(slopes); m = Mul(s, r);"
     "y = AddV2(p, m)"},
    {GF_ACTIVATION_PRELU,
     "p = Relu(x); a = Abs(x); d = Sub(x, a); m = Mul(slopes, d);"
     "h = Mul(m, half); y = Add(h, p)"},
    {GF_ACTIVATION_PRELU,
     "p = Maximum(x, zero); n = Minimum(x, zero); m = Mul(n, steep);"
     "y = Sub(p, m)"},
    {GF_ACTIVATION_PRELU, "g = Greater(x, zero); m = Mul(x, steep); y = Select(g, x, m)"},
    {GF_ACTIVATION_SWISH,
     "b = Mul(three, x); s = Sigmoid(b); i = IdentityN(s, x); y = Mul(i:1, i)"},
    {GF_ACTIVATION_HARD_SIGMOID, "a = AddV2(x, three); r = Relu6(a); y = RealDiv(r, six)"},
    {GF_ACTIVATION_HARD_SIGMOID,
     "m = Mul(x, sixth); a = Add(m, half); l = Minimum(a, one);"
     "y = Maximum(l, zero)"},
    {GF_ACTIVATION_HARD_SWISH,
     "a = AddV2(x, three); r = Relu6(a); d = RealDiv(r, six);"
     "y = Mul(x, d)"},
    {GF_ACTIVATION_HARD_SWISH,
     "a = AddV2(three, x); r = Relu6(a); m = Mul(r, x); y = Mul(m, sixth)"},
    {GF_ACTIVATION_GELU,
     "h = Mul(half, x); d = RealDiv(x, root); e = Erf(d); a = AddV2(one, e);"
     "y = Mul(h, a)"},
    {GF_ACTIVATION_GELU,
     "n = Neg(x); d = RealDiv(n, root); e = Erfc(d); m = Mul(x, e);"
     "y = Mul(half, m)"},
    {GF_ACTIVATION_GELU_TANH,
     "p = Pow(x, three); q = Mul(c, p); s = AddV2(x, q); m = Mul(k, s);"
     "t = Tanh(m); a = AddV2(one, t); h = Mul(half, a); y = Mul(x, h)"},
    {GF_ACTIVATION_GELU_TANH,
     "p = Mul(c, x); q = Mul(p, x); s = AddV2(one, q); l = Mul(x, k);"
     "m = Mul(l, s); t = Tanh(m); a = AddV2(t, one); h = Mul(half, x);"
     "y = Mul(h, a)"},
    {GF_ACTIVATION_MISH, "s = Softplus(x); t = Tanh(s); y = Mul(t, x)"},
    {NO_ACTIVATION, "n = Neg(x); s = Softplus(n); t = Tanh(s); y = Mul(t, x)"},
    {NO_ACTIVATION, "m = Mul(x, steep); y = Maximum(x, m)"},
    {NO_ACTIVATION, "n = Abs(x); s = Sigmoid(n); y = Mul(x, s)"},
    {NO_ACTIVATION, "s = Sigmoid(x); m = Mul(x, s); y = Mul(m, half)"},
    {NO_ACTIVATION, "h = Mul(half, x); e = Erf(x); a = AddV2(one, e); y = Mul(h, a)"},
    {NO_ACTIVATION, "wide = Const() float[1,1,1,1,1] 0; y = Maximum(x, wide)"},
};

TEST(activations_are_described_as_they_compute) {
  for (size_t i = 0; i < GF_COUNT_OF(spellings); i++) {
    GF_SCRATCH(arena, test_context());
    GF_AUTO_MODULE(module);
    module = test_module(CONSTANTS GRAPH, spellings[i].lines);
    gf_activation found;
    bool known = gf_recognise_activation(open_view(&arena, module, "x"),
                                         gf_graph_find(module->graph, "y"), &found);
    if ((known ? (int)found.kind : NO_ACTIVATION) != spellings[i].kind) {
      fail_msg("misread: %s", spellings[i].lines);
    }
    if (known) {
      uint64_t seed = i;
      gf_tensor x = test_random_tensor(&arena, &seed, GF_FLOAT, GF_SHAPE(2, 3, 3, 3), -7, 7);
      const gf_tensor *y = test_run(&arena, module, NULL, "x", &x, "y");
      for (int64_t e = 0; e < gf_tensor_elements(&x); e++) {
        gf_tensor_set_real(&x, e, activate(&found, gf_tensor_real(&x, e), e % CHANNELS));
      }
      assert_string_equal(module->graph->nodes[found.input.node]->name, "x");
      assert_tensors_close(&x, y, 1e-5);
    }
  }
}

#define VECTORS "a = Const() float[3] 1.5 -2 3; b = Const() float[3] 0.5 1 4;"

TEST(affine_maps_are_described_as_they_compute) {
  static const struct {
    int axis;
    const char *lines;
  } cases[] = {
      {3, "y = Mul(a, x)"},
      {3, "y = Sub(a, x)"},
      {3, "y = Sub(x, a)"},
      {3, "r = Rsqrt(b); i = Identity(r); y = RealDiv(x, i)"},
      {1, "s = Const() int32[3] 3 1 1; r = Reshape(a, s); y = AddV2(x, r)"},
      {1, "y = BiasAdd(x, a) data_format='NCHW'"},
      {GF_NO_AXIS, "y = Neg(x)"},
      {1, "y = FusedBatchNormV3(x, a, b, a, b) is_training=false data_format='NCHW' epsilon=0.5"},
      {3,
       "y = BatchNormWithGlobalNormalization(x, a, b, b, a) variance_epsilon=0.1 "
       "scale_after_normalization=false"},
  };
  for (size_t i = 0; i < GF_COUNT_OF(cases); i++) {
    GF_SCRATCH(arena, test_context());
    GF_AUTO_MODULE(module);
    module = test_module(VECTORS GRAPH, cases[i].lines);
    gf_channel_affine affine;
    assert_true(gf_recognise_channel_affine(open_view(&arena, module, "x"),
                                            gf_graph_find(module->graph, "y"), &affine));
    assert_int_equal(affine.axis, cases[i].axis);
    uint64_t seed = i;
    gf_tensor x = test_random_tensor(&arena, &seed, GF_FLOAT, GF_SHAPE(2, 3, 3, 3), -2, 2);
    const gf_tensor *y = test_run(&arena, module, NULL, "x", &x, "y");
    for (int64_t e = 0; e < gf_tensor_elements(&x); e++) {
      int64_t c = (affine.axis == 1 ? e / 9 : e) % affine.channels;
      gf_line line = GF_IDENTITY_LINE;
      assert_true(gf_affine_compose(&affine, c, 0, &line));
      gf_tensor_set_real(&x, e, gf_tensor_real(&x, e) * line.scale + line.shift);
    }
    assert_tensors_close(&x, y, 1e-5);
  }
}

TEST(other_nodes_are_not_affine) {
  static const char *const cases[][2] = {
      {"x", "y = RealDiv(a, x)"},
      {"x a", "y = Mul(x, a)"},
      {"x", "m = Const() float[3,3] 1 2; y = Mul(x, m)"},
      {"x", "z = Const() float[3] 1 0 1; y = RealDiv(x, z)"},
      {"x", "n = Placeholder() dtype=float shape:shape=[2,1]; y = Mul(n, a)"},
      {"x", "y = FusedBatchNorm(x, a, b, a, b)"},
  };
  for (size_t i = 0; i < GF_COUNT_OF(cases); i++) {
    GF_SCRATCH(arena, test_context());
    GF_AUTO_MODULE(module);
    module = test_module(VECTORS GRAPH, cases[i][1]);
    gf_channel_affine affine;
    assert_false(gf_recognise_channel_affine(open_view(&arena, module, cases[i][0]),
                                             gf_graph_find(module->graph, "y"), &affine));
  }
}

TEST(only_zeros_are_padding) {
  GF_SCRATCH(arena, test_context());
  GF_AUTO_MODULE(module);
  module = test_module(CONSTANTS GRAPH,
                       "p = Const() int32[4,2] 0 0 1 2 3 4 0 0;"
                       "y = PadV2(x, p, zero); ones = PadV2(x, p, one)");
  gf_view *view = open_view(&arena, module, "x");
  gf_zero_padding padding;
  assert_false(gf_recognise_zero_padding(view, gf_graph_find(module->graph, "ones"), &padding));
  assert_true(gf_recognise_zero_padding(view, gf_graph_find(module->graph, "y"), &padding));
  assert_memory_equal(padding.before, ((int64_t[]){0, 1, 3, 0}), 4 * sizeof(int64_t));
  assert_memory_equal(padding.after, ((int64_t[]){0, 2, 4, 0}), 4 * sizeof(int64_t));
}

TEST(the_matcher_backtracks_into_earlier_operands) {
  GF_SCRATCH(arena, test_context());
  GF_AUTO_MODULE(module);
  module =
      test_module(CONSTANTS GRAPH, "n = Neg(x); m = Mul(x, n); s = Sub(n, three); y = AddV2(s, m)");
  gf_view *view = open_view(&arena, module, "x");
  const gf_node *y = gf_graph_find(module->graph, "y");
  gf_match m;
  assert_true(gf_match_node(view, y, "Add|AddV2(Mul(a, b), Sub(a, $c))", &m));
  assert_string_equal(gf_matched_node(&m, 'a')->name, "n");
  assert_true(gf_matched_scalar(&m, 'c') == 3);
  assert_false(gf_match_node(view, y, "AddV2(Mul(a, b), Sub(3, a))", &m));
  assert_false(gf_match_node(view, y, "AddV2(Mul(a, a), _)", &m));
  assert_false(gf_match_node(open_view(&arena, module, "x s"), y, "AddV2(Sub(), _)", &m));
}

RUN_TESTS(cmocka_unit_test(activations_are_described_as_they_compute),
          cmocka_unit_test(affine_maps_are_described_as_they_compute),
          cmocka_unit_test(other_nodes_are_not_affine), cmocka_unit_test(only_zeros_are_padding),
          cmocka_unit_test(the_matcher_backtracks_into_earlier_operands))
