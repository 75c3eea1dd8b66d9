// Output made of pieces, so that weights go from an upload to a reply without being copied.
// A rope lives in an arena and borrows its large pieces, whose owner must outlive it.
#pragma once

#include "core/base/arena.h"

// Pieces of this size or more are borrowed; smaller ones are copied.
enum { GF_ROPE_BORROWS_FROM = 4096 };

// Initialise as {.arena = arena}.
typedef struct GF_NAMED_FIELDS gf_rope {
  gf_arena *arena;
  GF_LIST(gf_bytes) pieces;
  size_t size;
  uint8_t *spare;  // Room for small pieces.
  size_t spare_size;
} gf_rope;

gf_status gf_rope_append(gf_rope *rope, gf_bytes bytes);

// Copies the pieces into one new blob.
gf_status gf_rope_flatten(const gf_rope *rope, gf_blob **blob);
