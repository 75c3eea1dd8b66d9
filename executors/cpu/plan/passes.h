// The passes that turn lowered steps into a plan, in the order that they run. Steps are in an order
// of execution throughout.
#pragma once

#include "executors/cpu/steps/step.h"

// Drops removed steps, numbers the rest, and recounts the writers and readers of their values.
void gf_steps_recount(gf_steps *steps);

// Whether the operand is a plain matrix that covers its value.
bool gf_operand_is_whole(const gf_operand *operand);

// The tiled step that writes all of an input, if nothing else reads that; else null.
gf_step *gf_sole_producer(const gf_operand *input);

// Folds scales, biases, residuals and activations into the steps that they follow.
gf_status gf_fold_epilogues(gf_arena *arena, gf_steps *steps);

// Moves slices of rows up through the steps that feed only them.
gf_status gf_drop_unused_rows(gf_arena *arena, gf_arena *scratch, gf_steps *steps);

// Saves arithmetic: moves strides up into the steps that feed them, and does whichever of an
// average pool and a pointwise convolution shrinks the tensor first.
gf_status gf_shrink_work(gf_arena *arena, gf_steps *steps);

// Puts each tiled step as soon after its inputs as it can go, so that chains are consecutive.
gf_status gf_order_chains(gf_arena *scratch, gf_steps *steps);

// Removes the copies of concatenations and slices by placing the part within the whole, and settles
// every value's root, offset within it, and stride.
gf_status gf_place_parts(gf_arena *scratch, gf_steps *steps);
