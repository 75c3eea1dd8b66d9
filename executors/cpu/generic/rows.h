// Elementwise work, a row at a time. Only row functions know element types; broadcasting,
// reductions, scans and segments are each written once over them.
#pragma once

#include "core/ops/math/elementwise.h"
#include "executors/cpu/generic/conversion.h"
#include "executors/cpu/generic/kernel.h"
#include "executors/cpu/generic/typed.h"

enum {
  GF_ROW_INPUTS = 3,
  GF_CHEAP_GRAIN = 1 << 15,  // Elements of simple arithmetic that are worth a task.
};

// Steps are in elements. The result is as if elements were computed in order, so the output may
// overlap an input.
typedef struct GF_NAMED_FIELDS gf_row {
  int64_t count;
  void *out;
  const void *in[GF_ROW_INPUTS];
  int64_t out_step, steps[GF_ROW_INPUTS];
  const gf_elementwise_params *params;
} gf_row;

typedef void gf_row_function(const gf_row *row);

// For the types in GF_NATIVE_NUMBERS; null if the op is not defined on the type. Unary functions
// take only steps of one. Integer division by zero gives zero.
gf_row_function *gf_unary_function(gf_unary_op op, gf_dtype dtype);
gf_row_function *gf_binary_function(gf_binary_op op, gf_dtype dtype);

// Copies input 0, for elements of any type.
gf_row_function *gf_copy_function(gf_dtype dtype);

// Calls the function on a row of any length, whose elements all have `size` bytes.
gf_status gf_run_row(const gf_context *context, gf_row_function *function, size_t size,
                     const gf_row *row);

// total[i] = function(total[i], next[i]), for a short row.
static inline void gf_accumulate(gf_row_function *function, void *total, const void *next,
                                 int64_t count) {
  function(
      &(gf_row){.count = count, .out = total, .in = {total, next}, .out_step = 1, .steps = {1, 1}});
}

// out[positions[i]] = op(out[positions[i]], in[sources[i]]) for each i in order, on rows of `width`
// elements. Negative positions are skipped.
typedef struct GF_NAMED_FIELDS gf_combination {
  void *out;
  const void *in;
  const int64_t *positions, *sources;  // Null sources count up from zero.
  int64_t count, width;
  int64_t mask, residue;  // Only positions that have these bits are taken.
} gf_combination;

typedef void gf_combining(const gf_combination *job);

// For sums, differences, products and extremes, of the types that gf_binary_function has them for.
gf_combining *gf_combining_function(gf_binary_op op, gf_dtype dtype);

// Calls the function on a job of any size, whose elements have `size` bytes.
gf_status gf_combine(const gf_context *context, gf_combining *function, size_t size,
                     const gf_combination *job);

// Shares the output's rows among the threads, which leaves each one's order as it is.
gf_status gf_combine_all(const gf_context *context, gf_binary_op op, gf_dtype dtype,
                         gf_combination job);

// What a reduction by `op` gives for no elements, as a `computed` that stands for a `stored`.
// The extremes of floats are infinite unless `finite`.
gf_element gf_identity(gf_binary_op op, gf_dtype stored, gf_dtype computed, bool finite);

// Applies the function to inputs that broadcast to the output's shape. A null function is an error.
gf_status gf_map(const gf_context *context, gf_row_function *function,
                 const gf_elementwise_params *params, const gf_tensor *inputs, int input_count,
                 const gf_tensor *output);

// output = op(x, y), for an op without parameters.
gf_status gf_map_binary(const gf_context *context, gf_binary_op op, const gf_tensor *x,
                        const gf_tensor *y, const gf_tensor *output);
