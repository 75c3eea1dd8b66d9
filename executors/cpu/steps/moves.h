// A whole step that rearranges the floats of one value into another, by strided copies.
#pragma once

#include "executors/cpu/generic/move.h"
#include "executors/cpu/steps/step.h"

// The moves leave their two pointers unset, but for the source of one that fills.
typedef GF_LIST(gf_move) gf_moves;

// Its state is a gf_moves.
extern const gf_step_type gf_moves_step;
