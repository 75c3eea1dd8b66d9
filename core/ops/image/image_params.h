// What inference resolves for the ops on images, which are [batch, height, width, channels].
#pragma once

#include "core/ops/array/array_params.h"
#include "core/ops/nn/window.h"

// The Resize* ops.
typedef struct GF_NAMED_FIELDS gf_resize_params {
  bool align_corners, half_pixel_centers;
} gf_resize_params;

// Input pixels for each output pixel along an axis, in float as TensorFlow has it.
static inline float gf_resize_scale(const gf_resize_params *params, int64_t input, int64_t output) {
  return params->align_corners && input > 1 && output > 1 ? (float)(input - 1) / (float)(output - 1)
                                                          : (float)input / (float)output;
}

// Where in the input an output pixel's centre lies, for the bilinear and bicubic resizes.
static inline float gf_resize_source(const gf_resize_params *params, float scale, int64_t output) {
  return params->half_pixel_centers ? ((float)output + 0.5f) * scale - 0.5f : (float)output * scale;
}

// FusedPadConv2D and FusedResizeAndPadConv2D: a bilinear resize, a mirror pad and a convolution.
typedef struct GF_NAMED_FIELDS gf_padded_conv_params {
  gf_resize_params resize;
  gf_shape resized;
  gf_pad_params pad;
  gf_shape padded;
  gf_conv_params conv;
} gf_padded_conv_params;

typedef enum gf_sampling_kernel {
  GF_LANCZOS1,
  GF_LANCZOS3,
  GF_LANCZOS5,
  GF_GAUSSIAN,
  GF_BOX,
  GF_TRIANGLE,
  GF_KEYS_CUBIC,
  GF_MITCHELL_CUBIC,
} gf_sampling_kernel;

// ScaleAndTranslate.
typedef struct GF_NAMED_FIELDS gf_scale_params {
  gf_sampling_kernel kernel;
  bool antialias;
} gf_scale_params;

typedef enum gf_fill_mode {
  GF_FILL_CONSTANT,
  GF_FILL_REFLECT,
  GF_FILL_WRAP,
  GF_FILL_NEAREST,
} gf_fill_mode;

// CropAndResize and ImageProjectiveTransform*.
typedef struct GF_NAMED_FIELDS gf_warp_params {
  bool nearest;  // Else bilinear.
  gf_fill_mode fill_mode;
  float fill_value;  // Unless an input gives it.
} gf_warp_params;

// Replaces the height and width of an image's shape by the two sizes in that input.
gf_status gf_infer_image_size(const gf_inference *inference, int input, gf_shape *image);

// What fills the part of a glimpse that lies outside its image.
typedef enum gf_noise { GF_UNIFORM_NOISE, GF_GAUSSIAN_NOISE, GF_ZERO_NOISE } gf_noise;

typedef struct GF_NAMED_FIELDS gf_glimpse_params {
  gf_noise noise;
  bool centered, normalized;
  bool offsets_are_centres;  // Of the glimpses; else their first corners.
} gf_glimpse_params;
