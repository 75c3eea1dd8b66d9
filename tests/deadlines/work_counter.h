// Counts work between polls without a clock. The code under test is compiled to report each basic
// block that it enters, and its calls of memcpy and the like report their sizes. The measure is how
// often the busiest block or call runs between two polls: a loop that never polls reaches the size
// of its data.
#pragma once

#include "core/base/context.h"

typedef struct GF_NAMED_FIELDS test_work {
  int64_t polls;
  int64_t most_turns;
  uintptr_t busiest;  // An address for addr2line.
} test_work;

// Starts to count for a copy of the context with one thread, which is cancelled at that poll, if it
// is not negative. Later polls do not count as such.
gf_context test_count_work(const gf_context *context, int64_t last_poll);
test_work test_counted_work(void);
