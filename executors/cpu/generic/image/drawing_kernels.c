// Draws the outlines of boxes on images.
#include <math.h>

#include "executors/cpu/generic/kernel.h"
#include "executors/cpu/generic/move.h"

// Yellow, blue, red, lime, purple, olive, maroon, navy, aqua and fuchsia.
static const float default_colours[][4] = {
    {1, 1, 0, 1},       {0, 0, 1, 1},    {1, 0, 0, 1},    {0, 1, 0, 1}, {0.5f, 0, 0.5f, 1},
    {0.5f, 0.5f, 0, 1}, {0.5f, 0, 0, 1}, {0, 0, 0.5f, 1}, {0, 1, 1, 1}, {1, 0, 1, 1},
};

// `pen` is a move from the box's colour to the first pixel of its image.
static gf_status draw_box(const gf_context *context, const int64_t *sizes, const float *box,
                          gf_move pen) {
  int64_t edges[4], strides[] = {sizes[2] * sizes[3], sizes[3]};
  for (int i = 0; i < 4; i++) {
    edges[i] = (int64_t)fmaxf(fminf(box[i] * (float)(sizes[1 + i % 2] - 1), 0x1p60f), -0x1p60f);
  }
  if (edges[0] > edges[2] || edges[1] > edges[3]) {
    return GF_OK;
  }
  for (int i = 0; i < 4; i++) {
    int across = i % 2, along = 1 - across;
    int64_t first = GF_MAX(edges[along], 0), last = GF_MIN(edges[along + 2], sizes[1 + along] - 1);
    if (edges[i] >= 0 && edges[i] < sizes[1 + across] && first <= last) {
      gf_move line = pen;
      line.to_offset += edges[i] * strides[across] + first * strides[along];
      gf_move_along(&line, last - first + 1, strides[along], 0);
      gf_move_along(&line, sizes[3], 1, 1);
      GF_TRY(gf_move_run(context, &line));
    }
  }
  return GF_OK;
}

static gf_status draw_boxes(const gf_kernel_call *call) {
  const int64_t *sizes = call->inputs->shape.dims, count = call->inputs[1].shape.dims[1];
  int64_t defaults = sizes[3] > 1 ? GF_COUNT_OF(default_colours) : 1;  // Grey boxes are all white.
  gf_tensor colours = {
      .dtype = GF_FLOAT, .shape = GF_SHAPE(defaults, 4), .data = (void *)default_colours};
  if (call->input_count > 2 && gf_tensor_elements(&call->inputs[2]) > 0) {
    colours = call->inputs[2];
  }
  GF_TRY(gf_move_all(call->context, call->outputs, call->inputs));
  GF_POLLED_FOR(call->context, i, 0, sizes[0] * count) {
    gf_move pen = gf_move_between(call->outputs, &colours);
    pen.to_offset = i / count * sizes[1] * sizes[2] * sizes[3];
    pen.from_offset = i % count % colours.shape.dims[0] * colours.shape.dims[1];
    GF_TRY(draw_box(call->context, sizes, (const float *)call->inputs[1].data + 4 * i, pen));
  }
  return GF_OK;
}

static const gf_kernel rows[] = {
    {"DrawBoundingBoxes", draw_boxes, GF_TYPE(FLOAT)},
    {"DrawBoundingBoxesV2", draw_boxes, GF_TYPE(FLOAT)},
};

GF_KERNEL_FAMILY(drawing, rows);
