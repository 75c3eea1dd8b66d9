#include "executors/cpu/generic/nn/convolution_product.h"

#include "executors/cpu/generic/operands.h"
#include "executors/cpu/machine.h"
#include "executors/cpu/threads/team.h"

enum { BLOCK_PIXELS = 48, MOST_TAPS = 4096, MOST_PHASES = 64, FEWEST_MACS = 1 << 16 };

// A transposed convolution is one plain convolution for each phase of its stride, with the taps
// that reach that phase; a plain one has a single phase. Along one axis, position i of a phase is
// first + i * step in the result, and its tap t reads i * source_step + offsets[t] of the source.
typedef struct GF_NAMED_FIELDS phase_axis {
  int64_t count, first, step, result_size;
  int64_t source_step, source_size;
  int64_t taps, *indices, *offsets;
} phase_axis;

// A panel is not cut along its terms, so their number bounds the work between polls.
enum { MOST_TERMS = 1 << 19, WEIGHTS_AT_ONCE = 1 << 20 };

typedef struct GF_NAMED_FIELDS product {
  const gf_context *context;
  const gf_microkernels *simd;
  bool transposed;
  int64_t groups, inputs, outputs;  // The last two are channels of a group.
  const float *source, *zeros;
  float *result;
  gf_thread_scratch tables, blocks;
  size_t panel_columns;
  // Of the phase at hand.
  phase_axis axes[GF_WINDOW_AXES];
  int64_t taps, group_floats;
  int64_t block_columns;  // Whole panels, of about WEIGHTS_AT_ONCE.
  float *packed;
} product;

static int64_t phase_count(const gf_window *window, bool transposed) {
  int64_t plane = gf_saturating_mul(window->height.stride, window->width.stride);
  return transposed ? gf_saturating_mul(window->depth.stride, plane) : 1;
}

bool gf_convolution_suits_product(const gf_conv_params *conv, bool transposed) {
  const gf_window *window = &conv->window;
  gf_shape output = gf_window_output_shape(window, conv->out_channels);
  int64_t taps = gf_window_taps(window), inputs = window->channels / conv->groups;
  const int64_t read = transposed ? conv->out_channels / conv->groups : inputs;
  return taps <= MOST_TAPS && taps * read <= MOST_TERMS &&
         phase_count(window, transposed) <= MOST_PHASES && (conv->groups == 1 || inputs > 1) &&
         gf_saturating_mul(gf_shape_elements(&output), taps * inputs) >= FEWEST_MACS;
}

static gf_status plan_axis(gf_arena *arena, const gf_window_axis *window, bool transposed,
                           int64_t phase, phase_axis *axis) {
  *axis = transposed ? (phase_axis){.count = gf_ceil_div(window->input - phase, window->stride),
                                    .first = phase,
                                    .step = window->stride,
                                    .result_size = window->input,
                                    .source_step = 1,
                                    .source_size = window->output}
                     : (phase_axis){.count = window->output,
                                    .first = 0,
                                    .step = 1,
                                    .result_size = window->output,
                                    .source_step = window->stride,
                                    .source_size = window->input};
  GF_NEW(axis->indices, arena, window->size);
  GF_NEW(axis->offsets, arena, window->size);
  for (int64_t tap = 0; tap < window->size; tap++) {
    int64_t reach = tap * window->dilation - window->before;
    if (!transposed || (phase - reach) % window->stride == 0) {
      axis->indices[axis->taps] = tap;
      axis->offsets[axis->taps++] = transposed ? (phase - reach) / window->stride : reach;
    }
  }
  return GF_OK;
}

// Packs each group's matrix [taps of the phase x inputs, outputs].
static gf_status pack_phase(const product *p, const gf_window *window, const float *filter) {
  const phase_axis *z = &p->axes[0], *y = &p->axes[1], *x = &p->axes[2];
  int64_t width = p->transposed ? p->inputs : p->outputs, row = p->groups * width;
  for (int64_t slot = 0; slot < p->taps; slot++) {
    int64_t window_row = z->indices[slot / x->taps / y->taps] * window->height.size +
                         y->indices[slot / x->taps % y->taps];
    int64_t tap = window_row * window->width.size + x->indices[slot % x->taps];
    gf_pack_job job = {.row_stride = p->transposed ? 1 : row,
                       .column_stride = p->transposed ? row : 1,
                       .depth = p->taps * p->inputs,
                       .panel_columns = p->panel_columns,
                       .first_row = slot * p->inputs,
                       .end_row = (slot + 1) * p->inputs};
    int64_t start = tap * p->groups * p->inputs * p->outputs - job.first_row * job.row_stride;
    for (int64_t group = 0; group < p->groups; group++) {
      for (int64_t column = 0; column < p->outputs; column += p->block_columns) {
        job.columns = GF_MIN(p->block_columns, p->outputs - column);
        job.from = filter + start + group * width + column * job.column_stride;
        job.to = p->packed + group * p->group_floats + column * job.depth;
        p->simd->pack(&job);
        GF_TRY(gf_poll_after(p->context, p->inputs * (int64_t)job.columns));
      }
    }
  }
  return GF_OK;
}

// Lists what each tap reads, `stride` entries apart, for some pixels of a row; and where their
// results go.
static void list_sources(const product *p, int64_t pixel, int64_t count, const float **table,
                         int64_t stride, float **targets) {
  const phase_axis *axes = p->axes;
  const float *source = p->source, *zeros = p->zeros;
  const int64_t channels = p->groups * p->inputs;
  int64_t origins[GF_WINDOW_AXES], target = 0, target_stride = 1, image = pixel;
  for (int i = GF_WINDOW_AXES - 1; i >= 0; i--) {
    int64_t at = image % axes[i].count;
    image /= axes[i].count;
    origins[i] = at * axes[i].source_step;
    target += (axes[i].first + at * axes[i].step) * target_stride;
    target_stride *= axes[i].result_size;
  }
  for (int64_t k = 0; k < axes[0].taps; k++) {
    for (int64_t j = 0; j < axes[1].taps; j++) {
      uint64_t z = origins[0] + axes[0].offsets[k], y = origins[1] + axes[1].offsets[j];
      bool inside = z < (uint64_t)axes[0].source_size && y < (uint64_t)axes[1].source_size;
      uint64_t row =
          ((image * axes[0].source_size + z) * axes[1].source_size + y) * axes[2].source_size;
      for (int64_t i = 0; i < axes[2].taps; i++, table += stride) {
        const uint64_t width = inside ? axes[2].source_size : 0, step = axes[2].source_step;
        uint64_t x = origins[2] + axes[2].offsets[i];
        for (int64_t r = 0; r < count; r++, x += step) {
          table[r] = x < width ? source + (row + x) * channels : zeros;
        }
      }
    }
  }
  for (int64_t r = 0; r < count; r++) {
    targets[r] =
        p->result + (image * target_stride + target + r * axes[2].step) * p->groups * p->outputs;
  }
}

// Multiplies the rows that a table lists by each group's matrix.
static gf_status multiply_rows(const product *p, const float **table, int64_t rows, float *block) {
  const int64_t terms = p->taps * p->inputs;
  for (int64_t group = 0; group < p->groups; group++) {
    for (int64_t column = 0; column < p->outputs; column += p->block_columns) {
      const int64_t columns = GF_MIN(p->block_columns, p->outputs - column);
      p->simd->gemm(&(gf_gemm_job){.rows = rows,
                                   .columns = columns,
                                   .segments = p->taps,
                                   .depth = p->inputs,
                                   .a_table = table,
                                   .a_offset = group * p->inputs,
                                   .b = p->packed + group * p->group_floats + column * terms,
                                   .panel_columns = p->panel_columns,
                                   .c = block + group * p->outputs + column,
                                   .c_stride = p->groups * p->outputs});
      GF_TRY(gf_poll_after(p->context, (terms + rows) * columns));
    }
  }
  return GF_OK;
}

static gf_status multiply_pixels(void *argument, int64_t begin, int64_t end, int thread) {
  const product *p = argument;
  const float **table = gf_thread_scratch_of(&p->tables, thread);
  int64_t channels = p->groups * p->outputs;
  for (int64_t first = begin; first < end; first += BLOCK_PIXELS) {
    int64_t rows = GF_MIN(BLOCK_PIXELS, end - first);
    float *targets[BLOCK_PIXELS];
    for (int64_t r = 0, count; r < rows; r += count) {
      count = GF_MIN(rows - r, p->axes[2].count - (first + r) % p->axes[2].count);
      list_sources(p, first + r, count, table + r, rows, targets + r);
    }
    float *block =
        p->transposed ? gf_thread_scratch_of(&p->blocks, thread) : p->result + first * channels;
    GF_TRY(p->taps ? multiply_rows(p, table, rows, block)
                   : gf_set_polled(p->context, block, 0, rows * channels * sizeof *block));
    for (int64_t r = 0; p->transposed && r < rows; r++) {
      GF_TRY(
          gf_copy_polled(p->context, targets[r], block + r * channels, channels * sizeof *block));
    }
  }
  return GF_OK;
}

static gf_status run_phase(const gf_kernel_call *call, const gf_window *window, const float *filter,
                           int64_t phase, product *p) {
  GF_SCRATCH(arena, call->context);
  int64_t pixels = window->batch;
  p->taps = 1;
  for (int i = 0; i < GF_WINDOW_AXES; i++) {
    const gf_window_axis *axis = &window->axes[i];
    GF_TRY(plan_axis(&arena, axis, p->transposed, phase % axis->stride, &p->axes[i]));
    phase /= axis->stride;
    pixels *= p->axes[i].count;
    p->taps *= p->axes[i].taps;
  }
  p->group_floats = p->taps * p->inputs * gf_round_up(p->outputs, (int64_t)p->simd->lanes);
  GF_TRY_ALLOC(p->packed = gf_arena_alloc(&arena, p->groups * p->group_floats * sizeof(float)));
  p->block_columns =
      gf_round_up(WEIGHTS_AT_ONCE / GF_MAX(p->taps * p->inputs, 1), (int64_t)p->panel_columns);
  GF_TRY(pack_phase(p, window, filter));
  int64_t blocks = gf_grain_for(p->groups * p->group_floats * 2);
  return gf_parallel_try(call->context, pixels, blocks * BLOCK_PIXELS, multiply_pixels, p);
}

gf_status gf_convolve_by_product(const gf_kernel_call *call, const gf_conv_params *conv,
                                 bool transposed, const gf_tensor *source, const float *filter) {
  const gf_window *window = &conv->window;
  int64_t channels[] = {window->channels, conv->out_channels};
  product p = {.context = call->context,
               .transposed = transposed,
               .groups = conv->groups,
               .inputs = channels[transposed] / conv->groups,
               .outputs = channels[!transposed] / conv->groups};
  GF_TRY(gf_machine_choose_microkernels(&p.simd));
  p.panel_columns = p.simd->lanes * (p.simd->registers > 16 ? 4 : 2);
  gf_tensor from, to;
  GF_TRY(gf_operand_channels_last(call, source, window->channels_first, &from));
  GF_TRY(gf_result_channels_last(call, call->outputs, window->channels_first, &to));
  p.source = from.data;
  p.result = to.data;
  GF_NEW_POLLED(call->context, p.zeros, call->scratch, channels[transposed]);
  GF_TRY(gf_thread_scratch_create(call, BLOCK_PIXELS * gf_window_taps(window), sizeof(float *),
                                  &p.tables));
  GF_TRY(gf_thread_scratch_create(call, transposed ? BLOCK_PIXELS * channels[0] : 0, sizeof(float),
                                  &p.blocks));
  for (int64_t phase = 0; phase < phase_count(window, transposed); phase++) {
    GF_TRY(run_phase(call, window, filter, phase, &p));
  }
  return gf_result_store_channels(call, call->outputs, &to);
}
