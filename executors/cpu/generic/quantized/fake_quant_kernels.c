// Kernels that round floats to the values that a few bits can stand for.
#include "core/ops/quantized/fake_quant.h"
#include "executors/cpu/generic/channel_runs.h"
#include "executors/cpu/generic/math/vector_libm.h"
#include "executors/cpu/generic/operands.h"
#include "executors/cpu/threads/team.h"

// One grid a channel, as a vector for each field.
typedef struct GF_NAMED_FIELDS fake_quant {
  const float *x;
  float *y;
  int64_t channels, inner;
  bool divides;  // As FakeQuantWithMinMaxVars does; the others multiply by the inverse.
  float *min, *max, *scale, *factor, *zero;
} fake_quant;

static inline __attribute__((always_inline)) void snap_run(const fake_quant *q, gf_channel_run run,
                                                           int step, bool divides,
                                                           float *restrict y) {
  const float *x = q->x + run.first, *min = q->min + run.channel, *max = q->max + run.channel;
  const float *scale = q->scale + run.channel, *factor = q->factor + run.channel;
  const float *zero = q->zero + run.channel;
  for (int64_t i = 0; i < run.count; i++) {
    int64_t c = i * step;
    float value = x[i], least = min[c], most = max[c], below = GF_MIN(most, value);
    float shifted = GF_MAX(least, below) - least;
    float level = divides ? shifted / factor[c] : shifted * factor[c];
    y[i] = floorf(level - zero[c] + 0.5f) * scale[c];
  }
}

GF_WIDE_VECTORS static void snap_range(void *argument, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const fake_quant *q = argument;
  GF_FOR_EACH_CHANNEL_RUN(run, begin, end, q->channels, q->inner) {
    if (q->divides) {
      snap_run(q, run, 0, true, q->y + run.first);
    } else if (q->inner > 1) {
      snap_run(q, run, 0, false, q->y + run.first);
    } else {
      snap_run(q, run, 1, false, q->y + run.first);
    }
  }
}

// Element `index` of input `input`, or else the attribute.
static double bound_of(const gf_kernel_call *call, int input, const char *attr, int64_t index) {
  return input < call->input_count ? gf_tensor_real(&call->inputs[input], index)
                                   : gf_attr_float(call->node, attr);
}

static gf_status snap_to_grid(const gf_kernel_call *call) {
  int64_t count = gf_tensor_elements(call->inputs);
  int64_t channels = call->input_count > 1 ? gf_tensor_elements(&call->inputs[1]) : 1;
  fake_quant q = {.x = call->inputs->data,
                  .y = call->outputs->data,
                  .channels = channels,
                  .inner = channels > 1 ? 1 : count,
                  .divides = gf_node_is(call->node, "FakeQuantWithMinMaxVars")};
  float **fields[] = {&q.min, &q.max, &q.scale, &q.factor, &q.zero};
  for (size_t i = 0; i < GF_COUNT_OF(fields); i++) {
    GF_NEW_POLLED(call->context, *fields[i], call->scratch, channels);
  }
  GF_POLLED_FOR(call->context, c, 0, channels) {
    float min = (float)bound_of(call, 1, "min", c), max = (float)bound_of(call, 2, "max", c);
    q.factor[c] = 1;
    if (min != 0 || max != 0) {
      gf_fake_quant_grid grid =
          gf_fake_quant_nudge(*(const gf_fake_quant_params *)call->params, min, max);
      q.min[c] = grid.min;
      q.max[c] = grid.max;
      q.scale[c] = grid.scale;
      q.factor[c] = q.divides ? grid.scale : grid.inverse_scale;
      q.zero[c] = floorf(-grid.min * grid.inverse_scale + 0.5f);
    }
  }
  return gf_parallel_for(call->context, count, gf_grain_for(2), snap_range, &q);
}

// The vectors have one element a channel, of the type of x.
typedef struct GF_NAMED_FIELDS round_trip {
  const gf_round_trip_params *params;
  const void *x;
  void *y, *min, *max, *scale, *inverse;
  gf_thread_scratch ranges;
} round_trip;

#define GF_TEMPLATE "executors/cpu/generic/quantized/round_trip_template.h"
#define GF_TEMPLATE_KINDS GF_FLOAT_KIND
#include "executors/cpu/generic/each_type.h"

static gf_status quantize_and_dequantize(const gf_kernel_call *call) {
  round_trip trip = {.params = call->params, .x = call->inputs->data, .y = call->outputs->data};
  void **fields[] = {&trip.min, &trip.max, &trip.scale, &trip.inverse};
  for (size_t i = 0; i < GF_COUNT_OF(fields); i++) {
    GF_TRY_ALLOC(
        *fields[i] = gf_arena_alloc(
            call->scratch, (size_t)gf_saturating_mul(trip.params->channels, sizeof(double))));
  }
  return call->inputs->dtype == GF_FLOAT ? make_round_trip_float(call, &trip)
                                         : make_round_trip_double(call, &trip);
}

static const gf_kernel rows[] = {
    {"FakeQuantWithMinMaxArgs", snap_to_grid},
    {"FakeQuantWithMinMaxVars", snap_to_grid},
    {"FakeQuantWithMinMaxVarsPerChannel", snap_to_grid},
    {"QuantizeAndDequantize", quantize_and_dequantize, GF_NATIVE_FLOATS},
    {"QuantizeAndDequantizeV2", quantize_and_dequantize, GF_NATIVE_FLOATS},
    {"QuantizeAndDequantizeV3", quantize_and_dequantize, GF_NATIVE_FLOATS},
    {"QuantizeAndDequantizeV4", quantize_and_dequantize, GF_NATIVE_FLOATS},
};

GF_KERNEL_FAMILY(fake_quant, rows);
