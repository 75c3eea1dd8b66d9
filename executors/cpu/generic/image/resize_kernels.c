// The resizes. Positions are worked out in float, as TensorFlow's are: a last bit can choose
// another pixel.
#include <float.h>
#include <math.h>

#include "executors/cpu/generic/array/indexed.h"
#include "executors/cpu/generic/image/resample.h"
#include "executors/cpu/generic/move.h"

static gf_status resize_bilinear(const gf_kernel_call *call) {
  return gf_resize_bilinear(call, call->params, call->inputs, call->outputs);
}

static gf_status pick_nearest(const gf_kernel_call *call, int axis, const gf_tensor *from,
                              const gf_tensor *to) {
  const gf_resize_params *params = call->params;
  int64_t input = from->shape.dims[axis], output = to->shape.dims[axis], *positions;
  float scale = gf_resize_scale(params, input, output);
  GF_NEW_UNSET(positions, call->scratch, output);
  GF_POLLED_FOR(call->context, i, 0, output) {
    float source = ((float)i + (params->half_pixel_centers ? 0.5f : 0)) * scale;
    positions[i] =
        gf_nearest_inside((int64_t)(params->align_corners ? roundf(source) : source), input);
  }
  size_t bytes = gf_shape_product(&to->shape, axis + 1, 4) * gf_dtype_size(to->dtype);
  return gf_gather_rows(call->context,
                        (gf_row_gather){.to = to->data,
                                        .from = from->data,
                                        .indices = positions,
                                        .batch = 1,
                                        .outer = gf_shape_product(&to->shape, 0, axis),
                                        .limit = input,
                                        .count = output,
                                        .row_bytes = bytes});
}

// Columns are picked pixel by pixel, so that is done while there are fewer rows.
static gf_status resize_nearest(const gf_kernel_call *call) {
  gf_shape shape = call->inputs->shape;
  int first = call->outputs->shape.dims[1] < shape.dims[1] ? 1 : 2;
  shape.dims[first] = call->outputs->shape.dims[first];
  gf_tensor halfway;
  GF_TRY(gf_tensor_in_arena(call->scratch, call->inputs->dtype, &shape, &halfway));
  GF_TRY(pick_nearest(call, first, call->inputs, &halfway));
  return pick_nearest(call, 3 - first, &halfway, call->outputs);
}

// Keys's cubic with parameter a, at a distance of up to two.
static float cubic(double a, double x) {
  return (float)(x < 1 ? ((a + 2) * x - (a + 3)) * x * x + 1 : ((x - 5) * x + 8) * x * a - 4 * a);
}

static gf_status normalize_weights(const gf_context *context, float *weights, int64_t count) {
  float total = 0;
  GF_POLLED_FOR(context, t, 0, count) {
    total += weights[t];
  }
  GF_POLLED_FOR(context, t, 0, count) {
    weights[t] = fabsf(total) >= 1000 * FLT_MIN ? weights[t] / total : 0;
  }
  return GF_OK;
}

// With half-pixel centres, what lies outside the image has no weight; otherwise the edge repeats.
static gf_status weigh_bicubic(const gf_kernel_call *call, const void *argument, int axis,
                               gf_axis_weights *weights) {
  enum { STEPS = 1024 };  // TensorFlow looks its weights up in a table of so many.
  (void)axis;
  const gf_resize_params *params = argument;
  GF_TRY(gf_axis_weights_allocate(call, 4, weights));
  float scale = gf_resize_scale(params, weights->input, weights->output);
  GF_POLLED_FOR(call->context, i, 0, weights->output) {
    float centre = gf_resize_source(params, scale, i), lower = floorf(centre);
    float fraction = rintf((centre - lower) * STEPS) / STEPS, *four = &weights->weights[4 * i];
    for (int t = 0; t < 4; t++) {
      int64_t position = (int64_t)lower + t - 1,
              inside = gf_nearest_inside(position, weights->input);
      float distance = fabsf((float)(t - 1) - fraction);
      weights->positions[4 * i + t] = (int32_t)inside;
      four[t] = !params->half_pixel_centers ? cubic(-0.75, distance)
                : position == inside        ? cubic(-0.5, distance)
                                            : 0;
    }
    if (params->half_pixel_centers) {
      GF_TRY(normalize_weights(call->context, four, 4));
    }
  }
  return GF_OK;
}

static gf_status resize_bicubic(const gf_kernel_call *call) {
  return gf_resample(call, weigh_bicubic, call->params, call->inputs, call->outputs);
}

static gf_status weigh_area(const gf_kernel_call *call, const void *params, int axis,
                            gf_axis_weights *weights) {
  (void)axis;
  float scale = gf_resize_scale(params, weights->input, weights->output);
  int64_t span = 1;
  GF_POLLED_FOR(call->context, i, 0, weights->output) {
    span = GF_MAX(span, (int64_t)ceilf((float)(i + 1) * scale) - (int64_t)((float)i * scale));
  }
  GF_TRY(gf_axis_weights_allocate(call, span, weights));
  GF_POLLED_FOR(call->context, i, 0, weights->output) {
    float begin = (float)i * scale, end = (float)(i + 1) * scale;
    GF_POLLED_FOR(call->context, t, 0, span) {
      const int64_t position = (int64_t)begin + t;
      float covered = fminf((float)(position + 1), end) - fmaxf((float)position, begin);
      weights->positions[i * span + t] = gf_nearest_inside(position, weights->input);
      weights->weights[i * span + t] = fmaxf(covered, 0) / scale;
    }
  }
  return GF_OK;
}

static gf_status resize_area(const gf_kernel_call *call) {
  return gf_resample(call, weigh_area, call->params, call->inputs, call->outputs);
}

static const float radii[] = {
    [GF_LANCZOS1] = 1, [GF_LANCZOS3] = 3, [GF_LANCZOS5] = 5,   [GF_GAUSSIAN] = 1.5f,
    [GF_BOX] = 1,      [GF_TRIANGLE] = 1, [GF_KEYS_CUBIC] = 2, [GF_MITCHELL_CUBIC] = 2,
};

static float sampling_weight(gf_sampling_kernel kernel, float x) {
  float radius = radii[kernel], angle = (float)M_PI * x;
  if (x >= radius) {
    return 0;
  }
  switch (kernel) {
    case GF_GAUSSIAN:
      return expf(-2 * x * x);
    case GF_BOX:
      return x < 0.5f ? 1 : x == 0.5f ? 0.5f : 0;
    case GF_TRIANGLE:
      return 1 - x;
    case GF_KEYS_CUBIC:
      return cubic(-0.5, x);
    case GF_MITCHELL_CUBIC:
      return x < 1 ? ((21 * x - 36) * x * x + 16) / 18 : (((-7 * x + 36) * x - 60) * x + 32) / 18;
    default:
      return x <= 1e-3f ? 1 : radius * sinf(angle) * sinf(angle / radius) / (angle * angle);
  }
}

static gf_status weigh_scaled(const gf_kernel_call *call, const void *argument, int axis,
                              gf_axis_weights *weights) {
  const gf_scale_params *params = argument;
  float scale = ((const float *)call->inputs[2].data)[axis], step = 1 / scale;
  float origin = -step * ((const float *)call->inputs[3].data)[axis];
  GF_REQUIRE(scale > 0, "a scale of %g is not positive", scale);
  float widening = params->antialias ? fmaxf(step, 1) : 1, size = (float)weights->input;
  float radius = fminf(radii[params->kernel] * widening, size);
  int64_t span = GF_MIN(2 * (int64_t)ceilf(radius) + 1, weights->input);
  GF_TRY(gf_axis_weights_allocate(call, span, weights));
  GF_POLLED_FOR(call->context, i, 0, weights->output) {
    float centre = ((float)i + 0.5f) * step + origin, *row = &weights->weights[i * span];
    if (!(centre >= 0 && centre <= size)) {
      continue;
    }
    int64_t first = gf_nearest_inside((int64_t)ceilf(centre - radius - 0.5f), weights->input);
    GF_POLLED_FOR(call->context, t, 0, span) {
      float distance = fabsf(((float)(first + t) + 0.5f - centre) * (1 / widening));
      weights->positions[i * span + t] = gf_nearest_inside(first + t, weights->input);
      row[t] = first + t < weights->input ? sampling_weight(params->kernel, distance) : 0;
    }
    GF_TRY(normalize_weights(call->context, row, span));
  }
  return GF_OK;
}

static gf_status scale_and_translate(const gf_kernel_call *call) {
  return gf_resample(call, weigh_scaled, call->params, call->inputs, call->outputs);
}

static const gf_kernel rows[] = {
    {"ResizeArea", resize_area},
    {"ResizeBicubic", resize_bicubic},
    {"ResizeBilinear", resize_bilinear},
    {"ResizeNearestNeighbor", resize_nearest},
    {"ScaleAndTranslate", scale_and_translate},
};

GF_KERNEL_FAMILY(resize, rows);
