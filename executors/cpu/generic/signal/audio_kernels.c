// The front end of speech models: the WAV file, and mel-frequency cepstral coefficients.
#include <math.h>

#include "core/ops/signal/spectral.h"
#include "executors/cpu/generic/move.h"
#include "executors/cpu/generic/rows.h"
#include "executors/cpu/threads/team.h"

typedef struct GF_NAMED_FIELDS wav {
  int64_t channels, sample_rate;
  gf_bytes samples;
} wav;

static uint32_t little_endian(const uint8_t *bytes, int size) {
  uint32_t value = 0;
  for (int i = 0; i < size; i++) {
    value |= (uint32_t)bytes[i] << 8 * i;
  }
  return value;
}

static gf_status parse_format(gf_bytes chunk, wav *file) {
  enum { PCM = 1, EXTENSIBLE = 0xfffe };
  GF_REQUIRE(chunk.size >= 16, "the WAV file's format chunk is cut short");
  uint32_t format = little_endian(chunk.data, 2), bits = little_endian(chunk.data + 14, 2);
  if (format == EXTENSIBLE && chunk.size >= 26) {
    format = little_endian(chunk.data + 24, 2);
  }
  GF_REQUIRE(format == PCM && bits == 16,
             "the WAV file has format %u with %u bits a sample, but must be 16-bit PCM", format,
             bits);
  file->channels = little_endian(chunk.data + 2, 2);
  file->sample_rate = little_endian(chunk.data + 4, 4);
  return GF_OK;
}

static gf_status parse_wav(const gf_context *context, gf_bytes bytes, wav *file) {
  GF_REQUIRE(bytes.size >= 12 && memcmp(bytes.data, "RIFF", 4) == 0 &&
                 memcmp(bytes.data + 8, "WAVE", 4) == 0,
             "the input is not a WAV file: it must start with RIFF and WAVE");
  for (size_t at = 12; at + 8 <= bytes.size;) {
    const uint8_t *name = bytes.data + at;
    gf_bytes chunk = {name + 8, little_endian(name + 4, 4)};
    GF_REQUIRE(chunk.size <= bytes.size - at - 8, "the WAV file is cut short");
    if (memcmp(name, "fmt ", 4) == 0) {
      GF_TRY(parse_format(chunk, file));
    } else if (memcmp(name, "data", 4) == 0) {
      GF_REQUIRE(file->channels > 0, "the WAV file states no channels before its data");
      file->samples = chunk;
      return GF_OK;
    }
    at += 8 + chunk.size + chunk.size % 2;
    GF_TRY(gf_poll_after(context, 1));
  }
  return gf_invalid("the WAV file has no data chunk");
}

// Missing samples are silent, and missing channels repeat the last one.
static gf_status run_decode_wav(const gf_kernel_call *call) {
  wav file = {};
  GF_TRY(parse_wav(call->context, *(const gf_bytes *)call->inputs->data, &file));
  const int64_t stored = (int64_t)file.samples.size / (2 * file.channels);
  int64_t samples = gf_attr_int(call->node, "desired_samples");
  int64_t channels = gf_attr_int(call->node, "desired_channels");
  samples = samples < 0 ? stored : samples;
  channels = channels < 0 ? file.channels : channels;
  GF_TRY(gf_kernel_allocate(call, 0, &GF_SHAPE(samples, channels)));
  GF_TRY(gf_kernel_allocate(call, 1, &GF_SCALAR_SHAPE));
  gf_tensor_set_int(&call->outputs[1], 0, file.sample_rate);
  float *audio = call->outputs->data;
  GF_TRY(gf_fill_tensor(call->context, call->outputs, NULL));
  if (channels == 1 && file.channels == 1) {  // The usual file, in a loop that is vectorised.
    GF_POLLED_FOR(call->context, i, 0, GF_MIN(samples, stored)) {
      const uint8_t *in = file.samples.data + 2 * i;
      audio[i] = (float)(int16_t)(in[0] | in[1] << 8) / 32768;
    }
    return GF_OK;
  }
  GF_POLLED_FOR(call->context, channel, 0, samples > 0 ? channels : 0) {
    const uint8_t *in = file.samples.data + 2 * GF_MIN(channel, file.channels - 1);
    GF_POLLED_FOR(call->context, i, 0, GF_MIN(samples, stored)) {
      audio[i * channels + channel] =
          (float)(int16_t)little_endian(in + 2 * i * file.channels, 2) / 32768;
    }
  }
  return GF_OK;
}

static uint8_t *put_little_endian(uint8_t *bytes, int64_t value, int size) {
  for (int i = 0; i < size; i++) {
    *bytes++ = (uint8_t)(value >> 8 * i);
  }
  return bytes;
}

static gf_status run_encode_wav(const gf_kernel_call *call) {
  enum { HEADER_BYTES = 44, FORMAT_BYTES = 16, PCM = 1 };
  const int64_t count = gf_tensor_elements(call->inputs), channels = call->inputs->shape.dims[1];
  const int64_t rate = gf_tensor_int(&call->inputs[1], 0), size = HEADER_BYTES + 2 * count;
  GF_REQUIRE(rate > 0, "the sample rate is %d, but must be positive", (int)rate);
  GF_REQUIRE(size <= UINT32_MAX, "a WAV file holds at most 4 GiB");
  uint8_t *file;
  GF_NEW_UNSET(file, call->scratch, size);
  uint8_t *next = put_little_endian(mempcpy(file, "RIFF", 4), size - 8, 4);
  next = put_little_endian(mempcpy(next, "WAVEfmt ", 8), FORMAT_BYTES, 4);
  next = put_little_endian(next, PCM, 2);
  next = put_little_endian(next, channels, 2);
  next = put_little_endian(next, rate, 4);
  next = put_little_endian(next, 2 * channels * rate, 4);  // Bytes a second,
  next = put_little_endian(next, 2 * channels, 2);         // bytes a frame,
  next = put_little_endian(next, 16, 2);                   // and bits a sample.
  next = put_little_endian(mempcpy(next, "data", 4), 2 * count, 4);
  const float *audio = call->inputs->data;
  GF_POLLED_FOR(call->context, i, 0, count) {
    const float level = isnan(audio[i]) ? 0 : roundf(audio[i] * 32768);
    put_little_endian(next + 2 * i, (int16_t)GF_MIN(GF_MAX(level, INT16_MIN), INT16_MAX), 2);
  }
  *(gf_bytes *)call->outputs->data = (gf_bytes){.data = file, .size = (size_t)size};
  return GF_OK;
}

// Triangular filters, evenly spaced in mels. Band b peaks at edge b + 1, so a frequency between
// edges e and e + 1 is shared by bands e - 1 and e.
typedef struct GF_NAMED_FIELDS cepstrum {
  const gf_kernel_call *call;
  int64_t first_bin, end_bin;
  int64_t *edges;    // For each bin, the one below it.
  double *rising;    // For each bin, the share of the upper band.
  double *cosines;   // [coefficient][band]
  double *energies;  // For each thread, the bands and one more at either end.
} cepstrum;

static double mels(double frequency) {
  return 1127 * log1p(frequency / 700);
}

static gf_status plan_cepstrum(const gf_kernel_call *call, double bin_width, cepstrum *job) {
  const gf_mfcc_params *params = call->params;
  GF_NEW_UNSET(job->edges, call->scratch, job->end_bin);
  GF_NEW_UNSET(job->rising, call->scratch, job->end_bin);
  GF_NEW_UNSET(job->cosines, call->scratch, params->coefficients * params->bands);
  GF_NEW_UNSET(job->energies, call->scratch,
               GF_MAX(call->context->threads, 1) * (params->bands + 2));
  const double bands = (double)params->bands, lowest = mels(params->lowest_frequency);
  const double spacing = (mels(params->highest_frequency) - lowest) / (bands + 1);
  GF_POLLED_FOR(call->context, bin, job->first_bin, job->end_bin) {
    double position = (mels((double)bin * bin_width) - lowest) / spacing;
    job->edges[bin] = (int64_t)fmin(fmax(position, 0), bands);
    job->rising[bin] = position - (double)job->edges[bin];
  }
  for (int64_t i = 0; i < params->coefficients; i++) {
    GF_POLLED_FOR(call->context, band, 0, params->bands) {
      job->cosines[i * params->bands + band] =
          sqrt(2 / bands) * cos(M_PI / bands * (double)i * ((double)band + 0.5));
    }
  }
  return GF_OK;
}

static gf_status describe_frames(void *argument, int64_t begin, int64_t end, int thread) {
  const cepstrum *job = argument;
  const gf_kernel_call *call = job->call;
  const gf_mfcc_params *params = call->params;
  double *energies = job->energies + thread * (params->bands + 2), *bands = energies + 1;
  for (int64_t frame = begin; frame < end; frame++) {
    const float *powers = (const float *)call->inputs->data + frame * call->inputs->shape.dims[2];
    GF_TRY(
        gf_set_polled(call->context, energies, 0, (size_t)(params->bands + 2) * sizeof *energies));
    GF_POLLED_FOR(call->context, bin, job->first_bin, job->end_bin) {
      double magnitude = sqrtf(powers[bin]), upper = magnitude * job->rising[bin];
      bands[job->edges[bin] - 1] += magnitude - upper;
      bands[job->edges[bin]] += upper;
    }
    GF_POLLED_FOR(call->context, band, 0, params->bands) {
      bands[band] = log(bands[band] < 1e-12 ? 1e-12 : bands[band]);
    }
    for (int64_t i = 0; i < params->coefficients; i++) {
      double sum = 0;
      GF_POLLED_FOR(call->context, band, 0, params->bands) {
        sum += job->cosines[i * params->bands + band] * bands[band];
      }
      ((float *)call->outputs->data)[frame * params->coefficients + i] = (float)sum;
    }
  }
  return GF_OK;
}

static gf_status run_mfcc(const gf_kernel_call *call) {
  const gf_mfcc_params *params = call->params;
  const double rate = gf_tensor_real(&call->inputs[1], 0),
               bins = (double)call->inputs->shape.dims[2];
  GF_REQUIRE(rate > 0, "the sample rate is %g, but must be positive", rate);
  const double bin_width = 0.5 * rate / (bins - 1);
  // TensorFlow gives zeros here, and only logs that the filters reach past the spectrum.
  if (params->highest_frequency / bin_width >= bins) {
    return gf_fill_tensor(call->context, call->outputs, NULL);
  }
  cepstrum job = {.call = call,
                  .first_bin = (int64_t)(1.5 + params->lowest_frequency / bin_width),
                  .end_bin = (int64_t)(params->highest_frequency / bin_width) + 1};
  GF_TRY(plan_cepstrum(call, bin_width, &job));
  int64_t work = job.end_bin + params->bands * params->coefficients;
  return gf_parallel_try(call->context, gf_shape_product(&call->inputs->shape, 0, 2),
                         gf_ceil_div(GF_CHEAP_GRAIN / 2, work), describe_frames, &job);
}

static const gf_kernel kernels[] = {
    {"DecodeWav", run_decode_wav},
    {"EncodeWav", run_encode_wav},
    {"Mfcc", run_mfcc},
};

GF_KERNEL_FAMILY(audio, kernels);
