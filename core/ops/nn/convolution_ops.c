// Convolutions: plain, grouped, depthwise, transposed, morphological, and fused with padding.
#include "core/ops/array/array_infer.h"
#include "core/ops/image/image_params.h"
#include "core/ops/nn/window.h"
#include "core/ops/op_table.h"

enum { PLANAR, VOLUMETRIC, DEPTHWISE };

static gf_status resolve_channels(int kind, int64_t filter_in, int64_t filter_out,
                                  gf_conv_params *conv) {
  int64_t *channels = &conv->window.channels;
  GF_REQUIRE(filter_in != 0, "the filter has no input channels");
  if (kind == DEPTHWISE) {
    GF_TRY(gf_infer_same_dim(channels, filter_in, "the channels of the input and the filter"));
    conv->groups = *channels;
    conv->out_channels = gf_dim_mul(*channels, filter_out);
    return GF_OK;
  }
  conv->out_channels = filter_out;
  conv->groups = GF_UNKNOWN;
  if (*channels >= 0 && filter_in > 0) {
    GF_REQUIRE(*channels > 0 && *channels % filter_in == 0,
               "the input has %" PRId64 " channels, but the filter takes %" PRId64, *channels,
               filter_in);
    conv->groups = *channels / filter_in;
    return gf_dim_divide(&filter_out, conv->groups, "the number of filters");
  }
  return GF_OK;
}

// Gives the geometry, the result's shape and the cost of convolving a tensor of that shape.
static gf_status resolve(gf_inference *inference, int kind, const gf_shape *input, int filter_input,
                         gf_conv_params *conv, gf_shape *output) {
  int rank = kind == VOLUMETRIC ? 3 : 2;
  gf_window *window = &conv->window;
  gf_shape filter;
  GF_TRY(gf_infer_rank(inference, filter_input, rank + 2, &filter));
  GF_TRY(gf_window_start(inference->node, rank, input, window));
  GF_TRY(gf_window_read(inference->node, "strides", GF_WINDOW_STRIDE, window));
  GF_TRY(gf_window_read(inference->node, "dilations", GF_WINDOW_DILATION, window));
  for (int i = 0; i < rank; i++) {
    window->axes[GF_WINDOW_AXES - rank + i].size = filter.dims[i];
  }
  GF_TRY(gf_window_finish(window));
  GF_TRY(resolve_channels(kind, filter.dims[rank], filter.dims[rank + 1], conv));
  *output = gf_window_output_shape(window, conv->out_channels);
  int64_t each = gf_dim_mul(gf_window_taps(window), kind == DEPTHWISE ? 1 : filter.dims[rank]);
  gf_infer_macs(inference, output, GF_MAX(each, 1));
  return GF_OK;
}

static gf_status infer_convolution(gf_inference *inference) {
  GF_PARAMS(gf_conv_params, conv, inference);
  return resolve(inference, inference->variant, &inference->inputs[0].shape, 1, conv,
                 &inference->outputs[0].shape);
}

// Input 0 lists the result's sizes, or just its height and width.
static gf_status read_transposed_shape(const gf_inference *inference, gf_shape *shape) {
  GF_TRY(gf_infer_rank(inference, 0, 1, NULL));
  GF_TRY(gf_infer_shape_input(inference, 0, shape));
  if (shape->rank == 2 && inference->variant == PLANAR) {
    bool channels_first = gf_streq(gf_attr_string(inference->node, "data_format"), "NCHW");
    GF_TRY(gf_shape_insert(shape, channels_first ? 0 : 2,
                           gf_shape_dim(&inference->inputs[1].shape, 2)));
    GF_TRY(gf_shape_insert(shape, 0, GF_UNKNOWN));
  }
  return GF_OK;
}

static gf_status infer_transposed(gf_inference *inference) {
  GF_PARAMS(gf_conv_params, conv, inference);
  gf_shape *result = &inference->outputs[0].shape;
  GF_TRY(read_transposed_shape(inference, result));
  const gf_shape *source = &inference->inputs[2].shape;
  if (result->rank == GF_UNKNOWN) {
    GF_TRY(gf_shape_of_rank(inference->variant == VOLUMETRIC ? 5 : 4, result));
  }
  if (result->rank > 0) {
    GF_TRY(gf_infer_same_dim(&result->dims[0], gf_shape_dim(source, 0), "the batch sizes"));
  }
  gf_shape expected;
  GF_TRY(resolve(inference, inference->variant, result, 1, conv, &expected));
  return gf_shape_unify(&expected, source,
                        "the shapes that the result convolves to and of out_backprop");
}

// The inputs are the image, maybe the size to resize it to, the paddings and the filter.
static gf_status infer_padded_convolution(gf_inference *inference) {
  GF_PARAMS(gf_padded_conv_params, params, inference);
  int filter_input = inference->input_count - 1;
  gf_shape shape;
  GF_TRY(gf_infer_rank(inference, 0, 4, &shape));
  if (filter_input == 3) {
    params->resize.align_corners = gf_attr_bool(inference->node, "resize_align_corners");
    GF_TRY(gf_infer_image_size(inference, 1, &shape));
  }
  params->resized = shape;
  params->pad.mode = GF_PAD_REFLECT;
  GF_TRY(gf_infer_padding(inference, filter_input - 1, &params->pad, &shape));
  params->padded = shape;
  return resolve(inference, PLANAR, &shape, filter_input, &params->conv,
                 &inference->outputs[0].shape);
}

static gf_status infer_dilation(gf_inference *inference) {
  GF_PARAMS(gf_pool_params, params, inference);
  gf_window *window = &params->window;
  gf_shape filter;
  GF_TRY(gf_infer_rank(inference, 1, 3, &filter));
  GF_TRY(gf_window_start(inference->node, 2, &inference->inputs[0].shape, window));
  GF_TRY(gf_window_read(inference->node, "strides", GF_WINDOW_STRIDE, window));
  GF_TRY(gf_window_read(inference->node, "rates", GF_WINDOW_DILATION, window));
  GF_TRY(gf_infer_same_dim(&window->channels, filter.dims[2],
                           "the channels of the input and the filter"));
  window->height.size = filter.dims[0];
  window->width.size = filter.dims[1];
  GF_TRY(gf_window_finish(window));
  inference->outputs[0].shape = gf_window_output_shape(window, window->channels);
  return GF_OK;
}

#define WINDOW "strides:ints padding:string "
#define ATTRS_2D WINDOW "explicit_paddings:ints=[] data_format='NHWC' dilations=[1,1,1,1]"
#define ATTRS_3D WINDOW "data_format='NDHWC' dilations=[1,1,1,1,1]"
#define CUDNN " use_cudnn_on_gpu=true"
#define CONV2D_TYPES (GF_FLOAT_TYPES | GF_TYPE(INT32))

static gf_op rows[] = {
    {"Conv2D", "input:T filter:T", "output:T", ATTRS_2D CUDNN, infer_convolution, 0, 0,
     CONV2D_TYPES, PLANAR},
    {"Conv3D", "input:T filter:T", "output:T", ATTRS_3D, infer_convolution, 0, 0, GF_FLOAT_TYPES,
     VOLUMETRIC},
    {"DepthwiseConv2dNative", "input:T filter:T", "output:T", ATTRS_2D, infer_convolution, 0, 0,
     GF_FLOAT_TYPES, DEPTHWISE},
    {"Conv2DBackpropInput", "input_sizes:int32 filter:T out_backprop:T", "output:T", ATTRS_2D CUDNN,
     infer_transposed, 0, 1 << 0, CONV2D_TYPES, PLANAR},
    {"Conv3DBackpropInputV2", "input_sizes:Tshape filter:T out_backprop:T", "output:T",
     ATTRS_3D " Tshape=int32", infer_transposed, 0, 1 << 0, GF_FLOAT_TYPES, VOLUMETRIC},
    {"DepthwiseConv2dNativeBackpropInput", "input_sizes:int32 filter:T out_backprop:T", "output:T",
     ATTRS_2D, infer_transposed, 0, 1 << 0, GF_FLOAT_TYPES, DEPTHWISE},
    {"FusedPadConv2D", "input:T paddings:int32 filter:T", "output:T", WINDOW "mode:string",
     infer_padded_convolution, 0, 1 << 1, GF_FLOAT_TYPES},
    {"FusedResizeAndPadConv2D", "input:T size:int32 paddings:int32 filter:T", "output:T",
     WINDOW "mode:string resize_align_corners=false", infer_padded_convolution, 0, 1 << 1 | 1 << 2,
     GF_FLOAT_TYPES},
    {"Dilation2D", "input:T filter:T", "output:T", WINDOW "rates:ints", infer_dilation, 0, 0,
     GF_REAL_TYPES},
};

GF_OP_FAMILY(convolution, rows);
