// The steps that pass over their operands once.
#include "executors/cpu/int8/step.h"

enum { CODES_A_TASK = 1 << 15 };

static void run_map(const gf_i8_step *step, const gf_qcall *call, int64_t begin, int64_t end,
                    __attribute__((unused)) gf_i8_scratch *scratch) {
  const uint8_t *codes = call->inputs[0];
  uint8_t *result = call->output;
  if (call->op->kind == GF_Q_QUANTIZE) {
    step->kernels->quantize(call->op, (const float *)call->inputs[0] + begin, end - begin,
                            result + begin);
  } else if (gf_qtype_size(gf_qcall_output(call)->type) == 1) {
    step->kernels->look_up(call->inputs[1], codes + begin, end - begin, result + begin);
  } else {
    const uint8_t *table = call->inputs[1];
    for (int64_t i = begin; i < end; i++) {
      memcpy(result + i * 4, table + (ptrdiff_t)codes[i] * 4, 4);
    }
  }
}

gf_status gf_i8_make_map(const gf_i8_step_source *source, gf_i8_step *step) {
  *step =
      (gf_i8_step){.kernels = step->kernels,
                   .name = source->call.op->kind == GF_Q_QUANTIZE ? "int8 quantize" : "int8 table",
                   .body = run_map,
                   .items = gf_qtensor_count(gf_qcall_output(&source->call)),
                   .grain = CODES_A_TASK};
  return GF_OK;
}

// An item is a pixel. An operand may be one pixel, or one for each image.
typedef struct GF_NAMED_FIELDS binary_step {
  gf_i8_binary_job job;
  gf_i8_scaling scaling;
  int64_t rows_an_image;
  ptrdiff_t image_strides[2];
} binary_step;

static void run_binary(const gf_i8_step *step, const gf_qcall *call, int64_t begin, int64_t end,
                       __attribute__((unused)) gf_i8_scratch *scratch) {
  const binary_step *self = step->params;
  while (begin < end) {
    gf_i8_binary_job job = self->job;
    int64_t image = begin / self->rows_an_image, row = begin % self->rows_an_image;
    job.rows = (int)GF_MIN(end - begin, self->rows_an_image - row);
    for (int i = 0; i < 2; i++) {
      job.operands[i] =
          (const uint8_t *)call->inputs[i] + image * self->image_strides[i] + row * job.strides[i];
    }
    job.output.data = (uint8_t *)call->output + begin * job.output.stride;
    begin += job.rows;
    if (job.strides[0] && job.strides[1]) {
      job.output.channels *= job.rows;
      job.rows = 1;
    }
    step->kernels->binary(&job);
  }
}

gf_status gf_i8_make_binary(const gf_i8_step_source *source, gf_i8_step *step) {
  const gf_qcall *call = &source->call;
  const gf_qtensor *output = gf_qcall_output(call);
  const int32_t channels = output->dims[GF_Q_C];
  binary_step *self;
  GF_NEW(self, source->arena, 1);
  self->rows_an_image = (int64_t)output->dims[GF_Q_H] * output->dims[GF_Q_W];
  self->job.output = (gf_i8_output){
      .op = call->op, .scaling = &self->scaling, .stride = channels, .channels = channels};
  for (int i = 0; i < 2; i++) {
    const int32_t *dims = gf_qcall_input(call, i)->dims;
    int64_t pixels = (int64_t)dims[GF_Q_H] * dims[GF_Q_W];
    if (dims[GF_Q_C] != channels || (pixels != 1 && pixels != self->rows_an_image)) {
      return GF_OK;
    }
    self->job.strides[i] = pixels == 1 ? 0 : channels;
    self->image_strides[i] = dims[GF_Q_N] == 1 ? 0 : pixels * channels;
  }
  if (call->op->kind == GF_Q_MULTIPLY) {
    self->job.output.shifts_left =
        gf_i8_fill_scaling(&self->scaling, *(const gf_qscaling *)call->inputs[2]);
  }
  *step = (gf_i8_step){.kernels = step->kernels,
                       .name = call->op->kind == GF_Q_ADD ? "int8 add" : "int8 multiply",
                       .body = run_binary,
                       .items = gf_qtensor_pixels(output),
                       .grain = gf_ceil_div(CODES_A_TASK, channels),
                       .params = self};
  return GF_OK;
}

// An item is one place along the axes before the op's.
static void run_concatenation(const gf_i8_step *step, const gf_qcall *call, int64_t begin,
                              int64_t end, __attribute__((unused)) gf_i8_scratch *scratch) {
  const int64_t row_bytes = gf_qtensor_bytes(gf_qcall_output(call)) / step->items;
  uint8_t *column = call->output;
  for (int i = 0; i < call->op->input_count; i++) {
    const int64_t piece_bytes = gf_qtensor_bytes(gf_qcall_input(call, i)) / step->items;
    for (int64_t row = begin; row < end; row++) {
      memcpy(column + row * row_bytes, (const uint8_t *)call->inputs[i] + row * piece_bytes,
             (size_t)piece_bytes);
    }
    column += piece_bytes;
  }
}

gf_status gf_i8_make_concatenation(const gf_i8_step_source *source, gf_i8_step *step) {
  const gf_qtensor *output = gf_qcall_output(&source->call);
  int64_t rows = 1;
  for (int axis = 0; axis < source->call.op->axis; axis++) {
    rows *= output->dims[axis];
  }
  *step = (gf_i8_step){.kernels = step->kernels,
                       .name = "int8 concat",
                       .body = run_concatenation,
                       .items = rows,
                       .grain = gf_ceil_div(CODES_A_TASK, gf_qtensor_bytes(output) / rows)};
  return GF_OK;
}
