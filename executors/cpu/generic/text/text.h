// What kernels on strings share. New strings live in the call's scratch arena.
#pragma once

#include "core/ops/text/text.h"
#include "executors/cpu/generic/kernel.h"

// Joins the strings of the call's inputs, which broadcast to its output.
gf_status gf_join_inputs(const gf_kernel_call *call, gf_bytes separator);

// Compares the strings of the call's two inputs, which broadcast to its output. That is true where
// they are `equal`, or else where they differ.
gf_status gf_compare_inputs(const gf_kernel_call *call, bool equal);

// Stores the number that a string spells, with white space around it, as an element of `output`.
gf_status gf_read_numeral(const gf_kernel_call *call, gf_bytes numeral, gf_tensor *output,
                          int64_t index);

bool gf_is_space(uint8_t byte);

gf_status gf_is_ascii(const gf_context *context, gf_bytes text, bool *is_ascii);

// Leaves all bytes but ASCII letters as they are.
gf_status gf_change_ascii_case(const gf_kernel_call *call, gf_letter_case wanted, gf_bytes text,
                               gf_bytes *changed);

// Takes off the ASCII white space at either end.
gf_status gf_strip(const gf_context *context, gf_bytes *text);

static inline gf_bytes gf_slice(gf_bytes text, size_t begin, size_t end) {
  return begin < end ? (gf_bytes){text.data + begin, end - begin} : (gf_bytes){0};
}
