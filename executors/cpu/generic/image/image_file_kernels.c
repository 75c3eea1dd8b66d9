// Decodes image files into tensors, and encodes them.
#include <inttypes.h>
#include "core/ops/array/array_infer.h"
#include "executors/cpu/generic/image/image_files.h"
#include "executors/cpu/generic/rows.h"

static bool starts_with(gf_bytes file, const char *mark) {
  return file.size >= strlen(mark) && memcmp(file.data, mark, strlen(mark)) == 0;
}

// As a float the greatest sample is one. A byte times `factor` is a uint16 sample.
static gf_status widen_samples(const gf_kernel_call *call, const gf_tensor *pixels,
                               uint16_t factor) {
  const gf_tensor *output = call->outputs;
  GF_TRY(gf_kernel_allocate(call, 0, &pixels->shape));
  GF_TRY(gf_convert_tensor(call->context, pixels, output));
  if (output->dtype == GF_FLOAT) {
    float step = 1.0f / (pixels->dtype == GF_UINT8 ? UINT8_MAX : UINT16_MAX);
    return gf_map_binary(call->context, GF_BINARY_MUL, output,
                         &(gf_tensor){.dtype = GF_FLOAT, .shape = GF_SCALAR_SHAPE, .data = &step},
                         output);
  }
  GF_POLLED_FOR(call->context, i, 0,
                output->dtype == pixels->dtype ? 0 : gf_tensor_elements(output)) {
    ((uint16_t *)output->data)[i] *= factor;
  }
  return GF_OK;
}

static gf_image_format format_of(gf_bytes file) {
  static const char *const marks[] = {
      [GF_JPEG] = "\xff\xd8\xff", [GF_PNG] = "\x89PNG", [GF_BMP] = "BM", [GF_GIF] = "GIF8"};
  for (gf_image_format format = GF_JPEG; format < GF_COUNT_OF(marks); format++) {
    if (starts_with(file, marks[format])) {
      return format;
    }
  }
  return GF_ANY_IMAGE;
}

// Only DecodeGif, and DecodeImage if it expands animations, keep an axis for the frames.
static gf_status read_frames(const gf_kernel_call *call, gf_bytes file, gf_tensor *pixels) {
  const int channels = ((const gf_image_file_params *)call->params)->channels;
  const bool expands = gf_attr_bool(call->node, "expand_animations");
  GF_REQUIRE(channels == 0 || channels == 3, "a GIF file gives 3 channels, not %d", channels);
  GF_TRY(gf_read_gif(call, file, call->variant != GF_ANY_IMAGE || expands, pixels));
  if (call->variant != GF_GIF && !expands) {
    GF_REQUIRE(pixels->shape.dims[0] == 1,
               "the GIF file has %" PRId64 " frames, which only DecodeGif and DecodeImage take",
               pixels->shape.dims[0]);
    gf_shape_remove(&pixels->shape, 0);
  }
  return GF_OK;
}

static gf_status decode_image(const gf_kernel_call *call) {
  const gf_bytes file = *(const gf_bytes *)call->inputs->data;
  const gf_image_format format = format_of(file);
  GF_REQUIRE(format, "its %zu bytes are not an image file: JPEG, PNG, GIF or BMP", file.size);
  GF_REQUIRE(format == GF_JPEG || call->input_count == 1, "it crops only JPEG files");
  gf_tensor pixels = {};
  if (format == GF_GIF) {
    GF_TRY(read_frames(call, file, &pixels));
  } else {
    GF_TRY((format == GF_JPEG  ? gf_read_jpeg
            : format == GF_PNG ? gf_read_png
                               : gf_read_bmp)(call, file, &pixels));
    GF_TRY(call->variant == GF_GIF ? gf_shape_insert(&pixels.shape, 0, 1) : GF_OK);
  }
  return widen_samples(call, &pixels, format == GF_PNG ? 257 : 256);  // As in TensorFlow.
}

static gf_status extract_jpeg_shape(const gf_kernel_call *call) {
  gf_shape shape;
  GF_TRY(gf_measure_jpeg(call, *(const gf_bytes *)call->inputs->data, &shape));
  for (int axis = 0; axis < shape.rank; axis++) {
    gf_tensor_set_int(call->outputs, axis, shape.dims[axis]);
  }
  return GF_OK;
}

static gf_status encode_png(const gf_kernel_call *call) {
  const gf_shape *shape = &call->inputs->shape;
  gf_tensor image = {
      .dtype = call->inputs->dtype,
      .shape = GF_SHAPE(gf_shape_dim(shape, -3), gf_shape_dim(shape, -2), gf_shape_dim(shape, -1))};
  for (int64_t i = 0; i < gf_tensor_elements(call->outputs); i++) {
    gf_new_file file = {.call = call};
    image.data = (char *)call->inputs->data + i * gf_tensor_bytes(&image);
    GF_TRY(gf_write_png((int)gf_attr_int(call->node, "compression"), &image, &file));
    ((gf_bytes *)call->outputs->data)[i] = (gf_bytes){.data = file.data, .size = file.size};
  }
  return GF_OK;
}

static gf_status encode_jpeg(const gf_kernel_call *call) {
  gf_jpeg_settings settings = *(const gf_jpeg_settings *)call->params;
  if (call->input_count > 1) {
    settings.quality = (int)gf_tensor_int(&call->inputs[1], 0);
    GF_REQUIRE(settings.quality >= 0 && settings.quality <= 100, "quality is %d, outside [0, 100]",
               settings.quality);
  }
  gf_new_file file = {.call = call};
  GF_TRY(gf_write_jpeg(&settings, call->inputs, &file));
  *(gf_bytes *)call->outputs->data = (gf_bytes){.data = file.data, .size = file.size};
  return GF_OK;
}

static const gf_kernel kernels[] = {
    {"DecodeImage", decode_image},
    {"DecodeJpeg", decode_image},
    {"DecodePng", decode_image},
    {"DecodeBmp", decode_image},
    {"DecodeGif", decode_image},
    {"DecodeAndCropJpeg", decode_image},
    {"ExtractJpegShape", extract_jpeg_shape},
    {"EncodePng", encode_png},
    {"EncodeJpeg", encode_jpeg},
    {"EncodeJpegVariableQuality", encode_jpeg},
};

GF_KERNEL_FAMILY(image_file, kernels);
