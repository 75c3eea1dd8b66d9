// An integer program, packed and laid out for the CPU. Its results are the reference's, bit for
// bit, on every instruction set and any number of threads.
#pragma once

#include "executors/cpu/int8/step.h"
#include "executors/cpu/plan/run.h"

// The instruction sets that this machine can run, best first.
enum { GF_I8_MOST_INSTRUCTION_SETS = 4 };
int gf_i8_instruction_sets(const gf_i8_kernels *sets[GF_I8_MOST_INSTRUCTION_SETS]);

typedef struct GF_NAMED_FIELDS gf_i8_plan {
  const gf_qprogram *program;
  gf_i8_step *steps;  // One an op.
  // By tensor: a constant's data, else where the tensor lies in a run's memory.
  const void **constants;
  size_t *offsets;
  size_t tensor_bytes, scratch_bytes;
  bool is_worth_threads;
} gf_i8_plan;

// The plan lives in the arena and borrows the program, which must be valid.
gf_status gf_i8_plan_build(const gf_context *context, gf_arena *arena, const gf_i8_kernels *kernels,
                           const gf_qprogram *program, gf_i8_plan *plan);

typedef struct GF_NAMED_FIELDS gf_i8_run {
  const void *const *inputs;
  void *const *outputs;
  int64_t *nanoseconds;  // One for each step, to be filled in; may be null.
} gf_i8_run;

gf_status gf_i8_plan_run(const gf_i8_plan *plan, gf_workspaces *workspaces,
                         const gf_context *context, gf_i8_run run);
