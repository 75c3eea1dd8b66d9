#include "server/service/scheduling/scheduler.h"

#include <pthread.h>
#include <semaphore.h>
#include <time.h>

#include "core/base/accounting.h"
#include "core/base/duration.h"
#include "core/base/thread.h"
#include "executors/cpu/threads/pool.h"
#include "executors/cpu/threads/team.h"
#include "server/service/pressure.h"
#include "server/service/scheduling/batching.h"

enum {
  // How long an inline call may keep its thread before it is handed to a worker.
  INLINE_TIME = GF_MILLISECOND,
  // Past so many jobs in one turn, a transport's thread is what holds requests up.
  FEW_JOBS = 4,
  // While jobs wait, how often the timer looks whether tasks have become overdue.
  QUEUE_CHECK_TIME = 5 * GF_MILLISECOND,
  CLIENT_CHECK_TIME = 50 * GF_MILLISECOND,
  // A client may close its side once it has sent its request, so brief work is never cancelled.
  HANG_UP_GRACE = 200 * GF_MILLISECOND,
};

// What the timer has to look after. It slows down only after a whole period without the need, so
// that a stream of requests does not have to wake it.
typedef enum vigilance { NOTHING, RUNNING_JOBS, WAITING_JOBS } vigilance;

typedef struct GF_NAMED_FIELDS worker {
  gf_scheduler *scheduler;
  pthread_t thread;
  sem_t wake;  // Posted once for each task that another thread gives it, and once to stop it.
  bool is_busy;
  gf_task task;
  struct worker *next_to_wake;
} worker;

struct GF_NAMED_FIELDS gf_scheduler {
  gf_service *service;
  pthread_mutex_t lock;
  gf_queue queue;
  worker *workers;
  int started;
  bool stopping;

  pthread_t timer;
  bool has_timer;
  pthread_cond_t timer_wake;
  vigilance watching, needed;
};

// What is left to do once the lock has been released.
typedef struct GF_NAMED_FIELDS aftermath {
  gf_tickets finished;
  worker *to_wake;
} aftermath;

static gf_job *job_of(const gf_ticket *ticket) {
  return (gf_job *)((char *)ticket - offsetof(gf_job, ticket));
}

static void lock(gf_scheduler *self, aftermath *after) {
  *after = (aftermath){.finished = TAILQ_HEAD_INITIALIZER(after->finished)};
  pthread_mutex_lock(&self->lock);
}

static void unlock(gf_scheduler *self, aftermath *after) {
  pthread_mutex_unlock(&self->lock);
  for (worker *woken = after->to_wake, *next; woken; woken = next) {
    next = woken->next_to_wake;
    sem_post(&woken->wake);
  }
  for (gf_ticket *ticket = TAILQ_FIRST(&after->finished), *next; ticket; ticket = next) {
    next = TAILQ_NEXT(ticket, links);
    job_of(ticket)->done(job_of(ticket)->argument);
  }
}

gf_status gf_shutting_down(void) {
  return gf_error(GF_UNAVAILABLE, "the server is shutting down");
}

static gf_status attempt(void *argument) {
  gf_job *job = argument;
  gf_call *call = job->call;
  gf_deferred_run *run = call->deferred;
  call->deferred = NULL;
  if (!run) {
    gf_call_reset(call);
  }
  gf_json_enter(&call->arena);
  gf_status status = run ? gf_deferred_run_finish(run) : job->attempt(job->argument);
  gf_json_enter(NULL);
  return status;
}

static _Thread_local int jobs_in_turn;

void gf_transport_begin_turn(void) {
  jobs_in_turn = 0;
}

static bool has_free_core(gf_scheduler *self) {
  const gf_queue *queue = &self->queue;
  pthread_mutex_lock(&self->lock);
  const bool is_free = queue->running_count < GF_MIN(queue->cores, queue->max_tasks) &&
                       queue->waiting_count < queue->max_waiting;
  pthread_mutex_unlock(&self->lock);
  return is_free;
}

bool gf_scheduler_try_inline(gf_scheduler *self, gf_job *job) {
  gf_call *call = job->call;
  call->is_in_burst = ++jobs_in_turn > FEW_JOBS && has_free_core(self);
  call->is_inline = call->may_defer = true;
  call->context.threads = 1;
  call->context.deadline = call->start + INLINE_TIME;
  gf_status status = attempt(job);
  call->is_inline = false;
  call->context.deadline = call->deadline;
  const gf_code code = gf_status_code(status);
  if (call->postponed || code == GF_DEADLINE_EXCEEDED || code == GF_RESOURCE_EXHAUSTED) {
    gf_status_free(status);
    gf_call_reset(call);
    return false;
  }
  job->failure = status;
  return !call->deferred;
}

static void *work(void *argument);

static gf_status add_worker(gf_scheduler *self) {
  worker *added = &self->workers[self->started];
  *added = (worker){.scheduler = self};
  sem_init(&added->wake, 0, 0);
  GF_TRY(gf_thread_start(&added->thread, "a worker", work, added));
  self->started++;
  return GF_OK;
}

// The first idle one, whose memory is the likeliest to be in the caches.
static worker *find_idle_worker(gf_scheduler *self) {
  int index = 0;
  while (index < self->started && self->workers[index].is_busy) {
    index++;
  }
  if (index == self->started) {
    gf_status_free(add_worker(self));  // Without one, jobs wait for the workers that there are.
  }
  return index < self->started ? &self->workers[index] : NULL;
}

static void need_timer(gf_scheduler *self, vigilance needed) {
  self->needed = GF_MAX(self->needed, needed);
  if (needed > self->watching) {
    self->watching = needed;
    pthread_cond_signal(&self->timer_wake);
  }
}

// Starts the jobs that may start. The first goes to `awake`, which may be null.
static void dispatch(gf_scheduler *self, int64_t now, worker *awake, aftermath *after) {
  for (gf_ticket *next; (next = gf_queue_next(&self->queue, now)); awake = NULL) {
    worker *chosen = awake ?: find_idle_worker(self);
    if (!chosen) {
      break;
    }
    chosen->is_busy = true;
    gf_queue_start(&self->queue, next, now, &chosen->task);
    if (!awake) {
      chosen->next_to_wake = after->to_wake;
      after->to_wake = chosen;
    }
  }
  need_timer(self, self->queue.waiting_count   ? WAITING_JOBS
                   : self->queue.running_count ? RUNNING_JOBS
                                               : NOTHING);
}

static void write_ticket(gf_job *job, int64_t now) {
  const gf_deferred_run *run = job->call->deferred;
  job->ticket = (gf_ticket){.flow = job->call->flow, .queued_at = now};
  if (run) {
    job->ticket.cost = run->cost;
    job->ticket.group = run->group;
    job->ticket.is_in_flood = gf_run_is_in_flood(run, now);
  }
}

static void fail(gf_job *job, gf_status failure, aftermath *after) {
  job->failure = failure;
  TAILQ_INSERT_TAIL(&after->finished, &job->ticket, links);
}

static void fail_waiting(gf_scheduler *self, gf_ticket *ticket, gf_status failure,
                         aftermath *after) {
  gf_job *job = job_of(ticket);
  gf_queue_remove(&self->queue, ticket);
  job->call->queue_time += gf_now() - job->ticket.queued_at;
  fail(job, failure, after);
}

// A job that has a run left was admitted before, so it waits again whether there is room or not.
// One that a batch has handed back keeps its turn.
static void release_job(gf_scheduler *self, gf_job *job, int64_t now, aftermath *after) {
  const gf_deferred_run *run = job->call->deferred;
  const uint64_t round = job->ticket.round;
  if (!run) {
    TAILQ_INSERT_TAIL(&after->finished, &job->ticket, links);
  } else if (self->stopping) {
    fail(job, gf_shutting_down(), after);
  } else if (run->started_at) {
    write_ticket(job, now);
    job->ticket.round = round;
    job->ticket.must_lead = true;
    gf_queue_put_back(&self->queue, &job->ticket);
  } else {
    write_ticket(job, now);
    gf_queue_add(&self->queue, &job->ticket);
  }
}

// All of the task's jobs but those that are still in its batch.
static void release_jobs(gf_scheduler *self, gf_task *task, int64_t now, aftermath *after) {
  for (gf_ticket *ticket = TAILQ_FIRST(&task->tickets), *next; ticket; ticket = next) {
    next = TAILQ_NEXT(ticket, links);
    const gf_deferred_run *run = job_of(ticket)->call->deferred;
    if (!run || run->progress != GF_RUN_IN_BATCH) {
      gf_task_remove(task, ticket);
      release_job(self, job_of(ticket), now, after);
    }
  }
}

static void end_task(gf_scheduler *self, gf_task *task, int64_t now, aftermath *after) {
  gf_queue_end(&self->queue, task);
  release_jobs(self, task, now, after);
}

// A run that ran short of memory is made again from the request on, and alone.
static void write_replies(const gf_task *task) {
  const gf_ticket *ticket = NULL;
  TAILQ_FOREACH(ticket, &task->tickets, links) {
    gf_job *job = job_of(ticket);
    if (job->call->deferred && job->call->deferred->progress == GF_RUN_COMPUTED) {
      job->call->may_defer = false;
      job->failure = gf_call_attempt(job->call, attempt, job);
    }
  }
}

static gf_deferred_run *take_follower(void *argument) {
  worker *me = argument;
  gf_scheduler *self = me->scheduler;
  pthread_mutex_lock(&self->lock);
  const gf_ticket *ticket = gf_queue_take_follower(&self->queue, &me->task);
  pthread_mutex_unlock(&self->lock);
  if (!ticket) {
    return NULL;
  }
  gf_job *job = job_of(ticket);
  job->call->queue_time += gf_now() - job->ticket.queued_at;
  return job->call->deferred;
}

static void settle(void *argument) {
  worker *me = argument;
  write_replies(&me->task);
  const int64_t now = gf_now();
  aftermath after;
  lock(me->scheduler, &after);
  release_jobs(me->scheduler, &me->task, now, &after);
  dispatch(me->scheduler, now, NULL, &after);
  unlock(me->scheduler, &after);
}

static void do_task(worker *me) {
  gf_job *job = job_of(TAILQ_FIRST(&me->task.tickets));
  gf_call *call = job->call;
  if (call->deferred) {
    gf_batch_run(call->deferred,
                 &(gf_batch_host){.take = take_follower, .settle = settle, .worker = me});
    write_replies(&me->task);
  } else {
    call->may_defer = true;
    job->failure = gf_call_attempt(call, attempt, job);
  }
}

// Does the worker's task, and those that it then finds waiting. The queue has said that each may
// start; the pool says when it has a core, and how many more.
static void work_while_busy(worker *me) {
  gf_scheduler *self = me->scheduler;
  gf_lease lease;
  for (bool is_busy = true, is_first = true; is_busy; is_first = false) {
    const gf_job *job = job_of(TAILQ_FIRST(&me->task.tickets));
    job->call->queue_time += gf_now() - job->ticket.queued_at;
    gf_context *context = &job->call->context;
    context->threads = self->service->options.threads;
    if (is_first) {
      gf_lease_begin(&lease, context);
    } else {
      gf_lease_renew(&lease, context);
    }
    do_task(me);
    const int64_t now = gf_now();
    aftermath after;
    lock(self, &after);
    end_task(self, &me->task, now, &after);
    me->is_busy = false;
    dispatch(self, now, me, &after);
    is_busy = me->is_busy;
    unlock(self, &after);
  }
  gf_lease_end(&lease);
}

static bool await_task(worker *me) {
  while (sem_wait(&me->wake) != 0) {
  }
  pthread_mutex_lock(&me->scheduler->lock);
  const bool has_task = me->is_busy;
  pthread_mutex_unlock(&me->scheduler->lock);
  return has_task;
}

static void *work(void *argument) {
  worker *me = argument;
  pthread_setname_np(pthread_self(), "worker");  // Or it has the name of the thread that needed it.
  while (await_task(me)) {
    work_while_busy(me);
  }
  return NULL;
}

static gf_status refuse(const gf_scheduler *self) {
  return self->stopping
             ? gf_shutting_down()
             : gf_error(GF_UNAVAILABLE, "the queue is at its limit of %d requests (--max-queue)",
                        self->queue.max_waiting);
}

gf_status gf_scheduler_check_room(gf_scheduler *self, uint64_t flow) {
  gf_ticket *displaced = NULL;
  const int64_t now = gf_now();
  pthread_mutex_lock(&self->lock);
  const bool has_room =
      !self->stopping &&
      gf_queue_has_room(&self->queue, &(gf_ticket){.flow = flow}, now, &displaced);
  gf_status status = has_room ? GF_OK : refuse(self);
  pthread_mutex_unlock(&self->lock);
  return status;
}

gf_status gf_scheduler_submit(gf_scheduler *self, gf_job *job) {
  const int64_t now = gf_now();
  write_ticket(job, now);
  gf_ticket *displaced = NULL;
  gf_status refusal = GF_OK;
  aftermath after;
  lock(self, &after);
  if (self->stopping || !gf_queue_has_room(&self->queue, &job->ticket, now, &displaced)) {
    refusal = refuse(self);
  } else {
    if (displaced) {
      fail_waiting(self, displaced, refuse(self), &after);
    }
    gf_queue_add(&self->queue, &job->ticket);
    // Only time can have changed things for the others, and the timer sees to that.
    if (gf_queue_may_start(&self->queue, &job->ticket, now)) {
      dispatch(self, now, NULL, &after);
    } else {
      need_timer(self, WAITING_JOBS);
    }
  }
  unlock(self, &after);
  return refusal;
}

static void notice_hang_ups(const gf_tickets *tickets, int64_t now) {
  const gf_ticket *ticket = NULL;
  TAILQ_FOREACH(ticket, tickets, links) {
    gf_job *job = job_of(ticket);
    if (job->has_left && now - job->call->start > HANG_UP_GRACE && job->has_left(job->argument)) {
      job->client_left = true;
      atomic_store(&job->call->cancelled, true);
    }
  }
}

static void check_clients(gf_scheduler *self, int64_t now) {
  notice_hang_ups(&self->queue.waiting, now);
  const gf_task *task = NULL;
  LIST_FOREACH(task, &self->queue.running, links) {
    notice_hang_ups(&task->tickets, now);
  }
}

// Whether requests hold half of the memory that the cache leaves them.
static bool is_memory_short(const gf_service *service) {
  const size_t cached = gf_cache_measure(service->cache).bytes;
  return 2 * gf_budget_used(service->budget) > gf_budget_capacity(service->budget) + cached;
}

static void check_queue(gf_scheduler *self, int64_t now, aftermath *after) {
  gf_queue *queue = &self->queue;
  for (gf_ticket *ticket = TAILQ_FIRST(&queue->waiting), *next; ticket; ticket = next) {
    next = TAILQ_NEXT(ticket, links);
    gf_status failure = gf_context_poll(&job_of(ticket)->call->context);
    if (failure) {
      fail_waiting(self, ticket, gf_status_prefix(failure, "while waiting for a worker"), after);
    }
  }
  gf_task *task = NULL;
  LIST_FOREACH(task, &queue->running, links) {
    const gf_ticket *first = TAILQ_FIRST(&task->tickets);
    task->flow = first ? job_of(first)->call->flow : task->flow;
  }
  queue->is_memory_short = is_memory_short(self->service);
  dispatch(self, now, NULL, after);
}

static void sleep_until_due(gf_scheduler *self) {
  if (self->watching == NOTHING) {
    pthread_cond_wait(&self->timer_wake, &self->lock);
    return;
  }
  const struct timespec until = gf_timespec(
      gf_now() + (self->watching == WAITING_JOBS ? QUEUE_CHECK_TIME : CLIENT_CHECK_TIME));
  pthread_cond_clockwait(&self->timer_wake, &self->lock, CLOCK_MONOTONIC, &until);
}

static void *keep_time(void *argument) {
  gf_scheduler *self = argument;
  int64_t clients_checked = 0;
  for (bool stopping = false; !stopping;) {
    aftermath after;
    lock(self, &after);
    if (!self->stopping) {
      sleep_until_due(self);
    }
    const int64_t now = gf_now();
    if (now - clients_checked >= CLIENT_CHECK_TIME) {
      clients_checked = now;
      check_clients(self, now);
    }
    check_queue(self, now, &after);
    self->watching = self->needed;
    self->needed = NOTHING;
    stopping = self->stopping;
    unlock(self, &after);
  }
  return NULL;
}

gf_status gf_scheduler_start(gf_service *service, int max_workers, int max_queue,
                             gf_scheduler **scheduler) {
  gf_scheduler *self = NULL;
  GF_NEW(self, &service->arena, 1);
  *self = (gf_scheduler){.service = service,
                         .lock = PTHREAD_MUTEX_INITIALIZER,
                         .queue = {.cores = service->options.threads,
                                   .max_tasks = max_workers,
                                   .max_waiting = max_queue},
                         .timer_wake = PTHREAD_COND_INITIALIZER};
  gf_queue_init(&self->queue);
  gf_team_start(service->options.threads);
  GF_NEW(self->workers, &service->arena, max_workers);
  *scheduler = self;
  // The other workers start when they are first needed.
  GF_TRY(add_worker(self));
  GF_TRY(gf_thread_start(&self->timer, "the queue's timer", keep_time, self));
  self->has_timer = true;
  return GF_OK;
}

void gf_scheduler_stop(gf_scheduler *self) {
  if (!self || self->stopping) {
    return;
  }
  aftermath after;
  lock(self, &after);
  self->stopping = true;
  while (self->queue.waiting_count > 0) {
    fail_waiting(self, TAILQ_FIRST(&self->queue.waiting), gf_shutting_down(), &after);
  }
  const gf_task *task = NULL;
  LIST_FOREACH(task, &self->queue.running, links) {
    const gf_ticket *ticket = NULL;
    TAILQ_FOREACH(ticket, &task->tickets, links) {
      atomic_store(&job_of(ticket)->call->cancelled, true);
    }
  }
  pthread_cond_signal(&self->timer_wake);
  unlock(self, &after);
  for (int i = 0; i < self->started; i++) {
    sem_post(&self->workers[i].wake);
  }
  for (int i = 0; i < self->started; i++) {
    pthread_join(self->workers[i].thread, NULL);
  }
  if (self->has_timer) {
    pthread_join(self->timer, NULL);
  }
}

gf_scheduler_load gf_scheduler_measure(gf_scheduler *self) {
  pthread_mutex_lock(&self->lock);
  const gf_scheduler_load load = {.max_workers = self->queue.max_tasks,
                                  .busy = self->queue.running_count,
                                  .queued = self->queue.waiting_count};
  pthread_mutex_unlock(&self->lock);
  return load;
}
