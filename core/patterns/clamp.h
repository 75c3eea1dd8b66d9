// Recognises one node that computes min(max(x, low), high) with constant scalar bounds: Relu,
// Relu6, Maximum, Minimum or ClipByValue.
#pragma once

#include "core/patterns/view.h"

typedef struct GF_NAMED_FIELDS gf_scalar_clamp {
  int slot;          // Of x.
  double low, high;  // In order. Either may be infinite.
} gf_scalar_clamp;

bool gf_recognise_clamp(gf_view *view, const gf_node *node, gf_scalar_clamp *clamp);
