#include "tests/deadlines/work_counter.h"

#include "core/base/polling.h"
#include "core/tensor/convert.h"

enum { SITES = 1 << 21, CODE_A_SITE = 4 };  // No two calls are closer than that many bytes.

extern const char __executable_start[];

static struct { uint32_t period, turns; } sites[SITES];
static uint32_t period;  // Between two polls.
static test_work work;
static int64_t cancelling_poll;
static atomic_bool cancelled;
static int releasing;

static inline void count(const void *caller, size_t turns) {
  const uintptr_t address = (uintptr_t)caller - (uintptr_t)__executable_start;
  const size_t at = address / CODE_A_SITE % SITES;
  sites[at].turns =
      (sites[at].period == period ? sites[at].turns : 0) + (releasing ? 0 : (uint32_t)turns);
  sites[at].period = period;
  if (__builtin_expect(sites[at].turns > work.most_turns, 0)) {
    work.most_turns = sites[at].turns;
    work.busiest = address - 1;
  }
}

gf_context test_count_work(const gf_context *context, int64_t last_poll) {
  work = (test_work){};
  period++;
  cancelling_poll = last_poll;
  cancelled = false;
  gf_unpolled_work = 0;
  gf_context counted = *context;
  counted.threads = 1;
  counted.cancelled = &cancelled;
  return counted;
}

test_work test_counted_work(void) {
  return work;
}

// A poll of some other context would not notice the deadline.
static void note_poll(const gf_context *context) {
  if (context->cancelled == &cancelled && !cancelled) {
    cancelled = work.polls++ == cancelling_poll;
    period++;
  }
}

void __sanitizer_cov_trace_pc(void) {
  count(__builtin_return_address(0), 1);
}

// The linker sends calls of each `name` here: tests.cmake reads the names from these lines.
#define WRAP(result, name, parameters, arguments, before) \
  result __real_##name parameters;                        \
  result __wrap_##name parameters {                       \
    before;                                               \
    return __real_##name arguments;                       \
  }
#define TURNS(turns) count(__builtin_return_address(0), (size_t)(turns))
#define BYTES(size) TURNS((size) / GF_BYTES_A_STEP)

// clang-format off
WRAP(bool, gf_context_stopped, (const gf_context *c), (c), note_poll(c))
WRAP(gf_status, gf_context_poll, (const gf_context *c), (c), note_poll(c))
WRAP(void *, memcpy, (void *a, const void *b, size_t n), (a, b, n), BYTES(n))
WRAP(void *, memmove, (void *a, const void *b, size_t n), (a, b, n), BYTES(n))
WRAP(void *, memset, (void *a, int b, size_t n), (a, b, n), BYTES(n))
WRAP(int, memcmp, (const void *a, const void *b, size_t n), (a, b, n), BYTES(n))
WRAP(void *, memchr, (const void *a, int b, size_t n), (a, b, n), BYTES(n))
WRAP(uint64_t, gf_hash, (uint64_t a, const void *b, size_t n), (a, b, n), BYTES(n))
WRAP(void, gf_convert, (gf_dtype a, void *b, gf_dtype c, const void *d, int64_t n), (a, b, c, d, n), TURNS(n))
// clang-format on

// Giving memory back cannot stop, so it does not count.
void __real_gf_values_release(void *values, size_t total);
void __wrap_gf_values_release(void *values, size_t total) {
  releasing++;
  __real_gf_values_release(values, total);
  releasing--;
}
