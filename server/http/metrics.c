#include "server/http/metrics.h"

#include <inttypes.h>

#include "server/http/routes.h"
#include "server/http/server.h"

typedef _Atomic uint64_t counter;

static const unsigned statuses[] = {200, 201, 204, 400, 401, 403, 404, 405,
                                    409, 413, 422, 499, 503, 504, 507, 500};
static const double bounds[] = {0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05,
                                0.1,    0.25,    0.5,    1,     2.5,    5,     10,   60};

typedef struct histogram {
  counter buckets[GF_COUNT_OF(bounds) + 1];
  counter nanoseconds;
} histogram;

struct GF_NAMED_FIELDS gf_metrics {
  counter (*requests)[GF_COUNT_OF(statuses)];  // By route; the last row is for none.
  histogram duration, queue, compute;
};

gf_status gf_metrics_create(gf_arena *arena, gf_metrics **metrics) {
  GF_NEW(*metrics, arena, 1);
  GF_NEW((*metrics)->requests, arena, gf_route_count + 1);
  return GF_OK;
}

static void add(counter *total, uint64_t amount) {
  atomic_fetch_add_explicit(total, amount, memory_order_relaxed);
}

static void observe(histogram *times, int64_t nanoseconds) {
  size_t bucket = 0;
  while (bucket < GF_COUNT_OF(bounds) && (double)nanoseconds > bounds[bucket] * 1e9) {
    bucket++;
  }
  add(&times->buckets[bucket], 1);
  add(&times->nanoseconds, (uint64_t)nanoseconds);
}

void gf_metrics_record(gf_metrics *metrics, const gf_request *request, int64_t duration) {
  size_t status = 0;
  while (status + 1 < GF_COUNT_OF(statuses) && statuses[status] != request->http_status) {
    status++;
  }
  const gf_route *route = request->route;
  add(&metrics->requests[route ? (size_t)(route - gf_routes) : gf_route_count][status], 1);
  if (route && !(route->flags & GF_ROUTE_INSTANT)) {
    observe(&metrics->duration, duration);
    observe(&metrics->queue, request->queue_time);
  }
  if (request->call.compute_time) {
    observe(&metrics->compute, request->call.compute_time);
  }
}

static void write_heading(gf_buffer *text, const char *name, const char *type, const char *help) {
  gf_buffer_printf(text, "# HELP graphfuse_%s %s\n# TYPE graphfuse_%s %s\n", name, help, name,
                   type);
}

static void write_requests(gf_buffer *text, const gf_metrics *metrics) {
  write_heading(text, "requests_total", "counter", "Requests answered.");
  for (size_t route = 0; route <= gf_route_count; route++) {
    const gf_route *row = route < gf_route_count ? &gf_routes[route] : &(gf_route){"", "unknown"};
    for (size_t status = 0; status < GF_COUNT_OF(statuses); status++) {
      uint64_t count = atomic_load(&metrics->requests[route][status]);
      if (count > 0) {
        gf_buffer_printf(
            text,
            "graphfuse_requests_total{method=\"%s\",route=\"%s\",status=\"%u\"} %" PRIu64 "\n",
            row->method, row->path, statuses[status], count);
      }
    }
  }
}

static void write_histogram(gf_buffer *text, const char *name, const char *help,
                            const histogram *times) {
  write_heading(text, name, "histogram", help);
  uint64_t count = 0;
  for (size_t bucket = 0; bucket < GF_COUNT_OF(bounds); bucket++) {
    count += atomic_load(&times->buckets[bucket]);
    gf_buffer_printf(text, "graphfuse_%s_bucket{le=\"%g\"} %" PRIu64 "\n", name, bounds[bucket],
                     count);
  }
  count += atomic_load(&times->buckets[GF_COUNT_OF(bounds)]);
  gf_buffer_printf(text, "graphfuse_%s_bucket{le=\"+Inf\"} %" PRIu64 "\n", name, count);
  gf_buffer_printf(text, "graphfuse_%s_sum %.9f\ngraphfuse_%s_count %" PRIu64 "\n", name,
                   (double)atomic_load(&times->nanoseconds) / 1e9, name, count);
}

static void write_executor_sample(gf_buffer *text, const char *name, const gf_executor *executor,
                                  uint64_t value) {
  gf_buffer_printf(text, "graphfuse_%s{executor=\"", name);
  for (const char *at = executor->name; *at; at++) {
    gf_buffer_printf(text, "%s%c", strchr("\\\"\n", *at) ? "\\" : "", *at == '\n' ? 'n' : *at);
  }
  gf_buffer_printf(text, "\"} %" PRIu64 "\n", value);
}

static void write_executors(gf_buffer *text, gf_service *service) {
  const gf_executors *executors = &service->executors;
  write_heading(text, "executor_runs_total", "counter", "Runs that an executor had a part in.");
  for (int i = 0; i < executors->count; i++) {
    write_executor_sample(text, "executor_runs_total", executors->items[i],
                          atomic_load(&service->runs[i]));
  }
  write_heading(text, "executor_available", "gauge", "Whether an executor can run here.");
  for (int i = 0; i < executors->count; i++) {
    write_executor_sample(text, "executor_available", executors->items[i],
                          gf_executor_describe(executors->items[i]).available);
  }
}

static void write_totals(gf_buffer *text, gf_server *server) {
  gf_cache_statistics cache = gf_cache_measure(server->service->cache);
  int busy = 0;
  int queued = 0;
  gf_workers_measure(server->workers, &busy, &queued);
  const struct {
    const char *name, *help;
    uint64_t value;
  } totals[] = {
      {"connections", "Open connections.", gf_connections_count(server->connections)},
      {"requests_in_flight", "Requests begun and not finished.",
       atomic_load(&server->requests_in_flight)},
      {"queue_length", "Requests waiting for a worker.", queued},
      {"workers_busy", "Workers with a request.", busy},
      {"workers", "All workers.", server->options.workers},
      {"memory_bytes", "Memory held by requests and the cache.",
       gf_budget_used(server->service->budget)},
      {"memory_limit_bytes", "The limit on that memory.", server->service->options.max_memory},
      {"cache_bytes", "Memory held by the cache.", cache.bytes},
      {"cache_entries", "Loaded and compiled graphs in the cache.", cache.entries},
      {"cache_hits_total", "Look-ups that found an entry.", cache.hits},
      {"cache_misses_total", "Look-ups that had to load or compile.", cache.misses},
      {"cache_evictions_total", "Entries dropped to make room.", cache.evictions},
      {"sequences", "Open sequences, each with a state of its own.",
       gf_states_count_sequences(server->service->states)},
      {"log_dropped_total", "Log lines lost to a slow reader.", gf_log_dropped_lines(server->log)},
  };
  for (size_t i = 0; i < GF_COUNT_OF(totals); i++) {
    write_heading(text, totals[i].name, strstr(totals[i].name, "_total") ? "counter" : "gauge",
                  totals[i].help);
    gf_buffer_printf(text, "graphfuse_%s %" PRIu64 "\n", totals[i].name, totals[i].value);
  }
}

gf_status gf_metrics_reply(gf_request *request) {
  const gf_metrics *metrics = request->server->metrics;
  GF_AUTO_BUFFER text = gf_buffer_make(NULL, SIZE_MAX / 2, "the metrics");
  write_requests(&text, metrics);
  write_histogram(&text, "request_seconds", "Time from a request's headers to its reply.",
                  &metrics->duration);
  write_histogram(&text, "queue_seconds", "Time waiting for a worker.", &metrics->queue);
  write_histogram(&text, "compute_seconds", "Time running a graph.", &metrics->compute);
  write_executors(&text, request->server->service);
  write_totals(&text, request->server);
  request->call.reply.type = "text/plain; version=0.0.4; charset=utf-8";
  return gf_reply_append_buffer(&request->call, &text);
}
