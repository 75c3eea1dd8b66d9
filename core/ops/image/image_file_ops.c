// Ops that decode image files. As in TensorFlow, the file's format counts, not the op's name.
#include "core/ops/image/image_file.h"
#include "core/ops/op_table.h"

enum { ANY_FORMAT, JPEG, PNG, BMP };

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
      GF_TYPE(UINT8) | GF_TYPE(UINT16) | (inference->variant == ANY_FORMAT ? GF_TYPE(FLOAT) : 0);
  GF_REQUIRE(channels >= 0 && channels <= 4 && channels != 2, "channels must be 0, 1, 3 or 4");
  GF_REQUIRE(gf_dtype_in(inference->outputs->dtype, types), "it cannot give %s",
             gf_dtype_name(inference->outputs->dtype));
  *params = (gf_image_file_params){.channels = (int)channels, .ratio = 1, .fancy_upscaling = true};
  if (inference->variant != ANY_FORMAT || !gf_attr_bool(inference->node, "expand_animations")) {
    inference->outputs->shape = GF_SHAPE(GF_UNKNOWN, GF_UNKNOWN, channels ? channels : GF_UNKNOWN);
  }
  return inference->variant == JPEG ? read_jpeg_options(inference->node, params) : GF_OK;
}

static gf_status infer_animation(gf_inference *inference) {
  inference->outputs->shape = GF_SHAPE(GF_UNKNOWN, GF_UNKNOWN, GF_UNKNOWN, 3);
  return gf_infer_rank(inference, 0, 0, NULL);
}

#define DECODER(name, type, attrs, format)                                            \
  {                                                                                   \
    name, "contents:string", "image:" type, attrs, infer_image, GF_OP_DATA_DEPENDENT, \
        .variant = (format)                                                           \
  }

static gf_op ops[] = {
    DECODER("DecodeImage", "dtype", "channels=0 dtype=uint8 expand_animations=true", ANY_FORMAT),
    DECODER("DecodeJpeg", "uint8",
            "channels=0 ratio=1 fancy_upscaling=true try_recover_truncated=false "
            "acceptable_fraction=1.0 dct_method=''",
            JPEG),
    DECODER("DecodePng", "dtype", "channels=0 dtype=uint8", PNG),
    // TensorFlow 1's decode_image has a branch for each of these, which other files never take.
    DECODER("DecodeBmp", "uint8", "channels=0", BMP),
    {"DecodeGif", "contents:string", "image:uint8", "", infer_animation, GF_OP_DATA_DEPENDENT},
};

GF_OP_FAMILY(image_file, ops);
