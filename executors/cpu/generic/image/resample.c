#include "executors/cpu/generic/image/resample.h"

#include <math.h>

#include "core/tensor/convert.h"
#include "executors/cpu/generic/math/vector_libm.h"
#include "executors/cpu/generic/operands.h"
#include "executors/cpu/threads/team.h"

// Rows are handled in vectors of four channels, which may read and write this far past their end.
enum { ROW_SLACK = 4 };
typedef float four_floats __attribute__((vector_size(16), aligned(4), may_alias));

typedef struct GF_NAMED_FIELDS resampler {
  const gf_context *context;
  const gf_tensor *image;
  float *result;
  int64_t channels;
  gf_axis_weights rows, columns;
  gf_thread_scratch scratch;
} resampler;

gf_status gf_axis_weights_allocate(const gf_kernel_call *call, int64_t span,
                                   gf_axis_weights *axis) {
  axis->span = span;
  GF_NEW_POLLED(call->context, axis->positions, call->scratch,
                gf_saturating_mul(axis->output, span));
  GF_NEW_POLLED(call->context, axis->weights, call->scratch, gf_saturating_mul(axis->output, span));
  return GF_OK;
}

// Computes a span of one row. `spare` has room to convert as much of the image.
GF_WIDE_VECTORS static gf_status blend_rows(const resampler *r, int64_t row, gf_span span,
                                            float *restrict blend, float *spare) {
  const gf_axis_weights *axis = &r->rows;
  const int64_t length = span.count, first = row % axis->output * axis->span;
  const size_t size = gf_dtype_size(r->image->dtype),
               row_bytes = r->columns.input * r->channels * size;
  const char *image = (const char *)r->image->data + row / axis->output * axis->input * row_bytes +
                      span.first * size;
  const float *weights = axis->weights + first;
  if (axis->span == 2 && r->image->dtype == GF_FLOAT && weights[0] != 0 && weights[1] != 0) {
    const float *above = (const float *)(image + axis->positions[first] * row_bytes),
                up = weights[0];
    const float *below = (const float *)(image + axis->positions[first + 1] * row_bytes),
                down = weights[1];
    for (int64_t i = 0; i < length; i++) {
      blend[i] = up * above[i] + down * below[i];
    }
    return GF_OK;
  }
  memset(blend, 0, length * sizeof *blend);
  GF_POLLED_FOR_ROWS(r->context, t, first, first + axis->span, length) {
    const void *source = image + axis->positions[t] * row_bytes;
    float weight = axis->weights[t];
    if (weight == 0) {
      continue;
    }
    if (r->image->dtype == GF_UINT8) {  // Images as they are decoded.
      for (int64_t i = 0; i < length; i++) {
        blend[i] += weight * (float)((const uint8_t *)source)[i];
      }
      continue;
    }
    if (r->image->dtype != GF_FLOAT) {
      gf_convert(GF_FLOAT, spare, r->image->dtype, source, length);
      source = spare;
    }
    for (int64_t i = 0; i < length; i++) {
      blend[i] += weight * ((const float *)source)[i];
    }
  }
  return GF_OK;
}

// If one pixel is more than a span of work, it `polls_within` that.
static inline __attribute__((always_inline)) gf_status blend_columns(
    const resampler *r, const float *blend, float *restrict row, int64_t span, bool polls_within) {
  int64_t channels = r->channels, length = r->columns.output * channels;
  GF_POLLED_FOR_ROWS(r->context, pixel, 0, r->columns.output, channels * span) {
    const int32_t *positions = r->columns.positions + pixel * span;
    const float *weights = r->columns.weights + pixel * span;
    int64_t c = 0, first = pixel * channels;
    if (span == 2 && channels >= 16 && !polls_within) {
      const float *left = blend + positions[0] * channels, *right = blend + positions[1] * channels;
      for (const float back = weights[0], across = weights[1]; c < channels; c++) {
        row[first + c] = back * left[c] + across * right[c];
      }
    }
    for (; c < channels; c += 4) {
      four_floats sum = {0};
      for (int64_t t = 0; t < span; t++) {
        sum += weights[t] * *(const four_floats *)(blend + positions[t] * channels + c);
        GF_TRY(polls_within ? gf_poll_after(r->context, 1) : GF_OK);
      }
      // What is written past this pixel, the next ones overwrite.
      if (first + c + 4 <= length) {
        *(four_floats *)(row + first + c) = sum;
      } else {
        four_floats last = sum;
        memcpy(row + first + c, &last, (length - first - c) * sizeof *row);
      }
    }
  }
  return GF_OK;
}

GF_WIDE_VECTORS static gf_status resample_rows(void *argument, int64_t begin, int64_t end,
                                               int thread) {
  const resampler *r = argument;
  const int64_t length = r->columns.input * r->channels, taps = r->columns.span;
  float *blend = gf_thread_scratch_of(&r->scratch, thread);
  for (int64_t row = begin; row < end; row++) {
    float *result = r->result + row * r->columns.output * r->channels;
    GF_FOR_EACH_SPAN(r->context, span, length, 1) {
      GF_TRY(blend_rows(r, row, span, blend + span.first, blend + length + ROW_SLACK));
    }
    if (r->channels * taps > GF_POLL_SPAN) {
      GF_TRY(blend_columns(r, blend, result, taps, true));
    } else if (taps == 2) {
      GF_TRY(blend_columns(r, blend, result, 2, false));
    } else {
      GF_TRY(blend_columns(r, blend, result, taps, false));
    }
  }
  return GF_OK;
}

gf_status gf_resample(const gf_kernel_call *call, gf_weigher *weigh, const void *params,
                      const gf_tensor *image, const gf_tensor *result) {
  const int64_t *from = image->shape.dims, *to = result->shape.dims;
  resampler r = {.context = call->context,
                 .image = image,
                 .result = result->data,
                 .channels = from[3],
                 .rows = {.input = from[1], .output = to[1]},
                 .columns = {.input = from[2], .output = to[2]}};
  GF_TRY(weigh(call, params, 0, &r.rows));
  GF_TRY(weigh(call, params, 1, &r.columns));
  GF_TRY(gf_thread_scratch_create(call, 2 * from[2] * r.channels + ROW_SLACK, sizeof(float),
                                  &r.scratch));
  int64_t work = gf_saturating_mul(from[2] * r.rows.span + to[2] * r.columns.span, r.channels);
  return gf_parallel_try(call->context, to[0] * to[1], gf_grain_for(work / 2), resample_rows, &r);
}

static gf_status weigh_bilinear(const gf_kernel_call *call, const void *params, int axis,
                                gf_axis_weights *weights) {
  (void)axis;
  GF_TRY(gf_axis_weights_allocate(call, 2, weights));
  float scale = gf_resize_scale(params, weights->input, weights->output);
  GF_POLLED_FOR(call->context, i, 0, weights->output) {
    float centre = gf_resize_source(params, scale, i), lower = floorf(centre);
    weights->positions[2 * i] = gf_nearest_inside((int64_t)lower, weights->input);
    weights->positions[2 * i + 1] = gf_nearest_inside((int64_t)ceilf(centre), weights->input);
    weights->weights[2 * i] = 1 - (centre - lower);
    weights->weights[2 * i + 1] = centre - lower;
  }
  return GF_OK;
}

gf_status gf_resize_bilinear(const gf_kernel_call *call, const gf_resize_params *params,
                             const gf_tensor *image, const gf_tensor *result) {
  return gf_resample(call, weigh_bilinear, params, image, result);
}
