#include "core/runtime/plan_cache.h"

#include <pthread.h>
#include <time.h>

typedef struct GF_NAMED_FIELDS gf_plan_entry {
  struct gf_plan_entry *next;
  atomic_int users;  // The cache is one while it lists the entry.
  gf_arena arena;
  gf_interface interface;  // Its inputs are the key.
  void *plan;
  void (*destroy)(void *plan);
} entry;

struct GF_NAMED_FIELDS gf_plan_cache {
  gf_arena arena;
  const gf_interface *interface;
  gf_plan_builder builder;
  void *program;
  bool *shapes_depend_on;  // By node, so also by input.
  int capacity;
  pthread_mutex_t lock;  // Over the list and `building`; never held for long.
  pthread_cond_t built;
  bool building;
  entry *latest;
};

gf_status gf_plan_cache_create(const gf_program_source *source, gf_plan_builder builder,
                               void *program, int capacity, gf_plan_cache **cache) {
  gf_plan_cache *created = gf_alloc(source->budget, sizeof *created);
  GF_TRY_ALLOC(created);
  *created = (gf_plan_cache){.arena = {.budget = source->budget},
                             .interface = source->interface,
                             .builder = builder,
                             .program = program,
                             .capacity = GF_MAX(capacity, 1),
                             .lock = PTHREAD_MUTEX_INITIALIZER,
                             .built = PTHREAD_COND_INITIALIZER};
  gf_status status =
      gf_graph_mark_shape_values(&created->arena, source->graph, &created->shapes_depend_on);
  if (status) {
    gf_plan_cache_destroy(created);
    return status;
  }
  *cache = created;
  return GF_OK;
}

static void release_entry(entry *released) {
  if (released && atomic_fetch_sub(&released->users, 1) == 1) {
    if (released->plan) {
      released->destroy(released->plan);
    }
    gf_arena_free(&released->arena);
    gf_free(released);
  }
}

void gf_plan_cache_destroy(gf_plan_cache *cache) {
  if (!cache) {
    return;
  }
  for (entry *next; cache->latest; cache->latest = next) {
    next = cache->latest->next;
    release_entry(cache->latest);
  }
  gf_arena_free(&cache->arena);
  gf_free(cache);
}

void gf_plan_lease_return(gf_plan_lease *lease) {
  release_entry(lease->entry);
  *lease = (gf_plan_lease){};
}

static bool suits(const entry *candidate, const gf_tensor *inputs) {
  for (size_t i = 0; i < candidate->interface.inputs.count; i++) {
    const gf_feed *feed = &candidate->interface.inputs.items[i];
    if (feed->dtype != inputs[i].dtype || !gf_shape_equal(&feed->shape, &inputs[i].shape) ||
        (feed->data && !gf_tensor_equal(feed->data, &inputs[i]))) {
      return false;
    }
  }
  return true;
}

// With the lock held. A hit moves to the front.
static bool lease_listed(gf_plan_cache *cache, const gf_tensor *inputs, gf_plan_lease *lease) {
  for (entry **link = &cache->latest; *link; link = &(*link)->next) {
    entry *found = *link;
    if (suits(found, inputs)) {
      *link = found->next;
      found->next = cache->latest;
      cache->latest = found;
      atomic_fetch_add(&found->users, 1);
      *lease = (gf_plan_lease){.plan = found->plan, .entry = found};
      return true;
    }
  }
  return false;
}

// With the lock held. Returns the entry that no longer fits, if any.
static entry *list_entry(gf_plan_cache *cache, entry *added) {
  atomic_fetch_add(&added->users, 1);
  added->next = cache->latest;
  cache->latest = added;
  entry **link = &cache->latest;
  for (int kept = 0; *link && kept < cache->capacity; kept++) {
    link = &(*link)->next;
  }
  entry *evicted = *link;
  *link = NULL;
  return evicted;
}

static gf_status fill_entry(gf_plan_cache *cache, const gf_context *context,
                            const gf_tensor *inputs, entry *filled) {
  gf_interface *interface = &filled->interface;
  GF_NEW(interface->inputs.items, &filled->arena, interface->inputs.count);
  for (size_t i = 0; i < interface->inputs.count; i++) {
    const gf_feed *declared = &cache->interface->inputs.items[i];
    gf_tensor *value = NULL;
    if (cache->shapes_depend_on[declared->edge.node]) {
      GF_TRY_ALLOC(value = gf_tensors_in_arena(&filled->arena, 1));
      GF_TRY(gf_tensor_copy(filled->arena.budget, &inputs[i], value));
    }
    interface->inputs.items[i] = (gf_feed){.name = declared->name,
                                           .edge = declared->edge,
                                           .dtype = inputs[i].dtype,
                                           .shape = inputs[i].shape,
                                           .data = value};
  }
  gf_context building = *context;
  building.budget = filled->arena.budget;
  void *plan = NULL;
  GF_TRY(cache->builder.build(cache->program, &building, interface, &plan));
  filled->plan = plan;
  return GF_OK;
}

static gf_status build_entry(gf_plan_cache *cache, const gf_context *context,
                             const gf_tensor *inputs, gf_plan_lease *lease) {
  entry *added = gf_alloc(cache->arena.budget, sizeof *added);
  GF_TRY_ALLOC(added);
  *added = (entry){.users = 1,
                   .arena = {.budget = cache->arena.budget},
                   .interface = *cache->interface,
                   .destroy = cache->builder.destroy};
  gf_status status = fill_entry(cache, context, inputs, added);
  if (status) {
    release_entry(added);
    return status;
  }
  *lease = (gf_plan_lease){.plan = added->plan, .entry = added};
  return GF_OK;
}

// Wakes now and then, as the caller's own deadline may come first.
static void wait_for_builder(gf_plan_cache *cache) {
  enum { SECOND = 1000000000, PATIENCE = SECOND / 100 };
  struct timespec until;
  clock_gettime(CLOCK_REALTIME, &until);
  until.tv_sec += (until.tv_nsec + PATIENCE) / SECOND;
  until.tv_nsec = (until.tv_nsec + PATIENCE) % SECOND;
  pthread_cond_timedwait(&cache->built, &cache->lock, &until);
}

gf_status gf_plan_cache_borrow(gf_plan_cache *cache, const gf_context *context,
                               const gf_tensor *inputs, gf_plan_lease *lease) {
  gf_status status = GF_OK;
  bool builds = false;
  pthread_mutex_lock(&cache->lock);
  while (!status && !builds && !lease_listed(cache, inputs, lease)) {
    if (cache->building) {
      wait_for_builder(cache);
      status = gf_context_poll(context);
    } else {
      builds = cache->building = true;
    }
  }
  pthread_mutex_unlock(&cache->lock);
  if (!builds) {
    return status;
  }
  status = build_entry(cache, context, inputs, lease);
  pthread_mutex_lock(&cache->lock);
  entry *evicted = status ? NULL : list_entry(cache, lease->entry);
  cache->building = false;
  pthread_cond_broadcast(&cache->built);
  pthread_mutex_unlock(&cache->lock);
  release_entry(evicted);
  return status;
}
