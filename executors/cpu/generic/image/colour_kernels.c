// Kernels that change an image's colours.
#include "executors/cpu/generic/operands.h"
#include "executors/cpu/threads/team.h"

enum { BLOCK = 64 };  // Colours that are changed at once.

typedef enum colour_change { TO_HSV, TO_RGB, TURN_HUE, SCALE_SATURATION } colour_change;

typedef struct GF_NAMED_FIELDS recolouring {
  colour_change change;
  double amount;  // A turn is in [0, 1].
  const void *from;
  void *to;
} recolouring;

#define GF_TEMPLATE "executors/cpu/generic/image/colour_template.h"
#define GF_TEMPLATE_KINDS GF_FLOAT_KIND
#include "executors/cpu/generic/each_type.h"

static gf_status change_colours(const gf_kernel_call *call, colour_change change, double amount) {
  return gf_parallel_for(call->context, gf_tensor_elements(call->inputs) / 3, gf_grain_for(16),
                         call->inputs->dtype == GF_FLOAT ? recolour_float : recolour_double,
                         &(recolouring){.change = change,
                                        .amount = amount,
                                        .from = call->inputs->data,
                                        .to = call->outputs->data});
}

static gf_status rgb_to_hsv(const gf_kernel_call *call) {
  return change_colours(call, TO_HSV, 0);
}

static gf_status hsv_to_rgb(const gf_kernel_call *call) {
  return change_colours(call, TO_RGB, 0);
}

static gf_status adjust_hue(const gf_kernel_call *call) {
  double turn = gf_tensor_real(&call->inputs[1], 0);
  return change_colours(call, TURN_HUE, turn - floor(turn));
}

static gf_status adjust_saturation(const gf_kernel_call *call) {
  return change_colours(call, SCALE_SATURATION, gf_tensor_real(&call->inputs[1], 0));
}

// Images are read in rows of several pixels, so that a few channels still fill the vectors.
typedef struct GF_NAMED_FIELDS contrast {
  const gf_kernel_call *call;
  int64_t channels, size, row;  // Elements of a pixel, an image and a row.
  gf_thread_scratch sums, means;
} contrast;

static gf_status scale_contrast(void *argument, int64_t begin, int64_t end, int thread) {
  const contrast *job = argument;
  const gf_context *context = job->call->context;
  double *restrict sums = gf_thread_scratch_of(&job->sums, thread);
  float *restrict means = gf_thread_scratch_of(&job->means, thread);
  float factor = *(const float *)job->call->inputs[1].data;
  for (int64_t image = begin; image < end; image++) {
    const float *x = (const float *)job->call->inputs->data + image * job->size;
    float *restrict y = (float *)job->call->outputs->data + image * job->size;
    GF_TRY(gf_set_polled(context, sums, 0, job->row * sizeof *sums));
    for (int64_t first = 0; first < job->size; first += job->row) {
      GF_POLLED_FOR(context, i, 0, GF_MIN(job->row, job->size - first)) {
        sums[i] += x[first + i];
      }
    }
    for (int64_t i = job->row - 1; i >= job->channels; i--) {
      sums[i - job->channels] += sums[i];
    }
    GF_POLLED_FOR(context, i, 0, job->row) {
      means[i] = (float)(sums[i % job->channels] * (double)job->channels / (double)job->size);
    }
    for (int64_t first = 0; first < job->size; first += job->row) {
      GF_POLLED_FOR(context, i, 0, GF_MIN(job->row, job->size - first)) {
        y[first + i] = (x[first + i] - means[i]) * factor + means[i];
      }
    }
  }
  return GF_OK;
}

static gf_status adjust_contrast(const gf_kernel_call *call) {
  const gf_shape *shape = &call->inputs->shape;
  contrast job = {.call = call,
                  .channels = gf_shape_dim(shape, -1),
                  .size = gf_shape_product(shape, shape->rank - 3, shape->rank)};
  job.row = GF_MIN(gf_round_up(256, job.channels), job.size);
  GF_TRY(gf_thread_scratch_create(call, job.row, sizeof(double), &job.sums));
  GF_TRY(gf_thread_scratch_create(call, job.row, sizeof(float), &job.means));
  return gf_parallel_try(call->context, gf_shape_elements(shape) / job.size, gf_grain_for(job.size),
                         scale_contrast, &job);
}

static const gf_kernel rows[] = {
    {"RGBToHSV", rgb_to_hsv, GF_NATIVE_FLOATS},
    {"HSVToRGB", hsv_to_rgb, GF_NATIVE_FLOATS},
    {"AdjustHue", adjust_hue, GF_TYPE(FLOAT)},
    {"AdjustSaturation", adjust_saturation, GF_TYPE(FLOAT)},
    {"AdjustContrastv2", adjust_contrast, GF_TYPE(FLOAT)},
};

GF_KERNEL_FAMILY(colour, rows);
