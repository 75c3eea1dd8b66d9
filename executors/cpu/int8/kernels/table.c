#include "executors/cpu/int8/kernels/vectors.h"

#define QUOTED(text) #text
#define NAME_OF(isa) QUOTED(isa)

const gf_i8_kernels GF_I8_KERNEL(kernels) = {
    .name = NAME_OF(GF_ISA),
    .quad_limit = QUAD_LIMIT,
    .quad_speed_up = QUAD_SPEED_UP,
    .pair_rate = PAIR_RATE,
    .tile_rows = TILE_ROWS,
    .gather = GF_I8_KERNEL(gather),
    .product = GF_I8_KERNEL(product),
    .winograd_input = GF_I8_KERNEL(winograd_input),
    .winograd_output = GF_I8_KERNEL(winograd_output),
    .weigh_taps = GF_I8_KERNEL(weigh_taps),
    .max_taps = GF_I8_KERNEL(max_taps),
    .binary = GF_I8_KERNEL(binary),
    .quantize = GF_I8_KERNEL(quantize),
    .look_up = GF_I8_KERNEL(look_up),
};
