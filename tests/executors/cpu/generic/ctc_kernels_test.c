// The CTC decoders, against the definition: a sequence of labels is as likely as all the alignments
// that collapse to it.
#include <math.h>

#include "tests/executors/cpu/generic/threaded_op.h"
#include "tests/support/op_check.h"

#define LOGITS "float[4,2,3] 1 0 0  0 0 2  3 0 0  0 4 0  0 0 1  9 0 0  2 0 0  9 0 0; int32[2] 4 2)"

TEST(the_greedy_decoder_takes_each_step_s_best) {
  assert_op("CTCGreedyDecoder(" LOGITS " merge_repeated=true",
            "int64[3,2] 0 0 0 1 1 0; int64[3] 0 0 1; int64[2] 2 2; float[2,1] -7 -6");
  assert_op("CTCGreedyDecoder(" LOGITS, "int64[4,2] 0 0 0 1 0 2 1 0; int64[4] 0 0 0 1");
  assert_op("CTCGreedyDecoder(" LOGITS " blank_index=0", "int64[3,2] 0 0 1 0 1 1; int64[3] 2 2 1");
  assert_op_refused("CTCGreedyDecoder(float[1,1,2] 0; int32[1] 2)", "has length 2");
}

enum { STEPS = 6, CLASSES = 3, BLANK = CLASSES - 1, ALIGNMENTS = 729, PATHS = 3 };

// Sequences are numbered in base CLASSES, with digits from 1.
static void weigh_sequences(const double *logits, double *odds) {
  for (int alignment = 0; alignment < ALIGNMENTS; alignment++) {
    int sequence = 0, previous = BLANK;
    double chance = 1;
    for (int step = 0, rest = alignment; step < STEPS; step++, rest /= CLASSES) {
      const int label = rest % CLASSES;
      const double *row = logits + step * CLASSES;
      chance *= exp(row[label]) / (exp(row[0]) + exp(row[1]) + exp(row[2]));
      sequence = label == BLANK || label == previous ? sequence : sequence * CLASSES + label + 1;
      previous = label;
    }
    odds[sequence] += chance;
  }
}

TEST(a_wide_beam_finds_the_likeliest_sequences) {
  for (uint64_t trial = 0; trial < 20; trial++) {
    GF_SCRATCH(arena, test_context());
    uint64_t seed = trial;
    const gf_tensor logits =
        test_random_tensor(&arena, &seed, GF_DOUBLE, GF_SHAPE(STEPS, 1, CLASSES), -3, 3);
    const gf_tensor length = TEST_TENSOR(&arena, GF_INT32, GF_SHAPE(1), STEPS);
    const gf_tensor *outputs =
        run_on(&arena, "CTCBeamSearchDecoder(a, b) beam_width=200 top_paths=3 merge_repeated=false",
               logits, length, length);
    double odds[ALIGNMENTS] = {0};
    weigh_sequences(logits.data, odds);
    for (int path = 0; path < PATHS; path++) {
      int64_t sequence = 0;
      for (int64_t i = 0; i < gf_tensor_elements(&outputs[PATHS + path]); i++) {
        sequence = sequence * CLASSES + gf_tensor_int(&outputs[PATHS + path], i) + 1;
      }
      assert_true(fabs(log(odds[sequence]) - gf_tensor_real(&outputs[3 * PATHS], path)) < 1e-6);
      for (int other = 0; other < ALIGNMENTS; other++) {
        assert_true(odds[other] <= odds[sequence]);
      }
      odds[sequence] = 0;
    }
  }
}

#define TWICE "CTCBeamSearchDecoder(float[3,1,2] 9 0 0 9 9 0; int32[1] 3) beam_width=2 "

TEST(a_beam_merges_repeats_if_asked) {
  assert_op(TWICE "top_paths=1", "int64[1,2] 0 0; int64[1] 0");
  assert_op(TWICE "top_paths=1 merge_repeated=false", "int64[2,2] 0 0 0 1; int64[2] 0 0");
  assert_op_refused(TWICE "top_paths=3", "from 1 to beam_width");
}

RUN_TESTS(cmocka_unit_test(the_greedy_decoder_takes_each_step_s_best),
          cmocka_unit_test(a_wide_beam_finds_the_likeliest_sequences),
          cmocka_unit_test(a_beam_merges_repeats_if_asked))
