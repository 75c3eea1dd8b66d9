// Parameters of the ops that decode picture files.
#pragma once

#include "core/ops/infer.h"

typedef struct gf_picture_params {
  int channels;  // Zero for the file's own.
  // For JPEG files.
  int ratio;
  bool fancy_upscaling, accurate, takes_truncated;
} gf_picture_params;
