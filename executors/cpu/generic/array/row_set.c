#include "executors/cpu/generic/array/row_set.h"

#include "core/base/strmap.h"

enum { PROBING = 8 };  // What a look-up is worth, between polls.

typedef struct gf_row_slot {
  uint64_t hash;
  int64_t number;  // Plus one; zero if the slot is free.
} slot;

static gf_bytes bytes_of_row(const gf_keyed_rows *rows, int64_t row) {
  return rows->strings ? rows->strings[row]
                       : (gf_bytes){.data = (const uint8_t *)(rows->keys + row * rows->length),
                                    .size = rows->length * sizeof *rows->keys};
}

// Gives the row's slot, or the free one where it belongs.
static inline __attribute__((always_inline)) gf_status find_slot(const gf_context *context,
                                                                 const gf_row_set *set,
                                                                 const gf_keyed_rows *rows,
                                                                 int64_t row, slot **found) {
  // One key is mixed without loss, so that its hash stands for it.
  const bool is_one_key = !rows->strings && rows->length == 1;
  uint64_t hash;
  if (is_one_key) {
    hash = (uint64_t)rows->keys[row] ^ set->seed;
    for (int round = 0; round < 2; round++) {
      hash = (hash ^ hash >> 32) * 0x9e3779b97f4a7c15;
    }
    hash ^= hash >> 32;
  } else {
    uint64_t whole;
    GF_TRY(gf_hash_polled(context, bytes_of_row(rows, row), &whole));
    hash = whole;
  }
  for (uint64_t at = hash;; at++) {
    slot *tried = *found = &set->slots[at & set->mask];
    if (tried->number == 0) {
      tried->hash = hash;
      return GF_OK;
    }
    if (tried->hash != hash) {
      continue;
    }
    bool equal;
    GF_TRY(is_one_key
               ? GF_OK
               : gf_equal_polled(context, bytes_of_row(rows, row),
                                 bytes_of_row(&set->rows, set->firsts[tried->number - 1]), &equal));
    if (is_one_key || equal) {
      return GF_OK;
    }
  }
}

static gf_status resize(const gf_kernel_call *call, gf_row_set *set, int64_t capacity) {
  const slot *former = set->slots;
  const int64_t former_capacity = former ? (int64_t)set->mask + 1 : 0;
  GF_NEW_POLLED(call->context, set->slots, call->scratch, capacity);
  set->mask = capacity - 1;
  GF_POLLED_FOR(call->context, i, 0, former_capacity) {
    if (former[i].number) {
      uint64_t at = former[i].hash;
      while (set->slots[at & set->mask].number) {
        at++;
      }
      set->slots[at & set->mask] = former[i];
    }
  }
  return GF_OK;
}

gf_status gf_row_set_create(const gf_kernel_call *call, gf_keyed_rows rows, int64_t *numbers,
                            gf_row_set *set) {
  // The seed is secret, so that nobody can choose keys that collide.
  *set = (gf_row_set){.rows = rows, .seed = gf_hash(0, "", 0)};
  GF_NEW_UNSET(set->firsts, call->scratch, rows.count);
  // A nearly empty table saves mispredicted probes where few rows repeat many times.
  GF_TRY(resize(call, set, rows.count < 1 << 15 ? 256 : 2048));
  gf_row_set own = *set;  // No store can change a copy.
  GF_POLLED_FOR_ROWS(call->context, row, 0, rows.count, PROBING) {
    slot *found;
    GF_TRY(find_slot(call->context, &own, &own.rows, row, &found));
    const bool is_new = found->number == 0;
    if (is_new) {
      set->firsts[set->count] = row;
      found->number = ++set->count;
    }
    if (numbers) {
      numbers[row] = found->number - 1;
    }
    if (is_new && (uint64_t)set->count * 2 > set->mask) {
      GF_TRY(resize(call, set, 4 * (int64_t)(set->mask + 1)));
      own = *set;
    }
  }
  return GF_OK;
}

gf_status gf_row_set_find(const gf_context *context, const gf_row_set *set, gf_keyed_rows rows,
                          int64_t *numbers) {
  GF_POLLED_FOR_ROWS(context, row, 0, rows.count, PROBING) {
    slot *found;
    GF_TRY(find_slot(context, set, &rows, row, &found));
    numbers[row] = found->number - 1;
  }
  return GF_OK;
}
