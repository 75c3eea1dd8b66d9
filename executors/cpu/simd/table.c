#include "executors/cpu/simd/variant.h"

#define QUOTE_EXPANDED(word) #word
#define QUOTE(word) QUOTE_EXPANDED(word)

const gf_kernels GF_KERNEL(kernels) = {
    .name = QUOTE(GF_ISA),
    .lanes = GF_LANES,
    .registers = GF_REGISTERS,
    .widest_panel = GF_WIDEST_PANEL,
    .tile_rows = {0, GF_TILE_ROWS_1, GF_TILE_ROWS_2, GF_TILE_ROWS_3, GF_TILE_ROWS_4},
    .map = GF_KERNEL(map),
    .pack = GF_KERNEL(pack),
    .gemm = GF_KERNEL(gemm),
#if defined(GF_HAS_BF16_PRODUCT)
    .gemm_bf16 = GF_KERNEL(gemm_bf16),
#endif
    .thin_product = GF_KERNEL(thin_product),
    .window = GF_KERNEL(window),
    .winograd_input = GF_KERNEL(winograd_input),
    .winograd_output = GF_KERNEL(winograd_output),
    .winograd_pack = GF_KERNEL(winograd_pack),
    .softmax = GF_KERNEL(softmax),
    .layer_norm = GF_KERNEL(layer_norm),
    .sum = GF_KERNEL(sum),
    .transpose = GF_KERNEL(transpose),
};
