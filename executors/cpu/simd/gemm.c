// The matrix product of floats.
#include "executors/cpu/simd/variant.h"

GF_INLINE gf_vec broadcast_term(const float *term) {
  return gf_splat(*term);
}

#define MULTIPLY_ADD gf_fma
#define MULTIPLY_ADD_FROM gf_fma_from
#include "executors/cpu/simd/gemm_tiles.h"

void GF_MICROKERNEL(gemm)(const gf_gemm_job *job) {
  multiply(job);
}
