// Convolutions and dense layers on bf16 operands. A step rounds each tensor that such layers read.
// The planner may put it in the stage that computes the tensor, so that only the bf16 is stored.
// Two neighbouring channels are as large as a float, so the layer itself is a direct convolution of
// half the depth.
//
// A machine without a fast bf16 product rounds the same operands, and multiplies them as floats.
#pragma once

#include "executors/cpu/steps/weights.h"

// If the precision is bf16, rewrites the convolutions that gain by it, before
// they are prepared.
gf_status gf_narrow_to_bf16(const gf_preparation *preparation, gf_steps *steps);

// Packs a filter to match. The packing's rows are pairs.
gf_packer gf_pack_bf16_pairs;

// Packs a filter as floats that are rounded to bf16.
gf_packer gf_pack_bf16_floats;
