// Recognises one node that computes (input - mean) * scale + shift, with constants for each
// channel: Mul, Add, AddV2, Sub, RealDiv, Neg, BiasAdd, and batch norm at inference (port 0).
// The type is a floating-point one, and the output has the input's shape.
#pragma once

#include "core/patterns/line.h"

enum { GF_NO_AXIS = -1 };

typedef struct GF_NAMED_FIELDS gf_channel_affine {
  gf_edge input;                // One of the node's own inputs.
  int axis;                     // From the front; GF_NO_AXIS if one set serves every element.
  int64_t channels;             // One for GF_NO_AXIS.
  const double *scale, *shift;  // All finite.
  const double *mean, *spread;  // Only of a batch norm, which knows the spread of its results.
  bool scales, shifts;          // False where the op has no such part: all ones, or all zeros.
} gf_channel_affine;

bool gf_recognise_channel_affine(gf_view *view, const gf_node *node, gf_channel_affine *affine);

// Follows a channel's line with the node, and says whether that is harmless to results that have
// at least that spread.
bool gf_affine_compose(const gf_channel_affine *affine, int64_t channel, double spread,
                       gf_line *line);

#define GF_AFFINE_ARITHMETIC_OPS "Mul|Add|AddV2|Sub|RealDiv|Div|Neg|BiasAdd|BiasAddV1"
#define GF_BATCH_NORM_OPS \
  "FusedBatchNorm|FusedBatchNormV2|FusedBatchNormV3|BatchNormWithGlobalNormalization"

// A constant that broadcasts against a tensor along at most one axis, without enlarging it.
typedef struct GF_NAMED_FIELDS gf_channel_values {
  int axis;
  int64_t channels;
  double *values;  // The caller's to change.
} gf_channel_values;

bool gf_recognise_channel_values(gf_view *view, gf_edge constant, gf_edge against,
                                 gf_channel_values *values);
