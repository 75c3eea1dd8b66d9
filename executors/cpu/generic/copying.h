// The inner loops of copies.
#pragma once

#include <stdint.h>
#include <string.h>

enum { GF_COPY_GRAIN = 1 << 17 };  // Bytes for one thread at a time.

// Calls function(arguments..., width) with the common widths as constants, which turns their
// memcpy calls into plain moves.
#define GF_WITH_WIDTH(width, function, ...) \
  switch (width) {                          \
    case 1:                                 \
      function(__VA_ARGS__, 1);             \
      break;                                \
    case 2:                                 \
      function(__VA_ARGS__, 2);             \
      break;                                \
    case 4:                                 \
      function(__VA_ARGS__, 4);             \
      break;                                \
    case 8:                                 \
      function(__VA_ARGS__, 8);             \
      break;                                \
    case 12:                                \
      function(__VA_ARGS__, 12);            \
      break;                                \
    case 16:                                \
      function(__VA_ARGS__, 16);            \
      break;                                \
    default:                                \
      function(__VA_ARGS__, width);         \
  }

// Rows are seldom aligned alike, and then memcpy's string instruction is several times as slow on
// AMD's cores. A short row also saves the call.
static inline __attribute__((always_inline)) void gf_copy_bytes(char *restrict to,
                                                                const char *restrict from,
                                                                int64_t size) {
  enum { PIECE = 32 };
  typedef char piece __attribute__((vector_size(PIECE), aligned(1), may_alias));
  if (size < PIECE) {
    memcpy(to, from, size);
    return;
  }
#pragma GCC unroll 2
  for (int64_t at = 0; at < size - PIECE; at += PIECE) {
    *(piece *)(to + at) = *(const piece *)(from + at);
    __asm__("" : "+r"(at));  // Or the compiler turns the loop back into memcpy.
  }
  *(piece *)(to + size - PIECE) = *(const piece *)(from + size - PIECE);
}
