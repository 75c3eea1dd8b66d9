// Image, detection and fake-quantisation ops on small tensors. The results are TensorFlow's, or
// worked by hand where it has no kernel for the CPU.
#include "tests/support/op_check.h"

TEST(images_are_resized) {
  assert_op("ResizeBilinear(uint8[1,2,2,1] 1 2 3 4; int32[2] 1 4)", "float[1,1,4,1] 1 1.5 2 2");
  assert_op("ResizeBilinear(float[1,2,2,1] 1 2 3 4; int32[2] 3 3) align_corners=true",
            "float[1,3,3,1] 1 1.5 2 2 2.5 3 3 3.5 4");
  assert_op("ResizeBilinear(float[1,1,2,3] 1 2 3 4 5 6; int32[2] 1 3) half_pixel_centers=true",
            "float[1,1,3,3] 1 2 3 2.5 3.5 4.5 4 5 6");
  assert_op(
      "ResizeNearestNeighbor(int32[1,3,2,1] 1 2 3 4 5 6; int32[2] 2 3) half_pixel_centers=true",
      "int32[1,2,3,1] 1 2 2 5 6 6");
  assert_op("ResizeNearestNeighbor(int32[1,1,4,1] 1 2 3 4; int32[2] 2 3) align_corners=true",
            "int32[1,2,3,1] 1 3 4 1 3 4");
  assert_op("ResizeBicubic(float[1,1,3,1] 1 9 2; int32[2] 1 7)",
            "float[1,1,7,1] 1 4.911092 8.584455 8.024858 4.200707 1.449698 1.448755");
  assert_op("ResizeBicubic(float[1,1,3,1] 1 9 2; int32[2] 1 5) half_pixel_centers=true",
            "float[1,1,5,1] 0.3957954 4.123436 9 4.817073 1.471321");
  assert_op("ResizeArea(float[1,2,5,1] 1 2 3 4 5 6 7 8 9 10; int32[2] 1 3)",
            "float[1,1,3,1] 3.9 5.5 7.100001");
  assert_op("ResizeArea(float[1,1,1,1] 5; int32[2] 2 2) align_corners=true",
            "float[1,2,2,1] 5 5 5 5");
  assert_op("ScaleAndTranslate(float[1,1,5,1] 1 9 2 7 4; int32[2] 1 3; float[2] 1 0.6; float[2] 0)",
            "float[1,1,3,1] 4.34936 5.247081 4.988698");
  assert_op(
      "ScaleAndTranslate(float[1,1,3,1] 1 9 2; int32[2] 1 5; float[2] 1 2; float[2] 0 1) "
      "kernel_type='mitchellcubic'",
      "float[1,1,5,1] 0 0.7528604 2.987278 7.142858 7.418307");
  assert_op_refused("ResizeBilinear(float[1,1,1,1] 0; int32[2] 0 1)", "not positive");
}

TEST(images_are_warped) {
  assert_op(
      "CropAndResize(float[2,2,2,1] 1 2 3 4 5 6 7 8; float[1,4] 0 1 0.5 -0.5; int32[1] 1; int32[2] "
      "2 3) extrapolation_value=-1.0",
      "float[1,2,3,1] 6 5.25 -1 7 6.25 -1");
  assert_op(
      "CropAndResize(float[1,2,3,1] 1 2 3 4 5 6; float[1,4] 0 0 1 1; int32[1] 0; int32[2] 1 4) "
      "method='nearest'",
      "float[1,1,4,1] 4 5 5 6");
  assert_op(
      "ImageProjectiveTransformV3(float[1,1,3,1] 1 2 3; float[1,8] 1 0 -0.5 0 1 0 0 0; int32[2] 1 "
      "4; float[] 10) interpolation='BILINEAR'",
      "float[1,1,4,1] 5.5 1.5 2.5 6.5");
  assert_op(
      "ImageProjectiveTransformV2(int32[1,1,3,1] 1 2 3; float[1,8] 1 0 -4 0 1 0 0 0; int32[2] 1 9) "
      "interpolation='NEAREST' fill_mode='REFLECT'",
      "int32[1,1,9,1] 3 3 2 1 1 2 3 3 2");
  assert_op_refused("CropAndResize(float[1,1,1,1] 0; float[1,4] 0; int32[1] 1; int32[2] 1)",
                    "box_ind has 1");
}

TEST(colours_are_changed) {
  assert_op("RGBToHSV(float[3,3] 0.8 0.2 0.4 0.1 0.5 0.3 0 0 0)",
            "float[3,3] 0.9444444 0.75 0.8 0.4166667 0.8 0.5 0 0 0");
  assert_op("HSVToRGB(float[2,3] 0.9 0.5 0.8 0.4 1 0.5)", "float[2,3] 0.8 0.4 0.6400002 0 0.5 0.2");
  assert_op("AdjustHue(float[1,1,3] 0.8 0.2 0.4; float[] -0.3)", "float[1,1,3] 0.2 0.2800002 0.8");
  assert_op("AdjustSaturation(float[1,1,3] 0.8 0.2 0.4; float[] 0.5)", "float[1,1,3] 0.8 0.5 0.6");
  assert_op("AdjustContrastv2(float[1,3,2] 1 2 3 4 5 6; float[] 2)", "float[1,3,2] -1 0 3 4 7 8");
}

TEST(boxes_are_drawn) {
  assert_op("DrawBoundingBoxes(float[1,3,4,1] 9; float[1,1,4] 0.5 -1 1 0.7)",
            "float[1,3,4,1] 9 9 9 9 1 1 1 9 1 1 1 9");
  assert_op("DrawBoundingBoxesV2(float[1,1,3,1] 9; float[1,2,4] 0 0 0 0 0 1 1 1; float[2,1] 5 6)",
            "float[1,1,3,1] 5 9 6");
}

TEST(overlapping_boxes_are_suppressed) {
  assert_op(
      "NonMaxSuppressionV3(float[3,4] 0 0 1 1 1 1.1 0 0.1 0 2 1 3; float[3] 0.8 0.9 0.3; int32[] "
      "3; float[] 0.5; float[] 0)",
      "int32[2] 1 2");
  assert_op(
      "NonMaxSuppressionV4(float[2,4] 0 0 1 1 0 2 1 3; float[2] 0.3 0.6; int32[] 3; float[] 0.5; "
      "float[] 0.3) pad_to_max_output_size=true",
      "int32[3] 1 0 0; int32[] 1");
  assert_op(
      "NonMaxSuppressionV5(float[3,4] 0 0 1 1 0 0.1 1 1.1 0 2 1 3; float[3] 0.9 0.8 0.3; int32[] "
      "3; float[] 0.5; float[] 0; float[] 0.5)",
      "int32[3] 0 1 2; float[3] 0.9 0.4096038 0.3; int32[] 3");
  assert_op(
      "CombinedNonMaxSuppression(float[1,2,1,4] 0 0 1 1 0 0.1 1 1.1; float[1,2,2] 0.9 0.1 0.8 0.7; "
      "int32[] 2; int32[] 3; float[] 0.5; float[] 0)",
      "float[1,3,4] 0 0 1 1 0 0.1 1 1 0 0 0 0; float[1,3] 0.9 0.7 0; float[1,3] 0 1 0; int32[1] 2");
  assert_op_refused("NonMaxSuppressionV2(float[1,4] 0; float[1] 0; int32[] 1; float[] 2)",
                    "outside [0, 1]");
}

TEST(floats_snap_to_a_grid) {
  assert_op("FakeQuantWithMinMaxArgs(float[4] -9 -0.3 0.5 9) min=-1.0 max=2.1 num_bits=3",
            "float[4] -0.8857142 -0.4428571 0.4428571 2.214286");
  assert_op(
      "FakeQuantWithMinMaxVars(float[3] -1 0.26 3; float[] 0.1; float[] 1) num_bits=4 "
      "narrow_range=true",
      "float[3] 0 0.2571428 0.9");
  assert_op(
      "FakeQuantWithMinMaxVarsPerChannel(float[2,2] 0.3 0.3 -2 -2; float[2] -1 0; float[2] 1 0)",
      "float[2,2] 0.2980392 0 -0.9960785 0");
  assert_op(
      "QuantizeAndDequantizeV2(float[2,2] -1 0.3 4 2.5; float[2] 0; float[2] 0) num_bits=4 axis=0",
      "float[2,2] -1 0.25 4 2.285714");
  assert_op(
      "QuantizeAndDequantizeV4(float[3] -0.5 2.5 9; float[] -4; float[] 3) num_bits=3 "
      "range_given=true round_mode='HALF_UP'",
      "float[3] 0 3 3");
}

#define IMAGE "float[1,2,3,1] 1 2 3 4 5 6; int32[2] 2 2; float[1,2] "

TEST(a_glimpse_is_filled_where_it_leaves_its_image) {
  assert_op("ExtractGlimpseV2(" IMAGE
            "1 2) centered=false normalized=false uniform_noise=false noise='zero'",
            "float[1,2,2,1] 6 0 0 0");
  assert_op("ExtractGlimpse(" IMAGE "1 2) centered=false normalized=false",
            "float[1,2,2,1] 2 3 5 6");
  assert_op("ExtractGlimpseV2(" IMAGE "0 0)", "float[1,2,2,1] 1 2 4 5");
  GF_SCRATCH(arena, test_context());
  const float *uniform = test_run_op(&arena, "ExtractGlimpseV2(" IMAGE "9 9)")->data;
  const float *gaussian =
      test_run_op(&arena, "ExtractGlimpseV2(" IMAGE "9 9) uniform_noise=false noise='gaussian'")
          ->data;
  for (int i = 0; i < 4; i++) {
    assert_true(uniform[i] > 1 && uniform[i] < 6 && uniform[i] != uniform[(i + 1) % 4]);
    assert_true(gaussian[i] >= 1 && gaussian[i] <= 6 && gaussian[i] != uniform[i]);
  }
}

RUN_TESTS(cmocka_unit_test(a_glimpse_is_filled_where_it_leaves_its_image),
          cmocka_unit_test(images_are_resized), cmocka_unit_test(images_are_warped),
          cmocka_unit_test(colours_are_changed), cmocka_unit_test(boxes_are_drawn),
          cmocka_unit_test(overlapping_boxes_are_suppressed),
          cmocka_unit_test(floats_snap_to_a_grid))
