// Audio files, spectrograms and Fourier transforms.
#include <inttypes.h>

#include "core/ops/op_table.h"
#include "core/ops/signal/spectral.h"

// A plan takes some hundreds of bytes for each point.
enum { LONGEST_TRANSFORM = 1 << 26 };

static gf_status attr_between(const gf_inference *inference, const char *name, int64_t least,
                              int64_t most, int64_t *value) {
  *value = gf_attr_int(inference->node, name);
  GF_REQUIRE(*value >= least && *value <= most,
             "%s is %" PRId64 ", but must be in [%" PRId64 ", %" PRId64 "]", name, *value, least,
             most);
  return GF_OK;
}

// A size of -1 takes the file's.
static gf_status infer_decode_wav(gf_inference *inference) {
  int64_t samples, channels;
  GF_TRY(gf_infer_rank(inference, 0, 0, NULL));
  GF_TRY(attr_between(inference, "desired_samples", GF_UNKNOWN, INT32_MAX, &samples));
  GF_TRY(attr_between(inference, "desired_channels", GF_UNKNOWN, INT32_MAX, &channels));
  inference->outputs[0].shape = GF_SHAPE(samples, channels);
  inference->outputs[1].shape = GF_SCALAR_SHAPE;
  return GF_OK;
}

static gf_status infer_encode_wav(gf_inference *inference) {
  gf_shape audio;
  GF_TRY(gf_infer_rank(inference, 0, 2, &audio));
  GF_TRY(gf_infer_rank(inference, 1, 0, NULL));
  GF_REQUIRE(audio.dims[1] != 0 && audio.dims[1] <= UINT16_MAX,
             "a WAV file cannot have %" PRId64 " channels", audio.dims[1]);
  return gf_infer_scalars(inference);
}

static gf_status infer_spectrogram(gf_inference *inference) {
  GF_PARAMS(gf_spectrogram_params, params, inference);
  gf_shape audio;
  GF_TRY(gf_infer_rank(inference, 0, 2, &audio));
  GF_TRY(attr_between(inference, "window_size", 2, LONGEST_TRANSFORM, &params->window_size));
  GF_TRY(attr_between(inference, "stride", 1, INT32_MAX, &params->stride));
  params->magnitude_squared = gf_attr_bool(inference->node, "magnitude_squared");
  params->fft_length = 2;
  while (params->fft_length < params->window_size) {
    params->fft_length *= 2;
  }
  int64_t spare = audio.dims[0] - params->window_size;
  int64_t frames = spare < 0 ? 0 : 1 + spare / params->stride;
  inference->outputs[0].shape = GF_SHAPE(
      audio.dims[1], audio.dims[0] == GF_UNKNOWN ? GF_UNKNOWN : frames, params->fft_length / 2 + 1);
  return GF_OK;
}

static gf_status infer_mfcc(gf_inference *inference) {
  GF_PARAMS(gf_mfcc_params, params, inference);
  gf_shape *shape = &inference->outputs[0].shape;
  GF_TRY(gf_infer_rank(inference, 0, 3, shape));
  GF_TRY(gf_infer_rank(inference, 1, 0, NULL));
  GF_TRY(attr_between(inference, "filterbank_channel_count", 1, INT32_MAX - 1, &params->bands));
  GF_TRY(attr_between(inference, "dct_coefficient_count", 1, params->bands, &params->coefficients));
  params->lowest_frequency = gf_attr_float(inference->node, "lower_frequency_limit");
  params->highest_frequency = gf_attr_float(inference->node, "upper_frequency_limit");
  GF_REQUIRE(params->lowest_frequency >= 0 && params->highest_frequency > params->lowest_frequency,
             "the frequency limits are %g and %g, but must rise from zero or more",
             params->lowest_frequency, params->highest_frequency);
  GF_REQUIRE(shape->dims[2] == GF_UNKNOWN || shape->dims[2] >= 2,
             "the spectrogram must have at least two frequencies");
  shape->dims[2] = params->coefficients;
  return GF_OK;
}

// Only the non-negative frequencies of a real signal's last axis are stored.
static gf_status infer_real_axis(const gf_inference *inference, int64_t length, bool is_last,
                                 int64_t *size) {
  if (length == GF_UNKNOWN_VALUE) {
    *size = GF_UNKNOWN;
    return GF_OK;
  }
  GF_REQUIRE(length >= 0, "fft_length has %" PRId64 ", but must not be negative", length);
  bool inverse = inference->variant & GF_FFT_INVERSE;
  int64_t frequencies = is_last && length > 0 ? length / 2 + 1 : length;
  int64_t needed = inverse ? frequencies : length;
  GF_REQUIRE(*size <= 0 || *size >= needed,
             "the input has %" PRId64 " elements along an axis where fft_length needs %" PRId64,
             *size, needed);
  *size = inverse ? length : frequencies;
  return GF_OK;
}

static gf_status infer_fft(gf_inference *inference) {
  GF_PARAMS(gf_fft_params, params, inference);
  int axes = inference->variant & GF_FFT_AXES_MASK;
  bool real = inference->variant & GF_FFT_REAL;
  GF_TRY(gf_infer_type_attr(inference, "Tcomplex", GF_COMPLEX_TYPES));
  GF_TRY(gf_infer_rank_between(inference, 0, axes, GF_MAX_RANK));
  gf_ints lengths = {};
  if (real) {
    bool single = gf_attr_type(inference->node, "Tcomplex") == GF_COMPLEX64;
    GF_TRY(gf_infer_type_attr(inference, "Treal", single ? GF_TYPE(FLOAT) : GF_TYPE(DOUBLE)));
    GF_TRY(gf_infer_same_shape(inference, 1, &GF_SHAPE(axes)));
    GF_TRY(gf_infer_ints(inference, 1, &lengths));
  }
  gf_shape *shape = &inference->outputs[0].shape;
  *shape = inference->inputs[0].shape;
  for (int i = 0; i < axes && shape->rank != GF_UNKNOWN; i++) {
    int64_t *size = &shape->dims[shape->rank - axes + i];
    params->lengths[i] = !real                   ? *size
                         : lengths.count == axes ? lengths.items[i]
                                                 : GF_UNKNOWN_VALUE;
    GF_REQUIRE(params->lengths[i] <= LONGEST_TRANSFORM, "a transform may be at most %d long",
               LONGEST_TRANSFORM);
    if (real) {
      GF_TRY(infer_real_axis(inference, params->lengths[i], i == axes - 1, size));
    }
  }
  return GF_OK;
}

#define COMPLEX_FFT(name, kind) \
  { name, "input:Tcomplex", "output:Tcomplex", "Tcomplex=complex64", infer_fft, .variant = (kind) }
#define REAL_FFT(name, from, to, kind)                                                       \
  {                                                                                          \
    name, "input:" from " fft_length:int32", "output:" to, "Treal=float Tcomplex=complex64", \
        infer_fft, .value_inputs = 1 << 1, .variant = GF_FFT_REAL | (kind)                   \
  }
#define FFTS(suffix, axes)                                                              \
  COMPLEX_FFT("FFT" suffix, axes), COMPLEX_FFT("IFFT" suffix, GF_FFT_INVERSE | (axes)), \
      REAL_FFT("RFFT" suffix, "Treal", "Tcomplex", axes),                               \
      REAL_FFT("IRFFT" suffix, "Tcomplex", "Treal", GF_FFT_INVERSE | (axes))

static gf_op ops[] = {
    {"DecodeWav", "contents:string", "audio:float sample_rate:int32",
     "desired_channels=-1 desired_samples=-1", infer_decode_wav, .flags = GF_OP_DATA_DEPENDENT},
    {"EncodeWav", "audio:float sample_rate:int32", "contents:string", "", infer_encode_wav},
    {"AudioSpectrogram", "input:float", "spectrogram:float",
     "window_size:int stride:int magnitude_squared=false", infer_spectrogram},
    {"Mfcc", "spectrogram:float sample_rate:int32", "output:float",
     "upper_frequency_limit=4000.0 lower_frequency_limit=20.0 filterbank_channel_count=40 "
     "dct_coefficient_count=13",
     infer_mfcc},
    FFTS("", 1),
    FFTS("2D", 2),
    FFTS("3D", 3),
};

GF_OP_FAMILY(spectral, ops);
