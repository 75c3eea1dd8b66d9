// Products at bf16 precision equal those of floats that were rounded first.
#include <math.h>

#include "tests/executors/cpu/machines.h"

TEST(operands_are_rounded_and_sums_are_not) {
  static const struct {
    gf_shape input;
    const char *filter, *layer;
  } cases[] = {
      {{4, {2, 9, 7, 70}}, "1,1,70,150", "Conv2D(%s) strides=[1,1,1,1] padding='SAME'"},
      {{4, {1, 12, 11, 46}}, "3,3,46,200", "Conv2D(%s) strides=[1,2,2,1] padding='SAME'"},
      {{2, {1, 1400}}, "1400,170", "MatMul(%s)"},
      {{2, {13, 300}}, "133,300", "MatMul(%s) transpose_b=true"},
  };
  GF_SCRATCH(arena, test_context());
  for (uint64_t i = 0, seed = 1; i < GF_COUNT_OF(cases); i++) {
    GF_AUTO_MODULE(module);
    module = test_module(
        "x = Placeholder() dtype=float; w = Const() float[%s] random; hx = Cast(x) SrcT=float "
        "DstT=bfloat16; hw = Cast(w) SrcT=float DstT=bfloat16;"
        "rx = Cast(hx) SrcT=bfloat16 DstT=float; rw = Cast(hw) SrcT=bfloat16 DstT=float;"
        "p = %s; y = Relu(p); q = %s; expected = Relu(q)",
        cases[i].filter, gf_arena_printf(&arena, cases[i].layer, "x, w"),
        gf_arena_printf(&arena, cases[i].layer, "rx, rw"));
    gf_tensor x = test_random_tensor(&arena, &seed, GF_FLOAT, cases[i].input, -1, 1);
    if (cases[i].input.dims[0] > 1) {
      gf_tensor_set_real(&x, 3, NAN);
    }
    const gf_tensor got = run_in_bf16(&arena, module, "x", &x);
    assert_tensors_close(&got, test_run(&arena, module, NULL, "x", &x, "expected"), 1e-5);
  }
}

#define ROUNDED(name)                                                                \
  "h" #name " = Cast(" #name ") SrcT=float DstT=bfloat16; r" #name " = Cast(h" #name \
  ") "                                                                               \
  "SrcT=bfloat16 DstT=float;"

// The second reader sees the tensor in another shape, and the last one as floats.
TEST(layers_that_read_one_tensor_get_the_same_rounding) {
  GF_SCRATCH(arena, test_context());
  GF_AUTO_MODULE(module);
  module = test_module(
      "x = Placeholder() dtype=float; t = Abs(x); u = Const() float[512,512] random;"
      "v = Const() float[256,256] random; w = Const() float[512,512] 0.0123;"
      "halves = Const() int32[2] -1 256; wholes = Const() int32[2] -1 512;"
      ROUNDED(t) ROUNDED(u) ROUNDED(v) ROUNDED(w)
      "a = MatMul(t, u); b = MatMul(t, w); s = Reshape(t, halves); m = MatMul(s, v);"
      "c = Reshape(m, wholes); y = AddN(a, b, c, t);"
      "ra = MatMul(rt, ru); rb = MatMul(rt, rw); rs = Reshape(rt, halves); rm = MatMul(rs, rv);"
      "rc = Reshape(rm, wholes); expected = AddN(ra, rb, rc, t)");
  const gf_tensor x =
      test_random_tensor(&arena, &(uint64_t){1}, GF_FLOAT, GF_SHAPE(30, 512), -1, 1);
  const gf_tensor got = run_in_bf16(&arena, module, "x", &x);
  assert_tensors_close(&got, test_run(&arena, module, NULL, "x", &x, "expected"), 1e-5);
}

RUN_TESTS(cmocka_unit_test(operands_are_rounded_and_sums_are_not),
          cmocka_unit_test(layers_that_read_one_tensor_get_the_same_rounding))
