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
  size_t bytes;
  int users;
} batch;

struct gf_weight_store {
  pthread_mutex_t lock;
  batch *batches;
};

typedef struct GF_NAMED_FIELDS request {
  gf_packing packing;
  size_t offset;
  const void **packed;
  int64_t first_task, task_rows;  // No rows if an earlier request packs the same.
} request;

struct GF_NAMED_FIELDS gf_weights {
  gf_arena *arena;
  gf_weight_store *store;
  batch *fresh;
  GF_LIST(batch *) used;
  GF_LIST(request) requests;
  int64_t tasks;
  const gf_microkernels *simd;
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
}

gf_status gf_weights_create(gf_arena *arena, gf_weight_store *store, gf_weights **weights) {
  GF_NEW(*weights, arena, 1);
  batch *fresh = gf_alloc(arena->budget, sizeof *fresh);
  GF_TRY_ALLOC(fresh);
  *fresh =
      (batch){.arena = {.budget = arena->budget}, .offsets = {.arena = &fresh->arena}, .users = 1};
  **weights = (gf_weights){.arena = arena, .store = store, .fresh = fresh};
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
  batch *fresh = weights->fresh;
  request wanted = {
      .packing = *packing, .offset = fresh->bytes, .packed = packed, .first_task = weights->tasks};
  *packed = NULL;
  if (lasting) {
    gf_bytes key = {0};
    GF_TRY(make_key(&fresh->arena, packing, &key));
    GF_TRY(find_packed(weights, key, packed));
    if (*packed) {
      return GF_OK;
    }
    int64_t *offset = gf_strmap_entry(&fresh->offsets, key);
    GF_TRY_ALLOC(offset);
    if (*offset != GF_NOT_MAPPED) {
      wanted.offset = (size_t)*offset;
      GF_PUSH(weights->arena, weights->requests, wanted);
      return GF_OK;
    }
    *offset = (int64_t)fresh->bytes;
  }
  const int64_t parts = gf_ceil_div((int64_t)packing->bytes, TASK_BYTES);
  wanted.task_rows = gf_round_up(gf_ceil_div(packing->rows, parts), ROW_GRANULE);
  weights->tasks += gf_ceil_div(packing->rows, wanted.task_rows);
  fresh->bytes = (size_t)gf_saturating_add((int64_t)fresh->bytes,
                                           gf_round_up((int64_t)packing->bytes, GF_ALIGNMENT));
  GF_PUSH(weights->arena, weights->requests, wanted);
  return GF_OK;
}

static void pack_task(void *argument, int64_t task, __attribute__((unused)) int64_t end,
                      __attribute__((unused)) int thread) {
  const gf_weights *weights = argument;
  size_t low = 0;  // The last request that starts at or before the task.
  for (size_t high = weights->requests.count; high - low > 1;) {
    const size_t middle = (low + high) / 2;
    *(weights->requests.items[middle].first_task <= task ? &low : &high) = middle;
  }
  const request *wanted = &weights->requests.items[low];
  const int64_t row = (task - wanted->first_task) * wanted->task_rows;
  wanted->packing.pack(&wanted->packing, weights->simd, weights->fresh->block + wanted->offset, row,
                       GF_MIN(row + wanted->task_rows, wanted->packing.rows));
}

gf_status gf_weights_pack(gf_weights *weights, const gf_context *context,
                          const gf_microkernels *simd) {
  batch *fresh = weights->fresh;
  if (weights->requests.count == 0) {
    return GF_OK;
  }
  GF_TRY_ALLOC(fresh->block = gf_alloc(fresh->arena.budget, fresh->bytes));
  for (size_t i = 0; i < weights->requests.count; i++) {
    *weights->requests.items[i].packed = fresh->block + weights->requests.items[i].offset;
  }
  weights->simd = simd;
  gf_context packing = *context;
  packing.threads = fresh->bytes > TASK_BYTES ? context->threads : 1;
  GF_TRY(gf_parallel_for(&packing, weights->tasks, 1, pack_task, weights));
  pthread_mutex_lock(&weights->store->lock);
  fresh->next = weights->store->batches;
  weights->store->batches = fresh;
  pthread_mutex_unlock(&weights->store->lock);
  return GF_OK;
}
