#include "server/service/scheduling/queue.h"

#include <stddef.h>

#include "core/base/duration.h"
#include "core/base/status.h"

enum {
  // Sharing the cores costs both tasks their caches, so it must save the shorter most of its wait.
  MUCH_LONGER = 4,
  // Waiting for a task this short is cheaper than interrupting it.
  LEAST_PASSED_COST = GF_MILLISECOND,
  // What a job of unknown cost is taken for: reading a large request takes about this long.
  USUAL_COST = 5 * GF_MILLISECOND,
  // How long a task may overrun before others stop waiting for it: a few slices of the kernel's.
  PATIENCE = 20 * GF_MILLISECOND,
  MAX_PATIENCE_DOUBLINGS = 20,
  // A job that is known to end within this may have one of the reserved workers.
  SHORT_COST = 100 * GF_MILLISECOND,
  // One in so many of the workers beyond the cores is reserved.
  RESERVED_SHARE = 4,
  // So many jobs make a batch that wastes little.
  FAIR_BATCH = 12,
  // How long a job in a flood waits beside a free core: the time of about two fair batches.
  FLOOD_PATIENCE = 5 * GF_MILLISECOND / 2,
};

void gf_queue_init(gf_queue *queue) {
  TAILQ_INIT(&queue->waiting);
  LIST_INIT(&queue->running);
}

// A flow has one job in each round.
static uint64_t next_round(const gf_queue *queue, uint64_t flow) {
  const gf_ticket *ticket = NULL;
  TAILQ_FOREACH_REVERSE(ticket, &queue->waiting, gf_tickets, links) {
    if (ticket->flow == flow) {
      return GF_MAX(ticket->round, queue->round) + 1;
    }
  }
  return queue->round + 1;
}

static int count_jobs(const gf_queue *queue, uint64_t flow) {
  int count = 0;
  const gf_ticket *ticket = NULL;
  TAILQ_FOREACH(ticket, &queue->waiting, links) {
    count += ticket->flow == flow;
  }
  return count;
}

bool gf_queue_has_room(const gf_queue *queue, const gf_ticket *ticket, int64_t now,
                       gf_ticket **displaced) {
  *displaced = NULL;
  if (queue->waiting_count < queue->max_waiting) {
    return true;
  }
  // A job of unknown cost may only read its request, and then wait to run its graph.
  gf_ticket *last = TAILQ_LAST(&queue->waiting, gf_tickets);
  if ((ticket->cost || !last) && gf_queue_may_start(queue, ticket, now)) {
    return true;
  }
  if (last && last->flow != ticket->flow &&
      count_jobs(queue, last->flow) > count_jobs(queue, ticket->flow) + 1) {
    *displaced = last;
  }
  return *displaced != NULL;
}

void gf_queue_put_back(gf_queue *queue, gf_ticket *ticket) {
  gf_ticket *before = TAILQ_LAST(&queue->waiting, gf_tickets);
  while (before && before->round > ticket->round) {
    before = TAILQ_PREV(before, gf_tickets, links);
  }
  if (before) {
    TAILQ_INSERT_AFTER(&queue->waiting, before, ticket, links);
  } else {
    TAILQ_INSERT_HEAD(&queue->waiting, ticket, links);
  }
  queue->waiting_count++;
}

void gf_queue_add(gf_queue *queue, gf_ticket *ticket) {
  ticket->round = next_round(queue, ticket->flow);
  gf_queue_put_back(queue, ticket);
}

void gf_queue_remove(gf_queue *queue, gf_ticket *ticket) {
  TAILQ_REMOVE(&queue->waiting, ticket, links);
  queue->waiting_count--;
}

// Many long jobs of one flow end sooner in turn than side by side, so the patience doubles with
// each task that the flow has beyond the cores.
static int64_t patience_within(const gf_queue *queue, uint64_t flow) {
  int doublings = -queue->cores;
  const gf_task *task = NULL;
  LIST_FOREACH(task, &queue->running, links) {
    doublings += task->flow == flow;
  }
  return (int64_t)PATIENCE << GF_MIN(GF_MAX(doublings, 0), MAX_PATIENCE_DOUBLINGS);
}

// A job does not pass a batch of its own flow: it waits, and is part of the next. Until its cost is
// known, it is most likely as long as the flow's others.
static bool is_much_longer(const gf_task *task, const gf_ticket *ticket, int64_t age) {
  if (task->count > 1 && task->group == ticket->group) {
    return false;
  }
  const bool is_kin = task->flow == ticket->flow;
  const int64_t length = is_kin ? task->largest_cost : task->cost;
  if (!ticket->cost) {
    return length > MUCH_LONGER * (is_kin ? SHORT_COST : USUAL_COST);
  }
  return (length ?: age) > GF_MAX(MUCH_LONGER * ticket->cost, LEAST_PASSED_COST);
}

// In a flood, a task for each core would keep the batches tiny, and slow the transports that fill
// them. So half the cores are left to those, unless the other half falls behind.
static bool is_better_later(const gf_queue *queue, const gf_ticket *ticket, int64_t now) {
  if (!ticket->is_in_flood || now - ticket->queued_at >= FLOOD_PATIENCE) {
    return false;
  }
  int ending_soon = 0;
  const gf_task *task = NULL;
  LIST_FOREACH(task, &queue->running, links) {
    ending_soon += task->group == ticket->group && now - task->start < FLOOD_PATIENCE;
  }
  return 2 * ending_soon >= queue->cores;
}

bool gf_queue_may_start(const gf_queue *queue, const gf_ticket *ticket, int64_t now) {
  const bool is_short = ticket->cost && ticket->cost <= SHORT_COST;
  const int reserved = is_short ? 0 : GF_MAX(queue->max_tasks - queue->cores, 0) / RESERVED_SHARE;
  if (queue->running_count >= queue->max_tasks - reserved || is_better_later(queue, ticket, now)) {
    return false;
  }
  if (queue->running_count < queue->cores) {
    return true;
  }
  if (queue->is_memory_short && !is_short) {
    return false;
  }
  const int64_t own_patience = patience_within(queue, ticket->flow);
  int in_the_way = 0;
  const gf_task *task = NULL;
  LIST_FOREACH(task, &queue->running, links) {
    const int64_t age = now - task->start;
    const int64_t patience = task->flow == ticket->flow ? own_patience : PATIENCE;
    const bool is_overdue = age > MUCH_LONGER * task->cost + patience;
    in_the_way += !is_overdue && !is_much_longer(task, ticket, age);
  }
  return in_the_way < queue->cores;
}

gf_ticket *gf_queue_next(const gf_queue *queue, int64_t now) {
  const gf_ticket *refused = NULL;
  gf_ticket *ticket = NULL;
  TAILQ_FOREACH(ticket, &queue->waiting, links) {
    if (refused && ticket->flow == refused->flow && ticket->cost == refused->cost) {
      continue;
    }
    if (gf_queue_may_start(queue, ticket, now)) {
      break;
    }
    refused = ticket;
  }
  return ticket;
}

static void move_to_task(gf_queue *queue, gf_ticket *ticket, gf_task *task) {
  gf_queue_remove(queue, ticket);
  TAILQ_INSERT_TAIL(&task->tickets, ticket, links);
  task->count++;
  task->cost += ticket->cost;
  task->largest_cost = GF_MAX(task->largest_cost, ticket->cost);
}

void gf_queue_start(gf_queue *queue, gf_ticket *first, int64_t now, gf_task *task) {
  *task = (gf_task){.flow = first->flow, .group = first->group, .start = now};
  TAILQ_INIT(&task->tickets);
  queue->round = GF_MAX(queue->round, first->round);
  move_to_task(queue, first, task);
  LIST_INSERT_HEAD(&queue->running, task, links);
  queue->running_count++;
}

static bool may_follow(const gf_ticket *ticket, const gf_task *task) {
  return ticket->group == task->group && !ticket->must_lead;
}

static int share_of(const gf_queue *queue, const gf_task *own) {
  int jobs = 0, cores = GF_MIN(queue->cores, queue->max_tasks);
  const gf_ticket *ticket = NULL;
  TAILQ_FOREACH(ticket, &queue->waiting, links) {
    jobs += may_follow(ticket, own);
  }
  const gf_task *task = NULL;
  LIST_FOREACH(task, &queue->running, links) {
    jobs += task->group == own->group ? task->count : 0;
    cores -= task->flow != own->flow;
  }
  cores = GF_MAX(cores, 1);
  return GF_MAX((jobs + cores - 1) / cores,
                TAILQ_FIRST(&own->tickets)->is_in_flood ? FAIR_BATCH : 1);
}

gf_ticket *gf_queue_take_follower(gf_queue *queue, gf_task *task) {
  gf_ticket *ticket = TAILQ_FIRST(&queue->waiting);
  while (ticket && !may_follow(ticket, task)) {
    ticket = TAILQ_NEXT(ticket, links);
  }
  if (ticket && task->count >= task->share) {
    task->share = share_of(queue, task);
  }
  if (!ticket || task->count >= task->share) {
    return NULL;
  }
  move_to_task(queue, ticket, task);
  return ticket;
}

void gf_task_remove(gf_task *task, gf_ticket *ticket) {
  TAILQ_REMOVE(&task->tickets, ticket, links);
  task->count--;
}

void gf_queue_end(gf_queue *queue, gf_task *task) {
  LIST_REMOVE(task, links);
  queue->running_count--;
}
