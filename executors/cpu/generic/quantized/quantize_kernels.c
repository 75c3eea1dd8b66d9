// QuantizeV2 and Dequantize, in each of their three modes.
#include <float.h>
#include <math.h>

#include "core/integer/program/ranges.h"
#include "core/ops/quantized/eight_bit.h"
#include "executors/cpu/generic/channel_runs.h"
#include "executors/cpu/generic/conversion.h"
#include "executors/cpu/generic/math/vector_libm.h"
#include "executors/cpu/generic/operands.h"
#include "executors/cpu/threads/team.h"

// One channel's conversion.
typedef struct GF_NAMED_FIELDS conversion {
  const gf_quantize_params *params;
  gf_dtype dtype;  // Of the codes.
  double lowest, highest;
  gf_qrange range;
  float scale;  // Codes a unit, for SCALED quantizing.
} conversion;

static conversion conversion_of(const gf_kernel_call *call, gf_dtype dtype, int64_t channel) {
  double count = ldexp(1, 8 * (int)gf_dtype_size(dtype));
  double lowest = dtype == GF_QUINT8 || dtype == GF_QUINT16 ? 0 : -count / 2;
  return (conversion){.params = call->params,
                      .dtype = dtype,
                      .lowest = lowest,
                      .highest = lowest + count - 1,
                      .range = {((const float *)call->inputs[1].data)[channel],
                                ((const float *)call->inputs[2].data)[channel]}};
}

static void widen_range(conversion *c, float least_share) {
  float width = fmaxf(1, fmaxf(fabsf(c->range.min), fabsf(c->range.max))) * least_share;
  c->range.min = fminf(0, c->range.min);
  c->range.max = fmaxf(0, fmaxf(c->range.max, c->range.min + width));
  if (c->params->mode == GF_QUANTIZE_SCALED) {
    float lowest = (float)(c->lowest + c->params->narrow_range);
    float highest = (float)c->highest;
    c->scale = fminf(lowest * c->range.min > 0 ? lowest / c->range.min : FLT_MAX,
                     highest * c->range.max > 0 ? highest / c->range.max : FLT_MAX);
    c->range = (gf_qrange){lowest / c->scale, highest / c->scale};
  }
}

enum { BLOCK = 1024 };
#define ALMOST_HALF 0x1.fffffep-2f  // Adding it and truncating rounds halves away from zero.

// Every mode is (x - shift) * scale + offset. To quantize, x is first held to [min, max], and the
// result is rounded and counted from `origin`. Each vector has one element a channel.
typedef struct GF_NAMED_FIELDS formula {
  const gf_kernel_call *call;
  conversion common;  // Any channel's: only the range and the scale differ.
  float *min, *max, *shift, *scale, *offset, *origin;
} formula;

static gf_status create_formula(const gf_kernel_call *call, formula *f) {
  *f = (formula){.call = call};
  float **fields[] = {&f->min, &f->max, &f->shift, &f->scale, &f->offset, &f->origin};
  for (size_t i = 0; i < GF_COUNT_OF(fields); i++) {
    GF_NEW_POLLED(call->context, *fields[i], call->scratch,
                  ((const gf_quantize_params *)call->params)->channels);
  }
  return GF_OK;
}

static void set_quantizing(formula *f, int64_t channel, const conversion *c) {
  const gf_quantize_mode mode = c->params->mode;
  const float scale = (float)((c->highest - c->lowest) / (c->range.max - c->range.min));
  f->min[channel] = mode == GF_QUANTIZE_MIN_FIRST ? -INFINITY : c->range.min;
  f->max[channel] = mode == GF_QUANTIZE_MIN_FIRST ? INFINITY : c->range.max;
  f->scale[channel] = mode == GF_QUANTIZE_SCALED ? c->scale : scale;
  if (mode == GF_QUANTIZE_MIN_FIRST) {
    f->origin[channel] = roundf(c->range.min * scale) - (float)c->lowest;
  } else if (mode != GF_QUANTIZE_SCALED) {
    f->shift[channel] = c->range.min;
    f->offset[channel] = (float)c->lowest;
  }
}

static void set_dequantizing(formula *f, int64_t channel, const conversion *c) {
  const float min = c->range.min, lowest = (float)c->lowest;
  float step = (c->range.max - min) / (float)(c->highest - c->lowest);
  if (c->params->mode == GF_QUANTIZE_SCALED) {
    step = c->range.max / (float)c->highest;
    step = lowest == 0 ? step : fmaxf(step, min / (float)(c->lowest + c->params->narrow_range));
  } else if (c->params->mode == GF_QUANTIZE_MIN_FIRST) {
    f->offset[channel] = step == 0 ? min : roundf(min / step) * step - lowest * step;
  } else {
    f->shift[channel] = lowest;
    f->offset[channel] = min;
  }
  f->scale[channel] = step;
}

// The integer program has this arithmetic too, and sharing it makes a DSP give the same bits.
static bool is_shared(const conversion *c, gf_qtype *type) {
  *type = c->dtype == GF_QUINT8 ? GF_Q_U8 : GF_Q_I32;
  return c->params->mode == GF_QUANTIZE_MIN_FIRST && c->params->channels == 1 &&
         (c->dtype == GF_QUINT8 || c->dtype == GF_QINT32);
}

// `step` is zero for a run within one channel.
static inline __attribute__((always_inline)) void quantize_run(const formula *f, gf_channel_run run,
                                                               int step, int32_t *restrict codes) {
  const float *x = (const float *)f->call->inputs->data + run.first;
  const float *min = f->min + run.channel, *max = f->max + run.channel,
              *shift = f->shift + run.channel;
  const float *scale = f->scale + run.channel, *offset = f->offset + run.channel,
              *origin = f->origin + run.channel;
  const float lowest = (float)f->common.lowest,
              highest = (float)GF_MIN(f->common.highest, 0x1p31 - 128);
  const bool to_even =
      f->common.params->half_to_even && f->common.params->mode == GF_QUANTIZE_SCALED;
  const int32_t low_bits =
      f->common.dtype == GF_QINT32 ? 127 : 0;  // Of the highest, which floats lack.
  float levels[BLOCK];
  for (int64_t i = 0; i < run.count; i++) {
    const int64_t c = i * step;
    const float value = x[i], least = min[c], most = max[c], below = value < most ? value : most;
    levels[i] = (GF_MAX(below, least) - shift[c]) * scale[c] + offset[c];
  }
  for (int64_t i = 0; to_even && i < run.count; i++) {
    levels[i] = nearbyintf(levels[i]);
  }
  for (int64_t i = 0; i < run.count; i++) {
    const float code = truncf(levels[i] + copysignf(ALMOST_HALF, levels[i])) - origin[i * step];
    const float above = code > lowest ? code : lowest;
    codes[i] = (int32_t)GF_MIN(above, highest) | (above >= 0x1p31f ? low_bits : 0);
  }
}

GF_WIDE_VECTORS static void quantize_range(void *argument, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const formula *f = argument;
  const gf_quantize_params *params = f->call->params;
  const gf_tensor *output = f->call->outputs;
  for (int64_t at = begin, count; at < end; at += count) {
    count = GF_MIN(BLOCK, end - at);
    void *to = (char *)output->data + at * gf_dtype_size(output->dtype);
    gf_qtype type;
    if (is_shared(&f->common, &type)) {
      gf_qrange_quantize(f->common.range, (const float *)f->call->inputs->data + at, (size_t)count,
                         type, to);
      continue;
    }
    int32_t codes[BLOCK];
    GF_FOR_EACH_CHANNEL_RUN(run, at, at + count, params->channels, params->inner) {
      params->inner > 1 ? quantize_run(f, run, 0, codes + run.first - at)
                        : quantize_run(f, run, 1, codes + run.first - at);
    }
    gf_convert_aligned(output->dtype, to, GF_INT32, codes, count);
  }
}

static gf_status quantize(const gf_kernel_call *call) {
  const gf_quantize_params *params = call->params;
  const int64_t count = gf_tensor_elements(call->inputs);
  formula f;
  GF_TRY(create_formula(call, &f));
  GF_POLLED_FOR(call->context, channel, 0, params->channels) {
    conversion c = conversion_of(call, call->outputs->dtype, channel);
    // The Min and Max of an empty tensor are infinite.
    c.range = count == 0 && c.range.max < c.range.min ? (gf_qrange){0, 0} : c.range;
    GF_REQUIRE(!(c.range.max < c.range.min), "the range's maximum, %g, is below its minimum, %g",
               c.range.max, c.range.min);
    widen_range(&c, gf_attr_float(call->node, "ensure_minimum_range"));
    ((float *)call->outputs[1].data)[channel] = c.range.min;
    ((float *)call->outputs[2].data)[channel] = c.range.max;
    set_quantizing(&f, channel, &c);
    f.common = c;
  }
  return gf_parallel_for(call->context, count, gf_grain_for(2), quantize_range, &f);
}

static inline __attribute__((always_inline)) void dequantize_run(const formula *f,
                                                                 gf_channel_run run, int step,
                                                                 float *restrict values) {
  const float *shift = f->shift + run.channel, *scale = f->scale + run.channel,
              *offset = f->offset + run.channel;
  for (int64_t i = 0; i < run.count; i++) {
    values[i] = (values[i] - shift[i * step]) * scale[i * step] + offset[i * step];
  }
}

GF_WIDE_VECTORS static void dequantize_range(void *argument, int64_t begin, int64_t end,
                                             int thread) {
  (void)thread;
  const formula *f = argument;
  const gf_quantize_params *params = f->call->params;
  const gf_tensor *input = f->call->inputs, *output = f->call->outputs;
  for (int64_t at = begin, count; at < end; at += count) {
    count = GF_MIN(BLOCK, end - at);
    const void *codes = (const char *)input->data + at * gf_dtype_size(input->dtype);
    float room[BLOCK], *values = output->dtype == GF_FLOAT ? (float *)output->data + at : room;
    gf_qtype type;
    if (is_shared(&f->common, &type)) {
      gf_qrange_dequantize(f->common.range, codes, (size_t)count, type, values);
    } else {
      gf_convert_aligned(GF_FLOAT, values, input->dtype, codes, count);
      GF_FOR_EACH_CHANNEL_RUN(run, at, at + count, params->channels, params->inner) {
        params->inner > 1 ? dequantize_run(f, run, 0, values + run.first - at)
                          : dequantize_run(f, run, 1, values + run.first - at);
      }
    }
    if (values == room) {
      gf_convert_aligned(output->dtype, (char *)output->data + at * gf_dtype_size(output->dtype),
                         GF_FLOAT, room, count);
    }
  }
}

static gf_status dequantize(const gf_kernel_call *call) {
  const gf_quantize_params *params = call->params;
  formula f;
  GF_TRY(create_formula(call, &f));
  GF_POLLED_FOR(call->context, channel, 0, params->channels) {
    f.common = conversion_of(call, call->inputs->dtype, channel);
    set_dequantizing(&f, channel, &f.common);
  }
  return gf_parallel_for(call->context, gf_tensor_elements(call->inputs), gf_grain_for(1),
                         dequantize_range, &f);
}

static const gf_kernel rows[] = {{"QuantizeV2", quantize}, {"Dequantize", dequantize}};

GF_KERNEL_FAMILY(quantize, rows);
