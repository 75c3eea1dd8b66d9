// Recognises a Pad or PadV2 that adds known amounts of zeros.
#pragma once

#include "core/patterns/view.h"

typedef struct GF_NAMED_FIELDS gf_zero_padding {
  gf_edge input;  // The node's own.
  int rank;
  int64_t before[GF_MAX_RANK], after[GF_MAX_RANK];
} gf_zero_padding;

bool gf_recognise_zero_padding(gf_view *view, const gf_node *node, gf_zero_padding *padding);
