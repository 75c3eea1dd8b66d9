// The microkernel: up to TILE_ROWS rows times one panel, with the sums in registers.
#pragma once

#include "executors/cpu/int8/kernels/vectors.h"

enum { UNROLLED_WORDS = 4, CACHE_LINE = 64, ROWS_A_POINTER = 4 };

typedef struct tile {
  sum_part sums[TILE_ROWS][SUM_PARTS];
} tile;

// Where a tile reads. Weights come from memory once a run, so each tile prefetches a share of the
// next panel: one cache line for every UNROLLED_WORDS words.
typedef struct GF_NAMED_FIELDS tile_source {
  const uint8_t *rows;
  ptrdiff_t row_bytes;
  const int32_t *panel;
  ptrdiff_t words;
  const char *ahead;
} tile_source;

// There are too few registers for a pointer a row.
typedef struct GF_NAMED_FIELDS cursor {
  const uint8_t *rows[(TILE_ROWS + ROWS_A_POINTER - 1) / ROWS_A_POINTER];
  ptrdiff_t row_bytes;
  const sum_part *weights;
} cursor;

GF_I8_INLINE void accumulate_word(tile *t, int rows, gf_i8_format format, const cursor *at,
                                  ptrdiff_t word) {
  sum_part weights[SUM_PARTS];
#pragma GCC unroll 2
  for (int part = 0; part < SUM_PARTS; part++) {
    weights[part] = at->weights[word * SUM_PARTS + part];
#ifdef __AVX2__
    __asm__("" : "+v"(weights[part]));  // Loads them once for all rows.
#endif
  }
#pragma GCC unroll 12
  for (int row = 0; row < rows; row++) {
    const uint8_t *from = at->rows[row / ROWS_A_POINTER] + row % ROWS_A_POINTER * at->row_bytes;
    const sum_part a = (sum_part){0} + ((const loose_word *)from)[word];
#pragma GCC unroll 2
    for (int part = 0; part < SUM_PARTS; part++) {
      t->sums[row][part] = dot(format, t->sums[row][part], a, weights[part]);
    }
  }
}

GF_I8_INLINE void accumulate_words(tile *t, int rows, gf_i8_format format, cursor *at, int count) {
#pragma GCC unroll 4
  for (int word = 0; word < count; word++) {
    accumulate_word(t, rows, format, at, word);
  }
  at->weights += count * SUM_PARTS;
#pragma GCC unroll 3
  for (int row = 0; row < rows; row += ROWS_A_POINTER) {
    at->rows[row / ROWS_A_POINTER] += count * sizeof(int32_t);
    __asm__("" : "+r"(at->rows[row / ROWS_A_POINTER]));
  }
}

GF_I8_INLINE void multiply_tile(tile *t, int rows, gf_i8_format format, const int32_t *bias,
                                tile_source source) {
  cursor at = {.row_bytes = source.row_bytes, .weights = (const sum_part *)source.panel};
#pragma GCC unroll 12
  for (int row = 0; row < rows; row++) {
    at.rows[row / ROWS_A_POINTER] = source.rows + (row - row % ROWS_A_POINTER) * at.row_bytes;
#pragma GCC unroll 2
    for (int part = 0; part < SUM_PARTS; part++) {
      t->sums[row][part] = bias ? ((const sum_part *)bias)[part] : (sum_part){0};
    }
  }
  for (ptrdiff_t left = source.words / UNROLLED_WORDS; left > 0; left--) {
    __builtin_prefetch(source.ahead, 0, 2);
    source.ahead += CACHE_LINE;
    accumulate_words(t, rows, format, &at, UNROLLED_WORDS);
  }
  for (ptrdiff_t left = source.words % UNROLLED_WORDS; left > 0; left--) {
    accumulate_words(t, rows, format, &at, 1);
  }
}

// The source of the tile that starts at `row`.
GF_I8_INLINE tile_source tile_at(tile_source source, int row) {
  ptrdiff_t share = row / TILE_ROWS % UNROLLED_WORDS;
  source.rows += row * source.row_bytes;
  source.ahead = (const char *)(source.panel + source.words * GF_I8_LANES) +
                 share * source.words * (CACHE_LINE / UNROLLED_WORDS);
  return source;
}

// Calls `function(rows, first, ...)` for each tile of `count` rows, with `rows` a constant.
#define FOR_EACH_TILE(count, function, ...)                    \
  do {                                                         \
    int first = 0;                                             \
    for (; first + TILE_ROWS <= (count); first += TILE_ROWS) { \
      function(TILE_ROWS, first, __VA_ARGS__);                 \
    }                                                          \
    if (TILE_ROWS > 8 && first + 8 <= (count)) {               \
      function(TILE_ROWS * 2 / 3, first, __VA_ARGS__);         \
      first += 8;                                              \
    } else if (first + 4 <= (count)) {                         \
      function(4, first, __VA_ARGS__);                         \
      first += 4;                                              \
    }                                                          \
    if (first + 2 <= (count)) {                                \
      function(2, first, __VA_ARGS__);                         \
      first += 2;                                              \
    }                                                          \
    if (first < (count)) {                                     \
      function(1, first, __VA_ARGS__);                         \
    }                                                          \
  } while (0)
