// Numbers the distinct rows of a table in the order in which they are first seen.
#pragma once

#include "executors/cpu/generic/kernel.h"

// A row is one string, or else `length` keys.
typedef struct GF_NAMED_FIELDS gf_keyed_rows {
  const gf_bytes *strings;
  const int64_t *keys;
  int64_t count, length;
} gf_keyed_rows;

typedef struct GF_NAMED_FIELDS gf_row_set {
  gf_keyed_rows rows;
  int64_t count;    // Of distinct rows.
  int64_t *firsts;  // By number: where the row was first seen.
  struct gf_row_slot *slots;
  uint64_t mask, seed;
} gf_row_set;

// The set borrows the rows, and lies in the call's scratch arena. `numbers` gets each row's, unless
// it is null.
gf_status gf_row_set_create(const gf_kernel_call *call, gf_keyed_rows rows, int64_t *numbers,
                            gf_row_set *set);

// Gives the number of each of some other rows of the same kind, or -1.
gf_status gf_row_set_find(const gf_context *context, const gf_row_set *set, gf_keyed_rows rows,
                          int64_t *numbers);
