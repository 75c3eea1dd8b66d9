// Pools, morphological dilation and patch extraction.
#include "executors/cpu/generic/nn/window_walk.h"
#include "executors/cpu/generic/operands.h"
#include "executors/cpu/generic/rows.h"

#define GF_TEMPLATE "executors/cpu/generic/nn/pool_template.h"
#define GF_TEMPLATE_KINDS GF_REAL_KINDS
#include "executors/cpu/generic/each_type.h"

static gf_window_walk walk_of(const gf_kernel_call *call) {
  const gf_window *window = &((const gf_pool_params *)call->params)->window;
  return (gf_window_walk){.window = window, .work = window->channels};
}

// Walks with the visitor for the input's type, from the identity of `op`.
static gf_status reduce_windows(const gf_kernel_call *call, gf_window_walk walk,
                                gf_window_visitor *const *visitors, gf_binary_op op) {
  gf_dtype computed = call->inputs->dtype, stored = gf_attr_type(call->node, "T");
  gf_element start = gf_identity(op, stored ? stored : computed, computed, true);
  walk.visit = visitors[computed];
  walk.params = &start;
  return gf_walk_windows(call, walk, call->inputs, call->outputs);
}

static gf_status max_pool(const gf_kernel_call *call) {
  static gf_window_visitor *const visitors[GF_DTYPE_COUNT] = {GF_FOR_REALS(take_maximum)};
  int64_t run = ((const gf_pool_params *)call->params)->channel_window;
  gf_window_walk walk = walk_of(call);
  // Pooling channels is pooling along one long row of pixels that have a single channel.
  gf_window_axis one = {.input = 1, .output = 1, .size = 1, .stride = 1, .dilation = 1};
  gf_window_axis runs = {.input = gf_tensor_elements(call->inputs),
                         .output = gf_tensor_elements(call->outputs),
                         .size = run,
                         .stride = run,
                         .dilation = 1};
  gf_window row = {.rank = 1, .batch = 1, .channels = 1, .axes = {one, one, runs}};
  if (run > 1) {
    walk = (gf_window_walk){.window = &row, .work = 1};
  }
  return reduce_windows(call, walk, visitors, GF_BINARY_MAXIMUM);
}

static gf_status average_pool(const gf_kernel_call *call) {
  static gf_window_visitor *const visitors[GF_DTYPE_COUNT] = {GF_FOR_FLOATS(take_average)};
  return reduce_windows(call, walk_of(call), visitors, GF_BINARY_ADD);
}

static gf_status max_pool_with_argmax(const gf_kernel_call *call) {
  static gf_window_visitor *const visitors[GF_DTYPE_COUNT] = {GF_FOR_REALS(find_maximum)};
  gf_window_walk walk = walk_of(call);
  gf_tensor positions;
  GF_TRY(gf_result_as(call, &call->outputs[1], GF_INT64, &positions));
  walk.second_result = positions.data;
  GF_TRY(reduce_windows(call, walk, visitors, GF_BINARY_MAXIMUM));
  const gf_window *window = walk.window;
  int64_t *at = positions.data, pixels = window->height.output * window->width.output;
  int64_t image_pixels = gf_attr_bool(call->node, "include_batch_in_index")
                             ? 0
                             : window->height.input * window->width.input;
  GF_POLLED_FOR(call->context, pixel, 0, window->batch * pixels) {
    int64_t first = pixel / pixels * image_pixels;
    GF_POLLED_FOR(call->context, c, 0, window->channels) {
      at[c] = (at[c] - first) * window->channels + c;
    }
    at += window->channels;
  }
  return gf_result_store(call, &call->outputs[1], &positions);
}

static gf_status dilate(const gf_kernel_call *call) {
  static gf_window_visitor *const visitors[GF_DTYPE_COUNT] = {GF_FOR_REALS(dilate)};
  gf_window_walk walk = walk_of(call);
  walk.filter = call->inputs[1].data;
  return reduce_windows(call, walk, visitors, GF_BINARY_MAXIMUM);
}

// The walk's work is the bytes of a pixel. Neighbouring taps are copied together.
static gf_status copy_patch(const gf_window_walk *walk, int64_t pixel, const gf_tap *taps,
                            int64_t count) {
  int64_t bytes = walk->work, size = gf_window_taps(walk->window);
  char *patch = (char *)walk->result + pixel * size * bytes;
  if (count < size) {
    GF_TRY(gf_set_polled(walk->context, patch, 0, size * bytes));
  }
  for (int64_t t = 0, run; t < count; t += run) {
    const int64_t longest = GF_MIN(count - t, GF_POLL_SPAN);
    for (run = 1; run < longest && taps[t + run].pixel == taps[t].pixel + run &&
                  taps[t + run].index == taps[t].index + run;) {
      run++;
    }
    GF_TRY(gf_copy_polled(walk->context, patch + taps[t].index * bytes,
                          (const char *)walk->source + taps[t].pixel * bytes, run * bytes));
  }
  return GF_OK;
}

static gf_status extract_patches(const gf_kernel_call *call) {
  gf_window_walk walk = walk_of(call);
  walk.work *= (int64_t)gf_dtype_size(call->inputs->dtype);
  walk.visit = copy_patch;
  return gf_walk_windows(call, walk, call->inputs, call->outputs);
}

static const gf_kernel rows[] = {
    {"MaxPool", max_pool, GF_NATIVE_REALS},
    {"MaxPoolV2", max_pool, GF_NATIVE_REALS},
    {"MaxPool3D", max_pool, GF_NATIVE_REALS},
    {"AvgPool", average_pool, GF_NATIVE_FLOATS},
    {"AvgPool3D", average_pool, GF_NATIVE_FLOATS},
    {"MaxPoolWithArgmax", max_pool_with_argmax, GF_NATIVE_REALS},
    {"Dilation2D", dilate, GF_NATIVE_REALS},
    {"ExtractImagePatches", extract_patches},
    {"ExtractVolumePatches", extract_patches},
};

GF_KERNEL_FAMILY(pool, rows);
