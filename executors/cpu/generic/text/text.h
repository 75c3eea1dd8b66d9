// What kernels on strings share. New strings live in the call's scratch arena.
#pragma once

#include "executors/cpu/generic/kernel.h"

// Joins the strings of the call's inputs, which broadcast to its output.
gf_status gf_join_inputs(const gf_kernel_call *call, gf_bytes separator);

bool gf_is_space(uint8_t byte);

// Without the ASCII white space at either end.
gf_bytes gf_strip(gf_bytes text);
