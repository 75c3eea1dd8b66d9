// The policy that says which waiting job starts when. It has no threads, lock or clock of its own.
//
// Jobs belong to flows, such as the requests for one model, and the flows take turns. A job starts
// while fewer tasks than there are cores stand in its way. A task that is much longer than the job,
// or that is overdue, does not: the job starts beside it, and the two share the cores.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

#include "core/base/fields.h"

// A job's place in the queue. The caller sets the fields before `round`.
typedef struct GF_NAMED_FIELDS gf_ticket {
  uint64_t flow;
  int64_t queued_at;
  int64_t cost;       // The nanoseconds that it is expected to take alone; zero if unknown.
  const void *group;  // Jobs of one group may be one task's. Null for none.
  bool must_lead;     // It may be only the first of a task.
  bool is_in_flood;   // See gf_run_is_in_flood.

  uint64_t round;
  TAILQ_ENTRY(gf_ticket) links;
} gf_ticket;

typedef TAILQ_HEAD(gf_tickets, gf_ticket) gf_tickets;

// The jobs that one worker does together.
typedef struct GF_NAMED_FIELDS gf_task {
  gf_tickets tickets;
  int count;
  int share;  // How many jobs it may have, as last worked out.
  uint64_t flow;
  const void *group;
  int64_t cost, largest_cost;  // Of all its jobs, and of one.
  int64_t start;
  LIST_ENTRY(gf_task) links;
} gf_task;

// Set the three limits, and call gf_queue_init.
typedef struct GF_NAMED_FIELDS gf_queue {
  int cores;
  int max_tasks, max_waiting;

  bool is_memory_short;  // Work of unknown size then waits even for overdue tasks.
  gf_tickets waiting;    // In the order of their rounds.
  LIST_HEAD(, gf_task) running;
  int waiting_count, running_count;
  uint64_t round;
} gf_queue;

void gf_queue_init(gf_queue *queue);

// Whether a new job may be added. If the queue is full, it takes the place of the last job of a
// flow that has more of the queue; `*displaced` is then that one, which the caller must remove.
bool gf_queue_has_room(const gf_queue *queue, const gf_ticket *ticket, int64_t now,
                       gf_ticket **displaced);

void gf_queue_add(gf_queue *queue, gf_ticket *ticket);
// The same for a job that has started before, and keeps its turn.
void gf_queue_put_back(gf_queue *queue, gf_ticket *ticket);
void gf_queue_remove(gf_queue *queue, gf_ticket *ticket);

bool gf_queue_may_start(const gf_queue *queue, const gf_ticket *ticket, int64_t now);

// The first waiting job that may start now, or null.
gf_ticket *gf_queue_next(const gf_queue *queue, int64_t now);

// Moves a waiting job into a task that runs until gf_queue_end.
void gf_queue_start(gf_queue *queue, gf_ticket *first, int64_t now, gf_task *task);

// Moves the first waiting job of the task's group into it. Null if there is none, or if the task
// has its share: a group's jobs are spread evenly over the cores that other work leaves them.
gf_ticket *gf_queue_take_follower(gf_queue *queue, gf_task *task);

void gf_task_remove(gf_task *task, gf_ticket *ticket);
void gf_queue_end(gf_queue *queue, gf_task *task);
