// Parameters of RaggedTensorToTensor.
#pragma once

#include "core/ops/infer.h"

enum { GF_FIRST_PARTITION = 3 };  // Among the inputs.

typedef struct GF_NAMED_FIELDS gf_padding_params {
  bool counts_rows;  // The first partition is the number of rows.
  int levels;        // The other partitions: one for each ragged axis.
  bool by_row_ids[GF_MAX_RANK];
  gf_shape shape;  // Of the result. An unknown size is that of the longest row.
} gf_padding_params;
