// The CPU executor's part for graphs that are marked with FakeQuant nodes. It takes the same
// nodes as the Hexagon executor and runs the same integer program, so the two agree bit for bit.
#pragma once

#include "core/executor/executor.h"
#include "executors/cpu/int8/kernels/kernels.h"

typedef struct gf_i8_executor {
  gf_executor base;
  const gf_i8_kernels *kernels;
} gf_i8_executor;

// It needs no destroying. `float_instruction_set` names what the float kernels use; a cap on those
// holds for these too.
gf_i8_executor gf_i8_executor_make(const char *float_instruction_set);
