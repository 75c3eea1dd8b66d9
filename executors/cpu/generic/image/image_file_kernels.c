// Decodes image files into tensors.
#include "executors/cpu/generic/image/image_files.h"
#include "executors/cpu/generic/rows.h"

static bool starts_with(gf_bytes file, const char *mark) {
  return file.size >= strlen(mark) && memcmp(file.data, mark, strlen(mark)) == 0;
}

static gf_status refuse_format(const gf_kernel_call *call) {
  const gf_bytes file = *(const gf_bytes *)call->inputs->data;
  if (starts_with(file, "GIF8") || starts_with(file, "BM")) {
    return gf_unimplemented("GIF and BMP files are not decoded; send a JPEG or PNG file");
  }
  return gf_invalid("its %zu bytes are not an image file that it can decode", file.size);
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

static gf_status decode_image(const gf_kernel_call *call) {
  const gf_bytes file = *(const gf_bytes *)call->inputs->data;
  gf_tensor pixels = {};
  const bool is_jpeg = starts_with(file, "\xff\xd8\xff");
  GF_TRY(is_jpeg                        ? gf_read_jpeg(call, file, &pixels)
         : starts_with(file, "\x89PNG") ? gf_read_png(call, file, &pixels)
                                        : refuse_format(call));
  return widen_samples(call, &pixels, is_jpeg ? 256 : 257);  // As in TensorFlow.
}

static const gf_kernel kernels[] = {
    {"DecodeImage", decode_image}, {"DecodeJpeg", decode_image}, {"DecodePng", decode_image},
    {"DecodeBmp", refuse_format},  {"DecodeGif", refuse_format},
};

GF_KERNEL_FAMILY(image_file, kernels);
