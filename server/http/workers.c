#include "server/http/workers.h"

#include <poll.h>
#include <pthread.h>
#include <semaphore.h>

#include "executors/cpu/threads/team.h"
#include "server/http/exchange.h"
#include "server/http/watch.h"

enum { STACK_SIZE = 16 << 20 };

// A client may close its side once it has sent its request, so brief work is never cancelled.
static const int64_t HANG_UP_GRACE = 200000000;

typedef struct GF_NAMED_FIELDS worker {
  gf_workers *pool;
  pthread_t thread;
  pthread_cond_t wake;
  gf_request *request;  // Null while it is idle.
} worker;

struct GF_NAMED_FIELDS gf_workers {
  gf_server *server;
  pthread_mutex_t lock;
  sem_t ready;
  TAILQ_HEAD(, gf_request) queue;  // Empty unless every worker is busy.
  worker *workers;
  int started, busy, queued;
  bool stopping, watched, active;
};

static gf_request *dequeue(gf_workers *pool, gf_request *request) {
  if (request) {
    TAILQ_REMOVE(&pool->queue, request, links);
    pool->queued--;
  }
  return request;
}

static void serve(gf_request *request, int threads) {
  gf_call *call = &request->call;
  call->context.threads = threads;
  request->queue_time = gf_now() - call->start;
  gf_exchange_work(request);
}

static void *work(void *argument) {
  worker *self = argument;
  gf_workers *pool = self->pool;
  int team = self == pool->workers ? pool->server->service->options.threads : 1;
  gf_team_start(team);
  sem_post(&pool->ready);
  pthread_mutex_lock(&pool->lock);
  while (self->request || !pool->stopping) {
    if (!self->request) {
      pthread_cond_wait(&self->wake, &pool->lock);
      continue;
    }
    gf_request *request = self->request;
    int threads = GF_MAX(team - (pool->busy - 1), 1);
    pthread_mutex_unlock(&pool->lock);
    serve(request, threads);
    pthread_mutex_lock(&pool->lock);
    self->request = dequeue(pool, TAILQ_FIRST(&pool->queue));
    pool->busy -= !self->request;
    pthread_mutex_unlock(&pool->lock);
    MHD_resume_connection(request->connection);
    pthread_mutex_lock(&pool->lock);
  }
  pthread_mutex_unlock(&pool->lock);
  return NULL;
}

gf_status gf_workers_start(gf_server *server) {
  gf_workers *pool = NULL;
  GF_NEW(pool, &server->service->arena, 1);
  *pool = (gf_workers){.server = server, .lock = PTHREAD_MUTEX_INITIALIZER};
  TAILQ_INIT(&pool->queue);
  sem_init(&pool->ready, 0, 0);
  GF_NEW(pool->workers, &server->service->arena, server->options.workers);
  server->workers = pool;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, STACK_SIZE);
  int error = 0;
  while (!error && pool->started < server->options.workers) {
    worker *next = &pool->workers[pool->started];
    *next = (worker){.pool = pool, .wake = PTHREAD_COND_INITIALIZER};
    error = pthread_create(&next->thread, &attributes, work, next);
    if (!error) {
      sem_wait(&pool->ready);
      pool->started++;
    }
  }
  pthread_attr_destroy(&attributes);
  return error ? gf_error(GF_RESOURCE_EXHAUSTED, "cannot start a worker (--workers): %s",
                          strerror(error))
               : GF_OK;
}

static void end_queued(gf_workers *pool, gf_request *request, gf_status failure) {
  dequeue(pool, request);
  request->queue_time = gf_now() - request->call.start;
  request->failure = failure;
  request->is_done = true;
  MHD_resume_connection(request->connection);
}

static gf_status stopping_error(void) {
  return gf_error(GF_UNAVAILABLE, "the server is shutting down");
}

void gf_workers_stop(gf_workers *pool) {
  if (!pool || pool->stopping) {
    return;
  }
  pthread_mutex_lock(&pool->lock);
  pool->stopping = true;
  while (pool->queued > 0) {
    end_queued(pool, TAILQ_FIRST(&pool->queue), stopping_error());
  }
  for (int i = 0; i < pool->started; i++) {
    if (pool->workers[i].request) {
      atomic_store(&pool->workers[i].request->call.cancelled, true);
    }
    pthread_cond_signal(&pool->workers[i].wake);
  }
  pthread_mutex_unlock(&pool->lock);
  for (int i = 0; i < pool->started; i++) {
    pthread_join(pool->workers[i].thread, NULL);
  }
}

static gf_status check_room(const gf_workers *pool) {
  int limit = pool->server->options.max_queue;
  if (pool->busy == pool->started && pool->queued >= limit) {
    return gf_error(GF_UNAVAILABLE, "the queue is at its limit of %d requests (--max-queue)",
                    limit);
  }
  return pool->stopping ? stopping_error() : GF_OK;
}

gf_status gf_workers_check_room(gf_workers *pool) {
  pthread_mutex_lock(&pool->lock);
  gf_status status = check_room(pool);
  pthread_mutex_unlock(&pool->lock);
  return status;
}

gf_status gf_workers_submit(gf_workers *pool, gf_request *request) {
  pthread_mutex_lock(&pool->lock);
  gf_status status = check_room(pool);
  if (status) {
    pthread_mutex_unlock(&pool->lock);
    return status;
  }
  MHD_suspend_connection(request->connection);
  worker *idle = NULL;
  if (pool->busy < pool->started) {
    for (idle = pool->workers; idle->request;) {
      idle++;
    }
    idle->request = request;
    pool->busy++;
  } else {
    TAILQ_INSERT_TAIL(&pool->queue, request, links);
    pool->queued++;
  }
  bool unwatched = !pool->watched;
  pool->watched = pool->active = true;
  pthread_mutex_unlock(&pool->lock);
  if (idle) {
    pthread_cond_signal(&idle->wake);
  }
  if (unwatched) {
    gf_watch_wake(pool->server->watch);
  }
  return GF_OK;
}

// libmicrohttpd does not look at a suspended connection.
static void notice_hang_up(gf_request *request, int64_t now) {
  struct pollfd socket = {request->socket, POLLRDHUP};
  if (now - request->call.start > HANG_UP_GRACE && poll(&socket, 1, 0) > 0) {
    request->client_left = true;
    atomic_store(&request->call.cancelled, true);
  }
}

bool gf_workers_check_requests(gf_workers *pool) {
  int64_t now = gf_now();
  pthread_mutex_lock(&pool->lock);
  for (int i = 0; i < pool->started; i++) {
    if (pool->workers[i].request) {
      notice_hang_up(pool->workers[i].request, now);
    }
  }
  for (gf_request *request = TAILQ_FIRST(&pool->queue), *next; request; request = next) {
    next = TAILQ_NEXT(request, links);
    notice_hang_up(request, now);
    gf_status failure = gf_context_poll(&request->call.context);
    if (failure) {
      end_queued(pool, request, gf_status_prefix(failure, "while waiting for a worker"));
    }
  }
  bool again = pool->watched = pool->active || pool->busy > 0;
  pool->active = false;
  pthread_mutex_unlock(&pool->lock);
  return again;
}

void gf_workers_measure(gf_workers *pool, int *busy, int *queued) {
  pthread_mutex_lock(&pool->lock);
  *busy = pool->busy;
  *queued = pool->queued;
  pthread_mutex_unlock(&pool->lock);
}
