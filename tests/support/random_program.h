// Seeded random integer programs over every op, for holding a back end to the reference.
#pragma once

#include "core/integer/builder.h"
#include "tests/support/testing.h"

// A valid program in the arena, with each op's result among its outputs.
const gf_qprogram *test_random_program(gf_arena *arena, uint64_t *seed);

// Random inputs for a program, end to end.
gf_bytes test_random_program_inputs(gf_arena *arena, uint64_t *seed, const gf_qprogram *program);

// What the reference interpreter gives: the outputs, end to end.
gf_bytes test_reference_outputs(gf_arena *arena, const gf_qprogram *program, gf_bytes inputs);

// Fails unless the outputs are the same bits (or both NaN), naming the first op that differs.
void test_check_program_outputs(const gf_qprogram *program, const uint8_t *got, gf_bytes expected);
