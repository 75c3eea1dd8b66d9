#include "core/base/memory.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "core/base/poison.h"

enum { HUGE_PAGE = 2 << 20, SPARE_SPANS = 12, SPARE_BYTES = 128 << 20, SPARE_SHARE = 16 };

struct GF_NAMED_FIELDS gf_budget {
  gf_budget *parent;
  size_t limit;
  const char *description;
  atomic_size_t used;
  atomic_size_t references;
  _Atomic int64_t successes_left;
};

typedef struct span {
  void *start;
  size_t size;
} span;

// Sits just before each block.
typedef struct GF_NAMED_FIELDS block_header {
  span memory;
  gf_budget *budget;
  size_t charge;
} block_header;

static _Thread_local struct {
  size_t size;
  size_t limit;
  const char *description;
} last_refusal;

gf_budget *gf_budget_create(gf_budget *parent, size_t limit, const char *description) {
  gf_budget *budget = malloc(sizeof *budget);
  if (budget) {
    *budget = (gf_budget){.parent = gf_budget_retain(parent),
                          .limit = limit,
                          .description = description,
                          .used = 0,
                          .references = 1,
                          .successes_left = -1};
  }
  return budget;
}

gf_budget *gf_budget_retain(gf_budget *budget) {
  if (budget) {
    atomic_fetch_add_explicit(&budget->references, 1, memory_order_relaxed);
  }
  return budget;
}

void gf_budget_release(gf_budget *budget) {
  while (budget && atomic_fetch_sub(&budget->references, 1) == 1) {
    gf_budget *parent = budget->parent;
    free(budget);
    budget = parent;
  }
}

size_t gf_budget_used(const gf_budget *budget) {
  return atomic_load(&budget->used);
}

void gf_budget_fail_after(gf_budget *budget, int64_t successes) {
  atomic_store(&budget->successes_left, successes);
}

static void refund(gf_budget *budget, const gf_budget *stop, size_t size) {
  for (; budget != stop; budget = budget->parent) {
    atomic_fetch_sub_explicit(&budget->used, size, memory_order_relaxed);
  }
}

static void *refuse(size_t size, const gf_budget *budget) {
  last_refusal.size = size;
  last_refusal.limit = budget ? budget->limit : 0;
  last_refusal.description = budget ? budget->description : NULL;
  return NULL;
}

// Never overshoots, even briefly, so one huge request cannot make another fail.
static bool reserve(gf_budget *budget, size_t size) {
  if (atomic_load_explicit(&budget->successes_left, memory_order_relaxed) >= 0 &&
      atomic_fetch_sub(&budget->successes_left, 1) == 0) {
    return false;
  }
  size_t used = atomic_load_explicit(&budget->used, memory_order_relaxed);
  do {
    if (size > budget->limit - used) {
      return false;
    }
  } while (!atomic_compare_exchange_weak(&budget->used, &used, used + size));
  return true;
}

// Large blocks that were freed last, oldest first. malloc would hand them back to the system, whose
// fresh pages cost more than most ops that fill them.
static struct {
  pthread_mutex_t lock;
  span spans[SPARE_SPANS];
  size_t count, bytes;
} spare = {PTHREAD_MUTEX_INITIALIZER};

static span take_spare(size_t index) {
  const span taken = spare.spans[index];
  memmove(&spare.spans[index], &spare.spans[index + 1], (--spare.count - index) * sizeof taken);
  spare.bytes -= taken.size;
  GF_UNPOISON(taken.start, taken.size);
  return taken;
}

static span acquire(size_t size) {
  if (size < HUGE_PAGE) {
    return (span){malloc(size), size};
  }
  span found = {NULL, size};
  pthread_mutex_lock(&spare.lock);
  for (size_t i = spare.count; i-- > 0 && !found.start;) {
    if (spare.spans[i].size >= size && spare.spans[i].size - size <= size / 8) {
      found = take_spare(i);
    }
  }
  pthread_mutex_unlock(&spare.lock);
  if (!found.start && posix_memalign(&found.start, HUGE_PAGE, size) == 0) {
    madvise(found.start, size, MADV_HUGEPAGE);
  }
  return found;
}

// Spare blocks are on no budget, so they stay a small share of the outermost one.
static void relinquish(span memory, const gf_budget *budget) {
  while (memory.size >= HUGE_PAGE && budget && budget->parent) {
    budget = budget->parent;
  }
  const size_t room = budget ? GF_MIN(budget->limit / SPARE_SHARE, SPARE_BYTES) : 0;
  if (memory.size < HUGE_PAGE || memory.size > room) {
    free(memory.start);
    return;
  }
  GF_POISON(memory.start, memory.size);
  pthread_mutex_lock(&spare.lock);
  while (spare.count == SPARE_SPANS || spare.bytes + memory.size > room) {
    free(take_spare(0).start);
  }
  spare.spans[spare.count++] = memory;
  spare.bytes += memory.size;
  pthread_mutex_unlock(&spare.lock);
}

void *gf_alloc(gf_budget *budget, size_t size) {
  size_t charge = GF_MIN(size, SIZE_MAX / 4) + sizeof(block_header) + GF_ALIGNMENT;
  for (gf_budget *level = budget; level; level = level->parent) {
    if (!reserve(level, charge)) {
      refund(budget, level, charge);
      return refuse(size, level);
    }
  }
  const span memory = acquire(charge);
  void *start = memory.start;
  if (!start) {
    refund(budget, NULL, charge);
    return refuse(size, NULL);
  }
  char *block = (char *)start + sizeof(block_header);
  block += -(uintptr_t)block % GF_ALIGNMENT;
  ((block_header *)block)[-1] =
      (block_header){.memory = memory, .budget = gf_budget_retain(budget), .charge = charge};
  GF_POISON(start, (size_t)(block - (char *)start));
  GF_POISON(block + size, (size_t)((char *)start + memory.size - block) - size);
  return block;
}

void *gf_alloc_zeroed(gf_budget *budget, size_t count, size_t size) {
  size_t total;
  void *block = gf_alloc(budget, __builtin_mul_overflow(count, size, &total) ? SIZE_MAX : total);
  return block ? memset(block, 0, total) : NULL;
}

void gf_free(void *block) {
  if (!block) {
    return;
  }
  GF_UNPOISON((block_header *)block - 1, sizeof(block_header));
  block_header header = ((block_header *)block)[-1];
  relinquish(header.memory, header.budget);
  refund(header.budget, NULL, header.charge);
  gf_budget_release(header.budget);
}

gf_status gf_no_memory(void) {
  if (!last_refusal.description) {
    return gf_error(GF_RESOURCE_EXHAUSTED, "the system has no room for %zu more bytes",
                    last_refusal.size);
  }
  return gf_error(GF_RESOURCE_EXHAUSTED, "%zu more bytes would pass the limit of %zu on %s",
                  last_refusal.size, last_refusal.limit, last_refusal.description);
}
