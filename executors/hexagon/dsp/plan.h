// A validated integer program made ready to run: a kernel for each op, packed weights, layout
// changes where dense and planar kernels meet, and every tensor's place in one arena.
#pragma once

#include "executors/hexagon/dsp/kernel.h"

#define GF_DSP_MAX_MEMORY (1u << 30)  // keeps every byte offset within 31 bits
#define GF_DSP_NO_BUFFER (-1)

// One tensor in one layout, or a step's scratch.
typedef struct GF_NAMED_FIELDS {
  uint64_t bytes;
  uint8_t *constant;  // in the pool; else it lies at `offset` in the arena
  uint32_t offset;
  int32_t last_step;
  bool exists;
} gf_dsp_buffer;

typedef struct GF_NAMED_FIELDS {
  void (*run)(const gf_dsp_call *call);
  const gf_qop *op;
  void *state;
  int32_t inputs[GF_QOP_MAX_INPUTS], output, scratch;  // buffers
} gf_dsp_step;

typedef struct GF_NAMED_FIELDS gf_dsp_plan {
  struct gf_dsp_plan *next;  // these two are the owner's
  uint32_t id;
  gf_dsp_pool pool;
  const gf_qprogram *program;  // its tables only
  gf_dsp_buffer *buffers;      // two for each tensor, then one for each op
  gf_dsp_step *steps;
  int32_t step_count;
  uint32_t arena_bytes;
  uint64_t input_bytes, output_bytes;
} gf_dsp_plan;

static inline int32_t gf_dsp_buffer_of(int32_t tensor, bool planar) {
  return 2 * tensor + planar;
}

// Keeps no pointer into `program`. NULL if out of memory, or past the limit.
gf_dsp_plan *gf_dsp_plan_create(const gf_qprogram *program, uint32_t memory_limit);

void gf_dsp_plan_free(gf_dsp_plan *plan);

// Gives the arena's buffers their offsets, by lifetime. False past the plan's memory limit.
bool gf_dsp_plan_place(gf_dsp_plan *plan);

// False if out of memory.
bool gf_dsp_plan_run(const gf_dsp_plan *plan, const uint8_t *inputs, uint8_t *outputs);
