#include "executors/cpu/threads/team.h"

#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <time.h>

#include "core/base/bytes.h"

enum { MAX_THREADS = 256, MOST_TASKS = (1 << 24) - 1 };

// Spinning outlasts a usual tile, since a yield may give the core away for a whole time slice.
enum { SPINS = 8192, YIELDS = 4096 };

typedef struct GF_NAMED_FIELDS loop {
  const gf_context *context;
  gf_range_body *body;
  void *argument;
  int64_t first, count, grain;  // Task t starts at item first + t * grain.
} loop;

// The tasks [begin, end) that nobody has claimed, and the threads that may. The owner takes from
// the front and others from the back.
typedef union claims {
  struct {
    uint64_t begin : 24, end : 24, threads : 16;
  };
  uint64_t word;
} claims;

// A loop lasts until its claimed tasks are done, so whoever claims one may read the loop, however
// late it comes. Each queue has its own copy of that, as a cache line can take hundreds of
// nanoseconds to go from one core to another.
typedef struct GF_NAMED_FIELDS queue {
  _Alignas(GF_ALIGNMENT) _Atomic uint64_t claims;
  loop work;
  _Alignas(GF_ALIGNMENT) atomic_bool asleep;
  sem_t alarm;
} queue;

// One thread's helpers. Their parallel region is opened by a thread of its own and lasts as long as
// the team, since leaving a region means waiting for every member, even one that is not running.
typedef struct GF_NAMED_FIELDS team {
  _Atomic int64_t unfinished;
  _Alignas(GF_ALIGNMENT) int size;
  atomic_int working;  // The threads of the current run; zero between runs.
  atomic_int helpers;  // That have started.
  atomic_bool retired;
  pthread_t host;
  sem_t started;
  queue queues[];
} team;

static _Thread_local team *own_team;
static _Thread_local bool inside_loop;
static atomic_int largest_team;

// ---- Sharing a loop ----

// False once it is time to sleep instead.
static bool wait_a_little(int *turns) {
  if (*turns >= SPINS + YIELDS) {
    return false;
  }
  if (++*turns > SPINS) {
    sched_yield();
  } else {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
  }
  return true;
}

static void nap(void) {
  nanosleep(&(struct timespec){.tv_nsec = 50000}, NULL);
}

static claims read_claims(queue *tasks) {
  return (claims){.word = atomic_load_explicit(&tasks->claims, memory_order_relaxed)};
}

static bool has_tasks(queue *tasks) {
  const claims left = read_claims(tasks);
  return left.begin != left.end;
}

// Runs tasks until the queue is empty, and returns how many it claimed.
static int64_t drain(queue *tasks, bool owns, int thread) {
  int64_t claimed = 0;
  claims left = read_claims(tasks);
  while (left.begin != left.end && thread < left.threads) {
    claims rest = left;
    rest.begin += owns;
    rest.end -= !owns;
    if (!atomic_compare_exchange_weak(&tasks->claims, &left.word, rest.word)) {
      continue;
    }
    claimed++;
    const loop *work = &tasks->work;
    if (gf_context_stopped(work->context)) {
      left.word = atomic_exchange(&tasks->claims, 0);
      return claimed + left.end - left.begin;
    }
    const int64_t begin = work->first + (owns ? left.begin : rest.end) * work->grain;
    work->body(work->argument, begin, begin + GF_MIN(work->grain, work->count - begin), thread);
    left = rest;
  }
  return claimed;
}

// Ends early if the loop has, or if the next one has begun.
static void help(team *crew, int thread) {
  inside_loop = true;
  for (int i = 0; i < crew->size && (i == 0 || !has_tasks(&crew->queues[thread])); i++) {
    const int64_t claimed = drain(&crew->queues[(thread + i) % crew->size], i == 0, thread);
    if (claimed && atomic_fetch_sub(&crew->unfinished, claimed) == claimed) {
      break;
    }
  }
  inside_loop = false;
}

static gf_status share_loop(void *argument) {
  team *crew = own_team;
  loop work = *(loop *)argument;
  const int threads = GF_MIN(crew->working, work.context->threads);
  for (int64_t left = gf_ceil_div(work.count, work.grain); left > 0;) {
    const int64_t tasks = GF_MIN(left, MOST_TASKS);
    atomic_store_explicit(&crew->unfinished, tasks, memory_order_relaxed);
    for (int thread = threads - 1; thread >= 0; thread--) {
      const claims share = {{gf_ceil_div(tasks * thread, threads),
                             gf_ceil_div(tasks * (thread + 1), threads), threads}};
      if (share.begin != share.end) {
        crew->queues[thread].work = work;
        atomic_store_explicit(&crew->queues[thread].claims, share.word, memory_order_release);
      }
    }
    help(crew, 0);
    for (int turns = 0; atomic_load_explicit(&crew->unfinished, memory_order_acquire);) {
      if (!wait_a_little(&turns)) {
        nap();
      }
    }
    GF_TRY(gf_context_poll(work.context));
    left -= tasks;
    work.first += left ? tasks * work.grain : 0;
  }
  return GF_OK;
}

// ---- The helpers' lives ----

static void wake(queue *helper) {
  if (helper->asleep && atomic_exchange(&helper->asleep, false)) {
    sem_post(&helper->alarm);
  }
}

// Between runs a helper yields for about a millisecond, in case another comes, and then sleeps.
static void *stand_by(void *argument) {
  team *crew = argument;
  const int thread = ++crew->helpers;
  queue *own = &crew->queues[thread];
  for (int turns = 0; !crew->retired;) {
    const bool wanted = thread < crew->working;
    turns = wanted ? turns : GF_MAX(turns, SPINS);
    if (has_tasks(own)) {
      help(crew, thread);
      turns = 0;
    } else if (wait_a_little(&turns)) {
      continue;
    } else if (wanted) {
      nap();
    } else {
      own->asleep = true;
      if (thread >= crew->working && !crew->retired) {
        sem_wait(&own->alarm);
      }
      turns = 0;
    }
  }
  return NULL;
}

#if defined(__SANITIZE_THREAD__)  // It cannot see libgomp's synchronisation.

static void *host_helpers(void *argument) {
  team *crew = argument;
  pthread_t helpers[MAX_THREADS];
  int started = 1;
  while (started < crew->size && pthread_create(&helpers[started], NULL, stand_by, crew) == 0) {
    started++;
  }
  sem_post(&crew->started);
  while (--started > 0) {
    pthread_join(helpers[started], NULL);
  }
  return NULL;
}

#else

static void *host_helpers(void *argument) {
  team *crew = argument;
  const pthread_t host = pthread_self();
#pragma omp parallel num_threads(crew->size)
  if (pthread_equal(pthread_self(), host)) {
    sem_post(&crew->started);
  } else {
    stand_by(crew);
  }
  return NULL;
}

#endif

static void retire(void *argument) {
  team *crew = argument;
  crew->retired = true;
  for (int thread = 1; thread < crew->size; thread++) {
    wake(&crew->queues[thread]);
  }
  pthread_join(crew->host, NULL);
  gf_free(crew);
}

static pthread_key_t retirement;
static bool can_retire;

static void create_retirement(void) {
  can_retire = pthread_key_create(&retirement, retire) == 0;
}

static team *create_team(int size) {
  team *crew = gf_alloc_zeroed(NULL, 1, sizeof *crew + (size_t)size * sizeof(queue));
  if (!crew) {
    return NULL;
  }
  crew->size = size;
  sem_init(&crew->started, 0, 0);
  for (int thread = 1; thread < size; thread++) {
    sem_init(&crew->queues[thread].alarm, 0, 0);
  }
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  const bool hosted = pthread_create(&crew->host, NULL, host_helpers, crew) == 0;
  if (hosted) {
    sem_wait(&crew->started);
  }
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  if (!hosted) {
    gf_free(crew);
  }
  return hosted ? crew : NULL;
}

// Whether this thread has helpers. It gets as many as are asked for, if the system allows.
static bool find_team(int threads) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  threads = GF_MIN(threads, MAX_THREADS);
  if (!own_team || (own_team->size < threads && !own_team->working)) {
    pthread_once(&once, create_retirement);
    team *larger = can_retire ? create_team(threads) : NULL;
    if (larger) {
      if (own_team) {
        retire(own_team);
      }
      pthread_setspecific(retirement, own_team = larger);
    }
  }
  return own_team != NULL;
}

// ---- The interface ----

gf_status gf_team_run(const gf_context *context, gf_status (*work)(void *), void *argument) {
  if (context->threads <= 1 || inside_loop || !find_team(context->threads) || own_team->working) {
    return work(argument);
  }
  team *crew = own_team;
  crew->working = GF_MIN(context->threads, crew->size);
  for (int thread = 1; thread < crew->working; thread++) {
    wake(&crew->queues[thread]);
  }
  gf_status status = work(argument);
  crew->working = 0;
  return status;
}

gf_status gf_parallel_for(const gf_context *context, int64_t count, int64_t grain,
                          gf_range_body *body, void *argument) {
  grain = GF_MAX(grain, 1);
  if (count > grain && context->threads > 1 && !inside_loop && find_team(context->threads)) {
    return gf_team_run(context, share_loop,
                       &(loop){.context = context,
                               .body = body,
                               .argument = argument,
                               .first = 0,
                               .count = count,
                               .grain = grain});
  }
  for (int64_t begin = 0, end = 0; begin < count; begin = end) {
    GF_TRY(gf_context_poll(context));
    end = begin + GF_MIN(grain, count - begin);
    body(argument, begin, end, 0);
  }
  return GF_OK;
}

typedef struct GF_NAMED_FIELDS attempt {
  gf_fallible_body *body;
  void *argument;
  _Atomic gf_status failure;
} attempt;

static void try_range(void *argument, int64_t begin, int64_t end, int thread) {
  attempt *shared = argument;
  gf_status status = shared->failure ? GF_OK : shared->body(shared->argument, begin, end, thread);
  gf_status none = GF_OK;
  if (status && !atomic_compare_exchange_strong(&shared->failure, &none, status)) {
    gf_status_free(status);
  }
}

gf_status gf_parallel_try(const gf_context *context, int64_t count, int64_t grain,
                          gf_fallible_body *body, void *argument) {
  attempt shared = {.body = body, .argument = argument};
  gf_status stop = gf_parallel_for(context, count, grain, try_range, &shared);
  if (!shared.failure) {
    return stop;
  }
  gf_status_free(stop);
  return shared.failure;
}

void gf_team_start(int threads) {
  int largest = atomic_load(&largest_team);
  while (largest < threads && !atomic_compare_exchange_weak(&largest_team, &largest, threads)) {
  }
  if (threads > 1) {
    find_team(threads);
  }
}

int gf_team_size(const gf_context *context) {
  int threads = GF_MAX(context->threads, atomic_load(&largest_team));
  return GF_MIN(GF_MAX(threads, 1), MAX_THREADS);
}
