#include "executors/cpu/steps/rows.h"

static gf_rows_job rows_job(const gf_tile *tile) {
  return (gf_rows_job){.in = gf_matrix_at(&tile->inputs[0], tile->rect.pixel, 0),
                       .out = gf_matrix_at(&tile->output, tile->rect.pixel, 0),
                       .in_stride = tile->inputs[0].stride,
                       .out_stride = tile->output.stride,
                       .rows = tile->rect.end_pixel - tile->rect.pixel,
                       .columns = tile->rect.end_channel};
}

static void compute_softmax(__attribute__((unused)) const gf_step *step, const gf_tile *tile) {
  const gf_rows_job rows = rows_job(tile);
  tile->simd->softmax(&(gf_softmax_job){.in = rows.in,
                                        .out = rows.out,
                                        .in_stride = rows.in_stride,
                                        .out_stride = rows.out_stride,
                                        .rows = rows.rows,
                                        .columns = rows.columns,
                                        .scale = 1});
}

static void compute_layer_norm(const gf_step *step, const gf_tile *tile) {
  gf_rows_job job = rows_job(tile);
  job.scale = step->epilogue.scale;
  job.shift = step->epilogue.bias;
  job.epsilon = *(const float *)step->state;
  tile->simd->layer_norm(&job);
}

static void compute_sum(const gf_step *step, const gf_tile *tile) {
  gf_rows_job job = rows_job(tile);
  job.columns = step->inputs[0].channels;
  job.divisor = *(const float *)step->state;
  tile->simd->sum(&job);
}

static double sum_cycles(const gf_step *step, const gf_machine *machine, int64_t pixels,
                         __attribute__((unused)) int64_t channels) {
  return (double)pixels * (12 + (double)step->inputs[0].channels / (double)machine->simd->lanes);
}

static double rows_cycles(const gf_step *step, const gf_machine *machine, int64_t pixels,
                          int64_t channels) {
  const double vectors = (double)gf_ceil_div(channels, (int64_t)machine->simd->lanes);
  return (double)pixels * (60 + vectors * (step->type == &gf_softmax_step ? 10 : 4));
}

static gf_status prepare_rows(gf_step *step,
                              __attribute__((unused)) const gf_preparation *preparation) {
  step->channel_granule = step->outputs[0].channels;
  return GF_OK;
}

static gf_status prepare_layer_norm(gf_step *step, const gf_preparation *preparation) {
  gf_step_epilogue *epilogue = &step->epilogue;
  const int64_t channels = step->outputs[0].channels;
  GF_TRY_ALLOC(epilogue->scale ||
               (epilogue->scale = gf_channel_vector(preparation->arena, channels, 1)));
  GF_TRY_ALLOC(epilogue->bias ||
               (epilogue->bias = gf_channel_vector(preparation->arena, channels, 0)));
  return prepare_rows(step, preparation);
}

const gf_step_type gf_softmax_step = {.name = "softmax",
                                      .treats_samples_alike = true,
                                      .prepare = prepare_rows,
                                      .cycles = rows_cycles,
                                      .compute = compute_softmax};

const gf_step_type gf_layer_norm_step = {
    .name = "layer_norm",
    .treats_samples_alike = true,
    .folds = GF_FOLDS_SCALE | GF_FOLDS_BIAS,
    .prepare = prepare_layer_norm,
    .cycles = rows_cycles,
    .compute = compute_layer_norm,
};

const gf_step_type gf_sum_step = {
    .name = "sum", .treats_samples_alike = true, .cycles = sum_cycles, .compute = compute_sum};
