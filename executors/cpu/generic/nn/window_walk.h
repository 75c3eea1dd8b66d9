// The one loop behind convolutions and pools of any rank. It visits each pixel of a result, on the
// context's threads, with the list of the taps of its window that meet the source. Tensors have
// their channels last, and pixels are numbered across the whole batch.
#pragma once

#include "core/ops/nn/window.h"
#include "executors/cpu/generic/kernel.h"

typedef struct GF_NAMED_FIELDS gf_tap {
  int64_t pixel;  // Of the source.
  int64_t index;  // Within the window, row-major.
} gf_tap;

typedef struct gf_window_walk gf_window_walk;
// A window or a pixel may be enormous, so a visitor polls.
typedef gf_status gf_window_visitor(const gf_window_walk *walk, int64_t pixel, const gf_tap *taps,
                                    int64_t count);

struct GF_NAMED_FIELDS gf_window_walk {
  const gf_window *window;
  bool transposed;  // The result has the window's input sizes, and the source its output sizes.
  int64_t work;     // For one tap of one pixel, in simple operations.
  gf_window_visitor *visit;
  // For `visit`.
  const gf_context *context;
  const void *params, *source, *filter;
  void *result, *second_result;
};

// Walks from `source` to `result`, which are in the window's layout: it points the fields of those
// names at their elements with the channels last, and sets `context`.
gf_status gf_walk_windows(const gf_kernel_call *call, gf_window_walk walk, const gf_tensor *source,
                          const gf_tensor *result);
