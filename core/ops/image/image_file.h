// Parameters of the ops that decode image files.
#pragma once

#include "core/ops/infer.h"

typedef struct GF_NAMED_FIELDS gf_image_file_params {
  int channels;  // Zero for the file's own.
  // For JPEG files.
  int ratio;
  bool fancy_upscaling, accurate, takes_truncated;
} gf_image_file_params;
