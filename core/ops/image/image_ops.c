// Ops that resample images, change their colours or draw on them.
#include "core/ops/array/array_infer.h"
#include "core/ops/image/image_params.h"
#include "core/ops/op_table.h"

gf_status gf_infer_image_size(const gf_inference *inference, int input, gf_shape *image) {
  gf_ints sizes;
  GF_TRY(gf_infer_vector(inference, input, 2, &sizes));
  for (int i = 0; i < 2; i++) {
    int64_t *size = &image->dims[i + 1];
    GF_REQUIRE(*size != 0 && *size < INT32_MAX,
               "the image has a side of %" PRId64 " pixels, which is outside [1, 2^31)", *size);
    *size = gf_ints_has(&sizes, i) ? sizes.items[i] : GF_UNKNOWN;
    GF_REQUIRE(*size > 0 || !gf_ints_has(&sizes, i), "a new size of %" PRId64 " is not positive",
               *size);
  }
  return GF_OK;
}

static gf_status resample_to(gf_inference *inference, int size_input) {
  GF_TRY(gf_infer_rank(inference, 0, 4, &inference->outputs[0].shape));
  return gf_infer_image_size(inference, size_input, &inference->outputs[0].shape);
}

static gf_status infer_resize(gf_inference *inference) {
  GF_PARAMS(gf_resize_params, params, inference);
  params->align_corners = gf_attr_bool(inference->node, "align_corners");
  params->half_pixel_centers = gf_attr_bool(inference->node, "half_pixel_centers");
  GF_REQUIRE(!params->align_corners || !params->half_pixel_centers,
             "align_corners and half_pixel_centers cannot both be set");
  return resample_to(inference, 1);
}

static gf_status infer_scale_and_translate(gf_inference *inference) {
  GF_PARAMS(gf_scale_params, params, inference);
  int kernel;
  GF_TRY(gf_attr_choice(inference->node, "kernel_type",
                        "lanczos1 lanczos3 lanczos5 gaussian box triangle keyscubic mitchellcubic",
                        &kernel));
  *params =
      (gf_scale_params){.kernel = kernel, .antialias = gf_attr_bool(inference->node, "antialias")};
  for (int i = 2; i < 4; i++) {
    GF_TRY(gf_shape_unify(&GF_SHAPE(2), &inference->inputs[i].shape,
                          "the needed and the given shape of scale or translation"));
  }
  return resample_to(inference, 1);
}

static gf_status infer_glimpse(gf_inference *inference) {
  GF_PARAMS(gf_glimpse_params, params, inference);
  const gf_node *node = inference->node;
  const bool uniform = gf_attr_bool(node, "uniform_noise");
  int noise = uniform ? GF_UNIFORM_NOISE : GF_GAUSSIAN_NOISE;
  GF_TRY(*gf_attr_string(node, "noise")
             ? gf_attr_choice(node, "noise", "uniform gaussian zero", &noise)
             : GF_OK);
  GF_REQUIRE(!uniform || noise == GF_UNIFORM_NOISE,
             "uniform_noise is set, but noise is not 'uniform'");
  params->noise = noise;
  params->centered = gf_attr_bool(node, "centered");
  params->normalized = gf_attr_bool(node, "normalized");
  params->offsets_are_centres = inference->variant == 1 || (params->centered && params->normalized);
  gf_shape *shape = &inference->outputs[0].shape, offsets = GF_SHAPE(GF_UNKNOWN, 2);
  gf_ints sizes;
  GF_TRY(gf_infer_rank(inference, 0, 4, shape));
  GF_TRY(gf_infer_vector(inference, 1, 2, &sizes));
  GF_TRY(gf_shape_unify(&offsets, &inference->inputs[2].shape,
                        "the needed and the given shape of offsets"));
  for (int i = 0; i < 2; i++) {
    shape->dims[1 + i] = gf_ints_has(&sizes, i) ? sizes.items[i] : GF_UNKNOWN;
    GF_REQUIRE(!gf_ints_has(&sizes, i) || sizes.items[i] >= 0, "a size of %" PRId64 " is negative",
               sizes.items[i]);
  }
  return gf_infer_same_dim(&shape->dims[0], offsets.dims[0],
                           "the numbers of images and of offsets");
}

#define GLIMPSE(name, version)                                                             \
  {                                                                                        \
    name, "input:float size:int32 offsets:float", "glimpse:float",                         \
        "centered=true normalized=true uniform_noise=true noise='uniform'", infer_glimpse, \
        .value_inputs = 1 << 1, .variant = (version)                                       \
  }

static gf_status infer_crop_and_resize(gf_inference *inference) {
  GF_PARAMS(gf_warp_params, params, inference);
  int nearest;
  GF_TRY(gf_attr_choice(inference->node, "method", "bilinear nearest", &nearest));
  params->nearest = nearest;
  params->fill_value = gf_attr_float(inference->node, "extrapolation_value");
  GF_TRY(resample_to(inference, 3));
  int64_t *count = &inference->outputs[0].shape.dims[0];
  const gf_shape *given_boxes = &inference->inputs[1].shape;
  if (gf_shape_elements(given_boxes) == 0 && gf_shape_elements(&inference->inputs[2].shape) == 0) {
    *count = 0;
    return GF_OK;
  }
  gf_shape owners;
  GF_TRY(gf_infer_rank(inference, 2, 1, &owners));
  gf_shape boxes = GF_SHAPE(owners.dims[0], 4);
  GF_TRY(gf_shape_unify(&boxes, given_boxes, "the needed and the given shape of the boxes"));
  *count = boxes.dims[0];
  return GF_OK;
}

static gf_status infer_projective_transform(gf_inference *inference) {
  GF_PARAMS(gf_warp_params, params, inference);
  const gf_node *node = inference->node;
  int nearest, fill_mode;
  GF_TRY(gf_attr_choice(node, "interpolation", "BILINEAR NEAREST", &nearest));
  GF_TRY(gf_attr_choice(node, "fill_mode", "CONSTANT REFLECT WRAP NEAREST", &fill_mode));
  *params = (gf_warp_params){.nearest = nearest, .fill_mode = fill_mode};
  GF_REQUIRE(gf_dtype_in(inference->inputs[0].dtype, GF_REAL_TYPES), "the images must be numbers");
  if (inference->input_count > 3) {
    GF_TRY(gf_infer_single(inference, 3));
  }
  GF_TRY(resample_to(inference, 2));
  const gf_shape *transforms = &inference->inputs[1].shape;
  int64_t count = gf_shape_dim(transforms, 0) == 1 ? 1 : inference->outputs[0].shape.dims[0];
  return gf_shape_unify(&GF_SHAPE(count, 8), transforms,
                        "the needed and the given shape of the transforms");
}

static gf_status infer_adjustment(gf_inference *inference) {
  GF_TRY(gf_infer_rank_between(inference, 0, 3, GF_MAX_RANK));
  for (int i = 1; i < inference->input_count; i++) {
    GF_TRY(gf_infer_single(inference, i));
  }
  return gf_infer_unchanged(inference);
}

static gf_status infer_colours(gf_inference *inference) {
  gf_shape *shape = &inference->outputs[0].shape;
  GF_TRY(gf_infer_rank_between(inference, 0, 1, GF_MAX_RANK));
  GF_TRY(inference->input_count > 1 ? infer_adjustment(inference) : gf_infer_unchanged(inference));
  return shape->rank < 0 ? GF_OK
                         : gf_infer_same_dim(&shape->dims[shape->rank - 1], 3,
                                             "the image's channels and those of a colour");
}

static gf_status infer_drawing(gf_inference *inference) {
  gf_shape *shape = &inference->outputs[0].shape, colours;
  GF_TRY(gf_infer_rank(inference, 0, 4, shape));
  int64_t channels = shape->dims[3];
  GF_REQUIRE(channels < 0 || channels == 1 || channels == 3 || channels == 4,
             "the images have %" PRId64 " channels, but must have 1, 3 or 4", channels);
  if (inference->input_count > 2) {
    GF_TRY(gf_infer_rank(inference, 2, 2, &colours));
    GF_REQUIRE(colours.dims[1] < 0 || colours.dims[1] >= channels,
               "the colours have fewer channels than the images");
  }
  return gf_shape_unify(&GF_SHAPE(shape->dims[0], GF_UNKNOWN, 4), &inference->inputs[1].shape,
                        "the needed and the given shape of the boxes");
}

#define RESIZE(name, result, attrs)                                                        \
  {                                                                                        \
    name, "images:T size:int32", "resized_images:" result, attrs, infer_resize, 0, 1 << 1, \
        GF_REAL_TYPES                                                                      \
  }
#define CENTRES "align_corners=false half_pixel_centers=false"
#define WARP_ATTRS "interpolation:string fill_mode='CONSTANT'"
#define ADJUSTED_TYPES (GF_TYPE(FLOAT) | GF_TYPE(HALF))

static gf_op rows[] = {
    RESIZE("ResizeArea", "float", "align_corners=false"),
    RESIZE("ResizeBicubic", "float", CENTRES),
    RESIZE("ResizeBilinear", "float", CENTRES),
    RESIZE("ResizeNearestNeighbor", "T", CENTRES),
    {"ScaleAndTranslate", "images:T size:int32 scale:float translation:float",
     "resized_images:float", "kernel_type='lanczos3' antialias=true", infer_scale_and_translate, 0,
     1 << 1, GF_REAL_TYPES},
    GLIMPSE("ExtractGlimpse", 1),
    GLIMPSE("ExtractGlimpseV2", 2),
    {"CropAndResize", "image:T boxes:float box_ind:int32 crop_size:int32", "crops:float",
     "method='bilinear' extrapolation_value=0.0", infer_crop_and_resize, 0, 1 << 3, GF_REAL_TYPES},
    {"ImageProjectiveTransformV2", "images:dtype transforms:float output_shape:int32",
     "transformed_images:dtype", WARP_ATTRS, infer_projective_transform, 0, 1 << 2},
    {"ImageProjectiveTransformV3",
     "images:dtype transforms:float output_shape:int32 fill_value:float",
     "transformed_images:dtype", WARP_ATTRS, infer_projective_transform, 0, 1 << 2},
    {"AdjustContrastv2", "images:T contrast_factor:float", "output:T", "T=float", infer_adjustment,
     0, 0, ADJUSTED_TYPES},
    {"AdjustHue", "images:T delta:float", "output:T", "T=float", infer_colours, 0, 0,
     ADJUSTED_TYPES},
    {"AdjustSaturation", "images:T scale:float", "output:T", "T=float", infer_colours, 0, 0,
     ADJUSTED_TYPES},
    {"RGBToHSV", "images:T", "output:T", "T=float", infer_colours, 0, 0, GF_FLOAT_TYPES},
    {"HSVToRGB", "images:T", "output:T", "T=float", infer_colours, 0, 0, GF_FLOAT_TYPES},
    {"DrawBoundingBoxes", "images:T boxes:float", "output:T", "T=float", infer_drawing, 0, 0,
     ADJUSTED_TYPES},
    {"DrawBoundingBoxesV2", "images:T boxes:float colors:float", "output:T", "T=float",
     infer_drawing, 0, 0, ADJUSTED_TYPES},
};

GF_OP_FAMILY(image, rows);
