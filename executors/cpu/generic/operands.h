// A kernel's tensors in the form that it computes on: another type, or with the channels last.
// Each gives the tensor itself if that will do, else a copy in the call's scratch arena.
#pragma once

#include "executors/cpu/generic/kernel.h"

gf_status gf_operand_as(const gf_kernel_call *call, const gf_tensor *tensor, gf_dtype dtype,
                        gf_tensor *operand);

gf_status gf_require_integers(const gf_kernel_call *call, int input);

// An input of any integer type, as int64.
gf_status gf_operand_indices(const gf_kernel_call *call, int input, const int64_t **indices);

enum { GF_INDEX_BLOCK = 512 };

// The same for at most a block of elements, which stay in cache. They may be put in `room`.
const int64_t *gf_index_block(const gf_tensor *tensor, int64_t first, int64_t count,
                              int64_t room[GF_INDEX_BLOCK]);

// Room for a result that is computed in `dtype`, and the way back from there into the output.
gf_status gf_result_as(const gf_kernel_call *call, const gf_tensor *output, gf_dtype dtype,
                       gf_tensor *result);
gf_status gf_result_store(const gf_kernel_call *call, const gf_tensor *output,
                          const gf_tensor *result);

// The same three for the layout. They move axis 1 to the end if `channels_first` is set.
gf_status gf_operand_channels_last(const gf_kernel_call *call, const gf_tensor *tensor,
                                   bool channels_first, gf_tensor *operand);
gf_status gf_result_channels_last(const gf_kernel_call *call, const gf_tensor *output,
                                  bool channels_first, gf_tensor *result);
gf_status gf_result_store_channels(const gf_kernel_call *call, const gf_tensor *output,
                                   const gf_tensor *result);

// Zeroed scratch memory for each thread: `count` items of `size` bytes, on cache lines of its own.
typedef struct gf_thread_scratch {
  char *data;
  size_t stride;
} gf_thread_scratch;

gf_status gf_thread_scratch_create(const gf_kernel_call *call, int64_t count, size_t size,
                                   gf_thread_scratch *scratch);

// The same for a loop that runs on fewer threads than the context has.
gf_status gf_thread_scratch_for(const gf_kernel_call *call, int threads, int64_t count, size_t size,
                                gf_thread_scratch *scratch);

static inline void *gf_thread_scratch_of(const gf_thread_scratch *scratch, int thread) {
  return scratch->data + thread * scratch->stride;
}

// A grain for gf_parallel_for, for items of about `work` simple operations each.
static inline int64_t gf_grain_for(int64_t work) {
  return gf_ceil_div(1 << 15, GF_MAX(work, 1));
}
