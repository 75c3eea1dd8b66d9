// Which waiting job starts when. The times are made up, so nothing here reads a clock.
#include "server/service/scheduling/queue.h"

#include "tests/support/programs.h"

static const int64_t MS = 1000000;

static gf_queue *create_queue(int cores, int max_tasks, int max_waiting) {
  gf_queue *queue = gf_arena_alloc(test_arena(), sizeof *queue);
  *queue = (gf_queue){.cores = cores, .max_tasks = max_tasks, .max_waiting = max_waiting};
  gf_queue_init(queue);
  return queue;
}

static gf_ticket *add(gf_queue *queue, uint64_t flow, int64_t cost) {
  gf_ticket *ticket = gf_arena_alloc(test_arena(), sizeof *ticket);
  *ticket = (gf_ticket){.flow = flow, .cost = cost};
  gf_queue_add(queue, ticket);
  return ticket;
}

// Null if no job may start.
static gf_task *start_next(gf_queue *queue, int64_t now) {
  gf_ticket *next = gf_queue_next(queue, now);
  if (!next) {
    return NULL;
  }
  gf_task *task = gf_arena_alloc(test_arena(), sizeof *task);
  gf_queue_start(queue, next, now, task);
  return task;
}

static int start_all(gf_queue *queue, int64_t now) {
  int count = 0;
  while (start_next(queue, now)) {
    count++;
  }
  return count;
}

TEST(flows_take_turns_and_each_keeps_its_order) {
  gf_queue *queue = create_queue(1, 1, 100);
  const char *arrivals = "aaaabbc";
  for (int i = 0; arrivals[i]; i++) {
    add(queue, (uint64_t)arrivals[i], MS + i);
  }
  const char *order = "";
  for (gf_task *task; (task = start_next(queue, 0)); gf_queue_end(queue, task)) {
    order = test_format("%s%c%d ", order, (char)task->flow, (int)(task->cost - MS));
  }
  assert_string_equal(order, "a0 b4 c6 a1 b5 a2 a3 ");
}

TEST(a_stream_of_new_flows_does_not_starve_an_old_one) {
  gf_queue *queue = create_queue(1, 1, 100);
  for (int i = 0; i < 10; i++) {
    add(queue, 0, MS);
  }
  int served = 0;
  for (uint64_t turn = 1; turn <= 30; turn++) {
    if (queue->waiting_count < 12 - served) {
      add(queue, turn, MS);
    }
    gf_task *task = start_next(queue, 0);
    served += task->flow == 0;
    gf_queue_end(queue, task);
  }
  assert_int_equal(served, 10);
}

TEST(equal_jobs_run_one_a_core_and_short_ones_pass_them) {
  gf_queue *queue = create_queue(2, 34, 100);
  for (int i = 0; i < 8; i++) {
    add(queue, 1, 80 * MS);
  }
  assert_int_equal(start_all(queue, 0), 2);
  add(queue, 2, 40 * MS);
  assert_int_equal(start_all(queue, 100 * MS), 0);
  const gf_ticket *of_the_same_flow = add(queue, 1, 2 * MS);
  assert_ptr_equal(gf_queue_next(queue, 100 * MS), of_the_same_flow);
  add(queue, 3, 2 * MS);
  add(queue, 3, 2 * MS);
  assert_int_equal(start_all(queue, 100 * MS), 2);
}

TEST(a_task_that_overruns_stops_holding_others_up) {
  gf_queue *queue = create_queue(1, 34, 100);
  add(queue, 1, MS);
  add(queue, 2, 500 * MS);
  assert_int_equal(start_all(queue, 0), 1);
  assert_int_equal(start_all(queue, 10 * MS), 0);
  queue->is_memory_short = true;
  assert_int_equal(start_all(queue, 50 * MS), 0);
  queue->is_memory_short = false;
  assert_int_equal(start_all(queue, 50 * MS), 1);
}

TEST(one_flow_of_endless_jobs_leaves_most_workers_free) {
  gf_queue *queue = create_queue(2, 34, 100);
  for (int i = 0; i < 100; i++) {
    add(queue, 1, 0);
  }
  for (int64_t now = 0; now < 300000 * MS; now += 100 * MS) {
    start_all(queue, now);
  }
  assert_in_range(queue->running_count, 3, 17);
  const gf_ticket *other = add(queue, 2, 0);
  assert_ptr_equal(gf_queue_next(queue, 300000 * MS), other);
}

TEST(endless_jobs_of_many_flows_leave_workers_for_short_ones) {
  gf_queue *queue = create_queue(2, 34, 100);
  for (uint64_t flow = 0; flow < 60; flow++) {
    add(queue, flow, 0);
    start_all(queue, (int64_t)flow * 100 * MS);
  }
  assert_int_equal(queue->running_count, 26);
  const gf_ticket *quick = add(queue, 99, 4 * MS);
  assert_ptr_equal(gf_queue_next(queue, 6000 * MS), quick);
}

TEST(a_full_queue_sheds_from_the_flow_that_fills_it) {
  gf_queue *queue = create_queue(1, 1, 4);
  add(queue, 1, MS);
  start_all(queue, 0);
  gf_ticket *jobs[4];
  for (int i = 0; i < 4; i++) {
    jobs[i] = add(queue, 1, MS);
  }
  gf_ticket *displaced = NULL;
  assert_false(gf_queue_has_room(queue, &(gf_ticket){.flow = 1}, 0, &displaced));
  for (int i = 3; i >= 2; i--) {
    assert_true(gf_queue_has_room(queue, &(gf_ticket){.flow = 2}, 0, &displaced));
    assert_ptr_equal(displaced, jobs[i]);
    gf_queue_remove(queue, displaced);
    add(queue, 2, MS);
  }
  assert_false(gf_queue_has_room(queue, &(gf_ticket){.flow = 1}, 0, &displaced));
  assert_false(gf_queue_has_room(queue, &(gf_ticket){.flow = 2}, 0, &displaced));
}

static int take_followers(gf_queue *queue, gf_task *task) {
  while (gf_queue_take_follower(queue, task)) {
  }
  return task->count;
}

TEST(a_groups_jobs_are_spread_over_the_cores_that_others_leave) {
  static const char group[] = "group";
  gf_queue *queue = create_queue(4, 36, 100);
  add(queue, 1, MS);
  start_next(queue, 0);
  gf_ticket *handed_back = NULL;
  for (int i = 0; i < 13; i++) {
    gf_ticket *ticket = add(queue, 0, MS);
    ticket->group = group;
    ticket->must_lead = i == 1;
    handed_back = i == 1 ? ticket : handed_back;
  }
  assert_int_equal(take_followers(queue, start_next(queue, 0)), 4);
  assert_ptr_equal(gf_queue_next(queue, 0), handed_back);
  assert_int_equal(take_followers(queue, start_next(queue, 0)), 5);
  assert_int_equal(take_followers(queue, start_next(queue, 0)), 4);
  assert_int_equal(queue->waiting_count, 0);
}

TEST(a_flood_leaves_half_the_cores_until_it_falls_behind) {
  static const char group[] = "group";
  gf_queue *queue = create_queue(4, 36, 100);
  gf_ticket *tickets[30];
  for (int i = 0; i < 30; i++) {
    tickets[i] = add(queue, 0, MS / 20);
    tickets[i]->group = group;
    tickets[i]->is_in_flood = true;
    tickets[i]->queued_at = i < 3 ? 0 : 2 * MS;
  }
  assert_int_equal(start_all(queue, 2 * MS), 2);
  assert_ptr_equal(TAILQ_FIRST(&start_next(queue, 3 * MS)->tickets), tickets[2]);
  assert_null(start_next(queue, 3 * MS));
  assert_int_equal(start_all(queue, 5 * MS), 1);
}

RUN_TESTS(cmocka_unit_test(a_flood_leaves_half_the_cores_until_it_falls_behind),
          cmocka_unit_test(a_groups_jobs_are_spread_over_the_cores_that_others_leave),
          cmocka_unit_test(flows_take_turns_and_each_keeps_its_order),
          cmocka_unit_test(a_stream_of_new_flows_does_not_starve_an_old_one),
          cmocka_unit_test(equal_jobs_run_one_a_core_and_short_ones_pass_them),
          cmocka_unit_test(a_task_that_overruns_stops_holding_others_up),
          cmocka_unit_test(one_flow_of_endless_jobs_leaves_most_workers_free),
          cmocka_unit_test(endless_jobs_of_many_flows_leave_workers_for_short_ones),
          cmocka_unit_test(a_full_queue_sheds_from_the_flow_that_fills_it))
