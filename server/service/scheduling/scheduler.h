// The workers that do requests' work for every transport, and the bounded queue before them.
// Thread-safe.
//
// A job has one or two steps. The first is the transport's `attempt`, which reads the request. If
// that ends in gf_run_graph_then, the run is the second: it waits again, now with a known cost, and
// other waiting runs of its compiled graph may join it (batching.h).
#pragma once

#include "server/service/call.h"
#include "server/service/scheduling/queue.h"

typedef struct gf_scheduler gf_scheduler;

// The transport owns it, and sets the fields from `call` to `argument`.
typedef struct GF_NAMED_FIELDS gf_job {
  gf_call *call;  // Started, and with its `flow` set.
  // Turns the request into the call's reply. It may be made again, each time on a call that has
  // been reset and whose arena is cJSON's.
  gf_status (*attempt)(void *argument);
  void (*done)(void *argument);  // Called once, on any thread, and hands the job back.
  // Whether the client has gone; may be null. It is asked now and then, under the scheduler's lock.
  bool (*has_left)(void *argument);
  void *argument;

  gf_status failure;  // The transport's to free.
  bool client_left;

  gf_ticket ticket;
} gf_job;

// The scheduler lives in the service's arena. Stop it even if this fails.
gf_status gf_scheduler_start(gf_service *service, int max_workers, int max_queue,
                             gf_scheduler **scheduler);

// Cancels what is queued or running and waits for the threads. Takes null, and a second call.
void gf_scheduler_stop(gf_scheduler *self);

// The refusal that a new job of that flow would get now.
gf_status gf_scheduler_check_room(gf_scheduler *self, uint64_t flow);

// For a small request, on a thread that must not be kept waiting. True if that was all the job
// needed, in which case `done` is not called. Otherwise submit it, which keeps what has been read.
bool gf_scheduler_try_inline(gf_scheduler *self, gf_job *job);

// Such a thread calls this each time that it has looked which of its sockets are ready. If a turn
// brings many jobs, even quick runs are left to a worker.
void gf_transport_begin_turn(void);

// Unless it refuses the job, `done` is called, perhaps before this returns.
gf_status gf_scheduler_submit(gf_scheduler *self, gf_job *job);

typedef struct GF_NAMED_FIELDS gf_scheduler_load {
  int max_workers, busy, queued;
} gf_scheduler_load;

gf_scheduler_load gf_scheduler_measure(gf_scheduler *self);

gf_status gf_shutting_down(void);
