// Batch and local response normalisation.
#include <math.h>

#include "core/ops/nn/normalization_params.h"
#include "executors/cpu/generic/channel_runs.h"
#include "executors/cpu/generic/math/vector_libm.h"
#include "executors/cpu/generic/move.h"
#include "executors/cpu/generic/operands.h"
#include "executors/cpu/threads/team.h"

// y = (x - mean) * factor + offset, with the vectors in the type of x.
typedef struct GF_NAMED_FIELDS normalizer {
  const gf_batch_norm_params *params;
  const void *x;
  void *y;
  gf_tensor mean, factor, offset;
} normalizer;

#define DEFINE_NORMALIZE(name, T)                                                        \
  static void name(void *argument, int64_t begin, int64_t end, int thread) {             \
    (void)thread;                                                                        \
    const normalizer *n = argument;                                                      \
    int64_t channels = n->params->channels, inner = n->params->inner;                    \
    GF_FOR_EACH_CHANNEL_RUN(run, begin, end, channels, inner) {                          \
      const T *x = (const T *)n->x + run.first, *mean = (T *)n->mean.data + run.channel; \
      const T *factor = (T *)n->factor.data + run.channel;                               \
      const T *offset = (T *)n->offset.data + run.channel;                               \
      T *restrict y = (T *)n->y + run.first;                                             \
      for (int64_t i = 0; inner == 1 && i < run.count; i++) {                            \
        y[i] = (x[i] - mean[i]) * factor[i] + offset[i];                                 \
      }                                                                                  \
      for (int64_t i = 0; inner > 1 && i < run.count; i++) {                             \
        y[i] = (x[i] - *mean) * *factor + *offset;                                       \
      }                                                                                  \
    }                                                                                    \
  }

DEFINE_NORMALIZE(normalize_floats, float)
DEFINE_NORMALIZE(normalize_doubles, double)

static gf_status normalize(const gf_kernel_call *call, const gf_tensor *mean,
                           const gf_tensor *variance, const gf_tensor *scale,
                           const gf_tensor *offset) {
  const gf_batch_norm_params *params = call->params;
  gf_dtype dtype = call->inputs->dtype;
  normalizer n = {.params = params, .x = call->inputs->data, .y = call->outputs->data};
  gf_tensor variances, scales, factors;
  GF_TRY(gf_operand_as(call, variance, GF_DOUBLE, &variances));
  GF_TRY(gf_operand_as(call, scale, GF_DOUBLE, &scales));
  GF_TRY(gf_tensor_in_arena(call->scratch, GF_DOUBLE, &scale->shape, &factors));
  GF_POLLED_FOR(call->context, c, 0, params->channels) {
    ((double *)factors.data)[c] = (params->scaled ? ((double *)scales.data)[c] : 1) /
                                  sqrt(((double *)variances.data)[c] + params->epsilon);
  }
  GF_TRY(gf_operand_as(call, mean, dtype, &n.mean));
  GF_TRY(gf_operand_as(call, &factors, dtype, &n.factor));
  GF_TRY(gf_operand_as(call, offset, dtype, &n.offset));
  return gf_parallel_for(call->context, gf_tensor_elements(call->inputs), gf_grain_for(1),
                         dtype == GF_FLOAT ? normalize_floats : normalize_doubles, &n);
}

static gf_status global_batch_norm(const gf_kernel_call *call) {
  const gf_tensor *inputs = call->inputs;
  return normalize(call, &inputs[1], &inputs[2], &inputs[4], &inputs[3]);
}

// Each channel's mean and biased variance, from one pass over the differences from its first
// element. They are NaN for an empty batch.
static gf_status measure_moments(const gf_context *context, const gf_batch_norm_params *params,
                                 const float *x, double *restrict means,
                                 double *restrict variances) {
  int64_t channels = params->channels, inner = params->inner, count = params->outer * inner;
  GF_FOR_EACH_SPAN(context, span, count * channels, 1) {
    GF_FOR_EACH_CHANNEL_RUN(run, span.first, span.first + span.count, channels, inner) {
      const float *values = x + run.first;
      const int64_t c = run.channel;
      for (int64_t i = 0; inner == 1 && i < run.count; i++) {
        double difference = (double)values[i] - x[c + i];
        means[c + i] += difference;
        variances[c + i] += difference * difference;
      }
      for (int64_t i = 0; inner > 1 && i < run.count; i++) {
        double difference = (double)values[i] - x[c * inner];
        means[c] += difference;
        variances[c] += difference * difference;
      }
    }
  }
  GF_POLLED_FOR(context, c, 0, channels) {
    double shift = means[c] / (double)count;
    means[c] = count > 0 ? shift + x[c * inner] : NAN;
    variances[c] = variances[c] / (double)count - shift * shift;
  }
  return GF_OK;
}

static gf_status train_batch_norm(const gf_kernel_call *call, gf_tensor moments[2]) {
  const gf_batch_norm_params *params = call->params;
  for (int i = 0; i < 2; i++) {
    GF_TRY(gf_tensor_in_arena(call->scratch, GF_DOUBLE, &GF_SHAPE(params->channels), &moments[i]));
    GF_TRY(gf_fill_tensor(call->context, &moments[i], NULL));
  }
  GF_TRY(
      measure_moments(call->context, params, call->inputs->data, moments[0].data, moments[1].data));
  double count = (double)(params->outer * params->inner), share = params->average_factor;
  double corrections[] = {1, count / fmax(count - 1, 1)};  // The running variance is unbiased.
  for (int i = 0; i < 2; i++) {
    GF_POLLED_FOR(call->context, c, 0, params->channels) {
      double kept = share == 1 ? 0 : (1 - share) * gf_tensor_real(&call->inputs[3 + i], c);
      gf_tensor_set_real(&call->outputs[1 + i], c,
                         kept + share * corrections[i] * ((double *)moments[i].data)[c]);
    }
  }
  return GF_OK;
}

static gf_status fused_batch_norm(const gf_kernel_call *call) {
  const gf_batch_norm_params *params = call->params;
  gf_tensor moments[] = {call->inputs[3], call->inputs[4]};
  if (params->is_training) {
    GF_TRY(train_batch_norm(call, moments));
  }
  for (int port = params->is_training ? 3 : 1; port < 5; port++) {
    GF_TRY(gf_result_store(call, &call->outputs[port], &moments[(port - 1) % 2]));
  }
  if (call->output_count > 5) {
    GF_TRY(gf_fill_tensor(call->context, &call->outputs[5], NULL));
  }
  return normalize(call, &moments[0], &moments[1], &call->inputs[1], &call->inputs[2]);
}

// Turns sums of squares into results. Nearly every model has one of two exponents.
GF_WIDE_VECTORS static void scale_responses(const gf_lrn_params *params, const float *x,
                                            float *restrict y, int64_t count) {
  float bias = params->bias, alpha = params->alpha, beta = params->beta;
  for (int64_t i = 0; beta == 0.5f && i < count; i++) {
    y[i] = x[i] / sqrtf(bias + alpha * y[i]);
  }
  for (int64_t i = 0; beta == 0.75f && i < count; i++) {
    float root = sqrtf(bias + alpha * y[i]);
    y[i] = x[i] / (root * sqrtf(root));
  }
  for (int64_t i = 0; beta != 0.5f && beta != 0.75f && i < count; i++) {
    y[i] = x[i] * powf(bias + alpha * y[i], -beta);
  }
}

enum { RESPONSE_TILE = 32 };

// Sums the squares around each element of a tile, of those neighbours that are in its pixel.
static inline __attribute__((always_inline)) void sum_tile(const float *x, const uint32_t *places,
                                                           int32_t radius, uint32_t channels,
                                                           float *y) {
  typedef float floats __attribute__((vector_size(32), aligned(4), may_alias));
  typedef int32_t integers __attribute__((vector_size(32), aligned(4), may_alias));
  floats sums[RESPONSE_TILE / 8] = {0};
  for (int32_t shift = -radius; shift <= radius; shift++) {
#pragma GCC unroll 4
    for (int v = 0; v < RESPONSE_TILE / 8; v++) {
      const floats neighbour = *(const floats *)(x + 8 * v + shift);
      const integers place = ((const integers *)places)[v];
      const integers inside = shift < 0 ? place > -shift - 1 : place < (int32_t)channels - shift;
      sums[v] += (floats)((integers)(neighbour * neighbour) & inside);
    }
  }
  memcpy(y, sums, sizeof sums);
}

// Blocks run on across pixels, so that few channels still fill the vectors.
GF_WIDE_VECTORS static gf_status respond(void *argument, int64_t begin, int64_t end, int thread) {
  (void)thread;
  enum { BLOCK = 1024 };
  const gf_kernel_call *call = argument;
  const gf_lrn_params *params = call->params;
  const int64_t total = gf_tensor_elements(call->inputs), channels = call->inputs->shape.dims[3];
  const int32_t radius = (int32_t)GF_MIN(params->radius, channels - 1);
  uint32_t places[BLOCK];  // The channel of each element.
  for (int64_t first = begin; first < end; first += BLOCK) {
    const int64_t count = GF_MIN(BLOCK, end - first);
    const float *x = (const float *)call->inputs->data + first;
    float *restrict y = (float *)call->outputs->data + first;
    if (first == begin || BLOCK % channels != 0) {
      GF_FOR_EACH_CHANNEL_RUN(run, first, first + count, channels, 1) {
        for (int64_t i = 0; i < run.count; i++) {
          places[run.first - first + i] = (uint32_t)(run.channel + i);
        }
      }
    }
    for (int64_t at = 0; at < count; at += RESPONSE_TILE) {
      if (first + at >= radius && at + RESPONSE_TILE <= count &&
          first + at + RESPONSE_TILE + radius <= total) {
        sum_tile(x + at, places + at, radius, (uint32_t)channels, y + at);
        continue;
      }
      for (int64_t i = at; i < GF_MIN(at + RESPONSE_TILE, count); i++) {
        const int64_t place = places[i];
        y[i] = 0;
        GF_POLLED_FOR(call->context, j, i - GF_MIN(radius, place),
                      i + GF_MIN(radius, channels - 1 - place) + 1) {
          y[i] += x[j] * x[j];
        }
      }
    }
    scale_responses(params, x, y, count);
  }
  return GF_OK;
}

static gf_status local_response(const gf_kernel_call *call) {
  const gf_lrn_params *params = call->params;
  GF_REQUIRE(call->inputs->shape.dims[3] <= INT32_MAX, "it takes fewer than 2^31 channels");
  int64_t radius = GF_MIN(params->radius, call->inputs->shape.dims[3]);
  return gf_parallel_try(call->context, gf_tensor_elements(call->inputs), gf_grain_for(radius + 2),
                         respond, (void *)call);
}

static const gf_kernel rows[] = {
    {"FusedBatchNorm", fused_batch_norm, GF_TYPE(FLOAT)},
    {"FusedBatchNormV2", fused_batch_norm, GF_TYPE(FLOAT)},
    {"FusedBatchNormV3", fused_batch_norm, GF_TYPE(FLOAT)},
    {"BatchNormWithGlobalNormalization", global_batch_norm, GF_TYPE(FLOAT) | GF_TYPE(DOUBLE)},
    {"LRN", local_response, GF_TYPE(FLOAT)},
};

GF_KERNEL_FAMILY(normalization, rows);
