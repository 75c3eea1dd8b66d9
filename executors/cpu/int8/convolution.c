// GF_Q_CONV and GF_Q_CONV_SUMS. An item is one block of channels for one band of rows: output
// pixels, or Winograd tiles. A thread lays a band out once for all the blocks that it takes.
#include "executors/cpu/int8/filter.h"
#include "executors/cpu/int8/line.h"

enum {
  BAND_BYTES = 192 << 10,  // Of the second-level cache.
  LEAST_BAND = 54,         // With fewer rows the weights cannot be fetched fast enough.
  MOST_BAND = 96,
  WINOGRAD_BAND = 18,
  WEIGHT_BYTES_A_CYCLE = 8,
};

typedef struct GF_NAMED_FIELDS convolution {
  gf_i8_format format;
  int zero;
  int32_t rows, band, blocks, words;
  ptrdiff_t row_bytes;
  bool is_pointwise;  // The rows are the input's pixels, in whole words.
  const gf_i8_line *line;
  int points;  // Of a Winograd tile.
  const int32_t *panels;
  gf_i8_output output;
} convolution;

static gf_i8_output output_at(const convolution *conv, const gf_qcall *call, int64_t pixel,
                              int64_t block) {
  gf_i8_output output = conv->output;
  ptrdiff_t offset = pixel * output.stride + block * GF_I8_LANES;
  output.scaling += block;
  output.channels -= (int)block * GF_I8_LANES;
  output.data = (uint8_t *)call->output + offset * gf_qtype_size(gf_qcall_output(call)->type);
  if (call->op->kind == GF_Q_CONV && call->op->input_count == 4) {
    output.residual = (const uint8_t *)call->inputs[3] + offset;
  }
  return output;
}

static void run_products(const gf_i8_step *step, const gf_qcall *call, int64_t begin, int64_t end,
                         gf_i8_scratch *scratch) {
  const convolution *conv = step->params;
  for (int64_t item = begin; item < end; item++) {
    int64_t band = item / conv->blocks, block = item % conv->blocks;
    int32_t first = (int32_t)band * conv->band, count = GF_MIN(conv->band, conv->rows - first);
    const uint8_t *rows = scratch->bytes;
    if (conv->is_pointwise && conv->format == GF_I8_QUADS) {
      rows = (const uint8_t *)call->inputs[0] + first * conv->row_bytes;
    } else if (scratch->held != band) {
      scratch->held = band;
      step->kernels->gather(
          &(gf_i8_gather_job){.format = conv->format,
                              .window = conv->is_pointwise ? NULL : &call->op->window,
                              .input_dims = gf_qcall_input(call, 0)->dims,
                              .output_dims = gf_qcall_output(call)->dims,
                              .input = call->inputs[0],
                              .zero = conv->zero,
                              .first = first,
                              .count = count,
                              .rows = scratch->bytes,
                              .row_bytes = conv->row_bytes});
    }
    step->kernels->product(
        &(gf_i8_product_job){.format = conv->format,
                             .rows = rows,
                             .row_bytes = conv->row_bytes,
                             .row_count = count,
                             .words = conv->words,
                             .panel = conv->panels + block * conv->words * GF_I8_LANES,
                             .output = output_at(conv, call, first, block)});
  }
}

static size_t winograd_sums_bytes(const convolution *conv) {
  return (size_t)conv->band * conv->points * GF_I8_LANES * sizeof(int32_t);
}

static void run_winograd(const gf_i8_step *step, const gf_qcall *call, int64_t begin, int64_t end,
                         gf_i8_scratch *scratch) {
  const convolution *conv = step->params;
  gf_i8_winograd_job job = {.line = conv->line,
                            .window = &call->op->window,
                            .input_dims = gf_qcall_input(call, 0)->dims,
                            .output_dims = gf_qcall_output(call)->dims,
                            .input = call->inputs[0],
                            .zero = conv->zero,
                            .points = (int16_t *)(scratch->bytes + winograd_sums_bytes(conv)),
                            .depth = (int)(conv->row_bytes / 2),
                            .words = conv->words,
                            .sums = (int32_t *)scratch->bytes};
  for (int64_t item = begin; item < end; item++) {
    int64_t band = item / conv->blocks, block = item % conv->blocks;
    job.first = (int32_t)band * conv->band;
    job.count = GF_MIN(conv->band, conv->rows - job.first);
    if (scratch->held != band) {
      scratch->held = band;
      step->kernels->winograd_input(&job);
    }
    job.panels = conv->panels + block * conv->points * conv->words * GF_I8_LANES;
    job.output = output_at(conv, call, 0, block);
    step->kernels->winograd_output(&job);
  }
}

// Bands of whole tiles and nearly equal sizes.
static void cut_bands(convolution *conv, int64_t most, int64_t cycles_a_row, gf_i8_step *step) {
  int64_t even = gf_ceil_div(conv->rows, gf_ceil_div(conv->rows, most));
  conv->band = (int32_t)GF_MIN(gf_round_up(even, step->kernels->tile_rows), conv->rows);
  step->items = gf_ceil_div(conv->rows, conv->band) * conv->blocks;
  step->grain = gf_i8_grain(conv->band * cycles_a_row);
  if (step->grain * 2 > conv->blocks && step->items > 8 * (int64_t)conv->blocks) {
    step->grain = gf_round_up(step->grain, conv->blocks);
  }
}

// A way to compute the convolution, and its cycles for one block of channels.
typedef struct GF_NAMED_FIELDS method {
  int points;         // Zero for plain products.
  int axis, outputs;  // Of a line; no outputs for tiles along both axes.
  int64_t tiles, terms;
  double cycles;
} method;

static int64_t count_tiles(const gf_qtensor *output, int height, int width) {
  return output->dims[GF_Q_N] * gf_ceil_div(output->dims[GF_Q_H], height) *
         gf_ceil_div(output->dims[GF_Q_W], width);
}

// `transforms` are the cycles for a tile's block of outputs, or of inputs.
static void consider(const gf_i8_kernels *kernels, const convolution *conv, method candidate,
                     int transforms, method *best) {
  const double weights = (double)(candidate.points * candidate.terms * GF_I8_LANES);
  const double input_blocks = (double)candidate.terms / GF_I8_LANES / conv->blocks;
  candidate.cycles =
      (double)candidate.tiles * (weights / kernels->pair_rate + transforms * (1 + input_blocks)) +
      weights * sizeof(int16_t) / WEIGHT_BYTES_A_CYCLE;
  *best = candidate.cycles < best->cycles ? candidate : *best;
}

static method choose_method(const gf_i8_kernels *kernels, const gf_qcall *call,
                            const gf_i8_filter *filter, const convolution *conv) {
  enum { TILE_TRANSFORM_CYCLES = 200, OUT = GF_I8_WINOGRAD_OUTPUT };
  const gf_qwindow *window = &call->op->window;
  const gf_qtensor *output = gf_qcall_output(call);
  const bool quads = conv->format == GF_I8_QUADS;
  const double rate = kernels->pair_rate * (quads ? kernels->quad_speed_up : 1);
  method best = {
      .cycles = (double)(filter->depth * GF_I8_LANES) *
                (gf_qtensor_pixels(output) / rate + (quads ? 1.0 : 2.0) / WEIGHT_BYTES_A_CYCLE)};
  if (call->op->kind != GF_Q_CONV || filter->largest > 128) {
    return best;
  }
  int axes_of_three = 0;
  for (int axis = 0; axis < 2; axis++) {
    const int taps = window->size[axis];
    if (taps == 1 || window->stride[axis] != 1 || window->dilation[axis] != 1) {
      continue;
    }
    axes_of_three += taps == 3;
    for (int outputs = 2;
         outputs <= GF_I8_LINE_POINTS + 1 - taps && filter->largest_sum < GF_I8_LINE_LIMIT;
         outputs++) {
      const int points = outputs + taps - 1;
      const int64_t tiles = count_tiles(output, axis ? 1 : outputs, axis ? outputs : 1);
      consider(kernels, conv,
               (method){.points = points,
                        .axis = axis,
                        .outputs = outputs,
                        .tiles = tiles,
                        .terms = filter->depth / taps},
               points * GF_I8_LINE_POINTS, &best);
    }
  }
  if (axes_of_three == 2 && filter->largest_sum < GF_I8_WINOGRAD_LIMIT) {
    const method square = {.points = GF_I8_WINOGRAD_POINTS,
                           .tiles = count_tiles(output, OUT, OUT),
                           .terms = filter->depth / 9};
    consider(kernels, conv, square, TILE_TRANSFORM_CYCLES, &best);
  }
  return best;
}

static gf_status plan_winograd(const gf_i8_step_source *source, const gf_i8_filter *filter,
                               const method *chosen, convolution *conv, gf_i8_step *step) {
  const int64_t inputs = gf_qcall_input(&source->call, 0)->dims[GF_Q_C];
  if (chosen->outputs) {
    const gf_i8_line line =
        gf_i8_line_of(chosen->axis, chosen->outputs, source->call.op->window.size[chosen->axis]);
    GF_TRY_ALLOC(conv->line = gf_arena_copy(source->arena, &line, sizeof line));
  }
  conv->format = GF_I8_PAIRS;
  conv->points = chosen->points;
  conv->rows = (int32_t)chosen->tiles;
  conv->words = (int32_t)gf_i8_words(GF_I8_PAIRS, chosen->terms);
  conv->row_bytes =
      2 * gf_round_up(chosen->terms - inputs + gf_round_up(inputs, GF_I8_LANES), GF_I8_LANES);
  const int64_t band = BAND_BYTES / (conv->row_bytes * conv->points);
  cut_bands(conv, conv->line ? GF_MIN(GF_MAX(band, WINOGRAD_BAND), LEAST_BAND) : WINOGRAD_BAND,
            (int64_t)conv->points * conv->words, step);
  step->name = conv->line ? "int8 winograd lines" : "int8 winograd";
  step->body = run_winograd;
  step->scratch_bytes =
      winograd_sums_bytes(conv) + (size_t)(conv->row_bytes * conv->band) * conv->points;
  return gf_i8_pack_winograd(source->context, source->arena, filter, conv->line, inputs,
                             &conv->panels);
}

static gf_status plan_products(const gf_i8_step_source *source, const gf_i8_filter *filter,
                               convolution *conv, gf_i8_step *step) {
  const gf_qtensor *input = gf_qcall_input(&source->call, 0);
  const gf_qtensor *output = gf_qcall_output(&source->call);
  const gf_qwindow *window = &source->call.op->window;
  conv->rows = gf_qtensor_pixels(output);
  conv->words = (int32_t)gf_i8_words(conv->format, filter->depth);
  conv->row_bytes = conv->words * (ptrdiff_t)sizeof(int32_t);
  conv->is_pointwise = filter->depth % (conv->format == GF_I8_PAIRS ? 2 : 4) == 0;
  for (int axis = 0; axis < 2; axis++) {
    conv->is_pointwise &= window->size[axis] == 1 && window->stride[axis] == 1 &&
                          window->pad[axis] == 0 &&
                          input->dims[GF_Q_H + axis] == output->dims[GF_Q_H + axis];
  }
  cut_bands(conv, GF_MIN(GF_MAX(BAND_BYTES / conv->row_bytes, LEAST_BAND), MOST_BAND),
            gf_ceil_div(filter->depth * GF_I8_LANES, step->kernels->pair_rate) + 4, step);
  step->name = "int8 conv";
  step->body = run_products;
  step->scratch_bytes = (size_t)(conv->row_bytes * conv->band);
  return gf_i8_pack(source->context, source->arena, filter, conv->format, &conv->panels);
}

// GF_Q_CONV_SUMS takes them as operands, which may be unknown or outside the codes.
static bool read_zeros(const gf_qcall *call, int zeros[2]) {
  for (int i = 0; i < 2; i++) {
    const int32_t *zero = call->op->kind == GF_Q_CONV ? &call->op->zero[i] : call->inputs[2 + i];
    if (!zero || *zero < (i ? INT8_MIN : 0) || *zero > UINT8_MAX) {
      return false;
    }
    zeros[i] = *zero;
  }
  return true;
}

gf_status gf_i8_make_convolution(const gf_i8_step_source *source, gf_i8_step *step) {
  const gf_qcall *call = &source->call;
  const gf_qtensor *weights = gf_qcall_input(call, 1);
  int zeros[2], channels = weights->dims[0], flip = weights->type == GF_Q_I8 ? 128 : 0;
  step->macs = (int64_t)gf_qtensor_pixels(gf_qcall_output(call)) * gf_qtensor_count(weights);
  if (!call->inputs[1] || !read_zeros(call, zeros)) {
    return GF_OK;
  }
  GF_SCRATCH(scratch, source->context);
  gf_i8_filter filter = {.codes = call->inputs[1],
                         .flip = flip,
                         .zero = zeros[1] + flip,
                         .channels = channels,
                         .depth = gf_qtensor_count(weights) / channels};
  GF_TRY(gf_i8_filter_survey(&scratch, zeros[0], &filter));
  convolution *conv;
  GF_NEW(conv, source->arena, 1);
  bool fits_quads = step->kernels->quad_limit > 0 && filter.largest <= step->kernels->quad_limit;
  *conv = (convolution){.format = fits_quads ? GF_I8_QUADS : GF_I8_PAIRS,
                        .zero = zeros[0],
                        .blocks = (int32_t)gf_ceil_div(channels, GF_I8_LANES),
                        .output = {.op = call->op, .stride = channels, .channels = channels}};
  step->params = conv;
  const method chosen = choose_method(step->kernels, call, &filter, conv);
  GF_TRY(chosen.points ? plan_winograd(source, &filter, &chosen, conv, step)
                       : plan_products(source, &filter, conv, step));
  return gf_i8_pack_scalings(source->arena, &filter,
                             call->op->kind == GF_Q_CONV ? call->inputs[2] : NULL,
                             conv->format == GF_I8_QUADS ? conv->zero : 0, &conv->output);
}
