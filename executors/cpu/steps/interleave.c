#include "executors/cpu/steps/interleave.h"

#include <math.h>

typedef struct GF_NAMED_FIELDS interleave {
  gf_interleaving phases;
  // With the epilogue, unless that is an affine one and more than a clamp. Its vectors are repeated
  // for each phase along x.
  gf_map_job copy;
  const float *zeros;
} interleave;

static bool overlaps(const gf_phase_axis *x) {
  return x->first_set > x->stride;
}

// The row of the grid that a row of output comes from, and its phase along z and y.
static int64_t locate_row(const gf_phase_axis *axes, int64_t row, gf_phase_place *place) {
  const int64_t plane = row / axes[1].outputs;
  const int64_t z = plane % axes[0].outputs + axes[0].cropped;
  const int64_t y = row % axes[1].outputs + axes[1].cropped;
  *place = (gf_phase_place){0};
  gf_place_phase(axes, 0, z % axes[0].stride, place);
  gf_place_phase(axes, 1, y % axes[1].stride, place);
  return (plane / axes[0].outputs * axes[0].grid + z / axes[0].stride) * axes[1].grid +
         y / axes[1].stride;
}

// Phase `phase` along x, from grid pixel `pixel` on.
static gf_map_operand phase_source(const gf_step *step, const gf_tile *tile, gf_phase_place place,
                                   int64_t pixel, int64_t phase) {
  const interleave *state = step->state;
  gf_place_phase(state->phases.axes, 2, phase, &place);
  const int input = gf_input_at(&state->phases, &place);
  if (input == GF_NO_TAPS) {
    return (gf_map_operand){.data = state->zeros};
  }
  const gf_matrix *matrix = &tile->inputs[input];
  return (gf_map_operand){
      .data = gf_matrix_at(matrix, pixel, place.phase * step->outputs[0].channels),
      .stride = matrix->stride};
}

// The pixels of a row in scratch, on which all overlapping phases fall.
static int64_t uncropped_pixels(const gf_phase_axis *x) {
  return GF_MAX((x->grid - 1) * x->stride + x->first_set, x->cropped + x->outputs);
}

static void add_up_row(const gf_step *step, const gf_tile *tile, gf_phase_place place,
                       int64_t pixel, float *out) {
  const interleave *state = step->state;
  const gf_phase_axis *x = &state->phases.axes[2];
  const int64_t channels = step->outputs[0].channels;
  const int64_t block = x->stride * channels;
  float *line = tile->scratch;
  memset(line + x->grid * block, 0,
         (size_t)(uncropped_pixels(x) * channels - x->grid * block) * sizeof(float));
  for (int64_t phase = 0; phase < x->first_set; phase += x->stride) {
    float *sums = line + phase * channels;
    tile->simd->map(&(gf_map_job){.function = {.op = phase ? GF_MAP_ADD : GF_MAP_COPY},
                                  .x = phase_source(step, tile, place, pixel, phase),
                                  .y = {.data = phase ? sums : NULL, .stride = block},
                                  .out = sums,
                                  .out_stride = block,
                                  .rows = x->grid,
                                  .columns = GF_MIN(x->stride, x->first_set - phase) * channels});
  }
  gf_map_job job = state->copy;
  job.x = (gf_map_operand){.data = line + x->cropped * channels, .stride = channels};
  job.out = out;
  job.out_stride = tile->output.stride;
  job.rows = x->outputs;
  job.columns = channels;
  tile->simd->map(&job);
}

static void copy_row(const gf_step *step, const gf_tile *tile, gf_phase_place place, int64_t pixel,
                     float *out) {
  const interleave *state = step->state;
  const gf_phase_axis *x = &state->phases.axes[2];
  const int64_t channels = step->outputs[0].channels;
  // Whole blocks of one set lie in the output as they do in the input.
  const bool by_blocks = x->first_set == x->stride && x->cropped == 0 &&
                         x->outputs % x->stride == 0 && (int64_t)tile->output.stride == channels;
  const int64_t together = by_blocks ? x->stride : 1;
  gf_map_job job = state->copy;
  job.out_stride = tile->output.stride * x->stride;
  job.columns = together * channels;
  for (int64_t first = 0; first < GF_MIN(x->stride, x->outputs); first += together) {
    const int64_t position = first + x->cropped;
    job.x = phase_source(step, tile, place, pixel + position / x->stride, position % x->stride);
    job.out = out + first * tile->output.stride;
    job.rows = gf_ceil_div(x->outputs - first, x->stride);
    tile->simd->map(&job);
  }
}

static void interleave_row(const gf_step *step, const gf_tile *tile, int64_t row) {
  const interleave *state = step->state;
  const gf_phase_axis *x = &state->phases.axes[2];
  gf_phase_place place;
  const int64_t pixel = locate_row(state->phases.axes, row, &place) * x->grid;
  float *out = gf_matrix_at(&tile->output, row * x->outputs, 0);
  if (overlaps(x)) {
    add_up_row(step, tile, place, pixel, out);
  } else {
    copy_row(step, tile, place, pixel, out);
  }
  if (state->copy.function.op == GF_MAP_AFFINE && step->epilogue.activation.op > GF_MAP_CLAMP) {
    tile->simd->map(&(gf_map_job){.function = step->epilogue.activation,
                                  .x = {.data = out, .stride = tile->output.stride},
                                  .out = out,
                                  .out_stride = tile->output.stride,
                                  .rows = x->outputs,
                                  .columns = step->outputs[0].channels});
  }
}

// An input is read only by the planes of its own phase along z.
static bool plane_reads(const gf_interleaving *phases, int64_t plane, int input) {
  const gf_phase_axis *z = &phases->axes[0];
  const int(*inputs)[2] = phases->inputs[(plane % z->outputs + z->cropped) % z->stride];
  return inputs[0][0] == input || inputs[0][1] == input || inputs[1][0] == input ||
         inputs[1][1] == input;
}

static void find_needed_pixels(const gf_step *step, int input, gf_rect *rect) {
  const gf_interleaving *phases = &((const interleave *)step->state)->phases;
  const gf_phase_axis *axes = phases->axes;
  const int64_t height = axes[1].outputs;
  int64_t first = rect->pixel / axes[2].outputs;
  int64_t last = rect->end_pixel / axes[2].outputs - 1;
  while (first <= last && !plane_reads(phases, first / height, input)) {
    first += height - first % height;
  }
  while (first <= last && !plane_reads(phases, last / height, input)) {
    last -= last % height + 1;
  }
  gf_phase_place place;
  rect->pixel = first <= last ? locate_row(axes, first, &place) * axes[2].grid : 0;
  rect->end_pixel = first <= last ? (locate_row(axes, last, &place) + 1) * axes[2].grid : 0;
}

static void compute_interleave(const gf_step *step, const gf_tile *tile) {
  const int64_t width = ((const interleave *)step->state)->phases.axes[2].outputs;
  for (int64_t row = tile->rect.pixel / width; row < tile->rect.end_pixel / width; row++) {
    interleave_row(step, tile, row);
  }
}

static double interleave_cycles(const gf_step *step, const gf_machine *machine, int64_t pixels,
                                int64_t channels) {
  const double pixel_overhead = 3;  // A pixel is a short row of a map.
  const double vectors = (double)gf_ceil_div(channels, (int64_t)machine->simd->lanes);
  const double passes = overlaps(&((const interleave *)step->state)->phases.axes[2]) ? 2 : 1;
  return passes * (double)pixels * (pixel_overhead + vectors * gf_map_cycles(GF_MAP_AFFINE)) +
         gf_activation_cycles(step, machine, pixels, channels);
}

// `values`, or else `otherwise` for each channel, so many times over. Null on refusal.
static const float *repeated(gf_arena *arena, const float *values, float otherwise,
                             int64_t channels, int64_t times) {
  float *vector = gf_channel_vector(arena, channels * times, otherwise);
  for (int64_t i = 0; vector && values && i < times; i++) {
    memcpy(vector + i * channels, values, (size_t)channels * sizeof(float));
  }
  return vector;
}

static gf_status prepare_copy(gf_arena *arena, const gf_step *step, interleave *state) {
  const gf_step_epilogue *epilogue = &step->epilogue;
  const int64_t channels = step->outputs[0].channels;
  const int64_t times = state->phases.axes[2].stride;
  gf_map_job *copy = &state->copy;
  *copy = (gf_map_job){.function = epilogue->activation};
  if (epilogue->scale || epilogue->bias) {
    const bool clamps = epilogue->activation.op == GF_MAP_CLAMP;
    copy->function = (gf_map_function){.op = GF_MAP_AFFINE,
                                       .low = clamps ? epilogue->activation.low : -INFINITY,
                                       .high = clamps ? epilogue->activation.high : INFINITY};
    GF_TRY_ALLOC(copy->y.data = repeated(arena, epilogue->scale, 1, channels, times));
    GF_TRY_ALLOC(copy->z.data = repeated(arena, epilogue->bias, 0, channels, times));
  }
  GF_TRY_ALLOC(state->zeros = gf_channel_vector(arena, channels * times, 0));
  return GF_OK;
}

static gf_status prepare_interleave(gf_step *step, const gf_preparation *preparation) {
  interleave *state;
  GF_NEW(state, preparation->arena, 1);
  state->phases = *(const gf_interleaving *)step->state;
  step->state = state;
  const gf_phase_axis *axes = state->phases.axes;
  const int64_t channels = step->outputs[0].channels;
  // These give only the sizes of an image.
  step->y = gf_pointwise_axis(axes[0].outputs * axes[1].outputs);
  step->y.input = axes[0].grid * axes[1].grid;
  step->x = gf_pointwise_axis(axes[2].outputs);
  step->x.input = axes[2].grid;
  step->image_pixels = step->y.output * step->x.output;
  step->pixel_granule = axes[2].outputs;
  step->channel_granule = channels;
  if (overlaps(&axes[2])) {
    step->scratch_bytes = (size_t)(uncropped_pixels(&axes[2]) * channels) * sizeof(float);
  }
  return prepare_copy(preparation->arena, step, state);
}

const gf_step_type gf_interleave_step = {
    .name = "interleave",
    .treats_samples_alike = true,
    .folds = GF_FOLDS_SCALE | GF_FOLDS_BIAS | GF_FOLDS_ACTIVATION,
    .prepare = prepare_interleave,
    .needed_pixels = find_needed_pixels,
    .cycles = interleave_cycles,
    .compute = compute_interleave,
};
