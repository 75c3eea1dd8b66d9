// What the quantizer's steps share. It all lives in one scratch arena.
#pragma once

#include "core/patterns/view.h"
#include "core/quantize/quantizer.h"

typedef struct gf_consumer {
  gf_node_id node;
  int slot;
} gf_consumer;

// A tensor that is to be rounded to eight bits.
typedef struct GF_NAMED_FIELDS gf_mark {
  gf_edge tensor;
  // Who reads it rounded. Empty for all, as when integer ops compute it.
  GF_LIST(gf_consumer) readers;
  float min, max;
  gf_edge rounded;  // The FakeQuant node's output.
} gf_mark;

typedef struct GF_NAMED_FIELDS gf_quantizer {
  const gf_context *context;
  gf_arena *arena;
  gf_module *module;
  gf_interface interface;  // Without the samples' shapes, which must not reach the result.
  const gf_quantize_options *options;
  gf_samples *batches;  // For each input, one tensor a run or one for all runs.
  size_t run_count;
  gf_view *view;
  GF_LIST(gf_mark) marks;
  GF_LIST(gf_node_id) products;  // Those whose weights are to be rounded.
} gf_quantizer;

// The steps, in order.
gf_status gf_quantizer_cut_batches(gf_quantizer *job);
gf_status gf_quantizer_place_marks(gf_quantizer *job);
gf_status gf_quantizer_find_ranges(gf_quantizer *job);
gf_status gf_quantizer_write_marks(gf_quantizer *job);

// Adds the errors against `original`, which has the same ids, to the report and to its layers.
gf_status gf_quantizer_measure(gf_quantizer *job, gf_module *original, cJSON *layers,
                               cJSON *report);
