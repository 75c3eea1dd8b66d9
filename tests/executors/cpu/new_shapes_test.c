// One session on one shape after another: what its plans share must not change any answer.
#include "core/runtime/session.h"
#include "executors/cpu/executor.h"
#include "tests/support/graph_builder.h"

enum { WIDE = 384 };

// Two like layers of attention, whose reshapes and scale are computed from the input's shape.
static gf_module *open_encoder(void) {
  gf_module *module = test_module(
      "z0 = Placeholder() dtype=float; p = Const() int32[4] 0 2 1 3; zero = Const() int32[] 0;"
      "first = Const() int32[2] 0 1; heads = Const() int32[2] 6 64; last = Const() int32[] 1;"
      "bias = Const() float[384] random; small = Const() float[] 0.02");
  for (int layer = 0; layer < 2; layer++) {
    char lines[] =
        "shape# = Shape(z#); lead# = GatherV2(shape#, first, zero);"
        "split# = ConcatV2(lead#, heads, zero); length# = GatherV2(shape#, last, zero);"
        "real# = Cast(length#) DstT=float; root# = Rsqrt(real#);"
        "w# = Const() float[384,384] random; d# = BatchMatMulV2(z#, w#); b# = BiasAdd(d#, bias);"
        "m# = Mul(b#, small); r# = Reshape(m#, split#); t# = Transpose(r#, p);"
        "s# = BatchMatMulV2(t#, t#) adj_y=true; c# = Mul(s#, root#); a# = Softmax(c#);"
        "o# = BatchMatMulV2(a#, t#); u# = Transpose(o#, p); j# = Reshape(u#, shape#);"
        "z+ = AddV2(j#, z#)";
    for (char *letter = lines; *letter; letter++) {
      if (*letter == '#' || *letter == '+') {
        *letter = (char)('0' + layer + (*letter == '+'));
      }
    }
    test_add_nodes(module, "%s", lines);
  }
  return module;
}

typedef struct GF_NAMED_FIELDS fixture {
  gf_module *module;
  gf_executors executors;
  gf_budget *kept;
  gf_session *session;
} fixture;

static void open_fixture(fixture *f) {
  *f = (fixture){.module = open_encoder(), .kept = gf_budget_create(NULL, SIZE_MAX, "a session")};
  gf_executor *cpu;
  assert_ok(gf_cpu_executor_create(&cpu));
  assert_ok(gf_executors_add(&f->executors, cpu));
  const gf_interface interface = test_interface(f->module, "z0", "z2");
  assert_ok(gf_session_create(test_context(), f->module, &interface,
                              &(gf_session_options){.executors = &f->executors, .budget = f->kept},
                              &f->session));
}

static void close_fixture(fixture *f) {
  gf_session_destroy(f->session);
  assert_int_equal(gf_budget_used(f->kept), 0);
  gf_budget_release(f->kept);
  gf_executors_destroy(&f->executors);
  gf_module_release(f->module);
}

// Holds a run to the generic kernels, if it succeeds.
static gf_status check_shape(fixture *f, gf_shape shape) {
  GF_SCRATCH(arena, test_context());
  uint64_t seed = 1;
  const gf_tensor x = test_random_tensor(&arena, &seed, GF_FLOAT, shape, -1, 1);
  gf_tensor *y = gf_tensors_in_arena(&arena, 1);
  GF_TRY(gf_session_run(f->session, test_context(), &x, y, NULL));
  assert_tensors_close(y, test_run(&arena, f->module, NULL, "z0", &x, "z2"), 1e-4);
  return GF_OK;
}

TEST(new_lengths_and_batch_sizes_are_right_and_pack_no_weights) {
  // With one token a Transpose moves nothing. Six tokens are as many as the heads.
  static const int sizes[][2] = {{1, 1}, {1, 6}, {6, 1}, {6, 6}, {1, 2}, {2, 0}, {1, 64}, {3, 17}};
  fixture f;
  open_fixture(&f);
  assert_ok(check_shape(&f, GF_SHAPE(1, 150, WIDE)));
  for (size_t i = 0; i < GF_COUNT_OF(sizes); i++) {
    const size_t before = gf_budget_used(f.kept);
    assert_ok(check_shape(&f, GF_SHAPE(sizes[i][0], sizes[i][1], WIDE)));
    assert_in_range(gf_budget_used(f.kept), before, before + sizeof(float) * WIDE * WIDE / 2);
  }
  close_fixture(&f);
}

TEST(a_refused_shape_spoils_no_later_one) {
  fixture f;
  open_fixture(&f);
  for (int length = 3; length < 6; length++) {
    assert_fails(check_shape(&f, GF_SHAPE(1, length, WIDE + 1)), GF_INVALID_ARGUMENT, "d0");
    assert_ok(check_shape(&f, GF_SHAPE(1, length, WIDE)));
  }
  close_fixture(&f);
}

TEST(a_refused_allocation_spoils_no_later_plan) {
  bool refused = true;
  for (int successes = 0; refused; successes++) {
    fixture f;
    open_fixture(&f);
    gf_budget_fail_after(f.kept, successes);
    gf_status status = check_shape(&f, GF_SHAPE(1, 3, WIDE));
    refused = status != GF_OK;
    gf_status_free(status);
    gf_budget_fail_after(f.kept, -1);
    assert_ok(check_shape(&f, GF_SHAPE(2, 2, WIDE)));
    close_fixture(&f);
  }
}

RUN_TESTS(cmocka_unit_test(new_lengths_and_batch_sizes_are_right_and_pack_no_weights),
          cmocka_unit_test(a_refused_shape_spoils_no_later_one),
          cmocka_unit_test(a_refused_allocation_spoils_no_later_plan))
