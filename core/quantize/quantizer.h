// Post-training quantization: marks a float graph with FakeQuant nodes, from the ranges that its
// tensors take on samples. See docs/quantization.md.
#pragma once

#include <cjson/cJSON.h>

#include "core/executor/registry.h"

// One input's samples. Each tensor may stack several along its first axis.
typedef GF_LIST(gf_tensor) gf_samples;

// All is borrowed for the call.
typedef struct GF_NAMED_FIELDS gf_quantize_options {
  const gf_executors *executors;
  const gf_samples *samples;  // One list for each of the interface's inputs.
  int64_t batch_size;         // Of a run; zero for what the input declares, else one.
  int weight_bits;
  const char *const *excluded;  // Names of nodes to leave in float.
  size_t excluded_count;
  bool measures_error;
} gf_quantize_options;

// Rewrites the module in place; after a failure it is fit only for release. The report, an object
// of the caller's, gains "runs" and "layers"; and, if the error is measured, "integer_share",
// "left_out", "warnings" and "outputs".
gf_status gf_quantize(const gf_context *context, gf_module *module, const gf_interface *interface,
                      const gf_quantize_options *options, cJSON *report);
