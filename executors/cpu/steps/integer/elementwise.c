// The integer steps that pass over their operands once.
#include "executors/cpu/steps/integer/steps.h"

// Points at an input from this pixel on, and gives its stride in bytes. Shortens `*rows` to those
// over which that holds.
static size_t operand_at(const gf_step *step, const gf_tile *tile, int index, int64_t pixel,
                         int64_t *rows, const uint8_t **data) {
  const gf_integer_op *source = step->state;
  const gf_operand *input = &step->inputs[index];
  size_t stride = tile->inputs[index].stride * input->value->element_bytes;
  if (input->access == GF_ACCESS_ANYWHERE) {
    const int32_t *dims = source->tensors[source->op.output].dims;
    const int64_t image_pixels = (int64_t)dims[GF_Q_H] * dims[GF_Q_W];
    const int32_t *own = source->tensors[index].dims;
    const bool has_one_pixel = own[GF_Q_H] == 1 && own[GF_Q_W] == 1;
    *rows = GF_MIN(*rows, image_pixels - pixel % image_pixels);
    pixel = (has_one_pixel ? pixel / image_pixels : pixel) % input->pixels;
    stride = has_one_pixel ? 0 : stride;
  }
  *data = gf_matrix_address(&tile->inputs[index], input->value->element_bytes, pixel,
                            tile->rect.channel);
  return stride;
}

static void compute_map(const gf_step *step, const gf_tile *tile) {
  const gf_integer_op *source = step->state;
  const size_t columns = (size_t)(tile->rect.end_channel - tile->rect.channel);
  for (int64_t pixel = tile->rect.pixel, rows; pixel < tile->rect.end_pixel; pixel += rows) {
    gf_code_map_job job = {.op = &source->op,
                           .constant = source->constants[source->op.input_count - 1],
                           .out = gf_matrix_codes(&tile->output, pixel, tile->rect.channel),
                           .out_stride = tile->output.stride};
    rows = tile->rect.end_pixel - pixel;
    job.x_stride = operand_at(step, tile, 0, pixel, &rows, &job.x);
    job.y_stride =
        step->input_count > 1 ? operand_at(step, tile, 1, pixel, &rows, &job.y) : columns;
    const bool is_dense = job.x_stride == columns * step->inputs[0].value->element_bytes &&
                          job.y_stride == columns && job.out_stride == columns;
    job.rows = is_dense ? 1 : (size_t)rows;
    job.columns = is_dense ? (size_t)rows * columns : columns;
    tile->simd->integer.map(&job);
  }
}

static double map_cycles(const gf_step *step, const gf_machine *machine, int64_t pixels,
                         int64_t channels) {
  // A vector of codes takes 20 to 45 instructions, and a call loads its constants.
  const double each = ((const gf_integer_op *)step->state)->op.kind == GF_Q_ADD ? 5 : 10;
  return 60 + each * (double)pixels * (double)channels / (4 * (double)machine->simd->lanes);
}

static gf_status prepare_map(gf_step *step, const gf_preparation *preparation) {
  step->channel_granule = 4 * (int64_t)preparation->machine->simd->lanes;
  return GF_OK;
}

// An input with one pixel for each image is cut as the images are.
static bool broadcast_divides(const gf_step *step, int index, int64_t count) {
  const gf_integer_op *source = step->state;
  const int32_t images = source->tensors[source->op.output].dims[GF_Q_N];
  const int32_t own = source->tensors[index].dims[GF_Q_N];
  return images % count == 0 &&
         own == (step->inputs[index].value->storage == GF_IN_CONSTANT ? 1 : images);
}

const gf_step_type gf_integer_map_step = {
    .name = "int8 map",
    .treats_samples_alike = true,
    .input_divides = broadcast_divides,
    .keeps_denormals = true,
    .prepare = prepare_map,
    .cycles = map_cycles,
    .compute = compute_map,
};

static void compute_dequantize(const gf_step *step, const gf_tile *tile) {
  enum { BLOCK = 64 };  // Pixels whose cache lines stay while each vector of channels is done.
  const gf_integer_op *source = step->state;
  const gf_rect *rect = &tile->rect;
  for (int64_t pixel = rect->pixel; pixel < rect->end_pixel; pixel += BLOCK) {
    tile->simd->integer.map(&(gf_code_map_job){
        .op = &source->op,
        .constant = (const float *)source->constants[2] + rect->channel,
        .x = gf_matrix_address(&tile->inputs[0], sizeof(int32_t), pixel, rect->channel),
        .y = (const uint8_t *)((const float *)source->constants[1] + rect->channel),
        .out = gf_matrix_address(&tile->output, sizeof(float), pixel, rect->channel),
        .x_stride = tile->inputs[0].stride * sizeof(int32_t),
        .out_stride = tile->output.stride * sizeof(float),
        .rows = GF_MIN(BLOCK, rect->end_pixel - pixel),
        .columns = rect->end_channel - rect->channel});
  }
}

const gf_step_type gf_integer_dequantize_step = {
    .name = "int8 dequantize",
    .treats_samples_alike = true,
    .keeps_denormals = true,
    .prepare = prepare_map,
    .cycles = map_cycles,
    .compute = compute_dequantize,
};

// Copies `pixels` pixels along W. The size of an element is a constant at each call.
static inline __attribute__((always_inline)) void copy_view(size_t size, const int32_t *strides,
                                                            const uint8_t *from,
                                                            const gf_tile *tile, int64_t pixel,
                                                            int64_t pixels) {
  enum { LONG_RUN = 16 };  // Elements that are worth a call.
  const int64_t channels = tile->rect.end_channel - tile->rect.channel;
  const ptrdiff_t from_step = strides[GF_Q_W] * (ptrdiff_t)size;
  const size_t to_step = tile->output.stride * size;
  uint8_t *to = gf_matrix_address(&tile->output, size, pixel, tile->rect.channel);
  if (strides[GF_Q_C] == 1 && channels >= LONG_RUN) {
    for (int64_t w = 0; w < pixels; w++) {
      memcpy(to + w * to_step, from + w * from_step, (size_t)channels * size);
    }
    return;
  }
  for (int64_t c = 0; c < channels; c++, to += size, from += strides[GF_Q_C] * (ptrdiff_t)size) {
    for (int64_t w = 0; w < pixels; w++) {
      memcpy(to + w * to_step, from + w * from_step, size);
    }
  }
}

static void compute_view(const gf_step *step, const gf_tile *tile) {
  enum { BLOCK = 64 };  // Pixels whose cache lines stay while each channel is copied.
  const gf_integer_op *source = step->state;
  const int32_t *dims = source->tensors[source->op.output].dims;
  const int32_t *strides = source->op.strides;
  const size_t size = step->outputs[0].value->element_bytes;
  for (int64_t pixel = tile->rect.pixel, count; pixel < tile->rect.end_pixel; pixel += count) {
    const int64_t row = pixel / dims[GF_Q_W];
    const int64_t w = pixel % dims[GF_Q_W];
    const int64_t first = source->op.offset + row / dims[GF_Q_H] * strides[GF_Q_N] +
                          row % dims[GF_Q_H] * strides[GF_Q_H] + w * strides[GF_Q_W] +
                          tile->rect.channel * strides[GF_Q_C];
    const uint8_t *from = tile->inputs[0].bytes + first * (ptrdiff_t)size;
    count = GF_MIN(GF_MIN(dims[GF_Q_W] - w, tile->rect.end_pixel - pixel), BLOCK);
    if (size == 1) {
      copy_view(1, strides, from, tile, pixel, count);
    } else {
      copy_view(sizeof(float), strides, from, tile, pixel, count);
    }
  }
}

// About a cycle an element.
static double view_cycles(__attribute__((unused)) const gf_step *step,
                          __attribute__((unused)) const gf_machine *machine, int64_t pixels,
                          int64_t channels) {
  return (double)pixels * (double)channels;
}

const gf_step_type gf_integer_view_step = {
    .name = "int8 view", .prepare = prepare_map, .cycles = view_cycles, .compute = compute_view};
