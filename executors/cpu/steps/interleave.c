#include "executors/cpu/steps/interleave.h"

#include <math.h>

typedef struct GF_NAMED_FIELDS interleave {
  gf_interleaving phases;
  gf_map_job copy;  // With the epilogue, unless that is an affine one and more than a clamp.
  const float *zeros;
} interleave;

// Where an output comes from, as far as the axes so far say.
typedef struct GF_NAMED_FIELDS origin {
  int64_t pixel, phase;
  int group;
} origin;

static origin follow_axis(const gf_phase_axis *axes, int i, origin from, int64_t output) {
  const int64_t position = output + axes[i].cropped;
  const int64_t phase = position % axes[i].stride;
  const bool is_short = phase >= axes[i].long_phases;
  const int group = from.group | is_short << i;
  return (origin){.pixel = from.pixel * axes[i].grid + position / axes[i].stride,
                  .phase = from.phase * gf_group_phases(axes, group, i) + phase -
                           (is_short ? axes[i].long_phases : 0),
                  .group = group};
}

static void interleave_row(const gf_step *step, const gf_tile *tile, int64_t row) {
  const interleave *state = step->state;
  const gf_phase_axis *axes = state->phases.axes;
  const gf_phase_axis *x = &axes[2];
  const int64_t plane = row / axes[1].outputs;
  origin line = {.pixel = plane / axes[0].outputs};
  line = follow_axis(axes, 0, line, plane % axes[0].outputs);
  line = follow_axis(axes, 1, line, row % axes[1].outputs);
  gf_map_job job = state->copy;
  job.out_stride = tile->output.stride * x->stride;
  for (int64_t first = 0; first < GF_MIN(x->stride, x->outputs); first++) {
    const origin from = follow_axis(axes, 2, line, first);
    const int input = state->phases.inputs[from.group];
    job.x = (gf_map_operand){.data = state->zeros};
    if (input != GF_NO_TAPS) {
      job.x.data =
          gf_matrix_at(&tile->inputs[input], from.pixel, from.phase * (int64_t)job.columns);
      job.x.stride = tile->inputs[input].stride;
    }
    job.out = gf_matrix_at(&tile->output, row * x->outputs + first, 0);
    job.rows = gf_ceil_div(x->outputs - first, x->stride);
    tile->simd->map(&job);
  }
  if (job.function.op == GF_MAP_AFFINE && step->epilogue.activation.op > GF_MAP_CLAMP) {
    float *stored = gf_matrix_at(&tile->output, row * x->outputs, 0);
    tile->simd->map(&(gf_map_job){.function = step->epilogue.activation,
                                  .x = {.data = stored, .stride = tile->output.stride},
                                  .out = stored,
                                  .out_stride = tile->output.stride,
                                  .rows = x->outputs,
                                  .columns = job.columns});
  }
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
  return (double)pixels * (pixel_overhead + vectors * gf_map_cycles(GF_MAP_AFFINE)) +
         gf_activation_cycles(step, machine, pixels, channels);
}

static gf_status prepare_copy(gf_arena *arena, const gf_step *step, gf_map_job *copy) {
  const gf_step_epilogue *epilogue = &step->epilogue;
  const int64_t channels = step->outputs[0].channels;
  *copy = (gf_map_job){.function = epilogue->activation, .columns = channels};
  if (epilogue->scale || epilogue->bias) {
    const bool clamps = epilogue->activation.op == GF_MAP_CLAMP;
    copy->function = (gf_map_function){.op = GF_MAP_AFFINE,
                                       .low = clamps ? epilogue->activation.low : -INFINITY,
                                       .high = clamps ? epilogue->activation.high : INFINITY};
    GF_TRY_ALLOC(copy->y.data =
                     epilogue->scale ? epilogue->scale : gf_channel_vector(arena, channels, 1));
    GF_TRY_ALLOC(copy->z.data =
                     epilogue->bias ? epilogue->bias : gf_channel_vector(arena, channels, -0.0F));
  }
  return GF_OK;
}

// To the planner, the rows of a volume are its planes.
static gf_status prepare_interleave(gf_step *step, const gf_preparation *preparation) {
  interleave *state;
  GF_NEW(state, preparation->arena, 1);
  state->phases = *(const gf_interleaving *)step->state;
  step->state = state;
  const gf_phase_axis *axes = state->phases.axes;
  const bool is_volume = axes[0].outputs > 1;
  const gf_phase_axis *outer = &axes[is_volume ? 0 : 1];
  step->y = gf_pointwise_axis(outer->outputs);
  step->y.input = outer->grid;
  step->y.before = -outer->cropped;
  step->upsampling = outer->stride;
  step->x = gf_pointwise_axis(axes[2].outputs * (is_volume ? axes[1].outputs : 1));
  step->x.input = axes[2].grid * (is_volume ? axes[1].grid : 1);
  step->image_pixels = step->y.output * step->x.output;
  step->pixel_granule = step->x.output;
  step->channel_granule = step->outputs[0].channels;
  GF_TRY_ALLOC(state->zeros = gf_channel_vector(preparation->arena, step->outputs[0].channels, 0));
  return prepare_copy(preparation->arena, step, &state->copy);
}

const gf_step_type gf_interleave_step = {
    .name = "interleave",
    .treats_samples_alike = true,
    .folds = GF_FOLDS_SCALE | GF_FOLDS_BIAS | GF_FOLDS_ACTIVATION,
    .prepare = prepare_interleave,
    .cycles = interleave_cycles,
    .compute = compute_interleave,
};
