// Who is blamed when memory runs short, with cached graphs of exact sizes.
#include "server/service/pressure.h"

#include "server/http/upload.h"
#include "tests/support/testing.h"

enum { MEGABYTE = 1 << 20, ALL_MEGABYTES = 64 };

typedef struct GF_NAMED_FIELDS job {
  gf_call call;
  const char *graph;
  size_t graph_megabytes, own_megabytes;
} job;

static gf_service service;

static gf_status build(const gf_context *context, gf_arena *arena, void *argument, void **value) {
  (void)context;
  GF_TRY_ALLOC(*value = gf_arena_alloc(arena, ((job *)argument)->graph_megabytes * MEGABYTE));
  return GF_OK;
}

static gf_status attempt(void *argument) {
  job *work = argument;
  gf_call *call = &work->call;
  gf_call_reset(call);
  GF_TRY(gf_cache_borrow(service.cache, &call->context, &call->arena, gf_bytes_of(work->graph),
                         build, work, &(void *){NULL}));
  for (size_t i = 0; i < work->own_megabytes; i++) {
    GF_TRY_ALLOC(gf_arena_alloc(&call->arena, MEGABYTE));
  }
  return GF_OK;
}

// The job holds its memory until its call is freed.
static gf_status start(job *work) {
  assert_ok(gf_call_init(&service, &work->call));
  return gf_call_attempt(&work->call, attempt, work);
}

static gf_status run(const char *graph, size_t graph_megabytes, size_t own_megabytes) {
  job work = {.graph = graph, .graph_megabytes = graph_megabytes, .own_megabytes = own_megabytes};
  gf_status status = start(&work);
  gf_call_free(&work.call);
  return status;
}

static void open_service(void) {
  static const gf_service_options options = {.hexagon = "off",
                                             .max_memory = (size_t)ALL_MEGABYTES * MEGABYTE,
                                             .max_request_memory = (size_t)ALL_MEGABYTES * MEGABYTE,
                                             .cache_size = (size_t)ALL_MEGABYTES * MEGABYTE / 2};
  assert_ok(gf_service_open(&options, &service));
}

TEST(too_large_a_request_is_told_so_beside_other_traffic) {
  open_service();
  assert_ok(run("idle", 2, 0));
  job neighbour = {.graph = "busy", .graph_megabytes = 1, .own_megabytes = 3};
  assert_ok(start(&neighbour));
  assert_fails(run("large", 40, 30), GF_RESOURCE_EXHAUSTED, "too large");
  gf_call_free(&neighbour.call);
  assert_int_equal(gf_cache_measure(service.cache).entries, 2);
  assert_int_equal(gf_cache_measure(service.cache).evictions, 0);
  gf_service_close(&service);
}

TEST(a_graph_that_nearly_fills_the_server_is_not_blamed_for_the_load) {
  open_service();
  assert_ok(run("large", 58, 4));
  job neighbour = {.graph = "large", .own_megabytes = 4};
  assert_ok(start(&neighbour));
  assert_fails(run("large", 58, 4), GF_UNAVAILABLE, "--max-memory");
  gf_call_free(&neighbour.call);
  assert_ok(run("large", 58, 4));
  gf_service_close(&service);
}

TEST(the_cache_gives_way_only_if_that_helps) {
  open_service();
  assert_ok(run("idle", 10, 0));
  job neighbour = {.graph = "busy", .own_megabytes = 35};
  assert_ok(start(&neighbour));
  assert_fails(run("new", 0, 35), GF_UNAVAILABLE, "--max-memory");
  assert_int_equal(gf_cache_measure(service.cache).evictions, 0);
  gf_call_free(&neighbour.call);
  assert_ok(run("whole", 60, 1));
  gf_service_close(&service);
}

TEST(a_large_upload_gives_way_only_to_one_that_makes_progress) {
  open_service();
  static const uint8_t zeros[MEGABYTE];
  const gf_bytes piece = {zeros, MEGABYTE};
  const size_t size = (size_t)40 * MEGABYTE;
  gf_uploads all = {.lock = PTHREAD_MUTEX_INITIALIZER};
  gf_call calls[3];
  gf_upload uploads[3];
  for (int i = 0; i < 3; i++) {
    assert_ok(gf_call_init(&service, &calls[i]));
    uploads[i] = (gf_upload){.call = &calls[i], .others = &all, .limit = size};
    assert_ok(gf_upload_expect(&uploads[i], size, 0));
  }
  assert_ok(gf_upload_append(&uploads[0], piece));
  uploads[0].reported_at = INT64_MAX;  // However slow this machine is.
  assert_fails(gf_upload_append(&uploads[1], piece), GF_UNAVAILABLE, "--max-memory");
  gf_upload_free(&uploads[1]);
  uploads[0].reported_at = gf_now() - 2000000000;
  assert_ok(gf_upload_append(&uploads[2], piece));
  assert_ok(gf_upload_append(&uploads[0], piece));
  for (int i = 0; i < 3; i++) {
    gf_upload_free(&uploads[i]);
    gf_call_free(&calls[i]);
  }
  gf_service_close(&service);
}

RUN_TESTS(cmocka_unit_test(a_large_upload_gives_way_only_to_one_that_makes_progress),
          cmocka_unit_test(too_large_a_request_is_told_so_beside_other_traffic),
          cmocka_unit_test(a_graph_that_nearly_fills_the_server_is_not_blamed_for_the_load),
          cmocka_unit_test(the_cache_gives_way_only_if_that_helps))
