// Direct convolutions of any rank and type. Large float ones go to convolution_product.c.
#include "core/ops/image/image_params.h"
#include "executors/cpu/generic/finite.h"
#include "executors/cpu/generic/image/resample.h"
#include "executors/cpu/generic/math/vector_libm.h"
#include "executors/cpu/generic/move.h"
#include "executors/cpu/generic/nn/convolution_product.h"
#include "executors/cpu/generic/nn/window_walk.h"
#include "executors/cpu/generic/operands.h"

// The filter is [taps, inputs, groups, outputs], with so many inputs and outputs in a group.
typedef struct GF_NAMED_FIELDS channel_groups {
  int64_t groups, inputs, outputs;
} channel_groups;

// Sums for this many bytes of channels stay in registers while a window is read.
enum { WIDE_BLOCK = 128, NARROW_BLOCK = 16 };

// The terms of one pixel's sums that are added between polls.
typedef struct GF_NAMED_FIELDS terms {
  const gf_tap *taps;
  int64_t count;
  gf_span inputs;  // Of each tap.
  bool continues;  // The result holds the sums of earlier terms.
} terms;

// Adds the terms to a span of a pixel's channels.
typedef void term_adder(const gf_window_walk *walk, const terms *some, int64_t pixel,
                        gf_span channels);

// name##_block computes `width` channels from `first` on. If `depthwise`, each reads the channel of
// its own number; otherwise they all read those of one group.
#define DEFINE_CONVOLUTION(name, T)                                                               \
  static inline __attribute__((always_inline)) void name##_block(                                 \
      const gf_window_walk *walk, const terms *some, int64_t group, int64_t first, T *result,     \
      bool depthwise, int width) {                                                                \
    const channel_groups *g = walk->params;                                                       \
    const int64_t inputs = depthwise ? 1 : g->inputs, channels = g->groups * g->outputs;          \
    const gf_span read = depthwise ? (gf_span){.count = 1} : some->inputs;                        \
    T sums[WIDE_BLOCK / sizeof(T)] = {0};                                                         \
    if (some->continues) {                                                                        \
      memcpy(sums, result + first, width * sizeof(T));                                            \
    }                                                                                             \
    for (const gf_tap *tap = some->taps; tap < some->taps + some->count; tap++) {                 \
      const T *x =                                                                                \
          (const T *)walk->source + (tap->pixel * g->groups + group) * inputs + read.first;       \
      const T *w =                                                                                \
          (const T *)walk->filter + (tap->index * inputs + read.first) * channels + first;        \
      for (int64_t i = 0; i < read.count; i++, w += channels) {                                   \
        _Pragma("GCC unroll 8") for (int j = 0; j < width; j++) {                                 \
          sums[j] += x[depthwise ? first + j : i] * w[j];                                         \
        }                                                                                         \
      }                                                                                           \
    }                                                                                             \
    memcpy(result + first, sums, width * sizeof(T));                                              \
  }                                                                                               \
  static inline __attribute__((always_inline)) void name##_channels(                              \
      const gf_window_walk *walk, const terms *some, int64_t group, int64_t first, int64_t end,   \
      T *result, bool depthwise) {                                                                \
    enum { WIDE = WIDE_BLOCK / sizeof(T), NARROW = NARROW_BLOCK / sizeof(T) };                    \
    for (; first + WIDE <= end; first += WIDE) {                                                  \
      name##_block(walk, some, group, first, result, depthwise, WIDE);                            \
    }                                                                                             \
    for (; first + WIDE / 2 <= end; first += WIDE / 2) {                                          \
      name##_block(walk, some, group, first, result, depthwise, WIDE / 2);                        \
    }                                                                                             \
    for (; first + NARROW <= end; first += NARROW) {                                              \
      name##_block(walk, some, group, first, result, depthwise, NARROW);                          \
    }                                                                                             \
    for (; first < end; first++) {                                                                \
      name##_block(walk, some, group, first, result, depthwise, 1);                               \
    }                                                                                             \
  }                                                                                               \
  GF_FUSED_VECTORS static void name(const gf_window_walk *walk, const terms *some, int64_t pixel, \
                                    gf_span channels) {                                           \
    const channel_groups *g = walk->params;                                                       \
    const int64_t end = channels.first + channels.count;                                          \
    T *result = (T *)walk->result + pixel * g->groups * g->outputs;                               \
    if (g->inputs == 1 && g->outputs == 1) {                                                      \
      name##_channels(walk, some, 0, channels.first, end, result, true);                          \
      return;                                                                                     \
    }                                                                                             \
    for (int64_t group = channels.first ? channels.first / g->outputs : 0;                        \
         group * g->outputs < end; group++) {                                                     \
      name##_channels(walk, some, group, GF_MAX(group * g->outputs, channels.first),              \
                      GF_MIN((group + 1) * g->outputs, end), result, false);                      \
    }                                                                                             \
  }

DEFINE_CONVOLUTION(convolve_floats, float)
DEFINE_CONVOLUTION(convolve_doubles, double)
DEFINE_CONVOLUTION(convolve_integers, int32_t)

// The terms are added in the same order however they are cut.
static inline gf_status convolve_pixel(const gf_window_walk *walk, int64_t pixel,
                                       const gf_tap *taps, int64_t count, term_adder *add) {
  enum { MOST_TERMS = 1024, MOST_CHANNELS = 128 };
  const channel_groups *g = walk->params;
  const int64_t channels = g->groups * g->outputs;
  const int64_t most_taps =
      count * g->inputs <= MOST_TERMS ? count : gf_ceil_div(MOST_TERMS, g->inputs);
  int64_t tap = 0;
  do {
    terms some = {.taps = taps + tap, .count = GF_MIN(most_taps, count - tap)};
    for (int64_t input = 0; input < g->inputs; input += MOST_TERMS) {
      some.inputs = (gf_span){.first = input, .count = GF_MIN(MOST_TERMS, g->inputs - input)};
      some.continues = tap > 0 || input > 0;
      for (int64_t channel = 0; channel < channels; channel += MOST_CHANNELS) {
        const gf_span span = {.first = channel, .count = GF_MIN(MOST_CHANNELS, channels - channel)};
        add(walk, &some, pixel, span);
        GF_TRY(gf_poll_after(walk->context, (some.count * some.inputs.count + 1) * span.count));
      }
    }
    tap += some.count;
  } while (tap < count);
  return GF_OK;
}

#define DEFINE_VISITOR(type)                                                                   \
  static gf_status visit_##type(const gf_window_walk *walk, int64_t pixel, const gf_tap *taps, \
                                int64_t count) {                                               \
    return convolve_pixel(walk, pixel, taps, count, convolve_##type);                          \
  }
DEFINE_VISITOR(floats)
DEFINE_VISITOR(doubles)
DEFINE_VISITOR(integers)

// Swaps the inputs and outputs of each group.
static gf_status turn_filter(const gf_kernel_call *call, int64_t taps, channel_groups *g,
                             gf_tensor *filter) {
  gf_tensor given = {.dtype = filter->dtype,
                     .shape = GF_SHAPE(taps, g->inputs, g->groups, g->outputs),
                     .data = filter->data};
  *g = (channel_groups){.groups = g->groups, .inputs = g->outputs, .outputs = g->inputs};
  GF_TRY(gf_tensor_in_arena(call->scratch, given.dtype,
                            &GF_SHAPE(taps, g->inputs, g->groups, g->outputs), filter));
  return gf_transpose(call->context, filter, &given, (int[]){0, 3, 2, 1});
}

// Repeats each channel once for each of its outputs, which makes a depthwise convolution with a
// multiplier into one without.
static gf_status repeat_channels(const gf_kernel_call *call, bool channels_first, channel_groups *g,
                                 gf_tensor *source) {
  gf_tensor given = *source;
  int axis = channels_first ? 1 : given.shape.rank - 1;
  int64_t inner = gf_shape_product(&given.shape, axis + 1, given.shape.rank);
  source->shape.dims[axis] *= g->outputs;
  gf_shape shape = source->shape;
  GF_TRY(gf_tensor_in_arena(call->scratch, given.dtype, &shape, source));
  gf_move move = gf_move_between(source, &given);
  gf_move_along(&move, gf_tensor_elements(&given) / inner, g->outputs * inner, inner);
  gf_move_along(&move, g->outputs, inner, 0);
  gf_move_along(&move, inner, 1, 1);
  *g = (channel_groups){.groups = g->groups * g->outputs, .inputs = 1, .outputs = 1};
  return gf_move_run(call->context, &move);
}

static gf_status is_finite(const gf_context *context, const gf_tensor *filter, bool *finite) {
  *finite = true;
  GF_FOR_EACH_SPAN(context, span, gf_tensor_elements(filter), 1) {
    if (filter->dtype == GF_FLOAT) {
      *finite &= gf_all_finite((const float *)filter->data + span.first, span.count);
    }
    for (int64_t i = 0; filter->dtype == GF_DOUBLE && i < span.count; i++) {
      *finite &= isfinite(((const double *)filter->data)[span.first + i]) != 0;
    }
  }
  return GF_OK;
}

// Moves a window's padding into the image.
static gf_status pad_with_zeros(const gf_kernel_call *call, gf_window *window, gf_tensor *image) {
  const gf_tensor given = *image;
  gf_shape shape = given.shape;
  gf_pad_params pad = {.mode = GF_PAD_CONSTANT, .rank = shape.rank};
  for (int i = 0; i < window->rank; i++) {
    gf_window_axis *axis = &window->axes[GF_WINDOW_AXES - window->rank + i];
    const int at = i + (window->channels_first ? 2 : 1);
    pad.before[at] = axis->before;
    pad.after[at] = axis->after;
    shape.dims[at] = axis->input =
        gf_saturating_add(axis->input, gf_saturating_add(axis->before, axis->after));
    axis->before = axis->after = 0;
  }
  GF_TRY(gf_tensor_in_arena(call->scratch, given.dtype, &shape, image));
  return gf_pad(call->context, image, &given, &pad, NULL);
}

static gf_status run_convolution(const gf_kernel_call *call, const gf_conv_params *conv,
                                 bool transposed, const gf_tensor *source, gf_tensor filter) {
  if (gf_tensor_elements(source) == 0) {
    return gf_fill_tensor(call->context, call->outputs, NULL);
  }
  // Beyond the image's edge the product reads zeros and the walk reads nothing. An infinite weight
  // tells the difference: in TensorFlow it meets zeros there, unless the convolution is transposed.
  const bool by_product =
      source->dtype == GF_FLOAT && gf_convolution_suits_product(conv, transposed);
  bool finite = true;
  GF_TRY(by_product == transposed ? is_finite(call->context, &filter, &finite) : GF_OK);
  if (by_product && finite) {
    return gf_convolve_by_product(call, conv, transposed, source, filter.data);
  }
  gf_window window = conv->window;
  gf_tensor image = *source;
  GF_TRY(finite || transposed ? GF_OK : pad_with_zeros(call, &window, &image));
  channel_groups g = {.groups = conv->groups,
                      .inputs = conv->window.channels / conv->groups,
                      .outputs = conv->out_channels / conv->groups};
  if (transposed) {
    GF_TRY(turn_filter(call, gf_window_taps(&conv->window), &g, &filter));
  }
  if (g.inputs == 1 && g.outputs > 1 && g.outputs * sizeof(float) <= NARROW_BLOCK) {
    GF_TRY(repeat_channels(call, conv->window.channels_first, &g, &image));
  }
  gf_window_walk walk = {.window = &window,
                         .transposed = transposed,
                         .work = g.groups * g.inputs * g.outputs / 2,
                         .visit = source->dtype == GF_FLOAT    ? visit_floats
                                  : source->dtype == GF_DOUBLE ? visit_doubles
                                                               : visit_integers,
                         .params = &g,
                         .filter = filter.data};
  return gf_walk_windows(call, walk, &image, call->outputs);
}

static gf_status convolve(const gf_kernel_call *call) {
  return run_convolution(call, call->params, false, call->inputs, call->inputs[1]);
}

static gf_status convolve_transposed(const gf_kernel_call *call) {
  return run_convolution(call, call->params, true, &call->inputs[2], call->inputs[1]);
}

static gf_status resize_first(const gf_kernel_call *call, gf_tensor *image) {
  const gf_padded_conv_params *params = call->params;
  gf_tensor resized;
  GF_TRY(gf_tensor_in_arena(call->scratch, GF_FLOAT, &params->resized, &resized));
  GF_TRY(gf_resize_bilinear(call, &params->resize, call->inputs, &resized));
  return gf_operand_as(call, &resized, call->inputs->dtype, image);
}

static gf_status convolve_padded(const gf_kernel_call *call) {
  const gf_padded_conv_params *params = call->params;
  gf_tensor image = call->inputs[0], padded;
  if (!gf_shape_equal(&image.shape, &params->resized)) {
    GF_TRY(resize_first(call, &image));
  }
  GF_TRY(gf_tensor_in_arena(call->scratch, image.dtype, &params->padded, &padded));
  GF_TRY(gf_pad(call->context, &padded, &image, &params->pad, NULL));
  return run_convolution(call, &params->conv, false, &padded, call->inputs[call->input_count - 1]);
}

#define NATIVE (GF_TYPE(FLOAT) | GF_TYPE(DOUBLE) | GF_TYPE(INT32))

static const gf_kernel rows[] = {
    {"Conv2D", convolve, NATIVE},
    {"Conv3D", convolve, NATIVE},
    {"DepthwiseConv2dNative", convolve, NATIVE},
    {"Conv2DBackpropInput", convolve_transposed, NATIVE},
    {"Conv3DBackpropInputV2", convolve_transposed, NATIVE},
    {"DepthwiseConv2dNativeBackpropInput", convolve_transposed, NATIVE},
    {"FusedPadConv2D", convolve_padded, NATIVE},
    {"FusedResizeAndPadConv2D", convolve_padded, NATIVE},
};

GF_KERNEL_FAMILY(convolution, rows);
