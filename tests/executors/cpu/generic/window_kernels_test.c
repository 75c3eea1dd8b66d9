// Convolutions, pools and normalisation on small tensors. The results are TensorFlow's, or worked
// by hand where it has no kernel for the CPU.
#include "tests/support/op_check.h"

TEST(convolutions_slide) {
  assert_op(
      "Conv2D(float[1,3,3,1] 1 2 3 4 5 6 7 8 9; float[2,2,1,1] 1 2 3 4) strides=[1,2,2,1] "
      "padding='SAME'",
      "float[1,2,2,1] 37 21 23 9");
  assert_op(
      "Conv2D(int32[1,1,5,1] 1 2 3 4 5; int32[1,2,1,1] 1 2) strides=[1,1,1,1] dilations=[1,1,3,1] "
      "padding='EXPLICIT' explicit_paddings=[0,0,0,0,2,1,0,0]",
      "int32[1,1,5,1] 4 6 9 12 3");
  assert_op(
      "Conv2D(float[1,1,1,4] 1 2 3 4; float[1,1,2,4] 1 2 3 4 5 6 7 8) strides=[1,1,1,1] "
      "padding='VALID'",
      "float[1,1,1,4] 11 14 37 44");
  assert_op(
      "Conv2D(float[1,2,1,2] 1 2 3 4; float[1,1,2,2] 1 2 3 4) strides=[1,1,1,1] padding='VALID' "
      "data_format='NCHW'",
      "float[1,2,1,2] 10 14 14 20");
  assert_op(
      "Conv3D(double[1,2,2,2,1] 1 2 3 4 5 6 7 8; double[2,1,2,1,1] 1 2 3 4) strides=[1,1,1,1,1] "
      "padding='SAME'",
      "double[1,2,2,2,1] 44 20 64 28 17 6 23 8");
  assert_op(
      "DepthwiseConv2dNative(float[1,1,2,2] 1 2 3 4; float[1,2,2,2] 1 2 3 4 5 6 7 8) "
      "strides=[1,1,1,1] padding='SAME'",
      "float[1,1,2,4] 16 20 34 40 3 6 12 16");
  assert_op(
      "Dilation2D(float[1,2,2,1] 1 2 3 4; float[2,1,1] 5 0) strides=[1,1,1,1] rates=[1,1,1,1] "
      "padding='SAME'",
      "float[1,2,2,1] 6 7 8 9");
  assert_op(
      "FusedPadConv2D(float[1,1,3,1] 1 2 3; int32[4,2] 0 0 0 0 1 1 0 0; float[1,2,1,1] 1 2) "
      "mode='REFLECT' strides=[1,1,1,1] padding='VALID'",
      "float[1,1,4,1] 4 5 8 7");
  assert_op(
      "FusedResizeAndPadConv2D(float[1,1,2,1] 1 2; int32[2] 1 3; int32[4,2] 0 0 0 0 1 0 0 0; "
      "float[1,2,1,1] 1 2) mode='SYMMETRIC' strides=[1,1,1,1] padding='VALID' "
      "resize_align_corners=true",
      "float[1,1,3,1] 3 4 5.5");
  assert_op_refused("Conv2D(float[1,1,1,3] 0; float[1,1,2,1] 0) strides=[1,1,1,1] padding='SAME'",
                    "the filter takes 2");
  assert_op_refused("Conv2D(float[1,1,1,1] 0; float[3,3,1,1] 0) strides=[1,1,1,1] padding='VALID'",
                    "does not fit");
  assert_op_refused("Conv2D(float[1,1,1,1] 0; float[1,1,1,1] 0) strides=[1,0,1,1] padding='SAME'",
                    "strides has 0");
}

TEST(transposed_convolutions_spread) {
  assert_op(
      "Conv2DBackpropInput(int32[4] 1 1 4 2; float[1,3,2,1] 1 2 3 4 5 6; float[1,1,2,1] 1 2) "
      "strides=[1,1,2,1] padding='SAME'",
      "float[1,1,4,2] 1 2 3 4 7 10 6 8");
  assert_op(
      "Conv2DBackpropInput(int32[2] 1 6; float[1,2,1,1] 1 2; float[1,1,2,1] 1 2) strides=[1,1,3,1] "
      "padding='VALID'",
      "float[1,1,6,1] 1 2 0 2 4 0");
  assert_op(
      "Conv3DBackpropInputV2(int32[5] 1 3 1 1 1; float[2,1,1,1,2] 1 2 3 4; float[1,2,1,1,2] 1 2 3 "
      "4) strides=[1,1,1,1,1] padding='VALID'",
      "float[1,3,1,1,1] 5 22 25");
  assert_op(
      "DepthwiseConv2dNativeBackpropInput(int32[4] 1 1 2 2; float[1,2,2,2] 1 2 3 4 5 6 7 8; "
      "float[1,1,1,4] 1 2 3 4) strides=[1,1,1,1] padding='VALID'",
      "float[1,1,2,2] 5 25 17 53");
  assert_op_refused(
      "Conv2DBackpropInput(int32[4] 1 1 9 1; float[1,1,1,1] 0; float[1,1,2,1] 0) strides=[1,1,2,1] "
      "padding='SAME'",
      "out_backprop");
}

TEST(pools_leave_padding_out) {
  assert_op("MaxPool(float[1,1,3,1] -1 -2 -3) ksize=[1,1,2,1] strides=[1,1,1,1] padding='SAME'",
            "float[1,1,3,1] -1 -2 -3");
  assert_op("MaxPool(float[1,1,1,4] 1 5 3 2) ksize=[1,1,1,2] strides=[1,1,1,2] padding='VALID'",
            "float[1,1,1,2] 5 3");
  assert_op("MaxPoolV2(uint8[1,2,2,1] 1 2 3 4; int32[4] 1 2 1 1; int32[4] 1) padding='VALID'",
            "uint8[1,1,2,1] 3 4");
  assert_op(
      "AvgPool(float[1,3,3,1] 1 2 3 4 5 6 7 8 9) ksize=[1,2,2,1] strides=[1,2,2,1] padding='SAME'",
      "float[1,2,2,1] 3 4.5 7.5 9");
  assert_op(
      "AvgPool3D(float[1,3,1,2,1] 1 2 3 4 5 6) ksize=[1,3,1,2,1] strides=[1,1,1,2,1] "
      "padding='SAME'",
      "float[1,3,1,1,1] 2.5 3.5 4.5");
  assert_op(
      "MaxPoolWithArgmax(float[2,1,2,2] 1 4 1 5 9 2 3 7) ksize=[1,1,2,1] strides=[1,1,1,1] "
      "padding='VALID'",
      "float[2,1,1,2] 1 5 9 7; int64[2,1,1,2] 0 3 0 3");
  assert_op(
      "MaxPoolWithArgmax(float[2,1,2,1] 1 4 9 2) ksize=[1,1,2,1] strides=[1,1,1,1] padding='VALID' "
      "include_batch_in_index=true",
      "float[2,1,1,1] 4 9; int64[2,1,1,1] 1 2");
  assert_op(
      "ExtractImagePatches(int32[1,1,3,1] 1 2 3) ksizes=[1,1,2,1] strides=[1,1,1,1] "
      "rates=[1,1,2,1] padding='SAME'",
      "int32[1,1,3,2] 0 2 1 3 2 0");
  assert_op(
      "ExtractVolumePatches(int32[1,6,1,1,1] 1 2 3 4 5 6) ksizes=[1,1,1,1,1] strides=[1,3,1,1,1] "
      "padding='SAME'",
      "int32[1,2,1,1,1] 2 5");
  assert_op(
      "Dilation2D(int8[1,1,1,1] 1; int8[2,1,1] 0) strides=[1,1,1,1] rates=[1,3,1,1] padding='SAME'",
      "int8[1,1,1,1] -128");
}

TEST(channels_are_normalised) {
  assert_op(
      "FusedBatchNorm(float[1,2,1,2] 1 2 3 4; float[2] 1 2; float[2] 0 1; float[2] 1 3; float[2] 4 "
      "9) is_training=false data_format='NCHW'",
      "float[1,2,1,2] 0 0.4999937 1 1.666663; float[2] 1 3; float[2] 4 9");
  assert_op(
      "FusedBatchNormV3(float[1,1,3,2] 1 2 4 8 16 32; float[2] 1 2; float[2] 0 1; float[0]; "
      "float[0])",
      "float[1,1,3,2] -0.925819 -0.8516395 -0.4629095 0.07418025 1.388729 3.777459; float[2] 7 14; "
      "float[2] 63 252");
  assert_op(
      "FusedBatchNormV2(float[1,1,2,1] 1 4; float[1] 1; float[1] 0; float[1] 10; float[1] 20) "
      "exponential_avg_factor=0.25",
      "float[1,1,2,1] -0.9999778 0.9999778; float[1] 8.125; float[1] 16.125");
  assert_op(
      "BatchNormWithGlobalNormalization(float[1,1,1,2] 5 9; float[2] 1 3; float[2] 3 8; float[2] 1 "
      "0; float[2] 7) variance_epsilon=1.0 scale_after_normalization=false",
      "float[1,1,1,2] 3 2");
  assert_op("LRN(float[1,1,1,4] 1 2 3 4) depth_radius=1 beta=0.75",
            "float[1,1,1,4] 0.2608474 0.2623986 0.2340347 0.3474002");
  assert_op("LRN(float[1,1,1,3] 1 2 3) bias=2.0 alpha=0.5 beta=0.3",
            "float[1,1,1,3] 0.5172818 1.034564 1.551846");
}

RUN_TESTS(cmocka_unit_test(convolutions_slide), cmocka_unit_test(transposed_convolutions_spread),
          cmocka_unit_test(pools_leave_padding_out), cmocka_unit_test(channels_are_normalised))
