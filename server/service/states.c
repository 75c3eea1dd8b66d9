#include "server/service/states.h"

#include <pthread.h>
#include <search.h>
#include <sys/queue.h>

typedef struct GF_NAMED_FIELDS record {
  const char *key, *stamp;  // They follow it in its block.
  gf_states *states;
  gf_budget *budget;
  gf_state *state;
  bool is_sequence, is_listed;
  int borrowers;
  int64_t last_used;
  TAILQ_ENTRY(record) link;
} record;

TAILQ_HEAD(records, record);

struct GF_NAMED_FIELDS gf_states {
  gf_budget *budget;
  gf_states_options options;
  pthread_mutex_t mutex;
  void *by_key;  // A tree of records.
  struct records owners;
  struct records sequences;  // The least recently used first.
  size_t sequence_count;
};

static int by_key(const void *a, const void *b) {
  return strcmp(((const record *)a)->key, ((const record *)b)->key);
}

static struct records *list_of(record *item) {
  return item->is_sequence ? &item->states->sequences : &item->states->owners;
}

static void free_if_unused(record *item) {
  if (!item->is_listed && item->borrowers == 0) {
    gf_state_release(item->state);
    gf_budget_release(item->budget);
    gf_free(item);
  }
}

static void drop(record *item) {
  tdelete(item, &item->states->by_key, by_key);
  TAILQ_REMOVE(list_of(item), item, link);
  item->states->sequence_count -= item->is_sequence;
  item->is_listed = false;
  free_if_unused(item);
}

static void touch(record *item) {
  item->last_used = gf_now();
  TAILQ_REMOVE(list_of(item), item, link);
  TAILQ_INSERT_TAIL(list_of(item), item, link);
}

// Takes the lock, and drops the sequences that have been idle for too long.
static void enter(gf_states *states) {
  const int64_t timeout = states->options.sequence_timeout;
  pthread_mutex_lock(&states->mutex);
  const int64_t now = gf_now();
  for (record *item = TAILQ_FIRST(&states->sequences), *next;
       timeout > 0 && item && now - item->last_used > timeout; item = next) {
    next = TAILQ_NEXT(item, link);
    if (item->borrowers == 0) {
      drop(item);
    }
  }
}

gf_status gf_states_create(gf_budget *budget, const gf_states_options *options,
                           gf_states **states) {
  GF_TRY_ALLOC(*states = gf_alloc(budget, sizeof **states));
  **states = (gf_states){.budget = budget, .options = *options, .mutex = PTHREAD_MUTEX_INITIALIZER};
  TAILQ_INIT(&(*states)->owners);
  TAILQ_INIT(&(*states)->sequences);
  return GF_OK;
}

void gf_states_destroy(gf_states *states) {
  if (states) {
    gf_states_forget(states, "");
    pthread_mutex_destroy(&states->mutex);
    gf_free(states);
  }
}

static record *find(gf_states *states, const char *key) {
  record **found = tfind(&(record){.key = key}, &states->by_key, by_key);
  return found ? *found : NULL;
}

static gf_status add(gf_states *states, const char *key, const char *stamp, bool is_sequence,
                     record **added) {
  if (is_sequence && states->sequence_count >= (size_t)states->options.max_sequences) {
    return gf_error(GF_UNAVAILABLE,
                    "%d sequences are open, which is the limit (--max-sequences); end each with "
                    "sequence_end",
                    states->options.max_sequences);
  }
  record *item = gf_alloc(states->budget, sizeof *item + strlen(key) + strlen(stamp) + 2);
  GF_TRY_ALLOC(item);
  char *text = (char *)(item + 1), *second = stpcpy(text, key) + 1;
  stpcpy(second, stamp);
  *item = (record){.key = text, .stamp = second, .states = states, .is_sequence = is_sequence};
  item->budget = gf_budget_create(states->budget, states->options.max_size,
                                  "memory for one model's state (--max-request-memory)");
  gf_status status = item->budget ? gf_state_create(item->budget, &item->state) : gf_no_memory();
  if (status || !tsearch(item, &states->by_key, by_key)) {
    free_if_unused(item);
    return status ? status : gf_error(GF_RESOURCE_EXHAUSTED, "no memory is left to keep state in");
  }
  item->is_listed = true;
  TAILQ_INSERT_TAIL(list_of(item), item, link);
  states->sequence_count += is_sequence;
  *added = item;
  return GF_OK;
}

static gf_status lend(gf_states *states, const char *key, const char *stamp,
                      const gf_sequence *sequence, record **item) {
  *item = find(states, key);
  if (*item && ((sequence && sequence->starts) || !gf_streq((*item)->stamp, stamp))) {
    drop(*item);
    *item = NULL;
  }
  GF_REQUIRE(*item || !sequence || !sequence->continues,
             "sequence %.200s is not open: it was never started with sequence_start, has ended, or "
             "was idle for too long (--sequence-timeout)",
             sequence->id);
  GF_TRY(*item ? GF_OK : add(states, key, stamp, sequence != NULL, item));
  (*item)->borrowers++;
  touch(*item);
  return GF_OK;
}

static void give_back(void *argument) {
  record *item = argument;
  gf_states *states = item->states;
  pthread_mutex_lock(&states->mutex);
  item->borrowers--;
  if (item->is_listed) {
    touch(item);
  }
  free_if_unused(item);
  pthread_mutex_unlock(&states->mutex);
}

static const char *key_of(gf_arena *arena, gf_state_owner owner, const char *id) {
  return id ? gf_arena_printf(arena, "%s %s", owner.name, id) : owner.name;
}

gf_status gf_states_borrow(gf_states *states, gf_arena *holder, gf_state_owner owner,
                           const gf_sequence *sequence, gf_state **state) {
  const char *key = key_of(holder, owner, sequence ? sequence->id : NULL);
  record *item = NULL;
  GF_TRY_ALLOC(key);
  enter(states);
  gf_status status = lend(states, key, owner.stamp, sequence, &item);
  pthread_mutex_unlock(&states->mutex);
  GF_TRY(status);
  *state = item->state;
  return gf_arena_defer(holder, give_back, item);
}

gf_status gf_states_end_sequence(gf_states *states, gf_arena *scratch, gf_state_owner owner,
                                 const char *id) {
  const char *key = key_of(scratch, owner, id);
  GF_TRY_ALLOC(key);
  enter(states);
  record *item = find(states, key);
  if (item) {
    drop(item);
  }
  pthread_mutex_unlock(&states->mutex);
  return GF_OK;
}

static void forget_among(struct records *list, const char *prefix) {
  for (record *item = TAILQ_FIRST(list), *next; item; item = next) {
    next = TAILQ_NEXT(item, link);
    if (strncmp(item->key, prefix, strlen(prefix)) == 0) {
      drop(item);
    }
  }
}

void gf_states_forget(gf_states *states, const char *prefix) {
  enter(states);
  forget_among(&states->owners, prefix);
  forget_among(&states->sequences, prefix);
  pthread_mutex_unlock(&states->mutex);
}

size_t gf_states_count_sequences(gf_states *states) {
  enter(states);
  size_t count = states->sequence_count;
  pthread_mutex_unlock(&states->mutex);
  return count;
}
