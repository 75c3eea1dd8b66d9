// Runs the cases of tests/deadlines on the CPU executor, at a size of 50 million, and measures by
// how much each overruns a deadline of 200 ms. It takes some minutes:
//
//   ninja -C build-test deadline_overruns && build-test/tests/deadline_overruns [FILTER]
//
// Both times are one thread's processor time, so other work on the machine matters little.
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>
#include <time.h>

#include "executors/cpu/executor.h"
#include "tests/deadlines/cases.h"

enum { SIZE = 50 * 1000 * 1000, DEADLINE_MS = 200, ALLOWED_MS = 200 };

static gf_executors executors;
static atomic_bool passed;
static double worst;

static double processor_ms(void) {
  struct timespec time;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return (double)time.tv_sec * 1e3 + (double)time.tv_nsec / 1e6;
}

static void pass_deadline(__attribute__((unused)) int signal) {
  passed = true;
}

static void measure(const test_case *run) {
  gf_context context = *test_context();
  context.budget = gf_budget_create(NULL, (size_t)8 << 30, "memory for one case");
  context.threads = 1;
  context.cancelled = &passed;
  passed = false;
  const double start = processor_ms();
  setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_usec = DEADLINE_MS * 1000}, NULL);
  gf_status status = test_run_case(&context, &executors, run);
  const double overrun = processor_ms() - start - DEADLINE_MS;
  setitimer(ITIMER_PROF, &(struct itimerval){0}, NULL);
  printf("%7.1f ms %-18s %s\n", overrun, gf_code_name(gf_status_code(status)), run->place);
  fflush(stdout);
  worst = GF_MAX(worst, overrun);
  gf_status_free(status);
  gf_budget_release(context.budget);
}

int main(int count, char **arguments) {
  gf_executor *cpu;
  assert_ok(gf_cpu_executor_create(&cpu));
  assert_ok(gf_executors_add(&executors, cpu));
  signal(SIGPROF, pass_deadline);
  test_visit_cases(count > 1 ? arguments[1] : "", SIZE, measure);
  printf("The worst overrun is %.1f ms.\n", worst);
  return worst <= ALLOWED_MS ? EXIT_SUCCESS : EXIT_FAILURE;
}
