// What kernels on strings share. New strings live in the call's scratch arena.
#pragma once

#include "executors/cpu/generic/kernel.h"

// Joins the strings of the call's inputs, which broadcast to its output.
gf_status gf_join_inputs(const gf_kernel_call *call, gf_bytes separator);

// Compares the strings of the call's two inputs, which broadcast to its output. That is true where
// they are `equal`, or else where they differ.
gf_status gf_compare_inputs(const gf_kernel_call *call, bool equal);

bool gf_is_space(uint8_t byte);

// Takes off the ASCII white space at either end.
gf_status gf_strip(const gf_context *context, gf_bytes *text);
