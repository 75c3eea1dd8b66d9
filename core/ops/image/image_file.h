// Variants and parameters of the ops that decode and encode image files.
#pragma once

#include "core/ops/infer.h"

// The format in the op's name. As in TensorFlow, a decoder goes by the file's own.
typedef enum gf_image_format { GF_ANY_IMAGE, GF_JPEG, GF_PNG, GF_BMP, GF_GIF } gf_image_format;

typedef struct GF_NAMED_FIELDS gf_image_file_params {
  int channels;  // Zero for the file's own.
  // For JPEG files.
  int ratio;
  bool fancy_upscaling, accurate, takes_truncated;
} gf_image_file_params;

typedef struct GF_NAMED_FIELDS gf_jpeg_settings {
  int quality;
  bool progressive, optimized, downsamples_chroma;
  int density_unit, x_density, y_density;  // As in the JFIF header.
  gf_bytes xmp;
} gf_jpeg_settings;
