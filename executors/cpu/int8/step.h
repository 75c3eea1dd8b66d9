// A step is one op of an integer program, made ready for the vector kernels and cut into items that
// threads can share. What it packs lives in the plan's arena.
#pragma once

#include "core/base/arena.h"
#include "core/base/context.h"
#include "core/integer/program/reference.h"
#include "executors/cpu/int8/kernels/kernels.h"

// Cycles of work that are worth a task.
enum { GF_I8_TASK_CYCLES = 16000 };

// One thread's memory for a step.
typedef struct gf_i8_scratch {
  int64_t held;  // Which block of the input `bytes` holds; -1 when the step starts.
  _Alignas(GF_ALIGNMENT) uint8_t bytes[];
} gf_i8_scratch;

typedef struct gf_i8_step gf_i8_step;

typedef void gf_i8_step_body(const gf_i8_step *step, const gf_qcall *call, int64_t begin,
                             int64_t end, gf_i8_scratch *scratch);

struct GF_NAMED_FIELDS gf_i8_step {
  const gf_i8_kernels *kernels;
  const char *name;
  gf_i8_step_body *body;  // Null to run the reference.
  int64_t items, grain;
  size_t scratch_bytes;
  int64_t macs;
  const void *params;
};

// What a step is made from. The call has the constant operands; the others are null.
typedef struct GF_NAMED_FIELDS gf_i8_step_source {
  const gf_context *context;
  gf_arena *arena;
  gf_qcall call;
} gf_i8_step_source;

// Each fills in the step for its ops, or leaves it to the reference.
typedef gf_status gf_i8_step_maker(const gf_i8_step_source *source, gf_i8_step *step);
gf_i8_step_maker gf_i8_make_convolution, gf_i8_make_taps, gf_i8_make_binary, gf_i8_make_map,
    gf_i8_make_concatenation;

static inline int64_t gf_i8_grain(int64_t cycles_an_item) {
  return gf_ceil_div(GF_I8_TASK_CYCLES, GF_MAX(cycles_an_item, 1));
}

// Puts a channel's scaling into its block, and says whether it shifts left.
static inline bool gf_i8_set_scaling(gf_i8_scaling *block, int channel, gf_qscaling scaling) {
  int lane = gf_i8_lane(channel);
  block->bias[lane] = scaling.bias;
  block->left[lane] = GF_MAX(-scaling.shift, 0);
  block->right[lane] = GF_MAX(scaling.shift, 0);
  block->multiplier[channel] = (int16_t)scaling.multiplier;
  return scaling.shift < 0;
}

// The same for all of a block's channels.
static inline bool gf_i8_fill_scaling(gf_i8_scaling *block, gf_qscaling scaling) {
  for (int channel = 0; channel < GF_I8_LANES; channel++) {
    gf_i8_set_scaling(block, channel, scaling);
  }
  return scaling.shift < 0;
}
