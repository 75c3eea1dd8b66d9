#include "executors/cpu/machine.h"

#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

extern const gf_microkernels gf_microkernels_avx512, gf_microkernels_avx2, gf_microkernels_neon,
    gf_microkernels_baseline;

// Best first; a machine that runs one runs those after it.
static const gf_microkernels *const built[] = {
#if defined(__x86_64__)
    &gf_microkernels_avx512, &gf_microkernels_avx2,
#elif defined(__aarch64__)
    &gf_microkernels_neon,
#endif
    &gf_microkernels_baseline};

const gf_microkernels *const *gf_machine_instruction_sets(size_t *count) {
  size_t first = 0;
#if defined(__x86_64__)
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) {
    first = 2;
  } else if (!__builtin_cpu_supports("avx512f") || !__builtin_cpu_supports("avx512vl") ||
             !__builtin_cpu_supports("avx512dq") || !__builtin_cpu_supports("avx512bw")) {
    first = 1;
  }
#endif
  *count = GF_COUNT_OF(built) - first;
  return built + first;
}

gf_status gf_machine_choose_microkernels(const gf_microkernels **simd) {
  size_t count;
  const gf_microkernels *const *best = gf_machine_instruction_sets(&count);
  const char *cap = getenv("GRAPHFUSE_ISA");
  for (const gf_microkernels *const *set = built; set < built + GF_COUNT_OF(built); set++) {
    if (!cap || !*cap || strcasecmp(cap, (*set)->name) == 0) {
      *simd = *GF_MAX(set, best);
      return GF_OK;
    }
  }
  return gf_invalid(
      "GRAPHFUSE_ISA is '%s'; use baseline, avx2 or avx512 on x86-64, and baseline or "
      "neon on Arm",
      cap);
}

static double cache_size(int name, double if_unknown) {
  long bytes = sysconf(name);
  return bytes > 0 ? (double)bytes : if_unknown;
}

// On Intel's cores the bf16 dot product is no faster than two multiply-adds of floats.
static bool has_fast_bf16(void) {
#if defined(__x86_64__)
  return __builtin_cpu_supports("avx512bf16") && __builtin_cpu_is("amd");
#else
  return false;
#endif
}

gf_machine gf_machine_with(const gf_microkernels *simd) {
  const bool wide = simd->lanes == 16;  // Such cores have data paths to match.
  return (gf_machine){
      .simd = simd,
      .level1 = cache_size(_SC_LEVEL1_DCACHE_SIZE, 32 << 10),
      .level2 = cache_size(_SC_LEVEL2_CACHE_SIZE, 512 << 10),
      // Some systems report the whole package's, of which a core reaches one part.
      .level3 = GF_MIN(cache_size(_SC_LEVEL3_CACHE_SIZE, 8 << 20), 32 << 20),
      .level2_rate = wide ? 48 : 28,
      .level3_rate = wide ? 18 : 12,
      .memory_rate = wide ? 6 : 4.5,
      .barrier_cycles = 1800,
      .smallest_tile = 4000,
      .multiplies_bf16 = simd->gemm_bf16 && has_fast_bf16(),
  };
}

double gf_machine_rate(const gf_machine *machine, double bytes) {
  // Caches give way gradually, from half their size to one and a half.
  const double level2_misses = GF_MIN(GF_MAX(bytes / machine->level2 - 0.5, 0), 1);
  const double level3_misses = GF_MIN(GF_MAX(bytes / machine->level3 - 0.5, 0), 1);
  return 1 / ((1 - level2_misses) / machine->level2_rate +
              (level2_misses - level3_misses) / machine->level3_rate +
              level3_misses / machine->memory_rate);
}
