// The integer program's scalar arithmetic against plain double precision.
#include "core/integer/program/arithmetic.h"

#include <math.h>

#include "core/integer/lowering/grid.h"
#include "core/integer/program/ranges.h"
#include "tests/support/testing.h"

TEST(scaling_is_within_a_twenty_fifth_of_a_step) {
  uint64_t seed = 1;
  double total_error = 0;
  const int count = 100000;
  for (int i = 0; i < count; i++) {
    double factor = exp2(test_random_between(&seed, -20, -7)) * (i % 2 ? 1 : -1);
    double offset = test_random_between(&seed, -100, 300);
    gf_qscaling scaling = gf_scaling_of(factor, offset, GF_Q_MAX_FRACTION);
    int32_t sum = (int32_t)((test_random_between(&seed, 1, 254) - offset) / factor);
    // Half a unit makes up for the last rounding, which takes halves up.
    double got = (gf_q_scale((uint32_t)sum, &scaling) + 0.5) / (1 << GF_Q_MAX_FRACTION);
    double error = got - (sum * factor + offset);
    assert_true(fabs(error) < 0.04);
    total_error += error;
  }
  assert_true(fabs(total_error / count) < 0.001);
}

TEST(sums_beyond_the_codes_saturate) {
  gf_qop op = {.fraction = GF_Q_MAX_FRACTION, .high = 255};
  gf_qscaling scaling = gf_scaling_of(0x1p-10, 3, op.fraction);
  assert_int_equal(gf_q_round(gf_q_scale(1000000000, &scaling), &op), 255);
  assert_int_equal(gf_q_round(gf_q_scale((uint32_t)-1000000000, &scaling), &op), 0);
}

// Symmetric ranges put zero on a tie, where single precision often goes the other way.
TEST(offsets_equal_those_of_double_precision) {
  uint64_t seed = 2;
  for (int i = 0; i < 100000; i++) {
    float max = (float)exp2(test_random_between(&seed, -20, 20));
    float min = i % 2 ? -max : (float)(max * test_random_between(&seed, -3, 0.9));
    float value = i % 3 ? 0 : (float)(max * test_random_between(&seed, -2, 2));
    double scale = 256 / ((max - min) * (256 / 255.0));
    assert_int_equal(gf_qrange_code((gf_qrange){min, max}, value),
                     (int32_t)(round(value * scale) - round(min * scale)));
  }
}

RUN_TESTS(cmocka_unit_test(scaling_is_within_a_twenty_fifth_of_a_step),
          cmocka_unit_test(sums_beyond_the_codes_saturate),
          cmocka_unit_test(offsets_equal_those_of_double_precision))
