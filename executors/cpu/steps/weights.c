#include "executors/cpu/steps/weights.h"

#include <pthread.h>

#include "executors/cpu/threads/team.h"

enum { TASK_BYTES = 256 << 10, ROW_GRANULE = 16 };

// What one plan packed.
typedef struct GF_NAMED_FIELDS batch {
  struct batch *next;
  gf_arena arena;     // Holds the keys and the block.
  gf_strmap offsets;  // By key.
  uint8_t *block;
  int users;
} batch;

struct gf_weight_store {
  pthread_mutex_t lock;
  batch *batches;
};

typedef struct GF_NAMED_FIELDS gf_weight_request {
  gf_packing packing;
  gf_bytes key;  // Empty unless the source is lasting.
  const void **packed;
  struct gf_weight_request *twin;          // An earlier request that packs the same; or null.
  struct gf_weight_request *next_of_step;  // See gf_weights_assign.
  bool has_twins, is_streamed;
  size_t offset;
  int64_t first_task, task_rows;
} request;

struct GF_NAMED_FIELDS gf_packing_list {
  GF_LIST(request *) requests;
  int64_t tasks;
  size_t bytes;
  uint8_t *block;
  const gf_microkernels *simd;
};

struct GF_NAMED_FIELDS gf_weights {
  gf_arena *arena;
  gf_weight_store *store;
  batch *fresh;
  GF_LIST(batch *) used;
  GF_LIST(request *) requests;
  gf_strmap requests_by_key;
  size_t assigned;  // Requests that gf_weights_assign has seen.
  GF_LIST(gf_packing_list *) streams;
  void *stream_buffer;
};

gf_packing gf_panel_packing(const gf_microkernels *simd, gf_packing packing) {
  packing.pack = gf_pack_panels;
  packing.bytes =
      (size_t)(packing.groups * packing.rows * gf_round_up(packing.columns, (int64_t)simd->lanes)) *
      sizeof(float);
  return packing;
}

void gf_pack_panels(const gf_packing *packing, const gf_microkernels *simd, void *to,
                    int64_t first_row, int64_t end_row) {
  for (int64_t group = 0; group < packing->groups; group++) {
    const int64_t column = group * packing->columns;
    simd->pack(&(gf_pack_job){
        .from = (const char *)packing->source + column * packing->column_stride * sizeof(float),
        .row_stride = packing->row_stride,
        .column_stride = packing->column_stride,
        .scale = packing->scale ? packing->scale + column : NULL,
        .to = (float *)((char *)to + packing->bytes / packing->groups * group),
        .depth = packing->rows,
        .columns = packing->columns,
        .panel_columns = packing->panel_columns,
        .first_row = first_row,
        .end_row = end_row});
  }
}

gf_status gf_weight_store_create(gf_arena *arena, gf_weight_store **store) {
  GF_NEW(*store, arena, 1);
  (*store)->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
  return GF_OK;
}

static void release_batch(gf_weight_store *store, batch *released) {
  pthread_mutex_lock(&store->lock);
  const bool unused = --released->users == 0;
  for (batch **link = &store->batches; unused && *link; link = &(*link)->next) {
    if (*link == released) {
      *link = released->next;
      break;
    }
  }
  pthread_mutex_unlock(&store->lock);
  if (unused) {
    gf_free(released->block);
    gf_arena_free(&released->arena);
    gf_free(released);
  }
}

static void release_weights(void *argument) {
  gf_weights *weights = argument;
  for (size_t i = 0; i < weights->used.count; i++) {
    release_batch(weights->store, weights->used.items[i]);
  }
  release_batch(weights->store, weights->fresh);
  gf_free(weights->stream_buffer);
}

gf_status gf_weights_create(gf_arena *arena, gf_weight_store *store, gf_weights **weights) {
  GF_NEW(*weights, arena, 1);
  batch *fresh = gf_alloc(arena->budget, sizeof *fresh);
  GF_TRY_ALLOC(fresh);
  *fresh =
      (batch){.arena = {.budget = arena->budget}, .offsets = {.arena = &fresh->arena}, .users = 1};
  **weights = (gf_weights){
      .arena = arena, .store = store, .fresh = fresh, .requests_by_key = {.arena = arena}};
  return gf_arena_defer(arena, release_weights, *weights);
}

static gf_status make_key(gf_arena *arena, const gf_packing *packing, gf_bytes *key) {
  const size_t scale_bytes =
      packing->scale ? (size_t)(packing->groups * packing->columns) * sizeof(float) : 0;
  gf_packing *copy = gf_arena_alloc(arena, sizeof *copy + scale_bytes);
  GF_TRY_ALLOC(copy);
  *copy = *packing;
  copy->scale = NULL;
  gf_copy(copy + 1, packing->scale, scale_bytes);
  *key = (gf_bytes){(const uint8_t *)copy, sizeof *copy + scale_bytes};
  return GF_OK;
}

static gf_status hold_batch(gf_weights *weights, batch *found) {
  for (size_t i = 0; i < weights->used.count; i++) {
    if (weights->used.items[i] == found) {
      return GF_OK;
    }
  }
  GF_PUSH(weights->arena, weights->used, found);
  found->users++;
  return GF_OK;
}

// Leaves `*packed` null if no other plan has it.
static gf_status find_packed(gf_weights *weights, gf_bytes key, const void **packed) {
  gf_status status = GF_OK;
  pthread_mutex_lock(&weights->store->lock);
  for (batch *other = weights->store->batches; other && !*packed; other = other->next) {
    const int64_t offset = gf_strmap_get(&other->offsets, key);
    if (offset != GF_NOT_MAPPED) {
      *packed = other->block + offset;
      status = hold_batch(weights, other);
    }
  }
  pthread_mutex_unlock(&weights->store->lock);
  return status;
}

gf_status gf_weights_request(gf_weights *weights, const gf_packing *packing, bool lasting,
                             const void **packed) {
  request wanted = {.packing = *packing, .packed = packed};
  *packed = NULL;
  if (lasting) {
    GF_TRY(make_key(&weights->fresh->arena, packing, &wanted.key));
    GF_TRY(find_packed(weights, wanted.key, packed));
    if (*packed) {
      return GF_OK;
    }
    int64_t *index = gf_strmap_entry(&weights->requests_by_key, wanted.key);
    GF_TRY_ALLOC(index);
    if (*index == GF_NOT_MAPPED) {
      *index = (int64_t)weights->requests.count;
    } else {
      wanted.twin = weights->requests.items[*index];
      wanted.twin->has_twins = true;
    }
  }
  request *kept = gf_arena_copy(weights->arena, &wanted, sizeof wanted);
  GF_TRY_ALLOC(kept);
  GF_PUSH(weights->arena, weights->requests, kept);
  return GF_OK;
}

void gf_weights_assign(gf_weights *weights, gf_step *step) {
  while (weights->assigned < weights->requests.count) {
    request *wanted = weights->requests.items[weights->assigned++];
    wanted->next_of_step = step->weights;
    step->weights = wanted;
  }
}

static gf_status enlist(gf_arena *arena, gf_packing_list *list, request *wanted) {
  const gf_packing *packing = &wanted->packing;
  const int64_t parts = gf_ceil_div((int64_t)packing->bytes, TASK_BYTES);
  wanted->offset = list->bytes;
  wanted->first_task = list->tasks;
  wanted->task_rows = gf_round_up(gf_ceil_div(packing->rows, parts), ROW_GRANULE);
  list->tasks += gf_ceil_div(packing->rows, wanted->task_rows);
  list->bytes = (size_t)gf_saturating_add((int64_t)list->bytes,
                                          gf_round_up((int64_t)packing->bytes, GF_ALIGNMENT));
  GF_PUSH(arena, list->requests, wanted);
  return GF_OK;
}

gf_status gf_weights_stream(gf_weights *weights, const gf_step *step, gf_packing_list **list) {
  for (request *wanted = step->weights; wanted; wanted = wanted->next_of_step) {
    // What several steps read would be packed for each of them.
    wanted->is_streamed = wanted->key.size && !wanted->twin && !wanted->has_twins;
    if (wanted->is_streamed && !*list) {
      GF_NEW(*list, weights->arena, 1);
      GF_PUSH(weights->arena, weights->streams, *list);
    }
    GF_TRY(wanted->is_streamed ? enlist(weights->arena, *list, wanted) : GF_OK);
  }
  return GF_OK;
}

static void pack_task(void *argument, int64_t task, __attribute__((unused)) int64_t end,
                      __attribute__((unused)) int thread) {
  const gf_packing_list *list = argument;
  size_t low = 0;  // The last request that starts at or before the task.
  for (size_t high = list->requests.count; high - low > 1;) {
    const size_t middle = (low + high) / 2;
    if (list->requests.items[middle]->first_task <= task) {
      low = middle;
    } else {
      high = middle;
    }
  }
  const request *wanted = list->requests.items[low];
  const int64_t row = (task - wanted->first_task) * wanted->task_rows;
  wanted->packing.pack(&wanted->packing, list->simd, list->block + wanted->offset, row,
                       GF_MIN(row + wanted->task_rows, wanted->packing.rows));
}

gf_status gf_packing_list_run(gf_packing_list *list, const gf_context *context) {
  gf_context packing = *context;
  packing.threads = list->bytes > TASK_BYTES ? context->threads : 1;
  return gf_parallel_for(&packing, list->tasks, 1, pack_task, list);
}

static void place_list(gf_packing_list *list, uint8_t *block, const gf_microkernels *simd) {
  list->block = block;
  list->simd = simd;
  for (size_t i = 0; i < list->requests.count; i++) {
    *list->requests.items[i]->packed = block + list->requests.items[i]->offset;
  }
}

static gf_status place_streams(gf_weights *weights, const gf_microkernels *simd) {
  size_t largest = 0;
  for (size_t i = 0; i < weights->streams.count; i++) {
    largest = GF_MAX(largest, weights->streams.items[i]->bytes);
  }
  GF_TRY_ALLOC(!largest || (weights->stream_buffer = gf_alloc(weights->arena->budget, largest)));
  for (size_t i = 0; i < weights->streams.count; i++) {
    place_list(weights->streams.items[i], weights->stream_buffer, simd);
  }
  return GF_OK;
}

gf_status gf_weights_pack(gf_weights *weights, const gf_context *context,
                          const gf_microkernels *simd) {
  GF_TRY(place_streams(weights, simd));
  GF_SCRATCH(scratch, context);
  batch *fresh = weights->fresh;
  gf_packing_list kept = {};
  for (size_t i = 0; i < weights->requests.count; i++) {
    request *wanted = weights->requests.items[i];
    if (!wanted->twin && !wanted->is_streamed) {
      GF_TRY(enlist(&scratch, &kept, wanted));
      GF_TRY(wanted->key.size ? gf_strmap_set(&fresh->offsets, wanted->key, (int64_t)wanted->offset)
                              : GF_OK);
    }
  }
  if (kept.requests.count == 0) {
    return GF_OK;
  }
  GF_TRY_ALLOC(fresh->block = gf_alloc(fresh->arena.budget, kept.bytes));
  place_list(&kept, fresh->block, simd);
  for (size_t i = 0; i < weights->requests.count; i++) {
    const request *wanted = weights->requests.items[i];
    if (wanted->twin) {
      *wanted->packed = *wanted->twin->packed;
    }
  }
  GF_TRY(gf_packing_list_run(&kept, context));
  pthread_mutex_lock(&weights->store->lock);
  fresh->next = weights->store->batches;
  weights->store->batches = fresh;
  pthread_mutex_unlock(&weights->store->lock);
  return GF_OK;
}
