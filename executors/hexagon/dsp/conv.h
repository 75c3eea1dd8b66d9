// What convolution's packing (conv_prepare.c) hands to its kernels (conv.c).
//
// A tile is eight pixels by 32 output channels. vrmpy multiplies a vector of weights, four for each
// output channel, by four input channels in a scalar register; two fit in a packet. That form takes
// only unsigned weights, so the kernels sum x * w over raw codes and then take out the zero points:
//
//   sum (x - zx)(w - zw) = sum x w - zw sum x - zx sum (w - zw)
#pragma once

#include "executors/hexagon/dsp/hvx.h"

#define GF_CONV_PIECE 8  // input channels in one scalar load

// For 32 output channels, one to a lane.
typedef struct GF_NAMED_FIELDS {
  gf_vector bias, shift;
  gf_vector multiplier;  // in both halves of the lane
  gf_vector weight_sum;
} gf_conv_group;

// A pixel's inputs are read in *runs*: first every whole plane under every tap, then the last,
// partial plane in pieces. Weights are packed in that order. Offsets are in bytes.
typedef struct GF_NAMED_FIELDS {
  bool padded;            // the input is copied to the scratch, with its padding
  int32_t rows, columns;  // of an image as it is read
  int32_t plane_stride;
  int32_t tap_count, whole_runs, piece_runs;
  int32_t *taps;
  int32_t *runs;    // each from the one before; one more than there are runs
  int32_t *pixels;  // each output pixel's first tap, padded to whole tiles
  int32_t group_vectors;
  gf_vector *weights;  // [group][group_vectors]
  gf_conv_group *groups;
  int32_t sums_at, corrections_at;  // in the scratch
} gf_conv_state;

bool gf_conv_prepare(gf_dsp_setup *setup);

// Packs the call's weights, and sets each group's weight_sum.
void gf_conv_pack(const gf_qcall *call, const gf_conv_state *state);
