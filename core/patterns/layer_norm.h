// Recognises layer normalisation over the last axis by its last node:
//   (x - mean) / sqrt(variance + epsilon) * gamma + beta
// Where gamma and beta are applied by nodes of their own, the pattern ends before them.
#pragma once

#include "core/patterns/view.h"

typedef struct GF_NAMED_FIELDS gf_layer_norm {
  gf_edge input;
  double epsilon;
  gf_edge gamma, beta;  // Constants with one element, or one for each channel; or GF_NO_EDGE.
} gf_layer_norm;

bool gf_recognise_layer_norm(gf_view *view, const gf_node *node, gf_layer_norm *norm);
