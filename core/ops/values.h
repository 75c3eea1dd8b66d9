// Follows known and partly known values through a node during inference.
#pragma once

#include "core/ops/infer.h"

// Gives the outputs of an inferred node what values can be had. Small integers always get them,
// as do small floats when a run is planned; other outputs if `wanted`, up to `most_elements`.
gf_status gf_infer_values(gf_inference *inference, bool wanted, int64_t most_elements);
