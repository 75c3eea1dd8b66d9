// Gaussian elimination with partial pivoting, on elements of type T. See each_type.h.

static gf_status TYPED(swap_rows)(const gf_context *context, T *a, T *b, int64_t count) {
  GF_POLLED_FOR(context, i, 0, a == b ? 0 : count) {
    const T kept = a[i];
    a[i] = b[i];
    b[i] = kept;
  }
  return GF_OK;
}

static gf_status TYPED(subtract_row)(const gf_context *context, T *restrict row, T factor,
                                     const T *restrict other, int64_t count) {
  GF_POLLED_FOR(context, i, 0, count) {
    row[i] -= factor * other[i];
  }
  return GF_OK;
}

// Turns `x`, of `columns` columns, from the right-hand sides into the solutions. It spoils `a`.
static gf_status TYPED(eliminate)(const gf_context *context, void *matrix, int64_t size,
                                  void *sides, int64_t columns) {
  T *a = matrix, *x = sides;
  for (int64_t k = 0; k < size; k++) {
    int64_t pivot = k;
    GF_POLLED_FOR(context, row, k + 1, size) {
      pivot = fabs(a[row * size + k]) > fabs(a[pivot * size + k]) ? row : pivot;
    }
    GF_REQUIRE(a[pivot * size + k] != 0, "the matrix is not invertible");
    GF_TRY(TYPED(swap_rows)(context, a + k * size, a + pivot * size, size));
    GF_TRY(TYPED(swap_rows)(context, x + k * columns, x + pivot * columns, columns));
    for (int64_t row = k + 1; row < size; row++) {
      const T factor = a[row * size + k] / a[k * size + k];
      GF_TRY(TYPED(subtract_row)(context, a + row * size + k, factor, a + k * size + k, size - k));
      GF_TRY(TYPED(subtract_row)(context, x + row * columns, factor, x + k * columns, columns));
    }
  }
  for (int64_t k = size - 1; k >= 0; k--) {
    GF_POLLED_FOR(context, i, 0, columns) {
      x[k * columns + i] /= a[k * size + k];
    }
    for (int64_t row = 0; row < k; row++) {
      GF_TRY(TYPED(subtract_row)(context, x + row * columns, a[row * size + k], x + k * columns,
                                 columns));
    }
  }
  return GF_OK;
}
