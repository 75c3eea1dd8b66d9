#include "server/service/scheduling/batching.h"

#include "core/base/duration.h"
#include "executors/cpu/threads/pool.h"

enum {
  // How long one run may keep the others waiting, unless a full batch takes longer. It allows for a
  // new plan, and for the coarse clock of deadlines.
  LEAST_PATIENCE = 10 * GF_MILLISECOND,
  // After a run has outlasted that, its graph's runs go alone for so many times the time that was
  // lost, which bounds the loss on a graph whose runs all do.
  BACK_OFF = 10,
  LONGEST_BACK_OFF = 1000 * GF_MILLISECOND,
  // In a loop, paused runs wait this many times as long for later ones to catch up with them.
  CATCHING_UP = 4,
  // A run in a flood takes less than this, which is about three times what its transport spends.
  BRIEF_TIME = GF_MILLISECOND / 8,
  // A flood lasts this long after its graph's last batch.
  FLOOD_TIME = 10 * GF_MILLISECOND,
  // A finished run waits up to this long for others to finish, so that the worker takes the
  // scheduler's lock once for all of them.
  SETTLING_TIME = GF_MILLISECOND / 4,
};

typedef struct GF_NAMED_FIELDS batch {
  const gf_batch_host *host;
  gf_batch_group *group;
  gf_context shared;
  gf_deferred_run *runs[GF_LARGEST_BATCH];  // All paused, in the order in which they came to that.
  size_t count;
  // The first run while it lasts. Others join only until then, so that the batch comes to an end.
  const gf_deferred_run *founder;
  int64_t unsettled_since;  // When the first of the runs that await `settle` left; or zero.
} batch;

// Time in which other work had the core is no run's fault.
static int64_t time_without_core(void) {
  return gf_own_lease() ? gf_own_lease()->waited : 0;
}

static int64_t full_time(const gf_deferred_run *run) {
  return run->paused->estimate.full_batch_nanoseconds;
}

static int64_t patience_of(const gf_deferred_run *run) {
  return GF_MAX(full_time(run), LEAST_PATIENCE);
}

bool gf_run_is_in_flood(const gf_deferred_run *run, int64_t now) {
  return run->group && run->cost && run->cost < BRIEF_TIME &&
         (run->call->is_in_burst || now - run->group->joined_at < FLOOD_TIME);
}

static void settle(batch *self) {
  if (self->unsettled_since) {
    self->unsettled_since = 0;
    self->host->settle(self->host->worker);
  }
}

static void leave(batch *self, gf_deferred_run *run, gf_run_progress progress, int64_t now) {
  run->progress = progress;
  self->founder = run == self->founder ? NULL : self->founder;
  self->unsettled_since = self->unsettled_since ?: now;
}

// A run that would hold the others up is stopped, and starts again alone. It keeps no state, so
// that costs only time.
static void eject(batch *self, gf_deferred_run *run, int64_t now) {
  gf_status_free(run->status);
  run->status = GF_OK;
  self->group->resumes_at = now + GF_MIN(BACK_OFF * run->busy_time, LONGEST_BACK_OFF);
  run->group = NULL;
  run->cost = 0;
  if (run->run.profile) {
    *run->run.profile = (gf_profile){.arena = run->run.profile->arena};
  }
  leave(self, run, GF_RUN_WAITING, now);
}

// Takes a run, which is not in the list, to its next pause or to its end. While others wait for it,
// it has only so much `patience`; zero for no limit.
static void advance(batch *self, gf_deferred_run *run, int64_t patience) {
  gf_context *context = &run->call->context;
  int64_t start = gf_now();
  if (self->unsettled_since && (!patience || start - self->unsettled_since > SETTLING_TIME)) {
    settle(self);
    start = gf_now();
  }
  const int64_t deadline = context->deadline;
  const bool is_time_limited = patience && (!deadline || start + patience < deadline);
  context->deadline = is_time_limited ? start + patience : deadline;
  const int64_t waited = time_without_core();
  run->status = gf_resumable_advance(run->resumable, &run->paused);
  context->deadline = deadline;
  const int64_t now = gf_now();
  run->busy_time += now - start - (time_without_core() - waited);
  if (run->paused) {
    run->paused_at = now;
    self->runs[self->count++] = run;
  } else if (is_time_limited && gf_status_code(run->status) == GF_DEADLINE_EXCEEDED &&
             !gf_context_stopped(context)) {
    eject(self, run, now);
  } else {
    gf_deferred_run_record(run, now);
    leave(self, run, GF_RUN_COMPUTED, now);
  }
}

// Not if it would take much longer than the batch, nor if the batch might cost it its deadline.
static bool fits(const gf_deferred_run *run, int64_t patience, int64_t now) {
  const int64_t deadline = run->call->context.deadline;
  return run->paused->estimate.nanoseconds <= patience &&
         (!deadline || deadline - now > 2 * full_time(run));
}

// The runs that do not fit go on where they are, each as the first of another batch.
static void hand_back_misfits(batch *self) {
  int64_t patience = LEAST_PATIENCE;
  for (size_t i = 0; i < self->count; i++) {
    patience = GF_MAX(patience, patience_of(self->runs[i]));
  }
  const int64_t now = gf_now();
  size_t kept = 0;
  for (size_t i = 0; i < self->count; i++) {
    gf_deferred_run *run = self->runs[i];
    if (fits(run, patience, now) || (kept == 0 && i + 1 == self->count)) {
      self->runs[kept++] = run;
    } else {
      leave(self, run, GF_RUN_WAITING, now);
    }
  }
  self->count = kept;
}

static bool are_in_step(const batch *self) {
  for (size_t i = 1; i < self->count; i++) {
    if (self->runs[i]->paused->program != self->runs[0]->paused->program) {
      return false;
    }
  }
  return true;
}

// Adds waiting runs until the batch is full. The time that they take to get here counts too.
static void fill(batch *self) {
  const gf_deferred_run *oldest = self->runs[0];
  const int64_t full = full_time(oldest);
  const int64_t patience = patience_of(oldest);
  const int64_t start = gf_now();
  if (!self->founder || !are_in_step(self) || !fits(oldest, patience, start)) {
    return;
  }
  int64_t load = 0;
  for (size_t counted = 0; self->count < GF_LARGEST_BATCH;) {
    for (; counted < self->count; counted++) {
      const int64_t nanoseconds = self->runs[counted]->paused->estimate.nanoseconds;
      load += nanoseconds <= patience ? nanoseconds : 0;
    }
    const int64_t now = gf_now();
    gf_deferred_run *run = load + now - start < full && now >= self->group->resumes_at
                               ? self->host->take(self->host->worker)
                               : NULL;
    if (!run) {
      return;
    }
    run->progress = GF_RUN_IN_BATCH;
    run->started_at = now;
    run->call->context.threads = self->shared.threads;
    advance(self, run, patience);
  }
}

// The run that moved last goes on while the others stand still, so that in a loop it comes to where
// they are. If it does not, they take turns.
static const gf_deferred_run *next_to_move(const batch *self) {
  const gf_deferred_run *oldest = self->runs[0];
  return gf_now() - oldest->paused_at > CATCHING_UP * patience_of(oldest)
             ? oldest
             : self->runs[self->count - 1];
}

// Moves a run out of the list, with those that can be computed together with it.
static size_t choose(batch *self, const gf_deferred_run *next, gf_deferred_run **chosen) {
  size_t count = 0, kept = 0;
  for (size_t i = 0; i < self->count; i++) {
    gf_deferred_run *run = self->runs[i];
    if (run == next ||
        (run->paused->program == next->paused->program && full_time(run) && full_time(next))) {
      chosen[count++] = run;
    } else {
      self->runs[kept++] = run;
    }
  }
  self->count = kept;
  return count;
}

// Each run is charged its share of the time, by the estimates.
static void compute(const batch *self, gf_deferred_run *const *runs, size_t count) {
  gf_batch_member *members[GF_LARGEST_BATCH];
  double load = 0;
  for (size_t i = 0; i < count; i++) {
    members[i] = &runs[i]->paused->member;
    load += (double)runs[i]->paused->estimate.nanoseconds + 1;
  }
  const int64_t start = gf_now() - time_without_core();
  runs[0]->paused->batching->run(runs[0]->paused->program, &self->shared, members, count);
  if (count > 1) {
    self->group->joined_at = gf_now();
  }
  const double pace = (double)(gf_now() - time_without_core() - start) / load;
  for (size_t i = 0; i < count; i++) {
    gf_deferred_run *run = runs[i];
    run->busy_time += (int64_t)(pace * ((double)run->paused->estimate.nanoseconds + 1));
    run->call->batch_size = GF_MAX(run->call->batch_size, members[i]->batch_size);
  }
}

static void take_turn(batch *self) {
  fill(self);
  if (self->count > 1) {
    hand_back_misfits(self);
  }
  settle(self);
  const int64_t patience = patience_of(self->runs[0]);
  gf_deferred_run *chosen[GF_LARGEST_BATCH] = {};
  const size_t count = choose(self, next_to_move(self), chosen);
  compute(self, chosen, count);
  const bool is_alone = count + self->count == 1;
  for (size_t i = 0; i < count; i++) {
    advance(self, chosen[i], is_alone ? 0 : patience);
  }
}

void gf_batch_run(gf_deferred_run *first, const gf_batch_host *host) {
  if (!first->group) {
    gf_deferred_run_alone(first);
    return;
  }
  if (gf_run_is_in_flood(first, gf_now())) {
    first->call->context.threads = 1;
  }
  batch self = {
      .host = host, .group = first->group, .shared = first->call->context, .founder = first};
  self.shared.budget = first->call->service->budget;
  self.shared.deadline = 0;
  self.shared.cancelled = NULL;
  first->progress = GF_RUN_IN_BATCH;
  if (first->paused) {
    first->paused_at = gf_now();
    self.runs[self.count++] = first;
  } else {
    first->started_at = gf_now();
    advance(&self, first, 0);
  }
  while (self.count > 0) {
    take_turn(&self);
  }
}
