// What inference resolves for the ops that move elements about. Axes are never negative. A node
// may have no parameters, or GF_UNKNOWN in them, unless its shapes and value inputs are known.
#pragma once

#include "core/tensor/shape.h"

// Concat, ConcatV2, Pack, Split, SplitV and Unpack: the whole is its parts, side by side along an
// axis of the whole. The parts' shapes give their sizes.
typedef struct GF_NAMED_FIELDS gf_join_params {
  int axis;
  int first_input;  // Of the parts or the whole: one for Concat and Split, whose axis comes first.
} gf_join_params;

// Slice and StridedSlice, for each axis of input 0. The result holds
// the same elements as `size`, but may have more or fewer axes of size one.
typedef struct GF_NAMED_FIELDS gf_slice_params {
  int rank;
  int64_t begin[GF_MAX_RANK], step[GF_MAX_RANK], size[GF_MAX_RANK];
} gf_slice_params;

// TensorStridedSliceUpdate.
typedef struct gf_slice_update_params {
  gf_slice_params slice;
  gf_shape target;  // The shape that StridedSlice would give, to which the value is broadcast.
} gf_slice_update_params;

// Transpose: axis i of the output is axis perm[i] of the input.
typedef struct gf_transpose_params {
  int rank;
  int perm[GF_MAX_RANK];
} gf_transpose_params;

typedef enum gf_pad_mode { GF_PAD_CONSTANT, GF_PAD_REFLECT, GF_PAD_SYMMETRIC } gf_pad_mode;

// Pad, PadV2 (whose input 2 is the constant) and MirrorPad.
typedef struct GF_NAMED_FIELDS gf_pad_params {
  gf_pad_mode mode;
  int rank;
  int64_t before[GF_MAX_RANK], after[GF_MAX_RANK];
} gf_pad_params;

// Gather and GatherV2: the input is [batch, outer, limit, inner], the indices [batch, count] and
// the output [batch, outer, count, inner].
typedef struct GF_NAMED_FIELDS gf_gather_params {
  int64_t batch, outer, limit, inner, count;
} gf_gather_params;

// GatherNd, ScatterNd and TensorScatter*.
typedef struct gf_index_params {
  bool ignore_bad_indices;
} gf_index_params;

// OneHot (an axis of the output) and Unique*.
typedef struct gf_axis_params {
  int axis;
} gf_axis_params;

// Reverse and ReverseV2.
typedef struct gf_reverse_params {
  bool reversed[GF_MAX_RANK];
} gf_reverse_params;

// ReverseSequence.
typedef struct GF_NAMED_FIELDS gf_sequence_params {
  int batch_axis, sequence_axis;
} gf_sequence_params;

// SpaceToBatch(ND) and BatchToSpace(ND), for the axes after the batch. The margins are the padding
// of the one and the cropping of the other.
typedef struct GF_NAMED_FIELDS gf_block_params {
  int count;
  int64_t block[GF_MAX_RANK], before[GF_MAX_RANK], after[GF_MAX_RANK];
} gf_block_params;

// SpaceToDepth and DepthToSpace.
typedef struct GF_NAMED_FIELDS gf_depth_params {
  int64_t block;
  bool channels_first;
} gf_depth_params;

// The diagonal ops, between matrices [batch, rows, columns] and their diagonals from the upper one
// down to the lower, [batch, upper - lower + 1, length]. The main diagonal is number zero.
typedef struct GF_NAMED_FIELDS gf_diagonal_params {
  int64_t batch, rows, columns;
  int64_t lower, upper, length;
  bool upper_right_aligned, lower_right_aligned;  // Where a shorter diagonal lies in its row.
} gf_diagonal_params;
