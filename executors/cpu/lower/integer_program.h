// Lowering by way of the integer program, which defines what a marked graph computes.
#pragma once

#include "executors/cpu/lower/lower.h"

// As gf_lower_graph, for a program whose parts say that it is an integer one.
gf_status gf_lower_integer_program(const gf_context *context, gf_arena *arena, gf_arena *scratch,
                                   gf_program_parts *program, const gf_interface *interface,
                                   gf_plan_output **outputs, gf_steps *steps);
