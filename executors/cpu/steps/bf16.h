// Convolutions and dense layers on bf16 operands. Tensors stay floats between steps: a step before
// each such layer rounds its input to pairs, channel c with channel c + channels / 2, and the
// planner keeps those in cache. A pair is as large as a float, so the layer itself is a direct
// convolution of half the depth.
//
// A machine without a fast bf16 product rounds the same operands, and multiplies them as floats.
#pragma once

#include "executors/cpu/steps/weights.h"

// If the precision is bf16, rewrites the convolutions that gain by it, before
// they are prepared.
gf_status gf_narrow_to_bf16(const gf_preparation *preparation, gf_steps *steps);

// Packs a filter to match. The packing's rows are pairs, and `variant[0]` is those of one tap.
gf_packer gf_pack_bf16_pairs;

// Packs a filter as floats that are rounded to bf16.
gf_packer gf_pack_bf16_floats;
