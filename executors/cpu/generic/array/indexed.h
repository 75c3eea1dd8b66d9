// Copies rows between tensors at listed positions, which the caller has checked.
#pragma once

#include "core/base/polling.h"

// Copies rows chosen by index, from [batch, outer, limit, row] to [batch, outer, count, row].
typedef struct GF_NAMED_FIELDS gf_row_gather {
  void *to;
  const void *from;
  const int64_t *indices;  // [batch, count], each below `limit`. A negative one gives zeros.
  int64_t batch, outer, limit, count;
  size_t row_bytes;
} gf_row_gather;

gf_status gf_gather_rows(const gf_context *context, gf_row_gather gather);

// Row i of `from` goes to row positions[i] of `to`, unless that is negative. Later rows win. `step`
// is one, or zero to write the first row everywhere.
gf_status gf_place_rows(const gf_context *context, void *to, const int64_t *positions,
                        const void *from, int step, int64_t count, size_t row_bytes);

// Row i of `from` goes to ends[parts[i]], which moves on past it.
gf_status gf_deal_rows(const gf_context *context, char **ends, const int32_t *parts,
                       const void *from, int64_t count, size_t row_bytes);

// Gives the position of the first index outside [low, end), or `count`.
gf_status gf_find_outside(const gf_context *context, const int64_t *indices, int64_t count,
                          int64_t low, int64_t end, int64_t *position);
