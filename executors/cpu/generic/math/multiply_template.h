// Adds a block of a matrix product to its output, for elements of type T. See each_type.h.

#define WIDTH (TILE_BYTES / (int)sizeof(T))
#define VECTORS (TILE_BYTES / (int)sizeof(TYPED(lanes)))

#if GF_KIND == GF_COMPLEX_KIND
typedef T TYPED(lanes);
#else
typedef T TYPED(lanes) __attribute__((vector_size(32)));
#endif

// Inlined with a constant height, so that the sums stay in registers.
static inline __attribute__((always_inline)) void TYPED(add_tile)(const block *job, const T *a,
                                                                  const T *panel,
                                                                  int64_t panel_step, T *out,
                                                                  int height, int64_t width) {
  TYPED(lanes) sums[TILE_HEIGHT][VECTORS] = {0};
  for (int64_t k = 0; k < job->depth; k++) {
#pragma GCC unroll 4
    for (int j = 0; j < VECTORS; j++) {
      TYPED(lanes) part;
      memcpy(&part, (const char *)(panel + k * panel_step) + j * sizeof part, sizeof part);
#pragma GCC unroll 4
      for (int i = 0; i < height; i++) {
        sums[i][j] += a[i * job->a_row + k * job->a_column] * part;
      }
    }
  }
  T totals[TILE_HEIGHT][WIDTH];
  memcpy(totals, sums, sizeof totals);
  for (int i = 0; i < height; i++) {
    for (int64_t j = 0; j < width; j++) {
      out[i * job->out_row + j] += totals[i][j];
    }
  }
}

#if GF_KIND & GF_INEXACT_KINDS
GF_FUSED_VECTORS
#else
GF_WIDE_VECTORS
#endif
static void TYPED(add_block)(const block *job) {
  const T *a = job->a;
  for (int64_t column = 0; column < job->columns; column += WIDTH) {
    const int64_t width = GF_MIN(WIDTH, job->columns - column);
    const T *b = (const T *)job->b + column * job->b_column;
    T *out = (T *)job->out + column, packed[BLOCK_DEPTH * WIDTH];
    const bool packs = width < WIDTH || job->b_column != 1 || job->rows > 2 * TILE_HEIGHT;
    for (int64_t k = 0; packs && k < job->depth; k++) {
      if (width == WIDTH && job->b_column == 1) {
        memcpy(packed + k * WIDTH, b + k * job->b_row, TILE_BYTES);
        continue;
      }
      for (int j = 0; j < WIDTH; j++) {
        packed[k * WIDTH + j] = j < width ? b[k * job->b_row + j * job->b_column] : 0;
      }
    }
    const T *panel = packs ? packed : b;
    const int64_t step = packs ? WIDTH : job->b_row;
    int64_t row = 0;
    for (; row + TILE_HEIGHT <= job->rows; row += TILE_HEIGHT) {
      TYPED(add_tile)
      (job, a + row * job->a_row, panel, step, out + row * job->out_row, TILE_HEIGHT, width);
    }
    for (; row < job->rows; row++) {
      TYPED(add_tile)(job, a + row * job->a_row, panel, step, out + row * job->out_row, 1, width);
    }
  }
}

#undef VECTORS
#undef WIDTH
