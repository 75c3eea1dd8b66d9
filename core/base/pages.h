// Whole pages from the system, for large blocks. Fresh pages cost more than most ops that fill
// them, so freed ones are kept as spares, in one pool that can be trimmed to any size. Thread-safe.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "core/base/fields.h"

enum { GF_HUGE_PAGE = 2 << 20 };

typedef struct GF_NAMED_FIELDS gf_pages {
  uint8_t *start;  // Null if the system has no room.
  size_t size;
  bool is_huge;  // They belong to a mapping that asked for huge pages.
} gf_pages;

// The sizes below must be rounded by this.
size_t gf_round_to_pages(size_t size);

gf_pages gf_pages_take(size_t size);
void gf_pages_give_back(gf_pages pages);

// Addresses for a block that fills from its start. They take no memory, or only that of spares,
// until they are claimed.
gf_pages gf_pages_reserve(size_t size);

// How much is resident once `size` bytes of a reservation are written.
size_t gf_pages_touched(gf_pages reserved, size_t size);

// Extends the part of a reservation that may be written from `claimed` bytes to `size`.
void gf_pages_claim(gf_pages reserved, size_t claimed, size_t size);

// Gives a reservation back.
void gf_pages_cancel(gf_pages reserved, size_t claimed);

// Puts a private mapping of `file`, which gets their contents, in the pages' place.
void gf_pages_spill(gf_pages pages, int file);

// Puts fresh pages there again, which lets go of the file.
void gf_pages_unspill(gf_pages pages);

size_t gf_spare_bytes(void);

// Returns spares to the system, the oldest first, until at most `size` bytes are left.
void gf_trim_spares(size_t size);
