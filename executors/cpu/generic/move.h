// The strided copy behind every op that only rearranges elements. Describe the copy as nested
// loops, outermost first, and run it: the loops are merged, tiled and shared among the threads.
#pragma once

#include "core/base/polling.h"
#include "core/ops/array/array_params.h"
#include "core/tensor/tensor.h"

// Strides are in elements. The source's may be zero, to repeat; either may be negative.
typedef struct GF_NAMED_FIELDS gf_move_axis {
  int64_t size, to, from;
} gf_move_axis;

typedef struct GF_NAMED_FIELDS gf_move {
  size_t width;  // Of an element, in bytes.
  void *to, *from;
  int64_t to_offset, from_offset;  // In elements.
  int rank;
  gf_move_axis axes[2 * GF_MAX_RANK];
} gf_move;

static inline gf_move gf_move_between(const gf_tensor *to, const gf_tensor *from) {
  return (gf_move){.width = gf_dtype_size(to->dtype), .to = to->data, .from = from->data};
}

static inline void gf_move_along(gf_move *move, int64_t size, int64_t to, int64_t from) {
  move->axes[move->rank++] = (gf_move_axis){.size = size, .to = to, .from = from};
}

bool gf_move_is_empty(const gf_move *move);

// Swaps the source and the destination.
void gf_move_turn_round(gf_move *move);

// No two turns of the loops may write one element, or write one that another reads.
gf_status gf_move_run(const gf_context *context, const gf_move *move);

// The same on this thread alone, for a small move: it does not poll.
void gf_move_here(const gf_move *move);

// Copies all of a tensor into another of the same size in bytes.
gf_status gf_move_all(const gf_context *context, const gf_tensor *to, const gf_tensor *from);

// Sets every element to the first one of `value`, or to zero if that is null.
gf_status gf_fill_tensor(const gf_context *context, const gf_tensor *tensor,
                         const gf_tensor *value);

// A scalar of any type whose bytes are all zero.
gf_tensor gf_zero_scalar(gf_dtype dtype);

// Axis i of `to` is axis perm[i] of `from`.
gf_status gf_transpose(const gf_context *context, const gf_tensor *to, const gf_tensor *from,
                       const int *perm);

// Repeats `from` as NumPy's broadcasting does.
gf_status gf_broadcast(const gf_context *context, const gf_tensor *to, const gf_tensor *from);

// Pads `from` to the shape of `to`. A null `value` stands for zero.
gf_status gf_pad(const gf_context *context, const gf_tensor *to, const gf_tensor *from,
                 const gf_pad_params *pad, const gf_tensor *value);
