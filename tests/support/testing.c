#include "tests/support/testing.h"

#include <inttypes.h>
#include <math.h>

#include "executors/cpu/generic/dispatch.h"

void test_check_status(gf_status status, gf_code code, const char *text, const char *file,
                       int line) {
  bool expected = gf_status_code(status) == code && strstr(gf_status_message(status), text);
  if (!expected) {
    print_error("expected %s \"%s\", got %s \"%s\"\n", gf_code_name(code), text,
                gf_code_name(gf_status_code(status)), gf_status_message(status));
  }
  gf_status_free(status);
  if (!expected) {
    _fail(file, line);
  }
}

static double finite_rms(const gf_tensor *tensor) {
  double sum = 0;
  int64_t count = 0;
  for (int64_t i = 0; i < gf_tensor_elements(tensor); i++) {
    double value = gf_tensor_real(tensor, i);
    sum += isfinite(value) ? value * value : 0;
    count += isfinite(value) != 0;
  }
  return count ? sqrt(sum / (double)count) : 0;
}

void test_check_tensors(const gf_tensor *got, const gf_tensor *expected, double tolerance,
                        const char *file, int line) {
  if (got->dtype != expected->dtype || !gf_shape_equal(&got->shape, &expected->shape)) {
    print_error("got %s%s, expected %s%s\n", gf_dtype_name(got->dtype), GF_SHAPE_TEXT(&got->shape),
                gf_dtype_name(expected->dtype), GF_SHAPE_TEXT(&expected->shape));
    _fail(file, line);
  }
  if (gf_tensor_equal(got, expected)) {
    return;
  }
  double rms = finite_rms(expected);
  for (int64_t i = 0; i < gf_tensor_elements(got); i++) {
    double a = gf_tensor_real(got, i), b = gf_tensor_real(expected, i);
    bool close =
        isfinite(b) ? fabs(a - b) <= tolerance * (fabs(b) + rms) : a == b || (isnan(a) && isnan(b));
    if (!close) {
      print_error("element %" PRId64 " is %.9g, expected %.9g\n", i, a, b);
      _fail(file, line);
    }
  }
  // Doubles cannot show every difference between strings, wide integers or complex numbers.
  if (!gf_dtype_in(got->dtype, GF_FLOAT_TYPES) && (tolerance == 0 || got->dtype == GF_STRING)) {
    print_error("the tensors' bits differ\n");
    _fail(file, line);
  }
}

const gf_context *test_context(void) {
  static gf_context context = {
      .limits = &gf_default_limits, .threads = 2, .evaluator = &gf_cpu_evaluator};
  if (!context.budget) {
    context.budget = gf_budget_create(NULL, (size_t)2 << 30, "memory for a test");
  }
  return &context;
}

static uint64_t next_random(uint64_t *seed) {
  *seed = *seed * 6364136223846793005ULL + 1442695040888963407ULL;
  uint64_t mixed = (*seed ^ *seed >> 32) * 0xd6e8feb86659fd93ULL;
  return mixed ^ mixed >> 32;
}

int64_t test_random_below(uint64_t *seed, int64_t bound) {
  return (int64_t)(next_random(seed) % (uint64_t)bound);
}

double test_random_between(uint64_t *seed, double low, double high) {
  return low + (high - low) * (double)(next_random(seed) >> 11) * 0x1p-53;
}

gf_tensor test_tensor(gf_arena *arena, gf_dtype dtype, gf_shape shape, const double *values,
                      size_t count) {
  gf_tensor tensor;
  assert_ok(gf_tensor_in_arena(arena, dtype, &shape, &tensor));
  assert_int_equal(count, gf_tensor_elements(&tensor));
  for (size_t i = 0; i < count; i++) {
    gf_tensor_set_real(&tensor, (int64_t)i, values[i]);
  }
  return tensor;
}

gf_tensor test_random_tensor(gf_arena *arena, uint64_t *seed, gf_dtype dtype, gf_shape shape,
                             double low, double high) {
  gf_tensor tensor;
  assert_ok(gf_tensor_in_arena(arena, dtype, &shape, &tensor));
  for (int64_t i = gf_tensor_elements(&tensor) - 1; i >= 0; i--) {
    double value = test_random_between(seed, low, high);
    gf_tensor_set_real(&tensor, i, gf_dtype_in(dtype, GF_FLOAT_TYPES) ? value : floor(value));
  }
  return tensor;
}
