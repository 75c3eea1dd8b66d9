#include "tests/executors/cpu/machines.h"

#include <float.h>
#include <math.h>

#include "core/runtime/session.h"
#include "executors/cpu/executor.h"

extern const gf_microkernels gf_microkernels_simulated;

static const double tolerance = 1e-4;

// Only this one is asked for bf16, and only where a test says that it multiplies them.
static gf_machine fixed_machine(void) {
  gf_machine machine = gf_machine_with(&gf_microkernels_simulated);
  machine.level1 = 48 << 10;
  machine.level2 = 1 << 20;
  machine.level3 = 32 << 20;
  machine.multiplies_bf16 = false;
  return machine;
}

size_t list_machines(gf_machine machines[MOST_MACHINES]) {
  const gf_microkernels *kernels[GF_MOST_INSTRUCTION_SETS];
  const size_t sets = gf_machine_instruction_sets(kernels);
  size_t count = 0;
  for (size_t i = 0; i <= sets; i++) {
    machines[count++] = i < sets ? gf_machine_with(kernels[i]) : fixed_machine();
    gf_machine tiny = machines[count - 1];
    tiny.level1 = 1 << 10;
    tiny.level2 = 8 << 10;
    tiny.level3_rate = 0.05;
    tiny.barrier_cycles = 0;
    tiny.smallest_tile = 0;
    machines[count++] = tiny;
  }
  return count;
}

static gf_tensor *run_on(gf_arena *arena, const gf_machine *machine, int threads, gf_module *module,
                         const gf_interface *interface, const gf_tensor *inputs,
                         gf_profile *profile) {
  gf_context context = *test_context();
  context.threads = threads;
  gf_executors executors = {0};
  gf_executor *cpu;
  assert_ok(gf_cpu_executor_create_for(machine, &cpu));
  assert_ok(gf_executors_add(&executors, cpu));
  gf_session *session;
  assert_ok(gf_session_create(
      &context, module, interface,
      &(gf_session_options){
          .executors = &executors,
          .runs_once = threads > 1,
          .precision = machine->multiplies_bf16 && machine->simd == &gf_microkernels_simulated
                           ? GF_PRECISION_BF16
                           : GF_PRECISION_FP32},
      &session));
  gf_tensor *outputs = gf_tensors_in_arena(arena, interface->outputs.count);
  assert_ok(gf_session_run(session, &context, inputs, outputs, profile));
  gf_session_destroy(session);
  gf_executors_destroy(&executors);
  return outputs;
}

static gf_tensor *random_inputs(gf_arena *arena, const gf_module *module,
                                const gf_interface *interface, uint64_t seed) {
  gf_tensor *inputs = gf_tensors_in_arena(arena, interface->inputs.count);
  for (size_t i = 0; i < interface->inputs.count; i++) {
    const gf_node *node = module->graph->nodes[interface->inputs.items[i].edge.node];
    inputs[i] = test_random_tensor(arena, &seed, gf_attr_type(node, "dtype"),
                                   gf_attr_shape(node, "shape"), -1, 1);
  }
  return inputs;
}

// Machine `only` of however many there are, or all if that is negative.
static void compare(gf_module *module, const char *input_names, const gf_tensor *inputs,
                    const char *output_names, int64_t only) {
  GF_SCRATCH(arena, test_context());
  const gf_interface interface = test_interface(module, input_names, output_names);
  const gf_tensor *expected = test_run(&arena, module, NULL, input_names, inputs, output_names);
  gf_machine machines[MOST_MACHINES];
  const size_t count = list_machines(machines);
  for (size_t m = 0; m < count; m++) {
    if (only >= 0 && m / 2 != (size_t)only % (count / 2)) {
      continue;
    }
    const gf_tensor *alone = run_on(&arena, &machines[m], 1, module, &interface, inputs, NULL);
    const gf_tensor *shared =
        run_on(&arena, &machines[m], 2 + (int)(m % 2), module, &interface, inputs, NULL);
    for (size_t i = 0; i < interface.outputs.count; i++) {
      assert_tensors_close(&alone[i], &expected[i], tolerance);
      assert_true(gf_tensor_equal(&alone[i], &shared[i]));
    }
  }
}

void check_executor(gf_module *module, const char *inputs, const char *outputs, uint64_t seed,
                    bool all_machines) {
  GF_SCRATCH(arena, test_context());
  const gf_interface interface = test_interface(module, inputs, outputs);
  compare(module, inputs, random_inputs(&arena, module, &interface, seed), outputs,
          all_machines ? -1 : (int64_t)(seed % 1000003));
}

void check_executor_on(gf_module *module, const char *input_names, const gf_tensor *inputs,
                       const char *outputs) {
  compare(module, input_names, inputs, outputs, -1);
}

static void compare_elements(const gf_tensor *got, const gf_tensor *expected,
                             const gf_tensor *magnitudes, double relative, const char *machine) {
  assert_true(gf_shape_equal(&got->shape, &expected->shape));
  for (int64_t i = 0; i < gf_tensor_elements(got); i++) {
    const double have = gf_tensor_real(got, i);
    const double want = gf_tensor_real(expected, i);
    const double magnitude = gf_tensor_real(magnitudes, i);
    // Denormal numbers may be zeros along the way.
    const bool close = isfinite(want) ? fabs(have - want) <= relative * magnitude + 1e3 * FLT_MIN
                                      : have == want || (isnan(have) && isnan(want));
    if (!close && magnitude < 0.9 * FLT_MAX) {
      fail_msg("element %lld of %s is %.9g on %s, not %.9g; its magnitude is %g", (long long)i,
               GF_SHAPE_TEXT(&got->shape), have, machine, want, magnitude);
    }
  }
}

void check_each_element(gf_module *module, const char *input, const gf_tensor *x,
                        const char *output, const char *magnitudes, double relative, int64_t seed) {
  GF_SCRATCH(arena, test_context());
  const gf_interface interface = test_interface(module, input, output);
  const gf_tensor *expected = test_run(&arena, module, NULL, input, x,
                                       gf_arena_printf(&arena, "%s %s", output, magnitudes));
  gf_machine machines[16];
  for (size_t m = 0, count = list_machines(machines); m < count; m++) {
    if (seed < 0 || m / 2 == (size_t)seed % (count / 2)) {
      const gf_tensor *alone = run_on(&arena, &machines[m], 1, module, &interface, x, NULL);
      compare_elements(alone, &expected[0], &expected[1], relative, machines[m].simd->name);
      compare_elements(run_on(&arena, &machines[m], 2 + (int)(m % 2), module, &interface, x, NULL),
                       alone, &expected[1], 0, "a team");
    }
  }
}

gf_tensor run_fast(gf_arena *arena, gf_module *module, const gf_tensor *x) {
  const gf_interface interface = test_interface(module, "x", "y");
  const gf_machine machine = fixed_machine();
  return *run_on(arena, &machine, 2, module, &interface, x, NULL);
}

gf_tensor run_in_pool(gf_arena *arena, gf_module *module, const gf_tensor *x, int threads,
                      int *width) {
  const gf_interface interface = test_interface(module, "x", "y");
  const gf_machine machine = fixed_machine();
  gf_profile profile = {.arena = arena};
  const gf_tensor y = *run_on(arena, &machine, threads, module, &interface, x, &profile);
  *width = profile.entries.items[0].threads;
  return y;
}

void check_relative_error(gf_module *module, const gf_tensor *x, double bound) {
  GF_SCRATCH(arena, test_context());
  const gf_interface interface = test_interface(module, "x", "y");
  const double expected = gf_tensor_real(test_run(&arena, module, NULL, "x", x, "y"), 0);
  gf_machine machines[MOST_MACHINES];
  for (size_t m = 0, count = list_machines(machines); m < count; m += 2) {
    const double got =
        gf_tensor_real(run_on(&arena, &machines[m], 1, module, &interface, x, NULL), 0);
    const bool close = isfinite(expected) ? fabs(got - expected) <= bound * fabs(expected) + FLT_MIN
                                          : got == expected || (isnan(got) && isnan(expected));
    if (!close) {
      fail_msg("%s(%g) on %s is %.9g, not %.9g", gf_graph_find(module->graph, "y")->op,
               gf_tensor_real(x, 0), machines[m].simd->name, got, expected);
    }
  }
}

gf_tensor run_in_bf16(gf_arena *arena, gf_module *module, const char *input_names,
                      const gf_tensor *inputs) {
  const gf_interface interface = test_interface(module, input_names, "y");
  gf_machine machine = fixed_machine();
  machine.multiplies_bf16 = true;
  return *run_on(arena, &machine, 2, module, &interface, inputs, NULL);
}

static gf_profile fixed_profile(gf_module *module, const char *inputs, const char *outputs) {
  GF_SCRATCH(arena, test_context());
  const gf_interface interface = test_interface(module, inputs, outputs);
  const gf_machine machine = fixed_machine();
  gf_profile profile = {.arena = &module->arena};
  run_on(&arena, &machine, 2, module, &interface, random_inputs(&arena, module, &interface, 1),
         &profile);
  return profile;
}

int64_t planned_macs(gf_module *module, const char *inputs, const char *outputs) {
  const gf_profile profile = fixed_profile(module, inputs, outputs);
  int64_t macs = 0;
  for (size_t i = 0; i < profile.entries.count; i++) {
    macs += profile.entries.items[i].macs;
  }
  return macs;
}

const char *planned_stages(gf_module *module, const char *inputs, const char *outputs) {
  const gf_profile profile = fixed_profile(module, inputs, outputs);
  const char *stages = "";
  for (size_t i = 0; i < profile.entries.count; i++) {
    stages = gf_arena_printf(&module->arena, "%s%s%s", stages, i ? "; " : "",
                             profile.entries.items[i].kernel);
  }
  return stages;
}
