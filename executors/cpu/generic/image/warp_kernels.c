// Kernels that sample an image at a point of its own for each output pixel.
#include <inttypes.h>
#include <math.h>

#include "core/ops/image/image_params.h"
#include "executors/cpu/generic/math/vector_libm.h"
#include "executors/cpu/generic/move.h"
#include "executors/cpu/generic/operands.h"
#include "executors/cpu/threads/team.h"

enum { RUN = 64, MOST_CHANNELS = 1024 };  // What is computed between polls.

// Where the pixels of one output row, from some column on, lie in an image.
typedef struct GF_NAMED_FIELDS sample_run {
  int64_t image;
  float y[RUN], x[RUN];  // NaN gives the fill value.
} sample_run;

typedef struct GF_NAMED_FIELDS warp {
  const gf_kernel_call *call;
  void (*locate)(const gf_kernel_call *call, int64_t item, int64_t y, int64_t x, sample_run *run);
  gf_tensor image, result;
  gf_tensor outside;  // One pixel of the fill value.
  size_t pixel_bytes;
  // The channels at hand, at the first of which the tensors point.
  int64_t part_channels;
  size_t part_bytes;
} warp;

static inline const void *pixel_at(const warp *w, int64_t image, int64_t y, int64_t x) {
  const int64_t *sizes = w->image.shape.dims;
  bool inside = (uint64_t)y < (uint64_t)sizes[1] && (uint64_t)x < (uint64_t)sizes[2];
  return inside ? (const char *)w->image.data +
                      ((image * sizes[1] + y) * sizes[2] + x) * w->pixel_bytes
                : w->outside.data;
}

static int64_t floor_to_int(float value) {
  int64_t truncated = (int64_t)value;
  return truncated - ((float)truncated > value);
}

static inline __attribute__((always_inline)) void sample(const warp *w, int64_t image, float at_y,
                                                         float at_x, int64_t channels,
                                                         void *result) {
  const gf_warp_params *params = w->call->params;
  if (!(fabsf(at_y) < 0x1p40f && fabsf(at_x) < 0x1p40f)) {
    memcpy(result, w->outside.data, w->part_bytes);
    return;
  }
  if (params->nearest) {
    memcpy(result, pixel_at(w, image, llroundf(at_y), llroundf(at_x)), w->part_bytes);
    return;
  }
  int64_t y = floor_to_int(at_y), x = floor_to_int(at_x);
  float down = at_y - (float)y, across = at_x - (float)x, *restrict blend = result;
  float up = (float)(y + 1) - at_y, back = (float)(x + 1) - at_x;
  // A neighbour without weight is not read, as the fill value may be infinite.
  int64_t below = y + (down > 0), right = x + (across > 0);
  const int64_t *sizes = w->image.shape.dims;
  const float *a = pixel_at(w, image, y, x), *b, *c, *d;
  if (y >= 0 && x >= 0 && below < sizes[1] && right < sizes[2]) {
    b = a + (right - x) * channels;
    c = a + (below - y) * sizes[2] * channels;
    d = c + (b - a);
  } else {
    b = pixel_at(w, image, y, right);
    c = pixel_at(w, image, below, x);
    d = pixel_at(w, image, below, right);
  }
  for (int64_t i = 0; i < w->part_channels; i++) {
    blend[i] = up * (back * a[i] + across * b[i]) + down * (back * c[i] + across * d[i]);
  }
}

// The usual case of `sample`, for a run: each point's four neighbours are inside the image, and not
// at its very end, so three channels can be taken as a vector of four. Gives how far it got.
static inline __attribute__((always_inline)) int64_t sample_colours(const warp *w,
                                                                    const sample_run *run,
                                                                    int64_t first, int64_t count,
                                                                    float *restrict result) {
  typedef float four_floats __attribute__((vector_size(16), aligned(4), may_alias));
  const int64_t *sizes = w->image.shape.dims, pitch = 3 * sizes[2];
  const float *image = (const float *)w->image.data + run->image * sizes[1] * pitch;
  const float last_y = (float)(sizes[1] - 1), last_x = (float)(sizes[2] - 2);
  int64_t i = first;
  for (; i < count - 1 && run->y[i] >= 0 && run->y[i] < last_y && run->x[i] >= 0 &&
         run->x[i] < last_x;
       i++) {
    const float y = floorf(run->y[i]), x = floorf(run->x[i]), down = run->y[i] - y,
                across = run->x[i] - x;
    const float up = y + 1 - run->y[i], back = x + 1 - run->x[i];
    const float *a = image + (int64_t)y * pitch + 3 * (int64_t)x, *c = a + (down > 0) * pitch;
    const int64_t right = across > 0 ? 3 : 0;
    *(four_floats *)(result + 3 * i) =
        up * (back * *(const four_floats *)a + across * *(const four_floats *)(a + right)) +
        down * (back * *(const four_floats *)c + across * *(const four_floats *)(c + right));
  }
  return i;
}

GF_WIDE_VECTORS static gf_status warp_rows(void *argument, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const warp own = *(const warp *)argument, *w = &own;  // No store can change a copy.
  const int64_t channels = w->image.shape.dims[3];
  const bool colours = channels == 3 && !((const gf_warp_params *)w->call->params)->nearest &&
                       GF_MAX(w->image.shape.dims[1], w->image.shape.dims[2]) < 1 << 24;
  int64_t height = w->result.shape.dims[1], width = w->result.shape.dims[2];
  char *result = (char *)w->result.data + begin * width * w->pixel_bytes;
  for (int64_t row = begin; row < end; row++) {
    int64_t item = row / height, y = row % height;
    for (int64_t x = 0; x < width; x += RUN) {
      sample_run run;
      w->locate(w->call, item, y, x, &run);
      const int64_t count = GF_MIN(RUN, width - x);
      for (int64_t i = 0; i < count; i++) {
        i = colours ? sample_colours(w, &run, i, count, (float *)result) : i;
        sample(w, run.image, run.y[i], run.x[i], channels, result + i * w->pixel_bytes);
      }
      result += count * w->pixel_bytes;
      GF_TRY(gf_poll_after(w->call->context, RUN + count * w->part_channels));
    }
  }
  return GF_OK;
}

static gf_status run_warp(warp w, float fill_value) {
  const gf_kernel_call *call = w.call;
  const gf_warp_params *params = call->params;
  const int64_t *sizes = call->outputs->shape.dims;
  gf_dtype dtype = params->nearest ? call->outputs->dtype : GF_FLOAT;
  gf_tensor stored, computed;
  GF_TRY(gf_operand_as(
      call, &(gf_tensor){.dtype = GF_FLOAT, .shape = GF_SCALAR_SHAPE, .data = &fill_value},
      call->outputs->dtype, &stored));
  GF_TRY(gf_operand_as(call, &stored, dtype, &computed));
  GF_TRY(gf_tensor_in_arena(call->scratch, dtype, &GF_SHAPE(sizes[3]), &w.outside));
  GF_TRY(gf_fill_tensor(call->context, &w.outside, &computed));
  GF_TRY(gf_operand_as(call, call->inputs, dtype, &w.image));
  GF_TRY(gf_result_as(call, call->outputs, dtype, &w.result));
  w.pixel_bytes = gf_tensor_bytes(&w.outside);
  for (int64_t first = 0; first < sizes[3]; first += MOST_CHANNELS) {
    warp part = w;
    const size_t passed = first * gf_dtype_size(dtype);
    part.image.data = (char *)w.image.data + passed;
    part.result.data = (char *)w.result.data + passed;
    part.part_channels = GF_MIN(MOST_CHANNELS, sizes[3] - first);
    part.part_bytes = part.part_channels * gf_dtype_size(dtype);
    GF_TRY(gf_parallel_try(call->context, sizes[0] * sizes[1],
                           gf_grain_for(sizes[2] * (part.part_channels + 16)), warp_rows, &part));
  }
  return gf_result_store(call, call->outputs, &w.result);
}

// Lists the coordinates of output positions first + i * step along an axis.
GF_WIDE_VECTORS static void crop_coordinates(const gf_kernel_call *call, const float *box, int axis,
                                             int64_t first, int step, float *restrict coordinates) {
  float last = (float)(call->inputs->shape.dims[1 + axis] - 1);
  float steps = (float)(call->outputs->shape.dims[1 + axis] - 1);
  float low = box[axis], high = box[axis + 2];
  float origin = (steps > 0 ? low : 0.5f * (low + high)) * last;
  float scale = steps > 0 ? (high - low) * last / steps : 0;
  for (int i = 0; i < RUN; i++) {
    float source = origin + (float)((int32_t)first + i * step) * scale;
    coordinates[i] = ((source >= 0) & (source <= last)) ? source : NAN;
  }
}

static void locate_in_box(const gf_kernel_call *call, int64_t item, int64_t y, int64_t x,
                          sample_run *run) {
  const float *box = (const float *)call->inputs[1].data + 4 * item;
  run->image = ((const int32_t *)call->inputs[2].data)[item];
  crop_coordinates(call, box, 0, y, 0, run->y);
  crop_coordinates(call, box, 1, x, 1, run->x);
}

static gf_status crop_and_resize(const gf_kernel_call *call) {
  const float *boxes = call->inputs[1].data;
  const int32_t *owners = call->inputs[2].data;
  int64_t images = call->inputs->shape.dims[0];
  GF_POLLED_FOR(call->context, i, 0, 4 * call->outputs->shape.dims[0]) {
    GF_REQUIRE(isfinite(boxes[i]), "box %" PRId64 " has a corner at %g", i / 4, boxes[i]);
    GF_REQUIRE(owners[i / 4] >= 0 && owners[i / 4] < images,
               "box_ind has %d, outside [0, %" PRId64 ")", owners[i / 4], images);
  }
  return run_warp((warp){.call = call, .locate = locate_in_box},
                  ((const gf_warp_params *)call->params)->fill_value);
}

// Brings a coordinate into an axis of that size.
static float fold_coordinate(gf_fill_mode mode, float at, float size) {
  float last = size - 1;
  if (at >= 0 && at <= last) {
    return at;
  }
  if (mode == GF_FILL_REFLECT) {
    float rest = fmodf(at, 2 * size);
    at = at < 0 ? (rest < -size ? rest + 2 * size : -rest - 1)
                : (rest >= size ? 2 * size - rest - 1 : rest);
  } else if (mode == GF_FILL_WRAP && last > 0) {
    // TensorFlow counts the turns in steps of one less than the size.
    at += size * (at < 0 ? truncf(-at / last) + 1 : -truncf(at / last));
  }
  return at < 0 ? 0 : at > last ? last : at;
}

static void project(const gf_kernel_call *call, int64_t item, int64_t y, int64_t x,
                    sample_run *restrict run) {
  gf_fill_mode mode = ((const gf_warp_params *)call->params)->fill_mode;
  const gf_tensor *transforms = &call->inputs[1];
  const float *t = (const float *)transforms->data + (transforms->shape.dims[0] > 1 ? 8 * item : 0);
  const int64_t *sizes = call->inputs->shape.dims;
  run->image = item;
  for (int i = 0; i < RUN; i++) {
    float across = (float)((int32_t)x + i), down = (float)y,
          depth = t[6] * across + t[7] * down + 1;
    depth = depth == 0 ? NAN : depth;
    run->y[i] = (t[3] * across + t[4] * down + t[5]) / depth;
    run->x[i] = (t[0] * across + t[1] * down + t[2]) / depth;
  }
  for (int i = 0; mode != GF_FILL_CONSTANT && i < RUN; i++) {
    run->y[i] = fold_coordinate(mode, run->y[i], (float)sizes[1]);
    run->x[i] = fold_coordinate(mode, run->x[i], (float)sizes[2]);
  }
}

static gf_status projective_transform(const gf_kernel_call *call) {
  return run_warp((warp){.call = call, .locate = project},
                  call->input_count > 3 ? *(const float *)call->inputs[3].data : 0);
}

static const gf_kernel rows[] = {
    {"CropAndResize", crop_and_resize},
    {"ImageProjectiveTransformV2", projective_transform},
    {"ImageProjectiveTransformV3", projective_transform},
};

GF_KERNEL_FAMILY(warp, rows);
