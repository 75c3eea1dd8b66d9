// Ops that decode and encode image files.
#include "core/ops/array/array_infer.h"
#include "core/ops/image/image_file.h"
#include "core/ops/math/elementwise.h"
#include "core/ops/op_table.h"

static gf_status read_jpeg_options(const gf_node *node, gf_image_file_params *params) {
  const int64_t ratio = gf_attr_int(node, "ratio");
  const char *method = gf_attr_string(node, "dct_method");
  GF_REQUIRE(ratio == 1 || ratio == 2 || ratio == 4 || ratio == 8, "ratio must be 1, 2, 4 or 8");
  params->ratio = (int)ratio;
  params->fancy_upscaling = gf_attr_bool(node, "fancy_upscaling");
  params->accurate = gf_streq(method, "INTEGER_ACCURATE");
  params->takes_truncated = gf_attr_bool(node, "try_recover_truncated");
  GF_REQUIRE(params->accurate || !*method || gf_streq(method, "INTEGER_FAST"),
             "dct_method must be empty, INTEGER_FAST or INTEGER_ACCURATE");
  return GF_OK;
}

static gf_status infer_image(gf_inference *inference) {
  GF_PARAMS(gf_image_file_params, params, inference);
  GF_TRY(gf_infer_rank(inference, 0, 0, NULL));
  const int64_t channels = gf_attr_int(inference->node, "channels");
  const gf_dtypes types =
      GF_TYPE(UINT8) | GF_TYPE(UINT16) | (inference->variant == GF_ANY_IMAGE ? GF_TYPE(FLOAT) : 0);
  GF_REQUIRE(channels >= 0 && channels <= 4 && channels != 2, "channels must be 0, 1, 3 or 4");
  GF_REQUIRE(gf_dtype_in(inference->outputs->dtype, types), "it cannot give %s",
             gf_dtype_name(inference->outputs->dtype));
  *params = (gf_image_file_params){.channels = (int)channels, .ratio = 1, .fancy_upscaling = true};
  if (inference->variant != GF_ANY_IMAGE || !gf_attr_bool(inference->node, "expand_animations")) {
    inference->outputs->shape = GF_SHAPE(GF_UNKNOWN, GF_UNKNOWN, channels ? channels : GF_UNKNOWN);
  }
  return inference->variant == GF_JPEG ? read_jpeg_options(inference->node, params) : GF_OK;
}

// The window is the first row and column, the height and the width.
static gf_status infer_cropped_image(gf_inference *inference) {
  gf_ints window;
  GF_TRY(infer_image(inference));
  GF_TRY(gf_infer_vector(inference, 1, 4, &window));
  for (int i = 0; i < 2; i++) {
    const bool known = gf_ints_has(&window, 2 + i) && window.items[2 + i] > 0;
    inference->outputs->shape.dims[i] = known ? window.items[2 + i] : GF_UNKNOWN;
  }
  return GF_OK;
}

static gf_status infer_animation(gf_inference *inference) {
  GF_PARAMS(gf_image_file_params, params, inference);
  *params = (gf_image_file_params){.channels = 3, .ratio = 1, .fancy_upscaling = true};
  inference->outputs->shape = GF_SHAPE(GF_UNKNOWN, GF_UNKNOWN, GF_UNKNOWN, 3);
  return gf_infer_rank(inference, 0, 0, NULL);
}

static gf_status infer_jpeg_shape(gf_inference *inference) {
  GF_TRY(gf_infer_type_attr(inference, "output_type", GF_INDEX_TYPES));
  inference->outputs->shape = GF_SHAPE(3);
  return gf_infer_rank(inference, 0, 0, NULL);
}

static gf_status check_sides(const gf_shape *image, int64_t longest) {
  for (int axis = -3; axis < -1; axis++) {
    const int64_t side = gf_shape_dim(image, axis);
    GF_REQUIRE(side != 0 && side <= longest,
               "the image has shape %s, but each side must be from 1 to %" PRId64 " pixels",
               GF_SHAPE_TEXT(image), longest);
  }
  return GF_OK;
}

// Any axes before an image's three give a file each.
static gf_status infer_png_encoding(gf_inference *inference) {
  enum { LONGEST_SIDE = 1000000 };  // As in libpng.
  const gf_shape *image = &inference->inputs[0].shape;
  const int64_t level = gf_attr_int(inference->node, "compression"),
                channels = gf_shape_dim(image, -1);
  GF_REQUIRE(level >= -1 && level <= 9, "compression is %" PRId64 ", outside [-1, 9]", level);
  GF_TRY(gf_infer_rank_between(inference, 0, 3, GF_MAX_RANK));
  GF_TRY(check_sides(image, LONGEST_SIDE));
  GF_REQUIRE(channels != 0 && channels <= 4, "a PNG file has 1 to 4 channels, not %" PRId64,
             channels);
  inference->outputs->shape = *image;
  inference->outputs->shape.rank -= image->rank == GF_UNKNOWN ? 0 : 3;
  return GF_OK;
}

static gf_status read_jpeg_settings(const gf_node *node, int64_t channels,
                                    gf_jpeg_settings *settings) {
  const char *format = gf_attr_string(node, "format");
  const int64_t quality = gf_attr_int(node, "quality");
  int unit, is_rgb = 0;
  GF_TRY(*format ? gf_attr_choice(node, "format", "grayscale rgb", &is_rgb) : GF_OK);
  GF_REQUIRE(!*format || channels == GF_UNKNOWN || channels == (is_rgb ? 3 : 1),
             "the format is '%s', but the image has %" PRId64 " channels", format, channels);
  GF_REQUIRE(quality >= 0 && quality <= 100, "quality is %" PRId64 ", outside [0, 100]", quality);
  GF_TRY(gf_attr_choice(node, "density_unit", "in cm", &unit));
  *settings = (gf_jpeg_settings){.quality = (int)quality,
                                 .progressive = gf_attr_bool(node, "progressive"),
                                 .optimized = gf_attr_bool(node, "optimize_size"),
                                 .downsamples_chroma = gf_attr_bool(node, "chroma_downsampling"),
                                 .density_unit = unit + 1,
                                 .x_density = (int)gf_attr_int(node, "x_density"),
                                 .y_density = (int)gf_attr_int(node, "y_density"),
                                 .xmp = gf_node_attr(node, "xmp_metadata")->string};
  return GF_OK;
}

// With a second input, which is the quality, the other settings are EncodeJpeg's defaults.
static gf_status infer_jpeg_encoding(gf_inference *inference) {
  enum { LONGEST_SIDE = 65500 };  // As in libjpeg.
  GF_PARAMS(gf_jpeg_settings, settings, inference);
  gf_shape image;
  GF_TRY(gf_infer_rank(inference, 0, 3, &image));
  GF_TRY(check_sides(&image, LONGEST_SIDE));
  const int64_t channels = image.dims[2];
  GF_REQUIRE(channels == GF_UNKNOWN || channels == 1 || channels == 3,
             "a JPEG file has 1 or 3 channels, not %" PRId64, channels);
  inference->outputs->shape = GF_SCALAR_SHAPE;
  if (inference->input_count == 1) {
    return read_jpeg_settings(inference->node, channels, settings);
  }
  *settings = (gf_jpeg_settings){
      .downsamples_chroma = true, .density_unit = 1, .x_density = 300, .y_density = 300};
  return gf_infer_rank(inference, 1, 0, NULL);
}

#define DECODER(name, type, attrs, format)                                            \
  {                                                                                   \
    name, "contents:string", "image:" type, attrs, infer_image, GF_OP_DATA_DEPENDENT, \
        .variant = (format)                                                           \
  }
#define JPEG_OPTIONS                                                     \
  "channels=0 ratio=1 fancy_upscaling=true try_recover_truncated=false " \
  "acceptable_fraction=1.0 dct_method=''"

static gf_op ops[] = {
    DECODER("DecodeImage", "dtype", "channels=0 dtype=uint8 expand_animations=true", GF_ANY_IMAGE),
    DECODER("DecodeJpeg", "uint8", JPEG_OPTIONS, GF_JPEG),
    DECODER("DecodePng", "dtype", "channels=0 dtype=uint8", GF_PNG),
    DECODER("DecodeBmp", "uint8", "channels=0", GF_BMP),
    {"DecodeGif", "contents:string", "image:uint8", "", infer_animation, GF_OP_DATA_DEPENDENT,
     .variant = GF_GIF},
    {"DecodeAndCropJpeg", "contents:string crop_window:int32", "image:uint8", JPEG_OPTIONS,
     infer_cropped_image, GF_OP_DATA_DEPENDENT, 1 << 1, .variant = GF_JPEG},
    {"ExtractJpegShape", "contents:string", "image_shape:output_type", "output_type=int32",
     infer_jpeg_shape},
    {"EncodePng", "image:T", "contents:string", "compression=-1 T=uint8", infer_png_encoding,
     .types = GF_TYPE(UINT8) | GF_TYPE(UINT16)},
    {"EncodeJpeg", "image:uint8", "contents:string",
     "format='' quality=95 progressive=false optimize_size=false chroma_downsampling=true "
     "density_unit='in' x_density=300 y_density=300 xmp_metadata=''",
     infer_jpeg_encoding},
    {"EncodeJpegVariableQuality", "images:uint8 quality:int32", "contents:string", "",
     infer_jpeg_encoding},
};

GF_OP_FAMILY(image_file, ops);
