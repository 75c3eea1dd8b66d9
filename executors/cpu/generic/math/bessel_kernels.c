// From the series 9.6.10 and 9.7.1 of Abramowitz and Stegun.
#include <float.h>
#include <math.h>

#include "core/ops/math/bessel.h"
#include "executors/cpu/generic/operands.h"
#include "executors/cpu/threads/team.h"

// Gives exp(-x) I(x), for x that is not negative.
static double scaled_bessel(int order, double x) {
  const bool is_small = x < 20;  // From there on the asymptotic series reaches a double's last bit.
  double term = 1, sum = 1;
  for (int k = 1; fabs(term) > sum * DBL_EPSILON; k++) {
    term *= is_small ? x * x / (4 * k * (k + order))
                     : ((2 * k - 1) * (2 * k - 1) - 4 * order) / (8 * k * x);
    sum += term;
  }
  return is_small ? sum * exp(-x) * (order ? x / 2 : 1) : sum / sqrt(2 * M_PI * x);
}

static void compute_range(void *argument, int64_t begin, int64_t end,
                          __attribute__((unused)) int thread) {
  const gf_kernel_call *call = argument;
  const int order = call->variant & GF_BESSEL_FIRST_ORDER ? 1 : 0;
  for (int64_t i = begin; i < end; i++) {
    const double x = ((const double *)call->inputs->data)[i];
    const double size =
        scaled_bessel(order, fabs(x)) * (call->variant & GF_BESSEL_SCALED ? 1 : exp(fabs(x)));
    ((double *)call->outputs->data)[i] = order ? copysign(size, x) : size;
  }
}

static gf_status run_bessel(const gf_kernel_call *call) {
  return gf_parallel_for(call->context, gf_tensor_elements(call->inputs), gf_grain_for(64),
                         compute_range, (void *)call);
}

#define BESSEL(op) \
  { op, run_bessel, GF_TYPE(DOUBLE), true }

static const gf_kernel rows[] = {BESSEL("BesselI0"), BESSEL("BesselI1"), BESSEL("BesselI0e"),
                                 BESSEL("BesselI1e")};

GF_KERNEL_FAMILY(bessel, rows);
