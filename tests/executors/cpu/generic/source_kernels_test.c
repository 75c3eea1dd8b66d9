// Sequences, random numbers and spectra on small tensors.
// The results are TensorFlow's, or worked by hand where it has no kernel or crashes.
#include "executors/cpu/generic/dispatch.h"
#include "tests/support/graph_builder.h"
#include "tests/support/op_check.h"

TEST(sequences_are_counted) {
  assert_op("Range(int32[] 5; int32[] -2; int32[] -3)", "int32[3] 5 2 -1");
  assert_op("Range(float[] 0; float[] 0.3; float[] 0.1)", "float[3] 0 0.1 0.2");
  assert_op("Range(int32[] -2147483648; int32[] 2147483647; int32[] 2147483647)",
            "int32[3] -2147483648 -1 2147483646");
  assert_op("LinSpace(float[] 1; float[] 2; int32[] 3)", "float[3] 1 1.5 2");
  assert_op("LinSpace(float[] 1; float[] 2; int32[] 1)", "float[1] 1");
  assert_op_refused("Range(int32[] 0; int32[] 1; int32[] 0)", "do not lead");
  assert_op_refused("Range(float[] 0; float[] inf; float[] 1)", "do not lead");
}

TEST(seeded_numbers_are_tensorflows) {
  assert_op("RandomUniform(int32[1] 5) dtype=float seed=1 seed2=2",
            "float[5] 0.4063967 0.8575996 0.05539584 0.08587229 0.4121536");
  assert_op("RandomStandardNormal(int32[1] 3) dtype=double seed=1 seed2=2",
            "double[3] 0.5810587713 -1.557429114 1.555896998");
  assert_op("TruncatedNormal(int32[1] 6) dtype=float seed=7 seed2=0",
            "float[6] 0.3536911 0.6635877 -0.9774994 0.7763615 -0.5896295 0.8460197");
  assert_op("RandomUniformInt(int32[1] 3; int64[] -5; int64[] 100) seed=1 seed2=2",
            "int64[3] 89 6 52");
  assert_op("RandomShuffle(int32[5] 1 2 3 4 5) seed=3 seed2=4", "int32[5] 2 1 5 4 3");
  assert_op("StatelessRandomUniform(int32[1] 3; int32[2] -1 5) dtype=half",
            "half[3] 0.3681640625 0.025390625 0.580078125");
  assert_op("StatelessRandomUniformV2(int32[1] 3; uint64[1] 1; uint64[2] 2 3; int32[] 3)",
            "float[3] 0.5461209 0.9233673 0.08557189");
  assert_op("StatelessMultinomial(float[1,3] 0 -inf 1; int32[] 6; int64[2] 1 2)",
            "int64[1,6] 2 2 0 2 2 2");
  assert_op_refused("RandomUniformInt(int32[1] 3; int32[] 1; int32[] 1)", "less than maxval");
}

TEST(a_seeded_op_moves_on_in_a_loop) {
  GF_SCRATCH(arena, test_context());
  GF_AUTO_MODULE(module);
  module =
      test_module("n = Placeholder() dtype=int32; y = RandomUniform(n) dtype=float seed=1 seed2=2");
  atomic_int_fast64_t position = 0;
  gf_context loop = *test_context();
  loop.random_position = &position;
  gf_tensor shape = TEST_TENSOR(&arena, GF_INT32, GF_SHAPE(1), 3);
  gf_tensor expected = TEST_TENSOR(&arena, GF_FLOAT, GF_SHAPE(3), 0.16840732097625732,
                                   0.8891061544418335, 0.5354969501495361);
  GF_AUTO_TENSOR(numbers);
  for (int turn = 0; turn < 2; turn++) {
    gf_tensor_release(&numbers);
    assert_ok(gf_cpu_evaluator.evaluate(&loop, module->graph->nodes[1], &shape, &numbers));
  }
  assert_tensors_close(&numbers, &expected, 1e-6);
}

TEST(speech_features_are_computed) {
  assert_op("AudioSpectrogram(float[8,1] 0.5 -0.25 1 0 -1 0.75 0.5 0.25) window_size=5 stride=3",
            "float[1,2,5] 0.4726441 0.8900973 1.252981 1.047687 0.6453899 0.871517 0.9957057 "
            "0.9934145 0.7692138 0.6579915");
  assert_op("AudioSpectrogram(float[3,2] 0) window_size=4 stride=1", "float[2,0,3]");
  assert_op(
      "Mfcc(float[1,1,9] 1 2 3 4 5 6 7 8 9; int32[] 8000) filterbank_channel_count=4 "
      "dct_coefficient_count=3",
      "float[1,1,3] 2.518899 -1.435307 -0.07594392");
  assert_op_refused("Mfcc(float[1,1,9] 1; int32[] 0)", "sample rate");
}

RUN_TESTS(cmocka_unit_test(sequences_are_counted), cmocka_unit_test(seeded_numbers_are_tensorflows),
          cmocka_unit_test(a_seeded_op_moves_on_in_a_loop),
          cmocka_unit_test(speech_features_are_computed))
