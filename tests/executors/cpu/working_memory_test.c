// A run needs no more memory than its job does: a batch goes a few samples at a time, and a graph
// that runs once keeps no packed copy of its weights.
#include "core/runtime/session.h"
#include "executors/cpu/executor.h"
#include "tests/executors/cpu/machines.h"

// Runs from "x" to "y" within `limit` bytes, and holds the result to the generic kernels'.
static gf_status run_within(size_t limit, bool runs_once, gf_module *module, gf_shape shape) {
  GF_SCRATCH(arena, test_context());
  const gf_tensor x = test_random_tensor(&arena, &(uint64_t){1}, GF_FLOAT, shape, -1, 1);
  const gf_interface interface = test_interface(module, "x", "y");
  gf_context context = *test_context();
  context.budget = gf_budget_create(NULL, limit, "this test's memory");
  gf_executors executors = {};
  gf_executor *cpu;
  assert_ok(gf_cpu_executor_create(&cpu));
  assert_ok(gf_executors_add(&executors, cpu));
  const gf_session_options options = {.executors = &executors, .runs_once = runs_once};
  gf_session *session;
  assert_ok(gf_session_create(&context, module, &interface, &options, &session));
  gf_tensor *y = gf_tensors_in_arena(&arena, 1);
  gf_status status = gf_session_run(session, &context, &x, y, NULL);
  if (!status) {
    assert_tensors_close(y, test_run(&arena, module, NULL, "x", &x, "y"), 1e-4);
  }
  gf_session_destroy(session);
  gf_executors_destroy(&executors);
  gf_budget_release(context.budget);
  return status;
}

// Every sample's pixels are needed twice, before and after their mean is known.
static gf_module *squeeze_excite_block(int batch) {
  return test_module(
      "x = Placeholder() dtype=float shape:shape=[%d,32,32,4]\n"
      "w = Const() float[1,1,4,64] random; d = Const() float[3,3,64,1] random\n"
      "g = Const() float[1,1,64,64] random; p = Const() float[1,1,64,2] random\n"
      "axes = Const() int32[2] 1 2; last = Const() int32[] 3\n"
      "wide = Conv2D(x, w) strides=[1,1,1,1] padding='SAME'\n"
      "mixed = DepthwiseConv2dNative(wide, d) strides=[1,1,1,1] padding='SAME'\n"
      "mean = Mean(mixed, axes) keep_dims=true\n"
      "logit = Conv2D(mean, g) strides=[1,1,1,1] padding='SAME'; gate = Sigmoid(logit)\n"
      "gated = Mul(mixed, gate); narrow = Conv2D(gated, p) strides=[1,1,1,1] padding='SAME'\n"
      "y = ConcatV2(narrow, x, last)",
      batch);
}

TEST(a_batch_needs_the_memory_of_a_few_samples) {
  GF_AUTO_MODULE(module);
  module = squeeze_excite_block(48);  // `mixed` has 12 MB.
  assert_ok(run_within(6 << 20, false, module, GF_SHAPE(48, 32, 32, 4)));
}

TEST(batches_of_any_size_are_right) {
  const int batches[] = {2, 6, 7};
  for (size_t i = 0; i < GF_COUNT_OF(batches); i++) {
    GF_AUTO_MODULE(module);
    module = squeeze_excite_block(batches[i]);
    check_executor(module, "x", "y mean", i, false);
  }
}

TEST(a_single_run_packs_one_stage_at_a_time) {
  enum { LAYERS = 24 };  // Of a megabyte each.
  GF_AUTO_MODULE(module);
  module = test_module("x = Placeholder() dtype=float; h0 = Identity(x)");
  for (int i = 0; i < LAYERS; i++) {
    test_add_nodes(module,
                   "w%d = Const() float[512,512] random; s%d = MatMul(h%d, w%d)\n"
                   "p%d = Softmax(s%d); h%d = Tanh(p%d)",
                   i, i, i, i, i, i, i + 1, i);
  }
  test_add_nodes(module, "y = Identity(h%d)", LAYERS);
  assert_ok(run_within(8 << 20, true, module, GF_SHAPE(2, 512)));
  assert_fails(run_within(8 << 20, false, module, GF_SHAPE(2, 512)), GF_RESOURCE_EXHAUSTED,
               "this test's memory");
}

RUN_TESTS(cmocka_unit_test(a_batch_needs_the_memory_of_a_few_samples),
          cmocka_unit_test(batches_of_any_size_are_right),
          cmocka_unit_test(a_single_run_packs_one_stage_at_a_time))
