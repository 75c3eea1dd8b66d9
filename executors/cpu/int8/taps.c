// Depthwise convolutions and pools. An item is a span of one output row. Taps in the padding
// point at a row of the code that stands for it.
#include "executors/cpu/int8/filter.h"

typedef struct GF_NAMED_FIELDS window_step {
  int32_t span, spans;  // Pixels in an item; items in a row.
  const uint8_t *padding;
  gf_i8_taps_job job;
} window_step;

// Lists the taps of an output pixel, and counts those in the padding.
static int32_t list_taps(const window_step *self, const gf_qcall *call, int32_t row, int32_t column,
                         const uint8_t **taps) {
  const gf_qwindow window = call->op->window;
  const int32_t *dims = gf_qcall_input(call, 0)->dims;
  const int32_t height = dims[GF_Q_H], width = dims[GF_Q_W], depth = dims[GF_Q_C];
  const int32_t rows = gf_qcall_output(call)->dims[GF_Q_H];
  const uint8_t *image =
      (const uint8_t *)call->inputs[0] + (ptrdiff_t)(row / rows) * height * width * depth;
  int32_t missing = 0;
  ptrdiff_t y = (ptrdiff_t)(row % rows) * window.stride[0] - window.pad[0];
  for (int32_t ky = 0; ky < window.size[0]; ky++, y += window.dilation[0]) {
    ptrdiff_t x = (ptrdiff_t)column * window.stride[1] - window.pad[1];
    for (int32_t kx = 0; kx < window.size[1]; kx++, x += window.dilation[1]) {
      bool is_inside = y >= 0 && y < height && x >= 0 && x < width;
      *taps++ = is_inside ? image + (y * width + x) * depth : self->padding;
      missing += !is_inside;
    }
  }
  *taps = self->padding;  // Completes an odd pair.
  return missing;
}

// How many pixels from `column` on have all their taps within the input's width; at least one.
static int32_t alike_pixels(const gf_qcall *call, int32_t column) {
  const gf_qwindow *window = &call->op->window;
  int32_t left = column * window->stride[1] - window->pad[1];
  int32_t room = gf_qcall_input(call, 0)->dims[GF_Q_W] - 1 - left -
                 (window->size[1] - 1) * window->dilation[1];
  return left < 0 || room < 0 ? 1 : room / window->stride[1] + 1;
}

static void run_spans(const gf_i8_step *step, const gf_qcall *call, int64_t begin, int64_t end,
                      gf_i8_scratch *scratch) {
  const window_step *self = step->params;
  const int32_t width = gf_qcall_output(call)->dims[GF_Q_W];
  const uint8_t **taps = (const uint8_t **)scratch->bytes;
  gf_i8_taps_job job = self->job;
  gf_i8_scaling average;
  job.taps = taps;
  for (int32_t item = (int32_t)begin; item < end; item++) {
    int32_t row = item / self->spans, x = item % self->spans * self->span;
    for (int32_t stop = GF_MIN(x + self->span, width); x < stop; x += job.pixels) {
      int32_t missing = list_taps(self, call, row, x, taps);
      job.pixels = GF_MIN(alike_pixels(call, x), stop - x);
      job.output.data = (uint8_t *)call->output + ((ptrdiff_t)row * width + x) * job.output.stride;
      if (call->op->kind == GF_Q_AVERAGE_POOL) {
        const gf_qscaling *scalings = call->inputs[1];
        job.output.shifts_left = gf_i8_fill_scaling(&average, scalings[missing]);
        job.output.scaling = &average;
      }
      (call->op->kind == GF_Q_MAX_POOL ? step->kernels->max_taps : step->kernels->weigh_taps)(&job);
    }
  }
}

// With the taps as its depth, a depthwise filter packs like any other.
static gf_status pack_depthwise(const gf_i8_step_source *source, int64_t taps,
                                gf_i8_taps_job *job) {
  const gf_qcall *call = &source->call;
  const uint8_t *weights = call->inputs[1];
  const int64_t channels = job->output.channels;
  GF_SCRATCH(scratch, source->context);
  uint8_t *transposed;
  GF_NEW(transposed, &scratch, taps * channels);
  for (int64_t i = 0; i < taps * channels; i++) {
    transposed[i % channels * taps + i / channels] = weights[i];
  }
  gf_i8_filter filter = {.codes = transposed,
                         .flip = 128,
                         .zero = call->op->zero[1] + 128,
                         .channels = channels,
                         .depth = taps};
  GF_TRY(gf_i8_filter_survey(&scratch, call->op->zero[0], &filter));
  GF_TRY(gf_i8_pack(source->context, source->arena, &filter, GF_I8_PAIRS, &job->weights));
  return gf_i8_pack_scalings(source->arena, &filter, call->inputs[2], call->op->zero[0],
                             &job->output);
}

static gf_status pack_average(const gf_i8_step_source *source, gf_i8_taps_job *job) {
  int32_t *weights;
  GF_NEW(weights, source->arena, GF_I8_LANES);
  for (int i = 0; i < GF_I8_LANES; i++) {
    weights[i] = source->call.op->multiplier[0] * 0x10001;
  }
  job->weights = weights;
  job->is_uniform = true;
  return GF_OK;
}

gf_status gf_i8_make_taps(const gf_i8_step_source *source, gf_i8_step *step) {
  const gf_qop *op = source->call.op;
  const gf_qtensor *output = gf_qcall_output(&source->call);
  const int32_t width = output->dims[GF_Q_W], channels = output->dims[GF_Q_C];
  const int64_t taps = (int64_t)op->window.size[0] * op->window.size[1];
  const int64_t cycles_a_pixel = (taps + 4) * gf_ceil_div(channels, GF_I8_LANES);
  GF_REQUIRE(taps <= GF_QTENSOR_MAX_BYTES, "its window is too large");
  window_step *self;
  GF_NEW(self, source->arena, 1);
  self->span = (int32_t)GF_MIN(4 * gf_i8_grain(cycles_a_pixel), width);
  self->spans = (int32_t)gf_ceil_div(width, self->span);
  self->job = (gf_i8_taps_job){.pairs = (int)gf_ceil_div(taps, 2),
                               .step = (ptrdiff_t)op->window.stride[1] * channels,
                               .output = {.op = op, .stride = channels, .channels = channels}};
  size_t reach = (size_t)GF_MIN((int64_t)self->span * op->window.stride[1],
                                gf_qcall_input(&source->call, 0)->dims[GF_Q_W]);
  uint8_t *padding = gf_arena_alloc(source->arena, reach * channels + GF_I8_SLACK);
  GF_TRY_ALLOC(padding);
  bool is_depthwise = op->kind == GF_Q_DEPTHWISE;
  self->padding = memset(padding, is_depthwise ? op->zero[0] : 0, reach * channels + GF_I8_SLACK);
  *step = (gf_i8_step){.kernels = step->kernels,
                       .name = is_depthwise ? "int8 depthwise" : "int8 pool",
                       .body = run_spans,
                       .items = (int64_t)output->dims[GF_Q_N] * output->dims[GF_Q_H] * self->spans,
                       .grain = gf_i8_grain(cycles_a_pixel * self->span),
                       .scratch_bytes = (size_t)(taps + 1) * sizeof(void *),
                       .macs = is_depthwise ? taps * gf_qtensor_count(output) : 0,
                       .params = self};
  if (op->kind == GF_Q_AVERAGE_POOL) {
    return pack_average(source, &self->job);
  }
  return is_depthwise ? pack_depthwise(source, taps, &self->job) : GF_OK;
}
