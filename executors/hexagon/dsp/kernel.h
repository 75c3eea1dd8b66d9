// The contract between the plan and the HVX kernels.
//
// Kernels work on U8 tensors in the *planar* layout, [C / 32][N * H * W][32]: a vector holds 32
// channels of four neighbouring pixels, which is just what a convolution's tile narrows to, and
// fills every lane in depthwise and elementwise work whatever the channel count. Planes are padded
// to eight pixels. Padding pixels and channels hold anything.
//
// Every buffer is aligned to a vector, may be read GF_DSP_SLACK bytes beyond either end, and
// written that far beyond its end. So kernels have no tail cases: they store whole vectors in
// rising order, each overwriting the excess of the last.
#pragma once

#include "core/integer/program/reference.h"
#include "executors/hexagon/dsp/pool.h"

#define GF_DSP_DEPTH 32  // channels in a plane
#define GF_DSP_TILE 8    // pixels in a convolution's tile
#define GF_DSP_SLACK (2 * GF_DSP_VECTOR)

typedef struct GF_NAMED_FIELDS {
  gf_qcall call;
  void *state;       // from prepare
  uint8_t *scratch;  // for this run
} gf_dsp_call;

typedef struct GF_NAMED_FIELDS {
  // While preparing, `call.inputs` holds the dense constants (NULL for other tensors), without
  // slack; they are gone afterwards.
  gf_dsp_call base;
  gf_dsp_pool *pool;
  uint64_t scratch_bytes;
  uint32_t absorbed;  // a bit for each constant input that the state makes unnecessary
} gf_dsp_setup;

typedef struct GF_NAMED_FIELDS {
  bool (*prepare)(gf_dsp_setup *setup);  // optional; false if out of memory
  void (*run)(const gf_dsp_call *call);
  uint32_t planar_inputs;  // a bit an input; the others are dense
  bool planar_output;
} gf_dsp_kernel;

extern const gf_dsp_kernel gf_dsp_conv, gf_dsp_conv_sums;
extern const gf_dsp_kernel gf_dsp_depthwise, gf_dsp_max_pool, gf_dsp_average_pool;
extern const gf_dsp_kernel gf_dsp_add, gf_dsp_multiply, gf_dsp_planar_table, gf_dsp_dense_table;
extern const gf_dsp_kernel gf_dsp_pad, gf_dsp_concat, gf_dsp_resize;

static inline int32_t gf_dsp_planes(const gf_qtensor *tensor) {
  return (int32_t)(((uint32_t)tensor->dims[GF_Q_C] + GF_DSP_DEPTH - 1) / GF_DSP_DEPTH);
}

static inline uint64_t gf_dsp_plane_bytes(uint64_t pixels) {
  return __builtin_align_up(pixels, GF_DSP_TILE) * GF_DSP_DEPTH;
}

// From one plane to the next. Only for tensors whose buffer exists, which bounds the size.
static inline int32_t gf_dsp_plane_stride(const gf_qtensor *tensor) {
  return (int32_t)gf_dsp_plane_bytes((uint64_t)gf_qtensor_pixels(tensor));
}

static inline int32_t gf_dsp_image_bytes(const gf_qtensor *tensor) {
  return tensor->dims[GF_Q_H] * tensor->dims[GF_Q_W] * GF_DSP_DEPTH;
}

// Touches no byte outside the two ranges.
void gf_dsp_copy(void *to, const void *from, int32_t bytes);

void gf_dsp_to_planar(const gf_qtensor *tensor, const uint8_t *dense, uint8_t *planar);
void gf_dsp_to_dense(const gf_qtensor *tensor, const uint8_t *planar, uint8_t *dense);

// Writes `rows` by `columns` pixels: one image of one plane of the op's first input, moved by the
// window's padding, with `fill` around it.
void gf_dsp_pad_image(const gf_qcall *call, const uint8_t *image, int32_t rows, int32_t columns,
                      uint8_t fill, uint8_t *padded);

// Calls `compute` for each image of each plane of the first input, with its place in the output.
typedef void gf_dsp_image_function(const gf_dsp_call *step, int32_t plane, const uint8_t *image,
                                   uint8_t *result);
void gf_dsp_for_each_image(const gf_dsp_call *step, gf_dsp_image_function *compute);
