// Attention in the spellings that libraries export, and the rows that a classifier does not need.
#include <math.h>

#include "tests/executors/cpu/machines.h"

#define INPUT(name, sizes) name " = Placeholder() dtype=float shape:shape=[" sizes "];"
#define HEADS_FIRST "p = Const() int32[4] 0 2 1 3;"
#define SPLIT_HEADS HEADS_FIRST "tq = Transpose(q, p); tk = Transpose(k, p); tv = Transpose(v, p);"

static int between(uint64_t *seed, int least, int most) {
  return least + (int)test_random_below(seed, most - least + 1);
}

// Checks `y`, and releases the module. Attention must have taken every product and transpose.
static void check_attention(const char *inputs, uint64_t seed, gf_module *module) {
  check_executor(module, inputs, "y", seed, false);
  const char *stages = planned_stages(module, inputs, "y");
  if (!strstr(stages, "attention") || strstr(stages, "product") || strstr(stages, "Transpose")) {
    fail_msg("the stages are '%s'", stages);
  }
  gf_module_release(module);
}

typedef struct GF_NAMED_FIELDS sizes {
  int batch, heads, queries, keys, depth, width;
} sizes;

static sizes random_sizes(uint64_t *seed) {
  const int depth = between(seed, 1, 40);
  return (sizes){.batch = between(seed, 1, 3),
                 .heads = between(seed, 1, 4),
                 .queries = between(seed, 1, between(seed, 0, 2) ? 60 : 3),
                 .keys = between(seed, 1, between(seed, 0, 2) ? 90 : 9),
                 .depth = depth,
                 .width = between(seed, 0, 2) ? depth : between(seed, 1, 70)};
}

// The inputs q, k and v, with the heads after the tokens.
static gf_module *with_inputs(const sizes *s) {
  return test_module(INPUT("q", "%d,%d,%d,%d") INPUT("k", "%d,%d,%d,%d") INPUT("v", "%d,%d,%d,%d"),
                     s->batch, s->queries, s->heads, s->depth, s->batch, s->keys, s->heads,
                     s->depth, s->batch, s->keys, s->heads, s->width);
}

TEST(attention_takes_masks_of_every_kind_and_shape) {
  static const char *const masked[] = {
      "w = Softmax(d)",
      "a = AddV2(d, m); e = AddV2(a, tiny); w = Softmax(e)",
      "a = Sub(d, m); w = Softmax(a)",
      "a = Sub(m, d); w = Softmax(a)",
      "a = Mul(d, m); b = Sub(a, n); c = AddV2(n, b); w = Softmax(c)",
      "b = Greater(n, tiny); a = SelectV2(b, d, low); w = Softmax(a)",
      "b = Greater(n, tiny); a = AddV2(d, m); c = SelectV2(b, low, a); w = Softmax(c)",
      "a = AddV2(d, m); b = Softmax(a); w = Mul(b, n)",
  };
  uint64_t seed = 1;
  for (int trial = 0; trial < 96; trial++) {
    const sizes s = random_sizes(&seed);
    int m[] = {s.batch, s.heads, s.queries, s.keys};
    for (int axis = 0; axis < 4; axis++) {
      m[axis] = between(&seed, 0, 1) ? m[axis] : 1;
    }
    gf_module *module = with_inputs(&s);
    test_add_nodes(
        module,
        INPUT("m", "%d,%d,%d,%d") INPUT("n", "%d,%d") SPLIT_HEADS
        "root = Const() float[] 0.7; tiny = Const() float[] 1e-9; low = Const() float[] -1e30;"
        "s = BatchMatMulV2(tq, tk) adj_y=true; d = RealDiv(s, root); %s;"
        "o = BatchMatMulV2(w, tv); y = Transpose(o, p)",
        m[0], m[1], m[2], m[3], s.queries, s.keys, masked[trial % GF_COUNT_OF(masked)]);
    check_attention("q k v m n", seed, module);
  }
}

TEST(attention_takes_every_layout) {
  static const char *const spellings[] = {
      // Keras, with and without dropout.
      "r = Mul(q, c); s = Einsum(k, r) equation='aecd,abcd->acbe'; w = Softmax(s);"
      "y = Einsum(w, v) equation='acbe,aecd->abcd'",
      "s = Einsum(q, k) equation='BTNH,BSNH->BNTS'; r = Mul(s, c); w = Softmax(r);"
      "y = Einsum(v, w) equation='BSNH,BNTS->BTNH'",
      // The heads stay first, and K is transposed by a node.
      SPLIT_HEADS
      "t = Const() int32[4] 0 2 3 1; kt = Transpose(k, t); r = Mul(c, tq);"
      "s = BatchMatMulV2(r, kt); w = Softmax(s); y = BatchMatMulV2(w, tv)",
      // Whisper and BART join the heads to the batch.
      SPLIT_HEADS
      "fq = Reshape(tq, qs); fk = Reshape(tk, ks); fv = Reshape(tv, vs);"
      "s = BatchMatMulV2(fq, fk) adj_y=true; w = Softmax(s); o = BatchMatMulV2(w, fv);"
      "r = Reshape(o, os); y = Transpose(r, p)",
      // A cache holds K and V with their heads first.
      HEADS_FIRST
      "tq = Transpose(q, p); ck = Reshape(k, kc); cv = Reshape(v, vc);"
      "s = BatchMatMulV2(tq, ck); w = Softmax(s); o = BatchMatMulV2(w, cv); y = Transpose(o, p)",
      // All heads share one K and one V.
      HEADS_FIRST
      "tq = Transpose(q, p); axis = Const() int32[] 2; sk = Max(k, axis); sv = Max(v, axis);"
      "s = Einsum(tq, sk) equation='bhqd,bkd->bhqk'; w = Softmax(s);"
      "y = Einsum(w, sv) equation='bhqk,bkd->bqhd'",
  };
  uint64_t seed = 2;
  for (int trial = 0; trial < 72; trial++) {
    const sizes s = random_sizes(&seed);
    gf_module *module = with_inputs(&s);
    test_add_nodes(module,
                   "c = Const() float[] 1.5; qs = Const() int32[3] -1 %d %d;"
                   "ks = Const() int32[3] -1 %d %d; vs = Const() int32[3] -1 %d %d;"
                   "os = Const() int32[4] -1 %d %d %d; kc = Const() int32[4] -1 %d %d %d;"
                   "vc = Const() int32[4] -1 %d %d %d; %s",
                   s.queries, s.depth, s.keys, s.depth, s.keys, s.width, s.heads, s.queries,
                   s.width, s.heads, s.depth, s.keys, s.heads, s.keys, s.width,
                   spellings[trial % GF_COUNT_OF(spellings)]);
    check_attention("q k v", seed, module);
  }
}

TEST(weights_that_are_also_fetched_are_computed_in_full) {
  GF_AUTO_MODULE(module);
  module = with_inputs(
      &(sizes){.batch = 2, .heads = 2, .queries = 9, .keys = 11, .depth = 8, .width = 8});
  test_add_nodes(module, SPLIT_HEADS
                 "s = BatchMatMulV2(tq, tk) adj_y=true; w = Softmax(s); y = BatchMatMulV2(w, tv)");
  check_executor(module, "q k v", "y w", 1, true);
}

TEST(odd_values_reach_only_the_outputs_that_read_them) {
  GF_SCRATCH(arena, test_context());
  GF_AUTO_MODULE(module);
  module = test_module(INPUT("q", "2,20,2,8") INPUT("k", "2,20,2,8") INPUT("v", "2,20,2,8")
                           INPUT("m", "20,20") SPLIT_HEADS
                       "s = BatchMatMulV2(tq, tk) adj_y=true; a = AddV2(s, m); w = Softmax(a);"
                       "y = BatchMatMulV2(w, tv)");
  uint64_t seed = 3;
  gf_tensor inputs[4];
  for (int i = 0; i < 4; i++) {
    inputs[i] = test_random_tensor(&arena, &seed, GF_FLOAT,
                                   i < 3 ? GF_SHAPE(2, 20, 2, 8) : GF_SHAPE(20, 20), -1, 1);
  }
  gf_tensor_set_real(&inputs[0], 35, NAN);
  gf_tensor_set_real(&inputs[2], 500, INFINITY);
  for (int key = 0; key < 20; key++) {
    gf_tensor_set_real(&inputs[3], 5 * 20 + key, -INFINITY);  // No key is left to this query.
    gf_tensor_set_real(&inputs[3], 7 * 20 + key, key % 2 ? -INFINITY : 0);
  }
  check_executor_on(module, "q k v m", inputs, "y");
}

enum { WIDE = 64 };

// An encoder's layer from `x` to `z`, of two heads, with a mask that differs between queries.
static gf_module *encoder_layer(int batch, int tokens) {
  return test_module(
      INPUT("x", "%d,%d,64") INPUT("m", "%d,%d") HEADS_FIRST
      "split = Const() int32[4] %d -1 2 32; whole = Const() int32[3] %d -1 64;"
      "wq = Const() float[64,64] random; wk = Const() float[64,64] random;"
      "wv = Const() float[64,64] random; bias = Const() float[64] random;"
      "dq = BatchMatMulV2(x, wq); dk = BatchMatMulV2(x, wk); dv = BatchMatMulV2(x, wv);"
      "q = Reshape(dq, split); k = Reshape(dk, split); v = Reshape(dv, split);"
      "tq = Transpose(q, p); tk = Transpose(k, p); tv = Transpose(v, p);"
      "c = Const() float[] 0.03; s = BatchMatMulV2(tq, tk) adj_y=true; d = Mul(s, c);"
      "a = AddV2(d, m); w = Softmax(a); o = BatchMatMulV2(w, tv); t = Transpose(o, p);"
      "joined = Reshape(t, whole); e = BatchMatMulV2(joined, wq); r = AddV2(e, x); n = Softmax(r);"
      "f = BatchMatMulV2(n, wk); g = BiasAdd(f, bias); h = Tanh(g); z = AddV2(h, n)",
      batch, tokens, tokens, tokens, batch, batch);
}

TEST(attention_shares_a_stage_with_the_layers_before_it) {
  GF_AUTO_MODULE(module);
  module = encoder_layer(6, 37);
  check_executor(module, "x m", "z", 1, true);
  assert_non_null(strstr(planned_stages(module, "x m", "z"), "dense, dense, dense, attention"));
}

TEST(a_batch_goes_in_slices_with_its_masks) {
  static const char *const masks[] = {INPUT("m", "8,1,1,40"), INPUT("m", "8,2,40,40"),
                                      INPUT("m", "2,40,40"),
                                      INPUT("m", "1") "given = Const() float[2,40,40] random;",
                                      INPUT("m", "1") "given = Const() float[8,1,1,40] random;"};
  for (size_t i = 0; i < GF_COUNT_OF(masks); i++) {
    gf_module *module = with_inputs(
        &(sizes){.batch = 8, .heads = 2, .queries = 40, .keys = 40, .depth = 16, .width = 16});
    test_add_nodes(module,
                   "%s" SPLIT_HEADS
                   "s = BatchMatMulV2(tq, tk) adj_y=true; a = AddV2(s, %s);"
                   "w = Softmax(a); o = BatchMatMulV2(w, tv); t = Transpose(o, p); y = Tanh(t)",
                   masks[i], strstr(masks[i], "given") ? "given" : "m");
    check_attention("q k v m", i, module);
  }
}

TEST(constant_keys_and_values_are_dense_layers) {
  GF_AUTO_MODULE(module);
  module = test_module(INPUT(
      "x", "9,8") "k = Const() float[8,20] random; v = Const() float[20,8] random;"
                  "s = MatMul(x, k); w = Softmax(s); y = MatMul(w, v)");
  assert_null(strstr(planned_stages(module, "x", "y"), "attention"));
}

TEST(only_the_rows_that_a_slice_keeps_are_computed) {
  enum { TOKENS = 21 };
  static const int slices[][2] = {{0, 1}, {TOKENS - 1, 1}, {3, 2}, {5, 9}};
  for (int turn = 0; turn < 8; turn++) {
    const int batch = turn % 2 ? 3 : 1;
    const int kept = slices[turn / 2][1];
    GF_AUTO_MODULE(module);
    module = encoder_layer(batch, TOKENS);
    test_add_nodes(module,
                   "begin = Const() int32[3] 0 %d 0; size = Const() int32[3] -1 %d -1;"
                   "y = Slice(z, begin, size)",
                   slices[turn / 2][0], kept);
    check_executor(module, "x m", "y", (uint64_t)turn, false);
    // K and V take every token. Three more layers and the two products take those that are kept.
    assert_int_equal(planned_macs(module, "x m", "y"),
                     batch * WIDE * (2 * TOKENS * WIDE + kept * (3 * WIDE + 2 * TOKENS)));
    check_executor(module, "x m", "y n", (uint64_t)turn, false);
  }
}

TEST(a_slice_stops_where_another_reader_needs_other_rows) {
  GF_AUTO_MODULE(module);
  module = encoder_layer(2, 12);
  test_add_nodes(module,
                 "first = Const() int32[3] 0 0 0; last = Const() int32[3] 0 11 0;"
                 "size = Const() int32[3] -1 1 -1; y = Slice(z, first, size);"
                 "same = Slice(z, first, size); other = Slice(n, last, size);"
                 "half = Const() int32[3] -1 -1 32; columns = Slice(h, first, half)");
  check_executor(module, "x m", "y same", 1, true);
  check_executor(module, "x m", "y other", 1, true);
  check_executor(module, "x m", "y columns", 1, true);
}

RUN_TESTS(cmocka_unit_test(attention_takes_masks_of_every_kind_and_shape),
          cmocka_unit_test(attention_takes_every_layout),
          cmocka_unit_test(weights_that_are_also_fetched_are_computed_in_full),
          cmocka_unit_test(odd_values_reach_only_the_outputs_that_read_them),
          cmocka_unit_test(attention_shares_a_stage_with_the_layers_before_it),
          cmocka_unit_test(a_batch_goes_in_slices_with_its_masks),
          cmocka_unit_test(constant_keys_and_values_are_dense_layers),
          cmocka_unit_test(only_the_rows_that_a_slice_keeps_are_computed),
          cmocka_unit_test(a_slice_stops_where_another_reader_needs_other_rows))
