// The expected values are those of TensorFlow 2.18.
#include "tests/support/op_check.h"

TEST(each_mode_converts_as_tensorflow_does) {
  assert_op(
      "QuantizeV2(float[5] -2.2 -0.3 0 0.81 3.5; float[] -1; float[] 3) T=quint8 "
      "mode='MIN_COMBINED'",
      "quint8[5] 0 45 64 115 255; float[] -1; float[] 3");
  assert_op("Dequantize(quint8[3] 0 5 127; float[] -1; float[] 3) mode='MIN_COMBINED'",
            "float[3] -1 -0.92156863 0.99215698");
  assert_op(
      "QuantizeV2(float[5] -2.2 -0.3 0 0.81 3.5; float[] -1; float[] 3) T=qint8 "
      "mode='MIN_COMBINED'",
      "qint8[5] -128 -83 -64 -13 127; float[] -1; float[] 3");
  assert_op("Dequantize(qint8[3] 0 5 127; float[] -1; float[] 3) mode='MIN_COMBINED'",
            "float[3] 1.0078433 1.0862746 3");
  assert_op(
      "QuantizeV2(float[5] -2.2 -0.3 0 0.81 3.5; float[] -1; float[] 3) T=quint8 mode='MIN_FIRST'",
      "quint8[5] 0 45 64 116 255; float[] -1; float[] 3");
  assert_op("Dequantize(quint8[3] 0 5 127; float[] -1; float[] 3) mode='MIN_FIRST'",
            "float[3] -1.0039216 -0.92549026 0.98823535");
  assert_op(
      "QuantizeV2(float[5] -2.2 -0.3 0 0.81 3.5; float[] -1; float[] 3) T=qint8 mode='MIN_FIRST'",
      "qint8[5] -128 -83 -64 -12 127; float[] -1; float[] 3");
  assert_op("Dequantize(qint8[3] 0 5 127; float[] -1; float[] 3) mode='MIN_FIRST'",
            "float[3] 1.0039216 1.082353 2.9960785");
  assert_op(
      "QuantizeV2(float[5] -2.2 -0.3 0 0.81 3.5; float[] -1; float[] 3) T=quint8 mode='SCALED'",
      "quint8[5] 0 0 0 69 255; float[] 0; float[] 3");
  assert_op("Dequantize(quint8[3] 0 5 127; float[] -1; float[] 3) mode='SCALED'",
            "float[3] 0 0.05882353 1.4941176");
  assert_op(
      "QuantizeV2(float[5] -2.2 -0.3 0 0.81 3.5; float[] -1; float[] 3) T=qint8 mode='SCALED'",
      "qint8[5] -93 -13 0 34 127; float[] -3.023622; float[] 3");
  assert_op("Dequantize(qint8[3] 0 5 127; float[] -1; float[] 3) mode='SCALED'",
            "float[3] 0 0.11811024 3");
  assert_op(
      "QuantizeV2(float[2,2] 1 -1 0.3 5; float[2] -1 -6; float[2] 1 2) T=qint16 mode='SCALED' "
      "axis=1 narrow_range=true",
      "qint16[2,2] 32767 -5461 9830 27306; float[2] -1 -6; float[2] 1 6");
  assert_op("QuantizeV2(float[2] 2 2; float[] 2; float[] 2) T=quint8 mode='MIN_FIRST'",
            "quint8[2] 255 255; float[] 0; float[] 2");
}

TEST(ops_on_codes_keep_tensorflows_offsets) {
  assert_op("RequantizationRange(qint32[3] -50000000 7 900000000; float[] -8; float[] 8)",
            "float[] -0.18626451; float[] 3.3527613");
  assert_op(
      "Requantize(qint32[3] -50000000 7 900000000; float[] -8; float[] 8; float[] -1; float[] 4) "
      "out_type=quint8",
      "quint8[3] 42 51 222; float[] -1; float[] 4");
  assert_op(
      "QuantizeDownAndShrinkRange(qint32[3] -50000000 7 900000000; float[] -8; float[] 8) "
      "out_type=quint8",
      "quint8[3] 0 13 255; float[] -0.18626451; float[] 3.3527613");
  assert_op(
      "QuantizedConv2D(quint8[1,2,3,1] 0 10 255 77 130 9; quint8[1,2,1,1] 3 200; float[] -1; "
      "float[] 1; float[] -2; float[] 5) strides=[1,1,1,1] padding='SAME'",
      "qint32[1,2,3,1] -6026 24389 -8890 3824 -15253 8330; float[] -462357.16; float[] 462357.16");
  assert_op(
      "QuantizedMatMul(quint8[2,1] 4 250; quint8[2,2] 1 2 200 9; float[] -1; float[] 3; float[] "
      "-2; float[] 5) transpose_a=true",
      "qint32[1,2] 27942 -7644; float[] -924714.31; float[] 924714.31");
  assert_op(
      "QuantizedBiasAdd(quint8[2,2] 4 250 0 99; quint8[2] 1 200; float[] -1; float[] 3; float[] "
      "-2; float[] 5) out_type=qint32",
      "qint32[2,2] -9560 20985 -9766 13223; float[] -655360; float[] 655360");
  assert_op(
      "QuantizedAdd(quint8[2,2] 4 250 0 99; quint8[2] 1 200; float[] -1; float[] 3; float[] -2; "
      "float[] 5)",
      "qint32[2,2] -76485 167901 -78129 105840; float[] -81920; float[] 81920");
  assert_op(
      "QuantizedMul(quint8[2,2] 4 250 0 99; quint8[2] 1 200; float[] -1; float[] 3; float[] -2; "
      "float[] 5)",
      "qint32[2,2] 4320 23622 4608 4445; float[] -924714.31; float[] 924714.31");
  assert_op("QuantizedRelu(quint8[1,2,3,1] 0 10 255 77 130 9; float[] -3; float[] 9)",
            "quint8[1,2,3,1] 64 64 255 77 130 64; float[] -3; float[] 9");
  assert_op("QuantizedRelu6(quint8[1,2,3,1] 0 10 255 77 130 9; float[] -3; float[] 9)",
            "quint8[1,2,3,1] 64 64 192 77 130 64; float[] -3; float[] 9");
  assert_op(
      "QuantizedMaxPool(quint8[1,2,3,1] 0 10 255 77 130 9; float[] -3; float[] 9) ksize=[1,2,2,1] "
      "strides=[1,2,2,1] padding='SAME'",
      "quint8[1,1,2,1] 130 255; float[] -3; float[] 9");
  assert_op(
      "QuantizedAvgPool(quint8[1,2,3,1] 0 10 255 77 130 9; float[] -3; float[] 9) ksize=[1,2,2,1] "
      "strides=[1,2,2,1] padding='SAME'",
      "quint8[1,1,2,1] 54 132; float[] -3; float[] 9");
  assert_op(
      "QuantizedReshape(quint8[1,2,3,1] 0 10 255 77 130 9; int32[1] -1; float[] -3; float[] 9)",
      "quint8[6] 0 10 255 77 130 9; float[] -3; float[] 9");
  assert_op(
      "QuantizedResizeBilinear(quint8[1,2,3,1] 0 10 255 77 130 9; int32[2] 1 6; float[] -3; "
      "float[] 9)",
      "quint8[1,1,6,1] 0 5 10 133 255 255; float[] -3; float[] 9");
  assert_op(
      "QuantizedConcat(int32[] 0; quint8[2] 0 200; quint8[1] 77; float[] -1; float[] -4; float[] "
      "3; float[] 2)",
      "quint8[3] 109 224 66; float[] -4; float[] 3");
  assert_op("QuantizedInstanceNorm(quint8[1,2,3,1] 0 10 255 77 130 9; float[] -3; float[] 9)",
            "quint8[1,2,3,1] 0 10 255 77 130 9; float[] -0.88283014; float[] 1.9253407");
}

TEST(bad_ranges_are_refused) {
  assert_op_refused("QuantizeV2(float[1] 0; float[] 2; float[] 1) T=quint8", "below its minimum");
  assert_op_refused("QuantizedRelu(quint8[1] 0; float[2] 0; float[] 1)", "");
  assert_op_refused("Dequantize(quint8[2,3] 0; float[2] 0; float[2] 1) axis=1", "ranges");
  assert_op_refused(
      "Requantize(qint32[1] 0; float[] -1; float[] 1; float[] 1; float[] 2) out_type=quint8",
      "at or below zero");
}

RUN_TESTS(cmocka_unit_test(each_mode_converts_as_tensorflow_does),
          cmocka_unit_test(ops_on_codes_keep_tensorflows_offsets),
          cmocka_unit_test(bad_ranges_are_refused))
