// The microkernels of the instruction set being compiled, as they see each other.
#pragma once

#include "executors/cpu/simd/microkernels.h"
#include "executors/cpu/simd/vector.h"

// A tile's sums, one row of B and one value of A fit the registers. Eight rows are as many as
// there are integer registers to point at.
#if GF_REGISTERS == 32
enum {
  GF_WIDEST_PANEL = 4,
  GF_TILE_ROWS_1 = 8,
  GF_TILE_ROWS_2 = 8,
  GF_TILE_ROWS_3 = 8,
  GF_TILE_ROWS_4 = 6
};
#else
enum {
  GF_WIDEST_PANEL = 3,
  GF_TILE_ROWS_1 = 8,
  GF_TILE_ROWS_2 = 6,
  GF_TILE_ROWS_3 = 4,
  GF_TILE_ROWS_4 = 0
};
#endif

extern const gf_microkernels GF_MICROKERNEL(microkernels);

void GF_MICROKERNEL(map)(const gf_map_job *job);
void GF_MICROKERNEL(pack)(const gf_pack_job *job);
void GF_MICROKERNEL(gemm)(const gf_gemm_job *job);
#if GF_LANES == 16
#define GF_HAS_BF16_PRODUCT 1
void GF_MICROKERNEL(gemm_bf16)(const gf_gemm_job *job);
void GF_MICROKERNEL(narrow_to_bf16)(const gf_rows_job *job);
#endif
void GF_MICROKERNEL(thin_product)(const gf_thin_job *job);
void GF_MICROKERNEL(small_product)(const gf_small_job *job);
void GF_MICROKERNEL(window)(const gf_window_job *job);
void GF_MICROKERNEL(winograd_input)(const gf_winograd_job *job);
void GF_MICROKERNEL(winograd_output)(const gf_winograd_job *job);
void GF_MICROKERNEL(winograd_filter)(const gf_winograd_filter_job *job);
void GF_MICROKERNEL(energies)(const float *const *pixels, size_t count, const float *weights,
                              size_t channels, float *energies);
void GF_MICROKERNEL(softmax)(const gf_softmax_job *job);
void GF_MICROKERNEL(fill_masked)(const gf_fill_job *job);
void GF_MICROKERNEL(layer_norm)(const gf_rows_job *job);
void GF_MICROKERNEL(sum)(const gf_rows_job *job);
void GF_MICROKERNEL(transpose)(const void *in, size_t in_stride, float *out, size_t out_stride,
                               size_t rows, size_t columns);

// Microkernels clamp in registers. Any other activation is a second pass over what they have just
// stored, which is this.
static inline void gf_activate_stored(const gf_map_function *activation, float *data, size_t stride,
                                      size_t rows, size_t columns) {
  if (activation->op > GF_MAP_CLAMP) {
    GF_MICROKERNEL(map)
    (&(gf_map_job){.function = *activation,
                   .x = {.data = data, .stride = stride, .splat = false},
                   .out = data,
                   .out_stride = stride,
                   .rows = rows,
                   .columns = columns});
  }
}

// One channel into or out of an image, which masked vectors would make slow.
static inline void gf_copy_column(float *to, size_t to_stride, const float *from,
                                  size_t from_stride, size_t rows) {
#pragma GCC unroll 4
  for (size_t r = 0; r < rows; r++) {
    memcpy(to + r * to_stride, from + r * from_stride, sizeof *to);
  }
}
